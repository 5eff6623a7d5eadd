//! Visible sets, against rays.

mod indoors;
mod streets;
