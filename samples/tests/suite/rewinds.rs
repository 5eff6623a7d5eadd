//! The samples under rewinds and under a monkey.

use crate::sample::*;

/// Each with flags that make it small, and its clocks.
const SAMPLES: [(&str, &str, u64); 7] = [
    (BEAMS, "--set beams=150", 200),
    (FLOCK, "--set agents=600 --set squads=4", 120),
    (env!("CARGO_BIN_EXE_cloth"), "", 40),
    (env!("CARGO_BIN_EXE_arena"), "", 400),
    (SOCCER, "", 400),
    (env!("CARGO_BIN_EXE_custom_system"), "", 400),
    (
        env!("CARGO_BIN_EXE_big_world"),
        "--set worlds=worlds --set streamer.cache_dir=cache --set streamer.save=changes --set streamer.new_game=true \
         --set cells=96 --set texels=4",
        300,
    ),
];

#[test]
fn every_sample_passes_verified_rewinds_under_a_monkey_in_both_modes_and_ends_as_a_plain_run() {
    for (sample, flags, clocks) in SAMPLES {
        let (folder, flags) = (Folder::new(), format!("{flags} --clocks {clocks} --monkey 3"));
        let plain = folder.simulate(sample, &flags);
        assert_eq!((&plain["clocks"], plain.get("history")), (&clocks.into(), None), "{sample}");
        for mode in ["lock-step", "free-step"] {
            let report = folder.simulate(sample, &format!("{flags} --mode {mode} --verify-rewind 7"));
            assert_eq!(
                (&report["state_hash"], &report["history"]["rewinds"]),
                (&plain["state_hash"], &clocks.into()),
                "{sample}"
            );
            assert_eq!(report["systems"]["audio"]["stats"], plain["systems"]["audio"]["stats"], "{sample}");
        }
    }
}

#[test]
fn another_monkey_plays_another_game_and_its_recording_tells_who_moved_what() {
    let (folder, flags) = (Folder::new(), "--set beams=150 --clocks 120");
    let hashes = [1, 2].map(|seed| folder.hash(BEAMS, &format!("{flags} --monkey {seed} --record run")));
    assert_ne!(hashes[0], hashes[1]);
    let report = folder.simulate(BEAMS, &format!("{flags} --replay run --seek 50 --blame cargo.position --history 64"));
    let last = report["blame"]["cargo.position"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&report["state_hash"], &report["frames"], &last["system"]),
        (&hashes[1], &70.into(), &"physics".into())
    );
    assert!(report["history"]["bytes"].as_u64() > Some(100_000) && report["history"]["oldest_clock"] == 0);
}
