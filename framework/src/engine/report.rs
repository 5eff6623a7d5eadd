//! The report of a run.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};

use super::Engine;
use super::session::NetReport;
use super::stages::Stage;
use crate::data::Data;
use crate::environment::HistoryStatus;
use crate::request::Mode;
use crate::scheduler::{Account, Histogram, Percentiles, SystemStatus};
use crate::system::{Blame, Stats};
use crate::tasks::{Nanos, nanos};

const CORES: [u32; 5] = [4, 8, 16, 32, 64];

/// What a run did and what it cost. It serialises as the report file, and displays as a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    format: u32,
    /// The scheduler's mode at the end.
    pub mode: Mode,
    /// The number of threads at the end.
    pub threads: usize,
    /// Clocks in this run, over all its scenes.
    pub clocks: u64,
    /// Frames in this run, without the extra one at its end.
    pub frames: u64,
    /// See [`Engine::state_hash`].
    #[serde(serialize_with = "in_hex")]
    pub state_hash: u64,
    /// Objects in the current scene.
    pub object_count: usize,
    /// Each named object's simulated values.
    objects: BTreeMap<String, BTreeMap<&'static str, Data>>,
    /// The time that a frame was busy: waits for tasks count, the wait for the next frame does not.
    pub frame_ms: Percentiles,
    /// The time of all tasks, subtasks and distributions in a mean frame, on all threads together.
    pub work_ms: f64,
    /// The longest chain of those in a mean frame.
    pub span_ms: f64,
    /// The systems on that chain, and `distribution`, each with its share of it.
    pub critical_path_ms: BTreeMap<&'static str, f64>,
    /// What work and span allow on 4 to 64 cores.
    pub speed_up: Vec<SpeedUp>,
    /// Real time that the simulation did not catch up on.
    pub dropped_ms: f64,
    /// Each system that any scene of the run used, or that was left out.
    pub systems: BTreeMap<&'static str, SystemReport>,
    /// `None` if no history is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<HistoryStatus>,
    /// `None` unless the game was shared with other machines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub net: Option<NetReport>,
    /// For each `OBJECT.VALUE` that was [asked about](crate::EngineBuilder::blame), its last changes, oldest first.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub blame: BTreeMap<String, Vec<Blame>>,
}

/// Bounds on how many times as fast as on one core a mean frame's work can run. They leave out the
/// cost of scheduling, and the limits of memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SpeedUp {
    /// On this many cores.
    pub cores: u32,
    /// What any scheduler reaches that leaves no core idle while there is work: Brent's bound.
    pub at_least: f64,
    /// The number of cores, or work over span if that is less.
    pub at_most: f64,
}

impl SpeedUp {
    fn of(cores: u32, work: f64, span: f64) -> Self {
        let (parallelism, count) = (if span > 0.0 { (work / span).max(1.0) } else { 1.0 }, f64::from(cores));
        Self { cores, at_least: parallelism / ((parallelism - 1.0) / count + 1.0), at_most: parallelism.min(count) }
    }
}

/// One system's part of a [`Report`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SystemReport {
    /// How it was faring at the end.
    pub status: SystemStatus,
    /// How often it was issued.
    pub updates: u64,
    /// How often a frame had to wait for it to land, in free-step.
    pub overruns: u64,
    /// The time of its primary task.
    pub ms: Percentiles,
    /// Its own figures.
    pub stats: Stats,
}

fn in_hex<S: Serializer>(hash: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{hash:016x}"))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.systems.keys().map(|name| name.len()).fold("system".len(), usize::max);
        let times = |ms: &Percentiles| format!("{:>9.3} {:>9.3} {:>9.3}", ms.p50, ms.p99, ms.max);
        writeln!(
            f,
            "{:width$}  {:7} {:>8} {:>9} {:>9} {:>9} {:>9}",
            "system", "status", "updates", "p50 ms", "p99 ms", "max ms", "overruns"
        )?;
        for (name, system) in &self.systems {
            let status = format!("{:?}", system.status).to_lowercase();
            writeln!(
                f,
                "{name:width$}  {status:7} {:>8} {} {:>9}",
                system.updates,
                times(&system.ms),
                system.overruns
            )?;
        }
        writeln!(f, "{:width$}  {:7} {:>8} {}", "frame", "", self.frames, times(&self.frame_ms))?;
        let mut path: Vec<_> = self.critical_path_ms.iter().filter(|(_, ms)| **ms >= self.span_ms / 100.0).collect();
        path.sort_by(|a, b| b.1.total_cmp(a.1));
        let path: Vec<_> = path.into_iter().map(|(name, ms)| format!("{name} {ms:.3}")).collect();
        let bound = |SpeedUp { cores, at_least, at_most }: &SpeedUp| format!("{cores}: {at_least:.1} to {at_most:.1}");
        writeln!(f, "work {:.3} ms a frame, span {:.3} ms: {}", self.work_ms, self.span_ms, path.join(", "))?;
        writeln!(f, "speed-up by cores  {}", self.speed_up.iter().map(bound).collect::<Vec<_>>().join("   "))?;
        write!(
            f,
            "{} clocks in {} on {} threads, {} objects, state hash {:016x}",
            self.clocks, self.mode, self.threads, self.object_count, self.state_hash
        )?;
        if self.dropped_ms >= 1.0 {
            write!(f, "\nthe simulation fell {:.0} ms behind real time", self.dropped_ms)?;
        }
        if let Some(HistoryStatus { bytes, oldest_clock, rewinds, .. }) = self.history {
            write!(f, "\nhistory: {:.1} MB, back to clock {oldest_clock}; rewinds: {rewinds}", bytes as f64 / 1e6)?;
        }
        if let Some(NetReport { rollbacks, longest_rollback, stalled_frames, desyncs, round_trip_ms, .. }) = self.net {
            write!(
                f,
                "\nnet: {round_trip_ms:.0} ms round trip; rollbacks: {rollbacks}, of up to {longest_rollback} clocks; "
            )?;
            write!(f, "stalled frames: {stalled_frames}; desyncs: {desyncs}")?;
        }
        self.blame.iter().try_for_each(|(value, changes)| write!(f, "\n{}", list_changes(value, changes)))
    }
}

pub(super) fn list_changes<'a>(value: &str, changes: impl IntoIterator<Item = &'a Blame>) -> String {
    let lines = changes.into_iter().fold(String::new(), |lines, change| format!("{lines}\n  {change}"));
    format!("`{value}` {}{lines}", if lines.is_empty() { "has not changed" } else { "has last changed in" })
}

struct SystemTotals {
    report: SystemReport,
    timing: Histogram,
}

/// Figures that outlive the scenes that they come from.
pub(super) struct Totals {
    frames: Histogram,
    account: Account,
    retired: BTreeMap<&'static str, SystemTotals>,
    /// Of the last session that has ended.
    pub net: Option<NetReport>,
}

impl Totals {
    pub fn new() -> Self {
        Self { frames: Histogram::new(), account: Account::new(), retired: BTreeMap::new(), net: None }
    }

    /// Takes over the figures of a scene that is about to be freed.
    pub fn retire(&mut self, stage: &mut Stage) {
        add_stage(&mut self.retired, stage);
        for system in stage.scene.systems_mut().map(|system| &mut system.measures) {
            (system.updates, system.overruns, system.timing) = (0, 0, Histogram::new());
        }
    }
}

fn entry<'a>(
    totals: &'a mut BTreeMap<&'static str, SystemTotals>,
    name: &'static str,
    status: SystemStatus,
) -> &'a mut SystemTotals {
    let report = SystemReport { status, updates: 0, overruns: 0, ms: Percentiles::default(), stats: Stats::default() };
    let entry = totals.entry(name).or_insert_with(|| SystemTotals { report, timing: Histogram::new() });
    entry.report.status = status;
    entry
}

fn add_stage(totals: &mut BTreeMap<&'static str, SystemTotals>, stage: &Stage) {
    for &(name, status) in &stage.absent {
        entry(totals, name, status);
    }
    for system in stage.scene.systems() {
        let entry = entry(totals, system.entry.name, system.status);
        entry.timing.add(&system.measures.timing);
        entry.report.updates += system.measures.updates;
        entry.report.overruns += system.measures.overruns;
        entry.report.stats = system.stats();
    }
}

impl Engine {
    pub(super) fn count_frame(&mut self) {
        self.totals.frames.record(nanos(self.busy));
        for stage in &mut self.stack {
            stage.scene.settle_account(&mut self.totals.account);
        }
    }

    /// The report of the run so far.
    pub fn report(&mut self) -> Report {
        let mut systems = BTreeMap::new();
        for (name, retired) in &self.totals.retired {
            let entry = entry(&mut systems, name, retired.report.status);
            entry.report = retired.report.clone();
            entry.timing.add(&retired.timing);
        }
        self.stack.iter().for_each(|stage| add_stage(&mut systems, stage));

        self.note_history();
        let state_hash = self.state_hash();
        let simulation = &self.top().scene.simulation;
        let (directory, types) = (&simulation.scene.directory, &simulation.catalog.types);
        let values = |slot| {
            simulation
                .state
                .columns
                .iter()
                .filter_map(|(index, column)| {
                    Some((types[index].name, column.to_data(slot)?.ok().filter(Data::is_readable)?))
                })
                .collect()
        };
        let mean = |total: Nanos| total as f64 / 1e6 / self.frame.number.max(1) as f64;
        let account = &self.totals.account;
        let (work_ms, span_ms) = (mean(account.work), mean(account.span()));
        Report {
            format: 1,
            history: self.frame.status.history,
            net: self.net_report(),
            blame: (self.journal.suspects.iter())
                .map(|it| (format!("{}.{}", it.object, it.value), it.changes.iter().cloned().collect()))
                .collect(),
            mode: self.frame.status.mode,
            threads: self.frame.status.threads,
            clocks: self.journal.clocks,
            frames: self.frame.number,
            state_hash,
            object_count: directory.object_count(),
            objects: directory
                .live()
                .iter()
                .filter_map(|slot| Some((directory.name(slot)?.to_string(), values(slot))))
                .collect(),
            frame_ms: self.totals.frames.percentiles(),
            work_ms,
            span_ms,
            critical_path_ms: account
                .chain
                .iter()
                .filter(|(_, span)| *span > 0)
                .map(|&(name, span)| (name, mean(span)))
                .collect(),
            speed_up: CORES.map(|cores| SpeedUp::of(cores, work_ms, span_ms)).into(),
            dropped_ms: self.rate.dropped().secs() * 1e3,
            systems: systems
                .into_iter()
                .map(|(name, totals)| (name, SystemReport { ms: totals.timing.percentiles(), ..totals.report }))
                .collect(),
        }
    }
}
