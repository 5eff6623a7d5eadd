//! Gamepads, and the named actions and axes that any device can work.

use std::collections::BTreeMap;

use purlin::prelude::*;
use purlin::session::InputValue;

/// A button of a gamepad, named after its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub enum PadButton {
    South,
    East,
    North,
    West,
    Up,
    Down,
    Left,
    Right,
    LeftBumper,
    RightBumper,
    LeftTrigger,
    RightTrigger,
    LeftStick,
    RightStick,
    Select,
    Start,
}

/// An axis of a gamepad. A stick goes from −1 to 1, right and up being positive; a trigger from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub enum PadAxis {
    LeftX,
    LeftY,
    RightX,
    RightY,
    LeftTrigger,
    RightTrigger,
}

/// Something happened to the gamepad of a player, who are numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum PadInput {
    /// The player's gamepad came (`true`) or went. Before it goes, all is released and centred.
    Connected(u8, bool),
    /// A button went down (`true`) or up. Each press is followed by exactly one release.
    Button(u8, PadButton, bool),
    /// An axis is now here, with the dead zone taken out.
    Axis(u8, PadAxis, f32),
}

impl Event for PadInput {
    const NAME: &str = "pad_input";
    const INPUT: Option<fn(&mut Self, u8)> = Some(|input, whose| {
        let (Self::Connected(player, _) | Self::Button(player, ..) | Self::Axis(player, ..)) = input;
        *player = whose;
    });
}

/// A named action began or ended. Each press is followed by exactly one release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Action {
    /// Its key under `[systems.input.actions]`.
    pub name: String,
    /// Whose it is. The keyboard and the mouse are player 0's or, in a session, that machine's player's.
    pub player: u8,
    /// Whether it began.
    pub pressed: bool,
}

impl Action {
    /// Whether this is the beginning of the action `name`.
    pub fn is(&self, name: &str) -> bool {
        self.pressed && self.name == name
    }
}

impl Event for Action {
    const NAME: &str = "action";
    const INPUT: Option<fn(&mut Self, u8)> = Some(|action, player| action.player = player);
}

/// Where all named actions and axes stand. It is a value of [the scene](ObjectId::SCENE).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Actions(Vec<BTreeMap<String, f32>>);

impl Actions {
    /// One player's axis, from −1 to 1, or action, as 0 or 1.
    pub fn axis(&self, player: u8, name: &str) -> f32 {
        self.0.get(usize::from(player)).and_then(|axes| axes.get(name)).copied().unwrap_or(0.0)
    }

    /// Whether one player's action is held.
    pub fn is_held(&self, player: u8, name: &str) -> bool {
        self.axis(player, name) != 0.0
    }

    /// Sets one player's axis or action.
    pub fn set(&mut self, player: u8, name: &str, value: f32) {
        self.0.resize_with(self.0.len().max(usize::from(player) + 1), BTreeMap::new);
        let axes = &mut self.0[usize::from(player)];
        if value == 0.0 {
            axes.remove(name)
        } else {
            axes.insert(name.into(), value)
        };
        // Equal states must be equal values, for the state hash and for comparing.
        while self.0.pop_if(|axes| axes.is_empty()).is_some() {}
    }

    fn with_part_of(shared: Option<&Self>, posted: Option<&Self>, player: u8) -> Self {
        let mut merged = shared.cloned().unwrap_or_default();
        merged.0.get_mut(usize::from(player)).into_iter().for_each(BTreeMap::clear);
        while merged.0.pop_if(|axes| axes.is_empty()).is_some() {}
        let own = posted.and_then(|posted| posted.0.get(usize::from(player)));
        own.into_iter().flatten().for_each(|(name, level)| merged.set(player, name, level.clamp(-1.0, 1.0)));
        merged
    }
}

impl Value for Actions {
    const NAME: &str = "actions";
    const INPUT: Option<InputValue<Self>> = Some(InputValue::Parts(Self::with_part_of));
}
