//! rapier's containers: arenas, sparse lists and graphs.

use std::collections::HashSet;
use std::hash::Hash;

use purlin::prelude::*;

/// An index that stands for none.
pub(super) const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
pub(super) struct Handle {
    pub index: u32,
    generation: u32,
}

pub(super) fn are_distinct<T: Eq + Hash>(items: impl IntoIterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.into_iter().all(|item| seen.insert(item))
}

#[derive(Deserialize)]
enum Place<T> {
    Free { next_free: Option<u32> },
    Occupied { generation: u32, value: T },
}

#[derive(Deserialize)]
pub(super) struct Arena<T> {
    items: Vec<Place<T>>,
    generation: u32,
    free_list_head: Option<u32>,
    pub len: usize,
}

impl<T> Arena<T> {
    pub fn capacity(&self) -> usize {
        self.items.len()
    }

    pub fn at(&self, index: u32) -> Option<(Handle, &T)> {
        let Place::Occupied { generation, value } = self.items.get(index as usize)? else { return None };
        Some((Handle { index, generation: *generation }, value))
    }

    pub fn get(&self, handle: Handle) -> Option<&T> {
        self.at(handle.index).filter(|(found, _)| *found == handle).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle, &T)> {
        (0..self.items.len() as u32).filter_map(|index| self.at(index))
    }

    /// The free list runs through each free place once.
    pub fn check(&self) -> Option<()> {
        holds!(self.iter().count() == self.len && self.generation < NONE / 2);
        holds!(self.iter().all(|(handle, _)| handle.generation <= self.generation));
        let mut next = self.free_list_head;
        for _ in self.len..self.items.len() {
            let Place::Free { next_free } = self.items.get(next? as usize)? else { return None };
            next = *next_free;
        }
        next.is_none().then_some(())
    }
}

/// More data for the items of an arena, each with its item's generation.
#[derive(Deserialize)]
pub(super) struct Coarena<T> {
    data: Vec<(u32, T)>,
}

impl<T> Coarena<T> {
    /// Those of its entries that are in use, if all are for items that `arena` has. The rest must be `is_unset`.
    pub fn entries<U>(&self, arena: &Arena<U>, is_unset: impl Fn(&T) -> bool) -> Option<Vec<(Handle, &T)>> {
        let all = self
            .data
            .iter()
            .zip(0..)
            .map(|((generation, data), index)| (Handle { index, generation: *generation }, data));
        let used = all.filter(|(handle, data)| handle.generation != NONE || !is_unset(data));
        used.map(|entry| arena.get(entry.0).map(|_| entry)).collect()
    }
}

/// A list with holes.
#[derive(Deserialize)]
pub(super) struct Sparse<T> {
    pub n: usize,
    v: Vec<Option<T>>,
}

impl<T> Sparse<T> {
    pub fn get(&self, index: u32) -> Option<&T> {
        self.v.get(index as usize)?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.v).filter_map(|(index, item)| Some((index, item.as_ref()?)))
    }

    /// `free` must list each hole once.
    pub fn check(&self, free: &[u32]) -> Option<()> {
        holds!(self.iter().count() == self.n && self.n + free.len() == self.v.len() && are_distinct(free));
        free.iter().all(|&hole| matches!(self.v.get(hole as usize), Some(None))).then_some(())
    }
}

#[derive(Deserialize)]
pub(super) struct InteractionGraph<E> {
    pub graph: Graph<E>,
}

/// Each node heads two doubly linked lists: of the edges that start at it, and of those that end at it.
#[derive(Deserialize)]
pub(super) struct Graph<E> {
    nodes: Vec<Node>,
    pub edges: Vec<Edge<E>>,
}

#[derive(Deserialize)]
struct Node {
    weight: Handle,
    next: [u32; 2],
}

#[derive(Deserialize)]
pub(super) struct Edge<E> {
    pub weight: E,
    next: [u32; 2],
    prev: [u32; 2],
    node: [u32; 2],
}

impl<E> Graph<E> {
    /// `nodes` is which node each item has, if any, and `ends` which items an edge says that it joins, if it does.
    pub fn check(
        &self,
        nodes: impl Iterator<Item = (Handle, u32)>,
        ends: impl Fn(&E) -> Option<[Handle; 2]>,
    ) -> Option<()> {
        let item = |node: u32| self.nodes.get(node as usize).map(|node| node.weight);
        let nodes: Vec<_> = nodes.filter(|(_, node)| *node != NONE).collect();
        holds!(nodes.len() == self.nodes.len() && nodes.iter().all(|&(handle, node)| item(node) == Some(handle)));
        for edge in &self.edges {
            holds!(
                edge.node[0] != edge.node[1]
                    && ends(&edge.weight).is_none_or(|ends| ends.map(Some) == edge.node.map(item))
            );
        }
        for side in 0..2 {
            let mut reached = 0;
            for (node, index) in self.nodes.iter().zip(0..) {
                // Each edge names the one before it, so no list can run in a circle.
                let (mut previous, mut next) = (NONE, node.next[side]);
                while next != NONE {
                    let edge = self.edges.get(next as usize)?;
                    holds!(edge.node[side] == index && edge.prev[side] == previous);
                    (previous, next, reached) = (next, edge.next[side], reached + 1);
                }
            }
            holds!(reached == self.edges.len());
        }
        Some(())
    }
}
