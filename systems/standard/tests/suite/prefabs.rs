//! Prefabs with children.

use purlin::{Children, Trial};
use purlin_interfaces::{Goal, Parent, Position};

use crate::support::*;

const PREFABS: &str = "
    [prefabs.lamp]
    geometry.position = [0, 1, 0]
    children.bulb = { geometry.position = [0, 0.5, 0], values.navigation_goal.object = '../..' }
    [prefabs.cart]
    geometry = { rotation = [0, 90, 0] }
    children.front = { prefab = 'lamp', geometry.position = [0, 1, -2] }
    children.back = { prefab = 'lamp', children.bulb.geometry.position = [0, 3, 0], values.navigation_goal.object = 'front/bulb' }
    children.load = { attached = false, geometry.position = [1, 0, 0] }
";

fn trial(objects: &str) -> Trial {
    Trial::of(engine(&format!("{PREFABS}{objects}")))
}

#[track_caller]
fn assert_in_place(trial: &mut Trial, cart: ObjectId, x: f64) {
    let paths = ["front", "front/bulb", "back", "back/bulb", "load"];
    let [front, bulb, back, other_bulb, load] =
        trial.host(|host| paths.map(|path| host.child(cart, path).unwrap())).unwrap();
    for (id, place) in [(bulb, [x - 2.0, 1.5, 0.0]), (other_bulb, [x, 4.0, 0.0]), (load, [x, 0.0, -1.0])] {
        assert_near(trial.get::<Position>(id).unwrap().0, place, 1e-5);
    }
    assert_eq!([front, bulb, load].map(|id| trial.get(id).copied()), [Some(Parent(cart)), Some(Parent(front)), None]);
    assert_eq!([bulb, back].map(|id| *trial.get::<Goal>(id).unwrap()), [cart, bulb].map(Goal::Object));
    assert_eq!(trial.get::<Children>(cart).unwrap().0.len(), 3);
    assert_eq!(trial.host(|host| host.child(cart, "front/blub")).unwrap(), None);
}

#[test]
fn a_family_in_a_scene_is_in_place_before_the_first_clock_and_its_members_have_names() {
    let mut trial = trial("[[objects]]\nname = 'cart'\nprefab = 'cart'\ncount = 2\ngeometry.position = [7, 0, 0]");
    for cart in ["cart-0", "cart-1"] {
        assert_in_place(&mut trial, cart.into(), 7.0);
        assert_in_place(trial.run(2), cart.into(), 7.0);
    }
    assert_eq!((trial.object_count(), trial.warnings()), (12, vec![]));
    assert_near(position(&trial, "cart-1/front/bulb"), [5.0, 1.5, 0.0], 1e-5);
}

struct Depot;

impl System for Depot {
    const NAME: &str = "depot";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Position>().reads::<Children>().reads::<Parent>().reads::<Goal>();
        Ok(Self)
    }

    /// Makes a cart in each way by turns, and removes some. Nobody must ever see a part of one, or one out of place.
    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let roots = task.iter::<&Children>().filter(|(id, _)| task.get::<Parent>(*id).is_none());
        let carts: Vec<_> = roots.map(|(id, _)| id).collect();
        assert_eq!(task.iter::<&Position>().count(), 6 * carts.len());
        for &cart in &carts {
            let [root, bulb] =
                [cart, task.child(cart, "back/bulb").unwrap()].map(|id| task.get::<Position>(id).unwrap().0);
            assert_near(bulb - root, [0.0, 4.0, 0.0], 1e-5);
            if task.rng().chance(0.1) {
                task.remove(cart);
            }
        }
        let (place, cart) = (DVec3::X * task.clock() as f64, ObjectDef::from_prefab("cart"));
        match task.clock() % 4 {
            0 => _ = task.create(cart.set("geometry.position", place)),
            1 => _ = task.create_from("cart", Position(place)),
            2 => task.create_many(cart, [place, -place].map(Position)),
            _ => _ = task.create_as(&task.clock().to_string(), cart.set("geometry.position", place)),
        }
        Ok(())
    }
}

#[test]
fn a_family_that_is_made_in_any_way_comes_whole_and_in_place_and_goes_in_one_clock() {
    let scene = format!("[systems.depot]\n{PREFABS}");
    let describe = || engine_for(purlin_standard::registry().system::<Depot>(), &scene).clocks(80);
    assert!(describe().run().unwrap().object_count >= 30);
    assert_exact(describe);
}

#[test]
fn a_family_from_the_host_takes_overrides_and_replays() {
    let folder = tempfile::tempdir().unwrap();
    let recording = folder.path().join("run");
    let mut engine = engine(PREFABS).record(&recording).build().unwrap();
    let flag = ObjectDef::new().set("geometry.position", [0, 9, 0]);
    let cart = ObjectDef::from_prefab("cart").name("own").remove("children.load").child("flag", flag);
    engine.host(|host| host.create(cart.set("children.front.geometry.position", [0, 5, 0]))).unwrap();
    run(&mut engine, 3);
    assert_near(position(&engine, "own/front/bulb"), [0.0, 5.5, 0.0], 1e-5);
    assert_near(position(&engine, "own/flag"), [0.0, 9.0, 0.0], 1e-5);
    assert_eq!(engine.find("own/load"), None);
    let hash = engine.finish().unwrap().state_hash;
    assert_eq!(crate::support::engine(PREFABS).replay(&recording).run().unwrap().state_hash, hash);
}

#[test]
fn a_child_that_is_let_go_outlives_its_family() {
    let mut trial = trial("[[objects]]\nname = 'cart'\nprefab = 'cart'");
    trial.run(1).host(|host| host.clear::<Parent>("cart/front".into())).unwrap();
    trial.run(2).host(|host| host.remove("cart".into())).unwrap();
    assert_eq!(trial.run(2).object_count(), 2);
    assert_near(position(&trial, "cart/front/bulb"), [-2.0, 1.5, 0.0], 1e-5);
}

#[test]
fn bodies_of_one_family_are_joined_to_each_other_and_not_to_another_instances() {
    let scene = "
        [prefabs.swing.children]
        bar = { attached = false, physics = { body = 'fixed', size = [0.2, 0.2, 0.2] } }
        seat = { attached = false, geometry.position = [2, 0, 0], physics = { size = [0.2, 0.2, 0.2], joints = [{ kind = 'ball', to = 'bar', anchor = [-2, 0, 0] }] } }
    ";
    let mut trial = Trial::of(engine(scene));
    let make = |z| ObjectDef::from_prefab("swing").name(&format!("at {z}")).set("geometry.position", [0, 5, z]);
    trial.host(|host| [0, 10].map(|z| host.create(make(z)))).unwrap();
    for z in [0, 10] {
        let [bar, seat] = ["bar", "seat"].map(|part| position(trial.run(10), &format!("at {z}/{part}")));
        assert!((bar.distance(seat) - 2.0).abs() < 0.05 && seat.y < 4.9 && seat.z == f64::from(z), "{seat}");
    }
    assert_eq!(trial.warnings(), [""; 0]);
}

#[test]
fn a_fault_in_a_family_names_its_child() {
    for (scene, words) in [
        ("prefabs.a.children.b.prefab = 'a'", &["`a` is among its own descendants"][..]),
        ("prefabs.a.children.b.geometry.positon = [0, 0, 0]", &["positon", "test.toml:1"]),
        ("[[objects]]\nchildren.b.geometry.parent = '../c'", &["child `b`", "no member `../c`"]),
        ("[[objects]]\nchildren.b.prefab = 'none'", &["child `b`", "`none`"]),
        ("[[objects]]\nchildren = 3", &["`children` must be a table or a list"]),
        ("[[objects]]\nchildren = [{ name = 'b' }, { name = 'b' }]", &["both called `b`"]),
        ("[[objects]]\nchildren.'b/c' = {}", &["cannot be called `b/c`"]),
    ] {
        assert_says(engine(scene).check().unwrap_err(), words);
    }
}

#[test]
fn the_limit_of_objects_counts_every_member() {
    let scene = format!("{PREFABS}[[objects]]\nprefab = 'cart'\ncount = 20_000_000");
    assert_says(engine(&scene).check().unwrap_err(), &["at most 67108864 objects", "120000000"]);
}
