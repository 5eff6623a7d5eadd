//! Warns of the settings that a body cannot carry out, and that a scene may have all the same.

use purlin::prelude::*;
use purlin_interfaces::Parent;
use purlin_interfaces::glam::Vec3;

use crate::Physics;
use crate::body::{Body, Motion, SLOPE, STEP};
use crate::parts::Mount;

pub(crate) fn advise(id: ObjectId, task: &Task<Physics>) {
    let Some(body) = task.object(id) else { return };
    let mount = Mount::of(id, task);
    let is_part = mount.as_ref().is_some_and(|mount| mount.takes(body));
    of_keys(id, body, is_part, task);
    if !is_part {
        of_parent(id, body, mount, task);
    }
    for joint in &body.joints {
        let can_give = |id| {
            let carrier = Mount::of(id, task).filter(|mount| task.object(id).is_some_and(|body| mount.takes(body)));
            task.object(carrier.map_or(id, |mount| mount.carrier)).is_none_or(|body| body.body == Motion::Dynamic)
        };
        if !can_give(id) && !can_give(joint.to) {
            let to = task.describe(joint.to);
            task.warn_about(id, "joints", format_args!("its joint to {to} holds nothing, since neither is dynamic"));
        }
    }
}

fn of_keys(id: ObjectId, body: &Body, is_part: bool, task: &Task<Physics>) {
    let [is_dynamic, is_fixed, is_character] =
        [Motion::Dynamic, Motion::Fixed, Motion::Character].map(|kind| body.body == kind);
    let ignored = [
        ("velocity", is_fixed && body.velocity != Vec3::ZERO, "a fixed body does not move"),
        (
            "velocity",
            is_character && body.velocity.with_y(0.0) != Vec3::ZERO,
            "along the ground, a character goes by its `stride`",
        ),
        ("damping", !is_dynamic && body.damping != 0.0, "only a dynamic body is slowed"),
        ("fast", !is_dynamic && body.fast, "only a dynamic body needs it"),
        ("step", !is_character && body.step != STEP, "only a character walks"),
        ("slope", !is_character && body.slope != SLOPE, "only a character walks"),
        ("mass", is_fixed && !is_part && body.mass.is_some(), "nothing pushes a fixed body"),
        (
            "center_of_mass",
            !is_dynamic && !is_part && body.center_of_mass.is_some(),
            "only a dynamic body is turned by a push",
        ),
    ];
    for (key, _, why) in ignored.into_iter().filter(|(_, is_ignored, _)| *is_ignored) {
        task.warn_about(id, key, format_args!("its `{key}` has no effect: {why}"));
    }
}

/// Warns of a child that keeps a body of its own where the user may expect a part.
fn of_parent(id: ObjectId, body: &Body, mount: Option<Mount>, task: &Task<Physics>) {
    let is_carried = !body.sensor && mount.is_some_and(|mount| mount.motion != Motion::Kinematic);
    let advice = match body.body {
        Motion::Dynamic if task.get::<Parent>(id).is_some() => {
            "a dynamic body with a `parent` follows it only while that moves; use a joint, or make it fixed to be a part"
        }
        Motion::Fixed if is_carried => "a `mesh` or a `heightfield` cannot be a part of a dynamic body; use `convex`",
        Motion::Kinematic | Motion::Character if is_carried => {
            "it is no part of its parent's body, and collides with that; make it fixed to be a part"
        }
        _ => return,
    };
    task.warn_about(id, "body", advice);
}
