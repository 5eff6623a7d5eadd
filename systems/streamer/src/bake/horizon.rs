//! How high a thing must be to be seen over the occluders, from anywhere in one cell.
//!
//! The disc around the cell's middle is cut into patches that are at most half a cell from their
//! middles, each behind one patch of the ring before it. A real line of sight starts within half a
//! cell of the middle too, so it passes within one cell of each patch's middle on its way. Occluders
//! are therefore shrunk by one cell and targets grown by one, and nothing that is visible is missed.

use purlin_interfaces::glam::{IVec2, Vec2};

/// The depth and the greatest width of a patch, in cells: a little under 1/√2.
const PATCH: f32 = 0.7;

/// Values over a rectangle of cells.
#[derive(Clone)]
pub(super) struct Grid {
    pub corner: IVec2,
    pub size: IVec2,
    pub values: Vec<f32>,
}

impl Grid {
    pub fn new(corner: IVec2, size: IVec2, value: impl Fn(IVec2) -> f32) -> Self {
        Self { corner, size, values: cells(corner, size).map(value).collect() }
    }

    #[inline]
    pub fn index(&self, cell: IVec2) -> Option<usize> {
        let at = cell - self.corner;
        at.as_uvec2().cmplt(self.size.as_uvec2()).all().then(|| at.y as usize * self.size.x as usize + at.x as usize)
    }

    #[inline]
    pub fn get(&self, cell: IVec2) -> Option<f32> {
        self.index(cell).map(|at| self.values[at])
    }

    /// The least value in a square, with `outside` for what is off the grid.
    pub fn least(&self, corner: IVec2, side: i32, outside: f32) -> f32 {
        cells(corner, IVec2::splat(side)).map(|cell| self.get(cell).unwrap_or(outside)).fold(f32::MAX, f32::min)
    }
}

pub(super) fn cells(corner: IVec2, size: IVec2) -> impl Iterator<Item = IVec2> + Clone {
    (0..size.y).flat_map(move |y| (0..size.x).map(move |x| corner + IVec2::new(x, y)))
}

struct Patch {
    /// From the eye's cell, among the heights and in the window.
    in_heights: i32,
    in_window: i32,
    distance: f32,
    inverse: f32,
    ring: u32,
    /// The first patch that is not behind this one.
    after: u32,
}

/// Sweeps one grid of occluders.
pub(super) struct Sweep {
    /// Shrunk, and with a border as wide as the sweep.
    heights: Grid,
    /// Each patch is followed by those behind it.
    patches: Vec<Patch>,
    rings: usize,
    reach: i32,
    /// The side of the square of eye cells that share a window.
    side: i32,
    /// Nearer than this, nothing is noted.
    from: f32,
}

impl Sweep {
    /// Distances are in cells.
    pub fn new(solid: &Grid, floor: f32, side: i32, from: f32, to: f32) -> Self {
        let (rings, reach) = ((to / PATCH).ceil() as usize + 1, to.ceil() as i32 + 3);
        let heights = Grid::new(solid.corner - reach, solid.size + 2 * reach, |cell| solid.least(cell - 1, 3, floor));
        let mut sweep = Self { heights, patches: Vec::new(), rings, reach, side, from };
        sweep.add_patches(0, 0.0, std::f32::consts::TAU);
        sweep
    }

    fn add_patches(&mut self, ring: u32, start: f32, width: f32) {
        if width * (ring + 1) as f32 > 1.0 {
            return [start, start + width / 2.0]
                .into_iter()
                .for_each(|start| self.add_patches(ring, start, width / 2.0));
        }
        let (at, distance) = (self.patches.len(), (ring as f32 + 0.5) * PATCH);
        let cell = (Vec2::from_angle(start + width / 2.0) * distance).round().as_ivec2();
        let [in_heights, in_window] =
            [self.heights.size.x, self.side + 2 * self.reach].map(|row| cell.y * row + cell.x);
        self.patches.push(Patch { in_heights, in_window, distance, inverse: distance.recip(), ring, after: 0 });
        if (ring as usize) + 1 < self.rings {
            self.add_patches(ring + 1, start, width);
        }
        self.patches[at].after = self.patches.len() as u32;
    }

    /// The least height that is seen in each cell, from some eyes in the square at `corner`. Nothing
    /// in reach is higher than `top`.
    pub fn look(&self, corner: IVec2, eyes: impl Iterator<Item = IVec2>, eye: f32, top: f32) -> Grid {
        let size = IVec2::splat(self.side + 2 * self.reach);
        let mut window =
            Grid { corner: corner - self.reach, size, values: vec![f32::MAX; size.element_product() as usize] };
        // The steepest rise to an occluder before each ring.
        let mut slopes = vec![f32::MIN; self.rings + 1];
        for cell in eyes {
            let (Some(in_heights), Some(in_window)) = (self.heights.index(cell), window.index(cell)) else { continue };
            let mut at = 0;
            while let Some(patch) = self.patches.get(at) {
                let slope = slopes[patch.ring as usize];
                let lowest = eye + slope * patch.distance - slope.abs() * (PATCH / 2.0);
                if lowest > top && slope > 0.0 {
                    at = patch.after as usize;
                    continue;
                }
                if patch.distance >= self.from {
                    let seen = &mut window.values[in_window.wrapping_add_signed(patch.in_window as isize)];
                    *seen = if lowest < *seen { lowest } else { *seen };
                }
                let rise = (self.heights.values[in_heights.wrapping_add_signed(patch.in_heights as isize)] - eye)
                    * patch.inverse;
                slopes[patch.ring as usize + 1] = if rise > slope { rise } else { slope };
                at += 1;
            }
        }
        window
    }
}
