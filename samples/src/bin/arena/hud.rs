//! The health bar, the score, and how a save or a load has ended. It is a frame system, so nothing here
//! touches the simulation.

use purlin::RequestOutcome;
use purlin::prelude::*;
use purlin_interfaces::{Overlay, Widget};

use crate::health::Health;
use crate::referee::Score;

const BAR: f32 = 240.0;

/// `hud = { of = "hero" }`, on the object that carries the overlay.
#[derive(Serialize, Deserialize)]
pub struct Display {
    of: ObjectId,
}

/// How long it says how a save or a load has ended.
const NOTICE: Time = Time::from_millis(3000);

#[derive(Default)]
pub struct Hud {
    /// With the real time at which it goes.
    notice: Option<(&'static str, Time)>,
}

impl System for Hud {
    const NAME: &str = "hud";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = Display;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.observes::<Health>().observes::<Score>().receives::<RequestOutcome>().posts::<Overlay>();
        Ok(Self::default())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (now, before) = (task.frame()?.real_time, self.notice);
        self.notice.take_if(|(_, until)| *until < now);
        for (_, outcome) in task.events::<RequestOutcome>() {
            let words = match (&outcome.request, outcome.error.is_none()) {
                (Request::Save(_), true) => "Saved",
                (Request::Save(_), false) => "Save failed",
                (Request::Load(_), true) => "Loaded",
                (Request::Load(_), false) => "Load failed",
                _ => continue,
            };
            self.notice = Some((words, now + NOTICE));
        }
        if task.changed::<Health>().count() + task.changed::<Score>().count() == 0 && self.notice == before {
            return Ok(());
        }
        let score: Score = task.get(ObjectId::SCENE).copied().unwrap_or_default();
        task.each::<()>().for_each(|display, (), item| {
            let health = item.get::<Health>(display.of).map_or(0.0, |health| health.0);
            let mut widgets = vec![
                Widget::panel(BAR + 16.0, 62.0).at([0.0, 0.0], [12.0, 12.0]),
                Widget::panel(BAR * health, 18.0)
                    .colored([1.0 - health, health * 0.7, 0.02, 1.0])
                    .at([0.0, 0.0], [20.0, 20.0]),
                Widget::text(format!("score {}   wave {}", score.points, score.wave), 18.0)
                    .at([0.0, 0.0], [20.0, 46.0]),
            ];
            widgets.extend(score.is_over.then(|| Widget::text("GAME OVER\nR: again", 40.0).at([0.5, 0.4], [0.0, 0.0])));
            widgets.extend(self.notice.map(|(words, _)| Widget::text(words, 24.0).at([0.5, 1.0], [0.0, -40.0])));
            item.post(item.id(), Overlay(widgets));
        });
        Ok(())
    }
}
