//! Clips, the wish to play one, and the poses that come of it.

use std::sync::Arc;

use glam::Affine3A;
use purlin::prelude::*;

/// One animation of a [`Model`](crate::Model).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Clip {
    /// It may be empty.
    pub name: String,
    /// The time of its last key.
    pub seconds: f32,
    /// What it moves.
    pub tracks: Vec<Track>,
}

/// The keys of one property in a [`Clip`].
#[derive(Clone, Debug)]
pub struct Track {
    /// What they set.
    pub target: Target,
    /// What lies between them.
    pub interpolation: Interpolation,
    /// Their times in seconds, rising. There is at least one.
    pub times: Vec<f32>,
    /// The same count of numbers for each key. A cubic key has its tangent in, its value and its
    /// tangent out.
    pub values: Vec<f32>,
}

/// What a [`Track`] sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// That of a node.
    Position(usize),
    /// That of a node.
    Orientation(usize),
    /// That of a node.
    Scale(usize),
    /// The model's morph weights, from this one on.
    Weights(usize),
}

/// What lies between the keys of a [`Track`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// The earlier key.
    Step,
    /// A straight line, or for an orientation the shortest arc.
    Linear,
    /// A Hermite spline.
    Cubic,
}

/// What an object should play. Posting another `clip` fades over to that one from its start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Playback {
    /// A clip's name, or its number from 0. With none, the model is at rest.
    pub clip: Option<String>,
    /// 1 is as authored, 0 pauses, and below 0 it runs backwards.
    pub speed: f32,
    /// Whether it starts over at its end, or stays there.
    pub looping: bool,
    /// The seconds that it takes to fade over from the last clip.
    pub fade: f32,
}

impl Default for Playback {
    fn default() -> Self {
        Self { clip: None, speed: 1.0, looping: true, fade: 0.2 }
    }
}

impl Playback {
    /// Loops a clip as it was authored.
    pub fn of(clip: &str) -> Self {
        Self { clip: Some(clip.into()), ..Self::default() }
    }

    /// Sets its speed.
    #[must_use]
    pub fn at_speed(self, speed: f32) -> Self {
        Self { speed, ..self }
    }

    /// Plays it once, and then sends [`ClipEnded`].
    #[must_use]
    pub fn once(self) -> Self {
        Self { looping: false, ..self }
    }
}

impl Value for Playback {
    const NAME: &str = "playback";

    fn validate(&self) -> Result<(), &'static str> {
        if self.speed.abs() <= 1e6 && (0.0..=1e6).contains(&self.fade) {
            Ok(())
        } else {
            Err("`speed` must be within a million either way, and `fade` from 0 to a million")
        }
    }
}

/// An object's clip, which does not loop, has reached its end, or backwards its start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClipEnded(pub String);

impl Event for ClipEnded {
    const NAME: &str = "clip_ended";
}

/// Where the moving parts of a [`Model`](crate::Model) are, in its space.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Joints {
    /// One for each node, and then one for each joint of each skin.
    pub transforms: Vec<Affine3A>,
    /// One for each of the model's morph weights.
    pub weights: Vec<f32>,
}

/// How an object's model is drawn. Objects may share one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pose(pub Arc<Joints>);

impl Value for Pose {
    const NAME: &str = "pose";
    const VIEW: bool = true;
}

/// The model that an object is drawn as. Graphics gives it, for others to read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Depicts(pub AssetPath);

impl Value for Depicts {
    const NAME: &str = "depicts";
    const VIEW: bool = true;
}
