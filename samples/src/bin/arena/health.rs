//! The one owner of everyone's health. Hits are events, so two in one clock both count.

use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Burst, PlaySound, Position};

/// What is left, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Health(pub f32);

impl Value for Health {
    const NAME: &str = "health";
}

/// In hit points. Below 0 it heals.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Damage(pub f32);

impl Event for Damage {
    const NAME: &str = "damage";
}

/// Addressed to the one that died, which is gone by the time anyone hears of it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Died {
    pub place: DVec3,
    pub worth: u32,
}

impl Event for Died {
    const NAME: &str = "died";
}

#[derive(Serialize, Deserialize)]
pub struct Vitals {
    points: f32,
    #[serde(default)]
    lost: f32,
    /// What its death adds to the score.
    #[serde(default)]
    worth: u32,
}

pub struct Wounds;

impl System for Wounds {
    const NAME: &str = "health";
    type Object = Vitals;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Damage>().after_senders::<Damage>().posts::<Health>().reads::<Position>();
        setup.sends::<Died>().sends::<Burst>().sends::<PlaySound>();
        Ok(Self)
    }

    fn first_values(vitals: &Vitals, values: &mut FirstValues) -> Result<()> {
        values.set(Health(1.0 - vitals.lost / vitals.points));
        if vitals.points > 0.0 { Ok(()) } else { Err(Error::new("`points` must be above 0")) }
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        for (id, &Damage(points)) in task.events::<Damage>() {
            // The dead take no more hits, so nobody dies twice.
            let Some(vitals) = task.object_mut(id).filter(|vitals| vitals.lost < vitals.points) else { continue };
            vitals.lost = (vitals.lost + points).clamp(0.0, vitals.points);
            let (left, worth) = (1.0 - vitals.lost / vitals.points, vitals.worth);
            task.post(id, Health(left));
            if points > 0.0 {
                task.send(id, Burst::new(16, None));
                task.send(id, PlaySound);
            }
            if left == 0.0 {
                task.send(id, Died { place: task.get::<Position>(id).copied().unwrap_or_default().0, worth });
                task.remove(id);
            }
        }
        Ok(())
    }
}
