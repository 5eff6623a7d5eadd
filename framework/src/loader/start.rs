//! Starts the systems that a scene uses, and the providers of what they need.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, OnceLock};

use super::{Document, services};
use crate::data::{Data, Found};
use crate::error::{Error, Fault, Faults, Result};
use crate::library::Library;
use crate::platform::Platform;
use crate::scheduler::{Cadence, Member, SCHEDULING_KEYS, Started, SystemStatus};
use crate::state::{Access, Kind, Reach, TypeIndex, Types};
use crate::system::{Catalog, Declared, Registry, Setup, SystemEntry, Timing};
use crate::watchdog::Pulses;

/// A change type that the host observes on all objects.
pub(crate) type HostInterest = fn(&mut Types) -> Result<TypeIndex>;

/// What it takes to start systems.
pub(crate) struct Workshop {
    pub registry: Registry,
    pub platform: Platform,
    pub left_out: Vec<String>,
    pub host_hears: Vec<HostInterest>,
    pub libraries: Vec<Library>,
    pub pulses: Pulses,
}

/// Started systems, which stop in reverse if they never reach a scheduler.
#[derive(Default)]
pub(super) struct Members(pub Vec<Member>);

impl Members {
    fn accesses(&self) -> Vec<&Access> {
        self.0.iter().map(|member| &member.declared.access).collect()
    }
}

impl Drop for Members {
    fn drop(&mut self) {
        self.0.sort_by_key(|member| member.started);
        while self.0.pop().is_some() {}
    }
}

pub(super) struct Crew {
    pub catalog: Arc<Catalog>,
    pub members: Members,
    pub host: Access,
    pub absent: Vec<(&'static str, SystemStatus)>,
    pub found: Found,
    pub faults: Faults,
}

pub(super) struct Starter<'a> {
    workshop: &'a mut Workshop,
    pub types: Types,
    pub members: Members,
    pub absent: Vec<(&'static str, SystemStatus)>,
    found: Found,
    pub faults: Faults,
}

impl Workshop {
    /// Faults are collected and not returned, so that those of the objects are reported with them.
    pub(super) fn start(&mut self, document: &Document) -> Result<Crew> {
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
        let Starter { mut types, mut members, absent, found, mut faults, .. } = starter;

        let mut host = Access { name: "host", is_frame_system: true, priority: i32::MAX, uses: Vec::new() };
        let heard: Vec<TypeIndex> =
            self.host_hears.iter().map(|register| register(&mut types)).collect::<Result<_>>()?;
        host.grant_to_host(&types);
        host.uses.iter_mut().for_each(|used| used.hears = heard.contains(&used.index).then_some(Reach::All));
        members.0.iter_mut().for_each(|member| member.declared.grant_everything(&types));
        members.0.sort_by_key(|member| member.system.name);
        let entry =
            |member: &Member| Some((self.registry.find(member.system.name)?, Arc::new(member.declared.access.clone())));
        let systems: Vec<_> = members.0.iter().filter_map(entry).collect();
        let catalog = Catalog {
            types: Arc::new(types),
            names: systems.iter().map(|(entry, _)| entry.name).chain([host.name]).collect(),
            systems,
            absent: absent.iter().map(|(name, _)| *name).collect(),
            failed: absent
                .iter()
                .filter(|(_, status)| *status == SystemStatus::Failed)
                .filter_map(|(name, _)| self.registry.find(name))
                .collect(),
            registered: self.registry.names().collect(),
            prefabs: Catalog::fold_prefabs(&document.prefabs, &mut faults),
            assets: OnceLock::new(),
            warnings: self.platform.warnings.clone(),
            pulses: self.pulses.clone(),
        };
        Ok(Crew { catalog: Arc::new(catalog), members, host, absent, found, faults })
    }
}

impl<'a> Starter<'a> {
    pub fn new(workshop: &'a mut Workshop, types: Types) -> Self {
        let (members, absent, found, faults) = Default::default();
        Self { workshop, types, members, absent, found, faults }
    }

    fn start_all(&mut self, document: &Document) {
        for entry in document.systems.entries().iter().filter(|entry| self.workshop.registry.find(&entry.key).is_none())
        {
            self.faults.add(Error::unknown("system", &entry.key, self.workshop.registry.names()).at(&entry.origin));
        }
        let tables = document
            .prefabs
            .entries()
            .iter()
            .map(|entry| &entry.value)
            .chain(&document.objects)
            .chain([&document.systems]);
        let named: BTreeSet<&str> = tables.flat_map(Data::keys).collect();
        let mut queue: VecDeque<String> = named.into_iter().map(Into::into).collect();
        while let Some(name) = queue.pop_front().or_else(|| self.missing_provider()) {
            if let Some(entry) = self.workshop.registry.find(&name).filter(|_| !self.has_tried(&name)) {
                queue.extend(self.start(entry, document.systems.get(&name)));
            }
        }
        services::check(&self.types, &self.members.accesses(), &mut self.faults);
    }

    fn has_tried(&self, name: &str) -> bool {
        self.members.0.iter().any(|member| member.system.name == name)
            || self.absent.iter().any(|(absent, _)| *absent == name)
    }

    fn missing_provider(&self) -> Option<String> {
        services::unmet(&self.types, &self.members.accesses()).into_iter().find_map(|(_, index)| {
            match self.types[index].kind {
                Kind::Service { provider: Some(name) }
                    if self.workshop.registry.find(name).is_some() && !self.has_tried(name) =>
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
        let access = Access { name, is_frame_system: entry.timing != Timing::Clock, ..Access::default() };
        let mut declared = Declared { access, ..Declared::default() };
        let platform = &mut self.workshop.platform;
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
                self.members.0.push(Member { system, declared, cadence, settings, started: self.members.0.len() });
                return companions;
            }
            (Err(faults), _) => self.faults.add(faults.suggesting(&SCHEDULING_KEYS)),
            (_, Err(error)) if error.is_unavailable() => {
                self.workshop.platform.warn(format!("system `{name}` is switched off: {error}"));
                self.absent.push((name, SystemStatus::Off));
                return Vec::new();
            }
            (_, Err(error)) if !entry.essential && !self.workshop.platform.is_checking() => {
                self.workshop.platform.warn(format!("system `{name}` cannot start and is switched off: {error}"));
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
        let (name, registry) = (declared.access.name, &self.workshop.registry);
        let mut cadence = Cadence::declared(declared);
        let mut origin = None;
        for other in declared.before.iter().chain(&declared.after).filter(|other| registry.find(other).is_none()) {
            if let Some(near) = crate::error::nearest(other, registry.names()) {
                let message =
                    format!("system `{name}` has an edge with `{other}`, which is no system; did you mean `{near}`?");
                self.workshop.platform.warn(message);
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
