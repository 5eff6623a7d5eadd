//! Frame systems: those that run before a frame's clocks, and those that run alongside them.

use smallvec::SmallVec;

use super::group::WORTH_SHARING;
use super::runner::{Moment, Runner};
use super::scheduled::Action;
use super::{Nanos, Pools, Scheduler, SystemStatus};
use crate::error::Result;
use crate::state::{Outbox, SystemIndex};
use crate::system::Frame;
use crate::tasks::TaskManager;

struct Away {
    runner: Box<Runner>,
    outbox: Outbox,
    on_main: bool,
}

impl Away {
    fn run(&mut self, frame: &Frame, tasks: &TaskManager) {
        self.runner.run_away(Some(frame), tasks, &mut self.outbox);
    }
}

/// A scene's alongside systems, taken out of it so that its clocks can run meanwhile.
#[derive(Default)]
pub(crate) struct Alongside {
    systems: Vec<Away>,
    /// What those that may run on any thread are expected to cost.
    cost: Nanos,
    /// The links that the frame's longest chain had when they left.
    links: usize,
}

impl Alongside {
    /// Runs the systems, and `clocks` on the calling thread at the same time.
    pub fn run<R>(&mut self, frame: &Frame, tasks: &TaskManager, clocks: impl FnOnce() -> R) -> R {
        let (pinned, free) = {
            let pinned = self.systems.iter().take_while(|system| system.on_main).count();
            self.systems.split_at_mut(pinned)
        };
        let main = || {
            pinned.iter_mut().for_each(|system| system.run(frame, tasks));
            clocks()
        };
        if self.cost < WORTH_SHARING {
            free.iter_mut().for_each(|system| system.run(frame, tasks));
            return main();
        }
        /// One job each, whatever they cost last time.
        fn spread(systems: &mut [Away], frame: &Frame, tasks: &TaskManager) {
            match systems {
                [] => {}
                [only] => only.run(frame, tasks),
                [first, rest @ ..] => drop(tasks.join(|| first.run(frame, tasks), || spread(rest, frame, tasks))),
            }
        }
        tasks.join(main, || spread(free, frame, tasks)).0
    }
}

impl Scheduler {
    pub fn run_before_clocks(&mut self, frame: &Frame, pools: &Pools) -> Result<()> {
        if self.frame_group.members.is_empty() {
            return Ok(());
        }
        let mut group = std::mem::take(&mut self.frame_group);
        for &index in &group.members {
            let system = &mut self.systems[index];
            system.action = if system.status == SystemStatus::Running { Action::Run } else { Action::Skip };
        }
        let result = self
            .run_group(&mut group, pools, Some(frame))
            .and_then(|()| self.land_outside(&group.landing, &pools.frame));
        self.frame_group = group;
        result
    }

    /// Issues the alongside systems, each with a copy of the state as it stands.
    pub fn send_alongside(&mut self, away: &mut Alongside, frame: &Frame, tasks: &TaskManager) {
        let moment = Moment::new(self.clock, self.hz, &self.variables);
        (away.cost, away.links) = (0, self.account.chain.len());
        for &index in &self.alongside {
            let (system, observer) = (&mut self.systems[index], &mut self.state.observers[index]);
            if system.status == SystemStatus::Running {
                system.action = Action::Run;
                system.issue(observer, &self.state.store, moment, Some(frame));
                let runner = system.depart(observer, &self.state.store, tasks);
                let (outbox, on_main) = (std::mem::take(self.outboxes[index].get_mut()), system.on_main);
                away.systems.extend(runner.map(|runner| Away { runner, outbox, on_main }));
                away.cost += if on_main { 0 } else { system.cost };
            }
        }
        away.systems.sort_unstable_by_key(|system| !system.on_main);
    }

    /// Takes them back and lands their posts. The longest is on the critical path if it outlasted the clocks.
    pub fn recall_alongside(&mut self, away: &mut Alongside, tasks: &TaskManager) -> Result<()> {
        if away.systems.is_empty() {
            return Ok(());
        }
        let mut sources = SmallVec::<[SystemIndex; 16]>::new();
        let mut longest = ("", 0);
        for Away { runner, mut outbox, .. } in away.systems.drain(..) {
            let index = outbox.source;
            let (system, observer) = (&mut self.systems[index], &mut self.state.observers[index]);
            let took = system.runner.insert(runner).took;
            system.note(took);
            self.account.work += system.effort.work;
            longest = std::cmp::max_by_key(longest, (system.entry.name, system.effort.span), |link| link.1);
            observer.drop_overtaken(&mut outbox);
            observer.flight.aloft = false;
            *self.outboxes[index].get_mut() = outbox;
            sources.push(index);
        }
        if longest.1 > self.account.span_after(away.links) {
            self.account.chain.truncate(away.links);
            self.account.chain.push(longest);
        }
        sources.sort_unstable();
        sources.iter().try_for_each(|&index| self.check(index))?;
        self.land_outside(&sources, tasks)
    }
}
