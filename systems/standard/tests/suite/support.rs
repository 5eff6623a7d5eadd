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
