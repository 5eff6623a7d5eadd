//! Seeking through history, and what stands on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use purlin::{ErrorKind, Rng, recording_facts};

use crate::mirror::mirror;
use crate::rig::*;

/// `a` folds each ping into its state and the scene's number. `input` pings in each frame, with the frame's number.
fn game(scene: Scene) -> Rig {
    Rig::on(scene)
        .script::<0>(
            |setup| setup.receives::<Ping>().posts::<Number>().sends::<Ping>(),
            |task, memory| {
                memory.sum =
                    task.events::<Ping>().fold(memory.sum + 1, |sum, (_, ping)| (sum * 31 + ping.0) % 1_000_003);
                task.post(SCENE, Number(memory.sum as f64));
                task.send(SCENE, Ping(task.clock()));
            },
        )
        .script::<INPUT>(
            |setup| setup.sends::<Ping>(),
            |task, _| {
                if !task.frame().unwrap().status.paused {
                    task.send(SCENE, Ping(1000 + task.frame().unwrap().number));
                }
            },
        )
}

fn position(engine: &Engine) -> u64 {
    engine.status().history.unwrap().clock
}

/// The hash before the first clock, and after each.
fn hashes(engine: &mut Engine, clocks: u64) -> Vec<u64> {
    [engine.state_hash()]
        .into_iter()
        .chain((0..clocks).map(|_| (engine.step().unwrap(), engine.state_hash()).1))
        .collect()
}

/// The warnings, but for the one that a slow machine gives.
fn faults(engine: &Engine) -> Vec<String> {
    engine.warnings().into_iter().filter(|warning| !warning.starts_with("history holds up frames")).collect()
}

#[test]
fn the_game_plays_on_with_the_input_that_it_had_until_it_is_taken_over() {
    let mut engine = game(Scene::new()).builder().history(8).build().unwrap();
    let first = hashes(&mut engine, 100);
    for goal in [99, 0, 61, 30, 29, 100, 1] {
        engine.request(Request::Seek(goal)).unwrap();
        assert_eq!((engine.clock(), engine.status().is_in_the_past()), (goal, goal < 100));
        assert_eq!(hashes(&mut engine, 100 - goal), first[goal as usize..]);
        assert!(!engine.status().is_in_the_past());
    }
    engine.request(Request::Seek(40)).unwrap();
    engine.host(|host| host.post(SCENE, Label(1))).unwrap();
    assert_says(engine.warnings().concat(), &["what the host posts in the past is dropped"]);
    engine.request(Request::TakeOver).unwrap();
    let second = hashes(&mut engine, 30);
    assert!(second[0] == first[40] && second[30] != first[70]);
    engine.request(Request::Seek(u64::MAX)).unwrap();
    let status = engine.status().history.unwrap();
    assert_eq!((status.oldest_clock, status.clock, status.latest_clock, status.rewinds), (0, 70, 70, 7));
    engine.request(Request::Seek(35)).unwrap();
    assert_eq!(hashes(&mut engine, 35), [&first[35..40], &second].concat());
}

#[test]
fn a_seek_is_silent_and_clocks_that_run_again_are_marked_and_write_no_file() {
    let ((_folder, save), (log, heard)) = (scratch("game.save"), Log::pair());
    let path = save.clone();
    let rig = game(Scene::new())
        .script::<1>(
            |setup| setup,
            move |task, _| {
                if task.clock() == 5 {
                    task.request(Request::Save(path.clone()));
                }
            },
        )
        .script::<SCREEN>(
            |setup| setup.receives::<Ping>(),
            move |task, _| {
                let pings = task.events::<Ping>().map(|(_, ping)| ping.0).filter(|ping| *ping < 1000);
                heard.extend(pings.map(|ping| (ping, task.frame().unwrap().is_repeat)));
            },
        );
    for verifies in [false, true] {
        let builder = rig.builder().history(8);
        let mut engine = if verifies { builder.verify_rewind(3) } else { builder }.build().unwrap();
        run(&mut engine, 8);
        std::fs::remove_file(&save).unwrap();
        engine.request(Request::Pause).unwrap();
        engine.step().unwrap();
        assert_eq!(log.take(), (0..8).map(|clock| (clock, false)).collect::<Vec<_>>());
        [Request::Seek(1), Request::Seek(7), Request::Seek(4), Request::Resume]
            .into_iter()
            .for_each(|it| engine.request(it).unwrap());
        run(&mut engine, 7);
        assert_eq!(log.take(), (4..10).map(|clock| (clock, clock < 8)).collect::<Vec<_>>());
        assert!(!save.exists());
    }
}

#[test]
fn a_seek_crosses_every_kind_of_change_of_scene() {
    let (_folder, save) = scratch("game.save");
    let with_systems = |scene: Scene| ["a", "input", "b", "screen"].into_iter().fold(scene, Scene::with);
    let rig = mirror::<SCREEN>(game(Scene::new())).script::<1>(
        |setup| setup.posts::<Number>().reads::<Label>().every(3),
        |task, _| {
            let (label, oldest) = (task.clock(), task.iter::<&Label>().min_by_key(|(_, label)| label.0).map(|it| it.0));
            task.create(ObjectDef::new().value(Label(label)).value(Number(1.0)).set("screen.label", label));
            oldest.filter(|_| label % 2 == 0).into_iter().for_each(|id| task.remove(id));
        },
    );
    use Request::*;
    let changes = [Save(save.clone()), Next("other".into()), Cover("main".into()), Restart, Back, Load(save), Restart];
    for mode in MODES {
        let mut engine = rig
            .builder()
            .other_scene("other", with_systems(Scene::new().seed(2)))
            .mode(mode)
            .history(64)
            .build()
            .unwrap();
        let (mut rng, mut states) = (Rng::new(3), Vec::new());
        let state = |engine: &mut Engine| (engine.state_hash(), engine.clock(), engine.status().current_scene.clone());
        for change in changes.clone() {
            for _ in 0..20 + rng.below(30) {
                states.push(state(&mut engine));
                engine.step().unwrap();
            }
            engine.request(change).unwrap();
        }
        states.push(state(&mut engine));
        for _ in 0..60 {
            let goal = rng.below(states.len());
            engine.request(Seek(goal as u64)).unwrap();
            for expected in states[goal..states.len() - 1].iter().take(1 + rng.below(25)) {
                assert_eq!(state(&mut engine), *expected, "from {goal}");
                engine.step().unwrap();
            }
        }
        engine.request(Seek(u64::MAX)).unwrap();
        assert_eq!((Some(&state(&mut engine)), faults(&engine)), (states.last(), vec![]));
        drop(engine);
        let life = rig.life.take();
        assert_eq!(life.iter().filter(|it| it.starts_with("start")).count() * 2, life.len());
    }
}

#[test]
fn elastic_tasks_land_again_where_they_did() {
    let rig = game(Scene::new()).script::<1>(
        |setup| setup.elastic().reads::<Number>().sends::<Ping>(),
        |task, memory| {
            memory.sum += task.get::<Number>(SCENE).map_or(0, |number| number.0 as u64);
            task.send(SCENE, Ping(memory.sum));
        },
    );
    let mut engine = rig.builder().mode(Mode::FreeStep).history(8).build().unwrap();
    let mut first = hashes(&mut engine, 0);
    while engine.report().systems["b"].updates < 20 {
        first.extend(&hashes(&mut engine, 1)[1..]);
    }
    let (last, mut rng) = (first.len() - 1, Rng::new(0));
    for _ in 0..20 {
        let goal = last - rng.below(last.min(2000));
        engine.request(Request::Seek(goal as u64)).unwrap();
        let clocks = (last - goal).min(40);
        assert_eq!(hashes(&mut engine, clocks as u64), first[goal..=goal + clocks]);
    }
}

#[test]
fn history_keeps_to_its_budget_and_gives_up_the_old_before_the_recent() {
    let scene = (0..500).fold(Scene::new(), |scene, _| scene.object(ObjectDef::new().value(Label(0))));
    let ran = Arc::new(AtomicU64::new(0));
    let counted = ran.clone();
    let rig = Rig::on(scene).script::<0>(
        |setup| setup.posts::<Label>(),
        move |task, _| {
            counted.fetch_add(1, Relaxed);
            task.all::<&Label>().par_update(|label| Label(label.0 + 1));
        },
    );
    let mut reaches = Vec::new();
    for megabytes in [1, 2, 64] {
        let mut engine = rig.builder().history(megabytes).build().unwrap();
        for _ in 0..30_000 {
            engine.step().unwrap();
            assert!(engine.status().history.unwrap().bytes <= megabytes * 1_000_000);
        }
        let oldest = engine.status().history.unwrap().oldest_clock;
        let mut cost = |goal| {
            ran.store(0, Relaxed);
            engine.request(Request::Seek(goal)).unwrap();
            assert_eq!(engine.clock(), goal);
            let id = engine.host(|host| host.iter::<&Label>().last().unwrap().0).unwrap();
            assert_eq!(engine.get(id), Some(&Label(goal)));
            ran.load(Relaxed)
        };
        if megabytes > 1 {
            assert!((26_400..30_000).step_by(97).all(|goal| cost(goal) < 30), "{megabytes} MB");
        }
        reaches.push((oldest, cost(oldest + (30_000 - oldest) / 9)));
    }
    assert!(reaches[0].0 > reaches[1].0 && reaches[1].0 > 0 && reaches[2].0 == 0, "{reaches:?}");
}

#[test]
fn a_budget_that_holds_no_keyframe_ends_history_with_a_warning() {
    let rig = Rig::new().script::<0>(|setup| setup, |_, _| {});
    let scene = (0..40_000).fold(Scene::new().with("a"), |scene, _| scene.object(ObjectDef::new().with("a")));
    let mut engine = rig.builder().scene(scene).history(1).build().unwrap();
    run(&mut engine, 2);
    assert_says(engine.warnings().concat(), &["cannot be rewound", "its budget is 1.0 MB"]);
    assert_eq!(engine.finish().unwrap().history, None);
}

#[test]
fn running_backwards_shows_each_clock_in_turn_and_blends_between_them() {
    let (log, shown) = Log::pair();
    let rig = Rig::new()
        .script::<0>(|setup| setup.posts::<Number>(), |task, _| task.post(SCENE, Number(task.clock() as f64 + 1.0)))
        .script::<SCREEN>(
            |setup| setup.interpolates::<Number>(),
            move |task, _| shown.extend(task.blended::<Number>(SCENE).map(|it| it.0)),
        );
    for frames_a_clock in [1.0, 2.4, 0.5] {
        let mut engine = rig.builder().history(8).build().unwrap();
        run(&mut engine, 100);
        engine.request(Request::Reverse).unwrap();
        while engine.clock() > 10 {
            engine.frame(Time::from_secs(1.0 / 60.0 / frames_a_clock)).unwrap();
        }
        let steps: Vec<f64> = log.take()[110..].windows(2).map(|pair| (pair[0] - pair[1]) * frames_a_clock).collect();
        let slack = if frames_a_clock < 1.0 { 0.51 } else { 0.05 };
        assert!(steps.len() > 20 && steps.iter().all(|step| (step - 1.0).abs() < slack), "{steps:?}");
        let stop = engine.clock();
        [Request::TakeOver, Request::Resume].into_iter().for_each(|request| engine.request(request).unwrap());
        run(&mut engine, 5);
        assert_eq!(
            (number(&engine, SCENE), engine.status().history.unwrap().latest_clock),
            (Some(stop as f64 + 5.0), stop + 5)
        );
        log.take();
    }
}

/// `b` fails at clock 47, in one of two ways, while the flag is set. `screen` shows history if it is asked to.
fn fragile(is_watched: bool, takes_id: bool) -> (Rig, Arc<AtomicBool>) {
    let is_broken = Arc::new(AtomicBool::new(true));
    let flag = is_broken.clone();
    let rig = game(Scene::new().object(ObjectDef::named("taken")))
        .script::<1>(
            |setup| setup.after("a").reads::<Number>().posts::<Label>(),
            move |task, memory| {
                memory.sum += task.get::<Number>(SCENE).unwrap().0 as u64;
                task.post(SCENE, Label(memory.sum));
                task.create(ObjectDef::new().name("newest"));
                match task.clock() == 47 && flag.load(Relaxed) {
                    true if takes_id => _ = task.create_as("taken", ObjectDef::new()),
                    true => panic!("a bug"),
                    false => {}
                }
            },
        )
        .script::<SCREEN>(move |setup| if is_watched { setup.shows_history() } else { setup }, |_, _| {});
    (rig, is_broken)
}

#[test]
fn a_failure_that_someone_can_look_into_holds_the_game_on_the_clock_before() {
    for (takes_id, message) in [(false, "a bug"), (true, "is taken")] {
        let (rig, is_broken) = fragile(true, takes_id);
        is_broken.store(false, Relaxed);
        let sound = hashes(&mut rig.build(), 48);
        is_broken.store(true, Relaxed);

        let (mut engine, (_folder, recording)) = (rig.build(), scratch("bug.recording"));
        for _ in 0..2 {
            run(&mut engine, 60);
            assert_eq!((position(&engine), engine.state_hash(), engine.status().paused), (47, sound[47], true));
            assert_says(engine.status().failure.as_ref().unwrap(), &["`b`", message]);
            [Request::Seek(20), Request::Resume].into_iter().for_each(|request| engine.request(request).unwrap());
        }
        engine.request(Request::WriteHistory(recording.clone())).unwrap();
        assert_eq!(position(&engine), 20);
        let mut replay = rig.builder().history(0).replay(&recording).build().unwrap();
        run(&mut replay, 47);
        assert_says(replay.step().unwrap_err(), &[message]);

        is_broken.store(false, Relaxed);
        assert_eq!(hashes(&mut engine, 28), sound[20..]);
        assert_eq!((engine.status().failure.as_ref(), engine.status().is_in_the_past()), (None, false));
        run(&mut engine, 3);
        assert_eq!(engine.finish().unwrap().clocks, 51);
    }
}

#[test]
fn a_failure_still_ends_a_run_that_nobody_watches_and_is_the_end_of_one_that_is_left_at_it() {
    let fails = |builder: purlin::EngineBuilder| {
        let mut engine = builder.build().unwrap();
        (0..60)
            .try_for_each(|_| engine.step())
            .map_or_else(|error| (true, error), |()| (false, engine.finish().unwrap_err()))
    };
    for (is_watched, limit, is_at_once) in [(false, None, true), (true, Some(100), true), (true, None, false)] {
        let builder = fragile(is_watched, false).0.builder().history(8);
        let (was_at_once, error) = fails(limit.into_iter().fold(builder, purlin::EngineBuilder::clocks));
        assert_eq!((was_at_once, error.kind()), (is_at_once, ErrorKind::Panic));
    }
}

fn replay(rig: &Rig, path: &std::path::Path) -> Vec<u64> {
    let mut engine = rig.builder().replay(path).build().unwrap();
    let mut all = hashes(&mut engine, 0);
    while engine.is_running() {
        all.push(hashes(&mut engine, 1)[1]);
    }
    all
}

#[test]
fn a_recording_can_start_in_mid_run_and_follows_the_game_through_rewinds() {
    let ((_folder, path), rig) = (scratch("game.recording"), game(Scene::new()));
    let mut engine = rig.builder().history(8).build().unwrap();
    run(&mut engine, 20);
    [Request::Restart, Request::Record(Some(path.clone()))].into_iter().for_each(|it| engine.request(it).unwrap());
    let (snapshot, mut played) = (engine.snapshot().unwrap(), hashes(&mut engine, 30));
    engine.request(Request::Seek(10)).unwrap();
    assert_says(engine.request(Request::Record(Some(path.clone()))).unwrap_err(), &["cannot start in the past"]);
    run(&mut engine, 45);
    played.extend(hashes(&mut engine, 0));
    [Request::Seek(25), Request::TakeOver].into_iter().for_each(|request| engine.request(request).unwrap());
    let taken_over = hashes(&mut engine, 9);
    engine.restore(&snapshot).unwrap();
    let restored = hashes(&mut engine, 4);
    engine.request(Request::Record(None)).unwrap();
    run(&mut engine, 5);

    // A load follows the clock before it in the same frame, so that clock's hash is not seen here.
    let replayed = replay(&rig, &path);
    assert_eq!((replayed.len(), &replayed[..31]), (1 + 35 + 9 + 4, &played[..31]));
    assert_eq!(replayed[35..], [&taken_over[..9], &restored].concat());
    assert_says(rig.builder().replay(&path).load(&path).build().unwrap_err(), &["a save of its own"]);
}

#[test]
fn history_is_written_out_as_a_recording_and_the_game_is_left_as_it_was() {
    let ((folder, path), rig) = (scratch("history.recording"), game(Scene::new()));
    for (clocks, here) in [(1, 1), (50, 50), (50, 7), (900, 900)] {
        let mut engine = rig.builder().history(8).build().unwrap();
        let mut played = hashes(&mut engine, clocks / 2);
        engine.request(Request::Restart).unwrap();
        played.pop();
        played.extend(hashes(&mut engine, clocks - clocks / 2));
        engine.request(Request::Seek(here)).unwrap();
        let nowhere = engine.request(Request::WriteHistory(folder.path().join("no/such/folder")));
        assert_says(nowhere.unwrap_err(), &["cannot write history"]);
        engine.request(Request::WriteHistory(path.clone())).unwrap();
        assert_eq!((position(&engine), engine.state_hash()), (here, played[here as usize]));
        assert_eq!(replay(&rig, &path), played);
        assert!(recording_facts(&path).unwrap().contains(&("clocks", clocks)));
    }
    // Its last clocks have hashes.
    let other = rig.script::<0>(|setup| setup.posts::<Number>(), |task, _| task.post(SCENE, Number(0.0)));
    let mut engine = other.builder().replay(&path).build().unwrap();
    assert_eq!((0..900).try_for_each(|_| engine.step()).unwrap_err().kind(), ErrorKind::Diverged);
}

#[test]
fn a_replay_seeks_forward_and_with_history_back_too() {
    let ((_folder, path), rig) = (scratch("game.recording"), game(Scene::new()));
    let mut engine = rig.builder().record(&path).build().unwrap();
    run(&mut engine, 70);
    engine.request(Request::Restart).unwrap();
    run(&mut engine, 50);
    engine.finish().unwrap();
    let played = replay(&rig, &path);

    let mut engine = rig.builder().replay(&path).seek(100).build().unwrap();
    assert_says(engine.request(Request::Seek(99)).unwrap_err(), &["no history is kept"]);
    assert_eq!(hashes(&mut engine, 20), played[100..]);
    assert_says(rig.builder().seek(5).build().unwrap_err(), &["only a replay"]);

    let mut engine = rig.builder().replay(&path).history(8).build().unwrap();
    for goal in [60, 5, 110, 69, 80, 119] {
        engine.request(Request::Seek(goal)).unwrap();
        assert_eq!(hashes(&mut engine, 1), played[goal as usize..][..2], "at {goal}");
    }
    assert!(!engine.is_running());
    [Request::Seek(100), Request::TakeOver].into_iter().for_each(|request| engine.request(request).unwrap());
    run(&mut engine, 40);
    assert!(engine.is_running());
}

#[test]
fn a_verified_rewind_names_the_clock_the_system_the_object_and_the_field() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Gear {
        teeth: u32,
        wear: [u64; 2],
    }
    impl Value for Gear {
        const NAME: &str = "gear";
    }
    for (reach, from) in [(1, 0), (7, 12), (40, 33)] {
        let forgotten = AtomicU64::new(0);
        let rig = game(Scene::new().object(ObjectDef::named("mill"))).script::<1>(
            |setup| setup.posts::<Gear>(),
            move |task, memory| {
                memory.sum = if task.clock() >= from { forgotten.fetch_add(1, Relaxed) } else { 0 };
                task.post("mill".into(), Gear { teeth: 9, wear: [4, memory.sum] });
            },
        );
        let mut engine = rig.builder().verify_rewind(reach).build().unwrap();
        run(&mut engine, from);
        let error = engine.step().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Diverged);
        let (clock, field) = (
            format!("clock {from} goes otherwise"),
            "`gear.wear[1]` of object `mill` is 0 the first time and 1 the second",
        );
        assert_says(error, &[&clock, "it was posted by `b`", field, "`state.sum` of system `b`"]);
    }
}

#[test]
fn two_runs_that_part_are_narrowed_to_the_object_and_the_field() {
    let rig = Rig::on(Scene::new().set("at", 99).object(ObjectDef::named("mill"))).script::<0>(
        |setup| setup.posts::<Label>(),
        |task, _| task.post("mill".into(), Label((task.clock() >= task.variable("at").unwrap()).into())),
    );
    let compare = |at| purlin::first_difference(rig.builder().clocks(20), rig.builder().set("at", at)).unwrap();
    assert_eq!(compare("20"), None);
    assert_says(
        compare("13").unwrap(),
        &["part in clock 13", "`label` of object `mill` is 0 in the first and 1 in the second"],
    );
}

#[test]
fn a_clock_that_has_failed_asks_for_its_change_of_scene_once_it_is_mended() {
    let is_broken = Arc::new(AtomicBool::new(true));
    let flag = is_broken.clone();
    let rig = Rig::new().script::<SCREEN>(|setup| setup.shows_history(), |_, _| {}).script::<0>(
        |setup| setup,
        move |task, _| match task.clock() {
            3 if !flag.load(Relaxed) => task.request(Request::Restart),
            9 => (task.request(Request::Next("last".into())), assert!(!flag.load(Relaxed))).0,
            _ => {}
        },
    );
    let mut engine = rig.builder().other_scene("last", Scene::new()).build().unwrap();
    run(&mut engine, 20);
    is_broken.store(false, Relaxed);
    [Request::Seek(0), Request::Resume].into_iter().for_each(|request| engine.request(request).unwrap());
    run(&mut engine, 10);
    assert_eq!(engine.status().current_scene, "last");
    assert_says(engine.warnings().concat(), &["clock 3 now asks for Restart"]);
}

#[test]
fn a_budget_that_is_full_still_lets_the_game_run_back_to_its_oldest_clock() {
    let scene = (0..9000).fold(Scene::new(), |scene, _| scene.object(ObjectDef::new().with("a")));
    let rig = game(scene);
    for (megabytes, clocks) in [(1, 70), (1, 95), (2, 200), (3, 1300)] {
        let mut engine = rig.builder().history(megabytes).build().unwrap();
        run(&mut engine, clocks);
        engine.request(Request::Seek(0)).unwrap();
        [Request::Seek(clocks), Request::Speed(9.0), Request::Reverse]
            .into_iter()
            .for_each(|it| engine.request(it).unwrap());
        (0..clocks / 8).for_each(|_| engine.frame(Time::from_millis(17)).unwrap());
        let history = engine.status().history.unwrap();
        assert_eq!((history.clock, faults(&engine)), (history.oldest_clock, vec![]));
    }
}

#[test]
fn neither_a_refused_change_of_scene_nor_the_end_of_the_run_forgets_the_future() {
    let mut engine = game(Scene::new()).builder().history(8).build().unwrap();
    let played = hashes(&mut engine, 50);
    engine.request(Request::Seek(10)).unwrap();
    for refused in [Request::Load("no such save".into()), Request::Next("nowhere".into())] {
        assert!(engine.request(refused).is_err() && engine.status().is_in_the_past());
    }
    let report = engine.finish().unwrap();
    assert_eq!((report.clocks, report.state_hash), (50, played[50]));
}

#[test]
fn a_scene_file_that_is_edited_reloads_once_the_game_is_live_and_history_is_written_from_there() {
    let ((folder, file), rig) = (scratch("game.toml"), game(Scene::new()));
    let edit =
        |seed: u32| std::fs::write(&file, format!("seed = {seed}\nsystems = {{ a = {{}}, input = {{}} }}")).unwrap();
    edit(1);
    let rig = Rig { scene: Scene::file(&file), ..rig };
    let mut engine = rig.builder().history(8).hot_reload().build().unwrap();
    run(&mut engine, 20);
    engine.request(Request::Seek(10)).unwrap();
    edit(222);
    engine.request(Request::Reload).unwrap();
    run(&mut engine, 10);
    assert_eq!(engine.clock(), 20);
    run(&mut engine, 5);
    let path = folder.path().join("history.recording");
    engine.request(Request::WriteHistory(path.clone())).unwrap();
    let replayed = replay(&rig, &path);
    assert_eq!((engine.clock(), replayed.len(), replayed[5]), (5, 6, engine.state_hash()));
}
