//! A region: one join, loop, scope or graph run, with the jobs that belong to it.
//!
//! # Why borrowed data outlives its jobs
//!
//! A region lives on its owner's stack and counts *credits*. Every job on a deque is covered by
//! credits that its runner gives back only once it is done with the region, and [`Local::fork`]
//! does not return or unwind before the count is zero. So a job's region, and all that the
//! region's closure borrows, is alive for as long as the job exists.
//!
//! A region opened while its thread helps another has that one as its parent. The thread holds the
//! parent's credits all the while, so the ancestors of a live region are alive too.
//!
//! # What a waiting thread may run
//!
//! Only jobs that descend from the region it waits for. It may hold a lock or have a deadline, and
//! unrelated work could block on the one or miss the other. Thieves take the oldest job first, so a
//! thread waits, and starts helping, only with an empty deque. All that is on a helper's deque thus
//! descends from the region it helps, which [`Seat::helping`] names and, while locked, pins.
//!
//! An owner takes its own newest job first, which is its region's as long as it offers no other region's
//! job meanwhile. Only a spawn into an outer scope could, and `scope` holds those back.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::{self, NonNull};

use crossbeam_utils::CachePadded;

use super::pool::{Local, Seat};
use super::sleep::{Patience, Sleeper};
use crate::sync::{AtomicBool, AtomicUsize, Mutex, Ordering};

/// What a job means to its region: a count, an index, or a pointer into the region's data.
#[derive(Clone, Copy)]
pub(super) struct Payload {
    pub number: usize,
    pub pointer: *const (),
}

impl Payload {
    /// What the owner runs after a [`Region::nudge`].
    pub const NUDGE: usize = usize::MAX;

    pub fn number(number: usize) -> Self {
        Self { number, pointer: ptr::null() }
    }
}

/// Runs one job and returns the credits that it used up. It must not unwind: see [`Region::catch`].
pub(super) type Work<'a> = dyn Fn(&Region, Payload, &Local) -> usize + Sync + 'a;

pub(super) struct Region {
    work: *const Work<'static>,
    owner: usize,
    parent: Option<RegionRef>,
    failed: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    signals: CachePadded<Signals>,
}

/// What a waiting owner polls, on a cache line apart from what helpers read.
struct Signals {
    credits: AtomicUsize,
    nudged: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RegionRef(NonNull<Region>);

// SAFETY: other threads only read a region's plain fields and use its atomics and its mutex, and
// the closure behind `work` is `Sync`.
unsafe impl Send for RegionRef {}

/// Work for a region, with the credits that keep that region alive until it has run. It cannot be copied,
/// since two runs would give those credits back twice.
pub(super) struct Job {
    region: RegionRef,
    payload: Payload,
}

// SAFETY: a payload points only at data that its region's construct requires to be `Send`.
unsafe impl Send for Job {}

impl Region {
    /// # Safety
    /// The caller hands the job all the credits that the region's [`Work`] will return for `payload`, and
    /// `payload` is one that it expects.
    pub unsafe fn job(&self, payload: Payload) -> Job {
        Job { region: RegionRef(self.into()), payload }
    }

    /// Adds credits for a job that is about to be offered. The caller holds some already.
    pub fn add_credits(&self, credits: usize) {
        self.signals.credits.fetch_add(credits, Ordering::Relaxed);
    }

    /// Runs user code, keeping the region's first panic for its owner. Once there is one, the
    /// result is forfeit, so callers check [`Self::has_failed`] and skip what they can.
    #[inline]
    pub fn catch(&self, f: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(f)) {
            self.panic.lock().get_or_insert(panic);
            self.failed.store(true, Ordering::Relaxed);
        }
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    /// Has the owner run [`Payload::NUDGE`].
    ///
    /// # Safety
    /// The region's [`Work`] expects that payload, and the caller holds credits.
    pub unsafe fn nudge(&self, local: &Local) {
        self.signals.nudged.store(true, Ordering::Release);
        local.wake_waiter(self.owner);
    }

    fn is_done(&self) -> bool {
        self.signals.credits.load(Ordering::Acquire) == 0
    }

    fn is_nudged(&self) -> bool {
        self.signals.nudged.load(Ordering::Relaxed)
    }
}

impl RegionRef {
    /// This region and its ancestors.
    ///
    /// # Safety
    /// Somebody holds credits of the region while the iterator is in use.
    unsafe fn lineage<'a>(self) -> impl Iterator<Item = &'a Region> {
        // SAFETY: the caller vouches for the first, and a live region keeps its parent alive.
        let get = |region: RegionRef| unsafe { region.0.as_ref() };
        std::iter::successors(Some(get(self)), move |region| region.parent.map(get))
    }
}

/// Unwinding past a region with jobs in flight would free what they use.
struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        std::process::abort();
    }
}

impl Local {
    /// Opens a region with `credits`, runs `start`, which returns the credits that it used up
    /// itself, and waits for the rest. A panic kept by [`Region::catch`] resumes here.
    ///
    /// # Safety
    /// `start` and `work` return only credits that they hold, and none that they have handed to a job.
    #[inline]
    pub unsafe fn fork(&self, credits: usize, work: &Work<'_>, start: impl FnOnce(&Region) -> usize) {
        let region = Region {
            // SAFETY: only the lifetime changes, and the pointer is not used after this call.
            work: unsafe { std::mem::transmute::<*const Work<'_>, *const Work<'static>>(work) },
            owner: self.index,
            parent: self.helping.get(),
            failed: AtomicBool::new(false),
            panic: Mutex::new(None),
            signals: CachePadded::new(Signals { credits: AtomicUsize::new(credits), nudged: AtomicBool::new(false) }),
        };
        let guard = AbortOnUnwind;
        let depth = self.depth.get();
        self.depth.set(depth + 1);
        let used = start(&region);
        self.wait(&region, used);
        self.depth.set(depth);
        std::mem::forget(guard);
        if let Some(panic) = region.panic.into_inner() {
            resume_unwind(panic);
        }
    }

    /// Offers a job and wakes a thread that may take it.
    #[inline]
    pub fn offer(&self, job: Job) {
        self.deque.push(job);
        let ([_, deepest], depth) = (&*self.seat().traffic, self.deque.len());
        if depth > deepest.load(Ordering::Relaxed) {
            deepest.store(depth, Ordering::Relaxed);
        }
        if self.pool.sleep.anyone_asleep() {
            self.wake_thief();
        }
    }

    #[cold]
    fn wake_thief(&self) {
        let pool = &*self.pool;
        if pool.workers().iter().any(|seat| pool.sleep.wake(&seat.bed, Sleeper::Idle)) {
            return;
        }
        if let Some(helping) = self.helping.get() {
            // SAFETY: this thread holds credits of the region that it helps.
            let mut lineage = unsafe { helping.lineage() };
            lineage.any(|region| pool.sleep.wake(&pool.seats[region.owner].bed, Sleeper::Waiting));
        }
    }

    fn wake_waiter(&self, seat: usize) {
        if self.pool.sleep.anyone_asleep() {
            self.pool.sleep.wake(&self.pool.seats[seat].bed, Sleeper::Waiting);
        }
    }

    /// Runs a job. Returns its credits if it belongs to `current`, and gives them back if not.
    #[inline]
    fn run(&self, job: Job, current: RegionRef) -> usize {
        // SAFETY: the job's credits keep its region and the region's closure alive.
        let credits = unsafe {
            let region = job.region.0.as_ref();
            (*region.work)(region, job.payload, self)
        };
        if job.region == current {
            return credits;
        }
        // SAFETY: they were the job's, which is used up.
        unsafe { self.give_back(job.region, credits) };
        0
    }

    /// # Safety
    /// The caller holds these credits, and does not use the region afterwards.
    unsafe fn give_back(&self, region: RegionRef, credits: usize) {
        // SAFETY: the credits keep the region alive up to the subtraction, and it is not touched
        // afterwards.
        let region = unsafe { region.0.as_ref() };
        let owner = region.owner;
        let before = region.signals.credits.fetch_sub(credits, Ordering::Release);
        if before == credits && owner != self.index {
            self.wake_waiter(owner);
        }
    }

    /// Runs a stolen job and all that it leaves on this thread's deque. Credits are given back
    /// once, at the end, so that no counter is touched by every task.
    pub fn help(&self, job: Job) {
        let guard = AbortOnUnwind;
        let [steals, _] = &*self.seat().traffic;
        steals.store(steals.load(Ordering::Relaxed).wrapping_add(1), Ordering::Relaxed);
        let region = job.region;
        let outer = self.helping.replace(Some(region));
        *self.seat().helping.lock() = Some(region);
        let mut credits = self.run(job, region);
        while let Some(next) = self.deque.pop() {
            credits += self.run(next, region);
        }
        *self.seat().helping.lock() = outer;
        self.helping.set(outer);
        // SAFETY: they are those of the jobs that ran here, and nothing names the region any more.
        unsafe { self.give_back(region, credits) };
        std::mem::forget(guard);
    }

    fn wait(&self, region: &Region, mut used: usize) {
        let this = RegionRef(region.into());
        let credits = &region.signals.credits;
        let mut patience = Patience::new(self.pool.crowded);
        while credits.load(Ordering::Acquire) != used {
            if region.is_nudged() && region.signals.nudged.swap(false, Ordering::Acquire) {
                // SAFETY: a region that nudges expects this, and has left the credits for its owner to take.
                used += self.run(unsafe { region.job(Payload::number(Payload::NUDGE)) }, this);
            } else if let Some(job) = self.deque.pop() {
                used += self.run(job, this);
            } else if let Some(job) = self.steal_descendant(this) {
                self.help(job);
                patience.reset();
            } else if !patience.pause() {
                // The last helper wakes the owner on seeing zero, so the owner's share goes first.
                credits.fetch_sub(std::mem::take(&mut used), Ordering::Relaxed);
                self.pool.sleep.sleep(&self.seat().bed, &self.parker, Sleeper::Waiting, || {
                    let has_work = |seat: &Seat| !seat.stealer.is_empty() && if_helping(seat, this, || ()).is_some();
                    region.is_done() || region.is_nudged() || self.others().any(has_work)
                });
                patience.reset();
            }
        }
    }

    fn steal_descendant(&self, of: RegionRef) -> Option<Job> {
        self.others()
            .filter(|seat| !seat.stealer.is_empty())
            .find_map(|seat| if_helping(seat, of, || seat.stealer.steal())?)
    }
}

/// Calls `f` if the seat's thread helps `ancestor` or a descendant, and keeps that so meanwhile.
fn if_helping<R>(seat: &Seat, ancestor: RegionRef, f: impl FnOnce() -> R) -> Option<R> {
    let helping = seat.helping.lock();
    // SAFETY: the seat's thread holds credits of that region until it has got this lock.
    let mut lineage = unsafe { (*helping)?.lineage() };
    lineage.any(|region| ptr::eq(region, ancestor.0.as_ptr())).then(f)
}
