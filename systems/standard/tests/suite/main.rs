//! The standard systems together, as a user meets them.
//!
//! Ignored tests need a GPU adapter (a software one will do) or the folder of real data that
//! `PURLIN_TEST_DATA` names. `.ci/run` runs them.

mod animation;
mod bodies;
mod characters;
mod collisions;
mod command;
mod cuts;
mod drawn_models;
mod families;
mod files;
mod frozen;
mod fuzz;
mod indoors;
mod input;
mod joints;
mod limits;
mod manual;
mod materials;
mod models;
mod monitor;
mod mutate;
mod persistence;
mod pictures;
mod random_game;
mod real_data;
mod real_models;
mod rigs;
mod routing;
mod simulation;
mod snapshots;
mod sound;
mod sound_files;
mod streaming;
mod support;
mod world_saves;
mod yard;
