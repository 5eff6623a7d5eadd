//! The arithmetic of flocking, on a spatial grid. It knows nothing of the engine.

use purlin::TaskManager;
use purlin::prelude::*;
use purlin_interfaces::glam::{Quat, Vec2};

use crate::grid::{Grid, Member};

/// The most neighbours that an agent heeds in each of three rows of cells, which bounds its cost in
/// a crush.
const HEEDED: usize = 32;

/// The settings of the `flocking` system.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FlockRules {
    /// The side of the square about the origin that agents stay in.
    pub extent: f32,
    /// How far an agent sees its neighbours.
    pub sight: f32,
    /// How far it sees a predator.
    pub alarm: f32,
    /// Its cruising speed.
    pub speed: f32,
    /// How strongly it keeps its distance.
    pub separation: f32,
    /// How strongly it matches its neighbours' velocity.
    pub alignment: f32,
    /// How strongly it makes for their middle.
    pub cohesion: f32,
}

impl Default for FlockRules {
    fn default() -> Self {
        Self { extent: 256.0, sight: 2.0, alarm: 14.0, speed: 6.0, separation: 5.0, alignment: 1.5, cohesion: 0.6 }
    }
}

/// An agent on the ground plane, as (x, z).
#[derive(Clone, Copy, Debug, Default)]
pub struct Boid {
    /// Where it is.
    pub position: Vec2,
    /// How it moves.
    pub velocity: Vec2,
}

impl Boid {
    /// The turn about Y that points −Z along `velocity`, or `None` for no velocity.
    #[inline]
    pub fn facing(velocity: Vec2) -> Option<Quat> {
        // The half-angle form, which needs no sine.
        let speed = Some(velocity.length()).filter(|&speed| speed > 0.0)?;
        let turn = Vec2::new(-velocity.x, speed - velocity.y).try_normalize().unwrap_or(Vec2::X);
        Some(Quat::from_xyzw(0.0, turn.x, 0.0, turn.y))
    }
}

/// Agents sorted into a grid, so that each finds its neighbours at a cost that does not grow with
/// the crowd.
#[derive(Default)]
pub struct Crowd {
    rules: FlockRules,
    grid: Grid,
    given: Vec<Member>,
    predators: Vec<Vec2>,
}

impl Crowd {
    /// An empty crowd.
    ///
    /// # Errors
    /// If the rules make no sense, or call for a grid of more than 4096 cells a side.
    pub fn new(rules: FlockRules) -> Result<Self> {
        if !(rules.sight > 0.0 && rules.speed > 0.0 && (1.0..=4096.0).contains(&(rules.extent / rules.sight))) {
            return Err(Error::new("`sight` and `speed` must be above 0, and `extent` from 1 to 4096 times `sight`"));
        }
        Ok(Self { grid: Grid::new(rules.extent, rules.sight), rules, ..Self::default() })
    }

    /// Notes an agent for the next [`sort`](Self::sort).
    #[inline]
    pub fn add(&mut self, boid: Boid) {
        self.given.push(Member { boid, is_predator: false });
    }

    /// Replaces the crowd with the agents added since the last call, and these predators.
    pub fn sort(&mut self, predators: impl IntoIterator<Item = Vec2>) {
        self.grid.fill(&self.given, &mut self.predators, None);
        self.given.clear();
        self.predators.extend(predators);
    }

    /// Replaces the crowd with these agents and predators, in parallel.
    pub(crate) fn fill(&mut self, members: &[Member], tasks: &TaskManager) {
        self.grid.fill(members, &mut self.predators, Some(tasks));
    }

    /// An agent's velocity after `seconds`. `wish` is the direction that it wants to go in, or zero.
    pub fn steer(&self, Boid { position, velocity }: Boid, wish: Vec2, seconds: f32) -> Vec2 {
        let rules = &self.rules;
        let (mut count, mut middle, mut heading, mut away) = (0.0, Vec2::ZERO, Vec2::ZERO, Vec2::ZERO);
        for row in self.grid.around(position, HEEDED) {
            for other in row {
                let offset = other.position - position;
                let squared = offset.length_squared();
                let seen = f32::from(u8::from(squared < rules.sight * rules.sight));
                count += seen;
                middle += offset * seen;
                heading += other.velocity * seen;
                away -= offset * (seen / (squared * squared + 0.02));
            }
        }
        let mut push = away.clamp_length_max(6.0) * rules.separation
            + (wish * rules.speed - velocity) * wish.length_squared() * 2.0;
        if count > 0.0 {
            push += middle / count * rules.cohesion + (heading / count - velocity) * rules.alignment;
        }
        let mut fright = 0.0_f32;
        for offset in self
            .predators
            .iter()
            .map(|&predator| position - predator)
            .filter(|offset| offset.length_squared() < rules.alarm * rules.alarm)
        {
            let nearness = 1.0 - offset.length() / rules.alarm;
            push += offset.normalize_or_zero() * nearness * rules.speed * 20.0;
            fright = fright.max(nearness);
        }
        self.limit(position, velocity + push * seconds, 1.0 + 2.0 * fright)
    }

    /// A predator's velocity after `seconds`: towards the agents ahead of it.
    pub fn hunt(&self, Boid { position, velocity }: Boid, wish: Vec2, seconds: f32) -> Vec2 {
        let ahead = position + velocity.normalize_or_zero() * self.rules.alarm / 2.0;
        let prey: Vec2 = self.grid.around(ahead, HEEDED).flatten().map(|other| other.position - position).sum();
        let push = (prey.normalize_or_zero() + 2.0 * wish).normalize_or_zero() * self.rules.speed * 1.6 - velocity;
        self.limit(position, velocity + push * 4.0 * seconds, 1.6)
    }

    /// Keeps the speed in bounds, and turns back at the edge of the square.
    #[inline]
    fn limit(&self, position: Vec2, velocity: Vec2, haste: f32) -> Vec2 {
        let inward = Vec2::select(
            position.abs().cmpgt(Vec2::splat(self.rules.extent / 2.0)),
            velocity.abs() * -position.signum(),
            velocity,
        );
        let (direction, speed) = inward.normalize_and_length();
        direction * speed.clamp(0.25 * self.rules.speed, haste * self.rules.speed)
    }
}
