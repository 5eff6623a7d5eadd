//! Which zones lead to which.

use std::collections::{BTreeSet, HashMap};

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, IVec2};

use super::Bake;
use super::cook::CookedZone;
use super::visibility::Solid;
use crate::pack::{Block, Span, Zone};

/// Zones out of doors are connected where they meet on one level, in cells that are not solid there. Indoors the
/// portals tell. Fills in each zone's span of the table that it returns.
pub(super) fn connect(
    bake: &Bake,
    solid: Option<&Solid>,
    blocks: &[Block],
    cooked: &[CookedZone],
    zones: &mut [Zone],
) -> Result<Vec<[u32; 2]>> {
    let (level, step) = (|zone: u32| cooked[zone as usize].bounds.0[0].y, bake.layout.eye);
    let mut standing = HashMap::<IVec2, Vec<u32>>::new();
    for (zone, number) in cooked.iter().zip(0..).filter(|(zone, _)| !zone.whereabouts.is_indoors()) {
        let is_open =
            |cell| solid.and_then(|solid| solid.heights.get(cell)).is_none_or(|height| height <= level(number) + step);
        for &(cell, _) in zone.footprint.iter().flatten().filter(|(cell, _)| is_open(*cell)) {
            standing.entry(cell).or_default().push(number);
        }
    }
    let mut pairs = BTreeSet::new();
    for (&cell, here) in &standing {
        let beside =
            [IVec2::ZERO, IVec2::X, IVec2::Y].into_iter().filter_map(|way| standing.get(&(cell + way))).flatten();
        for (&one, &other) in beside.flat_map(|other| here.iter().map(move |one| (one, other))) {
            if one != other && (level(one) - level(other)).abs() <= step {
                pairs.extend([[one, other], [other, one]]);
            }
        }
    }
    let numbers: HashMap<&str, u32> = cooked.iter().map(|zone| &*zone.name).zip(0..).collect();
    let number = |name: &String| {
        numbers
            .get(&**name)
            .copied()
            .ok_or_else(|| Error::new(format!("the zone `{name}` is connected to another, but has no scenery")))
    };
    for [one, other] in &bake.connections {
        pairs.extend([[number(one)?, number(other)?], [number(other)?, number(one)?]]);
    }

    let middle = |zone: &Zone| {
        bake.layout.origin(blocks[zone.block as usize].place) + DVec3::from(zone.bounds.0[0].midpoint(zone.bounds.0[1]))
    };
    let mut table = Vec::new();
    for one in 0..zones.len() as u32 {
        let first = table.len() as u32;
        let way = |other: u32| middle(&zones[one as usize]).distance(middle(&zones[other as usize])) as f32;
        table.extend(pairs.range([one, 0]..[one + 1, 0]).map(|&[_, other]| [other, way(other).to_bits()]));
        zones[one as usize].connections = Span(first, table.len() as u32);
    }
    Ok(table)
}
