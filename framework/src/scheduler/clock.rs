//! One clock: decide who is issued and who lands, run them, distribute.

use super::scheduled::{Action, Landing};
use super::{Pools, Scheduled, Scheduler, SystemStatus};
use crate::environment::Mode;
use crate::error::Result;
use crate::profile;
use crate::state::Phase;
use crate::sync::now;
use crate::tasks::{metered, nanos};

/// Its name in the profile and on the critical path.
const DISTRIBUTION: &str = "distribution";

/// The one thing about a clock that timing decides: which elastic tasks land in it.
pub(crate) enum Elastic<'a> {
    /// They land when they are done, and their names are added here for the journal.
    Live(&'a mut Vec<&'static str>),
    /// Exactly these land.
    Replayed(&'a [String]),
}

impl Elastic<'_> {
    fn lands(&mut self, system: &'static str, is_done: bool) -> bool {
        match self {
            Self::Live(landed) => {
                landed.extend(is_done.then_some(system));
                is_done
            }
            Self::Replayed(landed) => landed.iter().any(|name| name == system),
        }
    }
}

impl Scheduled {
    #[inline]
    fn decide(&mut self, clock: u64, mode: Mode, elastic: &mut Elastic<'_>) -> Action {
        match self.progress.landing {
            _ if self.status != SystemStatus::Running => Action::Skip,
            Some(Landing::At(due)) if due <= clock => Action::Land,
            Some(Landing::WhenDone) if elastic.lands(self.entry.name, !self.is_busy()) => Action::Land,
            Some(_) => Action::Skip,
            None if !self.cadence.is_due(clock) => Action::Skip,
            None => {
                let awaited = mode == Mode::LockStep || self.on_main;
                self.progress.landing = match self.cadence.lag() {
                    Some(0) => return Action::Run,
                    Some(lag) => Some(Landing::At(clock + lag)),
                    None if elastic.lands(self.entry.name, awaited) => return Action::Run,
                    None => Some(Landing::WhenDone),
                };
                if awaited { Action::Hold } else { Action::Launch }
            }
        }
    }
}

impl Scheduler {
    pub fn run_clock(&mut self, mode: Mode, mut elastic: Elastic<'_>, pools: &Pools) -> Result<()> {
        let _zone = profile::zone("clock");
        let mut group = std::mem::take(&mut self.clock_group);
        for &index in &group.members {
            let system = &mut self.systems[index];
            system.action = system.decide(self.clock, mode, &mut elastic);
        }
        let result = self.run_group(&mut group, pools, None).and_then(|()| {
            let start = now();
            let (landed, shift) = metered(DISTRIBUTION, || self.land(&group.landing, Phase::Clock, &pools.frame));
            let effort = shift.on(nanos(now() - start));
            self.account.work += effort.work;
            self.account.chain.push((DISTRIBUTION, effort.span));
            landed?;
            self.clock += 1;
            Ok(())
        });
        self.clock_group = group;
        result
    }
}
