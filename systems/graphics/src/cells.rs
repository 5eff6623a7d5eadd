//! Instances sorted into cells of space, by kind, for culling. An instance stays in its cell until it
//! is well outside, so one that moves rarely changes cell.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use purlin_interfaces::glam::{DVec3, I64Vec3, Vec4};
use slotmap::{SlotMap, new_key_type};

use crate::library::KindId;

const CELL: f64 = 64.0;

/// Where an instance is, as far as cells care.
#[derive(Clone, Copy)]
pub(crate) struct Spot {
    pub position: DVec3,
    /// The length of its scale.
    pub size: f32,
    pub is_mirrored: bool,
}

/// An instance's cell, and its place in that.
#[derive(Clone, Copy)]
pub(crate) struct Home {
    cell: CellId,
    at: u32,
}

/// An instance's position from the middle of its cell, and its size. The instances of one cell are moved
/// by many threads, each ball by one, and read only after all have ended.
#[derive(Default)]
pub(crate) struct Ball([AtomicU32; 4]);

impl Ball {
    #[inline]
    pub fn get(&self) -> Vec4 {
        let part = |at: usize| f32::from_bits(self.0[at].load(Relaxed));
        Vec4::new(part(0), part(1), part(2), part(3))
    }

    #[inline]
    fn set(&self, ball: Vec4) {
        self.0.iter().zip(ball.to_array()).for_each(|(part, value)| part.store(value.to_bits(), Relaxed));
    }
}

new_key_type! {
    pub(crate) struct CellId;
}

type Key = (KindId, bool, I64Vec3);

pub(crate) struct Cell {
    pub kind: KindId,
    pub is_mirrored: bool,
    pub middle: DVec3,
    pub slots: Vec<u32>,
    /// One for each slot.
    pub balls: Vec<Ball>,
    /// The least and the greatest of the balls that it has ever had.
    pub bounds: [Vec4; 2],
    key: Key,
}

impl Cell {
    #[inline]
    fn suits(&self, spot: &Spot) -> bool {
        self.is_mirrored == spot.is_mirrored && (spot.position - self.middle).abs().max_element() < CELL
    }

    #[inline]
    fn ball(&self, spot: &Spot) -> Vec4 {
        (spot.position - self.middle).as_vec3().extend(spot.size)
    }
}

#[derive(Default)]
pub(crate) struct Cells {
    /// None of them is empty.
    pub all: SlotMap<CellId, Cell>,
    by_key: HashMap<Key, CellId>,
}

impl Cells {
    pub fn suits(&self, home: Home, spot: &Spot) -> bool {
        self.all[home.cell].suits(spot)
    }

    /// Moves an instance within its cell's bounds, which any thread may do. Returns `false` if it has left them.
    #[inline]
    pub fn try_move(&self, home: Home, spot: &Spot) -> bool {
        let cell = &self.all[home.cell];
        let ball = cell.ball(spot);
        let fits = cell.suits(spot) && ball.cmpge(cell.bounds[0]).all() && ball.cmple(cell.bounds[1]).all();
        if fits {
            cell.balls[home.at as usize].set(ball);
        }
        fits
    }

    /// Moves an instance within its cell, whose bounds grow.
    pub fn stretch(&mut self, home: Home, spot: &Spot) {
        let cell = &mut self.all[home.cell];
        let ball = cell.ball(spot);
        cell.balls[home.at as usize].set(ball);
        cell.bounds = [cell.bounds[0].min(ball), cell.bounds[1].max(ball)];
    }

    pub fn join(&mut self, slot: u32, kind: KindId, spot: &Spot) -> Home {
        let (place, is_mirrored) = ((spot.position / CELL).round(), spot.is_mirrored);
        let key = (kind, is_mirrored, place.as_i64vec3());
        let id = *self.by_key.entry(key).or_insert_with(|| {
            self.all.insert(Cell {
                kind,
                is_mirrored,
                middle: place * CELL,
                slots: Vec::new(),
                balls: Vec::new(),
                bounds: [Vec4::MAX, Vec4::MIN],
                key,
            })
        });
        let cell = &mut self.all[id];
        let home = Home { cell: id, at: cell.slots.len() as u32 };
        cell.slots.push(slot);
        cell.balls.push(Ball::default());
        self.stretch(home, spot);
        home
    }

    /// Returns the slot of the instance that now has this home, if one does.
    pub fn leave(&mut self, home: Home) -> Option<u32> {
        let cell = &mut self.all[home.cell];
        cell.slots.swap_remove(home.at as usize);
        cell.balls.swap_remove(home.at as usize);
        let successor = cell.slots.get(home.at as usize).copied();
        if cell.slots.is_empty() {
            self.by_key.remove(&cell.key);
            self.all.remove(home.cell);
        }
        successor
    }
}
