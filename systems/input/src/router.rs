//! What the `ui` system takes of the input, before the game sees it.
//!
//! A control that the interface takes is at rest as far as the game can tell. So one that the game had when a menu
//! opened is released as usual, and one that closes a menu is never pressed.

use std::collections::BTreeMap;

use purlin::prelude::*;
use purlin::{Key, MouseButton};
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::plumbing::{UiClaims, UiCommand, UiInput};
use purlin_interfaces::{PadAxis, PadButton};

use crate::bindings::{Binding, Control, Seats};

/// A stick counts as pushed from here on.
pub(crate) const FLICK: f32 = 0.6;
/// A direction that is held repeats after the first of these, and then with the second.
const REPEAT: [Time; 2] = [Time::from_millis(400), Time::from_millis(80)];

const fn key(key: Key) -> Binding {
    Binding(Control::Key(key), 1.0)
}

const fn button(button: PadButton) -> Binding {
    Binding(Control::Button(button), 1.0)
}

const fn stick(axis: PadAxis, sign: f32) -> Binding {
    Binding(Control::Axis(axis), sign)
}

/// Each command with the action that binds it, and its controls where there is no such action.
const COMMANDS: [(UiCommand, &str, &[Binding]); 6] = [
    (UiCommand::Move(Vec2::NEG_Y), "ui_up", &[key(Key::Up), button(PadButton::Up), stick(PadAxis::LeftY, 1.0)]),
    (UiCommand::Move(Vec2::Y), "ui_down", &[key(Key::Down), button(PadButton::Down), stick(PadAxis::LeftY, -1.0)]),
    (UiCommand::Move(Vec2::NEG_X), "ui_left", &[key(Key::Left), button(PadButton::Left), stick(PadAxis::LeftX, -1.0)]),
    (UiCommand::Move(Vec2::X), "ui_right", &[key(Key::Right), button(PadButton::Right), stick(PadAxis::LeftX, 1.0)]),
    (
        UiCommand::Accept,
        "ui_accept",
        &[key(Key::Enter), key(Key::NumpadEnter), key(Key::Space), button(PadButton::South)],
    ),
    (UiCommand::Focus, "ui_focus", &[key(Key::Tab), button(PadButton::Select)]),
];

/// The commands that a control gives: each with its player, and the sign by which its level counts. A binding of
/// a player's own comes before another player's usual one.
fn commands_of(holder: u8, control: Control, seats: &Seats) -> Vec<(u8, UiCommand, f32)> {
    let players = seats.seated().filter(|&player| player != holder && control.holder(player) == holder).chain([holder]);
    let (mut bound, mut usual) = (Vec::new(), Vec::new());
    for (player, &(command, action, defaults)) in players.flat_map(|player| COMMANDS.iter().map(move |it| (player, it)))
    {
        let (list, bindings) = match seats.of(player).actions.get(action) {
            Some(own) => (&mut bound, &own[..]),
            None if player == holder => (&mut usual, defaults),
            None => continue,
        };
        list.extend(bindings.iter().filter(|binding| binding.0 == control).map(|binding| (player, command, binding.1)));
    }
    if bound.is_empty() { usual } else { bound }
}

fn is_wanted(claims: &UiClaims, player: u8, command: UiCommand) -> bool {
    let players = if command == UiCommand::Focus { &claims.could_focus } else { &claims.navigating };
    players.iter().any(|whose| whose.is_none_or(|whose| whose == player))
}

#[derive(Default)]
pub(crate) struct Router {
    /// Each control that is pushed, and which way.
    pushed: BTreeMap<(u8, Control), f32>,
    /// The direction that was taken last, for as long as its control is held, and when it repeats.
    repeating: Option<((u8, Control), u8, UiCommand, Time)>,
    /// Who holds the control that has last worked the interface, and so has begun any typing or binding.
    worker: u8,
    /// Whether the last key went to a text field that has the focus and was not yet typed in. Its letter then does too.
    pub is_starting_to_type: bool,
    pub commands: Vec<UiInput>,
}

/// What a control is routed by.
pub(crate) struct Route<'a> {
    pub claims: &'a UiClaims,
    pub seats: &'a Seats,
    pub pointer: Option<Vec2>,
    pub now: Time,
}

impl Route<'_> {
    /// The pointer, if it is where the interface takes it.
    pub fn pointer_on_ui(&self) -> Option<Vec2> {
        self.pointer.filter(|&pointer| self.claims.areas.iter().any(|area| area.covers(pointer)))
    }
}

impl Router {
    /// Whether typing or binding takes the controls of a holder. The keyboard is that of any seat that has used it to begin.
    pub fn yields(&self, holder: u8, claims: &UiClaims) -> bool {
        claims.owner.is_none_or(|owner| holder == owner || holder == self.worker)
    }

    /// Takes a control's new level. Returns whether the game is to see it.
    pub fn passes(&mut self, holder: u8, control: Control, level: f32, route: &Route<'_>) -> bool {
        let way = if level.abs() > FLICK { level.signum() } else { 0.0 };
        let before = if way == 0.0 {
            self.pushed.remove(&(holder, control))
        } else {
            self.pushed.insert((holder, control), way)
        };
        let (is_push, claims) = (way != 0.0 && before != Some(way), route.claims);
        if before != Some(way) {
            self.repeating.take_if(|repeating| repeating.0 == (holder, control));
        }
        if is_push && !claims.is_binding && !claims.is_typing {
            let is_ours = |&(player, command, _): &(u8, UiCommand, f32)| is_wanted(claims, player, command);
            let is_on_ui = matches!(control, Control::Mouse(_)) && route.pointer_on_ui().is_some();
            if is_on_ui || commands_of(holder, control, route.seats).iter().any(is_ours) {
                self.worker = holder;
            }
        }
        let [is_binding, is_typing] = [claims.is_binding, claims.is_typing].map(|it| it && self.yields(holder, claims));
        if let (Control::Key(key), true) = (control, is_push) {
            let has_other_use =
                matches!(key, Key::Escape | Key::Pause) || !commands_of(0, control, route.seats).is_empty();
            self.is_starting_to_type = claims.is_on_field && (key == Key::Space || !has_other_use);
        }
        let is_typing = is_typing || is_push && self.is_starting_to_type;
        let command = match control {
            Control::Mouse(MouseButton::Left) if level == 0.0 => route.pointer.map(UiInput::Up),
            Control::Key(Key::Escape) if is_binding && is_push => Some(UiInput::Key(Key::Escape)),
            _ if is_binding => is_push.then(|| UiInput::Control(Binding(control, way).to_string())),
            Control::Key(key) if is_typing => is_push.then_some(UiInput::Key(key)),
            Control::Mouse(button) => {
                // A click elsewhere is the game's, and still ends the editing of a text field.
                self.commands.extend(route.pointer.filter(|_| button == MouseButton::Left).map(UiInput::Down));
                return route.pointer_on_ui().is_none();
            }
            _ => return self.navigate((holder, control), is_push.then_some(way), route),
        };
        self.commands.extend(command);
        false
    }

    fn navigate(&mut self, held: (u8, Control), push: Option<f32>, route: &Route<'_>) -> bool {
        let mut commands = commands_of(held.0, held.1, route.seats);
        commands.retain(|&(player, command, _)| is_wanted(route.claims, player, command));
        for &(player, command, _) in commands.iter().filter(|command| Some(command.2) == push).take(1) {
            self.commands.push(UiInput::Command(player, command));
            if let UiCommand::Move(_) = command {
                self.repeating = Some((held, player, command, route.now + REPEAT[0]));
            }
        }
        commands.is_empty()
    }

    /// Ends a frame.
    pub fn repeat(&mut self, route: &Route<'_>) {
        self.is_starting_to_type = false;
        self.repeating.take_if(|&mut (_, player, command, _)| !is_wanted(route.claims, player, command));
        if let Some((_, player, command, due)) = self.repeating.as_mut().filter(|it| it.3 <= route.now) {
            self.commands.push(UiInput::Command(*player, *command));
            *due = route.now + REPEAT[1];
        }
    }

    /// Forgets the controls whose releases will not come.
    pub fn release(&mut self, which: impl Fn(u8, Control) -> bool) {
        self.pushed.retain(|&(holder, control), _| !which(holder, control));
        self.repeating.take_if(|&mut ((holder, control), ..)| which(holder, control));
    }
}
