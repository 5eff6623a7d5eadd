//! Streamed worlds: predicting what will be seen, gates, and what the caches hold.

use glam::{DVec3, Vec3, Vec4};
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

    /// The zones that one can go to straight from this one, each with the length of the way. Indoors these
    /// are only those that a designer has connected: see [`ways`](Self::ways).
    fn connections(&self, zone: u32) -> &[(u32, f32)];

    /// A zone will be seen from this distance, in so many seconds.
    fn expect_zone(&mut self, zone: u32, distance: f32, seconds: f32);

    /// Every zone will be seen as from `margin` nearer than it is to a place, in so many seconds.
    fn expect_around(&mut self, place: DVec3, margin: f32, seconds: f32);

    /// The eye will be within `margin` of a place in so many seconds, and see its visible set.
    fn expect_view(&mut self, place: DVec3, margin: f32, seconds: f32);

    /// Fills `ways` with the zones that the eye is in, and those in the rooms that it can get to through portals
    /// within `length`, closed doors included. Each comes with the length of the way, and may come more than once.
    fn ways(&self, length: f32, ways: &mut Vec<(u32, f32)>) {
        let (_, mut zones) = (length, Vec::new());
        self.zones_near(self.eye(), 0.0, &mut zones);
        *ways = zones.into_iter().map(|zone| (zone, 0.0)).collect();
    }

    /// Whether all of a zone is in rooms that are closed off from the open air.
    fn is_indoors(&self, zone: u32) -> bool {
        let _ = zone;
        false
    }

    /// How many seconds ahead it pays to ask, by the speed that the source is measured to have.
    fn lead(&self) -> f32 {
        1.5
    }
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

/// Begins a new game. Sent to the scene, it has the streamer start a scene anew, in the world as it was baked.
/// What the player had changed is left in a file beside the usual one, with `.old` after its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NewGame {
    /// The scene that it begins in. With none, that is the current one.
    pub scene: Option<String>,
}

impl NewGame {
    /// One that begins in another scene, as from a menu.
    pub fn in_scene(scene: &str) -> Self {
        Self { scene: Some(scene.into()) }
    }
}

impl Event for NewGame {
    const NAME: &str = "streamer_new_game";
}

/// Paints the textures of a world's scenery, wherever that is within a ball. Send it to the scene. It is kept
/// with the player's changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Paint {
    /// The middle of the ball, in the world.
    pub position: DVec3,
    /// From 0.001 to 100 metres.
    pub radius: f32,
    /// In linear light, and with how far it covers what is there.
    pub color: Vec4,
}

impl Paint {
    /// A round spot.
    pub fn new(position: DVec3, radius: f32, color: Vec4) -> Self {
        Self { position, radius, color }
    }
}

impl Event for Paint {
    const NAME: &str = "streamer_paint";
}

/// Pushes in the meshes of a world's scenery, wherever that is within a ball. Send it to the scene. It is kept
/// with the player's changes, and changes no collider.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dent {
    /// The middle of the ball, in the world.
    pub position: DVec3,
    /// From 0.001 to 100 metres.
    pub radius: f32,
    /// How far the surface moves at the middle. Towards the rim it moves less.
    pub push: Vec3,
}

impl Dent {
    /// A round dent.
    pub fn new(position: DVec3, radius: f32, push: Vec3) -> Self {
        Self { position, radius, push }
    }
}

impl Event for Dent {
    const NAME: &str = "streamer_dent";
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
