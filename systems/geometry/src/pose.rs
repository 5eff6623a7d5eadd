//! A place, a turn and a scale together.

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Quat, Vec3};
use purlin_interfaces::{LocalOrientation, LocalPosition, LocalScale, Orientation, Position, Scale};

pub(crate) type Placed<'a> = (Option<&'a Position>, Option<&'a Orientation>, Option<&'a Scale>);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Pose {
    pub position: DVec3,
    pub orientation: Quat,
    pub scale: Vec3,
}

impl Pose {
    pub const IDENTITY: Self = Self { position: DVec3::ZERO, orientation: Quat::IDENTITY, scale: Vec3::ONE };

    pub fn of((position, orientation, scale): Placed<'_>) -> Self {
        Self {
            position: position.map_or(DVec3::ZERO, |value| value.0),
            orientation: orientation.map_or(Quat::IDENTITY, |value| value.0),
            scale: scale.map_or(Vec3::ONE, |value| value.0),
        }
    }

    pub fn world<S>(id: ObjectId, task: &Task<S>) -> Self {
        Self::of((task.get(id), task.get(id), task.get(id)))
    }

    pub fn local<S>(id: ObjectId, task: &Task<S>) -> Self {
        Self {
            position: task.get::<LocalPosition>(id).map_or(DVec3::ZERO, |value| value.0),
            orientation: task.get::<LocalOrientation>(id).map_or(Quat::IDENTITY, |value| value.0),
            scale: task.get::<LocalScale>(id).map_or(Vec3::ONE, |value| value.0),
        }
    }

    /// Where a child of this is. Scales multiply axis by axis, so a child is never sheared.
    pub fn then(self, child: Self) -> Self {
        Self {
            position: self.position
                + self.orientation.as_dquat().normalize() * (self.scale.as_dvec3() * child.position),
            orientation: (self.orientation * child.orientation).normalize(),
            scale: self.scale * child.scale,
        }
    }
}
