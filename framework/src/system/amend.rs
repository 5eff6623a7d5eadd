//! Changing some of an extension's keys, and keeping the rest.
//!
//! Only a system has its objects, so an amendment travels to it as an extension with part of the settings. There the
//! object is written out, the settings are laid over that, and it is read again.

use std::borrow::Cow;

use super::{Catalog, FirstValues, ObjectDef, System, Task};
use crate::ObjectId;
use crate::data::{Data, Found, Kind};
use crate::error::{Error, Result};
use crate::state::Template;

/// The only key of a definition that holds an amendment.
pub(super) const AMEND: &str = "$amend";

impl<S> Task<'_, S> {
    /// Changes the keys that `changes` sets, and keeps the rest of each extension as it is now. A key that it
    /// [removes](ObjectDef::remove) gets its default. Values and tags are given as by [`extend`](Self::extend).
    ///
    /// The system is told by [`System::amended`]. Of its first values, those that the change makes different
    /// follow a clock later. So a key that only says how an object starts, as `geometry.position` does, is no way to
    /// move it. A system that does not extend the object, or refuses the outcome, warns.
    ///
    #[doc = crate::examples::example!()]
    /// task.amend(hero, ObjectDef::new().set("combat.left", 50));
    #[doc = crate::examples::end!()]
    #[doc(alias = "patch")]
    pub fn amend(&mut self, id: ObjectId, changes: ObjectDef) {
        let Some(changes) = changes.into_data() else { return };
        let wrap = |changes| {
            let mut definition = Data::table();
            *definition.slot(AMEND) = changes;
            definition
        };
        self.extend_for(id, ObjectDef::tree(changes.map(wrap)), "cannot amend an object");
    }
}

impl Catalog {
    pub(super) fn add_amendment(&self, template: &mut Template, changes: &Data, found: &mut Found) -> Result<()> {
        template.is_amendment = true;
        let mut changes = changes.clone();
        let removed = changes.take("remove").map(|paths| paths.read_plain::<Vec<String>>(&"for `remove`"));
        let mut parts = Data::table();
        for entry in changes.into_entries() {
            match &*entry.key {
                "values" | "tags" => self.add_entry(template, Cow::Owned(entry), found)?,
                key if super::RESERVED_KEYS.contains(&key) => {
                    return Err(Error::new(format!("an amendment cannot have `{key}`")));
                }
                system => {
                    self.check_settings(system, &entry.value, found).or_else(Error::but_for_missing_settings)?;
                    *parts.slot(system) = entry.value;
                }
            }
        }
        for path in removed.transpose()?.unwrap_or_default() {
            if !path.contains('.') {
                return Err(Error::new(format!("an amendment cannot remove all of `{path}`")).help("use `unextend`"));
            }
            parts.slot_at(&path).kind = Kind::Nothing;
        }
        for part in parts.into_entries() {
            template.parts.extend(self.resolve(&part.key)?.map(|system| (system, part.value)));
        }
        Ok(())
    }
}

/// An object as its settings make it, with the objects that those name and its first values.
fn read<S: System>(settings: &Data, task: &Task<'_, S>) -> Result<(S::Object, Vec<ObjectId>, Data)> {
    let (mut found, mut values) = (Found::default(), Data::table());
    let object = settings.read(&format_args!("for system `{}`", S::NAME), &mut found)?;
    let mut target = FirstValues::for_table(&task.view.context.access, &mut values, None);
    S::first_values(&object, &mut target).and_then(|()| target.finish())?;
    Ok((object, found.objects.iter().map(|subject| subject.target).collect(), values))
}

/// What `old` becomes. Its links and first values are brought in line.
pub(super) fn amended<S: System>(
    id: ObjectId,
    old: &S::Object,
    changes: &Data,
    task: &mut Task<'_, S>,
) -> Result<S::Object> {
    let mut settings = Data::of(old)?;
    // A running object may hold what no scene could start with.
    let (linked, old_values) = read(&settings, task).map(|(_, linked, values)| (linked, values)).unwrap_or_default();
    let mut read_with_changes = |is_replacing: bool| {
        changes.keys().filter(|_| is_replacing).for_each(|key| _ = settings.take(key));
        settings.merge(changes.clone());
        settings.drop_unset();
        read(&settings, task)
    };
    // Tables merge, but two variants of an enum do not.
    let (object, subjects, mut values) =
        read_with_changes(false).or_else(|error| read_with_changes(true).map_err(|_| error))?;
    linked.iter().filter(|subject| !subjects.contains(subject)).for_each(|&subject| task.unlink(id, subject));
    subjects.iter().filter(|subject| !linked.contains(subject)).for_each(|&subject| task.link(id, subject));

    values.entries_mut().retain(|entry| old_values.get(&entry.key) != Some(&entry.value));
    if !values.entries().is_empty() {
        // As an extension and not as posts, since a system does not hear of those.
        let mut definition = Data::table();
        *definition.slot("values") = values;
        task.extend(id, ObjectDef::of(definition));
    }
    Ok(object)
}
