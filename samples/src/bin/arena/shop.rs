//! The one owner of the players' coins. It checks and spends in one step, so two orders cannot share a coin.

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{Neighbours, SoundAt};

use crate::figure::facing;
use crate::health::Health;

/// How far ahead of its builder a barricade stands, and how far it must be from anyone and from any other.
const AHEAD: f32 = 2.0;
const ROOM: f64 = 1.7;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Purse(pub u32);

impl Value for Purse {
    const NAME: &str = "purse";
}

/// So many coins were picked up.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Earned(pub u32);

impl Event for Earned {
    const NAME: &str = "earned";
}

/// A wish for a barricade.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Order {
    pub builder: DVec3,
    pub ahead: Vec3,
}

impl Event for Order {
    const NAME: &str = "order";
}

#[derive(Deserialize)]
pub struct Shop {
    /// At the start.
    coins: u32,
    price: u32,
}

impl System for Shop {
    const NAME: &str = "shop";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Earned>().receives::<Order>().after_senders::<Order>().posts::<Purse>().sends::<SoundAt>();
        setup.needs::<dyn Neighbours>().reads::<Health>().settings()
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let before = task.get(ObjectId::SCENE).copied();
        let Purse(mut coins) = before.unwrap_or(Purse(self.coins));
        coins += task.events::<Earned>().map(|(_, earned)| earned.0).sum::<u32>();
        for (_, order) in task.events::<Order>() {
            let place = (order.builder + (order.ahead * AHEAD).as_dvec3()).with_y(0.5);
            let others = task.service::<dyn Neighbours>().map(|near| near.within(place, ROOM)).unwrap_or_default();
            if coins >= self.price && others.iter().all(|other| task.get::<Health>(other.object).is_none()) {
                coins -= self.price;
                let barricade = ObjectDef::from_prefab("barricade").set("geometry.position", place);
                task.create(barricade.set("geometry.orientation", facing(order.ahead)));
                task.send(ObjectId::SCENE, SoundAt::new("built", place));
            }
        }
        if before != Some(Purse(coins)) {
            task.post(ObjectId::SCENE, Purse(coins));
        }
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }
}
