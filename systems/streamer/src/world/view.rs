//! What is seen from a place now, and at which level it can be drawn.

use purlin_interfaces::Sight;
use purlin_interfaces::glam::DVec3;

use super::holds::Holds;
use super::map::{Map, Zones};
use super::plan::Ranges;
use crate::pack::Zone;

/// Asks for all that may be seen from `eye` in any direction, and adds the best of it that is there
/// to `sights`. Returns whether nothing is absent, or coarser than its distance calls for.
pub(super) fn look(
    map: &Map,
    eye: DVec3,
    Ranges(ranges): Ranges,
    seen: &mut Zones,
    holds: &mut Holds,
    mut sights: Option<&mut Vec<Sight>>,
) -> bool {
    let mut is_whole = true;
    map.see(eye, 0.0, false, seen);
    map.around(eye, ranges[2], |number, block, at| {
        let (distance, detail) = (block.bounds[0].distance(at), map.pack.head.layout.detail);
        let is_seen = |id: u32, zone: &Zone| {
            seen.has_near(id) || (seen.has_far(number) && (distance > detail || zone.bounds.distance(at) > detail))
        };
        let zones = block.zones.ids().zip(&map.pack.zones[block.zones.range()]);
        let mut zones = zones.filter(|&(id, zone)| is_seen(id, zone)).map(|(_, zone)| zone).peekable();
        if distance > ranges[2] || zones.peek().is_none() {
            return;
        }
        // Coarse levels are asked for first, since they are small and fill the most of the picture.
        let (origin, proxy) = (map.origin(block), holds.need(block.proxy));
        let reduced = (distance <= ranges[1]).then(|| holds.need(block.reduced)).flatten();
        let (first, mut has_holes) = (sights.as_ref().map_or(0, |sights| sights.len()), distance > ranges[1]);
        for zone in zones.take_while(|_| distance <= ranges[1]) {
            let is_near = zone.bounds.distance(at) <= ranges[0];
            let full = is_near.then(|| holds.need(zone.full)).flatten();
            is_whole &= if is_near { full.is_some() } else { reduced.is_some() };
            has_holes |= full.is_none() && reduced.is_none();
            if let Some(sights) = &mut sights {
                let best =
                    full.map(|model| (model, 0..usize::MAX)).or_else(|| Some((reduced.clone()?, zone.reduced.range())));
                sights.extend(best.map(|(model, parts)| Sight { model, parts, origin, bounds: zone.bounds.0 }));
            }
        }
        is_whole &= distance <= ranges[1] || proxy.is_some();
        // A proxy is all of its block, so it takes the place of whatever else there is of that.
        if let (true, Some(model), Some(sights)) = (has_holes, proxy, &mut sights) {
            sights.truncate(first);
            sights.push(Sight { model, parts: 0..usize::MAX, origin, bounds: block.bounds[0].0 });
        }
    });
    is_whole
}
