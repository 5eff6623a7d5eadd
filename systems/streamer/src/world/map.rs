//! Finding things in a pack's index.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use purlin_interfaces::glam::{DVec3, IVec2, Vec3, Vec3Swizzles};

use crate::pack::{Block, Bounds, Pack, SPLIT, Zone};

/// The blocks by their places, and the visible sets.
pub(crate) struct Map {
    pub pack: Arc<Pack>,
    by_place: HashMap<IVec2, u32>,
    /// The blocks with something that reaches well beyond their squares.
    sprawling: Vec<u32>,
    /// The bytes of the largest zone, without what it shares with others.
    pub largest_zone: u64,
}

/// A set of zones and of blocks. By the height field, those are the zones that may be seen within the range
/// of full detail, and the blocks beyond it.
pub(crate) struct Zones {
    words: Vec<u64>,
    first_block: u32,
    /// Which words may have a bit, so that clearing costs what it holds.
    used: Vec<usize>,
    has_all: bool,
}

impl Zones {
    pub fn new(pack: &Pack) -> Self {
        let words = vec![0; (pack.zones.len() + pack.blocks.len()).div_ceil(64)];
        Self { words, first_block: pack.zones.len() as u32, used: Vec::new(), has_all: false }
    }

    pub fn has_far(&self, block: u32) -> bool {
        self.has_near(self.first_block + block)
    }

    #[inline]
    pub fn has_near(&self, zone: u32) -> bool {
        self.has_all || self.words[zone as usize / 64] >> (zone % 64) & 1 == 1
    }

    pub fn fill(&mut self) {
        self.has_all = true;
    }

    pub fn insert(&mut self, zone: u32) {
        self.add(zone as usize..zone as usize + 1);
    }

    pub fn clear(&mut self) {
        self.used.drain(..).for_each(|at| self.words[at] = 0);
        self.has_all = false;
    }

    fn add(&mut self, Range { mut start, end }: Range<usize>) {
        while start < end.min(64 * self.words.len()) {
            let (at, count) = (start / 64, (64 - start % 64).min(end - start));
            self.used.extend((self.words[at] == 0).then_some(at));
            self.words[at] |= u64::MAX >> (64 - count) << (start % 64);
            start += count;
        }
    }
}

impl Map {
    pub fn new(pack: Arc<Pack>) -> Self {
        let side = pack.head.layout.block() as f32;
        let sprawls = |block: &Block| {
            let Bounds([low, high]) = block.bounds[0].with(block.bounds[1]);
            low.xz().min_element() < -side / 2.0 || high.xz().max_element() > 1.5 * side
        };
        let numbered = || pack.blocks.iter().zip(0..);
        let by_place = numbered().map(|(block, number)| (block.place, number)).collect();
        let sprawling = numbered().filter(|(block, _)| sprawls(block)).map(|(_, number)| number).collect();
        let mut users = vec![0_u32; pack.records.len()];
        pack.zones.iter().flat_map(|zone| pack.uses(zone.full)).for_each(|&id| users[id as usize] += 1);
        let own_bytes = |zone: &Zone| {
            let own = pack.uses(zone.full).iter().filter(|&&id| users[id as usize] == 1);
            own.map(|&id| u64::from(pack.record(id).len)).sum()
        };
        let largest_zone = pack.zones.iter().map(own_bytes).max().unwrap_or(0);
        Self { by_place, sprawling, largest_zone, pack }
    }

    pub fn block_at(&self, place: DVec3) -> Option<u32> {
        self.by_place.get(&self.pack.head.layout.block_at(place)).copied()
    }

    pub fn origin(&self, block: &Block) -> DVec3 {
        self.pack.head.layout.origin(block.place)
    }

    /// Calls `visit` with each block that may come within `radius`, and the place as that block has it.
    pub fn around(&self, place: DVec3, radius: f32, mut visit: impl FnMut(u32, &Block, Vec3)) {
        let (pack, layout) = (&*self.pack, &self.pack.head.layout);
        let mut visit = |number: u32| {
            let block = &pack.blocks[number as usize];
            visit(number, block, (place - self.origin(block)).as_vec3());
        };
        let reach = f64::from(radius.max(0.0)) + layout.block() / 2.0;
        let [from, to] = [place - reach, place + reach].map(|corner| layout.block_at(corner).as_i64vec2());
        if (to - from + 1).as_dvec2().element_product() > pack.blocks.len() as f64 {
            return (0..pack.blocks.len() as u32).for_each(visit);
        }
        let squares = (from.y..=to.y).flat_map(|y| (from.x..=to.x).map(move |x| IVec2::new(x as i32, y as i32)));
        let compact = squares
            .filter_map(|square| self.by_place.get(&square))
            .filter(|number| self.sprawling.binary_search(number).is_err());
        compact.chain(&self.sprawling).for_each(|&number| visit(number));
    }

    /// Makes `zones` all that the height field lets be seen from within `margin` of a place on its level. A place
    /// that `is_guess` sees nothing from inside what is solid, where a real eye might see anything.
    pub fn see(&self, place: DVec3, margin: f32, is_guess: bool, zones: &mut Zones) {
        const WIDEST: i32 = 16;
        zones.clear();
        let (pack, layout, height) = (&*self.pack, &self.pack.head.layout, place.y as f32);
        let split = IVec2::splat(SPLIT);
        let [from, to] = [-margin, margin].map(|offset| layout.cell_at(place + f64::from(offset)).div_euclid(split));
        if (to - from).max_element() > WIDEST {
            return zones.fill();
        }
        let side = f64::from(layout.cell) * f64::from(SPLIT);
        for square in (from.y..=to.y).flat_map(|y| (from.x..=to.x).map(move |x| IVec2::new(x, y))) {
            let corner = square.as_dvec2() * side;
            if place.xz().clamp(corner, corner + side).distance(place.xz()) > f64::from(margin) + 1e-3 {
                continue;
            }
            let at = square.wrapping_sub(pack.views.corner).as_uvec2();
            let index =
                at.cmplt(pack.views.size).all().then(|| at.y as usize * pack.views.size.x as usize + at.x as usize);
            let Some(index) = index else {
                // A guess that leads off the map says nothing of what is on it.
                if is_guess && !pack.view_cells.is_empty() { continue } else { return zones.fill() }
            };
            let (cell, own) = (pack.view_cells[index], layout.cell_at(place).rem_euclid(split));
            let is_inside = height < cell.ground || (!is_guess && cell.solid >> (own.y * SPLIT + own.x) & 1 == 1);
            if height > cell.ground + layout.eye || (is_inside && !is_guess) {
                return zones.fill();
            } else if !is_inside {
                let start = index.checked_sub(1).map_or(0, |last| pack.view_cells[last].end);
                decode(&pack.views.runs[start as usize..cell.end as usize], zones);
            }
        }
    }
}

fn decode(bytes: &[u8], zones: &mut Zones) {
    let mut counts = bytes
        .split_inclusive(|byte| byte & 0x80 == 0)
        .map(|count| count.iter().take(4).rev().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7F)));
    let mut end = 0;
    while let (Some(hidden), Some(seen)) = (counts.next(), counts.next()) {
        zones.add(end + hidden..end + hidden + seen);
        end += hidden + seen;
    }
}
