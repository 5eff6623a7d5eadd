//! The `navigation` system: agents that find their way among the colliders, and round each other.
//!
//! It is a slow system. Each update finds what has changed in the world, renews the paths that need it, and decides
//! how every agent moves during the next period. [`Locomotion`] carries that out.

mod avoidance;
mod ground;
mod locomotion;
mod path;
mod raster;
mod tile;
mod walker;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use arrayvec::ArrayVec;
use purlin::Memento;
use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec2, Vec3, Vec3Swizzles};
use purlin_interfaces::plumbing::Obstacles;
use purlin_interfaces::{Goal, Journey, Position, Progress, Route};

use crate::kd_tree::KdTree;
use avoidance::{HEEDED, HORIZON, Other};
use ground::{Build, Ground, Survey};
use locomotion::Legs;
pub use locomotion::Locomotion;
use walker::{Change, Trip, Walker};

/// An agent's radius is at most this many cells.
const MAX_RADIUS: f64 = 64.0;
/// Searches run this many at a time, until the update's effort is spent.
const BATCH: usize = 32;

#[derive(Deserialize)]
#[serde(default)]
struct NavigationSettings {
    /// The side of a cell of the ground, in metres.
    cell: f64,
    /// The patches of ground that the searches of one update may look at.
    effort: NonZeroU32,
    /// The layers of colliders that are neither ground nor in the way.
    ignores: Vec<u8>,
}

impl Default for NavigationSettings {
    fn default() -> Self {
        Self { cell: 0.25, effort: NonZeroU32::MIN.saturating_add(29_999), ignores: Vec::new() }
    }
}

/// An object's `navigation` table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Navigator {
    radius: f32,
    height: f32,
    /// The highest step, and the steepest slope in degrees, that it walks up.
    step: f32,
    slope: f32,
    speed: f32,
    /// In degrees a second.
    turning: f32,
    /// It has arrived when this much of its way is left.
    reach: f32,
    /// Its first.
    goal: Option<Goal>,
    trip: Trip,
}

impl Default for Navigator {
    fn default() -> Self {
        let (goal, trip) = (None, Trip::default());
        Self { radius: 0.4, height: 1.8, step: 0.35, slope: 45.0, speed: 3.0, turning: 540.0, reach: 0.25, goal, trip }
    }
}

/// The `navigation` system. It takes each of its objects to its [`Goal`], and posts its [`Journey`] and its [`Route`].
#[derive(Default)]
pub struct Navigation {
    settings: NavigationSettings,
    /// The bounds of each obstacle that the ground is made from, by its key.
    obstacles: HashMap<u64, [DVec3; 2]>,
    /// Physics' digest when those were listed. `None` calls for another look.
    digest: Option<u64>,
    /// One for each size of agent.
    grounds: Vec<Ground>,
    /// In the order of the loop over its objects.
    walkers: Vec<Walker>,
    crowd: KdTree<usize>,
    tiles_made: AtomicU64,
    searches: u64,
}

impl System for Navigation {
    const NAME: &str = "navigation";
    type Object = Navigator;
    const CLONE_OBJECT: Option<fn(&Navigator) -> Navigator> = Some(Clone::clone);

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Position>().posts::<Goal>().posts::<Journey>().posts::<Route>().posts::<Legs>();
        setup.needs::<dyn Obstacles>().brings("locomotion").every(6);
        let settings: NavigationSettings = setup.settings()?;
        if !(0.01..=100.0).contains(&settings.cell) || settings.ignores.iter().any(|&layer| layer > 31) {
            return Err(Error::new("`cell` must be from 0.01 to 100, and a layer from 0 to 31"));
        }
        Ok(Self { settings, ..Self::default() })
    }

    fn first_values(agent: &Navigator, values: &mut FirstValues) -> Result<()> {
        let amounts = [agent.radius, agent.height, agent.step, agent.speed, agent.turning, agent.reach];
        if !amounts.iter().all(|amount| (0.0..=1e6).contains(amount)) {
            return Err(Error::new(
                "`radius`, `height`, `step`, `speed`, `turning` and `reach` must be from 0 to a million",
            ));
        } else if agent.step >= agent.height || !(0.0..=80.0).contains(&agent.slope) {
            return Err(Error::new("`step` must be below `height`, and `slope` from 0 to 80 degrees"));
        }
        agent.goal.into_iter().for_each(|goal| _ = values.set(goal));
        Ok(())
    }

    /// An agent's own body is no obstacle.
    fn added(&mut self, _: ObjectId, agent: &mut Navigator, _: &mut Task<Self>) -> Result<()> {
        self.digest = None;
        if f64::from(agent.radius) <= MAX_RADIUS * self.settings.cell {
            return Ok(());
        }
        Err(Error::new(format!("its `radius` is more than {MAX_RADIUS} cells")).help("raise navigation's `cell`"))
    }

    fn removed(&mut self, id: ObjectId, _: Navigator, task: &mut Task<Self>) -> Result<()> {
        if task.exists(id) {
            self.digest = None;
            task.clear::<Journey>(id);
            task.clear::<Route>(id);
        }
        Ok(())
    }

    fn amended(&mut self, id: ObjectId, _: Navigator, agent: &mut Navigator, task: &mut Task<Self>) -> Result<()> {
        self.added(id, agent, task)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let Some(obstacles) = task.service::<dyn Obstacles>() else { return Ok(()) };
        let (seconds, clock, tasks) = (task.delta().secs(), task.clock(), task.tasks());
        let changes = self.list_obstacles(obstacles, task);
        self.gather(task);

        let is_heeded = |key| self.obstacles.contains_key(&key);
        let survey = |walker: &Walker| {
            let (ground, tiles_made) = (&self.grounds[walker.ground], &self.tiles_made);
            Survey { ground, obstacles, is_heeded: &is_heeded, tiles_made }
        };
        let walkers = &mut self.walkers;
        tasks.for_each(walkers, |_, walker| walker.review(&survey(walker), &changes, clock));
        // Those that have waited longest come first.
        let mut waiting: Vec<_> = walkers.iter_mut().filter(|walker| walker.trip.waiting_since.is_some()).collect();
        waiting.sort_by_key(|walker| walker.trip.waiting_since);
        let effort = AtomicUsize::new(0);
        for batch in waiting.chunks_mut(BATCH) {
            if effort.load(Relaxed) >= self.settings.effort.get() as usize || task.is_cancelled() {
                break;
            }
            self.searches += batch.len() as u64;
            tasks.for_each(batch, |_, walker| _ = effort.fetch_add(walker.search(&survey(walker)), Relaxed));
        }
        tasks.for_each(walkers, |_, walker| walker.trip.progress = walker.follow(&survey(walker), seconds));

        self.crowd.fill(walkers.iter().map(|walker| walker.position).enumerate(), tasks);
        let (walkers, crowd) = (&*walkers, &self.crowd);
        let stride = |walker: &Walker| f64::from(walker.radius + walker.speed * HORIZON);
        let farthest = walkers.iter().map(stride).fold(0.0, f64::max);
        let velocities = tasks.map(crowd.points(), |point| {
            let walker = &walkers[point.item];
            let others = others_near(point.item, stride(walker) + farthest, walkers, crowd);
            let chosen =
                avoidance::steer(walker.wish, walker.trip.velocity.xz(), walker.speed, &others, seconds as f32);
            let velocity = walker.constrain(&survey(walker), chosen, seconds);
            (point.item, velocity, walker.is_held(&survey(walker), velocity))
        });
        self.hand_out(velocities, task);
        self.grounds.iter_mut().for_each(Ground::trim);
        Ok(())
    }

    /// The ground is a cache. Only which obstacles it knows has a bearing on what the next update does.
    fn save(&self) -> Result<Saved> {
        Saved::new(&self.obstacles.iter().collect::<std::collections::BTreeMap<_, _>>())
    }

    fn restore(&mut self, saved: &Saved, _: &mut Task<Self>) -> Result<()> {
        (self.obstacles, self.digest, self.grounds) = (saved.read()?, None, Vec::new());
        Ok(())
    }

    fn memento(&mut self) -> Option<Memento> {
        Some(Memento::new(self.obstacles.clone(), self.obstacles.capacity() * size_of::<(u64, [DVec3; 2])>()))
    }

    /// The ground stays wherever the obstacles are the same.
    fn rewind(&mut self, memento: &Memento, _: &mut Task<Self>) -> Result<()> {
        let (then, now): (&HashMap<u64, [DVec3; 2]>, _) = (memento.get()?, &self.obstacles);
        for (one, other) in [(then, now), (now, then)] {
            for (_, &bounds) in one.iter().filter(|&(key, bounds)| other.get(key) != Some(bounds)) {
                self.grounds.iter_mut().for_each(|ground| ground.forget(bounds));
            }
        }
        (self.obstacles, self.digest) = (then.clone(), None);
        self.walkers.clear();
        Ok(())
    }

    fn stats(&self, stats: &mut Stats) {
        stats.count("obstacles", self.obstacles.len() as u64);
        stats.count("tiles_made", self.tiles_made.load(Relaxed));
        stats.count("searches", self.searches);
    }
}

impl Navigation {
    /// Finds the obstacles that have come and gone, and drops the tiles that they touch.
    fn list_obstacles(&mut self, obstacles: &dyn Obstacles, task: &Task<Self>) -> Vec<Change> {
        if self.digest.replace(obstacles.digest()) == Some(obstacles.digest()) {
            return Vec::new();
        }
        let ignored = self.settings.ignores.iter().fold(0, |bits, layer| bits | 1 << layer);
        let capacity = self.obstacles.len();
        let (mut before, mut changes) =
            (std::mem::replace(&mut self.obstacles, HashMap::with_capacity(capacity)), Vec::new());
        obstacles.each(&mut |obstacle| {
            // Physics is a clock behind in what is gone, and the body of an agent must not become an obstacle then.
            let is_there = task.exists(obstacle.body) || before.contains_key(&obstacle.key);
            if is_there && obstacle.layers & ignored == 0 && task.object(obstacle.body).is_none() {
                self.obstacles.insert(obstacle.key, obstacle.bounds);
                changes.extend(
                    before
                        .remove(&obstacle.key)
                        .is_none()
                        .then_some(Change { bounds: obstacle.bounds, is_gone: false }),
                );
            }
        });
        changes.extend(before.into_values().map(|bounds| Change { bounds, is_gone: true }));
        for ground in &mut self.grounds {
            changes.iter().for_each(|change| ground.forget(change.bounds));
        }
        changes
    }

    /// Makes a walker of each agent that has a position.
    fn gather(&mut self, task: &mut Task<Self>) {
        let mut spare = std::mem::take(&mut self.grounds);
        task.each::<(&Position, Option<&Goal>)>().for_each(|agent, (position, goal), item| {
            let build = Build::new(self.settings.cell, agent.radius, agent.height, agent.step, agent.slope);
            let ground = self.grounds.iter().position(|ground| ground.build == build).unwrap_or_else(|| {
                self.grounds
                    .push(spare.extract_if(.., |it| it.build == build).next().unwrap_or_else(|| Ground::new(build)));
                self.grounds.len() - 1
            });
            let mut trip = std::mem::take(&mut agent.trip);
            trip.check_in(position.0, item.delta_secs());
            if trip.goal.as_ref() != goal {
                trip.start_for(goal.copied());
            }
            let target = match goal {
                Some(&Goal::Point(point)) => Some(point),
                Some(&Goal::Object(id)) => item.get::<Position>(id).map(|position| position.0),
                _ => None,
            };
            let position = position.0 + trip.velocity.as_dvec3() * item.delta().secs();
            let Navigator { radius, height, speed, reach, .. } = *agent;
            let reach = reach.into();
            self.walkers.push(Walker {
                trip,
                ground,
                radius,
                height,
                speed,
                reach,
                position,
                target,
                ..Walker::default()
            });
        });
        // Between two waves of enemies there may be none of a size.
        self.grounds.extend(spare.into_iter().take(4));
    }

    /// Gives each agent its trip back, and posts what is new.
    fn hand_out(&mut self, mut velocities: Vec<(usize, Vec3, bool)>, task: &mut Task<Self>) {
        velocities.sort_unstable_by_key(|(at, ..)| *at);
        let (first_end, period) = (task.time() + task.delta(), task.delta());
        let mut walkers = self.walkers.drain(..).zip(velocities);
        task.each::<Option<&Journey>>().with::<Position>().for_each(|agent, told, item| {
            let Some((mut walker, (_, velocity, is_held))) = walkers.next() else { return };
            let journey =
                walker.trip.goal.zip(walker.trip.progress).map(|(goal, progress)| Journey::new(goal, progress));
            match journey {
                _ if journey.as_ref() == told => {}
                Some(journey) => item.post(item.id(), journey),
                None => {
                    item.clear::<Journey>(item.id());
                    item.clear::<Route>(item.id());
                }
            }
            if walker.has_new_path {
                let is_open = walker.trip.progress != Some(Progress::NoWay);
                item.post(item.id(), Route(walker.route().filter(|_| is_open).collect()));
            }
            if (walker.trip.velocity, velocity) != (Vec3::ZERO, Vec3::ZERO) {
                let legs = [(walker.trip.velocity, first_end), (velocity, first_end + period)];
                item.post(item.id(), Legs { legs, turning: agent.turning.to_radians() });
            }
            walker.set_off(velocity, is_held, item.delta_secs());
            agent.trip = walker.trip;
        });
    }
}

/// Those that a walker must heed, nearest first.
fn others_near(at: usize, range: f64, walkers: &[Walker], crowd: &KdTree<usize>) -> ArrayVec<Other, HEEDED> {
    let (own, mut nearest) = (&walkers[at], ArrayVec::<(f64, usize), { HEEDED + 1 }>::new());
    crowd.search(own.position, range * range, &mut |point, squared| {
        let is_level = (point.position.y - own.position.y).abs() < own.height.max(walkers[point.item].height).into();
        if point.item != at && is_level && own.heeds(&walkers[point.item]) {
            nearest.insert(nearest.partition_point(|&known| known < (squared, point.item)), (squared, point.item));
            nearest.truncate(HEEDED);
        }
        nearest.get(HEEDED - 1).map_or(range * range, |farthest| farthest.0)
    });
    // One that stands gives way less than one that walks, and one that cannot walk not at all.
    let readiness =
        |walker: &Walker| if walker.wish != Vec2::ZERO { 3.0 } else { f32::from(u8::from(walker.speed > 0.0)) };
    let other = |(_, other_at): (f64, usize)| {
        let other = &walkers[other_at];
        // Two at the very same place part along a line of their own.
        let apart = || Vec2::from_angle((at + other_at) as f32) * if at < other_at { 1e-3 } else { -1e-3 };
        let offset =
            Some((other.position - own.position).xz().as_vec2()).filter(|offset| offset.length_squared() > 1e-8);
        Other {
            offset: offset.unwrap_or_else(apart),
            velocity: other.trip.velocity.xz(),
            radius: own.radius + other.radius,
            share: readiness(own) / (readiness(own) + readiness(other)).max(1.0),
        }
    };
    nearest.into_iter().map(other).collect()
}
