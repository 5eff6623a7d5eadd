//! A world's part of a snapshot: which of its objects are in the scene, and what has become of the others.

use std::sync::Arc;

use purlin::Memento;
use purlin::prelude::*;

use super::World;
use super::population::{Population, Roll};
use super::versions::Version;

pub(crate) struct KeptWorld {
    changes: Arc<Version>,
    roll: Option<Arc<Roll>>,
    is_behind: bool,
    pub is_first_step: bool,
}

impl World {
    /// `last` again, if nothing has changed since.
    pub fn keep(&self, last: Option<&Memento>, is_first_step: bool) -> Memento {
        let old = last.and_then(|last| last.get::<KeptWorld>().ok());
        let roll = self.population.as_ref().and_then(|it| it.roll(old.and_then(|old| old.roll.as_ref())));
        let new = KeptWorld {
            changes: self.changes.table().version(),
            roll,
            is_behind: self.changes.is_behind(),
            is_first_step,
        };
        let has_changes = old.is_none_or(|old| !Arc::ptr_eq(&old.changes, &new.changes));
        let has_roll = old.is_none_or(|old| old.roll.as_ref().map(Arc::as_ptr) != new.roll.as_ref().map(Arc::as_ptr));
        let has_flags = old.is_none_or(|old| (old.is_behind, old.is_first_step) != (new.is_behind, is_first_step));
        last.filter(|_| !(has_changes || has_roll || has_flags)).cloned().unwrap_or_else(|| {
            let roll = new.roll.as_ref().filter(|_| has_roll).map_or(0, |roll| roll.bytes());
            let bytes = roll + if has_changes { new.changes.bytes() } else { 0 };
            Memento::new(new, bytes)
        })
    }

    pub fn adopt_unless_known<S>(&mut self, id: ObjectId, task: &Task<S>) {
        if self.population.as_ref().is_some_and(|population| !population.expects(id)) {
            self.adopt(id, task);
        }
    }

    /// To look at the past changes nothing that the player has done.
    pub fn go_back<S>(&mut self, kept: &KeptWorld, is_past: bool, task: &Task<S>) {
        if is_past {
            self.changes.set_aside();
        }
        if self.changes.table().go_back(&kept.changes) {
            self.show_marks();
        }
        if !is_past {
            self.changes.commit();
            self.changes.set_behind(kept.is_behind);
        }
        if let Some(population) = &mut self.population {
            *population = Population::resume(kept.roll.as_ref().map(|roll| roll.census()), task.clock());
        }
    }
}
