//! Children that are parts of a body. A solid, fixed child of a body that moves has no body of its own: its
//! shapes go on that one, where its local values and those of the objects in between put them.

use std::collections::BTreeMap;

use purlin::prelude::*;
use purlin_interfaces::glam::{Affine3A, Vec3};
use purlin_interfaces::{LocalOrientation, LocalPosition, LocalScale, Parent, Scale};
use rapier3d::prelude::{ColliderHandle, ImpulseJointHandle, PhysicsWorld, Pose, RigidBodyHandle};

use crate::Physics;
use crate::body::{Body, Motion};
use crate::limits::MAX_OFFSET;
use crate::world::World;

/// Geometry allows no deeper family. A loop of parents, which it refuses, ends here too.
const MAX_DEPTH: usize = 256;

/// Where an object is on the nearest of its ancestors that is a body which moves.
pub(crate) struct Mount {
    pub carrier: ObjectId,
    pub motion: Motion,
    place: Pose,
    scale: Vec3,
}

impl Mount {
    pub fn of(mut id: ObjectId, task: &Task<Physics>) -> Option<Self> {
        let mut within = Affine3A::IDENTITY;
        for _ in 0..MAX_DEPTH {
            let parent = task.get::<Parent>(id)?.0;
            within = Affine3A::from_scale_rotation_translation(
                task.get::<LocalScale>(id).map_or(Vec3::ONE, |scale| scale.0),
                task.get::<LocalOrientation>(id).copied().unwrap_or_default().0.normalize(),
                task.get::<LocalPosition>(id).copied().unwrap_or_default().0.as_vec3(),
            ) * within;
            id = parent;
            if let Some(carrier) = task.object(id).filter(|body| body.body != Motion::Fixed) {
                let whole = Affine3A::from_scale(task.get::<Scale>(id).copied().unwrap_or_default().0) * within;
                let is_near = whole.translation.abs().max_element() <= MAX_OFFSET;
                if !(is_near && whole.is_finite() && whole.matrix3.determinant().is_normal()) {
                    return None;
                }
                let (scale, turn, offset) = whole.to_scale_rotation_translation();
                let place = Pose::from_parts(offset, turn.normalize());
                return Some(Self { carrier: id, motion: carrier.body, place, scale }).filter(|_| place.is_finite());
            }
        }
        None
    }

    /// Whether a body that is mounted so is a part of the carrier.
    pub fn takes(&self, body: &Body) -> bool {
        body.body == Motion::Fixed && !body.sensor && (self.motion != Motion::Dynamic || !body.is_hollow())
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Part {
    body: RigidBodyHandle,
    place: Pose,
    /// Each with its place in the part's space.
    colliders: Vec<(ColliderHandle, Pose)>,
    /// Those that go when it does.
    joints: Vec<ImpulseJointHandle>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Parts {
    all: BTreeMap<ObjectId, Part>,
    /// By the index of a collider's handle.
    #[serde(skip)]
    owners: BTreeMap<u32, ObjectId>,
}

impl Parts {
    pub fn contains(&self, id: ObjectId) -> bool {
        self.all.contains_key(&id)
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// The part that a collider belongs to, if it belongs to one.
    pub fn owner(&self, collider: ColliderHandle) -> Option<ObjectId> {
        self.owners.get(&collider.into_raw_parts().0).copied()
    }

    pub fn place(&self, id: ObjectId) -> Option<(RigidBodyHandle, Pose)> {
        self.all.get(&id).map(|part| (part.body, part.place))
    }

    pub fn colliders(&self, id: ObjectId) -> impl Iterator<Item = ColliderHandle> {
        self.all.get(&id).into_iter().flat_map(|part| &part.colliders).map(|(collider, _)| *collider)
    }

    pub fn has_joint(&self, id: ObjectId, joint: ImpulseJointHandle) -> bool {
        self.all.get(&id).is_some_and(|part| part.joints.contains(&joint))
    }

    pub fn note_joint(&mut self, id: ObjectId, joint: ImpulseJointHandle, rapier: &PhysicsWorld) {
        if let Some(part) = self.all.get_mut(&id) {
            part.joints.retain(|&joint| rapier.impulse_joints.get(joint).is_some());
            part.joints.push(joint);
        }
    }

    /// Rebuilds what a save leaves out. Returns whether the parts fit the world.
    pub fn index(&mut self, rapier: &PhysicsWorld) -> bool {
        let is_rigid = |place: &Pose| place.is_finite() && place.rotation.is_normalized();
        self.all.iter().all(|(&id, part)| {
            // A body's first collider is always its own.
            let Some([_, others @ ..]) = rapier.bodies.get(part.body).map(|body| body.colliders()) else {
                return false;
            };
            is_rigid(&part.place)
                && !part.colliders.is_empty()
                && part.colliders.iter().all(|(collider, place)| {
                    let is_new = self.owners.insert(collider.into_raw_parts().0, id).is_none();
                    is_new && others.contains(collider) && is_rigid(place)
                })
        })
    }
}

impl World {
    pub fn attach(&mut self, id: ObjectId, body: &Body, mount: &Mount, task: &Task<Physics>) {
        let Some(&carrier) = self.bodies.get(&mount.carrier) else { return };
        let mut part = Part { body: carrier, place: mount.place, colliders: Vec::new(), joints: Vec::new() };
        for collider in body.colliders(id, mount.scale, &self.rapier.bodies[carrier], task) {
            let own = collider.position;
            let handle = self.rapier.insert_collider(collider.position(mount.place * own), Some(carrier));
            self.parts.owners.insert(handle.into_raw_parts().0, id);
            part.colliders.push((handle, own));
        }
        self.parts.all.insert(id, part);
        self.rapier.wake_up(carrier, true);
        self.touch(carrier);
        self.reloaded.push(mount.carrier);
    }

    /// Takes an object off its carrier, if it is a part.
    pub fn detach(&mut self, id: ObjectId) {
        let Some(part) = self.parts.all.remove(&id) else { return };
        self.touch(part.body);
        for (collider, _) in part.colliders {
            self.parts.owners.remove(&collider.into_raw_parts().0);
            self.rapier.remove_collider(collider);
        }
        part.joints.into_iter().for_each(|joint| _ = self.rapier.remove_impulse_joint(joint));
        self.reloaded.push(self.owner(part.body));
    }

    /// The parts of a body.
    pub fn parts_of(&self, body: RigidBodyHandle) -> Vec<ObjectId> {
        self.rapier.bodies[body].colliders().iter().filter_map(|&collider| self.parts.owner(collider)).collect()
    }

    /// Follows an object that has moved or has another parent. Returns whether it must be made anew, since
    /// it has become a part, is one no longer, or is another body's.
    pub fn remount(&mut self, id: ObjectId, task: &Task<Physics>) -> bool {
        let Some(body) = task.object(id).filter(|body| body.body == Motion::Fixed) else { return false };
        let mount = Mount::of(id, task).filter(|mount| mount.takes(body));
        let Some(part) = self.parts.all.get_mut(&id) else { return mount.is_some() && self.bodies.contains_key(&id) };
        let Some(mount) = mount.filter(|mount| self.bodies.get(&mount.carrier) == Some(&part.body)) else {
            return true;
        };
        if std::mem::replace(&mut part.place, mount.place) != mount.place {
            let carrier = part.body;
            for &(collider, own) in &part.colliders {
                self.rapier.colliders[collider].set_position_wrt_parent(mount.place * own);
            }
            self.rapier.wake_up(carrier, true);
            self.touch(carrier);
        }
        false
    }
}
