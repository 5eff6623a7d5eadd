//! Dust, fire and sparks.
//!
//! The `particles` system gives off particles from objects: steadily, on each [`Impact`], or on a
//! [`Burst`]. They are for the eye alone, so it runs once a frame, in game time, and posts them all as
//! the scene's [`Sprites`].

mod emitter;

use purlin::Rng;
use purlin::prelude::*;
use purlin_interfaces::{Buffers, Burst, Impact, Position, Sprite, Sprites};

pub use emitter::Emitter;
use emitter::Particle;

#[derive(Deserialize)]
#[serde(default)]
struct ParticleSettings {
    /// While there are this many, no more are given off.
    limit: u32,
}

impl Default for ParticleSettings {
    fn default() -> Self {
        Self { limit: 50_000 }
    }
}

/// The `particles` system.
pub struct Particles {
    settings: ParticleSettings,
    alive: Vec<Particle>,
    buffers: Buffers<Vec<Sprite>>,
    rng: Rng,
    last: Option<Time>,
    emitted: u64,
}

impl System for Particles {
    const NAME: &str = "particles";
    const TIMING: Timing = Timing::BeforeClocks;
    const ESSENTIAL: bool = false;
    type Object = Emitter;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Sprites>().reads::<Position>().receives::<Impact>().receives::<Burst>();
        let (alive, buffers, last, emitted) = Default::default();
        Ok(Self { settings: setup.settings()?, alive, buffers, rng: Rng::new(0), last, emitted })
    }

    fn first_values(emitter: &Emitter, _: &mut FirstValues) -> Result<()> {
        emitter.check()
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.settings = settings.read()?;
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (now, before) = (task.shown_time(), self.alive.len());
        let seconds = self.last.replace(now).map_or(0.0, |last| (now - last).secs().max(0.0) as f32);
        task.tasks().for_each(&mut self.alive, |_, particle| particle.advance(seconds));
        self.alive.retain(Particle::is_alive);

        let mut emit = |emitter: &Emitter, position, count: f32| {
            let count = (count as usize).min((self.settings.limit as usize).saturating_sub(self.alive.len()));
            self.alive.extend((0..count).map(|_| emitter.emit(position, &mut self.rng)));
            self.emitted += count as u64;
        };
        task.each::<&Position>().for_each(|emitter, position, _| {
            let due = emitter.owed + emitter.rate * seconds;
            emitter.owed = due.fract();
            emit(emitter, position.0, due);
        });
        for (emitter, impact) in task.events::<Impact>().filter_map(|(id, impact)| Some((task.object(id)?, impact))) {
            emit(emitter, impact.point, emitter.on_impact * impact.speed);
        }
        for (id, burst) in task.events::<Burst>() {
            let position = burst.position.or(task.get::<Position>(id).map(|position| position.0));
            task.object(id)
                .zip(position)
                .into_iter()
                .for_each(|(emitter, position)| emit(emitter, position, burst.count as f32));
        }

        if before != self.alive.len() || (seconds > 0.0 && before > 0) {
            let sprites = self.buffers.fill(|sprites| {
                sprites.resize(self.alive.len(), Sprite::default());
                task.tasks().for_each(sprites, |at, sprite| *sprite = self.alive[at].sprite());
            });
            task.post(ObjectId::SCENE, Sprites(sprites));
        }
        Ok(())
    }

    fn stats(&self, stats: &mut Stats) {
        stats.count("alive", self.alive.len() as u64);
        stats.count("emitted", self.emitted);
    }
}
