//! Sets of directions, for following lines of sight through portals.
//!
//! A direction points through one of the six faces of a cube around the eye. A set is a rectangle on each face, in
//! slopes from −1 to 1. Every operation may add directions, and none ever loses one.

use purlin_interfaces::glam::{Vec2, Vec3, Vec4, Vec4Swizzles};

use crate::pack::Bounds;

/// Each rectangle is its greatest slopes, and then its least ones negated. So the common part of two is the
/// lesser in each number.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Directions([Vec4; 6]);

const EMPTY: Vec4 = Vec4::splat(-2.0);

/// A vector as a face of the cube has it: across, up, and out through the face.
fn turned(vector: Vec3, face: usize) -> Vec3 {
    let axis = face / 2;
    Vec3::new(
        vector[(axis + 1) % 3],
        vector[(axis + 2) % 3],
        if face.is_multiple_of(2) { vector[axis] } else { -vector[axis] },
    )
}

fn checked(rectangle: Vec4) -> Vec4 {
    if (rectangle.xy() + rectangle.zw()).cmpge(Vec2::ZERO).all() { rectangle } else { EMPTY }
}

impl Directions {
    pub const ALL: Self = Self([Vec4::ONE; 6]);
    pub const NONE: Self = Self([EMPTY; 6]);

    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    pub fn contains(&self, other: Self) -> bool {
        self.0.iter().zip(other.0).all(|(own, other)| own.cmpge(other).all())
    }

    pub fn or(mut self, other: Self) -> Self {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own = own.max(other));
        self
    }

    pub fn and(self, other: Self) -> Self {
        self.narrowed(|face, _| other.0[face])
    }

    #[inline]
    fn narrowed(mut self, limit: impl Fn(usize, Vec4) -> Vec4) -> Self {
        for (face, rectangle) in self.0.iter_mut().enumerate().filter(|(_, rectangle)| **rectangle != EMPTY) {
            *rectangle = checked(rectangle.min(limit(face, *rectangle)));
        }
        self
    }

    /// Those of them that lead from somewhere in one box to somewhere in another.
    pub fn between(self, from: Bounds, to: Bounds) -> Self {
        let ways = [to.0[0] - from.0[1], to.0[1] - from.0[0]];
        self.narrowed(|face, _| {
            let (a, b) = (turned(ways[0], face), turned(ways[1], face));
            let (near, far) = (a.z.min(b.z).max(0.0), a.z.max(b.z));
            if far <= 0.0 {
                return EMPTY;
            }
            // The farthest that it goes to a side, over the least depth; or the least, over the greatest.
            let aside = Vec4::new(b.x, b.y, -a.x, -a.y);
            aside / Vec4::select(aside.cmpgt(Vec4::ZERO), Vec4::splat(near), Vec4::splat(far))
        })
    }

    /// Those of them that cross a plane the way that its normal points.
    pub fn along(self, normal: Vec3) -> Self {
        /// Covers rounding, and normals that differ a little within a portal.
        const SLACK: f32 = 2e-3;
        self.narrowed(|face, rectangle| {
            let normal = turned(normal, face);
            let weights = Vec4::new(normal.x, normal.y, -normal.x, -normal.y);
            // The most that each slope adds to the product of a direction and the normal.
            let gains = (weights * rectangle).xy().max((weights * rectangle).zw());
            let spare = normal.z + SLACK + Vec4::new(gains.y, gains.x, gains.y, gains.x);
            if normal.z + SLACK + gains.element_sum() < 0.0 {
                return EMPTY;
            }
            Vec4::select(weights.cmplt(Vec4::ZERO), spare / -weights, Vec4::ONE)
        })
    }
}
