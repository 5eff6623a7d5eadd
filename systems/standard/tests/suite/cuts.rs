//! A save is exact on every clock. `PURLIN_CUT_GAMES` makes a longer run.

use purlin_interfaces::Actions;

use crate::random_game::RandomGame;
use crate::support::*;

/// A run is cut before each of the first frames, and compared after all of them.
const CUT_FRAMES: u64 = 70;
const FRAMES: u64 = 130;

/// What the host does before a frame. A save comes between the two.
fn meddle(engine: &mut Engine, frame: u64) {
    if frame % 9 == 4 && engine.status().current_scene == "main" {
        let mut actions = Actions::default();
        actions.set(0, "jump", frame as f32);
        engine.host(|host| host.post(ObjectId::SCENE, actions)).unwrap();
    }
}

fn play_on(mut engine: Engine, from: u64) -> (u64, u64) {
    for frame in from..FRAMES {
        engine.step().unwrap();
        meddle(&mut engine, frame + 1);
    }
    (engine.clock(), engine.state_hash())
}

#[test]
fn a_random_game_that_is_cut_at_any_clock_goes_on_as_the_uncut_one() {
    for seed in 0..std::env::var("PURLIN_CUT_GAMES").map_or(8, |games| games.parse().unwrap()) {
        let game = RandomGame::new(seed);
        let (path, mode) = (game.folder.path().join("cut.save"), [Mode::LockStep, Mode::FreeStep][seed as usize % 2]);
        let uncut = play_on(game.builder().build().unwrap(), 0);
        let mut saving = game.builder().mode(mode).build().unwrap();
        for cut in 0..CUT_FRAMES {
            saving.request(Request::Save(path.clone())).unwrap();
            let loaded =
                game.builder().load(&path).build().unwrap_or_else(|error| panic!("game {seed}, frame {cut}: {error}"));
            assert_eq!(play_on(loaded, cut), uncut, "game {seed}, cut before frame {cut}");
            saving.step().unwrap();
            meddle(&mut saving, cut + 1);
        }
        assert_eq!(play_on(saving, CUT_FRAMES), uncut, "saving has changed game {seed}");
        if let Err(error) = purlin::verify_saves(|| game.builder().mode(mode).clocks(400)) {
            panic!("game {seed}: {error}");
        }
    }
}

#[test]
fn a_cut_just_as_a_joint_breaks_lets_the_same_bodies_fall_asleep() {
    let text = "objects = [
        { geometry.position = [0, -0.5, 0], physics = { body = 'fixed', size = [90, 1, 90] } },
        { name = 'post', geometry.position = [0, 0.5, 0], physics = {} },
        { geometry.position = [1.5, 0.5, 0], physics = { shape = 'ball', velocity = [4, 0, 0], joints = [{ to = 'post', break_force = 9 }] } },
    ]";
    let end = |mut engine: Engine| {
        let left = 300 - engine.clock();
        run(&mut engine, left);
        (stat(&mut engine, "physics", "awake"), engine.state_hash())
    };
    let (folder, uncut) = (tempfile::tempdir().unwrap(), end(engine(text).build().unwrap()));
    let path = folder.path().join("cut.save");
    let report = engine(text).clocks(1).save(&path).run().unwrap();
    assert_eq!((report.systems["physics"].stats.get("joints_broken"), uncut.0), (Some(1.0), 1.0));
    assert_eq!(end(engine(text).load(&path).build().unwrap()), uncut);
}
