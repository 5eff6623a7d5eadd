//! Free-step's threads.
//!
//! Each system that runs in the background has a thread of its own for its primary task, so no slow
//! task ever queues behind another. Subtasks go to a pool apart from the frame's, so a frame thread
//! never picks one up. Elastic tasks, which nobody waits for, run at lowered priority on a third.

use std::sync::Arc;

use super::runner::Runner;
use crate::error::{Error, Result};
use crate::state::Outbox;
use crate::sync::Mutex;
use crate::tasks::{Courier, Priority, TaskManager};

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

    pub(super) fn background(&self, priority: Priority) -> Result<Arc<TaskManager>> {
        let (at, name) = if priority == Priority::Normal { (0, "background") } else { (1, "elastic") };
        Ok(match &mut self.background.lock()[at] {
            Some(pool) => pool.clone(),
            none => none.insert(Arc::new(self.frame.sibling(name, priority)?)).clone(),
        })
    }
}

/// Everything that a background task touches travels with it.
pub(super) type Cargo = (Box<Runner>, Outbox, Arc<TaskManager>);

/// One system's background thread.
pub(crate) struct Driver {
    pub(super) priority: Priority,
    pub(super) courier: Courier<Cargo>,
}

impl Driver {
    pub(super) fn start(name: &str, priority: Priority) -> Result<Self> {
        let courier =
            Courier::start(name, priority, |(runner, outbox, tasks): &mut Cargo| runner.run_away(None, tasks, outbox));
        let context = || format!("cannot start a thread for system `{name}`");
        Ok(Self { priority, courier: courier.map_err(|error| Error::from(error).context(context()))? })
    }
}

/// A cancelled task of a scene that has ended.
pub(crate) struct Orphan(pub(super) Driver);

impl Orphan {
    pub fn is_done(&self) -> bool {
        self.0.courier.is_done()
    }

    /// Waits for the task, drops its results and stops its system.
    pub fn stop(self) -> Result<()> {
        self.0.courier.wait().0.system.stop()
    }
}
