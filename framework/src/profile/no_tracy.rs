//! What stands in for Tracy in a build without it.

use super::What;
use crate::error::{Error, Result};

pub fn start() -> Result<()> {
    Err(Error::new("this build has no Tracy client").help("turn on the `tracy` feature of `purlin`"))
}

pub fn is_connected() -> bool {
    false
}

pub fn zone(_: &str) {}

pub fn note(_: &str, _: std::time::Instant, _: What) {}

pub fn end_frame() {}

pub fn linger() {}
