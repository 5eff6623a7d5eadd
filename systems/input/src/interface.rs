//! The `interface` system.

use std::collections::BTreeMap;

use purlin::prelude::*;
use purlin::{Key, MouseButton};
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::{
    ButtonInput, Chosen, KeyInput, Overlay, PadAxis, PadButton, PadInput, PointerInput, Pressed, WidgetKind,
};

use crate::router::FLICK;

/// The left button went down behind a `Shield`, or up after that.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shielded(pub ButtonInput);

impl Event for Shielded {
    const NAME: &str = "input_shielded";
}

struct Button<'a> {
    place: Chosen,
    label: &'a str,
    middle: Vec2,
    size: Vec2,
}

#[derive(Clone, Copy)]
enum Step {
    Point(Vec2),
    Down(Vec2),
    Up(Vec2),
    Move(Vec2),
    Press,
}

/// The `interface` system. It works the buttons of every [`Overlay`]: it posts which is [`Chosen`],
/// and sends [`Pressed`].
///
/// The pointer chooses and clicks. The arrow keys, the D-pad and the left stick choose, and Enter,
/// Space and a gamepad's south button press.
#[derive(Default)]
pub struct Interface {
    overlays: BTreeMap<ObjectId, Overlay>,
    chosen: Option<Chosen>,
    /// A click counts if it goes down and up on the same button.
    clicked: Option<Chosen>,
    sticks: BTreeMap<(u8, PadAxis), f32>,
}

impl System for Interface {
    const NAME: &str = "interface";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.observes_all::<Overlay>().posts::<Chosen>().sends::<Pressed>().brings("input").after("input");
        setup.receives::<KeyInput>().receives::<ButtonInput>().receives::<PointerInput>().receives::<PadInput>();
        setup.receives::<Shielded>();
        Ok(Self::default())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.overlays.retain(|&id, _| task.get::<Overlay>(id).is_some());
        self.overlays.extend(task.changed::<Overlay>().map(|(id, overlay)| (id, overlay.clone())));
        let (steps, picture) = (self.steps(task), Vec2::from(task.frame()?.size.map(|side| side as f32)));
        let widgets = self
            .overlays
            .iter()
            .flat_map(|(&id, overlay)| overlay.0.iter().zip(0..).map(move |(widget, at)| (Chosen(id, at), widget)));
        let buttons: Vec<Button<'_>> = widgets
            .filter_map(|(place, widget)| match &widget.kind {
                WidgetKind::Button(label, size) => {
                    Some(Button { place, label, middle: widget.corner(*size, picture) + size / 2.0, size: *size })
                }
                _ => None,
            })
            .collect();
        let under = |pointer: Vec2| {
            buttons.iter().rev().find(|button| (pointer - button.middle).abs().cmple(button.size / 2.0).all())
        };
        let mut chosen = buttons.iter().find(|button| Some(button.place) == self.chosen).or(buttons.first());
        for step in steps {
            let mut pressed = None;
            match step {
                Step::Point(pointer) => chosen = under(pointer).or(chosen),
                Step::Down(pointer) => self.clicked = under(pointer).map(|button| button.place),
                Step::Up(pointer) => {
                    pressed = under(pointer).filter(|button| self.clicked.take() == Some(button.place))
                }
                Step::Move(way) => chosen = chosen.and_then(|from| next(&buttons, from, way)).or(chosen),
                Step::Press => pressed = chosen,
            }
            if let Some(button) = pressed {
                task.send(button.place.0, Pressed(button.label.into()));
            }
        }
        let chosen = chosen.map(|button| button.place);
        match (std::mem::replace(&mut self.chosen, chosen) != chosen, chosen) {
            (true, Some(chosen)) => task.post(ObjectId::SCENE, chosen),
            (true, None) => task.clear::<Chosen>(ObjectId::SCENE),
            (false, _) => {}
        }
        Ok(())
    }
}

/// The nearest button that way or, past the last, the farthest the other way.
fn next<'a, 'b>(buttons: &'a [Button<'b>], from: &Button<'_>, way: Vec2) -> Option<&'a Button<'b>> {
    let cost = |button: &Button<'_>| {
        let (along, aside) =
            ((button.middle - from.middle).dot(way), (button.middle - from.middle).perp_dot(way).abs());
        (along.abs() >= 1.0).then_some(along + 3.0 * aside + if along < 0.0 { 1e6 } else { 0.0 })
    };
    buttons
        .iter()
        .filter_map(|button| Some((cost(button)?, button)))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, button)| button)
}

impl Interface {
    fn steps(&mut self, task: &Task<Self>) -> Vec<Step> {
        let moves = task.events::<PointerInput>().map(|(_, moved)| Step::Point(moved.position));
        let clicks = task.events::<ButtonInput>().filter(|(_, input)| input.button == MouseButton::Left);
        let clicks = clicks.chain(task.events::<Shielded>().map(|(id, Shielded(input))| (id, input)));
        let clicks =
            clicks.map(|(_, input)| if input.pressed { Step::Down(input.pointer) } else { Step::Up(input.pointer) });
        let keys =
            task.events::<KeyInput>().filter(|(_, input)| input.pressed).filter_map(|(_, input)| match input.key {
                Key::Up => Some(Step::Move(Vec2::NEG_Y)),
                Key::Down => Some(Step::Move(Vec2::Y)),
                Key::Left => Some(Step::Move(Vec2::NEG_X)),
                Key::Right => Some(Step::Move(Vec2::X)),
                Key::Enter | Key::NumpadEnter | Key::Space => Some(Step::Press),
                _ => None,
            });
        let pads = task.events::<PadInput>().filter_map(|(_, input)| match *input {
            PadInput::Button(_, PadButton::Up, true) => Some(Step::Move(Vec2::NEG_Y)),
            PadInput::Button(_, PadButton::Down, true) => Some(Step::Move(Vec2::Y)),
            PadInput::Button(_, PadButton::Left, true) => Some(Step::Move(Vec2::NEG_X)),
            PadInput::Button(_, PadButton::Right, true) => Some(Step::Move(Vec2::X)),
            PadInput::Button(_, PadButton::South, true) => Some(Step::Press),
            PadInput::Axis(player, axis @ (PadAxis::LeftX | PadAxis::LeftY), level) => {
                let before = self.sticks.insert((player, axis), level).unwrap_or(0.0);
                let way = if axis == PadAxis::LeftX { Vec2::X } else { Vec2::NEG_Y };
                (level.abs() > FLICK && before * level.signum() <= FLICK).then(|| Step::Move(way * level.signum()))
            }
            _ => None,
        });
        moves.chain(clicks).chain(keys).chain(pads).collect()
    }
}
