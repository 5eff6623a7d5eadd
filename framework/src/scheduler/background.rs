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
use crate::tasks::{DedicatedThread, Priority, TaskManager};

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

/// All that a background task touches. It moves to the system's thread, and back.
struct BackgroundTask {
    runner: Box<Runner>,
    outbox: Outbox,
    tasks: Arc<TaskManager>,
}

/// A dedicated thread that runs one system's task in the background.
pub(crate) struct SystemThread {
    pub(super) priority: Priority,
    thread: DedicatedThread<BackgroundTask>,
}

impl SystemThread {
    pub(super) fn start(name: &str, priority: Priority) -> Result<Self> {
        let run = |task: &mut BackgroundTask| task.runner.run_on_replica(None, &task.tasks, &mut task.outbox);
        let thread = DedicatedThread::start(name, priority, run)
            .map_err(|error| Error::from(error).context(format!("cannot start a thread for system `{name}`")))?;
        Ok(Self { priority, thread })
    }

    pub(super) fn launch(&self, runner: Box<Runner>, outbox: Outbox, tasks: Arc<TaskManager>) {
        self.thread.launch(BackgroundTask { runner, outbox, tasks });
    }

    pub(super) fn is_done(&self) -> bool {
        self.thread.is_done()
    }

    pub(super) fn wait(&self) -> (Box<Runner>, Outbox) {
        let BackgroundTask { runner, outbox, .. } = self.thread.wait();
        (runner, outbox)
    }
}

/// A task that is still in the background after its scene has ended.
pub(crate) struct CancelledTask(pub(super) SystemThread);

impl CancelledTask {
    pub fn is_done(&self) -> bool {
        self.0.is_done()
    }

    /// Waits for the task, drops its results and stops its system.
    pub fn stop(self) -> Result<()> {
        self.0.wait().0.system.stop()
    }
}
