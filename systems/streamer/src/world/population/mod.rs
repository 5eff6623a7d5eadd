//! Which of a world's objects are in the scene.
//!
//! Each frame [surveys](Population::survey) what should come and go, and asks for the definitions that this
//! takes. Right before a clock, a [step](Population::step) carries that out. The clock takes it in, so the
//! next survey finds it done.

mod step;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use purlin::IdMap;
use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Position, Velocity};

use super::holds::Holds;
use super::map::Map;
use super::plan::Wishes;
use super::presence::Presence;
use super::table::{Source, Table};
use crate::pack::{Group, NONE};

/// What can fall comes at this share of the range, so that its ground is there before it is.
pub(super) const INNER: f32 = 0.75;
/// A group leaves this much farther out than it came.
const SLACK: f32 = 1.1;

/// A group is known by its first member.
type GroupId = ObjectId;

/// What a save holds of a population.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Census {
    /// Each object in the scene, with where it came from and for how long it has been due to leave.
    here: BTreeMap<ObjectId, (Source, u8)>,
    /// Objects in the scene that are out of date, and are to be removed.
    stale: Vec<ObjectId>,
}

type Entry = (ObjectId, (Source, u8));

/// A census for a snapshot, in a form that is quick to check against the population before every clock.
pub(super) struct Roll {
    here: Box<[Entry]>,
    stale: Vec<ObjectId>,
}

impl Roll {
    pub fn census(&self) -> Census {
        Census { here: self.here.iter().copied().collect(), stale: self.stale.clone() }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.here)
    }
}

/// The places around which objects exist, and how far.
#[derive(Clone, Copy)]
pub(super) struct Reach<'a> {
    pub places: &'a [DVec3],
    pub range: f32,
}

impl Reach<'_> {
    fn of(&self, presence: &Presence) -> f32 {
        if presence.can_fall { self.range * INNER } else { self.range }
    }

    /// How far around something that can fall the fixed things must be there.
    fn ground(&self) -> f32 {
        self.range * (1.0 - INNER)
    }
}

#[derive(Default)]
pub(super) struct Population {
    groups: BTreeMap<GroupId, Presence>,
    group_of: IdMap<GroupId>,
    /// The resources whose groups have been read.
    read: BTreeSet<u32>,
    /// What a save says is in the scene, until its group has been read.
    expected: Census,
    /// After a save that has no census: the clock that takes in what was waiting in it. From then on,
    /// what is in the scene tells.
    blind_at: Option<u64>,
    /// From the last survey: its clock, the groups that should come, and whether any could be missing from those.
    surveyed: Option<u64>,
    due: BTreeSet<GroupId>,
    is_loading: bool,
    /// The group that was last inspected, and the bytes that may be before the next step.
    turn: Option<GroupId>,
    credit: isize,
}

fn objects_at(place: DVec3, map: &Map) -> Option<u32> {
    map.block_at(place).map(|block| map.pack.blocks[block as usize].objects)
}

impl Population {
    /// `census` is what is in the scene at this clock, if that is known.
    pub fn resume(census: Option<Census>, clock: u64) -> Self {
        Self { blind_at: census.is_none().then_some(clock), expected: census.unwrap_or_default(), ..Self::default() }
    }

    fn here(&self) -> impl Iterator<Item = Entry> {
        let groups = self.groups.values();
        let here = groups.flat_map(|presence| presence.here().map(|id| (id, (presence.source, presence.overdue))));
        here.chain(self.expected.here.iter().map(|(id, entry)| (*id, *entry)))
    }

    /// `None` while it is not known.
    pub fn census(&self) -> Option<Census> {
        self.blind_at.is_none().then(|| Census { here: self.here().collect(), stale: self.expected.stale.clone() })
    }

    /// `last` again, if that is still right.
    pub fn roll(&self, last: Option<&Arc<Roll>>) -> Option<Arc<Roll>> {
        let is_right =
            |last: &&Arc<Roll>| last.stale == self.expected.stale && self.here().eq(last.here.iter().copied());
        let new = || Arc::new(Roll { here: self.here().collect(), stale: self.expected.stale.clone() });
        self.blind_at.is_none().then(|| last.filter(is_right).cloned().unwrap_or_else(new))
    }

    /// Has all that is in the scene replaced by what the table says, since another scene has played on from that.
    pub fn start_over(&mut self) {
        let Census { here, mut stale } = self.census().unwrap_or_default();
        stale.extend(here.into_keys());
        *self = Self { expected: Census { stale, ..Census::default() }, ..Self::default() };
    }

    pub fn expects(&self, id: ObjectId) -> bool {
        self.expected.here.contains_key(&id)
    }

    pub fn count(&self) -> usize {
        self.groups.values().map(|presence| presence.here().count()).sum()
    }

    /// Takes charge of an object in the scene that has asked to persist.
    pub fn adopt<S>(&mut self, id: ObjectId, table: &Table, task: &Task<S>) {
        match (self.group_of.get(&id).and_then(|group| self.groups.get_mut(group)), table.get(id).map(|it| it.source)) {
            (Some(presence), _) => presence.members.iter_mut().for_each(|member| member.is_here |= member.id == id),
            // It takes the place of a baked one.
            (None, Some(source @ Source::Baked(_))) => _ = self.expected.here.insert(id, (source, 0)),
            (None, _) => {
                let keeps_id = task.name(id).is_some_and(|name| ObjectId::named(name) == id);
                let mut presence = Presence::made(id, task.get::<Velocity>(id).is_some(), keeps_id, table);
                presence.members[0].is_here = true;
                self.insert(presence);
            }
        }
    }

    /// Makes the group of an object that was made at run time. For a baked one, returns where it is read from.
    fn find(&mut self, id: ObjectId, source: Source, table: &Table) -> Option<DVec3> {
        match source {
            Source::Baked(home) => return Some(home),
            Source::Made { .. } if self.groups.contains_key(&id) => {}
            Source::Made { can_fall, keeps_id } => self.insert(Presence::made(id, can_fall, keeps_id, table)),
        }
        None
    }

    fn insert(&mut self, mut presence: Presence) {
        let Some(group) = presence.members.first().map(|member| member.id) else { return };
        for member in &mut presence.members {
            let expected = self.expected.here.remove(&member.id);
            member.is_here |= expected.is_some();
            presence.overdue = expected.map_or(presence.overdue, |(_, overdue)| overdue);
            self.group_of.insert(member.id, group);
        }
        self.groups.insert(group, presence);
    }

    /// The resources with objects that were baked within `range` of a place.
    fn baked_near(map: &Map, place: DVec3, range: f32, ids: &mut BTreeSet<u32>) {
        map.around(place, range, |_, block, at| {
            ids.extend((block.bounds[1].distance(at) <= range && block.objects != NONE).then_some(block.objects))
        });
    }

    pub fn expect(map: &Map, place: DVec3, range: f32, seconds: f32, wishes: &mut Wishes) {
        let mut ids = BTreeSet::new();
        Self::baked_near(map, place, range, &mut ids);
        ids.into_iter().for_each(|id| wishes.add(id, seconds));
    }

    /// Works out which groups should come, and asks for the definitions that this takes.
    pub fn survey<S>(
        &mut self,
        map: &Map,
        reach: Reach<'_>,
        table: &mut Table,
        holds: &mut Holds,
        task: &Task<S>,
    ) -> Result<()> {
        if self.blind_at == Some(task.clock()) {
            self.is_loading = true;
            return Ok(());
        }
        if self.blind_at.take().is_some() {
            let unknown = task.iter::<&Position>().filter(|(id, _)| !self.group_of.contains_key(id));
            let placed = unknown.map(|(id, position)| (id, (Source::Baked(position.0), 0)));
            self.expected.here.extend(placed);
        }
        // What has been read may call for more: the rest of a party, and the ground under that.
        loop {
            self.groups.values_mut().for_each(|presence| presence.follow(table, task));
            let known = self.groups.len();
            let [needed, near] = self.find_due(map, reach, table);
            self.is_loading = false;
            for &id in needed.union(&near).filter(|&&id| id != NONE) {
                let asset = holds.need(id).filter(|_| !self.read.contains(&id));
                if let Some(bytes) = asset.as_ref().and_then(|asset| asset.downcast_ref::<Vec<u8>>()) {
                    self.read.insert(id);
                    for group in rmp_serde::from_slice::<Vec<Group>>(bytes).map_err(|_| map.pack.damaged())? {
                        self.insert(Presence::baked(group, id, id != map.pack.head.everywhere, table));
                    }
                }
                self.is_loading |= needed.contains(&id) && !self.read.contains(&id);
            }
            if self.groups.len() == known {
                if !self.is_loading {
                    // The rest are not in the pack, or no longer.
                    self.expected.here.clear();
                }
                self.forget_all_but(needed.union(&near).copied().collect(), reach);
                self.surveyed = Some(task.clock());
                return Ok(());
            }
        }
    }

    /// Returns the resources that are needed, and those that soon may be.
    fn find_due(&mut self, map: &Map, reach: Reach<'_>, table: &Table) -> [BTreeSet<u32>; 2] {
        let (mut needed, mut near) = (BTreeSet::from([map.pack.head.everywhere]), BTreeSet::new());
        let mut homes: Vec<DVec3> = Vec::new();
        for (id, (source, _)) in self.expected.here.clone() {
            homes.extend(self.find(id, source, table));
        }
        let mut look_around = |this: &mut Self, homes: &mut Vec<DVec3>, place: DVec3, range: f32| {
            Self::baked_near(map, place, range, &mut needed);
            for (id, change) in table.strays_near(place, (range * SLACK).into()) {
                homes.extend(this.find(id, change.source, table));
            }
        };
        for &place in reach.places {
            Self::baked_near(map, place, reach.range * SLACK, &mut near);
            look_around(self, &mut homes, place, reach.range);
        }

        let is_due = |it: &Presence| it.is_lacking() && (it.is_here() || it.distance(reach.places) <= reach.of(it));
        let mut open: Vec<GroupId> = self.groups.iter().filter(|(_, it)| is_due(it)).map(|(&id, _)| id).collect();
        self.due.clear();
        while let Some(id) = open.pop() {
            if !self.due.insert(id) {
                continue;
            }
            for (member, change) in self.groups[&id].party.into_iter().flat_map(|party| table.party(party)) {
                homes.extend(self.find(member, change.source, table));
                open.extend(self.group_of.get(&member).filter(|group| self.groups[group].is_lacking()));
            }
            if self.groups[&id].can_fall {
                for spot in self.groups[&id].spots().collect::<Vec<_>>() {
                    if reach.places.iter().all(|place| place.distance(spot) > f64::from(reach.range * INNER)) {
                        look_around(self, &mut homes, spot, reach.ground());
                    }
                }
                let lacking =
                    self.groups.iter().filter(|(_, it)| it.is_lacking() && it.distance(reach.places) > reach.of(it));
                open.extend(
                    lacking.filter(|(_, it)| self.groups[&id].may_rest_on(it, reach.ground())).map(|(id, _)| *id),
                );
            }
        }
        needed.extend(homes.into_iter().filter_map(|home| objects_at(home, map)));
        [needed, near]
    }

    /// Lets go of the groups that are neither in the scene nor near it.
    fn forget_all_but(&mut self, mut resources: BTreeSet<u32>, reach: Reach<'_>) {
        let kept = self.groups.iter().filter(|(id, it)| it.is_here() || self.due.contains(id));
        resources.extend(kept.filter_map(|(_, it)| it.resource));
        self.read.retain(|id| resources.contains(id));
        self.groups.retain(|id, presence| {
            let is_kept = match presence.resource {
                Some(resource) => resources.contains(&resource),
                None if presence.is_here() || self.due.contains(id) => true,
                None => presence.is_lacking() && presence.distance(reach.places) <= reach.range * SLACK,
            };
            presence.members.iter().filter(|_| !is_kept).for_each(|member| _ = self.group_of.remove(&member.id));
            is_kept
        });
    }

    /// Whether all that belongs around a place is in the scene.
    pub fn is_complete(&self, place: DVec3, range: f32) -> bool {
        let mut due = self.due.iter().filter_map(|id| self.groups.get(id));
        !self.is_loading && due.all(|presence| presence.distance(&[place]) > range)
    }
}
