//! Shows what a step of physics takes, and on how many threads, from the engine's own profile.

use purlin::Insight;
use purlin::prelude::*;
use purlin_interfaces::{Element, Ui};

/// How often the figures are brought up to date. They are the means over that time.
const REFRESH: Time = Time::from_millis(300);

#[derive(Default)]
struct Totals {
    steps: u32,
    time: Time,
    threads: f64,
}

/// Its one object carries the text.
pub struct Stopwatch {
    /// A run with no window is there to be measured or compared, so it is not profiled.
    has_window: bool,
    since: Time,
    totals: Totals,
}

impl System for Stopwatch {
    const NAME: &str = "stopwatch";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Ui>().brings("ui");
        Ok(Self { has_window: setup.platform().window().is_some(), since: Time::ZERO, totals: Totals::default() })
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let frame = task.frame()?;
        let Some(insight) = &frame.insight else {
            // Also when the monitor has closed, which ends its own request.
            if self.has_window {
                task.request(Request::Examine(Some(0..0)));
            }
            return Ok(());
        };
        self.totals.add(insight);
        if frame.real_time - self.since >= REFRESH && self.totals.steps > 0 {
            let text = std::mem::take(&mut self.totals).describe(insight, frame.status.threads);
            let ui = Ui::hud([Element::column([Element::text(text)]).padding(6.0).background([0.0, 0.0, 0.0, 0.7])]);
            task.each::<()>().for_each(|(), (), item| item.post(item.id(), ui.clone()));
            self.since = frame.real_time;
        }
        Ok(())
    }
}

fn figures<'a>(insight: &'a Insight, name: &'a str) -> impl Iterator<Item = f64> + 'a {
    insight.figures.iter().filter(move |(known, _)| known == name).map(|(_, figure)| *figure)
}

impl Totals {
    fn add(&mut self, insight: &Insight) {
        for step in insight.zones.iter().filter(|zone| zone.name == "physics step") {
            self.steps += 1;
            self.time += step.time.end - step.time.start;
        }
        self.threads += figures(insight, "physics.threads").sum::<f64>();
    }

    fn describe(&self, insight: &Insight, threads: usize) -> String {
        let steps = f64::from(self.steps);
        let (millis, used) = (self.time.secs() * 1e3 / steps, self.threads / steps);
        let awake = figures(insight, "physics.awake").last().unwrap_or(0.0);
        format!("step {millis:5.2} ms on {used:.1} of {threads} threads, {awake} bodies awake")
    }
}
