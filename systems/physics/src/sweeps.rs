//! What rapier's own sweeps miss. They take a `fast` body against what was near its way when the step began, and
//! never against another `fast` one. So after the step, all that has moved far is swept against those once more.

use std::collections::HashSet;

use purlin_interfaces::glam::Vec3;
use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};
use rapier3d::parry::partitioning::{Bvh, BvhBuildStrategy};
use rapier3d::parry::query::{DefaultQueryDispatcher, QueryDispatcher, ShapeCastOptions};
use rapier3d::prelude::{Collider, ColliderHandle, PhysicsWorld, Pose, RigidBodyHandle};

use crate::world::World;

/// A way shorter than this share of a body's thickness cannot take it through anything.
const SHORT: f32 = 0.25;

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
        let with_room = |it: Move| {
            let ends = solids(it.body, world).flat_map(|(_, collider)| {
                let start = it.from * collider.position_wrt_parent().copied().unwrap_or(Pose::IDENTITY);
                [collider.shape().compute_aabb(&start), collider.compute_aabb()]
            });
            let room = ends.reduce(|room, end| room.merged(&end))?;
            room.volume().is_finite().then_some((it, room))
        };
        let all: Vec<_> = moves.filter_map(with_room).collect();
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

    fn is_far(&self, world: &PhysicsWorld) -> bool {
        let length = self.way(world).length();
        solids(self.body, world).any(|(_, collider)| length > SHORT * collider.shape().ccd_thickness())
    }

    /// The share of the step after which the two met, if they did and rapier has not seen to it.
    fn meeting(&self, other: &Self, world: &PhysicsWorld) -> Option<f32> {
        if world.impulse_joints.joints_between(self.body, other.body).any(|(_, joint)| !joint.data.contacts_enabled) {
            return None;
        }
        let ways = [self.way(world), other.way(world)];
        let start =
            |collider: &Collider, way: Vec3| Pose::from_parts(collider.translation() - way, collider.rotation());
        let pairs = solids(self.body, world).flat_map(|own| solids(other.body, world).map(move |other| (own, other)));
        let times = pairs.filter_map(|((one, first), (two, second))| {
            let is_solved = world.contact_pair(one, two).is_some_and(|pair| pair.has_any_active_contact());
            if is_solved || !first.collision_groups().test(second.collision_groups()) {
                return None;
            }
            let (own, theirs) = (start(first, ways[0]), start(second, ways[1]));
            let way = own.rotation.inverse() * (ways[1] - ways[0]);
            let options =
                ShapeCastOptions { stop_at_penetration: false, ..ShapeCastOptions::with_max_time_of_impact(1.0) };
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
        let (world, count) = (&self.rapier, fast.len());
        if count == 0 {
            return;
        }
        let others = world.active_bodies().filter(|(_, body)| !body.is_ccd_enabled()).map(|(handle, body)| {
            let from = body.translation() - body.linvel() * world.integration_parameters.dt;
            Move { body: handle, from: Pose::from_parts(from, *body.rotation()) }
        });
        let mut all = fast;
        all.extend(others.filter(|it| it.way(world) != Vec3::ZERO && it.is_far(world)));
        if all.len() == count && (count == 1 || !all.iter().any(|it| it.is_far(world))) {
            return;
        }
        let moves = Moves::new(all.into_iter(), world);
        let is_fast = |it: &Move| world.bodies[it.body].is_ccd_enabled();
        let mut meetings = Vec::new();
        for (at, (own, room)) in moves.all.iter().enumerate().filter(|(_, (it, _))| is_fast(it)) {
            // The fast ones come first, so each pair is looked at once.
            for (other, _) in moves.near(room).into_iter().filter(|&near| near > at).map(|near| &moves.all[near]) {
                if own.is_far(world) || other.is_far(world) {
                    meetings.extend(own.meeting(other, world).map(|time| (time, [*own, *other])));
                }
            }
        }
        meetings.sort_by(|one, other| one.0.total_cmp(&other.0));

        let mut stopped = HashSet::new();
        for (time, pair) in meetings {
            if pair.iter().any(|it| stopped.contains(&it.body)) {
                continue;
            }
            // A kinematic body stays where it was sent, and carries the other for the rest of its way.
            let ways = pair.map(|it| it.way(&self.rapier));
            let carried =
                if self.rapier.bodies[pair[1].body].is_dynamic() { Vec3::ZERO } else { ways[1] * (1.0 - time) };
            for (it, way) in pair.into_iter().zip(ways) {
                if self.rapier.bodies[it.body].is_dynamic() {
                    self.rapier.bodies[it.body].set_translation(it.from.translation + way * time + carried, true);
                    self.touch(it.body);
                    stopped.insert(it.body);
                }
            }
        }
    }
}
