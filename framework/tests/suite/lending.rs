//! Lending the task manager's threads to rayon.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use parking_lot::Mutex;
use purlin::TaskManager;
use rayon::prelude::*;

use crate::rig::*;

fn cores() -> usize {
    thread::available_parallelism().unwrap().get()
}

/// Returns the threads of the pool that it is called in. Each waits for all, as a solver's do.
fn barrier() -> Vec<ThreadId> {
    let arrived = Signal::default();
    rayon::broadcast(|worker| {
        arrived.raise();
        arrived.wait_for(worker.num_threads() as u64);
        thread::current().id()
    })
}

/// Work that takes long enough on any machine to be worth sharing, and that is spread over the pool.
fn dawdle() {
    (0..8).into_par_iter().for_each(|_| thread::sleep(std::time::Duration::from_millis(1)));
}

#[test]
fn the_pool_is_the_managers_own_threads_and_no_more_than_the_cores() {
    for threads in [1, 2, 3, 8] {
        let (mut tasks, own) = (TaskManager::new(threads).unwrap(), Mutex::new(HashSet::new()));
        tasks.on_each_thread(|_| _ = own.lock().insert(thread::current().id()));
        let (own, most) = (own.into_inner(), threads.min(cores()));
        // A thread may be too slow to volunteer for any one call.
        let is_full = (0..2000).any(|_| {
            let (caller, pool) = tasks.with_rayon(|| {
                dawdle();
                (thread::current().id(), barrier())
            });
            assert!(caller == thread::current().id() && pool.len() <= most && pool.iter().all(|id| own.contains(id)));
            pool.len() == most
        });
        assert!(is_full, "no call got {most} of {threads} threads");
        assert_eq!(rayon::current_thread_index(), None);
    }
}

#[test]
fn a_call_ends_while_every_other_thread_waits_for_it() {
    for threads in [2, 3, 8] {
        let (tasks, busy, done) = (TaskManager::new(threads).unwrap(), Signal::default(), Signal::default());
        let occupy = || {
            busy.raise();
            done.wait_for(1);
        };
        let call = || {
            busy.wait_for(threads as u64 - 1);
            for _ in 0..20 {
                assert_eq!(tasks.with_rayon(|| (dawdle(), barrier().len()).1), 1);
            }
            done.raise();
        };
        tasks.scope(|scope| {
            scope.spawn(|_| call());
            (1..threads).for_each(|_| scope.spawn(|_| occupy()));
        });
    }
}

#[test]
fn calls_side_by_side_and_nested_both_ways_never_busy_more_threads_than_there_are() {
    for threads in [1, 2, 3, 8] {
        let (tasks, seen, sum) = (TaskManager::new(threads).unwrap(), Mutex::new(HashSet::new()), AtomicUsize::new(0));
        let leaf = |number: usize| {
            seen.lock().insert(thread::current().id());
            sum.fetch_add(number, Relaxed);
        };
        let call = |_| {
            tasks.with_rayon(|| {
                dawdle();
                barrier();
                (0..4).into_par_iter().for_each(|_| {
                    tasks.for_range(0..4, |_| tasks.with_rayon(|| (0..10).into_par_iter().for_each(leaf)));
                });
            });
        };
        (0..5).for_each(|_| tasks.for_range(0..3, call));
        assert_eq!(sum.into_inner(), 5 * 3 * 4 * 4 * 45);
        assert!(seen.into_inner().len() <= threads);
    }
}

#[test]
fn a_call_waits_for_what_it_spawned_and_passes_on_any_panic() {
    for threads in [1, 2, 8] {
        let (tasks, (log, spawned)) = (TaskManager::new(threads).unwrap(), Log::pair());
        tasks.with_rayon(|| rayon::spawn(move || (dawdle(), spawned.push("done")).1));
        assert_eq!(log.take(), ["done"]);
        let faults: [&(dyn Fn() + Sync); 3] =
            [&|| panic!("fault"), &|| (0..64).into_par_iter().for_each(|at| assert!(at != 40, "fault")), &|| {
                rayon::spawn(|| panic!("fault"))
            }];
        for fault in faults {
            let panic = catch_unwind(AssertUnwindSafe(|| tasks.with_rayon(|| (dawdle(), fault())))).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&"fault"));
        }
        assert_eq!(tasks.with_rayon(|| (1..=4).into_par_iter().sum::<u32>()), 10);
    }
}

#[test]
fn a_call_from_inside_a_pool_of_the_hosts_stays_in_it() {
    let (tasks, pool) = (TaskManager::new(2).unwrap(), rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap());
    assert_eq!(pool.install(|| tasks.with_rayon(barrier)), pool.install(barrier));
}

#[test]
fn a_task_in_the_background_leaves_the_frame_a_thread() {
    for threads in [1, 2, 8] {
        let (sizes, log) = Log::pair();
        let rig = Rig::new().script::<0>(
            |setup| setup.every(2),
            move |task, _| log.push(task.tasks().with_rayon(|| (dawdle(), barrier().len()).1)),
        );
        run(&mut rig.builder().mode(Mode::FreeStep).threads(threads).build().unwrap(), 20);
        let (sizes, most) = (sizes.take(), (threads.min(cores()) - 1).max(1));
        assert!(sizes.len() >= 9 && sizes.iter().all(|&size| size <= most), "{sizes:?} of {threads}");
    }
}
