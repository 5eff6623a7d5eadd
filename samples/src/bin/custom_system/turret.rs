use std::sync::Arc;

use purlin::prelude::*;
use purlin_interfaces::glam::Quat;
use purlin_interfaces::{Bodies, Filter, Line, Lines, Orientation, Position};

/// One object's `turret = { … }`.
#[derive(Serialize, Deserialize)]
pub struct Turret {
    #[serde(default)]
    clockwise: bool,
    target: Option<ObjectId>,
}

/// The system, made from `[systems.turret]`.
#[derive(Deserialize)]
pub struct Turrets {
    /// In radians a second.
    turn_rate: f32,
    /// In metres.
    reach: f64,
    /// Health taken in a second.
    power: f32,
}

impl System for Turrets {
    const NAME: &str = "turret";
    type Object = Turret;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Position>().posts::<Orientation>();
        setup.reads::<Health>().sends::<Damage>();
        setup.needs::<dyn Bodies>().posts::<Lines>();
        setup.every(4);
        setup.settings()
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let dt = task.delta_secs();
        let Some(bodies) = task.service::<dyn Bodies>() else { return Ok(()) };
        task.each::<(&Position, &Orientation)>().par_for_each(|turret, (position, facing), item| {
            if turret.target.is_none() {
                let _zone = purlin::profile::zone("search");
                let near = |place: &Position| place.0.distance(position.0) <= self.reach;
                turret.target =
                    item.iter::<(&Position, &Health)>().find(|(_, (place, _))| near(place)).map(|(id, _)| id);
                if let Some(target) = turret.target {
                    item.link(item.id(), target);
                }
            }
            let Some(place) = turret.target.and_then(|id| item.get::<Position>(id)) else {
                let turn = if turret.clockwise { -self.turn_rate } else { self.turn_rate };
                return item.post(item.id(), facing.turned_about_y(turn * dt));
            };
            let way = (place.0 - position.0).as_vec3();
            item.post(item.id(), Orientation(Quat::from_rotation_y(purlin::math::atan2(-way.x, -way.z))));
            if let Some(hit) = bodies.cast_ray(position.0, way, Filter::default().except(item.id())) {
                item.send(hit.object, Damage(self.power * dt));
                let beam = Line { ends: [position.0, hit.point], color: [4.0, 0.2, 0.1, 1.0] };
                item.post(item.id(), Lines(Arc::new(vec![beam])));
            }
        });
        Ok(())
    }

    fn link_lost(&mut self, id: ObjectId, _: ObjectId, task: &mut Task<Self>) -> Result<()> {
        if let Some(turret) = task.object_mut(id) {
            turret.target = None;
        }
        task.clear::<Lines>(id);
        Ok(())
    }

    /// All its fields come from its settings, so it has nothing to save.
    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Health(pub f32);

impl Value for Health {
    const NAME: &str = "health";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Damage(pub f32);

impl Event for Damage {
    const NAME: &str = "damage";
}

/// The one system that posts `Health`.
pub struct Wounds;

impl System for Wounds {
    const NAME: &str = "wounds";
    /// `wounds = 30` on an object is the health that it starts with.
    type Object = f32;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Damage>().after_senders::<Damage>().posts::<Health>();
        Ok(Wounds)
    }

    fn first_values(left: &f32, values: &mut FirstValues) -> Result<()> {
        values.set(Health(*left));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        for (id, damage) in task.events::<Damage>() {
            let Some(left) = task.object_mut(id) else { continue };
            *left -= damage.0;
            match *left {
                ..=0.0 => task.remove(id),
                left => task.post(id, Health(left)),
            }
        }
        Ok(())
    }
}

pub fn register(registry: Registry) -> Registry {
    registry.system::<Turrets>().system::<Wounds>()
}
