//! Rigid bodies, on rapier.
//!
//! The `physics` system posts the [`Position`], [`Orientation`], [`Velocity`] and [`AngularVelocity`] of bodies that
//! are awake, tells of their impacts, contacts and overlaps, and offers [`Bodies`]. Another system's post of one of
//! those values wins, and the body follows it.
//!
//! rapier works in `f32`, so bodies are kept relative to an origin that follows them. The step runs
//! on threads that the task manager lends it, and gives the same bits on any number of them.

mod advice;
mod body;
mod character;
mod characters;
mod contacts;
mod forces;
mod form;
mod hooks;
mod impacts;
mod integrity;
mod joints;
mod limits;
mod motors;
mod mover;
mod obstacles;
mod origin;
mod parts;
mod queries;
mod report;
mod restore;
mod rewind;
mod seams;
mod snapshot;
mod stowed;
mod sweeps;
mod vehicle;
mod world;

use purlin::prelude::*;
use purlin::{Memento, Stowage};
use purlin_interfaces::glam::Vec3;
use purlin_interfaces::plumbing::Obstacles;
use purlin_interfaces::{
    AngularImpulse, AngularVelocity, Bodies, Contact, Driving, Force, Gravity, Grounded, Impact, Impulse, ImpulseAt,
    Join, JointBroken, Jump, LocalOrientation, LocalPosition, LocalScale, Orientation, Overlap, Parent, Position,
    Scale, SetMotor, Stride, Teleport, Torque, Unjoin, Velocity, Wheels,
};

pub use body::Body;
use limits::{MAX_SPEED, limited, obey};
use stowed::Kept;
use world::World;

#[derive(Deserialize)]
#[serde(default)]
struct PhysicsSettings {
    gravity: Vec3,
    substeps: std::num::NonZeroU8,
    impact_speed: f32,
    max_speed: f32,
    origin: Option<ObjectId>,
}

impl Default for PhysicsSettings {
    fn default() -> Self {
        Self {
            gravity: Vec3::new(0.0, -9.81, 0.0),
            substeps: std::num::NonZeroU8::MIN.saturating_add(3),
            impact_speed: 0.5,
            max_speed: 1e4,
            origin: None,
        }
    }
}

impl PhysicsSettings {
    fn checked(self) -> Result<Self> {
        obey([(self.max_speed > 0.0 && self.max_speed <= MAX_SPEED, "`max_speed` must be above 0, up to 1e19")])?;
        Ok(self)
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
    const CLONE_OBJECT: Option<fn(&Body) -> Body> = Some(Clone::clone);

    fn start(setup: &mut Setup) -> Result<Self> {
        fn shares<T: Value>(setup: &mut Setup) {
            setup.posts::<T>().observes::<T>();
        }
        fn heeds<T: Value>(setup: &mut Setup) {
            setup.observes::<T>().after_posters::<T>();
        }
        fn obeys<E: Event>(setup: &mut Setup) {
            setup.receives::<E>().after_senders::<E>();
        }
        shares::<Position>(setup);
        shares::<Orientation>(setup);
        shares::<Velocity>(setup);
        shares::<AngularVelocity>(setup);
        shares::<Gravity>(setup);
        heeds::<Stride>(setup);
        heeds::<Force>(setup);
        heeds::<Torque>(setup);
        heeds::<Driving>(setup);
        obeys::<Impulse>(setup);
        obeys::<ImpulseAt>(setup);
        obeys::<AngularImpulse>(setup);
        obeys::<Teleport>(setup);
        obeys::<Jump>(setup);
        obeys::<Join>(setup);
        obeys::<Unjoin>(setup);
        obeys::<SetMotor>(setup);
        setup
            .observes::<Parent>()
            .reads::<Scale>()
            .reads::<LocalPosition>()
            .reads::<LocalOrientation>()
            .reads::<LocalScale>();
        setup.posts::<Grounded>().posts::<Wheels>().sends::<Contact>().inits_in_check();
        setup
            .offers::<dyn Bodies>()
            .offers::<dyn Obstacles>()
            .sends::<Overlap>()
            .sends::<Impact>()
            .sends::<JointBroken>()
            .priority(-100)
            .brings("geometry");
        let settings = setup.settings::<PhysicsSettings>()?.checked()?;
        Ok(Self { settings, gravity_is_new: true, world: World::default(), pending: Vec::new() })
    }

    fn first_values(body: &Body, values: &mut FirstValues) -> Result<()> {
        body.check()?;
        body.first_values(values);
        Ok(())
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        let old = std::mem::replace(&mut self.settings, settings.read::<PhysicsSettings>()?.checked()?);
        self.gravity_is_new |= old.gravity != self.settings.gravity;
        Ok(())
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.follow_gravity(task);
        self.advise(task);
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
        self.pending.extend(self.world.remove(id, task));
        Ok(())
    }

    /// The body is made anew, and gets back its joints as one that has been stowed does.
    fn amended(&mut self, id: ObjectId, old: Body, new: &mut Body, task: &mut Task<Self>) -> Result<()> {
        let kept = self.world.keep_for_amendment(id, old.joints != new.joints);
        self.removed(id, old, task)?;
        self.world.returning.extend(kept.map(|kept| (id, kept)));
        self.added(id, new, task)
    }

    fn stow(&self, id: ObjectId, body: &Body, stowage: &mut Stowage) -> Result<()> {
        self.world.stow(id, body, stowage)
    }

    fn returned(&mut self, id: ObjectId, body: &mut Body, kept: Option<&Saved>, task: &mut Task<Self>) -> Result<()> {
        self.world.returning.extend(kept.map(Kept::read).transpose()?.map(|kept| (id, kept)));
        self.added(id, body, task)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.world.configure(&self.settings);
        self.world.tells_obstacles = task.is_needed::<dyn Obstacles>();
        // rapier keeps the consequences of these in lists that a save leaves out, until the step.
        self.world.remove_broken_joints();
        let focus = self.settings.origin.and_then(|id| task.get::<Position>(id)).map(|position| position.0);
        self.world.follow(focus, task);
        self.follow_gravity(task);
        self.follow_parents(task);
        self.take_orders(task);
        self.advise(task);
        self.world.add(&self.pending, task);
        self.pending.clear();
        self.take_events(task);
        self.world.follow_forces(task);
        self.world.drive(task);
        self.world.step(task);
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

    fn memento(&mut self) -> Option<Memento> {
        Some(Memento::new((self.world.copy(), self.pending.clone(), self.gravity_is_new), self.world.bytes()))
    }

    fn rewind(&mut self, memento: &Memento, _: &mut Task<Self>) -> Result<()> {
        let (world, pending, gravity_is_new): &(World, Vec<ObjectId>, bool) = memento.get()?;
        (self.world, self.pending, self.gravity_is_new) = (world.copy(), pending.clone(), *gravity_is_new);
        Ok(())
    }

    fn stats(&self, stats: &mut Stats) {
        self.world.stats(stats);
    }
}

impl Physics {
    fn publish(&mut self, task: &mut Task<Self>) {
        self.world.tells_obstacles = task.is_needed::<dyn Obstacles>();
        if self.world.tells_obstacles || task.is_needed::<dyn Bodies>() {
            let snapshot = self.world.snapshot(task.tasks());
            if self.world.tells_obstacles {
                task.publish::<dyn Obstacles>(snapshot.clone());
            }
            task.publish::<dyn Bodies>(snapshot);
        }
    }

    /// The scene's own bodies get this in `init` too, which is as far as a check runs.
    fn advise(&self, task: &Task<Self>) {
        self.pending.iter().for_each(|&id| advice::advise(id, task));
    }

    fn follow_gravity(&mut self, task: &mut Task<Self>) {
        if std::mem::take(&mut self.gravity_is_new) {
            task.post(ObjectId::SCENE, Gravity(self.settings.gravity));
            self.world.set_gravity(self.settings.gravity);
        } else if let Some((_, gravity)) = task.changed::<Gravity>().find(|(id, _)| *id == ObjectId::SCENE) {
            self.world.set_gravity(gravity.0);
        }
    }

    /// Moves parts on their bodies, and makes anew what has become a part or stopped being one.
    fn follow_parents(&mut self, task: &mut Task<Self>) {
        // Geometry posts a child's position whenever its place in any ancestor changes.
        let moved = task.changed::<Position>().map(|(id, _)| id);
        for id in moved.chain(task.changed::<Parent>().map(|(id, _)| id)).chain(task.cleared::<Parent>()) {
            if self.world.remount(id, task) {
                self.world.remove(id, task);
                self.pending.push(id);
            }
        }
    }

    /// Makes bodies follow what other systems have posted.
    fn take_orders(&mut self, task: &Task<Self>) {
        task.changed::<Position>().for_each(|(id, position)| self.world.set_position(id, position.0));
        task.changed::<Orientation>().for_each(|(id, turn)| self.world.set_orientation(id, turn.0.normalize()));
        task.changed::<Velocity>()
            .for_each(|(id, velocity)| self.world.set_velocity(id, limited(velocity.0, id, task)));
        task.changed::<AngularVelocity>().for_each(|(id, spin)| self.world.set_spin(id, limited(spin.0, id, task)));
    }

    /// A joint that is removed and one that is made on the same clock leave the new one.
    /// Joined objects are linked, as by a joint in their settings, so that a streamed world keeps them together.
    fn take_events(&mut self, task: &mut Task<Self>) {
        for (id, &Unjoin(other)) in task.events::<Unjoin>() {
            self.world.unjoin(id, other);
            task.unlink(id, other);
            task.unlink(other, id);
        }
        for (id, Join(joint)) in task.events::<Join>() {
            self.world.join(id, joint, task);
            if !self.world.joints_between(id, joint.to).is_empty() {
                self.world.rejoined.insert(id);
                task.link(id, joint.to);
            }
        }
        task.events::<SetMotor>().for_each(|(id, order)| self.world.set_motor(id, order.to, &order.motor, task));
        self.world.take_impulses(task);
        for (id, jump) in task.events::<Jump>().filter(|(_, jump)| jump.0.is_finite()) {
            if let Some(character) = self.world.characters.wake(id) {
                character.fall = jump.0;
            }
        }
    }
}
