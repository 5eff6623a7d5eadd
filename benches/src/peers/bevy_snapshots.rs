//! Snapshots of a bevy_ecs world: each component is cloned out with a query, and back in the same order.

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use purlin_interfaces::glam::{Quat, Vec3};

use super::bevy::App;
use crate::gameplay::{share, shuffled};
use crate::protocol::serve;
use crate::snapshots::{FEW, Pair, Rewindable, first_values, size_of};

#[derive(Component, Clone)]
struct Place(Vec3);

#[derive(Component, Clone)]
struct Speed(Vec3);

#[derive(Component, Clone)]
struct Turn(#[expect(dead_code, reason = "it is only copied")] Quat);

#[derive(Component, Clone)]
struct Health(#[expect(dead_code, reason = "it is only copied")] u32);

#[derive(Resource, Clone, Copy)]
struct Clock(usize);

type All = (&'static mut Place, &'static mut Speed, &'static mut Turn, &'static mut Health);

struct Game {
    app: App,
    all: QueryState<All>,
}

impl Game {
    fn new((count, moves_all): (usize, bool)) -> Self {
        let mut app = App { world: World::new(), schedule: Schedule::default() };
        // It is the faster for a clock this short, and the clock is not what is compared.
        app.schedule.set_executor(SingleThreadedExecutor::new());
        app.world.insert_resource(Clock(0));
        let bundle = |(place, speed, turn, health)| (Place(place), Speed(speed), Turn(turn), Health(health));
        let entities: Vec<Entity> = app.world.spawn_batch((0..count).map(first_values).map(bundle)).collect();
        let scattered: Vec<Entity> = shuffled(count).into_iter().map(|index| entities[index]).collect();
        app.schedule.add_systems(move |mut movers: Query<(&mut Place, &Speed)>, mut clock: ResMut<Clock>| {
            if moves_all {
                movers.iter_mut().for_each(|(mut place, speed)| place.0 += speed.0);
            } else {
                for &entity in share(&scattered, count / FEW, clock.0) {
                    movers.get_mut(entity).into_iter().for_each(|(mut place, _)| place.0 += Vec3::X);
                }
            }
            clock.0 += 1;
        });
        Self { all: app.world.query(), app }
    }
}

impl Rewindable for Game {
    type Snapshot = (Clock, Vec<(Place, Speed, Turn, Health)>);

    fn clock(&mut self) {
        self.app.frame();
    }

    fn snapshot(&mut self) -> Self::Snapshot {
        let all = self.all.iter(&self.app.world);
        let mut copies = Vec::with_capacity(all.len());
        all.for_each(|(place, speed, turn, health)| {
            copies.push((place.clone(), speed.clone(), turn.clone(), health.clone()))
        });
        (*self.app.world.resource(), copies)
    }

    fn restore(&mut self, (clock, copies): &Self::Snapshot) {
        let mut copies = copies.iter().cloned();
        self.all.iter_mut(&mut self.app.world).for_each(|(mut place, mut speed, mut turn, mut health)| {
            if let Some(copy) = copies.next() {
                (*place, *speed, *turn, *health) = copy;
            }
        });
        *self.app.world.resource_mut() = *clock;
    }

    fn checksum(&mut self) -> u64 {
        self.all.iter(&self.app.world).map(|(place, ..)| place.0.x as u64).sum()
    }
}

pub fn run(workload: &str) {
    serve(Pair::of(workload, [(); 2].map(|()| Game::new(size_of(workload)))));
}
