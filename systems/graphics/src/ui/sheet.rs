//! One object's `Ui`, as a flat list of elements, and laying that out. taffy's flexbox does the arithmetic.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use purlin::prelude::*;
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::{Align, Element, ElementKind as Kind, Ui};
use taffy::prelude::{
    AlignItems, AvailableSpace, FlexDirection, JustifyContent, NodeId, Size, TaffyTree, auto, length,
};

use super::theme::Style;
use crate::fonts::{Block, Face, Typesetter};
use crate::painting::Rect;

/// The usual widths, and a bar's height, in logical pixels.
const SLIDER_WIDTH: f32 = 160.0;
const FIELD_WIDTH: f32 = 200.0;
const BAR: Vec2 = Vec2::new(100.0, 10.0);
/// A list keeps this much at its right for its scroll bar.
pub(super) const GUTTER: f32 = 12.0;

pub(super) struct Item {
    /// Without its children, which follow it. It has the font size and the being disabled that it inherits.
    pub element: Element,
    pub parent: Option<usize>,
    /// Just past its last descendant.
    pub end: usize,
    /// That of its text, which it may inherit.
    pub ink: Option<[f32; 4]>,
    /// In pixels from its parent's corner, before any scrolling.
    pub rect: Rect,
    pub text: Option<Arc<Block>>,
    /// How far a list can be scrolled.
    pub overflow: f32,
}

#[derive(Default)]
pub(super) struct Sheet {
    pub is_menu: bool,
    pub player: Option<u8>,
    pub layer: i32,
    /// Each comes before its descendants.
    pub items: Vec<Item>,
    /// The room that it was laid out in, unless it has changed since.
    pub laid_out_in: Option<Vec2>,
    // These outlast a new post, and go by id.
    pub focus: Option<String>,
    pub scrolled: HashMap<String, f32>,
    /// Whether a player has moved the focus into it, though it is no menu.
    pub is_entered: bool,
}

impl Sheet {
    /// Shows another `Ui`. Returns an id that it has twice, if there is one.
    pub fn show(&mut self, ui: Ui) -> Option<&str> {
        (self.is_menu, self.player, self.layer, self.laid_out_in) = (ui.menu, ui.player, ui.layer, None);
        self.items.clear();
        ui.elements.into_iter().for_each(|element| self.add(element, None));
        let mut ids = HashSet::new();
        let twice =
            self.items.iter().map(|item| &*item.element.id).filter(|id| !id.is_empty() && !ids.insert(*id)).last();
        self.scrolled.retain(|id, _| id.is_empty() || ids.contains(&**id));
        twice
    }

    fn add(&mut self, mut element: Element, parent: Option<usize>) {
        let (at, mut children, above) =
            (self.items.len(), std::mem::take(&mut element.children), parent.map(|at| &self.items[at]));
        let ink = element.color.or(above.and_then(|above| above.ink));
        element.font_size = element.font_size.or(above.and_then(|above| above.element.font_size));
        element.disabled |= above.is_some_and(|above| above.element.disabled);
        // A binding has a label even if it is empty, to say that it waits.
        if element.kind == Kind::Binding
            || matches!(element.kind, Kind::Button | Kind::CheckBox) && !element.text.is_empty()
        {
            children.push(Element::text(&element.text));
        }
        self.items.push(Item { element, parent, end: at, ink, rect: Rect::default(), text: None, overflow: 0.0 });
        children.into_iter().for_each(|child| self.add(child, Some(at)));
        self.items[at].end = self.items.len();
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        self.items.iter().position(|item| item.element.id == id)
    }

    /// The children of an item or, with `None`, the elements at the top.
    pub fn children(&self, of: Option<usize>) -> impl Iterator<Item = usize> {
        let (first, end) = of.map_or((0, self.items.len()), |at| (at + 1, self.items[at].end));
        std::iter::successors(Some(first), |&at| Some(self.items.get(at)?.end)).take_while(move |&at| at < end)
    }

    /// The lists that an item is in, from the innermost outwards.
    pub fn lists_around(&self, at: usize) -> impl Iterator<Item = usize> {
        let ancestors = std::iter::successors(self.items[at].parent, |&at| self.items[at].parent);
        ancestors.filter(|&at| self.items[at].element.kind == Kind::List)
    }

    /// Whether the focus can be on an item. A list with no control in it has to take it, to be scrolled by keys.
    pub fn is_focusable(&self, at: usize) -> bool {
        let is_control = |item: &Item| item.element.kind.is_control() && !item.element.disabled;
        let item = &self.items[at];
        is_control(item)
            || item.overflow > 0.0 && !item.element.id.is_empty() && !self.items[at..item.end].iter().any(is_control)
    }

    pub fn focusable(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.items.len()).filter(|&at| self.is_focusable(at))
    }

    /// The item with the focus, which is the first until a player moves it.
    pub fn focused(&self) -> Option<usize> {
        self.focus
            .as_ref()
            .and_then(|id| self.find(id))
            .filter(|&at| self.is_focusable(at))
            .or_else(|| self.focusable().next())
    }

    pub fn scroll_of(&self, at: usize) -> f32 {
        let item = &self.items[at];
        self.scrolled.get(&item.element.id).map_or(0.0, |scrolled| scrolled.clamp(0.0, item.overflow)).round()
    }

    /// Returns whether it has moved.
    pub fn scroll_by(&mut self, at: usize, pixels: f32) -> bool {
        let before = self.scroll_of(at);
        self.scrolled.insert(self.items[at].element.id.clone(), before + pixels);
        self.scroll_of(at) != before
    }

    /// Sizes each element at the top to its content, within `room`.
    pub fn lay_out<S>(&mut self, room: Vec2, style: &Style, typesetter: &mut Typesetter, task: &Task<S>) -> Result<()> {
        if self.laid_out_in.replace(room) == Some(room) {
            return Ok(());
        }
        let (mut tree, mut nodes) = (TaffyTree::<usize>::with_capacity(self.items.len()), Vec::<NodeId>::new());
        for (at, item) in self.items.iter().enumerate() {
            nodes.push(tree.new_leaf_with_context(self.flexbox(at, room, style), at)?);
            item.parent.map(|parent| tree.add_child(nodes[parent], nodes[at])).transpose()?;
        }
        let face = |element: &Element| style.face(element.font_size.unwrap_or(style.theme.font_size));
        let space = Size { width: AvailableSpace::Definite(room.x), height: AvailableSpace::Definite(room.y) };
        for root in self.children(None) {
            tree.compute_layout_with_measure(nodes[root], space, |inputs, _, at, own| {
                let text = at.map(|at| &self.items[*at].element).filter(|element| element.kind == Kind::Text);
                taffy::compute_leaf_layout(
                    inputs,
                    own,
                    |_, _| 0.0,
                    |_, space| {
                        let Some(element) = text else { return Size::ZERO };
                        let mut size = typesetter.set(&element.text, &face(element), None, task).size;
                        let most = if space.width == AvailableSpace::MinContent {
                            0.0
                        } else {
                            space.width.unwrap_or(f32::MAX)
                        };
                        if size.x > most + 0.5 {
                            size = typesetter.set(&element.text, &face(element), Some((most, None)), task).size;
                        }
                        Size { width: size.x, height: size.y }
                    },
                )
            })?;
        }
        for (item, &node) in self.items.iter_mut().zip(&nodes) {
            let (layout, element) = (tree.layout(node)?, &item.element);
            item.rect = Rect::at(
                Vec2::new(layout.location.x, layout.location.y),
                Vec2::new(layout.size.width, layout.size.height),
            );
            // One more, since the width may have been rounded down.
            let wrap = (element.kind == Kind::Text).then(|| (layout.content_box_width() + 1.0, element.align));
            let has_text = matches!(element.kind, Kind::Text | Kind::TextField);
            // What is typed may be in any script.
            let face = Face { is_right_to_left: style.is_right_to_left && wrap.is_some(), ..face(element) };
            item.text = has_text.then(|| typesetter.set(&element.text, &face, wrap, task));
        }
        for at in 0..self.items.len() {
            let Some(parent) = self.items[at].parent else { continue };
            self.items[at].rect =
                style.directed(self.items[at].rect, Rect::at(Vec2::ZERO, self.items[parent].rect.size()));
        }
        for at in (0..self.items.len()).filter(|&at| self.items[at].element.kind == Kind::List).collect::<Vec<_>>() {
            let bottom = self.children(Some(at)).last().map_or(0.0, |last| self.items[last].rect.high.y);
            let padding = style.pixels(self.items[at].element.padding.unwrap_or(0.0));
            self.items[at].overflow = (bottom + padding - self.items[at].rect.size().y).max(0.0);
        }
        Ok(())
    }

    fn flexbox(&self, at: usize, room: Vec2, style: &Style) -> taffy::Style {
        let (Item { element, parent, end, .. }, theme) = (&self.items[at], &style.theme);
        let line = style.face(element.font_size.unwrap_or(theme.font_size)).line_height();
        let (usual_padding, usual_size) = match element.kind {
            Kind::Panel => (2.0 * theme.padding, [None; 2]),
            Kind::Button | Kind::Binding => (theme.padding, [None; 2]),
            Kind::TextField => (0.0, [Some(style.pixels(FIELD_WIDTH)), Some(line + 2.0 * style.pixels(theme.padding))]),
            Kind::Slider => (0.0, [Some(style.pixels(SLIDER_WIDTH)), Some(line)]),
            Kind::CheckBox => (0.0, [None, Some(line)]),
            Kind::Bar => (0.0, BAR.to_array().map(|side| Some(style.pixels(side)))),
            _ => (0.0, [None; 2]),
        };
        let (padding, gap) =
            (style.pixels(element.padding.unwrap_or(usual_padding)), style.pixels(element.gap.unwrap_or(theme.gap)));
        let [left, right] = match element.kind {
            Kind::Button | Kind::Binding if element.padding.is_none() => [2.0 * padding; 2],
            Kind::CheckBox => [padding + line + if *end > at + 1 { gap } else { 0.0 }, padding],
            Kind::List => [padding, padding + style.pixels(GUTTER)],
            _ => [padding; 2],
        };
        let is_list = |item: &Item| item.element.kind == Kind::List;
        let is_column = matches!(element.kind, Kind::Column | Kind::Panel | Kind::List);
        let [width, height] = [element.width, element.height].map(|side| side.map(|side| style.pixels(side)));
        let (height, most_height) = if element.kind == Kind::List { (None, height) } else { (height, None) };
        let most = [None, most_height].into_iter().zip(room.to_array()).map(|(own, room)| match parent {
            None => Some(own.map_or(room, |own: f32| own.min(room))),
            Some(_) => own,
        });
        let most: Vec<_> = most.collect();
        // Only lists and what holds one give way when there is too little height.
        let scrolls = self.items[at..*end].iter().any(is_list);
        let is_stacked =
            parent.is_some_and(|at| matches!(self.items[at].element.kind, Kind::Column | Kind::Panel | Kind::List));
        let is_rigid =
            if is_stacked { !scrolls || parent.is_some_and(|at| is_list(&self.items[at])) } else { width.is_some() };
        taffy::Style {
            flex_direction: if is_column { FlexDirection::Column } else { FlexDirection::Row },
            align_items: match element.align {
                Some(Align::Start) => AlignItems::START,
                Some(Align::End) => AlignItems::END,
                None if is_column || scrolls => AlignItems::STRETCH,
                _ => AlignItems::CENTER,
            },
            justify_content: if matches!(element.kind, Kind::Button | Kind::Binding) {
                JustifyContent::CENTER
            } else {
                JustifyContent::START
            },
            size: Size { width: width.map_or(auto(), length), height: height.map_or(auto(), length) },
            min_size: Size {
                width: usual_size[0].filter(|_| width.is_none()).map_or(auto(), length),
                height: usual_size[1].filter(|_| height.is_none()).or(scrolls.then_some(0.0)).map_or(auto(), length),
            },
            max_size: Size { width: most[0].map_or(auto(), length), height: most[1].map_or(auto(), length) },
            padding: taffy::Rect {
                left: length(left),
                right: length(right),
                top: length(padding),
                bottom: length(padding),
            },
            gap: length(gap),
            flex_grow: element.grow,
            flex_shrink: if is_rigid { 0.0 } else { 1.0 },
            ..Default::default()
        }
    }
}
