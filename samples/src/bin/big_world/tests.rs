//! Walks through the hall and the museum, with the keys that a player would press.

use std::collections::BTreeSet;
use std::path::Path;

use purlin::prelude::*;
use purlin::{Key, WindowEvent};
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{Click, Position};
use purlin_streamer::{Bake, Layout};

use crate::{hall, museum, player, registry, shooting, visit};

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

/// A game in a world that has only what `build` adds.
fn game(folder: &Path, scene: Scene, build: impl Fn(&mut Bake) -> Result<()>) -> Engine {
    let mut bake = Bake::new("square", Layout::default()).unwrap();
    build(&mut bake).unwrap();
    bake.write(folder, |_| ()).unwrap();
    let scene = scene
        .set("streamer.world", folder)
        .set("streamer.cache_dir", folder.join("cache"))
        .set("streamer.save", folder.join("changes"))
        .set("streamer.wait", true);
    Engine::builder(registry()).scene(scene).headless().without("graphics").build().unwrap()
}

fn in_the_car() -> Scene {
    player::cast(samples::scene("big_world.toml"), DVec3::Z * 400.0, true)
}

fn stat(engine: &mut Engine, name: &str) -> f64 {
    engine.report().systems["streamer"].stats.get(name).unwrap()
}

#[test]
fn the_visit_goes_through_every_storey_within_a_tenth_of_the_museum_and_reads_under_a_third_of_it() {
    let folder = tempfile::tempdir().unwrap();
    let scene = visit::cast(samples::scene("big_world.toml")).set("streamer.ram_mb", 3);
    let (mut engine, mut storeys) = (game(folder.path(), scene, |bake| museum::build(16.0, bake)), BTreeSet::new());
    while engine.is_running() {
        assert!(engine.clock() < 12_000, "it is stuck at {:?}", engine.get::<Position>("player"));
        engine.step().unwrap();
        let place = engine.get::<Position>("player").unwrap().0.as_vec3();
        storeys.extend((place.z == place.z.clamp(-23.0, -22.0)).then_some((place.y / museum::HEIGHT) as u32));
    }
    let [world, read, detail] = ["world_bytes", "source_bytes_read", "detail"].map(|name| stat(&mut engine, name));
    assert!(world > 30e6 && read < world / 3.0 && detail == 1.0, "{read} of {world} at {detail}");
    assert_eq!((storeys.len(), engine.warnings()), (museum::STOREYS, vec![]));
}

#[test]
fn the_museum_is_entered_from_the_street_and_a_shot_at_its_target_is_kept_until_a_new_game() {
    let folder = tempfile::tempdir().unwrap();
    let start = || game(folder.path(), in_the_car(), |bake| museum::build(4.0, bake).and(shooting::build(bake)));
    let mut engine = start();
    hold(&mut engine, Key::B, |place| place.distance(museum::DOORSTEP) < 0.5);
    let origin = shooting::TARGET + DVec3::new(0.0, 1.0, 5.0);
    let shot = Click { button: purlin::MouseButton::Left, origin, direction: Vec3::NEG_Z };
    engine.host(|host| host.send(ObjectId::SCENE, shot)).unwrap();
    hold(&mut engine, Key::W, |place| place.z < museum::CORRIDOR.into());
    assert_eq!((stat(&mut engine, "marks"), stat(&mut engine, "missed_frames"), engine.warnings()), (3.0, 0.0, vec![]));
    engine.finish().unwrap();

    let mut engine = start();
    assert_eq!(stat(&mut engine, "marks"), 3.0);
    engine.inject(WindowEvent::Key(Key::N, true));
    (0..3).for_each(|_| engine.step().unwrap());
    assert_eq!(stat(&mut engine, "marks"), 0.0);
}

#[test]
fn the_door_opens_the_lift_goes_up_the_tower_and_no_frame_is_missed() {
    let folder = tempfile::tempdir().unwrap();
    let mut engine = game(folder.path(), in_the_car(), hall::build);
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
