//! Editing one line of text, with a keyboard or a gamepad.

use parley::{Affinity, Cursor};
use purlin::Key;
use purlin_interfaces::glam::Vec2;

use super::theme::Style;
use crate::fonts::Block;
use crate::painting::Rect;

/// In bytes. A field takes no more than this.
const MAX_TEXT: usize = 4096;
/// What a gamepad steps through.
const ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789 .:-_";

fn cursor(block: &Block, caret: usize) -> Cursor {
    Cursor::from_byte_index(&block.layout, caret, Affinity::Downstream)
}

pub(super) fn caret_x(block: &Block, caret: usize) -> f32 {
    cursor(block, caret).geometry(&block.layout, 0.0).x0 as f32
}

/// Where a field's text starts. It is moved left as far as it takes to show the caret.
pub(super) fn text_corner(field: Rect, block: &Block, caret: Option<usize>, style: &Style) -> Vec2 {
    let padding = style.pixels(style.theme.padding);
    let beyond = caret.map_or(0.0, |caret| (caret_x(block, caret) + 2.0 * padding - field.size().x).max(0.0));
    Vec2::new(field.low.x + padding - beyond, field.middle().y - block.size.y / 2.0).round()
}

/// A text that is being edited.
pub(super) struct Draft {
    pub text: String,
    /// In bytes.
    pub caret: usize,
    /// What Escape goes back to.
    pub original: String,
}

impl Draft {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), caret: text.len(), original: text.into() }
    }

    /// `block` is the text as it is set, and `x` is from its start.
    pub fn point_at(&mut self, block: &Block, x: f32) {
        self.move_to(Cursor::from_point(&block.layout, x, block.size.y / 2.0));
    }

    fn move_to(&mut self, cursor: Cursor) {
        self.caret = self.text.floor_char_boundary(cursor.index());
    }

    pub fn insert(&mut self, letter: char) {
        if self.text.len() < MAX_TEXT && !letter.is_control() {
            self.text.insert(self.caret, letter);
            self.caret += letter.len_utf8();
        }
    }

    fn delete_before(&mut self) -> Option<char> {
        self.caret -= self.text[..self.caret].chars().next_back()?.len_utf8();
        Some(self.text.remove(self.caret))
    }

    /// The arrows go the way that they point, in a script of either direction.
    pub fn press(&mut self, key: Key, block: &Block) {
        let here = cursor(block, self.caret);
        match key {
            Key::Left => self.move_to(here.previous_visual(&block.layout)),
            Key::Right => self.move_to(here.next_visual(&block.layout)),
            Key::Home => self.caret = 0,
            Key::End => self.caret = self.text.len(),
            Key::Backspace => _ = self.delete_before(),
            Key::Delete if self.caret < self.text.len() => _ = self.text.remove(self.caret),
            _ => {}
        }
    }

    /// With a gamepad, right adds a letter, up and down change the last one, and left takes it away.
    pub fn steer(&mut self, way: Vec2) {
        let last = if way.x > 0.0 { None } else { self.delete_before() };
        if way.x >= 0.0 {
            let at = last.and_then(|last| ALPHABET.find(last)).map_or(0, |at| at as isize + way.y as isize);
            self.insert(ALPHABET.as_bytes()[at.rem_euclid(ALPHABET.len() as isize) as usize].into());
        }
    }
}
