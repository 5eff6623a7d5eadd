//! The standard systems together, as a user meets them.
//!
//! Ignored tests need a GPU adapter (a software one will do) or the folder of real data that
//! `PURLIN_TEST_DATA` names. `.ci/run` runs them.

mod command;
mod input;
mod pictures;
mod real_data;
mod routing;
mod simulation;
mod sound;
mod support;
