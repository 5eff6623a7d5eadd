//! A scene's systems, edges and change types as a Mermaid flowchart.

use std::fmt::Write;

use super::scene::RunningScene;
use crate::error::Result;
use crate::scheduler::{RunningSystem, resolve_edges};
use crate::state::Kind;
use crate::system::Timing;

const GROUPS: [(Timing, &str); 3] = [
    (Timing::BeforeClocks, "before the clocks"),
    (Timing::Clock, "each clock"),
    (Timing::AlongsideClocks, "alongside the clocks"),
];

/// Mermaid reads a label as HTML and as Markdown, so all but the plainest characters become entities.
fn label(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " _-,".contains(c);
    text.chars().map(|c| if is_plain(c) { c.into() } else { format!("#{};", u32::from(c)) }).collect()
}

fn caption(system: &RunningSystem) -> String {
    match (system.entry.name, system.cadence.every(), system.cadence.lag()) {
        (name, 1, Some(_)) => name.into(),
        (name, every, Some(lag)) => format!("{name}, every {every}, lag {lag}"),
        (name, every, None) => format!("{name}, every {every}, elastic"),
    }
}

/// Thick arrows are edges. Thin ones lead from a poster to a type and on to its observers, and dotted
/// ones to those who only read it. A type that nobody posts is left out.
pub(super) fn mermaid(scene: &RunningScene) -> Result<String> {
    let (systems, catalog, mut chart) = (scene.systems(), &scene.simulation.catalog, String::from("flowchart LR\n"));
    for (group, (timing, title)) in GROUPS.into_iter().enumerate() {
        let members: Vec<_> = systems.iter().enumerate().filter(|(_, system)| system.entry.timing == timing).collect();
        if !members.is_empty() {
            writeln!(chart, "  subgraph g{group}[\"{title}\"]")?;
            members
                .iter()
                .try_for_each(|(at, system)| writeln!(chart, "    s{at}[\"{}\"]", label(&caption(system))))?;
            writeln!(chart, "  end")?;
        }
    }
    for (from, to) in resolve_edges(catalog, systems.iter().map(|system| &*system.declared))? {
        writeln!(chart, "  s{from} ==> s{to}")?;
    }
    for (index, known) in catalog.types.iter() {
        let users = || catalog.systems.iter().enumerate().filter_map(|(at, (_, access))| Some((at, access.at(index)?)));
        if !users().any(|(_, used)| used.writes) {
            continue;
        }
        let (open, close) = match known.kind {
            Kind::Value(_) => ("([", "])"),
            Kind::Event(_) => (">", "]"),
            Kind::Service { .. } => ("{{", "}}"),
        };
        writeln!(chart, "  t{index}{open}\"{}\"{close}", label(known.name))?;
        for (at, used) in users() {
            if used.writes {
                writeln!(chart, "  s{at} --> t{index}")?;
            }
            if used.hears.is_some() || !used.writes {
                writeln!(chart, "  t{index} {} s{at}", if used.hears.is_some() { "-->" } else { "-.->" })?;
            }
        }
    }
    Ok(chart)
}
