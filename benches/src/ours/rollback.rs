//! A guest of `soccer` that rolls back 8 clocks, against those clocks in a game with no session.
//!
//! The host's stick moves in every clock, so each of the guest's guesses is wrong. The frame that is timed has the rollback and no
//! new clock: the restore, the clocks with their hashes and keyframes, the comparison of their events, and the news for frame systems.

#[path = "../../../samples/src/soccer/mod.rs"]
#[allow(unused_imports, reason = "only the sample's screens use all of it")]
mod soccer;

use purlin::prelude::*;
use purlin_interfaces::{Actions, Impact, Orientation, Position, SoundAt};

use super::{build, step};
use crate::protocol::{Case, Order, serve};

const DEPTH: u16 = 8;
/// Both sides play this many clocks alike, for their checksum.
const WARM_UP: u64 = 300;

/// Stands in for the sample's frame systems: it moves a stick, and follows what a picture and a mix would.
struct Seat;

impl System for Seat {
    const NAME: &str = "seat";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Actions>().interpolates::<Position>().interpolates::<Orientation>();
        setup.receives_all::<Impact>().receives_all::<SoundAt>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        if task.frame()?.status.session.is_none_or(|session| session.is_host) {
            let (mut actions, angle) = (Actions::default(), task.clock() as f32 / 20.0);
            actions.set(0, "right", purlin::math::cos(angle));
            actions.set(0, "ahead", purlin::math::sin(angle));
            task.post(ObjectId::SCENE, actions);
        }
        Ok(())
    }
}

fn engine(order: &Order) -> Result<Engine> {
    const FOR_THE_SENSES: [&str; 7] = ["audio", "camera", "graphics", "input", "lobby", "particles", "scoreboard"];
    fn strip(value: &mut toml::Value) {
        match value {
            toml::Value::Array(items) => items.iter_mut().for_each(strip),
            toml::Value::Table(table) => table.retain(|key, value| (strip(value), !FOR_THE_SENSES.contains(&key)).1),
            _ => {}
        }
    }
    let mut scene = toml::Value::Table(include_str!("../../../assets/scenes/soccer.toml").parse()?);
    strip(&mut scene);
    let registry =
        Registry::new().system::<purlin_geometry::Geometry>().system::<purlin_physics::Physics>().system::<Seat>();
    build(order, soccer::register(registry), Scene::text("soccer.toml", toml::to_string(&scene)? + "\n[systems.seat]"))
}

struct Match {
    /// The guest, or the game with no session.
    engine: Engine,
    host: Option<Engine>,
    checksum: u64,
}

impl Match {
    fn plain(order: &Order) -> Result<Self> {
        let mut engine = engine(order)?;
        (0..WARM_UP).try_for_each(|_| engine.step())?;
        engine.request(Request::Speed(DEPTH.into()))?;
        Ok(Self { checksum: engine.state_hash(), engine, host: None })
    }

    fn shared(order: &Order) -> Result<Self> {
        let (mut host, mut guest) = (engine(order)?, engine(order)?);
        host.host_session(Some(0)).and_then(|()| guest.join_session())?;
        let state = host.hosting().ok_or_else(|| Error::new("it does not host"))?.state(true)?;
        guest.following().ok_or_else(|| Error::new("it is no guest"))?.load(Some(1), &state)?;
        let mut this = Self { engine: guest, host: Some(host), checksum: 0 };
        (0..WARM_UP).for_each(|_| this.wait());
        this.advance(0);
        this.checksum = this.engine.state_hash();
        this.engine.following().into_iter().for_each(|mut guest| guest.set_prediction(DEPTH, 0));
        Ok(this)
    }

    /// Runs the guest as far as it may go, which is at most this many clocks past the next.
    fn advance(&mut self, extra: u64) {
        self.engine.following().into_iter().for_each(|mut guest| guest.set_pace(1.0, extra));
        step(&mut self.engine);
    }
}

impl Case for Match {
    fn wait(&mut self) {
        let Some(mut host) = self.host.take() else { return };
        self.advance(DEPTH.into());
        step(&mut host);
        if let Some((mut hosting, mut guest)) = host.hosting().zip(self.engine.following()) {
            hosting
                .take_turns()
                .iter()
                .try_for_each(|turn| guest.confirm(turn))
                .unwrap_or_else(|error| panic!("{error}"));
            guest.set_pace(0.0, 0);
        }
        self.host = Some(host);
    }

    fn run(&mut self, _: usize) {
        self.engine.frame(Time::from_secs(1.0 / 60.0)).unwrap_or_else(|error| panic!("{error}"));
    }

    fn checksum(&mut self) -> u64 {
        self.checksum
    }

    /// The match goes on, so a round is the same stretch of game time on both sides.
    fn runs_a_round(&self) -> Option<usize> {
        Some(if self.host.is_some() { 50 * usize::from(DEPTH) } else { 50 })
    }
}

impl Drop for Match {
    fn drop(&mut self) {
        let net = self.engine.report().net;
        assert!(net.is_none_or(|net| net.longest_rollback == u64::from(DEPTH) && net.desyncs == 0), "{net:?}");
    }
}

pub fn run(order: &Order) -> Result<()> {
    serve(if order.implementation == "purlin" { Match::shared(order)? } else { Match::plain(order)? });
    Ok(())
}
