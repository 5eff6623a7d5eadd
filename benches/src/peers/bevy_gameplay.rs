//! The gameplay workloads on bevy_ecs and bevy_transform. With `in_parallel`, loops use `par_iter`.

use bevy_ecs::prelude::*;
use bevy_transform::components::{GlobalTransform, Transform};
use bevy_transform::systems::{
    StaticTransformOptimizations, mark_dirty_trees, propagate_parent_transforms, sync_simple_transforms,
};
use purlin_interfaces::glam::{DVec3, Vec3};

use super::bevy::App;
use crate::gameplay::*;
use crate::protocol::serve_simple;

#[derive(Component)]
struct Place(Vec3);

#[derive(Component)]
struct Pace(Vec3);

#[derive(Component)]
struct Stunned(#[expect(dead_code, reason = "it only takes room")] u32);

#[derive(Component)]
struct Follower {
    leader: Entity,
    goal: Vec3,
}

#[derive(Component)]
struct Hurt(u32);

#[derive(Message)]
struct Damage(Entity, u32);

fn sum_of_places(App { world, .. }: &mut App) -> u64 {
    sum(world.query::<&Place>().iter(world).map(|place| place.0))
}

fn update(app: &mut App, in_parallel: bool, change: impl Fn(Vec3, Vec3) -> Vec3 + Copy + Send + Sync + 'static) {
    app.schedule.add_systems(move |mut all: Query<(&mut Place, &Pace)>| {
        let update = |(mut place, pace): (Mut<Place>, &Pace)| place.0 = change(place.0, pace.0);
        if in_parallel { all.par_iter_mut().for_each(update) } else { all.iter_mut().for_each(update) }
    });
}

fn slices(app: &mut App, in_parallel: bool) {
    app.schedule.add_systems(move |mut all: Query<(&mut Place, &Pace)>| {
        let update = |places: &mut [Place], paces: &[Pace]| {
            places.iter_mut().zip(paces).for_each(|(place, pace)| place.0 += pace.0 * SECONDS)
        };
        if in_parallel {
            let runs = all.contiguous_par_iter_mut().expect("both are in tables");
            runs.for_each(|(mut places, paces)| update(&mut places, paces));
        } else {
            let runs = all.contiguous_iter_mut().expect("both are in tables");
            runs.for_each(|(mut places, paces)| update(&mut places, paces));
        }
    });
}

fn touch(app: &mut App, scattered: Vec<Entity>) {
    app.schedule.add_systems(move |mut places: Query<&mut Place>, mut frame: Local<usize>| {
        for &entity in share(&scattered, 10, *frame) {
            if let Ok(mut place) = places.get_mut(entity) {
                place.0 += Vec3::X;
            }
        }
        *frame += 1;
    });
}

fn get(mut app: App, in_parallel: bool, all: &[Entity], scattered: &[Entity]) {
    for (&entity, &leader) in all.iter().zip(scattered) {
        app.world.entity_mut(entity).insert(Follower { leader, goal: Vec3::ZERO });
    }
    app.schedule.add_systems(move |mut followers: Query<&mut Follower>, places: Query<&Place>| {
        let follow = |mut follower: Mut<Follower>| {
            if let Ok(place) = places.get(follower.leader) {
                follower.goal += place.0;
            }
        };
        if in_parallel { followers.par_iter_mut().for_each(follow) } else { followers.iter_mut().for_each(follow) }
    });
    serve_simple(app, App::frame, |App { world, .. }| {
        sum(world.query::<&Follower>().iter(world).map(|follower| follower.goal))
    });
}

fn events(mut app: App, all: &[Entity], scattered: Vec<Entity>) {
    all.iter().for_each(|&entity| _ = app.world.entity_mut(entity).insert(Hurt(0)));
    app.world.init_resource::<Messages<Damage>>();
    let send = move |mut damages: MessageWriter<Damage>| {
        damages.write_batch(scattered.iter().zip(0..).map(|(&entity, at)| Damage(entity, at % 16)));
    };
    let apply = |mut damages: MessageReader<Damage>, mut hurts: Query<&mut Hurt>| {
        for Damage(entity, damage) in damages.read() {
            if let Ok(mut hurt) = hurts.get_mut(*entity) {
                hurt.0 = hurt.0.wrapping_add(*damage);
            }
        }
    };
    let age = |mut damages: ResMut<Messages<Damage>>| damages.update();
    app.schedule.add_systems((age, send, apply).chain());
    serve_simple(app, App::frame, |App { world, .. }| {
        sum(world.query::<(&Place, &Hurt)>().iter(world).map(|(place, hurt)| place.0.with_z(hurt.0 as f32)))
    });
}

fn toggle(mut app: App) {
    type Alert = (With<Place>, Without<Stunned>);
    app.schedule.add_systems(
        |mut commands: Commands, alert: Query<Entity, Alert>, stunned: Query<Entity, With<Stunned>>| {
            alert.iter().for_each(|entity| _ = commands.entity(entity).insert(Stunned(1)));
            stunned.iter().for_each(|entity| _ = commands.entity(entity).remove::<Stunned>());
        },
    );
    let stunned = |app: &mut App| {
        app.frame();
        app.world.query::<&Stunned>().iter(&app.world).count() as u64
    };
    serve_simple(app, |app| (0..2).for_each(|_| app.frame()), |app| 2 * stunned(app) + stunned(app));
}

#[derive(Component)]
struct Position(DVec3);

#[derive(Component)]
struct Life(u32);

fn prefabs(mut app: App, in_parallel: bool) {
    let fire = |mut commands: Commands| {
        for index in 0..SALVO {
            commands.spawn((Position(first_place(index).into()), Pace(first_pace(index)), Life(LIFE)));
        }
    };
    type Bullet<'a> = (Entity, Mut<'a, Position>, &'a Pace, Mut<'a, Life>);
    let fly = move |mut bullets: Query<(Entity, &mut Position, &Pace, &mut Life)>, commands: ParallelCommands| {
        let fly = |(entity, mut position, pace, mut life): Bullet| {
            life.0 -= 1;
            if life.0 == 0 {
                commands.command_scope(|mut commands| commands.entity(entity).despawn());
            } else {
                position.0 += (pace.0 * SECONDS).as_dvec3();
            }
        };
        if in_parallel { bullets.par_iter_mut().for_each(fly) } else { bullets.iter_mut().for_each(fly) }
    };
    app.schedule.add_systems((fire, fly));
    (0..2 * LIFE).for_each(|_| app.frame());
    serve_simple(app, App::frame, |App { world, .. }| {
        sum(world.query::<&Position>().iter(world).map(|position| position.0.as_vec3()))
    });
}

fn hierarchy(mut app: App) {
    fn grow(world: &mut World, parent: Entity, generations: usize) {
        for number in (0..BRANCHES).filter(|_| generations > 0) {
            let child = world.spawn((Transform::from_translation(branch(number)), ChildOf(parent))).id();
            grow(world, child, generations - 1);
        }
    }
    for index in 0..TREES {
        let root = app.world.spawn(Transform::from_translation(first_place(index))).id();
        grow(&mut app.world, root, GENERATIONS);
    }
    let turn = |mut roots: Query<&mut Transform, Without<ChildOf>>| {
        let turn = quarter_turn();
        roots.iter_mut().for_each(|mut root| root.rotation = (turn * root.rotation).normalize());
    };
    app.world.init_resource::<StaticTransformOptimizations>();
    app.schedule.add_systems((turn, mark_dirty_trees, propagate_parent_transforms, sync_simple_transforms).chain());
    serve_simple(app, App::frame, |App { world, .. }| {
        sum(world.query::<&GlobalTransform>().iter(world).map(GlobalTransform::translation))
    });
}

pub fn run(mut app: App, workload: &str, in_parallel: bool) {
    let job = workload.split('_').next().unwrap_or_default();
    match job {
        "prefabs" => return prefabs(app, in_parallel),
        "hierarchy" => return hierarchy(app),
        _ => {}
    }
    let first = |index| (Place(first_place(index)), Pace(first_pace(index)));
    let all: Vec<Entity> = app.world.spawn_batch((0..count_of(workload)).map(first)).collect();
    let scattered: Vec<Entity> = shuffled(all.len()).into_iter().map(|index| all[index]).collect();
    match job {
        "get" => return get(app, in_parallel, &all, &scattered),
        "events" => return events(app, &all, scattered),
        "toggle" => return toggle(app),
        "touch" => touch(&mut app, scattered),
        "slices" => slices(&mut app, in_parallel),
        "compute" => update(&mut app, in_parallel, |place, _| laboured(place)),
        _ => update(&mut app, in_parallel, |place, pace| place + pace * SECONDS),
    }
    serve_simple(app, App::frame, sum_of_places);
}
