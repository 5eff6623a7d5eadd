//! From what systems declare to the edges of the task graph.

use std::collections::HashMap;

use crate::error::{Error, Result};
use crate::system::{Catalog, Declared, Timing};
use crate::tasks::Dag;

/// From the system that runs first to the one that sees its posts.
pub(crate) type Edge = (u32, u32);

/// Named edges hold without fail. An edge from all that post a type is dropped where it would close
/// a cycle that has a named edge in it. Edges join only systems of one timing.
pub(crate) fn resolve<'a>(catalog: &Catalog, declared: impl Iterator<Item = &'a Declared>) -> Result<Vec<Edge>> {
    let timing = |system: u32| catalog.systems[system as usize].0.timing;
    let (mut named, mut by_type) = (Vec::new(), Vec::new());
    for (declared, this) in declared.zip(0..) {
        let others = |names: &[String]| {
            names.iter().filter_map(|name| catalog.system(name)).map(|other| other as u32).collect::<Vec<_>>()
        };
        named.extend(others(&declared.before).into_iter().map(|other| (this, other)));
        named.extend(others(&declared.after).into_iter().map(|other| (other, this)));
        for ((_, access), other) in catalog.systems.iter().zip(0..).take_while(|_| !declared.after_writers.is_empty()) {
            let writes = |&index| access.at(index).is_some_and(|used| used.writes);
            if other != this && declared.after_writers.iter().any(writes) {
                by_type.push((other, this));
            }
        }
    }
    named.retain(|&(from, to)| timing(from) == timing(to));
    by_type.retain(|&(from, to)| timing(from) == timing(to) && timing(to) != Timing::AlongsideClocks);
    if let Some(&(from, to)) = named.iter().find(|&&(from, _)| timing(from) == Timing::AlongsideClocks) {
        let [from, to] = [from, to].map(|system| catalog.names[system as usize]);
        return Err(Error::new(format!("`{from}` and `{to}` run alongside the clocks, where there are no edges"))
            .help("have one run before the clocks"));
    }
    refuse_cycles(catalog, &mut named, "remove one of the `before` or `after` edges")?;
    let mut successors = vec![Vec::new(); catalog.systems.len()];
    named.iter().for_each(|&(from, to)| successors[from as usize].push(to));
    let mut reached = HashMap::new();
    by_type.retain(|&(from, to)| !reached.entry(to).or_insert_with(|| reach(&successors, to))[from as usize]);
    refuse_cycles(
        catalog,
        &mut by_type,
        "each runs after all that post a type; order two of them with `before` or `after`",
    )?;
    let (has_named, mut edges) = (!named.is_empty(), named);
    for (from, to) in by_type {
        if !has_named || !reach(&successors, to)[from as usize] {
            successors[from as usize].push(to);
            edges.push((from, to));
        }
    }
    edges.sort_unstable();
    edges.dedup();
    Ok(edges)
}

fn refuse_cycles(catalog: &Catalog, edges: &mut [Edge], help: &str) -> Result<()> {
    let compiled = Dag::default().compile(catalog.systems.len(), edges, |_| 0, |_| false);
    compiled
        .map_err(|cycle| Error::cycle("systems", cycle.iter().map(|&system| catalog.names[system as usize])).help(help))
}

/// Which systems can be reached from one.
fn reach(successors: &[Vec<u32>], from: u32) -> Vec<bool> {
    let (mut is_reached, mut open) = (vec![false; successors.len()], vec![from]);
    while let Some(at) = open.pop() {
        if !std::mem::replace(&mut is_reached[at as usize], true) {
            open.extend(&successors[at as usize]);
        }
    }
    is_reached
}
