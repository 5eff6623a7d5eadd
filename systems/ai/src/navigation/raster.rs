//! From triangles to the solid stretches of each column of cells, and from those to the floors that one can stand on.

use arrayvec::ArrayVec;
use purlin_interfaces::glam::{DVec3, IVec2};
use purlin_interfaces::plumbing::Outline;

use super::ground::Build;

/// A cell is taken to be this much smaller, in cells, so that a box on the grid's lines fills only what is inside them.
const SLIVER: f64 = 1e-3;

/// A triangle that has been cut by up to four lines, with room for what rounding may add.
type Polygon = ArrayVec<DVec3, 12>;

#[derive(Clone, Copy)]
struct Span {
    low: f32,
    high: f32,
    /// The highest point of it that is not too steep.
    footing: f32,
}

impl Span {
    fn merged(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high), footing: self.footing.max(other.footing) }
    }
}

/// A height at which an agent fits into a column, and the height of what is over it.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub floor: f32,
    pub ceiling: f32,
}

/// A square of columns.
pub(super) struct Raster {
    build: Build,
    corner: IVec2,
    side: i32,
    columns: Vec<Vec<Span>>,
}

/// The part of a polygon on one side of a line: with `side` 1, where the coordinate `axis` is at least `line`.
fn cut(polygon: &[DVec3], axis: usize, line: f64, side: f64) -> Polygon {
    let mut kept = Polygon::new();
    let Some(mut from) = polygon.last().copied() else { return kept };
    for &to in polygon {
        let [from_depth, to_depth] = [from, to].map(|point| (point[axis] - line) * side);
        if (from_depth < 0.0) != (to_depth < 0.0) {
            _ = kept.try_push(from + (to - from) * (from_depth / (from_depth - to_depth)));
        }
        if to_depth >= 0.0 {
            _ = kept.try_push(to);
        }
        from = to;
    }
    kept
}

fn extent(polygon: &[DVec3], axis: usize) -> (f64, f64) {
    polygon.iter().fold((f64::MAX, f64::MIN), |(low, high), point| (low.min(point[axis]), high.max(point[axis])))
}

impl Raster {
    pub fn new(build: Build, corner: IVec2, side: i32) -> Self {
        Self { build, corner, side, columns: vec![Vec::new(); (side * side) as usize] }
    }

    /// The outcome does not depend on the order in which outlines are added.
    pub fn add(&mut self, outline: &Outline<'_>) {
        // A convex solid is one span in each column, and is not hollow as a mesh is.
        let mut solid = vec![None; if outline.is_convex { self.columns.len() } else { 0 }];
        for triangle in outline.triangles {
            let level = (triangle[1] - triangle[0]).cross(triangle[2] - triangle[0]).normalize_or_zero().y.abs();
            // A wall with no thickness may stand right on a line of the grid, and must be in some cell.
            let width = if outline.is_convex || level > 0.1 { 1.0 - SLIVER } else { 1.0 + SLIVER };
            let (scale, side) = (DVec3::new(self.build.cell, 1.0, self.build.cell), self.side);
            let in_cells =
                triangle.map(|point| point / scale - DVec3::new(self.corner.x.into(), 0.0, self.corner.y.into()));
            let strips = |polygon: Polygon, axis| {
                let (low, high) = extent(&polygon, axis);
                (((low - width).ceil() as i32).max(0)..=(high.floor() as i32).min(side - 1)).filter_map(move |at| {
                    let strip =
                        cut(&cut(&polygon, axis, f64::from(at) + SLIVER, 1.0), axis, f64::from(at) + width, -1.0);
                    (!strip.is_empty()).then_some((at, strip))
                })
            };
            for (z, row) in strips(in_cells.into_iter().collect(), 2) {
                for (x, piece) in strips(row, 0) {
                    let ((low, high), at) = (extent(&piece, 1), (z * side + x) as usize);
                    let footing = if level >= self.build.least_level { high as f32 } else { f32::MIN };
                    let span = Span { low: low as f32, high: high as f32, footing };
                    match solid.get_mut(at) {
                        Some(own) => *own = Some(own.map_or(span, |own: Span| own.merged(span))),
                        None => self.columns[at].push(span),
                    }
                }
            }
        }
        self.columns.iter_mut().zip(solid).for_each(|(column, span)| column.extend(span));
    }

    /// Calls `found` with each column's rooms, row by row and from the bottom up.
    pub fn rooms(mut self, mut found: impl FnMut(&[Room])) {
        let (Build { height, step, .. }, mut rooms) = (self.build, Vec::new());
        for column in &mut self.columns {
            column.sort_unstable_by(|a, b| a.low.total_cmp(&b.low));
            rooms.clear();
            let mut spans = column.iter().copied().peekable();
            while let Some(mut span) = spans.next() {
                // What is too near above to stand under is as good as one with it.
                while let Some(next) = spans.next_if(|next| next.low < span.high + height) {
                    span = span.merged(next);
                }
                // Something steep that rises less than a step from level ground is stepped on.
                if span.high - span.footing <= step {
                    rooms.push(Room { floor: span.high, ceiling: spans.peek().map_or(f32::MAX, |next| next.low) });
                }
            }
            found(&rooms);
        }
    }
}
