//! Whole sessions of a small game, on a simulated network.

mod effects;
mod game;
mod guards;
mod limits;
mod links;
mod membership;
mod pacing;
mod party;
mod recovery;
