//! History: the journal, snapshots and keyframes, recordings and saves. It feeds a simulation, and is unknown to it.

mod blame;
mod difference;
mod hashes;
mod journal;
mod journey;
mod keyframes;
mod ordered;
mod past;
mod provenance;
mod recorder;
mod recording;
mod replay;
mod save;
mod saved_scene;
mod snapshot;
mod trail;

pub(crate) use blame::{Suspect, describe, past_of_value};
pub(crate) use difference::{difference, hash_in_any_order};
pub(crate) use journal::{Journal, Transition};
pub(crate) use keyframes::History;
pub(crate) use ordered::Outcome;
pub(crate) use past::Aside;
pub(crate) use provenance::this_build;
pub(crate) use recorder::Recorder;
pub use replay::recording_facts;
pub(crate) use replay::{OWN_SAVE, Recording};
pub(crate) use save::{SavedGame, SavedStage};
pub(crate) use saved_scene::SavedScene;
pub use snapshot::Snapshot;
pub(crate) use snapshot::{Glimpse, Home, KeptScene, Keyframe, Remains, Taken};
pub(crate) use trail::{Logs, Trail};
