//! The game, played by hand.

use purlin::prelude::*;
use purlin::{EngineBuilder, Key, Trial};
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Journey, Position, Progress, SoundAt, Teleport, Ui};

use crate::health::{Damage, Health};
use crate::referee::Score;
use crate::shop::Purse;

fn builder(scene: impl FnOnce(Scene) -> Scene) -> EngineBuilder {
    Engine::builder(crate::registry()).scene(scene(samples::scene("arena.toml"))).without("graphics")
}

/// The heroes do nothing by themselves, and no enemy comes: the one of the first wave starts far outside.
fn quiet(scene: Scene) -> Scene {
    scene.set("autopilot", false).set("enemies", 1).set("referee.radius", 500)
}

fn placed(prefab: &str, name: &str, place: [f64; 3]) -> ObjectDef {
    ObjectDef::from_prefab(prefab).name(name).set("geometry.position", place)
}

fn score(trial: &Trial) -> Score {
    *trial.get(ObjectId::SCENE).unwrap()
}

fn place(trial: &Trial, name: &str) -> DVec3 {
    trial.get::<Position>(name).unwrap().0
}

fn tap(trial: &mut Trial, keys: &[Key]) {
    keys.iter().for_each(|&key| _ = trial.press(key).run(1).release(key).run(2));
}

fn shown(trial: &mut Trial) -> String {
    trial.run(2).host(|host| format!("{:?}", host.iter::<&Ui>().collect::<Vec<_>>())).unwrap()
}

#[test]
fn enemies_chase_and_hit_heroes_who_do_nothing_until_the_game_is_over() {
    let mut trial = Trial::of(builder(|scene| scene.set("autopilot", false)));
    trial.run(3000);
    assert!(trial.sent::<Damage>("enemy").iter().all(|(to, _)| ["blue".into(), "gold".into()].contains(to)));
    assert_eq!((score(&trial).is_over, score(&trial).points, trial.warnings()), (true, 0, vec![]));
    assert_eq!((trial.find("blue"), trial.find("gold/hand/wand")), (None, None));
}

#[test]
fn a_bolt_hits_the_nearest_enemy_and_a_potion_heals_with_a_sound() {
    let others = |scene| quiet(scene).object(placed("brute", "target", [-6.0, 1.3, -5.0]));
    let mut trial = Trial::of(builder(|scene| others(scene).object(placed("potion", "potion", [-2.0, 0.6, 3.0]))));
    trial.run(5).send("blue", Damage(30.0)).send("blue", Damage(20.0)).press(Key::F).release(Key::F).run(40);
    assert_eq!(trial.sent("bolt"), [("target".into(), Damage(10.0))]);
    assert_eq!(trial.get("blue"), Some(&Health(0.5)));
    trial.send("blue", Teleport::to(DVec3::new(-2.0, 1.0, 3.0))).run(10);
    assert_eq!((trial.get("blue"), trial.find("potion")), (Some(&Health(0.75)), None));
    assert_eq!(trial.sent::<SoundAt>("pickup").len(), 1);
}

#[test]
fn each_player_walks_and_dashes_by_keys_of_their_own() {
    let mut trial = Trial::of(builder(quiet));
    trial.run(20).press(Key::A).press(Key::Down).run(30).release(Key::A).release(Key::Down).run(5);
    let [blue, gold] = ["blue", "gold"].map(|name| place(&trial, name).with_y(0.0));
    assert!(blue.distance(DVec3::new(-5.0, 0.0, 0.0)) < 0.2 && gold.distance(DVec3::new(2.0, 0.0, 3.0)) < 0.2);
    tap(&mut trial, &[Key::Slash]);
    let dashed = place(trial.run(60), "gold").with_y(0.0) - gold;
    assert!(dashed.distance(DVec3::Z * 5.0) < 0.5, "the clip goes 5 m, and the hero went {dashed}");
    assert!(place(&trial, "blue").with_y(0.0).distance(blue) < 0.01);
}

#[test]
fn two_orders_in_one_clock_do_not_share_the_last_coins() {
    for (coins, left, built) in [(1, 1, 0), (3, 1, 1), (4, 0, 2)] {
        let mut trial = Trial::of(builder(|scene| quiet(scene).set("shop.coins", coins)));
        trial.run(5).press(Key::E).press(Key::ShiftRight).run(5);
        assert_eq!((trial.get(ObjectId::SCENE), trial.sent::<SoundAt>("shop").len()), (Some(&Purse(left)), built));
    }
}

#[test]
fn an_enemy_goes_round_a_barricade_that_is_built_in_its_way() {
    let mut trial = Trial::of(builder(|scene| quiet(scene).object(placed("runner", "runner", [-2.0, 1.0, -14.0]))));
    tap(trial.run(60), &[Key::E]);
    let widest = (0..400).map(|_| (place(trial.run(1), "runner").x + 2.0).abs()).fold(0.0, f64::max);
    assert!(widest > 1.8, "the barricade is 3 m wide, and it went {widest} m aside");
    assert!(["blue", "gold"].iter().any(|&hero| trial.get::<Health>(hero).unwrap().0 < 1.0));
}

#[test]
fn an_enemy_that_is_shut_in_breaks_out() {
    let side = |scene: Scene, (at, [x, z]): (usize, [f64; 2])| {
        let barricade = placed("barricade", &format!("side {at}"), [x, 0.5, z + 12.0]);
        scene.object(barricade.set("geometry.rotation", [0, if x == 0.0 { 0 } else { 90 }, 0]).set("health.points", 12))
    };
    let sides = [[0.0, 1.7], [0.0, -1.7], [1.7, 0.0], [-1.7, 0.0]].into_iter().enumerate();
    let runner = placed("runner", "runner", [0.0, 1.0, 12.0]);
    let mut trial = Trial::of(builder(|scene| sides.fold(quiet(scene), side).object(runner)));
    assert_eq!(trial.run(40).get::<Journey>("runner").unwrap().progress, Progress::NoWay);
    assert_eq!(trial.run(500).get::<Journey>("runner").unwrap().progress, Progress::Arrived);
    let standing = |part: &str| (0..4).filter_map(|at| trial.find(&format!("side {at}{part}"))).count();
    assert_eq!((standing(""), standing("/left"), trial.warnings()), (3, 3, vec![]));
}

#[test]
fn the_menu_saves_a_game_and_loads_it_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let save = serde_json::json!(folder.path().join("arena.save")).to_string();
    let mut trial = Trial::of(builder(|scene| scene).set("save", &save));
    tap(trial.run(900), &[Key::Escape, Key::Down, Key::Enter]);
    assert!(score(&trial).points > 0 && score(&trial).wave > 1, "{:?}", score(&trial));
    let later = |trial: &mut Trial| (trial.run(1200 - trial.clock()).state_hash(), score(trial));
    let first = later(&mut trial);
    tap(trial.run(300), &[Key::Escape, Key::Down, Key::Down, Key::Enter]);
    assert!(trial.clock() < 920 && !shown(&mut trial).contains("Paused"));
    assert_eq!((later(&mut trial), trial.warnings()), (first, vec![]));
}

#[test]
fn the_hud_says_how_a_save_or_a_load_has_ended_for_a_while() {
    let (folder, mut trial) = (tempfile::tempdir().unwrap(), Trial::of(builder(|scene| scene)));
    let (good, bad) = (folder.path().join("arena.save"), folder.path().join("no/arena.save"));
    for (request, words) in [
        (Request::Save(bad.clone()), "Save: Failed"),
        (Request::Save(good.clone()), "Save: Done"),
        (Request::Load(bad), "Load: Failed"),
        (Request::Load(good), "Load: Done"),
    ] {
        trial.host(|host| host.request(request)).unwrap();
        assert!(shown(&mut trial).contains(words), "{words}");
    }
    assert!(!shown(trial.run(200)).contains("Load: Done"));
}

#[test]
fn a_language_and_a_key_that_are_chosen_in_the_options_hold_in_the_next_run() {
    use Key::{Down, Enter, Escape};
    let folder = tempfile::tempdir().unwrap();
    let start = || Trial::of(builder(quiet).options(folder.path().join("options.toml")));
    let mut trial = start();
    tap(trial.run(5), &[Escape, Down, Down, Down, Enter, Enter]);
    assert!(shown(&mut trial).contains("Настройки"));
    tap(&mut trial, &[Down, Down, Down, Down, Down, Down, Enter, Key::B, Escape, Escape]);
    assert_eq!(trial.warnings(), Vec::<String>::new());
    drop(trial);

    let mut trial = start();
    assert!(shown(&mut trial).contains("B: строить"));
    for (key, coins) in [(Key::E, 6), (Key::B, 4)] {
        tap(trial.run(5), &[key]);
        assert_eq!(trial.get(ObjectId::SCENE), Some(&Purse(coins)));
    }
}

#[test]
fn over_a_network_each_machine_has_its_own_hero_picture_and_menu_and_one_game() {
    use purlin::WindowEvent;
    use purlin_interfaces::Viewport;
    use purlin_standard::net::{HostOptions, JoinOptions, Multiplayer, SimulatedNetwork};

    let (network, frame) = (SimulatedNetwork::new(1), Time::from_nanos(16_666_667));
    let machine = |multiplayer: Multiplayer, round_trip, loss| {
        let line = network.line();
        line.set(Time::from_millis(round_trip), Time::ZERO, loss);
        multiplayer.over(&line).attach(builder(|scene| scene).clocks(1500)).build().unwrap()
    };
    let run = |engines: &mut [Engine], frames| {
        for _ in 0..frames {
            network.advance(frame);
            engines.iter_mut().filter(|engine| engine.is_running()).for_each(|engine| engine.frame(frame).unwrap());
        }
    };
    let mut engines = vec![machine(Multiplayer::new().begin(HostOptions::at("127.0.0.1:7000")), 0, 0.0)];
    run(&mut engines, 100);
    for join in [JoinOptions::at("127.0.0.1:7000"), JoinOptions::at("127.0.0.1:7000").spectate()] {
        engines.push(machine(Multiplayer::new().rollback_budget(Time::from_millis(1_000_000)).begin(join), 120, 0.08));
    }
    run(&mut engines, 300);
    let viewports = |engine: &mut Engine| {
        engine
            .host(|host| Viewport::all(host).iter().map(|(it, _)| (it.player, it.size.x)).collect::<Vec<_>>())
            .unwrap()
    };
    assert_eq!(
        engines.iter_mut().map(viewports).collect::<Vec<_>>(),
        [vec![(0, 1.0)], vec![(1, 1.0)], vec![(0, 0.5), (1, 0.5)]]
    );

    // The second seat's keys are nobody's on the host.
    for (at, key) in [(0, Key::Up), (1, Key::S), (2, Key::W), (0, Key::Escape)] {
        engines[at].inject(WindowEvent::Key(key, true));
    }
    let places = |engine: &Engine| ["blue", "gold"].map(|name| engine.get::<Position>(name).unwrap().0.z);
    let before = places(&engines[0]);
    run(&mut engines, 45);
    let after = places(&engines[0]);
    assert!((after[0] - before[0]).abs() < 0.3 && after[1] > before[1] + 1.0, "{before:?} {after:?}");
    assert_eq!([0, 1, 2].map(|at| engines[at].get::<Ui>("menu").is_some()), [true, false, false]);

    let mut rng = purlin::Rng::new(1);
    while engines.iter().any(Engine::is_running) {
        let key = [Key::W, Key::A, Key::S, Key::D, Key::F, Key::E, Key::Space][rng.below(7)];
        engines[1].inject(WindowEvent::Key(key, rng.chance(0.5)));
        engines[0].inject(WindowEvent::Key([Key::W, Key::A, Key::S, Key::D][rng.below(4)], rng.chance(0.5)));
        run(&mut engines, 5);
    }
    let hash = engines[0].state_hash();
    for engine in &mut engines {
        let warnings = engine.warnings();
        assert_eq!((engine.state_hash(), engine.report().net.unwrap().desyncs, warnings), (hash, 0, vec![]));
    }
    assert!(engines[1].report().net.unwrap().rollbacks > 20);
    engines[1].step().unwrap();
    assert_eq!(viewports(&mut engines[1]), [(1, 1.0)], "the last frame is still this player's");
}
