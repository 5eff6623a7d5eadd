//! A thread that takes a cargo away, works on it and brings it back.

use super::{Priority, spawn_thread};
use crate::sync::{JoinHandle, Receiver, Sender, bounded};

pub(crate) struct Courier<C> {
    out: Option<Sender<C>>,
    back: Receiver<C>,
    thread: Option<JoinHandle<()>>,
}

impl<C: Send + 'static> Courier<C> {
    /// `work` must catch its panics.
    pub fn start(name: &str, priority: Priority, work: fn(&mut C)) -> std::io::Result<Self> {
        let ((out, orders), (done, back)) = (bounded::<C>(1), bounded(1));
        let thread = spawn_thread(name.into(), priority, move || {
            while let Ok(mut cargo) = orders.recv() {
                work(&mut cargo);
                if done.send(cargo).is_err() {
                    return;
                }
            }
        })?;
        Ok(Self { out: Some(out), back, thread: Some(thread) })
    }

    /// The last cargo must be back.
    pub fn launch(&self, cargo: C) {
        let sent = self.out.as_ref().is_some_and(|out| out.send(cargo).is_ok());
        assert!(sent, "a courier's thread lives as long as the courier");
    }

    pub fn is_done(&self) -> bool {
        !self.back.is_empty()
    }

    pub fn wait(&self) -> C {
        self.back.recv().expect("a courier's work catches its panics")
    }
}

impl<C> Drop for Courier<C> {
    fn drop(&mut self) {
        self.out = None;
        if let Some(thread) = self.thread.take() {
            // Its work catches its panics, so it has none to report.
            let _ = thread.join();
        }
    }
}
