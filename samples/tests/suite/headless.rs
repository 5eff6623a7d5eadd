//! The samples without a window.

use crate::sample::*;

const SMALL_FLOCK: &str = "--set agents=1500 --set squads=4";

#[test]
fn beam_physics_has_one_hash_for_any_threads_and_frame_rate_and_another_for_another_seed() {
    let report = Folder::new().simulate(BEAMS, "--clocks 600 --threads 1");
    let stats = &report["systems"]["physics"]["stats"];
    assert!(
        stats["joints_broken"].as_u64() > Some(0) && report["systems"]["audio"]["stats"]["played"].as_u64() > Some(100),
        "{stats}"
    );
    std::thread::scope(|runs| {
        for (flags, same) in [
            ("--threads 2", true),
            ("--threads 8", true),
            ("--fps 30", true),
            ("--fps 144", true),
            ("--without audio", true),
            ("--seed 2", false),
        ] {
            let hash = &report["state_hash"];
            runs.spawn(move || {
                assert_eq!(Folder::new().hash(BEAMS, &format!("--clocks 600 {flags}")) == *hash, same, "{flags}")
            });
        }
    });
}

#[test]
fn the_bridge_and_the_tower_stand_until_something_hits_them() {
    let report = Folder::new().simulate(BEAMS, "--clocks 300 --set thrower.script=[] --set beams=700");
    assert_eq!(
        (&report["systems"]["physics"]["stats"]["joints_broken"], &report["object_count"]),
        (&0.into(), &705.into())
    );
    assert!(report["objects"]["cargo"]["position"][1].as_f64() > Some(3.0));
}

#[test]
fn flock_has_one_hash_in_both_modes_on_any_threads_under_load() {
    let hash = &Folder::new().hash(FLOCK, &format!("{SMALL_FLOCK} --clocks 120 --threads 1"));
    // The six runs are each other's load.
    std::thread::scope(|runs| {
        for (mode, threads) in
            ["lock-step", "free-step"].into_iter().flat_map(|mode| [1, 2, 8].map(|threads| (mode, threads)))
        {
            runs.spawn(move || {
                assert_eq!(
                    Folder::new().hash(FLOCK, &format!("{SMALL_FLOCK} --clocks 120 --mode {mode} --threads {threads}")),
                    *hash
                )
            });
        }
    });
}

#[test]
fn a_save_and_a_new_process_give_the_hash_of_an_unbroken_run() {
    // Clock 305 has `routing` in flight, and clock 380 the tower in mid-fall.
    for (sample, flags, other_clock) in
        [(BEAMS, String::new(), 380), (FLOCK, format!("{SMALL_FLOCK} --mode free-step"), 305)]
    {
        let folder = Folder::new();
        let whole = folder.hash(sample, &format!("{flags} --clocks 600"));
        for clock in [300, other_clock] {
            folder.simulate(sample, &format!("{flags} --clocks {clock} --save game.save"));
            assert_eq!(
                folder.hash(sample, &format!("{flags} --clocks {} --load game.save", 600 - clock)),
                whole,
                "{sample} at {clock}"
            );
        }
    }
}

#[test]
fn a_killed_run_leaves_a_recording_that_plays() {
    let folder = Folder::new();
    let running = Running(folder.command(BEAMS, "--headless --without graphics --record run").spawn().unwrap());
    wait_until("the recording grows", || (folder.size_of("run") > 8000).then_some(()));
    drop(running);
    assert!(folder.simulate(BEAMS, "--replay run")["clocks"].as_u64() > Some(20));
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_display_a_sample_says_so_and_runs_ten_seconds_offscreen() {
    let folder = Folder::new();
    let output = folder.command(BEAMS, "").stdout(std::process::Stdio::piped()).output().unwrap();
    let (printed, messages) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert!(
        output.status.success()
            && messages.contains("no display")
            && messages.contains("left click")
            && printed.contains("physics"),
        "{messages}"
    );
    assert_eq!(folder.report()["clocks"], 600);
    if messages.contains("no GPU adapter") {
        assert!(messages.contains("install") && folder.report()["systems"]["graphics"]["status"] == "off");
    } else {
        assert!(printed.contains("beam_physics.png") && folder.size_of("beam_physics.png") > 20_000, "{printed}");
    }
}

#[test]
#[cfg(unix)]
fn ctrl_c_and_sigterm_end_a_run_with_its_report_its_save_and_a_whole_recording() {
    for signal in ["-INT", "-TERM"] {
        let folder = Folder::new();
        let mut running =
            Running(folder.command(BEAMS, "--headless --without graphics --record run --save end").spawn().unwrap());
        wait_until("the recording grows", || (folder.size_of("run") > 8000).then_some(()));
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &format!("kill {signal} {}", running.0.id())])
                .status()
                .unwrap()
                .success()
        );
        assert!(running.0.wait().unwrap().success());
        let hash = folder.report()["state_hash"].take();
        assert_eq!(
            [folder.hash(BEAMS, "--replay run"), folder.hash(BEAMS, "--load end --clocks 0")],
            [hash.clone(), hash]
        );
    }
}

#[test]
fn a_program_runs_and_checks_another_scene_with_its_own_systems() {
    let (folder, sample) = (Folder::new(), env!("CARGO_BIN_EXE_custom_system"));
    std::fs::write(folder.0.path().join("other.toml"), "[[objects]]\nwounds = 5").unwrap();
    assert_eq!(folder.simulate(sample, "--scene other.toml --clocks 1")["object_count"], 1);
    assert_eq!(
        std::process::Command::new(sample).args(["check", "--scene", "none.toml"]).status().unwrap().code(),
        Some(1)
    );
}

#[test]
fn the_smaller_samples_have_no_faults_and_are_deterministic() {
    for sample in [env!("CARGO_BIN_EXE_arena"), env!("CARGO_BIN_EXE_cloth"), env!("CARGO_BIN_EXE_custom_system")] {
        assert!(std::process::Command::new(sample).arg("check").status().unwrap().success());
        assert_eq!(Folder::new().simulate(sample, "--clocks 400 --threads 2 --verify-determinism")["clocks"], 400);
    }
}

#[test]
#[ignore = "needs real data and a GPU adapter"]
fn real_data_model_is_dropped_on_the_beams_with_its_texture() {
    let (folder, data) =
        (Folder::new(), std::env::var("PURLIN_TEST_DATA").expect("set PURLIN_TEST_DATA to the folder of real data"));
    let model = format!("model={data}/gltf/WaterBottle/WaterBottle.gltf");
    assert!(
        folder
            .command(BEAMS, "--headless --clocks 85 --screenshot shot.png")
            .args(["--set", &model])
            .status()
            .unwrap()
            .success()
    );
    let height = folder.report()["objects"]["model"]["position"][1].as_f64().unwrap();
    assert!((5.0..7.5).contains(&height), "the bottle is 5 m tall and stands on the bridge, not at {height} m");
    let picture = image::open(folder.0.path().join("shot.png")).unwrap().into_rgb8();
    let is_the_caps_dark_red =
        |pixel: &&image::Rgb<u8>| (50..110).contains(&pixel[0]) && pixel[1] < 35 && pixel[2] < 35;
    assert!(picture.pixels().filter(is_the_caps_dark_red).count() > 100);
}

#[test]
fn a_shipped_sample_reads_its_own_files_and_plays_the_checkouts_recording() {
    let folder = Folder::new();
    let arena = env!("CARGO_BIN_EXE_arena");
    let ship = std::process::Command::new(arena).current_dir(&folder.0).args(["ship", "--out", "out"]).status();
    assert!(ship.unwrap().success());
    let shipped = folder.0.path().join("out/arena");
    let played = folder.hash(arena, "--clocks 200 --monkey 1 --record run");
    assert_eq!(folder.hash(shipped.to_str().unwrap(), "--replay run"), played);
    std::fs::remove_dir_all(folder.0.path().join("out/data/models")).unwrap();
    assert!(!folder.command(shipped.to_str().unwrap(), "--headless --replay run").output().unwrap().status.success());
}
