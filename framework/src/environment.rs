//! The environment manager: a scene's variables and its requests to the engine, and the form in which
//! the engine tells its status.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use crate::data::Data;
use crate::error::{Error, Result};
use crate::request::{Mode, Request};
use crate::state::Outbox;
use crate::time::Time;

/// The engine's runtime status.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// Whether the clocks are stopped.
    pub paused: bool,
    /// Game time as a multiple of real time.
    pub speed: f64,
    /// The scheduler's mode.
    pub mode: Mode,
    /// Threads that run frame work, the main one included.
    pub threads: usize,
    /// The scene that was current before this one.
    pub previous_scene: Option<String>,
    /// The scene whose clocks run.
    pub current_scene: String,
    /// The scene that is loading in the background, and how far along it is, from 0 to 1.
    pub next_scene: Option<(String, f32)>,
    /// `None` while no history is kept.
    pub history: Option<HistoryStatus>,
    /// Whether the game [runs backwards](Request::Reverse). It then counts as paused too.
    pub reversing: bool,
    /// Why a clock has failed, from when the game has stopped before that clock until it gets past it or the
    /// scene changes. See [`Setup::shows_history`](crate::Setup::shows_history).
    pub failure: Option<String>,
    /// `None` unless the game is shared with other machines. It stays for the last frame of a run that ends with its session.
    pub session: Option<SessionStatus>,
}

/// This machine's place in a [session](crate::session). Its clocks are counted over the host's whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionStatus {
    /// The player whom this machine's devices work. `None` for a spectator, a dedicated host, and a guest that has yet to join.
    pub player: Option<u8>,
    /// Whether this machine orders the journal.
    pub is_host: bool,
    /// The clock that is next to run here.
    pub clock: u64,
    /// The clocks before this one have run as on the host. Those from here on have run on guesses.
    pub confirmed_clock: u64,
    /// The current scene's clocks a second.
    pub clock_hz: u32,
    /// What a clock has lately taken here.
    pub clock_cost: Time,
    /// Whether the run would be over if it were not for the session.
    pub is_ending: bool,
}

/// How far history reaches. Its clocks are counted over the whole run, as [`Report::clocks`](crate::Report::clocks) are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HistoryStatus {
    /// About how much memory it takes, with the snapshots that the host holds.
    pub bytes: u64,
    /// The earliest clock that a seek can reach.
    pub oldest_clock: u64,
    /// Where the game stands: the clock that is next to run.
    pub clock: u64,
    /// The furthest that the game has got. Until `clock` is there again, it runs on the input that it had.
    pub latest_clock: u64,
    /// The last clock that a seek can reach. Only in a replay does it lie beyond `latest_clock`.
    pub end_clock: u64,
    /// How often the game has gone back.
    pub rewinds: u64,
}

impl Status {
    /// Whether the game stands at a clock that it has run before. What frame systems and the host post for the
    /// simulation is then dropped, until the game is back at its latest clock or is [taken over](Request::TakeOver).
    pub fn is_in_the_past(&self) -> bool {
        self.history.is_some_and(|history| history.clock < history.latest_clock)
    }
}

pub(crate) struct EnvironmentManager {
    /// A task holds those of its issue, so an edit copies them.
    variables: Arc<Data>,
    /// Those that have landed, for the engine to carry out.
    pub requests: Vec<Request>,
}

impl EnvironmentManager {
    pub fn new(variables: Data) -> Self {
        Self { variables: Arc::new(variables), requests: Vec::new() }
    }

    pub fn variables(&self) -> &Arc<Data> {
        &self.variables
    }

    pub fn set_variables(&mut self, variables: &Arc<Data>) {
        self.variables.clone_from(variables);
    }

    /// Only the scene can add a variable.
    pub fn set_variable(&mut self, name: &str, value: Data) -> Result<()> {
        if self.variables.get(name).is_none() {
            return Err(Error::unknown("variable", name, self.variables.keys()));
        }
        *Arc::make_mut(&mut self.variables).slot(name) = value;
        Ok(())
    }

    /// A variable that the scene has gained since the save keeps the scene's value. One that is unchanged
    /// keeps its place in its file too, which a path in it is relative to.
    pub fn restore_variables(&mut self, saved: Data) {
        let places: HashMap<_, usize> = self.variables.entries().iter().map(|own| own.key.clone()).zip(0..).collect();
        let own = Arc::make_mut(&mut self.variables).entries_mut();
        for saved in saved.into_entries() {
            match places.get(&saved.key).map(|&at| &mut own[at].value) {
                Some(value) if value.to_string() == saved.value.to_string() => {}
                Some(value) => *value = saved.value,
                None => own.push(saved),
            }
        }
    }

    /// Queues the requests of an outbox that has landed.
    pub fn take_requests(&mut self, outbox: &mut Outbox) {
        if let Some(orders) = &mut outbox.orders {
            self.requests.append(&mut orders.requests);
        }
    }
}
