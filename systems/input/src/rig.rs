//! An object's `camera` table.

use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Heading, Viewpoint, Viewport};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    /// It circles its target.
    Orbit,
    /// It stands at its target, which the player moves.
    Fly,
    /// It orbits, and turns with what it follows.
    Follow,
}

/// An object's `camera` table.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Rig {
    pub(crate) kind: Kind,
    /// The point looked at or, with `follow`, its offset from that object.
    pub(crate) target: DVec3,
    pub(crate) follow: Option<ObjectId>,
    /// Seconds in which it makes up most of the way to what it follows.
    pub(crate) ease: f32,
    pub(crate) distance: f32,
    pub(crate) yaw: f32,
    pub(crate) pitch: f32,
    /// Degrees a second, until the player takes over.
    pub(crate) spin: f32,
    /// Of flying, in metres a second.
    pub(crate) speed: f32,
    /// Whether it tells the simulation which way it looks.
    pub(crate) steers: bool,
    fov: f32,
    /// Its part of the picture: the left and the top edge, the width and the height.
    viewport: Option<[f32; 4]>,
    /// Whose devices turn it, and whose interface it shows.
    pub(crate) player: u8,
    /// An axis of its player's that turns it too.
    pub(crate) turn: Option<String>,
    /// Where it looks now, on its way to the target, and how far it has turned with its subject.
    #[serde(skip)]
    pub(crate) focus: Option<(DVec3, f32)>,
    /// As it last told the simulation.
    #[serde(skip)]
    pub(crate) heading: Option<Heading>,
}

impl Default for Rig {
    fn default() -> Self {
        Self {
            kind: Kind::Orbit,
            target: Default::default(),
            follow: Default::default(),
            ease: Default::default(),
            distance: 10.0,
            yaw: 30.0,
            pitch: 20.0,
            spin: Default::default(),
            speed: 10.0,
            steers: Default::default(),
            fov: 50.0,
            viewport: None,
            player: 0,
            turn: None,
            focus: None,
            heading: None,
        }
    }
}

impl Rig {
    pub(crate) fn check(&self) -> Result<()> {
        if self.distance.min(self.ease).min(self.speed) < 0.0 {
            Err(Error::new("`distance`, `ease` and `speed` cannot be below 0"))
        } else if self.kind == Kind::Follow && self.follow.is_none() {
            Err(Error::new("a camera of the kind `follow` needs an object to `follow`"))
        } else {
            self.viewpoint(self.target, 0.0).validate().and(self.part().validate()).map_err(Error::new)
        }
    }

    pub(crate) fn has_viewport(&self) -> bool {
        self.viewport.is_some()
    }

    /// Its part of the picture, which is all of it if it has no viewport.
    pub(crate) fn part(&self) -> Viewport {
        let [left, top, width, height] = self.viewport.unwrap_or([0.0, 0.0, 1.0, 1.0]);
        Viewport::new([left, top], [width, height], self.player)
    }

    /// `turn` is the heading of what it follows.
    pub(crate) fn viewpoint(&self, focus: DVec3, turn: f32) -> Viewpoint {
        Viewpoint::orbiting(
            focus,
            if self.kind == Kind::Fly { 0.0 } else { self.distance },
            self.yaw + turn,
            self.pitch,
            self.fov,
        )
    }
}
