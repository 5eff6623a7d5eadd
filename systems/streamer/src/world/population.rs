//! Which of a world's objects are in the scene.
//!
//! What a frame system creates and removes lands with the next clock, so the population takes one
//! step for each clock, and each step finds the last one done.

use std::collections::{BTreeMap, BTreeSet};

use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;

use super::changes::Changes;
use super::holds::Holds;
use super::map::Map;
use super::plan::Wishes;
use super::presence::Presence;
use crate::pack::{Group, NONE};

/// What can fall comes at this share of the range, so that its ground is there before it is.
const INNER: f32 = 0.75;
/// A group leaves this much farther out than it came.
const SLACK: f32 = 1.1;
/// The objects that one step creates, removes or inspects, so that no frame is held up.
const EACH_STEP: usize = 12;

pub(super) struct Population {
    pub changes: Changes,
    /// By the resource that they came from.
    blocks: BTreeMap<u32, Vec<Presence>>,
    /// For each changed object that has left its block: where it is, and that block's objects.
    strays: BTreeMap<String, (DVec3, u32)>,
    /// Where objects that should be there are not.
    lacking: Vec<DVec3>,
    is_loading: bool,
    last_step: Option<u64>,
    /// Counts through the groups, to inspect each in its turn.
    turn: usize,
}

impl Population {
    pub fn new(changes: Changes, map: &Map) -> Self {
        let mut this = Self {
            changes,
            blocks: Default::default(),
            strays: Default::default(),
            lacking: Default::default(),
            is_loading: true,
            last_step: None,
            turn: 0,
        };
        this.changes.each(|key, change| note_stray(&mut this.strays, key, change.home, change.place, map));
        this
    }

    pub fn count(&self) -> usize {
        self.blocks.values().flatten().filter(|it| !it.is_away()).map(|it| it.group.members.len()).sum()
    }

    /// The resources with objects within `range` of any of the places.
    fn near(&self, map: &Map, places: &[DVec3], range: f32) -> BTreeSet<u32> {
        let mut ids = BTreeSet::from([map.pack.head.everywhere]);
        for &place in places {
            map.around(place, range, |_, block, at| {
                ids.extend((block.bounds[1].distance(at) <= range).then_some(block.objects))
            });
            ids.extend(
                self.strays.values().filter(|stray| stray.0.distance(place) <= range.into()).map(|stray| stray.1),
            );
        }
        ids.remove(&NONE);
        ids
    }

    pub fn expect(&self, map: &Map, place: DVec3, range: f32, seconds: f32, wishes: &mut Wishes) {
        self.near(map, &[place], range).into_iter().for_each(|id| wishes.add(id, seconds));
    }

    /// Asks for the definitions of the objects around the places, and reads those that have come.
    pub fn gather(&mut self, map: &Map, places: &[DVec3], range: f32, holds: &mut Holds) -> Result<()> {
        let wanted = self.near(map, places, range * SLACK);
        self.blocks.retain(|id, groups| wanted.contains(id) || !groups.iter().all(Presence::is_away));
        let (needed, mut is_loading) = (self.near(map, places, range), false);
        for id in wanted {
            let (asset, is_new) = (holds.need(id), !self.blocks.contains_key(&id));
            match asset.as_ref().and_then(|asset| asset.downcast_ref::<Vec<u8>>()) {
                Some(bytes) if is_new => {
                    let groups: Vec<Group> = rmp_serde::from_slice(bytes).map_err(|_| map.pack.damaged())?;
                    self.blocks
                        .insert(id, groups.into_iter().map(|group| Presence::new(group, &self.changes)).collect());
                }
                _ => is_loading |= is_new && needed.contains(&id),
            }
        }
        self.is_loading = is_loading;
        Ok(())
    }

    /// Whether all that belongs around a place was in the scene at the last step.
    pub fn is_complete(&self, place: DVec3, range: f32) -> bool {
        !self.is_loading && self.lacking.iter().all(|lacking| lacking.distance(place) > f64::from(range * SLACK))
    }

    /// Returns whether it took a step. One that is `unhurried` does all there is to do.
    pub fn step<S>(
        &mut self,
        map: &Map,
        places: &[DVec3],
        range: f32,
        unhurried: bool,
        task: &mut Task<S>,
    ) -> Result<bool> {
        if self.last_step.replace(task.clock()) == Some(task.clock()) {
            return Ok(false);
        }
        let mut allowance = if unhurried { usize::MAX } else { EACH_STEP };
        let (mut due, mut here) = (Vec::new(), Vec::new());
        for (&id, groups) in &mut self.blocks {
            for presence in groups {
                if presence.is_coming() {
                    presence.inspect(&mut self.changes, task);
                } else if presence.group.can_fall {
                    presence.follow(task);
                }
                let nearest = places.iter().map(|place| place.distance(presence.place) as f32).fold(f32::MAX, f32::min);
                let distance = if id == map.pack.head.everywhere { 0.0 } else { nearest - presence.group.radius };
                let range = if presence.group.can_fall { range * INNER } else { range };
                match presence.is_away() {
                    true if distance <= range => due.push((presence.group.can_fall, distance, presence)),
                    true => {}
                    false if distance > range * SLACK && allowance > 0 => {
                        allowance = allowance.saturating_sub(presence.group.members.len());
                        presence.dismiss(&mut self.changes, task);
                        let Group { place: home, members, .. } = &presence.group;
                        members
                            .iter()
                            .take(1)
                            .for_each(|(key, _)| note_stray(&mut self.strays, key, *home, presence.place, map));
                    }
                    false => here.push(presence),
                }
            }
        }
        for _ in 0..here.len().min(EACH_STEP / 3) {
            self.turn = (self.turn + 1) % here.len();
            here[self.turn].inspect(&mut self.changes, task);
        }
        due.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        self.lacking.clear();
        for (can_fall, _, presence) in due {
            self.lacking.push(presence.place);
            if allowance > 0 && !(can_fall && self.is_loading) {
                allowance = allowance.saturating_sub(presence.group.members.len());
                presence.bring(&self.changes, task).map_err(|_| map.pack.damaged())?;
            }
        }
        Ok(true)
    }

    /// Writes down all that has changed.
    pub fn inspect_all<S>(&mut self, task: &Task<S>) {
        let settled = self.blocks.values_mut().flatten().filter(|presence| !presence.is_coming());
        settled.for_each(|presence| presence.inspect(&mut self.changes, task));
    }
}

fn note_stray(strays: &mut BTreeMap<String, (DVec3, u32)>, key: &str, home: DVec3, place: DVec3, map: &Map) {
    let block = map.block_at(home).map(|block| &map.pack.blocks[block as usize]);
    match block.filter(|block| home != place && block.bounds[1].distance((place - map.origin(block)).as_vec3()) > 0.0) {
        Some(block) => strays.insert(key.into(), (place, block.objects)),
        None => strays.remove(key),
    };
}
