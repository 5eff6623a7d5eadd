//! Measures how many times as fast each sample runs on several threads as on one.
#![allow(clippy::disallowed_methods, reason = "they only lay out charts")]

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use clap::Parser;
use purlin::{Error, Result};

/// Each sample, with flags that make its frames large enough to share.
const SAMPLES: [(&str, &str); 7] = [
    ("beam_physics", "--set beams=3000 --clocks 560"),
    ("flock", "--set agents=100000 --clocks 120"),
    ("cloth", "--clocks 600"),
    ("arena", "--set enemies=300 --set autopilot=true --clocks 600"),
    ("soccer", "--clocks 10000"),
    ("big_world", "--clocks 3000"),
    ("custom_system", "--clocks 10000"),
];
const COLORS: [&str; 8] = ["steelblue", "darkorange", "seagreen", "crimson", "purple", "sienna", "teal", "black"];

/// Runs the samples, which must have been built into the same folder, without graphics
#[derive(Parser)]
struct Arguments {
    /// Runs of each, of which the fastest counts
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Add bare rapier, from the rows of `benches beams --threads 1,2,4,… --json FILE`
    #[arg(long, value_name = "FILE")]
    rapier: Option<PathBuf>,
    /// Draw the speed-ups
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
}

/// A program's times, each with its number of threads. The first is on one thread.
struct Curve {
    name: &'static str,
    times: Vec<(usize, f64)>,
}

impl Curve {
    fn speed_ups(&self) -> impl Iterator<Item = (usize, f64)> {
        self.times.iter().map(|&(threads, time)| (threads, self.times[0].1 / time))
    }
}

fn seconds(sample: &str, flags: &str, threads: usize) -> Result<f64> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name(sample));
    command.args(flags.split(' ')).args(["--headless", "--without", "graphics", "--threads", &threads.to_string()]);
    let start = Instant::now();
    let output = command.stdout(Stdio::null()).output();
    let output = output.map_err(|error| Error::from(error).help("run `cargo build --workspace` first"))?;
    if !output.status.success() {
        return Err(Error::new(String::from_utf8_lossy(&output.stderr)));
    }
    Ok(start.elapsed().as_secs_f64())
}

/// The thread counts take turns, so that the machine's moods fall on them alike.
fn measure((name, flags): (&'static str, &str), counts: &[usize], rounds: u16) -> Result<Curve> {
    let mut times: Vec<(usize, f64)> = counts.iter().map(|&threads| (threads, f64::INFINITY)).collect();
    for _ in 0..rounds {
        for (threads, best) in &mut times {
            *best = best.min(seconds(name, flags, *threads).map_err(|error| error.context(name))?);
        }
    }
    Ok(Curve { name, times })
}

fn bare_rapier(rows: &Path) -> Result<Curve> {
    let rows: Vec<serde_json::Value> = serde_json::from_slice(&std::fs::read(rows)?)?;
    let rows = rows.iter().filter(|row| row["workload"] == "beams" && row["implementation"] == "rapier");
    let mut times: Vec<_> =
        rows.filter_map(|row| Some((row["threads"].as_u64()? as usize, row["median_ns"].as_f64()?))).collect();
    times.sort_by_key(|(threads, _)| *threads);
    match times.first() {
        Some((1, _)) => Ok(Curve { name: "bare rapier", times }),
        _ => Err(Error::new("it has no row for rapier in `beams` on one thread")),
    }
}

/// Both axes are logarithmic, so that a perfect speed-up is the diagonal.
fn chart(curves: &[Curve], counts: &[usize]) -> Result<String> {
    let most = counts.last().map_or(2.0, |&most| most.max(2) as f64);
    let along = |value: f64| 360.0 * value.max(1.0).log2() / most.log2();
    let (x, y) = (|threads: usize| 50.0 + along(threads as f64), |speed_up: f64| 400.0 - along(speed_up));
    let mut svg = String::from(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="580" height="440" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/><text x="10" y="20" font-weight="bold">Speed-up by threads</text>
"#,
    );
    for &count in counts {
        let (x, y) = (x(count), y(count as f64));
        writeln!(svg, r#"<path d="M{x} 40V400M50 {y}H410" stroke="lightgray"/>"#)?;
        writeln!(
            svg,
            r#"<text x="{x}" y="420" text-anchor="middle">{count}</text><text x="15" y="{y}">{count}×</text>"#
        )?;
    }
    for ((curve, color), line) in curves.iter().zip(COLORS).zip((50..).step_by(20)) {
        let points: Vec<_> =
            curve.speed_ups().map(|(threads, gain)| format!("{:.1},{:.1}", x(threads), y(gain))).collect();
        writeln!(svg, r#"<polyline points="{}" fill="none" stroke="{color}" stroke-width="2"/>"#, points.join(" "))?;
        writeln!(svg, r#"<text x="430" y="{line}" fill="{color}">{}</text>"#, curve.name)?;
    }
    Ok(svg + "</svg>\n")
}

fn main() -> Result<()> {
    let (arguments, cores) = (Arguments::parse(), std::thread::available_parallelism()?.get());
    let counts: Vec<usize> = (0..).map(|power| 1 << power).take_while(|&count| count < cores).chain([cores]).collect();
    let rapier = arguments.rapier.map(|rows| bare_rapier(&rows).map_err(|error| error.context(rows.display())));
    let mut curves = Vec::new();
    for curve in rapier.into_iter().chain(SAMPLES.iter().map(|&sample| measure(sample, &counts, arguments.rounds))) {
        let curve = curves.push_mut(curve?);
        let figures: Vec<_> = curve.speed_ups().map(|(threads, gain)| format!("{threads}: {gain:.2}×")).collect();
        println!("{:14} {}", curve.name, figures.join("   "));
    }
    if let Some(path) = arguments.chart {
        std::fs::write(&path, chart(&curves, &counts)?).map_err(|error| Error::cannot_write(&path, error))?;
    }
    Ok(())
}
