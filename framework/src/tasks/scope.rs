//! Scopes: any number of tasks that borrow from the caller.
//!
//! Tasks are written into an arena and offered in batches, one credit a batch. The first few are
//! offered one by one; later batches grow with the number spawned so far, so that at most a
//! sixteenth of a thread's tasks is ever held back, and only until the spawning closure returns.
//! What is spawned from within a deeper region, such as the first half of a join, is all held back until
//! that has ended: its owner would run those tasks as it waits, and may hold a lock that they need.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;
use std::time::Instant;

use bumpalo::Bump;
use crossbeam_utils::CachePadded;

use super::TaskManager;
use super::meter::{Meter, Nanos, Tally, piece, span_since};
use super::pool::Local;
use super::region::{Payload, Region};
use crate::sync::{now, this_copy};

const MAX_BATCH: usize = 512;

/// One arena for each seat, kept from scope to scope.
struct Arenas(Box<[CachePadded<Bump>]>);

// SAFETY: an arena is reached only through `of`, by the one thread that has that seat.
unsafe impl Sync for Arenas {}

impl Arenas {
    fn of(&self, local: &Local) -> &Bump {
        &self.0[local.index]
    }
}

/// Arenas that are not in use. An arena knows its end by the address of a static, so only the copy
/// of the framework that made it may use or drop it.
#[derive(Default)]
pub(super) struct SpareArenas(RefCell<Vec<(usize, Box<dyn Any + Send>)>>);

impl SpareArenas {
    fn take(&self, seats: usize) -> Box<Arenas> {
        let mut spare = self.0.borrow_mut();
        let ours = spare.iter().rposition(|(maker, _)| *maker == this_copy());
        ours.and_then(|at| spare.swap_remove(at).1.downcast().ok())
            .unwrap_or_else(|| Box::new(Arenas((0..seats).map(|_| CachePadded::default()).collect())))
    }

    fn put_back(&self, mut arenas: Box<Arenas>) {
        arenas.0.iter_mut().for_each(|arena| arena.reset());
        self.0.borrow_mut().push((this_copy(), arenas));
    }
}

/// A closure in an arena, and the function that moves it out and runs it.
#[derive(Clone, Copy)]
struct Spawned {
    closure: *mut (),
    run: unsafe fn(*mut (), &Spawner<'_>),
    /// In a metered scope, the length of the chain that led to its spawning.
    lead: Nanos,
}

/// One thread's open batch. Each spawn writes it, so it shares no cache line with what helpers read.
#[repr(align(128))]
struct Spawner<'a> {
    local: &'a Local,
    region: &'a Region,
    arena: &'a Bump,
    /// The thread's depth of regions where the spawning closure runs.
    depth: usize,
    batch: Cell<*mut Spawned>,
    len: Cell<usize>,
    capacity: Cell<usize>,
    offered: Cell<usize>,
    /// In a metered scope, the lead of the task that runs, and when it began.
    running: Cell<Option<(Nanos, Instant)>>,
}

/// Spawns tasks that may borrow anything that outlives `'env`. See [`TaskManager::scope`].
pub struct Scope<'scope, 'env> {
    spawner: &'scope Spawner<'scope>,
    /// Invariant, so that `'env` cannot shrink to let in a shorter borrow.
    env: PhantomData<&'env mut &'env ()>,
}

impl<'env> Scope<'_, 'env> {
    /// Adds a task, which may spawn more through the scope that it is given.
    #[inline]
    pub fn spawn<F: FnOnce(&Scope<'_, 'env>) + Send + 'env>(&self, task: F) {
        /// # Safety
        /// `closure` points to an `F` that nothing else will use or drop.
        unsafe fn run<'env, F: FnOnce(&Scope<'_, 'env>)>(closure: *mut (), spawner: &Spawner<'_>) {
            // SAFETY: by the caller's word.
            let task = unsafe { closure.cast::<F>().read() };
            if !spawner.region.has_failed() {
                task(&Scope { spawner, env: PhantomData });
            }
        }
        let closure = ptr::from_mut(self.spawner.arena.alloc(task)).cast();
        let lead = self.spawner.running.get().map_or(0, |(lead, start)| lead + span_since(start));
        // SAFETY: the closure is an `F`, lies in the scope's arena, and is pushed this once.
        unsafe { self.spawner.push(Spawned { closure, run: run::<F>, lead }) };
    }
}

impl<'a> Spawner<'a> {
    fn new(local: &'a Local, region: &'a Region, arenas: &'a Arenas) -> Self {
        Self {
            local,
            region,
            arena: arenas.of(local),
            depth: local.depth.get(),
            batch: Cell::new(ptr::null_mut()),
            len: Default::default(),
            capacity: Default::default(),
            offered: Default::default(),
            running: Default::default(),
        }
    }

    /// Runs a task or the scope's body, and offers what that has spawned.
    #[inline]
    fn perform(&self, tally: &mut Option<Tally<'_>>, lead: Nanos, task: impl FnOnce()) {
        self.running.set(tally.is_some().then(|| (lead, now())));
        piece(tally, || self.region.catch(task), |span| lead + span);
        self.flush();
    }

    /// # Safety
    /// The task's function may be called with its closure, once, at any time until the scope ends.
    #[inline]
    unsafe fn push(&self, task: Spawned) {
        let len = self.len.get();
        if len == 0 {
            self.open((self.offered.get() / 16).clamp(1, MAX_BATCH));
        }
        // SAFETY: the batch has room for `capacity` tasks, and is offered or grows when it has that many.
        unsafe { self.batch.get().add(len).write(task) };
        self.len.set(len + 1);
        if len + 1 == self.capacity.get() {
            if self.local.depth.get() == self.depth { self.flush() } else { self.grow() }
        }
    }

    #[cold]
    fn grow(&self) {
        let (full, len) = (self.batch.get(), self.len.get());
        self.open(2 * len);
        // SAFETY: the old batch holds that many tasks and has not been offered, and the new one is larger.
        unsafe { self.batch.get().copy_from_nonoverlapping(full, len) };
    }

    fn open(&self, capacity: usize) {
        let batch = self.arena.alloc_slice_fill_copy(capacity, MaybeUninit::<Spawned>::uninit());
        self.batch.set(batch.as_mut_ptr().cast());
        self.capacity.set(capacity);
    }

    #[inline]
    fn flush(&self) {
        let len = self.len.take();
        if len > 0 {
            self.offered.set(self.offered.get() + len);
            // SAFETY: the batch holds that many tasks, and the next push opens another.
            unsafe { self.offer(self.batch.get(), len) };
        }
    }

    /// # Safety
    /// These are tasks in one of the scope's arenas, which nobody else will run.
    unsafe fn offer(&self, first: *const Spawned, len: usize) {
        self.region.add_credits(1);
        // SAFETY: the job gets the credit that was just added.
        self.local.offer(unsafe { self.region.job(Payload { number: len, pointer: first.cast() }) });
    }

    /// Runs a batch, and gives half of what is left away whenever the deque runs empty.
    ///
    /// # Safety
    /// [`offer`](Self::offer) made the payload, and it is run once.
    unsafe fn run(&self, payload: Payload, mut tally: Option<Tally<'_>>) {
        // SAFETY: `offer` made the payload from tasks in an arena that outlives the region.
        let mut tasks = unsafe { std::slice::from_raw_parts(payload.pointer.cast::<Spawned>(), payload.number) };
        while let [task, rest @ ..] = tasks {
            tasks = rest;
            if !tasks.is_empty() && self.local.deque.len() == 0 {
                let given;
                (tasks, given) = tasks.split_at(tasks.len() / 2);
                // SAFETY: they have just been cut off from those that run here.
                unsafe { self.offer(given.as_ptr(), given.len()) };
            }
            // SAFETY: each task is in one batch, and is taken from it once.
            self.perform(&mut tally, task.lead, || unsafe { (task.run)(task.closure, self) });
        }
    }
}

impl TaskManager {
    /// Runs `body`, and returns once it and every task that it spawned have ended.
    ///
    /// A task may not start before the closure that spawned it has returned, so that closure must
    /// not wait for it. After a panic, tasks that have not started are dropped.
    ///
    /// ```
    /// let mut rows = vec![vec![3, 1, 2], vec![9, 8]];
    /// purlin::TaskManager::new(2)?.scope(|scope| {
    ///     for row in &mut rows {
    ///         scope.spawn(|_| row.sort());
    ///     }
    /// });
    /// assert_eq!(rows, [vec![1, 2, 3], vec![8, 9]]);
    /// # Ok::<(), purlin::Error>(())
    /// ```
    ///
    /// A task cannot borrow what ends before the scope does:
    ///
    /// ```compile_fail,E0373
    /// purlin::TaskManager::new(2).unwrap().scope(|scope| {
    ///     let short_lived = 1;
    ///     scope.spawn(|_| println!("{short_lived}"));
    /// });
    /// ```
    ///
    /// Nor can it take what must stay on its thread:
    ///
    /// ```compile_fail,E0277
    /// let shared = std::rc::Rc::new(1);
    /// purlin::TaskManager::new(2).unwrap().scope(|scope| scope.spawn(move |_| drop(shared)));
    /// ```
    pub fn scope<'env, R>(&self, body: impl FnOnce(&Scope<'_, 'env>) -> R) -> R {
        self.with_seat(|local| {
            let arenas = local.spare_arenas.take(local.pool.seats.len());
            let (mut result, meter) = (None, Meter::open());
            let work = |region: &Region, payload: Payload, local: &Local| {
                // SAFETY: all the region's jobs come from `offer`.
                unsafe { Spawner::new(local, region, &arenas).run(payload, meter.as_ref().map(Meter::tally)) };
                1
            };
            let start = |region: &Region| {
                let spawner = Spawner::new(local, region, &arenas);
                let run = || result = Some(body(&Scope { spawner: &spawner, env: PhantomData }));
                spawner.perform(&mut meter.as_ref().map(Meter::tally), 0, run);
                1
            };
            // SAFETY: the first credit is the body's, and each job has brought one of its own.
            unsafe { local.fork(1, &work, start) };
            local.spare_arenas.put_back(arenas);
            result.expect("a scope that did not panic ran its body")
        })
    }
}
