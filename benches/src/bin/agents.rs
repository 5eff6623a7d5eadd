//! What a crowd that finds its way costs the frame, in both modes. The argument is the number of agents.

use purlin::Rng;
use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Goal, Journey, Position, Progress};

/// Of the town's side, in metres.
const HALF: f32 = 100.0;
const WALLS: usize = 400;
/// One wall is torn down, and another built, once in so many clocks.
const BUILDING: u64 = 30;

fn somewhere(rng: &mut Rng) -> DVec3 {
    DVec3::new(rng.range(-HALF..HALF).into(), 0.0, rng.range(-HALF..HALF).into())
}

#[derive(Deserialize)]
struct Town {
    agents: usize,
    #[serde(skip)]
    walls: Vec<ObjectId>,
}

fn build_wall(task: &mut Task<Town>) -> ObjectId {
    let (place, turn) = (somewhere(task.rng()), task.rng().range(0.0..180.0));
    task.create(
        ObjectDef::from_prefab("wall").set("geometry.position", place).set("geometry.rotation", [0.0, turn, 0.0]),
    )
}

impl System for Town {
    const NAME: &str = "town";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Position>().posts::<Goal>().reads::<Journey>().settings()
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.walls = (0..WALLS).map(|_| build_wall(task)).collect();
        for _ in 0..self.agents {
            let [from, to] = [(); 2].map(|()| somewhere(task.rng()));
            task.create_from("agent", (Position(from), Goal::Point(to)));
        }
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        if task.clock().is_multiple_of(BUILDING) {
            task.remove(self.walls.remove(0));
            self.walls.push(build_wall(task));
        }
        task.all::<(&Goal, &Journey)>().for_each(|(goal, journey), item| {
            if journey.goal == *goal && journey.progress != Progress::Moving {
                let next = Goal::Point(somewhere(item.rng()));
                item.post(item.id(), next);
            }
        });
        Ok(())
    }
}

const SCENE: &str = "
    prefabs.wall.physics = { body = 'fixed', size = [8, 4, 0.5] }
    prefabs.agent = { geometry = {}, navigation.reach = 1 }
    objects = [{ geometry.position = [0, -0.5, 0], physics = { body = 'fixed', size = [220, 1, 220] } }]
";

fn main() -> Result<()> {
    let agents = std::env::args().nth(1).map_or(Ok(2000), |text| text.parse())?;
    println!("agents  mode       frame p50     p99     max ms   navigation p50     p99 ms  overruns");
    for (agents, mode) in [(0, Mode::FreeStep), (agents, Mode::LockStep), (agents, Mode::FreeStep)] {
        let registry = purlin_interfaces::register(Registry::new()).system::<Town>();
        let registry = registry.system::<purlin_geometry::Geometry>().system::<purlin_physics::Physics>();
        let registry = registry.system::<purlin_ai::Navigation>().system::<purlin_ai::Locomotion>();
        let scene = Scene::text("town.toml", format!("systems.town.agents = {agents}{SCENE}"));
        let report = Engine::builder(registry).scene(scene).mode(mode).headless().fps(60.0).clocks(1200).run()?;
        let (frame, own, mode) = (&report.frame_ms, &report.systems["navigation"], mode.to_string());
        let frames = format!("{:9.2} {:7.2} {:7.2}", frame.p50, frame.p99, frame.max);
        println!("{agents:6}  {mode:9}  {frames} {:19.2} {:7.2} {:12}", own.ms.p50, own.ms.p99, own.overruns);
    }
    Ok(())
}
