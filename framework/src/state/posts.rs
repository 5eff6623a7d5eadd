//! One task's posts of one value type, until they are committed.

use std::any::Any;
use std::sync::atomic::AtomicBool;

use super::columns::{AnyColumn, cast, cast_mut};
use super::slots::{BLOCK, Slot, SlotSet};
use super::storage::{Column, SweepTarget, Upcast};
use super::{AnyValue, Directory, Finder, Ordinal, Value, spread};
use crate::error::Result;
use crate::tasks::TaskManager;
use crate::{IdMap, ObjectId, codec};

/// Posts by id that wait together for their slots.
const MAX_QUEUED: usize = 128;

/// Values for objects that the same task creates, in the order of their creation. An entry is taken
/// out when it has found its slot.
type ForNew<T> = Vec<(Ordinal, Option<T>)>;

/// Posts as they are stored. A one-item list stands for a value, since a unit struct and `None` could encode alike.
type Stored<T> = Vec<(ObjectId, Option<[T; 1]>)>;

/// A post from within a loop that could not be written in place.
pub struct Deferred<T> {
    pub slot: Slot,
    /// Whether the loop reaches its object later, so that what that posts on itself comes after this.
    pub is_ahead: bool,
    pub value: Option<T>,
}

/// A later post to an object replaces an earlier one. So successors read this as they read the committed
/// column, and committing it is mostly a trade of blocks.
pub struct Posts<T> {
    /// After the commit it holds the values that were replaced, if anyone has asked for those.
    pub values: Column<T>,
    /// The slots whose value is cleared, unless they are in `values`.
    pub cleared: SlotSet,
    /// The latest posts by id. A tight loop finds their slots, since that overlaps its cache misses.
    queued: Vec<(ObjectId, Option<T>)>,
    /// Posts to the object that the task had created last.
    pub first: ForNew<T>,
    /// Other posts to objects that the task could not see: those created in the same clock, or gone.
    pub unplaced: Vec<(ObjectId, Option<T>)>,
    /// What new objects have from their definitions. These are no posts, and lose to any.
    pub initial: ForNew<T>,
    /// Only in the outbox of a loop's share.
    pub deferred: Vec<Deferred<T>>,
    /// The slots that the last sweep posted in place, and those of them that it cleared.
    pub(super) swept: SlotSet,
    pub(super) swept_away: SlotSet,
    /// Whether the sweep under way has written any, and cleared any.
    pub(super) is_written: AtomicBool,
    pub(super) is_cleared: AtomicBool,
}

impl<T: Value> Posts<T> {
    pub fn boxed() -> Box<dyn AnyPosts> {
        Box::new(Self {
            values: Column::default(),
            cleared: SlotSet::new(),
            queued: Vec::new(),
            first: Vec::new(),
            unplaced: Vec::new(),
            initial: Vec::new(),
            deferred: Vec::new(),
            swept: SlotSet::new(),
            swept_away: SlotSet::new(),
            is_written: AtomicBool::new(false),
            is_cleared: AtomicBool::new(false),
        })
    }

    /// `None` clears the value.
    #[inline(always)]
    pub fn put(&mut self, slot: Slot, value: Option<T>) {
        match value {
            Some(value) => self.values.put(slot, value),
            None => {
                self.values.take(slot);
                self.cleared.insert(slot);
            }
        }
    }

    /// The place of a post by id, which clears the value if it is left empty. It counts once it is
    /// [flushed](AnyPosts::flush).
    #[inline(always)]
    pub fn queue(&mut self, id: ObjectId, directory: &Directory) -> &mut Option<T> {
        if self.queued.len() >= MAX_QUEUED {
            self.flush(directory);
        }
        &mut self.queued.push_mut((id, None)).1
    }

    /// What was posted on a slot, if anything.
    #[inline]
    pub fn get(&self, slot: Slot) -> Option<Option<&T>> {
        self.values.get(slot).map(Some).or_else(|| self.cleared.contains(slot).then_some(None))
    }

    fn each_placed(&self) -> impl Iterator<Item = (Slot, Option<&T>)> {
        let cleared = self.cleared.iter().filter(|&slot| !self.values.slots().contains(slot));
        self.values.iter().map(|(slot, value)| (slot, Some(value))).chain(cleared.map(|slot| (slot, None)))
    }
}

/// Moves values for new objects into a column, each block on a thread of its own. The slots of one
/// task's creations rise with their ordinals, so each block has one stretch of the list.
fn place_new<T: Send>(list: &mut ForNew<T>, slots: &[Slot], column: &mut Column<T>, tasks: &TaskManager) {
    let block_of = |&(ordinal, _): &(Ordinal, Option<T>)| slots[ordinal as usize] as usize / BLOCK;
    let Some(last) = list.last().map(block_of) else { return };
    let (work, mut rest) = (list.len() / 4, &mut list[..]);
    let stretches = column.blocks_mut(last + 1).filter_map(|block| {
        rest.first().filter(|entry| block_of(entry) == block.index)?;
        let count = rest.partition_point(|entry| block_of(entry) == block.index);
        Some((block, rest.split_off_mut(..count)?))
    });
    spread(tasks, work, stretches, |(block, stretch)| {
        for (ordinal, value) in stretch.iter_mut() {
            if let Some(value) = value.take() {
                block.put(slots[*ordinal as usize], value);
            }
        }
    });
    list.clear();
}

/// Posts of any type.
pub trait AnyPosts: SweepTarget + Any + Send + Sync {
    /// The slots that get a value, and those that are cleared unless they get one.
    fn slots(&self) -> [&SlotSet; 2];
    fn column(&self) -> &dyn AnyColumn;
    /// A measure of how much there is to commit. It is zero only if there is nothing.
    fn work(&self) -> usize;
    fn push_initial(&mut self, ordinal: Ordinal, value: &AnyValue);
    fn put_copy(&mut self, slot: Slot, value: &AnyValue);
    /// Gives the queued posts their slots. It comes before a loop's posts, and at the task's end.
    fn flush(&mut self, directory: &Directory);
    /// Takes over a share's posts, after its loop. Its creations start at `first_ordinal` here.
    fn absorb(&mut self, share: &mut dyn AnyPosts, first_ordinal: Ordinal);
    /// Gives all posts their slots, and drops those whose objects do not exist. `created` are the slots
    /// of the task's creations.
    fn place(&mut self, created: &[Slot], directory: &Directory, tasks: &TaskManager);
    /// Gives their slots to the posts whose objects have been created since, and drops those for `gone`.
    fn place_late(&mut self, directory: &Directory, gone: &IdMap<()>);
    fn drop_all(&mut self, slots: &SlotSet);
    fn commit_initial(&mut self, created: &[Slot], column: &mut dyn AnyColumn, tasks: &TaskManager);
    fn commit(&mut self, column: &mut dyn AnyColumn, keeps_replaced: bool, tasks: &TaskManager);
    /// A copy of what a task that has ended has posted, and about what that takes.
    fn duplicate(&self, tasks: &TaskManager) -> (Box<dyn AnyPosts>, usize);
    /// Writes copies of the posts to `column`.
    fn lay_over(&self, column: &mut dyn AnyColumn, tasks: &TaskManager);
    fn clear(&mut self, tasks: Option<&TaskManager>);
    /// Forgets all that is for objects which do not exist yet.
    fn clear_unplaced(&mut self);
    /// The posts by id, or `None` if there are none. `created` are the ids of the task's creations.
    fn pack(&self, created: &[ObjectId], directory: &Directory, only_unplaced: bool) -> Result<Option<codec::Bytes>>;
    fn unpack(&mut self, bytes: &[u8], directory: &Directory) -> Result<()>;
}

impl Upcast for dyn AnyPosts {
    fn upcast(&self) -> &dyn Any {
        self
    }
}

impl<T: Value> AnyPosts for Posts<T> {
    fn slots(&self) -> [&SlotSet; 2] {
        [self.values.slots(), &self.cleared]
    }

    fn column(&self) -> &dyn AnyColumn {
        &self.values
    }

    fn work(&self) -> usize {
        let listed = self.first.len() + self.unplaced.len() + self.initial.len() + self.deferred.len();
        listed + self.values.slots().page_count() + self.cleared.page_count()
    }

    fn push_initial(&mut self, ordinal: Ordinal, value: &AnyValue) {
        self.initial.push((ordinal, Some(cast::<T>(value).clone())));
    }

    fn put_copy(&mut self, slot: Slot, value: &AnyValue) {
        self.values.put(slot, cast::<T>(value).clone());
    }

    #[inline(never)]
    fn flush(&mut self, directory: &Directory) {
        if self.queued.is_empty() {
            return;
        }
        let (mut queued, mut finder, mut slots) = (std::mem::take(&mut self.queued), Finder::NEW, [None; MAX_QUEUED]);
        queued.iter().zip(&mut slots).for_each(|((id, _), slot)| *slot = finder.find(directory, *id));
        for ((id, value), slot) in queued.drain(..).zip(slots) {
            match slot {
                Some(slot) => self.put(slot, value),
                None => self.unplaced.push((id, value)),
            }
        }
        self.queued = queued;
    }

    fn absorb(&mut self, share: &mut dyn AnyPosts, first_ordinal: Ordinal) {
        let share: &mut Self = cast_mut(share);
        for Deferred { slot, is_ahead, value } in share.deferred.drain(..) {
            // What an object has since posted on itself is the later post.
            if !(is_ahead && self.swept.contains(slot)) {
                self.put(slot, value);
            }
        }
        for (all, own) in [(&mut self.first, &mut share.first), (&mut self.initial, &mut share.initial)] {
            all.extend(own.drain(..).map(|(ordinal, value)| (first_ordinal + ordinal, value)));
        }
        self.unplaced.append(&mut share.unplaced);
    }

    fn place(&mut self, created: &[Slot], directory: &Directory, tasks: &TaskManager) {
        // Posts by ordinal were made before any by id to the same object, so they go in first.
        place_new(&mut self.first, created, &mut self.values, tasks);
        let (mut unplaced, mut finder) = (std::mem::take(&mut self.unplaced), Finder::NEW);
        for (id, value) in unplaced.drain(..) {
            if let Some(slot) = finder.find(directory, id) {
                self.put(slot, value);
            }
        }
        self.unplaced = unplaced;
        self.cleared.remove_all(self.values.slots());
    }

    fn place_late(&mut self, directory: &Directory, gone: &IdMap<()>) {
        let mut unplaced = std::mem::take(&mut self.unplaced);
        unplaced.retain_mut(|(id, value)| match directory.slot(*id) {
            _ if gone.contains_key(id) => false,
            Some(slot) => {
                self.put(slot, value.take());
                false
            }
            None => true,
        });
        self.unplaced = unplaced;
    }

    fn drop_all(&mut self, slots: &SlotSet) {
        self.values.remove_all(slots);
        self.cleared.remove_all(slots);
    }

    fn commit_initial(&mut self, created: &[Slot], column: &mut dyn AnyColumn, tasks: &TaskManager) {
        if !self.initial.is_empty() {
            place_new(&mut self.initial, created, cast_mut(column), tasks);
        }
    }

    fn commit(&mut self, column: &mut dyn AnyColumn, keeps_replaced: bool, tasks: &TaskManager) {
        let column: &mut Column<T> = cast_mut(column);
        if !self.cleared.is_empty() {
            column.drop_all(Some(&self.cleared), tasks);
            self.cleared.clear();
        }
        column.exchange(&mut self.values, keeps_replaced, tasks);
    }

    fn duplicate(&self, tasks: &TaskManager) -> (Box<dyn AnyPosts>, usize) {
        let mut boxed = Self::boxed();
        let copy: &mut Self = cast_mut(&mut *boxed);
        copy.values.copy_from(&self.values, self.values.slots(), tasks);
        (copy.cleared, copy.unplaced) = (self.cleared.clone(), self.unplaced.clone());
        (copy.first, copy.initial) = (self.first.clone(), self.initial.clone());
        let listed = self.first.len() + self.unplaced.len() + self.initial.len();
        let owned = self.values.iter().next().filter(|_| std::mem::needs_drop::<T>());
        let owned = owned.map_or(0, |(_, value)| codec::weight(value)) * self.values.slots().len();
        (boxed, (self.values.slots().block_limit() * BLOCK + listed) * size_of::<T>() + owned)
    }

    fn lay_over(&self, column: &mut dyn AnyColumn, tasks: &TaskManager) {
        let column: &mut Column<T> = cast_mut(column);
        column.remove_all(&self.cleared);
        column.copy_from(&self.values, self.values.slots(), tasks);
    }

    fn clear(&mut self, tasks: Option<&TaskManager>) {
        match tasks {
            Some(tasks) => self.values.drop_all(None, tasks),
            None => self.values.clear(),
        }
        self.cleared.clear();
        self.queued.clear();
        self.deferred.clear();
        self.clear_unplaced();
    }

    fn clear_unplaced(&mut self) {
        self.first.clear();
        self.unplaced.clear();
        self.initial.clear();
    }

    fn pack(&self, created: &[ObjectId], directory: &Directory, only_unplaced: bool) -> Result<Option<codec::Bytes>> {
        let placed = (!only_unplaced).then(|| self.each_placed()).into_iter().flatten();
        let posts = placed
            .map(|(slot, value)| (directory.id(slot), value))
            .chain(self.first.iter().map(|(ordinal, value)| (created[*ordinal as usize], value.as_ref())))
            .chain(self.unplaced.iter().map(|(id, value)| (*id, value.as_ref())));
        let posts: Vec<_> = posts.map(|(id, value)| (id, value.map(|value| [value]))).collect();
        (!posts.is_empty()).then(|| codec::encode_for::<Stored<T>>(&posts)).transpose()
    }

    fn unpack(&mut self, bytes: &[u8], directory: &Directory) -> Result<()> {
        for (id, value) in codec::decode::<Stored<T>>(bytes)? {
            let value = value.map(|[value]| value);
            match directory.slot(id) {
                Some(slot) => self.put(slot, value),
                None => self.unplaced.push((id, value)),
            }
        }
        Ok(())
    }
}
