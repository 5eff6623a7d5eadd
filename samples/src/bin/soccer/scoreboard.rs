//! Shows the score, and who plays which footballer.

use purlin::prelude::*;
use purlin_interfaces::{Element, Ui};
use samples::soccer::{Goal, PlayedBy, Score};

const COLORS: [[f32; 4]; 2] = [[0.25, 0.5, 1.0, 1.0], [1.0, 0.3, 0.2, 1.0]];
/// How long it tells of a goal.
const CHEER: Time = Time::from_millis(1500);

#[derive(Default)]
pub struct Scoreboard {
    /// The team that has scored, and the real time at which that goes.
    cheer: Option<(usize, Time)>,
}

impl System for Scoreboard {
    const NAME: &str = "scoreboard";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        // A goal that is cheered and then taken back is worse than one that is cheered a moment late.
        setup
            .reads::<Score>()
            .reads::<PlayedBy>()
            .receives::<Goal>()
            .only_confirmed::<Goal>()
            .posts::<Ui>()
            .brings("ui");
        Ok(Self::default())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let frame = task.frame()?;
        let goal = task.events::<Goal>().last().map(|(_, goal)| (goal.team, frame.real_time + CHEER));
        self.cheer = goal.or(self.cheer).filter(|(_, until)| frame.real_time < *until);

        let Score(goals) = task.get(ObjectId::SCENE).copied().unwrap_or_default();
        let figures = [0, 1].map(|team| Element::text(goals[team].to_string()).font_size(40.0).color(COLORS[team]));
        let score =
            Element::row(figures).gap(36.0).padding(12.0).background([0.0, 0.0, 0.0, 0.7]).at([0.5, 0.0], [0.0, 10.0]);
        let cheer = self
            .cheer
            .map(|(team, _)| Element::text("Goal!").font_size(72.0).color(COLORS[team]).at([0.5, 0.35], [0.0, 0.0]));
        show(ObjectId::SCENE, Ui::hud([score].into_iter().chain(cheer)), task);

        let own = frame.status.session.and_then(|session| session.player);
        for (id, &PlayedBy { player, is_human }) in task.iter::<&PlayedBy>() {
            let name = if Some(player) == own { "You".into() } else { format!("P{}", player + 1) };
            let label = Element::text(name).font_size(16.0).padding(2.0).background([0.0, 0.0, 0.0, 0.6]).above(1.4);
            show(id, Ui::hud((is_human || Some(player) == own).then_some(label)), task);
        }
        Ok(())
    }
}

/// Laying it out again is the larger cost, so it is posted only when it has changed.
fn show(id: ObjectId, ui: Ui, task: &mut Task<Scoreboard>) {
    if task.get(id) != Some(&ui) {
        task.post(id, ui);
    }
}
