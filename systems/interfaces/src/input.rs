//! What the player does. All of these are addressed to [the scene](ObjectId::SCENE).

use glam::{DVec3, Quat, Vec2, Vec3};
use purlin::prelude::*;
use purlin::session::InputValue;
use purlin::{Key, MouseButton};

/// A key went down or up. Each press is followed by exactly one release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyInput {
    /// Which key.
    pub key: Key,
    /// Whether it went down.
    pub pressed: bool,
}

impl Event for KeyInput {
    const NAME: &str = "key_input";
}

/// A mouse button went down or up. Each press is followed by exactly one release.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ButtonInput {
    /// Which button.
    pub button: MouseButton,
    /// Whether it went down.
    pub pressed: bool,
    /// Where the pointer was, in pixels from the top left corner.
    pub pointer: Vec2,
}

impl Event for ButtonInput {
    const NAME: &str = "button_input";
}

/// The pointer moved. There is at most one for each frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PointerInput {
    /// Where it is now, in pixels from the top left corner.
    pub position: Vec2,
    /// How far it came. While it is captured, that is how far the mouse moved.
    pub delta: Vec2,
    /// Whether it is captured, and so stays in the middle.
    pub is_captured: bool,
}

impl Event for PointerInput {
    const NAME: &str = "pointer_input";
}

/// The wheel turned by this many notches, away from the user being positive.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct WheelInput(pub f32);

impl Event for WheelInput {
    const NAME: &str = "wheel_input";
}

/// A mouse button went down, as a ray from the camera into the world. This is how a clock system,
/// which cannot see the camera, learns what was pointed at.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Click {
    /// Which button.
    pub button: MouseButton,
    /// Where the camera was.
    pub origin: DVec3,
    /// Of length 1.
    pub direction: Vec3,
}

impl Event for Click {
    const NAME: &str = "click";
    const INPUT: Option<fn(&mut Self, u8)> = Some(|_, _| ());
}

/// Which way a camera with `steers` looks, in degrees about Y from −Z. It is a value of the scene, and
/// on a split screen of each such camera.
/// This is how a clock system, which cannot see the camera, learns which way is forward for the player.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heading(pub f32);

impl Heading {
    /// The way along the ground for a stick that is pushed this far right and forward.
    pub fn way(self, right: f32, forward: f32) -> Vec3 {
        Quat::from_rotation_y(self.0.to_radians()) * Vec3::new(right, 0.0, -forward).clamp_length_max(1.0)
    }
}

impl Value for Heading {
    const NAME: &str = "heading";
    const INPUT: Option<InputValue<Self>> = Some(InputValue::Owned);
}
