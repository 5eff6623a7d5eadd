//! An object that comes back into a streamed world is the one that left.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use purlin::{EngineBuilder, Mode, PlainValues, Rng, Tags};
use purlin_interfaces::glam::Quat;
use purlin_interfaces::{
    Force, Impulse, Join, Joint, JointKind, Motor, Orientation, Parent, Position, SetMotor, Teleport, Unjoin,
};
use purlin_streamer::{Bake, Layout};

use crate::support::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mood {
    Idle,
    Guard(u32),
    Flee(u32),
    Patrol { stops: Vec<u8> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chest {
    pub item: Option<String>,
    pub slots: BTreeMap<u32, String>,
    pub labels: BTreeMap<String, i64>,
    pub mood: Mood,
}

impl Value for Chest {
    const NAME: &str = "chest";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Friend(ObjectId);

impl Value for Friend {
    const NAME: &str = "friend";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Wear(u32);

impl Value for Wear {
    const NAME: &str = "wear";
}

#[derive(Clone, Serialize, Deserialize)]
struct Knock(u32);

impl Event for Knock {
    const NAME: &str = "knock";
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Tally {
    first: u32,
    knocks: Vec<u32>,
}

/// Keeps the knocks on each of its objects. As many systems do, it sets an object up in `added`.
struct Tallies;

impl System for Tallies {
    const NAME: &str = "tally";
    type Object = Tally;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Knock>().posts::<Wear>();
        Ok(Self)
    }

    fn added(&mut self, id: ObjectId, tally: &mut Tally, task: &mut Task<Self>) -> Result<()> {
        tally.knocks = vec![tally.first];
        task.post(id, Wear(tally.first));
        Ok(())
    }

    /// Its value follows from all of its own data, so comparing the one compares the other.
    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        for (id, knock) in task.events::<Knock>() {
            if let Some(tally) = task.object_mut(id) {
                tally.knocks.push(knock.0);
                let wear = tally.knocks.iter().fold(0_u32, |sum, knock| sum.wrapping_mul(31).wrapping_add(*knock));
                task.post(id, Wear(wear));
            }
        }
        Ok(())
    }
}

fn registry() -> Registry {
    purlin_standard::registry().system::<Tallies>().value::<Chest>().value::<Friend>()
}

pub const PLAYER: &str = "[[objects]]\nname = 'player'\ngeometry.position = [0, 2, 0]\n";

/// A baked world, and a game in it.
pub struct Land(tempfile::TempDir);

impl Land {
    pub fn new(objects: &str) -> Self {
        let land = Self(tempfile::tempdir().unwrap());
        land.bake(objects);
        land
    }

    pub fn bake(&self, objects: &str) {
        std::fs::write(self.path("world.toml"), objects).unwrap();
        let mut bake = Bake::new("land", Layout::default()).unwrap();
        bake.scene(&registry(), &self.path("world.toml"), &[]).unwrap();
        bake.write(&self.path("baked"), |_| ()).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn game_in(&self, registry: Registry, more: &str) -> EngineBuilder {
        let own = "[systems.streamer]\nworld = 'baked'\nsave = 'changes'\ncache_dir = 'cache'\nfocus = 'player'\nwait = true\n";
        std::fs::write(self.path("game.toml"), format!("{own}{more}")).unwrap();
        engine_for(registry, "").scene(Scene::file(self.path("game.toml")))
    }

    pub fn game(&self) -> EngineBuilder {
        self.game_in(registry(), PLAYER)
    }
}

pub fn walk_to(engine: &mut Engine, x: f64) {
    engine.host(|host| host.post(ObjectId::named("player"), Position(DVec3::new(x, 2.0, 0.0)))).unwrap();
    run(engine, 6);
}

fn warnings_of(builder: EngineBuilder) -> Vec<String> {
    let mut engine = builder.build().unwrap();
    run(&mut engine, 3);
    engine.warnings()
}

fn away_and_back(engine: &mut Engine, x: f64) {
    walk_to(engine, 5000.0);
    step_until(engine, |engine| engine.object_count() == 1);
    walk_to(engine, x);
}

pub fn chest(name: &str, x: f64) -> String {
    format!(
        "[[objects]]\nname = '{name}'\ngeometry.position = [{x}, 0, 0]\ntags = ['wood']\nvalues.apples = 5\n\
         values.chest = {{ item = 'sword', slots = {{ 1 = 'key' }}, labels = {{ a = 1, b = 2 }}, mood = {{ Guard = 1 }} }}\n"
    )
}

fn random_chest(rng: &mut Rng) -> Chest {
    let mut number = |below: u32| rng.range(0.0..below as f32) as u32;
    let moods = [Mood::Idle, Mood::Guard(number(9)), Mood::Flee(number(9)), Mood::Patrol { stops: vec![7; 2] }];
    Chest {
        item: (number(2) == 0).then(|| "axe".into()),
        slots: (0..number(3)).map(|slot| (slot * 70_000, "coin".into())).collect(),
        labels: (0..number(2)).map(|_| ("b".into(), -1 << 60)).collect(),
        mood: moods[number(4) as usize].clone(),
    }
}

/// All that can be told of an object from outside, with others by their names.
fn describe(engine: &mut Engine, name: &str, names: &[String]) -> Option<String> {
    let id = engine.find(name)?;
    let name_of = |other: ObjectId| names.iter().find(|name| engine.find(name) == Some(other));
    let (friend, parent) = (engine.get::<Friend>(id), engine.get::<Parent>(id));
    let others = (friend.and_then(|friend| name_of(friend.0)), parent.and_then(|parent| name_of(parent.0)));
    let apples = engine.get::<PlainValues>(id).and_then(|values| values.get::<u32>("apples"));
    let own = (engine.get::<Chest>(id), engine.get::<Wear>(id), engine.get::<Tags>(id), engine.get::<Position>(id));
    Some(format!("{own:?} {apples:?} {others:?}"))
}

/// Does one thing to an object that both engines have.
fn act(engines: [&mut Engine; 2], [name, other]: [&str; 2], made: &str, x: f64, rng: &mut Rng) {
    let (kind, number, chest) = (rng.range(0.0..13.0) as u32, rng.range(0.0..99.0) as u32, random_chest(rng));
    let place = DVec3::new(x + f64::from(rng.range(-60.0..60.0)), 0.0, 3.0);
    for engine in engines {
        let (id, other) = (engine.find(name).unwrap(), engine.find(other).unwrap());
        let acted = engine.host(|host| match kind {
            0 | 1 => host.post(id, chest.clone()),
            2 => host.clear::<Chest>(id),
            3 | 4 => host.send(id, Knock(number)),
            5 => host.extend(id, ObjectDef::new().set("tally.first", number)),
            6 => host.unextend(id, "tally"),
            7 if number < 30 => host.remove(id),
            7 => host.clear::<Tags>(id),
            8 => host.post(id, Friend(other)),
            9 if host.get::<Parent>(id).is_none() => host.send(id, Teleport::to(place)),
            10 => {
                let child = ObjectDef::named(made).set("geometry.parent", id).set("geometry.position", [0, 1, 0]);
                host.create(child.set("streamer.persist", true).value(chest.clone()));
            }
            _ => {
                let item = ObjectDef::named(made).set("geometry.position", place).set("tally.first", number);
                let item = host.create(item.set("streamer.persist", true).value(Friend(id)));
                host.post(id, Friend(item));
            }
        });
        acted.unwrap();
    }
}

#[test]
fn whatever_is_done_to_streamed_objects_they_end_as_in_a_twin_where_nothing_unloads() {
    const LENGTH: f64 = 900.0;
    let mut compared = 0;
    for seed in 0..12 {
        let mut names: Vec<String> = (0..30).map(|number| format!("chest {number}")).collect();
        let objects = names.iter().zip(0..).map(|(name, at)| chest(name, f64::from(at) * 30.0) + "tally.first = 3\n");
        let (objects, mut rng) = (objects.collect::<String>(), Rng::new(seed));
        // A slow system has tasks in flight, and events waiting, as objects fall due to leave.
        let own =
            format!("[systems.tally]\n{}{PLAYER}", ["", "every = 3\n", "every = 4\nlag = 3\n"][seed as usize % 3]);
        let (land, mode) = (Land::new(&objects), [Mode::LockStep, Mode::FreeStep][seed as usize % 2]);
        let game =
            || land.game_in(registry(), &own).mode(mode).set("streamer.wait", ["true", "false"][seed as usize / 6]);
        let mut engine = game().build().unwrap();
        let mut twin = engine_for(registry(), &format!("[systems.streamer]\n{own}{objects}")).build().unwrap();

        let mut x = 0.0;
        for round in 0..250 {
            let present: Vec<String> = names.iter().filter(|name| engine.find(name).is_some()).cloned().collect();
            // One of each pair may be acted on in the very clock that would take it away.
            if let Some(last) = present.len().checked_sub(1) {
                let pair = [(); 2].map(|()| &*present[(rng.range(0.0..present.len() as f32) as usize).min(last)]);
                if pair.iter().all(|name| twin.find(name).is_some()) {
                    names.push(format!("made {round}"));
                    act([&mut engine, &mut twin], pair, &names[names.len() - 1], x, &mut rng);
                }
            }
            x = if rng.chance(0.1) { rng.range(0.0..LENGTH as f32).into() } else { (x + 9.0) % LENGTH };
            engine.host(|host| host.post(ObjectId::named("player"), Position(DVec3::new(x, 2.0, 0.0)))).unwrap();
            // A system's slow turn may come between two acts in one engine and not in the other.
            let clocks = if seed % 3 == 0 { 1 } else { 9 };
            run(&mut engine, clocks);
            run(&mut twin, clocks);
            if rng.chance(0.04) {
                run(&mut engine, 9);
                run(&mut twin, 9);
                match round % 4 {
                    0 => engine.request(Request::Restart).unwrap(),
                    1 => engine.request(Request::Next("main".into())).unwrap(),
                    2 => {
                        engine.request(Request::Save(land.path("save"))).unwrap();
                        engine.request(Request::Load(land.path("save"))).unwrap();
                    }
                    _ => {
                        assert_eq!(engine.warnings(), [""; 0]);
                        engine.finish().unwrap();
                        engine = game().build().unwrap();
                    }
                }
            }
        }

        // With everything in range at once, the two hold the same.
        engine.host(|host| (host.set("streamer.object_range", 5000), host.set("streamer.wait", true))).unwrap();
        for _ in 0..2 {
            for engine in [&mut engine, &mut twin] {
                run(engine, 20);
            }
            for name in &names {
                let expected = describe(&mut twin, name, &names);
                assert_eq!(describe(&mut engine, name, &names), expected, "seed {seed}, `{name}`");
                compared += usize::from(expected.is_some());
            }
            for engine in [&mut engine, &mut twin] {
                let ids: Vec<_> = names.iter().filter_map(|name| engine.find(name)).collect();
                engine.host(|host| ids.into_iter().for_each(|id| host.send(id, Knock(1)))).unwrap();
            }
        }
        assert_eq!((engine.object_count(), engine.warnings()), (twin.object_count(), vec![]));
    }
    assert!(compared > 1000, "{compared}");
}

#[test]
fn objects_that_are_removed_however_shortly_before_the_scene_ends_stay_removed() {
    for (count, clocks) in [(1, 1), (13, 2), (500, 1), (500, 29)] {
        let land =
            Land::new(&(0..count).map(|at| chest(&format!("chest {at}"), 0.1 * f64::from(at))).collect::<String>());
        for ending in [Some(Request::Next("main".into())), Some(Request::Restart), None] {
            let mut engine = land.game().set("streamer.new_game", "true").build().unwrap();
            run(&mut engine, 2);
            assert_eq!(engine.object_count(), 1 + count as usize);
            engine.host(|host| (0..count).for_each(|at| host.remove(ObjectId::named(&format!("chest {at}"))))).unwrap();
            run(&mut engine, clocks);
            match ending {
                Some(request) => engine.request(request).unwrap(),
                None => engine = (drop(engine), land.game().build().unwrap()).1,
            }
            run(&mut engine, 3);
            assert_eq!(engine.object_count(), 1);
        }
    }
}

#[test]
fn a_stored_value_that_no_longer_reads_costs_that_value_and_a_warning() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Later {
        wear: Vec<String>,
    }
    impl Value for Later {
        const NAME: &str = "friend";
    }
    let (land, id) = (Land::new(&chest("chest", 0.0)), ObjectId::named("chest"));
    let (mut engine, changed) = (land.game().build().unwrap(), random_chest(&mut Rng::new(1)));
    engine.host(|host| (host.post(id, Friend(id)), host.post(id, changed.clone()))).unwrap();
    run(&mut engine, 2);
    engine.finish().unwrap();

    // A game that does not know the type passes the value on.
    let unaware = || land.game_in(purlin_standard::registry().value::<Chest>(), PLAYER);
    assert_eq!(warnings_of(unaware()), [""; 0]);
    let mut engine =
        land.game_in(purlin_standard::registry().value::<Chest>().value::<Later>(), PLAYER).build().unwrap();
    run(&mut engine, 2);
    assert!(engine.get::<Later>(id).is_none() && engine.get(id) == Some(&changed));
    assert_eq!(engine.warnings().len(), 1);
    assert_says(&engine.warnings()[0], &["object `chest` comes back without its stored `friend`"]);
}

#[test]
fn a_first_version_file_that_ended_every_start_now_opens() {
    let land = Land::new(&(chest("fled", 0.0) + &chest("odd", 1.0) + &chest("gone", 2.0)));
    let record = |values: Option<serde_json::Value>| {
        #[derive(Serialize)]
        struct Record {
            home: [f64; 3],
            place: [f64; 3],
            values: Option<serde_bytes::ByteBuf>,
        }
        Record { home: [0.0; 3], place: [0.0; 3], values: values.map(|it| rmp_serde::to_vec(&it).unwrap().into()) }
    };
    let fled =
        serde_json::json!({ "chest": { "slots": {}, "labels": { "a": 7 }, "mood": { "Flee": 2 } }, "apples": 1 });
    let odd = serde_json::json!({ "chest": { "mood": "Asleep" }, "apples": 2 });
    let table = BTreeMap::from([("fled", record(Some(fled))), ("odd", record(Some(odd))), ("gone", record(None))]);
    let body = rmp_serde::to_vec_named(&table).unwrap();
    let head = [&b"PURLINWC"[..], &1_u32.to_le_bytes(), &xxhash_rust::xxh3::xxh3_64(&body).to_le_bytes()].concat();
    std::fs::write(land.path("changes"), [head, body].concat()).unwrap();

    for warnings in [1, 0] {
        let mut engine = land.game().build().unwrap();
        run(&mut engine, 2);
        away_and_back(&mut engine, 0.0);
        let labels = [("a".into(), 7)].into();
        assert_eq!(engine.get("fled"), Some(&Chest { item: None, slots: [].into(), labels, mood: Mood::Flee(2) }));
        assert_eq!(engine.get::<Chest>("odd").unwrap().mood, Mood::Guard(1));
        assert_eq!(engine.get::<PlainValues>("odd").unwrap().get("apples"), Some(2));
        assert_eq!((engine.find("gone"), engine.warnings().len()), (None, warnings), "{:?}", engine.warnings());
    }
}

#[test]
fn what_the_player_left_alone_follows_a_new_bake() {
    let (land, id) = (Land::new(&chest("chest", 0.0)), ObjectId::named("chest"));
    let mut engine = land.game().build().unwrap();
    engine.host(|host| host.clear::<Tags>(id)).unwrap();
    run(&mut engine, 2);
    engine.finish().unwrap();
    land.bake(&chest("chest", 300.0).replace("sword", "bow"));
    let mut engine = land.game().build().unwrap();
    walk_to(&mut engine, 300.0);
    assert_eq!((engine.get::<Tags>(id), engine.get::<Chest>(id).unwrap().item.as_deref()), (None, Some("bow")));
}

#[test]
fn what_the_player_carries_is_in_hand_at_the_next_start_and_what_is_made_anew_in_a_baked_place_persists() {
    let land = Land::new(&(chest("sword", 500.0) + &chest("guard", 510.0)));
    let mut engine = land.game().build().unwrap();
    walk_to(&mut engine, 500.0);
    let held = ObjectDef::new().set("geometry.parent", ObjectId::named("player"));
    engine.host(|host| (host.extend("sword".into(), held), host.remove("guard".into()))).unwrap();
    run(&mut engine, 2);
    let again = ObjectDef::named("guard").set("geometry.position", [490, 0, 0]).set("streamer.persist", true);
    engine.host(|host| host.create_as("guard", again)).unwrap();
    run(&mut engine, 2);
    walk_to(&mut engine, 2000.0);
    assert_eq!(engine.find("guard"), None);
    engine.request(Request::Restart).unwrap();
    run(&mut engine, 3);
    assert_eq!(position(&engine, "sword"), position(&engine, "player"));
    walk_to(&mut engine, 500.0);
    assert_eq!((position(&engine, "guard").x, engine.get::<Chest>("guard"), engine.warnings()), (490.0, None, vec![]));
}

#[test]
fn a_family_that_persists_comes_back_whole_and_finds_its_children_at_the_next_start() {
    let land = Land::new(&chest("chest", 0.0));
    let mut engine = land.game().build().unwrap();
    let gun = ObjectDef::new().set("geometry.position", [0, 1, 0]).child("muzzle", ObjectDef::new());
    let tower = ObjectDef::named("tower").set("geometry.position", [7, 0, 0]).child("gun", gun);
    engine.host(|host| host.create(tower.set("streamer.persist", true))).unwrap();
    for restarts in [false, true] {
        run(&mut engine, 2);
        walk_to(&mut engine, 2000.0);
        assert_eq!(engine.find("tower/gun"), None);
        if restarts {
            engine.request(Request::Restart).unwrap();
            run(&mut engine, 3);
        }
        walk_to(&mut engine, 0.0);
        let muzzle = engine.host(|host| host.child(host.find("tower")?, "gun/muzzle")).unwrap();
        assert_eq!((muzzle, engine.warnings()), (engine.find("tower/gun/muzzle"), vec![]));
        assert_near(position(&engine, "tower/gun/muzzle"), [7.0, 1.0, 0.0], 1e-6);
    }
}

#[test]
fn a_look_with_an_offset_is_baked_as_scenery() {
    let pack = |x: f64, keys: &str| {
        let land = Land::new(&format!("[[objects]]\ngeometry.position = [{x}, 0, 0]\ngraphics = {{ {keys} }}\n"));
        let mut engine = land.game().build().unwrap();
        run(&mut engine, 3);
        (engine.object_count(), engine.warnings())
    };
    assert_eq!(pack(0.0, "offset = [3, 0, 0], rotation = [0, 30, 0]"), pack(3.0, ""));
}

#[test]
fn a_family_with_no_name_is_known_again_after_a_bake_with_more_objects() {
    let family = |x| format!("[[objects]]\ngeometry.position = [{x}, 0, 0]\nchildren.flag.tags = ['flag']\n");
    let flags = |engine: &mut Engine| {
        let flags = |host: &mut Task<purlin::Host>| {
            let all = host.iter::<(&Parent, &purlin_interfaces::Position)>();
            all.map(|(_, (parent, position))| (parent.0, position.0.x)).collect::<Vec<_>>()
        };
        walk_to(engine, 1.0);
        engine.host(flags).unwrap()
    };
    let land = Land::new(&(family(5) + &family(9)));
    let mut engine = land.game().build().unwrap();
    let (far, _) = flags(&mut engine).into_iter().find(|(_, x)| *x == 9.0).unwrap();
    engine.host(|host| host.remove(far)).unwrap();
    run(&mut engine, 2);
    engine.finish().unwrap();
    land.bake(&(chest("chest", 0.0) + &family(5) + &family(9)));
    assert!(flags(&mut land.game().build().unwrap()).into_iter().map(|(_, x)| x).eq([5.0]));
}

#[test]
fn a_scene_under_another_of_the_same_world_goes_on_from_what_was_done_in_that() {
    let land = Land::new(&(chest("kept", 0.0) + &chest("taken", 5.0)));
    let mut engine = land.game().build().unwrap();
    engine.host(|host| host.create(ObjectDef::named("tent").with("geometry").set("streamer.persist", true))).unwrap();
    for is_saved in [false, true] {
        run(&mut engine, 3);
        engine.request(Request::Cover("main".into())).unwrap();
        run(&mut engine, 3);
        engine.host(|host| host.remove("taken".into())).unwrap();
        run(&mut engine, 1);
        for request in [Request::Save, Request::Load].into_iter().filter(|_| is_saved) {
            engine.request(request(land.path("save"))).unwrap();
        }
        engine.request(Request::Back).unwrap();
        run(&mut engine, 3);
        let found = ["kept", "tent", "taken"].map(|name| engine.find(name).is_some());
        assert_eq!((found, engine.object_count(), engine.warnings()), ([true, true, false], 3, vec![]));
    }
}

#[test]
fn an_object_that_cannot_persist_says_so() {
    let asks = "[[objects]]\nname = 'tent'\ngeometry = {}\nstreamer.persist = true\n";
    let warnings = warnings_of(Land::new(&chest("chest", 0.0)).game_in(registry(), &format!("{PLAYER}{asks}")));
    assert_says(warnings.join("\n"), &["`tent`", "each start makes it anew", "game.toml:"]);
    assert_says(warnings_of(engine(asks)).join("\n"), &["no `streamer.world`"]);
}

/// Ground from 0 to 1,000 m along X, in tiles.
pub fn ground() -> String {
    (0..50).fold(String::new(), |mut text, tile| {
        let body = "physics = { body = 'fixed', size = [20, 1, 20], friction = 0.6 }";
        writeln!(text, "[[objects]]\nname = 'ground {tile}'\ngeometry.position = [{}, -0.5, 0]\n{body}", tile * 20)
            .unwrap();
        text
    })
}

fn body(name: &str, place: [f64; 3], physics: &str) -> String {
    format!("[[objects]]\nname = '{name}'\ngeometry.position = {place:?}\nphysics = {{ {physics} }}\n")
}

fn turn_of(engine: &Engine, name: &str) -> f32 {
    engine.get::<Orientation>(name).unwrap().0.angle_between(Quat::IDENTITY).to_degrees()
}

#[test]
fn joints_come_back_as_they_were_left() {
    let hung = |name: &str, z: f64, joint: &str| {
        body(name, [0.0, 5.0, z], &format!("mass = 10, joints = [{{ to = 'post', {joint} }}]"))
    };
    let objects = [
        ground(),
        body("post", [0.0, 8.0, 0.0], "body = 'fixed'"),
        hung("broken", -6.0, "break_force = 2000"),
        hung("brittle", -4.0, "break_force = 2000"),
        hung("freed", -2.0, "kind = 'fixed'"),
        hung("door", 2.0, "kind = 'hinge', axis = [0, 1, 0], limits = [0, 90]"),
        body("cart", [60.0, 0.5, 0.0], "mass = 10"),
        body("trailer", [130.0, 0.5, 0.0], "mass = 10"),
    ];
    let (land, id) = (Land::new(&objects.concat()), ObjectId::named);
    let mut engine = land.game().build().unwrap();
    walk_to(&mut engine, 0.0);
    assert_eq!(stat(&mut engine, "streamer", "changed_objects"), 0.0);
    let drive = |engine: &mut Engine, degrees| {
        engine.host(|host| host.send(id("door"), SetMotor::new(id("post"), Motor::to_target(degrees)))).unwrap();
    };
    drive(&mut engine, 60.0);
    let acted = engine.host(|host| {
        host.post(id("broken"), Force(Vec3::NEG_Y * 3000.0));
        host.send(id("freed"), Unjoin(id("post")));
    });
    acted.unwrap();
    run(&mut engine, 3);
    engine.host(|host| host.clear::<Force>(id("broken"))).unwrap();
    run(&mut engine, 150);
    walk_to(&mut engine, 95.0);
    engine.host(|host| host.send(id("cart"), Join(Joint::new(JointKind::Rope, id("trailer"))))).unwrap();
    run(&mut engine, 2);

    for restarts in [false, true, false] {
        if restarts {
            engine.finish().unwrap();
            engine = land.game().build().unwrap();
        }
        away_and_back(&mut engine, 0.0);
        // A joint that had come back whole would hold these where they lie.
        let lift = |name| (id(name), Teleport::to(position(&engine, name) + DVec3::Y));
        let lifts = ["broken", "freed"].map(lift);
        engine.host(|host| lifts.map(|(id, teleport)| host.send(id, teleport))).unwrap();
        run(&mut engine, 2);
        assert!(["broken", "freed"].iter().all(|name| position(&engine, name).y > 1.4));
        run(&mut engine, 90);
        let heights = ["broken", "freed", "brittle"].map(|name| (position(&engine, name).y * 10.0).round());
        assert_eq!((heights, turn_of(&engine, "door").round()), ([5.0, 5.0, 50.0], 60.0));
        // The trailer is far out of range, and has come with the cart and with ground to stand on.
        assert!(position(&engine, "trailer").distance(DVec3::new(130.0, 0.5, 0.0)) < 0.05);
    }
    drive(&mut engine, -20.0);
    let acted = engine.host(|host| {
        host.post(id("brittle"), Force(Vec3::NEG_Y * 3000.0));
        host.send(id("cart"), Impulse(Vec3::NEG_X * 100.0));
    });
    acted.unwrap();
    run(&mut engine, 150);
    assert!(turn_of(&engine, "door") < 1.0, "it shuts where it was hung");
    assert!(position(&engine, "brittle").y < 0.6 && position(&engine, "trailer").x < 129.5);
    assert_eq!(engine.warnings(), [""; 0]);
}

#[test]
fn a_pile_is_left_standing_wherever_the_edge_of_the_range_runs() {
    let leaning =
        (0..4).map(|at| body(&format!("box {at}"), [200.0 - 0.2 * f64::from(at), 0.5 + f64::from(at), 0.0], ""));
    let land = Land::new(&(ground() + &leaning.collect::<String>()));
    let mut engine = land.game().build().unwrap();
    for x in (1300..1420).chain((1300..1420).rev()).chain([2000]) {
        walk_to(&mut engine, f64::from(x) / 10.0);
    }
    for at in 0..4 {
        let place = position(&engine, &format!("box {at}"));
        assert!(place.distance(DVec3::new(200.0 - 0.2 * f64::from(at), 0.5 + f64::from(at), 0.0)) < 0.05, "{place}");
    }
}
