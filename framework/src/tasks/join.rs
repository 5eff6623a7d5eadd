//! Two closures that may run at once.

use super::TaskManager;
use super::disjoint::Disjoint;
use super::meter::{Meter, piece};
use super::pool::Local;
use super::region::{Payload, Region};

/// With this many of its jobs still unclaimed, a thread knows that nobody is hungry. Those are its
/// oldest and so its largest, and it keeps further work private, at the cost of a plain call.
const SURPLUS: usize = 3;

impl TaskManager {
    /// Runs both closures, at the same time if a thread is free, and returns both results.
    ///
    /// `a` runs on the calling thread. Neither may wait for the other, since they may run one after
    /// the other. If one panics, the other may not run.
    ///
    /// ```
    /// # use purlin::TaskManager;
    /// fn fib(tasks: &TaskManager, n: u32) -> u64 {
    ///     if n < 2 {
    ///         return n.into();
    ///     }
    ///     let (a, b) = tasks.join(|| fib(tasks, n - 1), || fib(tasks, n - 2));
    ///     a + b
    /// }
    /// assert_eq!(fib(&TaskManager::new(2)?, 20), 6765);
    /// # Ok::<(), purlin::Error>(())
    /// ```
    ///
    /// What cannot move to another thread cannot be used in `b`:
    ///
    /// ```compile_fail,E0277
    /// let shared = std::rc::Rc::new(1);
    /// purlin::TaskManager::new(2).unwrap().join(|| (), || *shared);
    /// ```
    ///
    /// Nor can both change one thing:
    ///
    /// ```compile_fail,E0499
    /// let mut count = 0;
    /// purlin::TaskManager::new(2).unwrap().join(|| count += 1, || count += 1);
    /// ```
    #[inline(always)]
    pub fn join<A, B, RA, RB>(&self, a: A, b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA,
        B: FnOnce() -> RB + Send,
        RB: Send,
    {
        if Local::with_current(|local| local.is_some_and(|local| local.deque.len() >= SURPLUS)) {
            (a(), b())
        } else {
            self.join_shared(a, b)
        }
    }

    #[cold]
    #[inline(never)]
    fn join_shared<RA, RB: Send>(&self, a: impl FnOnce() -> RA, b: impl FnOnce() -> RB + Send) -> (RA, RB) {
        let (mut first, meter) = (None, Meter::open());
        let run = |side: &mut dyn FnMut()| _ = piece(&mut meter.as_ref().map(Meter::tally), side, |span| span);
        let mut second = [(Some(b), None)];
        let cell = Disjoint::new(&mut second);
        let work = |region: &Region, _: Payload, _: &Local| {
            // SAFETY: the region has one job, so this runs once.
            let (b, result) = unsafe { cell.item(0) };
            if !region.has_failed() {
                region.catch(|| run(&mut || *result = b.take().map(|b| b())));
            }
            1
        };
        self.with_seat(|local| {
            let start = |region: &Region| {
                // SAFETY: the one job gets the one credit.
                local.offer(unsafe { region.job(Payload::number(0)) });
                let mut a = Some(a);
                region.catch(|| run(&mut || first = a.take().map(|a| a())));
                0
            };
            // SAFETY: `work` returns that credit, and `start` none.
            unsafe { local.fork(1, &work, start) };
        });
        let [(_, second)] = second;
        first.zip(second).expect("a join that did not panic ran both closures")
    }
}
