//! The pause menu and the options screen. It is a frame system, so it works while the clocks stand still.

use std::path::PathBuf;

use purlin::prelude::*;
use purlin_interfaces::{Action, Align, Element, Ui, UiChange, UiEvent};

use crate::words::{LANGUAGE, Words, name_option};

/// Those that can be rebound.
pub const ACTIONS: [&str; 3] = ["fire", "build", "dash"];
const BLOOM: f32 = 0.4;
const LAMP_SHADOWS: u8 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Screen {
    Pause,
    Options,
}

#[derive(Deserialize)]
pub struct Menu {
    save: PathBuf,
    #[serde(skip)]
    screen: Option<Screen>,
}

fn binding_option(player: u8, action: &str) -> String {
    format!("input.seats.{player}.actions.{action}")
}

pub fn controls_of<S>(player: u8, action: &str, task: &Task<S>) -> Vec<String> {
    task.option(&binding_option(player, action)).unwrap_or_default()
}

impl System for Menu {
    const NAME: &str = "menu";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Action>().receives_all::<UiEvent>().posts::<Ui>().brings("ui").after("ui").settings()
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.create_as("menu", ObjectDef::new());
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let was_open = self.screen.is_some();
        if task.events::<Action>().any(|(_, action)| action.is("menu")) {
            self.screen = (self.screen != Some(Screen::Pause)).then_some(Screen::Pause);
        }
        for (_, event) in task.events::<UiEvent>() {
            self.act(event, task);
        }
        if was_open != self.screen.is_some() {
            task.request(if was_open { Request::Resume } else { Request::Pause });
        }
        let panel = self.screen.map(|screen| if screen == Screen::Pause { pause(task) } else { options(task) });
        let (id, ui) = (ObjectId::named("menu"), panel.map(|panel| Ui::menu([panel.at([0.5, 0.5], [0.0, 0.0])])));
        if task.get(id) != ui.as_ref() {
            match ui {
                Some(ui) => task.post(id, ui),
                None => task.clear::<Ui>(id),
            }
        }
        Ok(())
    }
}

impl Menu {
    /// The id of a control on the options screen is the name of its option.
    fn act(&mut self, UiEvent { id, change, .. }: &UiEvent, task: &mut Task<Self>) {
        let mut close = |request| {
            self.screen = None;
            task.request(request);
        };
        match (&**id, change) {
            ("Resume", _) => close(Request::Resume),
            ("Save", _) => close(Request::Save(self.save.clone())),
            ("Load", _) => close(Request::Load(self.save.clone())),
            ("Restart", _) => close(Request::Restart),
            ("Quit", _) => close(Request::Exit),
            ("Options", _) => self.screen = Some(Screen::Options),
            ("Back", _) => self.screen = Some(Screen::Pause),
            ("Reset", _) => ["audio", "graphics", "input"].into_iter().for_each(|system| task.reset_option(system)),
            (LANGUAGE, _) => task.set_option(id, Words::of(task).next()),
            ("graphics.bloom", &UiChange::Checked(is_on)) => task.set_option(id, if is_on { BLOOM } else { 0.0 }),
            (_, &UiChange::Checked(is_on)) => task.set_option(id, if is_on { LAMP_SHADOWS } else { 0 }),
            (_, UiChange::Slid(value)) => task.set_option(id, value),
            (_, UiChange::Edited(text)) => task.set_option(id, text),
            (_, UiChange::Bound(control)) => {
                let others = task.option::<Vec<String>>(id).into_iter().flatten().skip(1);
                task.set_option(id, [control.clone()].into_iter().chain(others).collect::<Vec<_>>());
            }
            _ => {}
        }
    }
}

fn title(text: &str) -> Element {
    Element::text(text).font_size(30.0).align(Align::Center)
}

fn pause(task: &Task<Menu>) -> Element {
    let words = Words::of(task);
    let buttons = ["Resume", "Save", "Load", "Options", "Restart", "Quit"].map(|id| Element::button(id, words.say(id)));
    Element::panel([title(words.say("Paused"))].into_iter().chain(buttons)).width(280.0)
}

fn options(task: &Task<Menu>) -> Element {
    let words = Words::of(task);
    let labelled =
        |label, control: Element| Element::row([Element::text(words.say(label)).grow(), control.width(220.0)]);
    let switch = |id, label| Element::check_box(id, words.say(label), task.option(id) != Some(0.0));
    let volume = Element::slider("audio.volume", task.option("audio.volume").unwrap_or(1.0), 0.0..=1.0);
    let mut rows = vec![
        labelled("Language", Element::button(LANGUAGE, words.say("English"))),
        labelled("Volume", volume.step(0.05)),
        switch("graphics.bloom", "Bloom"),
        switch("graphics.lamp_shadows", "Lamp shadows"),
    ];
    for player in 0..2 {
        let name: String = task.option(&name_option(player)).unwrap_or_default();
        rows.push(Element::text(format!("{} {}", words.say("Player"), player + 1)).font_size(22.0));
        rows.push(labelled("Name", Element::text_field(name_option(player), name)));
        rows.extend(ACTIONS.map(|action| {
            let first = controls_of(player, action, task).into_iter().next().unwrap_or_default();
            labelled(action, Element::binding(binding_option(player, action), first))
        }));
    }
    let buttons = ["Back", "Reset"].map(|id| Element::button(id, words.say(id)).grow());
    Element::panel([title(words.say("Options")), Element::list("rows", 420.0, rows), Element::row(buttons)])
        .width(440.0)
}
