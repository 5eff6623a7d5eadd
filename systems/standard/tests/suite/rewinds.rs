//! The standard systems under rewinds. `PURLIN_CUT_GAMES` makes a longer run.

use purlin::{Key, Rng, Trial, WindowEvent};
use purlin_interfaces::{Action, Actions, Position};

use crate::persistence::{Land, chest, walk_to};
use crate::random_game::RandomGame;
use crate::support::*;

#[test]
fn a_random_game_goes_the_same_way_from_any_clock_of_its_history() {
    const CLOCKS: usize = 200;
    for seed in 0..std::env::var("PURLIN_CUT_GAMES").map_or(8, |games| games.parse().unwrap()) {
        let (game, mode) = (RandomGame::new(seed), [Mode::LockStep, Mode::FreeStep][seed as usize % 2]);
        let play = |engine: &mut Engine| {
            let mut hashes = vec![engine.state_hash()];
            while engine.report().clocks < CLOCKS as u64 {
                engine.step().unwrap_or_else(|error| panic!("game {seed}: {error}"));
                // A scene may have changed before the clock of this frame.
                hashes.resize(engine.report().clocks as usize + 1, engine.state_hash());
            }
            hashes
        };
        let builder = || game.builder().mode(mode).monkey(seed);
        let plain = play(&mut builder().build().unwrap());
        assert_eq!(play(&mut builder().verify_rewind(1 + seed % 9).build().unwrap()), plain, "game {seed}");

        let (mut engine, mut rng) = (builder().history(256).build().unwrap(), Rng::new(seed));
        assert_eq!(play(&mut engine), plain, "game {seed}");
        for _ in 0..12 {
            let goal = rng.below(CLOCKS);
            engine.request(Request::Seek(goal as u64)).unwrap_or_else(|error| panic!("game {seed}: {error}"));
            for expected in plain[goal..CLOCKS].iter().take(1 + rng.below(40)) {
                assert_eq!(engine.state_hash(), *expected, "game {seed}, from {goal}");
                engine.step().unwrap();
            }
        }
    }
}

#[test]
fn the_monkey_works_every_action_and_axis_alike_for_one_seed() {
    let scene = "[systems.input]\nactions = { jump = ['Space'], fire = [] }\naxes = { steer = ['D', '-A'] }";
    let play = |seed| {
        let (mut trial, mut levels, mut actions) = (Trial::of(engine(scene)), Vec::new(), Vec::new());
        trial.monkey(seed);
        for _ in 0..600 {
            actions.extend(trial.run(1).sent::<Action>("input").into_iter().map(|(_, it)| (it.name, it.pressed)));
            let now: Actions = trial.get(ObjectId::SCENE).cloned().unwrap_or_default();
            let last = actions.iter().rfind(|(name, _)| name == "fire");
            assert_eq!(now.is_held(0, "fire"), last.is_some_and(|(_, pressed)| *pressed));
            levels.push(now.axis(0, "steer"));
        }
        (actions, levels)
    };
    let (actions, levels) = play(1);
    assert!(["jump", "fire"].iter().all(|name| actions.iter().filter(|it| it.0 == *name).count() > 10));
    assert!([-1.0, 0.0, 1.0].iter().all(|level| levels.contains(level)));
    assert!(play(1) == (actions.clone(), levels) && play(2).0 != actions);
}

#[test]
fn a_game_that_is_taken_over_hears_what_the_keys_hold_now() {
    let mut trial = Trial::of(engine("[systems.input.actions]\njump = ['Space']").history(8));
    let is_held =
        |trial: &Trial| trial.get::<Actions>(ObjectId::SCENE).is_some_and(|actions| actions.is_held(0, "jump"));
    trial.run(5).press(Key::Space).run(10).release(Key::Space).run(5);
    trial.request(Request::Seek(8)).unwrap();
    assert!(is_held(trial.run(2)), "the recorded input plays on");
    trial.request(Request::TakeOver).unwrap();
    assert!(!is_held(trial.run(1)));
    trial.request(Request::Seek(1)).unwrap();
    trial.inject(WindowEvent::Key(Key::Space, true));
    assert!(!is_held(trial.run(2)), "live input counts for nothing in the past");
    trial.request(Request::TakeOver).unwrap();
    assert!(is_held(trial.run(1)));
}

const DROP: &str = "[[objects]]\nphysics = { body = 'fixed', size = [40, 1, 40] }
    [[objects]]\ngeometry.position = [0, 2, 0]\nphysics = {}\naudio.impact = 'sounds/thud.wav'
    [[objects]]\nname = 'bell'\naudio = { sound = 'sounds/knock.wav', autoplay = true }
    [[objects]]\nname = 'hum'\naudio = { sound = 'sounds/knock.wav', autoplay = true, looping = true }";

#[test]
fn clocks_that_run_again_play_no_sound_twice_and_add_nothing_to_the_mix() {
    let plain = mixed(engine(DROP).clocks(90));
    assert!(plain == mixed(engine(DROP).clocks(90).verify_rewind(7)));

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mix.wav");
    let mut engine = engine(DROP).history(64).set("audio.output", &quoted(&path)).build().unwrap();
    run(&mut engine, 80);
    engine.host(|host| ["bell", "hum"].map(|name| host.remove(name.into()))).unwrap();
    run(&mut engine, 10);
    let played = stat(&mut engine, "audio", "played");
    assert!(played > 2.0);
    engine.request(Request::Seek(0)).unwrap();
    run(&mut engine, 90);
    assert_eq!(stat(&mut engine, "audio", "played"), played + 1.0, "only the loop starts again");
    engine.finish().unwrap();
    assert!(hound::WavReader::open(path).unwrap().duration() as usize <= plain.len());
}

#[test]
fn a_streamed_world_is_wound_back_with_all_that_was_away() {
    let land = Land::new(&[chest("near", 3.0), chest("doomed", 6.0), chest("far", 5003.0)].concat());
    let place = |engine: &Engine, name: &str| engine.get::<Position>(name).map(|position| position.0.z);
    let shift = |engine: &mut Engine, name: &str, x: f64, z: f64| {
        engine.host(|host| host.post(name.into(), Position(DVec3::new(x, 0.0, z)))).unwrap();
        run(engine, 2);
        engine.status().history.unwrap().clock - 1
    };
    // To each goal: what is then found near the start, and far off.
    for (goal, expected) in
        [(Some(1.0), Some(0.0), Some(0.0)), (Some(2.0), None, Some(0.0)), (Some(2.0), None, Some(7.0))]
            .into_iter()
            .enumerate()
    {
        for restarts in [false, true] {
            _ = std::fs::remove_file(land.path("changes"));
            let mut engine = land.game().history(64).build().unwrap();
            run(&mut engine, 3);
            let first = shift(&mut engine, "near", 3.0, 1.0);
            engine.host(|host| host.remove("doomed".into())).unwrap();
            shift(&mut engine, "near", 3.0, 2.0);
            walk_to(&mut engine, 5000.0);
            let goals = [first, engine.status().history.unwrap().clock - 1, shift(&mut engine, "far", 5003.0, 7.0)];
            shift(&mut engine, "far", 5003.0, 9.0);
            walk_to(&mut engine, 0.0);
            shift(&mut engine, "near", 3.0, 3.0);
            if restarts {
                engine.request(Request::Restart).unwrap();
                run(&mut engine, 5);
            }
            // Looking about changes nothing, however long it lasts.
            let (present, file) = (engine.state_hash(), std::fs::read(land.path("changes")).ok());
            engine.request(Request::Seek(0)).unwrap();
            step_until(&mut engine, |engine| !engine.status().is_in_the_past());
            assert!(engine.state_hash() == present && (restarts || std::fs::read(land.path("changes")).ok() == file));

            [Request::Seek(goals[goal]), Request::TakeOver].into_iter().for_each(|it| engine.request(it).unwrap());
            let look = |engine: &mut Engine| {
                walk_to(engine, 5000.0);
                let far = place(engine, "far");
                walk_to(engine, 0.0);
                (place(engine, "near"), place(engine, "doomed"), far)
            };
            assert_eq!((look(&mut engine), engine.warnings()), (expected, vec![]), "goal {goal}, {restarts}");
            engine.finish().unwrap();
            assert_eq!(look(&mut land.game().build().unwrap()), expected, "the file, at goal {goal}");
        }
    }
}

#[test]
fn to_look_into_a_streamed_worlds_past_loses_nothing_of_it() {
    for leaves_the_world in [false, true] {
        let land = Land::new(&chest("near", 3.0));
        let mut engine = land.game().other_scene("menu", Scene::new()).history(64).build().unwrap();
        run(&mut engine, 40);
        engine.host(|host| host.remove("near".into())).unwrap();
        run(&mut engine, 10);
        if leaves_the_world {
            engine.request(Request::Next("menu".into())).unwrap();
            run(&mut engine, 10);
        }
        [Request::Pause, Request::Seek(20)].into_iter().for_each(|request| engine.request(request).unwrap());
        run(&mut engine, 130);
        assert!(engine.find("near").is_some());
        engine.finish().unwrap();
        let mut again = land.game().build().unwrap();
        run(&mut again, 5);
        assert_eq!(again.find("near"), None, "{leaves_the_world}");
    }
}
