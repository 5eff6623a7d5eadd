//! Rigid bodies, on rapier.
//!
//! The `physics` system posts the [`Position`], [`Orientation`] and [`Velocity`] of bodies that are
//! awake, sends [`Impact`], [`Overlap`] and [`JointBroken`], and offers [`Bodies`]. Another system's post of one of those values
//! wins, and the body follows it.
//!
//! rapier works in `f32`, so bodies are kept relative to an origin that follows them. The step runs
//! on threads that the task manager lends it, and gives the same bits on any number of them.

mod body;
mod character;
mod characters;
mod impacts;
mod integrity;
mod joint;
mod limits;
mod queries;
mod snapshot;
mod world;

use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;
use purlin_interfaces::{
    Bodies, Gravity, Grounded, Impact, Impulse, JointBroken, Jump, Orientation, Overlap, Parent, Position, Scale,
    Stride, Teleport, Velocity,
};

pub use body::Body;
use limits::limited;
use world::World;

#[derive(Deserialize)]
#[serde(default)]
struct PhysicsSettings {
    gravity: Vec3,
    substeps: std::num::NonZeroU8,
    impact_speed: f32,
    origin: Option<ObjectId>,
}

impl Default for PhysicsSettings {
    fn default() -> Self {
        Self {
            gravity: Vec3::new(0.0, -9.81, 0.0),
            substeps: std::num::NonZeroU8::MIN.saturating_add(3),
            impact_speed: 0.5,
            origin: None,
        }
    }
}

/// The `physics` system.
pub struct Physics {
    settings: PhysicsSettings,
    /// Whether the scene's [`Gravity`] has yet to be set from the settings.
    gravity_is_new: bool,
    world: World,
    /// Objects that get their bodies in the next update, when all of them have their places.
    pending: Vec<ObjectId>,
}

impl System for Physics {
    const NAME: &str = "physics";
    type Object = Body;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup
            .posts::<Position>()
            .posts::<Orientation>()
            .posts::<Velocity>()
            .posts::<Gravity>()
            .reads::<Scale>()
            .reads::<Parent>();
        setup.observes::<Position>().observes::<Orientation>().observes::<Velocity>().observes::<Gravity>();
        setup.receives::<Impulse>().receives::<Teleport>().after_senders::<Impulse>().after_senders::<Teleport>();
        setup
            .observes::<Stride>()
            .after_posters::<Stride>()
            .receives::<Jump>()
            .after_senders::<Jump>()
            .posts::<Grounded>();
        setup
            .offers::<dyn Bodies>()
            .sends::<Overlap>()
            .sends::<Impact>()
            .sends::<JointBroken>()
            .priority(-100)
            .brings("geometry");
        Ok(Self { settings: setup.settings()?, gravity_is_new: true, world: World::default(), pending: Vec::new() })
    }

    fn first_values(body: &Body, values: &mut FirstValues) -> Result<()> {
        body.check()?;
        if let Some(velocity) = body.first_velocity() {
            values.set(Velocity(velocity));
        }
        Ok(())
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        let old = std::mem::replace(&mut self.settings, settings.read()?);
        self.gravity_is_new |= old.gravity != self.settings.gravity;
        Ok(())
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.follow_gravity(task);
        Ok(())
    }

    fn added(&mut self, id: ObjectId, body: &mut Body, task: &mut Task<Self>) -> Result<()> {
        if body.joints.iter().any(|joint| joint.to == id) {
            return Err(Error::new("it has a joint to itself"));
        }
        // What is made at run time is cut down to size, so that no number can end the game.
        if task.clock() == 0 && task.delta() == Time::ZERO {
            body.check_shape(task.get::<Scale>(id).map_or(Vec3::ONE, |scale| scale.0), task)?;
        }
        self.pending.push(id);
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, _: Body, task: &mut Task<Self>) -> Result<()> {
        self.world.remove(id, task);
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        // rapier keeps the consequences of these in lists that a save leaves out, until the step.
        self.world.remove_broken_joints();
        let focus = self.settings.origin.and_then(|id| task.get::<Position>(id)).map(|position| position.0);
        self.world.follow(focus, task);
        self.follow_gravity(task);
        self.take_orders(task);
        self.world.add(&self.pending, task);
        self.pending.clear();
        for (id, impulse) in task.events::<Impulse>().filter(|(_, impulse)| impulse.0.is_finite()) {
            self.world.change(id, |body, _| body.apply_impulse(impulse.0, true));
        }
        for (id, jump) in task.events::<Jump>().filter(|(_, jump)| jump.0.is_finite()) {
            if let Some(character) = self.world.characters.wake(id) {
                character.fall = jump.0;
            }
        }
        self.world.step(
            task.delta_secs(),
            self.settings.substeps.get().into(),
            self.settings.impact_speed,
            task.tasks(),
        );
        self.world.walk(task);
        // After the step, so that the body is exactly where geometry says it is.
        for (id, teleport) in task.events::<Teleport>() {
            self.world.teleport(id, teleport);
        }
        self.world.report(task);
        if std::mem::take(&mut self.world.has_changed) || task.clock() == 0 {
            self.publish(task);
        }
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(&(&self.world, &self.pending, self.gravity_is_new))
    }

    fn restore(&mut self, saved: &Saved, task: &mut Task<Self>) -> Result<()> {
        let (world, pending, gravity_is_new): (World, _, _) = saved.read()?;
        (self.world, self.pending, self.gravity_is_new) = (world.restored()?, pending, gravity_is_new);
        self.publish(task);
        Ok(())
    }

    fn stats(&self, stats: &mut Stats) {
        self.world.stats(stats);
    }
}

impl Physics {
    fn publish(&mut self, task: &mut Task<Self>) {
        if task.is_needed::<dyn Bodies>() {
            task.publish::<dyn Bodies>(self.world.snapshot(task.tasks()));
        }
    }

    fn follow_gravity(&mut self, task: &mut Task<Self>) {
        if std::mem::take(&mut self.gravity_is_new) {
            task.post(ObjectId::SCENE, Gravity(self.settings.gravity));
            self.world.set_gravity(self.settings.gravity);
        } else if let Some((_, gravity)) = task.changed::<Gravity>().find(|(id, _)| *id == ObjectId::SCENE) {
            self.world.set_gravity(gravity.0);
        }
    }

    /// Makes bodies follow what other systems have posted.
    fn take_orders(&mut self, task: &Task<Self>) {
        task.changed::<Position>().for_each(|(id, position)| self.world.set_position(id, position.0));
        task.changed::<Orientation>().for_each(|(id, turn)| self.world.set_orientation(id, turn.0.normalize()));
        task.changed::<Velocity>()
            .for_each(|(id, velocity)| self.world.set_velocity(id, limited(velocity.0, id, task)));
    }
}
