//! The objects that are drawn: keeping their instances in line with their values.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use purlin::Children;
use purlin::prelude::*;
use purlin_interfaces::{Orientation, Pose, Position, Scale, ShaderParameters, Tint, Triangles, Vertices, Visible};

use crate::library::{Body, Key};
use crate::stage::Stage;
use crate::{Graphics, Look};

/// Those that are not drawn, by their own [`Visible`] or an ancestor's.
#[derive(Default)]
pub(crate) struct Hidden {
    objects: BTreeSet<ObjectId>,
    has_listed: bool,
}

impl Stage {
    pub fn add(&mut self, id: ObjectId, look: &mut Look, task: &Task<Graphics>) {
        look.slot = self.instances.add(look, self.library.acquire(Key::of(look, None, None)));
        if look.slot as usize >= self.instances.room {
            task.warn(format_args!(
                "this GPU has room for {} objects, and the rest are not drawn",
                self.instances.room
            ));
        }
        self.instances.get(look.slot).is_hidden = self.hidden.objects.contains(&id);
        // An object that is extended anew, or loaded from a save, has values that are no changes.
        let pose = task.get::<Pose>(id).map(|pose| pose.0.clone());
        if pose.is_some()
            || task.get::<Triangles>(id).is_some()
            || task.get::<Tint>(id).is_some()
            || task.get::<ShaderParameters>(id).is_some()
        {
            self.instances.set_pose(look.slot, pose);
            self.restyle(id, look, task);
        } else {
            self.instances.place(look.slot, id, task);
            self.instances.settle();
        }
    }

    pub fn remove(&mut self, id: ObjectId, look: &Look) {
        self.library.release(self.instances.get(look.slot).kind);
        self.instances.remove(look.slot);
        self.posted.meshes.remove(&id);
    }

    /// Gives an instance the kind and the paint that its object's values call for.
    fn restyle<S>(&mut self, id: ObjectId, look: &Look, task: &Task<S>) {
        let Self { instances, library, posted, .. } = self;
        let has_mesh = task.get::<Triangles>(id).is_some() && task.get::<Vertices>(id).is_some();
        let (mut key, mut instance) = (Key::of(look, task.get(id), has_mesh.then_some(id)), instances.get(look.slot));
        instance.paint(look, task.get(id), task.get(id));
        // A model with no clips of its own is drawn in a quicker way, unless its kind says that it is posed.
        key.is_posed = key.body == Body::Model && instance.pose.is_some();
        let old = instance.kind;
        drop(instance);
        if library.kinds[old].key != key {
            library.release(old);
            instances.set_kind(look.slot, library.acquire(key));
            posted.meshes.extend(has_mesh.then_some((id, true)));
        }
        instances.place(look.slot, id, task);
        instances.settle();
    }

    pub fn follow_objects(&mut self, task: &mut Task<Graphics>) {
        self.follow_visibility(task);
        let restyled = task.each::<()>().changed::<Vertices>().changed::<Triangles>().changed::<Tint>();
        restyled.changed::<ShaderParameters>().for_each(|look, (), item| self.restyle(item.id(), look, item));
        task.changed::<Vertices>().for_each(|(id, _)| _ = self.posted.meshes.entry(id).or_default());
        task.changed::<Triangles>().for_each(|(id, _)| _ = self.posted.meshes.insert(id, true));

        let instances = &mut self.instances;
        let moved = task.each::<()>().changed::<Position>().changed::<Orientation>().changed::<Scale>();
        moved.par_for_each(|look, (), item| instances.place(look.slot, item.id(), item));
        instances.settle();
        let (posed, newly_posed) = (task.each::<Option<&Pose>>().changed::<Pose>(), Mutex::new(Vec::new()));
        posed.par_for_each(|look, pose, item| {
            if instances.set_pose(look.slot, pose.map(|pose| pose.0.clone())) {
                newly_posed.lock().push(item.id());
            }
        });
        task.each::<()>()
            .among(newly_posed.into_inner())
            .for_each(|look, (), item| self.restyle(item.id(), look, item));
    }

    fn follow_visibility(&mut self, task: &mut Task<Graphics>) {
        let Hidden { objects, has_listed } = &mut self.hidden;
        let has_left = |(id, _): (ObjectId, _)| objects.contains(&id);
        let is_stale = task.changed::<Visible>().map(|(id, _)| id).chain(task.cleared::<Visible>()).next().is_some()
            || task.changed::<Children>().any(has_left);
        if std::mem::replace(has_listed, true) && !is_stale {
            return;
        }
        let mut open: Vec<_> = task.iter::<&Visible>().filter(|(_, visible)| !visible.0).map(|(id, _)| id).collect();
        let before = std::mem::take(objects);
        while let Some(id) = open.pop() {
            if objects.insert(id) {
                open.extend(task.get::<Children>(id).into_iter().flat_map(|children| children.0.values()));
            }
        }
        task.each::<()>().among(before.symmetric_difference(objects).copied()).for_each(|look, (), item| {
            self.instances.get(look.slot).is_hidden = objects.contains(&item.id());
            self.instances.place(look.slot, item.id(), item);
        });
        self.instances.settle();
    }
}
