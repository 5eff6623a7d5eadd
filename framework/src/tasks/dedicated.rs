//! A dedicated thread that runs one job at a time in the background. The job moves to it, and back.

use super::{Priority, spawn_thread};
use crate::sync::{JoinHandle, Receiver, Sender, bounded};

pub(crate) struct DedicatedThread<J> {
    jobs: Option<Sender<J>>,
    finished: Receiver<J>,
    thread: Option<JoinHandle<()>>,
}

impl<J: Send + 'static> DedicatedThread<J> {
    /// `work` must catch its panics.
    pub fn start(name: &str, priority: Priority, work: fn(&mut J)) -> std::io::Result<Self> {
        let ((jobs, queue), (done, finished)) = (bounded::<J>(1), bounded(1));
        let thread = spawn_thread(name.into(), priority, move || {
            while let Ok(mut job) = queue.recv() {
                work(&mut job);
                if done.send(job).is_err() {
                    return;
                }
            }
        })?;
        Ok(Self { jobs: Some(jobs), finished, thread: Some(thread) })
    }

    /// The last job must have been waited for.
    pub fn launch(&self, job: J) {
        let sent = self.jobs.as_ref().is_some_and(|jobs| jobs.send(job).is_ok());
        assert!(sent, "a dedicated thread lives as long as its handle");
    }

    pub fn is_done(&self) -> bool {
        !self.finished.is_empty()
    }

    pub fn wait(&self) -> J {
        self.finished.recv().expect("a dedicated thread's work catches its panics")
    }
}

impl<J> Drop for DedicatedThread<J> {
    fn drop(&mut self) {
        self.jobs = None;
        if let Some(thread) = self.thread.take() {
            // Its work catches its panics, so it has none to report.
            let _ = thread.join();
        }
    }
}
