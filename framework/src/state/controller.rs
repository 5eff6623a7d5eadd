//! The change controller of one value type: it queues the posts that land, settles their conflicts
//! and commits them.

use super::columns::AnyColumn;
use super::posts::AnyPosts;
use super::slots::{Slot, SlotSet};
use super::storage::Erased;
use super::track::Track;
use super::{AnyValue, Directory, Outbox, SystemIndex, ValueKind};
use crate::tasks::TaskManager;

/// One source's changes to one value type, in a distribution.
#[derive(Default)]
pub struct ValueChange {
    /// The system that posted, or `None` for the values that extending an object gave it.
    pub source: Option<SystemIndex>,
    pub priority: i32,
    /// The slots that it wrote or cleared. No two systems' have a slot in common.
    pub slots: SlotSet,
    /// The slots on which its posts lost to another system's.
    pub lost: SlotSet,
    /// Its posts and, after the commit, the values that they replaced, if those are kept.
    pub(super) posts: Erased<dyn AnyPosts>,
    /// Its outbox's place among those that land.
    outbox: usize,
}

/// Two systems of the same priority have posted on one slot.
#[derive(Clone, Copy)]
pub struct Tie {
    pub winner: SystemIndex,
    pub loser: SystemIndex,
    pub slot: Slot,
}

#[derive(Default)]
pub struct ChangeController {
    /// The first `queued` are of the distribution under way, in the order of their sources. The rest
    /// are kept for their memory.
    queue: Vec<ValueChange>,
    queued: usize,
    /// What extensions give to objects that exist.
    given: ValueChange,
    is_given: bool,
    /// What they give to objects that a later command creates. It loses even to their definitions.
    given_early: Erased<dyn AnyPosts>,
    /// Whether anyone reads the values that a commit replaces.
    pub keeps_replaced: bool,
    /// The column's undo log, while there is a mark to go back to.
    pub(super) track: Option<Box<Track>>,
    /// Each pair of systems that has tied, and how many of those have been reported.
    ties: Vec<Tie>,
    reported: usize,
    /// While it settles: the slots of the sources so far.
    claimed: SlotSet,
    scratch: SlotSet,
}

impl ChangeController {
    pub fn is_busy(&self) -> bool {
        self.queued > 0 || self.is_given
    }

    /// What has changed, in the order in which it took effect.
    pub fn changes(&self) -> impl Iterator<Item = &ValueChange> {
        self.is_given.then_some(&self.given).into_iter().chain(&self.queue[..self.queued])
    }

    /// Borrows the posts of the `outbox`-th outbox that lands, until [`give_back`](Self::give_back).
    pub(super) fn enqueue(
        &mut self,
        outbox: usize,
        source: SystemIndex,
        priority: i32,
        posts: &mut Erased<dyn AnyPosts>,
    ) {
        if self.queued == self.queue.len() {
            self.queue.push(ValueChange::default());
        }
        let change = &mut self.queue[self.queued];
        (change.outbox, change.source, change.priority) = (outbox, Some(source), priority);
        std::mem::swap(&mut change.posts, posts);
        self.queued += 1;
    }

    /// Queues a value that an extension gives. It loses to any post.
    pub(super) fn give(&mut self, slot: Slot, value: &AnyValue, kind: &ValueKind, is_early: bool) {
        if self.given.posts.get().is_none() {
            self.given =
                ValueChange { posts: Erased::new((kind.new_posts)()), priority: i32::MAX, ..ValueChange::default() };
            self.given_early = Erased::new((kind.new_posts)());
        }
        if let Some(posts) = if is_early { &mut self.given_early } else { &mut self.given.posts }.get_mut() {
            posts.put_copy(slot, value);
        }
        self.given.slots.insert(slot);
        self.is_given = true;
    }

    /// Gives each post its slot. Of two posts to one object, that of the higher priority wins, and then
    /// that of the later name.
    pub(super) fn settle(&mut self, landing: &[Outbox], directory: &Directory, created: &SlotSet, tasks: &TaskManager) {
        // A new object's values are news as a whole, and only to those who come to observe it.
        self.given.slots.remove_all(created);
        let queue = &mut self.queue[..self.queued];
        for change in &mut *queue {
            if let Some(posts) = change.posts.get_mut() {
                posts.place(landing[change.outbox].created(), directory, tasks);
                posts.slots().into_iter().for_each(|slots| change.slots.add_all(slots));
            }
        }
        // Each pair of sources: the loser gives up the slots that they share, and remembers them.
        self.claimed.clear();
        for split in 1..queue.len() {
            let (earlier, [later, ..]) = queue.split_at_mut(split) else { continue };
            self.claimed.add_all(&earlier[split - 1].slots);
            if self.claimed.first_shared(&later.slots).is_none() {
                continue;
            }
            for earlier in earlier {
                let is_tie = earlier.priority == later.priority;
                let (winner, loser) =
                    if earlier.priority > later.priority { (&*earlier, &mut *later) } else { (&*later, &mut *earlier) };
                let Some(slot) = winner.slots.first_shared(&loser.slots) else { continue };
                if let (true, Some(winner), Some(loser)) = (is_tie, winner.source, loser.source)
                    && !self.ties.iter().any(|tie| (tie.winner, tie.loser) == (winner, loser))
                {
                    self.ties.push(Tie { winner, loser, slot });
                }
                self.scratch.clear();
                self.scratch.add_all(&loser.slots);
                self.scratch.keep_only(&winner.slots);
                loser.slots.remove_all(&self.scratch);
                loser.lost.add_all(&self.scratch);
                if let Some(posts) = loser.posts.get_mut() {
                    posts.drop_all(&self.scratch);
                }
            }
        }
    }

    /// The ties between systems that had not tied before.
    pub(super) fn take_new_ties(&mut self) -> &[Tie] {
        &self.ties[std::mem::replace(&mut self.reported, self.ties.len())..]
    }

    /// Has the track take what a commit is about to replace.
    pub(super) fn keep(&mut self, column: &dyn AnyColumn, created: &SlotSet) {
        if let Some(mut track) = self.track.take() {
            let written = self.changes().map(|change| &change.slots).chain([created]);
            written.for_each(|slots| track.keep(column, column.slots(), slots));
            self.track = Some(track);
        }
    }

    /// Writes what was settled to the column: definitions' values, extensions' values, and then posts.
    pub(super) fn commit(&mut self, column: &mut dyn AnyColumn, landing: &[Outbox], tasks: &TaskManager) {
        if let Some(early) = self.given_early.get_mut().filter(|_| self.is_given) {
            early.commit(column, false, tasks);
        }
        for change in &mut self.queue[..self.queued] {
            if let Some(posts) = change.posts.get_mut() {
                posts.commit_initial(landing[change.outbox].created(), column, tasks);
            }
        }
        if let Some(given) = self.given.posts.get_mut().filter(|_| self.is_given) {
            given.commit(column, false, tasks);
        }
        for posts in self.queue[..self.queued].iter_mut().filter_map(|change| change.posts.get_mut()) {
            posts.commit(column, self.keeps_replaced, tasks);
        }
    }

    /// Moves the values that posts have replaced into `column`.
    pub(super) fn move_replaced(&mut self, column: &mut dyn AnyColumn, tasks: &TaskManager) {
        for posts in self.queue[..self.queued].iter_mut().filter_map(|change| change.posts.get_mut()) {
            posts.commit(column, false, tasks);
        }
    }

    /// Drops what is left of the distribution, once its record has been read.
    pub(super) fn clear(&mut self, tasks: &TaskManager) {
        if let Some(early) = self.given_early.get_mut() {
            early.clear(Some(tasks));
        }
        for change in self.queue[..self.queued].iter_mut().chain(self.is_given.then_some(&mut self.given)) {
            change.slots.clear();
            change.lost.clear();
            if let Some(posts) = change.posts.get_mut() {
                posts.clear(Some(tasks));
            }
        }
    }

    /// Returns the posts' memory to their outboxes. `index` is the controller's type.
    pub(super) fn give_back(&mut self, index: super::TypeIndex, landing: &mut [Outbox]) {
        for change in &mut self.queue[..std::mem::take(&mut self.queued)] {
            std::mem::swap(&mut change.posts, landing[change.outbox].posts.entry(index));
        }
        self.is_given = false;
    }
}
