//! The pairs that may touch, their contacts, and the colours by which the solver shares those among threads.

use std::collections::HashSet;

use purlin::prelude::*;
use serde::de::IgnoredAny;

use super::Tables;
use super::bodies::{Kind, Shape};
use super::containers::{Coarena, Handle, InteractionGraph, NONE, are_distinct};
use super::tree::Tree;

/// No body has two contacts of one colour. Those of this one and of none are solved one after another.
const OVERFLOW: u8 = 128;
const NO_COLOUR: u8 = u8::MAX;
/// There is one for each colour, one for the overflow, and one for multibodies.
const BUCKETS: usize = 130;
const BUCKET_SHIFT: u32 = 22;
/// Marks a contact as new.
const NEW: u32 = 1 << 31;

/// Its pairs may name colliders that are gone, and rapier looks each of those up with a check.
#[derive(Deserialize)]
pub(super) struct BroadPhase {
    tree: Tree,
    prev_updated_leaves: Vec<u32>,
    pending_set_aabb: Vec<Handle>,
}

#[derive(Deserialize)]
pub(super) struct NarrowPhase {
    pub contact_graph: InteractionGraph<Pair>,
    intersection_graph: InteractionGraph<IgnoredAny>,
    graph_indices: Coarena<Nodes>,
    body_solver_color_masks: Vec<u128>,
    pair_solver_hints: Vec<u16>,
    solver_contact_graph: SolverGraph,
    solver_graph_valid: bool,
    solver_graph_epoch: u32,
    solver_graph_mb_epoch: u32,
    force_event_pairs: Vec<u32>,
    force_event_pos: Vec<u32>,
    force_event_flagged: Vec<u32>,
}

#[derive(Deserialize)]
struct Nodes {
    contact_graph_index: u32,
    intersection_graph_index: u32,
}

#[derive(Deserialize)]
pub(super) struct Pair {
    collider1: Handle,
    collider2: Handle,
    contacts: Contacts,
}

#[derive(Deserialize)]
enum Contacts {
    Rigid(Rigid),
}

#[derive(Deserialize)]
struct Rigid {
    manifolds: Vec<Manifold>,
    solver_clusters: Vec<Manifold>,
    solver_color: u8,
    solver_color_bodies: [u32; 2],
    workspace: Option<Workspace>,
}

#[derive(Deserialize)]
enum Workspace {
    /// The triangle of each manifold.
    TriMeshShapeContactManifoldsWorkspace { interferences: Vec<u32> },
}

#[derive(Deserialize)]
struct Manifold {
    points: Vec<IgnoredAny>,
    data: ManifoldData,
}

#[derive(Deserialize)]
struct ManifoldData {
    rigid_body1: Option<Handle>,
    rigid_body2: Option<Handle>,
    solver_body_ids: [u32; 2],
    graph_pos: u32,
    solver_contacts: Vec<SolverContact>,
}

#[derive(Deserialize)]
struct SolverContact {
    contact_id: [u32; 1],
}

#[derive(Deserialize)]
struct SolverGraph {
    buckets: Vec<Vec<Solved>>,
}

#[derive(Deserialize)]
struct Solved {
    edge: u32,
    manifold: u32,
}

impl Pair {
    pub fn colliders(&self) -> [Handle; 2] {
        [self.collider1, self.collider2]
    }

    fn rigid(&self) -> &Rigid {
        let Contacts::Rigid(rigid) = &self.contacts;
        rigid
    }
}

impl Rigid {
    /// Those that the solver sees.
    fn solved(&self) -> &[Manifold] {
        if self.solver_clusters.is_empty() { &self.manifolds } else { &self.solver_clusters }
    }
}

impl Tables {
    pub(super) fn parents_of(&self, colliders: [Handle; 2]) -> Option<[Handle; 2]> {
        let [first, second] = colliders.map(|collider| self.colliders.colliders.get(collider));
        Some([first?.parent.handle, second?.parent.handle])
    }

    pub(super) fn check_broad_phase(&self) -> Option<()> {
        let (broad, colliders) = (&self.broad_phase, &self.colliders.colliders);
        broad.tree.check()?;
        holds!(broad.tree.leaves().all(|leaf| colliders.at(leaf).is_some()));
        holds!(broad.prev_updated_leaves.iter().all(|&leaf| (leaf as usize) < colliders.capacity()));
        broad.pending_set_aabb.iter().all(|handle| (handle.index as usize) < colliders.capacity()).then_some(())
    }

    pub(super) fn check_contacts(&self) -> Option<()> {
        let narrow = &self.narrow_phase;
        let (contacts, crossings) = (&narrow.contact_graph.graph, &narrow.intersection_graph.graph);
        let is_unset = |nodes: &Nodes| [nodes.contact_graph_index, nodes.intersection_graph_index] == [NONE; 2];
        let nodes = narrow.graph_indices.entries(&self.colliders.colliders, is_unset)?;
        contacts.check(nodes.iter().map(|(handle, nodes)| (*handle, nodes.contact_graph_index)), |pair| {
            Some(pair.colliders())
        })?;
        crossings.check(nodes.iter().map(|(handle, nodes)| (*handle, nodes.intersection_graph_index)), |_| None)?;
        holds!(narrow.pair_solver_hints.len() == contacts.edges.len());
        // No collider asks for events of force.
        holds!(narrow.force_event_pairs.is_empty() && narrow.force_event_pos.iter().all(|&at| at == NONE));
        holds!(narrow.force_event_flagged.iter().all(|&edge| (edge as usize) < contacts.edges.len()));
        contacts.edges.iter().try_for_each(|edge| self.check_pair(&edge.weight))?;
        self.check_colours()?;

        // Unless it is of the bodies that are awake now, the solver's graph is made anew.
        let age = self.islands.active_set_epoch.wrapping_sub(narrow.solver_graph_epoch);
        holds!(narrow.solver_graph_mb_epoch == 0 && age < NONE / 2);
        holds!([0, BUCKETS].contains(&narrow.solver_contact_graph.buckets.len()));
        if narrow.solver_graph_valid && age == 0 { self.check_solver_graph() } else { Some(()) }
    }

    fn check_pair(&self, pair: &Pair) -> Option<()> {
        let (rigid, bodies) = (pair.rigid(), self.parents_of(pair.colliders())?.map(Some));
        let triangles =
            pair.colliders().into_iter().find_map(|collider| match &self.colliders.colliders.get(collider)?.shape {
                Shape::TriMesh(mesh) => Some(mesh.indices.len()),
                _ => None,
            });
        match &rigid.workspace {
            Some(Workspace::TriMeshShapeContactManifoldsWorkspace { interferences }) => {
                holds!(interferences.len() == rigid.manifolds.len());
                holds!(interferences.iter().all(|&triangle| Some(triangle as usize) < triangles));
            }
            None => holds!(rigid.manifolds.len() <= usize::from(triangles.is_none())),
        }
        for Manifold { points, data } in
            rigid.solved().iter().filter(|manifold| !manifold.data.solver_contacts.is_empty())
        {
            holds!([data.rigid_body1, data.rigid_body2] == bodies && data.solver_contacts.len() <= 4);
            holds!(data.solver_contacts.iter().all(|contact| ((contact.contact_id[0] & !NEW) as usize) < points.len()));
        }
        Some(())
    }

    /// Two contacts of one colour are solved at the same time, so they must not share a body that moves.
    fn check_colours(&self) -> Option<()> {
        let (masks, mut taken) = (&self.narrow_phase.body_solver_color_masks, HashSet::new());
        for pair in self.narrow_phase.contact_graph.graph.edges.iter().map(|edge| &edge.weight) {
            let &Rigid { solver_color: colour, solver_color_bodies: noted, .. } = pair.rigid();
            if colour == OVERFLOW || colour == NO_COLOUR {
                continue;
            }
            let moves =
                |handle: &Handle| self.bodies.bodies.get(*handle).is_some_and(|body| body.body_type != Kind::Fixed);
            let bodies = self.parents_of(pair.colliders())?.into_iter().filter(moves).map(|handle| handle.index);
            holds!(colour < OVERFLOW && bodies.clone().eq(noted.into_iter().filter(|&body| body != NONE)));
            for body in bodies {
                holds!(masks.get(body as usize)? >> colour & 1 == 1 && taken.insert((body, colour)));
            }
        }
        Some(())
    }

    fn check_solver_graph(&self) -> Option<()> {
        let (edges, buckets) =
            (&self.narrow_phase.contact_graph.graph.edges, &self.narrow_phase.solver_contact_graph.buckets);
        let place_in_solver = |handle: Handle| {
            let body = self
                .bodies
                .bodies
                .get(handle)
                .filter(|body| Some(body.ids.active_island_id) == self.islands.awake_island);
            body.map_or(NONE, |body| body.ids.active_set_id)
        };
        holds!(buckets.len() == BUCKETS && buckets[BUCKETS - 1].is_empty());
        for (bucket, colour) in buckets.iter().zip(0_u8..) {
            holds!(colour == OVERFLOW || are_distinct(bucket.iter().map(|solved| solved.edge)));
            for (solved, at) in bucket.iter().zip(0..) {
                let pair = &edges.get(solved.edge as usize)?.weight;
                let data = &pair.rigid().solved().get(solved.manifold as usize)?.data;
                holds!(data.graph_pos == u32::from(colour) << BUCKET_SHIFT | at && !data.solver_contacts.is_empty());
                holds!(colour == OVERFLOW || colour == pair.rigid().solver_color);
                holds!(data.solver_body_ids == self.parents_of(pair.colliders())?.map(place_in_solver));
            }
        }
        let placed = edges
            .iter()
            .flat_map(|edge| edge.weight.rigid().solved())
            .filter(|manifold| manifold.data.graph_pos != NONE);
        (placed.count() == buckets.iter().map(Vec::len).sum::<usize>()).then_some(())
    }
}
