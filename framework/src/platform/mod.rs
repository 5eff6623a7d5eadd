//! The platform manager: the window and its events, and the modules that own devices.

#[cfg(feature = "window")]
mod desktop;
mod events;
mod manager;
mod module;
mod modules;
mod window;
#[cfg(feature = "window")]
pub(crate) mod winit;

pub use events::{Key, MouseButton, WindowEvent};
pub(crate) use manager::PlatformManager;
pub use module::{Asset, Loading, Module};
pub(crate) use modules::ModuleEntry;
pub use modules::Platform;
pub use window::Window;

/// Of the window, in logical pixels. A headless picture has this many.
pub(crate) const DEFAULT_SIZE: [u32; 2] = [1280, 720];
