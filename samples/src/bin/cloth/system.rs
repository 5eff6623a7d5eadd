//! The `cloth` system. Bodies push the cloth, and the cloth pushes nothing back.

use std::sync::Arc;

use purlin::math;
use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{Bodies, Buffers, Filter, Gravity, Hit, Position, Triangles, Vertex, Vertices};

use crate::sheet::Sheet;

const STEPS: u32 = 16;
/// How far it keeps from a surface, and how far ahead it looks for one.
const THICKNESS: f32 = 0.04;
const REACH: f32 = 0.4;

/// `cloth = { side = 5, cells = 40 }`, on an object that is drawn.
#[derive(Serialize, Deserialize)]
pub struct Cloth {
    side: f32,
    cells: usize,
    /// Whether one edge stays where it is.
    #[serde(default)]
    hung: bool,
    #[serde(default)]
    wind: Vec3,
    /// In the object's space. It is saved with the object.
    #[serde(default)]
    sheet: Sheet,
    #[serde(skip)]
    buffers: (Vec<DVec3>, Vec<Option<Hit>>, Buffers<Vec<Vertex>>),
}

pub struct Cloths;

impl System for Cloths {
    const NAME: &str = "cloth";
    type Object = Cloth;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Position>().reads::<Gravity>().needs::<dyn Bodies>().after("physics");
        setup.posts::<Vertices>().posts::<Triangles>();
        Ok(Self)
    }

    fn first_values(cloth: &Cloth, _: &mut FirstValues) -> Result<()> {
        let fits = cloth.side > 0.0 && (1..=500).contains(&cloth.cells);
        if fits { Ok(()) } else { Err(Error::new("`side` must be above 0, and `cells` from 1 to 500")) }
    }

    fn added(&mut self, id: ObjectId, cloth: &mut Cloth, task: &mut Task<Self>) -> Result<()> {
        cloth.sheet = Sheet::new(cloth.side, cloth.cells, cloth.hung);
        task.post(id, Triangles(Arc::new(cloth.sheet.triangles())));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (Some(bodies), Some(gravity)) = (task.service::<dyn Bodies>(), task.get::<Gravity>(ObjectId::SCENE)) else {
            return Ok(());
        };
        let (tasks, seconds, gust) =
            (task.tasks(), task.delta_secs(), 1.0 + 0.6 * math::sin(task.time().secs() * 1.7) as f32);
        task.par_update(|cloth, &Position(origin)| {
            let (sheet, (points, hits, vertices)) = (&mut cloth.sheet, &mut cloth.buffers);
            points.clear();
            points.extend(sheet.rows.iter().flatten().map(|particle| origin + particle.place.as_dvec3()));
            bodies.closest_points(tasks, points, REACH, Filter::default(), hits);
            for (particle, hit) in sheet.rows.iter_mut().flatten().zip(hits) {
                particle.barrier = hit.map(|hit| ((hit.point - origin).as_vec3() + hit.normal * THICKNESS, hit.normal));
            }
            (0..STEPS).for_each(|_| sheet.step(seconds / STEPS as f32, gravity.0, cloth.wind * gust, tasks));
            Vertices(vertices.fill(|vertices| {
                vertices.clear();
                vertices.extend(sheet.vertices());
            }))
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_drapes_over_a_ball_without_passing_through_it_alike_on_any_threads() {
        let [draped, again] = [1, 3].map(|threads| {
            let registry = purlin_standard::registry().system::<Cloths>().system::<samples::Controls>();
            let scene = samples::scene("cloth.toml").set("cells", 24);
            let mut trial =
                purlin::Trial::of(Engine::builder(registry).scene(scene).without("graphics").threads(threads));
            trial.run(180);
            let origin = trial.get::<Position>("sheet").unwrap().0.as_vec3();
            trial.get::<Vertices>("sheet").unwrap().0.iter().map(|vertex| origin + vertex.position).collect::<Vec<_>>()
        });
        let (ball, radius) = (Vec3::new(-3.0, 1.5, 0.0), 1.5);
        assert!(draped == again && draped.iter().all(|place| place.y > 0.0 && place.distance(ball) > radius));
        let (middle, corner) = (draped[draped.len() / 2], draped[0]);
        assert!(middle.distance(ball) < radius + 0.1 && middle.y > 2.8 && corner.y < 1.0, "{middle} {corner}");
    }
}
