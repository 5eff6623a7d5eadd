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
use purlin_interfaces::plumbing::Echoes;
use purlin_interfaces::{
    Handle, Impact, JointBroken, PlaySound, Position, Resources, SoundAt, StopSound, Tone, Viewpoint, Viewport,
};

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

impl Emitter {
    fn check(&self) -> Result<()> {
        match self {
            Self { sound: None, autoplay: true, .. } => Err(Error::new("`autoplay` needs a `sound`")),
            _ if self.volume < 0.0 || self.range <= 0.0 => {
                Err(Error::new("`volume` cannot be below 0, and `range` must be above 0"))
            }
            _ if !(0.01..=16.0).contains(&self.pitch) => Err(Error::new("`pitch` must be from 0.01 to 16")),
            _ => Ok(()),
        }
    }

    fn files(&self) -> impl Iterator<Item = &AssetPath> {
        [&self.sound, &self.impact, &self.breaking].into_iter().flatten()
    }

    /// Its sound, played once at a place that no object holds.
    fn cue_at(&self, place: DVec3) -> Cue {
        let Self { volume, pitch, range, .. } = *self;
        let (position, group) = (self.placed.then_some(place), self.group.clone());
        Cue { source: None, position, group, volume, pitch, range, looping: false }
    }
}

#[derive(Deserialize)]
#[serde(default)]
struct AudioSettings {
    volume: f32,
    /// The volume of each group that is not at 1.
    groups: BTreeMap<String, f32>,
    /// What a [`SoundAt`] can name.
    sounds: BTreeMap<String, Emitter>,
    voices: std::num::NonZeroU16,
    /// A WAV file to mix to, in step with the clock.
    output: Option<PathBuf>,
}

impl Default for AudioSettings {
    fn default() -> Self {
        Self {
            volume: 1.0,
            groups: BTreeMap::new(),
            sounds: BTreeMap::new(),
            voices: std::num::NonZeroU16::MIN.saturating_add(47),
            output: None,
        }
    }
}

impl AudioSettings {
    fn checked(self) -> Result<Self> {
        for (name, emitter) in &self.sounds {
            let is_plain =
                emitter.sound.is_some() && emitter.files().count() == 1 && !emitter.looping && !emitter.autoplay;
            let rule = "it needs a `sound`, and has no `impact`, `breaking`, `looping` or `autoplay`";
            let checked = if is_plain { emitter.check() } else { Err(Error::new(rule)) };
            checked.map_err(|error| error.context(format!("bad `sounds.{name}`")))?;
        }
        let is_sound = self.groups.values().chain([&self.volume]).all(|volume| (0.0..=100.0).contains(volume));
        if is_sound { Ok(self) } else { Err(Error::new("a volume must be from 0 to 100")) }
    }

    fn volume_of(&self, group: &str) -> f32 {
        self.volume * self.groups.get(group).unwrap_or(&1.0)
    }
}

/// The sounds that are in use.
struct Shelf {
    resources: Arc<dyn Resources>,
    /// With the number of uses of each.
    held: HashMap<AssetPath, (Handle<Sound>, usize)>,
}

impl Shelf {
    fn hold(&mut self, emitter: &Emitter) {
        for path in emitter.files() {
            self.held.entry(path.clone()).or_insert_with(|| (Handle::load(&*self.resources, path), 0)).1 += 1;
        }
    }

    fn release(&mut self, emitter: &Emitter) {
        for path in emitter.files() {
            self.held.entry(path.clone()).and_modify(|(_, uses)| *uses -= 1);
        }
        self.held.retain(|_, (_, uses)| *uses > 0);
    }
}

/// The `audio` system.
pub struct Audio {
    settings: AudioSettings,
    output: Output,
    sounds: Shelf,
    listeners: Vec<Viewpoint>,
    /// Objects whose sounds start as soon as they have loaded.
    waiting: Vec<ObjectId>,
    impacts: Vec<(ObjectId, Impact)>,
    echoes: Echoes,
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
            .reads::<Viewport>()
            .reads::<Tone>()
            .receives_all::<SoundAt>()
            .receives::<StopSound>()
            .receives::<PlaySound>()
            .receives::<Impact>()
            .receives::<JointBroken>();
        let settings = setup.settings::<AudioSettings>()?.checked()?;
        let platform = setup.platform();
        let mut sounds = Shelf { resources: platform.module::<Sounds>()?.resources.clone(), held: HashMap::new() };
        settings.sounds.values().for_each(|emitter| sounds.hold(emitter));
        let file = settings.output.clone().filter(|_| !platform.is_checking());
        file.iter().for_each(|path| platform.writes("the sound", path));
        let output = platform.module::<Speakers>()?.output(file);
        Ok(Self {
            settings,
            output,
            sounds,
            listeners: Vec::new(),
            waiting: Vec::new(),
            impacts: Vec::new(),
            echoes: Echoes::default(),
            rng: Rng::new(0),
            played: 0,
        })
    }

    fn first_values(emitter: &Emitter, _: &mut FirstValues) -> Result<()> {
        emitter.check()
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        let settings = settings.read::<AudioSettings>()?.checked()?;
        if settings.output != self.settings.output {
            return Err(Error::new("`output` is fixed when the scene starts"));
        }
        let old = std::mem::replace(&mut self.settings, settings);
        self.settings.sounds.values().for_each(|emitter| self.sounds.hold(emitter));
        old.sounds.values().for_each(|emitter| self.sounds.release(emitter));
        Ok(())
    }

    fn added(&mut self, id: ObjectId, emitter: &mut Emitter, _: &mut Task<Self>) -> Result<()> {
        self.sounds.hold(emitter);
        self.waiting.extend(emitter.autoplay.then_some(id));
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, emitter: Emitter, _: &mut Task<Self>) -> Result<()> {
        self.sounds.release(&emitter);
        self.output.silence(Some(id));
        Ok(())
    }

    /// What it is playing goes on, unless that is no longer its sound.
    fn amended(&mut self, id: ObjectId, old: Emitter, new: &mut Emitter, _: &mut Task<Self>) -> Result<()> {
        self.sounds.hold(new);
        self.sounds.release(&old);
        if new.sound != old.sound {
            self.output.silence(Some(id));
        }
        let is_starting = new.autoplay && (!old.autoplay || new.sound != old.sound) && !self.waiting.contains(&id);
        self.waiting.extend(is_starting.then_some(id));
        let Cue { volume, pitch, range, group, .. } = new.cue_at(DVec3::ZERO);
        let looping = new.looping;
        self.output.recue(id, |cue| *cue = Cue { volume, pitch, range, looping, group: group.clone(), ..cue.clone() });
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.output.catch_up(task.time(), task.frame()?);
        self.listeners.clear();
        self.listeners.extend(Viewport::all(task).into_iter().map(|(_, eye)| eye));
        let ears = Ears { viewpoints: &self.listeners, volume: &|group| self.settings.volume_of(group) };
        self.output.place(&ears, |id| (place_of(id, task), task.get(id).copied()));

        let now = task.frame()?.real_time;
        self.echoes.expect(task.cancelled::<PlaySound>().map(|(id, _)| (PlaySound::NAME, id)), now);
        self.echoes.expect(task.cancelled::<Impact>().map(|(id, impact)| (id, impact.other)), now);
        self.echoes.expect(task.cancelled::<JointBroken>().map(|(id, _)| (JointBroken::NAME, id)), now);
        self.echoes.expect(task.cancelled::<SoundAt>().map(|(_, sound)| &sound.name), now);

        let mut waiting = std::mem::take(&mut self.waiting);
        for (id, _) in task.events::<StopSound>() {
            self.output.silence(Some(id));
            waiting.retain(|&other| other != id);
        }
        waiting.extend(
            task.events::<PlaySound>().map(|(id, _)| id).filter(|&id| !self.echoes.swallow((PlaySound::NAME, id))),
        );
        // All else has been heard. A loop goes on for as long as its object is there.
        let is_repeat = task.frame()?.is_repeat;
        if is_repeat {
            waiting.retain(|&id| task.object(id).is_some_and(|emitter| emitter.looping));
            waiting.iter().for_each(|&id| self.output.silence(Some(id)));
        }
        waiting.retain(|&id| !self.play(id, |emitter| &emitter.sound, None, task));
        self.waiting = waiting;
        if is_repeat {
            return Ok(());
        }

        let sounds_on_impact = |id| task.object(id).is_some_and(|emitter: &Emitter| emitter.impact.is_some());
        let mut impacts = std::mem::take(&mut self.impacts);
        // Both bodies are told of an impact, and one sound is enough.
        let heard = task
            .events::<Impact>()
            .filter(|(id, impact)| !self.echoes.swallow((*id, impact.other)))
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
            if !self.echoes.swallow((JointBroken::NAME, id)) {
                self.play(id, |emitter| &emitter.breaking, Some((broken.point, 1.0)), task);
            }
        }
        for (_, SoundAt { name, position, .. }) in task.events::<SoundAt>() {
            match self.settings.sounds.get(name).map(|emitter| (emitter.sound.clone(), emitter.cue_at(*position))) {
                Some(_) if self.echoes.swallow(name) => {}
                Some((path, cue)) => _ = self.start_voice(path.as_ref(), cue, task),
                None => task.warn(format!("no sound is called `{name}`; add it to `[systems.audio.sounds]`")),
            }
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
        let Some(emitter) = task.object(id).filter(|emitter| which(emitter).is_some()) else { return true };
        let own = emitter.cue_at(hit.map_or(DVec3::ZERO, |(point, _)| point));
        let cue = match hit {
            Some((_, loudness)) => {
                Cue { volume: own.volume * loudness, pitch: own.pitch * self.rng.range(0.85..1.2), ..own }
            }
            None => Cue { source: Some(id), position: place_of(id, task), looping: emitter.looping, ..own },
        };
        self.start_voice(which(emitter).as_ref(), cue, task)
    }

    /// Returns `false` if the sound is still on its way.
    fn start_voice(&mut self, path: Option<&AssetPath>, cue: Cue, task: &Task<Self>) -> bool {
        let Some((handle, _)) = path.and_then(|path| self.sounds.held.get(path)) else { return true };
        let sound = match handle.get(task) {
            Ok(Some(sound)) => sound,
            Ok(None) => return false,
            Err(error) => {
                task.warn(error);
                return true;
            }
        };
        let ears = Ears { viewpoints: &self.listeners, volume: &|group| self.settings.volume_of(group) };
        self.output.play(self.settings.voices.get().into(), || {
            let tone = cue.source.and_then(|id| task.get(id).copied());
            let mut voice = Voice::new(sound, cue);
            voice.place(&ears, tone);
            voice
        });
        self.played += 1;
        true
    }
}

fn place_of(id: ObjectId, task: &Task<Audio>) -> Option<DVec3> {
    task.object(id).filter(|emitter| emitter.placed).and(task.get::<Position>(id)).map(|position| position.0)
}
