//! The player's changes as they were at each clock, for rewinding. Most frames change an object or two of thousands,
//! so a version holds only what is new, and now and then one holds all.

use std::collections::BTreeSet;
use std::sync::Arc;

use purlin::ObjectId;

use super::table::{Change, Contents};
use crate::marks::Mark;

/// The most versions that lie on one that holds all.
const MAX_DEPTH: usize = 256;
/// About what a change takes, and an entry that only refers to one.
const CHANGE_BYTES: usize = 600;
const ENTRY_BYTES: usize = 32;

pub(super) enum Version {
    Whole(Contents),
    After { earlier: Arc<Version>, depth: usize, objects: Vec<(ObjectId, Option<Arc<Change>>)>, marks: Vec<Mark> },
}

impl Version {
    pub fn contents(&self) -> Contents {
        match self {
            Self::Whole(contents) => contents.clone(),
            Self::After { earlier, objects, marks, .. } => {
                let mut contents = earlier.contents();
                for (id, change) in objects {
                    _ = match change {
                        Some(change) => contents.objects.insert(*id, change.clone()),
                        None => contents.objects.remove(id),
                    };
                }
                contents.marks.extend(marks);
                contents
            }
        }
    }

    /// What it adds to the one before.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Whole(contents) => contents.objects.len() * ENTRY_BYTES + size_of_val(&contents.marks[..]),
            Self::After { objects, marks, .. } => objects.len() * CHANGE_BYTES + size_of_val(&marks[..]),
        }
    }
}

/// The last version, and what has changed since. It is empty until a version is asked for.
#[derive(Default)]
pub(super) struct Versions {
    last: Option<Arc<Version>>,
    changed: BTreeSet<ObjectId>,
    marks: usize,
}

impl Versions {
    pub fn at(version: Arc<Version>, contents: &Contents) -> Self {
        Self { last: Some(version), changed: BTreeSet::new(), marks: contents.marks.len() }
    }

    pub fn note(&mut self, id: ObjectId) {
        self.changed.extend(self.last.is_some().then_some(id));
    }

    /// The last one, if it is still up to date.
    pub fn current(&self, contents: &Contents) -> Option<&Arc<Version>> {
        self.last.as_ref().filter(|_| self.changed.is_empty() && self.marks == contents.marks.len())
    }

    pub fn take(&mut self, contents: &Contents) -> Arc<Version> {
        if let Some(current) = self.current(contents) {
            return current.clone();
        }
        let depth = |version: &Version| if let Version::After { depth, .. } = version { depth + 1 } else { 1 };
        let version = Arc::new(match self.last.take().filter(|last| depth(last) < MAX_DEPTH) {
            Some(earlier) => Version::After {
                depth: depth(&earlier),
                earlier,
                objects: self.changed.iter().map(|id| (*id, contents.objects.get(id).cloned())).collect(),
                marks: contents.marks[self.marks..].to_vec(),
            },
            None => Version::Whole(contents.clone()),
        });
        *self = Self::at(version.clone(), contents);
        version
    }
}
