//! The `flocking` system.

use purlin::IdMap;
use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec2, Vec3, Vec3Swizzles};
use purlin_interfaces::{Directions, Orientation, Position, Velocity};

use crate::grid::Member;
use crate::{Boid, Crowd};

/// An object's `flocking` table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    /// The object whose [`Directions`] it follows, and whose blocked cells it keeps out of.
    follow: Option<ObjectId>,
    predator: bool,
}

/// The `flocking` system. Its agents keep together on the ground plane, flee predators and follow
/// routes. It posts their [`Position`], [`Orientation`] and [`Velocity`].
pub struct Flocking {
    crowd: Crowd,
    members: Vec<Member>,
    /// The directions of each object that has some.
    guides: IdMap<Directions>,
}

#[inline]
fn boid(position: &Position, velocity: Option<&Velocity>) -> Boid {
    Boid { position: position.0.xz().as_vec2(), velocity: velocity.map_or(Vec2::ZERO, |velocity| velocity.0.xz()) }
}

impl System for Flocking {
    const NAME: &str = "flocking";
    type Object = Agent;
    const CLONE_OBJECT: Option<fn(&Agent) -> Agent> = Some(Clone::clone);

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Position>().posts::<Orientation>().posts::<Velocity>().reads::<Directions>();
        Ok(Self { crowd: Crowd::new(setup.settings()?)?, members: Vec::new(), guides: IdMap::default() })
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.crowd = Crowd::new(settings.read()?)?;
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.guides.clear();
        let of_scene = task.get::<Directions>(ObjectId::SCENE).map(|directions| (ObjectId::SCENE, directions));
        let guides = task.iter::<&Directions>().chain(of_scene);
        self.guides.extend(guides.map(|(id, directions)| (id, directions.clone())));
        task.each::<(&Position, Option<&Velocity>)>().par_collect(&mut self.members, |agent, (position, velocity)| {
            Member { boid: boid(position, velocity), is_predator: agent.predator }
        });
        self.crowd.fill(&self.members, task.tasks());

        let (crowd, guides, seconds) = (&self.crowd, &self.guides, task.delta_secs());
        task.each::<(&Position, Option<&Velocity>)>().par_update(|agent, (position, velocity)| {
            let directions = agent.follow.and_then(|leader| guides.get(&leader));
            let way = directions.and_then(|directions| directions.at(position.0));
            let (boid, wish) = (boid(position, velocity), way.unwrap_or_default().xz());
            let Vec2 { x, y: z } =
                if agent.predator { crowd.hunt(boid, wish, seconds) } else { crowd.steer(boid, wish, seconds) };

            // At a wall it slides along, or else turns back. One that is inside a wall may leave it.
            let after = |velocity: Vec3| position.0 + DVec3::from(velocity * seconds);
            let is_free = |&velocity: &Vec3| {
                way.is_none() || directions.is_some_and(|directions| directions.at(after(velocity)).is_some())
            };
            let free = [Vec3::new(x, 0.0, z), Vec3::X * x, Vec3::Z * z].into_iter().find(is_free);
            let velocity = free.unwrap_or(Vec3::new(-x, 0.0, -z) / 2.0);
            (Position(free.map_or(position.0, after)), Velocity(velocity), Boid::facing(velocity.xz()).map(Orientation))
        });
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }
}
