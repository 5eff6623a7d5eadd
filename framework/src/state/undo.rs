//! A state manager's tracks, one for each of its columns.

use std::any::Any;

use super::observer::Stale;
use super::slots::{Slot, SlotSet};
use super::track::{Route, Serial, Track};
use super::{AnyColumn, AnyValue, ChangeRecord, Kind, StateManager, TypeIndex};
use crate::tasks::TaskManager;

impl StateManager {
    /// Gives each column a track unless it has one, or drops them all.
    pub fn set_tracked(&mut self, is_tracked: bool) {
        self.is_tracked = is_tracked;
        for (index, _, kind) in self.types.values().filter(|(index, ..)| self.columns.get(*index).is_some()) {
            let track = &mut self.controllers[index].track;
            *track = is_tracked.then(|| track.take().unwrap_or_else(|| Box::new(Track::new(kind.items))));
        }
    }

    pub fn tracks(&mut self) -> impl Iterator<Item = &mut Track> {
        self.controllers.iter_mut().filter_map(|controller| controller.track.as_deref_mut())
    }

    /// About what its values take. It needs its tracks for that.
    pub fn bytes(&self) -> usize {
        let each = |index: TypeIndex| self.controllers[index].track.as_ref().map_or(0, |track| track.item_bytes());
        self.columns.iter().map(|(index, column)| column.slots().len() * each(index)).sum()
    }

    pub(super) fn keep_removed(&mut self, removed: &SlotSet) {
        for (index, column) in self.columns.iter().take_while(|_| self.is_tracked) {
            if let Some(track) = &mut self.controllers[index].track
                && removed.first_shared(column.slots()).is_some()
            {
                track.keep(column, column.slots(), removed);
            }
        }
    }

    /// Called before another manager's distribution is [committed to](ChangeRecord::commit_to) its columns. A new
    /// object is logged in each, so that going back drops whatever frame systems have posted on it since.
    pub fn keep_replaced_by(&mut self, record: &ChangeRecord<'_>) {
        if !self.is_tracked || record.work == 0 && !record.scene.changes.any {
            return;
        }
        for (index, column) in self.columns.iter() {
            if let Some(track) = &mut self.controllers[index].track {
                let written = record.values_of(index).map(|change| &change.slots).chain([record.created()]);
                written.for_each(|slots| track.keep(column, column.slots(), slots));
            }
        }
    }

    /// Makes some values what they are in `source`, outside any distribution. It is for view values, which have no hash.
    pub fn copy_in(&mut self, index: TypeIndex, source: &dyn AnyColumn, slots: &SlotSet, tasks: &TaskManager) {
        if let Some(column) = self.columns.get_mut(index) {
            self.controllers[index].track.iter_mut().for_each(|track| track.keep(column, column.slots(), slots));
            column.copy_from(source, slots, tasks);
        }
    }

    /// Adds the values that may be otherwise at the route's end than they are now.
    pub fn add_differing(&self, route: Route, differing: &mut Stale) {
        for (index, controller) in self.controllers.iter().enumerate() {
            controller.track.iter().for_each(|track| track.add_differing(route, differing.values.get_mut(index)));
        }
    }

    pub fn has_hashes(&self) -> bool {
        self.hashes.is_some()
    }

    /// Puts the values back. If it [has hashes](Self::has_hashes), `differing` says where.
    pub fn restore(&mut self, route: Route, differing: &Stale) {
        for (index, column) in self.columns.iter_mut() {
            if let (Some(track), Kind::Value(kind)) = (&mut self.controllers[index].track, &self.types[index].kind) {
                track.restore(column as &mut dyn Any, &kind.slots_of, route);
            }
        }
        if let Some(hashes) = &mut self.hashes {
            hashes.mark_stale(None, &differing.objects);
            differing.values.iter().for_each(|(index, slots)| hashes.mark_stale(Some(index), slots));
        }
    }

    /// See [`Track::past_of`]. The last entry is for all marks that are left.
    pub fn past_of(&self, index: TypeIndex, slot: Slot) -> Vec<(Serial, Option<&AnyValue>)> {
        let mut past = self.controllers[index].track.as_ref().map_or(Vec::new(), |track| track.past_of(slot));
        past.push((Serial::MAX, self.columns.get(index).and_then(|column| column.item(slot))));
        past
    }
}
