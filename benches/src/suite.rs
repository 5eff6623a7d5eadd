//! The parent's side: which implementations run each workload, and the interleaving of their rounds.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use purlin::{Error, Result};
use serde::Serialize;

pub const POOL_WORKLOADS: [&str; 7] = ["join", "spawn", "for_100k", "for_1k", "skewed", "graph", "burst"];
/// Shown beside Bevy's default. They count as the peer to beat only in the gameplay workloads.
pub const VARIANTS: [&str; 4] = ["bevy_one_thread", "bevy_mixed", "bevy_dirty_list", "bevy_par_iter"];
const WAYS_OF_BEVY: [&str; 3] = ["bevy", "bevy_one_thread", "bevy_mixed"];

pub fn workloads() -> Vec<String> {
    let changes = ["100k", "1m"]
        .into_iter()
        .flat_map(|size| ["0.1", "1", "10", "100"].map(|percent| format!("changes_{size}_{percent}")));
    let rest = ["contended", "churn", "game", "flock", "still_1k", "still_1m", "load", "frame_cap", "empty_60fps"];
    POOL_WORKLOADS
        .into_iter()
        .chain(["systems_64"])
        .map(String::from)
        .chain(changes)
        .chain(crate::gameplay::WORKLOADS.map(String::from))
        .chain(crate::snapshots::WORKLOADS.map(String::from))
        .chain(["rollback".into()])
        .chain(rest.into_iter().chain(crate::bodies::WORKLOADS).map(String::from))
        .chain(cfg!(feature = "graphics").then(|| "draw_100k".into()))
        .collect()
}

fn implementations(workload: &str) -> Vec<&'static str> {
    let (own, peers): (&[&str], &[&str]) = match workload {
        "join" => (&["serial"], &["rayon", "chili", "tbb"]),
        "spawn" | "graph" => (&["serial"], &["rayon", "bevy_tasks", "tbb"]),
        "for_100k" | "for_1k" | "skewed" | "burst" => (&["serial"], &["rayon", "chili", "bevy_tasks", "tbb"]),
        "systems_64" | "churn" | "game" => (&[], &["bevy", "bevy_one_thread"]),
        "contended" => (&["serial"], &["bevy", "bevy_par_iter"]),
        _ if crate::snapshots::WORKLOADS.contains(&workload) => (&[], &["bevy"]),
        "rollback" => (&["no_session"], &[]),
        "load" => (&["toml"], &[]),
        _ if crate::by_hand::WORKLOADS.contains(&workload) => (&["serial"], &WAYS_OF_BEVY),
        _ if crate::gameplay::WORKLOADS.contains(&workload) => (&[], &WAYS_OF_BEVY),
        "frame_cap" => (&["spin_sleep"], &[]),
        _ if workload.starts_with("changes") => (&["serial"], &["bevy", "bevy_one_thread", "bevy_dirty_list"]),
        _ if crate::bodies::WORKLOADS.contains(&workload) => (&["rapier"], &[]),
        _ => (&[], &[]),
    };
    [&["purlin"][..], own, if cfg!(feature = "peers") { peers } else { &[] }].concat()
}

/// The median, least and greatest are over the rounds' medians.
#[derive(Serialize)]
pub struct Row {
    pub workload: String,
    pub implementation: &'static str,
    pub threads: usize,
    pub median_ns: u64,
    min_ns: u64,
    max_ns: u64,
    pub cpu_percent: f64,
}

struct Contestant {
    implementation: &'static str,
    threads: usize,
    process: Child,
    answers: Lines<BufReader<ChildStdout>>,
    rounds: Vec<(u64, f64)>,
}

impl Contestant {
    fn answer(&mut self) -> Result<String> {
        Ok(self
            .answers
            .next()
            .ok_or_else(|| Error::new(format!("`{}` ended without an answer", self.implementation)))??)
    }

    fn run_round(&mut self) -> Result<()> {
        self.process.stdin.iter_mut().try_for_each(|orders| writeln!(orders))?;
        let answer = self.answer()?;
        let (median, load) = answer.split_once(' ').ok_or_else(|| Error::new(format!("`{answer}` is no result")))?;
        self.rounds.push((median.parse()?, load.parse()?));
        Ok(())
    }

    fn row(&mut self, workload: &str) -> Row {
        let (middle, last) = (self.rounds.len() / 2, self.rounds.len() - 1);
        self.rounds.sort_by(|a, b| a.1.total_cmp(&b.1));
        let cpu_percent = (self.rounds[middle].1 * 10.0).round() / 10.0;
        self.rounds.sort_by_key(|round| round.0);
        let [min_ns, median_ns, max_ns] = [0, middle, last].map(|at| self.rounds[at].0);
        Row {
            workload: workload.into(),
            implementation: self.implementation,
            threads: self.threads,
            median_ns,
            min_ns,
            max_ns,
            cpu_percent,
        }
    }
}

/// A child ends when its input does.
impl Drop for Contestant {
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

#[derive(Default)]
pub struct Suite {
    tbb: Option<PathBuf>,
}

impl Suite {
    /// All of a workload's processes, for every thread count, take turns round by round, so that the
    /// machine's moods fall on them alike.
    pub fn measure(&mut self, workload: &str, thread_counts: &[usize], rounds: usize) -> Result<Vec<Row>> {
        let (mut contestants, mut expected) = (Vec::new(), None);
        for (&threads, implementation) in thread_counts
            .iter()
            .flat_map(|threads| implementations(workload).into_iter().map(move |name| (threads, name)))
        {
            let mut contestant = self.start(workload, implementation, threads)?;
            let checksum = contestant.answer()?;
            if checksum != *expected.get_or_insert_with(|| checksum.clone()) {
                return Err(Error::new(format!(
                    "`{implementation}` on {threads} threads has another checksum than `purlin`"
                )));
            }
            contestants.push(contestant);
        }
        for _ in 0..rounds {
            contestants.iter_mut().try_for_each(Contestant::run_round)?;
        }
        Ok(contestants.iter_mut().map(|contestant| contestant.row(workload)).collect())
    }

    fn start(&mut self, workload: &str, implementation: &'static str, threads: usize) -> Result<Contestant> {
        let mut command = Command::new(std::env::current_exe()?);
        match (implementation, &mut self.tbb) {
            ("tbb", Some(program)) => command = Command::new(program),
            ("tbb", none) => command = Command::new(none.insert(build_tbb()?)),
            _ => _ = command.args(["--serve", implementation]),
        }
        let mut process =
            command.args([workload, &threads.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(process.stdout.take().expect("it is piped")).lines();
        Ok(Contestant { implementation, threads, process, answers, rounds: Vec::new() })
    }
}

/// Builds the oneTBB program beside this one.
fn build_tbb() -> Result<PathBuf> {
    let (source, this) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("tbb"), std::env::current_exe()?);
    let (kernels, program) = (this.with_file_name("libkernels.a"), this.with_file_name("benches-tbb"));
    let mut rustc = Command::new("rustc");
    rustc
        .args(["--edition=2024", "--crate-type=staticlib", "-Copt-level=3", "-o"])
        .arg(&kernels)
        .arg(source.join("ffi.rs"));
    let mut cxx = Command::new("c++");
    cxx.args(["-std=c++17", "-O3", "-o"])
        .arg(&program)
        .arg(source.join("main.cpp"))
        .arg(&kernels)
        .args(["-ltbb", "-pthread", "-ldl"]);
    if rustc.status()?.success() && cxx.status()?.success() {
        return Ok(program);
    }
    Err(Error::new("cannot build the oneTBB program").help("on Debian and Ubuntu, install `g++` and `libtbb-dev`"))
}
