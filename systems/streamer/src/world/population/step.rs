//! Carrying a survey out: writing groups down, removing them and bringing them in.

use std::collections::BTreeSet;

use purlin::Stock;
use purlin::prelude::*;
use purlin_interfaces::Parent;

use super::{GroupId, Population, Reach, SLACK};
use crate::world::presence::Presence;
use crate::world::table::Table;

/// The objects that one step creates or removes, so that no frame is held up.
const EACH_STEP: usize = 12;
/// The steps for which a group that is due to leave may wait for what is on its way to it.
const PATIENCE: u8 = 64;
/// Groups in the scene are written down in turn, against a crash: this many bytes of definitions in a step.
const INSPECTED_BYTES: isize = 512;

impl Population {
    /// Creates and removes objects, as the last survey found. One that is `unhurried` does all there is to do.
    pub fn step<S: System>(
        &mut self,
        reach: Reach<'_>,
        unhurried: bool,
        table: &mut Table,
        stock: &Stock,
        task: &mut Task<S>,
    ) -> Result<()> {
        if self.surveyed != Some(task.clock()) {
            return Ok(());
        }
        if !self.expected.stale.is_empty() {
            self.expected.stale.drain(..).for_each(|id| task.remove(id));
            return Ok(());
        }
        let mut allowance = if unhurried { usize::MAX } else { EACH_STEP };
        self.inspect(table, stock, task)?;
        self.dismiss(reach, &mut allowance, table, stock, task)?;

        // The ground first, nearest first. Then what can fall, from the bottom up.
        let mut due: Vec<GroupId> = self.due.iter().copied().collect();
        let order =
            |it: &Presence| (it.can_fall, if it.can_fall { it.height() } else { it.distance(reach.places).into() });
        due.sort_by(|a, b| order(&self.groups[a]).partial_cmp(&order(&self.groups[b])).unwrap_or(a.cmp(b)));
        for id in due {
            let presence = &self.groups[&id];
            let must_wait = self.is_loading && (presence.can_fall || presence.party.is_some());
            if allowance == 0 || must_wait || !presence.is_lacking() {
                continue;
            }
            let party = presence.party.into_iter().flat_map(|party| table.party(party));
            let mut together: BTreeSet<_> =
                party.filter_map(|(member, _)| self.group_of.get(&member).copied()).collect();
            together.insert(id);
            self.each_of(&together, |presence| {
                allowance = allowance.saturating_sub(presence.members.len());
                presence.bring(table, stock, task)
            })?;
        }
        Ok(())
    }

    /// The groups in the scene that are linked to this one, however indirectly, and itself.
    fn cluster(&self, group: GroupId, stock: &Stock) -> BTreeSet<GroupId> {
        let (mut cluster, mut open) = (BTreeSet::new(), vec![group]);
        while let Some(group) = open.pop() {
            if self.groups[&group].is_here() && cluster.insert(group) {
                let linked = self.groups[&group].here().flat_map(|id| stock.linked(id));
                open.extend(linked.filter_map(|id| self.group_of.get(&id)));
            }
        }
        cluster
    }

    fn is_settled(&self, cluster: &BTreeSet<GroupId>, stock: &Stock) -> bool {
        cluster.iter().all(|group| self.groups[group].here().all(|id| stock.is_settled(id)))
    }

    fn each_of(&mut self, cluster: &BTreeSet<GroupId>, mut f: impl FnMut(&mut Presence) -> Result<()>) -> Result<()> {
        cluster.iter().try_for_each(|group| self.groups.get_mut(group).map_or(Ok(()), &mut f))
    }

    fn write_down<S: System>(
        &mut self,
        cluster: &BTreeSet<GroupId>,
        is_leaving: bool,
        table: &mut Table,
        stock: &Stock,
        task: &Task<S>,
    ) -> Result<()> {
        let party = cluster.first().copied().filter(|_| cluster.len() > 1);
        let mut parents = cluster.iter().flat_map(|group| self.groups[group].here()).filter_map(|id| task.get(id));
        let is_carried = !is_leaving && parents.any(|Parent(parent)| !self.group_of.contains_key(parent));
        drop(parents);
        self.each_of(cluster, |presence| presence.write_down((party, is_carried), table, stock, task))
    }

    /// Linked groups leave together, and nothing leaves from under what stays.
    fn dismiss<S: System>(
        &mut self,
        reach: Reach<'_>,
        allowance: &mut usize,
        table: &mut Table,
        stock: &Stock,
        task: &mut Task<S>,
    ) -> Result<()> {
        let is_far = |it: &Presence| it.is_here() && it.distance(reach.places) > reach.of(it) * SLACK;
        self.groups.values_mut().filter(|it| it.overdue > 0 && !is_far(it)).for_each(|it| it.overdue = 0);
        let mut far: Vec<(GroupId, bool, f64)> =
            self.groups.iter().filter(|(_, it)| is_far(it)).map(|(&id, it)| (id, it.can_fall, it.height())).collect();
        far.sort_by(|a, b| b.1.cmp(&a.1).then(b.2.total_cmp(&a.2)));
        let mut seen = BTreeSet::<GroupId>::new();
        for (id, ..) in far {
            if *allowance == 0 || seen.contains(&id) {
                continue;
            }
            let cluster = self.cluster(id, stock);
            seen.extend(&cluster);
            // A cluster that can fall is nobody's ground, or two such could keep each other for good.
            let can_fall = cluster.iter().any(|group| self.groups[group].can_fall);
            let is_needed = |group: &GroupId| {
                let lower = &self.groups[group];
                let mut others = self
                    .groups
                    .iter()
                    .filter(|(id, it)| it.can_fall && (it.is_here() || self.due.contains(id)) && !cluster.contains(id));
                !is_far(lower)
                    || lower.can_fall == can_fall && others.any(|(_, it)| it.may_rest_on(lower, reach.ground()))
            };
            if cluster.iter().any(is_needed) {
                continue;
            }
            if !self.is_settled(&cluster, stock) && self.groups[&id].overdue < PATIENCE {
                self.each_of(&cluster, |presence| {
                    presence.overdue = presence.overdue.saturating_add(1);
                    Ok(())
                })?;
                continue;
            }
            self.write_down(&cluster, true, table, stock, task)?;
            self.each_of(&cluster, |presence| {
                *allowance = allowance.saturating_sub(presence.members.len());
                presence.dismiss(table, task);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Writes down the next group in turn.
    fn inspect<S: System>(&mut self, table: &mut Table, stock: &Stock, task: &Task<S>) -> Result<()> {
        self.credit = (self.credit + INSPECTED_BYTES).min(INSPECTED_BYTES);
        if self.credit <= 0 {
            return Ok(());
        }
        let after = self.turn.map_or(std::ops::Bound::Unbounded, std::ops::Bound::Excluded);
        let mut rest = self.groups.range((after, std::ops::Bound::Unbounded));
        self.turn = rest.find(|(_, presence)| presence.is_here()).map(|(&id, _)| id);
        let cluster = self.turn.map(|group| self.cluster(group, stock)).unwrap_or_default();
        if self.is_settled(&cluster, stock) {
            self.credit -= cluster.iter().map(|group| self.groups[group].bytes().max(128) as isize).sum::<isize>();
            self.write_down(&cluster, false, table, stock, task)?;
        }
        Ok(())
    }

    /// Writes down all that is in the scene.
    pub fn write_all<S: System>(&mut self, table: &mut Table, stock: &Stock, task: &Task<S>) -> Result<()> {
        self.groups.values_mut().for_each(|presence| presence.follow(table, task));
        let mut left: BTreeSet<GroupId> = self.groups.keys().copied().collect();
        while let Some(group) = left.pop_first() {
            let cluster = self.cluster(group, stock);
            cluster.iter().for_each(|group| _ = left.remove(group));
            self.write_down(&cluster, false, table, stock, task)?;
        }
        Ok(())
    }
}
