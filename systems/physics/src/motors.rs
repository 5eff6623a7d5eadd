//! The motors of hinges and sliders, and the counting of a hinge's turns. All is in rapier's sense and units.
//!
//! rapier's motor turns a body about its own centre of mass, and the hinge then takes most of that back. So a
//! door creeps under a load, and a small weight on a long arm hardly moves. Here each motor has a servo, which
//! sets its speed before each step: higher by as much as will be taken back, and by what it has fallen behind.

use std::f32::consts::{PI, TAU};

use purlin::prelude::*;
use purlin_interfaces::glam::{Mat3, Vec3};
use purlin_interfaces::{JointKind, Motor};
use rapier3d::prelude::{
    GenericJoint, ImpulseJoint, ImpulseJointHandle, JointAxesMask, JointAxis, MotorModel, RigidBody, RigidBodySet,
};

use crate::Physics;
use crate::limits::{Rule, obey};
use crate::world::World;

/// The gain of rapier's motor, as an acceleration, so that it is as firm on any mass.
const GAIN: f32 = 1e5;
/// The share of its lag that a servo makes up in a step, and the share of a lasting error that it adds to its lag.
const CATCH_UP: f32 = 0.25;
const TRIM: f32 = 0.02;
/// In radians or metres. A servo that is held back further gives up the rest.
const MAX_LAG: f32 = 0.1;
/// How far to each side of a counted hinge's angle rapier is shown its limits, in radians.
const WINDOW: f32 = 2.0;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Servo {
    pub joint: ImpulseJointHandle,
    speed: f32,
    target: Option<f32>,
    lag: f32,
    /// Where it should be after the last step.
    due: Option<f32>,
}

/// rapier knows a hinge's angle only within a turn. So the whole angle is kept here, and rapier is
/// given the part of the range that is near it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Winding {
    pub joint: ImpulseJointHandle,
    pub limits: [f32; 2],
    pub angle: f32,
}

/// `spring` is the joint's stiffness and damping, if it has either.
pub(crate) fn rules(motor: &Motor, kind: JointKind, spring: Option<[f32; 2]>) -> [Rule; 5] {
    let acts = |[stiffness, damping]: [f32; 2]| {
        if motor.target.is_some() { stiffness > 0.0 } else { motor.speed == 0.0 || damping > 0.0 }
    };
    [
        (
            spring.is_none_or(acts),
            "on a joint with a spring, a motor's `target` needs `stiffness`, and its `speed` needs `damping`",
        ),
        (motor.speed.is_finite() && motor.target.is_none_or(f32::is_finite), "a motor's numbers must be finite"),
        (motor.target.is_none() || motor.speed == 0.0, "a motor has a `speed` or a `target`, and not both"),
        (motor.max_force.is_none_or(|force| force >= 0.0), "a motor's `max_force` cannot be below 0"),
        (
            kind != JointKind::Hinge || motor.target.is_none_or(|target| target.abs() <= 180.0),
            "a hinge's `target` must be from -180 to 180",
        ),
    ]
}

/// The axis that a hinge or a slider leaves free, and the factor that takes settings to rapier's units.
fn free_axis(joint: &GenericJoint) -> Option<(JointKind, JointAxis, f32)> {
    match joint.locked_axes {
        JointAxesMask::LOCKED_REVOLUTE_AXES => Some((JointKind::Hinge, JointAxis::AngX, -PI / 180.0)),
        JointAxesMask::LOCKED_PRISMATIC_AXES => Some((JointKind::Slider, JointAxis::LinX, -1.0)),
        _ => None,
    }
}

/// The two bodies of a hinge or a slider, as they stand.
struct Ends<'a> {
    bodies: [&'a RigidBody; 2],
    is_hinge: bool,
    axis: Vec3,
    anchor: Vec3,
    /// How far the second has turned, within a turn, or slid.
    position: f32,
}

impl<'a> Ends<'a> {
    fn of(joint: &ImpulseJoint, bodies: &'a RigidBodySet) -> Self {
        let (bodies, is_hinge) = ([&bodies[joint.body1()], &bodies[joint.body2()]], joint.data.as_revolute().is_some());
        let frame = *bodies[0].position() * joint.data.local_frame1;
        let moved = frame.inv_mul(&(*bodies[1].position() * joint.data.local_frame2));
        let position = if is_hinge {
            2.0 * rapier3d::na::RealField::atan2(moved.rotation.x, moved.rotation.w)
        } else {
            moved.translation.x
        };
        Self { bodies, is_hinge, axis: frame.rotation * Vec3::X, anchor: frame.translation, position }
    }

    fn speed(&self) -> f32 {
        let [first, second] =
            self.bodies.map(|body| if self.is_hinge { body.angvel() } else { body.velocity_at_point(self.anchor) });
        (second - first).dot(self.axis)
    }

    /// The way to a position, which for a hinge is the shorter one.
    fn way_to(&self, position: f32) -> f32 {
        let way = position - self.position;
        if self.is_hinge { way - (way / TAU).round() * TAU } else { way }
    }

    /// The share of a turn about their centres of mass that is left once their anchors are together again.
    fn share_kept(&self) -> f32 {
        let (mut free, mut parting, mut give) = (0.0, Vec3::ZERO, Mat3::ZERO);
        for body in self.bodies.into_iter().filter(|body| self.is_hinge && body.is_dynamic()) {
            let (mass, lever) = (body.mass_properties(), self.anchor - body.center_of_mass());
            let spin = |torque: Vec3| mass.effective_world_inv_inertia.mul_vec(torque);
            let [x, y, z] =
                Vec3::AXES.map(|push| mass.effective_inv_mass * push + spin(lever.cross(push)).cross(lever));
            free += self.axis.dot(spin(self.axis));
            parting += spin(self.axis).cross(lever);
            give += Mat3::from_cols(x, y, z);
        }
        // Of about unit size, so that its inverse is within `f32` at any mass.
        let size = give.abs().to_cols_array().into_iter().fold(0.0, f32::max);
        let share = 1.0 - (parting / size).dot((give / size).try_inverse().unwrap_or(Mat3::ZERO) * parting) / free;
        if share.is_finite() { share.clamp(1e-3, 1.0) } else { 1.0 }
    }
}

impl Servo {
    /// The speed to ask of rapier's motor. `is_straining` is whether that gave all its force in the last step.
    fn command(&mut self, ends: &Ends<'_>, is_straining: bool, seconds: f32, substeps: usize) -> f32 {
        let error = self.target.map_or(0.0, |target| ends.way_to(target));
        let behind = match self.target {
            Some(_) if error.abs() < MAX_LAG => TRIM * error,
            Some(_) => 0.0,
            None => self.due.replace(ends.position + self.speed * seconds).map_or(0.0, |due| ends.way_to(due)),
        };
        if !is_straining {
            self.lag = (self.lag + behind).clamp(-MAX_LAG, MAX_LAG);
        }
        let wanted = self.speed + CATCH_UP * (error + self.lag) / seconds;
        // rapier solves each substep twice.
        let lost = 1.0 - ends.share_kept();
        let reached = 1.0 - (0..2 * substeps).fold(1.0, |all, _| all * lost);
        ends.speed() + (wanted - ends.speed()) / reached
    }
}

impl World {
    /// `sign` is −1 for a motor as the second body sees it. On a joint with a spring, the motor moves the spring's rest.
    pub fn fit_motor(&mut self, handle: ImpulseJointHandle, motor: &Motor, sign: f32) -> Option<Result<()>> {
        let joint = &mut self.rapier.impulse_joints.get_mut(handle, true)?.data;
        let (kind, axis, unit) = free_axis(joint)?;
        let spring = joint.motor(axis).filter(|spring| spring.model == MotorModel::ForceBased);
        let spring = spring.map(|spring| [spring.stiffness, spring.damping]);
        Some(obey(rules(motor, kind, spring)).map(|()| {
            let (speed, target) = (motor.speed * unit * sign, motor.target.map(|target| target * unit * sign));
            match spring {
                Some([stiffness, damping]) => {
                    _ = joint.set_motor(axis, target.unwrap_or(0.0), speed, stiffness, damping)
                }
                None => {
                    joint.set_motor_velocity(axis, speed, GAIN);
                    // The same order may come on each clock, and a new one owes nothing to the last.
                    let index = handle.into_raw_parts().0;
                    if self
                        .servos
                        .get(&index)
                        .is_none_or(|old| (old.joint, old.speed, old.target) != (handle, speed, target))
                    {
                        self.servos.insert(index, Servo { joint: handle, speed, target, lag: 0.0, due: None });
                    }
                }
            }
            joint.set_motor_max_force(axis, motor.max_force.unwrap_or(f32::MAX).min(f32::MAX));
        }))
    }

    pub fn set_motor(&mut self, id: ObjectId, other: ObjectId, motor: &Motor, task: &Task<Physics>) {
        let mut outcome = None;
        for (handle, is_own) in self.joints_between(id, other) {
            outcome = self.fit_motor(handle, motor, if is_own { 1.0 } else { -1.0 }).or(outcome);
        }
        self.rejoined.extend(matches!(outcome, Some(Ok(()))).then_some(id));
        let has_none = || Err(Error::new(format!("it has no hinge or slider to {}", task.describe(other))));
        if let Err(error) = outcome.unwrap_or_else(has_none) {
            task.warn(error.context(format!("no motor of {} is set", task.describe(id))));
        }
    }

    pub fn run_servos(&mut self, seconds: f32) {
        let (bodies, joints) = (&self.rapier.bodies, &mut self.rapier.impulse_joints);
        let substeps = self.rapier.integration_parameters.num_solver_iterations;
        self.servos.retain(|_, servo| {
            let Some((joint, (_, axis, _))) =
                joints.get(servo.joint).and_then(|joint| Some((joint, free_axis(&joint.data)?)))
            else {
                return false;
            };
            let (ends, motor) = (Ends::of(joint, bodies), joint.data.motors[axis as usize]);
            if servo.speed != 0.0 || ends.bodies.iter().any(|body| !body.is_fixed() && !body.is_sleeping()) {
                let is_straining = motor.impulse.abs() >= 0.99 * motor.max_force * (seconds / substeps as f32);
                let speed = servo.command(&ends, is_straining, seconds, substeps);
                if let Some(joint) = joints.get_mut(servo.joint, servo.speed != 0.0).filter(|_| speed.is_finite()) {
                    joint.data.motors[axis as usize].target_vel = speed;
                }
            }
            true
        });
    }

    /// Counts the turns of the last step, and shows rapier the limits for the next.
    pub fn wind_hinges(&mut self, seconds: f32) {
        let (bodies, joints) = (&self.rapier.bodies, &mut self.rapier.impulse_joints);
        self.windings.retain_mut(|Winding { joint: handle, limits: [least, most], angle }| {
            let Some(joint) = joints.get(*handle) else { return false };
            let ends = Ends::of(joint, bodies);
            // Of the angles that look alike, the one that its speed has most likely taken it to.
            let travel = ends.speed() * seconds;
            let guess = *angle + if travel.abs() > 1.0 { travel } else { 0.0 };
            *angle = guess - ends.way_to(guess);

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
}
