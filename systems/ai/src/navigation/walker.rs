//! One agent during one update: whether it needs a new path, and how it would like to go along the one it has.

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec2, DVec3, Vec2, Vec3, Vec3Swizzles};
use purlin_interfaces::{Goal, Progress};

use super::ground::{Spot, Survey};
use super::path::{self, MAX_STRETCH, Outcome};

/// An agent that is off the walkable ground, as in a wall that was built on it, looks this far for it. In metres.
const RESCUE: f64 = 3.0;
/// It makes sure of this much of its way in each update, and looks past a corner that is this near.
const LOOKAHEAD: f64 = 2.0;
/// It is at a point from this near.
const NEAR: f64 = 0.03;
/// Once others have held it up for this many seconds, as in a passage with room for one, it squeezes past them.
const PATIENCE: f32 = 3.0;

/// What an agent keeps from one update to the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Trip {
    pub goal: Option<Goal>,
    pub progress: Option<Progress>,
    /// Where the goal was when the path was found, and how far that is from the walkable ground.
    target: DVec3,
    gap: f64,
    /// The corners that are left, the next one last. It is empty until a search has had its turn.
    corners: Vec<DVec3>,
    outcome: Outcome,
    /// The clock since which it has wanted a search.
    pub waiting_since: Option<u64>,
    /// For the period that is now beginning.
    pub velocity: Vec3,
    /// The seconds for which it has been held up, and those that it goes on squeezing past.
    held: f32,
    squeezing: f32,
    /// Where it was at the last update and how fast it was to go from there, and for how long it has not done so.
    last: (DVec3, Vec3),
    stalled: f32,
}

impl Trip {
    /// Notes whether the agent has moved as it was to. A body that is larger than the agent, or is held, does not.
    pub fn check_in(&mut self, position: DVec3, seconds: f32) {
        let (from, velocity) = std::mem::replace(&mut self.last, (position, self.velocity));
        let (moved, due) = ((position - from).as_vec3().xz(), velocity.xz() * seconds);
        self.stalled = if moved.dot(due) < due.length_squared() / 10.0 { self.stalled + seconds } else { 0.0 };
    }

    /// Takes up another goal. Towards a point that has moved only a little it keeps its path, until that is renewed.
    pub fn start_for(&mut self, goal: Option<Goal>) {
        let is_near = |point: DVec3| {
            self.corners.last().is_some_and(|next| point.distance(self.target) < next.distance(self.target) + LOOKAHEAD)
        };
        if !matches!((self.goal, goal), (Some(Goal::Point(_)), Some(Goal::Point(point))) if is_near(point)) {
            self.corners.clear();
        }
        (self.goal, self.progress) = (goal, None);
    }
}

/// An obstacle that has come or gone.
pub(super) struct Change {
    pub bounds: [DVec3; 2],
    pub is_gone: bool,
}

#[derive(Default)]
pub(super) struct Walker {
    pub trip: Trip,
    /// Which of the grounds is its own.
    pub ground: usize,
    pub radius: f32,
    pub height: f32,
    pub speed: f32,
    pub reach: f64,
    /// Where it will be when the period that is being planned begins.
    pub position: DVec3,
    pub spot: Option<Spot>,
    /// Where its goal is now.
    pub target: Option<DVec3>,
    pub has_new_path: bool,
    /// The velocity that it would like.
    pub wish: Vec2,
}

/// Whether a line from one point to another passes through a box.
fn crosses(from: DVec2, to: DVec2, [low, high]: [DVec2; 2]) -> bool {
    let (middle, half, line) = (low.midpoint(high), (high - low) / 2.0, to - from);
    let do_bounds_meet = from.min(to).cmple(high).all() && from.max(to).cmpge(low).all();
    do_bounds_meet && line.perp_dot(middle - from).abs() <= line.perp().abs().dot(half)
}

impl Walker {
    /// Its path from where it is.
    pub fn route(&self) -> impl Iterator<Item = DVec3> + Clone {
        let first = self.spot.as_ref().map(|spot| self.position.with_y(spot.height()));
        first.into_iter().chain(self.trip.corners.iter().rev().copied())
    }

    fn stretches(&self) -> impl Iterator<Item = (DVec2, DVec2)> {
        self.route().zip(self.route().skip(1)).map(|(from, to)| (from.xz(), to.xz()))
    }

    fn length(&self) -> f64 {
        self.stretches().map(|(from, to)| from.distance(to)).sum()
    }

    /// Finds its place on the ground, and whether its path still holds. A straight one needs no search.
    pub fn review(&mut self, survey: &Survey<'_>, changes: &[Change], clock: u64) {
        self.spot = survey.locate(self.position, RESCUE + f64::from(self.radius));
        let (Some(spot), Some(target)) = (self.spot.clone(), self.target) else {
            self.trip.corners.clear();
            self.trip.waiting_since = None;
            return;
        };
        let is_sound = self.pass_corners(survey, &spot) && !self.is_outdated(survey, target, changes);
        if is_sound && self.trip.waiting_since.is_none() {
            return;
        }
        let (goal, end, gap) = self.aim_at(survey, target);
        let from = self.position.xz();
        if goal.is_some() && from.distance(end.xz()) <= MAX_STRETCH && survey.is_straight(&spot, from, end) {
            self.set_path((vec![end], Outcome::Whole), target, gap);
        } else {
            self.trip.waiting_since.get_or_insert(clock);
        }
    }

    /// Drops the corners that it no longer needs. Returns whether the way to the next is open.
    fn pass_corners(&mut self, survey: &Survey<'_>, spot: &Spot) -> bool {
        let (corners, from) = (&mut self.trip.corners, self.position.xz());
        while let [.., after, next] = corners[..]
            && from.distance(next.xz()) < LOOKAHEAD
            && (from.distance(next.xz()) < NEAR || survey.is_straight(spot, from, after))
        {
            corners.pop();
        }
        let ahead = |next: &DVec3| from + (next.xz() - from).clamp_length_max(LOOKAHEAD);
        corners.last().is_some_and(|next| survey.walk(&mut spot.clone(), from, ahead(next)))
    }

    fn is_outdated(&self, survey: &Survey<'_>, target: DVec3, changes: &[Change]) -> bool {
        let (length, margin) = (self.length(), f64::from(self.radius) + 2.0 * survey.build().cell);
        let has_bearing = |&Change { bounds: [low, high], is_gone }: &Change| {
            let bounds = [low.xz() - margin, high.xz() + margin];
            let distance = |point: DVec3| point.xz().distance(point.xz().clamp(bounds[0], bounds[1]));
            // A shorter way through where it stood is at least as long as the way there and on.
            is_gone && distance(self.position) + distance(target) < length
                || self.stretches().any(|(from, to)| crosses(from, to, bounds))
        };
        let far = length.max(self.position.distance(target));
        target.distance(self.trip.target) > (far / 10.0).max(self.reach / 4.0)
            || match self.trip.outcome {
                Outcome::Blocked => !changes.is_empty(),
                Outcome::Partial if length < LOOKAHEAD => true,
                _ => changes.iter().any(has_bearing),
            }
    }

    /// The floor to go to for a target, the point on it, and how far the target is from there.
    fn aim_at(&self, survey: &Survey<'_>, target: DVec3) -> (Option<Spot>, DVec3, f64) {
        // Ground ends a radius from each wall, and a goal right at a wall is no goal inside it.
        let goal = survey.locate(target, self.reach.max(f64::from(self.radius) + 2.0 * survey.build().cell));
        let Some(spot) = &goal else { return (None, target, 0.0) };
        let end = survey.build().within(target.xz(), [spot.cell; 2]);
        let end = DVec3::new(end.x, spot.height(), end.y);
        (goal, end, end.xz().distance(target.xz()))
    }

    fn set_path(&mut self, (mut corners, outcome): (Vec<DVec3>, Outcome), target: DVec3, gap: f64) {
        corners.reverse();
        let trip = &mut self.trip;
        (trip.corners, trip.outcome, trip.target, trip.gap, trip.waiting_since) = (corners, outcome, target, gap, None);
        self.has_new_path = true;
    }

    /// Returns the number of patches that it has looked at.
    pub fn search(&mut self, survey: &Survey<'_>) -> usize {
        let (Some(spot), Some(target)) = (&self.spot, self.target) else { return 0 };
        let (goal, end, mut gap) = self.aim_at(survey, target);
        let from = survey.build().within(self.position.xz(), [spot.cell; 2]);
        let (corners, mut outcome, effort) = path::find(survey, spot, from, goal.as_ref(), end);
        // A goal in something solid, such as a tower, is reached from any side.
        let left = corners.last().map_or(f64::MAX, |last| last.xz().distance(target.xz()));
        if outcome == Outcome::Blocked && gap > f64::from(self.radius) + 2.0 * survey.build().cell && left <= self.reach
        {
            (outcome, gap) = (Outcome::Whole, left);
        }
        self.set_path((corners, outcome), target, gap);
        effort
    }

    /// Sets its wish for a period of `seconds`, and says how it fares.
    pub fn follow(&mut self, survey: &Survey<'_>, seconds: f64) -> Option<Progress> {
        self.trip.goal?;
        let Some(spot) = self.spot.as_ref().filter(|_| self.target.is_some()) else { return Some(Progress::NoWay) };
        if self.trip.corners.is_empty() {
            return Some(Progress::Moving);
        }
        let (is_whole, is_current) = (self.trip.outcome == Outcome::Whole, self.trip.waiting_since.is_none());
        let left = self.length() - if is_whole { (self.reach - self.trip.gap).max(0.0) } else { 0.0 };
        // One that has come to a point lets itself be nudged off it, and does not jostle for it.
        let is_parked = matches!((self.trip.goal, self.trip.progress), (Some(Goal::Point(_)), Some(Progress::Arrived)));
        let slack = if is_parked || self.trip.outcome == Outcome::Blocked { f64::from(self.radius) } else { 0.0 };
        let has_ended = left <= slack + if self.trip.gap + NEAR < self.reach && is_whole { 0.0 } else { NEAR };
        if !has_ended {
            let (from, mut budget) = (self.position.xz(), (f64::from(self.speed) * seconds).min(left + NEAR));
            let mut aim = from;
            for (at, (_, corner)) in self.stretches().enumerate() {
                let next = aim + (corner - aim).clamp_length_max(budget);
                // The period's move is straight, so it goes past a corner only where that cuts through nothing.
                if budget <= 0.0 || at > 0 && !survey.walk(&mut spot.clone(), from, next) {
                    break;
                }
                (budget, aim) = (budget - corner.distance(aim), next);
            }
            self.wish = ((aim - from) / seconds).as_vec2();
        }
        Some(match self.trip.outcome {
            Outcome::Blocked => Progress::NoWay,
            Outcome::Whole if has_ended && is_current => Progress::Arrived,
            _ if self.trip.stalled > PATIENCE => Progress::NoWay,
            _ => Progress::Moving,
        })
    }

    /// It never squeezes past those who wait for the same goal, or a queue would close up to a heap.
    pub fn heeds(&self, other: &Self) -> bool {
        self.trip.squeezing == 0.0 || self.trip.goal == other.trip.goal
    }

    /// Whether a velocity hardly gets it on, at a place with no room to step aside. A crush in the open clears by itself.
    pub fn is_held(&self, survey: &Survey<'_>, velocity: Vec3) -> bool {
        let (from, aside) = (self.position.xz(), (self.wish.perp().normalize_or_zero() * 2.0 * self.radius).as_dvec2());
        let is_cramped =
            |spot: &Spot| [aside, -aside].iter().any(|&way| !survey.walk(&mut spot.clone(), from, from + way));
        velocity.xz().dot(self.wish) < self.wish.length_squared() / 4.0 && self.spot.as_ref().is_some_and(is_cramped)
    }

    /// Takes up the velocity for the next period.
    pub fn set_off(&mut self, velocity: Vec3, is_held: bool, seconds: f32) {
        let trip = &mut self.trip;
        (trip.velocity, trip.squeezing) = (velocity, (trip.squeezing - seconds).max(0.0));
        trip.held = (trip.held + if is_held { seconds } else { -seconds }).max(0.0);
        if trip.held > PATIENCE {
            (trip.held, trip.squeezing) = (0.0, 1.0 + 4.0 * self.radius / self.speed.max(0.01));
        }
    }

    /// The nearest to `velocity` that keeps it on the ground for `seconds`, with the ground's rise.
    pub fn constrain(&self, survey: &Survey<'_>, velocity: Vec2, seconds: f64) -> Vec3 {
        let Some(start) = self.spot.as_ref().filter(|_| velocity.length() > 0.01) else { return Vec3::ZERO };
        let (from, mut spot) = (self.position.xz(), start.clone());
        let end = survey.slide(&mut spot, from, from + velocity.as_dvec2() * seconds);
        let level = ((end - from) / seconds).as_vec2().clamp_length_max(self.speed);
        Vec3::new(level.x, ((spot.height() - start.height()) / seconds) as f32, level.y)
    }
}
