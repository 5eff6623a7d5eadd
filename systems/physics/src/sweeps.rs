//! What rapier's own sweeps miss. They take a `fast` body against others as if those stood still, and never against
//! another `fast` one. So those pairs are left out of them, and are swept here after the step.

use std::collections::HashSet;

use purlin_interfaces::glam::Vec3;
use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};
use rapier3d::parry::partitioning::{Bvh, BvhBuildStrategy};
use rapier3d::parry::query::{DefaultQueryDispatcher, QueryDispatcher, ShapeCastOptions};
use rapier3d::prelude::{Collider, ColliderHandle, PhysicsWorld, Pose, RigidBodyHandle};

use crate::world::World;

/// Bodies are stopped this far apart. The solver is softer on those that touch, too soft for a bullet.
const GAP: f32 = 2e-3;
/// A body with this many times the mass of the one that it meets is not taken back.
const HEAVIER: f32 = 4.0;

/// Whether a move is too long to be taken for none, beside a body of this thickness.
pub(crate) fn is_far(way: Vec3, thickness: f32) -> bool {
    way.length() > thickness / 4.0
}

fn solids(body: RigidBodyHandle, world: &PhysicsWorld) -> impl Iterator<Item = (ColliderHandle, &Collider)> {
    let colliders = world.bodies[body].colliders().iter().map(|&handle| (handle, &world.colliders[handle]));
    colliders.filter(|(_, collider)| !collider.is_sensor() && collider.is_enabled())
}

/// A body's move in the last step.
#[derive(Clone, Copy)]
pub(crate) struct Move {
    pub body: RigidBodyHandle,
    pub from: Pose,
}

/// Moves, with a tree of the room that each has swept.
#[derive(Default)]
pub(crate) struct Moves {
    pub all: Vec<(Move, Aabb)>,
    tree: Bvh,
}

impl Moves {
    pub fn new(moves: impl Iterator<Item = Move>, world: &PhysicsWorld) -> Self {
        let all: Vec<_> = moves.filter_map(|it| Some((it, it.room(world)?))).collect();
        let tree = Bvh::from_iter(BvhBuildStrategy::Binned, all.iter().map(|(_, room)| *room).enumerate());
        Self { all, tree }
    }

    /// The places in `all` of those that may have met a box, in order.
    pub fn near(&self, bounds: &Aabb) -> Vec<usize> {
        let mut near: Vec<usize> = self.tree.intersect_aabb(bounds).map(|leaf| leaf as usize).collect();
        near.sort_unstable();
        near
    }
}

impl Move {
    fn way(&self, world: &PhysicsWorld) -> Vec3 {
        world.bodies[self.body].translation() - self.from.translation
    }

    /// The box around where it was and where it is.
    fn room(&self, world: &PhysicsWorld) -> Option<Aabb> {
        let ends = solids(self.body, world).flat_map(|(_, collider)| {
            let start = self.from * collider.position_wrt_parent().copied().unwrap_or(Pose::IDENTITY);
            [collider.shape().compute_aabb(&start), collider.compute_aabb()]
        });
        ends.reduce(|room, end| room.merged(&end)).filter(|room| room.volume().is_finite())
    }

    /// The share of the step after which the two met, if they did and rapier has not seen to it.
    fn meeting(&self, other: &Self, world: &PhysicsWorld) -> Option<f32> {
        if world.impulse_joints.joints_between(self.body, other.body).any(|(_, joint)| !joint.data.contacts_enabled) {
            return None;
        }
        let ways = [self.way(world), other.way(world)];
        let start = |it: &Self, collider: &Collider| {
            let own = collider.position_wrt_parent().copied().unwrap_or(Pose::IDENTITY);
            Pose::from_parts(it.from.translation, *world.bodies[it.body].rotation()) * own
        };
        let pairs = solids(self.body, world).flat_map(|own| solids(other.body, world).map(move |other| (own, other)));
        let times = pairs.filter_map(|((one, first), (two, second))| {
            let is_solved = world.contact_pair(one, two).is_some_and(|pair| pair.has_any_active_contact());
            if is_solved || !first.collision_groups().test(second.collision_groups()) {
                return None;
            }
            let (own, theirs) = (start(self, first), start(other, second));
            let way = own.rotation.inverse() * (ways[1] - ways[0]);
            let options = ShapeCastOptions {
                stop_at_penetration: false,
                target_distance: GAP,
                ..ShapeCastOptions::with_max_time_of_impact(1.0)
            };
            let hit =
                DefaultQueryDispatcher.cast_shapes(&own.inv_mul(&theirs), way, first.shape(), second.shape(), options);
            Some(hit.ok()??.time_of_impact).filter(|&time| time > 0.0)
        });
        times.min_by(f32::total_cmp)
    }
}

impl World {
    /// Takes bodies that have run into or through each other back to where they met. They keep their
    /// velocities, so the next step has them collide. `fast` are the moves of all the `fast` bodies.
    pub fn stop_fast_bodies(&mut self, fast: Vec<Move>) {
        let world = &self.rapier;
        let thicknesses =
            fast.iter().flat_map(|it| solids(it.body, world)).map(|(_, solid)| solid.shape().ccd_thickness());
        let Some(thinnest) = thicknesses.min_by(f32::total_cmp) else { return };
        let (fast, mut meetings) = (Moves::new(fast.into_iter(), world), Vec::new());
        let mut try_against = |other: Move, room: &Aabb, before: usize| {
            for (own, _) in fast.near(room).into_iter().filter(|&near| near < before).map(|near| fast.all[near]) {
                if is_far(own.way(world) - other.way(world), thinnest) {
                    meetings.extend(own.meeting(&other, world).map(|time| (time, [own, other])));
                }
            }
        };
        fast.all.iter().enumerate().for_each(|(at, (other, room))| try_against(*other, room, at));
        for (handle, body) in world.active_bodies().filter(|(_, body)| !body.is_ccd_enabled()) {
            let way = body.linvel() * world.integration_parameters.dt;
            let other = Move { body: handle, from: Pose::from_parts(body.translation() - way, *body.rotation()) };
            if let Some(room) = is_far(way, thinnest).then(|| other.room(world)).flatten() {
                try_against(other, &room, usize::MAX);
            }
        }
        meetings.sort_by(|one, other| one.0.total_cmp(&other.0));

        let mut stopped = HashSet::new();
        for (time, pair) in meetings {
            let was_stopped = pair.map(|it| stopped.contains(&it.body));
            let time = if was_stopped == [false; 2] { Some(time) } else { pair[0].meeting(&pair[1], &self.rapier) };
            let Some(time) = time else { continue };
            // One that the other can hardly slow keeps its whole way, and carries that along for the rest of it.
            let masses = pair.map(|it| {
                Some(&self.rapier.bodies[it.body])
                    .filter(|body| body.is_dynamic())
                    .map_or(f32::INFINITY, |body| body.mass())
            });
            let stays = match [masses[0] > HEAVIER * masses[1], masses[1] > HEAVIER * masses[0]] {
                [false, false] => was_stopped,
                is_heavier => is_heavier,
            };
            let ways = pair.map(|it| it.way(&self.rapier));
            for (own, other) in [(0, 1), (1, 0)].into_iter().filter(|&(own, _)| !stays[own] && masses[own].is_finite())
            {
                let carried = if stays[other] { ways[other] * (1.0 - time) } else { Vec3::ZERO };
                let Move { body, from } = pair[own];
                self.rapier.bodies[body].set_translation(from.translation + ways[own] * time + carried, true);
                self.touch(body);
                stopped.insert(body);
            }
        }
    }
}
