//! What the samples share: their assets, the keys that steer the engine, and a menu.

mod assets;
mod controls;
mod menu;
mod seeker;
pub mod soccer;

pub use assets::scene;
pub use controls::Controls;
pub use menu::Menu;
