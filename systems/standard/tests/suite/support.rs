//! What the tests share.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use purlin::EngineBuilder;
pub use purlin::prelude::*;
use purlin_interfaces::Position;
pub use purlin_interfaces::glam::{DVec3, Vec3};

pub fn assets() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../assets")
}

/// An engine for a scene whose paths are relative to the checkout's `assets`.
pub fn engine_for(registry: Registry, text: &str) -> EngineBuilder {
    Engine::builder(registry).scene(Scene::text(assets().join("test.toml"), text)).threads(2).headless()
}

pub fn engine(text: &str) -> EngineBuilder {
    engine_for(purlin_standard::registry(), text)
}

pub fn run(engine: &mut Engine, clocks: u64) {
    (0..clocks).for_each(|_| engine.step().unwrap());
}

pub fn position(engine: &Engine, name: &str) -> DVec3 {
    engine.get::<Position>(engine.find(name).unwrap()).unwrap().0
}

/// A path as the value of a setting.
pub fn quoted(path: &Path) -> String {
    serde_json::to_string(path).unwrap()
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in:\n{text}");
}

/// The picture at the end of a run.
pub fn picture(builder: EngineBuilder) -> (image::RgbImage, purlin::Report) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("picture.png");
    let report = builder.size(160, 120).set("graphics.screenshot", &quoted(&path)).run().unwrap();
    (image::open(path).expect("these tests need a GPU adapter").into_rgb8(), report)
}

/// A folder with the scene of the manual's first example, and the files that it names.
pub fn example_scene() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let manual = include_str!("../../../../docs/scenes.md");
    write("scene.toml", manual.split("```toml").nth(1).unwrap().split("```").next().unwrap().as_bytes());
    write("props.toml", b"format = 1");
    write("hum.wav", &std::fs::read(assets().join("sounds/thud.wav")).unwrap());
    write("lamp.glb", &tetrahedron());
    folder
}

/// A binary glTF model: the corner of a unit cube, cut off.
fn tetrahedron() -> Vec<u8> {
    let corners = [[0.0_f32, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let data: Vec<u8> = [0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3]
        .into_iter()
        .flat_map(|corner| corners[corner])
        .flat_map(f32::to_le_bytes)
        .collect();
    let mut json = serde_json::json!({
        "asset": { "version": "2.0" }, "scenes": [{ "nodes": [0] }], "nodes": [{ "mesh": 0 }],
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 } }] }],
        "accessors": [{ "bufferView": 0, "componentType": 5126, "count": 12, "type": "VEC3", "min": [0, 0, 0], "max": [1, 1, 1] }],
        "bufferViews": [{ "buffer": 0, "byteLength": data.len() }], "buffers": [{ "byteLength": data.len() }],
    })
    .to_string()
    .into_bytes();
    json.resize(json.len().next_multiple_of(4), b' ');
    let word = |number: usize| (number as u32).to_le_bytes();
    [
        &b"glTF"[..],
        &word(2),
        &word(28 + json.len() + data.len()),
        &word(json.len()),
        b"JSON",
        &json,
        &word(data.len()),
        b"BIN\0",
        &data,
    ]
    .concat()
}

/// Collects what a closure makes of the engine at the end of each frame.
pub fn each_frame<T: Send + 'static>(
    builder: EngineBuilder,
    look: impl Fn(&mut Engine) -> T + Send + 'static,
) -> Vec<T> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let note = move |engine: &mut Engine| {
        log.lock().unwrap().push(look(engine));
        Ok(())
    };
    builder.on_frame_end(note).run().unwrap();
    std::mem::take(&mut seen.lock().unwrap())
}

/// A glTF file in a folder. Each list of numbers becomes an accessor of floats, of the type beside it.
pub fn gltf(folder: &Path, name: &str, accessors: &[(&str, &[f32])], mut json: serde_json::Value) -> PathBuf {
    use serde_json::json;
    let (mut data, mut views, mut listed) = (Vec::new(), Vec::new(), Vec::new());
    for (kind, numbers) in accessors {
        let width = kind.strip_prefix("VEC").map_or(1, |width| width.parse().unwrap());
        listed.push(json!({ "bufferView": views.len(), "componentType": 5126, "count": numbers.len() / width, "type": kind, "min": vec![-9; width], "max": vec![9; width] }));
        views.push(json!({ "buffer": 0, "byteOffset": data.len(), "byteLength": 4 * numbers.len() }));
        data.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    }
    json["asset"] = json!({ "version": "2.0" });
    (json["accessors"], json["bufferViews"]) = (listed.into(), views.into());
    json["buffers"] = json!([{ "byteLength": data.len(), "uri": format!("{name}.bin") }]);
    std::fs::write(folder.join(format!("{name}.bin")), data).unwrap();
    let path = folder.join(format!("{name}.gltf"));
    std::fs::write(&path, serde_json::to_string_pretty(&json).unwrap()).unwrap();
    path
}

/// Two triangles that fill the square from (−1, −1) to (1, 1), facing +Z.
pub const SQUARE: [f32; 18] = [-1., -1., 0., 1., -1., 0., 1., 1., 0., -1., -1., 0., 1., 1., 0., -1., 1., 0.];

pub fn stat(engine: &mut Engine, system: &str, name: &str) -> f64 {
    engine.report().systems[system].stats.get(name).unwrap()
}

/// Steps an engine until something has come of its other threads. Two minutes without that fail the test.
#[track_caller]
pub fn step_until(engine: &mut Engine, mut is_done: impl FnMut(&mut Engine) -> bool) {
    let came = (0..60_000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(2));
        engine.step().unwrap();
        is_done(engine)
    });
    assert!(came, "it never came; the warnings are {:?}", engine.warnings());
}

/// Runs the `purlin` command after some words to the shell. Returns its exit status and what it printed.
pub fn purlin_after(shell: &str, folder: &Path, arguments: &[&str]) -> (i32, String) {
    let mut command = std::process::Command::new("sh");
    command.args(["-c", &format!("{shell}\nexec \"$0\" \"$@\" 2>&1"), env!("CARGO_BIN_EXE_purlin")]).args(arguments);
    let output = command
        .current_dir(folder)
        .env("XDG_CONFIG_HOME", folder)
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY")
        .output()
        .unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

/// A folder of the real data, and the facts of its files.
pub fn facts(folder: &str) -> (PathBuf, Vec<serde_json::Value>) {
    let data = std::env::var_os("PURLIN_TEST_DATA").expect("set PURLIN_TEST_DATA to the folder of real data");
    let folder = PathBuf::from(data).join(folder);
    let facts = serde_json::from_slice(&std::fs::read(folder.join("facts.json")).unwrap()).unwrap();
    (folder, facts)
}

/// What `purlin inspect` says of a file.
pub fn inspect(file: &Path) -> serde_json::Value {
    let (status, text) = purlin_after("", Path::new("."), &["inspect", file.to_str().unwrap(), "--json"]);
    assert_eq!(status, 0, "{text}");
    serde_json::from_str(&text).unwrap()
}

/// The mix of a run, as left and right from −1 to 1.
pub fn mixed(builder: EngineBuilder) -> Vec<[f32; 2]> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mix.wav");
    builder.set("audio.output", &quoted(&path)).run().unwrap();
    let samples: Vec<f32> = hound::WavReader::open(path)
        .unwrap()
        .samples::<i16>()
        .map(|sample| f32::from(sample.unwrap()) / 32_767.0)
        .collect();
    samples.as_chunks().0.into()
}

/// The run ends on one hash on any threads and in both modes, and goes on unchanged from saves.
#[track_caller]
pub fn assert_exact(describe: impl Fn() -> EngineBuilder) {
    let ways = [(1, Mode::LockStep), (4, Mode::LockStep), (3, Mode::FreeStep)];
    let hashes = ways.map(|(threads, mode)| describe().threads(threads).mode(mode).run().unwrap().state_hash);
    assert!(hashes.iter().all(|hash| *hash == hashes[0]), "{hashes:?}");
    assert!(purlin::verify_saves(describe).unwrap().len() > 3);
}

#[track_caller]
pub fn assert_near(found: impl Into<DVec3>, expected: [f64; 3], slack: f64) {
    let found = found.into();
    assert!(found.distance(expected.into()) <= slack, "{found} is not within {slack} of {expected:?}");
}
