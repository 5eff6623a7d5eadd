//! Sessions between real processes, on loopback.

use std::io::{BufRead, BufReader, Read};
use std::process::{ChildStderr, Stdio};

use crate::sample::*;

const QUIET: &str = "--headless --without graphics --threads 1";

fn start(folder: &Folder, sample: &str, flags: &str) -> (Running, BufReader<ChildStderr>) {
    let mut child = folder.command(sample, &format!("{QUIET} {flags}")).stderr(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(child.stderr.take().unwrap());
    (Running(child), said)
}

/// Its exit status, and the rest of what it has said.
fn end((mut running, mut said): (Running, BufReader<ChildStderr>)) -> (i32, String) {
    let mut rest = String::new();
    said.read_to_string(&mut rest).unwrap();
    (running.0.wait().unwrap().code().unwrap(), rest)
}

fn address(said: &mut BufReader<ChildStderr>) -> String {
    said.lines().find_map(|line| line.unwrap().strip_prefix("hosting at ").map(String::from)).unwrap()
}

#[test]
fn soccer_ends_on_one_hash_for_a_dedicated_host_its_players_a_spectator_and_their_recordings() {
    let folders = [(); 6].map(|()| Folder::new());
    for (folder, text) in folders.iter().zip(["pitch\n", "\u{feff}pitch\r\n", "pitch", "pitch", "ditch", "pitch"]) {
        std::fs::write(folder.0.path().join("secret"), text).unwrap();
    }
    let common = "--clocks 300 --passphrase-file secret --record match --save end";
    let mut host = start(&folders[0], SOCCER, &format!("{common} --host 127.0.0.1:0 --dedicated --players 2"));
    let address = address(&mut host.1);
    let join = |at: usize, flags: &str| start(&folders[at], SOCCER, &format!("{common} --join {address} {flags}"));
    for (at, flags, why) in
        [(4, "", "the passphrase is wrong"), (5, "--set mass=60", "`variables.mass` is 70 on the host and 60 here")]
    {
        let (status, said) = end(join(at, flags));
        assert!(status == 1 && said.contains(why), "{said}");
    }
    let mut spectator = join(3, "--spectate");
    assert_eq!((&mut spectator.1).lines().next().unwrap().unwrap(), "joined as a spectator");
    for (status, said) in [join(1, "--monkey 1"), join(2, "--monkey 2"), spectator, host].map(end) {
        assert_eq!(status, 0, "{said}");
    }

    let reports = [0, 1, 2, 3].map(|at| folders[at].report());
    let mut players = reports.each_ref().map(|report| report["net"]["player"].as_u64());
    players[1..3].sort_unstable();
    assert_eq!(players, [None, Some(0), Some(1), None]);
    assert_eq!(reports[0]["objects"]["player1"]["played_by"]["is_human"], true);
    for (folder, report) in folders.iter().zip(&reports) {
        assert_eq!((&report["clocks"], &report["state_hash"]), (&300.into(), &reports[0]["state_hash"]));
        assert!(
            report["net"]["desyncs"] == 0 && report["net"]["bytes_received"].as_u64() > Some(1000),
            "{}",
            report["net"]
        );
        let replay = folder.simulate(SOCCER, "--replay match");
        assert_eq!((&replay["state_hash"], replay.get("net")), (&report["state_hash"], None));
        assert_eq!(folder.simulate(SOCCER, "--load end --clocks 30")["frames"], 30);
    }
}

#[test]
fn flags_that_cannot_work_are_refused_before_any_clock() {
    let folder = Folder::new();
    std::fs::write(folder.0.path().join("empty"), "\n").unwrap();
    let world =
        "--set worlds=worlds --set streamer.cache_dir=cache --set streamer.save=changes --set cells=96 --set texels=4";
    for (sample, flags, status, why) in [
        (SOCCER, "--host 192.0.2.1:0", 1, "--passphrase-file"),
        (SOCCER, "--host 127.0.0.1", 1, "an address and a port"),
        (SOCCER, "--host 127.0.0.1:0 --players 9", 1, "at most 8 players"),
        (SOCCER, "--host 127.0.0.1:0 --passphrase-file empty", 1, "the file is empty"),
        (SOCCER, "--host 127.0.0.1:0 --passphrase-file none", 1, "cannot read a passphrase from none"),
        (SOCCER, "--host 127.0.0.1:0 --join 127.0.0.1:1", 2, "cannot be used with"),
        (SOCCER, "--host 127.0.0.1:0 --spectate", 2, "cannot be used with"),
        (SOCCER, "--host 127.0.0.1:0 --replay match", 2, "cannot be used with"),
        (SOCCER, "--dedicated", 2, "--host"),
        (env!("CARGO_BIN_EXE_big_world"), &format!("--host 127.0.0.1:0 {world}"), 1, "streams its world"),
    ] {
        let (found, said) = end(start(&folder, sample, &format!("--clocks 5 {flags}")));
        assert!(found == status && said.contains(why), "{flags}: {said}");
    }
}
