//! How a vehicle is driven, and where its wheels are.

use glam::{Quat, Vec3};
use purlin::prelude::*;

use crate::finite;

/// What a vehicle's driver does. It holds until another is posted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Driving {
    /// From −1, in reverse, to 1.
    pub throttle: f32,
    /// From −1, to the left, to 1.
    pub steer: f32,
    /// From 0 to 1.
    pub brake: f32,
}

impl Driving {
    /// With the pedals and the wheel in these places.
    pub fn new(throttle: f32, steer: f32, brake: f32) -> Self {
        Self { throttle, steer, brake }
    }
}

impl Value for Driving {
    const NAME: &str = "physics_driving";

    fn validate(&self) -> Result<(), &'static str> {
        finite(Vec3::new(self.throttle, self.steer, self.brake).is_finite())
    }
}

/// One of a vehicle's [`Wheels`], in its body's space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WheelPose {
    /// Of its middle.
    pub position: Vec3,
    /// How it is steered, and how far it has rolled about X.
    pub orientation: Quat,
    /// What it stands on.
    pub ground: Option<ObjectId>,
}

/// A vehicle's wheels, in the order of its settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wheels(pub Vec<WheelPose>);

impl Value for Wheels {
    const NAME: &str = "physics_wheels";
}
