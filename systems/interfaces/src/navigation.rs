//! Where agents are to go, how they fare, and what stands in their way.

use glam::DVec3;
use purlin::prelude::*;

use crate::finite;

/// Where an object with `navigation` goes. Clearing it stops the object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Goal {
    /// A place in the world.
    Point(DVec3),
    /// Wherever this object is.
    Object(ObjectId),
}

impl Value for Goal {
    const NAME: &str = "navigation_goal";

    fn validate(&self) -> Result<(), &'static str> {
        finite(!matches!(self, Self::Point(point) if !point.is_finite()))
    }
}

/// How an agent fares. It follows a new [`Goal`] by a few clocks, so it says which goal it is about.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Journey {
    /// Where it is going.
    pub goal: Goal,
    /// How far it has come.
    pub progress: Progress,
}

impl Journey {
    /// A journey to `goal`.
    pub fn new(goal: Goal, progress: Progress) -> Self {
        Self { goal, progress }
    }
}

impl Value for Journey {
    const NAME: &str = "navigation_journey";
}

/// How far a [`Journey`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Progress {
    /// It is on its way.
    Moving,
    /// It is within its `reach` of the goal.
    Arrived,
    /// No way leads there, or the object that it chased is gone. It goes as near as it can, and tries again when
    /// something changes.
    NoWay,
}

/// A collider that is at rest.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Obstacle {
    /// Another shape or place gives another key.
    pub key: u64,
    /// The body that it is, or is a part of.
    pub body: ObjectId,
    pub layers: u32,
    pub bounds: [DVec3; 2],
}

/// The colliders that are at rest, as physics tells navigation of them. Characters and sensors are none.
#[doc(hidden)]
pub trait Obstacles: Send + Sync {
    /// It changes whenever one comes or goes.
    fn digest(&self) -> u64;

    fn each(&self, found: &mut dyn FnMut(Obstacle));

    /// Calls `found` with each that reaches into a box.
    fn outlines(&self, bounds: [DVec3; 2], found: &mut dyn FnMut(Outline<'_>));
}

/// The surface of an [`Obstacle`].
#[doc(hidden)]
pub struct Outline<'a> {
    pub key: u64,
    pub is_convex: bool,
    /// All of a convex one's, and of another at least those in the box that was asked about.
    pub triangles: &'a [[DVec3; 3]],
}

impl Service for dyn Obstacles {
    const NAME: &str = "physics obstacles";
    const PROVIDER: Option<&str> = Some("physics");
}
