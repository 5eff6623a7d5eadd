//! Free-step's threads.
//!
//! Each system that runs in the background has a thread of its own for its primary task, so no slow
//! task ever queues behind another. Subtasks go to a pool apart from the frame's, so a frame thread
//! never picks one up. Elastic tasks, which nobody waits for, run at lowered priority on a third.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::Mutex;

use super::runner::Runner;
use crate::error::{Error, Result};
use crate::state::Outbox;
use crate::system::Step;
use crate::tasks::{Priority, TaskManager, spawn_thread};

pub(crate) struct Pools {
    pub frame: TaskManager,
    /// For tasks with a deadline, and for elastic ones. Each starts on first use.
    background: Mutex<[Option<Arc<TaskManager>>; 2]>,
}

impl Pools {
    pub fn new(frame: TaskManager) -> Self {
        Self { frame, background: Mutex::default() }
    }

    /// Tasks in flight finish on the threads that they have.
    pub fn resize(&mut self, threads: usize) -> Result<()> {
        if threads != self.frame.threads() {
            self.frame.resize(threads)?;
            self.background = Mutex::default();
        }
        Ok(())
    }

    fn background(&self, priority: Priority) -> Result<Arc<TaskManager>> {
        let (at, name) = if priority == Priority::Normal { (0, "background") } else { (1, "elastic") };
        Ok(match &mut self.background.lock()[at] {
            Some(pool) => pool.clone(),
            none => none.insert(Arc::new(self.frame.sibling(name, priority)?)).clone(),
        })
    }
}

/// Everything that a background task touches travels with it.
pub(super) type Cargo = (Box<Runner>, Outbox);

/// One system's background thread.
pub(crate) struct Driver {
    pub(super) priority: Priority,
    out: Option<Sender<(Cargo, Arc<TaskManager>)>>,
    back: Receiver<Cargo>,
    thread: Option<JoinHandle<()>>,
}

impl Driver {
    pub(super) fn start(name: &str, priority: Priority) -> Result<Self> {
        let ((out, orders), (done, back)) = (bounded::<(Cargo, Arc<TaskManager>)>(1), bounded(1));
        let thread = spawn_thread(name.into(), priority, move || {
            for ((mut runner, mut outbox), tasks) in orders {
                let start = Instant::now();
                runner.run(Step::Update, None, None, &tasks, &mut outbox);
                runner.took = super::nanos(start.elapsed());
                if done.send((runner, outbox)).is_err() {
                    return;
                }
            }
        });
        let thread =
            thread.map_err(|error| Error::from(error).context(format!("cannot start a thread for system `{name}`")))?;
        Ok(Self { priority, out: Some(out), back, thread: Some(thread) })
    }

    pub(super) fn pool(&self, pools: &Pools) -> Result<Arc<TaskManager>> {
        pools.background(self.priority)
    }

    pub(super) fn launch(&self, cargo: Cargo, tasks: Arc<TaskManager>) {
        let sent = self.out.as_ref().is_some_and(|out| out.send((cargo, tasks)).is_ok());
        assert!(sent, "a driver's thread lives as long as the driver");
    }

    pub(super) fn is_done(&self) -> bool {
        !self.back.is_empty()
    }

    pub(super) fn wait(&self) -> Cargo {
        self.back.recv().expect("a driver's thread catches its tasks' panics")
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.out = None;
        if let Some(thread) = self.thread.take() {
            // The thread catches its tasks' panics, so it has none to report.
            let _ = thread.join();
        }
    }
}

/// A cancelled task of a scene that has ended.
pub(crate) struct Orphan(pub(super) Driver);

impl Orphan {
    pub fn is_done(&self) -> bool {
        self.0.is_done()
    }

    /// Waits for the task, drops its results and stops its system.
    pub fn stop(self) -> Result<()> {
        self.0.wait().0.system.stop()
    }
}
