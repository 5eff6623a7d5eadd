//! Keyboard, mouse and gamepads, and the cameras and buttons that they work.

mod bindings;
mod camera;
mod devices;
mod interface;
mod monkey;
mod pads;
mod rig;
mod router;

pub use camera::Camera;
pub use devices::Input;
pub use interface::Interface;
pub use rig::Rig;
