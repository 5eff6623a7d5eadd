//! The settings and keys of the streamer, its report, and where it keeps its files.

use std::path::PathBuf;
use std::sync::Arc;

use purlin::EngineBuilder;
use purlin_streamer::{Bake, Layout};
use serde_json::{Value as Json, json};

use crate::yard::*;

/// Keeps the caches, to ask for their budgets.
struct Steward(Arc<dyn Resources>);

impl System for Steward {
    const NAME: &str = "steward";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.platform().service()?))
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

/// A folder with a baked world.
struct World(tempfile::TempDir);

impl World {
    fn bake(objects: &str) -> Result<Self> {
        let world = Self(tempfile::tempdir().unwrap());
        std::fs::write(world.path("world.toml"), objects).unwrap();
        let mut bake = Bake::new("world", Layout::default())?;
        bake.scene(&purlin_standard::registry(), &world.path("world.toml"), &[])?;
        bake.write(&world.path("baked"), |_| ())?;
        Ok(world)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The camera is at the object `eye`, which starts out of sight of everything.
    fn builder(&self, settings: &str, objects: &str) -> EngineBuilder {
        let text = format!(
            "[systems.steward]\n[systems.streamer]\nworld = 'baked'\nsave = 'changes'\ncache_dir = 'cache'\n{settings}\n\
            [[objects]]\nname = 'eye'\ngeometry.position = [-5000, 2, 0]\n\
            [[objects]]\ncamera = {{ follow = 'eye', distance = 0 }}\n{objects}"
        );
        engine_for(purlin_standard::registry().system::<Steward>(), "").scene(Scene::text(self.path("game.toml"), text))
    }

    fn game(&self, settings: &str, objects: &str) -> Trial {
        Trial::of(self.builder(settings, objects).without("graphics"))
    }

    /// The reads that it takes to stand at the origin, with a cold disk cache.
    fn reads(&self, settings: &str) -> f64 {
        _ = std::fs::remove_dir_all(self.path("cache/resources"));
        let mut game = self.game(&format!("wait = true\ndisk_mb = 50\n{settings}"), "");
        all_reads(game.run(30).send("eye", Teleport::to(DVec3::Y * 2.0)).run(5))
    }
}

/// The reads until nothing more is wanted, but for the few that may just be starting.
fn all_reads(game: &mut Trial) -> f64 {
    step_until(game, |game| stat(game, "streamer", "loads_waiting") == 0.0);
    stat(game, "streamer", "source_reads")
}

/// A strip of ground along X, of which each metre is a zone, and so a read.
fn strip(metres: u32, z: u32, name: &str) -> String {
    let tile = |x| {
        format!(
            "[[objects]]\ngeometry.position = [{x}.5, -0.5, {z}]\ngraphics.color = [0.{x}1, 1, 1]\nstreamer.zone = '{name} {x}'\n"
        )
    };
    (0..metres).map(tile).collect()
}

#[test]
fn each_predictor_loads_as_far_beyond_full_detail_as_its_radius_or_horizon_says() {
    let (world, mut sweep) = (World::bake(&strip(300, 0, "road")).unwrap(), Sweep::default());
    let visible = world.reads("predictor = 'none'");
    // A still eye is taken to stray by 2 m, and by 5 m more in each second.
    for (settings, metres) in [
        ("", 10.0),
        ("horizon = 6", 32.0),
        ("predictor = 'pvs'\nhorizon = 1.5\nradius = 250", 10.0),
        ("predictor = 'range'", 30.0),
        ("predictor = 'range'\nradius = 200", 50.0),
        ("predictor = 'search'", 104.0),
        ("predictor = 'search'\nradius = 200", 54.0),
    ] {
        let more = world.reads(settings) - visible;
        sweep.expect((more - metres).abs() <= 5.0, (settings, more));
    }
    sweep.finish();
}

#[test]
fn a_search_goes_on_into_the_zones_that_one_connects_to() {
    let reads = |keys: &str| {
        let objects = strip(1, 0, "hall") + keys + &strip(30, 200, "cellar");
        World::bake(&objects).unwrap().reads("predictor = 'search'")
    };
    let more = reads("streamer.connects = ['cellar 0']\n") - reads("");
    assert!((25.0..=35.0).contains(&more), "{more}");
}

#[test]
fn a_hotspot_brings_its_far_end_for_who_is_in_its_radius_and_moves_within_45_degrees_of_its_heading() {
    let world = World::bake(&strip(40, 0, "hall")).unwrap();
    let is_loaded = |(keys, degrees): (&str, f32)| {
        let lift = format!(
            "[[objects]]\ngeometry.position = [-5000, 2, 30]\nstreamer.hotspots = [{{ to = [5000, 0, -30], {keys} }}]"
        );
        let mut game = world.game("predictor = 'hotspot'\ndisk_mb = 0", &lift);
        let step = (Quat::from_rotation_y(degrees.to_radians()) * Vec3::X * 0.1).as_dvec3();
        (0..45)
            .for_each(|at| _ = game.post("eye", Position(DVec3::new(-5000.0, 2.0, 0.0) + step * f64::from(at))).run(1));
        all_reads(&mut game) > 30.0
    };
    let headed = "radius = 40, heading = [2, 0, 0]";
    let cases = [("radius = 31", 0.0), ("radius = 29", 0.0), (headed, 43.0), (headed, 47.0)];
    assert_eq!(cases.map(is_loaded), [true, false, true, false]);
}

#[test]
fn what_is_behind_an_occluder_is_not_loaded_and_one_must_be_fixed() {
    let solid = |place: &str, size: &str, is: bool| {
        format!("[[objects]]\ngeometry.position = {place}\ngraphics.size = {size}\nstreamer.occluder = {is}\n")
    };
    let reads = |is| {
        let walled = solid("[0, -1.5, 0]", "[160, 1, 160]", true) + &solid("[0, 19, 24]", "[160, 40, 16]", is);
        World::bake(&(walled + &strip(30, 60, "garden"))).unwrap().reads("predictor = 'none'")
    };
    let [hidden, open] = [true, false].map(reads);
    assert!(hidden + 25.0 < open, "{hidden} {open}");
    let refusal = World::bake(&(solid("[0, 0, 0]", "[9, 9, 9]", true) + "physics = {}")).err().unwrap();
    assert_says(refusal, &["an occluder cannot move", "`streamer.door`"]);
}

#[test]
fn a_look_is_scenery_if_nothing_can_move_it_or_if_it_says_so_in_its_square_or_its_named_zone() {
    let zones = |objects: &[(u32, &str)]| {
        let object = |(x, keys): &(u32, &str)| {
            format!("[[objects]]\ngeometry.position = [{x}, 0, 5]\ngraphics = {{}}\n{keys}\n")
        };
        let world = World::bake(&objects.iter().map(object).collect::<String>()).unwrap();
        inspect(&world.path("baked"))["zones"].as_u64().unwrap()
    };
    let keys = [
        "",
        "physics.body = 'fixed'",
        "physics = {}",
        "streamer.scenery = false",
        "physics = {}\nstreamer.scenery = true",
    ];
    assert_eq!(keys.map(|keys| zones(&[(5, ""), (40, keys)])), [2, 2, 1, 1, 2]);
    let hall = "streamer.zone = 'hall'";
    assert_eq!([[(5, ""), (25, "")], [(5, ""), (25, hall)], [(5, hall), (40, hall)]].map(|it| zones(&it)), [1, 2, 1]);
}

#[test]
fn objects_exist_within_80_m_of_the_eye_unless_a_range_or_a_focus_is_given() {
    let post = |x| format!("[[objects]]\nname = 'post {x}'\ngeometry.position = [{x}, 2, 0]\nphysics.body = 'fixed'\n");
    let places = [40, 79, 82, 400];
    let world = World::bake(&places.map(post).concat()).unwrap();
    let present = |settings: &str| {
        let mut game = world
            .game(&format!("wait = true\n{settings}"), "[[objects]]\nname = 'hero'\ngeometry.position = [400, 2, 0]");
        game.send("eye", Teleport::to(DVec3::Y * 2.0)).run(9);
        places.into_iter().filter(|x| game.find(&format!("post {x}")).is_some()).collect::<Vec<_>>()
    };
    assert_eq!(["", "object_range = 50", "focus = 'hero'"].map(present), [vec![40, 79], vec![40], vec![400]]);
}

/// The budgets of memory, the GPU and the disk, and the machine's memory as its profile has it.
fn budgets(settings: &str) -> ([u64; 3], u64) {
    let world = World::bake(&strip(1, 0, "hall")).unwrap();
    let game = world.game(settings, "");
    let kept: Json = serde_json::from_slice(&std::fs::read(world.path("cache/machine.json")).unwrap()).unwrap();
    let budget = |tier| game.system::<Steward>().unwrap().0.usage(tier).budget;
    ([Tier::Ram, Tier::Gpu, Tier::Disk].map(budget), kept["ram_bytes"].as_u64().unwrap())
}

#[test]
fn budgets_are_in_millions_of_bytes_or_else_shares_of_what_the_machine_has() {
    assert_eq!(budgets("ram_mb = 3\ngpu_mb = 4\ndisk_mb = 5").0, [3_000_000, 4_000_000, 5_000_000]);
    let ([ram, gpu, disk], memory) = budgets("");
    assert!([ram, gpu] == [memory / 4; 2] && (1..=4 << 30).contains(&disk), "{ram} {gpu} {disk} of {memory}");
}

#[test]
fn the_speed_of_the_source_is_measured_and_follows_it() {
    let world = World::bake(&strip(20, 0, "hall")).unwrap();
    let mut game = world.game("wait = true\ndisk_mb = 0\npredictor = 'none'\nsource_mb_per_s = 1000", "");
    let speed = |game: &mut Trial| game.report().systems["streamer"].stats.get("source_mb_per_s").unwrap();
    assert!((f64::MIN_POSITIVE..=1000.0).contains(&speed(&mut game)));
    // However busy the machine is, a read takes no less than the slowed source has it take.
    game.host(|host| host.set("streamer.source_mb_per_s", 0.5)).unwrap();
    game.run(2).send("eye", Teleport::to(DVec3::Y * 2.0)).run(5);
    assert!((f64::MIN_POSITIVE..2.0).contains(&speed(&mut game)), "{}", speed(&mut game));
}

#[test]
#[cfg(target_os = "linux")]
fn the_cache_and_the_players_changes_are_in_the_users_folders_and_only_a_world_takes_a_profile() {
    let world = World::bake("[[objects]]\nname = 'stone'\ngeometry.position = [0, 2, 0]\nphysics = {}").unwrap();
    let has_files = |settings: &str| {
        std::fs::write(world.path("game.toml"), format!("[systems.streamer]\nwait = true\n{settings}")).unwrap();
        let folders = "export XDG_CACHE_HOME=\"$PWD/caches\" XDG_DATA_HOME=\"$PWD/data\"";
        let (status, said) =
            purlin_after(folders, world.0.path(), &["run", "game.toml", "--headless", "--clocks", "90"]);
        assert_eq!(status, 0, "{said}");
        ["caches/purlin/machine.json", "data/purlin/world.changes"].map(|name| world.path(name).exists())
    };
    assert_eq!(["", "world = 'baked'"].map(has_files), [[false; 2], [true; 2]]);
}

#[test]
fn the_report_counts_the_world_what_was_read_of_it_and_each_tier() {
    let world = World::bake(&strip(20, 0, "hall")).unwrap();
    let mut game = world.game("wait = true\ndisk_mb = 50", "");
    game.send("eye", Teleport::to(DVec3::Y * 2.0)).run(5);
    let mut count = |name: &str| stat(&mut game, "streamer", name);
    let pack = world.path("baked/world.pack").metadata().unwrap().len() as f64;
    assert!((pack / 2.0..=pack).contains(&count("source_bytes_read")), "{} of {pack}", count("source_bytes_read"));
    assert!(count("world_bytes") > 0.0 && count("source_reads") > 20.0 && count("startup_seconds") > 0.0);
    for (tier, is_used) in [("disk", true), ("ram", true), ("gpu", false)] {
        let [now, peak] = ["bytes", "peak_bytes"].map(|name| count(&format!("{tier}_{name}")));
        assert!((now > 0.0) == is_used && now <= peak, "{tier} {now} {peak}");
    }
}

/// Notes the tier of each area that is held in full detail.
struct Minimap(Vec<Tier>);

impl System for Minimap {
    const NAME: &str = "minimap";
    const TIMING: Timing = Timing::AlongsideClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.needs::<Holdings>();
        Ok(Self(Vec::new()))
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        if let Some(holdings) = task.service::<Holdings>() {
            self.0 = holdings.areas.iter().filter(|area| area.level == 0).map(|area| area.tier).collect();
        }
        Ok(())
    }
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_minimap_is_told_what_is_held_and_where() {
    let world = World::bake(&strip(3, 0, "hall")).unwrap();
    let text = "systems.minimap = {}\nsystems.graphics = {}\nsystems.streamer = { world = 'baked', save = 'changes', cache_dir = 'cache' }";
    let builder = engine_for(purlin_standard::registry().system::<Minimap>(), "").size(32, 32);
    let mut game = Trial::of(builder.scene(Scene::text(world.path("game.toml"), text)));
    assert_eq!(game.run(20).system::<Minimap>().unwrap().0, [Tier::Gpu; 3]);
}

#[test]
fn loose_files_reload_when_they_are_saved_unless_watch_is_off() {
    let folder = tempfile::tempdir().unwrap();
    let save = |x: u32| {
        let clip = json!({ "channels": [{ "sampler": 0, "target": { "node": 0, "path": "scale" } }], "samplers": [{ "input": 0, "output": 1 }] });
        let model = json!({ "nodes": [{ "translation": [x, 0, 0] }], "animations": [clip] });
        gltf(folder.path(), "mark", &[("SCALAR", &[0.0]), ("VEC3", &[1.0; 3])], model)
    };
    let scene = format!("[[objects]]\nname = 'it'\nanimation.model = {}", quoted(&save(1)));
    let [mut watching, mut blind] = ["", "watch = false\n"].map(|watch| yard(&["[systems.streamer]\n", watch, &scene]));
    let x = |engine: &Engine| engine.get::<Pose>("it").unwrap().0.transforms[0].translation.x;
    assert_eq!([x(watching.run(2)), x(blind.run(2))], [1.0; 2]);
    for version in [2, 3] {
        save(version);
        step_until(&mut watching, |engine| {
            assert_eq!(x(blind.run(1)), 1.0);
            x(engine) == version as f32
        });
    }
}
