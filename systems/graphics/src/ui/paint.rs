//! What each kind of element looks like.

use purlin_interfaces::glam::{Vec2, Vec4};
use purlin_interfaces::{Element, ElementKind as Kind};

use super::screen::Placed;
use super::sheet::{GUTTER, Sheet};
use super::theme::Style;
use super::typing;
use crate::painting::{Ink, Mark, Rect};

/// The opacity of what is disabled.
const DIMMED: f32 = 0.3;

/// How far along its range an element's value is.
fn share_of(element: &Element) -> f32 {
    let [least, most] = element.range;
    if most > least { ((element.value - least) / (most - least)).clamp(0.0, 1.0) } else { 0.0 }
}

/// The stretch along which the middle of a slider's knob moves.
pub(super) fn track_of(rect: Rect) -> Rect {
    rect.shrunk(Vec2::X * (rect.size().min_element() / 2.0))
}

/// The thumb of a list's scroll bar.
pub(super) fn thumb_of(sheet: &Sheet, placed: &Placed, style: &Style) -> Option<Rect> {
    let (overflow, rect) = (Some(sheet.items[placed.item].overflow).filter(|&it| it > 0.0)?, placed.rect);
    let (height, width) = (rect.size().y, style.pixels(GUTTER / 2.0));
    let length = (height * height / (height + overflow)).max(3.0 * width).min(height);
    let top = rect.low.y + (height - length) * sheet.scroll_of(placed.item) / overflow;
    let thumb = Rect::at(Vec2::new(rect.high.x - width, top.round()), Vec2::new(width, length.round()));
    Some(style.directed(thumb, rect))
}

/// `caret` is there while the player types in it.
pub(super) fn paint(
    sheet: &Sheet,
    placed: &Placed,
    is_lit: bool,
    caret: Option<usize>,
    style: &Style,
    marks: &mut Vec<Mark>,
) {
    let (item, theme, Placed { rect, clip, .. }) = (&sheet.items[placed.item], &style.theme, *placed);
    let (element, radius) = (&item.element, style.pixels(theme.radius));
    let mut add = |ink, rect: Rect, mut color: [f32; 4], clip| {
        color[3] *= if element.disabled { DIMMED } else { 1.0 };
        marks.push(Mark { ink, rect, color, clip });
    };
    let (control, ink) = (element.background.unwrap_or(theme.control), item.ink.unwrap_or(theme.text));
    let (face, filling) = (if is_lit { theme.accent } else { control }, element.color.unwrap_or(theme.accent));
    let thin = Vec2::splat(style.pixels(2.0).max(1.0));
    let background = match element.kind {
        Kind::Panel => Some(element.background.unwrap_or(theme.panel)),
        Kind::Button | Kind::Binding | Kind::TextField => Some(face),
        Kind::Bar => Some(control),
        Kind::Slider | Kind::CheckBox => None,
        _ => element.background,
    };
    background.into_iter().for_each(|color| add(Ink::Fill(radius), rect, color, clip));
    let first_part =
        |of: Rect, until: f32| style.directed(Rect { high: of.high.with_x(until.round()), ..of }, rect).within(clip);
    match (element.kind, &item.text) {
        (Kind::Text, Some(block)) => {
            let padding = style.pixels(element.padding.unwrap_or(0.0));
            add(Ink::Text(block.clone()), rect.shrunk(Vec2::splat(padding)), ink, clip);
        }
        (Kind::Image, _) if let Some(file) = &element.image => {
            add(Ink::Image(file.clone()), rect, element.color.unwrap_or([1.0; 4]), clip)
        }
        (Kind::Bar, _) => {
            add(Ink::Fill(radius), rect, filling, first_part(rect, rect.low.x + rect.size().x * share_of(element)))
        }
        (Kind::Slider, _) => {
            let (track, knob) = (track_of(rect), (0.8 * rect.size().min_element()).round());
            let at = Vec2::new(track.low.x + track.size().x * share_of(element), rect.middle().y);
            let groove = rect.shrunk((rect.size().min_element() * Vec2::new(0.2, 0.36)).round());
            add(Ink::Fill(radius), groove, control, clip);
            add(Ink::Fill(radius), groove, filling, first_part(groove, at.x));
            let knob = style.directed(Rect::at((at - knob / 2.0).round(), Vec2::splat(knob)), rect);
            if is_lit {
                add(Ink::Fill(f32::MAX), knob.shrunk(-1.5 * thin), theme.accent, clip);
            }
            add(
                Ink::Fill(f32::MAX),
                knob,
                if is_lit { theme.text } else { Vec4::from(theme.text).lerp(control.into(), 0.6).into() },
                clip,
            );
        }
        (Kind::CheckBox, _) => {
            let side = style.face(element.font_size.unwrap_or(theme.font_size)).line_height();
            let corner = Vec2::new(
                rect.low.x + style.pixels(element.padding.unwrap_or(0.0)),
                (rect.middle().y - side / 2.0).round(),
            );
            let square = style.directed(Rect::at(corner, Vec2::splat(side)), rect);
            add(Ink::Fill(radius), square, face, clip);
            if element.value != 0.0 {
                add(Ink::Fill(radius / 2.0), square.shrunk(Vec2::splat((side / 4.0).round())), ink, clip);
            }
        }
        (Kind::TextField, Some(block)) => {
            add(Ink::Fill(radius), rect.shrunk(thin), Vec4::from(control).lerp(theme.panel.into(), 0.7).into(), clip);
            let (corner, within) = (typing::text_corner(rect, block, caret, style), rect.shrunk(thin).within(clip));
            add(Ink::Text(block.clone()), Rect::at(corner, block.size), ink, within);
            if let Some(caret) = caret {
                let top = corner + Vec2::X * typing::caret_x(block, caret).round();
                add(Ink::Fill(0.0), Rect::at(top, Vec2::new(thin.x, block.size.y)), ink, within);
            }
        }
        (Kind::List, _) if let Some(thumb) = thumb_of(sheet, placed, style) => add(
            Ink::Fill(radius),
            thumb,
            if is_lit { theme.accent } else { Vec4::from(theme.text).with_w(0.25).into() },
            clip,
        ),
        _ => {}
    }
}
