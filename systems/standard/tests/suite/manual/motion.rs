//! The keys of animation and particles, and how both keep to game time.

use serde_json::json;

use super::defaults::assert_defaults;
use crate::yard::*;

/// A model whose first clip moves its node 4 m along X in 2 s, and whose second does so along Y.
fn mover(folder: &tempfile::TempDir) -> String {
    let clip = |output| json!({ "channels": [{ "sampler": 0, "target": { "node": 0, "path": "translation" } }], "samplers": [{ "input": 0, "output": output }] });
    let keys: [(&str, &[f32]); 3] =
        [("SCALAR", &[0., 2.]), ("VEC3", &[0., 0., 0., 4., 0., 0.]), ("VEC3", &[0., 0., 0., 0., 4., 0.])];
    quoted(&gltf(folder.path(), "mover", &keys, json!({ "nodes": [{}], "animations": [clip(1), clip(2)] })))
}

fn animated(model: &str, keys: &str) -> Trial {
    yard(&[&format!("[[objects]]\nname = 'it'\n[objects.animation]\nmodel = {model}\n{keys}")])
}

/// To a tenth of a metre.
fn node(trial: &Trial) -> [f32; 2] {
    let place = value::<Pose>(trial, "it").0.transforms[0].translation;
    [place.x, place.y].map(|metres| (metres * 10.0).round() / 10.0)
}

#[test]
fn a_clip_is_chosen_by_its_number_and_has_its_speed_and_start_and_loops_unless_told_not_to() {
    let folder = tempfile::tempdir().unwrap();
    let model = mover(&folder);
    let after = |keys| {
        let mut trial = animated(&model, keys);
        (node(trial.run(151)), trial.sent::<ClipEnded>("animation").len())
    };
    assert_eq!(
        ["", "clip = '1'", "speed = 0.5", "start = 0.75", "looping = false"].map(after),
        [([1.0, 0.0], 0), ([0.0, 1.0], 0), ([2.5, 0.0], 0), ([2.5, 0.0], 0), ([4.0, 0.0], 1)]
    );
}

#[test]
#[ignore = "needs a GPU adapter"]
fn the_clips_are_those_of_the_model_that_graphics_says_it_draws() {
    let folder = tempfile::tempdir().unwrap();
    let scene =
        format!("[[objects]]\nname = 'it'\ngeometry = {{}}\nanimation = {{}}\ngraphics.model = {}", mover(&folder));
    let mut trial = Trial::of(engine(&scene).size(32, 32));
    assert_eq!(node(trial.run(31)), [1.0, 0.0]);
    assert_says(value::<Depicts>(&trial, "it").0, &["mover.gltf"]);
}

/// A clock system that asks for poses.
struct Peeker;

impl System for Peeker {
    const NAME: &str = "peeker";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Pose>();
        Ok(Self)
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn the_simulation_cannot_see_a_pose() {
    let builder = engine_for(purlin_standard::registry().system::<Peeker>(), "[systems.peeker]\n[systems.animation]");
    assert_says(builder.build().unwrap_err(), &["peeker", "view"]);
}

#[test]
fn clips_and_particles_slow_and_pause_with_the_game() {
    let folder = tempfile::tempdir().unwrap();
    let mut trial = animated(&mover(&folder), "[objects.geometry]\n[objects.particles]\nrate = 20\nlife = 9");
    let mut after_a_second = |request| {
        trial.request(request).unwrap();
        (0..100).for_each(|_| trial.frame(Time::from_millis(10)).unwrap());
        (node(&trial)[0], stat(&mut trial, "particles", "emitted"), sprites(&trial))
    };
    let (slow, paused) = (after_a_second(Request::Speed(0.5)), after_a_second(Request::Pause));
    assert!((slow.0 - 1.0).abs() < 0.15 && (9.0..=10.0).contains(&slow.1), "{slow:?}");
    assert!(paused.0 - slow.0 < 0.15 && paused.1 - slow.1 <= 1.0, "{paused:?}");
    assert_eq!(after_a_second(Request::Pause), paused);
}

fn sprites(trial: &Trial) -> Vec<Sprite> {
    trial.get::<Sprites>(ObjectId::SCENE).map_or(Vec::new(), |sprites| sprites.0.to_vec())
}

fn burst(keys: &str, count: u32) -> Trial {
    let mut trial = yard(&["[[objects]]\nname = 'it'\ngeometry = {}\n[objects.particles]\n", keys]);
    trial.send("it", Burst::new(count, None));
    trial
}

#[test]
fn particles_have_their_defaults() {
    let rows = [
        ["kind", "'dust'", "'fire'"],
        ["rate", "0", "9"],
        ["on_impact", "0", "0.1"],
        ["size", "1", "1.1"],
        ["speed", "1", "1.1"],
        ["life", "1", "1.1"],
        ["color", "[1, 1, 1]", "[1, 1, 0.9]"],
    ];
    let impact = Impact::new(ObjectId::SCENE, DVec3::ZERO, 50.0);
    assert_defaults(&rows, |keys| sprites(burst(keys, 5).send("it", impact).run(20)));
    assert_eq!([49_999, 60_000].map(|count| sprites(burst("", count).run(3)).len()), [49_999, 50_000]);
}

#[test]
fn size_speed_life_and_color_are_factors_on_what_a_kind_does() {
    let first = |keys| sprites(burst(keys, 1).run(5))[0];
    let (plain, changed) = (first(""), first("size = 2\nspeed = 3\ncolor = [0.5, 1, 0]"));
    let [red, green, _, alpha] = plain.color;
    assert_eq!((changed.radius, changed.color), (2.0 * plain.radius, [red / 2.0, green, 0.0, alpha]));
    assert!((changed.position - 3.0 * plain.position).with_y(0.0).length() < 1e-5 && plain.position.x != 0.0);

    let life = |keys| {
        let mut trial = burst(keys, 1);
        trial.run(2);
        (0..999).take_while(|_| !sprites(trial.run(1)).is_empty()).count()
    };
    let (short, long) = (life(""), life("life = 3"));
    assert!(short > 30 && long.abs_diff(3 * short) < 8, "{short} {long}");
}
