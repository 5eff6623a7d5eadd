//! The service manager: the latest snapshot of each service that a system publishes, and whether
//! the services that a scene needs are there. Modules' services are the platform manager's.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::{Error, Faults};
use crate::state::{Access, AnyValue, Kind, Outbox, SystemIndex, TypeIndex, Types};
use crate::system::Catalog;

/// A snapshot, which holds an `Arc` of its service, and the system that published it.
pub(crate) type Published = (Arc<AnyValue>, SystemIndex);

/// For a save: each service that a system needs, and whose snapshot of it was the latest.
pub(crate) type Providers = BTreeMap<String, Option<String>>;

/// By type.
#[derive(Clone)]
pub(crate) struct ServiceManager(Vec<Option<Published>>);

impl ServiceManager {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    #[inline]
    pub fn get(&self, index: TypeIndex) -> Option<&Published> {
        self.0.get(index)?.as_ref()
    }

    pub fn set(&mut self, index: TypeIndex, published: Option<Published>) {
        self.0.resize(self.0.len().max(index + 1), None);
        self.0[index] = published;
    }

    /// Takes over the snapshots that an outbox publishes.
    #[inline]
    pub fn commit(&mut self, outbox: &Outbox) {
        for (index, snapshot) in outbox.services() {
            self.set(*index, Some((snapshot.clone(), outbox.source)));
        }
    }

    /// Drops the snapshots that a system has published.
    pub fn withdraw(&mut self, provider: SystemIndex) {
        self.0.iter_mut().for_each(|place| _ = place.take_if(|(_, source)| *source == provider));
    }

    pub fn providers(&self, catalog: &Catalog) -> Providers {
        let is_needed =
            |index| catalog.systems.iter().any(|(_, access)| access.at(index).is_some_and(|used| used.reads));
        let services = catalog.types.iter().filter(|(_, known)| matches!(known.kind, Kind::Service { .. }));
        let provider = |index| self.get(index).map(|(_, source)| catalog.names[*source].into());
        services
            .filter(|(index, _)| is_needed(*index))
            .map(|(index, known)| (known.name.into(), provider(index)))
            .collect()
    }

    /// As [`commit`](Self::commit), for what a system publishes as it is restored. What callers did not
    /// have from it at the save, they do not have now.
    pub fn restore(&mut self, outbox: &Outbox, saved: &Providers, catalog: &Catalog) {
        for (index, snapshot) in outbox.services() {
            let provider = saved.get(catalog.types[*index].name);
            if provider.is_none_or(|provider| provider.as_deref() == Some(catalog.names[outbox.source])) {
                self.set(*index, Some((snapshot.clone(), outbox.source)));
            }
        }
    }

    /// Each system that needs a service which none offers, and that service.
    pub fn unmet(types: &Types, systems: &[&Access]) -> Vec<(&'static str, TypeIndex)> {
        let is_offered = |index| systems.iter().any(|access| access.at(index).is_some_and(|used| used.writes));
        let uses = systems.iter().flat_map(|access| access.uses().iter().map(|used| (access.name, used.index)));
        uses.filter(|&(_, index)| matches!(types[index].kind, Kind::Service { .. }) && !is_offered(index)).collect()
    }

    /// Reports each service that is missing, or that a system cannot have.
    pub fn check(types: &Types, systems: &[&Access], faults: &mut Faults) {
        // A frame system's snapshot would reach the simulation past the journal.
        for (index, service) in types.iter().filter(|(_, known)| matches!(known.kind, Kind::Service { .. })) {
            let provider = systems
                .iter()
                .find(|access| access.is_frame_system && access.at(index).is_some_and(|used| used.writes));
            let caller = systems
                .iter()
                .find(|access| !access.is_frame_system && access.at(index).is_some_and(|used| used.reads));
            if let (Some(provider), Some(caller)) = (provider, caller) {
                let (service, provider, caller) = (service.name, provider.name, caller.name);
                let error =
                    Error::new(format!("clock system `{caller}` needs `{service}` from frame system `{provider}`"));
                faults.add(error.help("that would not be deterministic; have the frame system send events"));
            }
        }
        for (system, index) in Self::unmet(types, systems) {
            let Kind::Service { provider } = types[index].kind else { continue };
            faults.add(Error::missing_service(types[index].name, provider).context(format!("system `{system}`")));
        }
    }
}

impl Error {
    pub(crate) fn missing_service(name: &str, provider: Option<&str>) -> Self {
        Self::new(format!("nothing offers the service `{name}`")).help(match provider {
            Some(provider) => format!("it comes from `{provider}`, which must be registered and not left out"),
            None => "add a system or module that offers it".into(),
        })
    }
}
