//! What gameplay changes of an object's look. These are view values: any system can post them, and a save keeps them.

use glam::{Affine3A, EulerRot, Quat, Vec3, Vec4};
use purlin::prelude::*;

use crate::finite;

/// Changes the colour that an object is drawn in, until it is cleared. Its model and textures stay.
///
/// ```
/// # use purlin_interfaces::Tint;
/// let hit_flash = Tint::of([1.0, 0.1, 0.1]).glowing(2.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Tint {
    /// Linear RGB, which multiplies the object's own.
    pub color: Vec3,
    /// From 0 to 1. It multiplies the object's own.
    pub opacity: f32,
    /// Added to the object's own `glow`.
    pub glow: f32,
}

impl Default for Tint {
    fn default() -> Self {
        Self { color: Vec3::ONE, opacity: 1.0, glow: 0.0 }
    }
}

impl Tint {
    /// With this colour.
    pub fn of(color: impl Into<Vec3>) -> Self {
        Self { color: color.into(), ..Self::default() }
    }

    /// Sets its opacity.
    #[must_use]
    pub fn faded(self, opacity: f32) -> Self {
        Self { opacity, ..self }
    }

    /// Sets its glow.
    #[must_use]
    pub fn glowing(self, glow: f32) -> Self {
        Self { glow, ..self }
    }
}

impl Value for Tint {
    const NAME: &str = "graphics_tint";
    const VIEW: bool = true;

    fn validate(&self) -> Result<(), &'static str> {
        finite(self.color.is_finite() && self.glow.is_finite())?;
        if self.color.min_element().min(self.glow) >= 0.0 && (0.0..=1.0).contains(&self.opacity) {
            Ok(())
        } else {
            Err("`color` and `glow` cannot be below 0, and `opacity` must be from 0 to 1")
        }
    }
}

/// With `false`, an object and its [`Children`](purlin::Children) are not drawn, cast no shadow and give no light.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visible(pub bool);

impl Value for Visible {
    const NAME: &str = "graphics_visible";
    const VIEW: bool = true;
}

/// Four numbers for an object's `shader` or, on [the scene](ObjectId::SCENE), for the full-screen pass. They are
/// 0 where there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShaderParameters(pub Vec4);

impl Value for ShaderParameters {
    const NAME: &str = "graphics_parameters";
    const VIEW: bool = true;

    fn validate(&self) -> Result<(), &'static str> {
        finite(self.0.is_finite())
    }
}

/// How graphics fits an object's model to it, unless that is as it comes. Animation checks its own fit against this.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    pub size: Vec3,
    pub offset: Vec3,
    /// In degrees, as in `geometry`.
    pub rotation: Vec3,
}

impl Fit {
    pub const NONE: Self = Self { size: Vec3::ONE, offset: Vec3::ZERO, rotation: Vec3::ZERO };

    pub fn turn(&self) -> Quat {
        let radians = self.rotation.map(f32::to_radians);
        Quat::from_euler(EulerRot::YXZ, radians.y, radians.x, radians.z)
    }

    /// From the model's space to the object's.
    pub fn transform(&self) -> Affine3A {
        Affine3A::from_scale_rotation_translation(self.size, self.turn(), self.offset)
    }
}

impl Value for Fit {
    const NAME: &str = "graphics_fit";
    const VIEW: bool = true;
}
