//! A walk through the hall, with the keys that a player would press.

use purlin::prelude::*;
use purlin::{Key, WindowEvent};
use purlin_interfaces::Position;
use purlin_interfaces::glam::DVec3;
use purlin_streamer::{Bake, Layout};

use crate::{hall, player, registry};

/// Holds a key until the player is at a place.
#[track_caller]
fn hold(engine: &mut Engine, key: Key, until: impl Fn(DVec3) -> bool) {
    let place = |engine: &Engine| engine.get::<Position>(ObjectId::named("player")).unwrap().0;
    engine.inject(WindowEvent::Key(key, true));
    let has_come = (0..2000).any(|_| {
        engine.step().unwrap();
        until(place(engine))
    });
    assert!(has_come, "with {key:?} the player stays at {}", place(engine));
    engine.inject(WindowEvent::Key(key, false));
}

#[test]
fn the_door_opens_the_lift_goes_up_the_tower_and_no_frame_is_missed() {
    let folder = tempfile::tempdir().unwrap();
    let mut bake = Bake::new("hall", Layout::default()).unwrap();
    hall::build(&mut bake).unwrap();
    bake.write(folder.path(), |_| ()).unwrap();
    let scene = player::cast(samples::scene("big_world.toml"), DVec3::Z * 400.0, true)
        .set("streamer.world", folder.path())
        .set("streamer.cache_dir", folder.path().join("cache"))
        .set("streamer.save", folder.path().join("changes"))
        .set("streamer.wait", true);
    let mut engine = Engine::builder(registry()).scene(scene).headless().without("graphics").build().unwrap();

    hold(&mut engine, Key::H, |place| place.distance(hall::DOORSTEP) < 0.5);
    hold(&mut engine, Key::W, |place| place.z < -6.8);
    hold(&mut engine, Key::X, |place| place.y > hall::LOOKOUT.y - 0.2);
    hold(&mut engine, Key::S, |place| place.z > -3.0 && place.y > hall::LOOKOUT.y - 0.2);
    hold(&mut engine, Key::H, |place| place.distance(hall::DOORSTEP) < 0.5);
    hold(&mut engine, Key::T, |place| place.distance(hall::LOOKOUT) < 0.5);
    let report = engine.report();
    assert_eq!((report.systems["streamer"].stats.get("missed_frames"), engine.warnings()), (Some(0.0), vec![]));
}

#[test]
fn the_car_drives_on_its_wheels_turns_and_stops_and_they_go_when_the_player_gets_out() {
    let scene = player::cast(samples::scene("big_world.toml"), DVec3::ZERO, false);
    let mut engine = Engine::builder(registry()).scene(scene).headless().without("graphics").build().unwrap();
    let place = |engine: &Engine, name| engine.get::<Position>(ObjectId::named(name)).map(|position| position.0);
    hold(&mut engine, Key::W, |place| place.z < -60.0);
    engine.inject(WindowEvent::Key(Key::W, true));
    hold(&mut engine, Key::D, |place| place.x > 20.0);
    engine.inject(WindowEvent::Key(Key::W, false));
    let stops = [300, 30].map(|clocks| {
        (0..clocks).for_each(|_| engine.step().unwrap());
        place(&engine, "player").unwrap()
    });
    assert!(
        stops[0].distance(stops[1]) < 0.01 && (place(&engine, "wheel 0").unwrap().y - 0.38).abs() < 0.01,
        "{stops:?}"
    );

    hold(&mut engine, Key::Tab, |place| place.y > 0.9);
    assert_eq!((place(&engine, "wheel 0"), engine.warnings()), (None, vec![]));
}
