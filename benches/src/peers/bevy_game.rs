//! The `game` workload on bevy_ecs, with the same parallel rapier and the same flocking arithmetic. Its
//! queries are kept disjoint by markers, so that physics and the flock run at the same time. rapier has a
//! pool of its own beside Bevy's, of as many threads.

use bevy_ecs::prelude::*;
use purlin_ai::{Boid, Crowd, FlockRules};
use purlin_interfaces::glam::{DVec3, Quat, Vec2, Vec3, Vec3Swizzles};
use rapier3d::prelude::{PhysicsWorld, RigidBodyBuilder, RigidBodyHandle};

use super::bevy::App;
use crate::bodies::Kind;
use crate::protocol::{Case, serve};
use crate::rapier::{collider, empty_world};
use crate::worlds::{self, BEAM, GAME_FRAMES_A_ROUND, GAME_HZ};

const SECONDS: f32 = 1.0 / GAME_HZ as f32;

#[derive(Component, Clone, Copy, Default)]
struct Transform(DVec3, Quat);

#[derive(Component, Default)]
struct Velocity(Vec3);

#[derive(Component)]
struct Agent;

#[derive(Component)]
struct Beam;

#[derive(Component)]
struct Child(Entity, Transform);

#[derive(Resource)]
struct Bodies(PhysicsWorld, Vec<Entity>);

#[derive(Resource)]
struct Flock(Crowd);

type Only<T, A, B> = (With<T>, Without<A>, Without<B>);

fn physics(mut bodies: ResMut<Bodies>, mut beams: Query<(&mut Transform, &mut Velocity), Only<Beam, Agent, Child>>) {
    bodies.0.step();
    let index = |handle: RigidBodyHandle| handle.into_raw_parts().0 as usize;
    for (handle, body) in bodies.0.active_bodies() {
        if let Ok((mut transform, mut velocity)) = beams.get_mut(bodies.1[index(handle)]) {
            (*transform, velocity.0) = (Transform(body.translation().as_dvec3(), *body.rotation()), body.linvel());
        }
    }
}

fn children(
    parents: Query<Ref<Transform>, Only<Beam, Agent, Child>>,
    mut children: Query<(&mut Transform, &Child), Only<Child, Agent, Beam>>,
) {
    for (mut transform, Child(parent, local)) in &mut children {
        if let Some(parent) = parents.get(*parent).ok().filter(|parent| parent.is_changed()) {
            *transform =
                Transform(parent.0 + parent.1.as_dquat().normalize() * local.0, (parent.1 * local.1).normalize());
        }
    }
}

fn flocking(mut flock: ResMut<Flock>, mut agents: Query<(&mut Transform, &mut Velocity), Only<Agent, Beam, Child>>) {
    let boid = |transform: &Transform, velocity: &Velocity| Boid {
        position: transform.0.xz().as_vec2(),
        velocity: velocity.0.xz(),
    };
    let crowd = &mut flock.0;
    agents.iter().for_each(|(transform, velocity)| crowd.add(boid(transform, velocity)));
    crowd.sort([]);
    agents.par_iter_mut().for_each(|(mut transform, mut velocity)| {
        let steered = crowd.steer(boid(&transform, &velocity), Vec2::ZERO, SECONDS);
        velocity.0 = Vec3::new(steered.x, 0.0, steered.y);
        *transform =
            Transform(transform.0 + DVec3::from(velocity.0 * SECONDS), Boid::facing(steered).unwrap_or(transform.1));
    });
}

fn observe(moved: Query<&Transform, Changed<Transform>>, mut copies: Local<Vec<Transform>>) {
    copies.clear();
    moved.iter().for_each(|transform| copies.push(*transform));
}

impl Case for App {
    fn run(&mut self, _: usize) {
        self.frame();
    }

    fn checksum(&mut self) -> u64 {
        worlds::sum_positions(self.world.query::<&Transform>().iter(&self.world).map(|transform| transform.0))
    }

    fn runs_a_round(&self) -> Option<usize> {
        Some(GAME_FRAMES_A_ROUND)
    }
}

pub fn run(mut app: App, threads: usize) {
    for Boid { position, velocity } in worlds::agents() {
        app.world.spawn((
            Agent,
            Transform(Vec3::new(position.x, 0.0, position.y).into(), Quat::IDENTITY),
            Velocity(Vec3::new(velocity.x, 0.0, velocity.y)),
        ));
    }
    let cuboid = |size: [f32; 3]| collider(Kind::Dynamic, size.into());
    let mut bodies = Bodies(empty_world(), vec![app.world.spawn(Transform(DVec3::Y * -0.5, Quat::IDENTITY)).id()]);
    bodies.0.configure_thread_pool(threads).expect("the threads start");
    bodies.0.insert(RigidBodyBuilder::fixed().translation(Vec3::Y * -0.5), cuboid([400.0, 1.0, 400.0]));
    for position in worlds::beams() {
        bodies.0.insert(RigidBodyBuilder::dynamic().translation(position.as_vec3()), cuboid(BEAM));
        let beam = app.world.spawn((Beam, Transform(position, Quat::IDENTITY), Velocity::default())).id();
        app.world.spawn((Child(beam, Transform(DVec3::Y, Quat::IDENTITY)), Transform::default()));
        bodies.1.push(beam);
    }
    app.world.insert_resource(bodies);
    app.world.insert_resource(Flock(Crowd::new(FlockRules::default()).expect("the default rules make sense")));
    app.schedule.add_systems((((physics, children).chain(), flocking), observe).chain());
    serve(app);
}
