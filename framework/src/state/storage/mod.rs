//! Where values and systems' objects lie. It holds all the `unsafe` of the state manager, behind a
//! safe interface.
//!
//! These need it, each for a gain that the `update`, `post` and `get` benchmarks show:
//!
//! - A [`Column`] keeps plain arrays of `T` with a bit set beside them, so loops see slices.
//! - A [`Sweep`] lets many threads write into one column, each to slots of its own.
//! - [`Erased`] and [`DirectColumns`] cast a container back to its type without a virtual call.
#![allow(unsafe_code)]

mod column;
mod direct;
mod erased;
mod sweep;
mod writers;

pub use column::{Column, Page};
pub use direct::DirectColumns;
pub use erased::{ByType, Erased, Upcast};
pub use sweep::{Pieces, Shares, Sweep, SweepTarget};
pub use writers::{Claim, OpenPages, PageWriter};
