//! The ways that routing finds.

use std::sync::Arc;

use glam::{DVec2, DVec3, IVec2, Vec3, Vec3Swizzles};
use purlin::prelude::*;

/// A shortest route: the places in the world where it starts, turns and ends. It is empty if there
/// is no way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Route(pub Arc<[DVec3]>);

impl Value for Route {
    const NAME: &str = "route";
}

/// The first step of the shortest route to one goal, from every cell of a grid on the ground. Any
/// number of agents can follow it, wherever they are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Directions {
    corner: DVec2,
    cell_size: f64,
    width: u32,
    steps: Arc<serde_bytes::ByteBuf>,
}

impl Directions {
    /// The steps to neighbouring cells, as (x, z): four straight ones, and then four diagonal.
    pub const STEPS: [[i32; 2]; 8] = [[1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]];
    /// Marks the goal, and open cells with no way to it.
    pub const STAY: u8 = 8;
    /// Marks cells that cannot be entered.
    pub const BLOCKED: u8 = 9;

    /// `steps` holds an index into [`STEPS`](Self::STEPS), or a mark, for each cell, row by row.
    /// `corner` is the (x, z) of the first cell's outer corner.
    pub fn new(corner: DVec2, cell_size: f64, width: u32, steps: Vec<u8>) -> Self {
        Self { corner, cell_size, width, steps: Arc::new(steps.into()) }
    }

    /// The way to go from `position`, of length 1, or zero at the goal. `None` in a cell that cannot
    /// be entered, and off the grid.
    #[inline]
    pub fn at(&self, position: DVec3) -> Option<Vec3> {
        let cell = (position.xz() - self.corner) / self.cell_size;
        let inside = cell.x >= 0.0 && cell.y >= 0.0 && cell.x < f64::from(self.width) && cell.y < 1e9;
        let step = *self.steps.get(inside.then(|| cell.y as usize * self.width as usize + cell.x as usize)?)?;
        match Self::STEPS.get(usize::from(step)) {
            Some(&way) => Some(
                IVec2::from(way).as_vec2().extend(0.0).xzy()
                    * if step < 4 { 1.0 } else { std::f32::consts::FRAC_1_SQRT_2 },
            ),
            None => (step == Self::STAY).then_some(Vec3::ZERO),
        }
    }
}

impl Value for Directions {
    const NAME: &str = "directions";
}
