//! Saves and recordings of each version, which hold the standard systems' private state.
//!
//! What a save holds must come back exactly. What follows from it is compared within a tolerance,
//! since a later release, or portable arithmetic, may round otherwise.

use std::path::Path;

use purlin::{EngineBuilder, Trial};
use purlin_interfaces::{JointBroken, Overlap, Teleport};
use serde_json::Value as Json;

use crate::support::*;

const SCENES: [&str; 4] = ["bodies", "families", "crowd", "streamed"];

#[derive(Clone, Copy)]
struct Tolerance {
    characters: f64,
    others: f64,
}

const EXACT: Tolerance = Tolerance { characters: 0.0, others: 0.0 };

/// One scene of the frozen game, in a copy of its folder.
struct Frozen {
    version: u32,
    name: &'static str,
    folder: tempfile::TempDir,
    /// What the release reported at the save, and at the end of the uncut run.
    cut: Json,
    end: Json,
}

impl Frozen {
    fn all() -> impl Iterator<Item = Self> {
        [1, 2].into_iter().flat_map(|version| SCENES.map(|name| Self::of(version, name)))
    }

    fn new(name: &'static str) -> Self {
        Self::of(1, name)
    }

    fn of(version: u32, name: &'static str) -> Self {
        let [first, fixtures] = [1, version]
            .map(|version| Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/v{version}-game")));
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("baked")).unwrap();
        let own = ["toml", "save", "recording"].map(|extension| format!("{name}.{extension}"));
        for file in own.iter().map(String::as_str).chain(["yard.map", "road.changes", "baked/world.pack"]) {
            // The scenes and the world are the same for each version.
            let source = if fixtures.join(file).exists() { &fixtures } else { &first };
            std::fs::copy(source.join(file), folder.path().join(file)).unwrap();
        }
        let reports = std::fs::read(fixtures.join(format!("{name}.json"))).unwrap();
        let mut reports: Json = serde_json::from_slice(&reports).unwrap();
        if (version, name) == (1, "bodies") {
            // In that release, characters had no impacts.
            reports["end"]["stats"]["physics"].as_object_mut().unwrap().remove("impacts");
        }
        Self { version, name, folder, cut: reports["cut"].take(), end: reports["end"].take() }
    }

    fn file(&self, extension: &str) -> std::path::PathBuf {
        self.folder.path().join(self.name).with_extension(extension)
    }

    fn builder(&self) -> EngineBuilder {
        engine("").scene(Scene::file(self.file("toml"))).without("graphics")
    }

    fn load(&self) -> Trial {
        Trial::of(self.builder().load(self.file("save")))
    }

    fn tolerance_at_the_end(&self) -> Tolerance {
        // In version 1's release, characters lost speed as they walked, and rode before they had landed.
        Tolerance { others: 0.03, characters: if self.version == 1 { 0.45 } else { 0.03 } }
    }

    fn clocks_after_the_save(&self) -> u64 {
        self.end["clocks"].as_u64().unwrap() - self.cut["clocks"].as_u64().unwrap()
    }
}

/// Compares the named objects and the counted stats with one of the release's reports.
#[track_caller]
fn assert_matches(engine: &mut Engine, expected: &Json, tolerance: Tolerance) {
    // Through text, as the release's went, so that an `f32` is read back as the same number.
    let report: Json = serde_json::from_str(&serde_json::to_string(&engine.report()).unwrap()).unwrap();
    assert_close(&report["objects"], &expected["objects"], tolerance, "objects");
    for (system, stats) in expected["stats"].as_object().unwrap() {
        for (name, stat) in stats.as_object().unwrap() {
            assert_close(&report["systems"][system]["stats"][name], stat, tolerance, &format!("{system}.{name}"));
        }
    }
}

#[track_caller]
fn assert_close(actual: &Json, expected: &Json, tolerance: Tolerance, path: &str) {
    match (actual, expected) {
        (Json::Object(actual), Json::Object(expected)) => {
            // A later release may give an object more values.
            let has_all = if path == "objects" {
                actual.keys().eq(expected.keys())
            } else {
                expected.keys().all(|key| actual.contains_key(key))
            };
            assert!(has_all, "{path} has {actual:?}, and had {expected:?}");
            for (key, expected) in expected {
                let is_character = ["walker", "passenger"].contains(&key.as_str());
                let tolerance =
                    if is_character { Tolerance { others: tolerance.characters, ..tolerance } } else { tolerance };
                assert_close(&actual[key], expected, tolerance, &format!("{path}.{key}"));
            }
        }
        (Json::Array(actual), Json::Array(expected)) if actual.len() == expected.len() => {
            for (actual, expected) in actual.iter().zip(expected) {
                assert_close(actual, expected, tolerance, path);
            }
        }
        (Json::Number(actual), Json::Number(expected)) => {
            let error = (actual.as_f64().unwrap() - expected.as_f64().unwrap()).abs();
            assert!(error <= tolerance.others, "{path} is {actual}, and was {expected}");
        }
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

#[test]
fn each_save_opens_whole_and_runs_on_as_the_release_did() {
    for frozen in Frozen::all() {
        let mut trial = frozen.load();
        assert_matches(&mut trial, &frozen.cut, EXACT);
        trial.run(frozen.clocks_after_the_save());
        assert_matches(&mut trial, &frozen.end, frozen.tolerance_at_the_end());
        assert_eq!(trial.warnings(), [""; 0], "{}", frozen.name);
    }
}

#[test]
fn each_recording_plays_to_its_end() {
    for frozen in Frozen::all() {
        std::fs::remove_file(frozen.folder.path().join("road.changes")).unwrap();
        let mut engine = frozen.builder().replay(frozen.file("recording")).build().unwrap();
        while engine.is_running() {
            engine.step().unwrap();
        }
        assert_eq!(engine.clock(), frozen.end["clocks"], "{}", frozen.name);
        assert_matches(&mut engine, &frozen.end, frozen.tolerance_at_the_end());
    }
}

#[test]
fn a_saved_sensor_and_a_saved_joint_still_know_what_they_held() {
    let frozen = Frozen::new("bodies");
    let mut trial = frozen.load();
    trial.run(frozen.clocks_after_the_save());
    let [walker, sensor, shelf] = ["walker", "sensor", "shelf"].map(ObjectId::named);
    let told: Vec<_> = trial.sent::<Overlap>("physics").into_iter().filter(|(to, _)| *to == sensor).collect();
    assert_eq!(told, [(sensor, Overlap::new(walker, false))], "it was inside, so it only leaves");
    let broken: Vec<_> = trial.sent::<JointBroken>("physics").into_iter().map(|(id, _)| id).collect();
    assert_eq!(broken, [shelf]);
}

#[test]
fn saved_families_follow_their_parents_and_go_with_them() {
    let mut trial = Frozen::new("families").load();
    trial.send("table", Teleport::to(DVec3::new(-4.0, 0.0, 2.0))).run(2);
    assert_eq!(position(&trial, "cup"), DVec3::new(-4.0, 1.0, 2.0));
    trial.host(|host| host.remove(ObjectId::named("arm"))).unwrap();
    trial.run(4);
    let report = serde_json::to_value(trial.report()).unwrap();
    let left: Vec<&String> = report["objects"].as_object().unwrap().keys().collect();
    assert_eq!(left, ["cup", "hook", "swing", "table"]);
}

#[test]
fn a_saved_world_brings_back_the_crate_that_was_knocked_aside() {
    let frozen = Frozen::new("streamed");
    let mut trial = frozen.load();
    assert_eq!(trial.find("crate 0"), None);
    trial.send("plough", Teleport::to(DVec3::new(10.0, 0.6, -3.0))).run(10);
    assert!(position(&trial, "crate 0").distance(DVec3::new(8.6, 0.5, 3.19)) < 0.02);
    assert!(position(&trial, "flag 0").distance(DVec3::new(8.6, 1.5, 3.19)) < 0.02);
}
