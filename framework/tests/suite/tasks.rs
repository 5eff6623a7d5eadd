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
    let items: Vec<f32> = (0..100_001).map(|_| purlin::math::powi(rng.range(-1.0..1.0), 9) * 1e6).collect();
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

#[test]
fn a_thread_that_waits_with_a_lock_runs_nothing_that_it_spawned_into_an_outer_scope() {
    for (tasks, count) in [1, 2, 40, 3000].into_iter().flat_map(|count| pools().map(move |tasks| (tasks, count))) {
        let (total, holder) = (Mutex::new(0), Mutex::new(None));
        let add = || {
            assert_ne!(*holder.lock(), Some(thread::current().id()), "this would deadlock");
            *total.lock() += 1;
        };
        tasks.scope(|outer| {
            let spawn = || (0..count).for_each(|_| outer.spawn(|_| add()));
            let _held = total.lock();
            *holder.lock() = Some(thread::current().id());
            tasks.join(spawn, || ());
            spawn();
            tasks.scope(|inner| {
                inner.spawn(|_| ());
                tasks.join(spawn, || ());
                spawn();
            });
            *holder.lock() = None;
        });
        assert_eq!(total.into_inner(), 4 * count);
    }
}

#[test]
fn a_panic_in_either_half_of_a_join_reaches_the_caller_at_any_depth() {
    fn tree(tasks: &TaskManager, leaves: std::ops::Range<usize>, faulty: usize) {
        assert!(leaves != (faulty..faulty + 1), "leaf {faulty} fails");
        let middle = leaves.start.midpoint(leaves.end);
        if leaves.len() > 1 {
            tasks.join(|| tree(tasks, leaves.start..middle, faulty), || tree(tasks, middle..leaves.end, faulty));
        }
    }
    for tasks in pools() {
        for faulty in 0..32 {
            let panic = catch_unwind(AssertUnwindSafe(|| tree(&tasks, 0..32, faulty))).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&format!("leaf {faulty} fails")));
        }
        let both = catch_unwind(AssertUnwindSafe(|| tasks.join(|| panic!("one"), || panic!("one")))).unwrap_err();
        assert_eq!(both.downcast_ref(), Some(&"one"));
        rendezvous(&tasks, tasks.threads() as u64);
    }
}

#[test]
fn a_panic_in_a_graph_skips_what_follows_and_the_graph_runs_again() {
    for tasks in pools() {
        let (faulty, ran, mut graph) = (AtomicUsize::new(0), Log::new(), TaskGraph::new());
        let nodes = [0, 1, 2, 3].map(|node| {
            let (faulty, ran) = (&faulty, &ran);
            let task = move || if node == faulty.load(Relaxed) { panic!("node {node} fails") } else { ran.push(node) };
            if node % 2 == 0 { graph.add("free", task) } else { graph.add_on_main("pinned", task) }
        });
        [(0, 1), (0, 2), (1, 3), (2, 3)].into_iter().for_each(|(from, to)| graph.edge(nodes[from], nodes[to]));
        for node in 0..4 {
            faulty.store(node, Relaxed);
            let panic = catch_unwind(AssertUnwindSafe(|| graph.run(&tasks))).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&format!("node {node} fails")));
            assert!(!ran.take().contains(&3));
            faulty.store(usize::MAX, Relaxed);
            graph.run(&tasks).unwrap();
            assert!(matches!(ran.take()[..], [0, 1, 2, 3] | [0, 2, 1, 3]));
        }
    }
}

#[test]
fn a_system_on_the_main_thread_stays_there_while_others_run_beside_it_and_when_it_is_slow() {
    for (mode, every) in MODES.into_iter().flat_map(|mode| [(mode, 1), (mode, 3)]) {
        let (threads, log) = Log::pair();
        // Tasks that take long enough to be shared among the threads.
        let work = || thread::sleep(std::time::Duration::from_millis(1));
        let note = move || {
            work();
            log.push(thread::current().id());
        };
        let also = note.clone();
        let rig = Rig::new()
            .script::<0>(|setup| setup, move |_, _| work())
            .script::<1>(move |setup| setup.on_main_thread().after("a").every(every).phase(0), move |_, _| note())
            .script::<2>(|setup| setup, move |_, _| work())
            .script::<SCREEN>(|setup| setup.on_main_thread(), move |_, _| also());
        run(&mut rig.builder().mode(mode).threads(4).build().unwrap(), 30);
        assert_eq!(threads.take(), vec![thread::current().id(); 30 + 30 / every as usize]);
    }
}

#[test]
fn a_steady_rate_falls_to_a_divisor_of_the_cap_while_frames_miss_it() {
    // Every frame takes more than three periods, however fast the machine is.
    let period = std::time::Duration::from_micros(500);
    for is_steady in [false, true] {
        let (spares, log) = Log::pair();
        let rig = Rig::new().script::<INPUT>(
            |setup| setup,
            move |task, _| {
                let frame = task.frame().unwrap();
                match frame.number {
                    ..180 => thread::sleep(3 * period),
                    // The time that quick frames have to spare shows their period.
                    180..239 => log.push(frame.spare),
                    _ => task.request(Request::Exit),
                }
            },
        );
        let builder = rig.builder().headless().fps(1.0 / period.as_secs_f64());
        if is_steady { builder.steady_rate() } else { builder }.run().unwrap();
        assert_eq!(spares.take().into_iter().any(|spare| spare > period.into()), is_steady);
    }
}
