//! What goes wrong on the GPU. A lost device ends graphics; anything else costs what it concerned, and a warning.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use purlin::{Error, Result};

use crate::upload::Maker;

/// A fault may come back with every draw call, so only this many wait to be shown.
const MAX_NOTICES: usize = 8;
/// A GPU that has not answered in this time is given up.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct Faults {
    loss: OnceLock<String>,
    notices: Mutex<Vec<String>>,
}

impl Faults {
    /// Takes over a device's errors, on which wgpu would panic otherwise.
    pub fn of(device: &wgpu::Device) -> Arc<Self> {
        let faults = Arc::<Self>::default();
        let (on_error, on_loss) = (faults.clone(), faults.clone());
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            on_error.note(format!("the GPU has refused something, which is not drawn: {}", error.to_string().trim()));
        }));
        device.set_device_lost_callback(move |reason, why| {
            _ = on_loss.loss.set(format!("the GPU was lost ({reason:?}) {why}"))
        });
        faults
    }

    pub fn note(&self, notice: String) {
        let mut notices = self.notices.lock();
        if notices.len() < MAX_NOTICES && !notices.contains(&notice) {
            notices.push(notice);
        }
    }

    pub fn check(&self) -> Result<()> {
        self.loss.get().map_or(Ok(()), |loss| Err(Error::new(loss.trim())))
    }
}

impl Maker {
    /// The notices since the last call. After a loss it is that alone, since the others were signs of it.
    pub fn take_notices(&self) -> Result<Vec<String>> {
        let notices = std::mem::take(&mut *self.faults.notices.lock());
        // A destroyed device is reported only once its queue is empty.
        if !notices.is_empty() {
            self.wait()?;
        }
        self.faults.check().map(|()| notices)
    }

    /// Runs wgpu's callbacks. `Device::poll` panics if it is the one to find the device lost, so an empty submission,
    /// which reports a loss as it should, goes first. But only a poll tells that a device was destroyed.
    fn poll(&self) -> Result<()> {
        self.queue.submit([]);
        self.faults.check()?;
        // A loss between the two calls is noted before the panic.
        _ = catch_unwind(AssertUnwindSafe(|| self.device.poll(wgpu::PollType::Poll)));
        self.faults.check()
    }

    /// Waits for what one of wgpu's callbacks sends.
    pub fn wait_for<T>(&self, answer: &Receiver<T>) -> Result<T> {
        let (start, mut pause) = (Instant::now(), Duration::ZERO);
        while start.elapsed() < PATIENCE {
            self.poll()?;
            match answer.recv_timeout(pause) {
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => pause = (start.elapsed() / 8).max(Duration::from_micros(50)),
            }
        }
        Err(Error::new(self.faults.loss.get_or_init(|| "the GPU was lost: it does not answer".into())))
    }

    /// Waits until the GPU has done all that was submitted.
    pub fn wait(&self) -> Result<()> {
        let (done, answer) = std::sync::mpsc::channel();
        self.queue.on_submitted_work_done(move || _ = done.send(()));
        self.wait_for(&answer)
    }
}

/// Makes something, or gives the reason why the GPU would not.
pub(crate) fn attempt<T>(device: &wgpu::Device, make: impl FnOnce() -> T) -> Result<T> {
    let scopes =
        [wgpu::ErrorFilter::Validation, wgpu::ErrorFilter::OutOfMemory].map(|filter| device.push_error_scope(filter));
    let made = make();
    let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
    errors.into_iter().next().map_or(Ok(made), |error| Err(error.into()))
}
