//! Joints between bodies, as a scene lists them and as systems make them while it runs.

use glam::Vec3;
use purlin::prelude::*;

/// How a [`Joint`] lets a body move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JointKind {
    /// Not at all.
    #[default]
    Fixed,
    /// It turns about the axis.
    Hinge,
    /// It turns every way about the anchor.
    Ball,
    /// It slides along the axis.
    Slider,
    /// The two anchors get no further apart than the length.
    Rope,
    /// The two anchors are pulled or pushed until they are the length apart.
    Spring,
}

/// Drives a hinge or a slider. With neither a speed nor a target, it is a brake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Motor {
    /// In degrees or metres a second.
    pub speed: f32,
    /// Instead of a speed: where to go, in degrees or metres from where the body was joined. A hinge's is within ±180.
    pub target: Option<f32>,
    /// In newton-metres or newtons. At 0 the motor is off, and with `None` it has no limit.
    pub max_force: Option<f32>,
}

impl Motor {
    /// One that runs at a speed.
    pub fn at_speed(speed: f32) -> Self {
        Self { speed, ..Self::default() }
    }

    /// One that goes to a target and stays there.
    pub fn to_target(target: f32) -> Self {
        Self { target: Some(target), ..Self::default() }
    }

    /// With no more than this force or torque.
    #[must_use]
    pub fn limited_to(self, max_force: f32) -> Self {
        Self { max_force: Some(max_force), ..self }
    }
}

/// Joins a body to another, as the two stand.
///
/// ```
/// use purlin::ObjectId;
/// use purlin_interfaces::{Join, Joint, JointKind};
///
/// let mut rope = Joint::new(JointKind::Rope, ObjectId::named("crane"));
/// rope.length = Some(4.0);
/// let event = Join(rope);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Joint {
    /// The other body.
    pub to: ObjectId,
    /// How this one may move.
    #[serde(default)]
    pub kind: JointKind,
    /// In this body's space.
    #[serde(default)]
    pub anchor: Vec3,
    /// In this body's space. It is X unless given.
    pub axis: Option<Vec3>,
    /// How far this body may turn about the axis, in degrees, or slide along it, in metres.
    pub limits: Option<[f32; 2]>,
    /// In newtons.
    pub break_force: Option<f32>,
    /// How far a ball joint's axis may swing, in degrees.
    pub cone: Option<f32>,
    /// The other end of a rope or a spring, in the other body's space. It is that body's middle unless given.
    pub to_anchor: Option<Vec3>,
    /// Of a rope or a spring. It is the anchors' distance unless given.
    pub length: Option<f32>,
    /// Of a spring, which must have it, or of one in a hinge or a slider: in newtons a metre, or newton-metres a radian.
    pub stiffness: Option<f32>,
    /// Of that spring, in the same units times seconds.
    pub damping: Option<f32>,
    /// Of a hinge or a slider.
    pub motor: Option<Motor>,
    /// Whether the two bodies collide. Unless it is given, only those on a rope or a spring do.
    pub collides: Option<bool>,
}

impl Joint {
    /// One with its anchor at this body's middle, and nothing else set.
    pub fn new(kind: JointKind, to: ObjectId) -> Self {
        Self {
            to,
            kind,
            anchor: Vec3::ZERO,
            axis: None,
            limits: None,
            break_force: None,
            cone: None,
            to_anchor: None,
            length: None,
            stiffness: None,
            damping: None,
            motor: None,
            collides: None,
        }
    }
}

/// Gives a body one more joint.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Join(pub Joint);

impl Event for Join {
    const NAME: &str = "physics_join";
}

/// Removes all joints between a body and this other one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unjoin(pub ObjectId);

impl Event for Unjoin {
    const NAME: &str = "physics_unjoin";
}

/// Sets the motor of each hinge and slider between a body and another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SetMotor {
    /// The other body.
    pub to: ObjectId,
    /// As it moves the body that is sent this.
    pub motor: Motor,
}

impl SetMotor {
    /// For the joints to the body `to`.
    pub fn new(to: ObjectId, motor: Motor) -> Self {
        Self { to, motor }
    }
}

impl Event for SetMotor {
    const NAME: &str = "physics_set_motor";
}
