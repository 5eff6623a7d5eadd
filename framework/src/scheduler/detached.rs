//! Runs a scheduler's systems on their private copies, while the calling thread runs the clocks.

use super::graph::WORTH_SHARING;
use super::{Runner, Scheduler, Surroundings};
use crate::state::{Directory, Outbox};
use crate::system::Frame;
use crate::tasks::{Nanos, TaskManager};

struct DetachedTask {
    place: usize,
    runner: Box<Runner>,
    outbox: Outbox,
    on_main: bool,
}

impl DetachedTask {
    fn run(&mut self, frame: &Frame, tasks: &TaskManager) {
        self.runner.run_on_replica(Some(frame), tasks, &mut self.outbox);
    }
}

/// Tasks that have been issued and taken out of their scene, so that the scene can change meanwhile.
#[derive(Default)]
pub(crate) struct Detached {
    /// Those for the main thread come first.
    tasks: Vec<DetachedTask>,
    /// What the others are expected to cost.
    cost: Nanos,
}

impl Detached {
    /// Runs the tasks, and `clocks` on the calling thread at the same time.
    pub fn run<R>(&mut self, frame: &Frame, tasks: &TaskManager, clocks: impl FnOnce() -> R) -> R {
        let pinned = self.tasks.iter().take_while(|task| task.on_main).count();
        let (pinned, free) = self.tasks.split_at_mut(pinned);
        let main = || {
            pinned.iter_mut().for_each(|task| task.run(frame, tasks));
            clocks()
        };
        if self.cost < WORTH_SHARING {
            free.iter_mut().for_each(|task| task.run(frame, tasks));
            return main();
        }
        /// One job each, whatever they cost last time.
        fn spread(all: &mut [DetachedTask], frame: &Frame, tasks: &TaskManager) {
            match all {
                [] => {}
                [only] => only.run(frame, tasks),
                [first, rest @ ..] => drop(tasks.join(|| first.run(frame, tasks), || spread(rest, frame, tasks))),
            }
        }
        tasks.join(main, || spread(free, frame, tasks)).0
    }
}

impl Scheduler {
    /// In the place of [`run`](Self::run): issues the planned systems into `detached`, each with a copy
    /// of the state as it stands.
    pub fn detach(&mut self, detached: &mut Detached, around: &Surroundings<'_>, tasks: &TaskManager) {
        detached.cost = 0;
        for (place, system) in self.systems.iter_mut().enumerate().filter(|(_, system)| system.action.issues()) {
            system.issue(around);
            if let Some(runner) = system.detach(&[], around, tasks) {
                detached.tasks.push(DetachedTask {
                    place,
                    runner,
                    outbox: system.take_outbox(),
                    on_main: system.on_main,
                });
                detached.cost += if system.on_main { 0 } else { system.measures.cost };
            }
        }
        detached.tasks.sort_unstable_by_key(|task| !task.on_main);
    }

    /// Takes them back after they have run, ready to be [collected](Self::collect).
    pub fn reattach(&mut self, detached: &mut Detached, directory: &Directory) {
        for DetachedTask { place, runner, outbox, .. } in detached.tasks.drain(..) {
            let (system, took) = (&mut self.systems[place], runner.took);
            (system.runner, system.outbox) = (Some(runner), outbox);
            system.note(took);
            system.observer.drop_overtaken(&mut system.outbox, directory);
            system.observer.is_in_flight = false;
        }
        self.graph.finish_round(&mut self.systems, &mut self.account);
    }
}
