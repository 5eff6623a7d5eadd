//! Things to pick up. Each is a sensor, so physics says when someone is in it.

use purlin::Tags;
use purlin::prelude::*;
use purlin_interfaces::Overlap;

use crate::health::Damage;
use crate::referee::Earned;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pickup {
    heals: f32,
    worth: u32,
}

pub struct Pickups;

impl System for Pickups {
    const NAME: &str = "pickup";
    type Object = Pickup;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Overlap>().reads::<Tags>().sends::<Damage>().sends::<Earned>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        for (id, overlap) in task.events::<Overlap>() {
            let is_taken = overlap.began && task.get::<Tags>(overlap.other).is_some_and(|tags| tags.has("player"));
            if let Some(&Pickup { heals, worth }) = task.object(id).filter(|_| is_taken) {
                task.send(overlap.other, Damage(-heals));
                task.send(ObjectId::SCENE, Earned(worth));
                task.remove(id);
            }
        }
        Ok(())
    }
}
