//! Tracy and the trace file, from outside the process.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::sample::*;

const TURRETS: &str = env!("CARGO_BIN_EXE_custom_system");

fn with_port(folder: &Folder, sample: &str, arguments: &str) -> (Running, std::net::SocketAddr) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = folder.command(sample, arguments);
    (
        Running(
            command
                .args(["--headless", "--without", "graphics"])
                .env("TRACY_PORT", address.port().to_string())
                .spawn()
                .unwrap(),
        ),
        address,
    )
}

#[test]
fn tracy_gets_the_zones_of_systems_subtasks_and_waits() {
    const PROTOCOL: u32 = 76;
    const WELCOME: u8 = 1;
    let folder = Folder::new();
    let (_running, address) =
        with_port(&folder, FLOCK, "--fps 60 --tracy --threads 2 --set agents=4000 --set squads=2 --mode free-step");
    let mut viewer = wait_until("Tracy listens", || TcpStream::connect(address).ok());
    viewer.write_all(&[&b"TracyPrf"[..], &PROTOCOL.to_le_bytes()].concat()).unwrap();
    viewer.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    let mut read = |count: usize| {
        let mut bytes = vec![0; count];
        viewer.read_exact(&mut bytes).map(|()| bytes).unwrap()
    };
    assert_eq!(read(1), [WELCOME]);
    // The welcome, and where an on-demand capture starts. Then come LZ4 blocks, each after its size.
    read(1170 + 16);
    let mut stream = Vec::new();
    wait_until("the zones have come", || {
        let size = u32::from_le_bytes(read(4).try_into().unwrap());
        let earlier = &stream[stream.len().saturating_sub(1 << 16)..];
        let block = lz4_flex::block::decompress_with_dict(&read(size as usize), 1 << 18, earlier).unwrap();
        stream.extend(block);
        let text = String::from_utf8_lossy(&stream);
        ["frame", "clock", "routing", "flocking subtasks", "distribution", "wait for landing"]
            .iter()
            .all(|zone| text.contains(zone))
            .then_some(())
    });
}

/// Where a process listens, as `/proc/net` spells it.
#[cfg(target_os = "linux")]
fn sockets(process: &Running) -> Vec<String> {
    let files = std::fs::read_dir(format!("/proc/{}/fd", process.0.id())).unwrap();
    let inodes: Vec<_> =
        files.filter_map(|file| Some(file.ok()?.path().read_link().ok()?.to_str()?.to_owned())).collect();
    let tables = ["tcp", "tcp6", "udp", "udp6"]
        .map(|table| std::fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default());
    let rows =
        tables.iter().flat_map(|table| table.lines().skip(1)).map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| inodes.contains(&format!("socket:[{}]", row[9]))).map(|row| row[1].into()).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn a_port_is_open_only_with_the_flag_and_only_on_loopback() {
    let folder = Folder::new();
    let (plain, _) = with_port(&folder, TURRETS, "--fps 60 --record run");
    wait_until("clocks run", || (folder.size_of("run") > 2000).then_some(()));
    assert_eq!(sockets(&plain), [""; 0]);
    let (profiled, address) = with_port(&folder, TURRETS, "--fps 60 --tracy");
    let open = wait_until("Tracy listens", || Some(sockets(&profiled)).filter(|open| !open.is_empty()));
    assert_eq!(open, [format!("0100007F:{:04X}", address.port())]);
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_viewer_memory_is_level_over_100_000_frames() {
    let folder = Folder::new();
    let (running, _) = with_port(&folder, TURRETS, "--tracy --threads 1 --mode lock-step --record run");
    // A clock adds under 40 bytes to the recording.
    let [early, late] = [5_000, 105_000].map(|frames| {
        wait_until("the frames have run", || (folder.size_of("run") > frames * 40).then_some(()));
        let status = std::fs::read_to_string(format!("/proc/{}/status", running.0.id())).unwrap();
        status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<u64>().unwrap()
    });
    assert!(late < early + 500, "from {early} kB to {late} kB");
}

fn trace(sample: &str, arguments: &str) -> Vec<serde_json::Value> {
    let folder = Folder::new();
    assert!(
        folder.command(sample, arguments).args(["--headless", "--trace", "trace.json"]).status().unwrap().success()
    );
    let mut trace: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.0.path().join("trace.json")).unwrap()).unwrap();
    serde_json::from_value(trace["traceEvents"].take()).unwrap()
}

fn count(trace: &[serde_json::Value], kind: &str, name: &str) -> usize {
    trace.iter().filter(|event| event["ph"] == kind && (event["name"] == name || event["args"]["name"] == name)).count()
}

#[test]
fn a_trace_has_named_threads_zones_plots_and_messages() {
    let broken = tempfile::Builder::new().suffix(".glb").tempfile().unwrap();
    let beams = trace(
        BEAMS,
        &format!(
            "--without graphics --clocks 20 --threads 2 --set streamer.watch=false --set model={}",
            broken.path().display()
        ),
    );
    assert_eq!(
        [("X", "frame"), ("X", "clock"), ("C", "tasks.steals"), ("C", "changes.position"), ("C", "streamer.ram_bytes")]
            .map(|(kind, name)| count(&beams, kind, name)),
        [20; 5]
    );
    for (kind, name) in [
        ("M", "main"),
        ("X", "physics"),
        ("X", "distribution"),
        ("X", "load"),
        ("C", "tasks.queue_depth"),
        ("C", "changes.position"),
    ] {
        assert!(count(&beams, kind, name) > 0, "{name}");
    }
    assert!(beams.iter().any(|event| event["ph"] == "i" && event["name"].as_str().unwrap().starts_with("warning: ")));
    let turrets = trace(TURRETS, "--without graphics --clocks 20");
    assert!(count(&turrets, "X", "search") > 0 && count(&turrets, "M", "turret") == 1);
}

#[test]
fn a_trace_shows_the_threads_that_a_large_step_borrows() {
    let trace = trace(BEAMS, "--without graphics --without audio --clocks 30 --threads 2 --set beams=5000");
    assert_eq!(
        [("X", "physics step"), ("C", "physics.threads")].map(|(kind, name)| count(&trace, kind, name)),
        [30; 2]
    );
    let plots = trace.iter().filter(|event| event["ph"] == "C" && event["name"] == "physics.threads");
    let shared =
        plots.filter(|event| event["args"].as_object().unwrap().values().any(|threads| threads == 2.0)).count();
    // Which steps get a second thread is up to timing.
    assert_eq!(shared > 0, std::thread::available_parallelism().unwrap().get() > 1);
    let threads_of = |name: &str| -> std::collections::BTreeSet<_> {
        trace.iter().filter(|event| event["name"] == name).map(|event| event["tid"].as_u64()).collect()
    };
    assert!(count(&trace, "X", "physics subtasks") >= shared);
    assert_eq!(threads_of("physics subtasks").union(&threads_of("physics step")).count() > 1, shared > 0);
}

#[test]
#[ignore = "needs a GPU adapter with timestamps"]
fn a_trace_has_the_gpus_zones() {
    let trace = trace(TURRETS, "--clocks 5 --size 160x120 --set graphics.offscreen_every=1");
    assert_eq!(
        [("M", "GPU"), ("X", "picture"), ("X", "shadows")].map(|(kind, name)| count(&trace, kind, name)),
        [1, 6, 18]
    );
}
