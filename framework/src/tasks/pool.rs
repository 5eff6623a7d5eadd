//! The threads of a task manager, and what each of them owns.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize as Counter;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::cost::{Costs, Site};
use super::deque::{Deque, Thief};
use super::region::{Job, RegionRef};
use super::scaling::Scaling;
use super::scope::SpareArenas;
use super::sleep::{Bed, Patience, Sleep, Sleeper};
use super::yielding::Demand;
use crate::sync::{AtomicBool, AtomicUsize, Builder, JoinHandle, Mutex, Ordering, Parker, per_thread};

per_thread! {
    /// The calling thread's seat, while it is inside a pool.
    static CURRENT: Cell<*const Local> = Cell::new(ptr::null());
}

/// The OS priority of a thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    Normal,
    /// For work that nobody waits for. An unprivileged process cannot raise it again.
    Lowered,
}

pub(crate) fn spawn_thread<T: Send + 'static>(
    name: String,
    priority: Priority,
    main: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<JoinHandle<T>> {
    // As much stack as a main thread has, since a task may run on either.
    Builder::new().name(name.clone()).stack_size(8 << 20).spawn(move || {
        if priority == Priority::Lowered
            && let Err(error) = thread_priority::set_current_thread_priority(thread_priority::ThreadPriority::Min)
        {
            tracing::debug!("thread `{name}` keeps its priority: {error}");
        }
        main()
    })
}

/// The part of a thread's state that other threads reach.
pub(super) struct Seat {
    pub stealer: Thief,
    pub bed: Bed,
    /// The region whose job this thread stole. It changes only while the deque is empty.
    pub helping: CachePadded<Mutex<Option<RegionRef>>>,
    /// A job for this thread alone.
    direct: Mutex<Option<Job>>,
    has_direct: AtomicBool,
    stay_warm: AtomicBool,
    /// For the profile: jobs stolen, and the most that waited at once. Only the seat's thread raises them.
    pub traffic: CachePadded<[Counter; 2]>,
}

pub(super) struct Pool {
    /// Seat 0 is the caller's, then come the workers', then those of further callers.
    pub seats: Box<[CachePadded<Seat>]>,
    /// Seats past this one have never been taken, so thieves skip them.
    pub seats_used: AtomicUsize,
    pub threads: usize,
    pub crowded: bool,
    pub sleep: Sleep,
    pub demand: CachePadded<Demand>,
    /// For a background pool, the frame's.
    pub yields_to: Option<Arc<Pool>>,
    /// For each place that calls into rayon.
    pub scalings: Mutex<Vec<(Site, Scaling)>>,
    stopping: AtomicBool,
    /// Reads the `CURRENT` of whoever made the pool. A dynamic library has one of its own.
    current: fn() -> *const Local,
}

/// The part of a thread's state that only it touches.
pub(super) struct Local {
    pub pool: Arc<Pool>,
    pub index: usize,
    pub deque: Deque,
    pub parker: Parker,
    /// This thread's own copy of [`Seat::helping`].
    pub helping: Cell<Option<RegionRef>>,
    /// How many regions this thread has open.
    pub depth: Cell<usize>,
    pub costs: Costs,
    pub spare_arenas: SpareArenas,
}

impl Pool {
    /// Makes a pool's seats, and returns the private half of each.
    pub fn with_seats(threads: usize, extra_callers: usize, yields_to: Option<Arc<Pool>>) -> (Arc<Pool>, Vec<Local>) {
        let halves: Vec<_> = (0..threads + extra_callers).map(|_| (Deque::new(), Parker::new())).collect();
        let seat = |(deque, parker): &(Deque, Parker)| {
            CachePadded::new(Seat {
                stealer: deque.thief(),
                bed: Bed::new(parker),
                helping: CachePadded::default(),
                direct: Mutex::new(None),
                has_direct: AtomicBool::new(false),
                stay_warm: AtomicBool::new(false),
                traffic: CachePadded::default(),
            })
        };
        let pool = Arc::new(Pool {
            seats: halves.iter().map(seat).collect(),
            seats_used: AtomicUsize::new(threads),
            threads,
            crowded: threads > super::cores(),
            sleep: Sleep::default(),
            demand: CachePadded::default(),
            yields_to,
            scalings: Mutex::new(Vec::new()),
            stopping: AtomicBool::new(false),
            current: || CURRENT.with(Cell::get),
        });
        let local = |(index, (deque, parker))| Local {
            pool: pool.clone(),
            index,
            deque,
            parker,
            helping: Cell::new(None),
            depth: Cell::new(0),
            costs: Costs::new(),
            spare_arenas: SpareArenas::default(),
        };
        let locals = halves.into_iter().enumerate().map(local).collect();
        (pool, locals)
    }

    /// Calls `f` with the calling thread's seat, if the code that made the pool has seated it here.
    pub fn with_makers_seat<R>(&self, f: impl FnOnce(Option<&Local>) -> R) -> R {
        // SAFETY: as in `Local::with_current`.
        f(unsafe { (self.current)().as_ref() }.filter(|local| ptr::eq(&*local.pool, self)))
    }

    pub fn workers(&self) -> &[CachePadded<Seat>] {
        &self.seats[1..self.threads]
    }

    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.wake_workers(self.threads);
    }

    /// Wakes idle workers and has them search for longer than usual.
    pub fn warm_up(&self) {
        let count = super::cores() - 1;
        for seat in self.workers().iter().take(count) {
            seat.stay_warm.store(true, Ordering::Relaxed);
        }
        self.wake_workers(count);
    }

    /// Hands each worker a job that no other thread can take.
    pub fn send_to_workers(&self, job: impl Fn() -> Job) {
        for seat in self.workers() {
            *seat.direct.lock() = Some(job());
            seat.has_direct.store(true, Ordering::Release);
        }
        self.wake_workers(self.threads);
    }

    fn wake_workers(&self, count: usize) {
        if self.sleep.anyone_asleep() {
            for seat in self.workers().iter().take(count) {
                self.sleep.wake(&seat.bed, Sleeper::Idle);
            }
        }
    }
}

impl Local {
    /// Calls `f` with the calling thread's seat, in whichever pool it is.
    #[inline(always)]
    pub fn with_current<R>(f: impl FnOnce(Option<&Local>) -> R) -> R {
        // SAFETY: only `enter` sets the pointer, to a `Local` that it borrows until it has put the
        // earlier pointer back. This call is nested inside that one, on the same thread.
        f(unsafe { CURRENT.with(Cell::get).as_ref() })
    }

    /// Makes this the calling thread's seat while `f` runs.
    #[inline]
    pub fn enter<R>(&self, f: impl FnOnce(&Local) -> R) -> R {
        struct Restore(*const Local);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.with(|current| current.set(self.0));
            }
        }
        let _restore = Restore(CURRENT.with(|current| current.replace(self)));
        f(self)
    }

    pub fn seat(&self) -> &Seat {
        &self.pool.seats[self.index]
    }

    /// The other seats, starting after this one so that thieves spread over their victims.
    #[inline]
    pub fn others(&self) -> impl Iterator<Item = &Seat> {
        let seats = &self.pool.seats[..self.pool.seats_used.load(Ordering::Relaxed)];
        seats[self.index + 1..].iter().chain(&seats[..self.index]).map(|seat| &**seat)
    }

    /// A thread's first steal registers it with the deque's collector, which allocates. Doing that
    /// at the start keeps it out of some later clock.
    pub fn register(&self) {
        let _ = self.seat().stealer.steal();
    }

    /// The life of a worker thread.
    pub fn work(&self) {
        const WARM: Duration = Duration::from_micros(300);
        let (pool, seat) = (&*self.pool, self.seat());
        let mut patience = Patience::new(pool.crowded);
        self.register();
        while !pool.stopping.load(Ordering::Relaxed) {
            if let Some(job) = self.find_any_job() {
                self.help(job);
                patience.reset();
            } else if !patience.pause() {
                pool.sleep.sleep(&seat.bed, &self.parker, Sleeper::Idle, || {
                    pool.stopping.load(Ordering::Relaxed)
                        || seat.has_direct.load(Ordering::Relaxed)
                        || seat.stay_warm.load(Ordering::Relaxed)
                        || self.others().any(|other| !other.stealer.is_empty())
                });
                patience.reset();
                if seat.stay_warm.swap(false, Ordering::Relaxed) {
                    patience.extend(Instant::now() + WARM);
                }
            }
        }
    }

    #[inline]
    fn find_any_job(&self) -> Option<Job> {
        let seat = self.seat();
        if seat.has_direct.load(Ordering::Acquire) {
            seat.has_direct.store(false, Ordering::Relaxed);
            return seat.direct.lock().take();
        }
        self.others().filter(|other| !other.stealer.is_empty()).find_map(|other| other.stealer.steal())
    }
}
