//! What a frame system sees of whole objects, between clocks.

use std::collections::BTreeSet;

use super::stowed::Extension;
use super::{ObjectDef, Stowed, System, Task};
use crate::ObjectId;
use crate::codec;
use crate::data::Found;
use crate::error::Result;
use crate::state::slots::Slot;
use crate::state::{Returning, SystemIndex, Template, TypeIndex, UniversalScene};

/// The systems of a scene, while none of them is being issued.
pub(crate) trait Holders {
    fn is_settled(&self, id: ObjectId, slot: Option<Slot>) -> bool;
    fn has_failed(&self, system: SystemIndex) -> bool;
    /// A system's data for an object that it extends. It waits for that system's task.
    fn stow(&self, system: SystemIndex, id: ObjectId, slot: Slot) -> Result<Option<Returning>>;
    /// What a task in flight of a system that extends the object has posted on it, if any has.
    fn posted(&self, index: TypeIndex, slot: Slot) -> Option<Option<Result<codec::Bytes>>>;
}

/// The scene's objects, with what each system holds for them. See [`System::take_stock`].
#[derive(Clone, Copy)]
pub struct Stock<'a> {
    pub(crate) holders: &'a dyn Holders,
    pub(crate) scene: &'a UniversalScene,
    pub(crate) children: Option<&'a crate::state::storage::Column<crate::Children>>,
    pub(crate) is_final: bool,
}

impl Stock<'_> {
    /// Whether it may be that no clock follows, as when the scene is about to end or be suspended.
    pub fn is_final(&self) -> bool {
        self.is_final
    }

    /// Whether nothing is on its way to the object: no post that waits for the next clock, no event that a clock
    /// system has yet to read, and no task in flight of a system that extends it. To remove one that is
    /// not settled would lose those.
    pub fn is_settled(&self, id: ObjectId) -> bool {
        self.holders.is_settled(id, self.scene.directory.slot(id))
    }

    /// The objects that this one has a [link](Task::link) to, those that have one to it, and its
    /// [`Children`](crate::Children), which its removal would take along.
    pub fn linked(&self, id: ObjectId) -> BTreeSet<ObjectId> {
        let directory = &self.scene.directory;
        let children = self.children.zip(directory.slot(id)).and_then(|(children, slot)| children.get(slot));
        let children = children.into_iter().flat_map(|children| children.0.values().copied());
        self.scene.linked(id).chain(children.filter(|&child| directory.slot(child).is_some())).collect()
    }

    /// Checks a definition as [`Task::create`] would, without failing the task.
    ///
    /// # Errors
    /// With each of its faults.
    pub fn check<S>(&self, definition: ObjectDef, task: &Task<'_, S>) -> Result<()> {
        compile(definition, task).map(drop)
    }

    /// Finds how an object differs from `definition`, and leaves it in the scene. `None` if it does not exist.
    /// What `earlier` holds of systems and values that this scene lacks is passed on. What cannot be
    /// encoded is left out, with a warning. It waits for the tasks in flight of the object's systems.
    ///
    /// # Errors
    /// If the definition is faulty.
    pub fn stow<S: System>(
        &self,
        id: ObjectId,
        definition: ObjectDef,
        earlier: Option<&Stowed>,
        task: &Task<'_, S>,
    ) -> Result<Option<Stowed>> {
        let Some(slot) = self.scene.directory.slot(id) else { return Ok(None) };
        let (base, catalog) = (compile(definition, task)?, &task.view.context.catalog);
        let mut stowed = earlier.cloned().unwrap_or_default();
        let name = self.scene.directory.name(slot);
        stowed.name = (name != base.name.as_ref()).then(|| name.iter().map(ToString::to_string).collect());

        for (system, (entry, _)) in catalog.systems.iter().enumerate() {
            match self.extension(system, (id, slot), &base, task) {
                Ok(None) => {}
                Ok(Some(Some(extension))) if extension == Extension::default() => _ = stowed.systems.remove(entry.name),
                Ok(Some(None)) if base.part(system).is_none() => _ = stowed.systems.remove(entry.name),
                Ok(Some(extension)) => _ = stowed.systems.insert(entry.name.into(), extension),
                Err(error) => task.warn(format!("the `{}` of {} is not kept: {error}", entry.name, task.describe(id))),
            }
        }
        for (index, name, kind) in catalog.types.values() {
            let columns = if kind.view { task.view.world.view_values } else { task.view.world.values };
            let first = base.values.iter().rfind(|(of, _)| *of == index).map(|(_, value)| &**value);
            let both = catalog.root.enter(|| {
                let now = self.holders.posted(index, slot).unwrap_or_else(|| columns.get(index)?.encode(slot));
                Ok::<_, crate::Error>((now.transpose()?, first.map(kind.encode).transpose()?))
            });
            match both {
                Ok((now, first)) if now == first => _ = stowed.values.remove(name),
                Ok((now, _)) => _ = stowed.values.insert(name.into(), now),
                Err(error) => task.warn(format!("the `{name}` of {} is not kept: {error}", task.describe(id))),
            }
        }
        Ok(Some(stowed))
    }

    /// `None` if the system has failed and so knows nothing, and `Some(None)` if it does not extend the object.
    fn extension<S: System>(
        &self,
        system: SystemIndex,
        (id, slot): (ObjectId, Slot),
        base: &Template,
        task: &Task<'_, S>,
    ) -> Result<Option<Option<Extension>>> {
        let catalog = &task.view.context.catalog;
        let data = if system == task.outbox.source {
            let object = catalog.root.enter(|| task.object(id).map(codec::encode).transpose())?;
            object.map(|object| Returning { object: Some(object), ..Returning::default() })
        } else if self.holders.has_failed(system) {
            return Ok(None);
        } else if self.scene.extended_by(system).contains(slot) {
            self.holders.stow(system, id, slot)?
        } else {
            None
        };
        let Some(mut data) = data else { return Ok(Some(None)) };
        let encode = catalog.systems[system].0.encode_settings;
        if data.object == catalog.root.enter(|| base.part(system).map(encode).transpose())? {
            data.object = None;
        }
        let first: BTreeSet<_> = base.links_of(system).collect();
        let now: Vec<_> = self.scene.links_from(system, id).collect();
        let links = first.into_iter().ne(now.iter().copied()).then(|| {
            now.into_iter().map(|(subject, part)| (subject, part.map(|part| catalog.names[part].into()))).collect()
        });
        Ok(Some(Some(Extension { data, links })))
    }
}

fn compile<S>(definition: ObjectDef, task: &Task<'_, S>) -> Result<Template> {
    let catalog = &task.view.context.catalog;
    definition.into_data().map_or(Ok(Template::default()), |data| catalog.compile(&data?, &mut Found::default()))
}

impl std::fmt::Debug for Stock<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Stock").field("is_final", &self.is_final).finish_non_exhaustive()
    }
}
