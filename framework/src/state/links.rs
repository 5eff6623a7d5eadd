//! One system's links: which of its objects observe which others.

use std::collections::{BTreeMap, BTreeSet};

use super::slots::{Slot, SlotSet};
use super::{Directory, SystemIndex};
use crate::ObjectId;

/// The whole subject, or only what one system posts on it.
pub type Part = Option<SystemIndex>;

#[derive(Default)]
pub struct Links {
    by_subject: BTreeMap<(ObjectId, Part), BTreeSet<ObjectId>>,
    by_owner: BTreeMap<(ObjectId, ObjectId), Part>,
    /// The subjects' slots, for each part that is linked to.
    subjects: Vec<(Part, SlotSet)>,
}

const ANY: std::ops::RangeInclusive<ObjectId> = ObjectId(0)..=ObjectId(u64::MAX);

impl Links {
    pub fn is_empty(&self) -> bool {
        self.by_owner.is_empty()
    }

    /// The subjects in a page on which posts by `poster` are heard, or with `None` anyone's.
    #[inline]
    pub fn word(&self, page: usize, poster: Option<SystemIndex>) -> u64 {
        let heard = self.subjects.iter().filter(|(part, _)| part.is_none() || poster.is_none() || *part == poster);
        heard.fold(0, |word, (_, slots)| word | slots.word(page))
    }

    /// As (owner, subject, part).
    pub fn iter(&self) -> impl Iterator<Item = (ObjectId, ObjectId, Part)> {
        self.by_owner.iter().map(|(&(owner, subject), &part)| (owner, subject, part))
    }

    pub fn add(&mut self, owner: ObjectId, subject: ObjectId, part: Part, slot: Slot, directory: &Directory) {
        self.remove(owner, subject, directory);
        self.by_owner.insert((owner, subject), part);
        self.by_subject.entry((subject, part)).or_default().insert(owner);
        self.slots(part).insert(slot);
    }

    pub fn remove(&mut self, owner: ObjectId, subject: ObjectId, directory: &Directory) {
        let Some(part) = self.by_owner.remove(&(owner, subject)) else { return };
        let owners = self.by_subject.entry((subject, part)).or_default();
        owners.remove(&owner);
        if owners.is_empty() {
            self.by_subject.remove(&(subject, part));
            if let Some(slot) = directory.slot(subject) {
                self.slots(part).remove(slot);
            }
        }
    }

    pub fn remove_owner(&mut self, owner: ObjectId, directory: &Directory) {
        while let Some((&(_, subject), _)) = self.by_owner.range((owner, *ANY.start())..=(owner, *ANY.end())).next() {
            self.remove(owner, subject, directory);
        }
    }

    /// Ends the links to one part of a subject, or with `None` to any, and calls `lost` with each owner.
    pub fn remove_subject(
        &mut self,
        subject: ObjectId,
        part: Part,
        directory: &Directory,
        mut lost: impl FnMut(ObjectId),
    ) {
        let parts = (subject, part)..=(subject, part.or(Some(SystemIndex::MAX)));
        while let Some(&owner) = self.by_subject.range(parts.clone()).find_map(|(_, owners)| owners.first()) {
            self.remove(owner, subject, directory);
            lost(owner);
        }
    }

    fn slots(&mut self, part: Part) -> &mut SlotSet {
        let at = self.subjects.iter().position(|(known, _)| *known == part).unwrap_or_else(|| {
            self.subjects.push((part, SlotSet::new()));
            self.subjects.len() - 1
        });
        &mut self.subjects[at].1
    }
}
