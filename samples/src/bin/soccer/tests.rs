//! The game, played by hand and over a simulated network.

use purlin::prelude::*;
use purlin::session::NetReport;
use purlin::{EngineBuilder, Key, Trial, WindowEvent};
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{PadAxis, PadInput, Position, SoundAt, Teleport, Ui, UiChange, UiEvent};
use purlin_standard::net::{HostOptions, JoinOptions, Multiplayer, SimulatedNetwork};
use samples::soccer::{Goal, PlayedBy, Score};

const FRAME: Time = Time::from_nanos(16_666_667);

fn game() -> EngineBuilder {
    Engine::builder(crate::registry()).scene(samples::scene("soccer.toml")).without("graphics").threads(1)
}

fn is_human(engine: &Engine, player: u8) -> bool {
    engine.get::<PlayedBy>(&*format!("player{player}")).unwrap().is_human
}

#[test]
fn the_computer_plays_a_match_in_which_both_teams_score_and_nothing_leaves_the_pitch() {
    let (mut trial, mut goals) = (Trial::of(game()), [0; 2]);
    for _ in 0..120 {
        trial.run(60).sent::<Goal>("referee").iter().for_each(|(_, goal)| goals[goal.team] += 1);
        let place = trial.get::<Position>("ball").unwrap().0;
        assert!(place.abs().cmplt(DVec3::new(19.0, 20.0, 10.0)).all(), "{place}");
    }
    assert!(goals.iter().all(|&goals| goals > 0), "{goals:?}");
    assert_eq!((trial.get(ObjectId::SCENE), trial.warnings()), (Some(&Score(goals)), vec![]));
}

#[test]
fn two_share_a_keyboard_and_a_goal_counts_once_with_a_sound_and_a_kick_off() {
    let mut trial = Trial::of(game());
    trial.press(Key::W).press(Key::Down).run(60);
    let [first, second] = ["player0", "player1"].map(|name| trial.get::<Position>(name).unwrap().0.z);
    assert!(first < -5.0 && second > 5.0, "{first} {second}");
    trial.release(Key::W).release(Key::Down).send("ball", Teleport::to(DVec3::new(17.5, 0.6, 2.5))).run(95);
    assert_eq!(trial.get(ObjectId::SCENE), Some(&Score([1, 0])));
    assert_eq!(trial.sent::<SoundAt>("referee").len(), 1);
    assert!(trial.get::<Position>("player0").unwrap().0.distance(DVec3::new(-5.0, 1.0, 0.0)) < 0.5);
}

fn run(network: &SimulatedNetwork, engines: &mut [Engine], frames: u32) {
    for _ in 0..frames {
        network.advance(FRAME);
        engines.iter_mut().filter(|engine| engine.is_running()).for_each(|engine| engine.frame(FRAME).unwrap());
    }
}

#[test]
fn eight_players_with_sticks_that_never_rest_end_on_one_hash_at_120_ms_and_8_percent_loss() {
    const CLOCKS: u64 = 1200;
    let network = SimulatedNetwork::new(1);
    let machine = |player: u64| {
        let (line, multiplayer) = (network.line(), Multiplayer::new().rollback_budget(Time::from_millis(1_000_000)));
        let multiplayer = match player {
            0 => multiplayer.begin(HostOptions::at("127.0.0.1:7000").wait_for(8)),
            _ => multiplayer.begin(JoinOptions::at("127.0.0.1:7000")),
        };
        if player > 0 {
            line.set(Time::from_millis(120), Time::from_millis(10), 0.08);
        }
        multiplayer.over(&line).attach(game().clocks(CLOCKS).monkey(player)).build().unwrap()
    };
    let (mut engines, mut rng) = ((0..8).map(machine).collect::<Vec<_>>(), purlin::Rng::new(1));
    while engines.iter().any(Engine::is_running) {
        for engine in &mut engines {
            let moves = [PadAxis::LeftX, PadAxis::LeftY].map(|axis| PadInput::Axis(0, axis, rng.range(-0.4..0.4)));
            engine.host(|host| moves.into_iter().for_each(|it| host.send(ObjectId::SCENE, it))).unwrap();
        }
        run(&network, &mut engines, 1);
    }
    assert!((0..8).all(|player| is_human(&engines[0], player)));
    let reports: Vec<_> = engines.into_iter().map(|engine| engine.finish().unwrap()).collect();
    let played =
        |at: usize| serde_json::to_value(&reports[at].systems["audio"].stats).unwrap()["played"].as_u64().unwrap();
    for (at, report) in reports.iter().enumerate().skip(1) {
        let NetReport { stalled_frames, bytes_sent, desyncs, rollbacks, .. } = report.net.unwrap();
        assert_eq!((report.clocks, report.state_hash, desyncs), (CLOCKS, reports[0].state_hash, 0));
        assert!(
            stalled_frames * 100 < CLOCKS && bytes_sent < 12_000 * CLOCKS / 60 && rollbacks > 600,
            "{:?}",
            report.net
        );
        assert!(played(0) > 5 && played(at) < 2 * played(0), "an impact is heard again after each rollback");
    }
}

#[test]
fn the_screen_hosts_joins_tells_what_is_wrong_and_leaves() {
    let network = SimulatedNetwork::new(1);
    let mut engines = [(); 2].map(|()| Multiplayer::new().over(&network.line()).attach(game()).build().unwrap());
    let work = |engines: &mut [Engine], at: usize, id: &str, change| {
        engines[at].host(|host| host.send(ObjectId::named("lobby"), UiEvent::new(id, 0, change))).unwrap();
        run(&network, engines, 60);
        format!("{:?}", engines[at].get::<Ui>("lobby"))
    };
    // What the second seat holds as the session begins is nobody's.
    engines[0].inject(WindowEvent::Key(Key::Enter, true));
    work(&mut engines, 0, "passphrase", UiChange::Edited("offside".into()));
    assert_eq!(work(&mut engines, 0, "Host", UiChange::Pressed), "None");
    assert_eq!(engines[0].get(ObjectId::SCENE), Some(&purlin_interfaces::Actions::default()));
    engines[0].request(Request::Restart).unwrap();
    assert!(work(&mut engines, 1, "Join", UiChange::Pressed).contains("needs a passphrase"));
    work(&mut engines, 1, "passphrase", UiChange::Edited("offside".into()));
    assert_eq!(work(&mut engines, 1, "Join", UiChange::Pressed), "None");

    // The usual keys work this machine's player, and its menu is its own.
    [(Key::W, true), (Key::Escape, true)]
        .into_iter()
        .for_each(|(key, down)| engines[1].inject(WindowEvent::Key(key, down)));
    run(&network, &mut engines, 60);
    assert_eq!([0, 1].map(|player| is_human(&engines[0], player)), [false, true]);
    assert_eq!(engines.each_ref().map(|engine| engine.get::<Ui>("lobby").is_some()), [false, true]);
    assert!(work(&mut engines, 1, "Leave", UiChange::Pressed).contains("the session is over"));
    assert!(!is_human(&engines[0], 1) && engines[1].is_running());
}
