//! Which zones the player's marks are on.

use std::collections::BTreeMap;

use super::holds::Holds;
use super::map::Map;
use crate::marks::Mark;

/// The marks on each model that has some, relative to its block.
#[derive(Default)]
pub(super) struct Scars(BTreeMap<u32, Vec<Mark>>);

impl Scars {
    /// Returns the models that the mark is on.
    fn place(&mut self, mark: Mark, map: &Map) -> Vec<u32> {
        let mut models = Vec::new();
        map.around(mark.at, mark.radius, |_, block, at| {
            for zone in map.pack.zones[block.zones.range()].iter().filter(|it| it.bounds.distance(at) < mark.radius) {
                self.0.entry(zone.full).or_default().push(Mark { at: at.into(), ..mark });
                models.push(zone.full);
            }
        });
        models
    }

    /// Returns whether it is on any scenery.
    pub fn add(&mut self, mark: Mark, map: &Map, holds: &mut Holds) -> bool {
        let models = self.place(mark, map);
        models.iter().for_each(|&id| holds.set_marks(id, &self.0[&id]));
        !models.is_empty()
    }

    /// Has the caches hold the world with just these marks. They may have it with another game's.
    pub fn reset(&mut self, marks: &[Mark], map: &Map, holds: &mut Holds) {
        *self = Self::default();
        marks.iter().filter(|mark| mark.check().is_ok()).for_each(|&mark| _ = self.place(mark, map));
        for id in holds.marked().into_iter().chain(self.0.keys().copied()) {
            holds.set_marks(id, self.0.get(&id).map_or(&[], |marks| marks));
        }
    }
}
