//! Baking a scene, and streaming it.

use std::path::{Path, PathBuf};

use purlin::EngineBuilder;
use purlin_interfaces::{Arrived, Gate, Outlook, Position, Predictor, Resources, Teleport};
use purlin_streamer::{Bake, Baked, Layout};

use crate::support::*;

/// A road along X, with a crate and a picture of its own every 100 m, and a lamp on the first crate.
struct Road(tempfile::TempDir);

impl Road {
    fn new() -> Self {
        let road = Self(example_scene());
        for stop in 0..20 {
            image::RgbImage::from_pixel(256, 256, image::Rgb([255, stop, 0]))
                .save(road.path(&format!("{stop}.png")))
                .unwrap();
        }
        road.write("");
        road.bake();
        road
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, more: &str) {
        let stop = |stop: u32| {
            format!(
                "[[objects]]\ngeometry.position = [{x}, -0.5, 0]\ngraphics = {{ size = [100, 1, 20], texture = '{stop}.png' }}\n\
                physics = {{ body = 'fixed', size = [100, 1, 20] }}\n\
                [[objects]]\nname = 'crate {stop}'\ngeometry.position = [{x}, 0.5, 3]\ngraphics = {{}}\nphysics = {{}}\nvalues.apples = 5\n",
                x = stop * 100
            )
        };
        let lamp = "[[objects]]\nname = 'lamp'\ngeometry = { parent = 'crate 0', position = [0, 1, 0] }\ngraphics.model = 'lamp.glb'\naudio = { sound = 'hum.wav', autoplay = true }\n";
        std::fs::write(self.path("road.toml"), (0..20).map(stop).collect::<String>() + lamp + more).unwrap();
    }

    fn bake(&self) -> Baked {
        let mut bake = Bake::new("road", Layout::default()).unwrap();
        bake.verify();
        bake.scene(&purlin_standard::registry(), &self.path("road.toml"), &[]).unwrap();
        bake.write(&self.path("baked"), |_| ()).unwrap()
    }

    fn scene(&self) -> Scene {
        let text = "[systems.streamer]\nworld = 'baked'\nsave = 'changes'\ncache_dir = 'cache'\nfocus = 'player'\nwait = true\n\
            [[objects]]\nname = 'player'\ngeometry.position = [0, 2, 0]\n";
        std::fs::write(self.path("game.toml"), text).unwrap();
        Scene::file(self.path("game.toml"))
    }

    fn game(&self) -> EngineBuilder {
        engine("").scene(self.scene()).without("graphics")
    }

    fn damage(&self, name: &str, damage: impl Fn(&mut Vec<u8>)) {
        let mut bytes = std::fs::read(self.path(name)).unwrap();
        damage(&mut bytes);
        std::fs::write(self.path(name), bytes).unwrap();
    }
}

fn put(engine: &mut Engine, name: &str, place: [f64; 3]) {
    engine.host(|host| host.send(ObjectId::named(name), Teleport::to(place.into()))).unwrap();
    run(engine, 5);
}

fn crates(engine: &Engine) -> Vec<u32> {
    (0..20).filter(|stop| engine.find(&format!("crate {stop}")).is_some()).collect()
}

#[test]
fn objects_come_and_go_with_the_player_and_keep_their_ids_and_files() {
    let road = Road::new();
    let mut engine = road.game().build().unwrap();
    run(&mut engine, 60);
    let first = engine.find("crate 0");
    assert!(crates(&engine) == [0] && position(&engine, "lamp").distance(DVec3::new(0.0, 1.5, 3.0)) < 0.02);
    step_until(&mut engine, |engine| stat(engine, "audio", "played") == 1.0);
    put(&mut engine, "player", [1050.0, 2.0, 0.0]);
    assert_eq!((crates(&engine), engine.find("lamp")), (vec![10, 11], None));
    put(&mut engine, "player", [0.0, 2.0, 0.0]);
    assert_eq!((crates(&engine), engine.find("crate 0"), engine.warnings()), (vec![0], first, vec![]));
    assert_eq!(
        [stat(&mut engine, "streamer", "missed_frames"), stat(&mut engine, "streamer", "changed_objects")],
        [0.0; 2]
    );
    engine.finish().unwrap();
    assert!(!road.path("changes").exists(), "a crate that only settles has not been changed");
}

#[test]
fn what_the_player_changed_is_there_on_return_and_in_the_next_run_and_after_a_new_bake() {
    let road = Road::new();
    let mut engine = road.game().build().unwrap();
    put(&mut engine, "player", [150.0, 2.0, 0.0]);
    put(&mut engine, "crate 1", [180.0, 0.5, -4.0]);
    engine.host(|host| host.remove(ObjectId::named("crate 2"))).unwrap();
    // The crate is carried far from its own block.
    for x in (200..=700).step_by(20).map(f64::from) {
        put(&mut engine, "player", [x, 2.0, 0.0]);
        put(&mut engine, "crate 1", [x + 10.0, 0.5, -4.0]);
    }
    let check = |engine: &mut Engine| {
        put(engine, "player", [1500.0, 2.0, 0.0]);
        put(engine, "player", [150.0, 2.0, 0.0]);
        assert_eq!(crates(engine), [0; 0]);
        put(engine, "player", [700.0, 2.0, 0.0]);
        assert!(crates(engine) == [1, 7] && position(engine, "crate 1").distance(DVec3::new(710.0, 0.5, -4.0)) < 0.05);
        let values: &purlin::PlainValues = engine.get(ObjectId::named("crate 1")).unwrap();
        assert_eq!((values.get("apples"), engine.warnings()), (Some(5), vec![]));
    };
    check(&mut engine);
    engine.host(|host| host.extend(ObjectId::named("crate 7"), ObjectDef::new().set("values.apples", 2))).unwrap();
    run(&mut engine, 1);
    engine.finish().unwrap();

    road.write("[[objects]]\ngeometry.position = [100, 5, 0]\ngraphics = {}\n");
    let baked = road.bake();
    assert_eq!((baked.blocks - baked.reused, road.bake().reused), (1, baked.blocks));
    let mut engine = road.game().build().unwrap();
    check(&mut engine);
    assert_eq!(engine.get::<purlin::PlainValues>(ObjectId::named("crate 7")).unwrap().get("apples"), Some(2));
}

#[test]
fn a_streamed_run_replays_and_a_saved_one_goes_on() {
    let road = Road::new();
    let mut engine =
        road.game().set("streamer.wait", "false").record(road.path("run")).save(road.path("save")).build().unwrap();
    for x in [100.0, 900.0, 300.0] {
        put(&mut engine, "player", [x, 2.0, 0.0]);
        step_until(&mut engine, |engine| crates(engine) == [x as u32 / 100]);
    }
    put(&mut engine, "crate 3", [310.0, 4.0, 0.0]);
    let recorded = engine.finish().unwrap();
    std::fs::remove_file(road.path("changes")).unwrap();
    assert_eq!(road.game().threads(1).replay(road.path("run")).run().unwrap().state_hash, recorded.state_hash);
    assert!(!road.path("changes").exists() && inspect(&road.path("run"))["clocks"] == recorded.clocks);

    let mut engine = road.game().load(road.path("save")).build().unwrap();
    run(&mut engine, 90);
    assert!(position(&engine, "crate 3").distance(DVec3::new(310.0, 0.5, 0.0)) < 0.1);
    put(&mut engine, "player", [900.0, 2.0, 0.0]);
    assert_eq!((crates(&engine), engine.warnings()), (vec![9], vec![]));
}

#[test]
fn a_gate_is_answered_only_when_its_far_side_is_in() {
    let road = Road::new();
    let mut engine = road.game().set("streamer.wait", "false").set("streamer.source_latency_ms", "5").build().unwrap();
    let (player, far) = (ObjectId::named("player"), DVec3::new(1500.0, 2.0, 0.0));
    engine.host(|host| host.post(player, Gate(far))).unwrap();
    step_until(&mut engine, |engine| engine.get(player) == Some(&Arrived(far)));
    assert_eq!(crates(&engine), [0, 15]);
    engine.host(|host| (host.clear::<Gate>(player), host.post(player, Position(far)))).unwrap();
    run(&mut engine, 5);
    assert_eq!(
        (engine.get::<Arrived>(player).copied(), crates(&engine), stat(&mut engine, "streamer", "missed_frames")),
        (None, vec![15], 0.0)
    );
    put(&mut engine, "player", [700.0, 2.0, 0.0]);
    assert!(stat(&mut engine, "streamer", "missed_frames") > 0.0, "a jump that nobody announced is missed");
}

/// Expects the end of the road, in a minute.
struct Oracle;

impl Predictor for Oracle {
    fn predict(&mut self, outlook: &mut dyn Outlook) {
        outlook.expect_view(DVec3::new(1900.0, 2.0, 0.0), 0.0, 60.0);
    }
}

impl System for Oracle {
    const NAME: &str = "oracle";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.platform().service::<dyn Resources>()?.add_predictor("oracle", || Box::new(Oracle));
        Ok(Self)
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_users_predictor_joins_ours_and_what_is_far_off_goes_only_to_disk() {
    let road = Road::new();
    let game = |predictor| {
        let builder = engine_for(purlin_standard::registry().system::<Oracle>(), "").scene(road.scene().with("oracle"));
        builder.without("graphics").without("audio").set("streamer.predictor", predictor).build()
    };
    assert_says(game("oracel").unwrap_err(), &["unknown predictor `oracel`", "`pvs`, `oracle`"]);
    let plain = game("none").unwrap().finish().unwrap().systems["streamer"].stats.clone();
    let mut engine = game("none+oracle").unwrap();
    step_until(&mut engine, |engine| {
        stat(engine, "streamer", "disk_peak_bytes") > plain.get("disk_peak_bytes").unwrap() + 500_000.0
    });
    // The peak depends a little on which loads overlap. One more picture would add 260 kB.
    assert!(stat(&mut engine, "streamer", "ram_peak_bytes") < plain.get("ram_peak_bytes").unwrap() + 100_000.0);
}

#[test]
fn a_working_set_over_budget_lowers_detail_and_warns_once() {
    let road = Road::new();
    let mut engine = road.game().without("audio").set("streamer.ram_mb", "0.7").build().unwrap();
    (1..10).for_each(|stop| put(&mut engine, "player", [f64::from(stop) * 100.0, 2.0, 0.0]));
    let [detail, peak] = ["detail", "ram_peak_bytes"].map(|name| stat(&mut engine, "streamer", name));
    assert!((0.1..0.9).contains(&detail) && peak <= 700_000.0 && crates(&engine) == [9], "{detail} {peak}");
    assert!(
        engine.warnings().len() == 1 && engine.warnings()[0].contains("detail is lowered"),
        "{:?}",
        engine.warnings()
    );
}

#[test]
fn a_damaged_pack_is_named_and_baked_again_and_a_damaged_cache_is_made_anew() {
    let road = Road::new();
    let read = |builder: EngineBuilder| {
        let mut engine = builder.without("audio").set("streamer.predictor", "none").build().unwrap();
        run(&mut engine, 3);
        (stat(&mut engine, "streamer", "source_reads"), crates(&engine), engine.warnings().join("\n"))
    };
    let cold = read(road.game());
    assert_eq!(read(road.game()), (1.0, vec![0], String::new()), "a warm cache leaves only the index to read");
    road.path("cache/resources")
        .read_dir()
        .unwrap()
        .for_each(|file| std::fs::write(file.unwrap().path(), b"rubbish").unwrap());
    let repaired = read(road.game());
    assert!(repaired.0 == cold.0 && repaired.1 == [0] && repaired.2.contains("damaged files"), "{repaired:?}");

    road.damage("baked/world.pack", |bytes| bytes[100_000] ^= 1);
    assert_says(read(road.game().set("streamer.disk_mb", "0")).2, &["world.pack is damaged", "bake the world again"]);
    assert_says(road.game().check().unwrap_err(), &["world.pack is damaged"]);
    assert_eq!(road.bake().blocks - 1, 14);
    road.game().check().unwrap();
    road.damage("baked/world.pack", |bytes| *bytes.last_mut().unwrap() ^= 1);
    assert_says(road.game().build().unwrap_err(), &["world.pack", "its index is damaged"]);
    road.damage("baked/world.pack", |bytes| bytes.truncate(5000));
    assert_says(road.game().build().unwrap_err(), &["world.pack", "cut short"]);
}

#[test]
fn a_mapped_pack_gives_the_same_world_also_after_a_new_bake_has_taken_its_name() {
    let road = Road::new();
    let hashes = ["true", "false"].map(|map| {
        let mut engine = road.game().set("streamer.map", map).set("streamer.disk_mb", "0").build().unwrap();
        road.write(&format!("[[objects]]\ngeometry.position = [100, 5, {}]\ngraphics = {{}}\n", map.len()));
        road.bake();
        put(&mut engine, "player", [1500.0, 2.0, 0.0]);
        assert_eq!((crates(&engine), engine.warnings()), (vec![15], vec![]));
        engine.state_hash()
    });
    assert_eq!(hashes[0], hashes[1]);
}

#[test]
fn a_source_that_vanishes_is_named_and_the_run_goes_on() {
    let road = Road::new();
    let mut engine = road.game().build().unwrap();
    std::fs::write(road.path("baked/world.pack"), b"").unwrap();
    std::fs::remove_dir_all(road.path("baked")).unwrap();
    put(&mut engine, "player", [1500.0, 2.0, 0.0]);
    assert_says(engine.warnings().join("\n"), &["world.pack has vanished", "world.pack is cut short"]);
    put(&mut engine, "player", [0.0, 2.0, 0.0]);
    assert_eq!(crates(&engine), [0]);
}

#[test]
fn a_scene_that_replaces_another_of_the_same_world_goes_on_saving_changes() {
    let road = Road::new();
    let mut engine = road.game().build().unwrap();
    engine.request(Request::Next("main".into())).unwrap();
    run(&mut engine, 3);
    put(&mut engine, "crate 0", [0.0, 0.5, -5.0]);
    assert_eq!(engine.warnings(), [""; 0]);
    engine.finish().unwrap();
    let mut engine = road.game().build().unwrap();
    run(&mut engine, 3);
    assert_eq!(position(&engine, "crate 0").z.round(), -5.0);
}

#[test]
fn a_save_is_written_by_one_engine_at_a_time_and_a_damaged_one_by_none() {
    let road = Road::new();
    let [mut first, mut second] = [(); 2].map(|()| road.game().build().unwrap());
    for (engine, z) in [(&mut first, -5.0), (&mut second, 8.0)] {
        run(engine, 3);
        put(engine, "crate 0", [0.0, 0.5, z]);
    }
    assert_says(second.warnings().join("\n"), &["the disk cache is only read", "not being saved", "another process"]);
    [first, second].into_iter().for_each(|engine| drop(engine.finish().unwrap()));
    let mut engine = road.game().build().unwrap();
    run(&mut engine, 3);
    assert_eq!(position(&engine, "crate 0").z.round(), -5.0);
    engine.finish().unwrap();

    road.damage("changes", |bytes| _ = bytes.pop());
    let damaged = std::fs::read(road.path("changes")).unwrap();
    assert_says(road.game().build().unwrap_err(), &["changes", "damaged or cut short", "move it away"]);
    assert_eq!(std::fs::read(road.path("changes")).unwrap(), damaged);
}

#[test]
fn a_disk_that_takes_no_more_leaves_the_old_pack_whole_and_the_run_going() {
    let (road, full) = (Road::new(), "trap '' XFSZ; ulimit -f 100");
    _ = road.scene();
    road.write("[[objects]]\ngeometry.position = [100, 5, 0]\ngraphics = {}\n");
    let (status, said) = purlin_after(full, road.0.path(), &["bake", "road.toml", "--out", "baked"]);
    assert!(status == 1 && said.contains("cannot write baked/world.pack"), "{said}");
    assert_eq!(
        (inspect(&road.path("baked"))["zones"].as_u64(), road.path("baked").read_dir().unwrap().count()),
        (Some(20), 2)
    );

    let run = "run game.toml --headless --clocks 5 --without graphics --set streamer.disk_mb=50";
    let (status, said) = purlin_after(full, road.0.path(), &run.split(' ').collect::<Vec<_>>());
    assert!(status == 0 && said.matches("the disk cache takes no more").count() == 1, "{said}");
}

#[test]
fn the_frozen_pack_and_changes_still_open() {
    let (fixtures, folder) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures"), tempfile::tempdir().unwrap());
    std::fs::copy(fixtures.join("v1.changes"), folder.path().join("changes")).unwrap();
    let scene = Scene::new().set("streamer.world", fixtures.join("v1.pack")).set("streamer.cache_dir", folder.path());
    let mut engine = engine("")
        .scene(scene.set("streamer.save", folder.path().join("changes")))
        .without("graphics")
        .build()
        .unwrap();
    run(&mut engine, 2);
    assert!(position(&engine, "lamp").distance(DVec3::new(0.0, 1.1, 0.0)) < 0.05, "the beam lies where it fell");
    assert_eq!((stat(&mut engine, "streamer", "missed_frames"), engine.warnings()), (0.0, vec![]));
    assert_eq!(inspect(&fixtures.join("v1.pack"))["files"], 2);
}

#[test]
fn the_frozen_house_and_its_changes_open_whole() {
    let (fixtures, folder) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v2-house"), tempfile::tempdir().unwrap());
    std::fs::copy(fixtures.join("changes"), folder.path().join("changes")).unwrap();
    let scene =
        Scene::new().set("streamer.world", fixtures.join("world.pack")).set("streamer.cache_dir", folder.path());
    let scene = scene.set("streamer.save", folder.path().join("changes")).set("streamer.wait", true);
    let mut engine = engine("").scene(scene).without("graphics").build().unwrap();
    run(&mut engine, 60);
    let heights = ["fallen", "flap", "dropped"].map(|name| (position(&engine, name).y * 10.0).round());
    let turn = engine.get::<purlin_interfaces::Orientation>("flap").unwrap().0.to_axis_angle().1.to_degrees();
    assert_eq!((heights, turn.round(), engine.find("taken")), ([3.0, 20.0, 3.0], 40.0, None));
    assert_eq!((stat(&mut engine, "streamer", "marks"), engine.warnings()), (2.0, vec![]));
    assert_eq!(inspect(&fixtures.join("world.pack"))["doors"], 1);
}

#[test]
fn each_frozen_pack_tells_its_version_and_the_second_has_its_map_of_data() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let [first, second] = ["v1.pack", "v2.pack"].map(|name| inspect(&fixtures.join(name)));
    // One image as colours and as data, each at two levels of detail.
    assert_eq!([&first["format"], &second["format"], &second["textures"]], [1, 2, 4]);

    let folder = tempfile::tempdir().unwrap();
    let scene = Scene::new().set("streamer.world", fixtures.join("v2.pack")).set("streamer.cache_dir", folder.path());
    let scene = scene.set("streamer.save", folder.path().join("changes")).set("streamer.wait", true);
    let mut engine = engine("").scene(scene).without("graphics").build().unwrap();
    run(&mut engine, 90);
    assert!((position(&engine, "stool").y - 0.6).abs() < 0.01, "it stands on its leg");
    assert_eq!((stat(&mut engine, "streamer", "missed_frames"), engine.warnings()), (0.0, vec![]));
}

#[test]
#[ignore = "needs a GPU adapter"]
fn scenery_is_drawn_within_a_gpu_budget_and_coarser_with_distance() {
    let road = Road::new();
    let from = |height: f64| {
        let camera =
            ObjectDef::new().set("camera.target", [1000, 0, -4]).set("camera.distance", height).set("camera.pitch", 90);
        let builder = engine("").scene(road.scene().object(camera)).set("graphics.fog", "1e5");
        picture(builder.set("streamer.gpu_mb", "1").set("streamer.predictor", "none").clocks(1))
    };
    let peaks = [20.0, 250.0, 450.0].map(|height| {
        let (picture, report) = from(height);
        let [red, green, _] = picture.get_pixel(80, 60).0;
        assert!(red > 180 && green < 90, "from {height} m the road is {red} {green}");
        report.systems["streamer"].stats.get("gpu_peak_bytes").unwrap()
    });
    assert!(peaks[0] <= 1e6 && peaks[0] > 3.0 * peaks[1] && peaks[1] > 3.0 * peaks[2], "{peaks:?}");
}
