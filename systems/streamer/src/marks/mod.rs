//! Paint and dents on scenery.
//!
//! A mark is a few numbers, and is what a changes file and a save hold. The textures and meshes that it touches
//! are made anew from the pack's whenever they are loaded, so a mark outlasts a new bake and another GPU.

mod dent;
mod paint;

pub(crate) use dent::dented;
pub(crate) use paint::painted;
use purlin::prelude::*;
use purlin_interfaces::Part;
use purlin_interfaces::glam::{DVec3, Vec3, Vec4};

use crate::pack::Bounds;

/// The largest radius of a mark, in metres.
const MAX_RADIUS: f32 = 100.0;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Effect {
    Paint(Vec4),
    Dent(Vec3),
}

/// It acts on all that is within a ball.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub at: DVec3,
    pub radius: f32,
    pub effect: Effect,
}

impl Mark {
    pub fn check(&self) -> Result<()> {
        let is_finite = match self.effect {
            Effect::Paint(color) => color.is_finite(),
            Effect::Dent(push) => push.is_finite(),
        };
        if is_finite && self.at.is_finite() && (0.001..=MAX_RADIUS).contains(&self.radius) {
            return Ok(());
        }
        Err(Error::new(format!("a mark's numbers must be finite, and its radius from 0.001 to {MAX_RADIUS} metres")))
    }

    /// Whether it may touch a triangle. It is relative to the same origin as that.
    fn is_near(&self, corners: [Vec3; 3]) -> bool {
        let ([a, b, c], at) = (corners, self.at.as_vec3());
        Bounds([a.min(b).min(c), a.max(b).max(c)]).distance(at) < self.radius
            && (b - a).cross(c - a).normalize_or_zero().dot(at - a).abs() < self.radius
    }

    pub fn touches(&self, part: &Part) -> bool {
        part.mesh.triangles().iter().any(|&triangle| self.is_near(corners_of(part, triangle)))
    }
}

fn corners_of(part: &Part, triangle: [u32; 3]) -> [Vec3; 3] {
    triangle.map(|index| part.transform.transform_point3(part.mesh.positions[index as usize]))
}
