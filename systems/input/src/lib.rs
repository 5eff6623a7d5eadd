//! Keyboard, mouse, and the camera that they steer.

mod camera;
mod devices;

pub use camera::{Camera, Orbit};
pub use devices::Input;
