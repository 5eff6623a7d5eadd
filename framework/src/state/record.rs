//! The one record of what a distribution has changed. Observers, replicas, hashes, blending and the
//! journal all read it, and keep what they need.

use super::controller::{ChangeController, ValueChange};
use super::slots::SlotSet;
use super::{Columns, Observer, Outbox, TypeIndex, UniversalScene, spread};
use crate::tasks::TaskManager;

/// When a distribution takes place, which decides who hears its events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// After a clock's tasks. Everyone hears.
    Clock,
    /// Before a clock, for an entry of the journal. Frame systems have had its events already.
    Intake,
    /// After frame systems, for their view values and for their events to each other.
    Frame,
}

/// It is read after the values are committed, and while the removed objects are still there. It borrows
/// what the distribution has in hand, so nothing is copied that no reader asks for.
pub struct ChangeRecord<'a> {
    pub phase: Phase,
    /// With the new objects, each system's notices and its fresh objects.
    pub scene: &'a UniversalScene,
    /// The outboxes that have landed, with their events, services and orders.
    pub landing: &'a [Outbox],
    /// The values as they are now, of the types that the distribution's own manager holds.
    pub(super) columns: &'a Columns,
    pub(super) controllers: &'a mut [ChangeController],
    /// A measure of how many values have changed.
    pub(super) work: usize,
    pub tasks: &'a TaskManager,
}

impl ChangeRecord<'_> {
    pub fn created(&self) -> &SlotSet {
        &self.scene.changes.created
    }

    pub fn removed(&self) -> &SlotSet {
        &self.scene.changes.removed
    }

    /// The objects that came, went or lost their names.
    pub fn changed_objects(&self) -> impl Iterator<Item = &SlotSet> {
        let changes = &self.scene.changes;
        [&changes.created, &changes.removed, &changes.renamed].into_iter().filter(|_| changes.any)
    }

    /// Which values of one type have changed, and who posted them.
    pub fn values_of(&self, index: TypeIndex) -> impl Iterator<Item = &ValueChange> {
        self.controllers[index].changes()
    }

    /// As [`values_of`](Self::values_of), for every type.
    pub fn values(&self) -> impl Iterator<Item = (TypeIndex, &ValueChange)> {
        let types = if self.work > 0 { self.controllers.len() } else { 0 };
        (0..types).flat_map(|index| self.values_of(index).map(move |change| (index, change)))
    }

    /// Commits the values of the types that `columns` holds, which the distribution's manager does not.
    pub fn commit_to(&mut self, columns: &mut Columns) {
        let (landing, tasks, columns) = (self.landing, self.tasks, columns.entries(0));
        let pairs = self.controllers.iter_mut().zip(columns).filter(|(controller, _)| controller.is_busy());
        let pairs = pairs.filter_map(|(controller, column)| Some((controller, column.get_mut()?)));
        spread(tasks, self.work, pairs, |(controller, column)| controller.commit(*column, landing, tasks));
    }

    /// Moves the values that posts have replaced into those of `columns` that there are.
    pub fn move_replaced(&mut self, columns: &mut Columns) {
        let tasks = self.tasks;
        let pairs = self.controllers.iter_mut().zip(columns.entries(0)).filter(|(controller, _)| controller.is_busy());
        let pairs = pairs.filter_map(|(controller, column)| Some((controller, column.get_mut()?)));
        spread(tasks, self.work, pairs, |(controller, column)| controller.move_replaced(*column, tasks));
    }

    /// Has each observer take what it listens to. `more` are columns that the record's manager lacks.
    pub fn tell<'o>(&self, observers: impl Iterator<Item = &'o mut Observer>, more: Option<&Columns>) {
        let events: usize = self.landing.iter().flat_map(Outbox::sent).map(|(_, sent)| sent.len()).sum();
        if self.work == 0 && events == 0 && !self.scene.changes.any {
            return;
        }
        // An observer's cost for a page is a small part of a controller's.
        let work = self.work / 8 + events / 4;
        spread(self.tasks, work, observers.filter(|observer| observer.is_active), |observer| observer.read(self, more));
    }
}
