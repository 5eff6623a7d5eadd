//! The engine's side of the profile: its plots, the trace file, and each frame's insight.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::Engine;
use crate::error::Result;
use crate::profile::{self, Capture, Record, Trace, What, plot};
use crate::system::{Insight, Stretch};
use crate::time::Time;

pub(super) struct Profiler {
    capture: Option<Capture>,
    trace: Option<Trace>,
    started: Instant,
    examined: Option<Range<usize>>,
    /// Jobs stolen up to the last frame, if that was plotted.
    steals: Option<usize>,
}

impl Profiler {
    /// If it `will_trace`, it captures from now on.
    pub fn new(will_trace: bool) -> Self {
        Self {
            capture: will_trace.then(Capture::start),
            trace: None,
            started: Instant::now(),
            examined: None,
            steals: None,
        }
    }

    pub fn trace_to(&mut self, path: &Path) -> Result<()> {
        self.trace = Some(Trace::create(path, self.started)?);
        Ok(())
    }

    pub fn examine(&mut self, objects: Option<Range<usize>>) {
        let is_wanted = objects.is_some() || self.trace.is_some();
        self.capture = is_wanted.then(|| self.capture.take().unwrap_or_else(Capture::start));
        self.examined = objects;
    }

    pub fn close(&mut self) -> Result<()> {
        if self.steals.take().is_some() {
            profile::linger();
        }
        let records = self.capture.take().map(|capture| capture.take()).unwrap_or_default();
        self.trace.take().map_or(Ok(()), |mut trace| trace.write(&records).and_then(|()| trace.close()))
    }
}

impl Engine {
    /// Changes are counted only in frames that are plotted.
    #[inline]
    pub(super) fn begin_profile(&mut self) -> profile::Zone {
        let scene = &mut self.top_mut().scene;
        if scene.presentation.probes.traffic.is_some() != profile::is_on() {
            scene.presentation.probes.traffic = profile::is_on().then(Vec::new);
            scene.systems_mut().for_each(|system| system.measures.spent = 0);
        }
        profile::zone("frame")
    }

    #[inline]
    pub(super) fn profile_frame(&mut self, start: Instant) -> Result<()> {
        self.frame.insight = None;
        if !profile::is_on() {
            self.profiler.steals = None;
            return Ok(());
        }
        self.plot_frame();
        profile::end_frame();
        let records = self.profiler.capture.as_ref().map(Capture::take).unwrap_or_default();
        let written = self.profiler.trace.as_mut().map_or(Ok(()), |trace| trace.write(&records));
        if let Some(objects) = self.profiler.examined.clone() {
            self.frame.insight = Some(Arc::new(self.insight(records, start, objects)));
        }
        written
    }

    fn plot_frame(&mut self) {
        let (steals, depth) = self.pools.frame.take_traffic();
        let before = self.profiler.steals.replace(steals);
        plot("tasks.steals", before.map_or(0, |before| steals.saturating_sub(before)) as f64);
        plot("tasks.queue_depth", depth as f64);
        let scene = &mut self.top_mut().scene;
        for (index, count) in scene.presentation.probes.traffic.iter_mut().flatten().enumerate() {
            plot(&format!("changes.{}", scene.simulation.catalog.types[index].name), std::mem::take(count) as f64);
        }
        for system in scene.systems_mut() {
            let name = system.entry.name;
            plot(&format!("work_ms.{name}"), std::mem::take(&mut system.measures.spent) as f64 / 1e6);
            plot(&format!("backlog.{name}"), system.observer.inbox.backlog() as f64);
            system.stats().iter().for_each(|(stat, figure)| plot(&format!("{name}.{stat}"), figure));
        }
    }

    fn insight(&mut self, records: Vec<Record>, start: Instant, objects: Range<usize>) -> Insight {
        let mut insight = Insight { busy: self.busy.into(), object_count: self.object_count(), ..Insight::default() };
        self.inspect(objects, &mut insight);
        for Record { thread, name, at, what } in records {
            let from = Time::from(at.saturating_duration_since(start)) - start.saturating_duration_since(at).into();
            let (thread, length) = match what {
                What::Zone(length) => (thread.1.clone(), length),
                What::GpuZone(length) => ("GPU".into(), length),
                What::Plot(figure) => {
                    insight.figures.push((name, figure));
                    continue;
                }
                What::Message => continue,
            };
            insight.zones.push(Stretch { thread, name, time: from..from + length.into() });
        }
        insight.zones.sort_by(|a, b| (&a.thread, a.time.start, b.time.end).cmp(&(&b.thread, b.time.start, a.time.end)));
        insight.figures.sort_by(|a, b| a.0.cmp(&b.0));
        insight
    }
}
