//! Checks that a game's saves are exact, and finds the system that is to blame if they are not.

use std::path::Path;

use rmpv::Value;

use super::{Engine, EngineBuilder};
use crate::Rng;
use crate::codec;
use crate::error::{Error, ErrorKind, Result};
use crate::history::{SavedGame, hash_in_any_order};
use crate::request::Request;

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
/// whose posts or saved state do, and the objects and fields that differ then.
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
            let compared = engine.compare("the saved state", expected, &hash_states(&game)?, cuts.last());
            compared.map_err(|fault| engine.narrow(fault, &describe, step))?;
            engine.load_save(Path::new("a save in memory"), Some(game.pack(&engine.loader.root)?))?;
            engine.carry_out_pending(Vec::new())?;
            cuts.push(engine.journal.clocks);
        }
        let Some(expected) = expected else { break };
        let (posted, stepped) = engine.step_and_hash_posts();
        let compared = engine.compare("the posts", expected, &posted, cuts.last());
        compared.map_err(|fault| engine.narrow(fault, &describe, step + 1))?;
        stepped.map_err(|error| error.context(after(cuts.last())))?;
    }
    engine.finish().map(|_| cuts)
}

/// Runs two games that should be the same side by side, such as one recording on two numbers of threads, until either ends.
/// If their state hashes come to differ, it returns text that names the clock, and the objects, fields and systems that
/// differ after it.
///
/// # Errors
/// If a run fails before that.
pub fn first_difference(first: EngineBuilder, second: EngineBuilder) -> Result<Option<String>> {
    let mut engines = [first.build()?, second.build()?];
    while engines.iter().all(Engine::is_running) {
        let (clock, [one, other]) = (engines[0].journal.clocks, engines.each_mut().map(Engine::step_unpaused));
        if engines[0].state_hash() != engines[1].state_hash() {
            let lines = match engines.each_mut().map(Engine::saved_game) {
                [Ok(one), Ok(other)] => engines[0].differences([&one, &other], ["in the first", "in the second"]),
                [Err(error), _] | [_, Err(error)] => format!("\n  no more can be told, since {error}"),
            };
            return Ok(Some(format!("the two runs part in clock {clock}:{lines}")));
        }
        one.and(other)?;
    }
    Ok(None)
}

struct Difference {
    message: String,
    help: &'static str,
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
        let stepped = self.step_unpaused();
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
    fn compare(&self, what: &str, expected: &Hashes, found: &Hashes, cut: Option<&u64>) -> Result<(), Difference> {
        let scheduler = &self.top().scene.simulation.scheduler;
        let place =
            |name: &str| scheduler.in_edge_order().into_iter().position(|at| scheduler.systems[at].entry.name == name);
        let differing = [(expected, found), (found, expected)]
            .into_iter()
            .flat_map(|(one, other)| one.iter().filter(|hash| !other.contains(hash)));
        let Some((system, _)) = differing.min_by_key(|(name, _)| place(name)) else { return Ok(()) };
        let message = format!("{}: by clock {}, system `{system}` differs in {what}", after(cut), self.journal.clocks);
        let help = if cut.is_some() {
            "look for a field that its `save` or `restore` leaves out, or a service that `restore` does not publish"
        } else {
            "look for what differs between runs, such as real time or unseeded random numbers"
        };
        Err(Difference { message, help })
    }

    /// Adds where the game differs from a plain run of so many steps.
    fn narrow(
        &mut self,
        Difference { message, help }: Difference,
        describe: impl Fn() -> EngineBuilder,
        steps: u64,
    ) -> Error {
        let mut compare = || {
            let mut plain = describe().build().ok()?;
            (0..steps).try_for_each(|_| plain.step_unpaused()).ok()?;
            let games = [plain.saved_game().ok()?, self.saved_game().ok()?];
            Some(self.differences(games.each_ref(), ["in one run", "in the other"]))
        };
        Error::new(message + &compare().unwrap_or_default()).of_kind(ErrorKind::Diverged).help(help)
    }

    /// Nobody is here to end a pause.
    fn step_unpaused(&mut self) -> Result<()> {
        self.request(Request::Resume).and_then(|()| self.step())
    }
}

fn hash_states(game: &SavedGame) -> Result<Hashes> {
    let systems = game.stack.iter().flat_map(|stage| stage.snapshot.clock_systems());
    systems
        .map(|(name, saved)| Ok((name.into(), hash_in_any_order(&Value::Binary(codec::encode(&saved)?.into_vec())))))
        .collect()
}
