//! Slow systems: periods, lags, elastic tasks and the background.

use std::collections::HashSet;
use std::thread;

use purlin::{Lifecycle, WindowEvent};

use crate::rig::*;

#[test]
fn clocks_go_on_while_a_slow_task_runs_and_it_lands_at_its_lag() {
    let (release, released) = Signal::pair();
    let rig = Rig::new()
        .script::<0>(|setup| setup.posts::<Label>(), |task, _| task.post(SCENE, Label(task.clock())))
        .script::<1>(
            |setup| setup.reads::<Label>().posts::<Number>().every(10).lag(6).phase(2),
            move |task, _| {
                released.wait_for(1);
                task.post(SCENE, Number(task.get::<Label>(SCENE).unwrap().0 as f64 + task.delta().secs()));
            },
        );
    let mut engine = rig.builder().mode(Mode::FreeStep).threads(1).build().unwrap();
    run(&mut engine, 8);
    assert_eq!((number(&engine, SCENE), engine.get(SCENE)), (None, Some(&Label(7))));
    release.raise();
    run(&mut engine, 1);
    assert_eq!(number(&engine, SCENE), Some(1.166_666_666), "it read the state of its issue");
}

#[test]
fn a_frame_that_must_wait_counts_an_overrun() {
    let slow = |task: &mut Task<Script<0>>, _: &mut Memory| task.tasks().for_range(0..1000, |_| thread::yield_now());
    let rig = Rig::new().script(|setup| setup.every(2), slow);
    let overruns = |mode| {
        let mut engine = rig.builder().mode(mode).build().unwrap();
        // Empty clocks follow each other at once, so a landing is all but sure to find it running.
        run(&mut engine, 100);
        engine.report().systems["a"].overruns
    };
    assert_eq!(overruns(Mode::LockStep), 0);
    assert!((1..=50).contains(&overruns(Mode::FreeStep)));
}

#[test]
fn an_elastic_task_holds_nobody_up_and_lands_once_it_has_ended() {
    let (release, released) = Signal::pair();
    let rig = Rig::new().script::<0>(|setup| setup.every(3), |_, _| {}).script::<1>(
        |setup| setup.posts::<Number>().elastic(),
        move |task, _| {
            released.wait_for(1);
            task.post(SCENE, Number(task.clock() as f64));
        },
    );
    let mut engine = rig.builder().mode(Mode::FreeStep).build().unwrap();
    run(&mut engine, 180);
    let report = engine.report();
    assert_eq!((report.systems["a"].updates, report.systems["b"].updates, number(&engine, SCENE)), (60, 1, None));
    release.raise();
    while number(&engine, SCENE).is_none() {
        run(&mut engine, 1);
        thread::yield_now();
    }
    assert_eq!(number(&engine, SCENE), Some(0.0));
    engine.request(Request::Mode(Mode::LockStep)).unwrap();
    run(&mut engine, 1);
    assert_eq!(
        number(&engine, SCENE),
        Some(engine.clock() as f64 - 1.0),
        "in lock-step it lands in the clock that issued it"
    );
}

#[test]
fn a_frame_thread_never_runs_a_background_subtask() {
    fn note_threads<const N: usize>(log: Log<thread::ThreadId>) -> impl Fn(&mut Task<Script<N>>, &mut Memory) {
        move |task, _| {
            task.tasks().for_range(0..64, |_| {
                log.push(thread::current().id());
                thread::yield_now();
            });
        }
    }
    for threads in [1, 4] {
        let (frame, background) = (Log::new(), Log::new());
        let rig = Rig::new()
            .script::<0>(|setup| setup, note_threads(frame.clone()))
            .script::<1>(|setup| setup.every(3), note_threads(background.clone()));
        run(&mut rig.builder().mode(Mode::FreeStep).threads(threads).build().unwrap(), 60);
        let (frame, background) = (frame.take(), background.take());
        assert_eq!((frame.len(), background.len()), (60 * 64, 20 * 64));
        assert!(HashSet::<_>::from_iter(frame).is_disjoint(&HashSet::from_iter(background)));
    }
}

#[test]
fn slow_systems_are_spread_over_the_clocks() {
    fn note<const N: usize>(log: Log<(u64, usize)>) -> impl Fn(&mut Task<Script<N>>, &mut Memory) {
        move |task, _| log.push((task.clock(), N))
    }
    let (issues, log) = Log::pair();
    run(
        &mut Rig::new()
            .script::<0>(|setup| setup.every(4), note(log.clone()))
            .script::<1>(|setup| setup.every(4), note(log))
            .build(),
        8,
    );
    assert_eq!(issues.take(), [(0, 0), (1, 1), (4, 0), (5, 1)]);
}

#[test]
fn a_slow_observer_gets_each_event_creation_and_removal_once_and_in_order() {
    for mode in MODES {
        let ((pings, ping_log), (notices, notice_log), (counts, count_log)) = (Log::pair(), Log::pair(), Log::pair());
        let churn = |task: &mut Task<Script<0>>, _: &mut Memory| {
            task.iter::<()>().for_each(|(id, ())| task.remove(id));
            for label in (1000 * task.clock()..).take(if task.clock() < 30 { 1000 } else { 0 }) {
                let id = task.create(ObjectDef::new().set("b.label", label));
                task.send(id, Ping(label));
            }
        };
        let observe = move |task: &mut Task<Script<1>>, memory: &mut Memory| {
            ping_log.extend(task.events::<Ping>().map(|(_, ping)| ping.0));
            notice_log.extend(memory.notices.clone());
            count_log.push((task.objects().count(), task.events::<Lifecycle>().count()));
        };
        let rig = Rig::on(Scene::new().clock_hz(20)).script(|setup| setup.sends::<Ping>(), churn);
        run(
            &mut rig
                .script(|setup| setup.receives::<Ping>().receives_all::<Lifecycle>().every(20), observe)
                .builder()
                .mode(mode)
                .build()
                .unwrap(),
            60,
        );
        assert!(pings.take().into_iter().eq(0..30_000));
        let (added, removed): (Vec<_>, Vec<_>) =
            notices.take().into_iter().partition(|notice| matches!(notice, Notice::Added(_)));
        assert!(added.into_iter().eq((0..30_000).map(Notice::Added)));
        assert!(
            removed.len() == 30_000
                && (0..30_000).map(|label| format!("Removed({label})")).collect::<HashSet<_>>()
                    == removed.iter().map(|notice| format!("{notice:?}")).collect()
        );
        assert_eq!(counts.take(), [(0, 0), (1000, 39_000), (0, 21_000)]);
    }
}

#[test]
fn late_changes_are_dropped_if_their_object_is_gone_or_was_written_since() {
    let scene = ["gone", "overwritten", "untouched"]
        .into_iter()
        .fold(Scene::new(), |scene, name| scene.object(ObjectDef::named(name).value(Number(0.0))));
    let rig = Rig::on(scene)
        .script::<0>(
            |setup| setup.posts::<Number>(),
            |task, _| match task.clock() {
                1 => task.remove(task.find("gone").unwrap()),
                2 => _ = task.create(ObjectDef::named("heir")),
                3 => task.post(task.find("overwritten").unwrap(), Number(1.0)),
                _ => {}
            },
        )
        .script::<1>(|setup| setup.posts::<Number>().every(6), |task, _| task.all::<()>().par_update(|()| Number(2.0)));
    for mode in MODES {
        for (priority, overwritten) in [("0", 1.0), ("1", 2.0)] {
            let mut engine = rig.builder().mode(mode).set("b.priority", priority).build().unwrap();
            run(&mut engine, 6);
            let numbers = ["heir", "overwritten", "untouched"].map(|name| number(&engine, engine.find(name).unwrap()));
            assert_eq!(numbers, [None, Some(overwritten), Some(2.0)]);
        }
    }
}

#[test]
fn a_stalled_observer_ends_on_the_latest_value_and_too_many_events_are_an_error() {
    let (seen, log) = Log::pair();
    let (release, released) = Signal::pair();
    let stall = move |task: &mut Task<Script<1>>, _: &mut Memory| {
        log.extend(task.changed::<Number>().map(|(_, number)| number.0));
        released.wait_for(1);
    };
    let post = |task: &mut Task<Script<0>>, memory: &mut Memory| {
        task.post(SCENE, Number(task.clock().min(1_000_000) as f64));
        (0..memory.volume).for_each(|_| task.send(SCENE, Ping(0)));
    };
    let rig = Rig::new()
        .script(|setup| setup.posts::<Number>().sends::<Ping>(), post)
        .script(|setup| setup.observes::<Number>().receives::<Ping>().elastic(), stall);
    let mut flooded = rig.builder().mode(Mode::FreeStep).set("a.volume", "100000").build().unwrap();
    let error = (0..20).find_map(|_| flooded.step().err());

    let mut engine = rig.builder().mode(Mode::FreeStep).build().unwrap();
    run(&mut engine, 1_000_001);
    release.raise();
    while engine.report().systems["b"].updates < 2 {
        run(&mut engine, 1);
        thread::yield_now();
    }
    drop(engine);
    assert_eq!(seen.take(), [1e6]);
    assert_says(error.unwrap(), &["system `b` has a backlog", "`ping`"]);
}

#[test]
fn input_that_comes_before_a_frame_reaches_that_frames_clock() {
    let (seen, log) = Log::pair();
    let mut engine = Rig::new()
        .script::<INPUT>(
            |setup| setup.sends::<Ping>(),
            |task, _| task.frame().unwrap().events.iter().for_each(|_| task.send(SCENE, Ping(0))),
        )
        .script::<0>(|setup| setup.receives::<Ping>(), move |task, _| log.push(task.events::<Ping>().count()))
        .build();
    run(&mut engine, 1);
    engine.inject(WindowEvent::Wheel(1.0));
    run(&mut engine, 2);
    assert_eq!(seen.take(), [0, 1, 0]);
}

#[test]
fn deltas_add_up_to_game_time_exactly() {
    let sum = |task: &mut Task<Script<0>>, memory: &mut Memory| {
        assert_eq!(
            task.time().nanos() as u64,
            memory.sum + if task.clock() == 0 { 0 } else { task.delta().nanos() as u64 }
        );
        memory.sum = task.time().nanos() as u64;
    };
    let mut engine = Rig::new().script(|setup| setup.every(7), sum).build();
    run(&mut engine, 7 * 60 * 100 + 1);
    assert_eq!(engine.system::<Script<0>>().unwrap().memory.sum, 700_000_000_000);
}
