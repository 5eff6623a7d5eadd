//! An engine's warnings. Each is given once, through `tracing`, and kept for the host to read.

use std::sync::Arc;

use crate::sync::Mutex;

#[derive(Clone, Default)]
pub(crate) struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    /// Past this many, a fault that repeats with ever new words would only bury the first ones.
    const KEPT: usize = 200;

    pub fn warn(&self, message: String) {
        let message = crate::error::printable(&message);
        let mut given = self.0.lock();
        if given.len() < Self::KEPT && !given.contains(&message) {
            tracing::warn!("{message}");
            given.push(message);
            if given.len() == Self::KEPT {
                tracing::warn!("further warnings are left out");
            }
        }
    }

    /// For the answer to something that the user has just done once more.
    pub fn warn_again(&self, message: String) {
        self.0.lock().retain(|given| *given != message);
        self.warn(message);
    }

    pub fn all(&self) -> Vec<String> {
        self.0.lock().clone()
    }
}
