//! The copies of the world's shapes that answer the [`Bodies`](purlin_interfaces::Bodies) service.
//!
//! A published snapshot never changes, and may be held for many clocks. So there are a few, and one
//! that nobody holds any more is brought up to date with what has changed since it was published.
//! Which one that is depends on timing, and so does the layout of its tree; `queries` sees to it that
//! no answer does.

use std::sync::Arc;

use parking_lot::Mutex;
use purlin::{ObjectId, TaskManager};
use purlin_interfaces::glam::DVec3;
use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};
use rapier3d::parry::partitioning::{Bvh, BvhWorkspace};
use rapier3d::prelude::{ColliderHandle, PhysicsWorld, Pose, RigidBodyHandle, SharedShape};

use crate::obstacles::{is_obstacle, key_of};
use crate::parts::Parts;

/// From one collider in this many on, copying rapier's tree and all shapes in parallel is faster than
/// moving leaves one by one.
const BULK: usize = 16;
/// The oldest are left to whoever holds them, which history may do for minutes.
const MAX_BUFFERS: usize = 6;
/// A leaf that is moved gets this much room, so that a slow body seldom leaves it.
const LEAF_MARGIN: f32 = 0.1;
/// Keeps rounding from cutting a shape's surface out of its box. rapier's own leaves have more room.
const ROUNDING_MARGIN: f32 = 5e-4;

/// A collider, as much of it as queries need.
pub(crate) struct Solid {
    pub owner: ObjectId,
    /// The owner or, if that is a part, its body.
    pub carrier: ObjectId,
    /// Whether its owner may have other solids.
    pub is_one_of_several: bool,
    pub shape: SharedShape,
    pub pose: Pose,
    pub bounds: Aabb,
    pub layers: u32,
    pub is_sensor: bool,
    /// Its key, if it is one and anyone asks.
    pub obstacle: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Snapshot {
    /// By the index of a collider's handle, which is also its leaf's.
    pub solids: Vec<Option<Solid>>,
    /// Each solid's leaf contains its bounds. There may be leaves with no solid.
    pub tree: Bvh,
    pub origin: DVec3,
    /// The keys of all obstacles, combined by exclusive or.
    pub digest: u64,
}

/// What snapshots are made from.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub rapier: &'a PhysicsWorld,
    /// By the index of a body's handle.
    pub owners: &'a [ObjectId],
    pub parts: &'a Parts,
    pub tells_obstacles: bool,
    pub origin: DVec3,
}

impl Source<'_> {
    /// The place is the body's next, since a collider follows a body that was moved or sent only in the next step.
    fn solid(&self, index: u32) -> Option<Solid> {
        let (collider, own) = self.rapier.colliders.get_unknown_gen(index)?;
        let handle = collider.parent()?;
        let body = self.rapier.bodies.get(handle).filter(|body| body.is_enabled())?;
        let pose = *body.next_position() * *collider.position_wrt_parent()?;
        let bounds = collider.shape().compute_aabb(&pose).loosened(ROUNDING_MARGIN);
        let carrier = self.owners[handle.into_raw_parts().0 as usize];
        (bounds.mins.is_finite() && bounds.maxs.is_finite()).then(|| Solid {
            owner: self.parts.owner(own).unwrap_or(carrier),
            carrier,
            is_one_of_several: body.colliders().len() > 1,
            shape: collider.shared_shape().clone(),
            pose,
            bounds,
            layers: collider.collision_groups().memberships.bits(),
            is_sensor: collider.is_sensor(),
            obstacle: (self.tells_obstacles && !collider.is_sensor() && is_obstacle(body))
                .then(|| key_of(own, &pose, self.origin)),
        })
    }
}

impl Snapshot {
    fn update_one(&mut self, index: u32, source: &Source<'_>) {
        let solid = source.solid(index);
        match &solid {
            Some(solid) => _ = self.tree.reinsert_or_update_with_change_detection(solid.bounds, index, LEAF_MARGIN),
            None => self.tree.remove(index),
        }
        self.digest ^= digest_of(&self.solids[index as usize]) ^ digest_of(&solid);
        self.solids[index as usize] = solid;
    }

    fn update_all(&mut self, source: &Source<'_>, workspace: &mut BvhWorkspace, tasks: &TaskManager) {
        let (tree, strays) = (source.rapier.query_pipeline().bvh, Mutex::new(Vec::new()));
        let copy_tree = || {
            self.tree.clone_from(tree);
            // rapier leaves a branch smaller than its leaves' margins until its next step.
            self.tree.refit_without_resolve(workspace);
        };
        let copy_solid = |index: usize, solid: &mut Option<Solid>| {
            *solid = source.solid(index as u32);
            let is_in_leaf =
                |solid: &Solid| tree.leaf_node(index as u32).is_some_and(|leaf| leaf.contains_aabb(&solid.bounds));
            if !solid.as_ref().is_none_or(is_in_leaf) {
                strays.lock().push(index as u32);
            }
        };
        tasks.join(|| tasks.for_each(&mut self.solids, copy_solid), copy_tree);
        if source.tells_obstacles {
            self.digest = self.solids.iter().fold(0, |digest, solid| digest ^ digest_of(solid));
        }
        // These were moved after the step, as characters are.
        for index in strays.into_inner() {
            self.update_one(index, source);
        }
    }
}

struct Buffer {
    snapshot: Arc<Snapshot>,
    /// The colliders that may have changed since it was published, or `None` for too many to list.
    stale: Option<Vec<u32>>,
}

#[derive(Default)]
pub(crate) struct Snapshots {
    /// The one published last is last.
    buffers: Vec<Buffer>,
    /// While there are buffers, no collider has this index or a higher one.
    limit: usize,
    workspace: BvhWorkspace,
}

impl Snapshots {
    pub fn are_used(&self) -> bool {
        !self.buffers.is_empty()
    }

    /// Call it before a body is removed, and after it is made.
    pub fn mark_stale(&mut self, body: RigidBodyHandle, rapier: &PhysicsWorld) {
        if self.buffers.is_empty() {
            return;
        }
        for index in rapier.bodies.get(body).into_iter().flat_map(|body| body.colliders()).map(index_of) {
            self.limit = self.limit.max(index as usize + 1);
            for Buffer { stale, .. } in &mut self.buffers {
                match stale {
                    Some(list) if list.len() * BULK < self.limit => list.push(index),
                    _ => *stale = None,
                }
            }
        }
    }

    /// Marks the bodies that the last step may have moved.
    pub fn mark_active_stale(&mut self, rapier: &PhysicsWorld) {
        if rapier.islands.num_active_bodies() * BULK > self.limit {
            self.mark_all_stale();
        } else {
            rapier.islands.active_bodies().for_each(|body| self.mark_stale(body, rapier));
        }
    }

    pub fn mark_all_stale(&mut self) {
        self.buffers.iter_mut().for_each(|buffer| buffer.stale = None);
    }

    /// A snapshot of the world as it is.
    pub fn take(&mut self, source: &Source<'_>, tasks: &TaskManager) -> Arc<Snapshot> {
        if self.buffers.is_empty() {
            let highest = source.rapier.colliders.iter().map(|(handle, _)| index_of(&handle)).max();
            self.limit = highest.map_or(0, |index| index as usize + 1);
        }
        // The youngest free one has the least to catch up on.
        let free = self.buffers.iter_mut().rposition(|buffer| Arc::get_mut(&mut buffer.snapshot).is_some());
        let Buffer { mut snapshot, stale } =
            free.map_or_else(|| Buffer { snapshot: Arc::default(), stale: None }, |at| self.buffers.remove(at));

        let own = Arc::get_mut(&mut snapshot).expect("nobody else holds it");
        own.origin = source.origin;
        own.solids.resize_with(self.limit, || None);
        let mut stale = stale.unwrap_or_else(|| {
            own.update_all(source, &mut self.workspace, tasks);
            Vec::new()
        });
        stale.sort_unstable();
        stale.dedup();
        stale.drain(..).for_each(|index| own.update_one(index, source));
        self.buffers.push(Buffer { snapshot: snapshot.clone(), stale: Some(stale) });
        self.buffers.drain(..self.buffers.len().saturating_sub(MAX_BUFFERS));
        snapshot
    }
}

fn digest_of(solid: &Option<Solid>) -> u64 {
    solid.as_ref().and_then(|solid| solid.obstacle).unwrap_or(0)
}

fn index_of(collider: &ColliderHandle) -> u32 {
    collider.into_raw_parts().0
}
