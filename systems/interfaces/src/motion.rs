//! How things move and meet.

use glam::{DVec3, Vec3};
use purlin::prelude::*;

use crate::finite;

/// How fast an object moves, in the world. Posting it on a body sets the body's velocity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Velocity(pub Vec3);

impl Value for Velocity {
    const NAME: &str = "velocity";

    #[inline]
    fn validate(&self) -> Result<(), &'static str> {
        finite(self.0.is_finite())
    }
}

/// The acceleration of every body. It is a value of [the scene](ObjectId::SCENE).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gravity(pub Vec3);

impl Value for Gravity {
    const NAME: &str = "gravity";

    fn validate(&self) -> Result<(), &'static str> {
        finite(self.0.is_finite())
    }
}

/// Pushes a body through its centre of mass, in newton-seconds. Impulses add up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Impulse(pub Vec3);

impl Event for Impulse {
    const NAME: &str = "impulse";
}

/// A body has hit another. Each of the two is sent one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Impact {
    /// The other body.
    pub other: ObjectId,
    /// Where they met, in the world.
    pub point: DVec3,
    /// How fast they were closing.
    pub speed: f32,
}

impl Impact {
    /// An impact with `other`.
    pub fn new(other: ObjectId, point: DVec3, speed: f32) -> Self {
        Self { other, point, speed }
    }
}

impl Event for Impact {
    const NAME: &str = "impact";
}

/// One of a body's joints has broken under load.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JointBroken {
    /// The body that it was joined to.
    pub other: ObjectId,
    /// Where the joint was, in the world.
    pub point: DVec3,
}

impl JointBroken {
    /// The breaking of a joint to `other`.
    pub fn new(other: ObjectId, point: DVec3) -> Self {
        Self { other, point }
    }
}

impl Event for JointBroken {
    const NAME: &str = "joint_broken";
}

/// A body has entered or left a sensor. Each of the two is sent one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overlap {
    /// The other one. It may be gone, which also ends an overlap.
    pub other: ObjectId,
    /// Whether it entered.
    pub began: bool,
}

impl Overlap {
    /// The beginning or the end of an overlap with `other`.
    pub fn new(other: ObjectId, began: bool) -> Self {
        Self { other, began }
    }
}

impl Event for Overlap {
    const NAME: &str = "overlap";
}

/// How fast a character tries to walk, along the ground. It holds until another is posted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stride(pub Vec3);

impl Value for Stride {
    const NAME: &str = "stride";

    fn validate(&self) -> Result<(), &'static str> {
        finite(self.0.is_finite())
    }
}

/// Sends a character upwards at this speed, whether or not it is [`Grounded`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Jump(pub f32);

impl Event for Jump {
    const NAME: &str = "jump";
}

/// Whether a character stands on something that it does not slide off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grounded(pub bool);

impl Value for Grounded {
    const NAME: &str = "grounded";
}
