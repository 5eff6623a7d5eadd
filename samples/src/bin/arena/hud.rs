//! What each player sees over their half of the picture. It is a frame system, so it never touches the simulation.

use purlin::RequestOutcome;
use purlin::prelude::*;
use purlin_interfaces::glam::Vec4;
use purlin_interfaces::{Element, ShaderParameters, Ui};

use crate::health::Health;
use crate::menu::{ACTIONS, controls_of};
use crate::referee::Score;
use crate::shop::Purse;
use crate::words::Words;

/// How long it says how a save or a load has ended.
const NOTICE: Time = Time::from_millis(3000);

/// `hud = { of = "blue", player = 0 }`, on the object that carries the display.
#[derive(Serialize, Deserialize)]
pub struct Display {
    of: ObjectId,
    player: u8,
}

#[derive(Default)]
pub struct Hud {
    /// What was asked, how it ended, and the real time at which this goes.
    notice: Option<(&'static str, &'static str, Time)>,
}

impl System for Hud {
    const NAME: &str = "hud";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = Display;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Health>().reads::<Score>().reads::<Purse>().receives::<RequestOutcome>();
        setup.posts::<Ui>().posts::<ShaderParameters>();
        Ok(Self::default())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (now, words) = (task.frame()?.real_time, Words::of(task));
        self.notice.take_if(|(.., until)| *until < now);
        for (_, outcome) in task.events::<RequestOutcome>() {
            let asked = match outcome.request {
                Request::Save(_) => "Save",
                Request::Load(_) => "Load",
                _ => continue,
            };
            self.notice = Some((asked, if outcome.error.is_none() { "Done" } else { "Failed" }, now + NOTICE));
        }
        let mut pain = Vec4::ZERO;
        task.each::<()>().for_each(|display, (), item| {
            let health = item.get::<Health>(display.of).map_or(0.0, |health| health.0);
            pain[usize::from(display.player % 2)] = (1.0 - 2.0 * health).max(0.0);
            // Laying it out again is the larger cost, so it is posted only when it has changed.
            let ui = self.show(display.player, health, words, item);
            if item.get(item.id()) != Some(&ui) {
                item.post(item.id(), ui);
            }
        });
        task.post(ObjectId::SCENE, ShaderParameters(pain));
        Ok(())
    }
}

impl Hud {
    fn show(&self, player: u8, health: f32, words: Words, task: &Subtask) -> Ui {
        let score: Score = task.get(ObjectId::SCENE).copied().unwrap_or_default();
        let coins = task.get::<Purse>(ObjectId::SCENE).map_or(0, |purse| purse.0);
        let figures = [("Wave", score.wave), ("Score", score.points), ("Coins", coins)];
        let figures = figures.map(|(name, number)| Element::text(format!("{} {number}", words.say(name))));
        let keys = ACTIONS.map(|action| {
            let key = controls_of(player, action, task).into_iter().next().unwrap_or_default();
            Element::text(format!("{key}: {}", words.say(action)))
        });
        let status = Element::column([
            Element::text(words.name_of(player, task)).font_size(22.0),
            Element::bar(health).color([1.0 - health * health, health * 0.7, 0.02, 1.0]),
            Element::row(figures).gap(18.0),
            Element::row(keys).gap(14.0).font_size(14.0).color([0.6, 0.6, 0.6, 1.0]),
        ]);
        let status = status.gap(4.0).padding(10.0).background([0.0, 0.0, 0.0, 0.7]).at([0.0, 0.0], [12.0, 12.0]);
        let end = Element::text(words.say("Game over")).font_size(48.0).at([0.5, 0.4], [0.0, 0.0]);
        let notice = self.notice.map(|(asked, end, _)| format!("{}: {}", words.say(asked), words.say(end)));
        let notice = notice.map(|text| Element::text(text).font_size(24.0).at([0.5, 1.0], [0.0, -60.0]));
        Ui::hud([Some(status), score.is_over.then_some(end), notice].into_iter().flatten()).for_player(player)
    }
}
