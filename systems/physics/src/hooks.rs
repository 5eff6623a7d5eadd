//! Where rapier asks about a pair during its step, and what it is told. It asks about the pairs in which a body is
//! `fast` or not dynamic.

use rapier3d::prelude::*;

use crate::impacts::Collector;
use crate::{seams, sweeps};

/// Those of a body's colliders.
pub(crate) fn hooks_for(is_dynamic: bool, is_fast: bool) -> ActiveHooks {
    match (is_dynamic, is_fast) {
        (false, _) => ActiveHooks::FILTER_CONTACT_PAIRS | ActiveHooks::MODIFY_SOLVER_CONTACTS,
        (true, true) => ActiveHooks::FILTER_CONTACT_PAIRS,
        (true, false) => ActiveHooks::empty(),
    }
}

/// The point of a round shape that rolls on a face, near `point`. `down` leads into that face.
fn rolling_point(collider: &Collider, point: Vector, down: Vector) -> Option<Vector> {
    let (middle, axis) = (collider.translation(), collider.rotation() * Vector::Y);
    let level_with = |reach: f32| middle + axis * (point - middle).dot(axis).min(reach).max(-reach);
    match collider.shape().as_typed_shape() {
        TypedShape::Ball(ball) => Some(middle + down * ball.radius),
        TypedShape::Capsule(capsule) => Some(level_with(capsule.half_height()) + down * capsule.radius),
        TypedShape::Cylinder(cylinder) if down.dot(axis).abs() < 0.5 => {
            Some(level_with(cylinder.half_height) + down.reject_from_normalized(axis).normalize() * cylinder.radius)
        }
        _ => None,
    }
}

/// Mends the contacts of a round body with what is not dynamic.
///
/// parry keeps a contact while the body turns by a degree, which leaves it behind the axle and drives the body on.
/// And through the substeps, rapier follows the point that touched. That rolls up and away, so only the first
/// substep holds the body up, and it sinks until that one alone makes good the fall of the rest. So its depth is
/// overstated, by more the faster it turns.
fn mend_rolling(
    contact: &mut ModifiableManifold<'_>,
    bodies: [&RigidBody; 2],
    colliders: [&Collider; 2],
    parameters: &IntegrationParameters,
) {
    let (own, ground) = if bodies[0].is_dynamic() { (0, 1) } else { (1, 0) };
    let down = -(colliders[ground].rotation() * [contact.manifold.local_n1, contact.manifold.local_n2][ground]);
    let normal = if own == 0 { down } else { -down };
    // The other side's normal differs by more where parry has turned it away from a mesh's inner edge.
    if normal.dot(*contact.normal) < 0.999 {
        return;
    }
    for solved in contact.solver_contacts.iter_mut() {
        let Some(point) = rolling_point(colliders[own], [solved.anchor1, solved.anchor2][own], down) else { return };
        // A substep must not take out more than the true depth.
        let most =
            0.7 / parameters.static_contact_softness.erp(parameters.dt / parameters.num_solver_iterations as f32);
        let firmness = (1.0 + 8.0 * (bodies[own].angvel() * parameters.dt).length_squared()).min(most).max(1.0);
        solved.dist = solved.dist.min(solved.dist * firmness);
        // The lever of friction ends halfway between the two anchors.
        (solved.anchor1, solved.anchor2) = (point - normal * (solved.dist / 2.0), point + normal * (solved.dist / 2.0));
        *contact.normal = normal;
    }
}

impl PhysicsHooks for Collector<'_> {
    /// It is asked both before contacts are found and before a sweep. Only for a sweep has the first body, which
    /// is then the swept one, a place that it is going to.
    fn filter_contact_pair(&self, context: &PairFilterContext<'_>) -> Option<SolverFlags> {
        let [own, other] = [context.collider1, context.collider2].map(|handle| &context.colliders[handle]);
        let is_skipped = |(swept, partner): (RigidBodyHandle, RigidBodyHandle)| {
            let [swept, partner] = [swept, partner].map(|handle| &context.bodies[handle]);
            if !swept.is_dynamic() || swept.next_position() == swept.position() || own.is_sensor() || other.is_sensor()
            {
                return false;
            }
            let end = *swept.next_position() * own.position_wrt_parent().copied().unwrap_or(Pose::IDENTITY);
            let way = partner.next_position().translation - partner.translation();
            sweeps::is_far(way, own.shape().ccd_thickness())
                || !partner.is_dynamic() && seams::passes_over(other, own, &end)
        };
        (!context.rigid_body1.zip(context.rigid_body2).is_some_and(is_skipped)).then(SolverFlags::default)
    }

    /// It is asked for each face of a contact.
    fn modify_solver_contacts(&self, context: &mut ContactModificationContext<'_>) {
        let handles = [context.collider1, context.collider2];
        let (colliders, bodies) = (handles.map(|handle| &context.colliders[handle]), context.bodies);
        let ([Some(first), Some(second)], Some(contact)) =
            ([context.rigid_body1, context.rigid_body2], context.rigid_mut())
        else {
            return;
        };
        let bodies = [&bodies[first], &bodies[second]];
        if seams::is_ghost(contact, bodies, colliders, self.parameters.dt) {
            contact.solver_contacts.clear();
        }
        // What already lies on a mesh begins no new contact when it meets another face of that.
        if colliders.iter().any(|collider| collider.shape().as_trimesh().is_some())
            && let Some(deepest) = contact.solver_contacts.iter().min_by(|one, other| one.dist.total_cmp(&other.dist))
        {
            self.measure(bodies, handles, deepest.anchor1, *contact.normal);
        }
        mend_rolling(contact, bodies, colliders, &self.parameters);
    }
}
