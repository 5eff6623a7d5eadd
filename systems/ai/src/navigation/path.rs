//! Finding a path: A* from patch to patch, and then pulling the line taut.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec2, DVec3, IVec2, Vec3Swizzles};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ground::{Node, Spot, Survey};

/// A search gives up after this many patches, and the agent goes to the best of them and searches again.
const MAX_PATCHES: usize = 4096;
/// After this many, it looks whether the goal is shut in with no more than [`MAX_ENCLOSURE`].
const DOUBT: usize = 48;
const MAX_ENCLOSURE: usize = 512;
/// The distance that is left counts this many times. A search then takes a small part of the patches that it would, and
/// its path is at most this many times too long, and mostly far less.
const GREED: f64 = 1.2;
/// With no way, a difference in height counts this many times, so that an agent waits at the door and not upstairs.
const STOREY: f64 = 5.0;
/// No straight stretch is made longer than this, in metres, since each is tested cell by cell.
pub(super) const MAX_STRETCH: f64 = 48.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Outcome {
    /// The path leads to the goal.
    #[default]
    Whole,
    /// It leads part of the way.
    Partial,
    /// There is no way, and it leads as near as can be.
    Blocked,
}

/// A patch that the search has come to.
struct Visit {
    node: Node,
    /// The visit before, and the cells on that one's side of the portal with the step across it.
    from: Option<(usize, [IVec2; 2], IVec2)>,
    entry: DVec2,
    cost: f64,
}

/// The point of a portal's cells at which a path from `from` to `to` is shortest.
fn crossing(survey: &Survey<'_>, cells: [IVec2; 2], way: IVec2, from: DVec2, to: DVec2) -> DVec2 {
    let ([low, high], way) = (cells.map(|cell| survey.build().middle_of(cell)), way.as_dvec2());
    let [before, after] = [from, to].map(|point| (point - low).dot(way).abs());
    from.lerp(to, before / (before + after).max(1e-9)).clamp(low, high)
}

/// Whether few patches can be reached from the goal's, and the start's is not among them.
fn is_shut_in(survey: &Survey<'_>, goal: Node, start: Node) -> bool {
    let (mut seen, mut queue, mut next) = (FxHashSet::from_iter([goal]), vec![goal], 0);
    while let Some(&(key, patch)) = queue.get(next) {
        // Open ground is a patch for each tile, and is not worth making far from the goal.
        if queue.len() > MAX_ENCLOSURE || (key - goal.0).abs().max_element() > 6 || seen.contains(&start) {
            return false;
        }
        queue.extend(survey.portals(key)[patch as usize].iter().map(|portal| portal.to).filter(|&to| seen.insert(to)));
        next += 1;
    }
    true
}

/// The corners of a path from `from`, which is on `start`, towards `to`, which is on `goal` if it is on the ground.
/// Last comes the number of patches that it has looked at.
pub(super) fn find(
    survey: &Survey<'_>,
    start: &Spot,
    from: DVec2,
    goal: Option<&Spot>,
    to: DVec3,
) -> (Vec<DVec3>, Outcome, usize) {
    // The ground's own table has a lock, which all searches share.
    let mut tiles = FxHashMap::default();
    let mut visits = vec![Visit { node: start.node(), from: None, entry: from, cost: 0.0 }];
    let (mut latest, mut open) = (FxHashMap::from_iter([(start.node(), 0)]), BinaryHeap::from([Reverse((0, 0))]));
    let (mut nearest, mut expanded, mut is_hopeless) = ((f64::MAX, 0, to), 0, goal.is_none());
    // With no way to the goal, it still looks this far for a way round to a nearer place.
    let detour = 2.0 * from.distance(to.xz()) + 20.0;
    let outcome = loop {
        let Some(Reverse((_, at))) = open.pop() else { break Outcome::Blocked };
        let Visit { node, entry, cost, .. } = visits[at];
        if latest[&node] != at {
            continue;
        } else if goal.is_some_and(|goal| goal.node() == node) {
            nearest = (0.0, at, to);
            break Outcome::Whole;
        }
        let (tile, portals) = tiles.entry(node.0).or_insert_with(|| (survey.tile(node.0), survey.portals(node.0)));
        let patch = tile.patches[node.1 as usize];
        let point = survey.build().within(to.xz(), [patch.low, patch.high]);
        let cell = survey.build().cell_at(point);
        let point = DVec3::new(point.x, tile.column(cell)[tile.level_of(node.1, cell)].height.into(), point.y);
        let storey = (point.y - to.y).abs().min(survey.build().height.into());
        let distance = point.xz().distance(to.xz()) + STOREY * storey;
        if distance < nearest.0 - 1e-3 {
            nearest = (distance, at, point);
        }
        expanded += 1;
        is_hopeless |= expanded == DOUBT && goal.is_some_and(|goal| is_shut_in(survey, goal.node(), start.node()));
        if is_hopeless && (cost + entry.distance(to.xz()) > detour || expanded == MAX_PATCHES) {
            break Outcome::Blocked;
        } else if expanded == MAX_PATCHES {
            break if nearest.2.xz().distance(from) > 1.0 { Outcome::Partial } else { Outcome::Blocked };
        }
        for portal in &portals[node.1 as usize] {
            let next = crossing(survey, portal.cells.map(|cell| cell + portal.way), portal.way, entry, to.xz());
            let cost = cost + entry.distance(next);
            if latest.get(&portal.to).is_none_or(|&known| cost < visits[known].cost - survey.build().cell) {
                latest.insert(portal.to, visits.len());
                // The bits of a number that is not negative are in its order.
                open.push(Reverse(((cost + GREED * next.distance(to.xz())).to_bits(), visits.len())));
                visits.push(Visit { node: portal.to, from: Some((at, portal.cells, portal.way)), entry: next, cost });
            }
        }
    };
    (corners(survey, &visits, nearest.1, (start, from), nearest.2), outcome, expanded)
}

/// The line through the portals that lead to a visit, and on to `end`.
fn corners(survey: &Survey<'_>, visits: &[Visit], last: usize, start: (&Spot, DVec2), end: DVec3) -> Vec<DVec3> {
    let mut chain: Vec<&Visit> = std::iter::successors(Some(&visits[last]), |it| Some(&visits[it.from?.0])).collect();
    chain.reverse();
    let mut line: Vec<DVec2> = chain.iter().map(|visit| visit.entry).chain([end.xz()]).collect();
    // Each crossing slides along its portal to where its neighbours pull it.
    for at in [(); 3].into_iter().flat_map(|()| (1..chain.len()).rev().chain(1..chain.len())) {
        let Some((_, cells, way)) = chain[at].from else { continue };
        line[at] = crossing(survey, cells.map(|cell| cell + way), way, line[at - 1], line[at + 1]);
    }
    // With a point on each side of a portal, every stretch is within one patch or across one portal.
    let mut points = Vec::new();
    for (visit, &point) in chain.iter().zip(&line) {
        let Some((before, _, way)) = visit.from else { continue };
        for (node, point) in [(visits[before].node, point - way.as_dvec2() * survey.build().cell), (visit.node, point)]
        {
            let spot = Spot::new(survey.tile(node.0), node.1, survey.build().cell_at(point));
            points.push((DVec3::new(point.x, spot.height(), point.y), spot));
        }
    }
    let (mut anchor, mut kept) = (start, Vec::new());
    for (at, (point, spot)) in points.iter().enumerate() {
        let next = points.get(at + 1).map_or(end, |next| next.0);
        if anchor.1.distance(next.xz()) > MAX_STRETCH || !survey.is_straight(anchor.0, anchor.1, next) {
            anchor = (spot, point.xz());
            kept.push(*point);
        }
    }
    kept.push(end);
    kept
}
