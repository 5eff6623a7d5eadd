//! A place, a turn and a scale together.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use purlin::prelude::*;
use purlin_interfaces::glam::{DQuat, DVec3, Quat, Vec3};
use purlin_interfaces::{LocalOrientation, LocalPosition, LocalScale, Orientation, Position, Scale};

pub(crate) type Placed<'a> = (Option<&'a Position>, Option<&'a Orientation>, Option<&'a Scale>);
pub(crate) type Local<'a> = (Option<&'a LocalPosition>, Option<&'a LocalOrientation>, Option<&'a LocalScale>);

#[derive(Clone, Copy)]
pub(crate) struct Pose {
    pub position: DVec3,
    pub orientation: Quat,
    pub scale: Vec3,
}

impl Pose {
    pub const IDENTITY: Self = Self { position: DVec3::ZERO, orientation: Quat::IDENTITY, scale: Vec3::ONE };

    pub fn of((position, orientation, scale): Placed<'_>) -> Self {
        Self {
            position: position.map_or(DVec3::ZERO, |value| value.0),
            orientation: orientation.map_or(Quat::IDENTITY, |value| value.0),
            scale: scale.map_or(Vec3::ONE, |value| value.0),
        }
    }

    #[inline(always)]
    pub fn of_local((position, orientation, scale): Local<'_>) -> Self {
        Self {
            position: position.map_or(DVec3::ZERO, |value| value.0),
            orientation: orientation.map_or(Quat::IDENTITY, |value| value.0),
            scale: scale.map_or(Vec3::ONE, |value| value.0),
        }
    }

    /// An object's pose in its parent's space or, if it is no child, the world's. `None` if it is gone.
    pub fn read<S>(id: ObjectId, is_child: bool, task: &Task<S>) -> Option<Self> {
        if is_child {
            Some(Self::of_local((task.get(id), task.get(id), task.get(id))))
        } else {
            task.exists(id).then(|| Self::of((task.get(id), task.get(id), task.get(id))))
        }
    }
}

/// A parent's pose in the world, ready to place its children.
#[derive(Clone, Copy)]
pub(crate) struct Space {
    pub pose: Pose,
    /// The orientation in double precision, so that a child far from its parent does not jitter.
    turn: DQuat,
}

impl Space {
    #[inline(always)]
    pub fn of(pose: Pose) -> Self {
        Self { pose, turn: pose.orientation.as_dquat().normalize() }
    }

    /// Where a child is: the product of the two matrices, or the nearest pose to that if it is sheared.
    #[inline(always)]
    pub fn place(&self, child: Pose) -> Pose {
        let (turn, stretch) = match self.is_even() || child.orientation == Quat::IDENTITY {
            true => (child.orientation, self.pose.scale),
            false => self.stretch().bend(child.orientation),
        };
        Pose {
            position: self.pose.position + self.turn * (self.pose.scale.as_dvec3() * child.position),
            orientation: (self.pose.orientation * turn).normalize(),
            scale: stretch * child.scale,
        }
    }

    #[inline(always)]
    pub fn is_even(&self) -> bool {
        self.pose.scale == Vec3::splat(self.pose.scale.x)
    }

    #[inline(always)]
    pub fn stretch(&self) -> Stretch {
        Stretch(self.pose.scale)
    }
}

/// A parent's uneven scale. Its methods are seldom called, and take only this copy: if they took the [`Space`], that
/// would be written to the stack and read back for every child.
#[derive(Clone, Copy)]
pub(crate) struct Stretch(Vec3);

impl Stretch {
    /// Moves the scale past a child's turn. Returns the turn as any mirror shows it, and how much each of
    /// the child's axes is stretched.
    #[inline(never)]
    fn bend(self, turn: Quat) -> (Quat, Vec3) {
        let (scale, signs) = (self.0, self.0.signum());
        // A mirror takes an axis of rotation to its image, and reverses the sense.
        let turn = Quat::from_vec4((turn.xyz() * signs * signs.element_product()).extend(turn.w)).normalize();
        let stretch = Vec3::AXES.map(|axis| ((turn * axis).as_dvec3() * scale.as_dvec3()).length() as f32);
        (turn, signs * Vec3::from(stretch))
    }

    /// Whether the scale takes a child's axes out of their right angles.
    pub fn shears(self, turn: Quat) -> bool {
        let Self(scale) = self;
        let [x, y, z] = Vec3::AXES.map(|axis| turn.normalize() * axis * scale);
        // An axis that the scale flattens has only rounding left of its direction.
        let noise = 1e-6 * scale.length_squared();
        [(x, y), (y, z), (z, x)]
            .iter()
            .any(|(one, other)| one.dot(*other).abs() > 1e-3 * one.length() * other.length() + noise)
    }
}

/// An optional [`Space`] that any thread may set. One thread does so, and others read it only after the
/// loop has ended, so its parts need no order among themselves.
#[derive(Default)]
pub(crate) struct SharedSpace {
    doubles: [AtomicU64; 7],
    floats: [AtomicU32; 7],
    is_some: AtomicBool,
}

impl Clone for SharedSpace {
    fn clone(&self) -> Self {
        let copy = Self::default();
        copy.set(self.get());
        copy
    }
}

impl SharedSpace {
    #[inline(always)]
    pub fn get(&self) -> Option<Space> {
        let double = |at: usize| f64::from_bits(self.doubles[at].load(Relaxed));
        let float = |at: usize| f32::from_bits(self.floats[at].load(Relaxed));
        self.is_some.load(Relaxed).then(|| Space {
            pose: Pose {
                position: DVec3::new(double(0), double(1), double(2)),
                orientation: Quat::from_xyzw(float(0), float(1), float(2), float(3)),
                scale: Vec3::new(float(4), float(5), float(6)),
            },
            turn: DQuat::from_xyzw(double(3), double(4), double(5), double(6)),
        })
    }

    #[inline(always)]
    pub fn set(&self, space: Option<Space>) {
        self.is_some.store(space.is_some(), Relaxed);
        if let Some(Space { pose: Pose { position, orientation, scale }, turn }) = space {
            let doubles = [position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w];
            let floats = [orientation.x, orientation.y, orientation.z, orientation.w, scale.x, scale.y, scale.z];
            for at in 0..7 {
                self.doubles[at].store(doubles[at].to_bits(), Relaxed);
                self.floats[at].store(floats[at].to_bits(), Relaxed);
            }
        }
    }
}
