//! parry's tree of bounding boxes.

use purlin::prelude::*;

use super::containers::{Sparse, are_distinct};

/// parry walks a tree by recursion. One of real boxes is hardly a hundredth as deep.
const MAX_DEPTH: usize = 2048;

#[derive(Deserialize)]
pub(super) struct Tree {
    nodes: Vec<Node>,
    /// Both of these hold places: twice a node's index, and one more for its right half.
    parents: Vec<u64>,
    leaf_node_indices: Sparse<u64>,
    free_wide_nodes: Vec<u32>,
}

#[derive(Deserialize)]
struct Node {
    left: Half,
    right: Half,
}

#[derive(Deserialize)]
struct Half {
    mins: [f32; 3],
    maxs: [f32; 3],
    /// A leaf's own number, or else the node under it.
    children: u32,
    data: u32,
}

impl Half {
    fn leaves(&self) -> u32 {
        self.data & 0x3FFF_FFFF
    }
}

impl Tree {
    pub fn leaves(&self) -> impl Iterator<Item = u32> {
        self.leaf_node_indices.iter().map(|(leaf, _)| leaf)
    }

    pub fn check(&self) -> Option<()> {
        holds!(self.parents.len() == self.nodes.len() && self.leaves().count() == self.leaf_node_indices.n);
        let (mut is_reached, mut leaves) = (vec![false; self.nodes.len()], 0);
        let mut open = Vec::from_iter((!self.nodes.is_empty()).then_some((0_u32, 0)));
        while let Some((index, depth)) = open.pop() {
            holds!(depth < MAX_DEPTH && !std::mem::replace(&mut is_reached[index as usize], true));
            let node = &self.nodes[index as usize];
            // The root alone may have just one leaf.
            let halves = if index == 0 && node.left.leaves() == 1 && node.right.leaves() == 0 { 1 } else { 2 };
            for (half, place) in [&node.left, &node.right].into_iter().zip(2 * u64::from(index)..).take(halves) {
                holds!(half.mins.iter().zip(half.maxs).all(|(least, most)| *least <= most));
                if half.leaves() == 1 {
                    holds!(self.leaf_node_indices.get(half.children) == Some(&place));
                    leaves += 1;
                } else {
                    let below = self.nodes.get(half.children as usize)?;
                    holds!(self.parents[half.children as usize] == place);
                    holds!(half.leaves() == below.left.leaves() + below.right.leaves());
                    open.push((half.children, depth + 1));
                }
            }
        }
        let free = &self.free_wide_nodes;
        holds!(are_distinct(free) && free.iter().all(|&index| is_reached.get(index as usize) == Some(&false)));
        (leaves == self.leaf_node_indices.n).then_some(())
    }
}
