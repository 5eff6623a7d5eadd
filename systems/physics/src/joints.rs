//! Makes, drives, breaks and removes joints.
//!
//! rapier measures how the second body has moved against the first, and a joint's settings say how the
//! first, which has the joint, moves against the second. So limits and motors change their signs.

use std::f32::consts::{PI, TAU};

use purlin::prelude::*;
use purlin_interfaces::glam::{Quat, Vec3};
use purlin_interfaces::{Joint, JointBroken, JointKind, Motor};
use rapier3d::prelude::{GenericJoint, ImpulseJointHandle, JointAxesMask, JointAxis, MotorModel, Pose};

use crate::Physics;
use crate::limits::{Rule, obey};
use crate::world::World;

/// The gains of a motor, as accelerations, so that it is as firm on any mass.
const SPEED_GAIN: f32 = 1e5;
const TARGET_STIFFNESS: f32 = 1e4;
const TARGET_DAMPING: f32 = 200.0;
/// A hinge with a limit from this many degrees on has its turns counted.
const WIDE: f32 = 150.0;
/// How far to each side of a counted hinge's angle rapier is shown its limits, in radians.
const WINDOW: f32 = 2.0;

/// rapier knows a hinge's angle only within a turn. So the whole angle is kept here, and rapier is
/// given the part of the range that is near it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Winding {
    joint: ImpulseJointHandle,
    limits: [f32; 2],
    angle: f32,
}

fn motor_rules(motor: &Motor, kind: JointKind) -> [Rule; 4] {
    [
        (motor.speed.is_finite() && motor.target.is_none_or(f32::is_finite), "a motor's numbers must be finite"),
        (motor.target.is_none() || motor.speed == 0.0, "a motor has a `speed` or a `target`, and not both"),
        (motor.max_force.is_none_or(|force| force >= 0.0), "a motor's `max_force` cannot be below 0"),
        (
            kind != JointKind::Hinge || motor.target.is_none_or(|target| target.abs() <= 180.0),
            "a hinge's `target` must be from -180 to 180",
        ),
    ]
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
    own.into_iter().chain(joint.motor.map(|motor| motor_rules(&motor, joint.kind)).into_iter().flatten())
}

/// The axis that a hinge or a slider leaves free, and the factor that takes settings to rapier's units.
fn free_axis(joint: &GenericJoint) -> Option<(JointKind, JointAxis, f32)> {
    match joint.locked_axes {
        JointAxesMask::LOCKED_REVOLUTE_AXES => Some((JointKind::Hinge, JointAxis::AngX, -PI / 180.0)),
        JointAxesMask::LOCKED_PRISMATIC_AXES => Some((JointKind::Slider, JointAxis::LinX, -1.0)),
        _ => None,
    }
}

/// On a joint with a spring of its own, the motor moves that spring's rest.
fn set_motor(joint: &mut GenericJoint, motor: &Motor) {
    let Some((_, axis, unit)) = free_axis(joint) else { return };
    let spring = joint.motor(axis).filter(|spring| spring.model == MotorModel::ForceBased);
    let (stiffness, damping) = match (spring, motor.target) {
        (Some(spring), _) => (spring.stiffness, spring.damping),
        (None, Some(_)) => (TARGET_STIFFNESS, TARGET_DAMPING),
        (None, None) => (0.0, SPEED_GAIN),
    };
    joint.set_motor(axis, motor.target.unwrap_or(0.0) * unit, motor.speed * unit, stiffness, damping);
    joint.set_motor_max_force(axis, motor.max_force.unwrap_or(f32::MAX).min(f32::MAX));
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
    if joint.stiffness.is_some() || joint.damping.is_some() {
        built.set_motor_position(axis, rest, joint.stiffness.unwrap_or(0.0), joint.damping.unwrap_or(0.0));
        built.set_motor_model(axis, MotorModel::ForceBased);
    }
    if let Some(motor) = &joint.motor {
        set_motor(&mut built, motor);
    }
    built
}

impl World {
    pub fn join(&mut self, id: ObjectId, joint: &Joint, task: &Task<Physics>) {
        if let Err(error) = obey(rules(joint)) {
            return task.warn(error.context(format!("{} is not joined", task.describe(id))));
        }
        let to = task.describe(joint.to);
        let Some(((own, here), (other, there))) =
            self.body_of(id).zip(self.body_of(joint.to)).filter(|(own, other)| own.0 != other.0)
        else {
            return task.warn_about(id, "joints", format_args!("it has a joint to {to}, which is no other body"));
        };
        let bodies = [own, other].map(|body| &self.rapier.bodies[body]);
        let built = build(joint, [here, there], bodies[1].position().inverse() * *bodies[0].position());
        let handle = self.rapier.insert_impulse_joint(own, other, built);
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
    fn joints_between(&self, id: ObjectId, other: ObjectId) -> Vec<(ImpulseJointHandle, bool)> {
        let Some(((own, _), (other, _))) = self.body_of(id).zip(self.body_of(other)) else { return Vec::new() };
        let joints = self.rapier.impulse_joints.joints_between(own, other);
        joints.map(|(handle, joint)| (handle, joint.body1() == own)).collect()
    }

    pub fn unjoin(&mut self, id: ObjectId, other: ObjectId) {
        for (joint, _) in self.joints_between(id, other) {
            self.rapier.remove_impulse_joint(joint);
        }
    }

    pub fn set_motor(&mut self, id: ObjectId, other: ObjectId, motor: &Motor, task: &Task<Physics>) {
        let mut outcome = Err(Error::new(format!("it has no hinge or slider to {}", task.describe(other))));
        for (handle, is_own) in self.joints_between(id, other) {
            let Some(joint) = self.rapier.impulse_joints.get_mut(handle, true) else { continue };
            let Some((kind, ..)) = free_axis(&joint.data) else { continue };
            let mut motor = *motor;
            if !is_own {
                (motor.speed, motor.target) = (-motor.speed, motor.target.map(|target| -target));
            }
            outcome = obey(motor_rules(&motor, kind)).map(|()| set_motor(&mut joint.data, &motor));
        }
        if let Err(error) = outcome {
            task.warn(error.context(format!("no motor of {} is set", task.describe(id))));
        }
    }

    /// Counts the turns of the last step, and shows rapier the limits for the next.
    pub fn wind_hinges(&mut self, seconds: f32) {
        let (bodies, joints) = (&self.rapier.bodies, &mut self.rapier.impulse_joints);
        self.windings.retain_mut(|Winding { joint: handle, limits: [least, most], angle }| {
            let Some(joint) = joints.get(*handle) else { return false };
            let (first, second) = (&bodies[joint.body1()], &bodies[joint.body2()]);
            let frame = *first.rotation() * joint.data.local_frame1.rotation;
            let turn = frame.inverse() * *second.rotation() * joint.data.local_frame2.rotation;
            let within_turn = 2.0 * rapier3d::na::RealField::atan2(turn.x, turn.w);
            // Of the angles that look alike, the one that its speed has most likely taken it to.
            let travel = (second.angvel() - first.angvel()).dot(frame * Vec3::X) * seconds;
            let guess = *angle + if travel.abs() > 1.0 { travel } else { 0.0 };
            *angle = within_turn + ((guess - within_turn) / TAU).round() * TAU;

            let is_near = *angle - WINDOW < *least || *angle + WINDOW > *most;
            let low = least.min(*angle + WINDOW / 2.0).max(*angle - WINDOW);
            let high = most.max(*angle - WINDOW / 2.0).min(*angle + WINDOW);
            let window = is_near.then_some([low, high]);
            if joint.data.limits(JointAxis::AngX).map(|limits| [limits.min, limits.max]) != window
                && let Some(joint) = joints.get_mut(*handle, false)
            {
                joint.data.limit_axes.remove(JointAxesMask::ANG_X);
                if let Some(window) = window {
                    joint.data.set_limits(JointAxis::AngX, window);
                }
            }
            true
        });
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
