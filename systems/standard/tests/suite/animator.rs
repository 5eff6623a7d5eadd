//! Animation by the clock: blends, layers, events, attachments and root motion.

use std::path::Path;

use purlin::Trial;
use purlin_interfaces::{ClipEnded, ClipEvent, Layer, Layers, Parent, Playback, Pose, RootMotion};
use serde_json::json;

use crate::support::*;

/// `hips`, with the children `foot` and `arm`, which has `hand`. Each clip moves some of them along a line.
///
/// `walk` (1 s) and `run` (0.5 s) take the hips 1 m and 3 m along Z, and the foot 1 m along X and Y.
/// `wave` (2 s) raises the arm by 2 m and the foot by 8.
fn figure(folder: &Path) -> String {
    let line = |to: [f32; 3]| [[0.0; 3], to].concat();
    let lines = [[0., 0., 1.], [0., 0., 3.], [1., 0., 0.], [0., 1., 0.], [0., 2., 0.], [0., 8., 0.]].map(line);
    let mut accessors =
        vec![("VEC3", &SQUARE[..]), ("SCALAR", &[0., 1.]), ("SCALAR", &[0., 0.5]), ("SCALAR", &[0., 2.])];
    accessors.extend(lines.iter().map(|line| ("VEC3", &line[..])));
    let clip = |name, times: usize, tracks: [(usize, usize); 2]| {
        let target = |at: usize| json!({ "sampler": at, "target": { "node": tracks[at].0, "path": "translation" } });
        json!({ "name": name, "channels": [target(0), target(1)], "samplers": tracks.map(|it| json!({ "input": times, "output": it.1 })) })
    };
    let json = json!({
        "scenes": [{ "nodes": [0] }], "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 } }] }],
        "nodes": [{ "name": "hips", "children": [1, 2], "mesh": 0 }, { "name": "foot" }, { "name": "arm", "children": [3] }, { "name": "hand", "translation": [1, 0, 0] }],
        "animations": [clip("walk", 1, [(0, 4), (1, 6)]), clip("run", 2, [(0, 5), (1, 7)]), clip("wave", 3, [(2, 8), (1, 9)])],
    });
    quoted(&gltf(folder, "figure", &accessors, json))
}

fn scene(folder: &Path, keys: &str) -> String {
    let animator = format!("model = {}, attach = {{ foot = 'shoe', hand = 'sword' }}, {keys}", figure(folder));
    format!("[[objects]]\nname = 'a'\nanimator = {{ {animator} }}\nchildren = {{ shoe = {{}}, sword = {{}} }}\n")
}

fn trial(keys: &str) -> Trial {
    let folder = tempfile::tempdir().unwrap();
    Trial::of(engine(&scene(folder.path(), keys)))
}

const IN_PLACE: &str = "root_motion = 'hips'";

#[test]
fn clips_in_a_blend_keep_step_and_count_by_their_weights() {
    for haste in [0.0, 0.25, 0.5, 1.0] {
        let mut trial = trial(IN_PLACE);
        trial.post("a", Layers(vec![Layer::blend([("walk", 3.0 - 3.0 * haste), ("run", 3.0 * haste)]).fading(0.0)]));
        let (haste, shoe) = (f64::from(haste), position(trial.run(24), "a/shoe"));
        let length = 1.0 - haste / 2.0;
        assert_near(shoe * length / 0.4, [1.0 - haste, haste, 0.0], 1e-4);
        assert_near(trial.get::<RootMotion>("a").unwrap().0, [0.0, 0.0, (1.0 + 2.0 * haste) / length], 1e-3);
    }
}

#[test]
fn a_layer_moves_only_what_its_mask_and_its_clip_cover() {
    for (layer, shoe, sword) in [
        (Layer::of("wave").masked("arm"), [0.5, 0.0, 0.5], [1.0, 0.5, 0.5]),
        (Layer::of("wave").masked("arm").weighted(0.5), [0.5, 0.0, 0.5], [1.0, 0.25, 0.5]),
        (Layer::of("wave"), [0.0, 2.0, 0.5], [1.0, 0.5, 0.5]),
    ] {
        let mut trial = trial("");
        trial.post("a", Layers(vec![Layer::of("walk").fading(0.0), layer])).run(30);
        assert_near(position(&trial, "a/shoe"), shoe, 1e-4);
        assert_near(position(&trial, "a/sword"), sword, 1e-4);
    }
}

#[test]
fn a_fade_that_is_interrupted_never_jumps_and_never_shows_the_rest_pose() {
    // Backwards and all but still, each clip has the foot at its end.
    let held = |clip| Layers(vec![Layer::of(clip).at_speed(-1e-6).fading(0.5)]);
    for every in [1, 7, 20, 45] {
        let mut trial = trial(IN_PLACE);
        let mut before = position(trial.post("a", held("walk")).run(40), "a/shoe");
        for clock in 0..150 {
            let shoe = position(trial.post("a", held(["walk", "run"][clock / every % 2])).run(1), "a/shoe");
            assert!((shoe.x + shoe.y - 1.0).abs() < 0.03 && shoe.distance(before) < 0.06, "{before} to {shoe}");
            before = shoe;
        }
    }
}

#[test]
fn each_event_comes_once_a_lap_and_in_order_at_any_speed_and_rate() {
    let events = "events = [{ clip = 'walk', time = 0.7, name = 'c' }, { clip = 'walk', time = 0, name = 'a' }, { clip = 'walk', time = 0.25, name = 'b' }, { clip = 'run', time = 0.1, name = 'x' }]";
    let folder = tempfile::tempdir().unwrap();
    for (hz, speed) in [(60, 1.0), (4, 1.0), (7, 0.5), (60, 150.0), (240, 3.0), (60, -1.0), (4, -10.0)] {
        let mut trial = Trial::of(engine(&format!("scheduler.clock_hz = {hz}\n{}", scene(folder.path(), events))));
        trial.post("a", Layers(vec![Layer::blend([("walk", 1.0), ("run", 0.0)]).at_speed(speed)]));
        let clocks = (hz as f32 * 5.0 / speed.abs()).round() as u64;
        let heard: String = trial.run(clocks).sent::<ClipEvent>("animator").into_iter().map(|it| it.1.name).collect();
        // The last is on the very end of the run.
        let expected = if speed > 0.0 { "abc".repeat(5) + "a" } else { "cba".repeat(5) };
        assert!(expected.starts_with(&heard) && heard.len() + 1 >= expected.len(), "{heard} at {hz} Hz and {speed}");
    }
}

#[test]
fn a_layer_that_plays_once_says_so_fades_out_and_plays_again_with_another_take() {
    let mut trial = trial("events = [{ clip = 'wave', time = 2, name = 'top' }]");
    for take in 0..2 {
        trial.post("a", Layers(vec![Layer::of("walk").at_speed(0.0), Layer::of("wave").once().take(take)])).run(200);
        assert_eq!(trial.sent("animator"), [("a".into(), ClipEvent::new("top", "wave"))]);
        assert_eq!(trial.sent("animator"), [("a".into(), ClipEnded("wave".into()))]);
        assert_near(position(&trial, "a/sword"), [1.0, 0.0, 0.0], 1e-5);
    }
    trial.host(|host| host.clear::<Layers>("a".into())).unwrap();
    assert_near(position(trial.post("a", Playback::of("wave").once()).run(200), "a/sword"), [1.0, 2.0, 0.0], 1e-5);
}

#[test]
fn root_motion_is_steady_across_laps_and_follows_the_fit_and_the_objects_turn() {
    let (folder, keys) = (
        tempfile::tempdir().unwrap(),
        "root_motion = 'hips', clip = 'run', size = [2, 2, 2], rotation = [0, 180, 0], offset = [0, -1, 0]",
    );
    let mut trial = Trial::of(engine(&(scene(folder.path(), keys) + "geometry.rotation = [0, 90, 0]")));
    assert_near(position(trial.run(1), "a/sword"), [0.0, -1.0, 2.0], 1e-4);
    for _ in 0..100 {
        assert_near(trial.run(1).get::<RootMotion>("a").unwrap().0, [-12.0, 0.0, 0.0], 1e-2);
        assert_near(position(&trial, "a/sword"), [0.0, -1.0, 2.0], 1e-4);
    }
}

#[test]
fn the_pose_that_is_drawn_has_the_hand_where_gameplay_has_it_and_what_is_dropped_stays() {
    let mut trial = trial("clip = 'wave'");
    for _ in 0..50 {
        let sword = position(trial.run(1), "a/sword");
        let drawn = trial.run(1).get::<Pose>("a").unwrap().0.transforms[2].translation;
        assert_near(drawn.as_dvec3(), sword.into(), 1e-4);
    }
    trial.host(|host| host.clear::<Parent>("a/sword".into())).unwrap();
    assert_eq!(position(trial.run(2), "a/sword"), position(trial.run(30), "a/sword"));
}

/// Asks for other layers now and then.
struct Director;

impl System for Director {
    const NAME: &str = "director";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Layers>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (haste, take) = (task.rng().range(0.0..1.0), task.clock() / 25);
        let layers = [Layer::blend([("walk", 1.0), ("run", haste)]), Layer::of("wave").at_speed(8.0).once().take(take)];
        task.post("a".into(), Layers(layers[..1 + usize::from(take % 3 > 0)].into()));
        Ok(())
    }
}

#[test]
fn it_is_exact() {
    let folder = tempfile::tempdir().unwrap();
    let scene = scene(folder.path(), "root_motion = 'hips', events = [{ clip = 'walk', time = 0.3, name = 'step' }]");
    let scene = format!("[systems.director]\n{scene}");
    assert_exact(|| engine_for(purlin_standard::registry().system::<Director>(), &scene).clocks(200));
}

#[test]
fn names_that_the_model_lacks_are_reported_with_those_that_it_has() {
    let folder = tempfile::tempdir().unwrap();
    for (keys, words) in [
        ("clip = 'jog'", ["no clip `jog`", "`walk`, `run`, `wave`"]),
        ("root_motion = 'pelvis'", ["no node `pelvis`", "`hips`, `arm`"]),
        ("events = [{ clip = 'run', time = 3, name = 'late' }]", ["`late` is at 3 s", "0.5 s"]),
    ] {
        assert_says(engine(&scene(folder.path(), keys)).check().unwrap().concat(), &words);
    }
    let mut trial = trial("");
    trial.post("a", Layers(vec![Layer::of("walk").masked("tail")])).run(5);
    assert_says(trial.warnings().concat(), &["object `a`", "no node `tail`"]);
}
