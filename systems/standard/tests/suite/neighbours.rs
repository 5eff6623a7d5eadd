//! The nearest objects, against a search through all of them.

use purlin::Rng;
use purlin_interfaces::{Neighbours, Position};

use crate::support::*;

/// Makes, moves and removes objects, and checks each answer against where it saw them a clock before.
#[derive(Deserialize)]
struct Swarm {
    count: usize,
    moving: f32,
    #[serde(skip)]
    asked: usize,
}

/// On a grid, so that many are equally near.
fn somewhere(rng: &mut Rng) -> DVec3 {
    DVec3::from([20, 3, 20].map(|side| rng.below(side) as f64)) + 1e6
}

impl System for Swarm {
    const NAME: &str = "swarm";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Position>().needs::<dyn Neighbours>().settings()
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        let places: Vec<_> = (0..self.count).map(|_| Position(somewhere(task.rng()))).collect();
        task.create_many(ObjectDef::new(), places);
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let all: Vec<_> = task.iter::<&Position>().map(|(id, position)| (id, position.0)).collect();
        // Objects come and go on every fourth clock, and the answers follow two clocks later.
        for _ in (0..10).filter(|_| task.clock() % 4 >= 2).collect::<Vec<_>>() {
            let (to, count, radius) = (somewhere(task.rng()), task.rng().below(12), task.rng().below(6) as f64);
            let is_wanted = |id: ObjectId| all.iter().position(|it| it.0 == id).is_some_and(|at| at % 3 != 0);
            let mut sorted: Vec<_> = all.iter().map(|&(id, place)| (place.distance_squared(to) as u64, id)).collect();
            sorted.sort_unstable();
            let near = task.service::<dyn Neighbours>().unwrap();
            let within = sorted.iter().take_while(|it| it.0 as f64 <= radius * radius).map(|it| it.1);
            assert!(near.within(to, radius).iter().map(|it| it.object).eq(within));
            let nearest = sorted.iter().map(|it| it.1).filter(|&id| is_wanted(id)).take(count);
            assert!(near.nearest(to, count, f64::INFINITY, &is_wanted).iter().map(|it| it.object).eq(nearest));
            self.asked += 1;
        }
        for (id, _) in all {
            let (place, dice) = (Position(somewhere(task.rng())), task.rng().range(0.0..1.0) / self.moving);
            match (task.clock() % 4, dice) {
                (0, ..0.1) => task.remove(id),
                (0, ..0.2) => _ = task.create(ObjectDef::new().value(place)),
                (_, ..1.0) => task.post(id, place),
                _ => {}
            }
        }
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }
}

fn swarm(count: usize, moving: f32) -> purlin::EngineBuilder {
    let scene = format!("systems.swarm = {{ count = {count}, moving = {moving:?} }}");
    engine_for(purlin_standard::registry().system::<Swarm>(), &scene).clocks(40)
}

#[test]
fn answers_are_those_of_a_full_search_however_many_there_are_and_however_many_move() {
    for (count, moving) in [(0, 1.0), (1, 1.0), (30, 0.1), (500, 0.01), (500, 1.0), (6000, 0.3)] {
        let mut engine = swarm(count, moving).build().unwrap();
        run(&mut engine, 40);
        assert_eq!(engine.system::<Swarm>().unwrap().asked, 200);
    }
    assert_exact(|| swarm(300, 0.05));
}

#[test]
fn what_stands_still_is_not_sorted_again() {
    let sorted = swarm(5000, 0.0005).run().unwrap().systems["neighbours"].stats.get("points_sorted").unwrap();
    assert!((5000.0..15_000.0).contains(&sorted), "{sorted} in 40 clocks");
}
