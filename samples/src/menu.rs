//! A menu, which is a scene of its own over a suspended one.

use purlin::prelude::*;
use purlin_interfaces::{Action, Element, Ui, UiEvent};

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
        setup.receives::<UiEvent>().receives::<Action>().posts::<Ui>().brings("ui").after("ui").settings()
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        let buttons = self.choices.iter().map(|(label, _)| Element::button(label, label).size(240.0, 40.0));
        task.post(ObjectId::SCENE, Ui::menu([Element::panel(buttons).at([0.5, 0.5], [0.0, 0.0])]));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let pressed = task.events::<UiEvent>().find_map(|(_, event)| self.choices.iter().find(|it| event.is(&it.0)));
        let closed = self.choices.first().filter(|_| task.events::<Action>().any(|(_, action)| action.is("close")));
        pressed.or(closed).into_iter().flat_map(|choice| &choice.1).for_each(|request| task.request(request.clone()));
        Ok(())
    }
}
