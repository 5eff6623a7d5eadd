//! The task manager.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread;

use parking_lot::Mutex;
use purlin::{Rng, Scope, TaskGraph, TaskManager};

use crate::rig::*;

fn pools() -> impl Iterator<Item = TaskManager> {
    [1, 2, 8].into_iter().map(|threads| TaskManager::new(threads).unwrap())
}

/// Returns only if `threads` tasks run at one moment.
fn rendezvous(tasks: &TaskManager, threads: u64) {
    let arrived = Signal::default();
    let meet = || {
        arrived.raise();
        arrived.wait_for(threads);
    };
    tasks.scope(|scope| (0..threads).for_each(|_| scope.spawn(|_| meet())));
}

#[test]
fn constructs_nest_and_visit_everything_once() {
    fn tree<'env>(scope: &Scope<'_, 'env>, tasks: &'env TaskManager, sum: &'env AtomicU64, depth: u32) {
        let add = || tasks.for_range(10..60, |index| _ = sum.fetch_add(index as u64, Relaxed));
        tasks.join(add, add);
        (0..3).filter(|_| depth > 0).for_each(|_| scope.spawn(move |scope| tree(scope, tasks, sum, depth - 1)));
    }
    for tasks in pools() {
        for _ in 0..20 {
            let sum = AtomicU64::new(0);
            tasks.scope(|scope| tree(scope, &tasks, &sum, 4));
            assert_eq!(sum.into_inner(), 121 * 2 * (10..60).sum::<u64>());
        }
        for len in [0, 1, 2, 63, 1000, 100_003] {
            let mut items = vec![0; len];
            (0..3).for_each(|_| tasks.for_each(&mut items, |index, item| *item += index));
            assert!(tasks.map(&items, |item| item / 3).into_iter().eq(0..len));
        }
    }
}

#[test]
fn a_sum_of_floats_has_the_same_bits_on_any_number_of_threads() {
    let mut rng = Rng::new(1);
    let items: Vec<f32> = (0..100_001).map(|_| rng.range(-1.0..1.0).powi(9) * 1e6).collect();
    let sums: HashSet<u32> =
        pools().map(|tasks| tasks.reduce(&items, |&item| item, |a, b| a + b).unwrap().to_bits()).collect();
    assert_eq!(sums.len(), 1);
    assert_ne!(
        sums.into_iter().next(),
        Some(items.iter().sum::<f32>().to_bits()),
        "the order must matter for this to show anything"
    );
}

#[test]
fn a_panic_reaches_the_waiter_once_and_every_worker_lives_on() {
    for tasks in pools() {
        let held = Arc::new(());
        for round in 0..20 {
            let fail_one = |index: usize| assert!(index != 5 * round, "task {index} fails");
            let spawn_all = |scope: &Scope<'_, '_>| {
                for (index, held) in std::iter::repeat_n(held.clone(), 100).enumerate() {
                    scope.spawn(move |_| {
                        drop(held);
                        assert!(index != 5 * round, "task {index} fails");
                    });
                }
            };
            let panics = [
                catch_unwind(AssertUnwindSafe(|| tasks.for_range(0..100, fail_one))),
                catch_unwind(AssertUnwindSafe(|| tasks.scope(spawn_all))),
            ];
            for panic in panics {
                assert_says(
                    panic.unwrap_err().downcast_ref::<String>().unwrap(),
                    &[&format!("task {} fails", 5 * round)],
                );
            }
        }
        assert_eq!(Arc::strong_count(&held), 1, "tasks that were skipped are dropped");
        rendezvous(&tasks, tasks.threads() as u64);
    }
}

#[test]
fn a_subtasks_panic_names_its_system() {
    let rig = Rig::new()
        .script::<0>(|setup| setup, |task, _| task.tasks().for_range(0..100, |index| assert!(index != 42, "no luck")));
    let error = rig.build().step().unwrap_err().to_string();
    assert_eq!(error, "system `a` at clock 0: panicked: no luck");
    assert_eq!(rig.life.take(), ["start a", "stop a"]);
}

#[test]
fn tasks_may_hold_one_mutex_around_a_parallel_loop() {
    for tasks in pools() {
        let total = Mutex::new(0);
        let locked_sum = || {
            let (mut total, sum) = (total.lock(), AtomicUsize::new(0));
            tasks.for_range(0..64, |index| {
                thread::yield_now();
                sum.fetch_add(index, Relaxed);
            });
            *total += sum.into_inner();
        };
        tasks.scope(|scope| (0..64).for_each(|_| scope.spawn(|_| locked_sum())));
        tasks.for_range(0..64, |_| locked_sum());
        assert_eq!(total.into_inner(), 128 * 2016);
    }
}

#[test]
fn a_graph_keeps_its_edges_and_its_main_thread_tasks_run_after_run() {
    for tasks in pools() {
        let (main, mut rng) = (thread::current().id(), Rng::new(5));
        let runs: Vec<AtomicUsize> = (0..200).map(|_| AtomicUsize::new(0)).collect();
        let (mut graph, mut nodes) = (TaskGraph::new(), Vec::new());
        for node in 0..runs.len() {
            let before: Vec<usize> = (0..node.min(3)).map(|_| rng.below(node)).collect();
            let (runs, needs, on_main) = (&runs, before.clone(), node % 17 == 0);
            let task = move || {
                let round = runs[node].load(Relaxed) + 1;
                assert!(needs.iter().all(|&earlier| runs[earlier].load(Relaxed) == round));
                assert!(!on_main || thread::current().id() == main);
                runs[node].store(round, Relaxed);
            };
            nodes.push(if on_main { graph.add_on_main("pinned", task) } else { graph.add("free", task) });
            before.iter().for_each(|&earlier| graph.edge(nodes[earlier], nodes[node]));
        }
        (0..50).for_each(|_| graph.run(&tasks).unwrap());
        assert!(runs.iter().all(|count| count.load(Relaxed) == 50));
    }
}

#[test]
fn a_graph_starts_its_longest_path_first_and_spells_out_a_cycle() {
    let (tasks, order) = (TaskManager::new(1).unwrap(), Log::new());
    let mut graph = TaskGraph::new();
    let [_, x, y, z] = ["short", "x", "y", "z"].map(|name| {
        let order = &order;
        graph.add(name, move || order.push(name))
    });
    graph.edge(x, y);
    graph.edge(y, z);
    graph.run(&tasks).unwrap();
    assert_eq!(order.take(), ["x", "y", "z", "short"]);
    graph.edge(z, x);
    assert_says(graph.run(&tasks).unwrap_err(), &["`x` → `y` → `z` → `x`"]);
}

#[test]
fn each_thread_is_called_and_a_pool_resizes() {
    let mut tasks = TaskManager::new(1).unwrap();
    for threads in [3, 1, 6] {
        tasks.resize(threads).unwrap();
        let seen = Mutex::new(HashSet::new());
        tasks.on_each_thread(|index| assert!(index < threads && seen.lock().insert(thread::current().id())));
        assert_eq!(seen.into_inner().len(), threads);
    }
    assert_says(tasks.resize(0).unwrap_err(), &["0 threads"]);
    rendezvous(&tasks, 6);
}

#[test]
fn main_thread_tasks_run_on_the_main_thread_at_the_end_of_the_frame() {
    let (threads, log) = Log::pair();
    let queue = move |task: &mut Task<Script<0>>, _: &mut Memory| {
        let tasks = task.tasks();
        tasks.for_range(0..8, |_| {
            let log = log.clone();
            tasks.spawn_on_main(move || log.push(thread::current().id()));
        });
    };
    run(&mut Rig::new().script(|setup| setup, queue).build(), 1);
    assert_eq!(threads.take(), [thread::current().id(); 8]);
}

#[test]
fn more_callers_than_seats_share_one_pool() {
    let (tasks, inside) = (TaskManager::new(3).unwrap(), Signal::default());
    let items: Vec<u64> = (0..10_000).collect();
    let sum = || {
        inside.raise();
        inside.wait_for(24);
        tasks.reduce(&items, |&item| item, |a, b| a + b)
    };
    thread::scope(|threads| {
        (0..24).for_each(|_| _ = threads.spawn(|| assert_eq!(tasks.join(sum, || ()).0, Some(49_995_000))))
    });
}
