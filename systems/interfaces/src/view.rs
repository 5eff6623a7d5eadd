//! What is for the eye and the ear alone.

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

/// Text and panels over the picture, drawn in order. Any system can post it, on the scene or on any
/// object; those of objects are drawn over the scene's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overlay(pub Vec<Widget>);

impl Value for Overlay {
    const NAME: &str = "overlay";
    const VIEW: bool = true;
}

/// One thing in an [`Overlay`]. Sizes are in pixels, and colours are linear RGB with alpha.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Widget {
    /// What it shows.
    pub kind: WidgetKind,
    /// The point of the picture that it is pinned to, and the point of itself that is pinned, from
    /// (0, 0) at the top left to (1, 1).
    #[serde(default)]
    pub anchor: Vec2,
    /// How far it is from there.
    #[serde(default)]
    pub offset: Vec2,
    /// The colour of the text or the panel.
    pub color: [f32; 4],
}

/// What a [`Widget`] shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WidgetKind {
    /// Lines of text in a fixed-width font, and the font's size.
    Text(String, f32),
    /// A rectangle of this size.
    Panel(Vec2),
}

impl Widget {
    /// White text at the top left.
    pub fn text(text: impl Into<String>, size: f32) -> Self {
        Self { kind: WidgetKind::Text(text.into(), size), anchor: Vec2::ZERO, offset: Vec2::ZERO, color: [1.0; 4] }
    }

    /// A dark, translucent panel at the top left.
    pub fn panel(width: f32, height: f32) -> Self {
        Self { kind: WidgetKind::Panel(Vec2::new(width, height)), color: [0.0, 0.0, 0.0, 0.75], ..Self::text("", 0.0) }
    }

    /// Sets its [`anchor`](Self::anchor) and [`offset`](Self::offset).
    #[must_use]
    pub fn at(self, anchor: [f32; 2], offset: [f32; 2]) -> Self {
        Self { anchor: anchor.into(), offset: offset.into(), ..self }
    }

    /// Sets its colour.
    #[must_use]
    pub fn colored(self, color: [f32; 4]) -> Self {
        Self { color, ..self }
    }
}

/// Plays an object's `sound`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlaySound;

impl Event for PlaySound {
    const NAME: &str = "play_sound";
}
