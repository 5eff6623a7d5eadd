//! The one owner of everyone's health. Hits are events, so two in one clock both count.

use purlin::Tags;
use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{BurstAt, Element, Position, SoundAt, Tint, Ui};

/// The seconds for which whatever is hit lights up.
const FLASH: f32 = 0.12;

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
#[derive(Clone, Serialize, Deserialize)]
pub struct Died {
    pub place: DVec3,
    pub worth: u32,
    pub tags: Tags,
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
    /// How far above its middle its health bar is, if that is not where a hero's is.
    #[serde(default)]
    bar: Option<f32>,
    /// The seconds that are left of its flash.
    #[serde(default)]
    flash: f32,
}

impl Vitals {
    fn left(&self) -> f32 {
        1.0 - self.lost / self.points
    }

    fn health_bar(&self) -> Ui {
        let left = self.left();
        let bar = Element::bar(left).size(44.0, 6.0).color([1.0 - left * left, left * 0.7, 0.02, 1.0]);
        Ui::hud([bar.above(self.bar.unwrap_or(1.2))]).on_layer(-1)
    }
}

pub struct Wounds;

impl System for Wounds {
    const NAME: &str = "health";
    type Object = Vitals;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Damage>().after_senders::<Damage>().posts::<Health>().reads::<Position>().reads::<Tags>();
        setup.sends::<Died>().sends::<BurstAt>().sends::<SoundAt>().posts::<Tint>().posts::<Ui>();
        Ok(Self)
    }

    fn first_values(vitals: &Vitals, values: &mut FirstValues) -> Result<()> {
        if vitals.points <= 0.0 {
            return Err(Error::new("`points` must be above 0"));
        }
        values.set(Health(vitals.left())).set(vitals.health_bar());
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.each::<()>().for_each(|vitals, (), item| {
            let before = vitals.flash;
            vitals.flash = (before - item.delta_secs()).max(0.0);
            if before > 0.0 && vitals.flash == 0.0 {
                item.clear::<Tint>(item.id());
            }
        });
        for (id, &Damage(points)) in task.events::<Damage>() {
            // The dead take no more hits, so nobody dies twice.
            let Some(vitals) = task.object_mut(id).filter(|vitals| vitals.lost < vitals.points) else { continue };
            let before = vitals.left();
            vitals.lost = (vitals.lost + points).clamp(0.0, vitals.points);
            vitals.flash = FLASH;
            let (left, worth, bar) = (vitals.left(), vitals.worth, vitals.health_bar());
            task.post(id, Health(left));
            task.post(id, bar);
            task.post(id, Tint::of([1.0; 3]).glowing(3.0));

            let place = task.get::<Position>(id).copied().unwrap_or_default().0;
            let tags = task.get::<Tags>(id).cloned().unwrap_or_default();
            if points > 0.0 {
                let (effect, particles) = if left == 0.0 { ("death", 40) } else { ("hit", 16) };
                task.send(ObjectId::SCENE, BurstAt::new(effect, place, particles));
                task.send(ObjectId::SCENE, SoundAt::new(effect, place));
            }
            if left == 0.0 {
                task.send(id, Died { place, worth, tags });
                task.remove(id);
            } else if tags.has("barricade") && before >= 0.5 && left < 0.5 {
                // Its texture stays, as does all else that this does not name.
                task.amend(id, ObjectDef::new().set("graphics.size", [3.0, 0.3, 0.3]));
            }
        }
        Ok(())
    }
}
