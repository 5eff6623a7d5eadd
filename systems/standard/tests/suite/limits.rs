//! What the standard systems cannot handle is refused by name, and what they can still runs.

use purlin::Rng;
use purlin_interfaces::{Gravity, Impulse, Jump, Position, Stride, Teleport, Velocity};
use serde_json::json;

use crate::support::*;

const HULL: &str = "points = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]";

/// The object is on line 3, in a capsule's way.
fn beside_a_capsule(object: &str) -> String {
    format!("objects = [\n{{ geometry = {{}}, physics = {{ shape = 'capsule', size = [1, 2, 1] }} }},\n{{ {object} }}]")
}

#[test]
fn a_size_a_speed_or_a_mass_past_its_limit_is_refused_with_file_and_line() {
    for (object, [within, past], why) in [
        ("geometry = {}, physics = { body = 'fixed', size = [1, X, 1] }".into(), [1e19, 2e19], "largest size is 1e19"),
        (
            "geometry = {}, physics = { body = 'fixed', shape = 'ball', size = [X, X, X] }".into(),
            [1e19, 1e30],
            "largest size",
        ),
        (
            format!("geometry = {{}}, physics = {{ body = 'fixed', size = [1, X, 1], {HULL} }}"),
            [1e19, 1e20],
            "largest size",
        ),
        (
            "geometry.scale = [X, 1, 1], physics = { body = 'kinematic', size = [1e10, 1, 1] }".into(),
            [1e8, 1e10],
            "largest size",
        ),
        ("geometry = {}, physics.velocity = [0, X, 0]".into(), [1e19, 1e20], "at most 1e19 m/s"),
        ("geometry = {}, physics = { density = X, size = [100, 100, 100] }".into(), [1e30, 1e33], "its mass"),
        ("geometry = {}, physics.density = X".into(), [1e-18, 1e-20], "its mass"),
    ] {
        let scene = |number: f64| engine(&beside_a_capsule(&str::replace(&object, "X", &format!("{number:e}"))));
        scene(within).clocks(20).run().unwrap();
        assert_says(scene(past).check().unwrap_err(), &[why, "test.toml:3:"]);
        assert_says(scene(past).clocks(5).run().unwrap_err(), &[why, "test.toml:3:"]);
    }
}

#[test]
fn no_number_that_comes_at_run_time_makes_physics_panic_or_spoils_its_save() {
    let kinds = ["", "fast = true", "body = 'kinematic'", "body = 'character'", HULL, "shape = 'ball'"];
    let objects = kinds
        .iter()
        .enumerate()
        .map(|(at, kind)| format!("name = '{at}', geometry.position = [{at}, 0, 0], physics = {{ {kind} }}"));
    let (text, folder) = (beside_a_capsule(&objects.collect::<Vec<_>>().join("}, {")), tempfile::tempdir().unwrap());
    for seed in 0..150 {
        let (rng, mut game) = (&mut Rng::new(seed), engine(&text).threads(1).build().unwrap());
        for _ in 0..4 {
            let id = ObjectId::named(&rng.below(kinds.len()).to_string());
            let huge = Vec3::from([(); 3].map(|()| [0.0, 1.0, -1.0][rng.below(3)] * 10_f32.powf(rng.range(3.0..38.5))));
            let made = ObjectDef::new().set("geometry.scale", huge + 1.0).set("physics.size", [1e9; 3]);
            let meddle = |host: &mut Task<purlin::Host>| match rng.below(9) {
                0 => host.post(id, Velocity(huge)),
                1 => host.post(id, Position(huge.as_dvec3() * [1.0, 1e200][rng.below(2)])),
                2 => host.post(id, Stride(huge)),
                3 => host.post(ObjectId::SCENE, Gravity(huge)),
                4 => host.send(id, Impulse(huge)),
                5 => host.send(id, Jump(huge.y)),
                6 => host.send(id, Teleport::to(huge.as_dvec3() * [1.0, 1e200][rng.below(2)])),
                7 => _ = host.create(made),
                _ => _ = host.create(made.set("physics.points", [Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::Z])),
            };
            game.host(meddle).unwrap();
            let path = folder.path().join("game.save");
            let played = (0..3).try_for_each(|_| game.step()).and_then(|()| game.request(Request::Save(path.clone())));
            played
                .and_then(|()| game.request(Request::Load(path)))
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        }
    }
}

#[test]
fn a_loop_of_parents_names_all_its_members_with_file_and_line() {
    for length in [1, 2, 3, 40] {
        let member = |at| format!("[[objects]]\nname = 'link {at}'\ngeometry.parent = 'link {}'\n", (at + 1) % length);
        let error = engine(&(0..length).map(member).collect::<String>()).check().unwrap_err().to_string();
        assert_says(&error, &["its own ancestor", &format!("test.toml:{}:", 3 * length)]);
        (0..length).for_each(|at| assert_says(&error, &[&format!("`link {at}`")]));
    }
}

#[test]
fn a_models_accessors_count_together_however_they_are_used() {
    let folder = tempfile::tempdir().unwrap();
    let zeros = json!({
        "componentType": 5126, "count": (1 << 26) - 1, "type": "VEC3", "min": [0, 0, 0], "max": [0, 0, 0],
        "sparse": { "count": 1, "indices": { "bufferView": 0, "componentType": 5125 }, "values": { "bufferView": 0 } },
    });
    let part = |accessor: usize| json!({ "attributes": { "POSITION": accessor } });
    let channel = json!({ "sampler": 0, "target": { "node": 0, "path": "scale" } });
    for (parts, targets, channels) in
        [((0..8).map(part).collect(), 0, 1), (vec![part(0); 8], 0, 1), (vec![part(0)], 7, 1), (vec![part(0)], 0, 4)]
    {
        let mut model = json!({
            "asset": { "version": "2.0" }, "nodes": [{ "mesh": 0 }], "meshes": [{ "primitives": parts }],
            "animations": [{ "channels": vec![&channel; channels], "samplers": [{ "input": 0, "output": 0 }] }],
            "accessors": vec![&zeros; 8], "bufferViews": [{ "buffer": 0, "byteLength": 12 }],
            "buffers": [{ "byteLength": 12, "uri": "data:application/octet-stream;base64,AAAAAAAAAAAAAAAA" }],
        });
        model["meshes"][0]["primitives"][0]["targets"] = json!(vec![json!({ "POSITION": 0 }); targets]);
        std::fs::write(folder.path().join("zeros.gltf"), model.to_string()).unwrap();
        let (status, said) = purlin_after("ulimit -v 1500000", folder.path(), &["inspect", "zeros.gltf"]);
        assert_eq!(status, 1, "{said}");
        assert_says(said, &["limit of 4 GiB for a model"]);
    }
}
