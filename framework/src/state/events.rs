//! Events on their way. A task's events of one type are one [`Batch`], which all observers share. Each
//! observer has only a bit for each event, which says whether it is for it.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::batch::{self, Batch, Recycled};
use super::columns::cast_mut;
use super::slots::{self, Bits, PAGE};
use super::storage::Upcast;
use super::{Directory, Event, Finder};
use crate::error::Result;
use crate::tasks::TaskManager;
use crate::{ObjectId, codec};

/// An observer that is this many batches behind gets copies, so that it holds on to no more of them.
const MAX_DELIVERIES: usize = 16;

/// A task's events of one type.
pub struct Sent<E>(pub Recycled<Batch<E>>);

impl<E: Event> Sent<E> {
    pub fn boxed() -> Box<dyn AnySent> {
        Box::new(Self(Recycled::default()))
    }

    fn items(&self) -> &[(ObjectId, E)] {
        &self.0.sealed.as_deref().unwrap_or(&self.0.open).items
    }
}

/// Sets a bit for each event that an observer gets, given the events' slots.
pub type Pick<'a> = &'a dyn Fn(&[AtomicU32], &mut [u64]);

pub trait AnySent: Any + Send + Sync {
    fn len(&self) -> usize;
    /// Takes over the events of a loop's share.
    fn absorb(&mut self, share: &mut dyn AnySent);
    /// Ends the task's sending, and looks the addressees up.
    fn seal(&mut self, directory: &Directory, tasks: &TaskManager);
    /// See [`Batch::refresh`].
    fn refresh(&self, directory: &Directory, tasks: &TaskManager);
    fn has_unresolved(&self) -> bool;
    /// See [`Recycled::release`].
    fn release(&mut self) -> bool;
    fn new_received(&self) -> Box<dyn AnyReceived>;
    /// A copy that has yet to be sealed, and about what that takes.
    fn duplicate(&self) -> (Box<dyn AnySent>, usize);
    /// Hands an observer the events that it picks or, with `None`, all.
    fn deliver(&self, to: &mut dyn AnyReceived, pick: Option<Pick<'_>>);
    /// Depends on the order.
    fn hash(&self, seed: u64) -> u64;
    /// Those at the places that `is_left_out` are not packed.
    fn pack(&self, is_left_out: &dyn Fn(usize) -> bool) -> Result<Option<codec::Bytes>>;
    fn unpack(&mut self, bytes: &[u8]) -> Result<()>;
}

impl Upcast for dyn AnySent {
    fn upcast(&self) -> &dyn Any {
        self
    }
}

impl<E: Event> AnySent for Sent<E> {
    fn len(&self) -> usize {
        self.items().len()
    }

    fn absorb(&mut self, share: &mut dyn AnySent) {
        batch::append(&mut self.0.open.items, &mut cast_mut::<Self>(share).0.open.items);
    }

    fn seal(&mut self, directory: &Directory, tasks: &TaskManager) {
        if self.0.open.items.is_empty() { self.0.empty_free() } else { self.0.seal().resolve(directory, tasks) }
    }

    fn refresh(&self, directory: &Directory, tasks: &TaskManager) {
        if let Some(batch) = &self.0.sealed {
            batch.refresh(directory, tasks);
        }
    }

    fn has_unresolved(&self) -> bool {
        self.0.sealed.as_ref().is_some_and(|batch| batch.has_unresolved())
    }

    fn release(&mut self) -> bool {
        self.0.release() && std::mem::needs_drop::<E>()
    }

    fn new_received(&self) -> Box<dyn AnyReceived> {
        Received::<E>::boxed()
    }

    fn duplicate(&self) -> (Box<dyn AnySent>, usize) {
        let mut copy = Self(Recycled::default());
        copy.0.open.items.extend_from_slice(self.items());
        (Box::new(copy), size_of_val(self.items()))
    }

    fn deliver(&self, to: &mut dyn AnyReceived, pick: Option<Pick<'_>>) {
        let (Some(batch), to) = (&self.0.sealed, cast_mut::<Received<E>>(to)) else { return };
        if to.deliveries.len() == MAX_DELIVERIES {
            to.copy_out();
        }
        let (start, len) = (to.picks.len(), batch.items.len());
        to.picks.extend((0..len).step_by(PAGE).map(|first| slots::low_bits(len - first)));
        let count = pick.map_or(len, |pick| {
            pick(batch.slots(), &mut to.picks[start..]);
            to.picks[start..].iter().map(|word| word.count_ones() as usize).sum()
        });
        if count == 0 {
            return to.picks.truncate(start);
        }
        to.deliveries.push((batch.clone(), start..to.picks.len()));
        to.delivered += count;
    }

    fn hash(&self, seed: u64) -> u64 {
        self.items().iter().fold(seed, codec::hash)
    }

    fn pack(&self, is_left_out: &dyn Fn(usize) -> bool) -> Result<Option<codec::Bytes>> {
        let items: Vec<_> = self.items().iter().zip(0..).filter(|(_, at)| !is_left_out(*at)).map(|it| it.0).collect();
        (!items.is_empty()).then(|| codec::encode_for::<Vec<(ObjectId, E)>>(&items)).transpose()
    }

    fn unpack(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.open.items.extend(codec::decode::<Vec<_>>(bytes)?);
        Ok(())
    }
}

/// A batch, and where the observer's bits for it are in [`Received::picks`].
type Delivery<E> = (Arc<Batch<E>>, Range<usize>);

/// The events of one type that an observer has yet to read: its copies, and then its deliveries.
pub struct Received<E> {
    copies: Vec<(ObjectId, E)>,
    deliveries: Vec<Delivery<E>>,
    picks: Vec<u64>,
    /// How many bits are set in `picks`.
    delivered: usize,
}

impl<E: Event> Received<E> {
    pub const EMPTY: Self = Self { copies: Vec::new(), deliveries: Vec::new(), picks: Vec::new(), delivered: 0 };

    pub fn boxed() -> Box<dyn AnyReceived> {
        Box::new(Self::EMPTY)
    }

    /// As it yields each event, it has the thread's [`Finder`] expect the addressee.
    #[inline]
    pub fn iter(this: Option<&Self>) -> Iter<'_, E> {
        let (copies, deliveries, all_picks) =
            this.map_or((&[][..], &[][..], &[][..]), |this| (&this.copies[..], &this.deliveries[..], &this.picks[..]));
        Iter {
            items: copies,
            slots: &[],
            first: 0,
            bits: slots::bits(slots::low_bits(copies.len())),
            picks: None,
            deliveries,
            all_picks,
            left: this.map_or(0, Self::len),
        }
    }

    fn copy_out(&mut self) {
        let (mut copies, delivered) = (std::mem::take(&mut self.copies), self.delivered);
        copies.reserve(delivered);
        copies.extend(Self::iter(Some(self)).map(|(to, event)| (to, event.clone())));
        self.clear();
        self.copies = copies;
    }

    /// Adds events after all that it has.
    pub fn append(&mut self, events: impl IntoIterator<Item = (ObjectId, E)>) {
        self.copy_out();
        self.copies.extend(events);
    }

    pub fn take(&mut self) -> Vec<(ObjectId, E)> {
        self.copy_out();
        std::mem::take(&mut self.copies)
    }
}

pub struct Iter<'a, E> {
    /// The copies or a batch, with the slots if it is a batch.
    items: &'a [(ObjectId, E)],
    slots: &'a [AtomicU32],
    /// What is left of the 64 items from `first` on, and the picks of the later ones. Copies are all picked.
    first: usize,
    bits: Bits,
    picks: Option<&'a [u64]>,
    deliveries: &'a [Delivery<E>],
    all_picks: &'a [u64],
    left: usize,
}

impl<'a, E> Iterator for Iter<'a, E> {
    type Item = (ObjectId, &'a E);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(at) = self.bits.next().map(|bit| self.first + bit) {
                if let Some(slot) = self.slots.get(at) {
                    Finder::expect(slot.load(Relaxed));
                }
                self.left -= 1;
                return self.items.get(at).map(|(to, event)| (*to, event));
            }
            self.first += PAGE;
            if self.first >= self.items.len() {
                let (batch, picks) = self.deliveries.split_off_first()?;
                (self.items, self.slots, self.first) = (&batch.items, batch.slots(), 0);
                self.picks = self.all_picks.get(picks.clone());
            }
            let all = slots::low_bits(self.items.len() - self.first);
            self.bits = slots::bits(self.picks.map_or(all, |picks| picks[self.first / PAGE]));
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }

    fn count(self) -> usize {
        self.left
    }
}

pub trait AnyReceived: Any + Send + Sync {
    fn len(&self) -> usize;
    fn clear(&mut self);
    fn each_addressee(&self, visit: &mut dyn FnMut(ObjectId));
    /// A copy that holds on to no batch, and about what that takes.
    fn duplicate(&self) -> (Box<dyn AnyReceived>, usize);
    fn empty(&self) -> Box<dyn AnyReceived>;
    /// Of each event, with its addressee.
    fn hashes(&self) -> Vec<u64>;
    /// Adds the events at the places that are picked to another's.
    fn copy_to(&self, to: &mut dyn AnyReceived, picks: &dyn Fn(usize) -> bool);
    fn pack(&self) -> Result<codec::Bytes>;
    fn unpack(&mut self, bytes: &[u8]) -> Result<()>;
}

impl Upcast for dyn AnyReceived {
    fn upcast(&self) -> &dyn Any {
        self
    }
}

impl<E: Event> AnyReceived for Received<E> {
    fn len(&self) -> usize {
        self.copies.len() + self.delivered
    }

    fn clear(&mut self) {
        self.copies.clear();
        self.deliveries.clear();
        self.picks.clear();
        self.delivered = 0;
    }

    fn each_addressee(&self, visit: &mut dyn FnMut(ObjectId)) {
        Self::iter(Some(self)).for_each(|(to, _)| visit(to));
    }

    fn duplicate(&self) -> (Box<dyn AnyReceived>, usize) {
        let copies: Vec<_> = Self::iter(Some(self)).map(|(to, event)| (to, event.clone())).collect();
        let bytes = size_of_val(&copies[..]);
        (Box::new(Self { copies, ..Self::EMPTY }), bytes)
    }

    fn empty(&self) -> Box<dyn AnyReceived> {
        Self::boxed()
    }

    fn hashes(&self) -> Vec<u64> {
        Self::iter(Some(self)).map(|(to, event)| codec::hash(to.0, event)).collect()
    }

    fn copy_to(&self, to: &mut dyn AnyReceived, picks: &dyn Fn(usize) -> bool) {
        let to = cast_mut::<Self>(to);
        to.copy_out();
        for (at, (object, event)) in Self::iter(Some(self)).enumerate() {
            if picks(at) {
                to.copies.push((object, event.clone()));
            }
        }
    }

    fn pack(&self) -> Result<codec::Bytes> {
        codec::encode_for::<Vec<(ObjectId, E)>>(&Self::iter(Some(self)).collect::<Vec<_>>())
    }

    fn unpack(&mut self, bytes: &[u8]) -> Result<()> {
        self.copies.extend(codec::decode::<Vec<_>>(bytes)?);
        Ok(())
    }
}
