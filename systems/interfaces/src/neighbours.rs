//! Which objects are near a place.

use glam::DVec3;
use purlin::prelude::*;

/// An object that [`Neighbours`] has found.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Neighbour {
    /// Which.
    pub object: ObjectId,
    /// Where it is.
    pub position: DVec3,
    /// From the place that was asked about.
    pub distance: f64,
}

impl Neighbour {
    /// For whoever offers [`Neighbours`].
    pub fn new(object: ObjectId, position: DVec3, distance: f64) -> Self {
        Self { object, position, distance }
    }
}

/// A snapshot of where every object with a [`Position`](crate::Position) is, as of the last clock's end. One that is
/// new is in it a clock after it exists, and one that was removed stays in it for that long.
///
/// Answers come nearest first, and of two that are equally near the lower id comes first.
pub trait Neighbours: Send + Sync {
    /// The nearest `count` within `radius` of those that `is_wanted`. The radius may be infinite, but bounds the search.
    fn nearest(&self, to: DVec3, count: usize, radius: f64, is_wanted: &dyn Fn(ObjectId) -> bool) -> Vec<Neighbour>;

    /// All within `radius`.
    fn within(&self, of: DVec3, radius: f64) -> Vec<Neighbour> {
        self.nearest(of, usize::MAX, radius, &|_| true)
    }
}

impl Service for dyn Neighbours {
    const NAME: &str = "neighbours by position";
    const PROVIDER: Option<&str> = Some("neighbours");
}
