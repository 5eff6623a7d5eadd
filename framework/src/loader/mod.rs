//! The loader: from scene files, or scenes built in code, to a simulation that is ready for init.
//!
//! A load has four steps. Reading and compiling need no system and may run on another thread;
//! starting the systems needs the main one; and the files that the scene names load on their
//! importers' threads. A restart repeats the middle two, and so reads no file.

mod compile;
mod definitions;
mod document;
mod export;
mod files;
mod fingerprint;
mod libraries;
mod load;
mod scene;
mod start;
mod variables;

pub(crate) use document::{Document, Overrides};
pub use export::Authored;
pub(crate) use export::export;
pub(crate) use files::Files;
pub(crate) use fingerprint::Fingerprint;
pub(crate) use load::{Load, Loaded};
pub use scene::Scene;
pub(crate) use start::{HostInterest, Loader};
