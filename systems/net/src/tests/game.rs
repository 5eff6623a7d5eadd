//! A game in which each player pushes a cart, and the frame systems that play and watch it.

use std::cell::Cell;

use purlin::prelude::*;
use purlin::session::Presence;
use purlin::{EngineBuilder, Location, Rng};

use crate::{NetNotice, NetRequest};

macro_rules! change {
    ($kind:ident $type:ident $name:literal $(, $more:item)*) => {
        impl $kind for $type {
            const NAME: &str = $name;
            $($more)*
        }
    };
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Push {
    pub player: u8,
    pub speed: f32,
}
change!(Event Push "push", const INPUT: Option<fn(&mut Self, u8)> = Some(|push, player| push.player = player););

/// Has the game ask for this or, for `Threads`, set the volume of `player`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Wish(pub Request, pub Option<AssetPath>);
change!(Event Wish "wish", const INPUT: Option<fn(&mut Self, u8)> = Some(|_, _| ()););

/// Has `player` send this, as a screen would.
#[derive(Clone, Serialize, Deserialize)]
pub struct Relay(pub NetRequest);
change!(Event Relay "relay");

/// No input.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cheat(pub f32);
change!(Event Cheat "cheat");

/// A cart has passed a whole number in this clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bell(pub u64, pub u8, pub i32);
change!(Event Bell "bell");

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place(pub f32);
change!(Value Place "place",
    fn blend(&self, next: &Self, t: f32) -> Self {
        Self(self.0 + (next.0 - self.0) * t)
    },
    fn shift(&self, from: &Self, to: &Self) -> Self {
        Self(self.0 + to.0 - from.0)
    }
);

/// All who have come and gone, each with the clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roll(pub Vec<(u64, Presence)>);
change!(Value Roll "roll");

thread_local! {
    /// The clocks in which the engine that is running goes wrong.
    pub static SABOTAGE: Cell<[u64; 2]> = const { Cell::new([0; 2]) };
}

#[derive(Serialize, Deserialize)]
pub struct Cart {
    player: u8,
    #[serde(default)]
    speed: f32,
    #[serde(default)]
    load: Option<AssetPath>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Carts {
    pub pushes: u64,
    /// It blows on player 1's cart.
    wind: f32,
    /// From a setting, or from a variable.
    #[serde(skip)]
    pub log: Option<Location>,
}

#[derive(Deserialize)]
struct CartSettings {
    log: Option<Location>,
}

impl System for Carts {
    const NAME: &str = "cart";
    type Object = Cart;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Push>().receives::<Wish>().receives::<Cheat>().receives::<Presence>();
        setup.posts::<Place>().posts::<Roll>().sends::<Bell>();
        Ok(Self::default())
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        settings.read::<CartSettings>().map(|settings| self.log = settings.log)
    }

    fn first_values(_: &Cart, values: &mut FirstValues) -> Result<()> {
        values.set(Place(0.5));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (clock, [from, to]) = (task.clock(), SABOTAGE.get());
        self.wind +=
            task.events::<Cheat>().map(|(_, cheat)| cheat.0).sum::<f32>() + f32::from((from..to).contains(&clock));
        self.pushes += task.events::<Push>().count() as u64;
        self.log = self.log.take().or_else(|| task.variable("laps").ok());
        for (_, Wish(request, _)) in task.events::<Wish>() {
            match request {
                Request::Threads(volume) => task.set("player.volume", volume),
                request => task.request(request.clone()),
            }
        }
        if task.events::<Presence>().next().is_some() {
            let mut roll: Roll = task.get(ObjectId::SCENE).cloned().unwrap_or_default();
            roll.0.extend(task.events::<Presence>().map(|(_, news)| (clock, *news)));
            task.post(ObjectId::SCENE, roll);
        }
        task.each::<&Place>().for_each(|cart, place, item| {
            let pushes = item.events::<Push>().filter(|(_, push)| push.player == cart.player);
            cart.speed = pushes.last().map_or(cart.speed, |(_, push)| push.speed);
            let next = place.0 + (cart.speed + if cart.player == 1 { self.wind } else { 0.0 }) / 60.0;
            item.post(item.id(), Place(next));
            if next.floor() != place.0.floor() {
                item.send(item.id(), Bell(clock, cart.player, next.floor() as i32));
            }
        });
        let fails = task
            .variable::<f32>("fence")
            .is_ok_and(|fence| task.get::<Place>(ObjectId::named("cart0")).is_some_and(|it| it.0 > fence));
        if fails { Err(Error::new("the cart is through the fence")) } else { Ok(()) }
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(self)
    }

    fn restore(&mut self, saved: &Saved, _: &mut Task<Self>) -> Result<()> {
        saved.read().map(|state| *self = state)
    }
}

/// Its tasks land when they happen to be done.
pub struct Surveyor;

#[derive(Clone, Serialize, Deserialize)]
pub struct Survey(pub u64);
change!(Value Survey "survey");

impl System for Surveyor {
    const NAME: &str = "surveyor";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Survey>().every(5).elastic();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.post(ObjectId::SCENE, Survey(task.clock()));
        Ok(())
    }
}

/// Pushes at random under a monkey, always in player 0's name, and notes all that it sees.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Player {
    pub volume: u8,
    #[serde(skip)]
    pub rung: Vec<Bell>,
    #[serde(skip)]
    pub cancelled: Vec<Bell>,
    #[serde(skip)]
    pub presence: Vec<Presence>,
    #[serde(skip)]
    pub notices: Vec<NetNotice>,
    #[serde(skip)]
    pub wishes: usize,
    /// Where it has shown player 0's cart in each frame.
    #[serde(skip)]
    pub shown: Vec<f32>,
}

impl System for Player {
    const NAME: &str = "player";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.sends::<Push>().receives_all::<Bell>().receives::<Presence>().receives::<NetNotice>().receives::<Wish>();
        setup.receives::<Relay>().sends::<NetRequest>().interpolates::<Place>().settings()
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        settings.read::<Self>().map(|new| self.volume = new.volume)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let frame = task.frame()?;
        if let Some(mut rng) = frame.monkey.map(|seed| Rng::new(seed << 32 ^ frame.number))
            && rng.chance(0.2)
        {
            task.send(ObjectId::SCENE, Push { player: 0, speed: rng.range(-9.0..9.0) });
        }
        self.rung.extend(task.events::<Bell>().map(|(_, bell)| *bell));
        self.cancelled.extend(task.cancelled::<Bell>().map(|(_, bell)| *bell));
        self.presence.extend(task.events::<Presence>().map(|(_, news)| *news));
        self.notices.extend(task.events::<NetNotice>().map(|(_, notice)| notice.clone()));
        task.events::<Relay>().for_each(|(to, relay)| task.send(to, relay.0.clone()));
        if frame.events.contains(&purlin::WindowEvent::Key(purlin::Key::Q, true)) {
            task.send(ObjectId::SCENE, NetRequest::Leave);
        }
        self.wishes += task.events::<Wish>().count();
        self.shown.extend(task.blended::<Place>(ObjectId::named("cart0")).map(|place| place.0));
        Ok(())
    }
}

#[derive(Default)]
pub struct Judge(pub Vec<Bell>);

impl System for Judge {
    const NAME: &str = "judge";
    const TIMING: Timing = Timing::AlongsideClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives_all::<Bell>().only_confirmed::<Bell>();
        Ok(Self::default())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        assert_eq!(task.cancelled::<Bell>().count(), 0);
        self.0.extend(task.events::<Bell>().map(|(_, bell)| *bell));
        Ok(())
    }
}

pub fn scene(carts: u8) -> Scene {
    let cart = |player| ObjectDef::named(&format!("cart{player}")).set("cart.player", player);
    (0..carts).fold(Scene::text("carts.toml", "systems = { player = {}, judge = {} }"), |scene, player| {
        scene.object(cart(player))
    })
}

pub fn registry() -> Registry {
    Registry::new().system::<Carts>().system::<Player>().system::<Judge>().system::<Surveyor>()
}

/// On one thread, which is the one that knows of sabotage.
pub fn game() -> EngineBuilder {
    Engine::builder(registry()).threads(1).scene(scene(8)).other_scene("yard", scene(3)).other_scene("menu", scene(0))
}
