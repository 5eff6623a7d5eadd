//! The `[systems.ui]` table.

use purlin::prelude::*;
use purlin_interfaces::glam::Vec2;

use crate::fonts::{Face, Families};
use crate::painting::Rect;

#[derive(Deserialize)]
#[serde(default)]
pub(super) struct UiSettings {
    /// For each character, the first of these that has it is used.
    pub fonts: Vec<AssetPath>,
    /// A factor on the display's own.
    pub scale: f32,
    pub right_to_left: bool,
    pub theme: Theme,
}

impl Default for UiSettings {
    fn default() -> Self {
        Self { fonts: Vec::new(), scale: 1.0, right_to_left: false, theme: Theme::default() }
    }
}

impl UiSettings {
    pub fn checked(self) -> Result<Self> {
        let Theme { font_size, radius, padding, gap, .. } = self.theme;
        if !(0.1..=10.0).contains(&self.scale) {
            Err(Error::new("`scale` must be from 0.1 to 10"))
        } else if ![font_size, radius, padding, gap].iter().all(|size| (0.0..=1e4).contains(size)) {
            Err(Error::new("a theme's sizes must be from 0 to 10000"))
        } else {
            Ok(self)
        }
    }
}

/// Colours are linear RGB with alpha, and sizes are in logical pixels.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Theme {
    pub text: [f32; 4],
    pub panel: [f32; 4],
    pub control: [f32; 4],
    /// Of the focus, and of what is filled or checked.
    pub accent: [f32; 4],
    pub font_size: f32,
    pub radius: f32,
    /// Inside a control. A panel has twice that.
    pub padding: f32,
    pub gap: f32,
}

impl Default for Theme {
    fn default() -> Self {
        Self {
            text: [0.95, 0.95, 0.95, 1.0],
            panel: [0.008, 0.01, 0.016, 0.99],
            control: [0.04, 0.048, 0.07, 1.0],
            accent: [0.04, 0.2, 0.65, 1.0],
            font_size: 18.0,
            radius: 6.0,
            padding: 8.0,
            gap: 8.0,
        }
    }
}

/// All that the look of an element depends on, besides itself.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Style {
    pub theme: Theme,
    pub families: Families,
    /// The pixels in a logical one.
    pub scale: f32,
    pub is_right_to_left: bool,
}

impl Style {
    pub fn pixels(&self, logical: f32) -> f32 {
        (logical * self.scale).round()
    }

    pub fn face(&self, font_size: f32) -> Face {
        Face { is_right_to_left: self.is_right_to_left, ..Face::new(&self.families, font_size * self.scale, false) }
    }

    /// All is worked out from left to right. This is where a part of `whole` then goes.
    pub fn directed(&self, part: Rect, whole: Rect) -> Rect {
        let across = whole.low.x + whole.high.x - part.low.x - part.high.x;
        if self.is_right_to_left { part.moved(Vec2::X * across) } else { part }
    }
}
