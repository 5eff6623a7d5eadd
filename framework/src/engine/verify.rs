//! Checks that a game's saves are exact, and finds the system that is to blame if they are not.

use std::path::Path;

use rmpv::Value;

use super::{Engine, EngineBuilder};
use crate::codec::{self, MAX_DEPTH};
use crate::error::{Error, ErrorKind, Result};
use crate::history::SavedGame;
use crate::request::Request;
use crate::{Rng, random};

/// A hash for each of some systems.
type Hashes = Vec<(String, u64)>;

/// Runs a game twice. The second time it is saved and loaded again at sampled clocks, and must go on as
/// it did the first time. That finds a field which a system's [`save`](crate::System::save) leaves out.
///
/// `describe` gives the same run each time, and one that ends: a [replay](EngineBuilder::replay), or one
/// with no input and a [limit](EngineBuilder::clocks). The cuts write no file. Returns the clocks of the cuts.
/// If a system has no `save` there are none, and a warning says so.
///
/// ```
/// # use purlin::prelude::*;
/// # let (registry, scene) = (Registry::new(), Scene::new());
/// let cuts = purlin::verify_saves(|| Engine::builder(registry.clone()).scene(scene.clone()).clocks(600))?;
/// assert!(cuts.len() > 5);
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// If a run fails. If the two differ, it is [`Diverged`](ErrorKind::Diverged) and names the first system
/// whose posts or saved state do.
pub fn verify_saves(describe: impl Fn() -> EngineBuilder) -> Result<Vec<u64>> {
    let Course { posts, states } = Course::of(describe().build()?)?;
    if states.is_empty() {
        return Ok(Vec::new());
    }
    let (mut engine, mut cuts) = (describe().build()?, Vec::new());
    let mut states = states.iter().peekable();
    for (step, expected) in (0..).zip(posts.iter().map(Some).chain([None])) {
        if let Some((_, expected)) = states.next_if(|(cut, _)| *cut == step) {
            let game = engine.saved_game()?;
            engine.compare("the saved state", expected, &hash_states(&game)?, cuts.last())?;
            engine.load_save(Path::new("a save in memory"), Some(game.pack(&engine.loader.root)?))?;
            engine.carry_out_pending(Vec::new())?;
            cuts.push(engine.journal.clocks);
        }
        let Some(expected) = expected else { break };
        let (posted, stepped) = engine.step_and_hash_posts();
        engine.compare("the posts", expected, &posted, cuts.last())?;
        stepped.map_err(|error| error.context(after(cuts.last())))?;
    }
    engine.finish().map(|_| cuts)
}

/// What an uncut run has done.
struct Course {
    /// For each step.
    posts: Vec<Hashes>,
    /// Before some of the steps, and after the last.
    states: Vec<(u64, Hashes)>,
}

impl Course {
    fn of(mut engine: Engine) -> Result<Self> {
        let (mut posts, mut states, mut rng, mut next_cut) = (Vec::new(), Vec::new(), Rng::new(0), Some(1));
        loop {
            let step = posts.len() as u64;
            if next_cut.is_some_and(|cut| cut == step || !engine.is_running()) {
                // The gaps grow, so that a long run costs few cuts more than a short one.
                next_cut = Some(step + 1 + rng.below(step as usize * 3 / 4 + 8) as u64);
                match engine.saved_game() {
                    Err(error) if error.kind() == ErrorKind::NoSave => {
                        engine.loader.platform.warn(format!("saves are not checked from clock {step} on: {error}"));
                        next_cut = None;
                    }
                    game => states.push((step, hash_states(&game?)?)),
                }
            }
            if !engine.is_running() {
                return engine.finish().map(|_| Self { posts, states });
            }
            let (posted, stepped) = engine.step_and_hash_posts();
            stepped.map_err(|error| error.context("the run is not deterministic"))?;
            posts.push(posted);
        }
    }
}

fn after(cut: Option<&u64>) -> String {
    cut.map_or("the run is not deterministic".into(), |cut| {
        format!("a save at clock {cut} does not go on as the run did")
    })
}

impl Engine {
    fn step_and_hash_posts(&mut self) -> (Hashes, Result<()>) {
        self.top_mut().scene.presentation.probes.posts = Some(Vec::new());
        // Nobody is here to end a pause.
        let stepped = self.request(Request::Resume).and_then(|()| self.step());
        let mut hashes = Hashes::new();
        for stage in &mut self.stack {
            let (catalog, posts) = (&stage.scene.simulation.catalog, stage.scene.presentation.probes.posts.take());
            let is_clock_system = |name| catalog.system(name).is_some_and(|at| !catalog.systems[at].1.is_frame_system);
            let posts =
                posts.into_iter().flatten().filter(|(name, packed)| is_clock_system(name) && !packed.is_empty());
            hashes.extend(posts.map(|(name, packed)| (name.into(), codec::hash(0, &packed))));
        }
        (hashes, stepped)
    }

    /// Of several systems that differ it names the first along the edges, since the others may only follow it.
    fn compare(&self, what: &str, expected: &Hashes, found: &Hashes, cut: Option<&u64>) -> Result<()> {
        let scheduler = &self.top().scene.simulation.scheduler;
        let place =
            |name: &str| scheduler.in_edge_order().into_iter().position(|at| scheduler.systems[at].entry.name == name);
        let differing = [(expected, found), (found, expected)]
            .into_iter()
            .flat_map(|(one, other)| one.iter().filter(|hash| !other.contains(hash)));
        let Some((system, _)) = differing.min_by_key(|(name, _)| place(name)) else { return Ok(()) };
        let error = Error::new(format!("by clock {}, system `{system}` differs in {what}", self.journal.clocks));
        let help = if cut.is_some() {
            "look for a field that its `save` or `restore` leaves out, or a service that `restore` does not publish"
        } else {
            "look for what differs between runs, such as real time or unseeded random numbers"
        };
        Err(error.context(after(cut)).of_kind(ErrorKind::Diverged).help(help))
    }
}

fn hash_states(game: &SavedGame) -> Result<Hashes> {
    let systems = game.stack.iter().flat_map(|stage| stage.snapshot.clock_systems());
    systems
        .map(|(name, saved)| Ok((name.into(), hash_in_any_order(&Value::Binary(codec::encode(&saved)?.into_vec())))))
        .collect()
}

/// A hash map or set is saved in another order each time, and a set looks like any list. So order is left
/// out; where it matters, it shows in what the system posts.
fn hash_in_any_order(value: &Value) -> u64 {
    let sum = |hashes: &mut dyn Iterator<Item = u64>| random::derive(1, hashes.fold(0, u64::wrapping_add));
    match value {
        Value::Array(items) => sum(&mut items.iter().map(hash_in_any_order)),
        Value::Map(entries) => sum(&mut entries
            .iter()
            .map(|(key, value)| random::derive(hash_in_any_order(key), hash_in_any_order(value)))),
        Value::Binary(bytes) => {
            let mut rest = &bytes[..];
            let inner =
                rmpv::decode::read_value_with_max_depth(&mut rest, 2 * MAX_DEPTH).ok().filter(|_| rest.is_empty());
            inner.map_or_else(|| codec::hash(0, bytes), |inner| hash_in_any_order(&inner))
        }
        Value::String(text) => codec::hash(0, text.as_bytes()),
        Value::Integer(number) => codec::hash(0, &(number.as_u64(), number.as_i64())),
        other => codec::hash(0, &(other.as_bool(), other.as_f64())),
    }
}
