//! The journal's entries so far, for as long as history reaches back to them.

use std::collections::VecDeque;
use std::sync::Arc;

use super::blame::Authors;
use super::hashes::Hashes;
use super::journal::Entries;
use crate::codec;
use crate::presentation::KeptFrameSystems;
use crate::request::Request;
use crate::simulation::Input;
use crate::tally::{Charge, Tally};

/// What is needed to go on live from a clock, and cannot be had by running up to it again.
#[derive(Clone, Default)]
pub(crate) struct Aside {
    /// For each scene of the stack.
    pub frame_systems: Vec<KeptFrameSystems>,
    /// The request that began the load in the background, if there is one.
    pub preload: Option<Request>,
}

pub(super) struct Given {
    pub entries: Entries,
    /// How many of the posts, which come first, are from taking stock. They follow from the rest.
    pub stocked: usize,
    _charge: Charge,
}

/// One clock.
pub(super) struct Logged {
    /// No other entry of this engine has it, in any branch of time.
    pub serial: u64,
    /// `None` if nothing came from outside.
    pub given: Option<Box<Given>>,
    pub aside: Arc<Aside>,
    pub authors: Option<Arc<Authors>>,
    /// Only while rewinds are verified.
    pub hashes: Option<Box<Hashes>>,
    /// Whether it has yet to run to its end.
    pub has_failed: bool,
}

impl Logged {
    pub fn entries(&self) -> &Entries {
        static NONE: Entries = Entries::NONE;
        self.given.as_ref().map_or(&NONE, |given| &given.entries)
    }

    /// What was waiting for it before anyone took stock.
    pub fn waiting(&self) -> &[Input] {
        self.given.as_ref().map_or(&[], |given| &given.entries.posts[given.stocked..])
    }
}

pub(crate) struct Past {
    /// The clock of the first of `clocks`.
    pub(super) first: u64,
    pub(super) clocks: VecDeque<Logged>,
    /// While the game is away from its latest clock: what has come for the next one.
    pub(super) tail: Option<Logged>,
    /// While it is away: whether the changes of scene before the next clock have been made.
    pub(super) has_changed_scene: bool,
    /// For the next entry.
    pub aside: Arc<Aside>,
    pub stocked: usize,
    /// The clocks before this one have lost their authors.
    authors_from: u64,
    /// Counts the entries and their authors.
    pub(super) own: Tally,
    /// Passes what `own` has counted on to the engine's.
    charge: Charge,
}

impl Past {
    pub fn new(first: u64, tally: &Tally) -> Self {
        Self {
            first,
            clocks: VecDeque::new(),
            tail: None,
            has_changed_scene: true,
            aside: Arc::default(),
            stocked: 0,
            authors_from: first,
            charge: tally.charge(0),
            own: Tally::default(),
        }
    }

    pub fn latest(&self) -> u64 {
        self.first + self.clocks.len() as u64
    }

    pub fn bytes(&self) -> usize {
        self.charge.bytes()
    }

    pub(super) fn get(&self, clock: u64) -> Option<&Logged> {
        self.clocks
            .get(clock.checked_sub(self.first)? as usize)
            .or(self.tail.as_ref().filter(|_| clock == self.latest()))
    }

    pub(super) fn get_mut(&mut self, clock: u64) -> Option<&mut Logged> {
        self.clocks.get_mut(clock.checked_sub(self.first)? as usize)
    }

    /// Empties `entries`.
    pub(super) fn log(&mut self, serial: u64, entries: &mut Entries) -> Logged {
        /// A definition takes about this many times the room of its encoding.
        const SWELLING: usize = 3;
        let stocked = std::mem::take(&mut self.stocked).min(entries.posts.len());
        let given = (!entries.is_empty()).then(|| {
            let saves = entries.transitions.iter().filter_map(|(_, save)| save.as_ref()).map(|save| save.len());
            let bytes = size_of::<Given>() + size_of_val(&entries.posts[..]) + SWELLING * codec::weight(&entries.posts);
            entries.posts.shrink_to_fit();
            Box::new(Given {
                _charge: self.own.charge(bytes + saves.sum::<usize>()),
                entries: std::mem::take(entries),
                stocked,
            })
        });
        Logged { serial, given, aside: self.aside.clone(), authors: None, hashes: None, has_failed: false }
    }

    pub(super) fn count(&mut self) {
        self.charge.set(self.own.bytes() + self.clocks.capacity() * size_of::<Logged>());
    }

    pub fn forget_before(&mut self, clock: u64) {
        let count = clock.min(self.latest()).saturating_sub(self.first);
        self.clocks.drain(..count as usize);
        self.clocks.shrink_to(self.clocks.len() * 2);
        self.first += count;
        self.count();
    }

    /// Also the tail.
    pub(super) fn forget_from(&mut self, clock: u64) {
        self.clocks.truncate(clock.saturating_sub(self.first) as usize);
        (self.tail, self.authors_from) = (None, self.authors_from.min(clock));
        self.count();
    }

    /// Forgets who posted what in the oldest clocks that still tell. Returns `false` if there are none.
    pub fn forget_authors(&mut self) -> bool {
        const AT_A_TIME: u64 = 16;
        let from = self.authors_from.max(self.first);
        self.authors_from = (from + AT_A_TIME).min(self.latest());
        for clock in from..self.authors_from {
            self.get_mut(clock).into_iter().for_each(|logged| logged.authors = None);
        }
        self.count();
        from < self.authors_from
    }
}
