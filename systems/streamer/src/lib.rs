//! The streamer: every model, image and sound arrives through it.
//!
//! It offers the [`Resources`] service. Files are read and imported on threads of their own, so
//! blocking I/O never holds up a frame, and each file is loaded once for all who hold it.

mod load;

use std::sync::Arc;
use std::thread::JoinHandle;

use purlin::{Module, Platform, Result};
use purlin_interfaces::Resources;

use load::Loader;

/// Loads that run at once. It also bounds the files that are open at once.
const THREADS: usize = 2;

/// The module that offers [`Resources`].
pub struct Streamer {
    loader: Arc<Loader>,
    threads: Vec<JoinHandle<()>>,
}

impl Module for Streamer {
    const NAME: &str = "streamer";

    fn start(platform: &mut Platform) -> Result<Self> {
        let mut streamer = Self { loader: Arc::default(), threads: Vec::new() };
        for number in 1..=THREADS {
            let loader = streamer.loader.clone();
            streamer
                .threads
                .push(std::thread::Builder::new().name(format!("streamer {number}")).spawn(move || loader.serve())?);
        }
        platform.offer::<dyn Resources>(streamer.loader.clone());
        Ok(streamer)
    }
}

/// Loads that have not begun are abandoned.
impl Drop for Streamer {
    fn drop(&mut self) {
        self.loader.close();
        for thread in self.threads.drain(..) {
            // A thread catches its importers' panics, so it has none to report.
            let _ = thread.join();
        }
    }
}
