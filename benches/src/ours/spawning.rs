//! Objects made from a prefab at run time, and trees of objects.

use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;
use purlin_interfaces::{Orientation, Position, Velocity};

use super::{build, step};
use crate::gameplay::{BRANCHES, GENERATIONS, LIFE, SALVO, SECONDS, TREES};
use crate::gameplay::{branch, first_pace, first_place, quarter_turn, sum};
use crate::protocol::{Order, serve_simple};

fn sum_of_positions(engine: &mut Engine) -> u64 {
    engine.host(|host| sum(host.iter::<&Position>().map(|(_, position)| position.0.as_vec3()))).unwrap_or_default()
}

#[derive(Deserialize)]
struct Gun {
    is_typed: bool,
}

impl System for Gun {
    const NAME: &str = "gun";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Position>().posts::<Velocity>().settings()
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        for (place, pace) in (0..SALVO).map(|index| (first_place(index), first_pace(index))) {
            if self.is_typed {
                task.create_from("bullet", (Position(place.into()), Velocity(pace)));
            } else {
                task.create(
                    ObjectDef::from_prefab("bullet").set("geometry.position", place).set("bullet.velocity", pace),
                );
            }
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Bullet {
    #[serde(default)]
    velocity: Vec3,
    life: u32,
}

struct Bullets;

impl System for Bullets {
    const NAME: &str = "bullet";
    type Object = Bullet;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Position>().posts::<Velocity>();
        Ok(Self)
    }

    fn first_values(bullet: &Bullet, values: &mut FirstValues) -> Result<()> {
        values.set(Velocity(bullet.velocity));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.each::<(&Position, &Velocity)>().par_for_each(|bullet, (position, velocity), item| {
            bullet.life -= 1;
            if bullet.life == 0 {
                item.remove(item.id());
            } else {
                item.post(item.id(), Position(position.0 + (velocity.0 * SECONDS).as_dvec3()));
            }
        });
        Ok(())
    }
}

pub fn prefabs(order: &Order) -> Result<()> {
    let is_typed = order.workload == "prefabs_typed";
    let bullet = ObjectDef::new().set("bullet.life", LIFE);
    let scene = Scene::new().set("gun.is_typed", is_typed);
    let scene = scene.prefab("bullet", if is_typed { bullet } else { bullet.with("geometry") });
    let registry = Registry::new().system::<Gun>().system::<Bullets>().system::<purlin_geometry::Geometry>();
    let mut engine = build(order, registry, scene)?;
    (0..2 * LIFE).for_each(|_| step(&mut engine));
    serve_simple(engine, step, sum_of_positions);
    Ok(())
}

struct Turn;

impl System for Turn {
    const NAME: &str = "turn";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Orientation>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let turn = quarter_turn();
        task.par_update(|(), facing: &Orientation| Orientation((turn * facing.0).normalize()));
        Ok(())
    }
}

fn with_descendants(scene: Scene, parent: &str, generations: usize) -> Scene {
    (0..BRANCHES).filter(|_| generations > 0).fold(scene, |scene, number| {
        let name = format!("{parent}/{number}");
        let child = ObjectDef::named(&name).set("geometry.parent", parent).set("geometry.position", branch(number));
        with_descendants(scene.object(child), &name, generations - 1)
    })
}

pub fn hierarchy(order: &Order) -> Result<()> {
    let scene = (0..TREES).fold(Scene::new(), |scene, index| {
        let name = index.to_string();
        let root = ObjectDef::named(&name).with("turn").set("geometry.position", first_place(index));
        with_descendants(scene.object(root), &name, GENERATIONS)
    });
    let registry = Registry::new().system::<Turn>().system::<purlin_geometry::Geometry>();
    serve_simple(build(order, registry, scene)?, step, sum_of_positions);
    Ok(())
}
