//! rapier's world, with the objects that its bodies stand for and the origin that they are kept about.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use purlin::prelude::*;
use purlin::{IdMap, TaskManager};
use purlin_interfaces::glam::{DVec3, Quat, Vec3};
use purlin_interfaces::{
    Grounded, Impact, JointBroken, Orientation, Overlap, Parent, Position, Scale, Stride, Teleport, Velocity,
};
use rapier3d::prelude::{ImpulseJointHandle, IntegrationParameters, PhysicsWorld, Pose, RigidBody, RigidBodyHandle};

use crate::Physics;
use crate::body::Motion;
use crate::character::{Character, is_idle};
use crate::characters::Characters;
use crate::impacts::{Collector, Hit};
use crate::integrity;
use crate::limits::limited;
use crate::snapshot::{Snapshot, Snapshots, Source};

/// The origin moves when the bodies are this far from it, where `f32` still resolves 0.06 mm. It
/// moves in whole multiples of this, which `f32` subtracts all but exactly.
const REACH: f64 = 512.0;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct World {
    rapier: PhysicsWorld,
    origin: DVec3,
    bodies: IdMap<RigidBodyHandle>,
    /// By the index of a body's handle.
    owners: Vec<ObjectId>,
    breakable: Vec<(ImpulseJointHandle, f32)>,
    /// Joints that have broken in the last step, and are removed before the next.
    #[serde(default)]
    broken: Vec<ImpulseJointHandle>,
    /// The bodies that the last report found awake.
    awake: Vec<RigidBodyHandle>,
    pub characters: Characters,
    /// Kinematic bodies that move by their velocity.
    gliding: BTreeMap<ObjectId, Vec3>,
    /// Each sensor with each body that is in it, both ways round.
    overlapping: BTreeSet<(ObjectId, ObjectId)>,
    /// Whether any body may have come, gone or moved since this was last reset.
    pub has_changed: bool,
    impacts: u64,
    joints_broken: u64,
    #[serde(skip)]
    hits: Vec<Hit>,
    #[serde(skip)]
    crossings: Vec<([RigidBodyHandle; 2], bool)>,
    #[serde(skip)]
    snapshots: Snapshots,
    /// By the index of a body's handle, as `owners` is.
    #[serde(skip)]
    is_dynamic: Vec<bool>,
    /// Whether the last report found an awake body out of the origin's reach.
    #[serde(default)]
    is_any_far: bool,
}

/// A body's place on the ground plane, if that is out of the origin's reach.
fn far_place(body: &RigidBody) -> Option<DVec3> {
    Some(body.translation().as_dvec3().with_y(0.0)).filter(|place| place.abs().max_element() > REACH)
}

impl World {
    fn owner(&self, body: RigidBodyHandle) -> ObjectId {
        self.owners[body.into_raw_parts().0 as usize]
    }

    fn in_world(&self, local: Vec3) -> DVec3 {
        self.origin + local.as_dvec3()
    }

    /// Checks what a save holds, and rebuilds what it leaves out.
    pub fn restored(mut self) -> Result<Self> {
        integrity::check(&self.rapier)?;
        if !self.knows_its_bodies() {
            return Err(integrity::damaged("objects and bodies"));
        }
        // Each step sets these two, and nothing changes the others.
        let IntegrationParameters { dt, num_solver_iterations, .. } = self.rapier.integration_parameters;
        self.rapier.integration_parameters = IntegrationParameters { dt, num_solver_iterations, ..Default::default() };
        self.characters.index(&self.rapier);
        let body = |index| self.rapier.bodies.get_unknown_gen(index as u32).map(|(body, _)| body);
        self.is_dynamic = (0..self.owners.len()).map(|index| body(index).is_some_and(RigidBody::is_dynamic)).collect();
        Ok(self)
    }

    fn knows_its_bodies(&self) -> bool {
        let exists = |handle: &RigidBodyHandle| self.rapier.bodies.contains(*handle);
        let is_owned = |(id, handle): (&ObjectId, &RigidBodyHandle)| {
            exists(handle) && self.owners.get(handle.into_raw_parts().0 as usize) == Some(id)
        };
        self.origin.is_finite()
            && self.bodies.len() == self.rapier.bodies.len()
            && self.bodies.iter().all(is_owned)
            && self.awake.iter().all(exists)
            && self.gliding.keys().all(|id| self.bodies.contains_key(id))
            && self
                .characters
                .iter()
                .all(|(id, character)| self.bodies.get(id) == Some(&character.body) && character.is_sound())
    }

    /// Notes that a body has been made or changed between steps, or is about to be changed or removed.
    fn touch(&mut self, body: RigidBodyHandle) {
        self.characters.wake_near(body, &self.rapier, &self.owners);
        self.snapshots.mark_stale(body, &self.rapier);
        self.has_changed = true;
    }

    pub fn set_gravity(&mut self, gravity: Vec3) {
        if std::mem::replace(&mut self.rapier.gravity, gravity) != gravity {
            self.rapier.wake_up_all(true);
            self.characters.wake_all();
        }
    }

    /// Makes the bodies of new objects, and then their joints, which may lead to each other.
    pub fn add(&mut self, objects: &[ObjectId], task: &Task<Physics>) {
        let position = |id| task.get::<Position>(id).map_or(DVec3::ZERO, |position| position.0);
        let settings = objects.iter().filter_map(|&id| Some((id, task.object(id)?)));
        if self.bodies.is_empty() && !objects.is_empty() {
            let first_to_move = settings.clone().find(|(_, body)| body.first_velocity().is_some());
            self.follow(Some(position(first_to_move.map_or(objects[0], |(id, _)| id))), task);
        }
        let mut added = Vec::new();
        for (id, body) in settings {
            if self.bodies.contains_key(&id) {
                continue;
            }
            if body.body == Motion::Dynamic && task.get::<Parent>(id).is_some() {
                task.warn("a dynamic body with a `parent` follows it only while that moves; use a joint");
            }
            let orientation =
                task.get::<Orientation>(id).map_or(Quat::IDENTITY, |orientation| orientation.0.normalize());
            let velocity =
                body.first_velocity().and(task.get::<Velocity>(id)).map_or(Vec3::ZERO, |velocity| velocity.0);
            let rigid = body.rigid_body().pose(Pose::from_parts((position(id) - self.origin).as_vec3(), orientation));
            let (handle, _) = self
                .rapier
                .insert(rigid, body.collider(id, task.get::<Scale>(id).map_or(Vec3::ONE, |scale| scale.0), task));
            let index = handle.into_raw_parts().0 as usize;
            self.owners.resize(self.owners.len().max(index + 1), ObjectId::SCENE);
            self.owners[index] = id;
            self.is_dynamic.resize(self.owners.len(), false);
            self.is_dynamic[index] = body.body == Motion::Dynamic;
            self.bodies.insert(id, handle);
            if body.body == Motion::Character {
                self.characters.insert(id, Character::new(handle, body.step, body.slope));
            }
            self.touch(handle);
            self.set_velocity(id, limited(velocity, id, task));
            added.extend(body.joints.iter().map(|joint| (id, handle, joint)));
        }
        for (id, own, joint) in added {
            let Some(&other) = self.bodies.get(&joint.to).filter(|&&other| other != own) else {
                task.warn(format!(
                    "{} has a joint to {}, which is no other body",
                    task.describe(id),
                    task.describe(joint.to)
                ));
                continue;
            };
            let built = joint.build(self.rapier.bodies[own].position(), self.rapier.bodies[other].position());
            let handle = self.rapier.insert_impulse_joint(own, other, built);
            self.breakable.extend(joint.break_force.map(|force| (handle, force)));
        }
    }

    pub fn remove(&mut self, id: ObjectId, task: &mut Task<Physics>) {
        self.remove_broken_joints();
        if let Some(handle) = self.bodies.remove(&id) {
            self.touch(handle);
            self.rapier.remove_body(handle);
        }
        self.characters.remove(id);
        self.gliding.remove(&id);
        let first = |this: &Self| this.overlapping.range((id, ObjectId::SCENE)..).next().copied();
        while let Some((_, other)) = first(self).filter(|pair| pair.0 == id) {
            self.cross([id, other], false, task);
        }
    }

    fn cross(&mut self, [first, second]: [ObjectId; 2], began: bool, task: &mut Task<Physics>) {
        for pair @ (id, other) in [(first, second), (second, first)] {
            if if began { self.overlapping.insert(pair) } else { self.overlapping.remove(&pair) } {
                task.send(id, Overlap::new(other, began));
            }
        }
    }

    /// A kinematic body gets there in the next step, and takes along what stands on it.
    pub fn set_position(&mut self, id: ObjectId, position: DVec3) {
        let jumps = self.characters.wake(id).map(Character::let_go).is_some();
        self.change(id, |body, origin| match (position - origin).as_vec3() {
            local if body.is_kinematic() && !jumps => body.set_next_kinematic_translation(local),
            local => body.set_translation(local, true),
        });
        self.change(id, |body, _| body.set_enabled(true));
    }

    pub fn set_orientation(&mut self, id: ObjectId, turn: Quat) {
        if !self.characters.contains(id) {
            self.change(id, |body, _| {
                if body.is_kinematic() { body.set_next_kinematic_rotation(turn) } else { body.set_rotation(turn, true) }
            });
        }
    }

    pub fn set_velocity(&mut self, id: ObjectId, velocity: Vec3) {
        let mut is_kinematic = false;
        self.change(id, |body, _| {
            is_kinematic = body.is_kinematic();
            if body.is_dynamic() {
                body.set_linvel(velocity, true);
            }
        });
        match self.characters.wake(id) {
            Some(character) => character.fall = velocity.y,
            None if is_kinematic && velocity != Vec3::ZERO => _ = self.gliding.insert(id, velocity),
            None => _ = self.gliding.remove(&id),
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

    pub fn step(&mut self, seconds: f32, substeps: usize, impact_speed: f32, tasks: &TaskManager) {
        let parameters = &mut self.rapier.integration_parameters;
        (parameters.dt, parameters.num_solver_iterations) = (seconds, substeps);
        for (id, velocity) in &self.gliding {
            let body = &mut self.rapier.bodies[self.bodies[id]];
            body.set_next_kinematic_translation(body.next_position().translation + *velocity * seconds);
        }
        let (hits, crossings) = ((&mut self.hits).into(), (&mut self.crossings).into());
        let collector = Collector { least_speed: impact_speed, hits, crossings };
        tasks.with_rayon(|| {
            let _zone = purlin::profile::zone("physics step");
            purlin::profile::plot("physics.threads", rapier3d::rayon::current_num_threads() as f64);
            self.rapier.step_with_events(&(), &collector);
        });
        self.snapshots.mark_active_stale(&self.rapier);
        for &body in self.rapier.quarantine().bodies() {
            self.snapshots.mark_stale(body, &self.rapier);
            self.has_changed = true;
        }
    }

    /// Moves the characters. One that stands still posts nothing, once it has posted that.
    pub fn walk(&mut self, task: &mut Task<Physics>) {
        for (id, _) in task.changed::<Stride>().filter(|(_, stride)| !is_idle(stride.0)) {
            self.characters.wake(id);
        }
        self.characters.wake_near_moving(&self.rapier, &self.owners, task.tasks());
        self.characters.walk(&mut self.rapier, task, |id, walk, rapier, task| {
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
        self.snapshots.take(&Source { rapier: &self.rapier, owners: &self.owners, origin: self.origin }, tasks)
    }

    /// Posts what the step did. A sleeping body posts nothing, once it has posted that it is still.
    pub fn report(&mut self, task: &mut Task<Physics>) {
        for &body in self.rapier.quarantine().bodies() {
            task.warn(format!(
                "{} has a position or velocity that is not finite, and is disabled until it is moved",
                task.describe(self.owner(body))
            ));
        }
        self.post_awake(task);
        for &id in self.gliding.keys() {
            task.post(id, Position(self.in_world(self.rapier.bodies[self.bodies[&id]].translation())));
        }
        self.has_changed |= !self.gliding.is_empty();

        for Hit { bodies, point, speed } in &self.hits {
            let ([first, second], point) = (bodies.map(|body| self.owner(body)), self.in_world(*point));
            task.send(first, Impact::new(second, point, *speed));
            task.send(second, Impact::new(first, point, *speed));
        }
        self.impacts = self.impacts.saturating_add(self.hits.drain(..).count() as u64);
        let mut crossings = std::mem::take(&mut self.crossings);
        crossings.drain(..).for_each(|(bodies, began)| self.cross(bodies.map(|body| self.owner(body)), began, task));
        self.crossings = crossings;
        self.break_joints(task);
    }

    /// Posts the dynamic bodies that are awake, or were before the step. Only the parallel loop looks
    /// into bodies: the step has left them in other cores' caches.
    fn post_awake(&mut self, task: &mut Task<Physics>) {
        let before = self.awake.len();
        let is_dynamic = |handle: &RigidBodyHandle| self.is_dynamic[handle.into_raw_parts().0 as usize];
        self.awake.extend(self.rapier.islands.active_bodies().filter(is_dynamic));
        let is_any_far = AtomicBool::new(false);
        task.each::<()>().among(self.awake.iter().map(|&handle| self.owner(handle))).par_for_each(|_, (), item| {
            let body = self.bodies.get(&item.id()).map(|&handle| &self.rapier.bodies[handle]);
            let Some(body) = body.filter(|body| body.is_dynamic() && body.is_enabled()) else { return };
            item.post(item.id(), Position(self.in_world(body.translation())));
            item.post(item.id(), Orientation(*body.rotation()));
            item.post(item.id(), Velocity(body.linvel()));
            if !body.is_sleeping() && far_place(body).is_some() {
                is_any_far.store(true, Relaxed);
            }
        });
        self.is_any_far = is_any_far.into_inner();
        self.has_changed |= !self.awake.is_empty();
        self.awake.drain(..before);
    }

    fn break_joints(&mut self, task: &mut Task<Physics>) {
        // rapier keeps a joint's impulse for one substep.
        let parameters = &self.rapier.integration_parameters;
        let to_force = parameters.num_solver_iterations as f32 / parameters.dt;
        let mut breakable = std::mem::take(&mut self.breakable);
        breakable.retain(|&(handle, strength)| {
            let Some(joint) = self.rapier.impulse_joints.get(handle) else { return false };
            if Vec3::new(joint.impulses[0], joint.impulses[1], joint.impulses[2]).length() * to_force <= strength {
                return true;
            }
            let point =
                self.in_world(self.rapier.bodies[joint.body1()].position().transform_point(joint.data.local_anchor1()));
            task.send(self.owner(joint.body1()), JointBroken::new(self.owner(joint.body2()), point));
            self.broken.push(handle);
            self.joints_broken = self.joints_broken.saturating_add(1);
            false
        });
        self.breakable = breakable;
    }

    pub fn remove_broken_joints(&mut self) {
        self.broken.drain(..).for_each(|joint| _ = self.rapier.remove_impulse_joint(joint));
    }

    /// Keeps the origin near `focus` or, with none, near the dynamic bodies. It goes by their
    /// median, so that one body that falls off the world does not take the origin along.
    pub fn follow(&mut self, focus: Option<DVec3>, task: &Task<Physics>) {
        let offset = focus.map(|focus| focus - self.origin).or_else(|| self.far_median()).unwrap_or(DVec3::ZERO);
        if offset.is_finite() && offset.abs().max_element() > REACH {
            let shift = (offset / REACH).round() * REACH;
            (self.origin, self.has_changed) = (self.origin + shift, true);
            self.characters.wake_all();
            self.snapshots.mark_all_stale();
            for (handle, body) in self.rapier.bodies.iter_mut() {
                // A body that is far from the origin has lost digits, which its value still has.
                let (rounded, owner) =
                    (body.translation().as_dvec3() - shift, self.owners[handle.into_raw_parts().0 as usize]);
                let slack = f64::from(body.translation().length() * f32::EPSILON) * 2.0;
                let exact = task.get::<Position>(owner).map(|position| position.0 - self.origin);
                body.set_translation(
                    exact.filter(|exact| exact.distance(rounded) <= slack).unwrap_or(rounded).as_vec3(),
                    false,
                );
            }
        }
    }

    /// On the ground plane: a character, or else the middle of the dynamic bodies if most of them are out of reach.
    fn far_median(&self) -> Option<DVec3> {
        if let Some(character) = self.characters.first() {
            return Some(self.rapier.bodies[character.body].translation().as_dvec3().with_y(0.0));
        }
        if !self.is_any_far {
            return None;
        }
        let dynamic = || self.rapier.bodies.iter().map(|(_, body)| body).filter(|body| body.is_dynamic());
        let mut places: Vec<DVec3> = dynamic().filter_map(far_place).collect();
        places.sort_unstable_by(|a, b| a.length_squared().total_cmp(&b.length_squared()));
        (2 * places.len() > dynamic().count()).then(|| places[places.len() / 2])
    }

    pub fn stats(&self, stats: &mut Stats) {
        stats.count("bodies", self.bodies.len() as u64);
        stats.count("awake", self.awake.len() as u64);
        stats.count("characters_awake", self.characters.awake_count() as u64);
        stats.count("impacts", self.impacts);
        stats.count("joints_broken", self.joints_broken);
    }
}
