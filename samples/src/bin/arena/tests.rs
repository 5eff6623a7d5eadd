//! The game, played by hand.

use purlin::prelude::*;
use purlin::{Key, Trial};
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Overlay, Teleport};

use crate::health::{Damage, Health};
use crate::referee::Score;

fn game(scene: impl FnOnce(Scene) -> Scene) -> Trial {
    Trial::of(Engine::builder(crate::registry()).scene(scene(samples::scene("arena.toml"))).without("graphics"))
}

fn score(trial: &Trial) -> Score {
    *trial.get(ObjectId::SCENE).unwrap()
}

fn tap(trial: &mut Trial, keys: &[Key]) {
    keys.iter().for_each(|&key| _ = trial.press(key).run(1).release(key).run(2));
}

#[test]
fn enemies_chase_and_hit_a_hero_who_does_nothing_until_the_game_is_over() {
    let mut trial = game(|scene| scene.set("autopilot", false));
    trial.run(2400);
    assert!(trial.sent::<Damage>("enemy").iter().all(|(to, _)| *to == "hero".into()));
    assert_eq!(
        (score(&trial).is_over, score(&trial).points, trial.find("hero"), trial.warnings()),
        (true, 0, None, vec![])
    );
}

#[test]
fn a_bolt_hits_what_is_ahead_and_a_potion_heals() {
    let target = ObjectDef::from_prefab("brute").name("target").set("geometry.position", [0, 1, -6]);
    let potion = ObjectDef::from_prefab("potion").name("potion").set("geometry.position", [0.0, 0.6, 3.0]);
    let mut trial = game(|scene| scene.set("autopilot", false).object(target).object(potion));
    trial.run(5).send("hero", Damage(30.0)).send("hero", Damage(20.0)).press(Key::F).release(Key::F).run(30);
    assert_eq!(trial.sent("bolt"), [("target".into(), Damage(10.0))]);
    assert_eq!(trial.get("hero"), Some(&Health(0.5)));
    trial.send("hero", Teleport::to(DVec3::new(0.0, 1.0, 3.0))).run(10);
    assert_eq!((trial.get("hero"), trial.find("potion")), (Some(&Health(0.75)), None));
}

#[test]
fn the_menu_saves_a_game_and_loads_it_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let save = serde_json::json!(folder.path().join("arena.save")).to_string();
    let mut trial = Trial::of(
        Engine::builder(crate::registry()).scene(samples::scene("arena.toml")).without("graphics").set("save", &save),
    );
    trial.run(900);
    tap(&mut trial, &[Key::Escape, Key::Down, Key::Enter]);
    let saved = (trial.clock(), trial.state_hash(), score(&trial));
    assert!(saved.2.points > 0 && saved.2.wave > 1, "{saved:?}");
    trial.run(600);
    assert_ne!(score(&trial), saved.2);
    tap(&mut trial, &[Key::Escape, Key::Down, Key::Down, Key::Enter]);
    assert_eq!(((trial.clock(), trial.state_hash(), score(&trial)), trial.warnings()), (saved, vec![]));
}

#[test]
fn the_hud_says_how_a_save_or_a_load_has_ended_for_a_while() {
    let (folder, mut trial) = (tempfile::tempdir().unwrap(), game(|scene| scene));
    let shown = |trial: &mut Trial| {
        trial.run(2).host(|host| format!("{:?}", host.iter::<&Overlay>().collect::<Vec<_>>())).unwrap()
    };
    let (good, bad) = (folder.path().join("arena.save"), folder.path().join("no/arena.save"));
    for (request, words) in [
        (Request::Save(bad.clone()), "Save failed"),
        (Request::Save(good.clone()), "Saved"),
        (Request::Load(bad), "Load failed"),
        (Request::Load(good), "Loaded"),
    ] {
        trial.host(|host| host.request(request)).unwrap();
        assert!(shown(&mut trial).contains(words), "{words}");
    }
    assert!(!shown(trial.run(200)).contains("Loaded"));
}
