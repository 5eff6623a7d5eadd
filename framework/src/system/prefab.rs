//! Prefabs, and what they and objects inherit.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use smol_str::SmolStr;

use crate::data::{Data, Entry, Kind as DataKind};
use crate::error::{Error, Fault, Faults, Result};
use crate::state::Template;

const MAX_INHERITANCE: usize = 64;

#[derive(Clone)]
pub(crate) struct Prefab {
    /// With what it inherits folded in.
    pub data: Data,
    /// Compiled on first use without overrides.
    pub template: OnceLock<Option<Arc<Template>>>,
}

#[derive(Clone)]
enum Folding {
    Waiting,
    /// It is on the path from the prefab in hand to its ancestors, at this place.
    Open(usize),
    /// With the length of its chain. It is `None` if it has a fault or inherits one, which has been reported.
    Done(Option<Data>, usize),
}

/// Resolves what prefabs inherit from each other. Each is folded once, after its parent.
pub(crate) fn fold_prefabs(table: &Data, faults: &mut Faults) -> BTreeMap<String, Prefab> {
    let entries = table.entries();
    let places: HashMap<&str, usize> = table.keys().zip(0..).collect();
    let parent_of = |at: usize| places.get(entries[at].value.get("prefab")?.as_text()?).copied();
    let (mut all, mut path) = (vec![Folding::Waiting; entries.len()], Vec::new());
    for first in 0..entries.len() {
        let mut next = Some(first);
        while let Some(at) = next.filter(|&at| matches!(all[at], Folding::Waiting)) {
            (all[at], next) = (Folding::Open(path.len()), parent_of(at));
            path.push(at);
        }
        if let Some(&Folding::Open(start)) = next.map(|at| &all[at]) {
            let names = path[start..].iter().map(|&at| &*entries[at].key);
            faults.add(Error::cycle("prefabs", names).at(&entries[path[start]].value.origin));
        }
        while let Some(at) = path.pop() {
            let (parent, length) = match parent_of(at).map(|parent| &all[parent]) {
                Some(Folding::Done(data, length)) => (data.as_ref().map(Some), length + 1),
                Some(_) => (None, 1),
                None => (Some(None), 1),
            };
            let (own, known) =
                (&entries[at].value, table.keys().take(if faults.wants_help() { usize::MAX } else { 0 }));
            let folded = if length == MAX_INHERITANCE + 1 {
                Some(Err(
                    Error::new(format!("prefabs inherit through more than {MAX_INHERITANCE} others")).at(&own.origin)
                ))
            } else {
                parent.map(|parent| fold(own, parent, known))
            };
            all[at] = Folding::Done(folded.and_then(|folded| faults.check(folded)), length);
        }
    }
    // A broken prefab stands in as an empty one, so that its users add no errors of their own.
    let prefab = |(entry, folded): (&Entry, Folding)| {
        let data = if let Folding::Done(Some(data), _) = folded { data } else { Data::table() };
        (entry.key.to_string(), Prefab { data, template: OnceLock::new() })
    };
    entries.iter().zip(all).map(prefab).collect()
}

fn fold<'a>(own: &Data, parent: Option<&Data>, known: impl Iterator<Item = &'a str>) -> Result<Data> {
    if let Some(entry) = own.entries().iter().find(|entry| ["name", "count"].contains(&&*entry.key)) {
        return Err(Error::new(format!("a prefab cannot have a `{}`", entry.key))
            .help("put it on the object")
            .at(&entry.origin));
    }
    inherit(own.clone(), |name| parent.cloned().ok_or_else(|| Error::unknown("prefab", name, known)))
}

/// Lays a definition over its prefab, less what it removes.
pub(super) fn inherit(mut own: Data, prefab: impl FnOnce(&str) -> Result<Data>) -> Result<Data> {
    if !matches!(own.kind, DataKind::Table(_)) {
        return Err(Error::new("an object or a prefab must be a table").at(&own.origin));
    }
    super::family::key_children(&mut own)?;
    let mut merged = match own.take("prefab") {
        Some(name) => prefab(&name.read_plain::<SmolStr>(&"for `prefab`")?).map_err(|error| error.at(&name.origin))?,
        None if own.get("remove").is_none() => return Ok(own),
        None => Data::table(),
    };
    if let Some(paths) = own.take("remove") {
        for path in paths.read_plain::<Vec<String>>(&"for `remove`")? {
            if merged.take_at(&path).is_none() {
                let mut inherited: Vec<String> = merged.keys().map(Into::into).collect();
                merged.flatten("", &mut |path, _| inherited.push(path[1..].into()));
                return Err(Error::from(Fault::unknown(
                    "inherited key",
                    &path,
                    " in `remove`",
                    inherited.iter().map(String::as_str),
                ))
                .at(&paths.origin));
            }
        }
    }
    merged.merge(own);
    Ok(merged)
}
