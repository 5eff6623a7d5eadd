//! Which sheet a player's keys work, and where the focus goes from one control.

use purlin::ObjectId;
use purlin_interfaces::glam::Vec2;

use super::screen::{Placed, Sheets, rank};
use super::sheet::Sheet;
use crate::painting::Rect;

fn is_for(sheet: &Sheet, player: Option<u8>) -> bool {
    sheet.player.zip(player).is_none_or(|(own, player)| own == player)
}

/// The top one of a player's sheets that have something to focus, and are as wanted.
pub(super) fn top_sheet(sheets: &Sheets, player: Option<u8>, is_wanted: impl Fn(&Sheet) -> bool) -> Option<ObjectId> {
    let all = sheets
        .iter()
        .filter(|(_, sheet)| is_for(sheet, player) && is_wanted(sheet) && sheet.focusable().next().is_some());
    all.max_by_key(|&(&id, sheet)| rank(id, sheet)).map(|(&id, _)| id)
}

pub(super) fn has_focus(sheet: &Sheet) -> bool {
    sheet.is_menu || sheet.is_entered
}

/// Whether a menu over a sheet keeps its player from working it.
pub(super) fn is_under_a_menu(sheets: &Sheets, id: ObjectId) -> bool {
    let own = &sheets[&id];
    let is_over = |menu: &Sheet| menu.is_menu && menu.player.is_none_or(|player| own.player == Some(player));
    top_sheet(sheets, own.player, is_over).is_some_and(|menu| rank(menu, &sheets[&menu]) > rank(id, own))
}

/// What it costs to go from one box to another in a direction. Past the last one, the farthest the other way is next.
fn cost(from: Rect, to: Rect, way: Vec2) -> Option<(bool, f32)> {
    let (offset, reach) = (to.middle() - from.middle(), (from.size() + to.size()) / 2.0);
    let (along, aside) = (offset.dot(way), offset.perp_dot(way).abs());
    let apart = (aside - reach.dot(way.perp().abs())).max(0.0);
    let is_beside = along.abs() < reach.dot(way.abs()) - 1.0;
    (!is_beside).then_some((along < 0.0, along + 3.0 * apart + aside / 100.0))
}

/// The control that the focus goes to. The rest of a list comes before what is under it, though it is scrolled away.
pub(super) fn next<'a>(
    sheet: &Sheet,
    placed: impl Iterator<Item = &'a Placed> + Clone,
    from: usize,
    way: Vec2,
) -> Option<usize> {
    let (start, list) = (placed.clone().find(|placed| placed.item == from)?, sheet.lists_around(from).next());
    let others = placed.filter(|placed| placed.item != from && sheet.is_focusable(placed.item));
    let costs = others.filter_map(|to| {
        let is_in_list = list.is_some_and(|list| sheet.lists_around(to.item).any(|around| around == list));
        let [from_rect, to_rect] = [start, to].map(|it| if is_in_list { it.rect } else { it.shown() });
        let (wraps, cost) = cost(from_rect, to_rect, way)?;
        // Of those that are scrolled out at the same edge, the outermost comes first.
        Some(((wraps, !is_in_list && !wraps), cost + to.rect.middle().dot(way) / 1e3, to.item))
    });
    costs.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|(.., item)| item)
}
