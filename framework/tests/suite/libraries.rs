//! Systems in a real dynamic library. macOS signs its libraries, so it would refuse the
//! altered copies that stand in for other builds here.

use std::path::PathBuf;

use purlin::{EngineBuilder, SystemStatus};
use test_library::{Count, Counter, Novelty, Updates, Words};

use crate::rig::*;

struct Project(tempfile::TempDir);

fn file_name(library: &str) -> String {
    format!("{}{library}{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX)
}

fn first_build() -> Vec<u8> {
    std::fs::read(std::env::current_exe().unwrap().with_file_name(file_name("test_library"))).unwrap()
}

/// The library, with the byte after each `marker` changed.
fn altered(marker: &[u8], byte: u8) -> Vec<u8> {
    let mut bytes = first_build();
    let places: Vec<usize> = (0..bytes.len() - marker.len())
        .filter(|&at| bytes[at] == marker[0] && bytes[at..].starts_with(marker))
        .collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at + marker.len()] = byte);
    bytes
}

fn build(which: u8) -> Vec<u8> {
    altered(b"test library is", which)
}

impl Project {
    fn new(library: &[u8]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        std::fs::write(project.library(), library).unwrap();
        project
    }

    fn library(&self) -> PathBuf {
        self.0.path().join(file_name("game"))
    }

    /// The program's system `a` passes on what the library's service says, and uses the same pool.
    fn engine(&self, system: &str) -> EngineBuilder {
        let text = format!(
            "modules = ['game']\n[systems.{system}]\nbefore = 'a'\n[[objects]]\nname = 'o'\ncount = 2000\n{system} = {{}}"
        );
        let rig = Rig::on(Scene::text(self.0.path().join("scene.toml"), text)).script::<0>(
            |setup| setup.needs::<Updates>().posts::<Label>(),
            |task, _| {
                task.tasks().scope(|scope| (0..100).for_each(|_| scope.spawn(|_| ())));
                if let Some(updates) = task.service::<Updates>() {
                    task.post(SCENE, Label(updates.0));
                }
            },
        );
        rig.builder().threads(4)
    }

    fn reload(&self, engine: &mut Engine, library: &[u8]) -> Result<()> {
        std::fs::write(self.library(), library).unwrap();
        engine.request(Request::Reload)
    }
}

fn state(engine: &Engine) -> (u64, u64) {
    (engine.get::<Count>("o-1999").unwrap().0, engine.get::<Label>(SCENE).unwrap().0)
}

#[test]
fn a_library_runs_as_the_same_system_linked_in_and_uses_the_programs_log_and_profile() {
    let project = Project::new(&first_build());
    let (log, trace) = (project.0.path().join("log"), project.0.path().join("trace.json"));
    let subscriber = tracing_subscriber::fmt().with_writer(std::fs::File::create(&log).unwrap()).finish();
    let scene = Scene::new().object(ObjectDef::new().with("counter").count(1000));
    let hash = |builder: EngineBuilder| builder.scene(scene.clone()).headless().clocks(50).run().unwrap().state_hash;
    let linked = hash(Engine::builder(Registry::new().system::<Counter<true>>()));
    let loaded = || Engine::builder(Registry::new()).module(project.library());
    assert_eq!(hash(loaded().threads(8)), linked);
    assert_eq!(tracing::subscriber::with_default(subscriber, || hash(loaded().threads(1).trace(&trace))), linked);
    assert_says(std::fs::read_to_string(log).unwrap(), &["update 50"]);
    assert_says(std::fs::read_to_string(trace).unwrap(), &["in the library", "counter subtasks"]);
}

#[test]
fn a_reload_swaps_the_code_and_keeps_objects_state_and_services_in_either_mode() {
    for (mode, every) in [(Mode::LockStep, "1"), (Mode::FreeStep, "4")] {
        let project = Project::new(&first_build());
        let mut engine = project.engine("counter").mode(mode).set("counter.every", every).build().unwrap();
        // With a period of 4, the third update is in flight at the reload, and lands as it would have.
        let clocks: u64 = every.parse().unwrap();
        run(&mut engine, 2 * clocks + 1);
        project.reload(&mut engine, &build(b'2')).unwrap();
        run(&mut engine, 3 * clocks - 1);
        assert_eq!(state(&engine), (203, 5));
        project.reload(&mut engine, &build(b'n')).unwrap();
        run(&mut engine, clocks);
        assert_eq!((state(&engine), engine.get(SCENE), engine.warnings()), ((303, 6), Some(&Novelty(6)), vec![]));
        engine.request(Request::Restart).unwrap();
        run(&mut engine, clocks);
        assert_eq!(state(&engine), (100, 1));
    }
}

#[test]
fn a_broken_build_or_a_changed_type_leaves_the_old_one_running_and_says_why() {
    let (project, whole) = (Project::new(&first_build()), first_build());
    let mut engine = project.engine("counter").build().unwrap();
    for (library, why) in [
        (whole[..whole.len() / 8].to_vec(), "cut short"),
        (Vec::new(), "no dynamic library"),
        (build(b's'), "this build cannot start"),
        (build(b't'), "both called `count`"),
        (build(b'r'), "expected a string"),
        (build(b'c'), "`a` → `counter` → `a`"),
    ] {
        assert_says(
            project.reload(&mut engine, &library).unwrap_err(),
            &["the old", &format!("{} goes on", file_name("game")), why],
        );
        run(&mut engine, 1);
        assert_eq!(state(&engine), (engine.clock(), engine.clock()), "{why}");
    }
    // No build is ever unloaded, so the process must have room for many.
    let builds = [build(b'3'), build(b'2')];
    builds.iter().cycle().take(50).for_each(|library| project.reload(&mut engine, library).unwrap());
    run(&mut engine, 1);
    assert_eq!(state(&engine), (106, 7));
}

#[test]
fn a_panic_in_a_librarys_subtask_is_the_failure_of_its_system_and_no_more() {
    let project = Project::new(&build(b'p'));
    assert_says(
        project.engine("counter").build().unwrap().step().unwrap_err(),
        &["system `counter` at clock 0", "this build is faulty"],
    );
    let mut engine = project.engine("optional_counter").build().unwrap();
    run(&mut engine, 3);
    assert_eq!(engine.report().systems["optional_counter"].status, SystemStatus::Failed);
    project.reload(&mut engine, &first_build()).unwrap();
    engine.request(Request::Restart).unwrap();
    run(&mut engine, 2);
    assert_eq!(state(&engine), (2, 2));
}

#[test]
fn a_library_of_another_build_and_one_that_is_no_module_are_refused_with_the_reason() {
    let notes: Vec<&str> = env!("PURLIN_BUILD").split('|').collect();
    let in_part = |part: usize| altered(format!("{}|", notes[..part].join("|")).as_bytes(), b'?');
    let mut stamp = format!("{}|unwind", env!("PURLIN_BUILD")).into_bytes();
    stamp.resize(512, 0);
    let other_id = [0, 1].map(|byte| altered(&stamp, byte)).into_iter().find(|library| *library != first_build());
    for (library, why) in [
        (altered(&notes[0].as_bytes()[..6], b'9'), "another compiler: `rustc 9."),
        (in_part(1), "another version of Purlin: `?."),
        (in_part(2), "another set of Purlin's features"),
        (in_part(3), "another profile"),
        (other_id.unwrap(), "another build of Purlin"),
        (altered(b"PURLIN_STAM", b'X'), "no Purlin module"),
        (b"#!/bin/sh".to_vec(), "no dynamic library"),
    ] {
        assert_says(
            Project::new(&library).engine("counter").build().unwrap_err(),
            &["cannot load the module", why, "scene.toml:1:"],
        );
    }
}

impl Project {
    /// The program's system `a` reads a file that the library's module imports.
    fn with_signs(&self) -> Engine {
        std::fs::write(self.0.path().join("door.motto"), "mind the beam").unwrap();
        let text = "modules = ['game']\nsystems.signs = {}\nobjects = [{ a.file = 'door.motto', counter = {} }]";
        let rig = Rig::on(Scene::text(self.0.path().join("scene.toml"), text)).script::<0>(
            |setup| setup.posts::<Label>(),
            |task, _| {
                let file = task.objects().find_map(|(_, thing)| thing.file.clone()).unwrap();
                task.post(SCENE, Label(task.asset::<Words>(&file).unwrap().0.len() as u64));
            },
        );
        rig.build()
    }
}

#[test]
fn a_library_brings_an_importer_and_its_frame_system_makes_nothing_twice() {
    for clocks in [0, 3] {
        let project = Project::new(&first_build());
        let mut engine = project.with_signs();
        run(&mut engine, clocks);
        for which in *b"23" {
            project.reload(&mut engine, &build(which)).unwrap();
            run(&mut engine, 1);
            let signs = ["keyed", "plain"].map(|name| engine.get(engine.find(name).unwrap()));
            assert_eq!((signs, engine.object_count()), ([Some(&Novelty(which.into())); 2], 3));
        }
        assert_eq!((engine.get(SCENE), engine.warnings()), (Some(&Label(13)), vec![]));
    }
}

/// `.ci/outside` does the same with real edits and builds.
#[test]
fn a_build_that_defines_a_shared_type_otherwise_is_refused() {
    let definitions = inventory::iter::<purlin::exporting::Definitions>.into_iter().next().unwrap().0;
    let redefined = |name: &str| {
        let hash = definitions
            .iter()
            .find(|(known, _)| known.strip_prefix("test_library::") == Some(name))
            .unwrap()
            .1
            .to_le_bytes();
        altered(&hash[..7], !hash[7])
    };
    let project = Project::new(&first_build());
    let mut engine = project.with_signs();
    run(&mut engine, 1);
    // A value that only the library declares, a service, a module and an asset.
    for name in ["Count", "Updates", "Mottos", "Words"] {
        let why = format!("`test_library::{name}` has changed");
        assert_says(project.reload(&mut engine, &redefined(name)).unwrap_err(), &["the old", &why]);
        run(&mut engine, 1);
    }
    project.reload(&mut engine, &redefined("Tally")).unwrap();
}

#[test]
fn after_a_reload_the_past_plays_again_on_the_new_code() {
    for (mode, every) in [(Mode::LockStep, 1), (Mode::FreeStep, 4)] {
        let project = Project::new(&first_build());
        let mut engine =
            project.engine("counter").mode(mode).set("counter.every", &every.to_string()).history(64).build().unwrap();
        run(&mut engine, 40);
        engine.host(|host| host.create(ObjectDef::named("input"))).unwrap();
        run(&mut engine, 8);
        project.reload(&mut engine, &build(b'n')).unwrap();
        run(&mut engine, 4);
        let updates = 52 / every;
        assert_eq!(state(&engine), (48 / every + 400 / every, updates));

        // What came after the reload stays as it was, and what came before it is run again.
        engine.request(Request::Seek(49)).unwrap();
        run(&mut engine, 3);
        assert_eq!(state(&engine), (48 / every + 400 / every, updates));
        engine.request(Request::Seek(0)).unwrap();
        run(&mut engine, 52);
        assert_eq!((state(&engine), engine.get(SCENE)), ((100 * updates, updates), Some(&Novelty(updates))));
        assert!(engine.find("input").is_some() && !engine.status().is_in_the_past());
        engine.request(Request::Seek(32)).unwrap();
        assert_eq!((state(&engine), engine.warnings()), ((3200 / every, 32 / every), vec![]));
    }
}

#[test]
#[cfg(windows)]
fn a_load_removes_the_copies_that_ended_processes_have_left() {
    let left = std::env::temp_dir().join("purlin-loaded-before.dll");
    std::fs::File::create(&left)
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30))
        .unwrap();
    Project::new(&first_build()).engine("counter").build().unwrap();
    assert!(!left.exists());
}
