//! Who is whose child.

use std::collections::BTreeSet;

use purlin::IdMap;
use purlin::prelude::*;

use crate::pose::Pose;

const MAX_DEPTH: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Family {
    /// With the child's pose in the parent's space, which is here to spare three look-ups.
    parents: IdMap<(ObjectId, Pose)>,
    children: IdMap<BTreeSet<ObjectId>>,
}

impl Family {
    pub fn is_empty(&self) -> bool {
        self.parents.is_empty()
    }

    pub fn parent(&self, id: ObjectId) -> Option<ObjectId> {
        self.parents.get(&id).map(|(parent, _)| *parent)
    }

    pub fn local(&self, id: ObjectId) -> Option<Pose> {
        self.parents.get(&id).map(|(_, local)| *local)
    }

    pub fn set_local(&mut self, id: ObjectId, local: Pose) {
        self.parents.entry(id).and_modify(|(_, known)| *known = local);
    }

    pub fn children(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.children.get(&id).into_iter().flatten().copied()
    }

    /// The generations under an object.
    fn height(&self, id: ObjectId) -> usize {
        self.children(id).map(|child| self.height(child) + 1).max().unwrap_or(0)
    }

    /// Returns the parent that it had.
    pub fn set_parent(&mut self, id: ObjectId, parent: Option<ObjectId>) -> Result<Option<ObjectId>> {
        let below = parent.map_or(0, |_| self.height(id));
        for (depth, ancestor) in std::iter::successors(parent, |&id| self.parent(id)).enumerate() {
            if ancestor == id {
                return Err(Error::new("it would be its own ancestor").help("check the chain of `parent` settings"));
            } else if depth + below >= MAX_DEPTH {
                return Err(Error::new(format!("its chain of parents would be more than {MAX_DEPTH} deep")));
            }
        }
        let old = self.parents.remove(&id).map(|(parent, _)| parent);
        if let Some(old) = old
            && self.children.get_mut(&old).is_some_and(|siblings| siblings.remove(&id) && siblings.is_empty())
        {
            self.children.remove(&old);
        }
        if let Some(parent) = parent {
            self.parents.insert(id, (parent, Pose::IDENTITY));
            self.children.entry(parent).or_default().insert(id);
        }
        Ok(old)
    }
}
