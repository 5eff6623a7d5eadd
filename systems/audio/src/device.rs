//! Where the mix goes: to the sound card, to a file, or nowhere.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use purlin::{Error, Frame, Module, ObjectId, Platform, Result, Time};
use purlin_interfaces::Tone;
use purlin_interfaces::glam::DVec3;

use crate::card::Card;
use crate::mixer::{Cue, Ears, Mixer, RATE, Voice};

type Shared<T> = Arc<Mutex<T>>;
type Writer = hound::WavWriter<BufWriter<File>>;

/// A WAV file, and the game time that has been mixed into it.
struct Tape {
    path: PathBuf,
    /// `None` until its scene's first frame, by when it is known that the file is no other of the run's.
    writer: Option<Result<Writer>>,
    length: Time,
}

impl Tape {
    fn writer(&mut self) -> &mut Result<Writer> {
        let format = hound::WavSpec {
            channels: 2,
            sample_rate: RATE,
            bits_per_sample: 16,
            sample_format: hound::SampleFormat::Int,
        };
        self.writer.get_or_insert_with(|| Ok(Writer::create(&self.path, format)?))
    }

    fn extend(&mut self, by: Time, mixer: &mut Mixer) {
        let frames = |time: Time| (time.secs() * f64::from(RATE)).round() as usize;
        let mut mixed = vec![[0.0; 2]; frames(self.length + by) - frames(self.length)];
        self.length += by;
        mixer.mix(&mut mixed, RATE);
        let write = |writer: &mut Writer| {
            mixed.as_flattened().iter().try_for_each(|sample| writer.write_sample((sample * 32767.0).round() as i16))
        };
        if let Some(Err(error)) = self.writer().as_mut().ok().map(write) {
            self.writer = Some(Err(error.into()));
        }
    }

    fn fault(&self, error: Error) -> Error {
        Error::cannot_write(&self.path, error)
    }
}

/// The module that owns the sound card, or the file that takes its place.
pub(crate) struct Speakers {
    mixer: Arc<Mutex<Mixer>>,
    card: Option<Card>,
    /// With a mixer of its own.
    tape: Option<(Shared<Tape>, Shared<Mixer>)>,
    scenes: u64,
}

impl Module for Speakers {
    const NAME: &str = "speakers";

    fn start(platform: &mut Platform) -> Result<Self> {
        let mixer = Arc::<Mutex<Mixer>>::default();
        let (card, warning) = platform.window().map(|_| Card::open(mixer.clone())).transpose()?.unzip();
        if let Some(warning) = warning.flatten() {
            platform.warn(warning);
        }
        Ok(Self { mixer, card, tape: None, scenes: 0 })
    }

    fn end_frame(&mut self) -> Result<()> {
        let Some(tape) = self.tape.as_ref().map(|(tape, _)| tape.lock()) else { return Ok(()) };
        if let Some(Err(error)) = &tape.writer { Err(tape.fault(error.clone())) } else { Ok(()) }
    }

    fn stop(&mut self) -> Result<()> {
        self.card.take().map_or(Ok(()), Card::close)?;
        let Some(mut tape) = self.tape.as_ref().map(|(tape, _)| tape.lock()) else { return Ok(()) };
        let flushed = tape.writer.iter_mut().flatten().try_for_each(Writer::flush);
        flushed.map_err(|error| tape.fault(error.into()))
    }
}

impl Speakers {
    /// The first `file` that is asked for takes the sound card's place for the rest of the run.
    pub fn output(&mut self, file: Option<PathBuf>) -> Output {
        // The scene that asked for this one never ran.
        self.tape.take_if(|(tape, _)| Arc::strong_count(tape) == 1 && tape.lock().writer.is_none());
        if let (Some(path), None) = (file, &self.tape) {
            self.tape = Some((Arc::new(Mutex::new(Tape { path, writer: None, length: Time::ZERO })), Arc::default()));
        }
        self.scenes += 1;
        let (tape, mixer) = self.tape.clone().unzip();
        let mixer = mixer.or_else(|| self.card.is_some().then(|| self.mixer.clone()));
        Output { mixer, tape, scene: self.scenes, time: None }
    }
}

/// One scene's way to the speakers.
pub(crate) struct Output {
    /// `None` if nobody listens, so that voices do not pile up.
    mixer: Option<Arc<Mutex<Mixer>>>,
    tape: Option<Arc<Mutex<Tape>>>,
    scene: u64,
    time: Option<Time>,
}

impl Output {
    /// Mixes the game time since the last frame into the file, if there is one. Clocks that have run before add nothing.
    pub fn catch_up(&mut self, now: Time, frame: &Frame) {
        if let (before, Some(tape), Some(mixer), false) =
            (self.time.replace(now).unwrap_or(now), &self.tape, &self.mixer, frame.is_suspended || frame.is_repeat)
        {
            tape.lock().extend((now - before).max(Time::ZERO), &mut mixer.lock());
        }
    }

    /// `voice` is called only if anybody listens.
    pub fn play(&self, limit: usize, voice: impl FnOnce() -> Voice) {
        if let Some(mixer) = &self.mixer {
            let mut voice = voice();
            voice.scene = self.scene;
            mixer.lock().add(voice, limit);
        }
    }

    pub fn place(&self, ears: &Ears<'_>, state: impl Fn(ObjectId) -> (Option<DVec3>, Option<Tone>)) {
        let Some(mixer) = &self.mixer else { return };
        for voice in mixer.lock().voices.iter_mut().filter(|voice| voice.scene == self.scene) {
            let tone;
            (voice.cue.position, tone) = voice.cue.source.map_or((voice.cue.position, None), &state);
            voice.place(ears, tone);
        }
    }

    /// The voices that sound, and those that have had to make way.
    pub fn counts(&self) -> (u64, u64) {
        self.mixer.as_ref().map(|mixer| mixer.lock()).map_or((0, 0), |mixer| (mixer.voices.len() as u64, mixer.dropped))
    }

    /// Changes how one object's voices sound.
    pub fn recue(&self, object: ObjectId, change: impl Fn(&mut Cue)) {
        if let Some(mixer) = &self.mixer {
            let is_own = |voice: &&mut Voice| voice.scene == self.scene && voice.cue.source == Some(object);
            mixer.lock().voices.iter_mut().filter(is_own).for_each(|voice| change(&mut voice.cue));
        }
    }

    /// Ends one object's voices, or with `None` all of this scene's.
    pub fn silence(&self, object: Option<ObjectId>) {
        if let Some(mixer) = &self.mixer {
            mixer
                .lock()
                .voices
                .retain(|voice| voice.scene != self.scene || (object.is_some() && voice.cue.source != object));
        }
    }
}
