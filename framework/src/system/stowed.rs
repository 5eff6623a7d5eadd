//! An object outside the scene, and how it comes back.
//!
//! It is kept as its difference from a definition, in the encoding of a save. Coming back is an ordinary
//! creation from that definition with one more key, so the journal, saves and recordings need know nothing of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Catalog, ObjectDef, Saved, System, Task, Timing};
use crate::codec::{self, Bytes};
use crate::data::{Data, Kind as DataKind};
use crate::error::{Error, Result};
use crate::state::slots::SlotSet;
use crate::state::{Kind, Returning, SystemIndex, Template};
use crate::{IdMap, ObjectId, relocate};

/// The key of a definition that holds a [`Stowed`].
pub(super) const STOWED: &str = "$stowed";

/// All in which an object has come to differ from its definition: its name, its values, its systems'
/// data for it and its links. [`Stock::stow`](crate::Stock::stow) makes one, and
/// [`Task::bring_back`] creates the object again. It can be stored, and opens in later releases.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stowed {
    /// As a list of none or one, if it is not that of the definition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) name: Option<Vec<String>>,
    /// `None` stands for a value that was cleared, and for an extension that has ended.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) values: BTreeMap<String, Option<Bytes>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) systems: BTreeMap<String, Option<Extension>>,
}

/// One system's side of a stowed object. What is `None` is as the definition has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Extension {
    pub data: Returning,
    /// Each subject, and the system that the link is confined to.
    pub links: Option<Vec<(ObjectId, Option<String>)>>,
}

impl Stowed {
    /// Whether the definition alone would make the same object.
    pub fn is_unchanged(&self) -> bool {
        let is_plain = |it: &Extension| it.links.is_none() && it.data.object.is_none() && !it.data.is_news;
        self.name.is_none()
            && self.values.is_empty()
            && self.systems.values().all(|it| it.as_ref().is_some_and(is_plain))
    }

    /// Whether the value of this name is not as the definition has it.
    pub fn differs_in(&self, value: &str) -> bool {
        self.values.contains_key(value)
    }

    /// Has the value of this name come back as the definition has it.
    pub fn forget(&mut self, value: &str) {
        self.values.remove(value);
    }

    /// Gives each object that it refers to and that is among the keys of `ids` the id found there.
    pub fn replace_ids(&mut self, ids: &IdMap<ObjectId>) {
        // The types are not known here. Ids are hashes, so a number that equals one is that id.
        let replace = |value: &mut rmpv::Value| {
            value.as_u64().and_then(|id| ids.get(&ObjectId(id))).map(|new| *value = new.0.into()).is_some()
        };
        let replaced = codec::encode(self).ok().and_then(|bytes| relocate::rewrite(&bytes, &replace));
        if let Some(replaced) = replaced.and_then(|bytes| codec::decode(&bytes).ok()) {
            *self = replaced;
        }
    }
}

/// Takes what a system keeps about an object outside that object's data. See [`System::stow`].
#[derive(Debug, Default)]
pub struct Stowage {
    pub(super) state: Option<Saved>,
    pub(super) is_news: bool,
}

impl Stowage {
    /// Keeps `state`, for [`System::returned`]. The object then counts as changed.
    pub fn keep(&mut self, state: Saved) {
        (self.state, self.is_news) = (Some(state), true);
    }

    /// As [`keep`](Self::keep), for state that follows from the object's settings as long as nothing else
    /// about it has changed. That alone is no reason to store the object.
    pub fn keep_derived(&mut self, state: Saved) {
        (self.state, self.is_news) = (Some(state), false);
    }
}

impl<S> Task<'_, S> {
    /// Creates an object again that was [stowed](crate::Stock::stow) against `definition` or, with `None`, anew
    /// from that alone. It is an error if the id is taken. A value or a system's data that no longer reads
    /// is left as the definition has it, with a warning.
    pub fn bring_back(&mut self, id: ObjectId, definition: ObjectDef, stowed: Option<&Stowed>) {
        let Some(stowed) = stowed else { return self.create_with_id(id, definition) };
        let whole = || {
            let mut definition = definition.into_data().unwrap_or_else(|| Ok(Data::table()))?;
            *definition.slot(STOWED) = DataKind::Bytes(codec::encode(stowed)?.into_vec().into()).into();
            Ok(definition)
        };
        self.create_with_id(id, ObjectDef::tree(whole()));
    }
}

impl Catalog {
    /// Lays a stowed object over the template of its definition.
    pub(super) fn unstow(&self, template: &mut Template, stowed: &Data) -> Result<()> {
        let DataKind::Bytes(bytes) = &stowed.kind else { return Err(Error::new(format!("`{STOWED}` is reserved"))) };
        let Stowed { name, values, systems } = codec::decode(bytes)?;
        if let Some(name) = name {
            template.name = name.first().map(|name| name.as_str().into());
        }
        let owner = template.name.as_ref().map_or("an object".into(), |name| format!("object `{name}`"));
        let warn = |what: String, error| self.warnings.warn(format!("{owner} comes back without its {what}: {error}"));
        for (name, bytes) in values {
            let Some((index, Kind::Value(kind))) = self.types.named(&name) else { continue };
            match self.root.enter(|| bytes.map(|bytes| (kind.decode)(&bytes)).transpose()) {
                Ok(value) => {
                    template.values.retain(|(of, _)| *of != index);
                    template.values.extend(value.map(|value| (index, value)));
                }
                Err(error) => warn(format!("stored `{name}`"), error),
            }
        }
        for (name, extension) in systems {
            if let Some(system) = self.system(&name)
                && let Err(error) = self.unstow_extension(template, system, extension)
            {
                warn(format!("stored data for system `{name}`"), error);
            }
        }
        // The rest are as their settings say, but were added before, too.
        for &(system, _) in &template.parts {
            if template.returning(system).is_none() {
                template.returning.push((system, Returning::default()));
            }
        }
        Ok(())
    }

    fn unstow_extension(&self, template: &mut Template, system: SystemIndex, stored: Option<Extension>) -> Result<()> {
        let Some(Extension { data, links }) = stored else {
            template.parts.retain(|(of, _)| *of != system);
            template.links.retain(|(of, _)| *of != system);
            return Ok(());
        };
        match &data.object {
            Some(bytes) => {
                self.root.enter(|| (self.systems[system].0.check_encoded)(bytes))?;
                template.parts.extend(template.part(system).is_none().then(|| (system, Data::table())));
            }
            // The definition has lost this system since.
            None if template.part(system).is_none() => return Ok(()),
            None => {}
        }
        template.returning.push((system, data));
        if let Some(links) = links {
            template.links.retain(|(of, _)| *of != system);
            for (subject, part) in links {
                match part.and_then(|part| self.system(&part)) {
                    Some(part) => template.links_to_extensions.push((system, subject, part)),
                    None => template.links.push((system, subject)),
                }
            }
        }
        Ok(())
    }
}

/// What [`System::returned`] does by default.
pub(super) fn add_again<S: System>(
    system: &mut S,
    id: ObjectId,
    object: &mut S::Object,
    task: &mut Task<'_, S>,
) -> Result<()> {
    let (before, created) = (codec::encode(object)?, task.created().len());
    system.added(id, object, task)?;

    let (view, mut own) = (task.view, SlotSet::new());
    own.extend(task.slot(id));
    for (_, posts) in task.outbox.posts.iter_mut().filter(|(index, _)| !view.context.catalog.types[*index].is_view()) {
        posts.flush(view.world.directory);
        posts.drop_all(&own);
    }
    if S::TIMING != Timing::Clock || codec::encode(object)? == before {
        return Ok(());
    }
    // With state, or with new objects, what `added` wrote may be a handle that must be the new one.
    if task.created().len() == created && system.save().is_ok_and(|state| state.is_nothing()) {
        *object = codec::decode(&before)?;
    } else {
        task.warn("`added` overwrites data that an object came back with; implement `System::returned`");
    }
    Ok(())
}
