//! Imports glTF 2.0 models (`.gltf`, `.glb`) and images (`.png`, `.jpg`) through the streamer.
//!
//! A model is its default scene at rest: triangles, vertex colours, and base colours with their
//! textures. Skins, morphs, animations, points and lines are left out.

mod gltf_import;
mod image_import;
mod primitive;

use std::sync::Arc;

use purlin::{AssetPath, Loading, Module, Platform, Result};
use purlin_interfaces::{ModelImport, Resources};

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
        resources.register(models, |bytes, import| Ok(Arc::new(gltf_import::import(&bytes, import)?)));
        resources.register(images, |bytes, _| Ok(Arc::new(image_import::decode(&bytes)?)));
        platform.offer(Arc::new(ModelImport));
        Ok(Self { resources })
    }

    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
        Ok(self.resources.request(file))
    }
}
