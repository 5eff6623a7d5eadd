//! The `purlin` command.

use std::path::Path;
use std::process::Command;

use crate::support::*;

/// Returns the exit status and standard error.
fn purlin(folder: &Path, arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_purlin"));
    // No backend of that name is built in, so it is as if the machine had no GPU and no display.
    command
        .current_dir(folder)
        .args(arguments.split(' '))
        .env("WGPU_BACKEND", "webgpu")
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY");
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_run_writes_the_report_and_goes_on_without_a_gpu() {
    let folder = example_scene();
    let (status, messages) = purlin(
        folder.path(),
        "run scene.toml --headless --clocks 300 --threads 3 --report out.json --verify-determinism",
    );
    assert_eq!(status, 0, "{messages}");
    assert_says(messages, &["system `graphics` is switched off", "install", "deterministic: 300 clocks"]);
    let report: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("out.json")).unwrap()).unwrap();
    let expected = serde_json::json!([1, "lock-step", 3, 300, 300, 3, [1.0, 1.0, 1.0], "off", "running", 300]);
    let paths = [
        "/format",
        "/mode",
        "/threads",
        "/clocks",
        "/frames",
        "/object_count",
        "/objects/lamp/scale",
        "/systems/graphics/status",
        "/systems/physics/status",
        "/systems/physics/updates",
    ];
    assert_eq!(serde_json::json!(paths.map(|path| report.pointer(path))), expected);
    assert!(
        (report["objects"]["lamp"]["position"][1].as_f64().unwrap() - 1.1).abs() < 0.01
            && report["state_hash"].as_str().unwrap().len() == 16
    );
    assert!(
        report["frame_ms"]["p99"].as_f64() >= report["frame_ms"]["p50"].as_f64()
            && report["work_ms"].as_f64() >= report["span_ms"].as_f64()
    );
}

/// Runs each line of arguments in turn, and checks its exit status and a part of what it says.
fn assert_outcomes(folder: &Path, runs: &[(&str, i32, &str)]) {
    for &(arguments, status, message) in runs {
        let (found, messages) = purlin(folder, arguments);
        assert_eq!(found, status, "{arguments}: {messages}");
        assert_says(messages, &[message]);
    }
}

#[test]
fn the_exit_status_tells_faults_from_wrong_usage() {
    let folder = example_scene();
    let runs = [
        ("check scene.toml", 0, "no faults"),
        ("check none.toml", 1, "cannot read none.toml"),
        ("run scene.toml --headless --set physics.gravty=1", 1, "did you mean `gravity`"),
        ("run scene.toml --headless --clocks 1 --screenshot a.png", 1, "graphics system is not running"),
        ("run scene.toml --headless --report none/a.json", 1, "its folder does not exist"),
        ("run scene.toml --headless --replay scene.toml", 1, "not a Purlin recording"),
        ("run scene.toml --headless --record x --save ./x", 1, "another flag names that file"),
        ("run scene.toml --threads 0", 2, "--threads"),
        ("run scene.toml --mode fast", 2, "lock-step or free-step"),
        ("frobnicate", 2, "Usage"),
    ];
    assert_outcomes(folder.path(), &runs);
}

#[test]
fn broken_files_fail_a_check_and_a_run_goes_on_without_them() {
    let folder = example_scene();
    for name in ["lamp.glb", "hum.wav"] {
        let path = folder.path().join(name);
        std::fs::write(&path, &std::fs::read(&path).unwrap()[..30]).unwrap();
    }
    for (arguments, expected, file) in
        [("check scene.toml", 1, "lamp.glb"), ("run scene.toml --headless --clocks 5", 0, "hum.wav")]
    {
        let (status, messages) = purlin(folder.path(), arguments);
        assert_eq!(status, expected);
        assert_says(messages, &[file, "hum.wav", "cannot load"]);
    }
}

#[test]
fn graph_prints_the_standard_systems_and_their_edges() {
    let (status, chart) = purlin_after("", example_scene().path(), &["graph", "scene.toml"]);
    assert_eq!(status, 0);
    assert_says(
        chart,
        &["flowchart LR", "s1[\"geometry\"]", "s3[\"physics\"]", "s3 ==> s1", "([\"position\"])", ">\"impact\"]"],
    );
}

/// That such a project builds and runs is checked by `.ci/outside`.
#[test]
fn new_writes_a_project_that_depends_on_the_source_asked_for_and_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = |project: &str| std::fs::read_to_string(folder.path().join(project).join("Cargo.toml")).unwrap();
    let runs = [
        ("new Space-Race", 0, "made `space_race`"),
        ("new 3d --git file:///somewhere", 0, "made `game_3d`"),
        ("new Space-Race --git file:///somewhere", 1, "Cargo.toml is there already"),
        ("new other --path .", 1, "neither a checkout of Purlin"),
        ("new other --git ../purlin", 1, "is no URL"),
        ("new other --git file:///a --path b", 2, "cannot be used with"),
    ];
    assert_outcomes(folder.path(), &runs);
    assert_says(
        manifest("Space-Race"),
        &[
            "name = \"space_race\"",
            &format!("purlin-standard = {{ path = {} }}", quoted(env!("CARGO_MANIFEST_DIR").as_ref())),
        ],
    );
    assert_says(manifest("3d"), &["purlin = { git = \"file:///somewhere\" }"]);
    assert!(!folder.path().join("other").exists());
}

#[test]
fn a_new_project_has_the_checkouts_lints_and_optimises_the_same_crates() {
    let folder = tempfile::tempdir().unwrap();
    assert_outcomes(folder.path(), &[("new game", 0, "made")]);
    let read = |path: std::path::PathBuf| std::fs::read_to_string(path).unwrap().parse::<toml::Table>().unwrap();
    let [ours, its] = [assets().join(".."), folder.path().join("game")].map(|project| {
        let manifest = read(project.join("Cargo.toml"));
        let packages = manifest["profile"]["dev"]["package"].as_table().unwrap().iter();
        let levels: Vec<_> =
            packages.map(|(name, profile)| (name.clone(), profile.get("opt-level").cloned())).collect();
        (levels, read(project.join("clippy.toml")))
    });
    assert_eq!(ours, its);
    assert!(folder.path().join("game/.github/workflows/test.yml").is_file());
}
