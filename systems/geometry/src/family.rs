//! Who is whose child.

use std::collections::BTreeSet;

use purlin::IdMap;
use purlin::prelude::*;

const MAX_DEPTH: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Family {
    parents: IdMap<ObjectId>,
    children: IdMap<BTreeSet<ObjectId>>,
}

impl Family {
    pub fn is_empty(&self) -> bool {
        self.parents.is_empty()
    }

    pub fn parent(&self, id: ObjectId) -> Option<ObjectId> {
        self.parents.get(&id).copied()
    }

    pub fn children(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.children.get(&id).into_iter().flatten().copied()
    }

    /// Returns the parent that it had.
    pub fn set_parent(&mut self, id: ObjectId, parent: Option<ObjectId>) -> Result<Option<ObjectId>> {
        for (depth, ancestor) in std::iter::successors(parent, |&id| self.parent(id)).enumerate() {
            if ancestor == id {
                return Err(Error::new("it would be its own ancestor").help("check the chain of `parent` settings"));
            } else if depth == MAX_DEPTH {
                return Err(Error::new(format!("it would have more than {MAX_DEPTH} ancestors")));
            }
        }
        let old = self.parents.remove(&id);
        if let Some(old) = old
            && self.children.get_mut(&old).is_some_and(|siblings| siblings.remove(&id) && siblings.is_empty())
        {
            self.children.remove(&old);
        }
        if let Some(parent) = parent {
            self.parents.insert(id, parent);
            self.children.entry(parent).or_default().insert(id);
        }
        Ok(old)
    }
}
