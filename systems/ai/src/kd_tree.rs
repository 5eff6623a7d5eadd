//! A k-d tree of points, built in parallel.
//!
//! It is one array. The middle of a run splits it, so the two halves are the subtrees and need no links.

use purlin::TaskManager;
use purlin_interfaces::glam::DVec3;

/// A run of up to this many is searched point by point.
const LEAF: usize = 8;
/// A shorter run is built on one thread.
const WORTH_SHARING: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) struct Point<T> {
    pub position: DVec3,
    pub item: T,
    /// If it splits a run, the axis along which.
    axis: u8,
}

pub(crate) struct KdTree<T>(Vec<Point<T>>);

impl<T> Default for KdTree<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Send> KdTree<T> {
    /// Replaces its points, and keeps its memory.
    pub fn fill(&mut self, points: impl Iterator<Item = (T, DVec3)>, tasks: &TaskManager) {
        let (mut low, mut high) = (DVec3::INFINITY, DVec3::NEG_INFINITY);
        self.0.clear();
        points.for_each(|(item, position)| {
            (low, high) = (low.min(position), high.max(position));
            self.0.push(Point { position, item, axis: 0 });
        });
        split(&mut self.0, [low, high], tasks);
    }

    pub fn points(&self) -> &[Point<T>] {
        &self.0
    }

    /// Calls `found` with each point whose squared distance is at most `bound`, and with that distance. It returns
    /// the bound for the rest of the search. The near side of each split comes first.
    pub fn search(&self, from: DVec3, mut bound: f64, found: &mut impl FnMut(&Point<T>, f64) -> f64) -> f64 {
        search(&self.0, from, &mut bound, found);
        bound
    }
}

fn split<T: Send>(points: &mut [Point<T>], [low, high]: [DVec3; 2], tasks: &TaskManager) {
    if points.len() <= LEAF {
        return;
    }
    let (axis, is_large) = ((high - low).max_position(), points.len() >= WORTH_SHARING);
    let (below, middle, above) =
        points.select_nth_unstable_by(points.len() / 2, |a, b| a.position[axis].total_cmp(&b.position[axis]));
    let (mut top, mut bottom) = (high, low);
    (middle.axis, top[axis], bottom[axis]) = (axis as u8, middle.position[axis], middle.position[axis]);
    if is_large {
        tasks.join(|| split(below, [low, top], tasks), || split(above, [bottom, high], tasks));
    } else {
        split(below, [low, top], tasks);
        split(above, [bottom, high], tasks);
    }
}

fn search<T>(points: &[Point<T>], from: DVec3, bound: &mut f64, found: &mut impl FnMut(&Point<T>, f64) -> f64) {
    let mut test = |point: &Point<T>, bound: &mut f64| {
        let squared = point.position.distance_squared(from);
        if squared <= *bound {
            *bound = found(point, squared);
        }
    };
    if points.len() <= LEAF {
        return points.iter().for_each(|point| test(point, bound));
    }
    let (below, [middle, above @ ..]) = points.split_at(points.len() / 2) else { return };
    let offset = from[middle.axis.into()] - middle.position[middle.axis.into()];
    let (near, far) = if offset < 0.0 { (below, above) } else { (above, below) };
    test(middle, bound);
    search(near, from, bound, found);
    if offset * offset <= *bound {
        search(far, from, bound, found);
    }
}
