//! An object's `graphics` table.

use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;

use crate::shapes::Shape;

/// An object's `graphics` table.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Look {
    pub(crate) shape: Option<Shape>,
    pub(crate) model: Option<AssetPath>,
    pub(crate) texture: Option<AssetPath>,
    /// A shape's full extent, or a factor on a model's.
    pub(crate) size: Vec3,
    /// Linear RGB, which multiplies the texture or the model's own.
    pub(crate) color: Vec3,
    pub(crate) shadow: bool,
    #[serde(skip)]
    pub(crate) instance: usize,
}

impl Default for Look {
    fn default() -> Self {
        Self { shape: None, model: None, texture: None, size: Vec3::ONE, color: Vec3::ONE, shadow: true, instance: 0 }
    }
}

impl Look {
    pub(crate) fn check(&self) -> Result<()> {
        if self.model.is_some() && (self.shape.is_some() || self.texture.is_some()) {
            Err(Error::new("a `model` cannot have a `shape` or a `texture` too")
                .help("drop an inherited one with `remove = [\"graphics.shape\"]`"))
        } else if self.size.min_element() < 0.0 || self.color.min_element() < 0.0 {
            Err(Error::new("`size` and `color` cannot be below 0"))
        } else {
            Ok(())
        }
    }
}
