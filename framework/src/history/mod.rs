//! History: the journal, recordings and saves. It feeds a simulation, and is unknown to it.

mod hashes;
mod journal;
mod provenance;
mod recording;
mod save;
mod snapshot;

pub use journal::recording_facts;
pub(crate) use journal::{Journal, Recording, Transition};
pub(crate) use save::{SavedGame, SavedStage};
pub(crate) use snapshot::Snapshot;
