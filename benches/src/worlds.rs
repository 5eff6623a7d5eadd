//! The data and kernels of the engine workloads, and their versions by hand on one thread.

use purlin::Rng;
use purlin_ai::Boid;
use purlin_interfaces::glam::{DVec3, Vec2};
use serde::{Deserialize, Serialize};

use crate::gameplay::{share, shuffled};
use crate::kernels::mix;
use crate::protocol::serve_simple;

pub const OBSERVERS: usize = 3;
pub const TRANSFORMS: usize = 10_000;
pub const CHURNED: u32 = 100_000;
pub const AGENTS: usize = 20_000;
pub const BEAMS: usize = 2000;
pub const BEAM: [f32; 3] = [2.0, 0.2, 0.2];
/// A clock of this rate is exact in `f32` seconds and in nanoseconds, so both engines agree to the bit.
pub const GAME_HZ: u32 = 50;
/// The game changes as it goes, so both engines run the same frames in each round.
pub const GAME_FRAMES_A_ROUND: usize = 12;

/// 32 bytes, which know where in a mirror they belong.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Payload {
    pub index: u32,
    lanes: [f32; 7],
}

impl Payload {
    pub fn new(index: usize) -> Self {
        Self { index: index as u32, lanes: [0.0; 7] }
    }

    #[inline]
    pub fn advanced(self) -> Self {
        Self { lanes: self.lanes.map(|lane| lane + 1.0), ..self }
    }
}

/// An observer's own copy of every payload.
#[derive(Clone)]
pub struct Mirror(Vec<Payload>);

impl Mirror {
    pub fn new(count: usize) -> Self {
        Self((0..count).map(Payload::new).collect())
    }

    #[inline]
    pub fn copy(&mut self, payload: &Payload) {
        self.0[payload.index as usize] = *payload;
    }

    pub fn sum(&self) -> u64 {
        self.0.iter().fold(0, |sum, payload| sum.wrapping_add(u64::from(payload.index) * payload.lanes[6] as u64))
    }
}

/// A `changes` workload: in each frame, one in every `stride` of `count` values changes. They are
/// picked at random, and are the same for every implementation.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Changes {
    pub count: usize,
    pub stride: usize,
}

impl Changes {
    /// From a name such as `changes_100k_0.1`.
    pub fn named(workload: &str) -> Self {
        let percent: f64 = workload
            .rsplit('_')
            .next()
            .and_then(|percent| percent.parse().ok())
            .expect("the name ends in a percentage");
        Self {
            count: if workload.contains("_1m_") { 1_000_000 } else { 100_000 },
            stride: (100.0 / percent).round() as usize,
        }
    }
}

/// A third of a transform.
pub type Part = [u64; 2];

/// About 100 ns of work, so that a pass over all transforms is about 1 ms.
#[inline]
pub fn rework(part: Part) -> Part {
    [mix(part[0], 80), part[1] + 1]
}

pub fn first_part(index: usize) -> Part {
    [index as u64 + 1, 0]
}

pub fn agents() -> impl Iterator<Item = Boid> {
    let mut rng = Rng::new(1);
    let mut spread = move |reach: f32| Vec2::new(rng.range(-reach..reach), rng.range(-reach..reach));
    (0..AGENTS).map(move |_| Boid { position: spread(100.0), velocity: spread(4.0) })
}

/// Loose stacks at many heights, so that the beams keep falling and tumbling for the whole run.
pub fn beams() -> impl Iterator<Item = DVec3> {
    let mut rng = Rng::new(2);
    let mut jitter = move || f64::from(rng.range(-0.3..0.3));
    (0..BEAMS).map(move |at| {
        DVec3::new(
            (at % 10) as f64 * 2.7 + jitter(),
            0.5 + (at / 200) as f64 * 3.0,
            (at / 10 % 20) as f64 * 0.5 + jitter() / 3.0,
        )
    })
}

/// Does not depend on the order.
pub fn sum_positions(positions: impl Iterator<Item = DVec3>) -> u64 {
    positions.fold(0, |sum, position| sum.wrapping_add(mix((position * 1e3).round().element_sum() as i64 as u64, 2)))
}

pub fn by_hand(workload: &str) {
    match workload {
        "contended" => {
            let frame = |transforms: &mut Vec<[Part; 3]>| {
                (0..3).for_each(|part| {
                    transforms.iter_mut().for_each(|transform| transform[part] = rework(transform[part]))
                });
                transforms.iter().for_each(|transform| _ = std::hint::black_box(rework(transform[0])));
            };
            let transforms = (0..TRANSFORMS).map(|index| [first_part(index); 3]).collect();
            serve_simple(transforms, frame, |transforms| {
                transforms.iter().flatten().fold(0, |sum, part| sum.wrapping_add(part[0]))
            });
        }
        _ => {
            let changes = Changes::named(workload);
            let scattered = shuffled(changes.count);
            let frame = |(values, mirrors, frame): &mut (Mirror, [Mirror; OBSERVERS], usize)| {
                if changes.stride == 1 {
                    values.0.iter_mut().for_each(|value| *value = value.advanced());
                    return mirrors.iter_mut().for_each(|mirror| mirror.0.copy_from_slice(&values.0));
                }
                let due = share(&scattered, changes.stride, *frame);
                due.iter().for_each(|&index| values.0[index] = values.0[index].advanced());
                mirrors.iter_mut().for_each(|mirror| due.iter().for_each(|&index| mirror.copy(&values.0[index])));
                *frame += 1;
            };
            let mirror = || Mirror::new(changes.count);
            serve_simple((mirror(), std::array::from_fn(|_| mirror()), 0), frame, |(_, mirrors, _)| {
                mirrors.iter().map(Mirror::sum).sum()
            });
        }
    }
}
