//! Where each element is in the picture in this frame: in which viewport, at which anchor, and how far scrolled.

use std::collections::BTreeMap;

use purlin::prelude::*;
use purlin_interfaces::glam::{UVec2, Vec2};
use purlin_interfaces::{ElementKind as Kind, Position, Shield, Viewpoint, Viewport};

use super::sheet::{Item, Sheet};
use super::theme::Style;
use crate::painting::Rect;

pub(super) type Sheets = BTreeMap<ObjectId, Sheet>;

/// An item of some sheet, where it is drawn.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub sheet: ObjectId,
    pub item: usize,
    pub rect: Rect,
    pub clip: Rect,
}

/// A viewport, in pixels.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct View {
    player: u8,
    area: Rect,
    eye: Viewpoint,
}

/// The picture and its viewports, the larger ones first.
#[derive(Default)]
pub(super) struct Views {
    whole: Rect,
    views: Vec<View>,
}

impl Views {
    pub fn of<S>(size: [u32; 2], task: &Task<S>) -> Self {
        let view = |(viewport, eye): (Viewport, _)| {
            let (corner, size) = viewport.pixels(size);
            View { player: viewport.player, area: Rect::at(corner, UVec2::from(size).as_vec2()), eye }
        };
        Self {
            whole: Rect::at(Vec2::ZERO, UVec2::from(size).as_vec2()),
            views: Viewport::all(task).into_iter().map(view).collect(),
        }
    }

    pub fn has_areas_of(&self, other: &Self) -> bool {
        let area = |view: &View| (view.player, view.area);
        self.whole == other.whole && self.views.iter().map(area).eq(other.views.iter().map(area))
    }

    /// A player with no viewport has the whole picture.
    pub fn area_of(&self, player: Option<u8>) -> Rect {
        self.views.iter().find(|view| Some(view.player) == player).map_or(self.whole, |view| view.area)
    }

    /// The largest viewport of each player that sees a sheet.
    fn showing(&self, player: Option<u8>) -> impl Iterator<Item = &View> {
        let has_own = self.views.iter().any(|view| Some(view.player) == player);
        self.views.iter().filter(move |view| {
            (!has_own || Some(view.player) == player) && self.area_of(Some(view.player)) == view.area
        })
    }
}

/// Sheets are drawn in the order of these, and the focus goes to the last.
pub(super) fn rank(id: ObjectId, sheet: &Sheet) -> (i32, bool, ObjectId) {
    (sheet.layer, sheet.is_menu, id)
}

/// Replaces `placed` with every item that is shown, from the bottom to the top.
pub(super) fn place<S>(sheets: &Sheets, views: &Views, style: &Style, placed: &mut Vec<Placed>, task: &Task<S>) {
    // Each element at the top of a sheet: its distance from the eye, where it is pinned, and its viewport.
    let mut roots = Vec::new();
    for (&id, sheet) in sheets {
        for (item, element) in sheet.children(None).map(|at| (at, &sheet.items[at].element)) {
            let Some(offset) = element.world else {
                let area = views.area_of(sheet.player);
                roots.push((id, item, 0.0, area.low + area.size() * element.anchor, area));
                continue;
            };
            // On the scene, which is nowhere, the offset is the place.
            let position = task.blended::<Position>(id).or((id == ObjectId::SCENE).then(Position::default));
            let Some(point) = position.map(|position| position.0 + offset.as_dvec3()) else { continue };
            for View { area, eye, .. } in views.showing(sheet.player) {
                let pixel = eye.project(point, area.size().as_uvec2().into()).map(|pixel| area.low + pixel);
                // Over a smaller viewport, such as a map, it would mark a false place.
                let over = views.views.iter().skip_while(|view| view.area != *area).skip(1);
                let pixel = pixel.filter(|&it| !area.contains(it) || over.clone().all(|view| !view.area.contains(it)));
                roots.extend(pixel.map(|pixel| (id, item, eye.position.distance(point), pixel, *area)));
            }
        }
    }
    // What is in the world is under the rest of its layer, and the farthest is lowest.
    let key = |id: &ObjectId| (sheets[id].layer, sheets[id].is_menu);
    roots.sort_by(|a, b| key(&a.0).cmp(&key(&b.0)).then(b.2.total_cmp(&a.2)));

    placed.clear();
    for (id, root, _, pin, area) in roots {
        let (sheet, first) = (&sheets[&id], placed.len());
        let Item { element, rect, end, .. } = &sheet.items[root];
        let rect = Rect::at((pin - rect.size() * element.anchor + element.offset * style.scale).round(), rect.size());
        if element.world.is_some() && rect.within(area).is_empty() {
            continue;
        }
        placed.push(Placed { sheet: id, item: root, rect, clip: area });
        for (item, own) in sheet.items.iter().enumerate().take(*end).skip(root + 1) {
            let parent = placed[first + own.parent.unwrap_or(root) - root];
            let (corner, clip) = match sheet.items[parent.item].element.kind {
                Kind::List => {
                    (parent.rect.low - Vec2::Y * sheet.scroll_of(parent.item), parent.rect.within(parent.clip))
                }
                _ => (parent.rect.low, parent.clip),
            };
            placed.push(Placed { sheet: id, item, rect: own.rect.moved(corner), clip });
        }
    }
}

impl Placed {
    pub fn shown(&self) -> Rect {
        self.rect.within(self.clip)
    }

    /// Where it keeps clicks from what is under it, if it does.
    pub fn shield(&self, sheets: &Sheets) -> Option<Shield> {
        let (element, shown) = (&sheets.get(&self.sheet)?.items.get(self.item)?.element, self.shown());
        let is_solid = element.kind.is_control() || matches!(element.kind, Kind::Panel | Kind::List);
        let has_background = element.background.is_some() && element.kind != Kind::Bar;
        ((is_solid || has_background) && !shown.is_empty()).then_some(Shield(shown.low, shown.high))
    }
}
