//! The eye.

use glam::{DVec3, Quat, Vec2, Vec3};
use purlin::math;
use purlin::prelude::*;

use crate::finite;

/// Where the picture is seen and the sound is heard from. It is a view value of
/// [the scene](ObjectId::SCENE), and on a split screen also of each object with a [`Viewport`].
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
        let offset = (pixel * 2.0 - size) / size.y * math::tan(self.fov.to_radians() / 2.0);
        self.orientation * Vec3::new(offset.x, -offset.y, -1.0).normalize()
    }

    /// The pixel at which a point of the world is seen in a picture of `size`. That may be outside the picture. It is
    /// `None` for a point that is not ahead of the eye.
    #[doc(alias = "world_to_viewport", alias = "WorldToScreenPoint")]
    pub fn project(&self, point: DVec3, size: [u32; 2]) -> Option<Vec2> {
        let size = Vec2::new(size[0] as f32, size[1] as f32).max(Vec2::ONE);
        let seen = self.orientation.normalize().inverse() * (point - self.position).as_vec3();
        let offset = Vec2::new(seen.x, -seen.y) / (-seen.z * math::tan(self.fov.to_radians() / 2.0));
        Some((offset * size.y + size) / 2.0).filter(|pixel| seen.z < 0.0 && pixel.is_finite())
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

/// The part of the picture that shows the [`Viewpoint`] of the same object. While any object has both, those are
/// drawn in place of the scene's, the larger ones first. It is a view value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Viewport {
    /// Its top left corner, from (0, 0) to (1, 1).
    pub corner: Vec2,
    /// Its width and height, as shares of the picture's.
    pub size: Vec2,
    /// Whose it is. A player's interface is in the largest of theirs.
    pub player: u8,
}

impl Viewport {
    /// All of the picture, for player 0.
    pub const WHOLE: Self = Self { corner: Vec2::ZERO, size: Vec2::ONE, player: 0 };

    /// A part of the picture for a player.
    pub fn new(corner: impl Into<Vec2>, size: impl Into<Vec2>, player: u8) -> Self {
        Self { corner: corner.into(), size: size.into(), player }
    }

    /// Its corner and its size in the pixels of a picture. Viewports that touch leave no pixel between them.
    pub fn pixels(&self, picture: [u32; 2]) -> (Vec2, [u32; 2]) {
        let picture = Vec2::new(picture[0] as f32, picture[1] as f32);
        let [low, high] = [self.corner, self.corner + self.size].map(|share| (share * picture).round().min(picture));
        (low, (high - low).as_uvec2().into())
    }

    /// Every viewport with its viewpoint, in the order of drawing. With none, that is the scene's viewpoint, if it has
    /// one, on the whole picture. The system reads both types.
    pub fn all<S>(task: &Task<S>) -> Vec<(Self, Viewpoint)> {
        let mut all: Vec<_> = task.iter::<(&Self, &Viewpoint)>().map(|(_, (port, eye))| (*port, *eye)).collect();
        all.sort_by(|a, b| b.0.size.element_product().total_cmp(&a.0.size.element_product()));
        all.extend(task.get::<Viewpoint>(ObjectId::SCENE).filter(|_| all.is_empty()).map(|eye| (Self::WHOLE, *eye)));
        all
    }
}

impl Value for Viewport {
    const NAME: &str = "camera_viewport";
    const VIEW: bool = true;

    fn validate(&self) -> Result<(), &'static str> {
        let fits = self.corner.cmpge(Vec2::ZERO) & self.size.cmpgt(Vec2::ZERO);
        if (fits & (self.corner + self.size).cmple(Vec2::splat(1.001))).all() {
            Ok(())
        } else {
            Err("a viewport has a size above 0, and lies between (0, 0) and (1, 1)")
        }
    }
}
