//! Starts the systems that a scene uses, and the providers of what they need.

use std::any::TypeId;
use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, OnceLock};

use super::Document;
use crate::data::{Data, Found};
use crate::error::{Error, Fault, Faults, Result, guarded};
use crate::platform::Platform;
use crate::scheduler::{Cadence, Member, SCHEDULING_KEYS, Started, SystemStatus};
use crate::state::{Access, Kind, Reach, TypeIndex, Types};
use crate::system::{Catalog, Declared, Registry, Setup, SystemEntry, Timing};

/// A change type that the host observes on all objects.
pub(crate) type HostInterest = fn(&mut Types) -> Result<TypeIndex>;

/// What it takes to start systems.
pub(crate) struct Workshop {
    pub registry: Registry,
    pub platform: Platform,
    pub left_out: Vec<String>,
    pub host_hears: Vec<HostInterest>,
}

/// Started systems, which stop in reverse if they never reach a scheduler.
#[derive(Default)]
pub(super) struct Members(pub Vec<Member>);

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

struct Starter<'a> {
    workshop: &'a mut Workshop,
    types: Types,
    members: Members,
    absent: Vec<(&'static str, SystemStatus)>,
    found: Found,
    faults: Faults,
}

impl Workshop {
    /// Faults are collected and not returned, so that those of the objects are reported with them.
    pub(super) fn start(&mut self, document: &Document) -> Result<Crew> {
        let left_out = self.registry.names().filter(|name| self.left_out.iter().any(|out| out == name));
        let absent = left_out.map(|name| (name, SystemStatus::Off)).collect();
        let (types, (members, found, faults)) = (self.registry.types()?, Default::default());
        let mut starter = Starter { workshop: self, types, members, absent, found, faults };
        starter.start_all(document);
        let Starter { mut types, mut members, absent, found, mut faults, .. } = starter;

        let mut host = Access { name: "host", is_frame_system: true, priority: i32::MAX, uses: Vec::new() };
        let heard: Vec<TypeIndex> =
            self.host_hears.iter().map(|register| register(&mut types)).collect::<Result<_>>()?;
        for (index, known) in types.iter() {
            let used = host.declare(known.id, index);
            (used.reads, used.writes) = (true, !matches!(known.kind, Kind::Service { .. }));
            used.hears = heard.contains(&index).then_some(Reach::All);
        }
        for member in members.0.iter_mut().filter(|member| member.declared.reads_everything) {
            for (index, ..) in types.values().filter(|(.., kind)| !kind.view) {
                member.declared.access.declare(types[index].id, index).reads = true;
            }
        }
        members.0.sort_by_key(|member| member.system.name);
        let entry =
            |member: &Member| Some((self.registry.find(member.system.name)?, Arc::new(member.declared.access.clone())));
        let systems: Vec<_> = members.0.iter().filter_map(entry).collect();
        let catalog = Catalog {
            types: Arc::new(types),
            names: systems.iter().map(|(entry, _)| entry.name).chain([host.name]).collect(),
            systems,
            absent: absent.iter().map(|(name, _)| *name).collect(),
            registered: self.registry.names().collect(),
            prefabs: Catalog::fold_prefabs(&document.prefabs, &mut faults),
            assets: OnceLock::new(),
            warnings: self.platform.warnings.clone(),
        };
        Ok(Crew { catalog: Arc::new(catalog), members, host, absent, found, faults })
    }
}

impl Starter<'_> {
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
        self.refuse_services_from_frames();
        for (system, index) in self.unmet_needs() {
            let Kind::Service { provider } = self.types[index].kind else { continue };
            self.faults
                .add(Error::missing_service(self.types[index].name, provider).context(format!("system `{system}`")));
        }
    }

    /// Such a snapshot would reach the simulation past the journal.
    fn refuse_services_from_frames(&mut self) {
        let accesses = || self.members.0.iter().map(|member| &member.declared.access);
        for (index, service) in self.types.iter().filter(|(_, known)| matches!(known.kind, Kind::Service { .. })) {
            let provider =
                accesses().find(|access| access.is_frame_system && access.at(index).is_some_and(|used| used.writes));
            let caller =
                accesses().find(|access| !access.is_frame_system && access.at(index).is_some_and(|used| used.reads));
            if let (Some(provider), Some(caller)) = (provider, caller) {
                let (service, provider, caller) = (service.name, provider.name, caller.name);
                let error =
                    Error::new(format!("clock system `{caller}` needs `{service}` from frame system `{provider}`"));
                self.faults.add(error.help("that would not be deterministic; have the frame system send events"));
            }
        }
    }

    fn has_tried(&self, name: &str) -> bool {
        self.members.0.iter().any(|member| member.system.name == name)
            || self.absent.iter().any(|(absent, _)| *absent == name)
    }

    fn unmet_needs(&self) -> Vec<(&'static str, TypeIndex)> {
        let accesses = || self.members.0.iter().map(|member| &member.declared.access);
        let offered = |id: TypeId| accesses().flat_map(|access| &access.uses).any(|used| used.id == id && used.writes);
        let needs = accesses().flat_map(|access| access.uses.iter().map(|used| (access.name, used)));
        let unmet =
            needs.filter(|(_, used)| matches!(self.types[used.index].kind, Kind::Service { .. }) && !offered(used.id));
        unmet.map(|(system, used)| (system, used.index)).collect()
    }

    fn missing_provider(&self) -> Option<String> {
        self.unmet_needs().into_iter().find_map(|(_, index)| match self.types[index].kind {
            Kind::Service { provider: Some(name) }
                if self.workshop.registry.find(name).is_some() && !self.has_tried(name) =>
            {
                Some(name.into())
            }
            _ => None,
        })
    }

    /// Returns the systems that it brings along.
    fn start(&mut self, entry: SystemEntry, table: Option<&Data>) -> Vec<String> {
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
        let started = guarded(|| (entry.start)(&mut setup)).map(|instance| Started::new(name, instance));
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
            (Err(faults), _) => self.faults.add(faults),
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
