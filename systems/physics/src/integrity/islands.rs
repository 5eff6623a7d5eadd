//! The islands: those that are awake or asleep as one, and those that contacts and joints hold together.

use std::collections::HashMap;

use purlin::prelude::*;

use super::Tables;
use super::bodies::{Body, Kind};
use super::containers::{Handle, NONE, Sparse};

#[derive(Deserialize)]
pub(super) struct Islands {
    pub active_set_epoch: u32,
    islands: Sparse<Members>,
    pub awake_island: Option<u32>,
    free_islands: Vec<u32>,
    persistent: Persistent,
}

#[derive(Deserialize)]
struct Members {
    bodies: Vec<Handle>,
}

/// An island, and a place in one of its lists.
type Location = (u32, u32);

#[derive(Deserialize)]
struct Persistent {
    islands: Sparse<Island>,
    free_islands: Vec<u32>,
    /// By the contact's edge.
    contact_link_locs: Vec<Location>,
    joint_link_locs: Vec<(JointKey, Location)>,
    split_island: Option<u32>,
    bootstrapped: bool,
}

#[derive(Deserialize)]
struct Island {
    bodies: Vec<Handle>,
    contact_links: Vec<ContactLink>,
    joint_links: Vec<JointLink>,
}

#[derive(Deserialize)]
struct ContactLink {
    edge_id: u32,
    body1: Handle,
    body2: Handle,
}

/// Its joint may be gone: a save of version 1 forgot to unlink one that had just broken.
#[derive(Deserialize)]
struct JointLink {
    key: JointKey,
    body1: Handle,
    body2: Handle,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
enum JointKey {
    Impulse(Handle),
}

impl Tables {
    /// Each body that names a place in these lists is there, and no other is.
    fn check_members<'a>(
        &self,
        lists: impl Iterator<Item = (u32, &'a Vec<Handle>)>,
        place: impl Fn(&Body) -> Location,
    ) -> Option<()> {
        let (bodies, mut members) = (&self.bodies.bodies, 0);
        for (island, list) in lists {
            for (&handle, at) in list.iter().zip(0..) {
                holds!(
                    bodies.get(handle).is_some_and(|body| body.body_type != Kind::Fixed && place(body) == (island, at))
                );
            }
            members += list.len();
        }
        // One that has just been enabled joins in the next step.
        let may_lack = |body: &Body| body.body_type == Kind::Fixed || !body.enabled || body.changes != 0;
        holds!(bodies.iter().all(|(_, body)| place(body).0 != NONE || may_lack(body)));
        (members == bodies.iter().filter(|(_, body)| place(body).0 != NONE).count()).then_some(())
    }

    pub(super) fn check_islands(&self) -> Option<()> {
        let Islands { islands, awake_island, free_islands, persistent, .. } = &self.islands;
        islands.check(free_islands)?;
        holds!(awake_island.is_none_or(|awake| islands.get(awake).is_some()));
        let lists = islands.iter().map(|(id, island)| (id, &island.bodies));
        self.check_members(lists, |body| (body.ids.active_island_id, body.ids.active_set_id))?;

        let Persistent { islands, contact_link_locs, .. } = persistent;
        islands.check(&persistent.free_islands)?;
        holds!(persistent.split_island.is_none_or(|split| islands.get(split).is_some()));
        holds!(persistent.bootstrapped || self.bodies.bodies.len == 0);
        let lists = islands.iter().map(|(id, island)| (id, &island.bodies));
        self.check_members(lists, |body| (body.ids.island_id, body.ids.island_index))?;

        let (edges, joint_locations) = (&self.narrow_phase.contact_graph.graph.edges, &persistent.joint_link_locs);
        let (joint_locations, mut contacts, mut joints) =
            (joint_locations.iter().copied().collect::<HashMap<_, _>>(), 0, 0);
        for (id, island) in islands.iter() {
            holds!(!island.bodies.is_empty());
            let is_inside = |&handle: &Handle| {
                self.bodies.bodies.get(handle).is_none_or(|body| [id, NONE].contains(&body.ids.island_id))
            };
            for (link, at) in island.contact_links.iter().zip(0..) {
                let ends = self.parents_of(edges.get(link.edge_id as usize)?.weight.colliders())?;
                holds!(contact_link_locs.get(link.edge_id as usize) == Some(&(id, at)));
                holds!(ends == [link.body1, link.body2] && ends.iter().all(is_inside));
            }
            for (link, at) in island.joint_links.iter().zip(0..) {
                holds!(
                    joint_locations.get(&link.key) == Some(&(id, at)) && [link.body1, link.body2].iter().all(is_inside)
                );
            }
            (contacts, joints) = (contacts + island.contact_links.len(), joints + island.joint_links.len());
        }
        let linked = contact_link_locs.iter().filter(|&&location| location != (NONE, NONE)).count();
        (linked == contacts && joint_locations.len() == joints && contact_link_locs.len() <= edges.len()).then_some(())
    }
}
