//! The samples, run as programs.
//!
//! Ignored tests need Xvfb and xdotool, a GPU adapter (a software one will do), or the folder of
//! real data that `PURLIN_TEST_DATA` names. `.ci/run` runs them.

mod big_world;
mod headless;
mod network;
mod profiling;
mod rewinds;
mod sample;
mod tutorial;
#[cfg(target_os = "linux")]
mod window;
