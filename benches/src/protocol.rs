//! The child's side of a measurement.
//!
//! A child runs one workload on one implementation. It prints a checksum when it is ready. Then, for
//! each line on its standard input, it runs a round and prints the round's median in nanoseconds and
//! its CPU use in percent. `tbb/main.cpp` does the same.

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

/// Runs before the checksum is taken.
pub const CHECKED_RUNS: usize = 3;
/// The period of the workloads that sleep between runs.
pub const PERIOD: Duration = Duration::from_nanos(8_333_333);
const ROUND: Duration = Duration::from_millis(40);

/// What a child was asked to run.
pub struct Order {
    pub workload: String,
    pub implementation: String,
    pub threads: usize,
}

pub trait Case {
    /// The timed work. Only peers are given a grain size.
    fn run(&mut self, grain: usize);

    fn checksum(&mut self) -> u64;

    /// The grain sizes to choose the best of.
    fn grains(&self) -> &'static [usize] {
        &[1]
    }

    /// For a workload that waits between runs or changes as it goes, a round is this many runs.
    fn runs_a_round(&self) -> Option<usize> {
        None
    }

    /// What comes before each run, untimed.
    fn wait(&mut self) {}

    /// The figure of a run that took `took`.
    fn figure(&mut self, took: Duration) -> Duration {
        took
    }
}

/// A case that is two closures over a state.
pub struct Simple<S, R, C>(pub S, pub R, pub C);

impl<S, R: FnMut(&mut S), C: FnMut(&mut S) -> u64> Case for Simple<S, R, C> {
    fn run(&mut self, _: usize) {
        (self.1)(&mut self.0);
    }

    fn checksum(&mut self) -> u64 {
        (self.2)(&mut self.0)
    }
}

pub fn serve_simple<S>(state: S, run: impl FnMut(&mut S), checksum: impl FnMut(&mut S) -> u64) {
    serve(Simple(state, run, checksum));
}

fn round(case: &mut impl Case, grain: usize) -> (Duration, f64) {
    let (start, cpu, mut times) = (Instant::now(), ProcessTime::now(), Vec::new());
    while case.runs_a_round().map_or(times.len() < 5 || start.elapsed() < ROUND, |runs| times.len() < runs) {
        case.wait();
        let begun = Instant::now();
        case.run(grain);
        let took = begun.elapsed();
        times.push(case.figure(took));
    }
    let load = 100.0 * cpu.elapsed().as_secs_f64() / start.elapsed().as_secs_f64();
    times.sort_unstable();
    (times[times.len() / 2], load)
}

pub fn serve(mut case: impl Case) {
    let grains = case.grains();
    (0..CHECKED_RUNS).for_each(|_| case.run(grains[0]));
    let checksum = case.checksum();
    let mut best = (Duration::MAX, grains[0]);
    for &grain in grains.iter().chain(grains).filter(|_| grains.len() > 1) {
        best = best.min((round(&mut case, grain).0, grain));
    }
    println!("{checksum}");
    for _ in std::io::stdin().lines() {
        let (median, load) = round(&mut case, best.1);
        println!("{} {load}", median.as_nanos());
    }
}

/// Sleeps to a steady rate, as a program with no frame cap would.
pub struct Metronome(pub Instant);

impl Metronome {
    pub fn wait(&mut self) {
        self.0 = (self.0 + PERIOD).max(Instant::now() + PERIOD / 2);
        std::thread::sleep(self.0.saturating_duration_since(Instant::now()));
    }
}
