//! One writer and three observers.

use purlin::prelude::*;

use super::{build, step};
use crate::gameplay::{share, shuffled};
use crate::protocol::{Order, serve_simple};
use crate::worlds::{Changes, Mirror, Payload};

impl Value for Payload {
    const NAME: &str = "payload";
}

struct Writer {
    changes: Changes,
    scattered: Vec<ObjectId>,
}

impl System for Writer {
    const NAME: &str = "writer";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        Ok(Self { changes: setup.posts::<Payload>().settings()?, scattered: Vec::new() })
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        let create = |index| {
            let id = task.create(ObjectDef::new());
            task.post(id, Payload::new(index));
            id
        };
        let ids: Vec<ObjectId> = (0..self.changes.count).map(create).collect();
        self.scattered = shuffled(ids.len()).into_iter().map(|index| ids[index]).collect();
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        match self.changes.stride {
            0 => {}
            1 => task.all::<&Payload>().par_update(|payload| payload.advanced()),
            stride => {
                for &id in share(&self.scattered, stride, task.clock() as usize) {
                    if let Some(payload) = task.get::<Payload>(id) {
                        task.post(id, payload.advanced());
                    }
                }
            }
        }
        Ok(())
    }
}

struct Observer<const N: usize>(Mirror);

impl<const N: usize> System for Observer<N> {
    const NAME: &str = ["first", "second", "third"][N];
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        Ok(Self(Mirror::new(setup.observes_all::<Payload>().settings::<Changes>()?.count)))
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.changed::<Payload>().for_each(|(_, payload)| self.0.copy(payload));
        Ok(())
    }
}

fn serve(order: &Order, changes: Changes) -> Result<()> {
    let registry =
        Registry::new().system::<Writer>().system::<Observer<0>>().system::<Observer<1>>().system::<Observer<2>>();
    let set = |scene: Scene, system| {
        scene.set(&format!("{system}.count"), changes.count).set(&format!("{system}.stride"), changes.stride)
    };
    let checksum = |engine: &mut Engine| {
        fn sum<const N: usize>(engine: &Engine) -> u64 {
            engine.system::<Observer<N>>().map_or(0, |observer| observer.0.sum())
        }
        // Observers run beside the writer, so they hear of a clock's changes in the next.
        step(engine);
        sum::<0>(engine) + sum::<1>(engine) + sum::<2>(engine)
    };
    serve_simple(
        build(order, registry, ["writer", "first", "second", "third"].into_iter().fold(Scene::new(), set))?,
        step,
        checksum,
    );
    Ok(())
}

pub fn run(order: &Order) -> Result<()> {
    serve(order, Changes::named(&order.workload))
}

/// The same systems, with nothing changing.
pub fn still(order: &Order, count: usize) -> Result<()> {
    serve(order, Changes { count, stride: 0 })
}
