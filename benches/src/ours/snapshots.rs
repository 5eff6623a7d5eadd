//! Snapshots of an engine.

use purlin::Snapshot;
use purlin::prelude::*;
use purlin_interfaces::glam::{Quat, Vec3};

use super::{build, step};
use crate::gameplay::{share, shuffled};
use crate::protocol::{Order, serve};
use crate::snapshots::{FEW, Pair, Rewindable, first_values, size_of};

macro_rules! values {
    ($($name:ident($inner:ty) = $key:literal),*) => {$(
        #[derive(Clone, Serialize, Deserialize)]
        struct $name($inner);

        impl Value for $name {
            const NAME: &str = $key;
        }
    )*};
}

values!(Place(Vec3) = "place", Speed(Vec3) = "speed", Turn(Quat) = "turn", Health(u32) = "health");

/// Its list never changes, so it has nothing to save.
struct Mover {
    size: (usize, bool),
    scattered: Vec<ObjectId>,
}

#[derive(Deserialize)]
struct MoverSettings {
    workload: String,
}

impl System for Mover {
    const NAME: &str = "mover";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Place>().posts::<Speed>().posts::<Turn>().posts::<Health>();
        Ok(Self { size: size_of(&setup.settings::<MoverSettings>()?.workload), scattered: Vec::new() })
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        let create = |(place, speed, turn, health)| {
            task.create_from("thing", (Place(place), Speed(speed), Turn(turn), Health(health)))
        };
        let ids: Vec<ObjectId> = (0..self.size.0).map(first_values).map(create).collect();
        self.scattered = shuffled(ids.len()).into_iter().map(|index| ids[index]).collect();
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (count, moves_all) = self.size;
        if moves_all {
            task.each::<(&Place, &Speed)>().par_update(|(), (place, speed)| Place(place.0 + speed.0));
            return Ok(());
        }
        for &id in share(&self.scattered, count / FEW, task.clock() as usize) {
            if let Some(place) = task.get::<Place>(id) {
                task.post(id, Place(place.0 + Vec3::X));
            }
        }
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }
}

impl Rewindable for Engine {
    type Snapshot = Snapshot;

    fn clock(&mut self) {
        step(self);
    }

    fn snapshot(&mut self) -> Snapshot {
        self.snapshot().unwrap_or_else(|error| panic!("{error}"))
    }

    fn restore(&mut self, snapshot: &Snapshot) {
        self.restore(snapshot).unwrap_or_else(|error| panic!("{error}"));
    }

    fn checksum(&mut self) -> u64 {
        self.host(|host| host.iter::<&Place>().map(|(_, place)| place.0.x as u64).sum()).unwrap_or_default()
    }
}

pub fn run(order: &Order) -> Result<()> {
    let engine = || {
        build(
            order,
            Registry::new().system::<Mover>(),
            Scene::new().prefab("thing", ObjectDef::new().with("mover")).set("mover.workload", &order.workload),
        )
    };
    serve(Pair::of(&order.workload, [engine()?, engine()?]));
    Ok(())
}
