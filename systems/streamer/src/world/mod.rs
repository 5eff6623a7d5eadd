//! A baked world while it is streamed.

mod changes;
mod directions;
mod doors;
mod holds;
mod map;
mod plan;
mod population;
mod portals;
mod predictors;
mod presence;
mod rewind;
mod scars;
mod seen;
mod table;
#[cfg(test)]
mod tests;
mod versions;
mod view;

use std::sync::Arc;

use purlin::prelude::*;
use purlin::{Children, Stock};
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{Holding, Holdings, Sight, Tier};

use crate::cache::Cache;
use crate::marks::Mark;
use crate::pack::{Bounds, Pack};
use crate::settings::Hotspot;
use changes::Beginning;
pub(crate) use changes::{Changes, FreshStart, OpenChanges};
use doors::Doors;
use holds::Holds;
use map::Map;
use plan::{Planner, Ranges, SOON, Wishes};
use population::{Census, INNER, Population, Reach};
pub(crate) use predictors::Predictors;
pub(crate) use rewind::KeptWorld;
use scars::Scars;
use seen::{Seen, Standpoint};
use table::Contents;

/// Predictors are asked again when the eye has moved this far, or after this many frames.
const REPLAN: (f64, u32) = (2.0, 20);
/// What full detail is cut to, when it does not fit; and the frames after which it creeps back.
const RETREAT: (f32, u32) = (0.85, 600);

/// How far around a gate indoors all that is seen must be in, in metres.
const GATE_MARGIN: f32 = 1.5;
/// Predictors look so far ahead that the source can deliver this many of the largest zone, within these seconds.
const LEAD: (f32, [f32; 2]) = (4.0, [1.5, 5.0]);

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
    /// Whether the journal brings and takes the objects, since the game has run this clock before.
    pub is_past: bool,
}

impl Situation {
    fn reach(&self) -> Reach<'_> {
        Reach { places: &self.places, range: self.object_range }
    }
}

/// What a save holds of a world.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedWorld {
    name: String,
    changes: Contents,
    census: Option<Census>,
}

/// How a scene comes to be in its world.
pub(crate) enum Entrance {
    Start,
    NewGame,
    /// A save of version 1 holds nothing of it.
    Load(Option<SavedWorld>),
}

pub(crate) struct World {
    map: Map,
    holds: Holds,
    wishes: Wishes,
    seen: Seen,
    doors: Doors,
    scars: Scars,
    changes: Changes,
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
        let (holds, seen, map) = (Holds::new(cache.clone(), pack.number), Seen::new(&pack), Map::new(pack));
        let (wishes, population) = (Wishes::new(&map), changes.as_ref().map(|_| Population::default()));
        let changes = changes.unwrap_or_default();
        Self {
            map,
            holds,
            wishes,
            seen,
            doors: Doors::default(),
            scars: Scars::default(),
            changes,
            population,
            detail: 1.0,
            calm: 0,
            planned: None,
        }
    }

    pub fn enter<S>(&mut self, entrance: Entrance, task: &Task<S>) {
        let (beginning, census) = match entrance {
            Entrance::Start => (Beginning::Onward, Some(Census::default())),
            Entrance::NewGame => (Beginning::NewGame, Some(Census::default())),
            Entrance::Load(Some(saved)) if saved.name == self.pack().head.name => {
                (Beginning::Loaded(saved.changes), saved.census)
            }
            Entrance::Load(_) => (Beginning::Onward, None),
        };
        self.changes.begin(beginning);
        if let Some(population) = &mut self.population {
            *population = Population::resume(census, task.clock());
        }
        self.show_marks();
    }

    /// Has the caches hold the scenery with this game's marks.
    fn show_marks(&mut self) {
        self.scars.reset(&self.changes.table().contents().marks, &self.map, &mut self.holds);
    }

    /// One that is on no scenery is not kept.
    pub fn mark(&mut self, mark: Mark) {
        if self.scars.add(mark, &self.map, &mut self.holds) {
            self.changes.table().add_mark(mark);
        }
    }

    /// `None` in a replay, which knows nothing of the objects that are away.
    pub fn save(&self) -> Option<SavedWorld> {
        let (name, census) = (self.pack().head.name.clone(), self.population.as_ref()?.census());
        Some(SavedWorld { name, changes: self.changes.table().contents().clone(), census })
    }

    /// Called once the scene runs, and no longer may give way to the one that it was to replace.
    pub fn commit(&mut self) {
        if self.changes.commit() {
            self.population.iter_mut().for_each(Population::start_over);
            self.show_marks();
        }
    }

    /// Takes charge of an object in the scene that has asked to persist, and of its descendants.
    pub fn adopt<S>(&mut self, id: ObjectId, task: &Task<S>) {
        let Some(population) = &mut self.population else { return };
        let (mut open, mut seen) = (vec![id], std::collections::BTreeSet::new());
        while let Some(id) = open.pop() {
            if task.exists(id) && seen.insert(id) {
                population.adopt(id, &self.changes.table(), task);
                open.extend(task.get::<Children>(id).into_iter().flat_map(|children| children.0.values()));
            }
        }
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
    pub fn look<S>(
        &mut self,
        now: &Situation,
        predictors: &mut Predictors,
        sights: Option<&mut Vec<Sight>>,
        task: &Task<S>,
    ) -> Result<Vec<bool>> {
        let ranges = self.ranges();
        let Self { map, holds, wishes, seen, doors, .. } = self;
        holds.begin_frame();
        // In a replay nothing tells which doors are about to come, but for those of the first clock.
        let coming =
            if self.population.is_some() && !now.is_past || task.clock() == 0 { now.object_range * INNER } else { 0.0 };
        doors.follow(&map.pack, &now.places, coming, &self.changes.table(), task);
        seen.look(map, doors, Standpoint::at(now.eye));
        let mut whole = vec![view::look(map, now.eye, ranges, seen, holds, sights)];
        if let Some(population) = self.population.as_mut().filter(|_| !now.is_past) {
            population.survey(map, now.reach(), &mut self.changes.table(), holds, task)?;
        }
        for &gate in now.places.iter().skip(1) {
            // Indoors, much that is not seen from a place is seen from a few steps off.
            let is_indoors = map.pack.indoors.interiors.iter().any(|interior| interior.distance(gate) == 0.0);
            let margin = if is_indoors { GATE_MARGIN } else { 0.0 };
            seen.look(map, doors, Standpoint { margin, looks_ahead: true, ..Standpoint::at(gate) });
            whole.push(view::look(map, gate, ranges, seen, holds, None));
        }

        match &mut self.planned {
            Some((place, age)) if place.distance(now.eye) < REPLAN.0 && *age < REPLAN.1 => *age += 1,
            planned => {
                *planned = Some((now.eye, 0));
                wishes.clear();
                let lead = (LEAD.0 * holds.seconds_for(map.largest_zone)).clamp(LEAD.1[0], LEAD.1[1]);
                let mut planner = Planner {
                    map,
                    ranges,
                    eye: now.eye,
                    velocity: now.velocity,
                    doubt: now.doubt,
                    wishes,
                    seen,
                    doors,
                    lead,
                };
                predictors.all.iter_mut().for_each(|predictor| predictor.predict(&mut planner));
                for (place, hotspot) in now.hotspots.iter().filter(|_| predictors.heeds_hotspots) {
                    predictors::heed(hotspot, *place, &mut planner);
                }
                if self.population.is_some() {
                    let ahead = now.places[0] + DVec3::from(now.velocity);
                    Population::expect(map, ahead, now.object_range, 1.0 + SOON, wishes);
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

    /// For each gate, whether its objects are in the scene. `None` in a replay.
    pub fn are_populated(&self, now: &Situation) -> Option<Vec<bool>> {
        let population = self.population.as_ref()?;
        Some(now.places[1..].iter().map(|&gate| population.is_complete(gate, now.object_range)).collect())
    }

    /// Creates and removes objects or, if no clock follows, writes them all down.
    pub fn populate<S: System>(
        &mut self,
        now: &Situation,
        unhurried: bool,
        stock: &Stock,
        task: &mut Task<S>,
    ) -> Result<()> {
        let (Some(population), table) = (&mut self.population, &mut self.changes.table()) else { return Ok(()) };
        if stock.is_final() {
            population.write_all(table, stock, task)
        } else {
            population.step(now.reach(), unhurried, table, stock, task)
        }
    }

    /// Starts saving what has been written down.
    pub fn write_back(&mut self) {
        self.holds.errors.extend(self.changes.flush());
    }

    pub fn take_errors(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.holds.errors)
    }

    pub fn close(&mut self) -> Result<()> {
        self.changes.close()
    }

    pub fn stats(&self, stats: &mut Stats) {
        stats.count("marks", self.changes.table().contents().marks.len() as u64);
        stats.measure("detail", self.detail.into());
        stats.count("objects", self.population.as_ref().map_or(0, Population::count) as u64);
        stats.count("changed_objects", self.changes.table().contents().objects.len() as u64);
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
