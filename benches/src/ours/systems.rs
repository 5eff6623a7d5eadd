//! Many empty systems, systems that contend for one object's parts, and objects that come and go.

use purlin::prelude::*;

use super::{build, step};
use crate::protocol::{Order, serve_simple};
use crate::worlds::{CHURNED, Part, Payload, TRANSFORMS, first_part, rework};

/// The two characters from `N` on are system `N`'s name.
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-~";

struct Empty<const N: usize>;

impl<const N: usize> System for Empty<N> {
    const NAME: &str = LETTERS.split_at(N).1.split_at(2).0;
    type Object = ();

    fn start(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

pub fn empty(order: &Order) -> Result<()> {
    let mut registry = Registry::new();
    macro_rules! add {
        ($($n:literal)*) => { $(registry = registry.system::<Empty<$n>>();)* };
    }
    add!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    add!(32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63);
    let scene = (0..64).fold(Scene::new(), |scene, at| scene.with(&LETTERS[at..at + 2]));
    serve_simple(build(order, registry, scene)?, step, |engine| engine.report().systems.len() as u64);
    Ok(())
}

#[derive(Clone, Serialize, Deserialize)]
struct Third<const N: usize>(Part);

impl<const N: usize> Value for Third<N> {
    const NAME: &str = ["translation", "rotation", "scale"][N];
}

/// A serial pass over all transforms that writes part `N` or, for 3, only reads.
struct Pass<const N: usize>;

type Transform<'a> = (&'a Third<0>, &'a Third<1>, &'a Third<2>);

impl<const N: usize> System for Pass<N> {
    const NAME: &str = ["move", "turn", "grow", "read"][N];
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Third<0>>().posts::<Third<1>>().posts::<Third<2>>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.all::<Transform>().for_each(|(translation, rotation, scale), item| match N {
            0 => item.post(item.id(), Third::<0>(rework(translation.0))),
            1 => item.post(item.id(), Third::<1>(rework(rotation.0))),
            2 => item.post(item.id(), Third::<2>(rework(scale.0))),
            _ => _ = std::hint::black_box(rework(translation.0)),
        });
        Ok(())
    }
}

pub fn contended(order: &Order) -> Result<()> {
    let registry = Registry::new().system::<Pass<0>>().system::<Pass<1>>().system::<Pass<2>>().system::<Pass<3>>();
    let transform = |part| ObjectDef::new().value(Third::<0>(part)).value(Third::<1>(part)).value(Third::<2>(part));
    let scene = (0..TRANSFORMS)
        .map(first_part)
        .map(transform)
        .fold(["move", "turn", "grow", "read"].into_iter().fold(Scene::new(), Scene::with), Scene::object);
    let sum = |host: &mut Task<purlin::Host>| {
        host.iter::<Transform>().flat_map(|(_, (a, b, c))| [a.0[0], b.0[0], c.0[0]]).fold(0, u64::wrapping_add)
    };
    serve_simple(build(order, registry, scene)?, step, |engine| engine.host(sum).unwrap_or_default());
    Ok(())
}

/// Creates objects in one clock, and removes them in the next.
struct Churn;

impl System for Churn {
    const NAME: &str = "churn";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Payload>().posts::<Third<0>>().posts::<Third<1>>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        if task.clock().is_multiple_of(2) {
            let parts = |index| (Payload::new(index), Third::<0>(first_part(index)), Third::<1>(first_part(index)));
            task.create_many(ObjectDef::new(), (0..CHURNED as usize).map(parts));
        }
        task.iter::<&Payload>().for_each(|(id, _)| task.remove(id));
        Ok(())
    }
}

pub fn churn(order: &Order) -> Result<()> {
    let checksum = |engine: &mut Engine| {
        step(engine);
        let sum = engine.host(|host| {
            host.iter::<(&Payload, &Third<0>, &Third<1>)>()
                .map(|(_, (a, b, c))| u64::from(a.index) + b.0[0] + c.0[0])
                .sum::<u64>()
        });
        step(engine);
        sum.unwrap_or_default() + engine.object_count() as u64
    };
    let engine = build(order, Registry::new().system::<Churn>(), Scene::new().with("churn"))?;
    serve_simple(engine, |engine| (0..2).for_each(|_| step(engine)), checksum);
    Ok(())
}
