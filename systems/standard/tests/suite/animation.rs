//! Clips and particles.

use purlin_interfaces::{Burst, ClipEnded, Playback, Pose, Sprites};
use serde_json::json;

use crate::support::*;

/// A model whose clips `east` and `up` each move its node 4 m in 2 s.
fn mover(settings: &str) -> (Engine, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let clip = |name, output| json!({ "name": name, "channels": [{ "sampler": 0, "target": { "node": 0, "path": "translation" } }], "samplers": [{ "input": 0, "output": output }] });
    let keys: [(&str, &[f32]); 3] =
        [("SCALAR", &[0., 2.]), ("VEC3", &[0., 0., 0., 4., 0., 0.]), ("VEC3", &[0., 0., 0., 0., 4., 0.])];
    let path =
        gltf(folder.path(), "mover", &keys, json!({ "nodes": [{}], "animations": [clip("east", 1), clip("up", 2)] }));
    let scene = format!("[[objects]]\nname = 'it'\ncount = 2\nanimation = {{ model = {}{settings} }}", quoted(&path));
    (engine(&scene).receives::<ClipEnded>().build().unwrap(), folder)
}

const ONE: fn() -> ObjectId = || ObjectId::named("it-0");

/// Where the node is after so many more frames, to a tenth of a metre.
fn after(engine: &mut Engine, frames: u64, wish: Option<Playback>) -> [f32; 2] {
    if let Some(wish) = wish {
        engine.host(|host| host.post(ONE(), wish)).unwrap();
    }
    run(engine, frames);
    let place = engine.get::<Pose>(ONE()).unwrap().0.transforms[0].translation;
    [place.x, place.y].map(|metres| (metres * 10.0).round() / 10.0)
}

#[test]
fn a_clip_loops_pauses_stretches_and_reverses_on_its_own_timeline() {
    let (mut engine, _folder) = mover("");
    let east = |speed| Some(Playback::of("east").at_speed(speed));
    assert_eq!([after(&mut engine, 31, None), after(&mut engine, 119, None)], [[1.0, 0.0], [1.0, 0.0]]);
    assert_eq!(after(&mut engine, 60, east(0.0)), [1.0, 0.0]);
    assert_eq!(after(&mut engine, 62, east(0.5)), [2.0, 0.0]);
    assert_eq!(after(&mut engine, 47, east(-2.0)), [3.1, 0.0]);
    engine.request(Request::Pause).unwrap();
    assert_eq!(after(&mut engine, 2, None), after(&mut engine, 30, None));
}

#[test]
fn another_clip_fades_in_and_one_that_plays_once_says_when_it_has_ended() {
    let (mut engine, _folder) = mover(", clip = 'east', speed = 0, start = 1");
    let mut wish = Playback::of("up").once();
    wish.fade = 1.0;
    assert_eq!([after(&mut engine, 1, None), after(&mut engine, 32, Some(wish))], [[2.0, 0.0], [1.0, 0.5]]);
    assert_eq!(after(&mut engine, 200, None), [0.0, 4.0]);
    assert_eq!(engine.take_events().unwrap(), [(ONE(), ClipEnded("up".into()))]);
    assert_eq!(after(&mut engine, 3, Some(Playback::of("down"))), [0.0, 4.0]);
    assert_says(engine.warnings().concat(), &["object `it-0`", "no clip `down`", "`east`, `up`"]);
}

#[test]
fn a_crowd_with_steps_shares_its_poses() {
    let (mut engine, _folder) = mover(", steps = 2");
    assert_eq!([after(&mut engine, 10, None), after(&mut engine, 10, None)], [[0.0, 0.0], [1.0, 0.0]]);
    let [one, other] = ["it-0", "it-1"].map(|name| &engine.get::<Pose>(ObjectId::named(name)).unwrap().0);
    assert!(std::sync::Arc::ptr_eq(one, other));
}

#[test]
fn fire_rises_sparks_fall_and_dust_comes_of_impacts_and_all_die_out() {
    let heights = |emitter: &str, burst: u32, clocks: u64| {
        let scene = format!(
            "[systems.particles]\nlimit = 500\n[[objects]]\nphysics.body = 'fixed'\n[[objects]]\nname = 'it'\ngeometry.position = [0, 2, 0]\n{emitter}"
        );
        let mut engine = engine(&scene).build().unwrap();
        engine.host(|host| host.send(ObjectId::named("it"), Burst::new(burst, None))).unwrap();
        run(&mut engine, clocks);
        let heights: Vec<f64> = engine
            .get::<Sprites>(ObjectId::SCENE)
            .iter()
            .flat_map(|all| all.0.iter())
            .map(|it| it.position.y)
            .collect();
        (heights.len(), heights.iter().sum::<f64>() / heights.len() as f64)
    };
    let (fire, sparks) = (
        heights("particles = { kind = 'fire', rate = 100 }", 0, 120),
        heights("particles = { kind = 'sparks', life = 5 }", 900, 90),
    );
    assert!((60..85).contains(&fire.0) && fire.1 > 2.2 && sparks.0 == 500 && sparks.1 < 0.0, "{fire:?} {sparks:?}");
    let dust = [20, 40, 200].map(|clocks| heights("physics = {}\nparticles.on_impact = 5", 0, clocks).0);
    assert!(dust[0] == 0 && (18..30).contains(&dust[1]) && dust[2] == 0, "{dust:?}");
}
