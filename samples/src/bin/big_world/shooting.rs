//! A click leaves a bullet hole in the museum or its target, and a dent too in what is metal. The streets take
//! none: their textures repeat, and so would a hole.

use purlin::prelude::*;
use purlin::{MouseButton, Tags};
use purlin_interfaces::glam::{Affine3A, DVec3, Vec2, Vec3, Vec4};
use purlin_interfaces::{Bodies, Click, Dent, Filter, Mesh, Model, Paint, Part};
use purlin_streamer::Bake;

use crate::paint;

/// A steel plate to shoot at, beside the museum's door: the middle of its foot, and its size.
pub const TARGET: DVec3 = DVec3::new(21.0, 0.0, -12.5);
const SIZE: Vec2 = Vec2::new(3.0, 2.6);

pub fn build(bake: &mut Bake) -> Result<()> {
    bake.scenery(TARGET, Some("target"), (), || {
        let (mut mesh, shares) = (Mesh::default(), [Vec2::ZERO, Vec2::X, Vec2::ONE, Vec2::Y]);
        mesh.add_quad(shares.map(|at| ((at - Vec2::X / 2.0) * SIZE).extend(0.0)), shares);
        let mut steel = paint::material(SIZE, 128.0, 0, |at| match at.distance(SIZE / 2.0) / 0.22 {
            ring if ring < 5.0 && (ring as u32).is_multiple_of(2) => Vec3::new(0.75, 0.12, 0.1),
            _ => Vec3::splat(0.82),
        });
        (steel.roughness, steel.double_sided) = (0.35, true);
        Ok(Model::of([Part::new(mesh, steel, Affine3A::IDENTITY)]))
    })?;
    let middle = TARGET + DVec3::Y * f64::from(SIZE.y / 2.0);
    let plate = ObjectDef::new().set("geometry.position", middle).set("physics.body", "fixed").tag("metal");
    bake.object("target", middle, SIZE.x, &plate.set("physics.size", SIZE.extend(0.02)))
}

pub struct Shooting;

impl System for Shooting {
    const NAME: &str = "shooting";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Click>().reads::<Tags>().needs::<dyn Bodies>().sends::<Paint>().sends::<Dent>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (bodies, filter) = (task.service::<dyn Bodies>(), Filter::default().except(ObjectId::named("player")));
        for (_, click) in task.events::<Click>().filter(|(_, click)| click.button == MouseButton::Left) {
            let Some(hit) = bodies.and_then(|it| it.cast_ray(click.origin, click.direction * 200.0, filter)) else {
                continue;
            };
            let Some(tags) = task.get::<Tags>(hit.object) else { continue };
            task.send(ObjectId::SCENE, Paint::new(hit.point, 0.09, Vec4::new(0.1, 0.09, 0.08, 0.4)));
            task.send(ObjectId::SCENE, Paint::new(hit.point, 0.045, Vec4::new(0.004, 0.004, 0.004, 1.0)));
            if tags.has("metal") {
                task.send(ObjectId::SCENE, Dent::new(hit.point, 0.3, hit.normal * -0.1));
            }
        }
        Ok(())
    }
}
