//! A square of the walkable ground: its floors, which of them join, and the rectangles that they are merged into.
//!
//! A tile is worked out with a border as wide as an agent, so it needs no other tile, and agrees with its neighbours.

use std::ops::Range;

use purlin_interfaces::glam::{DVec3, IVec2};
use purlin_interfaces::plumbing::Outline;

use super::ground::Build;
use super::raster::{Raster, Room};

/// In cells.
pub(super) const SIDE: i32 = 32;
/// Each is a quarter turn from the one before.
pub(super) const WAYS: [IVec2; 4] = [IVec2::X, IVec2::Y, IVec2::NEG_X, IVec2::NEG_Y];
const NONE: u32 = u32::MAX;

/// A cell at one height, on whose middle an agent has room to stand.
pub(super) struct Floor {
    pub height: f32,
    pub patch: u32,
    /// For each of the [`WAYS`], the height of the floor that it leads to, or NaN.
    pub beside: [f32; 4],
}

/// A rectangle of floors that all join, by its first and its last cell. Any line within it can be walked.
#[derive(Clone, Copy)]
pub(super) struct Patch {
    pub low: IVec2,
    pub high: IVec2,
}

pub(super) struct Tile {
    /// Its first cell.
    corner: IVec2,
    /// Where each column's floors start, and last where they all end.
    starts: Vec<u32>,
    floors: Vec<Floor>,
    pub patches: Vec<Patch>,
}

/// The rooms of a tile and its border.
struct Rooms {
    side: i32,
    starts: Vec<u32>,
    rooms: Vec<Room>,
    links: Vec<[u32; 4]>,
}

impl Rooms {
    fn of(raster: Raster, side: i32, build: &Build) -> Self {
        let mut this = Self { side, starts: vec![0], rooms: Vec::new(), links: Vec::new() };
        raster.rooms(|rooms| {
            this.rooms.extend(rooms);
            this.starts.push(this.rooms.len() as u32);
        });
        let link = |(cell, at): (IVec2, usize)| {
            let from = this.rooms[at];
            let joins = |&to: &usize| {
                let to = this.rooms[to];
                (to.floor - from.floor).abs() <= build.rise
                    && to.ceiling.min(from.ceiling) - to.floor.max(from.floor) >= build.height
            };
            WAYS.map(|way| this.column(cell + way).find(joins).map_or(NONE, |to| to as u32))
        };
        this.links = this.each().map(link).collect();
        this
    }

    /// It is empty outside the border.
    fn column(&self, cell: IVec2) -> Range<usize> {
        if cell.min_element() < 0 || cell.max_element() >= self.side {
            return 0..0;
        }
        let at = (cell.y * self.side + cell.x) as usize;
        self.starts[at] as usize..self.starts[at + 1] as usize
    }

    fn each(&self) -> impl DoubleEndedIterator<Item = (IVec2, usize)> {
        let cells = (0..self.side * self.side).map(|at| IVec2::new(at % self.side, at / self.side));
        cells.flat_map(|cell| self.column(cell).map(move |at| (cell, at)))
    }

    fn link(&self, from: usize, way: usize) -> Option<usize> {
        Some(self.links[from][way % 4]).filter(|&to| to != NONE).map(|to| to as usize)
    }

    /// How far the middle of each is from a wall or a drop, in cells. It is a chamfer distance: one sweep brings it
    /// from the cells before, and one from those after. The border's outer edge counts as a drop, but is too far to matter.
    fn clearances(&self) -> Vec<f32> {
        use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};
        let mut all = vec![f32::MAX; self.rooms.len()];
        let mut sweep = |at: usize, ways: [usize; 2]| {
            for way in 0..4 {
                let (next, is_behind) = (self.link(at, way), ways.contains(&way));
                let across = next.map(|next| self.link(next, way + 1));
                let straight = next.map_or(0.5, |next| if is_behind { all[next] + 1.0 } else { f32::MAX });
                let diagonal = across.map_or(f32::MAX, |it| it.map_or(FRAC_1_SQRT_2, |it| all[it] + SQRT_2));
                all[at] = all[at].min(straight).min(diagonal);
            }
        };
        self.each().for_each(|(_, at)| sweep(at, [2, 3]));
        self.each().rev().for_each(|(_, at)| sweep(at, [0, 1]));
        all
    }

    /// Grows a rectangle from a room: along its row, and then by whole rows. Returns its rooms and its size.
    fn grow(&self, first: usize, most: IVec2, is_free: impl Fn(usize) -> bool) -> (Vec<usize>, IVec2) {
        let row = std::iter::successors(Some(first), |&at| self.link(at, 0).filter(|&next| is_free(next)));
        let mut members: Vec<usize> = row.take(most.x as usize).collect();
        let width = members.len();
        while members.len() / width < most.y as usize {
            let next =
                members[members.len() - width..].iter().map(|&at| self.link(at, 1).filter(|&next| is_free(next)));
            match next.collect::<Option<Vec<usize>>>() {
                Some(row) if row.windows(2).all(|pair| self.link(pair[0], 0) == Some(pair[1])) => members.extend(row),
                _ => break,
            }
        }
        let size = IVec2::new(width as i32, (members.len() / width) as i32);
        (members, size)
    }
}

impl Tile {
    /// `outlines` gives all that reaches into a box.
    pub fn new(key: IVec2, build: &Build, outlines: impl FnOnce([DVec3; 2], &mut dyn FnMut(Outline<'_>))) -> Self {
        let (corner, border) = (key * SIDE, build.border());
        let (first, side) = (corner - border, SIDE + 2 * border);
        let mut raster = Raster::new(*build, first, side);
        let [low, high] = [first, first + side].map(|cell| cell.as_dvec2() * build.cell);
        outlines([DVec3::new(low.x, -1e30, low.y), DVec3::new(high.x, 1e30, high.y)], &mut |it| raster.add(&it));
        let rooms = Rooms::of(raster, side, build);
        let clearances = rooms.clearances();
        let is_clear = |at: usize| f64::from(clearances[at]) * build.cell >= f64::from(build.radius) - 1e-4;

        let mut tile = Self { corner, starts: vec![0], floors: Vec::new(), patches: Vec::new() };
        let mut patch_of = vec![NONE; rooms.rooms.len()];
        for cell in (0..SIDE * SIDE).map(|at| IVec2::new(at % SIDE, at / SIDE)) {
            for at in rooms.column(cell + border).filter(|&at| is_clear(at)) {
                if patch_of[at] == NONE {
                    let (members, size) = rooms.grow(at, SIDE - cell, |at| is_clear(at) && patch_of[at] == NONE);
                    members.into_iter().for_each(|member| patch_of[member] = tile.patches.len() as u32);
                    tile.patches.push(Patch { low: corner + cell, high: corner + cell + size - 1 });
                }
                let beside =
                    |way| rooms.link(at, way).filter(|&to| is_clear(to)).map_or(f32::NAN, |to| rooms.rooms[to].floor);
                tile.floors.push(Floor {
                    height: rooms.rooms[at].floor,
                    patch: patch_of[at],
                    beside: [0, 1, 2, 3].map(beside),
                });
            }
            tile.starts.push(tile.floors.len() as u32);
        }
        tile
    }

    pub fn key_of(cell: IVec2) -> IVec2 {
        cell.div_euclid(IVec2::splat(SIDE))
    }

    pub fn holds(&self, cell: IVec2) -> bool {
        Self::key_of(cell) * SIDE == self.corner
    }

    /// Which of a cell's floors is a patch's.
    pub fn level_of(&self, patch: u32, cell: IVec2) -> usize {
        let level = self.column(cell).iter().position(|floor| floor.patch == patch);
        level.expect("a patch has a floor in each of its cells")
    }

    /// The floors of one of its cells, from the bottom up.
    pub fn column(&self, cell: IVec2) -> &[Floor] {
        let at = ((cell.y - self.corner.y) * SIDE + cell.x - self.corner.x) as usize;
        &self.floors[self.starts[at] as usize..self.starts[at + 1] as usize]
    }
}
