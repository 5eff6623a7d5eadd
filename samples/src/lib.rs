//! What the samples share: where their scenes are, and the keys that steer the engine.

mod controls;

use std::path::Path;

pub use controls::Controls;
use purlin::Scene;

/// A scene file of the checkout's `assets/scenes`.
pub fn scene(file: &str) -> Scene {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR"));
    Scene::file(samples.parent().unwrap_or(samples).join("assets/scenes").join(file))
}
