//! The health bar and the score. It is a frame system, so nothing here touches the simulation.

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

pub struct Hud;

impl System for Hud {
    const NAME: &str = "hud";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = Display;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.observes::<Health>().observes::<Score>().posts::<Overlay>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        if task.changed::<Health>().count() + task.changed::<Score>().count() == 0 {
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
            item.post(item.id(), Overlay(widgets));
        });
        Ok(())
    }
}
