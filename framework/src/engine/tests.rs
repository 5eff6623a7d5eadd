//! Work and span on task graphs whose answer is known. Time passes only where a task spends it.

use crate::prelude::*;
use crate::sync::spend;
use crate::{Report, TaskGraph, TaskManager};

const NAMES: [&str; 5] = ["a", "b", "c", "d", "screen"];

#[derive(Deserialize)]
struct Worker<const N: usize> {
    ms: u64,
    #[serde(default)]
    then: String,
}

fn chain(scope: &crate::Scope<'_, '_>, links: u32) {
    spend(1);
    if links > 1 {
        scope.spawn(move |scope| chain(scope, links - 1));
    }
}

fn diamond(tasks: &TaskManager) -> Result<()> {
    let mut graph = TaskGraph::new();
    let [top, short, long, bottom] = [1, 2, 5, 1].map(|ms| graph.add("node", move || spend(ms)));
    [(top, short), (top, long), (short, bottom), (long, bottom)]
        .into_iter()
        .for_each(|(from, to)| graph.edge(from, to));
    graph.run(tasks)
}

impl<const N: usize> System for Worker<N> {
    const NAME: &str = NAMES[N];
    const TIMING: Timing = if N == 4 { Timing::AlongsideClocks } else { Timing::Clock };
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.settings()
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let tasks = task.tasks();
        spend(self.ms);
        match &*self.then {
            "loop" => tasks.for_range(0..100, |_| spend(2)),
            // Waiting takes no time here, so an item that only waited would seem too cheap to share.
            "loops" => tasks.for_range(0..4, |_| {
                spend(1);
                tasks.for_range(0..10, |_| spend(1));
            }),
            "join" => drop(tasks.join(|| spend(3), || tasks.join(|| spend(4), || spend(1)))),
            "scope" => {
                tasks.scope(|scope| [3, 6].into_iter().for_each(|links| scope.spawn(move |scope| chain(scope, links))))
            }
            "graph" => diamond(tasks)?,
            _ => {}
        }
        Ok(())
    }
}

fn reports(systems: &str) -> impl Iterator<Item = Report> {
    let registry = Registry::new()
        .system::<Worker<0>>()
        .system::<Worker<1>>()
        .system::<Worker<2>>()
        .system::<Worker<3>>()
        .system::<Worker<4>>();
    let scene = Scene::text("test.toml", format!("[systems]\n{systems}"));
    [1, 2, 8].into_iter().map(move |threads| {
        Engine::builder(registry.clone()).scene(scene.clone()).threads(threads).headless().clocks(20).run().unwrap()
    })
}

#[test]
fn work_span_and_the_critical_path_of_systems_are_exact_on_any_threads() {
    let diamond =
        "a.ms = 1\nb = { ms = 2, after = 'a' }\nc = { ms = 6, after = 'a' }\nd = { ms = 1, after = ['b', 'c'] }";
    for (systems, work, path) in [
        (diamond.into(), 10.0, &[("a", 1.0), ("c", 6.0), ("d", 1.0)][..]),
        ("a.ms = 3\nb.ms = 5\nc.ms = 4".into(), 12.0, &[("b", 5.0)]),
        (format!("{diamond}\nscreen.ms = 7"), 17.0, &[("a", 1.0), ("c", 6.0), ("d", 1.0)]),
        (format!("{diamond}\nscreen.ms = 9"), 19.0, &[("screen", 9.0)]),
    ] {
        for report in reports(&systems) {
            assert_eq!((report.work_ms, report.span_ms), (work, path.iter().map(|link| link.1).sum()), "{systems}");
            assert_eq!(report.critical_path_ms.into_iter().collect::<Vec<_>>(), path);
        }
    }
}

#[test]
fn subtasks_count_by_their_work_and_by_their_longest_chain() {
    for (then, work, span) in [("loop", 200, 2), ("loops", 44, 2), ("join", 8, 4), ("scope", 9, 6), ("graph", 9, 7)] {
        for report in reports(&format!("a = {{ ms = 10, then = '{then}' }}")) {
            assert_eq!(
                (report.work_ms, report.span_ms),
                (f64::from(10 + work), f64::from(10 + span)),
                "{then} on {}",
                report.threads
            );
        }
    }
}

#[test]
fn the_bounds_follow_from_work_and_span_and_background_work_is_off_the_path() {
    for report in reports("a = { ms = 18, then = 'loop' }") {
        let bounds: Vec<_> = report
            .speed_up
            .iter()
            .map(|bound| format!("{} {:.2} {:.2}", bound.cores, bound.at_least, bound.at_most))
            .collect();
        assert_eq!([&bounds[0], &bounds[4]], ["4 3.14 4.00", "64 9.44 10.90"]);
        assert!(report.to_string().contains("work 218.000 ms a frame, span 20.000 ms: a 20.000"));
    }
    for report in reports("a.ms = 1\nb = { ms = 8, every = 4, phase = 0 }\n[scheduler]\nmode = 'free-step'") {
        assert_eq!((report.work_ms, report.span_ms), (3.0, 1.0));
    }
}
