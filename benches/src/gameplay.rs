//! The data of the gameplay workloads: code as each engine's manual teaches it, with no tuning.

use purlin::Rng;
use purlin_interfaces::glam::{Quat, Vec3};

use crate::kernels::mix;

pub const WORKLOADS: [&str; 14] = [
    "update_10k",
    "update_1m",
    "post_10k",
    "post_1m",
    "slices_10k",
    "slices_1m",
    "get_100k",
    "touch_100k",
    "events_100k",
    "prefabs_set",
    "prefabs_typed",
    "hierarchy",
    "toggle_100k",
    "compute_10k",
];

/// A power of two, so that both engines agree to the bit.
pub const SECONDS: f32 = 1.0 / 64.0;

/// Bullets made in each frame, and the frames that each lives.
pub const SALVO: usize = 1000;
pub const LIFE: u32 = 30;

/// Each tree has a root and three generations of three children, so 40 objects.
pub const TREES: usize = 1000;
pub const BRANCHES: usize = 3;
pub const GENERATIONS: usize = 3;

/// From the end of a name such as `update_10k`.
pub fn count_of(workload: &str) -> usize {
    match workload.rsplit('_').next() {
        Some("10k") => 10_000,
        Some("100k") => 100_000,
        _ => 1_000_000,
    }
}

pub fn first_place(index: usize) -> Vec3 {
    Vec3::new((index % 1000) as f32, (index / 1000) as f32, 0.0)
}

pub fn first_pace(index: usize) -> Vec3 {
    Vec3::new(1.0, (index % 7) as f32, 2.0)
}

/// The numbers below `count` in a random order, which is the same for every engine.
pub fn shuffled(count: usize) -> Vec<usize> {
    let (mut rng, mut numbers) = (Rng::new(4), Vec::from_iter(0..count));
    (1..count).rev().for_each(|at| numbers.swap(at, rng.below(at + 1)));
    numbers
}

/// The `frame`-th of `parts` equal shares of a list. They come round again.
pub fn share<T>(list: &[T], parts: usize, frame: usize) -> &[T] {
    &list[frame % parts * (list.len() / parts)..][..list.len() / parts]
}

/// About 100 ns of work.
#[inline]
pub fn laboured(place: Vec3) -> Vec3 {
    place.with_z((mix(place.x as u64 + place.z as u64 + 1, 80) % 1024) as f32)
}

pub fn branch(number: usize) -> Vec3 {
    Vec3::new(number as f32 - 1.0, 1.0, 0.0)
}

/// A quarter turn a frame keeps every place a whole number, so that `f32` and `f64` agree.
pub fn quarter_turn() -> Quat {
    Quat::from_rotation_y(std::f32::consts::FRAC_PI_2)
}

/// Does not depend on the order.
pub fn sum(places: impl Iterator<Item = Vec3>) -> u64 {
    let key = |place: Vec3| (place * 8.0 + 0.01).floor().as_i64vec3().dot([1, 1 << 20, 1 << 40].into());
    places.fold(0, |sum, place| sum.wrapping_add(mix(key(place) as u64, 2)))
}
