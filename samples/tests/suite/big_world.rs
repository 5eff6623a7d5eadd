//! The streamed city.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value as Json;

use crate::sample::{Folder, Running, wait_until};

const BIG_WORLD: &str = env!("CARGO_BIN_EXE_big_world");
const OWN_FILES: &str = "--set worlds=worlds --set streamer.cache_dir=cache --set streamer.save=changes";

fn stats(report: &Json) -> &Json {
    &report["systems"]["streamer"]["stats"]
}

#[test]
fn the_car_drives_up_the_avenue_alike_on_any_number_of_threads() {
    let folder = Folder::new();
    let run = |threads| {
        folder
            .simulate(BIG_WORLD, &format!("{OWN_FILES} --set cells=96 --set texels=4 --clocks 400 --threads {threads}"))
    };
    let (first, second) = (run(1), run(4));
    assert_eq!((&first["state_hash"], &stats(&first)["missed_frames"]), (&second["state_hash"], &0.into()));
    let [x, y, z] = [0, 1, 2].map(|axis| first["objects"]["player"]["position"][axis].as_f64().unwrap());
    assert!((x - 2.0).abs() < 0.2 && (y - 0.75).abs() < 0.05 && z < 115.0, "{x} {y} {z}");
}

#[test]
fn a_route_is_driven_to_its_end_and_one_that_is_not_listed_is_refused() {
    let folder = Folder::new();
    let rows = (0..24)
        .map(|y| (0..24).map(|x| if (4..20).contains(&x) && y < 20 { '@' } else { '.' }).collect::<String>() + "\r\n");
    std::fs::write(
        folder.0.path().join("u.map"),
        format!("type octile\nheight 24\nwidth 24\nmap\n{}", rows.collect::<String>()),
    )
    .unwrap();
    std::fs::write(folder.0.path().join("u.scen"), "version 1\n0\tu.map\t24\t24\t3\t0\t20\t0\t57\n").unwrap();
    let flags = format!("{OWN_FILES} --set map=u.map --set routes=u.scen --set speed=60");
    let report = folder.simulate(BIG_WORLD, &flags);
    assert_eq!(
        (&report["clocks"], &report["objects"]["player"]["position"]),
        (&229.into(), &serde_json::json!([34.0, 0.0, -46.0]))
    );
    let refused = folder.command(BIG_WORLD, &format!("{flags} --set route=1 --headless")).output().unwrap();
    assert!(
        refused.status.code() == Some(1)
            && String::from_utf8_lossy(&refused.stderr).contains("u.scen: there is no route 1")
    );
}

#[test]
fn a_bake_that_is_killed_leaves_no_pack_and_the_next_cleans_up() {
    let (folder, flags) = (Folder::new(), format!("{OWN_FILES} --set cells=128 --clocks 1"));
    let files = || {
        let worlds = folder.0.path().join("worlds").read_dir().into_iter().flatten().flatten();
        let names = worlds
            .flat_map(|world| world.path().read_dir().unwrap())
            .map(|file| file.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name != "lock").collect::<Vec<_>>()
    };
    let baking = Running(folder.command(BIG_WORLD, &flags).arg("--headless").spawn().unwrap());
    wait_until("the bake begins", || files().pop());
    drop(baking);
    assert!(files()[0].starts_with(".unfinished"));
    folder.simulate(BIG_WORLD, &flags);
    assert_eq!(files(), ["world.pack"]);
}

/// Drives a route of a real map in real time, over a slow source and with a cold cache.
fn drive(data: &Path, worlds: &Path, map: &str, route: u32, predictor: &str) -> (Folder, Command) {
    let (folder, map) = (Folder::new(), data.join(format!("maps/{map}_0_512.map")));
    let slow = "--set streamer.ram_mb=32 --set streamer.source_mb_per_s=4 --set streamer.source_latency_ms=20";
    let mut command = folder.command(
        BIG_WORLD,
        &format!(
            "{OWN_FILES} {slow} --headless --without graphics --set route={route} --set streamer.predictor={predictor}"
        ),
    );
    for (name, path) in [
        ("worlds", worlds.to_owned()),
        ("kit", data.join("city-kit")),
        ("routes", map.with_added_extension("scen")),
        ("map", map),
    ] {
        command.arg("--set").arg(format!("{name}={}", path.display()));
    }
    (folder, command)
}

#[test]
#[ignore = "needs real data"]
fn real_data_a_street_map_makes_a_world_of_640_mb_that_streams_within_its_budget() {
    let data =
        PathBuf::from(std::env::var_os("PURLIN_TEST_DATA").expect("set PURLIN_TEST_DATA to the folder of real data"));
    let worlds = tempfile::tempdir().unwrap();
    let run = |flags: &str| {
        let (folder, mut command) = drive(&data, worlds.path(), "Boston", 1000, "pvs");
        assert!(command.args(flags.split(' ').flat_map(|flag| ["--set", flag])).status().unwrap().success());
        folder.report()
    };
    // Frames wait for their loads here, so that nothing depends on how busy the machine is.
    let report = run("streamer.wait=true streamer.source_latency_ms=0 streamer.source_mb_per_s=1e6 speed=120");
    let figure = |name: &str| stats(&report)[name].as_f64().unwrap();
    assert!(
        figure("world_bytes") > 640e6
            && (16e6..=32e6).contains(&figure("ram_peak_bytes"))
            && figure("source_bytes_read") > 64e6
    );
    assert_eq!((figure("missed_frames"), figure("detail"), &report["clocks"]), (0.0, 1.0, &803.into()));
}

#[test]
#[cfg(target_os = "linux")]
fn a_shipped_city_is_baked_on_the_players_machine() {
    let folder = Folder::new();
    let run = |program: &std::path::Path, user: &str, arguments: &str| {
        let mut command = std::process::Command::new(program);
        ["CACHE", "DATA"]
            .iter()
            .for_each(|kind| _ = command.env(format!("XDG_{kind}_HOME"), folder.0.path().join(user)));
        let output = command.current_dir(&folder.0).args(arguments.split(' ')).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{said}");
        said
    };
    run(env!("CARGO_BIN_EXE_big_world").as_ref(), "author", "ship --out out --set cells=64 --set texels=4");
    std::fs::remove_dir_all(folder.0.path().join("author")).unwrap();
    assert!(folder.size_of("out/data/scenes/big_world.toml").max(folder.size_of("out/data/big_world.toml")) > 0);
    let said = run(&folder.0.path().join("out/big_world"), "player", "--headless --clocks 5 --without graphics");
    assert!(said.contains("baking into") && said.contains("player") && !said.contains("warning"), "{said}");
}
