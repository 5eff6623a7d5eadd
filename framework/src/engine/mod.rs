//! The engine: the frame loop, and everything that lives longer than a scene.

mod builder;
mod clockwork;
mod frame;
mod graph;
mod host;
mod inspect;
mod profiler;
mod record;
mod reload;
mod report;
mod requests;
mod run;
mod save;
mod scene;
mod seek;
pub mod session;
mod snapshot;
mod stages;
mod swap;
#[cfg(test)]
mod tests;
mod trial;
mod verify;
mod verify_rewind;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

pub use builder::EngineBuilder;
pub use report::{Report, SpeedUp, SystemReport};
pub use trial::Trial;
pub use verify::{first_difference, verify_saves};

use crate::environment::Status;
use crate::error::{Error, Faults, Result};
use crate::history::Journal;
use crate::loader::{Loader, Overrides, Scene};
use crate::request::Request;
use crate::scheduler::{CancelledTask, Detached, Pools};
use crate::system::{Frame, Registry};
use crate::time::FrameRate;
use crate::watchdog::Watchdog;
use clockwork::Memory;
use inspect::Inspector;
use profiler::Profiler;
use reload::Watch;
use report::Totals;
use seek::{Arrival, HistoryOptions, Reversal};
use session::Session;
use stages::{Preload, Stage};

type Listener = Box<dyn FnMut(&mut Engine) -> Result<()> + Send>;

/// A running scene with its threads and modules.
///
/// [`EngineBuilder::run`] runs the engine's own loop. Or a host takes an engine from
/// [`EngineBuilder::build`] and drives it: it [steps](Self::step), reads and posts between clocks,
/// and [finishes](Self::finish). Engines share nothing, so several can run in one process.
///
/// After an error, an engine runs no more frames. Dropping it stops all that has started, in reverse.
pub struct Engine {
    /// The scene on top is the current one, and the rest are suspended. Empty only once stopped.
    stack: Vec<Stage>,
    preload: Option<Preload>,
    /// Requests that have been taken from their scene, and are next to be carried out.
    pending: VecDeque<Request>,
    cancelled: Vec<CancelledTask>,
    scenes: Vec<(String, Scene)>,
    /// The scenes whose files have named other scenes, in order.
    visited: Vec<String>,
    overrides: Overrides,
    loader: Loader,
    pools: Pools,
    journal: Journal,
    memory: Memory,
    session: Option<Box<Session>>,
    history_options: HistoryOptions,
    /// Whether the next frame's news comes from the past, and whether a recording has yet to hear of a jump.
    repeats_next: bool,
    has_jumped: bool,
    reversal: Reversal,
    /// The clock that has failed, while the game is held before it.
    failure: Option<(u64, Error)>,
    inspector: Inspector,
    rate: FrameRate,
    frame: Frame,
    detached: Detached,
    totals: Totals,
    profiler: Profiler,
    /// `None` unless files reload as they are saved.
    watch: Option<Watch>,
    _watchdog: Watchdog,
    listeners: [Vec<Listener>; 2],
    /// How long the last frame was busy, and whether it loaded a scene.
    busy: Duration,
    has_loaded: bool,
    single_steps: u64,
    clock_limit: Option<u64>,
    save_at_end: Option<PathBuf>,
    exiting: bool,
    failed: bool,
}

impl Engine {
    /// Starts describing an engine that knows these systems and modules.
    pub fn builder(registry: Registry) -> EngineBuilder {
        EngineBuilder::new(registry)
    }

    /// Whether the run goes on: nobody asked to exit, nothing failed, and neither the clock limit
    /// nor the end of a replay is reached. In a [session] it goes on until that has been [ended](Self::end_session).
    pub fn is_running(&self) -> bool {
        !self.failed && (self.session.is_some() || !self.exiting && self.clocks_left() > 0)
    }

    /// The runtime status.
    pub fn status(&self) -> &Status {
        &self.frame.status
    }

    /// The warnings given so far. They also go to `tracing`.
    pub fn warnings(&self) -> Vec<String> {
        self.loader.platform.warnings.all()
    }

    /// Gives a warning of the host's, unless the same one was given before, or many from this line of code.
    #[track_caller]
    pub fn warn(&self, message: impl Into<String>) {
        self.loader.platform.warnings.warn(message.into());
    }

    /// Ends the run, at its latest clock if it is in the past: writes the save if one was asked for, draws a last frame that shows the last
    /// clock, and stops the systems and then the modules, each in reverse.
    ///
    /// # Errors
    /// If any of that fails, or the game is still held before a clock that has [failed](Status::failure). The rest is still done.
    pub fn finish(mut self) -> Result<Report> {
        let mut faults = Faults::default();
        self.exiting |= self.session.is_some();
        faults.check(self.end_session());
        let end = self.failure.take().map_or(self.journal.latest(), |(clock, error)| (faults.add(error), clock).1);
        if !self.failed && self.journal.is_away() {
            // To have looked at the past undoes nothing.
            faults.check(self.journal.close());
            faults.check(self.guard(|engine| engine.arrive(end, Arrival::Whole).and_then(|()| engine.take_over())));
            self.failure.take().into_iter().for_each(|(_, error)| faults.add(error));
        }
        if !self.failed {
            if let Some(path) = self.save_at_end.take() {
                faults.check(self.save(&path));
            }
            faults.check(self.journal.close());
            faults.check(self.last_frame());
        }
        self.journal.suspects.iter().for_each(|suspect| _ = faults.check(suspect.check()));
        let report = self.report();
        faults.check(self.stop());
        faults.finish().map(|()| report)
    }

    fn clocks_left(&self) -> u64 {
        if self.journal.replay_has_ended() {
            0
        } else {
            self.clock_limit.map_or(u64::MAX, |limit| limit.saturating_sub(self.journal.clocks))
        }
    }

    fn top(&self) -> &Stage {
        self.stack.last().expect("a running engine has a scene")
    }

    fn top_mut(&mut self) -> &mut Stage {
        self.stack.last_mut().expect("a running engine has a scene")
    }

    /// A full disk must not end the game.
    fn store_options(&self, is_last: bool) {
        if let Err(error) = self.loader.options.store(is_last) {
            self.loader.platform.warn(format!("the options are not kept: {error}"));
        }
    }

    fn stop(&mut self) -> Result<()> {
        let mut faults = Faults::default();
        self.pools.frame.set_in_frame(false);
        self.preload = None;
        self.session = None;
        // Nothing goes back to a stopped engine's scenes.
        self.stack.iter_mut().for_each(|stage| stage.scene.trail = None);
        (self.memory.history, self.journal.past) = (None, None);
        while let Some(stage) = self.stack.pop() {
            faults.check(self.free(stage));
        }
        for task in self.cancelled.drain(..) {
            faults.check(task.stop());
        }
        self.store_options(true);
        faults.check(self.loader.platform.stop());
        faults.check(self.profiler.close());
        faults.finish()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let can_take_stock = !std::thread::panicking() && !self.loader.platform.is_checking();
        let taken = if can_take_stock { self.take_final_stock() } else { Ok(()) };
        if let Err(error) = taken.and(self.stop()) {
            tracing::warn!("{error}");
        }
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine")
            .field("clocks", &self.journal.clocks)
            .field("status", self.status())
            .finish_non_exhaustive()
    }
}
