//! An object's `particles` table, and the particles that come of it.

use purlin::Rng;
use purlin::prelude::*;
use purlin_interfaces::Sprite;
use purlin_interfaces::glam::{DVec3, Vec3, Vec4};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Dust,
    Fire,
    Sparks,
}

/// How one kind behaves. Pairs are for the start and the end of a particle's life.
struct Nature {
    life: f32,
    speed: f32,
    /// Added upwards to the first velocity, and then each second.
    rise: [f32; 2],
    drag: f32,
    radius: [f32; 2],
    /// The light that it adds, and how much it hides.
    color: [[f32; 4]; 2],
}

impl Kind {
    fn nature(self) -> &'static Nature {
        match self {
            Self::Dust => &Nature {
                life: 1.6,
                speed: 2.2,
                rise: [0.8, -0.2],
                drag: 2.2,
                radius: [0.25, 1.1],
                color: [[0.3, 0.26, 0.2, 0.55], [0.0; 4]],
            },
            Self::Fire => &Nature {
                life: 0.8,
                speed: 0.6,
                rise: [0.6, 3.5],
                drag: 1.5,
                radius: [0.35, 0.12],
                color: [[0.9, 0.36, 0.04, 0.3], [0.15, 0.005, 0.0, 0.05]],
            },
            Self::Sparks => &Nature {
                life: 0.7,
                speed: 6.0,
                rise: [2.5, -9.81],
                drag: 0.6,
                radius: [0.06, 0.03],
                color: [[3.0, 2.0, 0.7, 0.5], [0.8, 0.1, 0.0, 0.0]],
            },
        }
    }
}

/// An object's `particles` table.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Emitter {
    kind: Kind,
    /// Particles a second.
    pub(crate) rate: f32,
    /// Particles for each metre a second at which its body hits another.
    pub(crate) on_impact: f32,
    /// Factors on what its kind does.
    size: f32,
    speed: f32,
    life: f32,
    color: Vec3,
    /// The part of a particle that is left over from the last frame.
    #[serde(skip)]
    pub(crate) owed: f32,
}

impl Default for Emitter {
    fn default() -> Self {
        Self {
            kind: Kind::Dust,
            rate: 0.0,
            on_impact: 0.0,
            size: 1.0,
            speed: 1.0,
            life: 1.0,
            color: Vec3::ONE,
            owed: 0.0,
        }
    }
}

impl Emitter {
    pub(crate) fn check(&self) -> Result<()> {
        let amounts = [self.rate, self.on_impact, self.size, self.speed, self.color.min_element()];
        if amounts.iter().all(|amount| (0.0..=1e6).contains(amount)) && self.life > 0.0 {
            Ok(())
        } else {
            Err(Error::new(
                "`rate`, `on_impact`, `size`, `speed` and `color` must be from 0 to a million, and `life` above 0",
            ))
        }
    }

    /// `count` is rounded down.
    pub(crate) fn puff(&self, position: DVec3, count: f32) -> Puff {
        let Self { kind, size, speed, life, color, .. } = *self;
        Puff { count: count as usize, position, kind, size, speed, life, color }
    }
}

/// Some particles that an emitter gives off at one place.
#[derive(Clone, Copy, Default)]
pub(crate) struct Puff {
    pub count: usize,
    position: DVec3,
    kind: Kind,
    size: f32,
    speed: f32,
    life: f32,
    color: Vec3,
}

impl Puff {
    pub fn particle(&self, rng: &mut Rng) -> Particle {
        let (nature, way) = (self.kind.nature(), Vec3::from([(); 3].map(|()| rng.range(-1.0..1.0))));
        let velocity = (way.clamp_length_max(1.0) * nature.speed + Vec3::Y * nature.rise[0]) * self.speed;
        let pace = (nature.life * self.life * rng.range(0.6..1.2)).recip();
        Particle {
            position: self.position,
            velocity,
            age: 0.0,
            pace,
            size: self.size * rng.range(0.7..1.3),
            color: self.color,
            kind: self.kind,
        }
    }
}

pub(crate) struct Particle {
    position: DVec3,
    velocity: Vec3,
    /// As a share of its life, and how much that grows in a second.
    age: f32,
    pace: f32,
    size: f32,
    color: Vec3,
    kind: Kind,
}

impl Particle {
    pub fn advance(&mut self, seconds: f32) {
        let nature = self.kind.nature();
        self.velocity = (self.velocity + Vec3::Y * nature.rise[1] * seconds) / (1.0 + nature.drag * seconds);
        self.position += DVec3::from(self.velocity * seconds);
        self.age += self.pace * seconds;
    }

    pub fn is_alive(&self) -> bool {
        self.age < 1.0
    }

    pub fn sprite(&self) -> Sprite {
        let Nature { radius: [first, last], color, .. } = self.kind.nature();
        let color = Vec4::from(color[0]).lerp(color[1].into(), self.age) * self.color.extend(1.0);
        Sprite { position: self.position, radius: (first + (last - first) * self.age) * self.size, color: color.into() }
    }
}
