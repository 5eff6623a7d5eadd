//! Where things are. The three parts are separate values, so a mover and a spinner never collide.

use glam::{DVec3, Quat, Vec3};
use purlin::prelude::*;

use crate::finite;

/// An object's place in the world. It is in `f64`, so it is exact far from the origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position(pub DVec3);

impl Value for Position {
    const NAME: &str = "position";

    #[inline]
    fn validate(&self) -> Result<(), &'static str> {
        finite(self.0.is_finite())
    }

    fn blend(&self, next: &Self, t: f32) -> Self {
        Self(self.0 + (next.0 - self.0) * f64::from(t))
    }

    fn shift(&self, from: &Self, to: &Self) -> Self {
        Self(self.0 + (to.0 - from.0))
    }
}

/// How an object is turned in the world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Orientation(pub Quat);

impl Orientation {
    /// Turned further about the world's Y axis, counter-clockwise as seen from above.
    #[must_use]
    pub fn turned_about_y(self, radians: f32) -> Self {
        Self((Quat::from_rotation_y(radians) * self.0).normalize())
    }
}

#[inline]
fn unit(rotation: Quat) -> Result<(), &'static str> {
    if (rotation.length_squared() - 1.0).abs() < 0.01 { Ok(()) } else { Err("it is not a quaternion of length 1") }
}

impl Value for Orientation {
    const NAME: &str = "orientation";

    #[inline]
    fn validate(&self) -> Result<(), &'static str> {
        unit(self.0)
    }

    fn blend(&self, next: &Self, t: f32) -> Self {
        Self(self.0.normalize().lerp(next.0.normalize(), t))
    }

    fn shift(&self, from: &Self, to: &Self) -> Self {
        Self((to.0.normalize() * from.0.normalize().inverse() * self.0).normalize())
    }
}

/// How an object is stretched along its own axes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale(pub Vec3);

impl Default for Scale {
    fn default() -> Self {
        Self(Vec3::ONE)
    }
}

impl Value for Scale {
    const NAME: &str = "scale";

    #[inline]
    fn validate(&self) -> Result<(), &'static str> {
        finite(self.0.is_finite())
    }

    fn blend(&self, next: &Self, t: f32) -> Self {
        Self(self.0.lerp(next.0, t))
    }
}

/// The object that a child is placed relative to. Geometry keeps the child's [`Position`],
/// [`Orientation`] and [`Scale`]; others move it by its local values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent(pub ObjectId);

impl Value for Parent {
    const NAME: &str = "parent";
}

/// A child's place in its parent's space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LocalPosition(pub DVec3);

impl Value for LocalPosition {
    const NAME: &str = "local_position";

    fn validate(&self) -> Result<(), &'static str> {
        finite(self.0.is_finite())
    }
}

/// How a child is turned in its parent's space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LocalOrientation(pub Quat);

impl Value for LocalOrientation {
    const NAME: &str = "local_orientation";

    fn validate(&self) -> Result<(), &'static str> {
        unit(self.0)
    }
}

/// A child's scale, on top of its parent's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LocalScale(pub Vec3);

impl Value for LocalScale {
    const NAME: &str = "local_scale";

    fn validate(&self) -> Result<(), &'static str> {
        finite(self.0.is_finite())
    }
}

/// Puts an object somewhere else, with its children, and stops its body. No frame shows it on the
/// way. For a child, the place is in its parent's space.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Teleport {
    /// Where to.
    pub position: DVec3,
    /// How it is turned on arrival, or `None` for as it was.
    pub orientation: Option<Quat>,
}

impl Teleport {
    /// To `position`, turned as it is.
    pub fn to(position: DVec3) -> Self {
        Self { position, orientation: None }
    }

    /// Also turns it.
    #[must_use]
    pub fn facing(self, orientation: Quat) -> Self {
        Self { orientation: Some(orientation), ..self }
    }
}

impl Event for Teleport {
    const NAME: &str = "teleport";
}
