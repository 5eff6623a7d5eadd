//! What systems and hosts ask of the engine: requests, and edits of named settings.

use serde::{Deserialize, Serialize};

use crate::data::Data;
use crate::state::Event;

/// Where the engine waits for slow systems. The simulation is the same in both modes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Every task is awaited in the clock that issued it.
    #[default]
    LockStep,
    /// A task with a lag runs in the background, and is awaited only when it is due to land.
    FreeStep,
}

impl std::fmt::Display for Mode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::LockStep => "lock-step",
            Self::FreeStep => "free-step",
        })
    }
}

/// What a system or the host asks of the engine. It is carried out between clocks.
///
/// Scenes are named in a scene file's `[scenes]` table or by
/// [`EngineBuilder::other_scene`](crate::EngineBuilder::other_scene). The first is called `main`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Request {
    /// Stops the clocks. Frame systems go on, and tasks in flight are held.
    Pause,
    /// Starts the clocks again.
    Resume,
    /// Runs one clock and pauses.
    Step,
    /// Runs game time at this multiple of real time, from 0.001 to 100. Clocks keep their length.
    Speed(f64),
    /// Switches the mode, for each system from its next issue.
    Mode(Mode),
    /// Changes the number of threads.
    Threads(usize),
    /// Frees the current scene and starts it anew, without reading a file.
    Restart,
    /// Starts loading a scene in the background.
    Preload(String),
    /// Replaces the current scene, waiting for the new one to load.
    Next(String),
    /// Loads a scene in the background, and replaces the current one when it is ready.
    NextWhenLoaded(String),
    /// Suspends the current scene, undrawn, under another.
    Cover(String),
    /// Suspends the current scene under another, such as a menu, and keeps drawing it.
    Overlay(String),
    /// Unloads the current scene, and resumes the one under it as it was.
    Back,
    /// Writes the whole simulation to a file. Changes of scene that have been asked for and not yet
    /// made are saved too, and follow the load. A system learns how it went from a [`RequestOutcome`].
    Save(std::path::PathBuf),
    /// Replaces the whole simulation with a saved one.
    Load(std::path::PathBuf),
    /// Takes in whatever has changed on disk: a rebuilt dynamic library's systems are swapped, and a
    /// scene whose file was saved starts anew from it. If that fails, the old ones go on.
    Reload,
    /// Has each [`Frame`](crate::Frame) carry an [`Insight`](crate::Insight) with these objects in it,
    /// counted in the order of loops. `None` ends that.
    Examine(Option<std::ops::Range<usize>>),
    /// Ends the run.
    Exit,
    /// Goes back or forward to a clock of [history](crate::HistoryStatus), or to the nearest that it reaches. From there the
    /// game runs on the input that it had, until it is back at its latest clock. These clocks are counted over the whole run, so
    /// reckon from [`HistoryStatus::clock`](crate::HistoryStatus::clock): a task's count starts anew in each scene.
    Seek(u64),
    /// Pauses, and runs the game backwards through history at its [speed](Self::Speed), until the next `Pause`,
    /// `Resume`, `Step` or `Seek`.
    Reverse,
    /// Forgets all that came after the clock where the game stands, so that it goes on live from there. Only the
    /// input that was already waiting for that clock stays.
    TakeOver,
    /// Starts a recording in this file, with a save of the game as it stands. `None` ends the recording.
    Record(Option<std::path::PathBuf>),
    /// Writes all of history to this file, as a recording.
    WriteHistory(std::path::PathBuf),
    /// Has [`Examine`](Self::Examine) count only the objects that have this text in their name or, if they have none, in
    /// their id, or in the name of one of their systems. Case does not count.
    Search(String),
    /// Has each [`Insight`](crate::Insight) tell of one object.
    Select {
        /// `None` selects nothing.
        object: Option<crate::ObjectId>,
        /// The name of one of its values, whose past is told too.
        value: Option<String>,
    },
}

impl Request {
    /// Whether it does so at once.
    pub(crate) fn changes_scene(&self) -> bool {
        matches!(self, Self::Restart | Self::Next(_) | Self::Cover(_) | Self::Overlay(_) | Self::Back)
    }

    pub(crate) fn is_about_history(&self) -> bool {
        matches!(self, Self::Seek(_) | Self::Reverse | Self::TakeOver | Self::Record(_) | Self::WriteHistory(_))
    }

    /// Whether it is part of the game's own course, and so of a save. The others steer one run of it.
    pub(crate) fn is_saved(&self) -> bool {
        use Request::*;
        matches!(self, Restart | Preload(_) | Next(_) | NextWhenLoaded(_) | Cover(_) | Overlay(_) | Back)
    }
}

/// How a [save](Request::Save), a [load](Request::Load), a [reload](Request::Reload) or a request to write a recording has ended. The
/// engine sends it to [the scene](crate::ObjectId::SCENE) that is current once the requests that came with
/// that one are carried out too. It reaches a clock system through the journal, as input does.
/// A run that was loaded, also at its start, hears of that load in the place of the save that it came from.
///
/// ```
/// # use purlin::{RequestOutcome, prelude::*};
/// /// After `setup.receives::<RequestOutcome>()`.
/// fn notice<S>(task: &Task<S>) -> Option<String> {
///     task.events::<RequestOutcome>().find_map(|(_, outcome)| match (&outcome.request, &outcome.error) {
///         (Request::Save(_), Some(error)) => Some(format!("Save failed: {error}")),
///         _ => None,
///     })
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RequestOutcome {
    /// What was asked for. [`WriteHistory`](Request::WriteHistory) has the path where the file really is.
    pub request: Request,
    /// Why it failed, or `None` if it has worked.
    pub error: Option<String>,
}

impl RequestOutcome {
    /// One for a test to send.
    pub fn new(request: Request, error: Option<String>) -> Self {
        Self { request, error }
    }
}

impl Event for RequestOutcome {
    const NAME: &str = "request_outcome";
}

/// Sets the variable `name`, or the system's setting `system.name`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Edit {
    pub name: String,
    pub value: Data,
}
