//! The city as a grid: which cells are built on, how high, and how far the rest are from those.

use std::collections::VecDeque;

use purlin::Rng;
use purlin::prelude::*;
use purlin_ai::GridMap;
use purlin_interfaces::glam::{DVec3, IVec2};

/// The side of a cell, and the height of a storey, in metres.
pub const CELL: f32 = 4.0;
pub const STOREY: f32 = 3.25;
pub const SIDES: [IVec2; 4] = [IVec2::X, IVec2::Y, IVec2::NEG_X, IVec2::NEG_Y];
/// The cells around the middle of a generated city that are kept for the hall and the museum.
const SQUARE: i32 = 9;

/// Cells are counted from the middle, so a cell's corner is at its number times [`CELL`].
pub struct Plan {
    pub corner: IVec2,
    pub size: IVec2,
    pub seed: u64,
    /// For each cell: the number of its building, from 1; or 0.
    buildings: Vec<u32>,
    /// The cells to the nearest building.
    clearance: Vec<u8>,
}

pub fn cells(corner: IVec2, size: IVec2) -> impl Iterator<Item = IVec2> + Clone {
    (0..size.y).flat_map(move |y| (0..size.x).map(move |x| corner + IVec2::new(x, y)))
}

/// Covers some cells of a rectangle with smaller ones, as corners and sizes.
pub fn rectangles(corner: IVec2, size: IVec2, is_wanted: impl Fn(IVec2) -> bool) -> Vec<(IVec2, IVec2)> {
    let mut found: Vec<(IVec2, IVec2)> = Vec::new();
    for first in cells(corner, size) {
        let is_bare = |cell: IVec2| {
            let is_in = |&(corner, size): &(IVec2, IVec2)| cell.cmpge(corner).all() && cell.cmplt(corner + size).all();
            is_in(&(corner, size)) && is_wanted(cell) && !found.iter().any(is_in)
        };
        let wide = (0..).take_while(|&x| is_bare(first + IVec2::X * x)).count() as i32;
        let deep = (0..size.y).take_while(|&y| cells(first + IVec2::Y * y, IVec2::new(wide, 1)).all(is_bare)).count();
        found.extend((wide > 0).then_some((first, IVec2::new(wide, deep as i32))));
    }
    found
}

impl Plan {
    pub fn of(map: &GridMap, seed: u64) -> Self {
        let size = IVec2::from(map.size().map(|side| side as i32));
        Self::new(size, seed, |cell| !map.is_open((cell + size / 2).as_uvec2().into()))
    }

    /// Blocks of houses between streets, with parks, and an avenue that leads to a square.
    pub fn generate(side: i32, seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        // For each row or column: its block, and how far into that it is. A street is in none.
        let mut strips = || {
            let (mut half, mut block) = ([Vec::new(), Vec::new()], 0_u64);
            for half in &mut half {
                half.extend([None; 2]);
                while half.len() <= side as usize / 2 {
                    let width = 9 + rng.below(9) as i32;
                    half.extend((0..width).map(|at| Some((block, at.min(width - 1 - at)))).chain([None; 4]));
                    block += 1;
                }
            }
            move |at: i32| if at >= 0 { half[0][at as usize] } else { half[1][(-1 - at) as usize] }
        };
        let (columns, rows) = (strips(), strips());
        Self::new(IVec2::splat(side), seed, |cell| {
            columns(cell.x).zip(rows(cell.y)).is_some_and(|((column, inset_x), (row, inset_y))| {
                let is_park = Rng::new(seed ^ column << 20 ^ row << 40).chance(0.12);
                !is_park && inset_x.min(inset_y) < 5 && cell.max(-1 - cell).max_element() >= SQUARE
            })
        })
    }

    fn new(size: IVec2, seed: u64, is_built: impl Fn(IVec2) -> bool) -> Self {
        let (corner, count) = (-(size / 2), size.element_product() as usize);
        let mut plan = Self { corner, size, seed, buildings: vec![0; count], clearance: vec![u8::MAX; count] };
        let (mut number, mut open) = (0, VecDeque::new());
        for (first, at) in cells(corner, size).zip(0..) {
            let mut joined = Vec::from_iter((plan.buildings[at] == 0 && is_built(first)).then_some(first));
            number += joined.len() as u32;
            while let Some(cell) = joined.pop() {
                if let Some(at) = plan.index(cell).filter(|&at| plan.buildings[at] == 0 && is_built(cell)) {
                    (plan.buildings[at], plan.clearance[at]) = (number, 0);
                    joined.extend(SIDES.map(|side| cell + side));
                    open.push_back((cell, 0_u8));
                }
            }
        }
        while let Some((cell, clearance)) = open.pop_front() {
            for near in cells(cell - 1, IVec2::splat(3)) {
                if let Some(at) = plan.index(near).filter(|&at| plan.clearance[at] > clearance + 1) {
                    plan.clearance[at] = clearance + 1;
                    open.push_back((near, clearance + 1));
                }
            }
        }
        plan
    }

    fn index(&self, cell: IVec2) -> Option<usize> {
        let at = cell - self.corner;
        at.as_uvec2().cmplt(self.size.as_uvec2()).all().then(|| (at.y * self.size.x + at.x) as usize)
    }

    pub fn building(&self, cell: IVec2) -> Option<u32> {
        self.index(cell).map(|at| self.buildings[at]).filter(|&number| number > 0)
    }

    /// 0 in a building. `None` off the map.
    pub fn clearance(&self, cell: IVec2) -> Option<u8> {
        self.index(cell).map(|at| self.clearance[at])
    }

    /// Random numbers that follow from the city and a key.
    pub fn rng(&self, key: [i32; 3]) -> Rng {
        Rng::new(key.iter().fold(self.seed, |seed, &part| Rng::new(seed ^ part as u64).bits()))
    }

    pub fn height(&self, building: u32) -> f32 {
        STOREY * (6 + self.rng([building as i32, 0, 0]).below(3)) as f32
    }

    /// Covers the built cells of a rectangle.
    pub fn houses(&self, corner: IVec2, size: IVec2) -> Vec<(IVec2, IVec2)> {
        rectangles(corner, size, |cell| self.building(cell).is_some())
    }

    /// On the road, a little south of the middle.
    pub fn start(&self) -> Result<DVec3> {
        let wanted = IVec2::new(0, (self.size.y / 2 - 4).min(45));
        let open = cells(self.corner, self.size).filter(|&cell| self.clearance(cell) > Some(0));
        let cell = open
            .min_by_key(|cell| cell.distance_squared(wanted))
            .ok_or_else(|| Error::new("the map has no open cell"))?;
        Ok(middle_of(cell))
    }
}

pub fn corner_of(cell: IVec2) -> DVec3 {
    DVec3::new(cell.x.into(), 0.0, cell.y.into()) * f64::from(CELL)
}

pub fn middle_of(cell: IVec2) -> DVec3 {
    corner_of(cell) + DVec3::new(0.5, 0.0, 0.5) * f64::from(CELL)
}
