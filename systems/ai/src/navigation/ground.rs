//! The walkable ground for agents of one size, and walking on it.
//!
//! It is a cache of tiles. A tile follows from the obstacles alone, and is made when a search first comes to it. So a
//! world of any size costs what is walked, and no result depends on what happens to be cached.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use purlin_interfaces::glam::{DVec2, DVec3, IVec2, Vec2, Vec3Swizzles};
use purlin_interfaces::plumbing::Obstacles;
use rustc_hash::FxHashMap;

use super::tile::{Floor, SIDE, Tile, WAYS};

/// Past this many tiles, those that the last update did not use are dropped.
const MAX_TILES: usize = 2048;
/// A walk that is stopped ends this share of a cell inside its last one.
const INSET: f64 = 0.02;

/// What the ground is worked out for.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Build {
    pub cell: f64,
    pub radius: f32,
    pub height: f32,
    pub step: f32,
    /// The cosine of the steepest slope.
    pub least_level: f64,
    /// The most that two cells beside each other may differ by, for a step or for that slope.
    pub rise: f32,
}

impl Build {
    pub fn new(cell: f64, radius: f32, height: f32, step: f32, slope: f32) -> Self {
        let steepest = Vec2::from_angle(slope.to_radians());
        let rise = step.max(cell as f32 * steepest.y / steepest.x) + 1e-3;
        Self { cell, radius, height, step, least_level: f64::from(steepest.x) - 1e-4, rise }
    }

    /// The cells around a tile that have a bearing on it, or on the cells next to it.
    pub fn border(&self) -> i32 {
        (f64::from(self.radius) / self.cell).ceil() as i32 + 2
    }

    pub fn cell_at(&self, point: DVec2) -> IVec2 {
        (point / self.cell).floor().clamp(DVec2::splat(-1e9), DVec2::splat(1e9)).as_ivec2()
    }

    pub fn middle_of(&self, cell: IVec2) -> DVec2 {
        (cell.as_dvec2() + 0.5) * self.cell
    }

    /// The nearest point that is safely within some cells.
    pub fn within(&self, point: DVec2, [low, high]: [IVec2; 2]) -> DVec2 {
        point.clamp((low.as_dvec2() + INSET) * self.cell, (high.as_dvec2() + 1.0 - INSET) * self.cell)
    }
}

/// A patch, by its tile.
pub(super) type Node = (IVec2, u32);

/// Where one patch borders on another.
pub(super) struct Portal {
    pub to: Node,
    /// The first and the last cell on this side, and the step from those to the other.
    pub cells: [IVec2; 2],
    pub way: IVec2,
}

#[derive(Default)]
struct Entry {
    tile: OnceLock<Arc<Tile>>,
    /// By patch. They depend on the tiles beside it too.
    portals: OnceLock<Arc<[Vec<Portal>]>>,
    is_used: AtomicBool,
}

pub(super) struct Ground {
    pub build: Build,
    entries: RwLock<FxHashMap<IVec2, Arc<Entry>>>,
}

impl Ground {
    pub fn new(build: Build) -> Self {
        Self { build, entries: RwLock::default() }
    }

    /// Drops the tiles that something in this box has a bearing on.
    pub fn forget(&mut self, [low, high]: [DVec3; 2]) {
        let (entries, border) = (self.entries.get_mut(), self.build.border() + 1);
        let [low, high] =
            [self.build.cell_at(low.xz()) - border, self.build.cell_at(high.xz()) + border].map(Tile::key_of);
        let (first, last) = (low - 1, high + 1);
        let keys: Vec<IVec2> = if (last - first + 1).as_i64vec2().element_product() < entries.len() as i64 {
            (first.y..=last.y).flat_map(|z| (first.x..=last.x).map(move |x| IVec2::new(x, z))).collect()
        } else {
            entries.keys().copied().filter(|key| key.clamp(first, last) == *key).collect()
        };
        for key in keys {
            if key.clamp(low, high) == key {
                entries.remove(&key);
            } else if let Some(entry) = entries.get_mut(&key).and_then(Arc::get_mut) {
                entry.portals.take();
            }
        }
    }

    /// Ends an update.
    pub fn trim(&mut self) {
        let entries = self.entries.get_mut();
        if entries.len() > MAX_TILES {
            entries.retain(|_, entry| entry.is_used.swap(false, Relaxed));
        }
    }
}

/// A floor of the ground.
#[derive(Clone)]
pub(super) struct Spot {
    pub cell: IVec2,
    tile: Arc<Tile>,
    /// Among those of its cell.
    level: usize,
}

impl Spot {
    /// A patch's floor in one of its cells.
    pub fn new(tile: Arc<Tile>, patch: u32, cell: IVec2) -> Self {
        Self { cell, level: tile.level_of(patch, cell), tile }
    }

    fn floor(&self) -> &Floor {
        &self.tile.column(self.cell)[self.level]
    }

    pub fn height(&self) -> f64 {
        self.floor().height.into()
    }

    pub fn node(&self) -> Node {
        (Tile::key_of(self.cell), self.floor().patch)
    }
}

/// A [`Ground`] with what it is made from, for one update.
#[derive(Clone, Copy)]
pub(super) struct Survey<'a> {
    pub ground: &'a Ground,
    pub obstacles: &'a dyn Obstacles,
    /// Whether the obstacle with this key counts.
    pub is_heeded: &'a (dyn Fn(u64) -> bool + Sync),
    pub tiles_made: &'a AtomicU64,
}

impl Survey<'_> {
    pub fn build(&self) -> &Build {
        &self.ground.build
    }

    fn entry(&self, key: IVec2) -> Arc<Entry> {
        let known = self.ground.entries.read().get(&key).cloned();
        let entry = known.unwrap_or_else(|| self.ground.entries.write().entry(key).or_default().clone());
        if !entry.is_used.load(Relaxed) {
            entry.is_used.store(true, Relaxed);
        }
        entry
    }

    pub fn tile(&self, key: IVec2) -> Arc<Tile> {
        let make = || {
            self.tiles_made.fetch_add(1, Relaxed);
            Arc::new(Tile::new(key, self.build(), |bounds, add| {
                self.obstacles.outlines(bounds, &mut |outline| {
                    if (self.is_heeded)(outline.key) {
                        add(outline);
                    }
                });
            }))
        };
        self.entry(key).tile.get_or_init(make).clone()
    }

    /// Those of each patch of a tile.
    pub fn portals(&self, key: IVec2) -> Arc<[Vec<Portal>]> {
        let find = || (0..self.tile(key).patches.len() as u32).map(|patch| self.portals_of((key, patch))).collect();
        self.entry(key).portals.get_or_init(find).clone()
    }

    fn portals_of(&self, node: Node) -> Vec<Portal> {
        let tile = self.tile(node.0);
        let (patch, mut portals) = (tile.patches[node.1 as usize], Vec::<Portal>::new());
        for (side, way) in WAYS.into_iter().enumerate() {
            let first = IVec2::select(way.cmpgt(IVec2::ZERO), patch.high, patch.low);
            let along = IVec2::ONE - way.abs();
            for cell in (0..=(patch.high - patch.low).dot(along)).map(|at| first + along * at) {
                let mut spot = Spot::new(tile.clone(), node.1, cell);
                if !self.step(&mut spot, side) {
                    continue;
                }
                match portals.last_mut() {
                    Some(last) if (last.to, last.way, last.cells[1] + along) == (spot.node(), way, cell) => {
                        last.cells[1] = cell
                    }
                    _ => portals.push(Portal { to: spot.node(), cells: [cell; 2], way }),
                }
            }
        }
        portals
    }

    /// Moves a spot by one of the [`WAYS`], unless nothing joins it there.
    #[inline]
    fn step(&self, spot: &mut Spot, way: usize) -> bool {
        let (height, cell) = (spot.floor().beside[way], spot.cell + WAYS[way]);
        let other = (!height.is_nan() && !spot.tile.holds(cell)).then(|| self.tile(Tile::key_of(cell)));
        let is_there = |floor: &Floor| (floor.height - height).abs() < self.build().height / 2.0;
        let column = if height.is_nan() { &[] } else { other.as_ref().unwrap_or(&spot.tile).column(cell) };
        let Some(level) = column.iter().position(is_there) else { return false };
        (spot.cell, spot.level) = (cell, level);
        if let Some(other) = other {
            spot.tile = other;
        }
        true
    }

    /// The floor that something at `point` is on or, failing that, the nearest within `range` of it on the ground plane.
    /// The point may be at its feet, or anywhere up its height.
    pub fn locate(&self, point: DVec3, range: f64) -> Option<Spot> {
        let top = point.y + f64::from(self.build().rise);
        let level = point.y - f64::from(self.build().height)..=top;
        self.nearest(point, range, |column| column.iter().rposition(|floor| level.contains(&floor.height.into())))
            .or_else(|| self.nearest(point, range, |column| column.iter().rposition(|it| f64::from(it.height) <= top)))
            .or_else(|| self.nearest(point, range, |column| (!column.is_empty()).then_some(0)))
    }

    fn nearest(&self, point: DVec3, range: f64, pick: impl Fn(&[Floor]) -> Option<usize>) -> Option<Spot> {
        let (build, mut best) = (self.build(), None::<(f64, Spot)>);
        let middle = build.cell_at(point.xz());
        let mut tile = self.tile(Tile::key_of(middle));
        for ring in 0..=((range / build.cell).ceil() as i32).min(2 * SIDE) {
            if best.as_ref().is_some_and(|best| best.0 <= (f64::from(ring - 1) + INSET * 2.0) * build.cell) {
                break;
            }
            let sides = WAYS.into_iter().flat_map(|way| (1 - ring..=ring).map(move |at| way * ring + way.perp() * at));
            for cell in sides.chain((ring == 0).then_some(IVec2::ZERO)).map(|offset| middle + offset) {
                if !tile.holds(cell) {
                    tile = self.tile(Tile::key_of(cell));
                }
                let distance = if ring == 0 { 0.0 } else { build.within(point.xz(), [cell; 2]).distance(point.xz()) };
                if distance <= range
                    && best.as_ref().is_none_or(|best| distance < best.0)
                    && let Some(level) = pick(tile.column(cell))
                {
                    best = Some((distance, Spot { cell, tile: tile.clone(), level }));
                }
            }
        }
        best.map(|(_, spot)| spot)
    }

    /// Walks a spot along a line from a point in its cell, as far as it can. Returns whether it has reached the end.
    pub fn walk(&self, spot: &mut Spot, from: DVec2, to: DVec2) -> bool {
        let build = self.build();
        let (from, last) = (build.within(from, [spot.cell; 2]), build.cell_at(to));
        let (signs, line) = ((last - spot.cell).signum(), to - from);
        let ways = [if signs.x > 0 { 0 } else { 2 }, if signs.y > 0 { 1 } else { 3 }];
        // The share of the line at which it leaves a cell along each axis.
        let exits_of = |cell: IVec2| {
            let exits = ((cell + signs.max(IVec2::ZERO)).as_dvec2() * build.cell - from) / line;
            DVec2::select(cell.cmpeq(last), DVec2::INFINITY, exits)
        };
        loop {
            // Within a patch nothing is in the way, so it goes straight to the cell from which it leaves that.
            let number = spot.floor().patch;
            let patch = spot.tile.patches[number as usize];
            let farthest = last.clamp(patch.low, patch.high);
            let share = exits_of(farthest).min_element();
            let cell = if share.is_finite() { build.cell_at(from + line * share) } else { farthest };
            spot.cell = cell.clamp(spot.cell.min(farthest), spot.cell.max(farthest));
            spot.level = spot.tile.level_of(number, spot.cell);
            if spot.cell == last {
                return true;
            }
            let exits = exits_of(spot.cell);
            let (axis, is_corner) = (exits.min_position(), (exits.x - exits.y).abs() < 1e-9);
            if !(self.step(spot, ways[axis]) || is_corner && self.step(spot, ways[1 - axis])) {
                return false;
            }
        }
    }

    /// Whether a straight line leads from a spot to a point on the ground, and not under or over it.
    pub fn is_straight(&self, spot: &Spot, from: DVec2, to: DVec3) -> bool {
        let mut spot = spot.clone();
        self.walk(&mut spot, from, to.xz()) && (spot.height() - to.y).abs() < f64::from(self.build().height) / 2.0
    }

    /// As [`walk`](Self::walk), but it slides along what stops it. Returns where it ends.
    pub fn slide(&self, spot: &mut Spot, mut from: DVec2, to: DVec2) -> DVec2 {
        if !self.walk(spot, from, to) {
            let (left, build) = ((to - from).abs(), self.build());
            let first = usize::from(left.y > left.x);
            for axis in [first, 1 - first] {
                from = build.within(to, [spot.cell; 2]);
                let mut end = from;
                end[axis] = to[axis];
                self.walk(spot, from, end);
            }
        }
        self.build().within(to, [spot.cell; 2])
    }
}
