//! Places voices in space and mixes them. rodio's own `Spatial` pans to the wrong side.

use std::sync::Arc;

use purlin::ObjectId;
use purlin_interfaces::glam::{DVec3, Vec2};
use purlin_interfaces::{Tone, Viewpoint};

use crate::resample::Resampler;
use crate::sound::{Reader, Sound};

/// Of a mix that goes to a file. One for a sound card has the card's.
pub(crate) const RATE: u32 = 48_000;
/// A voice looks at its sound's rate again after this many frames.
const STRETCH: usize = 128;
/// The share of the way to a new gain that each frame goes, so that a change does not click.
const GLIDE: f32 = 0.004;
/// The mix is turned down at once so as never to pass this, and comes back over about 100 ms.
const CEILING: f32 = 0.99;
const RECOVERY: f32 = 2e-4;

pub(crate) struct Ears<'a> {
    /// A sound is heard from the nearest. With none, they are at the origin and face −Z.
    pub viewpoints: &'a [Viewpoint],
    /// The volume of a group, with that of the whole.
    pub volume: &'a dyn Fn(&str) -> f32,
}

/// How a voice is to sound.
#[derive(Clone)]
pub(crate) struct Cue {
    /// The object that it moves and ends with.
    pub source: Option<ObjectId>,
    pub position: Option<DVec3>,
    pub group: Arc<str>,
    pub volume: f32,
    pub pitch: f32,
    pub range: f32,
    pub looping: bool,
}

pub(crate) struct Voice {
    /// The audio system that it belongs to, since a suspended scene keeps its own.
    pub scene: u64,
    pub cue: Cue,
    reader: Reader,
    resampler: Resampler,
    pitch: f32,
    gain: Vec2,
    wanted: Vec2,
}

impl Voice {
    pub fn new(sound: Arc<Sound>, cue: Cue) -> Self {
        let (resampler, reader) = (Resampler::new(sound.is_stereo), Reader::new(sound));
        Self { scene: 0, cue, reader, resampler, pitch: 1.0, gain: Vec2::ZERO, wanted: Vec2::ZERO }
    }

    pub fn place(&mut self, ears: &Ears<'_>, tone: Option<Tone>) {
        let (cue, tone) = (&self.cue, tone.unwrap_or(Tone { volume: 1.0, pitch: 1.0 }));
        let balance = cue.position.map_or(Vec2::ONE, |position| {
            let offsets =
                ears.viewpoints.iter().map(|eye| eye.orientation.inverse() * (position - eye.position).as_vec3());
            let offset =
                offsets.min_by(|a, b| a.length_squared().total_cmp(&b.length_squared())).unwrap_or(position.as_vec3());
            // Equal power, and never wholly in one ear.
            let angle = (0.8 * offset.x / offset.length().max(1.0) + 1.0) * std::f32::consts::FRAC_PI_4;
            Vec2::from_angle(angle) * cue.range / offset.length().max(cue.range)
        });
        self.wanted = Some(balance * cue.volume * tone.volume * (ears.volume)(&cue.group))
            .filter(|gain| gain.is_finite())
            .unwrap_or_default();
        self.pitch = (cue.pitch * tone.pitch).clamp(0.0, 16.0);
    }

    /// Adds itself to `out`, and says whether it goes on.
    fn mix(&mut self, out: &mut [[f32; 2]], rate: u32) -> bool {
        let Self { cue, reader, resampler, pitch, gain, wanted, .. } = self;
        out.chunks_mut(STRETCH).all(|out| {
            let step = f64::from(reader.rate()) / f64::from(rate) * f64::from(*pitch);
            let read = || {
                reader.next().or_else(|| {
                    cue.looping.then(|| reader.rewind())?;
                    reader.next()
                })
            };
            let mut frames = resampler.frames(step, read);
            out.iter_mut().all(|mixed| {
                let Some(frame) = frames.next() else { return false };
                let frame = if cue.position.is_some() { Vec2::splat(frame.element_sum() / 2.0) } else { frame };
                *gain += (*wanted - *gain) * GLIDE;
                *mixed = (Vec2::from(*mixed) + frame * *gain).into();
                true
            })
        })
    }
}

#[derive(Default)]
pub(crate) struct Mixer {
    pub voices: Vec<Voice>,
    pub dropped: u64,
    /// How far the mix is turned down, from 0 to 1.
    ducking: f32,
}

impl Mixer {
    /// The voice has been placed. Past the limit, the quietest makes way.
    pub fn add(&mut self, voice: Voice, limit: usize) {
        self.voices.push(Voice { gain: voice.wanted, ..voice });
        while self.voices.len() > limit {
            let loudness = |&at: &usize| self.voices[at].wanted.max_element();
            let quietest = (0..self.voices.len()).min_by(|a, b| loudness(a).total_cmp(&loudness(b)));
            quietest.map(|at| self.voices.remove(at));
            self.dropped += 1;
        }
    }

    pub fn mix(&mut self, out: &mut [[f32; 2]], rate: u32) {
        out.fill([0.0; 2]);
        self.voices.retain_mut(|voice| voice.mix(out, rate));
        for frame in out {
            let needed = 1.0 - CEILING / Vec2::from(*frame).abs().max_element().max(CEILING);
            self.ducking = (self.ducking * (1.0 - RECOVERY) - 1e-9).max(needed);
            *frame = frame.map(|sample| sample * (1.0 - self.ducking));
        }
    }
}
