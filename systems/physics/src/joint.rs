//! One of a body's `joints`.

use purlin::prelude::*;
use purlin_interfaces::glam::{Quat, Vec3};
use rapier3d::prelude::{GenericJoint, GenericJointBuilder, JointAxesMask, JointAxis, Pose};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Fixed,
    Hinge,
    Ball,
    Slider,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Joint {
    pub to: ObjectId,
    #[serde(default)]
    kind: Kind,
    /// In this body's space, like the axis.
    #[serde(default)]
    anchor: Vec3,
    axis: Option<Vec3>,
    /// How far this body may turn, in degrees, or slide, in metres.
    limits: Option<[f32; 2]>,
    pub break_force: Option<f32>,
}

impl Joint {
    /// Each rule, and whether it holds.
    pub fn rules(&self) -> [(bool, &'static str); 3] {
        let has_axis = matches!(self.kind, Kind::Hinge | Kind::Slider);
        [
            (self.axis.is_none_or(|axis| axis.try_normalize().is_some()), "a joint's `axis` cannot be zero"),
            (self.break_force.is_none_or(|force| force > 0.0), "a joint's `break_force` must be above 0"),
            (
                self.limits.is_none_or(|[least, most]| has_axis && least <= most),
                "only a hinge or a slider has `limits`, and the lower one comes first",
            ),
        ]
    }

    /// Joins two bodies as they stand.
    pub fn build(&self, own: &Pose, other: &Pose) -> GenericJoint {
        let locked = match self.kind {
            Kind::Fixed => JointAxesMask::LOCKED_FIXED_AXES,
            Kind::Hinge => JointAxesMask::LOCKED_REVOLUTE_AXES,
            Kind::Ball => JointAxesMask::LOCKED_SPHERICAL_AXES,
            Kind::Slider => JointAxesMask::LOCKED_PRISMATIC_AXES,
        };
        let frame =
            Pose::from_parts(self.anchor, Quat::from_rotation_arc(Vec3::X, self.axis.map_or(Vec3::X, Vec3::normalize)));
        let joint = GenericJointBuilder::new(locked)
            .local_frame1(frame)
            .local_frame2(other.inverse() * *own * frame)
            .contacts_enabled(false);
        // rapier measures how the other body has moved against this one.
        match self.limits.map(|[least, most]| [-most, -least]) {
            Some(limits) if self.kind == Kind::Hinge => joint.limits(JointAxis::AngX, limits.map(f32::to_radians)),
            Some(limits) => joint.limits(JointAxis::LinX, limits),
            None => joint,
        }
        .build()
    }
}
