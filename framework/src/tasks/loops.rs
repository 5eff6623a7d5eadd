//! Parallel loops that choose their own grain.
//!
//! A loop's range is cut into one stripe for each thread. A thread claims chunks from its own
//! stripe first, so that repeated loops find their data in the same core's cache, and then from the
//! others. Chunks shrink as a stripe runs out, within bounds set by what an item cost last time.

use std::cell::Cell;
use std::ops::Range;
use std::time::Duration;

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::TaskManager;
use super::cost::Site;
use super::disjoint::Disjoint;
use super::meter::{Meter, piece};
use super::pool::Local;
use super::region::{Payload, Region};
use crate::sync::{AtomicUsize, Ordering, now};

/// A loop cheaper than this is over before another core could fetch its share.
const INLINE_NANOS: f32 = 1_200.0;
/// Up to this, it depends on the machine. See [`Trial`](super::cost::Trial).
const TRIAL_NANOS: f32 = 8_000.0;
/// A loop cheaper than this is over before a sleeping thread could wake.
const WAKE_NANOS: f32 = 30_000.0;
const MIN_CHUNK_NANOS: f32 = 600.0;
const MAX_CHUNK_NANOS: f32 = 15_000.0;
/// About how much later than the caller a helper that is awake gets going.
const HEAD_START_NANOS: f32 = 600.0;
const MAX_STRIPES: usize = 16;
/// The most partial results of a reduction.
const MAX_GROUPS: usize = 256;

/// The most items of an iterator that one loop takes.
const MAX_GATHERED: usize = 1280;

type Body<'a> = dyn Fn(Range<usize>) + Sync + 'a;

#[repr(align(64))]
struct Stripe {
    next: AtomicUsize,
    end: usize,
}

struct Loop<'a> {
    body: &'a Body<'a>,
    stripes: &'a [Stripe],
    min_chunk: usize,
    max_chunk: usize,
    wakes: bool,
    meter: Option<Meter>,
}

impl Loop<'_> {
    /// Offers a job that stands for `helpers` threads, and holds a credit for each.
    ///
    /// # Safety
    /// The caller gives up that many credits.
    unsafe fn invite(&self, region: &Region, local: &Local, helpers: usize) {
        // SAFETY: `help` passes on or returns as many credits as the job stands for.
        let job = unsafe { region.job(Payload::number(helpers)) };
        match helpers {
            0 => {}
            _ if self.wakes => local.offer(job),
            _ => local.deque.push(job),
        }
    }

    fn has_work(&self) -> bool {
        self.stripes.iter().any(|stripe| stripe.next.load(Ordering::Relaxed) < stripe.end)
    }

    /// # Safety
    /// The caller holds `helpers` credits, of which it keeps those that are returned.
    unsafe fn help(&self, region: &Region, local: &Local, helpers: usize) -> usize {
        if helpers > 1 {
            if !self.has_work() {
                return helpers;
            }
            // SAFETY: the halves add up to all but the one credit that is returned.
            unsafe {
                self.invite(region, local, helpers / 2);
                self.invite(region, local, (helpers - 1) / 2);
            }
        }
        self.claim_and_run(region, local);
        1
    }

    /// Returns how many items this thread ran.
    fn claim_and_run(&self, region: &Region, local: &Local) -> usize {
        let (before, after) = self.stripes.split_at(local.index % self.stripes.len());
        // With more threads, less is taken at once, so that all can help with a stripe of expensive items.
        let (mut ran, share) = (0, self.stripes.len().max(3));
        region.catch(|| {
            let mut tally = self.meter.as_ref().map(Meter::tally);
            for stripe in after.iter().chain(before) {
                let mut next = stripe.next.load(Ordering::Relaxed);
                while next < stripe.end && !region.has_failed() {
                    let left = stripe.end - next;
                    let size = if left < 2 * self.min_chunk {
                        left
                    } else {
                        (left / share).clamp(self.min_chunk, self.max_chunk)
                    };
                    match stripe.next.compare_exchange_weak(next, next + size, Ordering::Relaxed, Ordering::Relaxed) {
                        Ok(_) => {
                            piece(&mut tally, || (self.body)(next..next + size), |span| span / size as u64);
                            ran += size;
                            next += size;
                            local.make_way(|| self.has_work());
                        }
                        Err(moved) => next = moved,
                    }
                }
            }
        });
        ran
    }
}

/// Calls `body` on ranges that cover `0..len` and do not overlap.
fn run(local: &Local, site: Site, len: usize, body: &Body<'_>) {
    let known = local.costs.nanos_per_item(site);
    // A loop that was never measured counts as worth sharing.
    let per_item = known.unwrap_or(MAX_CHUNK_NANOS).max(0.01);
    let total = per_item * len as f32;
    let trial = (INLINE_NANOS..TRIAL_NANOS).contains(&total).then(|| local.costs.trial(site));
    let per_item_of = |took: Duration| took.as_nanos() as u64 as f32 / len as f32;
    if total < INLINE_NANOS || trial.is_some_and(|trial| !trial.get().shares()) {
        let start = now();
        body(0..len);
        let took = now() - start;
        local.costs.record(site, len, took);
        if let Some(trial) = trial {
            trial.update(|trial| trial.after(Some(per_item_of(took))));
        }
        return;
    }

    let (began, was_helped) = (trial.filter(|trial| trial.get().is_under_way()).map(|_| now()), Cell::new(false));
    let pool = &*local.pool;
    let min_chunk = ((MIN_CHUNK_NANOS / per_item) as usize).max(1);
    let threads = pool.threads.min(len.div_ceil(min_chunk)).min((total / INLINE_NANOS) as usize + 1);
    let count = threads.min(MAX_STRIPES);
    let head_start = ((HEAD_START_NANOS / per_item) as usize).min(len / 2);
    let (rest, own) = (len - head_start, local.index % count);
    let bound =
        |stripe: usize| rest / count * stripe + stripe.min(rest % count) + if stripe > own { head_start } else { 0 };
    let stripes: SmallVec<[Stripe; MAX_STRIPES]> =
        (0..count).map(|stripe| Stripe { next: AtomicUsize::new(bound(stripe)), end: bound(stripe + 1) }).collect();
    let shared = Loop {
        body,
        stripes: &stripes,
        min_chunk,
        max_chunk: ((MAX_CHUNK_NANOS / per_item) as usize).max(len / threads / 256).max(min_chunk),
        wakes: total >= WAKE_NANOS,
        meter: Meter::open(),
    };
    // SAFETY: a job holds as many credits as its number says.
    let work = |region: &Region, payload: Payload, local: &Local| unsafe { shared.help(region, local, payload.number) };
    let start = |region: &Region| {
        // SAFETY: these are all the region's credits.
        unsafe { shared.invite(region, local, threads - 1) };
        // The helper is on its way while the clock is read.
        let start = now();
        let ran = shared.claim_and_run(region, local);
        let end = now();
        was_helped.set(ran < len);
        if ran > 0 {
            local.costs.record(site, ran, end - start);
        }
        if ran == len && !shared.wakes && pool.sleep.sleepers() > 0 && local.costs.extends_streak(start, end) {
            pool.warm_up();
        }
        0
    };
    // SAFETY: `start` hands all the credits on, and returns none.
    unsafe { local.fork(threads - 1, &work, start) };
    if let Some(trial) = trial {
        trial.update(|trial| trial.after(began.filter(|_| was_helped.get()).map(|began| per_item_of(now() - began))));
    }
}

impl TaskManager {
    #[inline]
    fn for_ranges(&self, site: Site, len: usize, body: impl Fn(Range<usize>) + Sync) {
        match len {
            0 => {}
            1 => body(0..1),
            _ if self.threads() == 1 => {
                let meter = Meter::open();
                piece(&mut meter.as_ref().map(Meter::tally), || body(0..len), |span| span / len as u64);
            }
            _ => self.with_seat(|local| run(local, site, len, &body)),
        }
    }

    /// Calls `f` for each index in `range`, in parallel.
    #[track_caller]
    pub fn for_range<F: Fn(usize) + Sync>(&self, range: Range<usize>, f: F) {
        self.for_ranges(Site::of::<F>(), range.len(), |part| part.for_each(|index| f(range.start + index)));
    }

    /// Calls `f` with each item and its index, in parallel.
    ///
    /// There is no grain size to choose. The loop measures itself, runs on the calling thread alone
    /// when it is cheap, and otherwise splits so that uneven items even out.
    ///
    /// ```
    /// let mut squares = vec![0; 1000];
    /// purlin::TaskManager::new(2)?.for_each(&mut squares, |index, square| *square = index * index);
    /// assert_eq!(squares[12], 144);
    /// # Ok::<(), purlin::Error>(())
    /// ```
    ///
    /// The body can neither change what it captures, nor get items that must stay on their thread:
    ///
    /// ```compile_fail,E0594
    /// let mut sum = 0;
    /// purlin::TaskManager::new(2).unwrap().for_each(&mut [1, 2], |_, item| sum += *item);
    /// ```
    ///
    /// ```compile_fail,E0277
    /// purlin::TaskManager::new(2).unwrap().for_each(&mut [std::rc::Rc::new(1)], |_, _| ());
    /// ```
    #[track_caller]
    pub fn for_each<T: Send, F: Fn(usize, &mut T) + Sync>(&self, items: &mut [T], f: F) {
        self.for_chunks(items, |start, chunk| chunk.iter_mut().zip(start..).for_each(|(item, index)| f(index, item)));
    }

    /// Calls `f` with runs of items and the index of each run's first, in parallel.
    ///
    /// Where the runs are cut differs from call to call, so a result must not depend on it.
    #[track_caller]
    pub fn for_chunks<T: Send, F: Fn(usize, &mut [T]) + Sync>(&self, items: &mut [T], f: F) {
        let len = items.len();
        let items = Disjoint::new(items);
        // SAFETY: a loop's ranges do not overlap.
        self.for_ranges(Site::of::<F>(), len, |range| f(range.start, unsafe { items.part(range) }));
    }

    /// Maps each item, in parallel, and keeps the order.
    #[track_caller]
    pub fn map<T: Sync, U: Send>(&self, items: &[T], f: impl Fn(&T) -> U + Sync) -> Vec<U> {
        let mut results: Vec<Option<U>> = items.iter().map(|_| None).collect();
        self.for_each(&mut results, |index, result| *result = Some(f(&items[index])));
        results.into_iter().map(|result| result.expect("the loop visits every item")).collect()
    }

    /// Maps each item and combines the results in order. Returns `None` for no items.
    ///
    /// The grouping depends on the number of items alone, so a sum of floats has the same bits on
    /// any number of threads.
    #[track_caller]
    pub fn reduce<T: Sync, U: Send>(
        &self,
        items: &[T],
        map: impl Fn(&T) -> U + Sync,
        combine: impl Fn(U, U) -> U + Sync,
    ) -> Option<U> {
        let size = items.len().div_ceil(MAX_GROUPS).max(1);
        let mut groups: SmallVec<[(&[T], Option<U>); MAX_GROUPS]> =
            items.chunks(size).map(|group| (group, None)).collect();
        self.for_each(&mut groups, |_, (group, result)| *result = group.iter().map(&map).reduce(&combine));
        groups.drain(..).filter_map(|(_, result)| result).reduce(&combine)
    }

    /// Calls `f` with each item, in parallel. The items are gathered on the stack, so this allocates nothing.
    #[track_caller]
    pub(crate) fn for_each_of<T: Send, F: Fn(&mut T) + Sync>(&self, mut items: impl Iterator<Item = T>, f: F) {
        let mut batch = ArrayVec::<T, MAX_GATHERED>::new();
        loop {
            batch.extend(items.by_ref().take(MAX_GATHERED));
            self.for_chunks(&mut batch, |_, chunk| chunk.iter_mut().for_each(&f));
            if !batch.is_full() {
                return;
            }
            batch.clear();
        }
    }
}
