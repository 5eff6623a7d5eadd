//! rapier's world, with the objects that its bodies stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use purlin::prelude::*;
use purlin::{IdMap, TaskManager};
use purlin_interfaces::glam::{BVec3, DVec3, Quat, Vec3};
use purlin_interfaces::{AngularVelocity, Grounded, Orientation, Position, Scale, Stride, Teleport, Velocity};
use rapier3d::prelude::{ColliderHandle, ImpulseJointHandle, PhysicsWorld, Pose, RigidBody, RigidBodyHandle};

use crate::body::{Body, Motion};
use crate::character::{Character, is_idle};
use crate::characters::Characters;
use crate::contacts::Touches;
use crate::impacts::{Collector, Hit};
use crate::limits::limited;
use crate::motors::{Servo, Winding};
use crate::parts::{Mount, Parts};
use crate::snapshot::{Snapshot, Snapshots, Source};
use crate::stowed::Kept;
use crate::sweeps::{Move, Moves};
use crate::{Physics, PhysicsSettings};

/// The modules beside this one each add the methods for their own fields.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct World {
    pub rapier: PhysicsWorld,
    pub origin: DVec3,
    pub bodies: IdMap<RigidBodyHandle>,
    /// By the index of a body's handle.
    pub owners: Vec<ObjectId>,
    #[serde(default)]
    pub parts: Parts,
    pub breakable: Vec<(ImpulseJointHandle, f32)>,
    /// Joints that have broken in the last step, and are removed before the next.
    #[serde(default)]
    pub broken: Vec<ImpulseJointHandle>,
    #[serde(default)]
    pub windings: Vec<Winding>,
    /// By the index of a joint's handle.
    #[serde(default)]
    pub servos: BTreeMap<u32, Servo>,
    /// The objects that have been given a joint or a motor since they were made.
    #[serde(default)]
    pub rejoined: BTreeSet<ObjectId>,
    /// The bodies that the last report found awake.
    pub awake: Vec<RigidBodyHandle>,
    pub characters: Characters,
    /// Kinematic bodies that move by their velocity, and those that turn by theirs.
    pub gliding: BTreeMap<ObjectId, Vec3>,
    #[serde(default)]
    pub spinning: BTreeMap<ObjectId, Vec3>,
    /// Each with how far its wheels have rolled.
    #[serde(default)]
    pub vehicles: BTreeMap<ObjectId, Vec<f32>>,
    /// Each sensor with each body that is in it, both ways round.
    pub overlapping: BTreeSet<(ObjectId, ObjectId)>,
    /// The bodies that are sent contacts, with those that they have.
    #[serde(default)]
    pub watched: BTreeMap<ObjectId, Touches>,
    /// The pairs that were closing hard enough for an impact in the last step, each with the lower id first.
    #[serde(default)]
    pub closing: BTreeSet<[ObjectId; 2]>,
    /// Whether any body may have come, gone or moved since this was last reset.
    pub has_changed: bool,
    /// Whether the last report found an awake body out of the origin's reach.
    #[serde(default)]
    pub is_any_far: bool,
    pub impacts: u64,
    pub joints_broken: u64,

    // These follow from the rest.
    #[serde(skip)]
    pub snapshots: Snapshots,
    /// By the index of a body's handle, as `owners` is.
    #[serde(skip)]
    pub is_dynamic: Vec<bool>,
    #[serde(skip)]
    pub fast: BTreeSet<ObjectId>,

    // These last for one update.
    #[serde(skip)]
    pub impact_speed: f32,
    /// Whether any system needs to know which bodies are at rest.
    #[serde(skip)]
    pub tells_obstacles: bool,
    #[serde(skip)]
    pub hits: Vec<Hit>,
    #[serde(skip)]
    pub crossings: Vec<([ColliderHandle; 2], bool)>,
    /// What the objects that are coming back had when they left.
    #[serde(skip)]
    pub returning: BTreeMap<ObjectId, Kept>,
    /// Bodies that are new, or have another mass.
    #[serde(skip)]
    pub reloaded: Vec<ObjectId>,
    /// Kinematic bodies that have been sent somewhere.
    #[serde(skip)]
    pub sent: Vec<ObjectId>,
    /// Where exactly those that glide are going.
    #[serde(skip)]
    pub glides: Vec<(ObjectId, DVec3)>,
}

/// A vector without its parts along a body's locked axes.
fn unlocked(vector: Vec3, locks: u8) -> Vec3 {
    Vec3::select(BVec3::new(locks & 1 != 0, locks & 2 != 0, locks & 4 != 0), Vec3::ZERO, vector)
}

impl World {
    pub fn owner(&self, body: RigidBodyHandle) -> ObjectId {
        self.owners[body.into_raw_parts().0 as usize]
    }

    /// The object that has a shape, unless that is gone.
    pub fn owner_of(&self, collider: ColliderHandle) -> Option<ObjectId> {
        let body = self.rapier.colliders.get(collider)?.parent()?;
        Some(self.parts.owner(collider).unwrap_or_else(|| self.owner(body)))
    }

    /// The body that an object is, or is a part of, and its place on that.
    pub fn body_of(&self, id: ObjectId) -> Option<(RigidBodyHandle, Pose)> {
        self.bodies.get(&id).map(|&body| (body, Pose::IDENTITY)).or_else(|| self.parts.place(id))
    }

    /// The object that this one is a part of, or else itself.
    pub fn carrier(&self, id: ObjectId) -> ObjectId {
        self.parts.place(id).map_or(id, |(body, _)| self.owner(body))
    }

    pub fn colliders_of(&self, id: ObjectId) -> impl Iterator<Item = ColliderHandle> {
        let own = self.bodies.get(&id).into_iter().flat_map(|&body| self.rapier.bodies[body].colliders());
        own.copied().filter(|&collider| self.parts.owner(collider).is_none()).chain(self.parts.colliders(id))
    }

    /// Notes that a body has been made or changed between steps, or is about to be changed or removed.
    pub fn touch(&mut self, body: RigidBodyHandle) {
        self.characters.wake_near(body, &self.rapier, &self.owners);
        self.snapshots.mark_stale(body, &self.rapier);
        self.has_changed = true;
    }

    pub fn configure(&mut self, settings: &PhysicsSettings) {
        let parameters = &mut self.rapier.integration_parameters;
        parameters.num_solver_iterations = settings.substeps.get().into();
        parameters.normalized_max_linear_velocity = settings.max_speed;
        self.impact_speed = settings.impact_speed;
    }

    /// Makes the bodies of new objects, then their parts, and then their joints, which may lead to each other.
    pub fn add(&mut self, objects: &[ObjectId], task: &Task<Physics>) {
        let settings = objects.iter().filter_map(|&id| Some((id, task.object(id)?)));
        if self.bodies.is_empty() && !objects.is_empty() {
            let first_to_move = settings.clone().find(|(_, body)| body.body != Motion::Fixed);
            let place = task.get::<Position>(first_to_move.map_or(objects[0], |(id, _)| id));
            self.follow(Some(place.copied().unwrap_or_default().0), task);
        }
        let (mut parts, mut joints) = (BTreeMap::new(), Vec::new());
        for (id, body) in settings {
            if self.bodies.contains_key(&id) || self.parts.contains(id) || parts.contains_key(&id) {
                continue;
            }
            match Mount::of(id, task).filter(|mount| mount.takes(body)) {
                Some(mount) => _ = parts.insert(id, (body, mount)),
                None => self.insert(id, body, task),
            }
            if body.contacts {
                self.watched.entry(id).or_default();
            }
            if self.returning.get(&id).is_none_or(|kept| kept.has_new_joints) {
                joints.extend(body.joints.iter().map(|joint| (id, joint)));
            }
        }
        parts.into_iter().for_each(|(id, (body, mount))| self.attach(id, body, &mount, task));
        joints.into_iter().for_each(|(id, joint)| self.join(id, joint, task));
        self.unstow();
    }

    fn insert(&mut self, id: ObjectId, body: &Body, task: &Task<Physics>) {
        fn value<T: Value + Copy + Default>(id: ObjectId, task: &Task<Physics>) -> T {
            task.get(id).copied().unwrap_or_default()
        }
        let place = (value::<Position>(id, task).0 - self.origin).as_vec3();
        let pose = Pose::from_parts(place, value::<Orientation>(id, task).0.normalize());
        let (handle, is_dynamic) =
            (self.rapier.insert_body(body.rigid_body().pose(pose)), body.body == Motion::Dynamic);
        for collider in body.colliders(id, value::<Scale>(id, task).0, &self.rapier.bodies[handle], task) {
            self.rapier.insert_collider(collider, Some(handle));
        }
        let index = handle.into_raw_parts().0 as usize;
        self.owners.resize(self.owners.len().max(index + 1), ObjectId::SCENE);
        self.owners[index] = id;
        self.is_dynamic.resize(self.owners.len(), false);
        self.is_dynamic[index] = is_dynamic;
        self.bodies.insert(id, handle);
        if body.body == Motion::Character {
            self.characters.insert(id, Character::new(handle, body.step, body.slope));
        }
        if is_dynamic {
            if self.rapier.bodies[handle].mass() > 5e19 {
                task.warn_about(id, "mass", "it is so heavy that it does not fall, as from about 1e20 kg on");
            }
            self.fast.extend(body.fast.then_some(id));
            self.vehicles.extend(body.vehicle.as_ref().map(|_| (id, Vec::new())));
            self.reloaded.push(id);
        }
        self.touch(handle);
        if body.body != Motion::Fixed {
            self.set_velocity(id, limited(value::<Velocity>(id, task).0, id, task));
            self.set_spin(id, limited(value::<AngularVelocity>(id, task).0, id, task));
        }
    }

    /// Returns the parts that it had, which need another body or their own.
    pub fn remove(&mut self, id: ObjectId, task: &mut Task<Physics>) -> Vec<ObjectId> {
        self.remove_broken_joints();
        let parts = self.bodies.get(&id).map(|&body| self.parts_of(body)).unwrap_or_default();
        for id in parts.iter().copied().chain([id]) {
            self.detach(id);
            let first = |this: &Self| this.overlapping.range((id, ObjectId::SCENE)..).next().copied();
            while let Some((_, other)) = first(self).filter(|pair| pair.0 == id) {
                self.cross([id, other], false, task);
            }
        }
        if let Some(handle) = self.bodies.remove(&id) {
            self.touch(handle);
            self.rapier.remove_body(handle);
        }
        self.characters.remove(id);
        self.gliding.remove(&id);
        self.spinning.remove(&id);
        self.vehicles.remove(&id);
        self.watched.remove(&id);
        self.fast.remove(&id);
        self.rejoined.remove(&id);
        self.returning.remove(&id);
        parts
    }

    /// A kinematic body gets there in the next step, and takes along what stands on it.
    pub fn set_position(&mut self, id: ObjectId, position: DVec3) {
        let jumps = self.characters.wake(id).map(Character::let_go).is_some();
        self.change(id, |body, origin| match (position - origin).as_vec3() {
            local if body.is_kinematic() && !jumps => body.set_next_kinematic_translation(local),
            local => body.set_translation(local, true),
        });
        self.change(id, |body, _| body.set_enabled(true));
        self.sent.extend((!jumps).then_some(id));
    }

    pub fn set_orientation(&mut self, id: ObjectId, turn: Quat) {
        if !self.characters.contains(id) {
            self.change(id, |body, _| {
                if body.is_kinematic() { body.set_next_kinematic_rotation(turn) } else { body.set_rotation(turn, true) }
            });
            self.sent.push(id);
        }
    }

    pub fn set_velocity(&mut self, id: ObjectId, velocity: Vec3) {
        let mut is_kinematic = false;
        self.change(id, |body, _| {
            is_kinematic = body.is_kinematic();
            if body.is_dynamic() {
                body.set_linvel(unlocked(velocity, body.locked_axes().bits()), true);
            }
        });
        match self.characters.wake(id) {
            Some(character) => character.fall = velocity.y,
            None if is_kinematic && velocity != Vec3::ZERO => _ = self.gliding.insert(id, velocity),
            None => _ = self.gliding.remove(&id),
        }
    }

    pub fn set_spin(&mut self, id: ObjectId, spin: Vec3) {
        let mut is_kinematic = false;
        self.change(id, |body, _| {
            is_kinematic = body.is_kinematic();
            if body.is_dynamic() {
                body.set_angvel(unlocked(spin, body.locked_axes().bits() >> 3), true);
            }
        });
        if is_kinematic && spin != Vec3::ZERO && !self.characters.contains(id) {
            self.spinning.insert(id, spin);
        } else {
            self.spinning.remove(&id);
        }
    }

    /// Calls `change` with the object's body, if it has one, and the origin.
    pub fn change(&mut self, id: ObjectId, change: impl FnOnce(&mut RigidBody, DVec3)) {
        let Some(&handle) = self.bodies.get(&id) else { return };
        // A character may stand on it where it is, or be in the way where it goes.
        self.characters.wake_near(handle, &self.rapier, &self.owners);
        if let Some(body) = self.rapier.bodies.get_mut(handle) {
            change(body, self.origin);
        }
        self.touch(handle);
    }

    pub fn teleport(&mut self, id: ObjectId, teleport: &Teleport) {
        if !teleport.position.is_finite() {
            return;
        }
        if let Some(character) = self.characters.wake(id) {
            character.let_go();
        }
        self.change(id, |body, origin| {
            body.set_translation((teleport.position - origin).as_vec3(), true);
            body.set_enabled(true);
            body.set_linvel(Vec3::ZERO, true);
            body.set_angvel(Vec3::ZERO, true);
        });
    }

    /// Steps the bodies, and then walks the characters.
    pub fn step(&mut self, task: &mut Task<Physics>) {
        let seconds = task.delta_secs();
        self.wind_hinges(seconds);
        self.run_servos(seconds);
        let kinematic = self.send_kinematic_bodies(seconds, task);
        let fast = self.fast.iter().map(|id| self.start_of_move(self.bodies[id])).collect();
        self.run(seconds, task.tasks());
        self.stop_fast_bodies(fast);
        if self.characters.first().is_some() {
            self.walk(&Moves::new(kinematic.into_iter(), &self.rapier), task);
        }
    }

    fn start_of_move(&self, body: RigidBodyHandle) -> Move {
        Move { body, from: *self.rapier.bodies[body].position() }
    }

    /// Sends on those that have a velocity. Returns all that will move in the step.
    fn send_kinematic_bodies(&mut self, seconds: f32, task: &Task<Physics>) -> Vec<Move> {
        for (&id, velocity) in &self.gliding {
            // From its value, since in `f32` each step would be rounded the same way.
            let (handle, exact) = (self.bodies[&id], task.get::<Position>(id).map(|position| position.0));
            let start = self.refined(self.rapier.bodies[handle].next_position().translation, exact);
            let end = start + velocity.as_dvec3() * f64::from(seconds);
            self.rapier.bodies[handle].set_next_kinematic_translation((end - self.origin).as_vec3());
            self.glides.push((id, end));
        }
        for (id, spin) in &self.spinning {
            let body = &mut self.rapier.bodies[self.bodies[id]];
            let turn = Quat::from_scaled_axis(*spin * seconds) * body.next_position().rotation;
            body.set_next_kinematic_rotation(if turn.is_finite() { turn.normalize() } else { *body.rotation() });
        }
        let mut sent = std::mem::take(&mut self.sent);
        sent.extend(self.gliding.keys().chain(self.spinning.keys()));
        sent.sort_unstable();
        sent.dedup();
        let bodies = sent.iter().filter_map(|id| self.bodies.get(id).copied());
        let will_move = |body: &RigidBody| body.is_kinematic() && body.position() != body.next_position();
        bodies.filter(|&body| will_move(&self.rapier.bodies[body])).map(|body| self.start_of_move(body)).collect()
    }

    /// One step of rapier's.
    pub fn run(&mut self, seconds: f32, tasks: &TaskManager) {
        self.rapier.integration_parameters.dt = seconds;
        // A body that falls asleep in the step has not moved, and still becomes an obstacle.
        if self.tells_obstacles {
            self.snapshots.mark_active_stale(&self.rapier);
            self.has_changed |= self.rapier.islands.num_active_bodies() > 0;
        }
        let (hits, crossings) = ((&mut self.hits).into(), (&mut self.crossings).into());
        let collector = Collector {
            least_speed: self.impact_speed,
            parameters: self.rapier.integration_parameters,
            hits,
            crossings,
        };
        tasks.with_rayon(|| {
            let _zone = purlin::profile::zone("physics step");
            purlin::profile::plot("physics.threads", rapier3d::rayon::current_num_threads() as f64);
            self.rapier.step_with_events(&collector, &collector);
        });
        self.snapshots.mark_active_stale(&self.rapier);
        for &body in self.rapier.quarantine().bodies() {
            self.snapshots.mark_stale(body, &self.rapier);
            self.has_changed = true;
        }
    }

    /// Moves the characters. One that stands still posts nothing, once it has posted that.
    fn walk(&mut self, moves: &Moves, task: &mut Task<Physics>) {
        for (id, _) in task.changed::<Stride>().filter(|(_, stride)| !is_idle(stride.0)) {
            self.characters.wake(id);
        }
        self.characters.wake_near_moving(moves, &self.rapier, &self.owners, task.tasks());
        self.characters.walk(moves, &mut self.rapier, task, |id, walk, rapier, task| {
            self.hits.extend(&walk.hits);
            if walk.has_moved {
                self.snapshots.mark_stale(walk.character.body, rapier);
                self.has_changed = true;
            }
            let (velocity, grounded) = (Velocity(walk.velocity), Grounded(walk.character.is_grounded));
            if velocity.0 != Vec3::ZERO || task.get(id) != Some(&velocity) {
                task.post(id, Position(self.origin + walk.end.as_dvec3()));
                task.post(id, velocity);
            }
            if task.get(id) != Some(&grounded) {
                task.post(id, grounded);
            }
        });
    }

    pub fn snapshot(&mut self, tasks: &TaskManager) -> Arc<Snapshot> {
        let source = Source {
            rapier: &self.rapier,
            owners: &self.owners,
            parts: &self.parts,
            tells_obstacles: self.tells_obstacles,
            origin: self.origin,
        };
        self.snapshots.take(&source, tasks)
    }

    pub fn stats(&self, stats: &mut Stats) {
        stats.count("bodies", (self.bodies.len() + self.parts.len()) as u64);
        stats.count("awake", self.awake.len() as u64);
        stats.count("characters_awake", self.characters.awake_count() as u64);
        stats.count("impacts", self.impacts);
        stats.count("joints_broken", self.joints_broken);
    }
}
