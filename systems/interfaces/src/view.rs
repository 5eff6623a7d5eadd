//! The eye.

use glam::{DVec3, Quat, Vec2, Vec3};
use purlin::prelude::*;

use crate::finite;

/// Where the picture is seen and the sound is heard from. It is a view value of
/// [the scene](ObjectId::SCENE).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Viewpoint {
    /// The eye.
    pub position: DVec3,
    /// Turns −Z into the direction of view.
    pub orientation: Quat,
    /// The vertical field of view, in degrees.
    pub fov: f32,
}

impl Viewpoint {
    /// An eye at `position`, with a vertical field of view in degrees.
    pub fn new(position: DVec3, orientation: Quat, fov: f32) -> Self {
        Self { position, orientation, fov }
    }

    /// An eye that looks at `target` from `distance` away. `yaw` turns it about Y from the +Z side
    /// and `pitch` raises it, both in degrees.
    pub fn orbiting(target: DVec3, distance: f32, yaw: f32, pitch: f32, fov: f32) -> Self {
        let orientation = Quat::from_rotation_y(yaw.to_radians()) * Quat::from_rotation_x(-pitch.to_radians());
        Self::new(target + (orientation * Vec3::Z * distance).as_dvec3(), orientation, fov)
    }

    /// The direction, of length 1, that is seen at a pixel of a picture of `size`.
    pub fn direction_at(&self, pixel: Vec2, size: [u32; 2]) -> Vec3 {
        let size = Vec2::new(size[0] as f32, size[1] as f32).max(Vec2::ONE);
        let offset = (pixel * 2.0 - size) / size.y * (self.fov.to_radians() / 2.0).tan();
        self.orientation * Vec3::new(offset.x, -offset.y, -1.0).normalize()
    }
}

impl Value for Viewpoint {
    const NAME: &str = "viewpoint";
    const VIEW: bool = true;

    fn validate(&self) -> Result<(), &'static str> {
        finite(self.position.is_finite())?;
        crate::Orientation(self.orientation).validate()?;
        if (0.1..=179.0).contains(&self.fov) {
            Ok(())
        } else {
            Err("the field of view is not between 0.1 and 179 degrees")
        }
    }
}
