//! Joints, and the kinds of body that Purlin never makes.

use purlin::prelude::*;
use rapier3d::prelude::GenericJoint;
use serde::de::IgnoredAny;

use super::Tables;
use super::containers::{Arena, Coarena, Handle, InteractionGraph, NONE};

#[derive(Deserialize)]
pub(super) struct ImpulseJoints {
    /// Each body's node, and each joint's edge.
    rb_graph_ids: Coarena<u32>,
    joint_ids: Arena<u32>,
    joint_graph: InteractionGraph<Joint>,
    to_wake_up: Vec<Handle>,
    to_join: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Joint {
    body1: Handle,
    body2: Handle,
    handle: Handle,
    data: Axes,
}

#[derive(Deserialize)]
struct Axes {
    locked_axes: u8,
    limit_axes: u8,
    motor_axes: u8,
    coupled_axes: u8,
}

impl Axes {
    fn fit(&self) -> bool {
        let Self { locked_axes: locked, limit_axes: limited, motor_axes: driven, coupled_axes: coupled } = *self;
        // A rope's or a spring's three lengths, or a cone's two angles.
        let is_coupled_well =
            [(0b111, 0), (0b110_000, 0b111)].contains(&(coupled, locked)) && (limited | driven) & 0b100_110 == 0;
        locked | limited | driven < 64 && locked & (limited | driven) == 0 && (coupled == 0 || is_coupled_well)
    }
}

/// Whether Purlin could have made it.
pub(crate) fn is_sound_joint(joint: &GenericJoint) -> bool {
    let axes = Axes {
        locked_axes: joint.locked_axes.bits(),
        limit_axes: joint.limit_axes.bits(),
        motor_axes: joint.motor_axes.bits(),
        coupled_axes: joint.coupled_axes.bits(),
    };
    axes.fit() && joint.local_frame1.is_finite() && joint.local_frame2.is_finite()
}

#[derive(Deserialize)]
pub(super) struct MultibodyJoints {
    multibodies: Arena<IgnoredAny>,
    rb2mb: Coarena<IgnoredAny>,
    connectivity_graph: InteractionGraph<IgnoredAny>,
    to_wake_up: Vec<IgnoredAny>,
    to_join: Vec<IgnoredAny>,
    topology_epoch: u32,
}

#[derive(Deserialize)]
pub(super) struct SoftBodies {
    bodies: Arena<IgnoredAny>,
}

impl Tables {
    pub(super) fn check_joints(&self) -> Option<()> {
        let (joints, bodies) = (&self.impulse_joints, &self.bodies.bodies);
        let graph = &joints.joint_graph.graph;
        let nodes = joints.rb_graph_ids.entries(bodies, |&node| node == NONE)?;
        graph
            .check(nodes.into_iter().map(|(handle, node)| (handle, *node)), |joint| Some([joint.body1, joint.body2]))?;
        joints.joint_ids.check()?;
        holds!(joints.joint_ids.len == graph.edges.len() && joints.to_join.is_empty());
        holds!(joints.to_wake_up.iter().all(|&body| bodies.get(body).is_some()));
        for (Joint { handle, data, .. }, edge) in graph.edges.iter().map(|edge| &edge.weight).zip(0..) {
            holds!(joints.joint_ids.get(*handle) == Some(&edge));
            holds!(data.fit());
        }

        let MultibodyJoints { multibodies, rb2mb, connectivity_graph, to_wake_up, to_join, topology_epoch } =
            &self.multibody_joints;
        holds!([multibodies, &self.soft_bodies.bodies].iter().all(|arena| arena.len == 0 && arena.check().is_some()));
        holds!(
            rb2mb.entries(bodies, |_| false)?.is_empty()
                && to_wake_up.is_empty()
                && to_join.is_empty()
                && *topology_epoch == 0
        );
        connectivity_graph.graph.check(std::iter::empty(), |_| None)
    }
}
