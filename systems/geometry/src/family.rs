//! Who is whose child, and where each parent is in the world.
//!
//! Only parents have a node here. An update first works out where the parents that have moved now are,
//! each tree on any thread. After that every child can be placed on its own, in the engine's loop.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use purlin::prelude::*;
use purlin::{IdMap, TaskManager};
use slotmap::{SlotMap, new_key_type};

use crate::pose::{Pose, SharedSpace, Space};

const MAX_DEPTH: usize = 256;
/// A node with this many nodes right under it shares them among the threads.
const MANY_BRANCHES: usize = 32;

new_key_type! {
    /// The default key names no node.
    pub(crate) struct NodeKey;
}

struct Node {
    id: ObjectId,
    /// Whether its scale has been found to shear a child.
    shears: AtomicBool,
    parent: Option<NodeKey>,
    /// In its parent's space, or else the world's. `None` for a root that is gone: its descendants are
    /// about to go too, and stay where they were until then.
    pose: Option<Pose>,
    space: SharedSpace,
    /// The last round in which its children were to be placed.
    moved_in: AtomicU64,
    /// Whether it is in [`Family::stale`].
    is_stale: bool,
    children: BTreeSet<ObjectId>,
    /// The nodes of those children that are parents too, and its own place among its parent's.
    branches: Vec<NodeKey>,
    place: usize,
    /// The objects under it, in all generations.
    descendants: usize,
}

impl Clone for Node {
    fn clone(&self) -> Self {
        let (shears, moved_in) = (self.shears.load(Relaxed).into(), self.moved_in.load(Relaxed).into());
        let (space, children, branches) = (self.space.clone(), self.children.clone(), self.branches.clone());
        Self { shears, moved_in, space, children, branches, ..*self }
    }
}

impl Node {
    #[inline]
    fn has_moved_in(&self, round: u64) -> bool {
        self.moved_in.load(Relaxed) == round
    }
}

#[derive(Default)]
pub(crate) struct Family {
    parents: IdMap<ObjectId>,
    keys: IdMap<NodeKey>,
    nodes: SlotMap<NodeKey, Node>,
    /// Nodes whose pose or parent has changed in this round.
    stale: Vec<NodeKey>,
    /// Nodes that have moved in this round.
    moved: Vec<NodeKey>,
    round: u64,
    /// Parents that are newly found to shear a child.
    shearing: Mutex<Vec<ObjectId>>,
}

impl Clone for Family {
    fn clone(&self) -> Self {
        let (parents, keys, nodes) = (self.parents.clone(), self.keys.clone(), self.nodes.clone());
        let (stale, moved) = (self.stale.clone(), self.moved.clone());
        Self { parents, keys, nodes, stale, moved, round: self.round, shearing: Mutex::default() }
    }
}

impl Family {
    /// About what it takes.
    pub fn bytes(&self) -> usize {
        self.nodes.len() * 2 * size_of::<Node>() + self.parents.len() * 8 * size_of::<ObjectId>()
    }

    /// Each child's parent.
    pub fn parents(&self) -> &IdMap<ObjectId> {
        &self.parents
    }

    pub fn parent(&self, id: ObjectId) -> Option<ObjectId> {
        self.parents.get(&id).copied()
    }

    /// Each parent's node.
    pub fn keys(&self) -> &IdMap<NodeKey> {
        &self.keys
    }

    pub fn key(&self, id: ObjectId) -> NodeKey {
        self.keys.get(&id).copied().unwrap_or_default()
    }

    /// The generations under a node.
    fn height(&self, key: NodeKey) -> usize {
        let tallest = |node: &Node| node.branches.iter().map(|&branch| self.height(branch)).max().unwrap_or(0);
        self.nodes.get(key).map_or(0, |node| tallest(node) + 1)
    }

    /// The chain of parents from an object back to itself, if giving it this parent would close one.
    pub fn loop_through(&self, id: ObjectId, parent: ObjectId) -> Option<Vec<ObjectId>> {
        let ancestors = || std::iter::successors(Some(parent), |&id| self.parent(id));
        let length = ancestors().position(|ancestor| ancestor == id)? + 1;
        Some([id].into_iter().chain(ancestors().take(length)).collect())
    }

    /// Returns the parent that it had. `pose_of` gives an object's pose: its local one if the flag is set.
    pub fn set_parent(
        &mut self,
        id: ObjectId,
        parent: Option<ObjectId>,
        pose_of: impl Fn(ObjectId, bool) -> Option<Pose>,
    ) -> Result<Option<ObjectId>> {
        if parent.is_none() && !self.parents.contains_key(&id) {
            return Ok(None);
        }
        let key = self.key(id);
        let below = parent.map_or(0, |_| self.height(key));
        for (depth, ancestor) in std::iter::successors(parent, |&id| self.parent(id)).enumerate() {
            if ancestor == id {
                return Err(Error::new("it would be its own ancestor"));
            } else if depth + below >= MAX_DEPTH {
                return Err(Error::new(format!("its chain of parents would be more than {MAX_DEPTH} deep")));
            }
        }
        let count = 1 + self.nodes.get(key).map_or(0, |node| node.descendants);
        let old = self.parents.remove(&id);
        if let Some(old) = old {
            let old_key = self.key(old);
            self.cut_branch(key);
            self.each_up_from(old_key, |node| node.descendants -= count);
            self.nodes[old_key].children.remove(&id);
            if self.nodes[old_key].children.is_empty() {
                self.cut_branch(old_key);
                self.nodes.remove(old_key);
                self.keys.remove(&old);
            }
        }
        if let Some(parent) = parent {
            let parent_key = self.keys.get(&parent).copied().unwrap_or_else(|| self.add_node(parent, &pose_of));
            self.parents.insert(id, parent);
            self.nodes[parent_key].children.insert(id);
            self.each_up_from(parent_key, |node| node.descendants += count);
            self.graft_branch(key, parent_key);
        }
        if self.nodes.contains_key(key) {
            self.set_pose(key, pose_of(id, parent.is_some()));
        }
        Ok(old)
    }

    fn add_node(&mut self, id: ObjectId, pose_of: impl Fn(ObjectId, bool) -> Option<Pose>) -> NodeKey {
        let key = self.nodes.insert(Node {
            id,
            shears: AtomicBool::new(false),
            parent: None,
            pose: None,
            space: SharedSpace::default(),
            moved_in: AtomicU64::new(u64::MAX),
            is_stale: false,
            children: BTreeSet::new(),
            branches: Vec::new(),
            place: 0,
            descendants: 0,
        });
        self.keys.insert(id, key);
        if let Some(parent) = self.parent(id) {
            self.graft_branch(key, self.key(parent));
        }
        self.set_pose(key, pose_of(id, self.parents.contains_key(&id)));
        key
    }

    fn graft_branch(&mut self, key: NodeKey, parent_key: NodeKey) {
        if let Some([node, parent]) = self.nodes.get_disjoint_mut([key, parent_key]) {
            (node.parent, node.place) = (Some(parent_key), parent.branches.len());
            parent.branches.push(key);
        }
    }

    fn cut_branch(&mut self, key: NodeKey) {
        let Some((parent, place)) = self.nodes.get_mut(key).and_then(|node| Some((node.parent.take()?, node.place)))
        else {
            return;
        };
        let siblings = &mut self.nodes[parent].branches;
        siblings.swap_remove(place);
        if let Some(&shifted) = siblings.get(place) {
            self.nodes[shifted].place = place;
        }
    }

    fn each_up_from(&mut self, key: NodeKey, mut f: impl FnMut(&mut Node)) {
        let mut next = Some(key);
        while let Some(key) = next {
            f(&mut self.nodes[key]);
            next = self.nodes[key].parent;
        }
    }

    fn ancestors(&self, key: NodeKey) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.nodes.get(key), |node| self.nodes.get(node.parent?)).skip(1)
    }

    /// Changes a parent's pose, without placing its descendants.
    pub fn set_pose(&mut self, key: NodeKey, pose: Option<Pose>) {
        if let Some(node) = self.nodes.get_mut(key) {
            node.pose = pose;
            if !std::mem::replace(&mut node.is_stale, true) {
                self.stale.push(key);
            }
        }
    }

    pub fn is_root(&self, key: NodeKey) -> bool {
        self.nodes.get(key).is_some_and(|node| node.parent.is_none())
    }

    /// Has all of a parent's descendants placed in this round.
    pub fn mark_moved(&mut self, key: NodeKey) {
        let Some(node) = self.nodes.get_mut(key) else { return };
        if std::mem::replace(node.moved_in.get_mut(), self.round) != self.round {
            self.moved.push(key);
            let pose = node.pose;
            self.set_pose(key, pose);
        }
    }

    /// Brings every parent's space up to date. Returns how many objects are under those that have moved.
    pub fn propagate(&mut self, tasks: &TaskManager) -> usize {
        // Each subtree is walked once, from the highest node in it that has changed.
        let (mut moved, mut stale) = (std::mem::take(&mut self.moved), std::mem::take(&mut self.stale));
        moved.retain(|&key| !self.ancestors(key).any(|node| node.has_moved_in(self.round)));
        let mut tops = 0;
        for at in 0..stale.len() {
            if !self.ancestors(stale[at]).any(|node| node.is_stale) {
                stale.swap(tops, at);
                tops += 1;
            }
        }
        tasks.for_range(0..tops, |at| {
            let Some(node) = self.nodes.get(stale[at]) else { return };
            match node.parent {
                Some(parent) => self.place_branch(&self.nodes[parent], node, false),
                None => node.space.set(node.pose.map(Space::of)),
            }
            self.walk(node, false, tasks);
        });
        for key in stale.drain(..) {
            if let Some(node) = self.nodes.get_mut(key) {
                node.is_stale = false;
            }
        }
        (self.moved, self.stale) = (moved, stale);
        self.moved.iter().filter_map(|&key| self.nodes.get(key)).map(|node| node.descendants).sum()
    }

    /// Works out the spaces under a node whose own is up to date.
    fn walk(&self, node: &Node, is_carried: bool, tasks: &TaskManager) {
        let has_moved = is_carried || node.has_moved_in(self.round);
        if node.branches.len() >= MANY_BRANCHES {
            return tasks.for_range(0..node.branches.len(), |at| {
                let branch = &self.nodes[node.branches[at]];
                self.place_branch(node, branch, has_moved);
                self.walk(branch, has_moved, tasks);
            });
        }
        // A space takes two square roots, one after the other. Siblings go first, so the processor overlaps theirs.
        let branches = node.branches.iter().map(|&key| &self.nodes[key]);
        for branch in branches.clone() {
            self.place_branch(node, branch, has_moved);
        }
        for branch in branches.filter(|branch| !branch.branches.is_empty()) {
            self.walk(branch, has_moved, tasks);
        }
    }

    #[inline(always)]
    fn place_branch(&self, parent: &Node, branch: &Node, is_carried: bool) {
        match (parent.space.get(), branch.pose) {
            (Some(space), Some(pose)) => branch.space.set(Some(Space::of(self.place_in(parent, space, pose)))),
            _ => branch.space.set(None),
        }
        if is_carried {
            branch.moved_in.store(self.round, Relaxed);
        }
    }

    /// Whether a parent has moved in this round.
    #[inline]
    pub fn has_moved(&self, key: NodeKey) -> bool {
        self.nodes.get(key).is_some_and(|node| node.has_moved_in(self.round))
    }

    #[inline(always)]
    pub fn space(&self, key: NodeKey) -> Option<Space> {
        self.nodes.get(key)?.space.get()
    }

    /// Where a child of this parent is in the world.
    #[inline(always)]
    pub fn place(&self, parent: NodeKey, child: Pose) -> Option<Pose> {
        let node = self.nodes.get(parent)?;
        Some(self.place_in(node, node.space.get()?, child))
    }

    #[inline(always)]
    fn place_in(&self, parent: &Node, space: Space, child: Pose) -> Pose {
        if !space.is_even() && !parent.shears.load(Relaxed) && space.stretch().shears(child.orientation) {
            self.note_shear(parent);
        }
        space.place(child)
    }

    #[cold]
    fn note_shear(&self, parent: &Node) {
        if !parent.shears.swap(true, Relaxed) {
            self.shearing.lock().unwrap_or_else(PoisonError::into_inner).push(parent.id);
        }
    }

    /// Each parent that shears a child is in this once.
    pub fn take_shearing(&mut self) -> Vec<ObjectId> {
        let mut parents = std::mem::take(self.shearing.get_mut().unwrap_or_else(PoisonError::into_inner));
        parents.sort_unstable();
        parents
    }

    /// Calls `f` with each object under a parent.
    pub fn each_descendant(&self, key: NodeKey, f: &mut impl FnMut(ObjectId)) {
        if let Some(node) = self.nodes.get(key) {
            node.children.iter().for_each(|&child| f(child));
            node.branches.iter().for_each(|&branch| self.each_descendant(branch, f));
        }
    }

    /// Calls `f` with each object under a parent that has moved in this round.
    pub fn each_carried(&self, mut f: impl FnMut(ObjectId)) {
        self.moved.iter().for_each(|&key| self.each_descendant(key, &mut f));
    }

    pub fn end_round(&mut self) {
        self.moved.clear();
        self.round += 1;
    }
}
