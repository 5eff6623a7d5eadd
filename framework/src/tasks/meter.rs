//! Work and span: what a task costs on all threads together, and its longest chain.
//!
//! Whoever times a task sees only its own thread. So each parallel construct inside the task takes
//! its own duration out of that time, and puts in the work and the span of its pieces. Outside
//! [`metered`] nothing is measured.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::profile::{self, Zone};
use crate::sync::{now, per_thread};

/// A duration as a plain number, since the scheduler does sums with several for each task.
pub(crate) type Nanos = u64;

#[inline]
pub(crate) fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos() as Nanos
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Effort {
    pub work: Nanos,
    pub span: Nanos,
}

/// How a task's work and span differ from its duration.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shift {
    work: i64,
    span: i64,
}

impl Shift {
    #[inline]
    pub fn on(self, took: Nanos) -> Effort {
        Effort { work: took.saturating_add_signed(self.work), span: took.saturating_add_signed(self.span) }
    }
}

/// The serial stretch that a thread is in.
#[derive(Clone, Copy)]
struct Strand {
    owner: &'static str,
    shift: Shift,
}

per_thread! {
    static STRAND: Cell<Option<Strand>> = Cell::new(None);
}

#[inline]
fn swap(strand: Option<Strand>) -> Option<Strand> {
    STRAND.with(|current| current.replace(strand))
}

/// Runs a task of `owner`, which also names its subtasks in the profile.
#[inline]
pub(crate) fn metered<R>(owner: &'static str, task: impl FnOnce() -> R) -> (R, Shift) {
    struct Restore(Option<Strand>);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            swap(self.0);
        }
    }
    let _outer = Restore(swap(Some(Strand { owner, shift: Shift::default() })));
    (task(), shift())
}

#[inline]
fn shift() -> Shift {
    STRAND.with(Cell::get).map_or_else(Shift::default, |strand| strand.shift)
}

/// The span so far of the piece that began at `start`.
pub(super) fn span_since(start: Instant) -> Nanos {
    shift().on(nanos(now() - start)).span
}

/// One construct's account. It suspends the caller's strand, since a waiting thread runs other things too.
pub(super) struct Meter {
    strand: Strand,
    start: Instant,
    work: AtomicU64,
    span: AtomicU64,
}

impl Meter {
    /// `None` outside a metered task.
    #[inline]
    pub fn open() -> Option<Self> {
        swap(None).map(|strand| Self { strand, start: now(), work: AtomicU64::new(0), span: AtomicU64::new(0) })
    }

    /// For the calling thread's share, so that no counter is touched by every piece.
    pub fn tally(&self) -> Tally<'_> {
        Tally { meter: self, effort: Effort::default(), _zone: self.zone() }
    }

    /// Shows the calling thread as working for the construct's owner.
    pub fn zone(&self) -> Zone {
        profile::zone_of(self.strand.owner, " subtasks")
    }

    /// Adds pieces that ran beside those added so far.
    pub fn add(&self, effort: Effort) {
        self.work.fetch_add(effort.work, Relaxed);
        self.span.fetch_max(effort.span, Relaxed);
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        let (took, mut strand) = (nanos(now() - self.start) as i64, self.strand);
        strand.shift.work += *self.work.get_mut() as i64 - took;
        strand.shift.span += *self.span.get_mut() as i64 - took;
        swap(Some(strand));
    }
}

pub(super) struct Tally<'a> {
    meter: &'a Meter,
    effort: Effort,
    _zone: Zone,
}

/// Runs a piece of a construct. `chain` turns its span into the length of the longest chain that
/// ends with it, which is returned.
#[inline]
pub(super) fn piece(tally: &mut Option<Tally<'_>>, run: impl FnOnce(), chain: impl FnOnce(Nanos) -> Nanos) -> Nanos {
    let Some(Tally { meter, effort, .. }) = tally else {
        run();
        return 0;
    };
    let start = now();
    let Effort { work, span } = metered(meter.strand.owner, run).1.on(nanos(now() - start));
    let chain = chain(span);
    *effort = Effort { work: effort.work + work, span: effort.span.max(chain) };
    chain
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        self.meter.add(self.effort);
    }
}
