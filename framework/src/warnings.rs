//! An engine's warnings. Each is given once, through `tracing`, and kept for the host to read.
//!
//! They are limited by kind, so that a fault which repeats with ever new words buries no other. A kind
//! is the line of code that warns, together with what it warns of, such as a system.

use std::collections::{HashMap, HashSet};
use std::panic::Location;
use std::sync::Arc;

use crate::error::printable;
use crate::sync::Mutex;

const KEPT_OF_A_KIND: usize = 20;

type Kind = (&'static Location<'static>, String);

#[derive(Default)]
struct Given {
    all: Vec<(Kind, String)>,
    known: HashSet<String>,
    counts: HashMap<Kind, usize>,
}

impl Given {
    fn add(&mut self, kind: Kind, message: String) {
        tracing::warn!("{message}");
        self.known.insert(message.clone());
        self.all.push((kind, message));
    }
}

#[derive(Clone, Default)]
pub(crate) struct Warnings(Arc<Mutex<Given>>);

impl Warnings {
    #[track_caller]
    pub fn warn(&self, message: String) {
        self.warn_of("", message);
    }

    /// `subject` sets the kind apart from others of the same line. There are few subjects: no object is one.
    #[track_caller]
    pub fn warn_of(&self, subject: &str, message: String) {
        let (kind, message) = ((Location::caller(), subject.into()), printable(&message));
        let mut given = self.0.lock();
        if given.known.contains(&message) {
            return;
        }
        let count = given.counts.entry(kind.clone()).or_default();
        *count = count.saturating_add(1);
        match (*count).cmp(&(KEPT_OF_A_KIND + 1)) {
            std::cmp::Ordering::Less => given.add(kind, message),
            std::cmp::Ordering::Equal => {
                given.add(kind, format!("{message}\n  further warnings of this kind are left out"))
            }
            std::cmp::Ordering::Greater => {}
        }
    }

    /// As [`warn_of`](Self::warn_of), for a message that is expensive to make.
    #[track_caller]
    pub fn warn_lazily(&self, subject: &str, message: impl FnOnce() -> String) {
        let kind = (Location::caller(), subject.into());
        let has_room = self.0.lock().counts.get(&kind).is_none_or(|&count| count <= KEPT_OF_A_KIND);
        if has_room {
            self.warn_of(subject, message());
        }
    }

    /// For the answer to something that the user has just done, such as a save. It is given every
    /// time, and the oldest of its kind make room.
    #[track_caller]
    pub fn answer(&self, message: String) {
        let (kind, message) = ((Location::caller(), String::new()), printable(&message));
        let mut given = self.0.lock();
        given.all.retain(|(_, earlier)| *earlier != message);
        let own: Vec<usize> = (0..given.all.len()).filter(|&at| given.all[at].0 == kind).collect();
        if own.len() == KEPT_OF_A_KIND {
            let (_, oldest) = given.all.remove(own[0]);
            given.known.remove(&oldest);
        }
        given.add(kind, message);
    }

    pub fn all(&self) -> Vec<String> {
        self.0.lock().all.iter().map(|(_, message)| message.clone()).collect()
    }
}
