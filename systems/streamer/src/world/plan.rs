//! Turns what is seen, and what predictors expect to be, into how soon each resource is needed.

use purlin_interfaces::Outlook;
use purlin_interfaces::glam::{DVec3, Vec3};

use super::doors::Doors;
use super::map::Map;
use super::portals::Passages;
use super::seen::{Seen, Standpoint};
use crate::pack::{Block, OUTSIDE};

/// The least speed that the eye is taken to have, when a distance is turned into a time.
pub(super) const WALK: f32 = 5.0;
/// Nothing that is only expected is as urgent as what is seen.
pub(super) const SOON: f32 = 0.05;

/// The distances up to which zones are drawn in full, blocks reduced, and blocks as proxies.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Ranges(pub [f32; 3]);

/// How soon each resource is needed.
pub(super) struct Wishes {
    seconds: Vec<f32>,
    pub ids: Vec<u32>,
}

impl Wishes {
    pub fn new(map: &Map) -> Self {
        Self { seconds: vec![f32::MAX; map.pack.records.len()], ids: Vec::new() }
    }

    pub fn get(&self, id: u32) -> Option<f32> {
        self.seconds.get(id as usize).copied().filter(|&seconds| seconds < f32::MAX)
    }

    #[inline]
    pub fn add(&mut self, id: u32, seconds: f32) {
        if let Some(known) = self.seconds.get_mut(id as usize).filter(|known| seconds < **known) {
            self.ids.extend((*known == f32::MAX).then_some(id));
            *known = seconds;
        }
    }

    pub fn clear(&mut self) {
        self.ids.drain(..).for_each(|id| self.seconds[id as usize] = f32::MAX);
    }
}

pub(super) struct Planner<'a> {
    pub map: &'a Map,
    pub ranges: Ranges,
    pub eye: DVec3,
    pub velocity: Vec3,
    /// Added to every margin, while it is not known which way the eye will go.
    pub doubt: f32,
    pub wishes: &'a mut Wishes,
    pub seen: &'a mut Seen,
    pub doors: &'a Doors,
    pub lead: f32,
}

impl Planner<'_> {
    /// A block's coarser levels come with its finer ones, to stand in until those are there.
    fn expect_seen(&mut self, place: DVec3, margin: f32, seconds: f32) {
        let Self { map, ranges: Ranges(ranges), wishes, seen, .. } = self;
        let speed = self.velocity.length().max(WALK).max(self.doubt);
        let pack = &*map.pack;
        map.around(place, ranges[2] + margin, |_, block: &Block, at| {
            let when = |distance: f32, level: usize| {
                (distance - margin <= ranges[level]).then(|| seconds + (distance - ranges[level]).max(0.0) / speed)
            };
            let (distance, origin, mut is_seen) = (block.bounds[0].distance(at), map.origin(block), false);
            let Some(proxy) = when(distance, 2) else { return };
            for id in block.zones.ids().filter(|&id| seen.has_zone(pack, id, origin, || true)) {
                let (zone, shelter) = (&pack.zones[id as usize], pack.shelter(id));
                is_seen |= !shelter.is_indoors();
                // Beyond full detail, only zones indoors have anything of their own.
                if when(distance, 0).is_none() && pack.indoors.shelters.is_empty() {
                    break;
                }
                let own = zone.bounds.distance(at);
                if let Some(seconds) = when(own, 0).filter(|_| seen.has_zone(pack, id, origin, || false)) {
                    wishes.add(zone.full, seconds);
                }
                if shelter.is_indoors() && own + margin.max(0.0) > ranges[0] {
                    wishes.add(shelter.reduced, proxy);
                }
            }
            if is_seen {
                wishes.add(block.proxy, proxy);
                wishes.add(block.reduced, when(distance, 1).unwrap_or(f32::MAX));
            }
        });
    }
}

impl Outlook for Planner<'_> {
    fn eye(&self) -> DVec3 {
        self.eye
    }

    fn velocity(&self) -> Vec3 {
        self.velocity
    }

    fn ranges(&self) -> [f32; 2] {
        [self.ranges.0[0], self.ranges.0[2]]
    }

    fn distance(&self, place: DVec3, zone: u32) -> f32 {
        let pack = &self.map.pack;
        pack.zones.get(zone as usize).map_or(f32::MAX, |zone| {
            zone.bounds.distance((place - self.map.origin(&pack.blocks[zone.block as usize])).as_vec3())
        })
    }

    fn zones_near(&self, place: DVec3, radius: f32, zones: &mut Vec<u32>) {
        zones.clear();
        self.map.around(place, radius, |_, block, at| {
            let candidates = block.zones.ids().take_while(|_| block.bounds[0].distance(at) <= radius);
            zones.extend(candidates.filter(|&zone| self.map.pack.zones[zone as usize].bounds.distance(at) <= radius));
        });
    }

    fn connections(&self, zone: u32) -> &[(u32, f32)] {
        let pack = &self.map.pack;
        pack.zones.get(zone as usize).map_or(&[], |zone| &pack.connections[zone.connections.range()])
    }

    fn expect_zone(&mut self, zone: u32, distance: f32, seconds: f32) {
        let pack = &self.map.pack;
        let (Some(own), shelter) = (pack.zones.get(zone as usize), pack.shelter(zone)) else { return };
        let block = &pack.blocks[own.block as usize];
        let levels = match shelter.is_indoors() {
            true if distance <= self.ranges.0[0] => [own.full; 3],
            true => [shelter.reduced; 3],
            false => [own.full, block.reduced, block.proxy],
        };
        let levels = levels.into_iter().zip(self.ranges.0);
        levels.filter(|(_, range)| distance <= *range).for_each(|(id, _)| self.wishes.add(id, seconds.max(SOON)));
    }

    fn expect_around(&mut self, place: DVec3, margin: f32, seconds: f32) {
        self.seen.fill();
        self.expect_seen(place, margin + self.doubt, seconds.max(SOON));
    }

    fn expect_view(&mut self, place: DVec3, margin: f32, seconds: f32) {
        // A place that the eye is heading for may lie beyond a wall. One that it could not get to is a jump's end.
        let is_ahead = place.distance(self.eye) as f32 <= 1.01 * self.velocity.length() * seconds;
        let from = if is_ahead { self.eye } else { place };
        let standpoint =
            Standpoint { place, margin: margin.max(0.0) + self.doubt, from, is_guess: true, looks_ahead: true };
        self.seen.look(self.map, self.doors, standpoint);
        self.expect_seen(place, margin + self.doubt, seconds.max(SOON));
    }

    fn ways(&self, length: f32, ways: &mut Vec<(u32, f32)>) {
        let (pack, mut zones, mut is_outside) = (&self.map.pack, Vec::new(), true);
        ways.clear();
        for interior in pack.indoors.interiors.iter().filter(|it| it.distance(self.eye) <= length) {
            let at = interior.local(self.eye);
            is_outside &= interior.room_at(at) == OUTSIDE;
            for (room, way) in (Passages { interior, is_closed: &|_| false }).walk(at, length) {
                ways.extend(
                    interior.zones[interior.rooms[room as usize].zones.range()].iter().map(|&zone| (zone, way)),
                );
            }
        }
        self.zones_near(self.eye, WALK, &mut zones);
        let around = zones.into_iter().filter(|&zone| is_outside && !self.is_indoors(zone));
        ways.extend(around.map(|zone| (zone, 0.0)));
    }

    fn is_indoors(&self, zone: u32) -> bool {
        self.map.pack.shelter(zone).is_indoors()
    }

    fn lead(&self) -> f32 {
        self.lead
    }
}
