//! Streamed worlds: predicting what will be seen, gates, and what the caches hold.

use glam::{DVec3, Vec3};
use purlin::prelude::*;

use crate::{Tier, finite};

/// Says what will be seen soon, so that the streamer can load it ahead. What can be seen now is
/// loaded without anyone's asking. See [`Resources::add_predictor`](crate::Resources::add_predictor).
pub trait Predictor: Send {
    /// Called whenever the eye has moved on. Of several wishes for a zone, the keenest counts.
    fn predict(&mut self, outlook: &mut dyn Outlook);
}

/// What a [`Predictor`] knows of the world, and where it puts its wishes. Zones are numbered from 0.
pub trait Outlook {
    /// Where the eye is.
    fn eye(&self) -> DVec3;

    /// How fast it moves.
    fn velocity(&self) -> Vec3;

    /// The distance up to which zones have full detail, and that up to which they are seen at all.
    fn ranges(&self) -> [f32; 2];

    /// The distance from a place to the nearest point of a zone.
    fn distance(&self, place: DVec3, zone: u32) -> f32;

    /// Fills `zones` with those that come within `radius` of a place.
    fn zones_near(&self, place: DVec3, radius: f32, zones: &mut Vec<u32>);

    /// The zones that one can go to straight from this one, each with the length of the way.
    fn connections(&self, zone: u32) -> &[(u32, f32)];

    /// A zone will be seen from this distance, in so many seconds.
    fn expect_zone(&mut self, zone: u32, distance: f32, seconds: f32);

    /// Every zone will be seen as from `margin` nearer than it is to a place, in so many seconds.
    fn expect_around(&mut self, place: DVec3, margin: f32, seconds: f32);

    /// The eye will be within `margin` of a place in so many seconds, and see its visible set.
    fn expect_view(&mut self, place: DVec3, margin: f32, seconds: f32);
}

/// Asks the streamer to bring in all that is seen and touched at a place: the far side of a door or
/// a lift, or the end of a teleport. Post it on any object, and clear it when it has served.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate(pub DVec3);

impl Value for Gate {
    const NAME: &str = "gate";

    fn validate(&self) -> Result<(), &'static str> {
        finite(self.0.is_finite())
    }
}

/// The streamer's answer to a [`Gate`], on the same object: this place is in. It stays in, and this
/// stays, until the gate is cleared or moved.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrived(pub DVec3);

impl Value for Arrived {
    const NAME: &str = "arrived";
}

/// What the caches hold of the world around the eye, for a minimap.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Holdings {
    /// Everything that is held, the coarsest first.
    pub areas: Vec<Holding>,
}

/// One level of detail of one area, in the nearest tier that has it.
#[derive(Clone, Copy, Debug)]
pub struct Holding {
    /// The corners of the box around it.
    pub bounds: [DVec3; 2],
    /// 0 for full detail, 1 for reduced, and 2 for a proxy.
    pub level: u8,
    /// Where it is.
    pub tier: Tier,
}

impl Service for Holdings {
    const NAME: &str = "holdings";
    const PROVIDER: Option<&str> = Some("streamer");
}
