//! Starting, stopping and bending sounds.

use glam::DVec3;
use purlin::prelude::*;

/// Plays an object's `sound`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlaySound;

impl Event for PlaySound {
    const NAME: &str = "play_sound";
}

/// Plays one of audio's `sounds` to its end, whatever is removed meanwhile. Send it to [the scene](ObjectId::SCENE).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SoundAt {
    /// Its key under `[systems.audio.sounds]`.
    pub name: String,
    /// Where, in the world.
    pub position: DVec3,
}

impl SoundAt {
    /// The sound `name`, at a place.
    pub fn new(name: impl Into<String>, position: DVec3) -> Self {
        Self { name: name.into(), position }
    }
}

impl Event for SoundAt {
    const NAME: &str = "audio_sound_at";
}

/// Ends all of an object's sounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StopSound;

impl Event for StopSound {
    const NAME: &str = "stop_sound";
}

/// Factors on the volume and the pitch of an object's `sound`, which it follows while it plays.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tone {
    /// From 0 to 100.
    pub volume: f32,
    /// From 0.01 to 16. At 2 it is an octave higher, and half as long.
    pub pitch: f32,
}

impl Value for Tone {
    const NAME: &str = "tone";
    const VIEW: bool = true;

    fn validate(&self) -> Result<(), &'static str> {
        if (0.0..=100.0).contains(&self.volume) && (0.01..=16.0).contains(&self.pitch) {
            Ok(())
        } else {
            Err("`volume` must be from 0 to 100, and `pitch` from 0.01 to 16")
        }
    }
}
