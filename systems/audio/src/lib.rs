//! Sound, on rodio.
//!
//! The `audio` system plays an object's sound at the start or on [`PlaySound`], and its impact and
//! breaking sounds when physics says so. Each is placed in space around the scene's [`Viewpoint`].
//! With no sound card it goes on silently, and takes one up when it appears.

mod card;
mod container;
mod decode;
mod device;
mod downmix;
mod mixer;
mod resample;
mod sound;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use purlin::Rng;
use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Handle, Impact, JointBroken, PlaySound, Position, Resources, StopSound, Tone, Viewpoint};

use device::{Output, Speakers};
use mixer::{Cue, Ears, Voice};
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
    pitch: f32,
    /// Its key among the system's `groups`.
    group: Arc<str>,
    /// Whether it is heard from where its object is.
    placed: bool,
    /// Within this distance it is at full volume; beyond, it falls off as 1 / distance.
    range: f32,
}

impl Default for Emitter {
    fn default() -> Self {
        Self {
            sound: None,
            autoplay: false,
            looping: false,
            impact: None,
            breaking: None,
            volume: 1.0,
            pitch: 1.0,
            group: "effects".into(),
            placed: true,
            range: 5.0,
        }
    }
}

#[derive(Deserialize)]
#[serde(default)]
struct AudioSettings {
    volume: f32,
    /// The volume of each group that is not at 1.
    groups: BTreeMap<String, f32>,
    voices: std::num::NonZeroU16,
    /// A WAV file to mix to, in step with the clock.
    output: Option<PathBuf>,
}

impl Default for AudioSettings {
    fn default() -> Self {
        Self {
            volume: 1.0,
            groups: BTreeMap::new(),
            voices: std::num::NonZeroU16::MIN.saturating_add(47),
            output: None,
        }
    }
}

impl AudioSettings {
    fn checked(self) -> Result<Self> {
        let is_sound = self.groups.values().chain([&self.volume]).all(|volume| (0.0..=100.0).contains(volume));
        if is_sound { Ok(self) } else { Err(Error::new("a volume must be from 0 to 100")) }
    }

    fn volume_of(&self, group: &str) -> f32 {
        self.volume * self.groups.get(group).unwrap_or(&1.0)
    }
}

/// The `audio` system.
pub struct Audio {
    settings: AudioSettings,
    output: Output,
    resources: Arc<dyn Resources>,
    /// With the number of uses of each.
    sounds: HashMap<AssetPath, (Handle<Sound>, usize)>,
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
            .reads::<Tone>()
            .receives::<StopSound>()
            .receives::<PlaySound>()
            .receives::<Impact>()
            .receives::<JointBroken>();
        let settings = setup.settings::<AudioSettings>()?.checked()?;
        let platform = setup.platform();
        let resources = platform.module::<Sounds>()?.resources.clone();
        let file = settings.output.clone().filter(|_| !platform.is_checking());
        file.iter().for_each(|path| platform.writes("the sound", path));
        let output = platform.module::<Speakers>()?.output(file);
        Ok(Self {
            settings,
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
            _ if !(0.01..=16.0).contains(&emitter.pitch) => Err(Error::new("`pitch` must be from 0.01 to 16")),
            _ => Ok(()),
        }
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.settings = settings.read::<AudioSettings>()?.checked()?;
        Ok(())
    }

    fn added(&mut self, id: ObjectId, emitter: &mut Emitter, _: &mut Task<Self>) -> Result<()> {
        for path in [&emitter.sound, &emitter.impact, &emitter.breaking].into_iter().flatten() {
            self.sounds.entry(path.clone()).or_insert_with(|| (Handle::load(&*self.resources, path), 0)).1 += 1;
        }
        self.waiting.extend(emitter.autoplay.then_some(id));
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, emitter: Emitter, _: &mut Task<Self>) -> Result<()> {
        for path in [emitter.sound, emitter.impact, emitter.breaking].iter().flatten() {
            if let Some((_, uses)) = self.sounds.get_mut(path) {
                *uses -= 1;
            }
        }
        self.sounds.retain(|_, (_, uses)| *uses > 0);
        self.output.silence(Some(id));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.output.catch_up(task.time(), task.frame()?);
        let ears =
            Ears { viewpoint: task.get(ObjectId::SCENE).copied(), volume: &|group| self.settings.volume_of(group) };
        self.output.place(&ears, |id| (place_of(id, task), task.get(id).copied()));

        let mut waiting = std::mem::take(&mut self.waiting);
        for (id, _) in task.events::<StopSound>() {
            self.output.silence(Some(id));
            waiting.retain(|&other| other != id);
        }
        waiting.extend(task.events::<PlaySound>().map(|(id, _)| id));
        waiting.retain(|&id| !self.play(id, |emitter| &emitter.sound, None, task));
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
                task,
            );
        }
        self.impacts = impacts;
        for (id, broken) in task.events::<JointBroken>() {
            self.play(id, |emitter| &emitter.breaking, Some((broken.point, 1.0)), task);
        }
        Ok(())
    }

    fn stats(&self, stats: &mut Stats) {
        let (voices, dropped) = self.output.counts();
        stats.count("played", self.played);
        stats.count("voices", voices);
        stats.count("dropped", dropped);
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
        task: &Task<Self>,
    ) -> bool {
        let Some((emitter, (handle, _))) =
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
        let Emitter { volume, pitch, range, looping, .. } = *emitter;
        let own = Cue {
            source: Some(id),
            position: place_of(id, task),
            group: emitter.group.clone(),
            volume,
            pitch,
            range,
            looping,
        };
        let cue = hit.map_or(own.clone(), |(point, loudness)| {
            let (position, pitch) = (emitter.placed.then_some(point), pitch * self.rng.range(0.85..1.2));
            Cue { source: None, position, volume: volume * loudness, pitch, looping: false, ..own }
        });
        let ears =
            Ears { viewpoint: task.get(ObjectId::SCENE).copied(), volume: &|group| self.settings.volume_of(group) };
        self.output.play(self.settings.voices.get().into(), || {
            let mut voice = Voice::new(sound, cue);
            voice.place(&ears, task.get(id).copied().filter(|_| hit.is_none()));
            voice
        });
        self.played += 1;
        true
    }
}

fn place_of(id: ObjectId, task: &Task<Audio>) -> Option<DVec3> {
    task.object(id).filter(|emitter| emitter.placed).and(task.get::<Position>(id)).map(|position| position.0)
}
