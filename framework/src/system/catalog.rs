//! What a loaded scene knows and never changes: its systems, types, prefabs and files. It turns
//! definitions into templates, for the loader and for tasks alike.

use std::any::TypeId;
use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::amend::AMEND;
use super::family::CHILDREN;
use super::prefab::{Prefab, inherit};
use super::stowed::STOWED;
use super::{Shapes, SystemEntry};
use crate::data::{Data, Entry, Found, Kind as DataKind};
use crate::error::{Error, Faults, Origin, Result, nearest};
use crate::options::Options;
use crate::platform::Asset;
use crate::request::Edit;
use crate::root::Root;
use crate::state::{
    Access, AnyValue, Kind, Ordinal, Outbox, PlainValues, Schema, SystemIndex, Template, TypeIndex, Types, Value,
};
use crate::warnings::Warnings;
use crate::watchdog::Pulses;
use crate::{AssetPath, ObjectId};

/// The keys of an object that are not names of systems.
pub(crate) const RESERVED_KEYS: [&str; 7] = ["name", "prefab", "values", "tags", "children", "count", "remove"];

/// Collects the values that a system gives a new object. See
/// [`System::first_values`](crate::System::first_values).
pub struct FirstValues<'a> {
    access: &'a Access,
    target: Target<'a>,
    faults: Faults,
}

enum Target<'a> {
    Template(&'a mut Vec<(TypeIndex, Box<AnyValue>)>),
    /// One that a task is creating.
    Object(&'a mut Outbox, Ordinal),
    /// By their names, with those of the parent in its family.
    Table(&'a mut Data, Option<&'a Data>),
}

impl<'a> FirstValues<'a> {
    #[inline]
    pub(super) fn for_object(access: &'a Access, outbox: &'a mut Outbox, ordinal: Ordinal) -> Self {
        Self { access, target: Target::Object(outbox, ordinal), faults: Faults::default() }
    }

    pub(super) fn for_table(access: &'a Access, values: &'a mut Data, of_parent: Option<&'a Data>) -> Self {
        Self { access, target: Target::Table(values, of_parent), faults: Faults::default() }
    }
}

impl FirstValues<'_> {
    /// A first value of the object's parent, if it is a child in a family. Only the system that has a
    /// [`PARENT_SETTING`](crate::System::PARENT_SETTING) is told, and of its own values and those given by name.
    pub fn of_parent<T: Value>(&self) -> Option<T> {
        let Target::Table(_, Some(of_parent)) = &self.target else { return None };
        of_parent.get(T::NAME)?.read_plain(&"").ok()
    }

    /// Gives the object a value of a type that the system posts. A frame system can give only view values.
    #[inline]
    pub fn set<T: Value>(&mut self, value: T) -> &mut Self {
        match (self.access.of::<T>().filter(|used| used.writes), value.validate(), &mut self.target) {
            (None, ..) => self.refuse(format_args!("the system does not declare that it posts `{}`", T::NAME)),
            _ if self.access.is_frame_system && !T::VIEW => {
                self.refuse(format_args!("a frame system cannot give the first `{}`, which is no view value", T::NAME))
            }
            (_, Err(why), _) => self.refuse(format_args!("bad `{}`: {why}", T::NAME)),
            (Some(used), Ok(()), Target::Template(values)) => values.push((used.index, Box::new(value))),
            (Some(used), Ok(()), Target::Object(outbox, ordinal)) => {
                outbox.posts_of(used.index).initial.push_mut((*ordinal, None)).1 = Some(value)
            }
            (Some(_), Ok(()), Target::Table(..)) => self.write_down(&value),
        }
        self
    }

    #[cold]
    #[inline(never)]
    fn write_down<T: Value>(&mut self, value: &T) {
        if let (Some(value), Target::Table(values, _)) = (self.faults.check(Data::of(value)), &mut self.target) {
            *values.slot(T::NAME) = value;
        }
    }

    #[cold]
    fn refuse(&mut self, why: std::fmt::Arguments<'_>) {
        self.faults.add(Error::new(why.to_string()));
    }

    #[inline]
    pub(super) fn finish(&mut self) -> Result<()> {
        self.faults.finish()
    }
}

/// Gives the table that an object was made from, if it is one of the scene's own.
pub(crate) type DefinitionOf = Arc<dyn Fn(ObjectId) -> Option<Data> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Catalog {
    pub types: Arc<Types>,
    /// In the order of their names.
    pub systems: Vec<(SystemEntry, Arc<Access>)>,
    /// The systems' names, and last the host's.
    pub names: Vec<&'static str>,
    /// Systems that the run leaves out or that could not start. They extend no object.
    pub absent: Vec<&'static str>,
    /// Those of them that could not start. Their objects' settings are still checked.
    pub failed: Vec<SystemEntry>,
    pub registered: Vec<&'static str>,
    pub prefabs: BTreeMap<String, Prefab>,
    pub definition_of: DefinitionOf,
    /// The scene's `[systems]`, and the player's choices that lie over it.
    pub settings: Data,
    pub options: Options,
    /// Set once, when the scene's files have loaded.
    pub assets: OnceLock<HashMap<AssetPath, Result<Asset>>>,
    pub shapes: Shapes,
    /// What stored paths are relative to, and those in hashes.
    pub root: Root,
    pub hash_root: Root,
    /// Set once the scene has been a guest's, whose settings and variables a host may have edited.
    pub fenced_settings: Arc<OnceLock<Root>>,
    pub warnings: Warnings,
    pub pulses: Pulses,
}

impl Catalog {
    pub fn system(&self, name: &str) -> Option<SystemIndex> {
        self.systems.binary_search_by_key(&name, |(entry, _)| entry.name).ok()
    }

    /// Has `read` take no path from edited settings or variables that the scene does not name, if they may be a host's.
    pub fn read_settings<R>(&self, read: impl FnOnce() -> R) -> R {
        match self.fenced_settings.get() {
            Some(root) => root.enter(read),
            None => read(),
        }
    }

    /// The host's place, which is after the systems'.
    pub fn host(&self) -> SystemIndex {
        self.systems.len()
    }

    /// Those of the systems, and last the host's.
    pub fn accesses(&self, host: &Arc<Access>) -> Vec<Arc<Access>> {
        self.systems.iter().map(|(_, access)| access).chain([host]).cloned().collect()
    }

    /// Where one of the scene's objects has a setting, or else the system's table, or else itself.
    pub fn origin_of(&self, id: ObjectId, system: &str, setting: &str) -> Option<Origin> {
        let definition = self.fold((self.definition_of)(id)?).ok()?;
        let table = definition.get(system);
        let nearest_first = [table.and_then(|table| table.get(setting)), table, Some(&definition)];
        nearest_first.into_iter().flatten().find_map(|data| data.origin.clone())
    }

    pub fn warn_of_edit(&self, source: SystemIndex, edit: &Edit, error: &Error) {
        let source = self.names[source];
        self.warnings.warn_of(source, format!("`{source}` cannot set `{}`: {error}", edit.name));
    }

    pub fn warn_of_unsaved(&self, system: &str) {
        self.warnings.warn(format!("the save was made without system `{system}`, which starts with no objects"));
    }

    /// Whether the run has no such system, and its objects' settings are not even checked.
    pub(super) fn is_left_out(&self, name: &str) -> bool {
        self.absent.contains(&name) && self.failed.iter().all(|entry| entry.name != name)
    }

    /// The system that a user's text names, or `None` for one that is absent.
    pub fn resolve(&self, name: &str) -> Result<Option<SystemIndex>> {
        match self.system(name) {
            None if self.absent.contains(&name) => Ok(None),
            None if self.registered.contains(&name) => Err(Error::new(format!("system `{name}` is not in this scene"))
                .help(format!("name it in a prefab, or add `[systems.{name}]`"))),
            None if nearest(name, self.registered.iter().chain(&RESERVED_KEYS).copied()).is_some() => {
                Err(Error::unknown("system", name, self.registered.iter().chain(&RESERVED_KEYS).copied()))
            }
            None => Err(Error::new(format!("unknown system `{name}`")).help(
                "a setting goes under its system, as in `geometry.position`; a system of your own is known only to a program whose registry has it",
            )),
            found => Ok(found),
        }
    }

    /// Checks what can be checked of a prefab, which may leave required settings to its users.
    pub fn check_prefab(&self, prefab: &Data, found: &mut Found, faults: &mut Faults) {
        for entry in prefab.entries() {
            let checked = match &*entry.key {
                "values" | "tags" => self.add_entry(&mut Template::default(), Cow::Borrowed(entry), found),
                CHILDREN => {
                    self.descendants(prefab).map(|all| all.for_each(|it| self.check_prefab(&it, found, faults)))
                }
                system => self.resolve(system).and_then(|_| self.check_settings(system, &entry.value, found)),
            };
            faults.check(checked.or_else(|error| error.at(&entry.origin).but_for_missing_settings()));
        }
    }

    pub(super) fn check_settings(&self, system: &str, settings: &Data, found: &mut Found) -> Result<()> {
        let entry = self.systems.iter().map(|(entry, _)| entry).chain(&self.failed).find(|entry| entry.name == system);
        entry.map_or(Ok(()), |entry| (entry.check)(settings, &[], found, None))
    }

    /// Compiles a definition from a task or from the journal.
    pub fn instantiate(&self, definition: &Data) -> Result<Arc<Template>> {
        if let [Entry { key, value: Data { kind: DataKind::Text(name), .. }, .. }] = definition.entries()
            && key == "prefab"
            && let Some(template) = self.prefab_template(name)
        {
            return Ok(template.clone());
        }
        self.compile_to_keep(definition.clone())
    }

    pub(super) fn compile_to_keep(&self, definition: Data) -> Result<Arc<Template>> {
        let template = self.compile(&definition, &mut Found::default())?;
        Ok(Arc::new(Template { definition, ..template }))
    }

    /// The template of a prefab with no overrides. `None` if there is no such prefab, or it needs some.
    #[inline]
    pub fn prefab_template(&self, name: &str) -> Option<&Arc<Template>> {
        let compile = || {
            let mut definition = Data::table();
            *definition.slot("prefab") = Data::text(name);
            self.compile_to_keep(definition).ok()
        };
        self.prefabs.get(name)?.template.get_or_init(compile).as_ref()
    }

    /// Lays a definition over its prefab.
    pub fn fold(&self, definition: Data) -> Result<Data> {
        inherit(definition, |name| match self.prefabs.get(name) {
            Some(prefab) => Ok(prefab.data.clone()),
            None if self.prefabs.is_empty() => {
                Err(Error::unknown("prefab", name, []).help(format!("add `[prefabs.{name}]` to the scene")))
            }
            None => Err(Error::unknown("prefab", name, self.prefabs.keys().map(String::as_str))),
        })
    }

    /// The order in which an object's keys are read. Values given by name come last, so that they override what
    /// systems make of their settings. What was stowed overrides those in turn.
    pub(super) fn by_key(a: &Entry, b: &Entry) -> Ordering {
        (a.key == STOWED, a.key == "values", &a.key).cmp(&(b.key == STOWED, b.key == "values", &b.key))
    }

    pub fn compile(&self, definition: &Data, found: &mut Found) -> Result<Template> {
        // The name and the values are read where they lie, unless they have to be merged with the prefab's.
        let prefab = definition.get("prefab").and_then(Data::as_text).and_then(|name| self.prefabs.get(name));
        let is_apart = |entry: &&Entry| {
            matches!(&*entry.key, "name" | "values") && prefab.is_none_or(|it| it.data.get(&entry.key).is_none())
        };
        let rest = match &definition.kind {
            DataKind::Table(all) => DataKind::Table(all.iter().filter(|entry| !is_apart(entry)).cloned().collect()),
            other => other.clone(),
        };
        let folded = self.fold(Data { kind: rest, origin: definition.origin.clone() })?.into_entries();
        let apart = definition.entries().iter().filter(is_apart).map(Cow::Borrowed);
        let mut entries: SmallVec<[_; 8]> = folded.into_iter().map(Cow::Owned).chain(apart).collect();
        entries.sort_unstable_by(|a, b| Self::by_key(a, b));

        let (mut template, mut faults) = (Template::default(), Faults::default());
        for entry in entries {
            let origin = entry.origin.clone();
            faults.check(self.add_entry(&mut template, entry, found).map_err(|error| error.at(&origin)));
        }
        match (faults.finish(), &template.name) {
            (Ok(()), _) => Ok(template),
            (Err(error), Some(name)) => Err(error.context(format!("object `{name}`"))),
            (Err(error), None) => Err(error),
        }
    }

    pub(super) fn add_entry(&self, template: &mut Template, entry: Cow<'_, Entry>, found: &mut Found) -> Result<()> {
        let value = &entry.value;
        match &*entry.key {
            "name" => template.name = Some(value.read_plain::<SmolStr>(&"for `name`")?.as_str().into()),
            "tags" => self.add_value(template, "tags", value, found)?,
            "values" => self.add_values(template, value, found)?,
            STOWED => self.unstow(template, value)?,
            "count" => return Err(Error::new("only a scene's own objects can have a `count`")),
            AMEND => self.add_amendment(template, value, found)?,
            CHILDREN => return Err(Error::new("only an object that is being created can get `children`")),
            system => {
                let Some(index) = self.resolve(system)? else { return self.check_settings(system, value, found) };
                let (system, access) = &self.systems[index];
                let known = found.objects.len();
                let mut values =
                    FirstValues { access, target: Target::Template(&mut template.values), faults: Faults::default() };
                (system.check)(value, &[], found, Some(&mut values))?;
                template.links.reserve_exact(found.objects.len() - known);
                template.links.extend(found.objects[known..].iter().map(|subject| (index, subject.target)));
                template.parts.reserve_exact(1);
                template.parts.push((index, entry.into_owned().value));
            }
        }
        Ok(())
    }

    pub(super) fn add_values(&self, template: &mut Template, values: &Data, found: &mut Found) -> Result<()> {
        let DataKind::Table(entries) = &values.kind else { return Err(Error::new("`values` must be a table")) };
        let typed = || self.types.values().map(|(_, name, _)| name).filter(|name| *name != PlainValues::NAME);
        let mut plain = Vec::new();
        for entry in entries {
            if typed().any(|name| name == entry.key) {
                self.add_value(template, &entry.key, &entry.value, found)?;
                continue;
            }
            if let Some(near) = nearest(&entry.key, typed()) {
                self.warnings.warn(format!(
                    "no value type is called `{}`, so it is kept as plain data; did you mean `{near}`?",
                    entry.key
                ));
            }
            plain.push(entry.clone());
        }
        if let Some(index) = self.types.index_of(TypeId::of::<PlainValues>()).filter(|_| !plain.is_empty()) {
            // Reading it afresh refuses numbers that are not finite, and lets go of the file's text.
            let plain = Data { kind: DataKind::Table(plain), origin: values.origin.clone() };
            template.values.push((index, Box::new(plain.read_plain::<PlainValues>(&"in `values`")?)));
        }
        Ok(())
    }

    fn add_value(&self, template: &mut Template, name: &str, data: &Data, found: &mut Found) -> Result<()> {
        if let Some((index, Kind::Value(kind))) = self.types.named(name) {
            template.values.push((index, (kind.read)(data, found)?));
        }
        Ok(())
    }
}

impl Schema for Catalog {
    fn types(&self) -> &Types {
        &self.types
    }

    fn root(&self) -> &Root {
        &self.root
    }

    fn names(&self) -> &[&'static str] {
        &self.names
    }

    fn instantiate(&self, definition: &Data) -> Result<Arc<Template>> {
        if self.root.fence.is_up() {
            self.root.enter(|| self.instantiate(definition))
        } else {
            self.instantiate(definition)
        }
    }
}
