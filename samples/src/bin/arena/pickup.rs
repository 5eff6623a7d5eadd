//! Things to pick up. Each is a sensor, so physics says when someone is in it.

use purlin::Tags;
use purlin::prelude::*;
use purlin_interfaces::{Overlap, Position, SoundAt, Visible};

use crate::health::Damage;
use crate::shop::Earned;

/// It blinks for this many seconds before it goes.
const WARNING: f32 = 3.0;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pickup {
    heals: f32,
    coins: u32,
    /// Until it goes.
    seconds: f32,
}

pub struct Pickups;

impl System for Pickups {
    const NAME: &str = "pickup";
    type Object = Pickup;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Overlap>().reads::<Tags>().reads::<Position>().posts::<Visible>();
        setup.sends::<Damage>().sends::<Earned>().sends::<SoundAt>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        for (id, overlap) in task.events::<Overlap>() {
            let is_taken = overlap.began && task.get::<Tags>(overlap.other).is_some_and(|tags| tags.has("player"));
            // It is emptied, since both heroes may reach it in one clock.
            let Some(Pickup { heals, coins, .. }) = task.object_mut(id).filter(|_| is_taken).map(std::mem::take) else {
                continue;
            };
            task.send(overlap.other, Damage(-heals));
            task.send(ObjectId::SCENE, Earned(coins));
            let place = task.get::<Position>(id).copied().unwrap_or_default().0;
            task.send(ObjectId::SCENE, SoundAt::new("pickup", place));
        }
        task.each::<()>().for_each(|pickup, (), item| {
            pickup.seconds -= item.delta_secs();
            if pickup.seconds <= 0.0 {
                item.remove(item.id());
            } else if pickup.seconds < WARNING {
                item.post(item.id(), Visible(pickup.seconds % 0.3 > 0.1));
            }
        });
        Ok(())
    }
}
