//! Takes in a saved world: checks it, rebuilds what a save leaves out, and upgrades what an earlier release saved.

use purlin::prelude::*;
use rapier3d::prelude::{IntegrationParameters, RigidBody, RigidBodyHandle};

use crate::form::MESH_FLAGS;
use crate::hooks::hooks_for;
use crate::integrity;
use crate::mover::CHARACTER;
use crate::world::World;

impl World {
    pub fn restored(mut self) -> Result<Self> {
        integrity::check(&self.rapier)?;
        if !self.knows_its_bodies() || !self.parts.index(&self.rapier) {
            return Err(integrity::damaged("objects and bodies"));
        }
        // Each update sets these, and nothing changes the others.
        let IntegrationParameters { dt, num_solver_iterations, normalized_max_linear_velocity, .. } =
            self.rapier.integration_parameters;
        self.rapier.integration_parameters =
            IntegrationParameters { dt, num_solver_iterations, normalized_max_linear_velocity, ..Default::default() };
        self.upgrade()?;
        self.characters.index(&self.rapier);
        let body = |index| self.rapier.bodies.get_unknown_gen(index as u32).map(|(body, _)| body);
        self.is_dynamic = (0..self.owners.len()).map(|index| body(index).is_some_and(RigidBody::is_dynamic)).collect();
        let fast = self.bodies.iter().filter(|(_, body)| self.rapier.bodies[**body].is_ccd_enabled());
        self.fast = fast.map(|(&id, _)| id).collect();
        Ok(self)
    }

    fn knows_its_bodies(&self) -> bool {
        let exists = |handle: &RigidBodyHandle| self.rapier.bodies.contains(*handle);
        let is_owned = |(id, handle): (&ObjectId, &RigidBodyHandle)| {
            exists(handle) && self.owners.get(handle.into_raw_parts().0 as usize) == Some(id)
        };
        self.origin.is_finite()
            && self.bodies.len() == self.rapier.bodies.len()
            && self.bodies.iter().all(|entry| is_owned(entry) && !self.parts.contains(*entry.0))
            && self.awake.iter().all(exists)
            && self.gliding.keys().chain(self.spinning.keys()).all(|id| self.bodies.contains_key(id))
            && self
                .characters
                .iter()
                .all(|(id, character)| self.bodies.get(id) == Some(&character.body) && character.is_sound())
    }

    /// Version 1 of saves has capped spin, characters that are not marked, and floors whose seams are felt.
    /// Newer bodies are left untouched.
    fn upgrade(&mut self) -> Result<()> {
        let is_capped = |body: &RigidBody| body.is_dynamic() && !body.is_fast_rotation_allowed();
        let capped: Vec<_> =
            self.rapier.bodies.iter().filter(|(_, body)| is_capped(body)).map(|(body, _)| body).collect();
        capped.into_iter().for_each(|body| self.rapier.bodies[body].set_allow_fast_rotation(true));

        for (_, character) in self.characters.iter() {
            if self.rapier.bodies[character.body].user_data != CHARACTER {
                self.rapier.bodies[character.body].user_data = CHARACTER;
            }
        }

        let hooks = self.rapier.bodies.iter().flat_map(|(_, body)| {
            body.colliders().iter().map(|&collider| (collider, hooks_for(body.is_dynamic(), body.is_ccd_enabled())))
        });
        let old: Vec<_> =
            hooks.filter(|&(collider, hooks)| self.rapier.colliders[collider].active_hooks() != hooks).collect();
        for (collider, hooks) in old {
            let collider = &mut self.rapier.colliders[collider];
            collider.set_active_hooks(hooks);
            if collider.shape().as_trimesh().is_some()
                && let Some(mesh) = collider.shape_mut().as_trimesh_mut()
            {
                mesh.set_flags(MESH_FLAGS)?;
            }
        }
        Ok(())
    }
}
