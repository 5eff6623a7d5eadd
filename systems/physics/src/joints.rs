//! Makes, breaks and removes joints.
//!
//! rapier measures how the second body has moved against the first, and a joint's settings say how the
//! first, which has the joint, moves against the second. So limits and motors change their signs.

use std::f32::consts::PI;

use purlin::prelude::*;
use purlin_interfaces::glam::{Quat, Vec3};
use purlin_interfaces::{Joint, JointBroken, JointKind};
use rapier3d::prelude::{
    GenericJoint, ImpulseJointHandle, JointAxesMask, JointAxis, JointEnabled, MotorModel, Pose, RigidBodyHandle,
};

use crate::Physics;
use crate::limits::{Rule, obey};
use crate::motors::{self, Winding};
use crate::world::World;

/// A hinge with a limit from this many degrees on has its turns counted.
const WIDE: f32 = 150.0;

/// Its stiffness and damping, if it has either.
fn spring(joint: &Joint) -> Option<[f32; 2]> {
    joint.stiffness.or(joint.damping).map(|_| [joint.stiffness, joint.damping].map(Option::unwrap_or_default))
}

pub(crate) fn rules(joint: &Joint) -> impl Iterator<Item = Rule> + use<> {
    let has_axis = matches!(joint.kind, JointKind::Hinge | JointKind::Slider);
    let has_ends = matches!(joint.kind, JointKind::Rope | JointKind::Spring);
    let (is_ball, is_spring) = (joint.kind == JointKind::Ball, joint.kind == JointKind::Spring);
    let sizes = [joint.length, joint.stiffness, joint.damping];
    let own = [
        (joint.anchor.is_finite() && joint.to_anchor.is_none_or(Vec3::is_finite), "a joint's anchors must be finite"),
        (joint.axis.is_none_or(|axis| axis.try_normalize().is_some()), "a joint's `axis` cannot be zero"),
        (joint.break_force.is_none_or(|force| force > 0.0), "a joint's `break_force` must be above 0"),
        (
            joint.limits.is_none_or(|[least, most]| (has_axis || is_ball) && least <= most),
            "only a hinge, a slider or a ball joint has `limits`, and the lower one comes first",
        ),
        (
            !is_ball || joint.limits.iter().flatten().all(|limit| limit.abs() < 180.0),
            "a ball joint's `limits` must be between -180 and 180",
        ),
        (
            joint.cone.is_none_or(|cone| is_ball && cone > 0.0 && cone < 180.0),
            "only a ball joint has a `cone`, which is between 0 and 180",
        ),
        (
            has_ends || joint.to_anchor.is_none() && joint.length.is_none(),
            "only a rope or a spring has a `to_anchor` or a `length`",
        ),
        (
            sizes.iter().flatten().all(|size| (0.0..=f32::MAX).contains(size)),
            "a joint's `length`, `stiffness` and `damping` cannot be below 0",
        ),
        (!is_spring || joint.stiffness.is_some(), "a spring needs a `stiffness`"),
        (
            is_spring || has_axis || joint.stiffness.is_none() && joint.damping.is_none(),
            "only a spring, a hinge or a slider has `stiffness` and `damping`",
        ),
        (has_axis || joint.motor.is_none(), "only a hinge or a slider has a `motor`"),
    ];
    own.into_iter()
        .chain(joint.motor.map(|motor| motors::rules(&motor, joint.kind, spring(joint))).into_iter().flatten())
}

/// Joins two bodies as they stand. `places` are where the two objects are on them, and `between` is where
/// the first body is in the second's space.
fn build(joint: &Joint, places: [Pose; 2], between: Pose) -> GenericJoint {
    let has_ends = matches!(joint.kind, JointKind::Rope | JointKind::Spring);
    let mut built = GenericJoint::new(match joint.kind {
        JointKind::Hinge => JointAxesMask::LOCKED_REVOLUTE_AXES,
        JointKind::Ball => JointAxesMask::LOCKED_SPHERICAL_AXES,
        JointKind::Slider => JointAxesMask::LOCKED_PRISMATIC_AXES,
        _ if has_ends => JointAxesMask::empty(),
        _ => JointAxesMask::LOCKED_FIXED_AXES,
    });
    let axis = Quat::from_rotation_arc(Vec3::X, joint.axis.map_or(Vec3::X, Vec3::normalize));
    built.local_frame1 = places[0] * Pose::from_parts(joint.anchor, axis);
    built.local_frame2 = between * built.local_frame1;
    built.contacts_enabled = joint.collides.unwrap_or(has_ends);

    let (axis, unit) = match joint.kind {
        JointKind::Hinge | JointKind::Ball => (JointAxis::AngX, -PI / 180.0),
        _ => (JointAxis::LinX, -1.0),
    };
    let mut rest = 0.0;
    if has_ends {
        let end = places[1].transform_point(joint.to_anchor.unwrap_or_default());
        rest = joint.length.unwrap_or(end.distance(built.local_frame2.translation));
        (built.local_frame2.translation, built.coupled_axes) = (end, JointAxesMask::LIN_AXES);
    }
    if joint.kind == JointKind::Rope {
        built.set_limits(axis, [0.0, rest]);
    }
    if let Some([least, most]) = joint.limits {
        built.set_limits(axis, [most * unit, least * unit]);
    }
    if let Some(cone) = joint.cone {
        built.coupled_axes = JointAxesMask::ANG_Y | JointAxesMask::ANG_Z;
        built.set_limits(JointAxis::AngY, [-1.0, cone.to_radians()]);
    }
    if let Some([stiffness, damping]) = spring(joint) {
        built.set_motor_position(axis, rest, stiffness, damping);
        built.set_motor_model(axis, MotorModel::ForceBased);
    }
    built
}

impl World {
    /// rapier switches a body off when it stops being finite, and with it the joints that it has then. One
    /// that comes later has to be switched off here, or the solver is handed a body that it doesn't know.
    pub fn insert_joint(&mut self, ends: [RigidBodyHandle; 2], mut joint: GenericJoint) -> ImpulseJointHandle {
        let is_on = ends.iter().all(|&end| self.rapier.bodies[end].is_enabled());
        joint.enabled = if is_on { JointEnabled::Enabled } else { JointEnabled::DisabledByAttachedBody };
        self.rapier.insert_impulse_joint(ends[0], ends[1], joint)
    }

    pub fn join(&mut self, id: ObjectId, joint: &Joint, task: &Task<Physics>) {
        if let Err(error) = obey(rules(joint)) {
            return task.warn(error.context(format!("{} is not joined", task.describe(id))));
        }
        let Some(((own, here), (other, there))) =
            self.body_of(id).zip(self.body_of(joint.to)).filter(|(own, other)| own.0 != other.0)
        else {
            let to = task.describe(joint.to);
            return task.warn_about(id, "joints", format_args!("it has a joint to {to}, which is no other body"));
        };
        let bodies = [own, other].map(|body| &self.rapier.bodies[body]);
        let built = build(joint, [here, there], bodies[1].position().inverse() * *bodies[0].position());
        let handle = self.insert_joint([own, other], built);
        if let Some(motor) = &joint.motor {
            self.fit_motor(handle, motor, 1.0);
        }
        self.breakable.extend(joint.break_force.map(|force| (handle, force)));
        if joint.kind == JointKind::Hinge && joint.limits.iter().flatten().any(|limit| limit.abs() >= WIDE) {
            let limits = built.limits[JointAxis::AngX as usize];
            self.windings.push(Winding { joint: handle, limits: [limits.min, limits.max], angle: 0.0 });
        }
        for end in [id, joint.to] {
            self.parts.note_joint(end, handle, &self.rapier);
        }
    }

    /// Each with whether `id` is the body that has it.
    pub fn joints_between(&self, id: ObjectId, other: ObjectId) -> Vec<(ImpulseJointHandle, bool)> {
        let Some(((own, _), (other, _))) = self.body_of(id).zip(self.body_of(other)) else { return Vec::new() };
        let joints = self.rapier.impulse_joints.joints_between(own, other);
        joints.map(|(handle, joint)| (handle, joint.body1() == own)).collect()
    }

    pub fn unjoin(&mut self, id: ObjectId, other: ObjectId) {
        for (joint, _) in self.joints_between(id, other) {
            self.rapier.remove_impulse_joint(joint);
        }
    }

    pub fn break_joints(&mut self, task: &mut Task<Physics>) {
        // rapier keeps a joint's impulses for one substep.
        let parameters = &self.rapier.integration_parameters;
        let to_force = parameters.num_solver_iterations as f32 / parameters.dt;
        let mut breakable = std::mem::take(&mut self.breakable);
        breakable.retain(|&(handle, strength)| {
            let Some(joint) = self.rapier.impulse_joints.get(handle) else { return false };
            let along =
                |axis: usize| joint.impulses[axis] + joint.data.limits[axis].impulse + joint.data.motors[axis].impulse;
            if Vec3::from([0, 1, 2].map(along)).length() * to_force <= strength {
                return true;
            }
            let point =
                self.in_world(self.rapier.bodies[joint.body1()].position().transform_point(joint.data.local_anchor1()));
            task.send(self.owner(joint.body1()), JointBroken::new(self.owner(joint.body2()), point));
            self.broken.push(handle);
            self.joints_broken = self.joints_broken.saturating_add(1);
            false
        });
        self.breakable = breakable;
    }

    pub fn remove_broken_joints(&mut self) {
        self.broken.drain(..).for_each(|joint| _ = self.rapier.remove_impulse_joint(joint));
    }
}
