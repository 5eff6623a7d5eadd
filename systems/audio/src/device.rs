//! Where the mix goes: to the sound card, to a file, or nowhere.

use std::fs::File;
use std::io::BufWriter;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::Sender;
use parking_lot::Mutex;
use purlin::{Error, Frame, Module, ObjectId, Platform, Result, Time};
use purlin_interfaces::glam::DVec3;

use crate::mixer::{Ears, Mixer, RATE, Voice};

/// Frames mixed at a time: about 5 ms.
const BLOCK: usize = 256;

/// The mix as a stream that the sound card's thread pulls, so it goes on while frames stall.
struct Feed {
    mixer: Arc<Mutex<Mixer>>,
    block: [[f32; 2]; BLOCK],
    at: usize,
}

impl Iterator for Feed {
    type Item = f32;

    fn next(&mut self) -> Option<f32> {
        if self.at == 0 {
            self.mixer.lock().mix(&mut self.block);
        }
        let sample = self.block.as_flattened()[self.at];
        self.at = (self.at + 1) % (2 * BLOCK);
        Some(sample)
    }
}

impl rodio::Source for Feed {
    fn current_span_len(&self) -> Option<usize> {
        None
    }

    fn channels(&self) -> rodio::ChannelCount {
        const { NonZero::new(2).unwrap() }
    }

    fn sample_rate(&self) -> rodio::SampleRate {
        const { NonZero::new(RATE).unwrap() }
    }

    fn total_duration(&self) -> Option<std::time::Duration> {
        None
    }
}

/// The sound card, held open by a thread of its own, since on some systems a stream must stay on the
/// thread that opened it.
struct Card {
    close: Sender<()>,
    thread: JoinHandle<()>,
}

impl Card {
    fn open(mixer: Arc<Mutex<Mixer>>) -> Result<Self> {
        let ((close, closed), (report, opened)) = (crossbeam_channel::bounded(0), crossbeam_channel::bounded(1));
        let thread = std::thread::Builder::new().name("sound card".into()).spawn(move || {
            // ALSA would write a page to standard error about each device that it cannot open.
            #[cfg(target_os = "linux")]
            let _quiet = alsa::Output::local_error_handler();
            let once = Arc::new(std::sync::Once::new());
            let on_error = move |error| once.call_once(|| tracing::warn!("the sound card reports: {error}"));
            let sink = rodio::DeviceSinkBuilder::from_default_device()
                .and_then(|builder| builder.with_error_callback(on_error).open_sink_or_fallback());
            let _ = report.send(sink.as_ref().map(drop).map_err(Error::from));
            if let Ok(mut sink) = sink {
                sink.log_on_drop(false);
                sink.mixer().add(Feed { mixer, block: [[0.0; 2]; BLOCK], at: 0 });
                let _ = closed.recv();
            }
        })?;
        let card = Self { close, thread };
        match opened.recv()? {
            Ok(()) => Ok(card),
            Err(error) => card.close().and(Err(error)),
        }
    }

    fn close(self) -> Result<()> {
        drop(self.close);
        self.thread.join().map_err(|_| Error::new("the sound card's thread panicked"))
    }
}

/// A WAV file, and the game time that has been mixed into it.
struct Tape {
    path: PathBuf,
    writer: Result<hound::WavWriter<BufWriter<File>>>,
    length: Time,
}

impl Tape {
    fn create(path: PathBuf) -> Self {
        let format = hound::WavSpec {
            channels: 2,
            sample_rate: RATE,
            bits_per_sample: 16,
            sample_format: hound::SampleFormat::Int,
        };
        Self { writer: hound::WavWriter::create(&path, format).map_err(Error::from), path, length: Time::ZERO }
    }

    fn extend(&mut self, by: Time, mixer: &mut Mixer) {
        let frames = |time: Time| (time.secs() * f64::from(RATE)).round() as usize;
        let mut mixed = vec![[0.0; 2]; frames(self.length + by) - frames(self.length)];
        self.length += by;
        mixer.mix(&mut mixed);
        let write = |writer: &mut hound::WavWriter<_>| {
            mixed.as_flattened().iter().try_for_each(|sample| writer.write_sample((sample * 32767.0).round() as i16))
        };
        if let Some(Err(error)) = self.writer.as_mut().ok().map(write) {
            self.writer = Err(error.into());
        }
    }

    fn fault(&self, error: Error) -> Error {
        error.context(format!("cannot write {}", self.path.display()))
    }
}

/// The module that owns the sound card, or the file that takes its place.
pub(crate) struct Speakers {
    mixer: Arc<Mutex<Mixer>>,
    card: Option<Card>,
    tape: Option<Arc<Mutex<Tape>>>,
    scenes: u64,
}

impl Module for Speakers {
    const NAME: &str = "speakers";

    fn start(platform: &mut Platform) -> Result<Self> {
        let mixer = Arc::<Mutex<Mixer>>::default();
        let card = platform.window().map(|_| Card::open(mixer.clone())).transpose().unwrap_or_else(|error| {
            platform.warn(format!("no sound card, so this run is silent ({error})"));
            None
        });
        Ok(Self { mixer, card, tape: None, scenes: 0 })
    }

    fn end_frame(&mut self) -> Result<()> {
        let Some(tape) = self.tape.as_ref().map(|tape| tape.lock()) else { return Ok(()) };
        tape.writer.as_ref().map(drop).map_err(|error| tape.fault(error.clone()))
    }

    fn stop(&mut self) -> Result<()> {
        self.card.take().map_or(Ok(()), Card::close)?;
        let Some(mut tape) = self.tape.as_ref().map(|tape| tape.lock()) else { return Ok(()) };
        let flushed = tape.writer.as_mut().map_or(Ok(()), hound::WavWriter::flush);
        flushed.map_err(|error| tape.fault(error.into()))
    }
}

impl Speakers {
    /// The first `file` that is asked for takes the sound card's place for the rest of the run.
    pub fn output(&mut self, file: Option<PathBuf>) -> Output {
        if let (Some(path), None) = (file, &self.tape) {
            self.tape = Some(Arc::new(Mutex::new(Tape::create(path))));
            self.mixer = Arc::default();
        }
        self.scenes += 1;
        let mixer = (self.card.is_some() || self.tape.is_some()).then(|| self.mixer.clone());
        Output { mixer, tape: self.tape.clone(), scene: self.scenes, time: None }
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
    /// Mixes the game time since the last frame into the file, if there is one.
    pub fn catch_up(&mut self, now: Time, frame: &Frame) {
        if let (Some(before), Some(tape), Some(mixer), false) =
            (self.time.replace(now), &self.tape, &self.mixer, frame.is_suspended)
        {
            tape.lock().extend(now - before, &mut mixer.lock());
        }
    }

    pub fn play(&self, mut voice: Voice, ears: &Ears) {
        voice.scene = self.scene;
        voice.place(ears);
        if let Some(mixer) = &self.mixer {
            mixer.lock().add(voice);
        }
    }

    pub fn place(&self, ears: &Ears, position: impl Fn(ObjectId) -> Option<DVec3>) {
        let Some(mixer) = &self.mixer else { return };
        for voice in mixer.lock().voices.iter_mut().filter(|voice| voice.scene == self.scene) {
            voice.position = voice.source.map_or(voice.position, &position);
            voice.place(ears);
        }
    }

    /// Ends one object's voices, or with `None` all of this scene's.
    pub fn silence(&self, object: Option<ObjectId>) {
        if let Some(mixer) = &self.mixer {
            mixer
                .lock()
                .voices
                .retain(|voice| voice.scene != self.scene || (object.is_some() && voice.source != object));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sound::Sound;

    #[test]
    fn d3_sound_goes_on_for_three_seconds_without_a_frame() {
        let mixer = Arc::<Mutex<Mixer>>::default();
        let output = Output { mixer: Some(mixer.clone()), tape: None, scene: 1, time: None };
        let mut voice = Voice::new(Arc::new(Sound { frames: vec![[0.25, -0.5]; 100], rate: 8000 }), 1.0, 1.0);
        voice.attach(ObjectId::SCENE, None, true);
        output.play(voice, &Ears { viewpoint: None, volume: 1.0 });
        let feed = Feed { mixer, block: [[0.0; 2]; BLOCK], at: 0 };
        let pulled: Vec<f32> = feed.take(3 * 2 * RATE as usize).collect();
        assert!(pulled.chunks(2).all(|frame| (frame[0] - 0.25).abs() + (frame[1] + 0.5).abs() < 1e-6));
    }
}
