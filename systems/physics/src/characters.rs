//! All the characters of a world. Those that are awake walk in parallel; those that are asleep cost
//! nothing until a stride, or a body that comes or goes nearby, wakes them.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use purlin::TaskManager;
use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;
use purlin_interfaces::{Gravity, Stride};
use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};
use rapier3d::parry::partitioning::Bvh;
use rapier3d::prelude::{PhysicsWorld, RigidBodyHandle};

use crate::Physics;
use crate::character::{CONTACT_RANGE, Character, Orders, Walk};
use crate::sweeps::Moves;

/// Only `all` is saved. The rest follows from it.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Characters {
    all: BTreeMap<ObjectId, Character>,
    #[serde(skip)]
    awake: BTreeSet<ObjectId>,
    /// The surroundings of each that is asleep, by the index of its body's handle.
    #[serde(skip)]
    asleep: Bvh,
    /// Kept from clock to clock for their memory.
    #[serde(skip)]
    walks: Vec<(ObjectId, Orders, Option<Walk>)>,
    #[serde(skip)]
    active: Vec<RigidBodyHandle>,
}

impl Clone for Characters {
    fn clone(&self) -> Self {
        Self { all: self.all.clone(), awake: self.awake.clone(), asleep: self.asleep.clone(), ..Self::default() }
    }
}

/// The box around each of a body's solid colliders, where the body is or has been sent.
fn solid_bounds(body: RigidBodyHandle, world: &PhysicsWorld) -> impl Iterator<Item = Aabb> {
    world.bodies.get(body).into_iter().flat_map(move |body| {
        let solids = body.colliders().iter().map(|&collider| &world.colliders[collider]);
        solids.filter(|collider| !collider.is_sensor()).filter_map(|collider| {
            Some(collider.shape().compute_aabb(&(*body.next_position() * *collider.position_wrt_parent()?)))
        })
    })
}

fn leaf_of(body: RigidBodyHandle) -> u32 {
    body.into_raw_parts().0
}

impl Characters {
    pub fn contains(&self, id: ObjectId) -> bool {
        self.all.contains_key(&id)
    }

    pub fn get(&self, id: ObjectId) -> Option<&Character> {
        self.all.get(&id)
    }

    pub fn is_awake(&self, id: ObjectId) -> bool {
        self.awake.contains(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ObjectId, &Character)> {
        self.all.iter()
    }

    /// The one with the lowest id.
    pub fn first(&self) -> Option<&Character> {
        self.all.values().next()
    }

    pub fn awake_count(&self) -> usize {
        self.awake.len()
    }

    pub fn insert(&mut self, id: ObjectId, character: Character) {
        self.all.insert(id, character);
        self.awake.insert(id);
    }

    pub fn remove(&mut self, id: ObjectId) {
        self.wake(id);
        self.awake.remove(&id);
        self.all.remove(&id);
    }

    /// Sorts the characters into the awake and the asleep, where they are now.
    pub fn index(&mut self, world: &PhysicsWorld) {
        (self.awake, self.asleep) = (self.all.keys().copied().collect(), Bvh::new());
        for (id, character) in self.all.clone() {
            self.update(id, character, world);
        }
    }

    /// Replaces a character that is awake, perhaps with one that is asleep.
    fn update(&mut self, id: ObjectId, mut character: Character, world: &PhysicsWorld) {
        let bounds = character.is_asleep.then(|| solid_bounds(character.body, world).next()).flatten();
        // One that is a sensor has no bounds to be woken by.
        character.is_asleep = bounds.is_some();
        if let Some(bounds) = bounds {
            self.asleep.insert(bounds.loosened(CONTACT_RANGE), leaf_of(character.body));
            self.awake.remove(&id);
        }
        self.all.insert(id, character);
    }

    /// Wakes the object if it is a character, and returns it to be changed.
    pub fn wake(&mut self, id: ObjectId) -> Option<&mut Character> {
        let character = self.all.get_mut(&id)?;
        if std::mem::take(&mut character.is_asleep) {
            self.asleep.remove(leaf_of(character.body));
            self.awake.insert(id);
        }
        Some(character)
    }

    pub fn wake_all(&mut self) {
        self.all.values_mut().for_each(|character| character.is_asleep = false);
        (self.awake, self.asleep) = (self.all.keys().copied().collect(), Bvh::new());
    }

    fn asleep_near(&self, body: RigidBodyHandle, world: &PhysicsWorld, mut found: impl FnMut(u32)) {
        for bounds in solid_bounds(body, world) {
            self.asleep.intersect_aabb(&bounds).for_each(&mut found);
        }
    }

    /// `owners` is by the index of a body's handle.
    pub fn wake_near(&mut self, body: RigidBodyHandle, world: &PhysicsWorld, owners: &[ObjectId]) {
        if !self.asleep.is_empty() {
            let mut near = Vec::new();
            self.asleep_near(body, world, |leaf| near.push(leaf));
            near.into_iter().for_each(|leaf| _ = self.wake(owners[leaf as usize]));
        }
    }

    /// Wakes those that are near a body which the last step has moved, or were in the way of one of the `moves`.
    pub fn wake_near_moving(&mut self, moves: &Moves, world: &PhysicsWorld, owners: &[ObjectId], tasks: &TaskManager) {
        if self.asleep.is_empty() {
            return;
        }
        self.active.clear();
        self.active.extend(world.islands.active_bodies());
        let near =
            Mutex::new(moves.all.iter().flat_map(|(_, room)| self.asleep.intersect_aabb(room)).collect::<Vec<_>>());
        tasks.for_range(0..self.active.len(), |at| {
            if world.bodies[self.active[at]].is_moving() {
                self.asleep_near(self.active[at], world, |leaf| near.lock().push(leaf));
            }
        });
        near.into_inner().into_iter().for_each(|leaf| _ = self.wake(owners[leaf as usize]));
    }

    /// Works out the step of each that is awake. Then it carries them out in the order of their ids,
    /// and calls `walked` after each.
    pub fn walk(
        &mut self,
        moves: &Moves,
        world: &mut PhysicsWorld,
        task: &mut Task<Physics>,
        mut walked: impl FnMut(ObjectId, &Walk, &PhysicsWorld, &mut Task<Physics>),
    ) {
        let (mut walks, seconds) = (std::mem::take(&mut self.walks), task.delta_secs());
        let orders = |id| {
            let gravity = task.get::<Gravity>(id).map_or(world.gravity, |own| own.0);
            let gravity = gravity.y * world.bodies[self.all[&id].body].gravity_scale();
            Orders { stride: task.get::<Stride>(id).map_or(Vec3::ZERO, |stride| stride.0), gravity, seconds }
        };
        walks.extend(self.awake.iter().map(|&id| (id, orders(id), None)));
        task.tasks()
            .for_each(&mut walks, |_, (id, orders, walk)| *walk = Some(self.all[id].walk(*orders, moves, world)));
        for (id, walk) in walks.drain(..).filter_map(|(id, _, walk)| Some((id, walk?))) {
            walk.carry_out(world);
            self.update(id, walk.character, world);
            walked(id, &walk, world, task);
        }
        self.walks = walks;
    }
}
