//! Turns what is seen, and what predictors expect to be, into how soon each resource is needed.

use purlin_interfaces::Outlook;
use purlin_interfaces::glam::{DVec3, Vec3};

use super::map::{Map, Zones};
use crate::pack::Block;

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
    pub seen: &'a mut Zones,
}

impl Planner<'_> {
    /// A block's coarser levels come with its finer ones, to stand in until those are there.
    fn expect_seen(&mut self, place: DVec3, margin: f32, seconds: f32) {
        let Self { map, ranges: Ranges(ranges), wishes, seen, .. } = self;
        let speed = self.velocity.length().max(WALK).max(self.doubt);
        map.around(place, ranges[2] + margin, |number, block: &Block, at| {
            let when = |distance: f32, level: usize| {
                (distance - margin <= ranges[level]).then(|| seconds + (distance - ranges[level]).max(0.0) / speed)
            };
            let (distance, zones) =
                (block.bounds[0].distance(at), || block.zones.ids().filter(|&zone| seen.has_near(zone)));
            let is_seen = || !block.zones.ids().is_empty() && (seen.has_far(number) || zones().next().is_some());
            let Some(proxy) = when(distance, 2).filter(|_| is_seen()) else { return };
            wishes.add(block.proxy, proxy);
            if let Some(seconds) = when(distance, 1) {
                wishes.add(block.reduced, seconds);
            }
            for zone in
                zones().take_while(|_| distance - margin <= ranges[0]).map(|zone| &map.pack.zones[zone as usize])
            {
                if let Some(seconds) = when(zone.bounds.distance(at), 0) {
                    wishes.add(zone.full, seconds);
                }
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
        let Some(zone) = pack.zones.get(zone as usize) else { return };
        let block = &pack.blocks[zone.block as usize];
        let levels = [zone.full, block.reduced, block.proxy].into_iter().zip(self.ranges.0);
        levels.filter(|(_, range)| distance <= *range).for_each(|(id, _)| self.wishes.add(id, seconds.max(SOON)));
    }

    fn expect_around(&mut self, place: DVec3, margin: f32, seconds: f32) {
        self.seen.fill();
        self.expect_seen(place, margin + self.doubt, seconds.max(SOON));
    }

    fn expect_view(&mut self, place: DVec3, margin: f32, seconds: f32) {
        self.map.see(place, margin.max(0.0) + self.doubt, true, self.seen);
        self.expect_seen(place, margin + self.doubt, seconds.max(SOON));
    }
}
