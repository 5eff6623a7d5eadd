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

/// `Space`, `mouse.Left`, `pad.South` or `pad.LeftX`, with a `-` in front to turn it round.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Binding(Control, f32);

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

pub(crate) type Table = BTreeMap<String, Vec<Binding>>;

/// Where every control is, and with that every action and axis.
#[derive(Default)]
pub(crate) struct Controls {
    /// By player. A control at rest is not listed.
    pub levels: BTreeMap<(u8, Control), f32>,
    held: BTreeSet<(u8, String)>,
    pub state: Actions,
}

impl Controls {
    /// Returns whether that is news.
    pub fn set(&mut self, player: u8, control: Control, level: f32) -> bool {
        let before = if level == 0.0 {
            self.levels.remove(&(player, control))
        } else {
            self.levels.insert((player, control), level)
        };
        before.unwrap_or(0.0) != level
    }

    /// Calls `tell` for each action that has begun or ended, also through a change of its bindings.
    pub fn settle(&mut self, actions: &Table, axes: &Table, mut tell: impl FnMut(Action)) {
        let (mut held, mut state) = (BTreeSet::new(), Actions::default());
        for player in self.levels.keys().map(|(player, _)| *player).collect::<BTreeSet<_>>() {
            let level = |Binding(control, sign): &Binding| {
                self.levels.get(&(player, *control)).map_or(0.0, |level| level * sign)
            };
            for (name, _) in actions.iter().filter(|(_, bound)| bound.iter().any(|binding| level(binding) >= THRESHOLD))
            {
                held.insert((player, name.clone()));
                state.set(player, name, 1.0);
            }
            axes.iter().for_each(|(name, bound)| {
                state.set(player, name, bound.iter().map(level).sum::<f32>().clamp(-1.0, 1.0))
            });
        }
        for key @ (player, name) in self.held.symmetric_difference(&held) {
            tell(Action { name: name.clone(), player: *player, pressed: held.contains(key) });
        }
        (self.held, self.state) = (held, state);
    }
}
