//! Questions that physics answers.

use glam::{DVec3, Quat, Vec3};
use purlin::TaskManager;
use purlin::prelude::*;

/// A solid to ask with, about its middle.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Probe {
    /// Of this radius.
    Ball(f32),
    /// Of this full extent, turned so.
    Cuboid(Vec3, Quat),
    /// Upright, of this radius and this full height.
    Capsule(f32, f32),
}

/// Which bodies a query heeds. By default that is all but sensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// A bit for each layer.
    pub layers: u32,
    /// A body to pass through, such as the asker's own.
    pub except: Option<ObjectId>,
    /// Whether sensors count.
    pub sensors: bool,
}

impl Default for Filter {
    fn default() -> Self {
        Self { layers: u32::MAX, except: None, sensors: false }
    }
}

impl Filter {
    /// Leaves one body out.
    #[must_use]
    pub fn except(self, body: ObjectId) -> Self {
        Self { except: Some(body), ..self }
    }

    /// Only bodies in one of these layers, which are numbered from 0 to 31.
    #[must_use]
    pub fn in_layers(self, layers: &[u8]) -> Self {
        Self { layers: layers.iter().fold(0, |bits, &layer| bits | 1_u32.unbounded_shl(layer.into())), ..self }
    }
}

/// A point on a body's surface.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// The body.
    pub object: ObjectId,
    /// In the world.
    pub point: DVec3,
    /// Out of the body, of length 1.
    pub normal: Vec3,
    /// How far the ray or the probe went. For a closest point it is below 0 from inside the body.
    pub distance: f32,
}

/// A snapshot of all bodies, as of the last step of physics.
pub trait Bodies: Send + Sync {
    /// The first body on the way from `from` to `from + way`.
    fn cast_ray(&self, from: DVec3, way: Vec3, filter: Filter) -> Option<Hit>;

    /// The first body that a solid meets on that way.
    fn cast_shape(&self, probe: Probe, from: DVec3, way: Vec3, filter: Filter) -> Option<Hit>;

    /// Calls `found` with each body that a solid overlaps, in an order that is the same in every run.
    fn overlap(&self, probe: Probe, at: DVec3, filter: Filter, found: &mut dyn FnMut(ObjectId));

    /// The nearest point on the surface of any body that comes within `reach`.
    fn closest_point(&self, to: DVec3, reach: f32, filter: Filter) -> Option<Hit>;
}

impl dyn Bodies {
    /// Fills `found` with the bodies that each of many solids overlaps, in parallel.
    pub fn overlaps(
        &self,
        tasks: &TaskManager,
        probes: &[(Probe, DVec3)],
        filter: Filter,
        found: &mut Vec<Vec<ObjectId>>,
    ) {
        found.resize_with(probes.len(), Vec::new);
        tasks.for_each(found, |at, found| {
            found.clear();
            self.overlap(probes[at].0, probes[at].1, filter, &mut |body| found.push(body));
        });
    }

    /// Fills `hits` with the closest point to each of many, in parallel.
    pub fn closest_points(
        &self,
        tasks: &TaskManager,
        points: &[DVec3],
        reach: f32,
        filter: Filter,
        hits: &mut Vec<Option<Hit>>,
    ) {
        hits.resize(points.len(), None);
        tasks.for_each(hits, |at, hit| *hit = self.closest_point(points[at], reach, filter));
    }
}

impl Service for dyn Bodies {
    const NAME: &str = "bodies";
    const PROVIDER: Option<&str> = Some("physics");
}
