//! A menu, which is a scene of its own over a suspended one.

use purlin::prelude::*;
use purlin_interfaces::{Action, Overlay, Pressed, Widget};

const PITCH: f32 = 48.0;

/// The `menu` system. The action `close` makes its first choice.
#[derive(Deserialize)]
pub struct Menu {
    /// Each is a button's label, and what that asks of the engine.
    choices: Vec<(String, Vec<Request>)>,
}

impl System for Menu {
    const NAME: &str = "menu";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Pressed>().receives::<Action>().posts::<Overlay>();
        setup.brings("interface").after("interface").settings()
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        let height = self.choices.len() as f32 * PITCH;
        let backdrop = Widget::panel(280.0, height + 40.0).colored([0.0, 0.0, 0.0, 0.92]).at([0.5, 0.5], [0.0, 0.0]);
        let buttons = self.choices.iter().zip(0_u8..).map(|((label, _), row)| {
            Widget::button(label, 240.0, 44.0).at([0.5, 0.5], [0.0, (f32::from(row) + 0.5) * PITCH - height / 2.0])
        });
        task.post(ObjectId::SCENE, Overlay([backdrop].into_iter().chain(buttons).collect()));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let pressed = task
            .events::<Pressed>()
            .find_map(|(_, Pressed(label))| self.choices.iter().find(|choice| choice.0 == *label));
        let closed = self.choices.first().filter(|_| task.events::<Action>().any(|(_, action)| action.is("close")));
        pressed.or(closed).into_iter().flat_map(|choice| &choice.1).for_each(|request| task.request(request.clone()));
        Ok(())
    }
}
