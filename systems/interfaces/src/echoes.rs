//! Plumbing for sounds and bursts. It is no part of the API.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use purlin::Time;

/// How much later than the first telling of an event a rollback may tell of it anew.
const WAIT: Time = Time::from_millis(250);

/// After a rollback, a ball may hit the same wall a little harder, or a clock later. That cancels the event and sends another,
/// but the player has heard the one thud. So each event that is cancelled swallows the next one like it.
#[derive(Default)]
pub struct Echoes(Vec<(u64, Time)>);

fn key_of(likeness: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(likeness)
}

impl Echoes {
    /// `cancelled` gives what two events must have in common to count as one.
    pub fn expect(&mut self, cancelled: impl Iterator<Item = impl Hash>, now: Time) {
        self.0.retain(|(_, until)| now < *until);
        self.0.extend(cancelled.map(|likeness| (key_of(likeness), now + WAIT)));
    }

    /// Returns whether an event is one that was expected, and so has had its effect.
    pub fn swallow(&mut self, likeness: impl Hash) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let key = key_of(likeness);
        self.0.iter().position(|(known, _)| *known == key).map(|place| self.0.remove(place)).is_some()
    }
}
