//! The physics workloads on rapier alone. It is driven from inside its pool, which spares each step a
//! handover between threads.

use purlin_interfaces::glam::Vec3;
use rapier3d::prelude::{ActiveEvents, ColliderBuilder, PhysicsWorld, Pose, QueryFilter, Ray, RigidBodyBuilder};

use crate::bodies::{Bodies, Kind, RAY};
use crate::protocol::{Case, Order, serve};
use crate::worlds::GAME_HZ;

/// With the defaults of Purlin's physics system.
pub fn collider(kind: Kind, size: Vec3) -> ColliderBuilder {
    let half = size / 2.0;
    let shape = if kind == Kind::Ball {
        ColliderBuilder::ball(half.x)
    } else {
        ColliderBuilder::cuboid(half.x, half.y, half.z)
    };
    shape.density(1000.0).friction(0.6).active_events(ActiveEvents::COLLISION_EVENTS)
}

pub fn empty_world() -> PhysicsWorld {
    let mut world = PhysicsWorld::new();
    world.integration_parameters.dt = 1.0 / GAME_HZ as f32;
    world
}

struct Stepped {
    world: PhysicsWorld,
    scene: Bodies,
}

impl Case for Stepped {
    fn run(&mut self, _: usize) {
        self.world.step();
        let ray = Ray::new(RAY[0], RAY[1].normalize());
        std::hint::black_box(self.world.cast_ray_and_get_normal(&ray, RAY[1].length(), true, QueryFilter::new()));
    }

    fn checksum(&mut self) -> u64 {
        self.scene.checksum(self.world.bodies.iter().map(|(_, body)| body.translation().into()))
    }

    fn runs_a_round(&self) -> Option<usize> {
        Some(self.scene.steps_a_round)
    }
}

pub fn run(order: &Order) -> purlin::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(order.threads).build()?.install(|| {
        let (scene, mut world) = (Bodies::named(&order.workload), empty_world());
        for body in &scene.all {
            let rigid = if body.kind == Kind::Fixed { RigidBodyBuilder::fixed() } else { RigidBodyBuilder::dynamic() };
            let rigid = rigid.pose(Pose::from_parts(body.position, body.orientation)).linvel(body.velocity);
            world.insert(rigid, collider(body.kind, body.size));
        }
        (0..scene.settling).for_each(|_| world.step());
        serve(Stepped { world, scene });
    });
    Ok(())
}
