//! Whether the services that a scene's systems need are there for them.

use crate::error::{Error, Faults};
use crate::state::{Access, Kind, TypeIndex, Types};

/// Each system that needs a service which none offers, and that service.
pub(super) fn unmet(types: &Types, systems: &[&Access]) -> Vec<(&'static str, TypeIndex)> {
    let is_offered = |index| systems.iter().any(|access| access.at(index).is_some_and(|used| used.writes));
    let uses = systems.iter().flat_map(|access| access.uses.iter().map(|used| (access.name, used.index)));
    uses.filter(|&(_, index)| matches!(types[index].kind, Kind::Service { .. }) && !is_offered(index)).collect()
}

pub(super) fn check(types: &Types, systems: &[&Access], faults: &mut Faults) {
    // A frame system's snapshot would reach the simulation past the journal.
    for (index, service) in types.iter().filter(|(_, known)| matches!(known.kind, Kind::Service { .. })) {
        let provider =
            systems.iter().find(|access| access.is_frame_system && access.at(index).is_some_and(|used| used.writes));
        let caller =
            systems.iter().find(|access| !access.is_frame_system && access.at(index).is_some_and(|used| used.reads));
        if let (Some(provider), Some(caller)) = (provider, caller) {
            let (service, provider, caller) = (service.name, provider.name, caller.name);
            let error = Error::new(format!("clock system `{caller}` needs `{service}` from frame system `{provider}`"));
            faults.add(error.help("that would not be deterministic; have the frame system send events"));
        }
    }
    for (system, index) in unmet(types, systems) {
        let Kind::Service { provider } = types[index].kind else { continue };
        faults.add(Error::missing_service(types[index].name, provider).context(format!("system `{system}`")));
    }
}
