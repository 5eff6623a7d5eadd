//! The menu, which is a scene of its own over the suspended flock.

use purlin::prelude::*;
use purlin_interfaces::{Action, Overlay, Pressed, Widget};

const CHOICES: [(&str, &[Request]); 3] = [
    ("Resume", &[Request::Back]),
    ("Restart", &[Request::Back, Request::Restart]),
    ("Quit", &[Request::Back, Request::Exit]),
];

pub struct Menu;

impl System for Menu {
    const NAME: &str = "menu";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Pressed>().receives::<Action>().posts::<Overlay>().brings("interface").after("interface");
        Ok(Self)
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        let backdrop = Widget::panel(280.0, 184.0).colored([0.0, 0.0, 0.0, 0.92]).at([0.5, 0.5], [0.0, 0.0]);
        let buttons = CHOICES
            .iter()
            .zip([-48.0, 0.0, 48.0])
            .map(|((label, _), y)| Widget::button(*label, 240.0, 44.0).at([0.5, 0.5], [0.0, y]));
        task.post(ObjectId::SCENE, Overlay([backdrop].into_iter().chain(buttons).collect()));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let pressed =
            task.events::<Pressed>().find_map(|(_, Pressed(label))| CHOICES.iter().find(|choice| choice.0 == label));
        let closed = task.events::<Action>().any(|(_, action)| action.is("close")).then_some(&CHOICES[0]);
        pressed.or(closed).into_iter().flat_map(|choice| choice.1).for_each(|request| task.request(request.clone()));
        Ok(())
    }
}
