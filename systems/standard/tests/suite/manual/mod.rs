//! What the manual says of each standard system, where no other test holds it.

mod ai;
mod audio;
mod defaults;
mod geometry;
mod graphics;
mod input;
mod joints;
mod motion;
mod physics;
mod streamer;
