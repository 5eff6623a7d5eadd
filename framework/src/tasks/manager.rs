//! The task manager's handle: starting, resizing and stopping threads, and seating callers.

use std::sync::{Arc, LazyLock};

use super::pool::{Local, Pool, Priority, spawn_thread};
use super::region::{Payload, Region};
use crate::error::{Error, Result};
use crate::sync::{JoinHandle, Mutex, Ordering};

const MAX_THREADS: usize = 1024;

/// How many threads from outside can be in a pool at once, beside the first.
const EXTRA_CALLERS: usize = 15;

/// The cores that this process may use. Finding out reads files, so it is done once.
pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(num_cpus::get);
    *CORES
}

type MainTasks = Mutex<Vec<Box<dyn FnOnce() + Send>>>;

/// A work-stealing pool of threads, of which the caller is one.
///
/// It can be used without the rest of the engine, and several can exist side by side. Calls nest
/// freely. A panic in a task reaches the caller that waits for it, and the pool lives on. A waiting
/// thread runs only work that descends from what it waits for, so a task may hold a lock around a
/// parallel loop. Idle threads sleep.
pub struct TaskManager {
    pub(super) pool: Arc<Pool>,
    callers: Box<[Mutex<Local>]>,
    workers: Vec<JoinHandle<()>>,
    main_tasks: Arc<MainTasks>,
}

impl TaskManager {
    /// A pool of `threads` threads, the caller included.
    ///
    /// # Errors
    /// If `threads` is not between 1 and 1024, or the operating system refuses a thread.
    pub fn new(threads: usize) -> Result<Self> {
        Self::start(threads, "worker", Priority::Normal, Arc::default(), None)
    }

    /// A pool of one thread for each core, the caller included.
    ///
    /// # Errors
    /// If the operating system refuses a thread.
    pub fn per_core() -> Result<Self> {
        Self::new(cores().min(MAX_THREADS))
    }

    /// A background pool of the same size, which makes way for this one. Its main-thread tasks join this one's.
    pub(crate) fn sibling(&self, name: &str, priority: Priority) -> Result<Self> {
        Self::start(self.threads(), name, priority, self.main_tasks.clone(), Some(self.pool.clone()))
    }

    fn start(
        threads: usize,
        name: &str,
        priority: Priority,
        main_tasks: Arc<MainTasks>,
        yields_to: Option<Arc<Pool>>,
    ) -> Result<Self> {
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(Error::new(format!("cannot run on {threads} threads: choose 1 to {MAX_THREADS}")));
        }
        let (pool, mut locals) = Pool::with_seats(threads, EXTRA_CALLERS, yields_to);
        locals[0].register();
        let workers: Vec<Local> = locals.drain(1..threads).collect();
        let callers = locals.into_iter().map(Mutex::new).collect();
        let mut manager = Self { pool, callers, workers: Vec::new(), main_tasks };
        for local in workers {
            let thread = spawn_thread(format!("{name} {}", local.index), priority, move || local.enter(Local::work));
            manager
                .workers
                .push(thread.map_err(|error| Error::from(error).context(format!("cannot start {threads} threads")))?);
        }
        // Start-up ends here, not in the middle of somebody's first frames. Nobody may wait for a
        // thread of lowered priority, though.
        if priority == Priority::Normal {
            manager.on_each_thread(|_| ());
        }
        Ok(manager)
    }

    /// The number of threads, the caller included.
    #[inline]
    pub fn threads(&self) -> usize {
        self.pool.threads
    }

    /// Changes the number of threads. The old ones are joined.
    ///
    /// # Errors
    /// As for [`new`](Self::new). The pool then stays as it was.
    pub fn resize(&mut self, threads: usize) -> Result<()> {
        if threads != self.threads() {
            *self = Self::start(threads, "worker", Priority::Normal, self.main_tasks.clone(), None)?;
        }
        Ok(())
    }

    /// Calls `f` once on each thread, with its index. The caller is thread 0.
    pub fn on_each_thread(&mut self, f: impl Fn(usize) + Sync) {
        let work = |region: &Region, _: Payload, local: &Local| {
            region.catch(|| f(local.index));
            1
        };
        self.with_seat(|local| {
            // SAFETY: there is a credit for each worker's job, and one for this thread's call.
            unsafe {
                local.fork(self.threads(), &work, |region| {
                    self.pool.send_to_workers(|| region.job(Payload::number(0)));
                    work(region, Payload::number(0), local)
                });
            }
        });
    }

    /// Queues a task for [`run_main_tasks`](Self::run_main_tasks), which an engine calls on its
    /// main thread at the end of each frame.
    pub fn spawn_on_main(&self, task: impl FnOnce() + Send + 'static) {
        self.main_tasks.lock().push(Box::new(task));
    }

    /// Runs the queued main-thread tasks on the calling thread, in order.
    pub fn run_main_tasks(&mut self) {
        let queued = std::mem::take(&mut *self.main_tasks.lock());
        queued.into_iter().for_each(|task| task());
    }

    /// Wakes sleeping threads for work that is due within about 300 µs, so that it does not wait
    /// for them. If none comes, they sleep again.
    pub(crate) fn warm_up(&self) {
        self.pool.warm_up();
    }

    /// How many jobs have been stolen so far, and the most that waited on one thread since the last call.
    pub(crate) fn take_traffic(&self) -> (usize, usize) {
        self.pool.seats.iter().map(|seat| &*seat.traffic).fold((0, 0), |(all, most), [steals, deepest]| {
            (all.wrapping_add(steals.load(Ordering::Relaxed)), most.max(deepest.swap(0, Ordering::Relaxed)))
        })
    }

    /// Calls `f` with the calling thread's seat, giving it one if it comes from outside.
    #[inline]
    pub(super) fn with_seat<R>(&self, f: impl FnOnce(&Local) -> R) -> R {
        Local::with_current(|current| match current {
            Some(local) if Arc::ptr_eq(&local.pool, &self.pool) => f(local),
            _ => self.pool.with_makers_seat(|seat| match seat {
                Some(local) => local.enter(f),
                None => self.with_new_seat(f),
            }),
        })
    }

    #[inline]
    fn with_new_seat<R>(&self, f: impl FnOnce(&Local) -> R) -> R {
        let Some(local) = self.callers.iter().find_map(Mutex::try_lock) else {
            // With every seat taken the cores are busy anyway, so this caller works alone.
            return Pool::with_seats(1, 0, None).1[0].enter(f);
        };
        if local.index >= self.pool.seats_used.load(Ordering::Relaxed) {
            self.pool.seats_used.fetch_max(local.index + 1, Ordering::SeqCst);
        }
        local.enter(f)
    }
}

impl Drop for TaskManager {
    fn drop(&mut self) {
        self.pool.stop();
        for worker in self.workers.drain(..) {
            // A worker catches every panic of its tasks, so it has none to report.
            let _ = worker.join();
        }
    }
}

impl std::fmt::Debug for TaskManager {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TaskManager").field("threads", &self.threads()).finish_non_exhaustive()
    }
}
