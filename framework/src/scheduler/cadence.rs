//! How often a clock system is issued, and how late it lands.

use serde::{Deserialize, Serialize};

use crate::data::{Data, Kind};
use crate::error::{Error, Result};
use crate::system::{Declared, Lag};

/// The keys of a system's table that the framework reads, and the system never sees.
pub(crate) const SCHEDULING_KEYS: [&str; 6] = ["every", "lag", "phase", "before", "after", "priority"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cadence {
    every: u32,
    lag: Lag,
    phase: Option<u32>,
    /// The phase that the scheduler chose, for want of a given one.
    stagger: u32,
}

impl Cadence {
    pub fn declared(declared: &Declared) -> Self {
        Self { every: declared.every.unwrap_or(1), lag: declared.lag, phase: declared.phase, stagger: 0 }
    }

    /// Gives slow systems consecutive phases, so that their work does not fall on one clock.
    pub fn staggered(self, slow_so_far: &mut u32) -> Self {
        let stagger = *slow_so_far;
        *slow_so_far += u32::from(self.every > 1 && self.phase.is_none());
        Self { stagger, ..self }
    }

    /// With the phase that the scheduler chose for `old`.
    pub fn in_place_of(self, old: Self) -> Self {
        Self { stagger: old.stagger, ..self }
    }

    /// Takes one of `every`, `lag` and `phase`. Returns `false` for any other key.
    pub fn set(&mut self, system: &str, key: &str, value: &Data) -> Result<bool> {
        let number = || value.read_plain::<u32>(&format_args!("for `{key}` of system `{system}`"));
        match (key, &value.kind) {
            ("every", _) => self.every = number()?,
            ("phase", _) => self.phase = Some(number()?),
            ("lag", Kind::Text(text)) if text == "elastic" => self.lag = Lag::Elastic,
            ("lag", _) => {
                self.lag = Lag::Clocks(number().map_err(|error| error.help("give a number of clocks, or \"elastic\""))?)
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn check(&self, system: &str) -> Result<()> {
        let every = self.every;
        let (fault, help) = match (self.lag, self.phase) {
            _ if every == 0 => ("`every = 0`".into(), "a period is at least 1 clock"),
            (Lag::Clocks(lag), _) if lag >= every => {
                (format!("`lag = {lag}` and `every = {every}`"), "the lag must be less than `every`")
            }
            (_, Some(phase)) if phase >= every => {
                (format!("`phase = {phase}` and `every = {every}`"), "the phase must be less than `every`")
            }
            _ => return Ok(()),
        };
        Err(Error::new(format!("system `{system}` cannot have {fault}")).help(help))
    }

    pub fn every(&self) -> u64 {
        self.every.into()
    }

    #[inline]
    pub fn is_due(&self, clock: u64) -> bool {
        self.every == 1 || clock % self.every() == u64::from(self.phase.unwrap_or(self.stagger) % self.every)
    }

    /// In clocks, or `None` for an elastic system.
    #[inline]
    pub fn lag(&self) -> Option<u64> {
        match self.lag {
            Lag::Longest => Some(self.every() - 1),
            Lag::Clocks(clocks) => Some(clocks.into()),
            Lag::Elastic => None,
        }
    }
}

/// What a system does in one round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Skip,
    /// Issued, and lands in this round.
    Run,
    /// Issued and awaited, but lands later.
    Hold,
    /// Issued to the background.
    Launch,
    /// Issued earlier, and lands in this round.
    Land,
}

impl Action {
    pub fn issues(self) -> bool {
        matches!(self, Self::Run | Self::Hold | Self::Launch)
    }

    pub fn lands(self) -> bool {
        matches!(self, Self::Run | Self::Land)
    }
}

/// When a task in flight lands.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Landing {
    At(u64),
    WhenDone,
}

/// The one thing about a clock that timing decides: which elastic tasks land in it.
pub(crate) enum Elastic<'a> {
    /// They land when they are done, and their names are added here for the journal.
    Live(&'a mut Vec<&'static str>),
    /// Exactly these land.
    Replayed(&'a [String]),
}

impl Elastic<'_> {
    pub(super) fn lands(&mut self, system: &'static str, is_done: bool) -> bool {
        match self {
            Self::Live(landed) => {
                landed.extend(is_done.then_some(system));
                is_done
            }
            Self::Replayed(landed) => landed.iter().any(|name| name == system),
        }
    }
}
