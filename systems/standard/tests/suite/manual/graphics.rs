//! The settings and keys of graphics, lamps, what is read of a model, and a material's own WGSL.

use std::path::Path;
use std::sync::Arc;

use purlin::{EngineBuilder, Key};
use serde_json::{Value as Json, json};

use super::defaults::assert_defaults;
use crate::yard::*;

const NIGHT: &str = "sky = [0, 0, 0]\nhaze = [0, 0, 0]\nsunlight = [0, 0, 0]\ntone_mapping = 'none'\n";
const WALL: &str = "[[objects]]\nname = 'wall'\ngeometry = {}\n[objects.graphics]\nsize = [8, 6, 0.01]\n";

/// A scene that is seen from 8 m along Z, where a metre at the origin is 16 pixels wide.
fn seen(settings: &str, objects: &str) -> EngineBuilder {
    let camera = "[[objects]]\ncamera = { distance = 8, yaw = 0, pitch = 0 }";
    engine(&format!("[systems.graphics]\n{settings}\n{camera}\n{objects}")).size(160, 120)
}

fn shot(settings: &str, objects: &str) -> image::RgbImage {
    picture(seen(settings, objects).clocks(1)).0
}

fn at(picture: &image::RgbImage, x: f32, y: f32) -> [u8; 3] {
    picture.get_pixel((80.0 + 16.08 * x) as u32, (60.0 - 16.08 * y) as u32).0
}

#[test]
#[ignore = "needs a GPU adapter"]
fn the_settings_have_their_defaults() {
    let rows = [
        ["sun", "[0.5, 0.75, 0.45]", "[0.5, 0.75, 0.5]"],
        ["sunlight", "[3.1, 2.9, 2.5]", "[3.1, 2.9, 2.6]"],
        ["sky", "[0.22, 0.45, 0.9]", "[0.25, 0.45, 0.9]"],
        ["haze", "[0.72, 0.78, 0.84]", "[0.7, 0.78, 0.84]"],
        ["ambient", "0.6", "0.65"],
        ["exposure", "1", "1.05"],
        ["tone_mapping", "'neutral'", "'filmic'"],
        ["shadow_range", "100", "90"],
        ["msaa", "false", "true"],
        ["monitor", "'closed'", "'open'"],
    ];
    let objects = "[[objects]]\ngeometry.position = [0, -2, 0]\ngraphics = { size = [300, 0.1, 300], color = [0.4, 0.4, 0.4] }\n\
        [[objects]]\ngeometry = {}\ngraphics = { shape = 'ball', size = [3, 3, 3] }";
    assert_defaults(&rows, |settings| picture(seen(settings, objects).clocks(3)).0);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn an_object_has_its_defaults() {
    let rows = [
        ["shape", "'cuboid'", "'capsule'"],
        ["size", "[1, 1, 1]", "[1, 1.1, 1]"],
        ["color", "[1, 1, 1]", "[1, 1, 0.9]"],
        ["opacity", "1", "0.9"],
        ["glow", "0", "0.1"],
        ["shadow", "true", "false"],
        ["metallic", "0", "0.5"],
        ["roughness", "0.8", "0.3"],
    ];
    let it = "[[objects]]\ngeometry = { position = [0, 0, 2], rotation = [-20, 25, 0], scale = [2, 2, 2] }\n[objects.graphics]\n";
    assert_defaults(&rows, |keys| shot("", &format!("{WALL}{it}{keys}")));
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_backdrop_replaces_the_sky_and_leaves_its_light() {
    let [plain, red] = ["", "backdrop = [1, 0, 0]"].map(|more| shot(&format!("tone_mapping = 'none'\n{more}"), WALL));
    assert_eq!((at(&red, 4.5, 3.4), at(&red, 0.0, 0.0)), ([255, 0, 0], at(&plain, 0.0, 0.0)));
    assert!(at(&plain, 4.5, 3.4)[2] > 200);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn with_no_window_one_frame_in_30_is_drawn_and_the_last() {
    let report = seen("", WALL).clocks(62).run().unwrap();
    assert_eq!(report.systems["graphics"].stats.get("frames_drawn"), Some(4.0));
    let mut trial = Trial::of(seen("", WALL));
    assert_eq!([30, 1].map(|frames| stat(trial.run(frames), "graphics", "frames_drawn")), [1.0, 2.0]);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn f1_opens_no_monitor_that_is_set_to_never() {
    let is_shielded =
        |settings| Trial::of(seen(settings, "")).press(Key::F1).run(3).get::<Shield>(ObjectId::SCENE).is_some();
    assert_eq!(["", "monitor = 'never'"].map(is_shielded), [true, false]);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn an_object_is_drawn_while_it_has_a_position_and_a_dart_has_four_triangles() {
    let mut trial = Trial::of(seen("offscreen_every = 1", "[[objects]]\nname = 'it'\ngraphics.shape = 'dart'"));
    let triangles = |trial: &mut Trial| stat(trial.run(3), "graphics", "triangles");
    assert_eq!([triangles(&mut trial), triangles(trial.post("it", Position::default()))], [0.0, 4.0]);
    trial.host(|host| host.clear::<Position>("it".into())).unwrap();
    assert_eq!(triangles(&mut trial), 0.0);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_colour_multiplies_a_jpeg_texture_and_a_model_whose_back_is_drawn_only_if_asked() {
    let folder = tempfile::tempdir().unwrap();
    let texture = folder.path().join("yellow.jpg");
    image::RgbImage::from_pixel(8, 8, image::Rgb([255, 255, 0])).save(&texture).unwrap();
    let model = json!({
        "nodes": [{ "mesh": 0 }], "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 }, "material": 0 }] }],
        "materials": [{ "pbrMetallicRoughness": { "baseColorFactor": [1, 1, 0, 1] }, "extensions": { "KHR_materials_unlit": {} } }],
    });
    let model = format!("model = {}", quoted(&gltf(folder.path(), "yellow", &[("VEC3", &SQUARE)], model)));
    let object = |x: f32, turn: u32, keys: &str| {
        format!(
            "[[objects]]\ngeometry = {{ position = [{x}, 0, 0], rotation = [0, {turn}, 0] }}\ngraphics = {{ color = [0, 1, 1], {keys} }}\n"
        )
    };
    let objects = [
        object(-3.6, 0, &format!("texture = {}, glow = 1", quoted(&texture))),
        object(-1.2, 0, &format!("{model}, size = [1, 3, 1]")),
        object(1.2, 180, &model),
        object(3.6, 180, &format!("{model}, double_sided = true")),
    ];
    let picture = shot(NIGHT, &objects.concat());
    let is_green = |[x, y]: [f32; 2]| matches!(at(&picture, x, y), [0, 250..=255, 0..=8]);
    let places = [[-3.6, 0.0], [-1.2, 2.8], [-1.2, 3.2], [1.2, 0.0], [3.6, 0.0]];
    assert_eq!(places.map(is_green), [true, true, false, false, true]);
}

/// A lamp 2 m from the wall, with no shape to speak of.
fn lamp(x: f32, y: f32, keys: &str) -> String {
    format!(
        "[[objects]]\ngeometry.position = [{x}, {y}, 2]\ngraphics.size = [1e-3, 1e-3, 1e-3]\n[objects.graphics.light]\n{keys}\n"
    )
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_light_has_its_defaults() {
    let lit = |keys: &str| shot(NIGHT, &format!("{WALL}{}", lamp(0.0, 0.0, keys)));
    assert_defaults(
        &[["kind", "'point'", "'spot'"], ["color", "[1, 1, 1]", "[1, 1, 0.9]"], ["intensity", "20", "19"]],
        lit,
    );
    assert_defaults(&[["cone", "[25, 35]", "[25, 34]"]], |keys| lit(&format!("kind = 'spot'\n{keys}")));
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_directional_lamp_is_in_lux_as_the_sun_is_and_a_point_in_candela_up_to_its_range_and_neither_casts_a_shadow() {
    let lit = |objects: String| {
        let picture = shot(NIGHT, &format!("{WALL}{objects}"));
        [0.0, 3.0].map(|x| at(&picture, x, 0.0)[0])
    };
    let sun = shot(&NIGHT.replace("sunlight = [0, 0, 0]", "sunlight = [1, 1, 1]\nsun = [0, 0, 1]"), WALL);
    let sun = [0.0, 3.0].map(|x| at(&sun, x, 0.0)[0]);
    let (point, short) = (lit(lamp(0.0, 0.0, "intensity = 4")), lit(lamp(0.0, 0.0, "intensity = 4\nrange = 3")));
    assert_eq!(lit(lamp(0.0, 0.0, "kind = 'directional'\nintensity = 1")), sun);
    assert!(
        point[0].abs_diff(sun[0]) < 3 && point[1] > 40 && short[0] > 100 && short[1] == 0,
        "{sun:?} {point:?} {short:?}"
    );

    let screen = "[[objects]]\ngeometry.position = [1.5, 0, 1]\ngraphics.size = [0.6, 0.6, 0.01]\n";
    assert_eq!(lit(lamp(0.0, 0.0, "intensity = 4") + screen), point);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn at_most_32_lamps_light_a_frame() {
    let lit = |count| shot(NIGHT, &format!("{WALL}{}", lamp(0.0, 0.0, "intensity = 0.2").repeat(count)));
    let [fewer, most, more] = [31, 32, 40].map(lit);
    assert!(fewer != most && most == more);
}

fn load(path: &Path) -> Arc<Model> {
    purlin_streamer::Importers::new(purlin_standard::registry()).unwrap().load(&AssetPath::new(path)).unwrap()
}

#[test]
fn a_model_is_its_files_default_scene() {
    let folder = tempfile::tempdir().unwrap();
    let depths = [0, 1].map(|scene| {
        let model = json!({
            "scene": scene, "scenes": [{ "nodes": [0] }, { "nodes": [1] }],
            "nodes": [{ "mesh": 0 }, { "mesh": 0, "translation": [0, 0, 5] }],
            "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 } }] }],
        });
        load(&gltf(folder.path(), "two", &[("VEC3", &SQUARE)], model)).points().map(|point| point.z).collect::<Vec<_>>()
    });
    assert_eq!(depths, [[0.0; 6], [5.0; 6]]);
}

#[test]
fn a_vertex_follows_its_four_strongest_joints() {
    let folder = tempfile::tempdir().unwrap();
    let attributes = json!({ "POSITION": 0, "WEIGHTS_0": 1, "WEIGHTS_1": 2, "JOINTS_0": 3, "JOINTS_1": 4 });
    let mut nodes = vec![json!({}); 8];
    nodes.push(json!({ "mesh": 0, "skin": 0 }));
    let model = json!({ "nodes": nodes, "skins": [{ "joints": [0, 1, 2, 3, 4, 5, 6, 7] }], "meshes": [{ "primitives": [{ "attributes": attributes }] }] });
    // Four joints of a byte each fill the place of one float.
    let [first, second] = [[0, 1, 2, 3], [4, 5, 6, 7]].map(|joints| [f32::from_le_bytes(joints); 6]);
    let weights = [[0.02, 0.3, 0.03, 0.15].repeat(6), [0.2, 0.01, 0.04, 0.25].repeat(6)];
    let data: [(&str, &[f32]); 5] =
        [("VEC3", &SQUARE), ("VEC4", &weights[0]), ("VEC4", &weights[1]), ("SCALAR", &first), ("SCALAR", &second)];
    let path = gltf(folder.path(), "skin", &data, model);
    let mut model: Json = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    for at in [3, 4] {
        model["accessors"][at] = json!({ "bufferView": at, "componentType": 5121, "count": 6, "type": "VEC4" });
    }
    std::fs::write(&path, model.to_string()).unwrap();
    assert_eq!(load(&path).parts[0].mesh.joints[0], [1, 7, 4, 3]);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn each_instance_in_a_model_is_a_draw_call() {
    let folder = tempfile::tempdir().unwrap();
    let model = json!({
        "nodes": [{ "mesh": 0, "extensions": { "EXT_mesh_gpu_instancing": { "attributes": { "TRANSLATION": 1 } } } }],
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 } }] }],
    });
    let places = [-3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 3.0, 0.0, 0.0];
    let path = gltf(folder.path(), "row", &[("VEC3", &SQUARE), ("VEC3", &places)], model);
    let report = seen("", &format!("[[objects]]\ngeometry = {{}}\ngraphics.model = {}", quoted(&path))).clocks(1).run();
    let stats = &report.unwrap().systems["graphics"].stats;
    assert_eq!((stats.get("draw_calls"), stats.get("triangles")), (Some(3.0), Some(6.0)));
}

/// Writes a shader that changes the surface `it`, and returns the wall with that shader.
fn shaded_wall(folder: &Path, change: &str) -> String {
    let path = folder.join("wall.wgsl");
    let text = format!(
        "fn shade(surface: Surface, fragment: Fragment) -> Surface {{ var it = surface; {change}; return it; }}"
    );
    std::fs::write(&path, text).unwrap();
    format!("{WALL}shader = {}\n", quoted(&path))
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_surface_is_lit_after_its_shader_has_changed_it() {
    let folder = tempfile::tempdir().unwrap();
    let shaded = |change| at(&shot("", &shaded_wall(folder.path(), change)), 0.0, 0.0);
    let keyed = |keys: &str| at(&shot("", &format!("{WALL}{keys}")), 0.0, 0.0);
    assert_eq!(
        shaded("it.color = vec4f(1, 0.5, 0, 1); it.metallic = 1.0; it.roughness = 0.4"),
        keyed("color = [1, 0.5, 0]\nmetallic = 1\nroughness = 0.4")
    );
    let (plain, shut_in, sunny) = (keyed(""), shaded("it.occlusion = 0.0"), shaded("it.normal = vec3f(0.6, 0.8, 0)"));
    assert!(shut_in[2] + 20 < plain[2] && sunny[0] > plain[0] + 10, "{plain:?} {shut_in:?} {sunny:?}");
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_fragment_has_its_place_from_the_eye_its_coordinates_and_a_time_that_starts_over_every_hour() {
    let folder = tempfile::tempdir().unwrap();
    let wall = shaded_wall(
        folder.path(),
        "it.emissive = vec3f(-fragment.position.z / 16.0, fragment.uv.x, fragment.time / 16.0)",
    );
    let after = |seconds| {
        let scene = format!("{wall}[scheduler]\nclock_hz = 1");
        at(&picture(seen(&format!("{NIGHT}offscreen_every = 9999"), &scene).clocks(seconds)).0, 2.0, 0.0)
    };
    // A half and three quarters, in sRGB.
    let [early, late] = [9, 3609].map(after);
    assert!(early[0].abs_diff(188) < 2 && early[1].abs_diff(225) < 3 && (170..200).contains(&early[2]), "{early:?}");
    assert_eq!(late, early);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_saved_shader_is_rebuilt_and_one_that_does_not_compile_is_reported_and_leaves_the_last() {
    let folder = tempfile::tempdir().unwrap();
    let (save, path) = (|change| shaded_wall(folder.path(), change), folder.path().join("picture.png"));
    let settings = format!("{NIGHT}offscreen_every = 1\nscreenshot = {}", quoted(&path));
    let mut engine = seen(&settings, &save("it.emissive = vec3f(1, 0, 0)")).build().unwrap();
    run(&mut engine, 2);
    let before = stat(&mut engine, "graphics", "pipelines_built");
    save("it.emissive = vec3f(0, 1, 0)");
    step_until(&mut engine, |engine| stat(engine, "graphics", "pipelines_built") >= before + 3.0);
    save("it.glitter = 1");
    step_until(&mut engine, |engine| engine.warnings().concat().contains("glitter"));
    run(&mut engine, 2);
    engine.finish().unwrap();
    assert_eq!(at(&image::open(path).unwrap().into_rgb8(), 0.0, 0.0), [0, 255, 0]);
}
