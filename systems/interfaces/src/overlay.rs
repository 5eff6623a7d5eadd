//! Text, panels, images and buttons at fixed pixels. For an interface that lays itself out, see [`Ui`](crate::Ui).

use glam::Vec2;
use purlin::prelude::*;

/// Widgets over the picture, drawn in order. Any system can post it, on the scene or on any object;
/// those of objects are drawn over the scene's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overlay(pub Vec<Widget>);

impl Value for Overlay {
    const NAME: &str = "overlay";
    const VIEW: bool = true;
}

/// One thing in an [`Overlay`]. Sizes are in physical pixels, and colours are linear RGB with alpha.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Widget {
    /// What it shows.
    pub kind: WidgetKind,
    /// The point of the picture that it is pinned to, and the point of itself that is pinned, from
    /// (0, 0) at the top left to (1, 1).
    #[serde(default)]
    pub anchor: Vec2,
    /// How far it is from there.
    #[serde(default)]
    pub offset: Vec2,
    /// The colour of the text, the panel or the chosen button, or a factor on the image.
    #[serde(default = "white")]
    pub color: [f32; 4],
}

fn white() -> [f32; 4] {
    [1.0; 4]
}

/// What a [`Widget`] shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WidgetKind {
    /// Lines of text in a fixed-width font, and the font's size.
    Text(String, f32),
    /// A rectangle of this size.
    Panel(Vec2),
    /// An image file, stretched to this size.
    Image(AssetPath, Vec2),
    /// A button with this label and size. It is worked by the `interface` system.
    Button(String, Vec2),
}

impl Widget {
    fn new(kind: WidgetKind, color: [f32; 4]) -> Self {
        Self { kind, anchor: Vec2::ZERO, offset: Vec2::ZERO, color }
    }

    /// White text at the top left.
    pub fn text(text: impl Into<String>, size: f32) -> Self {
        Self::new(WidgetKind::Text(text.into(), size), white())
    }

    /// A dark, translucent panel at the top left.
    pub fn panel(width: f32, height: f32) -> Self {
        Self::new(WidgetKind::Panel(Vec2::new(width, height)), [0.0, 0.0, 0.0, 0.75])
    }

    /// An image at the top left.
    pub fn image(file: AssetPath, width: f32, height: f32) -> Self {
        Self::new(WidgetKind::Image(file, Vec2::new(width, height)), white())
    }

    /// A button at the top left, which sends [`Pressed`] with its label.
    pub fn button(label: impl Into<String>, width: f32, height: f32) -> Self {
        Self::new(WidgetKind::Button(label.into(), Vec2::new(width, height)), [0.05, 0.2, 0.6, 1.0])
    }

    /// Sets its [`anchor`](Self::anchor) and [`offset`](Self::offset).
    #[must_use]
    pub fn at(self, anchor: [f32; 2], offset: [f32; 2]) -> Self {
        Self { anchor: anchor.into(), offset: offset.into(), ..self }
    }

    /// Sets its colour.
    #[must_use]
    pub fn colored(self, color: [f32; 4]) -> Self {
        Self { color, ..self }
    }

    /// Its top left corner, if it is of `size` in a picture of `picture`.
    pub fn corner(&self, size: Vec2, picture: Vec2) -> Vec2 {
        ((picture - size) * self.anchor + self.offset).round()
    }
}

/// The button that the pointer, the keys or a gamepad have chosen: the object with the [`Overlay`],
/// and the widget's place in that. It is a view value of [the scene](ObjectId::SCENE).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chosen(pub ObjectId, pub usize);

impl Value for Chosen {
    const NAME: &str = "chosen";
    const VIEW: bool = true;
}

/// The button with this label was pressed. It is addressed to the object with the [`Overlay`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pressed(pub String);

impl Event for Pressed {
    const NAME: &str = "pressed";
    const INPUT: Option<fn(&mut Self, u8)> = Some(|_, _| ());
}

/// The part of the picture, by its top left and bottom right corner, where clicks and the wheel do
/// not reach the game. Buttons behind it still work. It is a view value, of [the scene](ObjectId::SCENE) or of any object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shield(pub Vec2, pub Vec2);

impl Shield {
    /// Whether a pixel is behind it.
    pub fn covers(&self, pixel: Vec2) -> bool {
        pixel.cmpge(self.0).all() && pixel.cmplt(self.1).all()
    }
}

impl Value for Shield {
    const NAME: &str = "shield";
    const VIEW: bool = true;
}
