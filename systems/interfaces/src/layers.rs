//! Animation that is part of the simulation: what the `animator` is told to play, and what it tells gameplay.

use glam::Vec3;
use purlin::prelude::*;

/// What an object with an `animator` plays. Each layer lies over those before it.
///
/// ```
/// # use purlin_interfaces::{Layer, Layers};
/// # let (haste, swings) = (0.3, 1);
/// let legs = Layer::blend([("walk", 1.0 - haste), ("run", haste)]);
/// let arms = Layer::of("swing").masked("spine").once().take(swings);
/// let layers = Layers(vec![legs, arms]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layers(pub Vec<Layer>);

impl Value for Layers {
    const NAME: &str = "animator_layers";

    fn validate(&self) -> Result<(), &'static str> {
        let is_sound = |layer: &Layer| {
            let mut amounts = layer.clips.iter().map(|clip| clip.1).chain([layer.fade, layer.speed.abs()]);
            (0.0..=1.0).contains(&layer.weight) && amounts.all(|amount| (0.0..=1e6).contains(&amount))
        };
        if self.0.iter().all(is_sound) {
            Ok(())
        } else {
            Err(
                "a layer's `weight` must be from 0 to 1, and its clips' weights, its `fade` and the size of its `speed` from 0 to a million",
            )
        }
    }
}

/// One of some [`Layers`]. It goes on playing while its weights and its speed change. Other clips, another mask or
/// another `take` start it anew, and it fades over to that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[must_use]
pub struct Layer {
    /// Each clip's name or number, and its weight among the others. They keep step: all are the same share of their
    /// way through.
    pub clips: Vec<(String, f32)>,
    /// How much it counts against the layers under it, from 0 to 1.
    pub weight: f32,
    /// It moves only the node of this name, and those under that.
    pub mask: Option<String>,
    /// 1 is as authored, 0 pauses, and below 0 it runs backwards.
    pub speed: f32,
    /// Whether it starts over at its end. If not, the first layer stays there, and any other fades out.
    pub looping: bool,
    /// The seconds in which it fades in and out.
    pub fade: f32,
    /// Any number. Change it to play the same clips from their start again.
    pub take: u64,
}

impl Default for Layer {
    fn default() -> Self {
        Self { clips: Vec::new(), weight: 1.0, mask: None, speed: 1.0, looping: true, fade: 0.2, take: 0 }
    }
}

impl Layer {
    /// Loops one clip.
    pub fn of(clip: &str) -> Self {
        Self::blend([(clip, 1.0)])
    }

    /// Loops a blend of clips.
    pub fn blend<'a>(clips: impl IntoIterator<Item = (&'a str, f32)>) -> Self {
        Self { clips: clips.into_iter().map(|(clip, weight)| (clip.into(), weight)).collect(), ..Self::default() }
    }

    /// Sets its [`weight`](Self::weight).
    pub fn weighted(self, weight: f32) -> Self {
        Self { weight, ..self }
    }

    /// Sets its [`mask`](Self::mask).
    pub fn masked(self, node: &str) -> Self {
        Self { mask: Some(node.into()), ..self }
    }

    /// Sets its [`speed`](Self::speed).
    pub fn at_speed(self, speed: f32) -> Self {
        Self { speed, ..self }
    }

    /// Plays it once, and then sends [`ClipEnded`](crate::ClipEnded).
    pub fn once(self) -> Self {
        Self { looping: false, ..self }
    }

    /// Sets its [`fade`](Self::fade).
    pub fn fading(self, fade: f32) -> Self {
        Self { fade, ..self }
    }

    /// Sets its [`take`](Self::take).
    pub fn take(self, take: u64) -> Self {
        Self { take, ..self }
    }
}

/// An object's clip has passed one of its animator's `events`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClipEvent {
    /// The event's name.
    pub name: String,
    /// The clip, as the event names it.
    pub clip: String,
}

impl ClipEvent {
    /// The event `name` of a clip.
    pub fn new(name: impl Into<String>, clip: impl Into<String>) -> Self {
        Self { name: name.into(), clip: clip.into() }
    }
}

impl Event for ClipEvent {
    const NAME: &str = "animator_event";
}

/// How fast an object's clips would carry it over the ground, in the world and in metres a second. Post it as a
/// [`Stride`](crate::Stride), or move the [`Position`](crate::Position) at that speed, and the feet do not slide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RootMotion(pub Vec3);

impl Value for RootMotion {
    const NAME: &str = "animator_root_motion";
}
