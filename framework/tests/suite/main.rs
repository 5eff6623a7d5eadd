//! The framework's behaviour, through its public API. Tests drive time by hand, and wait only for
//! signals, never for time to pass.

mod changes;
mod free_step;
mod loader;
mod model;
mod replay;
mod rig;
mod scenes;
mod tasks;
