//! Measures what history costs each sample: in time for a frame, in time for a seek, and in memory over an hour.

use std::process::{Command, Stdio};

use clap::Parser;
use purlin::{Error, Result};
use serde_json::Value as Json;

/// Each sample, with flags that keep it busy, and the clocks for which it is timed.
const SAMPLES: [(&str, &str, u64); 7] = [
    ("beam_physics", "", 900),
    ("flock", "", 1200),
    ("cloth", "", 900),
    ("arena", "--set autopilot=true", 3600),
    ("soccer", "", 10_000),
    ("big_world", "", 3600),
    ("custom_system", "", 10_000),
];
const HOUR: u64 = 216_000;

/// Runs the samples, which must have been built into the same folder, with no window
#[derive(Parser)]
struct Arguments {
    /// The samples to run [default: all]
    names: Vec<String>,
    /// Runs with and without history, of which the fastest counts
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Draw each of the frames that are timed, which takes a GPU to mean anything
    #[arg(long)]
    draw: bool,
    /// Also run an hour of game time with this budget, and fail if history goes over it
    #[arg(long, value_name = "MB")]
    hour: Option<u64>,
}

/// What a run has reported, how long it took in seconds, and the most memory that it was seen to take, in megabytes.
fn run(sample: &str, flags: &str) -> Result<(Json, f64, f64)> {
    let folder = tempfile::tempdir()?;
    let mut command = Command::new(std::env::current_exe()?.with_file_name(sample));
    command.args(flags.split_whitespace()).args(["--headless", "--report", "report.json"]);
    if sample == "big_world" {
        command.args(["--set", "streamer.save=changes"]);
    }
    let start = std::time::Instant::now();
    let child = command.current_dir(&folder).stdout(Stdio::null()).spawn();
    let mut child = child.map_err(|error| Error::from(error).help("run `cargo build --workspace` first"))?;
    let (mut system, process, mut peak) = (sysinfo::System::new()?, sysinfo::Pid::from_u32(child.id()), 0);
    for poll in 0.. {
        if let Some(status) = child.try_wait()? {
            status.success().then_some(()).ok_or_else(|| Error::new(format!("`{sample} {flags}` has failed")))?;
            break;
        }
        if poll % 100 == 0 {
            system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[process]), false);
            peak = peak.max(system.process(process).map_or(0, sysinfo::Process::memory));
        }
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    let took = start.elapsed().as_secs_f64();
    Ok((serde_json::from_slice(&std::fs::read(folder.path().join("report.json"))?)?, took, peak as f64 / 1e6))
}

/// The two take turns, so that the machine's moods fall on them alike. What a run takes to start is left out.
fn frame_times(sample: &str, flags: &str, clocks: u64, rounds: u16) -> Result<[f64; 2]> {
    let mut best = [f64::INFINITY; 3];
    for _ in 0..rounds {
        for (best, (clocks, budget)) in best.iter_mut().zip([(0, 0), (clocks, 0), (clocks, 512)]) {
            *best = best.min(run(sample, &format!("{flags} --clocks {clocks} --history {budget}"))?.1);
        }
    }
    Ok([best[1], best[2]].map(|took| (took - best[0]) * 1e3 / clocks as f64))
}

fn main() -> Result<()> {
    let Arguments { names, rounds, draw, hour } = Arguments::parse();
    for (sample, flags, clocks) in
        SAMPLES.into_iter().filter(|it| names.is_empty() || names.iter().any(|name| name == it.0))
    {
        let (drawn, flags) =
            (format!("{flags} --set graphics.offscreen_every=1"), format!("{flags} --without graphics"));
        let [without, with] = frame_times(sample, if draw { &drawn } else { &flags }, clocks, rounds)?;
        print!("{sample:14} frame {without:.3} ms, {:+.1}% with history", (with / without - 1.0) * 100.0);
        // These lack the system that times seeks.
        if !["soccer", "custom_system"].contains(&sample) {
            let (report, ..) =
                run(sample, &format!("{flags} --clocks {} --history 512 --set controls.seek_at={clocks}", clocks + 9))?;
            let [mean, most] = ["mean_seek", "slowest_seek"]
                .map(|name| report["systems"]["controls"]["stats"][name].as_f64().unwrap_or(f64::NAN));
            print!("; a seek takes {mean:.0} clocks, and at most {most:.0}");
        }
        println!();
        let Some(budget) = hour else { continue };
        let (.., plain) = run(sample, &format!("{flags} --clocks {clocks} --history 0"))?;
        let (report, _, peak) = run(sample, &format!("{flags} --clocks {HOUR} --history {budget}"))?;
        let [bytes, oldest] =
            ["bytes", "oldest_clock"].map(|name| report["history"][name].as_f64().unwrap_or(f64::NAN));
        let (counted, minutes) = (bytes / 1e6, (HOUR as f64 - oldest) / 3600.0);
        println!(
            "{:14} after an hour {counted:.0} MB reach back {minutes:.1} minutes; the process has grown by {:.0} MB",
            "",
            peak - plain
        );
        if !(..=budget as f64).contains(&counted) {
            return Err(Error::new(format!("the history of `{sample}` is not within its budget")));
        }
    }
    Ok(())
}
