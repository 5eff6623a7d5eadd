//! The hashes that a recording holds for each clock, and what a difference in them means.

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::random;
use crate::simulation::Simulation;
use crate::state::{ChangeRecord, OBJECTS, Phase, SystemIndex};
use crate::system::Catalog;
use crate::tasks::TaskManager;

/// Each change type's hash after a clock: of its committed values, or of that clock's events. A
/// type with neither is left out. 32 bits are plenty, since a divergence goes on to the next clock.
pub(crate) type Hashes = Vec<(&'static str, u32)>;

/// That a system has posted changes of a type in a clock.
pub(super) struct Posted {
    name: &'static str,
    source: SystemIndex,
    /// The hash of the events, in order. Values are hashed as committed.
    events: Option<u64>,
}

impl Posted {
    pub fn read(record: &ChangeRecord<'_>, catalog: &Catalog, all: &mut Vec<Self>) {
        let types = &catalog.types;
        let orders =
            record.landing.iter().filter(|outbox| outbox.orders.as_ref().is_some_and(|orders| orders.touch_objects()));
        all.extend(orders.map(|outbox| Self { name: OBJECTS, source: outbox.source, events: None }));
        for (index, change) in
            record.values().filter(|(_, change)| !(change.slots.is_empty() && change.lost.is_empty()))
        {
            all.extend(change.source.map(|source| Self { name: types[index].name, source, events: None }));
        }
        for outbox in record.landing {
            for (index, sent) in outbox.sent() {
                // Events from outside are in the recording itself.
                let events = (record.phase == Phase::Clock).then(|| catalog.hash_root.enter(|| sent.hash(0)));
                all.push(Self { name: types[index].name, source: outbox.source, events });
            }
        }
    }
}

pub(super) fn of_clock(simulation: &mut Simulation, posted: &[Posted], tasks: &TaskManager) -> Hashes {
    let mut hashes = Hashes::new();
    simulation.state.each_hash(&simulation.scene.directory, tasks, |name, hash| hashes.push((name, hash as u32)));
    for posted in posted {
        let Some(events) = posted.events else { continue };
        match hashes.iter_mut().find(|(name, _)| *name == posted.name) {
            Some((_, hash)) => *hash = random::derive((*hash).into(), events) as u32,
            None => hashes.push((posted.name, events as u32)),
        }
    }
    hashes.retain(|(_, hash)| *hash != 0);
    hashes
}

/// The hashes that differ from the clock before, as places in the list of names so far, and the
/// names that are new to that list.
#[derive(Serialize, Deserialize)]
pub(super) struct Delta(Vec<(u32, u32)>, Vec<String>);

/// Each type's latest hash.
#[derive(Default)]
pub(super) struct Ledger(pub Vec<(String, u32)>);

fn hash_of(hashes: &Hashes, name: &str) -> u32 {
    hashes.iter().find(|(known, _)| *known == name).map_or(0, |(_, hash)| *hash)
}

impl Ledger {
    fn new_names(&self, hashes: &Hashes) -> Vec<String> {
        hashes
            .iter()
            .filter(|(name, _)| self.0.iter().all(|(known, _)| known != name))
            .map(|(name, _)| (*name).into())
            .collect()
    }

    pub fn write(&mut self, hashes: &Hashes) -> Delta {
        let names = self.new_names(hashes);
        self.0.extend(names.iter().map(|name| (name.clone(), 0)));
        let changed = self.0.iter_mut().zip(0..).filter_map(|((name, known), at)| {
            let hash = hash_of(hashes, name);
            (std::mem::replace(known, hash) != hash).then_some((at, hash))
        });
        Delta(changed.collect(), names)
    }

    pub fn read(&mut self, Delta(changed, names): Delta) -> Result<()> {
        self.0.extend(names.into_iter().map(|name| (name, 0)));
        for (at, hash) in changed {
            self.0
                .get_mut(at as usize)
                .ok_or_else(|| Error::new("the recording is damaged: a hash has no name").of_kind(ErrorKind::Format))?
                .1 = hash;
        }
        Ok(())
    }

    pub fn of(hashes: &Hashes) -> Self {
        Self(hashes.iter().map(|&(name, hash)| (name.into(), hash)).collect())
    }

    /// A line for each type that differs, each after a line break.
    pub fn compare(&self, hashes: &Hashes, posted: &[Posted], catalog: &Catalog) -> Option<String> {
        let differing =
            self.0.iter().filter(|(name, hash)| hash_of(hashes, name) != *hash).map(|(name, _)| name.clone());
        let lines = differing
            .chain(self.new_names(hashes))
            .map(|name| format!("\n  `{name}` differs; {}", authors(&name, posted, catalog)));
        Some(lines.collect::<String>()).filter(|lines| !lines.is_empty())
    }
}

/// Who posted a type in this clock or, if nobody did, who might have in the recording.
fn authors(name: &str, posted: &[Posted], catalog: &Catalog) -> String {
    let list = |mut systems: Vec<&str>| {
        systems.dedup();
        format!("`{}`", systems.join("`, `"))
    };
    let posted = posted.iter().filter(|posted| posted.name == name);
    let posters: Vec<&str> = posted.map(|posted| catalog.names[posted.source]).collect();
    if !posters.is_empty() {
        return format!("it was posted by {}", list(posters));
    }
    let writes = |access: &&crate::state::Access| {
        catalog.types.named(name).and_then(|(index, _)| access.at(index)).is_some_and(|used| used.writes)
    };
    let accesses = catalog.systems.iter().map(|(_, access)| &**access).filter(|access| !access.is_frame_system);
    match accesses.filter(writes).map(|access| access.name).collect::<Vec<_>>() {
        writers if writers.is_empty() => "nothing posted it in this clock".into(),
        writers => format!("nothing posted it in this clock, though {} may", list(writers)),
    }
}
