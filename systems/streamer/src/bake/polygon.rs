//! Flat convex polygons, and cutting them with planes.

use purlin_interfaces::glam::{DVec2, DVec3};

/// A point this near to a plane is on it, in metres.
pub(super) const EPSILON: f64 = 5e-4;
/// A gap between faces that is narrower than this counts as closed.
const CRACK: f64 = 2e-3;

#[derive(Clone, Copy)]
pub(super) struct Plane {
    pub normal: DVec3,
    pub offset: f64,
}

impl Plane {
    pub fn through(point: DVec3, normal: DVec3) -> Self {
        Self { normal, offset: normal.dot(point) }
    }

    pub fn distance(&self, point: DVec3) -> f64 {
        self.normal.dot(point) - self.offset
    }

    pub fn flipped(self) -> Self {
        Self { normal: -self.normal, offset: -self.offset }
    }

    /// The same for planes that differ by rounding alone, most of the time. Nothing but speed depends on that.
    pub fn key(&self) -> [i64; 4] {
        (self.normal * 1e3).extend(self.offset / EPSILON / 2.0).round().to_array().map(|part| part as i64)
    }

    /// A square on it that reaches at least so far from the origin.
    pub fn square(&self, reach: f64) -> Polygon {
        let (u, v) = self.normal.any_orthonormal_pair();
        let v = if u.cross(v).dot(self.normal) > 0.0 { v } else { -v };
        Polygon([-u - v, u - v, u + v, v - u].map(|corner| self.normal * self.offset + corner * reach).into())
    }
}

/// Its corners go anticlockwise, as seen from in front.
#[derive(Clone)]
pub(super) struct Polygon(pub Vec<DVec3>);

pub(super) enum Sides {
    On(Polygon),
    /// Its part behind the plane, and its part in front.
    Apart([Option<Polygon>; 2]),
}

pub(super) fn bounds_of(points: impl IntoIterator<Item = DVec3>) -> [DVec3; 2] {
    points.into_iter().fold([DVec3::MAX, DVec3::MIN], |[low, high], point| [low.min(point), high.max(point)])
}

pub(super) fn overlap([low, high]: [DVec3; 2], other: [DVec3; 2], slack: f64) -> bool {
    low.cmple(other[1] + slack).all() && other[0].cmple(high + slack).all()
}

impl Polygon {
    fn edges(&self) -> impl Iterator<Item = [DVec3; 2]> {
        self.0.iter().zip(self.0.iter().cycle().skip(1)).map(|(&from, &to)| [from, to])
    }

    /// Its normal, as long as its area is large.
    pub fn area_vector(&self) -> DVec3 {
        self.edges().map(|[from, to]| (from - self.0[0]).cross(to - self.0[0])).sum::<DVec3>() / 2.0
    }

    pub fn area(&self) -> f64 {
        self.area_vector().length()
    }

    pub fn middle(&self) -> DVec3 {
        self.0.iter().sum::<DVec3>() / self.0.len() as f64
    }

    pub fn bounds(&self) -> [DVec3; 2] {
        bounds_of(self.0.iter().copied())
    }

    pub fn split(self, plane: &Plane) -> Sides {
        let side = |point: DVec3| match plane.distance(point) {
            distance if distance.abs() <= EPSILON => 0.0,
            distance => distance,
        };
        match [-1.0, 1.0].map(|sign| self.0.iter().any(|&point| side(point) * sign > 0.0)) {
            [false, false] => return Sides::On(self),
            [true, false] => return Sides::Apart([Some(self), None]),
            [false, true] => return Sides::Apart([None, Some(self)]),
            [true, true] => {}
        }
        let (mut back, mut front) = (Vec::new(), Vec::new());
        for [from, to] in self.edges() {
            let [near, far] = [side(from), side(to)];
            back.extend((near <= 0.0).then_some(from));
            front.extend((near >= 0.0).then_some(from));
            if near * far < 0.0 {
                let crossing = from.lerp(to, near / (near - far));
                back.push(crossing);
                front.push(crossing);
            }
        }
        Sides::Apart([Some(Self(back)), Some(Self(front))])
    }

    /// Its part in front of a plane, or all of it if it is on that.
    pub fn clip(self, plane: &Plane) -> Option<Self> {
        match self.split(plane) {
            Sides::On(whole) => Some(whole),
            Sides::Apart([_, front]) => front,
        }
    }

    /// Adds to `rest` what is left of it outside `cover`, which is in the same plane.
    pub fn subtract(self, cover: &Self, rest: &mut Vec<Self>) {
        let (normal, mut outside, mut inside) = (cover.area_vector(), Vec::new(), Some(self.clone()));
        for [from, to] in cover.edges().filter(|[from, to]| from.distance(*to) > EPSILON) {
            let Some(part) = inside.take() else { break };
            if let Sides::Apart([back, front]) =
                part.split(&Plane::through(from, (to - from).cross(normal).normalize()))
            {
                inside = back;
                outside.extend(front);
            }
        }
        match inside {
            Some(_) => rest.extend(outside.into_iter().filter(|piece| !piece.is_crack())),
            None => rest.push(self),
        }
    }

    pub fn is_crack(&self) -> bool {
        2.0 * self.area() < CRACK * self.edges().map(|[from, to]| from.distance(to)).sum::<f64>()
    }

    /// The one polygon that some others in a plane make up together, if that is convex.
    pub fn union(pieces: &[Self], normal: DVec3) -> Option<Self> {
        let (u, origin) = (normal.any_orthonormal_vector(), pieces.first()?.0[0]);
        let flat = |point: DVec3| DVec2::new((point - origin).dot(u), (point - origin).dot(normal.cross(u)));
        let mut points: Vec<DVec3> = pieces.iter().flat_map(|piece| &piece.0).copied().collect();
        points.sort_by(|&a, &b| flat(a).x.total_cmp(&flat(b).x).then(flat(a).y.total_cmp(&flat(b).y)));
        // The two halves of the convex hull, by Andrew's monotone chain.
        let half = |points: &mut dyn Iterator<Item = &DVec3>| {
            let mut chain = Vec::new();
            for &point in points {
                while let [.., a, b] = chain[..]
                    && (flat(b) - flat(a)).perp_dot(flat(point) - flat(b)) <= 1e-9
                {
                    chain.pop();
                }
                chain.push(point);
            }
            chain.pop();
            chain
        };
        let hull = Self([half(&mut points.iter()), half(&mut points.iter().rev())].concat());
        let area: f64 = pieces.iter().map(Self::area).sum();
        let plane = Plane::through(*hull.0.first()?, hull.area_vector().try_normalize()?);
        let is_flat = points.iter().all(|&point| plane.distance(point).abs() < EPSILON / 4.0);
        (is_flat && (hull.area() - area).abs() <= CRACK * CRACK + 1e-7 * area).then_some(hull)
    }
}

/// Adds `bounds` to boxes that do not overlap, as one box with all that it does overlap.
pub(super) fn merge_into(boxes: &mut Vec<[DVec3; 2]>, mut bounds: [DVec3; 2], margin: f64) {
    while let Some(at) = boxes.iter().position(|&other| overlap(bounds, other, margin)) {
        bounds = bounds_of(bounds.into_iter().chain(boxes.swap_remove(at)));
    }
    boxes.push(bounds);
}
