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

/// How fast an object turns about the world's axes, in radians a second. Posting it on a body sets the body's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AngularVelocity(pub Vec3);

impl Value for AngularVelocity {
    const NAME: &str = "physics_angular_velocity";

    #[inline]
    fn validate(&self) -> Result<(), &'static str> {
        finite(self.0.is_finite())
    }
}

/// Pushes a body through its centre of mass, in newtons, until it is cleared or another is posted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Force(pub Vec3);

impl Value for Force {
    const NAME: &str = "physics_force";

    fn validate(&self) -> Result<(), &'static str> {
        finite(self.0.is_finite())
    }
}

/// Turns a body about the world's axes, in newton-metres, until it is cleared or another is posted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Torque(pub Vec3);

impl Value for Torque {
    const NAME: &str = "physics_torque";

    fn validate(&self) -> Result<(), &'static str> {
        finite(self.0.is_finite())
    }
}

/// The acceleration of bodies. That of [the scene](ObjectId::SCENE) holds for each body that has none of its own.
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

/// Pushes a body at a point, and so turns it too. Sent on each clock, a force times the clock's length is that force.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImpulseAt {
    /// In newton-seconds.
    pub impulse: Vec3,
    /// In the world.
    pub point: DVec3,
}

impl Event for ImpulseAt {
    const NAME: &str = "physics_impulse_at";
}

/// Turns a body about the world's axes, in newton-metre-seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AngularImpulse(pub Vec3);

impl Event for AngularImpulse {
    const NAME: &str = "physics_angular_impulse";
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
    /// The way in which the other pushed this one. Zero if that is not known.
    #[serde(default)]
    pub normal: Vec3,
}

impl Impact {
    /// An impact with `other`.
    pub fn new(other: ObjectId, point: DVec3, speed: f32) -> Self {
        Self { other, point, speed, normal: Vec3::ZERO }
    }

    /// With its normal.
    #[must_use]
    pub fn along(self, normal: Vec3) -> Self {
        Self { normal, ..self }
    }
}

impl Event for Impact {
    const NAME: &str = "impact";
}

/// What has become of a [`Contact`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ContactPhase {
    /// The two did not touch on the clock before.
    Began,
    /// They still touch. It is sent on each clock while one of them is awake.
    Held,
    /// They have parted, or the other is gone.
    Ended,
}

/// A body that has `contacts = true` touches another, or no longer does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Contact {
    /// The other body.
    pub other: ObjectId,
    /// Whether it is new, goes on or is over.
    pub phase: ContactPhase,
    /// Where they touch, or last did, in the world.
    pub point: DVec3,
    /// The way in which the other pushes this one.
    pub normal: Vec3,
    /// How hard, in newtons and without friction. It is 0 at the end, and unless one of the two is dynamic.
    pub force: f32,
}

impl Contact {
    /// A contact with `other`.
    pub fn new(other: ObjectId, phase: ContactPhase, point: DVec3, normal: Vec3, force: f32) -> Self {
        Self { other, phase, point, normal, force }
    }
}

impl Event for Contact {
    const NAME: &str = "physics_contact";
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
