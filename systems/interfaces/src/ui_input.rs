//! Plumbing between `input` and `ui`. It is no part of the API.
//!
//! `ui` says what it would take, as of the picture that the player sees. `input` holds that back from the game, and
//! passes it on as commands.

use glam::Vec2;
use purlin::Key;
use purlin::prelude::*;

use crate::Shield;

/// What the interface takes of the input. It is a view value of the scene.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UiClaims {
    /// Where clicks and the wheel are its own.
    pub areas: Vec<Shield>,
    /// The players who have the focus in it, and those who could move it there. `None` stands for all.
    pub navigating: Vec<Option<u8>>,
    pub could_focus: Vec<Option<u8>>,
    /// Whether it takes every key as text, and whether it waits for any control at all.
    pub is_typing: bool,
    pub is_binding: bool,
    /// Whether the keyboard's focus is on a text field, which begins to take text with the first letter.
    pub is_on_field: bool,
    /// The player whose `Ui` is typed in or binds, unless it is everyone's.
    pub owner: Option<u8>,
}

impl Value for UiClaims {
    const NAME: &str = "ui_claims";
    const VIEW: bool = true;
}

/// The part of the picture that the monitor hides, where not even the interface is worked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Covered {
    pub area: Shield,
    /// Whether something is being typed there.
    pub takes_keys: bool,
}

impl Value for Covered {
    const NAME: &str = "graphics_covered";
    const VIEW: bool = true;
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum UiCommand {
    /// One of the four directions, with Y down.
    Move(Vec2),
    Accept,
    /// Into a display, or out of it.
    Focus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum UiInput {
    Point(Vec2),
    /// The left button.
    Down(Vec2),
    Up(Vec2),
    Wheel(Vec2, f32),
    Command(u8, UiCommand),
    /// While it is typing. Keys repeat.
    Key(Key),
    Text(char),
    /// While it is binding.
    Control(String),
}

impl Event for UiInput {
    const NAME: &str = "ui_tree_input";
}
