//! Recordings and saves.

use std::collections::HashSet;
use std::path::Path;

use purlin::{Key, WindowEvent};

use crate::rig::*;

/// Input feeds `a`, `a` feeds the slow `b`, and `b` creates objects. Changing what it does breaks the
/// frozen fixtures.
fn game() -> Rig {
    Rig::on(Scene::new().seed(3).set("level", 1).object(ObjectDef::named("x").with("a").value(Number(0.0))))
        .script::<INPUT>(
            |setup| setup.sends::<Ping>(),
            |task, _| {
                for event in &task.frame().unwrap().events {
                    if *event == WindowEvent::Key(Key::R, true) {
                        task.request(Request::Restart)
                    } else {
                        task.send(SCENE, Ping(task.frame().unwrap().number))
                    }
                }
            },
        )
        .script::<0>(
            |setup| setup.receives::<Ping>().posts::<Number>(),
            |task, memory| {
                memory.sum += task.events::<Ping>().map(|(_, ping)| ping.0).sum::<u64>() + u64::from(memory.volume);
                let sum = memory.sum as f64;
                task.each::<&Number>().par_for_each(|_, number, item| {
                    let luck = item.rng().below(100) as f64;
                    item.post(item.id(), Number(number.0 + sum + luck));
                });
            },
        )
        .script::<1>(
            |setup| setup.reads::<Number>().sends::<Ping>().every(4),
            |task, _| {
                let total: f64 = task.iter::<&Number>().map(|(_, number)| number.0).sum();
                task.create(ObjectDef::new().with("a").value(Number(total % 7.0)));
                task.send(SCENE, Ping(task.clock()));
            },
        )
}

/// Plays for 100 clocks, with input, an edit and a restart.
fn play(mut engine: Engine) -> u64 {
    for frame in 0..100 {
        match frame {
            20 => engine.inject(WindowEvent::Key(Key::R, true)),
            30 => engine.host(|host| host.set("a.volume", 2)).unwrap(),
            _ if frame % 7 == 0 => engine.inject(WindowEvent::Wheel(1.0)),
            _ => {}
        }
        engine.step().unwrap();
        std::thread::yield_now();
    }
    engine.finish().unwrap().state_hash
}

#[test]
fn a_replay_gives_the_recorded_hashes_at_any_rate_and_ignores_live_input() {
    let (rig, (_folder, path)) = (game(), scratch("run"));
    let elastic = || rig.builder().set("b.lag", "elastic");
    for recorded_in in MODES {
        let hash = play(elastic().mode(recorded_in).record(&path).build().unwrap());
        for (mode, threads, millis) in [(Mode::FreeStep, 1, 4), (Mode::FreeStep, 8, 70), (Mode::LockStep, 3, 33)] {
            let mut engine = elastic().mode(mode).threads(threads).replay(&path).build().unwrap();
            while engine.is_running() {
                engine.inject(WindowEvent::Key(Key::R, true));
                engine.inject(WindowEvent::Wheel(1.0));
                engine.frame(Time::from_millis(millis)).unwrap();
            }
            let report = engine.finish().unwrap();
            assert_eq!((report.clocks, report.state_hash), (100, hash));
        }
        assert_eq!(elastic().without("input").replay(&path).headless().run().unwrap().state_hash, hash);
    }
}

#[test]
fn a_replay_of_other_settings_is_refused_with_the_difference() {
    let (rig, (_folder, path)) = (game(), scratch("run"));
    play(rig.builder().record(&path).build().unwrap());
    let error = rig.builder().seed(4).set("level", "2").set("b.every", "5").replay(&path).build().unwrap_err();
    assert_says(
        error,
        &[
            "`seed` was 3 and is now 4",
            "`variables.level` was 1 and is now 2",
            "`systems.b.every` was not set and is now 5",
        ],
    );
}

#[test]
fn a_divergence_names_the_clock_the_type_and_the_system() {
    let (_folder, path) = scratch("run");
    let rig = Rig::new()
        .script::<0>(|setup| setup.posts::<Number>(), |task, _| task.post(SCENE, Number(task.clock() as f64)))
        .script::<1>(
            |setup| setup.sends::<Ping>(),
            |task, _| {
                (0..if task.clock() < 7 { 1 } else { 64 })
                    .collect::<HashSet<u64>>()
                    .into_iter()
                    .for_each(|item| task.send(SCENE, Ping(item)))
            },
        );
    rig.builder().record(&path).clocks(20).headless().run().unwrap();
    let error = rig.builder().threads(1).replay(&path).headless().run().unwrap_err();
    assert_says(&error, &["diverges at clock 7", "`ping` differs; it was posted by `b`"]);
    assert!(error.kind() == purlin::ErrorKind::Diverged && !error.to_string().contains("`number`"));
}

#[test]
fn a_recording_cut_short_plays_to_its_end_and_any_other_damage_is_refused() {
    let (rig, (_folder, path)) = (game(), scratch("run"));
    let mut engine = rig.builder().record(&path).build().unwrap();
    let lengths: Vec<usize> =
        (0..4).map(|_| engine.step().map(|()| std::fs::read(&path).unwrap().len()).unwrap()).collect();
    let whole = std::fs::read(&path).unwrap();
    let replay = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        rig.builder().threads(1).replay(&path).headless().run()
    };
    for cut in lengths[0]..=whole.len() {
        assert_eq!(
            replay(&whole[..cut]).unwrap().clocks,
            lengths.iter().filter(|&&length| length <= cut).count() as u64
        );
    }
    for at in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x10;
        assert_says(replay(&damaged).unwrap_err(), &["cannot replay"]);
    }
}

#[test]
fn a_recording_of_a_run_that_failed_replays_into_the_same_failure() {
    let (_folder, path) = scratch("run");
    let rig = Rig::new()
        .script::<0>(|setup| setup.receives::<Ping>(), |task, _| assert!(task.events::<Ping>().count() == 0, "a ping"));
    let mut engine = rig.builder().record(&path).build().unwrap();
    run(&mut engine, 3);
    engine.host(|host| host.send(SCENE, Ping(0))).unwrap();
    assert_eq!(
        engine.step().unwrap_err().to_string(),
        rig.builder().replay(&path).headless().run().unwrap_err().to_string()
    );
}

#[test]
fn a_replay_needs_no_save_file_ignores_the_games_own_pauses_and_ends_in_the_same_scene() {
    let ((_folder, path), (_other, save)) = (scratch("run"), scratch("quick.save"));
    let rig = game().script::<2>(
        |setup| setup,
        |task, _| {
            if task.clock() == 2 {
                task.request(Request::Pause);
            }
        },
    );
    let mut engine = rig.builder().record(&path).build().unwrap();
    for request in [
        Request::Resume,
        Request::Save(save.clone()),
        Request::Load(save.clone()),
        Request::Save(save),
        Request::Restart,
    ] {
        run(&mut engine, 5);
        engine.request(request).unwrap();
    }
    let live = engine.finish().unwrap();
    let replayed = rig.builder().replay(&path).headless().run().unwrap();
    assert_eq!((replayed.clocks, replayed.state_hash), (23, live.state_hash));
}

#[test]
fn a_load_takes_the_cadence_of_the_scene_unless_the_saved_run_edited_it() {
    let (rig, (_folder, path)) = (game(), scratch("game.save"));
    for (edit, updates) in [(None, 12), (Some(8), 3)] {
        let mut engine = rig.builder().save(&path).build().unwrap();
        engine.host(|host| edit.map(|every| host.set("b.every", every))).unwrap();
        run(&mut engine, 8);
        engine.finish().unwrap();
        let report = rig.builder().set("b.every", "2").load(&path).clocks(24).headless().run().unwrap();
        assert_eq!(report.systems["b"].updates, updates);
    }
}

#[test]
fn a_save_at_any_clock_goes_on_as_if_nothing_had_happened() {
    let (rig, (_folder, path)) = (game(), scratch("game.save"));
    let whole = rig.builder().clocks(24).headless().run().unwrap().state_hash;
    for (mode, clocks) in MODES.into_iter().flat_map(|mode| (0..9).map(move |clocks| (mode, clocks))) {
        rig.builder().mode(mode).clocks(clocks).save(&path).headless().run().unwrap();
        assert_eq!(
            rig.builder().mode(mode).seed(99).load(&path).clocks(24 - clocks).headless().run().unwrap().state_hash,
            whole
        );
    }
}

#[test]
fn a_damaged_save_is_refused_and_the_running_scene_goes_on() {
    let (rig, (_folder, path)) = (game(), scratch("game.save"));
    let mut engine = rig.build();
    run(&mut engine, 5);
    engine.request(Request::Save(path.clone())).unwrap();
    let whole = std::fs::read(&path).unwrap();
    let (mut flipped, mut newer) = (whole.clone(), whole.clone());
    (flipped[whole.len() / 2], newer[8]) = (!whole[whole.len() / 2], 3);
    for (bytes, why) in [
        (&whole[..whole.len() - 1], "cut short"),
        (&flipped, "damaged"),
        (&newer, "version 3"),
        (b"format = 1", "not a Purlin save"),
    ] {
        std::fs::write(&path, bytes).unwrap();
        assert_says(engine.request(Request::Load(path.clone())).unwrap_err(), &["game.save", why]);
    }
    run(&mut engine, 1);
    assert_eq!(engine.clock(), 6);
}

struct Forgetful(#[expect(dead_code, reason = "state that a save would lose")] u32);

impl System for Forgetful {
    const NAME: &str = "forgetful";
    type Object = ();

    fn start(_: &mut Setup) -> Result<Self> {
        Ok(Self(0))
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_system_that_cannot_save_is_named_and_the_old_save_stays() {
    let (_folder, path) = scratch("game.save");
    std::fs::write(&path, "old").unwrap();
    let builder = Engine::builder(Registry::new().system::<Forgetful>()).scene(Scene::new().with("forgetful"));
    assert_says(builder.save(&path).clocks(1).headless().run().unwrap_err(), &["system `forgetful` cannot be saved"]);
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    let describe = || Engine::builder(Registry::new().system::<Forgetful>()).scene(Scene::new().with("forgetful"));
    assert_eq!(purlin::verify_saves(|| describe().clocks(20)).unwrap(), [0; 0]);
}

/// The fixtures were written by the release that introduced each version, and never change.
#[test]
fn the_frozen_recording_and_save_of_each_version_still_open() {
    let (rig, fixtures) = (game(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures"));
    let (recorded, whole) = (play(rig.build()), rig.builder().clocks(24).headless().run().unwrap().state_hash);
    for version in [1, 2] {
        let [recording, save] = ["recording", "save"].map(|kind| fixtures.join(format!("v{version}.{kind}")));
        assert_eq!(purlin::recording_facts(&recording).unwrap()[0], ("format", version));
        assert_eq!(rig.builder().replay(recording).headless().run().unwrap().state_hash, recorded);
        assert_eq!(rig.builder().load(save).clocks(14).headless().run().unwrap().state_hash, whole);
    }
}

#[test]
fn a_recording_from_another_build_plays_to_its_end_and_says_why_it_diverges() {
    let (old, (_folder, new)) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1.recording"), scratch("run"));
    play(game().builder().record(&new).build().unwrap());
    let build_of = |path| {
        let facts = purlin::recording_facts(path).unwrap();
        ["behaviour", "portable"].map(|name| facts.iter().find(|(known, _)| *known == name).unwrap().1)
    };
    assert_eq!([build_of(&old), build_of(&new)], [[1, 0], [2, cfg!(feature = "portable").into()]]);

    // What a release that gives another result would do.
    let changed = || {
        game().script::<0>(
            |setup| setup.receives::<Ping>().posts::<Number>(),
            |task, _| task.par_update(|_, number: &Number| Number(number.0 - 1.0)),
        )
    };
    let mut engine = changed().builder().replay(&old).build().unwrap();
    while engine.is_running() {
        engine.step().unwrap();
    }
    let [warning] = &engine.warnings()[..] else { panic!("{:?}", engine.warnings()) };
    assert_says(warning, &["diverges at clock 0", "behaviour 1, and this one has 2"]);
    assert_eq!(warning.contains("`portable` feature off"), cfg!(feature = "portable"));
    assert_eq!(engine.finish().unwrap().clocks, 100);
    assert_says(changed().builder().replay(&new).headless().run().unwrap_err(), &["diverges at clock 0", "`number`"]);
}

/// Fuzzing found that such a clock overflowed the game time.
#[test]
fn a_save_at_an_impossible_clock_is_refused() {
    let ((_folder, path), whole) = (scratch("game.save"), include_bytes!("../fixtures/v1.save"));
    let mut body = lz4_flex::decompress_size_prepended(&whole[16..]).unwrap();
    let at = body.windows(7).position(|found| found == b"\xA5clock\x0A").unwrap() + 6;
    body.splice(at..=at, [&[0xCF][..], &(u64::MAX / 2).to_be_bytes()].concat());
    let packed = lz4_flex::compress_prepend_size(&body);
    std::fs::write(&path, [&whole[..12], &crc32fast::hash(&packed).to_le_bytes(), &packed].concat()).unwrap();
    assert_says(game().builder().load(&path).build().unwrap_err(), &["game.save", "damaged"]);
}
