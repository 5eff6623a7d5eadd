//! Running a library that is built on rayon, on the task manager's own threads.
//!
//! rayon's threads wait for each other: a broadcast needs every one, and a library may spin at a
//! barrier. So each call gets a pool of its own, of just the threads that have been lent to it. No
//! thread is started for it. rayon hands out each worker's main loop as a value, and a lent thread
//! runs one of those until the pool ends.

use std::any::Any;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Instant;

use rayon_core::{ThreadBuilder, ThreadPoolBuilder};

use super::cost::Site;
use super::meter::Meter;
use super::scaling::{Scaling, WAKE};
use super::{TaskManager, Terms};
use crate::sync::{Mutex, now};

/// The first panic of a pool's tasks.
type Caught = Arc<Mutex<Option<Box<dyn Any + Send>>>>;

impl TaskManager {
    /// Runs `f` in a rayon pool that is made of this task manager's threads. Call a library that uses
    /// rayon inside it, and the two share the cores instead of competing for them.
    ///
    /// ```
    /// use rayon::prelude::*;
    ///
    /// let mut heights: Vec<u32> = (0..100_000).rev().collect();
    /// purlin::TaskManager::new(2)?.with_rayon(|| heights.par_sort());
    /// assert_eq!(heights[..3], [0, 1, 2]);
    /// # Ok::<(), purlin::Error>(())
    /// ```
    ///
    /// The pool is the calling thread and those that are free to join it, and is never larger than the
    /// machine. How many are asked for, and how long busy ones are waited for, follows from what earlier
    /// calls from the same place took: a cheap call stays on the calling thread. So the pool's size differs
    /// from call to call, and a result must not depend on it.
    ///
    /// The pool ends with the call, which also waits for what `f` has left to `rayon::spawn`. A panic in
    /// either reaches the caller. On a thread that is in a rayon pool already, `f` runs in that pool.
    #[track_caller]
    pub fn with_rayon<R: Send, F: FnOnce() -> R + Send>(&self, f: F) -> R {
        if is_in_rayon() {
            return f();
        }
        let (site, f, result) = (Site::of::<F>(), Mutex::new(Some(f)), Mutex::new(None));
        lend_to_rayon(self, site, &|| *result.lock() = f.lock().take().map(|f| f()));
        result.into_inner().expect("a call that did not panic ran its closure")
    }
}

/// A thread can be a worker of only one pool at a time.
fn is_in_rayon() -> bool {
    rayon_core::current_thread_index().is_some()
}

fn lend_to_rayon(tasks: &TaskManager, site: Site, body: &(dyn Fn() + Sync)) {
    let (wanted, scaling) = with_scaling(tasks, site, |scaling| (scaling.choose(tasks.pool.lendable()), *scaling));
    let terms = Terms {
        threads: wanted,
        longest_wait: &|at_hand| scaling.longest_wait(at_hand, wanted),
        can_volunteer: || !is_in_rayon(),
    };
    // SAFETY: only the lifetime changes. `body` is called by the pool's first worker alone, and that
    // runs on this thread, inside `borrow_threads`.
    let body = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(body) };
    let (meter, caught, asked) = (Meter::open(), Caught::default(), now());
    let mut dealt: Option<(usize, Instant)> = None;
    let deal = |threads| {
        dealt = Some((threads, now()));
        workers(threads, body, caught.clone())
    };
    tasks.borrow_threads(&terms, deal, |worker: ThreadBuilder| {
        let _zone = meter.as_ref().filter(|_| worker.index() > 0).map(Meter::zone);
        worker.run();
    });
    if let Some(panic) = caught.lock().take() {
        resume_unwind(panic);
    }
    if let Some((threads, start)) = dealt {
        // Waking threads is a cost of using them. Waiting for busy ones says nothing about the call.
        let took = (now() - start) + (start - asked).min(WAKE);
        let effort = with_scaling(tasks, site, |scaling| scaling.record(wanted, threads, took));
        if let Some(meter) = &meter {
            meter.add(effort);
        }
    }
}

/// The workers of a new pool. The first runs `body`, and all end when the pool has no more to do.
fn workers(threads: usize, body: &'static (dyn Fn() + Sync), caught: Caught) -> Vec<ThreadBuilder> {
    let mut workers = Vec::with_capacity(threads);
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .panic_handler(move |panic| _ = caught.lock().get_or_insert(panic))
        .spawn_handler(|worker| {
            workers.push(worker);
            Ok(())
        })
        .build()
        .expect("no thread is started, so none can fail to");
    // A pool outlives its handle for as long as it has tasks.
    pool.spawn_broadcast(move |worker| {
        if worker.index() == 0 {
            body();
        }
    });
    workers
}

/// It is kept for the whole pool, since a system's task moves from thread to thread.
fn with_scaling<R>(tasks: &TaskManager, site: Site, f: impl FnOnce(&mut Scaling) -> R) -> R {
    let mut all = tasks.pool.scalings.lock();
    let at = all.iter().position(|(known, _)| *known == site).unwrap_or_else(|| {
        all.push((site, Scaling::new()));
        all.len() - 1
    });
    f(&mut all[at].1)
}
