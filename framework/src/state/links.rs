//! One system's links: which of its objects observe which others.

use std::collections::{BTreeMap, BTreeSet};

use super::slots::{Slot, SlotSet};
use super::{Directory, SystemIndex};
use crate::ObjectId;

/// The whole subject, or only what one system posts on it.
pub type Part = Option<SystemIndex>;

const FIRST: ObjectId = ObjectId(0);
const LAST: ObjectId = ObjectId(u64::MAX);

#[derive(Default)]
pub struct Links {
    /// As (subject, part, owner).
    by_subject: BTreeSet<(ObjectId, Part, ObjectId)>,
    by_owner: BTreeMap<(ObjectId, ObjectId), Part>,
    /// The subjects' slots, for each part that is linked to.
    subjects: Vec<(Part, SlotSet)>,
    /// Links that have ended. Their subjects stay in `subjects` until [`forget_ended`](Self::forget_ended).
    ended: Vec<(ObjectId, Part)>,
    /// The slots of the objects that have had a link, so that the others' removal needs no search.
    pub owners: SlotSet,
}

impl Links {
    pub fn has_subjects(&self) -> bool {
        !self.by_owner.is_empty() || !self.ended.is_empty()
    }

    /// The subjects in a page on which posts by `poster` are heard, or with `None` anyone's.
    #[inline]
    pub fn word(&self, page: usize, poster: Option<SystemIndex>) -> u64 {
        let heard = self.subjects.iter().filter(|(part, _)| part.is_none() || poster.is_none() || *part == poster);
        heard.fold(0, |word, (_, slots)| word | slots.word(page))
    }

    pub fn has_subject_among(&self, slots: &SlotSet) -> bool {
        self.subjects.iter().any(|(_, subjects)| slots.first_shared(subjects).is_some())
    }

    /// As (owner, subject, part).
    pub fn iter(&self) -> impl Iterator<Item = (ObjectId, ObjectId, Part)> {
        self.by_owner.iter().map(|(&(owner, subject), &part)| (owner, subject, part))
    }

    /// The subjects of one owner, in the order of their ids.
    pub fn from(&self, owner: ObjectId) -> impl Iterator<Item = (ObjectId, Part)> {
        self.by_owner.range((owner, FIRST)..=(owner, LAST)).map(|(&(_, subject), &part)| (subject, part))
    }

    /// The owners that have a link to one subject.
    pub fn to(&self, subject: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.by_subject.range((subject, None, FIRST)..=(subject, Some(SystemIndex::MAX), LAST)).map(|link| link.2)
    }

    /// Each end is an object and its slot.
    pub fn add(&mut self, owner: (ObjectId, Slot), subject: (ObjectId, Slot), part: Part) {
        if let Some(old) = self.by_owner.insert((owner.0, subject.0), part) {
            self.by_subject.remove(&(subject.0, old, owner.0));
            self.ended.push((subject.0, old));
        }
        self.by_subject.insert((subject.0, part, owner.0));
        self.owners.insert(owner.1);
        self.slots(part).insert(subject.1);
    }

    pub fn remove(&mut self, owner: ObjectId, subject: ObjectId) {
        if let Some(part) = self.by_owner.remove(&(owner, subject)) {
            self.by_subject.remove(&(subject, part, owner));
            self.ended.push((subject, part));
        }
    }

    pub fn remove_owner(&mut self, owner: ObjectId, slot: Slot) {
        if self.owners.contains(slot) {
            self.owners.remove(slot);
            while let Some((&(_, subject), _)) = self.by_owner.range((owner, FIRST)..=(owner, LAST)).next() {
                self.remove(owner, subject);
            }
        }
    }

    /// Ends the links to one part of a subject, or with `None` to any, and calls `lost` with each owner.
    pub fn remove_subject(&mut self, subject: ObjectId, part: Part, mut lost: impl FnMut(ObjectId)) {
        let links = (subject, part, FIRST)..=(subject, part.or(Some(SystemIndex::MAX)), LAST);
        while let Some(&(.., owner)) = self.by_subject.range(links.clone()).next() {
            self.remove(owner, subject);
            lost(owner);
        }
    }

    /// Stops listening to the subjects that have no link left. They must still be in the directory.
    pub fn forget_ended(&mut self, directory: &Directory) {
        while let Some((subject, part)) = self.ended.pop() {
            if self.by_subject.range((subject, part, FIRST)..=(subject, part, LAST)).next().is_none()
                && let Some(slot) = directory.slot(subject)
            {
                self.slots(part).remove(slot);
            }
        }
    }

    fn slots(&mut self, part: Part) -> &mut SlotSet {
        let at = self.subjects.iter().position(|(known, _)| *known == part).unwrap_or_else(|| {
            self.subjects.push((part, SlotSet::new()));
            self.subjects.len() - 1
        });
        &mut self.subjects[at].1
    }

    /// Panics unless the maps and the sets hold the same links, between objects that exist.
    pub fn validate(&self, directory: &Directory) {
        assert!(self.ended.is_empty() && self.by_subject.len() == self.by_owner.len());
        let slot = |id| directory.slot(id).expect("both ends of a link exist");
        for (owner, subject, part) in self.iter() {
            assert!(self.by_subject.contains(&(subject, part, owner)) && self.owners.contains(slot(owner)));
            assert!(self.subjects.iter().any(|(known, slots)| *known == part && slots.contains(slot(subject))));
        }
        for (part, subject) in
            self.subjects.iter().flat_map(|(part, slots)| slots.iter().map(|slot| (*part, directory.id(slot))))
        {
            assert!(self.by_subject.range((subject, part, FIRST)..=(subject, part, LAST)).next().is_some());
        }
    }
}
