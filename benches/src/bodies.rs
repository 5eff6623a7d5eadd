//! The scenes of the physics workloads, which Purlin and bare rapier both step.

use purlin::Rng;
use purlin_interfaces::glam::{DVec3, Quat, Vec3};

use crate::worlds::{BEAM, sum_positions};

pub const WORKLOADS: [&str; 3] = ["beams", "asleep_100k", "fixed_100k"];

/// Each clock, one ray is cast from here along this.
pub const RAY: [Vec3; 2] = [Vec3::new(0.1, 30.0, 0.1), Vec3::new(0.0, -40.0, 0.0)];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Fixed,
    Dynamic,
    /// A dynamic ball, where the others are cuboids.
    Ball,
}

#[derive(Clone, Copy)]
pub struct Body {
    pub kind: Kind,
    pub size: Vec3,
    pub position: Vec3,
    pub orientation: Quat,
    pub velocity: Vec3,
}

impl Body {
    fn at_rest(kind: Kind, size: Vec3, position: Vec3) -> Self {
        Self { kind, size, position, orientation: Quat::IDENTITY, velocity: Vec3::ZERO }
    }
}

pub struct Bodies {
    pub all: Vec<Body>,
    /// The steps before any is measured.
    pub settling: usize,
    /// The scene changes as it goes, so both sides run the same steps in each round.
    pub steps_a_round: usize,
    /// How many must be awake while it is measured.
    pub awake: usize,
}

impl Bodies {
    pub fn named(workload: &str) -> Self {
        let ground = Body::at_rest(Kind::Fixed, Vec3::new(1000.0, 1.0, 1000.0), Vec3::Y * -0.5);
        let with_ground = |rest: Vec<Body>| [vec![ground], rest].concat();
        match workload {
            "beams" => Self { all: with_ground(pile()), settling: 30, steps_a_round: 6, awake: 10_000 },
            "asleep_100k" => {
                Self { all: with_ground(yard(Kind::Dynamic)), settling: 60, steps_a_round: 100, awake: 10 }
            }
            _ => Self { all: with_ground(yard(Kind::Fixed)), settling: 60, steps_a_round: 100, awake: 10 },
        }
    }

    /// Of the centre of the bodies that move, which are the last, to a tenth of a metre. Purlin mends contacts
    /// with what is fixed, so its bodies are not bit for bit where bare rapier's are.
    pub fn checksum(&self, positions: impl Iterator<Item = DVec3>) -> u64 {
        let centre = positions.skip(self.all.len() - self.awake).sum::<DVec3>() / self.awake as f64;
        sum_positions([(centre * 10.0).round()].into_iter())
    }
}

/// 10,000 beams in layers that lie across each other, and fall into one pile.
fn pile() -> Vec<Body> {
    let mut rng = Rng::new(3);
    let beam = |at: u32| {
        let (layer, row, column) = (at / 400, (at / 10 % 40) as f32, (at % 10) as f32);
        let turn = if layer % 2 == 0 { Quat::IDENTITY } else { Quat::from_xyzw(0.0, 0.6, 0.0, 0.8) };
        let place =
            Vec3::new((column - 4.5) * 2.7 + rng.range(-0.3..0.3), 0.0, (row - 19.5) * 0.7 + rng.range(-0.2..0.2));
        let position = turn * place + Vec3::Y * (0.15 + layer as f32 * 0.3);
        Body { orientation: turn, ..Body::at_rest(Kind::Dynamic, BEAM.into(), position) }
    };
    (0..10_000).map(beam).collect()
}

/// 100,000 crates in rows, and ten balls that roll down the aisles.
fn yard(crates: Kind) -> Vec<Body> {
    let size = Vec3::splat(0.5);
    let place = |column: u32, row: f32| Vec3::new(column as f32 * 1.5 - 300.0, 0.25, row * 1.5 - 187.5);
    let ball =
        |at: u32| Body { velocity: Vec3::X * 4.0, ..Body::at_rest(Kind::Ball, size, place(0, (at * 25) as f32 + 0.5)) };
    let crates = (0..100_000).map(|at| Body::at_rest(crates, size, place(at % 400, (at / 400) as f32)));
    crates.chain((0..10).map(ball)).collect()
}
