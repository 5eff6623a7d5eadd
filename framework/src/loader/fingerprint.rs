//! What a scene's simulation depends on, in a form that can say where two scenes differ.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Document;
use crate::data::{Data, Kind};
use crate::random;
use crate::root::Root;
use crate::system::{CHILDREN, Catalog, Registry, Timing};

/// Objects past this many are only hashed, which keeps a recording's header small.
const OBJECTS_IN_FULL: usize = 200;

/// In version 1, the entry that says where the scene was. It is no part of what must agree.
const FOLDER: &str = "folder";

/// Settings by their dotted paths. The mode and all that concerns frame systems are left out, since
/// the simulation does not depend on them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Fingerprint(BTreeMap<String, String>);

/// A definition with only the keys that `is_simulated`, in all its generations.
fn without_frame_systems(mut definition: Data, is_simulated: &dyn Fn(&str) -> bool) -> Data {
    definition.entries_mut().retain(|entry| is_simulated(&entry.key));
    let strip = |child: &mut Data| *child = without_frame_systems(std::mem::take(child), is_simulated);
    for children in definition.entries_mut().iter_mut().filter(|entry| entry.key == CHILDREN) {
        match &mut children.value.kind {
            Kind::List(list) => list.iter_mut().for_each(strip),
            Kind::Table(table) => table.iter_mut().for_each(|child| strip(&mut child.value)),
            _ => {}
        }
    }
    definition
}

impl Fingerprint {
    pub fn new(document: &Document, catalog: &Catalog, registry: &Registry, root: &Root) -> Self {
        let is_simulated = |key: &str| registry.find(key).is_none_or(|system| system.timing == Timing::Clock);
        let flatten = |path: &str, table: &Data, into: &mut BTreeMap<String, String>| {
            let simulated = table.get(CHILDREN).map(|_| without_frame_systems(table.clone(), &is_simulated));
            for entry in simulated.as_ref().unwrap_or(table).entries().iter().filter(|entry| is_simulated(&entry.key)) {
                entry.value.flatten(&format!("{path}.{}", entry.key), &mut |path, value| {
                    drop(into.insert(path, root.shorten(value)))
                });
            }
        };
        let mut all = BTreeMap::new();
        flatten("systems", &document.systems, &mut all);
        document.variables.flatten("variables", &mut |path, value| drop(all.insert(path, root.shorten(value))));
        document
            .prefabs
            .entries()
            .iter()
            .for_each(|prefab| flatten(&format!("prefabs.{}", prefab.key), &prefab.value, &mut all));
        let mut rest = BTreeMap::new();
        for (at, object) in document.objects.iter().enumerate() {
            flatten(&format!("objects[{at}]"), object, if at < OBJECTS_IN_FULL { &mut all } else { &mut rest });
        }
        let mut this = Self(all);
        if !rest.is_empty() {
            let hash = rest
                .iter()
                .fold(0, |hash, (path, value)| random::derive(hash ^ random::key_of(path), random::key_of(value)));
            this.set(&format!("objects[{OBJECTS_IN_FULL}..]"), format!("{hash:016x}"));
        }
        let systems: Vec<&str> =
            catalog.systems.iter().map(|(system, _)| system.name).filter(|name| is_simulated(name)).collect();
        this.set("clock systems", format!("[{}]", systems.join(", ")));
        this.set("seed", document.seed);
        this.set("scheduler.clock_hz", document.clock_hz);
        this
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.into(), value.to_string());
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.0.retain(|name, _| is_kept(name));
    }

    pub fn folder(&self) -> Option<&str> {
        self.0.get(FOLDER).map(String::as_str)
    }

    /// How `now` differs from this, a line each, or `None` if it does not.
    pub fn difference(&self, now: &Fingerprint) -> Option<String> {
        self.difference_as(now, |path, was, is| format!("`{path}` was {was} and is now {is}"))
    }

    /// The same, with lines that `say` makes of an entry's name, its value here and its value in `now`.
    pub fn difference_as(&self, now: &Fingerprint, say: impl Fn(&str, String, String) -> String) -> Option<String> {
        const SHOWN: usize = 8;
        let paths = self.0.keys().chain(now.0.keys().filter(|path| !self.0.contains_key(*path)));
        let show = |value: Option<&String>| value.map_or("not set".into(), String::clone);
        // Version 1 has the line ends of its scene's file.
        let value = |of: &Self, path: &str| of.get(path).map(|json| json.replace(r"\r\n", r"\n"));
        let differing = paths.filter(|path| *path != FOLDER && value(self, path) != value(now, path));
        let mut lines: Vec<String> =
            differing.map(|path| format!("\n  {}", say(path, show(self.0.get(path)), show(now.0.get(path))))).collect();
        if lines.len() > SHOWN {
            let more = lines.split_off(SHOWN).len();
            lines.push(format!("\n  and {more} more"));
        }
        (!lines.is_empty()).then(|| lines.concat())
    }
}
