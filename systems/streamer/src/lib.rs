//! The streamer: every model, image and sound arrives through it, and so does a world that is far
//! larger than memory.
//!
//! - The [`Caches`] module offers [`Resources`](purlin_interfaces::Resources). It reads and imports
//!   on threads of its own, and keeps what it has loaded within budgets.
//! - The [`Streamer`] system has the settings, and spends the frame's spare time on uploads. Given a
//!   `world`, it loads what will be seen, creates the objects around the player, and writes back
//!   what was changed.
//! - [`Bake`] prepares such a world, and [`Importers`] loads files for tools.

mod bake;
mod cache;
mod importers;
mod lock;
mod marks;
mod pack;
mod profile;
mod settings;
mod system;
mod world;

pub use bake::{Bake, Baked};
pub use cache::Caches;
pub use importers::Importers;
pub use pack::{Layout, check_pack, pack_facts};
pub use settings::Streamed;
pub use system::Streamer;
