//! A save holds a streamed world as it was then.

use purlin::Tags;
use purlin_interfaces::{NewGame, Teleport};

use crate::persistence::{Land, PLAYER, chest, ground, walk_to};
use crate::support::*;

fn chests() -> Land {
    Land::new(&[("a", 0.0), ("b", 10.0), ("far", 500.0)].map(|(name, x)| chest(name, x)).concat())
}

/// The chests that a walk to both ends finds, and then finds again.
fn found(engine: &mut Engine) -> Vec<&'static str> {
    let [first, second] = [(); 2].map(|()| {
        let at = |x| {
            walk_to(engine, x);
            ["a", "b", "far"].into_iter().filter(|name| engine.find(name).is_some()).collect::<Vec<_>>()
        };
        [0.0, 500.0].into_iter().flat_map(at).collect::<Vec<_>>()
    });
    assert_eq!(first, second);
    first
}

fn remove(engine: &mut Engine, name: &str, x: f64) {
    walk_to(engine, x);
    engine.host(|host| host.remove(ObjectId::named(name))).unwrap();
    run(engine, 1);
}

#[test]
fn save_slots_are_independent_and_a_plain_start_goes_on_from_the_last_that_was_played() {
    let land = chests();
    let mut engine = land.game().build().unwrap();
    remove(&mut engine, "a", 0.0);
    engine.request(Request::Save(land.path("first"))).unwrap();
    remove(&mut engine, "far", 500.0);
    remove(&mut engine, "b", 0.0);
    engine.request(Request::Save(land.path("second"))).unwrap();

    std::fs::write(land.path("rubbish"), "no save").unwrap();
    assert!(engine.request(Request::Load(land.path("rubbish"))).is_err());
    assert_eq!(found(&mut engine), [""; 0]);
    for (slot, expected) in [("first", &["b", "far"][..]), ("second", &[]), ("first", &["b", "far"])] {
        engine.request(Request::Load(land.path(slot))).unwrap();
        assert_eq!(found(&mut engine), expected, "{slot}");
    }
    engine.finish().unwrap();
    assert_eq!(found(&mut land.game().build().unwrap()), ["b", "far"]);
    std::fs::remove_file(land.path("changes")).unwrap();
    assert_eq!(found(&mut land.game().load(land.path("second")).build().unwrap()), [""; 0]);
}

#[test]
fn a_new_game_begins_from_the_baked_world_once_and_keeps_the_old_one_aside() {
    let land = chests();
    let mut engine = land.game().build().unwrap();
    remove(&mut engine, "a", 0.0);
    engine.finish().unwrap();
    let old = std::fs::read(land.path("changes")).unwrap();

    let mut engine = land.game().set("streamer.new_game", "true").build().unwrap();
    assert_eq!(found(&mut engine), ["a", "b", "far"]);
    assert_eq!(std::fs::read(land.path("changes.old")).unwrap(), old);
    remove(&mut engine, "b", 0.0);
    for request in [Request::Restart, Request::Next("main".into())] {
        engine.request(request).unwrap();
        assert_eq!(found(&mut engine), ["a", "far"]);
    }
    for order in [NewGame::default(), NewGame::in_scene("main")] {
        remove(&mut engine, "far", 500.0);
        engine.host(|host| host.send(ObjectId::SCENE, order)).unwrap();
        run(&mut engine, 1);
        assert_eq!((engine.clock(), found(&mut engine)), (1, vec!["a", "b", "far"]));
    }
    engine.finish().unwrap();
    assert_eq!(found(&mut land.game().build().unwrap()), ["a", "b", "far"]);
}

#[test]
fn a_run_that_is_cut_at_any_clock_goes_on_as_the_uncut_one() {
    const CLOCKS: u64 = 150;
    let crates = (0..12)
        .map(|at| chest(&format!("crate {at}"), 25.0 * f64::from(at)).replace("0, 0]", "0.5, 5]") + "physics = {}\n");
    let land = Land::new(&(ground() + &crates.collect::<String>()));
    let ball = PLAYER.replace("[0, 2, 0]", "[0, 0.5, 0]")
        + "physics = { shape = 'ball', velocity = [90, 0, 0], friction = 0, friction_rule = 'min' }\n";
    let game = || land.game_in(purlin_standard::registry(), &ball).threads(1);
    let play = |engine: &mut Engine| {
        let id = |at: u64| ObjectId::named(&format!("crate {at}"));
        let acted = match engine.clock() {
            clock @ (20 | 70) => engine.host(|host| host.remove(id(clock / 20 + 1))),
            30 => engine.host(|host| host.clear::<Tags>(id(1))),
            35 => engine.host(|host| {
                _ = host.create(
                    ObjectDef::new()
                        .with("physics")
                        .set("geometry.position", [30, 2, -5])
                        .set("streamer.persist", true),
                )
            }),
            110 => engine.host(|host| host.send(ObjectId::named("player"), Teleport::to([20.0, 0.5, 0.0].into()))),
            _ => Ok(()),
        };
        acted.unwrap();
        run(engine, 1);
        engine.state_hash()
    };
    let mut engine = game().build().unwrap();
    let uncut: Vec<u64> = (0..CLOCKS)
        .map(|clock| {
            engine.request(Request::Save(land.path(&format!("{clock}.save")))).unwrap();
            play(&mut engine)
        })
        .collect();
    assert!((position(&engine, "player").y - 0.5).abs() < 0.01 && engine.get::<Tags>("crate 1").is_none());
    for cut in 0..CLOCKS {
        engine.request(Request::Load(land.path(&format!("{cut}.save")))).unwrap();
        for clock in cut..CLOCKS {
            assert_eq!(play(&mut engine), uncut[clock as usize], "cut at {cut}, at clock {clock}");
        }
    }
    assert_eq!(engine.warnings(), [""; 0]);
}
