//! Copies a world for a snapshot, and goes back to one. Unlike a save, a copy is trusted and needs no check.

use rapier3d::prelude::{Collider, ContactManifold, ContactPair, ImpulseJoint, PhysicsWorld, RigidBody};

use crate::snapshot::{Snapshots, Solid};
use crate::world::World;

/// What a collider takes in the broad phase and the graphs, and what a contact's points take, as measured on a pile of beams.
const PER_COLLIDER: usize = 400;
const PER_MANIFOLD: usize = 450;

/// Its pipelines are memory to work in, and start anew as they do after a load.
fn copy_rapier(rapier: &PhysicsWorld) -> PhysicsWorld {
    PhysicsWorld {
        gravity: rapier.gravity,
        integration_parameters: rapier.integration_parameters,
        islands: rapier.islands.clone(),
        broad_phase: rapier.broad_phase.clone(),
        narrow_phase: rapier.narrow_phase.clone(),
        bodies: rapier.bodies.clone(),
        colliders: rapier.colliders.clone(),
        impulse_joints: rapier.impulse_joints.clone(),
        ..PhysicsWorld::default()
    }
}

impl World {
    /// It names every field, so that a new one is not forgotten. Shapes are shared.
    pub fn copy(&self) -> Self {
        Self {
            rapier: copy_rapier(&self.rapier),
            origin: self.origin,
            bodies: self.bodies.clone(),
            owners: self.owners.clone(),
            parts: self.parts.clone(),
            breakable: self.breakable.clone(),
            broken: self.broken.clone(),
            windings: self.windings.clone(),
            servos: self.servos.clone(),
            rejoined: self.rejoined.clone(),
            awake: self.awake.clone(),
            characters: self.characters.clone(),
            gliding: self.gliding.clone(),
            spinning: self.spinning.clone(),
            vehicles: self.vehicles.clone(),
            overlapping: self.overlapping.clone(),
            watched: self.watched.clone(),
            closing: self.closing.clone(),
            has_changed: self.has_changed,
            is_any_far: self.is_any_far,
            impacts: self.impacts,
            joints_broken: self.joints_broken,
            snapshots: Snapshots::default(),
            is_dynamic: self.is_dynamic.clone(),
            fast: self.fast.clone(),
            impact_speed: self.impact_speed,
            tells_obstacles: self.tells_obstacles,
            hits: Vec::new(),
            crossings: Vec::new(),
            returning: self.returning.clone(),
            reloaded: Vec::new(),
            sent: Vec::new(),
            glides: Vec::new(),
        }
    }

    /// About what a copy takes, with the snapshot for queries that goes with it.
    pub fn bytes(&self) -> usize {
        let PhysicsWorld { bodies, colliders, narrow_phase, impulse_joints, .. } = &self.rapier;
        let solid = if self.snapshots.are_used() { size_of::<Option<Solid>>() + PER_COLLIDER / 2 } else { 0 };
        let pair = |pair: &ContactPair| {
            size_of::<ContactPair>() + pair.manifolds().len() * (size_of::<ContactManifold>() + PER_MANIFOLD)
        };
        bodies.len() * size_of::<RigidBody>()
            + colliders.len() * (size_of::<Collider>() + PER_COLLIDER + solid)
            + impulse_joints.len() * size_of::<ImpulseJoint>()
            + narrow_phase.contact_pairs().map(pair).sum::<usize>()
    }
}
