//! Places voices in space and mixes them. rodio's own `Spatial` pans to the wrong side.

use std::sync::Arc;

use purlin::ObjectId;
use purlin_interfaces::Viewpoint;
use purlin_interfaces::glam::{DVec3, Vec2};

use crate::sound::Sound;

pub(crate) const RATE: u32 = 48_000;
/// Past this many, the quietest voice makes way.
const VOICES: usize = 48;
/// The share of the way to a new gain that each frame goes, so that a change does not click.
const GLIDE: f32 = 0.004;
/// Up to this level the mix is untouched; above, it is bent to stay under 1.
const KNEE: f32 = 0.8;

pub(crate) struct Ears {
    /// With none, they are at the origin and face −Z.
    pub viewpoint: Option<Viewpoint>,
    pub volume: f32,
}

pub(crate) struct Voice {
    /// The audio system that it belongs to, since a suspended scene keeps its own.
    pub scene: u64,
    /// The object that it moves and ends with.
    pub source: Option<ObjectId>,
    pub position: Option<DVec3>,
    sound: Arc<Sound>,
    volume: f32,
    range: f32,
    looping: bool,
    /// In the sound's frames.
    at: f64,
    step: f64,
    gain: Vec2,
    wanted: Vec2,
}

impl Voice {
    pub fn new(sound: Arc<Sound>, volume: f32, range: f32) -> Self {
        let (step, gain) = (f64::from(sound.rate) / f64::from(RATE), Vec2::ZERO);
        Self {
            scene: 0,
            source: None,
            position: None,
            sound,
            volume,
            range,
            looping: false,
            at: 0.0,
            step,
            gain,
            wanted: gain,
        }
    }

    pub fn hit(&mut self, point: DVec3, loudness: f32, pitch: f32) {
        (self.position, self.volume, self.step) = (Some(point), self.volume * loudness, self.step * f64::from(pitch));
    }

    pub fn attach(&mut self, source: ObjectId, position: Option<DVec3>, looping: bool) {
        (self.source, self.position, self.looping) = (Some(source), position, looping);
    }

    pub fn place(&mut self, ears: &Ears) {
        let balance = self.position.map_or(Vec2::ONE, |position| {
            let offset = ears
                .viewpoint
                .map_or(position.as_vec3(), |eye| eye.orientation.inverse() * (position - eye.position).as_vec3());
            // Equal power, and never wholly in one ear.
            let angle = (0.8 * offset.x / offset.length().max(1.0) + 1.0) * std::f32::consts::FRAC_PI_4;
            Vec2::from_angle(angle) * self.range / offset.length().max(self.range)
        });
        self.wanted = balance * self.volume * ears.volume;
    }

    /// Adds itself to `out`, and says whether it goes on.
    fn mix(&mut self, out: &mut [[f32; 2]]) -> bool {
        let frames = &self.sound.frames;
        for mixed in out {
            if self.at >= frames.len() as f64 {
                if !self.looping {
                    return false;
                }
                self.at %= frames.len() as f64;
            }
            let index = self.at as usize;
            let next = frames.get(index + 1).or(frames.first().filter(|_| self.looping)).unwrap_or(&[0.0; 2]);
            let mut sample = Vec2::from(frames[index]).lerp((*next).into(), self.at.fract() as f32);
            if self.position.is_some() {
                sample = Vec2::splat(sample.element_sum() / 2.0);
            }
            self.gain += (self.wanted - self.gain) * GLIDE;
            *mixed = (Vec2::from(*mixed) + sample * self.gain).into();
            self.at += self.step;
        }
        true
    }
}

#[derive(Default)]
pub(crate) struct Mixer {
    pub voices: Vec<Voice>,
}

impl Mixer {
    /// The voice has been placed.
    pub fn add(&mut self, voice: Voice) {
        self.voices.push(Voice { gain: voice.wanted, ..voice });
        let loudness = |&at: &usize| self.voices[at].wanted.max_element();
        if self.voices.len() > VOICES {
            let quietest = (0..self.voices.len()).min_by(|a, b| loudness(a).total_cmp(&loudness(b)));
            quietest.map(|at| self.voices.remove(at));
        }
    }

    pub fn mix(&mut self, out: &mut [[f32; 2]]) {
        out.fill([0.0; 2]);
        self.voices.retain_mut(|voice| voice.mix(out));
        for sample in out.as_flattened_mut().iter_mut().filter(|sample| sample.abs() > KNEE) {
            *sample = (KNEE + (0.99 - KNEE) * ((sample.abs() - KNEE) / (0.99 - KNEE)).tanh()).copysign(*sample);
        }
    }
}
