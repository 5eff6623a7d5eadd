//! Hides the jump of a value that a rollback has corrected.
//!
//! The picture shows the true value, [shifted](Value::shift) by the error that was corrected. That error then fades, so an
//! object keeps its speed while it drifts to where it belongs.

use std::collections::BTreeMap;

use super::columns::{cast, cast_mut};
use super::slots::{Slot, SlotSet};
use super::storage::Column;
use super::{AnyColumn, Directory, Value};
use crate::{IdMap, ObjectId, codec, math};

/// In seconds: an error falls to about a third in this time, and is dropped after five times as long.
const FADE: f32 = 0.08;

/// What the simulation now says an object's value was, and what the picture had instead.
struct Offset<T> {
    id: ObjectId,
    right: T,
    wrong: T,
    age: f32,
}

pub struct Corrections<T> {
    /// The values from before the rollback that is under way.
    before: BTreeMap<Slot, (ObjectId, T)>,
    offsets: BTreeMap<Slot, Offset<T>>,
}

impl<T: Value> Corrections<T> {
    pub fn boxed() -> Box<dyn AnyCorrections> {
        Box::new(Self { before: BTreeMap::new(), offsets: BTreeMap::new() })
    }
}

/// The columns of the last two clocks, between which a frame blends.
pub struct Blend<'a> {
    pub previous: &'a dyn AnyColumn,
    pub latest: &'a dyn AnyColumn,
    pub directory: &'a Directory,
}

pub trait AnyCorrections: Send + Sync {
    /// Keeps the values that a rollback is about to replace, or has just replaced. The first of each slot counts.
    fn note(&mut self, values: &dyn AnyColumn, slots: &SlotSet, directory: &Directory);
    /// Ends a rollback. With no `jumps` it has ended at another clock than it began, and nothing is smoothed.
    fn compare(&mut self, latest: &dyn AnyColumn, directory: &Directory, jumps: Option<&IdMap<()>>);
    /// Fades the errors, and fills `smoothed` with what a frame shows. `frame` is its blend, and its length in seconds.
    fn show(&mut self, blend: Blend<'_>, frame: (f32, f32), smoothed: &mut dyn AnyColumn);
}

impl<T: Value> AnyCorrections for Corrections<T> {
    fn note(&mut self, values: &dyn AnyColumn, slots: &SlotSet, directory: &Directory) {
        let values = cast::<Column<T>>(values);
        for (slot, value) in slots.iter().filter_map(|slot| Some((slot, values.get(slot)?))) {
            self.before.entry(slot).or_insert_with(|| (directory.id(slot), value.clone()));
        }
    }

    fn compare(&mut self, latest: &dyn AnyColumn, directory: &Directory, jumps: Option<&IdMap<()>>) {
        let (latest, before) = (cast::<Column<T>>(latest), std::mem::take(&mut self.before));
        let Some(jumps) = jumps else { return };
        for (slot, (id, old)) in before {
            let is_same = directory.slot(id) == Some(slot) && !jumps.contains_key(&id);
            let Some(new) = latest.get(slot).filter(|new| is_same && codec::hash(0, new) != codec::hash(0, &old))
            else {
                continue;
            };
            let wrong = match self.offsets.get(&slot).filter(|earlier| earlier.id == id) {
                Some(earlier) => old.shift(&earlier.right, &earlier.wrong),
                None => old,
            };
            self.offsets.insert(slot, Offset { id, right: new.clone(), wrong, age: 0.0 });
        }
    }

    fn show(
        &mut self,
        Blend { previous, latest, directory }: Blend<'_>,
        (share, seconds): (f32, f32),
        smoothed: &mut dyn AnyColumn,
    ) {
        let (previous, latest) = (cast::<Column<T>>(previous), cast::<Column<T>>(latest));
        let smoothed = cast_mut::<Column<T>>(smoothed);
        smoothed.clear();
        self.offsets.retain(|&slot, offset| {
            offset.age += seconds;
            let is_current = offset.age < 5.0 * FADE && directory.slot(offset.id) == Some(slot);
            let Some(value) = latest.get(slot).filter(|_| is_current) else { return false };
            offset.wrong = offset.right.blend(&offset.wrong, math::exp(-seconds / FADE));
            let blended = previous.get(slot).map(|previous| previous.blend(value, share));
            smoothed.put(slot, blended.as_ref().unwrap_or(value).shift(&offset.right, &offset.wrong));
            true
        });
    }
}
