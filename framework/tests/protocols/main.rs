//! The task manager's own source, compiled against loom and run through its interleavings: all with up
//! to two preemptions, or as many as `LOOM_MAX_PREEMPTIONS` says. With three threads it is one less.
//!
//! The deque, the parker and the channel are other crates', and stand here as simple models of what
//! those promise. The last test breaks the primitives, to show that these checks can fail.
#![allow(dead_code, unused_imports, reason = "the modules are the framework's, and only a part of each is checked")]

#[path = "../../src/error.rs"]
mod error;
mod sync;
#[path = "../../src/tasks/mod.rs"]
mod tasks;

mod asset {
    pub type Locator = ();
}

mod profile {
    pub struct Zone;

    pub fn zone(_: &str) -> Zone {
        Zone
    }

    pub fn zone_of(_: &str, _: &str) -> Zone {
        Zone
    }
}

use std::sync::Arc;

use sync::{FAULT, Fault};
use tasks::{DedicatedThread, Priority, TaskGraph, TaskManager, Terms};

/// Plain memory, on which loom reports any access that is not ordered with the last write.
#[derive(Default)]
struct Plain(loom::cell::Cell<u32>);

#[allow(unsafe_code, reason = "races are what loom looks for")]
// SAFETY: loom runs one thread at a time, and fails the test at a race.
unsafe impl Sync for Plain {}

impl Plain {
    fn get(&self) -> u32 {
        self.0.get()
    }

    fn add(&self, more: u32) {
        self.0.set(self.0.get() + more);
    }
}

thread_local! {
    /// Of the pools in the scenario under way. loom runs all its threads on the test's own.
    static THREADS: std::cell::Cell<usize> = const { std::cell::Cell::new(2) };
}

fn check(scenario: fn(), threads: usize) {
    THREADS.set(threads);
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(model.preemption_bound.unwrap_or(2).saturating_sub(threads - 2));
    model.max_branches = 100_000;
    model.check(move || {
        // The first thread's stack is too small for a pool.
        sync::Builder::new().spawn(scenario).unwrap().join().unwrap();
    });
}

fn pool() -> TaskManager {
    TaskManager::new(THREADS.get()).unwrap()
}

/// Starting a pool hands each worker a job and waits for it, and dropping it wakes them to stop.
fn sleep_and_wake() {
    drop(pool());
}

fn join() {
    let (tasks, [a, b]) = (pool(), <[Plain; 2]>::default());
    b.add(1);
    tasks.join(|| a.add(1), || b.add(1));
    assert_eq!([a.get(), b.get()], [1, 2]);
}

/// The owner may steal back a descendant of the job that it waits for.
fn nested_join() {
    let (tasks, [b, c]) = (pool(), <[Plain; 2]>::default());
    tasks.join(|| (), || tasks.join(|| b.add(1), || c.add(1)));
    assert_eq!([b.get(), c.get()], [1, 1]);
}

fn scope() {
    let (tasks, count) = (pool(), Plain::default());
    tasks.scope(|scope| {
        scope.spawn(|scope| {
            count.add(1);
            scope.spawn(|_| count.add(1));
        });
    });
    assert_eq!(count.get(), 2);
}

fn parallel_loop() {
    let (tasks, items) = (pool(), <[Plain; 2]>::default());
    tasks.for_range(0..2, |at| items[at].add(1));
    assert_eq!(items.map(|item| item.get()), [1, 1]);
}

/// The last node is handed to the caller's thread, by whichever thread ends its predecessors.
fn graph() {
    let (tasks, [a, b, sum]) = (pool(), <[Plain; 3]>::default());
    let mut graph = TaskGraph::new();
    let last = graph.add_on_main("sum", || sum.add(a.get() + b.get()));
    for first in [graph.add("a", || a.add(1)), graph.add("b", || b.add(1))] {
        graph.edge(first, last);
    }
    graph.run(&tasks).unwrap();
    assert_eq!(sum.get(), 2);
}

/// A task goes to the background twice, with subtasks the first time. The second is never collected.
fn background_landing() {
    let work = |(count, tasks): &mut (Arc<Plain>, Option<TaskManager>)| match tasks.take() {
        Some(tasks) => drop(tasks.join(|| (), || count.add(1))),
        None => count.add(1),
    };
    let (thread, count) = (DedicatedThread::start("slow", Priority::Normal, work).unwrap(), Arc::new(Plain::default()));
    thread.launch((count.clone(), Some(pool())));
    if thread.is_done() {
        assert_eq!(count.get(), 1);
    }
    let job = thread.wait();
    assert_eq!(count.get(), 1);
    thread.launch(job);
    drop(thread);
    assert_eq!(count.get(), 2);
}

/// The worker may sign up in time, and perhaps fall asleep before its part is ready, or come too late.
/// A part that is dealt must have a thread: the first waits for the second.
fn loan() {
    let (tasks, [dealt, ran]) = (pool(), <[Plain; 2]>::default());
    let terms = Terms { threads: 2, longest_wait: &|_| std::time::Duration::ZERO, can_volunteer: || true };
    let second_has_run = sync::Parker::new();
    let deal = |threads: usize| {
        dealt.add(threads as u32);
        (0..threads).collect()
    };
    tasks.borrow_threads(&terms, deal, |part| {
        if part == 0 && dealt.get() == 2 {
            second_has_run.park();
        }
        ran.add(1);
        second_has_run.unpark();
    });
    assert_eq!(ran.get(), dealt.get());
}

/// The owner holds a lock as it waits for a join, whose first half has spawned a task that needs it.
fn lock_around_a_spawn() {
    let (tasks, count) = (pool(), sync::Mutex::new(0));
    tasks.scope(|scope| {
        let mut held = count.lock();
        tasks.join(|| scope.spawn(|_| *count.lock() += 1), || ());
        *held += 1;
    });
    assert_eq!(count.into_inner(), 2);
}

macro_rules! scenarios {
    ($module:ident, $threads:literal: $($name:ident)*) => {
        mod $module {
            $(#[test]
            fn $name() {
                super::check(super::$name, $threads);
            })*
        }
    };
}

scenarios!(holds, 2: sleep_and_wake join nested_join scope lock_around_a_spawn parallel_loop graph background_landing loan);
scenarios!(holds_on_three_threads, 3: sleep_and_wake join nested_join scope lock_around_a_spawn parallel_loop graph loan);

/// A failure inside a pool aborts the process, so each is tried in a process of its own.
#[test]
fn a_weakened_ordering_and_a_dropped_wake_up_are_caught() {
    for (fault, scenario, finding) in [
        (Fault::NoFence, "sleep_and_wake", "deadlock"),
        (Fault::NoWakeUp, "sleep_and_wake", "deadlock"),
        (Fault::RelaxedCountDown, "join", "Causality violation"),
        (Fault::RelaxedCountDown, "scope", "Causality violation"),
    ] {
        let mut run = std::process::Command::new(std::env::current_exe().unwrap());
        let output = run
            .args(["--exact", "--nocapture", &format!("holds::{scenario}")])
            .env(FAULT, format!("{fault:?}"))
            .output()
            .unwrap();
        let messages = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && messages.contains(finding), "{fault:?} in {scenario}: {messages}");
    }
}
