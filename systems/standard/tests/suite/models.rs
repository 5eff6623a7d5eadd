//! glTF files that the specification allows and exporters write, and clips that come from another file.

use std::path::Path;
use std::sync::Arc;

use purlin_streamer::Importers;
use serde_json::{Value as Json, json};

use crate::yard::*;

fn load(path: &Path) -> Result<(Arc<Model>, Vec<String>)> {
    let (importers, path) = (Importers::new(purlin_standard::registry())?, AssetPath::new(path));
    Ok((importers.load(&path)?, importers.take_warnings(&path)?))
}

/// A square with a clip, after a change to its JSON.
fn square(folder: &Path, change: impl Fn(&mut Json)) -> Json {
    image::RgbImage::new(1, 1).save(folder.join("dot.png")).unwrap();
    let model = json!({
        "scenes": [{ "nodes": [0] }], "nodes": [{ "mesh": 0 }],
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 }, "material": 0 }] }],
        "materials": [{}], "textures": [{ "source": 0 }], "images": [{ "uri": "dot.png" }],
        "animations": [{ "channels": [{ "sampler": 0, "target": { "node": 0, "path": "scale" } }], "samplers": [{ "input": 1, "output": 2 }] }],
    });
    let path = gltf(folder, "square", &[("VEC3", &SQUARE), ("SCALAR", &[0.0]), ("VEC3", &[1.0; 3])], model);
    let mut model = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    change(&mut model);
    std::fs::write(path, model.to_string()).unwrap();
    model
}

#[test]
fn what_the_specification_allows_loads_and_what_is_lost_by_that_is_warned_of() {
    let (folder, primitive) = (tempfile::tempdir().unwrap(), "/meshes/0/primitives/0");
    let map = |set| json!({ "index": 0, "texCoord": set });
    let pointer = json!({ "path": "pointer", "extensions": { "KHR_animation_pointer": { "pointer": "/materials/0/emissiveFactor" } } });
    let cases = [
        ("/animations/0/channels", "-", json!({ "sampler": 0, "target": { "path": "rotation" } }), ""),
        ("/animations/0/channels", "-", json!({ "sampler": 0, "target": pointer }), ""),
        (
            "/animations",
            "-",
            json!({ "channels": [{ "sampler": 0, "target": pointer }], "samplers": [{ "input": 1, "output": 2 }] }),
            "",
        ),
        (primitive, "attributes", json!({ "POSITION": 0, "_BATCHID": 0, "EXT_splats:SCALE": 0, "COLOR_1": 0 }), ""),
        (primitive, "mode", json!(4.0), ""),
        (primitive, "extras", json!([1, "two"]), ""),
        (primitive, "targets", json!([{ "COLOR_0": 0 }]), "morphs its colours"),
        ("/meshes/0/primitives", "-", json!({ "attributes": { "NORMAL": 0 } }), ""),
        ("/scenes", "-", json!({}), ""),
        ("", "extras", json!("anything"), ""),
        ("", "cameras", json!([{ "type": "perspective", "perspective": { "yfov": 1, "znear": 0.1 } }]), ""),
        ("", "extensionsUsed", json!(["VENDOR_unknown"]), ""),
        ("/accessors", "-", json!({ "componentType": 5126, "count": 6e0, "type": "MAT2" }), ""),
        ("/buffers", "-", json!({ "byteLength": 8 }), ""),
        ("/buffers", "-", json!({ "byteLength": 1, "uri": "data:application/gltf-buffer;base64,AA==" }), ""),
        ("/images", "-", json!({ "bufferView": 0, "mimeType": "image/webp" }), ""),
        ("/asset", "version", json!("2.1"), ""),
        ("/asset", "minVersion", json!("2.0"), ""),
        ("/asset", "minVersion", json!("2.1"), "`minVersion` is 2.1"),
        (
            "/materials",
            "0",
            json!({ "normalTexture": map(0), "occlusionTexture": map(1), "emissiveTexture": map(2) }),
            "third set",
        ),
    ];
    let mut sweep = Sweep::default();
    for (place, key, added, warning) in cases {
        square(folder.path(), |model| match (model.pointer_mut(place).unwrap(), key.parse::<usize>()) {
            (Json::Array(list), Ok(at)) => list[at] = added.clone(),
            (Json::Array(list), _) => list.push(added.clone()),
            (table, _) => table[key] = added.clone(),
        });
        let loaded = load(&folder.path().join("square.gltf"))
            .map(|(model, said)| (model.points().count(), model.clips[0].tracks.len(), said));
        let is_right = |(points, tracks, said): &(usize, usize, Vec<String>)| {
            (*points, *tracks, said.len()) == (6, 1, usize::from(!warning.is_empty()))
                && said.concat().contains(warning)
        };
        sweep.expect(loaded.as_ref().is_ok_and(is_right), (place, key, added, loaded));
    }
    sweep.finish();

    square(folder.path(), |model| {
        model["textures"][0] = json!({ "extensions": { "EXT_texture_webp": { "source": 0 } } });
        model["materials"][0] = json!({ "pbrMetallicRoughness": { "baseColorTexture": map(0) } });
    });
    let (status, said) = purlin_after("", folder.path(), &["inspect", "square.gltf"]);
    assert!(status == 0 && said.contains("warning: ") && said.contains("`baseColorTexture` of material 0"), "{said}");
    let scene = format!("[[objects]]\nanimation.model = {}", quoted(&folder.path().join("square.gltf")));
    let warnings = yard(&[&scene]).run(2).warnings();
    assert!(
        warnings.len() == 1
            && warnings[0].contains("square.gltf: the `baseColorTexture`")
            && warnings[0].contains("test.toml:2"),
        "{warnings:?}"
    );
}

#[test]
fn a_binary_file_may_have_other_chunks_and_a_fault_is_named_by_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let text = square(folder.path(), |_| ()).to_string();
    let word = |number: usize| (number as u32).to_le_bytes();
    let chunks = [&word(text.len())[..], b"JSON", text.as_bytes(), &word(4), b"MINE", b"data"].concat();
    std::fs::write(
        folder.path().join("square.glb"),
        [b"glTF", &word(2), &word(12 + chunks.len())[..], &chunks].concat(),
    )
    .unwrap();
    assert_eq!(load(&folder.path().join("square.glb")).unwrap().0.points().count(), 6);

    let fault = |change: &dyn Fn(&mut Json)| {
        square(folder.path(), change);
        load(&folder.path().join("square.gltf")).unwrap_err()
    };
    assert_says(fault(&|model| model["accessors"][1]["count"] = json!("many")), &["accessors[1].count"]);
    assert_says(
        fault(&|model| model["extensionsRequired"] = json!(["KHR_draco_mesh_compression"])),
        &["requires the extension KHR_draco"],
    );
}

#[test]
fn what_gltfpack_compresses_and_instances_is_the_same_model() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/models");
    // The middle of each triangle or line, and where the clip leaves the lines.
    let marks = |name: &str| {
        let (model, warnings) = load(&folder.join(name)).unwrap();
        assert_eq!(warnings, [""; 0]);
        let mut marks = Vec::new();
        for part in &model.parts {
            let corners = part.mesh.indices.chunks(if part.mesh.triangles().is_empty() { 2 } else { 3 });
            let middle = |corners: &[u32]| {
                corners.iter().map(|&at| part.mesh.positions[at as usize]).sum::<Vec3>() / corners.len() as f32
            };
            marks.extend(corners.map(|corners| part.transform.transform_point3(middle(corners))));
            assert!(part.mesh.normals.iter().all(|normal| normal.y > 0.9), "{name}");
        }
        let scene = format!(
            "[[objects]]\nname = 'it'\nanimation = {{ model = {}, start = 1, speed = 0 }}",
            quoted(&folder.join(name))
        );
        let mover = model.nodes.iter().position(|node| node.name == "mover").unwrap();
        marks.push(value::<Pose>(yard(&[&scene]).run(2), "it").0.transforms[mover].transform_point3(Vec3::X));
        marks
    };
    let plain = marks("hills.gltf");
    for name in ["hills-c.glb", "hills-cc-mi.glb", "hills-noq-mi.glb"] {
        let packed = marks(name);
        assert!(
            packed.len() == plain.len()
                && plain.iter().all(|mark| packed.iter().any(|other| other.distance(*mark) < 0.005)),
            "{name}"
        );
    }
}

/// What graphics says of an object, which needs no GPU.
struct Depicter;

impl System for Depicter {
    const NAME: &str = "depicter";
    const TIMING: Timing = Timing::AlongsideClocks;
    type Object = Option<AssetPath>;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Depicts>();
        Ok(Self)
    }

    fn first_values(model: &Option<AssetPath>, values: &mut FirstValues) -> Result<()> {
        model.iter().for_each(|path| _ = values.set(Depicts(path.clone())));
        Ok(())
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn clips_from_another_file_move_the_nodes_of_their_names_and_a_check_says_which_are_missing() {
    let folder = tempfile::tempdir().unwrap();
    let keys: [(&str, &[f32]); 4] =
        [("VEC3", &SQUARE), ("SCALAR", &[0.0]), ("VEC3", &[0.0, 1.0, 0.0]), ("SCALAR", &[0.5])];
    let meshes = json!([{ "primitives": [{ "attributes": { "POSITION": 0 }, "targets": [{ "POSITION": 0 }] }] }]);
    let node = |name: &str| json!({ "name": name, "mesh": 0 });
    // For each of the figure's nodes: how far it is raised, and its morph weight.
    let played = |clip_nodes: &[&str], figure_nodes: &[&str]| {
        let channels = [(0, "translation"), (1, "weights")]
            .map(|(sampler, path)| json!({ "sampler": sampler, "target": { "node": 0, "path": path } }));
        let clip =
            json!({ "channels": channels, "samplers": [{ "input": 1, "output": 2 }, { "input": 1, "output": 3 }] });
        let file = |name, nodes: &[&str], clips: Json| {
            gltf(
                folder.path(),
                name,
                &keys,
                json!({ "nodes": nodes.iter().copied().map(node).collect::<Vec<_>>(), "meshes": meshes, "animations": clips }),
            )
        };
        let (clips, figure) = (file("clips", clip_nodes, json!([clip])), file("figure", figure_nodes, json!([])));
        let scene =
            format!("[[objects]]\nname = 'it'\ndepicter = {}\nanimation.model = {}", quoted(&figure), quoted(&clips));
        let builder = || engine_for(purlin_standard::registry().system::<Depicter>(), &scene);
        let mut trial = Trial::of(builder());
        let warnings = builder().check().unwrap().concat();
        assert_eq!(trial.warnings().concat(), warnings);
        let (pose, (model, _)) = (value::<Pose>(trial.run(2), "it").0, load(&figure).unwrap());
        let state = |part: &Part| (pose.transforms[part.node.unwrap()].translation.y, pose.weights[part.first_weight]);
        (model.parts.iter().map(state).collect::<Vec<_>>(), warnings)
    };
    let (moved, still) = ((1.0, 0.5), (0.0, 0.0));
    assert_eq!(played(&["left", "right"], &["right", "left"]), (vec![still, moved], String::new()));
    assert_eq!(played(&["left"], &["hat", "right", "left"]), (vec![still, still, moved], String::new()));
    assert_eq!(played(&["", ""], &["", ""]), (vec![moved, still], String::new()));
    let (states, warning) = played(&["tail"], &["left", "right"]);
    assert_eq!(states, [still, still]);
    assert_says(warning, &["object `it`", "clips.gltf", "figure.gltf has no node", "`tail`", "test.toml:4"]);
    let (states, warning) = played(&["L", "R"], &["left", "right"]);
    assert_eq!(states, [moved, still]);
    assert_says(warning, &["other names for `L`", "by their order"]);
}
