//! What the player has changed in a world, as a changes file and a save hold it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use purlin::prelude::*;
use purlin::{IdMap, Stowed};
use purlin_interfaces::glam::{DVec3, Vec3Swizzles};
use serde_bytes::ByteBuf;

use super::versions::{Version, Versions};
use crate::marks::Mark;

/// The side of the squares by which objects that have moved are found.
const SQUARE: f64 = 64.0;

/// Where an object came from.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Source {
    /// With the place of its group.
    Baked(DVec3),
    /// Made while the game ran. Another run may make a different object with the same id, so it is given
    /// an id of its own when a scene next starts, unless it has one for good.
    Made { can_fall: bool, keeps_id: bool },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Fate {
    Removed,
    Stowed(Stowed),
    /// From version 1: its values as a scene file would give them, in MessagePack.
    Described(ByteBuf),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Change {
    pub source: Source,
    /// With none, it comes wherever the player is.
    pub place: Option<DVec3>,
    /// Objects of several groups that are linked have the same party, and come back in one clock.
    pub party: Option<ObjectId>,
    pub fate: Fate,
}

impl Change {
    /// Whether the value of this name may not be as it was baked.
    pub fn differs_in(&self, value: &str) -> bool {
        !matches!(&self.fate, Fate::Stowed(stowed) if !stowed.differs_in(value))
    }

    /// Where to look for it, if its block's own objects do not lead there.
    fn square(&self) -> Option<Option<[i32; 2]>> {
        let is_stray = match self.source {
            Source::Baked(home) => self.place != Some(home),
            Source::Made { .. } => true,
        };
        (is_stray && self.fate != Fate::Removed).then(|| self.place.map(square_of))
    }
}

fn square_of(place: DVec3) -> [i32; 2] {
    (place.xz() / SQUARE).floor().as_ivec2().into()
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Contents {
    pub(super) objects: BTreeMap<ObjectId, Arc<Change>>,
    /// In the order in which they were made.
    pub(super) marks: Vec<Mark>,
    /// How often objects have been given new ids.
    pub(super) renumberings: u64,
}

/// The contents, with indices.
#[derive(Default)]
pub(super) struct Table {
    contents: Contents,
    by_square: BTreeSet<(Option<[i32; 2]>, ObjectId)>,
    by_party: BTreeMap<ObjectId, BTreeSet<ObjectId>>,
    /// Whether it has changed since this was last reset.
    pub is_dirty: bool,
    versions: Versions,
}

impl Table {
    pub fn new(mut contents: Contents) -> Self {
        let objects = std::mem::take(&mut contents.objects);
        let mut table = Self { contents, ..Self::default() };
        objects.into_iter().for_each(|(id, change)| table.insert(id, change));
        table
    }

    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    pub fn get(&self, id: ObjectId) -> Option<&Change> {
        self.contents.objects.get(&id).map(|change| &**change)
    }

    /// `None` says that the object is as it was baked or, if it was made later, that it is gone.
    pub fn set(&mut self, id: ObjectId, change: Option<Change>) {
        if self.get(id) != change.as_ref() {
            self.is_dirty = true;
            self.versions.note(id);
            self.remove(id);
            if let Some(change) = change {
                self.insert(id, Arc::new(change));
            }
        }
    }

    /// The same again for as long as nothing changes.
    pub fn version(&mut self) -> Arc<Version> {
        self.versions.take(&self.contents)
    }

    /// Returns whether that has changed its marks.
    pub fn go_back(&mut self, version: &Arc<Version>) -> bool {
        if self.versions.current(&self.contents).is_some_and(|current| Arc::ptr_eq(current, version)) {
            return false;
        }
        let old = std::mem::replace(self, Self::new(version.contents()));
        (self.versions, self.is_dirty) = (Versions::at(version.clone(), &self.contents), true);
        old.contents.marks != self.contents.marks
    }

    pub fn add_mark(&mut self, mark: Mark) {
        self.contents.marks.push(mark);
        self.is_dirty = true;
    }

    fn insert(&mut self, id: ObjectId, change: Arc<Change>) {
        self.by_square.extend(change.square().map(|square| (square, id)));
        if let Some(party) = change.party {
            self.by_party.entry(party).or_default().insert(id);
        }
        self.contents.objects.insert(id, change);
    }

    fn remove(&mut self, id: ObjectId) {
        let Some(change) = self.contents.objects.remove(&id) else { return };
        if let Some(square) = change.square() {
            self.by_square.remove(&(square, id));
        }
        if let Some(members) = change.party.and_then(|party| self.by_party.get_mut(&party)) {
            members.remove(&id);
        }
    }

    /// The objects within `range` that have moved or were made at run time, and those that have no place.
    pub fn strays_near(&self, place: DVec3, range: f64) -> impl Iterator<Item = (ObjectId, &Change)> {
        let [from, to] = [place - range, place + range].map(square_of);
        let placeless = self.by_square.iter().take_while(|(square, _)| square.is_none());
        let strip = self.by_square.range((Some(from), ObjectId::SCENE)..).take_while(move |it| it.0 <= Some(to));
        let near = strip.filter(move |(square, _)| square.is_some_and(|[_, z]| (from[1]..=to[1]).contains(&z)));
        let changes = placeless.chain(near).filter_map(|&(_, id)| Some((id, self.get(id)?)));
        changes.filter(move |(_, change)| change.place.is_none_or(|own| own.distance(place) <= range))
    }

    pub fn party(&self, party: ObjectId) -> impl Iterator<Item = (ObjectId, &Change)> {
        self.by_party.get(&party).into_iter().flatten().filter_map(|&id| Some((id, self.get(id)?)))
    }

    /// Gives each object that an earlier run made an id that no system of this run can draw. Those that were
    /// removed get one too, for whoever still refers to them, and are then forgotten.
    pub fn renumber(&mut self) {
        let Contents { objects, renumberings, .. } = &self.contents;
        let drawn = objects.iter().filter(|(_, it)| matches!(it.source, Source::Made { keeps_id: false, .. }));
        let ids: IdMap<_> = drawn.map(|(&id, _)| (id, ObjectId::named(&format!("{id} {renumberings}")))).collect();
        if ids.is_empty() {
            return;
        }
        let new = |id: ObjectId| ids.get(&id).copied().unwrap_or(id);
        let Contents { objects, marks, renumberings } = std::mem::take(&mut self.contents);
        *self = Self::new(Contents { objects: BTreeMap::new(), marks, renumberings: renumberings.wrapping_add(1) });
        let is_kept = |it: &Change| it.fate != Fate::Removed || matches!(it.source, Source::Baked(_));
        for (id, change) in objects.into_iter().filter(|(_, change)| is_kept(change)) {
            let mut change = Arc::unwrap_or_clone(change);
            change.party = change.party.map(new);
            if let Source::Made { keeps_id, .. } = &mut change.source {
                *keeps_id = true;
            }
            if let Fate::Stowed(stowed) = &mut change.fate {
                stowed.replace_ids(&ids);
            }
            self.insert(new(id), Arc::new(change));
        }
    }
}
