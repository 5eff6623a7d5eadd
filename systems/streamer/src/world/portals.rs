//! What is seen through the portals of an interior, and where one can walk through them.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, VecDeque};

use purlin_interfaces::glam::Vec3;

use super::directions::Directions;
use crate::pack::{Bounds, Interior, NONE, OUTSIDE};

/// An interior, with which of its doors are closed.
#[derive(Clone, Copy)]
pub(super) struct Passages<'a> {
    pub interior: &'a Interior,
    pub is_closed: &'a dyn Fn(u32) -> bool,
}

/// What may be seen from anywhere in a part of one room.
pub(super) struct Prospect {
    pub rooms: BTreeSet<u32>,
    pub outside: Directions,
    /// The doors that this depends on, each with whether it was closed.
    doors: BTreeMap<u32, bool>,
}

impl Passages<'_> {
    pub fn prospect(&self, room: u32, eyes: Bounds) -> Prospect {
        let (doors, mut rooms) = (RefCell::new(BTreeMap::new()), BTreeSet::new());
        let is_closed =
            |door: u32| door != NONE && *doors.borrow_mut().entry(door).or_insert_with(|| (self.is_closed)(door));
        let passages = Passages { is_closed: &is_closed, ..*self };
        let outside = passages.look(room, eyes, Directions::ALL, |room| _ = rooms.insert(room));
        Prospect { rooms, outside, doors: doors.take() }
    }

    pub fn still_has(&self, prospect: &Prospect) -> bool {
        prospect.doors.iter().all(|(&door, &was_closed)| (self.is_closed)(door) == was_closed)
    }

    /// The open portals out of a room.
    fn exits(&self, room: u32) -> impl Iterator<Item = u32> {
        let Interior { rooms, portals, .. } = self.interior;
        let is_open = |&portal: &u32| !(self.is_closed)(rooms[portals[portal as usize].to as usize].door);
        rooms[room as usize].portals.ids().filter(is_open)
    }

    /// Calls `reach` with each room that may be seen in these directions, from anywhere in `eyes` that is in the
    /// room `start`. Returns the directions in which the outside may be.
    ///
    /// A line of sight crosses portals one after the other. So its direction leads from the eyes to each, and
    /// from each to the next. For each portal this gathers the directions that pass, until none are added.
    pub fn look(&self, start: u32, eyes: Bounds, directions: Directions, mut reach: impl FnMut(u32)) -> Directions {
        /// For a portal: the directions from the eyes to it, those that pass, and whether it is in the queue.
        struct Passing {
            possible: Directions,
            found: Directions,
            is_queued: bool,
        }
        let portals = &self.interior.portals;
        let (mut passing, mut outside) = (HashMap::<u32, Passing>::new(), Directions::NONE);
        let mut queue = VecDeque::from([(start, None)]);
        reach(start);
        while let Some((room, entrance)) = queue.pop_front() {
            let arriving = entrance.and_then(|entrance| passing.get_mut(&entrance)).map_or(directions, |entrance| {
                entrance.is_queued = false;
                entrance.found
            });
            for exit in self.exits(room) {
                let portal = &portals[exit as usize];
                let rearmost = Vec3::select(portal.normal.cmpgt(Vec3::ZERO), eyes.0[0], eyes.0[1]);
                if portal.normal.dot(rearmost) > portal.offset + 0.05 {
                    continue;
                }
                let own = passing.entry(exit).or_insert_with(|| {
                    let possible = directions.between(eyes, portal.bounds).along(portal.normal);
                    Passing { possible, found: Directions::NONE, is_queued: false }
                });
                let mut through = arriving.and(own.possible);
                if let Some(entrance) = entrance.filter(|_| !own.found.contains(through)) {
                    through = through.between(portals[entrance as usize].bounds, portal.bounds);
                }
                if own.found.contains(through) {
                    continue;
                }
                own.found = own.found.or(through);
                if portal.to == OUTSIDE {
                    outside = outside.or(through);
                } else if !std::mem::replace(&mut own.is_queued, true) {
                    reach(portal.to);
                    queue.push_back((portal.to, Some(exit)));
                }
            }
        }
        if start == OUTSIDE { directions } else { outside }
    }

    /// Each room within a walk of some length, with the length of the way to it.
    pub fn walk(&self, from: Vec3, length: f32) -> BTreeMap<u32, f32> {
        let (mut ways, mut entries) = (BTreeMap::new(), vec![from]);
        // The bits of a length that is not negative are in the length's order.
        let mut open = BinaryHeap::from([(Reverse(0), self.interior.room_at(from), 0)]);
        while let Some((Reverse(way), room, entry)) = open.pop() {
            if ways.contains_key(&room) {
                continue;
            }
            ways.insert(room, f32::from_bits(way));
            for portal in self.exits(room).map(|exit| &self.interior.portals[exit as usize]) {
                let crossing = entries[entry].max(portal.bounds.0[0]).min(portal.bounds.0[1]);
                let way = f32::from_bits(way) + entries[entry].distance(crossing);
                if way <= length && !ways.contains_key(&portal.to) {
                    open.push((Reverse(way.to_bits()), portal.to, entries.len()));
                    entries.push(crossing);
                }
            }
        }
        ways
    }
}
