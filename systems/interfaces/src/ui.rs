//! A game's interface, as a value that says what it shows and an event that says what the player did with it.

use std::ops::RangeInclusive;

use glam::{Vec2, Vec3};
use purlin::prelude::*;

const MAX_DEPTH: usize = 64;

/// Menus and displays, which the `ui` system lays out, draws and works. Any system can post it, on any object or on
/// the scene; clearing it takes it away. Post it again whenever what it shows has changed.
///
/// Sizes are in logical pixels, so it looks the same on a dense display.
///
/// ```
/// # use purlin_interfaces::{Element, Ui};
/// let pause = Ui::menu([Element::panel([
///     Element::text("Paused").font_size(32.0),
///     Element::row([Element::text("Volume"), Element::slider("volume", 0.8, 0.0..=1.0)]),
///     Element::button("resume", "Resume"),
/// ])
/// .at([0.5, 0.5], [0.0, 0.0])]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Ui {
    /// Each is placed by itself, and they are drawn in order.
    pub elements: Vec<Element>,
    /// Whether it takes the keys and gamepad buttons that work an interface, for as long as it is the top menu.
    pub menu: bool,
    /// The player who works it, and in whose viewport it is. With none, it is everyone's and has the whole picture.
    pub player: Option<u8>,
    /// A higher one is drawn over a lower one. In one layer, menus are over displays.
    pub layer: i32,
}

impl Ui {
    /// A display that leaves keys and gamepads to the game. The pointer works its controls, and a player can move
    /// the focus into it.
    pub fn hud(elements: impl IntoIterator<Item = Element>) -> Self {
        Self { elements: elements.into_iter().collect(), ..Self::default() }
    }

    /// A [menu](Self::menu).
    pub fn menu(elements: impl IntoIterator<Item = Element>) -> Self {
        Self { menu: true, ..Self::hud(elements) }
    }

    /// Sets its [`player`](Self::player).
    #[must_use]
    pub fn for_player(self, player: u8) -> Self {
        Self { player: Some(player), ..self }
    }

    /// Sets its [`layer`](Self::layer).
    #[must_use]
    pub fn on_layer(self, layer: i32) -> Self {
        Self { layer, ..self }
    }
}

impl Value for Ui {
    const NAME: &str = "ui_tree";
    const VIEW: bool = true;

    fn validate(&self) -> Result<(), &'static str> {
        self.elements.iter().try_for_each(|element| element.validate(MAX_DEPTH))
    }
}

/// What an [`Element`] is. Each has a constructor there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the constructors say it")]
pub enum ElementKind {
    #[default]
    Column,
    Row,
    Panel,
    List,
    Text,
    Image,
    Bar,
    Button,
    Slider,
    CheckBox,
    TextField,
    Binding,
}

impl ElementKind {
    /// Whether the player can work it.
    pub fn is_control(self) -> bool {
        matches!(self, Self::Button | Self::Slider | Self::CheckBox | Self::TextField | Self::Binding)
    }
}

/// Where an [`Element`] puts its children across its direction, or the lines of its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Align {
    Start,
    Center,
    End,
}

/// One part of a [`Ui`]. What it leaves as `None` comes from the theme, or from its content. Colours are linear RGB
/// with alpha.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[must_use]
pub struct Element {
    /// What it is.
    pub kind: ElementKind,
    /// What a control is known by in a [`UiEvent`]. It is unique in its `Ui`, and the focus stays with it.
    pub id: String,
    /// Its text, or a control's label or content.
    pub text: String,
    /// What a row, a column, a panel, a list or a button holds.
    pub children: Vec<Element>,
    /// An image's file.
    pub image: Option<AssetPath>,
    /// Where a slider stands, how full a bar is, or 1 for a check box that is checked.
    pub value: f32,
    /// The least and the greatest `value`.
    pub range: [f32; 2],
    /// A slider's values are this far apart. With none it moves freely, and by a twentieth for a key.
    pub step: Option<f32>,
    /// Text wraps to this.
    pub width: Option<f32>,
    /// For a list, the most that it may have.
    pub height: Option<f32>,
    /// Its share of the room that its siblings leave.
    pub grow: f32,
    /// The room inside its edge.
    pub padding: Option<f32>,
    /// The room between its children.
    pub gap: Option<f32>,
    /// With none, a column stretches its children and a row centres them.
    pub align: Option<Align>,
    /// Of its text and its children's, of a bar's or a slider's filling, or a factor on its image.
    pub color: Option<[f32; 4]>,
    /// Of its box. Clicks on an element that has one do not reach the game.
    pub background: Option<[f32; 4]>,
    /// Of its text and its children's.
    pub font_size: Option<f32>,
    /// Whether it and its children are dimmed, and cannot be worked.
    pub disabled: bool,
    /// For one at the top of its `Ui`: the point of the viewport that it is pinned to, and the point of itself that
    /// is pinned, from (0, 0) at the top left to (1, 1).
    pub anchor: Vec2,
    /// How far it is from there.
    pub offset: Vec2,
    /// If given, it is pinned to the place in the world that is this far from its object, in each player's largest viewport.
    pub world: Option<Vec3>,
}

impl Default for Element {
    fn default() -> Self {
        Self {
            kind: ElementKind::Column,
            id: String::new(),
            text: String::new(),
            children: Vec::new(),
            image: None,
            value: 0.0,
            range: [0.0, 1.0],
            step: None,
            width: None,
            height: None,
            grow: 0.0,
            padding: None,
            gap: None,
            align: None,
            color: None,
            background: None,
            font_size: None,
            disabled: false,
            anchor: Vec2::ZERO,
            offset: Vec2::ZERO,
            world: None,
        }
    }
}

impl Element {
    fn holding(kind: ElementKind, children: impl IntoIterator<Item = Self>) -> Self {
        Self { kind, children: children.into_iter().collect(), ..Self::default() }
    }

    fn control(kind: ElementKind, id: impl Into<String>, text: impl Into<String>) -> Self {
        Self { kind, id: id.into(), text: text.into(), ..Self::default() }
    }

    /// Its children, from the top down.
    pub fn column(children: impl IntoIterator<Item = Self>) -> Self {
        Self::holding(ElementKind::Column, children)
    }

    /// Its children, from left to right.
    pub fn row(children: impl IntoIterator<Item = Self>) -> Self {
        Self::holding(ElementKind::Row, children)
    }

    /// A column with the theme's background and padding.
    pub fn panel(children: impl IntoIterator<Item = Self>) -> Self {
        Self::holding(ElementKind::Panel, children)
    }

    /// A column that scrolls where it is higher than `height`, or than there is room for.
    pub fn list(id: impl Into<String>, height: f32, children: impl IntoIterator<Item = Self>) -> Self {
        Self { id: id.into(), height: Some(height), ..Self::holding(ElementKind::List, children) }
    }

    /// Text in any script, which wraps where there is no more room.
    pub fn text(text: impl Into<String>) -> Self {
        Self::control(ElementKind::Text, "", text)
    }

    /// An image file, stretched to a size.
    pub fn image(file: AssetPath, width: f32, height: f32) -> Self {
        Self { kind: ElementKind::Image, image: Some(file), ..Self::default() }.size(width, height)
    }

    /// A bar that is filled to a share from 0 to 1.
    pub fn bar(share: f32) -> Self {
        Self { kind: ElementKind::Bar, value: share, ..Self::default() }
    }

    /// It reports [`UiChange::Pressed`].
    pub fn button(id: impl Into<String>, label: impl Into<String>) -> Self {
        Self::control(ElementKind::Button, id, label)
    }

    /// It reports [`UiChange::Slid`].
    pub fn slider(id: impl Into<String>, value: f32, range: RangeInclusive<f32>) -> Self {
        Self { value, range: range.into_inner().into(), ..Self::control(ElementKind::Slider, id, "") }
    }

    /// It reports [`UiChange::Checked`].
    pub fn check_box(id: impl Into<String>, label: impl Into<String>, is_checked: bool) -> Self {
        Self { value: u8::from(is_checked).into(), ..Self::control(ElementKind::CheckBox, id, label) }
    }

    /// One line of text to edit. It reports [`UiChange::Edited`] and [`UiChange::Entered`].
    pub fn text_field(id: impl Into<String>, text: impl Into<String>) -> Self {
        Self::control(ElementKind::TextField, id, text)
    }

    /// A button that shows `control`, and when it is pressed waits for another. It reports [`UiChange::Bound`].
    pub fn binding(id: impl Into<String>, control: impl Into<String>) -> Self {
        Self::control(ElementKind::Binding, id, control)
    }

    /// Sets its [`anchor`](Self::anchor) and [`offset`](Self::offset).
    pub fn at(self, anchor: [f32; 2], offset: [f32; 2]) -> Self {
        Self { anchor: anchor.into(), offset: offset.into(), ..self }
    }

    /// Stands it on the place in the [world](Self::world) that is this high above its object.
    pub fn above(self, height: f32) -> Self {
        Self { world: Some(Vec3::Y * height), anchor: Vec2::new(0.5, 1.0), ..self }
    }

    /// Sets its width and its height.
    pub fn size(self, width: f32, height: f32) -> Self {
        Self { height: Some(height), ..self.width(width) }
    }

    /// Sets its [`width`](Self::width).
    pub fn width(self, width: f32) -> Self {
        Self { width: Some(width), ..self }
    }

    /// Has it take the room that its siblings leave.
    pub fn grow(self) -> Self {
        Self { grow: 1.0, ..self }
    }

    /// Sets its [`step`](Self::step).
    pub fn step(self, step: f32) -> Self {
        Self { step: Some(step), ..self }
    }

    /// Sets its [`padding`](Self::padding).
    pub fn padding(self, padding: f32) -> Self {
        Self { padding: Some(padding), ..self }
    }

    /// Sets its [`gap`](Self::gap).
    pub fn gap(self, gap: f32) -> Self {
        Self { gap: Some(gap), ..self }
    }

    /// Sets its [`align`](Self::align).
    pub fn align(self, align: Align) -> Self {
        Self { align: Some(align), ..self }
    }

    /// Sets its [`color`](Self::color).
    pub fn color(self, color: [f32; 4]) -> Self {
        Self { color: Some(color), ..self }
    }

    /// Sets its [`background`](Self::background).
    pub fn background(self, background: [f32; 4]) -> Self {
        Self { background: Some(background), ..self }
    }

    /// Sets its [`font_size`](Self::font_size).
    pub fn font_size(self, font_size: f32) -> Self {
        Self { font_size: Some(font_size), ..self }
    }

    /// Sets whether it is [`disabled`](Self::disabled).
    pub fn disabled(self, disabled: bool) -> Self {
        Self { disabled, ..self }
    }

    fn validate(&self, depth_left: usize) -> Result<(), &'static str> {
        let sizes = [self.width, self.height, self.padding, self.gap, self.font_size, self.step, Some(self.grow)];
        let numbers = [self.color, self.background].into_iter().flatten().flatten().chain(self.range);
        let places = self.anchor.is_finite() && self.offset.is_finite() && self.world.is_none_or(Vec3::is_finite);
        crate::finite(places && numbers.chain([self.value]).all(f32::is_finite))?;
        let fault = match () {
            () if !sizes.into_iter().flatten().all(|size| (0.0..=1e9).contains(&size)) => {
                "a size is below 0, or too large"
            }
            () if self.range[0] > self.range[1] => "a `range` goes from its least value to its greatest",
            () if self.kind.is_control() && self.id.is_empty() => "a control has no `id`",
            () if depth_left == 0 => "its elements nest more than 64 deep",
            () => return self.children.iter().try_for_each(|child| child.validate(depth_left - 1)),
        };
        Err(fault)
    }
}

/// A player has worked a control. It is addressed to the object with the [`Ui`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UiEvent {
    /// The control's [`id`](Element::id).
    pub id: String,
    /// Who. For the pointer that is the `Ui`'s own player, or else 0.
    pub player: u8,
    /// How.
    pub change: UiChange,
}

impl UiEvent {
    /// For a test to send.
    pub fn new(id: impl Into<String>, player: u8, change: UiChange) -> Self {
        Self { id: id.into(), player, change }
    }

    /// Whether the button `id` was pressed.
    pub fn is(&self, id: &str) -> bool {
        self.change == UiChange::Pressed && self.id == id
    }
}

impl Event for UiEvent {
    const NAME: &str = "ui_tree_event";
    const INPUT: Option<fn(&mut Self, u8)> = Some(|event, player| event.player = player);
}

/// What a [`UiEvent`] tells. A control shows its new value at once, and until its `Ui` is posted again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum UiChange {
    /// A button was pressed.
    Pressed,
    /// A slider was moved to this value.
    Slid(f32),
    /// A check box is now checked, or not.
    Checked(bool),
    /// A text field now holds this.
    Edited(String),
    /// The player has finished a text field with Enter or the south button.
    Entered(String),
    /// A binding was given this control, named as in `[systems.input]`.
    Bound(String),
}
