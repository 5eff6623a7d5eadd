//! The journal in a session, where a clock may run several times, and is recorded only once the host has confirmed it.

use super::hashes::{self, Hashes, Ledger, Posted};
use super::journal::{Follower, Journal};
use crate::error::Result;
use crate::presentation::Presentation;
use crate::random;
use crate::request::Mode;
use crate::scheduler::{Elastic, Pools};
use crate::simulation::{Entry, Input, Simulation};
use crate::state::OBJECTS;
use crate::system::Catalog;

/// One run of a clock: what it was given, and what came of it.
pub(crate) struct Outcome {
    posts: Vec<Input>,
    pub landings: Vec<String>,
    /// `None` if it has failed.
    hashes: Option<Hashes>,
    posted: Vec<Posted>,
}

/// Machines differ in their frame systems, and so in the types that only those use.
fn is_shared(name: &str, catalog: &Catalog) -> bool {
    let mut accesses = catalog.systems.iter().map(|(_, access)| access).filter(|access| !access.is_frame_system);
    name == OBJECTS || catalog.types.named(name).is_some_and(|(index, _)| accesses.any(|it| it.at(index).is_some()))
}

impl Outcome {
    /// The hash of each type that every machine has.
    pub fn shared_hashes(&self, catalog: &Catalog) -> Hashes {
        self.hashes.iter().flatten().filter(|(name, _)| is_shared(name, catalog)).copied().collect()
    }

    /// One number for all those, in any order.
    pub fn digest(&self, catalog: &Catalog) -> u32 {
        let each = self.shared_hashes(catalog).into_iter();
        each.fold(0_u64, |sum, (name, hash)| sum.wrapping_add(random::derive(random::key_of(name), hash.into()))) as u32
    }

    /// A line for each type whose hash is another in `theirs`, with who posted it, each after a line break.
    pub fn compare(&self, theirs: Vec<(String, u32)>, catalog: &Catalog) -> String {
        Ledger(theirs).compare(&self.shared_hashes(catalog), &self.posted, catalog).unwrap_or_default()
    }
}

type Scene<'a> = (&'a mut Simulation, &'a mut Presentation);

impl Journal {
    /// Runs a clock on these posts, and records nothing. With no `landings`, elastic tasks land when they are done.
    pub fn run_ordered(
        &mut self,
        (simulation, presentation): Scene<'_>,
        (posts, landings): (Vec<Input>, Option<Vec<String>>),
        mode: Mode,
        pools: &Pools,
    ) -> (Outcome, Result<()>) {
        let (mut posted, mut landed) = (Vec::new(), Vec::new());
        let elastic = landings.as_deref().map_or(Elastic::Live(&mut landed), Elastic::Replayed);
        let mut follower = Follower::new(presentation, Some(&mut posted), None);
        let stepped = simulation.step(Entry { inputs: &posts, elastic }, mode, pools, &mut follower);
        let hashes = stepped.is_ok().then(|| hashes::of_clock(simulation, &posted, &pools.frame));
        let landings = landings.unwrap_or_else(|| landed.into_iter().map(String::from).collect());
        self.clocks += u64::from(stepped.is_ok());
        (Outcome { posts, landings, hashes, posted }, stepped)
    }

    /// Runs a clock again as it ran before. What it asks of the engine has been dealt with.
    pub fn repeat(
        &mut self,
        (simulation, presentation): Scene<'_>,
        as_before: &Outcome,
        mode: Mode,
        pools: &Pools,
    ) -> Result<()> {
        let entry = Entry { inputs: &as_before.posts, elastic: Elastic::Replayed(&as_before.landings) };
        simulation.step(entry, mode, pools, presentation)?;
        simulation.environment.requests.clear();
        self.clocks += 1;
        Ok(())
    }

    /// Adds a clock that is confirmed to the recording, if there is one.
    pub fn record_outcome(&mut self, outcome: &Outcome, catalog: &Catalog) -> Result<()> {
        if self.recording.is_none() {
            return Ok(());
        }
        self.entries.posts.clone_from(&outcome.posts);
        self.entries.landings.clone_from(&outcome.landings);
        let written = self.write_and_check(outcome.hashes.as_ref(), None, catalog);
        self.entries = Default::default();
        written
    }
}
