//! An object's `graphics` table.

use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;
use purlin_interfaces::plumbing::Fit;
use purlin_interfaces::{Light, LightKind, Shape};

/// An object's `graphics` table.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Look {
    pub(crate) shape: Option<Shape>,
    pub(crate) model: Option<AssetPath>,
    pub(crate) texture: Option<AssetPath>,
    /// A WGSL file with a function `shade`.
    pub(crate) shader: Option<AssetPath>,
    /// A shape's full extent, or a factor on a model's.
    pub(crate) size: Vec3,
    /// Where what is drawn is in the object's space, and how it is turned there, in degrees.
    offset: Vec3,
    rotation: Vec3,
    /// Linear RGB, which multiplies the texture or the model's own.
    pub(crate) color: Vec3,
    pub(crate) opacity: f32,
    pub(crate) metallic: Option<f32>,
    pub(crate) roughness: Option<f32>,
    /// How brightly it gives off its own colour.
    pub(crate) glow: f32,
    pub(crate) double_sided: bool,
    pub(crate) shadow: bool,
    pub(crate) light: Option<Light>,
    #[serde(skip)]
    pub(crate) slot: u32,
}

impl Default for Look {
    fn default() -> Self {
        let (size, color, opacity, shadow) = (Vec3::ONE, Vec3::ONE, 1.0, true);
        Self {
            shape: Default::default(),
            model: Default::default(),
            texture: Default::default(),
            shader: Default::default(),
            size,
            offset: Vec3::ZERO,
            rotation: Vec3::ZERO,
            color,
            opacity,
            metallic: Default::default(),
            roughness: Default::default(),
            glow: Default::default(),
            double_sided: Default::default(),
            shadow,
            light: Default::default(),
            slot: Default::default(),
        }
    }
}

impl Look {
    pub(crate) fn fit(&self) -> Fit {
        Fit { size: self.size, offset: self.offset, rotation: self.rotation }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.model.is_some() && (self.shape.is_some() || self.texture.is_some()) {
            return Err(Error::new("a `model` cannot have a `shape` or a `texture` too")
                .help("drop an inherited one with `remove = [\"graphics.shape\"]`"));
        }
        let mut shares = [Some(self.opacity), self.metallic, self.roughness].into_iter().flatten();
        let is_lamp = |light: &Light| {
            light.intensity.min(light.color.min_element()) >= 0.0 && light.range.is_none_or(|range| range > 0.0)
        };
        let is_cone = |[inner, outer]: [f32; 2]| 0.0 <= inner && inner <= outer && outer <= 90.0;
        let rules = [
            (
                self.size.min(self.color).min_element().min(self.glow) >= 0.0,
                "`size`, `color` and `glow` cannot be below 0",
            ),
            (
                shares.all(|share| (0.0..=1.0).contains(&share)),
                "`opacity`, `metallic` and `roughness` must be from 0 to 1",
            ),
            (
                self.light.iter().all(is_lamp),
                "a light's `intensity` and `color` cannot be below 0, and its `range` must be above 0",
            ),
            (
                self.light.iter().all(|light| is_cone(light.cone)),
                "a light's `cone` is two rising angles from 0 to 90 degrees",
            ),
            (
                self.light.iter().all(|light| !light.shadow || light.kind != LightKind::Directional),
                "of directional lights, only the sun casts shadows",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(Error::new(rule)))
    }
}
