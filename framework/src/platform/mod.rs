//! The platform manager: the window and its events, and the modules that own devices.

mod events;
mod manager;
mod module;
mod window;
#[cfg(feature = "window")]
pub(crate) mod winit;

pub use events::{Key, MouseButton, WindowEvent};
pub(crate) use manager::ModuleEntry;
pub use manager::Platform;
pub use module::{Asset, Loading, Module};
pub use window::Window;
