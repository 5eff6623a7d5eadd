//! A baked world while it is streamed.

mod changes;
mod holds;
mod map;
mod plan;
mod population;
mod predictors;
mod presence;
#[cfg(test)]
mod tests;
mod view;

use std::sync::Arc;

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{Holding, Holdings, Sight, Tier};

use crate::cache::Cache;
use crate::pack::{Bounds, Pack};
use crate::settings::Hotspot;
pub(crate) use changes::{Changes, OpenChanges};
use holds::Holds;
use map::{Map, Zones};
use plan::{Planner, Ranges, SOON, Wishes};
use population::Population;
pub(crate) use predictors::Predictors;

/// Predictors are asked again when the eye has moved this far, or after this many frames.
const REPLAN: (f64, u32) = (2.0, 20);
/// What full detail is cut to, when it does not fit; and the frames after which it creeps back.
const RETREAT: (f32, u32) = (0.85, 600);

/// Where the player is, and what else must be in.
pub(crate) struct Situation {
    pub eye: DVec3,
    pub velocity: Vec3,
    /// How far it may get in a second, in any direction, beyond what its velocity says.
    pub doubt: f32,
    /// The focus, and then the places of the gates.
    pub places: Vec<DVec3>,
    pub object_range: f32,
    pub hotspots: Vec<(DVec3, Hotspot)>,
}

pub(crate) struct World {
    map: Map,
    holds: Holds,
    wishes: Wishes,
    seen: Zones,
    /// `None` in a replay, where the journal brings the objects.
    population: Option<Population>,
    /// The share of each range that fits the budgets, and the frames since that changed.
    pub detail: f32,
    calm: u32,
    planned: Option<(DVec3, u32)>,
}

impl World {
    pub fn new(pack: Arc<Pack>, cache: &Arc<Cache>, changes: Option<Changes>) -> Self {
        cache.mount(pack.clone());
        let (holds, seen, map) = (Holds::new(cache.clone(), pack.number), Zones::new(&pack), Map::new(pack));
        let (wishes, population) = (Wishes::new(&map), changes.map(|changes| Population::new(changes, &map)));
        Self { map, holds, wishes, seen, population, detail: 1.0, calm: 0, planned: None }
    }

    pub fn pack(&self) -> &Pack {
        &self.map.pack
    }

    /// Full detail gives way first, and the reach of the view last.
    fn ranges(&self) -> Ranges {
        let layout = &self.map.pack.head.layout;
        let [near, middle, far] = [1.0, 2.0, 4.0].map(|patience: f32| (self.detail * patience).min(1.0));
        let full = if self.detail < 0.05 { -1.0 } else { layout.detail * near };
        Ranges([full, layout.detail.midpoint(layout.view) * middle, layout.view * far])
    }

    pub fn reach(&self) -> f32 {
        self.ranges().0[2]
    }

    /// Asks for all that is needed now, and now and then for all that is expected. Returns whether
    /// the eye's view is whole, and then whether each gate's is.
    pub fn look(
        &mut self,
        now: &Situation,
        predictors: &mut Predictors,
        sights: Option<&mut Vec<Sight>>,
    ) -> Result<Vec<bool>> {
        let ranges = self.ranges();
        let Self { map, holds, wishes, seen, .. } = self;
        holds.begin_frame();
        let mut whole = vec![view::look(map, now.eye, ranges, seen, holds, sights)];
        if let Some(population) = &mut self.population {
            population.gather(map, &now.places, now.object_range, holds)?;
        }
        whole.extend(now.places.iter().skip(1).map(|&gate| view::look(map, gate, ranges, seen, holds, None)));

        match &mut self.planned {
            Some((place, age)) if place.distance(now.eye) < REPLAN.0 && *age < REPLAN.1 => *age += 1,
            planned => {
                *planned = Some((now.eye, 0));
                wishes.clear();
                let mut planner =
                    Planner { map, ranges, eye: now.eye, velocity: now.velocity, doubt: now.doubt, wishes, seen };
                predictors.all.iter_mut().for_each(|predictor| predictor.predict(&mut planner));
                for (place, hotspot) in now.hotspots.iter().filter(|_| predictors.heeds_hotspots) {
                    predictors::heed(hotspot, *place, &mut planner);
                }
                if let Some(population) = &self.population {
                    population.expect(
                        map,
                        now.places[0] + DVec3::from(now.velocity),
                        now.object_range,
                        1.0 + SOON,
                        wishes,
                    );
                }
                holds.follow(wishes);
            }
        }
        Ok(whole)
    }

    /// Lowers the detail if what is seen did not fit, and says whether it did so. It creeps back up later.
    pub fn adapt(&mut self) -> bool {
        let was_refused = std::mem::take(&mut self.holds.was_refused) && self.detail > 0.01;
        self.calm += 1;
        if was_refused {
            (self.detail, self.calm, self.planned) = (self.detail * RETREAT.0, 0, None);
            self.holds.retry();
        } else if self.calm > RETREAT.1 {
            (self.detail, self.calm) = ((self.detail / RETREAT.0).min(1.0), 0);
        }
        was_refused
    }

    /// Whether anything is on its way that is needed now, or within `seconds`.
    pub fn is_loading(&self, seconds: f32) -> bool {
        self.holds.is_waiting || (seconds > 0.0 && self.holds.is_loading(seconds))
    }

    /// Creates and removes objects. Returns, for each gate, whether its objects are in the scene; or
    /// `None` if no clock has run since the last call.
    pub fn populate<S>(&mut self, now: &Situation, unhurried: bool, task: &mut Task<S>) -> Result<Option<Vec<bool>>> {
        let Some(population) = &mut self.population else { return Ok(None) };
        let has_stepped = population.step(&self.map, &now.places, now.object_range, unhurried, task)?;
        Ok(has_stepped
            .then(|| now.places[1..].iter().map(|&gate| population.is_complete(gate, now.object_range)).collect()))
    }

    /// Starts saving what has changed: all of it at the end, and else what has been noticed.
    pub fn write_back<S>(&mut self, task: &Task<S>, is_last: bool) {
        if let Some(population) = &mut self.population {
            if is_last {
                population.inspect_all(task);
            }
            self.holds.errors.extend(population.changes.flush());
        }
    }

    pub fn take_errors(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.holds.errors)
    }

    pub fn close(&mut self) -> Result<()> {
        self.population.as_mut().map_or(Ok(()), |population| population.changes.close())
    }

    pub fn stats(&self, stats: &mut Stats) {
        stats.measure("detail", self.detail.into());
        stats.count("objects", self.population.as_ref().map_or(0, Population::count) as u64);
        stats.count(
            "changed_objects",
            self.population.as_ref().map_or(0, |population| population.changes.count()) as u64,
        );
    }

    pub fn holdings(&self, eye: DVec3, cache: &Cache) -> Holdings {
        let (pack, mut tiers, mut holdings) = (self.pack(), std::collections::HashMap::new(), Holdings::default());
        let adapter = cache.uploader().map(|gpu| gpu.adapter());
        cache.holdings(pack.number, |id, tier| _ = tiers.insert(id, tier));
        self.map.around(eye, 1.2 * pack.head.layout.view, |_, block, _| {
            let mut add = |id: u32, level: u8, bounds: Bounds| {
                let tier = tiers
                    .get(&id)
                    .copied()
                    .or_else(|| cache.is_on_disk(pack, id, adapter.as_ref()).then_some(Tier::Disk));
                let bounds = bounds.0.map(|corner| self.map.origin(block) + DVec3::from(corner));
                holdings.areas.extend(tier.map(|tier| Holding { bounds, level, tier }));
            };
            if !block.zones.ids().is_empty() {
                add(block.proxy, 2, block.bounds[0]);
                add(block.reduced, 1, block.bounds[0]);
                pack.zones[block.zones.range()].iter().for_each(|zone| add(zone.full, 0, zone.bounds));
            }
        });
        holdings.areas.sort_by_key(|area| (std::cmp::Reverse(area.level), area.tier));
        holdings
    }
}
