//! The framework's behaviour, through its public API. Tests drive time by hand, and wait only for
//! signals, never for time to pass.

mod blame;
mod changes;
mod fast_paths;
mod faults;
#[cfg(unix)]
mod files;
mod free_step;
mod history;
mod lending;
#[cfg(not(target_vendor = "apple"))]
mod libraries;
mod limits;
mod loader;
mod mirror;
mod model;
mod portable;
mod reload;
mod replay;
mod rig;
mod saves;
mod scenes;
mod snapshots;
mod spans;
mod tasks;
