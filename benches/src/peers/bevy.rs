//! The engine workloads on bevy_ecs. `bevy` is its multi-threaded executor; the other names are ways
//! of using it that close the gap.

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{MultiThreadedExecutor, SingleThreadedExecutor};

use crate::gameplay::{share, shuffled};
use crate::protocol::{Order, serve_simple};
use crate::worlds::{CHURNED, Changes, Mirror, Part, Payload, TRANSFORMS, first_part, rework};

pub struct App {
    pub world: World,
    pub schedule: Schedule,
}

impl App {
    pub fn frame(&mut self) {
        self.schedule.run(&mut self.world);
        self.world.clear_trackers();
    }
}

#[derive(Component)]
struct Value(Payload);

#[derive(Resource)]
struct Copies<const N: usize>(Mirror);

#[derive(Resource, Default)]
struct Dirty(Vec<Entity>);

fn observe<const N: usize>(changed: Query<&Value, Changed<Value>>, mut copies: ResMut<Copies<N>>) {
    let mirror = &mut copies.0;
    changed.iter().for_each(|value| mirror.copy(&value.0));
}

fn observe_list<const N: usize>(values: Query<&Value>, dirty: Res<Dirty>, mut copies: ResMut<Copies<N>>) {
    let mirror = &mut copies.0;
    values.iter_many(&dirty.0).flatten().for_each(|value| mirror.copy(&value.0));
}

fn changes(mut app: App, changes: Changes, keeps_a_list: bool) {
    let entities: Vec<Entity> =
        app.world.spawn_batch((0..changes.count).map(|index| Value(Payload::new(index)))).collect();
    let scattered: Vec<Entity> = shuffled(changes.count).into_iter().map(|index| entities[index]).collect();
    let write = move |mut values: Query<&mut Value>, mut dirty: ResMut<Dirty>, mut frame: Local<usize>| {
        let due = share(&scattered, changes.stride, *frame).iter().copied();
        if keeps_a_list {
            dirty.0.clear();
            dirty.0.extend(due.clone());
        }
        if changes.stride == 1 {
            values.par_iter_mut().for_each(|mut value| value.0 = value.0.advanced());
        } else {
            due.for_each(|entity| {
                if let Ok(mut value) = values.get_mut(entity) {
                    value.0 = value.0.advanced();
                }
            });
        }
        *frame += 1;
    };
    app.world.init_resource::<Dirty>();
    app.world.insert_resource(Copies::<0>(Mirror::new(changes.count)));
    app.world.insert_resource(Copies::<1>(Mirror::new(changes.count)));
    app.world.insert_resource(Copies::<2>(Mirror::new(changes.count)));
    if keeps_a_list {
        app.schedule.add_systems((write, (observe_list::<0>, observe_list::<1>, observe_list::<2>)).chain());
    } else {
        app.schedule.add_systems((write, (observe::<0>, observe::<1>, observe::<2>)).chain());
    }
    serve_simple(app, App::frame, |App { world, .. }| {
        world.resource::<Copies<0>>().0.sum()
            + world.resource::<Copies<1>>().0.sum()
            + world.resource::<Copies<2>>().0.sum()
    });
}

#[derive(Component)]
struct Transform([Part; 3]);

fn contended(mut app: App, in_parallel: bool) {
    app.world.spawn_batch((0..TRANSFORMS).map(|index| Transform([first_part(index); 3])));
    for part in 0..3 {
        let write = move |mut transform: Mut<Transform>| transform.0[part] = rework(transform.0[part]);
        app.schedule.add_systems(move |mut all: Query<&mut Transform>| {
            if in_parallel { all.par_iter_mut().for_each(write) } else { all.iter_mut().for_each(write) }
        });
    }
    let read = |transform: &Transform| _ = std::hint::black_box(rework(transform.0[0]));
    app.schedule.add_systems(
        move |all: Query<&Transform>| {
            if in_parallel { all.par_iter().for_each(read) } else { all.iter().for_each(read) }
        },
    );
    serve_simple(app, App::frame, |App { world, .. }| {
        world
            .query::<&Transform>()
            .iter(world)
            .flat_map(|transform| transform.0)
            .fold(0, |sum, part| sum.wrapping_add(part[0]))
    });
}

#[derive(Component)]
struct Third<const N: usize>(Part);

fn churn(mut app: App) {
    app.schedule.add_systems(|mut commands: Commands, alive: Query<Entity, With<Value>>| {
        if alive.is_empty() {
            commands.spawn_batch((0..CHURNED as usize).map(|index| {
                (Value(Payload::new(index)), Third::<0>(first_part(index)), Third::<1>(first_part(index)))
            }));
        }
        alive.iter().for_each(|entity| commands.entity(entity).despawn());
    });
    let checksum = |app: &mut App| {
        app.frame();
        let sum: u64 = app
            .world
            .query::<(&Value, &Third<0>, &Third<1>)>()
            .iter(&app.world)
            .map(|(a, b, c)| u64::from(a.0.index) + b.0[0] + c.0[0])
            .sum();
        app.frame();
        sum + app.world.query::<&Value>().iter(&app.world).count() as u64
    };
    serve_simple(app, |app| (0..2).for_each(|_| app.frame()), checksum);
}

pub fn run(Order { workload, implementation, threads }: &Order) {
    // The thread that runs a schedule only waits, so it does not count.
    bevy_tasks::ComputeTaskPool::get_or_init(|| super::pools::bevy_pool(*threads));
    let mut app = App { world: World::new(), schedule: Schedule::default() };
    match &**implementation {
        "bevy_one_thread" | "bevy_mixed" => app.schedule.set_executor(SingleThreadedExecutor::new()),
        _ => app.schedule.set_executor(MultiThreadedExecutor::new()),
    };
    match &**workload {
        "systems_64" => {
            (0..64).for_each(|_| _ = app.schedule.add_systems(|| {}));
            serve_simple(app, App::frame, |app| app.schedule.systems_len() as u64);
        }
        "contended" => contended(app, implementation == "bevy_par_iter"),
        "churn" => churn(app),
        "game" => super::bevy_game::run(app, *threads),
        _ if crate::gameplay::WORKLOADS.contains(&&**workload) => {
            super::bevy_gameplay::run(app, workload, implementation != "bevy_one_thread")
        }
        _ => changes(app, Changes::named(workload), implementation == "bevy_dirty_list"),
    }
}
