//! The framework's `sync` module, made of loom's primitives.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

pub use crossbeam_deque::Steal;
pub use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering};
use loom::sync::{Condvar, MutexGuard};
pub use loom::thread::JoinHandle;

pub const SPINS: bool = false;

/// The environment variable that names a [`Fault`].
pub const FAULT: &str = "PURLIN_MODEL_FAULT";

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    NoFence,
    NoWakeUp,
    RelaxedCountDown,
}

fn has(fault: Fault) -> bool {
    static CHOSEN: LazyLock<Option<String>> = LazyLock::new(|| std::env::var(FAULT).ok());
    CHOSEN.as_ref().is_some_and(|chosen| *chosen == format!("{fault:?}"))
}

macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
        loom::thread_local!(static $name: $type = $value);
    };
}
pub(crate) use per_thread;

pub fn this_copy() -> usize {
    0
}

/// Time stands still, so that each run of one interleaving is the same.
pub fn now() -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START
}

pub fn fence(ordering: Ordering) {
    if !has(Fault::NoFence) {
        loom::sync::atomic::fence(ordering);
    }
}

#[derive(Default)]
pub struct AtomicUsize(loom::sync::atomic::AtomicUsize);

impl AtomicUsize {
    pub fn new(value: usize) -> Self {
        Self(value.into())
    }

    pub fn fetch_sub(&self, amount: usize, ordering: Ordering) -> usize {
        self.0.fetch_sub(amount, if has(Fault::RelaxedCountDown) { Ordering::Relaxed } else { ordering })
    }
}

impl std::ops::Deref for AtomicUsize {
    type Target = loom::sync::atomic::AtomicUsize;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }

    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap()
    }
}

pub struct Builder;

impl Builder {
    pub fn new() -> Self {
        Self
    }

    pub fn name(self, _: String) -> Self {
        self
    }

    pub fn stack_size(self, _: usize) -> Self {
        self
    }

    pub fn spawn<T: Send + 'static>(self, main: impl FnOnce() -> T + Send + 'static) -> std::io::Result<JoinHandle<T>> {
        loom::thread::Builder::new().stack_size(1 << 14).spawn(main)
    }
}

/// A value, and waiting for it to be otherwise.
#[derive(Default)]
struct Watched<T>(Mutex<T>, Condvar);

impl<T> Watched<T> {
    fn change(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.0.lock());
        self.1.notify_all();
    }

    fn wait<R>(&self, mut take: impl FnMut(&mut T) -> Option<R>) -> R {
        let mut value = self.0.lock();
        loop {
            match take(&mut value) {
                Some(taken) => return taken,
                None => value = self.1.wait(value).unwrap(),
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Parker(Arc<Watched<bool>>);
pub type Unparker = Parker;

impl Parker {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn unparker(&self) -> &Unparker {
        self
    }

    pub fn park(&self) {
        self.0.wait(|token| std::mem::take(token).then_some(()));
    }

    pub fn unpark(&self) {
        self.0.change(|token| *token = !has(Fault::NoWakeUp));
    }
}

/// Its length is read without the lock and without ordering, so that a look at an empty deque
/// synchronises no more than the real one's does.
pub struct Worker<T>(Arc<(Mutex<VecDeque<T>>, AtomicUsize)>);
pub type Stealer<T> = Worker<T>;

impl<T> Worker<T> {
    pub fn new_lifo() -> Self {
        Self(Arc::default())
    }

    pub fn stealer(&self) -> Stealer<T> {
        Self(self.0.clone())
    }

    pub fn len(&self) -> usize {
        self.0.1.load(Ordering::Relaxed)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn with<R>(&self, change: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
        let mut jobs = self.0.0.lock();
        let (before, result) = (jobs.len(), change(&mut jobs));
        if jobs.len() != before {
            self.0.1.store(jobs.len(), Ordering::Relaxed);
        }
        result
    }

    pub fn push(&self, job: T) {
        self.with(|jobs| jobs.push_back(job));
    }

    pub fn pop(&self) -> Option<T> {
        self.with(VecDeque::pop_back)
    }

    pub fn steal(&self) -> Steal<T> {
        self.with(VecDeque::pop_front).map_or(Steal::Empty, Steal::Success)
    }
}

/// The messages, and whether the sender is gone. No sender here ever finds its channel full.
type Channel<T> = Arc<Watched<(VecDeque<T>, bool)>>;
pub struct Sender<T>(Channel<T>);
pub struct Receiver<T>(Channel<T>);

pub fn bounded<T>(_: usize) -> (Sender<T>, Receiver<T>) {
    let channel = Channel::default();
    (Sender(channel.clone()), Receiver(channel))
}

impl<T> Sender<T> {
    pub fn send(&self, message: T) -> Result<(), ()> {
        self.0.change(|(messages, _)| {
            assert!(messages.is_empty());
            messages.push_back(message);
        });
        Ok(())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.0.change(|(_, is_closed)| *is_closed = true);
    }
}

impl<T> Receiver<T> {
    pub fn is_empty(&self) -> bool {
        self.0.0.lock().0.is_empty()
    }

    pub fn recv(&self) -> Result<T, ()> {
        self.0.wait(|(messages, is_closed)| messages.pop_front().map(Ok).or(is_closed.then_some(Err(()))))
    }
}
