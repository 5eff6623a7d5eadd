//! Which of the doors around the eye are closed.

use purlin::IdMap;
use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Gate, Orientation, Position};

use super::table::{Change, Table};
use crate::pack::{Door, Pack};

/// A door is closed while it is within this of where it was baked, in metres and in radians. Its doorway is
/// marked wider than it is by more than this.
const AJAR: f32 = 0.005;

#[derive(Clone, Copy)]
struct Closed {
    /// The first clock after which it was found so.
    since: u64,
    /// Whether it waits for its far side, and so is about to open.
    has_gate: bool,
}

#[derive(Default)]
pub(super) struct Doors {
    closed: IdMap<Closed>,
    clock: u64,
}

impl Doors {
    /// A door that is not in the scene is not drawn either, and so hides nothing. But one that is as it was
    /// baked, within `range` of one of the places, is about to be there.
    pub fn follow<S>(&mut self, pack: &Pack, places: &[DVec3], range: f32, table: &Table, task: &Task<S>) {
        let (known, reach) = (std::mem::take(&mut self.closed), pack.head.layout.view);
        let near = pack.indoors.interiors.iter().filter(|it| places.iter().any(|&place| it.distance(place) <= reach));
        self.clock = task.clock();
        for &Door { id, position, orientation } in near.flat_map(|interior| &interior.doors) {
            let stands_at = |place: DVec3| place.distance(position) <= AJAR.into();
            let (is_closed, since) = match task.get::<Position>(id).zip(task.get::<Orientation>(id)) {
                Some((place, turn)) => {
                    (stands_at(place.0) && 2.0 * (turn.0 * orientation.inverse()).xyz().length() <= AJAR, self.clock)
                }
                None => {
                    let is_in_place = |it: &Change| !it.differs_in(Position::NAME) && !it.differs_in(Orientation::NAME);
                    let is_near = places.iter().any(|place| place.distance(position) <= range.into());
                    (is_near && table.get(id).is_none_or(is_in_place), 0)
                }
            };
            if is_closed {
                let since = known.get(&id).map_or(if known.is_empty() { 0 } else { since }, |known| known.since);
                self.closed.insert(id, Closed { since, has_gate: task.get::<Gate>(id).is_some() });
            }
        }
    }

    /// Frames show it between two clocks, so it must have been closed after both. With `looks_ahead`, one that
    /// is about to open counts as open.
    pub fn is_closed(&self, id: ObjectId, looks_ahead: bool) -> bool {
        self.closed.get(&id).is_some_and(|it| (it.since < self.clock || it.since == 0) && !(looks_ahead && it.has_gate))
    }
}
