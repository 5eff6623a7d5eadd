//! The whole state of a game, in memory.

use std::sync::Arc;

use super::trail::Mark;
use super::{Aside, Logs, Trail, Transition};
use crate::loader::Document;
use crate::presentation::ViewState;
use crate::scheduler::SavedRunningSystem;
use crate::simulation::{Dials, Input, KeptSystems};
use crate::state::{Notice, StateManager, SystemIndex, UniversalScene};
use crate::sync::Mutex;
use crate::tally::{Charge, Tally};

/// The whole state of a game between two clocks, which its [`Engine`](crate::Engine) can be
/// [put back to](crate::Engine::restore) any number of times. It lives in memory, and shares with other snapshots whatever has
/// not changed in between. While one is held, the engine keeps what each value was before it first changes.
#[derive(Clone)]
pub struct Snapshot(pub(crate) Arc<Taken>);

pub(crate) struct Taken {
    pub keyframe: Keyframe,
    pub tally: Tally,
    /// Where the journal stood: its count of clocks, the number that history gave the last, and the changes of scene since.
    pub clock: u64,
    pub serial: Option<u64>,
    pub transitions: Vec<Transition>,
    pub aside: Aside,
}

impl Snapshot {
    /// How many clocks the run had come to, over all its scenes.
    pub fn clocks(&self) -> u64 {
        self.0.clock
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Snapshot").field("clocks", &self.clocks()).finish_non_exhaustive()
    }
}

/// One scene's shared state at one moment. That is enough to show it, but not to go on from it.
#[derive(Clone)]
pub(crate) struct Glimpse {
    pub home: Arc<Home>,
    pub mark: Arc<Mark>,
    pub dials: Dials,
}

pub(crate) struct KeptScene {
    pub glimpse: Glimpse,
    pub systems: KeptSystems,
    pub waiting: Vec<Input>,
    pub host_calls: u64,
}

pub(crate) struct Keyframe {
    /// From the bottom of the stack up.
    pub scenes: Vec<KeptScene>,
    pub previous_scene: Option<String>,
    /// How often the engine had reloaded a library.
    pub build: u64,
}

impl Keyframe {
    /// Whether a scene of it has ended with a task in flight whose result it needs.
    pub fn is_void(&self) -> bool {
        self.scenes.iter().any(|scene| scene.systems.is_open() && scene.glimpse.home.0.lock().is_some())
    }
}

/// Where a scene is put when it ends while a snapshot of it is held.
#[derive(Default)]
pub(crate) struct Home(pub Mutex<Option<Remains>>);

impl Home {
    pub fn tidy(&self) {
        if let Some(Remains { trail, scene, state, view, .. }) = &mut *self.0.lock() {
            trail.tidy(Logs { scene, state, view });
        }
    }
}

/// The shared state of a scene that has ended, with its logs. Its systems have stopped, and its files are released.
pub(crate) struct Remains {
    pub name: String,
    pub document: Arc<Document>,
    pub shows_below: bool,
    pub systems: Vec<&'static str>,
    pub dials: Dials,
    pub scene: UniversalScene,
    pub state: StateManager,
    pub view: ViewState,
    pub trail: Trail,
    /// The frame systems as a save has them, or why one cannot, and what they had yet to hear of their objects.
    pub frame_systems: crate::Result<Vec<SavedRunningSystem>>,
    pub notices: Vec<(SystemIndex, Vec<Notice>)>,
    pub _charge: Charge,
}
