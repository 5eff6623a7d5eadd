//! Imports glTF 2.0 models (`.gltf`, `.glb`) and images (`.png`, `.jpg`) through the streamer.
//!
//! A model is its file's default scene, with all of core glTF but cameras, and with the extensions for mesh
//! quantization, meshopt compression, instancing, texture transforms, unlit materials, emissive strength and
//! punctual lights.

mod accessor;
mod clips;
mod compression;
mod file;
mod image_import;
mod instancing;
mod json;
mod material;
mod primitive;
mod scene;
mod size;

use std::sync::Arc;

use purlin::{AssetPath, Loading, Module, Platform, Result};
use purlin_interfaces::{Imported, ModelImport, Need, Resources, Tier};

/// The module that imports [`Model`](purlin_interfaces::Model)s and
/// [`Image`](purlin_interfaces::Image)s.
pub struct Models {
    resources: Arc<dyn Resources>,
}

impl Module for Models {
    const NAME: &str = "models";
    const IMPORTS: &[&str] = &["gltf", "glb", "png", "jpg", "jpeg"];

    fn start(platform: &mut Platform) -> Result<Self> {
        let resources = platform.service::<dyn Resources>()?;
        let (models, images) = Self::IMPORTS.split_at(2);
        resources.register(models, |bytes, import| {
            let file = file::File::read(&bytes, import)?;
            let model = scene::read(&file)?;
            let tracks = model.clips.iter().flat_map(|clip| &clip.tracks);
            let bytes = tracks.map(|track| 4 * (track.times.len() + track.values.len())).sum();
            Ok(Imported::new(model, bytes).with_facts(file.facts()).with_warnings(file.warnings.take()))
        });
        resources.register(images, |bytes, _| {
            let image = image_import::decode(&bytes)?;
            let [width, height] = image.size().map(u64::from);
            Ok(Imported::new(image, 0).with_facts([("width", width), ("height", height)]))
        });
        platform.offer(Arc::new(ModelImport));
        Ok(Self { resources })
    }

    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
        Ok(self.resources.request(file, Need::urgent(Tier::Ram)))
    }
}
