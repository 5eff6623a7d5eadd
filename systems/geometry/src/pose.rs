//! A place, a turn and a scale together.

use purlin::{ObjectId, Task};
use purlin_interfaces::glam::{DVec3, Quat, Vec3};
use purlin_interfaces::{LocalOrientation, LocalPosition, LocalScale, Orientation, Position, Scale};

#[derive(Clone, Copy)]
pub(crate) struct Pose {
    pub position: DVec3,
    pub orientation: Quat,
    pub scale: Vec3,
}

impl Pose {
    pub fn world<S>(id: ObjectId, task: &Task<S>) -> Self {
        Self {
            position: task.get::<Position>(id).map_or(DVec3::ZERO, |value| value.0),
            orientation: task.get::<Orientation>(id).map_or(Quat::IDENTITY, |value| value.0),
            scale: task.get::<Scale>(id).map_or(Vec3::ONE, |value| value.0),
        }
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
