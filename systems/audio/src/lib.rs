//! Sound, on rodio.
//!
//! The `audio` system plays an object's sound at the start or on [`PlaySound`], and its impact and
//! breaking sounds when physics says so. Each is placed in space around the scene's [`Viewpoint`].
//! With no sound card, it goes on silently.

mod device;
mod mixer;
mod sound;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use purlin::Rng;
use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Handle, Impact, JointBroken, PlaySound, Position, Resources, Viewpoint};

use device::{Output, Speakers};
use mixer::{Ears, Voice};
use sound::Sound;
pub use sound::Sounds;

/// An impact at this speed, in metres a second, is played at full volume.
const LOUDEST_IMPACT: f32 = 8.0;
/// When a tower falls, only this many of a frame's impacts are played, the hardest first.
const IMPACTS_A_FRAME: usize = 6;

/// An object's `audio` table.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Emitter {
    sound: Option<AssetPath>,
    autoplay: bool,
    looping: bool,
    impact: Option<AssetPath>,
    breaking: Option<AssetPath>,
    volume: f32,
    /// Within this distance it is at full volume; beyond, it falls off as 1 / distance.
    range: f32,
}

impl Default for Emitter {
    fn default() -> Self {
        Self { sound: None, autoplay: false, looping: false, impact: None, breaking: None, volume: 1.0, range: 5.0 }
    }
}

#[derive(Deserialize)]
#[serde(default)]
struct AudioSettings {
    volume: f32,
    /// A WAV file to mix to, in step with the clock.
    output: Option<PathBuf>,
}

impl Default for AudioSettings {
    fn default() -> Self {
        Self { volume: 1.0, output: None }
    }
}

/// The `audio` system.
pub struct Audio {
    volume: f32,
    output: Output,
    resources: Arc<dyn Resources>,
    sounds: HashMap<AssetPath, Handle<Sound>>,
    /// Objects whose sounds start as soon as they have loaded.
    waiting: Vec<ObjectId>,
    impacts: Vec<(ObjectId, Impact)>,
    rng: Rng,
    played: u64,
}

impl System for Audio {
    const NAME: &str = "audio";
    const TIMING: Timing = Timing::AlongsideClocks;
    const ESSENTIAL: bool = false;
    type Object = Emitter;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup
            .reads::<Position>()
            .reads::<Viewpoint>()
            .receives::<PlaySound>()
            .receives::<Impact>()
            .receives::<JointBroken>();
        let AudioSettings { volume, output } = setup.settings()?;
        let platform = setup.platform();
        let resources = platform.module::<Sounds>()?.resources.clone();
        let file = output.filter(|_| !platform.is_checking());
        let output = platform.module::<Speakers>()?.output(file);
        Ok(Self {
            volume,
            output,
            resources,
            sounds: HashMap::new(),
            waiting: Vec::new(),
            impacts: Vec::new(),
            rng: Rng::new(0),
            played: 0,
        })
    }

    fn first_values(emitter: &Emitter, _: &mut FirstValues) -> Result<()> {
        match emitter {
            Emitter { sound: None, autoplay: true, .. } => Err(Error::new("`autoplay` needs a `sound`")),
            _ if emitter.volume < 0.0 || emitter.range <= 0.0 => {
                Err(Error::new("`volume` cannot be below 0, and `range` must be above 0"))
            }
            _ => Ok(()),
        }
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.volume = settings.read::<AudioSettings>()?.volume;
        Ok(())
    }

    fn added(&mut self, id: ObjectId, emitter: &mut Emitter, _: &mut Task<Self>) -> Result<()> {
        for path in [&emitter.sound, &emitter.impact, &emitter.breaking].into_iter().flatten() {
            self.sounds.entry(path.clone()).or_insert_with(|| Handle::load(&*self.resources, path));
        }
        self.waiting.extend(emitter.autoplay.then_some(id));
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, _: Emitter, _: &mut Task<Self>) -> Result<()> {
        self.output.silence(Some(id));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.output.catch_up(task.time(), task.frame()?);
        let ears = Ears { viewpoint: task.get::<Viewpoint>(ObjectId::SCENE).copied(), volume: self.volume };
        self.output.place(&ears, |id| task.get::<Position>(id).map(|position| position.0));

        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.extend(task.events::<PlaySound>().map(|(id, _)| id));
        waiting.retain(|&id| !self.play(id, |emitter| &emitter.sound, None, &ears, task));
        self.waiting = waiting;

        let sounds_on_impact = |id| task.object(id).is_some_and(|emitter: &Emitter| emitter.impact.is_some());
        let mut impacts = std::mem::take(&mut self.impacts);
        // Both bodies are told of an impact, and one sound is enough.
        let heard = task
            .events::<Impact>()
            .filter(|(id, impact)| sounds_on_impact(*id) && !(sounds_on_impact(impact.other) && impact.other < *id));
        impacts.extend(heard.map(|(id, impact)| (id, *impact)));
        impacts.sort_unstable_by(|a, b| b.1.speed.total_cmp(&a.1.speed));
        for (id, impact) in impacts.drain(..).take(IMPACTS_A_FRAME) {
            self.play(
                id,
                |emitter| &emitter.impact,
                Some((impact.point, (impact.speed / LOUDEST_IMPACT).min(1.0))),
                &ears,
                task,
            );
        }
        self.impacts = impacts;
        for (id, broken) in task.events::<JointBroken>() {
            self.play(id, |emitter| &emitter.breaking, Some((broken.point, 1.0)), &ears, task);
        }
        Ok(())
    }

    fn stats(&self, stats: &mut Stats) {
        stats.count("played", self.played);
    }

    fn stop(&mut self) -> Result<()> {
        self.output.silence(None);
        Ok(())
    }
}

impl Audio {
    /// Plays one of an object's sounds: from the object, or once at a point with a loudness. Returns
    /// `false` if the sound is still on its way.
    fn play(
        &mut self,
        id: ObjectId,
        which: fn(&Emitter) -> &Option<AssetPath>,
        hit: Option<(DVec3, f32)>,
        ears: &Ears,
        task: &Task<Self>,
    ) -> bool {
        let Some((emitter, handle)) =
            task.object(id).and_then(|emitter| Some((emitter, self.sounds.get(which(emitter).as_ref()?)?)))
        else {
            return true;
        };
        let sound = match handle.get(task) {
            Ok(Some(sound)) => sound,
            Ok(None) => return false,
            Err(error) => {
                task.warn(error);
                return true;
            }
        };
        let mut voice = Voice::new(sound, emitter.volume, emitter.range);
        match hit {
            Some((point, loudness)) => voice.hit(point, loudness, self.rng.range(0.85..1.2)),
            None => voice.attach(id, task.get::<Position>(id).map(|position| position.0), emitter.looping),
        }
        self.output.play(voice, ears);
        self.played += 1;
        true
    }
}
