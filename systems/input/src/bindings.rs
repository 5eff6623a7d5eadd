//! Named actions and axes, and what is bound to them.

use std::collections::{BTreeMap, BTreeSet};

use purlin::prelude::*;
use purlin::{Key, MouseButton};
use purlin_interfaces::{Action, Actions, PadAxis, PadButton};
use serde::de::value::{Error as Unknown, StrDeserializer};

/// An axis works an action from here on.
const THRESHOLD: f32 = 0.5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Control {
    Key(Key),
    Mouse(MouseButton),
    Button(PadButton),
    Axis(PadAxis),
}

impl Control {
    /// Who holds it when it is bound for `player`. The keyboard and the mouse count as player 0's, whichever seats share them.
    pub fn holder(self, player: u8) -> u8 {
        if matches!(self, Self::Key(_) | Self::Mouse(_)) { 0 } else { player }
    }
}

/// `Space`, `mouse.Left`, `pad.South` or `pad.LeftX`, with a `-` in front to turn it round.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Binding(pub Control, pub f32);

impl TryFrom<String> for Binding {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        fn named<'a, T: Deserialize<'a>>(name: &str) -> Result<T, Unknown> {
            T::deserialize(StrDeserializer::new(name))
        }
        let (name, sign) = text.strip_prefix('-').map_or((&*text, 1.0), |name| (name, -1.0));
        let control = match name.split_once('.') {
            None => named(name).map(Control::Key),
            Some(("mouse", name)) => named(name).map(Control::Mouse),
            Some(("pad", name)) => named(name).map(Control::Axis).or_else(|_| named(name).map(Control::Button)),
            Some(_) => named(name).map(Control::Key),
        };
        control.map(|control| Self(control, sign)).map_err(|_| {
            format!("`{text}` is no control; write one such as `W`, `Space`, `Digit1`, `mouse.Left`, `pad.South` or `-pad.LeftY`")
        })
    }
}

impl std::fmt::Display for Binding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.1 < 0.0 { "-" } else { "" })?;
        match self.0 {
            Control::Key(key) => write!(f, "{key:?}"),
            Control::Mouse(button) => write!(f, "mouse.{button:?}"),
            Control::Button(button) => write!(f, "pad.{button:?}"),
            Control::Axis(axis) => write!(f, "pad.{axis:?}"),
        }
    }
}

pub(crate) type Table = BTreeMap<String, Vec<Binding>>;

/// One player's bindings.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Seat {
    pub actions: Table,
    pub axes: Table,
}

/// Every player's bindings.
#[derive(Clone, Default)]
pub(crate) struct Seats {
    own: BTreeMap<u8, Seat>,
    /// Of a player who has no seat of their own.
    gamepad: Seat,
    /// In a session: whom this machine's devices work. They count as player 0's until their actions are told.
    only: Option<u8>,
}

impl Seats {
    /// A seat's list replaces the common one of its name. Keys and mouse buttons in the common ones are player 0's.
    pub fn new(common: Seat, mut own: BTreeMap<u8, Seat>) -> Result<Self> {
        let mut gamepad = common.clone();
        for bound in gamepad.actions.values_mut().chain(gamepad.axes.values_mut()) {
            bound.retain(|binding| binding.0.holder(1) == 1);
        }
        own.entry(0).or_default();
        for (&player, seat) in &mut own {
            let mut all = if player == 0 { common.clone() } else { gamepad.clone() };
            all.actions.append(&mut seat.actions);
            all.axes.append(&mut seat.axes);
            if let Some(name) = all.actions.keys().find(|name| all.axes.contains_key(*name)) {
                return Err(Error::new(format!("`{name}` is both an action and an axis")));
            }
            *seat = all;
        }
        Ok(Self { own, gamepad, only: None })
    }

    /// For a machine that has one player of a session. That one has the first seat's controls, which are the usual ones, and those
    /// of their own seat, which the game may show them.
    pub fn for_only(&self, player: u8) -> Self {
        let (mut seat, own) = (self.of(0).clone(), self.of(player));
        for (all, more) in [(&mut seat.actions, &own.actions), (&mut seat.axes, &own.axes)] {
            for (name, binding) in more.iter().flat_map(|(name, bound)| bound.iter().map(move |it| (name, it))) {
                let bound = all.entry(name.clone()).or_default();
                bound.extend(Some(*binding).filter(|binding| !bound.contains(binding)));
            }
        }
        Self { own: [(0, seat)].into(), gamepad: Seat::default(), only: Some(player) }
    }

    pub fn of(&self, player: u8) -> &Seat {
        self.own.get(&player).unwrap_or(&self.gamepad)
    }

    /// The players whose bindings may have keys.
    pub fn seated(&self) -> impl Iterator<Item = u8> {
        self.own.keys().copied()
    }
}

/// Where every control is, and with that every action and axis.
#[derive(Default)]
pub(crate) struct Controls {
    /// By the player who holds each. A control at rest is not listed.
    pub levels: BTreeMap<(u8, Control), f32>,
    /// Those that went down for frame systems alone. They count for nothing in `state`.
    pub muted: BTreeSet<Control>,
    /// The first player's actions and axes, as far as a monkey works them.
    pub monkey: BTreeMap<String, f32>,
    held: BTreeSet<(u8, String)>,
    pub state: Actions,
}

impl Controls {
    /// Returns whether that is news.
    pub fn set(&mut self, player: u8, control: Control, level: f32) -> bool {
        let before = if level == 0.0 {
            self.muted.remove(&control);
            self.levels.remove(&(player, control))
        } else {
            self.levels.insert((player, control), level)
        };
        before.unwrap_or(0.0) != level
    }

    /// Calls `tell` for each action that has begun or ended, also through a change of its bindings, and with whether
    /// only a muted control has begun it.
    pub fn settle(&mut self, seats: &Seats, mut tell: impl FnMut(Action, bool)) {
        let (mut held, mut state) = (BTreeSet::new(), Actions::default());
        for player in self.levels.keys().map(|(player, _)| *player).chain(seats.seated()).collect::<BTreeSet<_>>() {
            let level = |Binding(control, sign): &Binding| {
                self.levels.get(&(control.holder(player), *control)).map_or(0.0, |level| level * sign)
            };
            let speaker = seats.only.unwrap_or(player);
            let is_heard = |binding: &&Binding| !self.muted.contains(&binding.0);
            let monkey = |name| self.monkey.get(name).copied().filter(|_| player == 0).unwrap_or(0.0);
            for (name, bound) in &seats.of(player).actions {
                let mut active = bound.iter().filter(|binding| level(binding) >= THRESHOLD).peekable();
                held.extend((active.peek().is_some() || monkey(name) != 0.0).then(|| (speaker, name.clone())));
                state.set(speaker, name, active.find(is_heard).map_or(monkey(name), |_| 1.0));
            }
            for (name, bound) in &seats.of(player).axes {
                let sum = bound.iter().filter(is_heard).map(level).sum::<f32>() + monkey(name);
                state.set(speaker, name, sum.clamp(-1.0, 1.0));
            }
        }
        for key @ (player, name) in self.held.symmetric_difference(&held) {
            let pressed = held.contains(key);
            tell(Action { name: name.clone(), player: *player, pressed }, pressed && !state.is_held(*player, name));
        }
        (self.held, self.state) = (held, state);
    }
}
