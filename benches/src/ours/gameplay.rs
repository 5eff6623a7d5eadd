//! Loops, look-ups by id and events.

use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;

use super::{build, step};
use crate::gameplay::{SECONDS, count_of, first_pace, first_place, laboured, share, shuffled, sum};
use crate::protocol::{CHECKED_RUNS, Order, serve_simple};

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Place(Vec3);

impl Value for Place {
    const NAME: &str = "place";
}

#[derive(Clone, Serialize, Deserialize)]
struct Pace(Vec3);

impl Value for Pace {
    const NAME: &str = "pace";
}

#[derive(Clone, Serialize, Deserialize)]
struct Stunned(u32);

impl Value for Stunned {
    const NAME: &str = "stunned";
}

#[derive(Clone, Serialize, Deserialize)]
struct Damage(u32);

impl Event for Damage {
    const NAME: &str = "damage";
}

fn sum_of_places(engine: &mut Engine) -> u64 {
    engine.host(|host| sum(host.iter::<&Place>().map(|(_, place)| place.0))).unwrap_or_default()
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Job {
    Update,
    Post,
    Slices,
    Compute,
    Touch,
    Toggle,
    Get,
    Events,
}

/// Makes the objects, and does a workload's job on them.
#[derive(Deserialize)]
struct Actor {
    job: Job,
    count: usize,
    /// All objects, in a random order.
    #[serde(skip)]
    scattered: Vec<ObjectId>,
}

impl System for Actor {
    const NAME: &str = "actor";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Place>().posts::<Pace>().posts::<Stunned>().sends::<Damage>().settings()
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        let definition = match self.job {
            Job::Events => ObjectDef::new().with("wounds"),
            _ => ObjectDef::new(),
        };
        let create = |index| {
            let id = task.create(definition.clone());
            task.post(id, Place(first_place(index)));
            task.post(id, Pace(first_pace(index)));
            id
        };
        let ids: Vec<ObjectId> = (0..self.count).map(create).collect();
        self.scattered = shuffled(self.count).into_iter().map(|index| ids[index]).collect();
        if let Job::Get = self.job {
            for (&id, leader) in ids.iter().zip(&self.scattered) {
                task.extend(id, ObjectDef::new().set("follow.leader", leader));
            }
        }
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        match self.job {
            Job::Update => task.all::<(&Place, &Pace)>().par_update(|(place, pace)| Place(place.0 + pace.0 * SECONDS)),
            Job::Post => task
                .all::<(&Place, &Pace)>()
                .for_each(|(place, pace), item| item.post(item.id(), Place(place.0 + pace.0 * SECONDS))),
            Job::Slices => task.all::<&Pace>().par_update_slices(|places: &mut [Place], paces| {
                places.iter_mut().zip(paces).for_each(|(place, pace)| place.0 += pace.0 * SECONDS)
            }),
            Job::Compute => task.all::<&Place>().par_update(|place| Place(laboured(place.0))),
            Job::Touch => {
                for &id in share(&self.scattered, 10, task.clock() as usize) {
                    if let Some(place) = task.get::<Place>(id) {
                        task.post(id, Place(place.0 + Vec3::X));
                    }
                }
            }
            Job::Toggle if task.clock().is_multiple_of(2) => {
                task.all::<&Place>().for_each(|_, item| item.post(item.id(), Stunned(1)))
            }
            Job::Toggle => task.all::<&Stunned>().for_each(|_, item| item.clear::<Stunned>(item.id())),
            Job::Events => self.scattered.iter().zip(0..).for_each(|(&id, at)| task.send(id, Damage(at % 16))),
            Job::Get => {}
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Follower {
    leader: ObjectId,
    #[serde(default)]
    goal: Vec3,
}

struct Follow;

impl System for Follow {
    const NAME: &str = "follow";
    type Object = Follower;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Place>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        if task.clock() == CHECKED_RUNS as u64 {
            task.each::<()>().par_update(|follower, ()| Place(follower.goal));
        }
        task.each::<()>().par_for_each(|follower, (), item| {
            if let Some(place) = item.get::<Place>(follower.leader) {
                follower.goal += place.0;
            }
        });
        Ok(())
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Hurt {
    damage: u32,
}

struct Wounds;

impl System for Wounds {
    const NAME: &str = "wounds";
    type Object = Hurt;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Damage>().posts::<Place>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        for (id, damage) in task.events::<Damage>() {
            if let Some(hurt) = task.object_mut(id) {
                hurt.damage = hurt.damage.wrapping_add(damage.0);
            }
        }
        // An event arrives in the clock after it was sent.
        if task.clock() == CHECKED_RUNS as u64 {
            task.each::<&Place>().par_update(|hurt, place| Place(place.0.with_z(hurt.damage as f32)));
        }
        Ok(())
    }
}

pub fn run(order: &Order) -> Result<()> {
    let job = order.workload.split('_').next().unwrap_or_default();
    let scene = Scene::new().set("actor.job", job).set("actor.count", count_of(&order.workload));
    let scene = match job {
        "get" => scene.with("follow"),
        "events" => scene.with("wounds"),
        _ => scene,
    };
    let engine = build(order, Registry::new().system::<Actor>().system::<Follow>().system::<Wounds>(), scene)?;
    match job {
        "toggle" => serve_simple(
            engine,
            |engine| (0..2).for_each(|_| step(engine)),
            |engine| {
                let stunned = |engine: &mut Engine| {
                    step(engine);
                    engine.host(|host| host.iter::<&Stunned>().count() as u64).unwrap_or_default()
                };
                2 * stunned(engine) + stunned(engine)
            },
        ),
        // A system's objects are private, so these post theirs for the checksum, in one more clock.
        "get" | "events" => serve_simple(engine, step, |engine| {
            step(engine);
            sum_of_places(engine)
        }),
        _ => serve_simple(engine, step, sum_of_places),
    }
    Ok(())
}
