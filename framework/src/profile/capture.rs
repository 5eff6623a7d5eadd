//! Keeps the profile in memory, from one frame's end to the next.
//!
//! Each thread writes to a log of its own. Whoever takes from a capture first empties all logs into
//! all captures.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::sync::Mutex;

/// A log or a capture that nobody empties keeps no more than this.
const MAX_RECORDS: usize = 1 << 18;

#[derive(Clone, Copy)]
pub(crate) enum What {
    Zone(Duration),
    GpuZone(Duration),
    Plot(f64),
    Message,
}

#[derive(Clone)]
pub(crate) struct Record {
    /// A number from 1, and a name.
    pub thread: Arc<(usize, String)>,
    pub name: String,
    pub at: Instant,
    pub what: What,
}

type Records = Mutex<Vec<Record>>;

static OPEN: AtomicUsize = AtomicUsize::new(0);
static LOGS: Mutex<Vec<Arc<Records>>> = Mutex::new(Vec::new());
static CAPTURES: Mutex<Vec<Weak<Records>>> = Mutex::new(Vec::new());

thread_local! {
    static LOG: (Arc<(usize, String)>, Arc<Records>) = {
        static THREADS: AtomicUsize = AtomicUsize::new(1);
        let name = std::thread::current().name().unwrap_or("unnamed").into();
        (Arc::new((THREADS.fetch_add(1, Relaxed), name)), LOGS.lock().push_mut(Arc::default()).clone())
    };
}

pub(super) fn is_on() -> bool {
    OPEN.load(Relaxed) > 0
}

pub(super) fn note(name: impl Into<String>, at: Instant, what: What) {
    if is_on() {
        // A thread that is ending has no log any more.
        let _ = LOG.try_with(|(thread, log)| {
            let mut log = log.lock();
            if log.len() < MAX_RECORDS {
                log.push(Record { thread: thread.clone(), name: name.into(), at, what });
            }
        });
    }
}

pub(super) struct Open(String, Instant);

pub(super) fn zone(name: String) -> Option<Open> {
    is_on().then(|| Open(name, Instant::now()))
}

impl Drop for Open {
    fn drop(&mut self) {
        note(std::mem::take(&mut self.0), self.1, What::Zone(self.1.elapsed()));
    }
}

/// Listens for as long as it lives.
pub(crate) struct Capture(Arc<Records>);

impl Capture {
    pub fn start() -> Self {
        let this = Self(Arc::default());
        // What is in the logs now came before it.
        this.take();
        CAPTURES.lock().push(Arc::downgrade(&this.0));
        OPEN.fetch_add(1, Relaxed);
        super::hub().listeners.fetch_add(1, Relaxed);
        this
    }

    /// All that has ended since the last call.
    pub fn take(&self) -> Vec<Record> {
        let (mut captures, mut fresh) = (CAPTURES.lock(), Vec::new());
        LOGS.lock().retain(|log| {
            let has_thread = Arc::strong_count(log) > 1;
            fresh.append(&mut log.lock());
            has_thread
        });
        captures.retain(|capture| capture.strong_count() > 0);
        for capture in captures.iter().filter_map(Weak::upgrade) {
            let mut records = capture.lock();
            let room = MAX_RECORDS - records.len();
            records.extend(fresh.iter().take(room).cloned());
        }
        std::mem::take(&mut self.0.lock())
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Relaxed);
        super::hub().listeners.fetch_sub(1, Relaxed);
    }
}
