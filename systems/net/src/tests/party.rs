//! Several machines on one simulated network, whose frames run in turn.

use purlin::prelude::*;
use purlin::session::{NetReport, Presence, SessionStatus};
use purlin::{EngineBuilder, Report};

use super::game::{Player, Roll, SABOTAGE};
use crate::{HostOptions, JoinOptions, Multiplayer, NetRequest, SimulatedLine, SimulatedNetwork};

pub const ADDRESS: &str = "127.0.0.1:7000";
pub const FRAME: Time = Time::from_nanos(16_666_667);

/// The round trip and the jitter in milliseconds, and the loss.
pub type Quality = (i64, i64, f32);
pub const PERFECT: Quality = (0, 0, 0.0);
pub const ROUGH: Quality = (120, 10, 0.08);
pub const DEAD: Quality = (0, 0, 1.0);

pub struct Machine {
    pub engine: Engine,
    pub line: SimulatedLine,
    pub error: Option<Error>,
    pub sabotage: [u64; 2],
    /// It runs a frame in one of so many of the party's.
    pub stride: u64,
}

impl Machine {
    pub fn set_line(&self, (round_trip, jitter, loss): Quality) {
        self.line.set(Time::from_millis(round_trip), Time::from_millis(jitter), loss);
    }

    pub fn session(&self) -> SessionStatus {
        self.engine.status().session.unwrap()
    }

    pub fn net(&mut self) -> NetReport {
        self.engine.report().net.unwrap()
    }

    pub fn player(&self) -> &Player {
        self.engine.system().unwrap()
    }

    /// Who has come and gone, as the simulation has it.
    pub fn roll(&self) -> Vec<Presence> {
        self.engine.get::<Roll>(ObjectId::SCENE).iter().flat_map(|roll| &roll.0).map(|(_, news)| *news).collect()
    }

    pub fn send<E: Event>(&mut self, event: E) {
        self.engine.host(|host| host.send(ObjectId::SCENE, event)).unwrap();
    }

    pub fn failure(&self) -> String {
        self.error.as_ref().expect("it has not failed").to_string()
    }
}

pub struct Party {
    pub network: SimulatedNetwork,
    pub machines: Vec<Machine>,
    frames: u64,
}

pub fn host() -> HostOptions {
    HostOptions::at(ADDRESS)
}

pub fn join() -> JoinOptions {
    JoinOptions::at(ADDRESS)
}

/// What a clock costs on the machine that runs the tests must not count.
pub fn multiplayer(request: impl Into<NetRequest>) -> Multiplayer {
    Multiplayer::new().rollback_budget(Time::from_millis(1_000_000)).begin(request)
}

#[track_caller]
pub fn assert_says(text: impl AsRef<str>, parts: &[&str]) {
    let text = text.as_ref();
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in: {text}"));
}

impl Party {
    pub fn new(seed: u64) -> Self {
        Self { network: SimulatedNetwork::new(seed), machines: Vec::new(), frames: 0 }
    }

    /// A host who waits for its guests, each of whom has a line of this quality.
    pub fn of(seed: u64, guests: u8, quality: Quality, game: impl Fn(u8) -> EngineBuilder) -> Self {
        let mut party = Self::new(seed);
        party.add(multiplayer(host().wait_for(guests + 1)), PERFECT, game(0));
        (1..=guests).for_each(|guest| party.add(multiplayer(join()), quality, game(guest)));
        party
    }

    pub fn add(&mut self, multiplayer: Multiplayer, quality: Quality, game: EngineBuilder) {
        let line = self.network.line();
        let engine = multiplayer.over(&line).attach(game).build().unwrap();
        self.machines.push_mut(Machine { engine, line, error: None, sabotage: [0; 2], stride: 1 }).set_line(quality);
    }

    pub fn run(&mut self, frames: u64) -> &mut Self {
        for _ in 0..frames {
            self.network.advance(FRAME);
            self.frames += 1;
            for machine in
                self.machines.iter_mut().filter(|it| it.engine.is_running() && self.frames.is_multiple_of(it.stride))
            {
                SABOTAGE.set(machine.sabotage);
                machine.error = machine.engine.frame(FRAME * machine.stride as i64).err();
            }
        }
        self
    }

    /// Returns how many frames that took.
    #[track_caller]
    pub fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) -> u64 {
        let frames = (0..20_000).find(|_| is_done(self) || (self.run(1), false).1);
        frames.unwrap_or_else(|| {
            panic!("it never happens: {:?}", self.machines.iter().map(|it| &it.error).collect::<Vec<_>>())
        })
    }

    pub fn run_to(&mut self, clock: u64) {
        self.run_until(|party| party[0].engine.status().session.is_some_and(|session| session.clock >= clock));
    }

    /// Runs until all have ended, without an error and on one state.
    #[track_caller]
    pub fn end(&mut self) -> Vec<Report> {
        self.run_until(|party| party.machines.iter().all(|machine| !machine.engine.is_running()));
        self.machines.iter().for_each(|machine| assert!(machine.error.is_none(), "{}", machine.failure()));
        let reports: Vec<_> = self.machines.iter_mut().map(|machine| machine.engine.report()).collect();
        for report in &reports {
            assert_eq!(
                (report.clocks, report.state_hash),
                (reports[0].clocks, reports[0].state_hash),
                "{:?}",
                report.net
            );
        }
        reports
    }
}

impl std::ops::Index<usize> for Party {
    type Output = Machine;

    fn index(&self, at: usize) -> &Machine {
        &self.machines[at]
    }
}

impl std::ops::IndexMut<usize> for Party {
    fn index_mut(&mut self, at: usize) -> &mut Machine {
        &mut self.machines[at]
    }
}
