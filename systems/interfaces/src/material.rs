//! The look of surfaces, and lights.

use std::sync::Arc;

use glam::{Affine2, Vec3, Vec4};
use purlin::prelude::*;

use crate::Image;

/// The look of a surface, in glTF's metal-rough terms. Each map multiplies its factor.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Material {
    /// Linear RGB and alpha.
    pub color: Vec4,
    /// From 0 to 1.
    pub metallic: f32,
    /// From 0, a mirror, to 1.
    pub roughness: f32,
    /// The light that it gives off, in linear RGB.
    pub emissive: Vec3,
    /// How strongly the normal map bends normals.
    pub normal_scale: f32,
    /// How much of the occlusion map applies.
    pub occlusion: f32,
    /// The maps of colour, of roughness (green) and metal (blue), of normals, of occlusion (red) and
    /// of emission, in that order.
    pub maps: [Option<Texture>; 5],
    /// What its alpha does.
    pub alpha: Alpha,
    /// Whether the back is drawn too.
    pub double_sided: bool,
    /// Whether it shows its colour as it is, whatever the light.
    pub unlit: bool,
}

impl Default for Material {
    fn default() -> Self {
        Self {
            color: Vec4::ONE,
            metallic: 0.0,
            roughness: 0.8,
            emissive: Vec3::ZERO,
            normal_scale: 1.0,
            occlusion: 1.0,
            maps: Default::default(),
            alpha: Alpha::Opaque,
            double_sided: false,
            unlit: false,
        }
    }
}

impl Material {
    /// A matt material with this colour map.
    pub fn painted(image: Arc<Image>) -> Self {
        Self { maps: [Some(Texture::new(image)), None, None, None, None], ..Self::default() }
    }
}

/// What a [`Material`]'s alpha does.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Alpha {
    /// Nothing.
    Opaque,
    /// Whatever has less alpha than this is not drawn.
    Mask(f32),
    /// What is behind shows through.
    Blend,
}

/// An image, and how it is laid on a surface.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Texture {
    /// The pixels.
    pub image: Arc<Image>,
    /// What lies past its edges, across and down.
    pub wrap: [Wrap; 2],
    /// Whether pixels stay sharp squares when they are magnified.
    pub sharp: bool,
    /// Whether it uses the mesh's second set of texture coordinates.
    pub second_uvs: bool,
    /// Applied to the texture coordinates.
    pub transform: Affine2,
}

impl Texture {
    /// A texture that repeats.
    pub fn new(image: Arc<Image>) -> Self {
        Self { image, wrap: [Wrap::Repeat; 2], sharp: false, second_uvs: false, transform: Affine2::IDENTITY }
    }
}

/// What lies past the edge of a [`Texture`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wrap {
    /// The image again.
    Repeat,
    /// Its mirror image.
    Mirror,
    /// The edge's colour.
    Clamp,
}

/// A lamp. It shines along −Z.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Light {
    /// How it spreads.
    pub kind: LightKind,
    /// Linear RGB.
    pub color: Vec3,
    /// In candela, or in lux for a directional light. The default sun has about 3 lux.
    pub intensity: f32,
    /// The distance at which it has faded out. With none, that is where it no longer shows.
    pub range: Option<f32>,
    /// For a spot: the angles from its axis, in degrees, at which it starts to fade and ends.
    pub cone: [f32; 2],
    /// Whether a point or a spot casts shadows.
    pub shadow: bool,
}

impl Default for Light {
    fn default() -> Self {
        Self {
            kind: LightKind::Point,
            color: Vec3::ONE,
            intensity: 20.0,
            range: None,
            cone: [25.0, 35.0],
            shadow: false,
        }
    }
}

/// How a [`Light`] spreads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LightKind {
    /// Every way.
    Point,
    /// In a cone.
    Spot,
    /// From infinitely far away.
    Directional,
}
