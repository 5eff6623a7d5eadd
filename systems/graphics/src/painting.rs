//! What is drawn over the picture, in pixels. Overlays and the `ui` system both come down to this.

use std::sync::Arc;

use purlin::prelude::*;
use purlin_interfaces::glam::Vec2;

use crate::fonts::{Block, Families};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rect {
    pub low: Vec2,
    pub high: Vec2,
}

impl Rect {
    pub const EVERYWHERE: Self = Self { low: Vec2::splat(-1e9), high: Vec2::splat(1e9) };

    pub fn at(corner: Vec2, size: Vec2) -> Self {
        Self { low: corner, high: corner + size }
    }

    pub fn size(self) -> Vec2 {
        self.high - self.low
    }

    pub fn middle(self) -> Vec2 {
        self.low.midpoint(self.high)
    }

    pub fn moved(self, by: Vec2) -> Self {
        Self { low: self.low + by, high: self.high + by }
    }

    pub fn shrunk(self, by: Vec2) -> Self {
        Self { low: self.low + by, high: self.high - by }
    }

    /// The part of it that is in `other`. If there is none, it is empty and on the nearest edge of that.
    pub fn within(self, other: Self) -> Self {
        let [low, high] = [self.low, self.high].map(|corner| corner.min(other.high).max(other.low));
        Self { low, high }
    }

    pub fn is_empty(self) -> bool {
        self.size().min_element() <= 0.0
    }

    pub fn contains(self, point: Vec2) -> bool {
        point.cmpge(self.low).all() && point.cmplt(self.high).all()
    }
}

#[derive(Clone)]
pub(crate) enum Ink {
    /// With the radius of its corners.
    Fill(f32),
    /// From the top left corner.
    Text(Arc<Block>),
    Image(AssetPath),
}

#[derive(Clone)]
pub(crate) struct Mark {
    pub ink: Ink,
    pub rect: Rect,
    pub color: [f32; 4],
    /// Nothing outside this is drawn.
    pub clip: Rect,
}

/// What `ui` has for graphics to draw. A save has none of it, since `ui` paints it anew.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Painting {
    #[serde(skip)]
    pub marks: Arc<Vec<Mark>>,
    /// The scene's fonts, which overlays fall back on too.
    #[serde(skip)]
    pub families: Families,
}

impl Value for Painting {
    const NAME: &str = "ui_painting";
    const VIEW: bool = true;
}
