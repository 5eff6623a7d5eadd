//! The standard systems together, as a user meets them.
//!
//! Ignored tests need a GPU adapter (a software one will do) or the folder of real data that
//! `PURLIN_TEST_DATA` names. `.ci/run` runs them.

#![allow(clippy::disallowed_methods, reason = "no test here compares bits between platforms")]

mod animation;
mod animator;
mod bodies;
mod characters;
mod collisions;
mod command;
mod cuts;
mod drawn_models;
mod effects;
mod families;
mod files;
mod frozen;
mod fuzz;
mod indoors;
mod input;
mod joints;
mod limits;
mod looks;
mod manual;
mod materials;
mod models;
mod monitor;
mod mutate;
mod navigation;
mod neighbours;
mod options;
mod persistence;
mod pictures;
mod prefabs;
mod random_game;
mod real_data;
mod real_models;
mod rewinds;
mod rigs;
mod routing;
#[cfg(unix)]
mod shipping;
mod simulation;
mod snapshots;
mod sound;
mod sound_files;
mod split_screen;
mod streaming;
mod support;
mod ui;
mod world_saves;
mod yard;
