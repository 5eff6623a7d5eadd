//! Dust, fire and sparks.
//!
//! The `particles` system gives off particles from objects: steadily, on each [`Impact`], or on a
//! [`Burst`]. They are for the eye alone, so it runs once a frame, in game time, and posts them all as
//! the scene's [`Sprites`].

mod cloud;
mod emitter;

use std::collections::{BTreeMap, BTreeSet};

use purlin::prelude::*;
use purlin_interfaces::plumbing::Echoes;
use purlin_interfaces::{Buffers, Burst, BurstAt, Impact, Position, Sprite, Sprites};

use cloud::Cloud;
pub use emitter::Emitter;
use emitter::Puff;

#[derive(Deserialize)]
#[serde(default)]
struct ParticleSettings {
    /// While there are this many, no more are given off.
    limit: u32,
    /// What a [`BurstAt`] can name.
    bursts: BTreeMap<String, Emitter>,
}

impl Default for ParticleSettings {
    fn default() -> Self {
        Self { limit: 50_000, bursts: BTreeMap::new() }
    }
}

impl ParticleSettings {
    fn checked(self) -> Result<Self> {
        for (name, emitter) in &self.bursts {
            let is_plain = emitter.rate == 0.0 && emitter.on_impact == 0.0;
            let checked = if is_plain { emitter.check() } else { Err(Error::new("it has no `rate` or `on_impact`")) };
            checked.map_err(|error| error.context(format!("bad `bursts.{name}`")))?;
        }
        Ok(self)
    }
}

/// The `particles` system.
pub struct Particles {
    settings: ParticleSettings,
    cloud: Cloud,
    /// The emitters with a `rate`.
    steady: BTreeSet<ObjectId>,
    puffs: Vec<Puff>,
    buffers: Buffers<Vec<Sprite>>,
    last: Option<Time>,
    echoes: Echoes,
    emitted: u64,
}

impl System for Particles {
    const NAME: &str = "particles";
    const TIMING: Timing = Timing::BeforeClocks;
    const ESSENTIAL: bool = false;
    type Object = Emitter;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Sprites>().reads::<Position>().receives::<Impact>().receives::<Burst>().receives_all::<BurstAt>();
        Ok(Self {
            settings: setup.settings::<ParticleSettings>()?.checked()?,
            cloud: Cloud::default(),
            steady: BTreeSet::new(),
            puffs: Vec::new(),
            buffers: Buffers::default(),
            last: None,
            echoes: Echoes::default(),
            emitted: 0,
        })
    }

    fn first_values(emitter: &Emitter, _: &mut FirstValues) -> Result<()> {
        emitter.check()
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.settings = settings.read::<ParticleSettings>()?.checked()?;
        Ok(())
    }

    fn added(&mut self, id: ObjectId, emitter: &mut Emitter, _: &mut Task<Self>) -> Result<()> {
        if emitter.rate > 0.0 {
            self.steady.insert(id);
        }
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, _: Emitter, _: &mut Task<Self>) -> Result<()> {
        self.steady.remove(&id);
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (now, before) = (task.shown_time(), self.cloud.len());
        if task.frame()?.is_repeat && self.last > Some(now) {
            self.cloud = Cloud::default();
        }
        let seconds = self.last.replace(now).map_or(0.0, |last| (now - last).secs().max(0.0) as f32);
        self.cloud.advance(seconds, task.tasks());

        let steady = task.each::<&Position>().among(self.steady.iter().copied());
        steady.par_collect(&mut self.puffs, |emitter, position| {
            let due = emitter.owed + emitter.rate * seconds;
            emitter.owed = due.fract();
            emitter.puff(position.0, due)
        });
        let real_time = task.frame()?.real_time;
        self.echoes.expect(task.cancelled::<Impact>().map(|(id, impact)| (id, impact.other)), real_time);
        self.echoes.expect(task.cancelled::<Burst>().map(|(id, _)| id), real_time);
        self.echoes.expect(task.cancelled::<BurstAt>().map(|(_, burst)| &burst.name), real_time);
        self.puffs.extend(task.events::<Impact>().filter_map(|(id, impact)| {
            let emitter = task.object(id).filter(|_| !self.echoes.swallow((id, impact.other)))?;
            Some(emitter.puff(impact.point, emitter.on_impact * impact.speed))
        }));
        self.puffs.extend(task.events::<Burst>().filter_map(|(id, burst)| {
            let position = burst.position.or(task.get::<Position>(id).map(|position| position.0))?;
            Some(task.object(id).filter(|_| !self.echoes.swallow(id))?.puff(position, burst.count as f32))
        }));
        for (_, BurstAt { name, position, count, .. }) in task.events::<BurstAt>() {
            match self.settings.bursts.get(name) {
                Some(_) if self.echoes.swallow(name) => {}
                Some(emitter) => self.puffs.push(emitter.puff(*position, *count as f32)),
                None => task.warn(format!("no burst is called `{name}`; add it to `[systems.particles.bursts]`")),
            }
        }
        self.emitted += self.cloud.emit(&self.puffs, self.settings.limit as usize, task.tasks()) as u64;

        if before != self.cloud.len() || (seconds > 0.0 && before > 0) {
            let sprites = self.buffers.fill(|sprites| self.cloud.draw(sprites, task.tasks()));
            task.post(ObjectId::SCENE, Sprites(sprites));
        }
        Ok(())
    }

    fn stats(&self, stats: &mut Stats) {
        stats.count("alive", self.cloud.len() as u64);
        stats.count("emitted", self.emitted);
    }
}
