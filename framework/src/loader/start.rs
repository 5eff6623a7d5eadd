//! Starts the systems that a scene uses, and the providers of what they need.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, OnceLock};

use super::Document;
use super::definitions::definitions_in;
use crate::data::{Data, Found};
use crate::error::{Error, ErrorKind, Fault, Faults, Result};
use crate::files::Output;
use crate::library::Library;
use crate::options::Options;
use crate::platform::PlatformManager;
use crate::root::Root;
use crate::scheduler::{Cadence, NewSystem, SCHEDULING_KEYS, Started, SystemStatus};
use crate::services::ServiceManager;
use crate::state::{Access, Kind, Reach, TypeIndex, Types};
use crate::system::{Catalog, Declared, Registry, Setup, Shapes, SystemEntry, Timing, each_child, fold_prefabs};
use crate::watchdog::Pulses;

/// A change type that the host observes on all objects.
pub(crate) type HostInterest = fn(&mut Types) -> Result<TypeIndex>;

/// What every load needs, and what outlives the scenes that it loads.
pub(crate) struct Loader {
    pub registry: Registry,
    pub platform: PlatformManager,
    pub left_out: Vec<String>,
    pub host_hears: Vec<HostInterest>,
    pub libraries: Vec<Library>,
    pub pulses: Pulses,
    pub options: Options,
    /// The first scene's folder. Hashes and fingerprints have none in the replay of a recording that had none.
    pub root: Root,
    pub hash_root: Root,
}

/// Started systems, which stop in reverse if they never reach a scheduler.
#[derive(Default)]
pub(super) struct NewSystems(pub Vec<NewSystem>);

impl NewSystems {
    fn accesses(&self) -> Vec<&Access> {
        self.0.iter().map(|new| &new.declared.access).collect()
    }
}

impl Drop for NewSystems {
    fn drop(&mut self) {
        self.0.sort_by_key(|new| new.start_order);
        while self.0.pop().is_some() {}
    }
}

/// A scene whose systems have started, and whose objects are yet to be compiled.
pub(super) struct StartedScene {
    pub catalog: Arc<Catalog>,
    pub systems: NewSystems,
    pub host: Access,
    pub outputs: Vec<Output>,
    pub absent: Vec<(&'static str, SystemStatus)>,
    pub found: Found,
    pub faults: Faults,
}

pub(super) struct Starter<'a> {
    loader: &'a mut Loader,
    pub types: Types,
    pub systems: NewSystems,
    pub absent: Vec<(&'static str, SystemStatus)>,
    found: Found,
    pub faults: Faults,
}

impl Loader {
    /// Faults are collected and not returned, so that those of the objects are reported with them.
    pub(super) fn start(&mut self, document: &Arc<Document>) -> Result<StartedScene> {
        let mut faults = document.faults.clone();
        for (path, origin) in &document.modules {
            if faults.check(self.link(path).map_err(|error| error.at(origin))).is_none() {
                // Every use of its systems would be one more fault.
                faults.finish()?;
            }
        }
        let known = || self.registry.names().chain(self.registry.modules.iter().map(|module| module.name));
        for name in self.left_out.iter().filter(|name| known().all(|known| known != *name)) {
            faults.add(Error::unknown("system", name, known()).context("cannot leave out"));
        }
        let left_out = self.registry.names().filter(|name| self.left_out.iter().any(|out| out == name));
        let absent = left_out.map(|name| (name, SystemStatus::Off)).collect();
        let types = self.registry.types()?;
        let mut starter = Starter { absent, faults, ..Starter::new(self, types) };
        starter.start_all(document);
        let Starter { mut types, mut systems, absent, found, mut faults, .. } = starter;

        let mut host = Access::new("host", true);
        host.priority = i32::MAX;
        let heard: Vec<TypeIndex> =
            self.host_hears.iter().map(|register| register(&mut types)).collect::<Result<_>>()?;
        host.grant_to_host(&types);
        heard.into_iter().for_each(|index| host.declare(&types, index, |used| used.hears = Some(Reach::All)));
        systems.0.iter_mut().for_each(|new| new.declared.grant_everything(&types));
        systems.0.sort_by_key(|new| new.system.name);
        let entries: Vec<_> = systems.0.iter().map(|new| (new.entry, Arc::new(new.declared.access.clone()))).collect();
        let catalog = Catalog {
            types: Arc::new(types),
            names: entries.iter().map(|(entry, _)| entry.name).chain([host.name]).collect(),
            systems: entries,
            absent: absent.iter().map(|(name, _)| *name).collect(),
            failed: absent
                .iter()
                .filter(|(_, status)| *status == SystemStatus::Failed)
                .filter_map(|(name, _)| self.registry.find(name))
                .collect(),
            registered: self.registry.names().collect(),
            prefabs: fold_prefabs(&document.prefabs, &mut faults),
            definition_of: definitions_in(document.clone()),
            settings: document.systems.clone(),
            options: self.options.clone(),
            assets: OnceLock::new(),
            shapes: Shapes::default(),
            root: self.root.clone(),
            hash_root: self.hash_root.clone(),
            fenced_settings: Arc::default(),
            warnings: self.platform.warnings.clone(),
            pulses: self.pulses.clone(),
        };
        let outputs = std::mem::take(&mut self.platform.files.proposed);
        Ok(StartedScene { catalog: Arc::new(catalog), systems, host, outputs, absent, found, faults })
    }
}

impl<'a> Starter<'a> {
    pub fn new(loader: &'a mut Loader, types: Types) -> Self {
        Self {
            loader,
            types,
            systems: NewSystems::default(),
            absent: Vec::new(),
            found: Found::default(),
            faults: Faults::default(),
        }
    }

    fn start_all(&mut self, document: &Document) {
        for entry in document.systems.entries().iter().filter(|entry| self.loader.registry.find(&entry.key).is_none()) {
            self.faults.add(Error::unknown("system", &entry.key, self.loader.registry.names()).at(&entry.origin));
        }
        let tables = document
            .prefabs
            .entries()
            .iter()
            .map(|entry| &entry.value)
            .chain(&document.objects)
            .chain([&document.systems]);
        // Collecting would sort all the keys, which are few but for repetitions.
        let mut named = BTreeSet::new();
        for table in tables {
            named.extend(table.keys());
            each_child(table, &mut |_, child| named.extend(child.keys()));
        }
        if named.contains(crate::system::CHILDREN) {
            let keepers = self.loader.registry.systems.iter().filter(|entry| entry.parent_setting.is_some());
            named.extend(keepers.map(|entry| entry.name));
        }
        let mut queue: VecDeque<String> = named.into_iter().map(Into::into).collect();
        while let Some(name) = queue.pop_front().or_else(|| self.missing_provider()) {
            if let Some(entry) = self.loader.registry.find(&name).filter(|_| !self.has_tried(&name)) {
                queue.extend(self.start(entry, document.systems.get(&name)));
            }
        }
        ServiceManager::check(&self.types, &self.systems.accesses(), &mut self.faults);
    }

    fn has_tried(&self, name: &str) -> bool {
        self.systems.0.iter().any(|new| new.system.name == name)
            || self.absent.iter().any(|(absent, _)| *absent == name)
    }

    fn missing_provider(&self) -> Option<String> {
        ServiceManager::unmet(&self.types, &self.systems.accesses()).into_iter().find_map(|(_, index)| {
            match self.types[index].kind {
                Kind::Service { provider: Some(name) }
                    if self.loader.registry.find(name).is_some() && !self.has_tried(name) =>
                {
                    Some(name.into())
                }
                _ => None,
            }
        })
    }

    /// Returns the systems that it brings along.
    pub fn start(&mut self, entry: SystemEntry, table: Option<&Data>) -> Vec<String> {
        let name = entry.name;
        let (mut settings, mut scheduling) = (table.cloned().unwrap_or_else(Data::table), Vec::new());
        if let crate::data::Kind::Table(entries) = &mut settings.kind {
            scheduling.extend(entries.extract_if(.., |entry| SCHEDULING_KEYS.contains(&&*entry.key)));
        }
        let access = Access::new(name, entry.timing != Timing::Clock);
        let mut declared = Declared { access, ..Declared::default() };
        let platform = &mut self.loader.platform;
        let mut setup = Setup {
            declared: &mut declared,
            types: &mut self.types,
            platform,
            settings: &settings,
            found: &mut self.found,
        };
        let started = (entry.start)(&mut setup).map(|instance| Started::new(name, instance));
        if started.is_ok() && !declared.took_settings {
            declared.faults.check(settings.read_plain::<()>(&format_args!("for system `{name}`")));
        }
        let cadence = self.schedule(&mut declared, &scheduling);
        match (declared.faults.finish(), started) {
            (Ok(()), Ok(system)) => {
                let companions = std::mem::take(&mut declared.companions);
                self.systems.0.push(NewSystem {
                    entry,
                    system,
                    declared,
                    cadence,
                    settings,
                    start_order: self.systems.0.len(),
                });
                return companions;
            }
            (Err(faults), _) => self.faults.add(faults.suggesting(&SCHEDULING_KEYS)),
            (_, Err(error)) if error.kind() == ErrorKind::Unavailable => {
                self.loader.platform.warnings.warn_of(name, format!("system `{name}` is switched off: {error}"));
                self.absent.push((name, SystemStatus::Off));
                return Vec::new();
            }
            (_, Err(error)) if !entry.essential && !self.loader.platform.is_checking() => {
                self.loader
                    .platform
                    .warnings
                    .warn_of(name, format!("system `{name}` cannot start and is switched off: {error}"));
            }
            (_, Err(error)) => {
                self.faults.add(error.context(format!("system `{name}` cannot start")).at(&settings.origin))
            }
        }
        self.absent.push((name, SystemStatus::Failed));
        Vec::new()
    }

    /// Lays the scene's scheduling keys over what the system declared.
    fn schedule(&self, declared: &mut Declared, keys: &[crate::data::Entry]) -> Cadence {
        let (name, registry) = (declared.access.name, &self.loader.registry);
        let mut cadence = Cadence::declared(declared);
        let mut origin = None;
        for other in declared.before.iter().chain(&declared.after).filter(|other| registry.find(other).is_none()) {
            if let Some(near) = crate::error::nearest(other, registry.names()) {
                let message =
                    format!("system `{name}` has an edge with `{other}`, which is no system; did you mean `{near}`?");
                self.loader.platform.warn(message);
            }
        }
        for entry in keys {
            let (key, value) = (&*entry.key, &entry.value);
            let owner = format!("for `{key}` of system `{name}`");
            let systems = || -> Result<Vec<String>> {
                let names: Vec<String> =
                    value.read_plain::<String>(&owner).map(|name| vec![name]).or_else(|_| value.read_plain(&owner))?;
                // An edge to a system that is not there vanishes, so only a likely slip is a fault.
                let is_slip = |other: &&String| {
                    registry.find(other).is_none() && crate::error::nearest(other, registry.names()).is_some()
                };
                match names.iter().find(is_slip) {
                    Some(other) => {
                        Err(Fault::unknown("system", other, &format!(" in `{key}`"), registry.names()).into())
                    }
                    None => Ok(names),
                }
            };
            let applied = match key {
                "before" => systems().map(|names| declared.before.extend(names)),
                "after" => systems().map(|names| declared.after.extend(names)),
                "priority" => value.read_plain(&owner).map(|priority| declared.access.priority = priority),
                _ => {
                    origin.clone_from(&value.origin);
                    cadence.set(name, key, value).map(drop)
                }
            };
            declared.faults.check(applied.map_err(|error| error.at(&value.origin)));
        }
        if declared.access.is_frame_system && cadence != Cadence::declared(&Declared::default()) {
            declared.faults.add(
                Error::new(format!("system `{name}` runs once a frame, so it has no `every`, `lag` or `phase`"))
                    .at(&origin),
            );
        }
        declared.faults.check(cadence.check(name).map_err(|error| error.at(&origin)));
        cadence
    }
}
