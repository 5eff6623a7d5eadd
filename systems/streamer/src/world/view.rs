//! What is seen from a place now, and at which level it can be drawn.

use purlin_interfaces::Sight;
use purlin_interfaces::glam::DVec3;

use super::holds::Holds;
use super::map::Map;
use super::plan::Ranges;
use super::seen::Seen;

/// Asks for all that is `seen` from `eye`, and adds the best of it that is there
/// to `sights`. Returns whether nothing is absent, or coarser than its distance calls for.
pub(super) fn look(
    map: &Map,
    eye: DVec3,
    Ranges(ranges): Ranges,
    seen: &Seen,
    holds: &mut Holds,
    mut sights: Option<&mut Vec<Sight>>,
) -> bool {
    let mut is_whole = true;
    let (pack, mut indoors, mut outdoors) = (&*map.pack, Vec::new(), Vec::new());
    map.around(eye, ranges[2], |_, block, at| {
        let (distance, origin) = (block.bounds[0].distance(at), map.origin(block));
        let is_far = |id: u32| pack.zones[id as usize].bounds.distance(at) > pack.head.layout.detail;
        let seen =
            block.zones.ids().filter(|&id| distance <= ranges[2] && seen.has_zone(pack, id, origin, || is_far(id)));
        outdoors.clear();
        seen.for_each(|id| if pack.shelter(id).is_indoors() { indoors.push(id) } else { outdoors.push(id) });
        for id in indoors.drain(..) {
            let zone = &pack.zones[id as usize];
            let is_near = zone.bounds.distance(at) <= ranges[0];
            let full = is_near.then(|| holds.need(zone.full)).flatten();
            let best = full.clone().or_else(|| holds.need(pack.shelter(id).reduced));
            is_whole &= if is_near { full.is_some() } else { best.is_some() };
            if let Some(sights) = &mut sights {
                sights.extend(best.map(|model| Sight { model, parts: 0..usize::MAX, origin, bounds: zone.bounds.0 }));
            }
        }
        if outdoors.is_empty() {
            return;
        }
        // Coarse levels are asked for first, since they are small and fill the most of the picture.
        let proxy = holds.need(block.proxy);
        let reduced = (distance <= ranges[1]).then(|| holds.need(block.reduced)).flatten();
        let (first, mut has_holes) = (sights.as_ref().map_or(0, |sights| sights.len()), distance > ranges[1]);
        for zone in outdoors.iter().take_while(|_| distance <= ranges[1]).map(|&id| &pack.zones[id as usize]) {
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
        // A proxy is all of its block that is out of doors, so it takes the place of whatever else there is of that.
        if let (true, Some(model), Some(sights)) = (has_holes, proxy, &mut sights) {
            sights.truncate(first);
            sights.push(Sight { model, parts: 0..usize::MAX, origin, bounds: block.bounds[0].0 });
        }
    });
    is_whole
}
