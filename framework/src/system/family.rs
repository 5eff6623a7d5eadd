//! Families: an object with `children`, unfolded into one plain definition for each member.
//!
//! Nothing past this knows of nesting. A member's definition stands alone: its prefab is folded in, the names
//! of its relatives have become their ids, and its paths are whole. So the journal stores it as any other.

use std::collections::HashMap;

use smol_str::SmolStr;

use super::{Catalog, FirstValues};
use crate::data::{Data, Found, Kind};
use crate::error::{Error, Result};
use crate::state::{Children, Template, Value};
use crate::{ObjectId, random};

pub(crate) const CHILDREN: &str = "children";
const MAX_MEMBERS: usize = 65_536;
const MAX_GENERATIONS: usize = 64;

/// How the members of a family get their ids.
#[derive(Clone, Copy)]
pub(crate) enum Identity {
    /// From their names, as a scene's named objects do.
    Named,
    /// From this id of the root's.
    Derived(ObjectId),
}

pub(crate) struct Member {
    pub id: ObjectId,
    pub definition: Data,
}

struct Node {
    /// With its prefab folded in, and without its children.
    definition: Data,
    /// The keys from the root down to it, joined by `/`.
    path: String,
    parent: Option<usize>,
    children: Vec<(SmolStr, usize)>,
    is_attached: bool,
}

/// The id of the descendant at `path`, in a family whose ids are derived.
pub(super) fn derived_child(parent: ObjectId, path: &str) -> ObjectId {
    path.split('/').fold(parent, |id, key| ObjectId::derived(id.0, random::key_of(key)))
}

/// Makes each list of children a table, so that children merge by name. One with no `name` goes by its place.
pub(super) fn key_children(definition: &mut Data) -> Result<()> {
    if definition.get(CHILDREN).is_none() {
        return Ok(());
    }
    let children = definition.slot(CHILDREN);
    if let Kind::List(list) = &mut children.kind {
        for (at, mut child) in std::mem::take(list).into_iter().enumerate() {
            let key = child.take("name").map_or(Ok(at.to_string()), |name| name.read_plain(&"for `name`"))?;
            if children.get(&key).is_some() {
                return Err(Error::new(format!("two children are both called `{key}`")).at(&child.origin));
            }
            *children.append(&key) = child;
        }
    } else if !matches!(children.kind, Kind::Table(_)) {
        return Err(Error::new("`children` must be a table or a list of tables").at(&children.origin));
    }
    children.entries_mut().iter_mut().try_for_each(|child| key_children(&mut child.value))
}

/// Calls `visit` with each child's key, if it has one, and its table, in all generations.
pub(crate) fn each_child<'a>(definition: &'a Data, visit: &mut impl FnMut(Option<&'a str>, &'a Data)) {
    let Some(children) = definition.get(CHILDREN) else { return };
    let listed = if let Kind::List(list) = &children.kind { &list[..] } else { &[] };
    let listed = listed.iter().map(|child| (child.get("name").and_then(Data::as_text), child));
    for (key, child) in children.entries().iter().map(|entry| (Some(&*entry.key), &entry.value)).chain(listed) {
        visit(key, child);
        each_child(child, visit);
    }
}

/// The member that `name` stands for in the settings of the one at `from`. The nearest relative wins.
fn relative(nodes: &[Node], from: usize, name: &str) -> Option<usize> {
    let step = |at: usize, key: &str| match key {
        "." => Some(at),
        ".." => nodes[at].parent,
        _ => nodes[at].children.iter().find(|(known, _)| known == key).map(|&(_, child)| child),
    };
    let mut scopes = std::iter::successors(Some(from), |&at| nodes[at].parent);
    scopes.find_map(|scope| name.split('/').try_fold(scope, step))
}

/// Replaces each part of a tree whose address is among the keys.
fn rewrite(data: &mut Data, replacements: &mut HashMap<usize, Data>) {
    if let Some(replacement) = replacements.remove(&data.address()) {
        *data = replacement;
    } else if let Kind::List(items) = &mut data.kind {
        items.iter_mut().for_each(|item| rewrite(item, replacements));
    } else if let Kind::Table(entries) = &mut data.kind {
        entries.iter_mut().for_each(|entry| rewrite(&mut entry.value, replacements));
    }
}

impl Catalog {
    /// Whether a definition, or its prefab, has children.
    pub fn is_family(&self, definition: &Data) -> bool {
        let prefab = definition.get("prefab").and_then(Data::as_text).and_then(|name| self.prefabs.get(name));
        definition.get(CHILDREN).is_some() || prefab.is_some_and(|prefab| prefab.data.get(CHILDREN).is_some())
    }

    /// How many objects a definition makes. A faulty one counts as one.
    pub fn family_size(&self, definition: &Data) -> usize {
        if self.is_family(definition) { self.family_tree(definition.clone()).map_or(1, |nodes| nodes.len()) } else { 1 }
    }

    /// The definition of each of a prefab's descendants, as it stands before its relatives are looked up.
    pub(super) fn descendants(&self, prefab: &Data) -> Result<impl Iterator<Item = Data>> {
        Ok(self.family_tree(prefab.clone())?.into_iter().skip(1).map(|node| node.definition))
    }

    /// A family's members, each after its parent. With `Identity::Named` the root has a name.
    pub fn unfold(&self, root: Data, identity: Identity) -> Result<Vec<Member>> {
        let mut nodes = self.family_tree(root)?;
        let root_name = nodes[0].definition.get("name").map(|it| it.read_plain::<String>(&"for `name`")).transpose()?;
        let name_of = |node: &Node| {
            root_name
                .as_ref()
                .map(|root| if node.path.is_empty() { root.clone() } else { format!("{root}/{}", node.path) })
        };
        let names: Vec<Option<String>> = nodes.iter().map(name_of).collect();
        // Each member's id, and how settings refer to it.
        let identify = |(node, name): (&Node, &Option<String>)| match identity {
            Identity::Named => {
                let name = name.as_deref().unwrap_or_default();
                (ObjectId::named(name), Data::text(name))
            }
            Identity::Derived(root) => {
                let id = if node.path.is_empty() { root } else { derived_child(root, &node.path) };
                (id, Kind::Integer(id.0.into()).into())
            }
        };
        let (ids, references): (Vec<_>, Vec<_>) = nodes.iter().zip(&names).map(identify).unzip();

        // The values that each member's children are placed by.
        let (mut members, mut values) = (Vec::new(), Vec::<Data>::new());
        for at in 0..nodes.len() {
            let mut definition = std::mem::take(&mut nodes[at].definition);
            let node = &nodes[at];
            let own = self
                .relate(&mut definition, (&nodes, at), &references)
                .and_then(|()| self.place(&mut definition, node.parent.map(|parent| &values[parent])));
            values.push(own.map_err(|error| node.blame(error))?);
            if let Some(name) = names[at].as_ref().filter(|_| at > 0) {
                *definition.slot("name") = Data::text(name);
            }
            for (key, child) in &node.children {
                *definition.slot("values").slot(Children::NAME).append(key) = references[*child].clone();
            }
            members.push(Member { id: ids[at], definition });
        }
        Ok(members)
    }

    fn family_tree(&self, root: Data) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        let root =
            Node { definition: root, path: String::new(), parent: None, children: Vec::new(), is_attached: false };
        self.grow(root, &mut nodes, &mut Vec::new()).map(|()| nodes)
    }

    /// Adds a node and its descendants. `lineage` has the prefab of each of its ancestors.
    fn grow(&self, mut node: Node, nodes: &mut Vec<Node>, lineage: &mut Vec<Option<SmolStr>>) -> Result<()> {
        let (at, origin) = (nodes.len(), node.definition.origin.clone());
        if at == MAX_MEMBERS {
            return Err(Error::new(format!("a family has at most {MAX_MEMBERS} members")).at(&origin));
        } else if lineage.len() > MAX_GENERATIONS {
            let prefabs = lineage.iter().flatten().map(SmolStr::as_str);
            let last = prefabs.clone().next_back().unwrap_or_default();
            let error = match prefabs.filter(|name| *name == last).count() {
                2.. => Error::new(format!("prefab `{last}` is among its own descendants")),
                _ => Error::new(format!("a family has at most {MAX_GENERATIONS} generations")),
            };
            return Err(error.at(&origin));
        }
        lineage.push(node.definition.get("prefab").and_then(Data::as_text).map(SmolStr::from));
        let folded = self.fold(std::mem::take(&mut node.definition));
        node.definition = folded.map_err(|error| node.blame(error))?;
        let children = node.definition.take(CHILDREN).unwrap_or_default();
        nodes.push(node);
        for mut child in children.into_entries() {
            if child.key.is_empty() || child.key.contains(['/', '.']) {
                let error = Error::new(format!("a child cannot be called `{}`", child.key));
                return Err(error.help("its name is not empty, and has no `/` or `.`").at(&child.origin));
            } else if let Some(key) = child.value.keys().find(|key| ["name", "count"].contains(key)) {
                let error = Error::new(format!("a child in a table cannot have a `{key}`"));
                return Err(error.help("its key is its name").at(&child.origin));
            }
            let is_attached = child.value.take("attached").map_or(Ok(true), |it| it.read_plain(&"for `attached`"))?;
            let path = if at == 0 { child.key.to_string() } else { format!("{}/{}", nodes[at].path, child.key) };
            let next = nodes.len();
            nodes[at].children.push((child.key, next));
            let node = Node { definition: child.value, path, parent: Some(at), children: Vec::new(), is_attached };
            self.grow(node, nodes, lineage)?;
        }
        lineage.pop();
        Ok(())
    }

    /// Gives a member its parent, and makes the names of its relatives and its paths hold anywhere.
    fn relate(&self, definition: &mut Data, (nodes, at): (&[Node], usize), references: &[Data]) -> Result<()> {
        for (system, _) in &self.systems {
            let Some(key) = system.parent_setting else { continue };
            let settings = definition.slot(system.name);
            if settings.is_nothing() {
                *settings = Data::table();
            }
            if nodes[at].is_attached && settings.get(key).is_none() && matches!(settings.kind, Kind::Table(_)) {
                *settings.slot(key) = Data::text("..");
            }
        }
        let mut found = Found { paths: Some(Vec::new()), ..Found::default() };
        for entry in definition.entries() {
            let checked = match &*entry.key {
                "name" | "tags" | "count" => Ok(()),
                "values" => self.add_values(&mut Template::default(), &entry.value, &mut found),
                system => self.resolve(system).and_then(|_| self.check_settings(system, &entry.value, &mut found)),
            };
            checked.map_err(|error| error.at(&entry.origin))?;
        }
        let mut replacements = HashMap::new();
        for subject in found.objects.iter().filter(|subject| !subject.written.is_empty()) {
            match relative(nodes, at, &subject.written) {
                Some(member) => _ = replacements.insert(subject.address, references[member].clone()),
                None if subject.written.starts_with("..") => {
                    let error = Error::new(format!("its family has no member `{}`", subject.written));
                    return Err(error.at(&subject.origin));
                }
                None => {}
            }
        }
        for path in found.paths.into_iter().flatten() {
            replacements.insert(path.address, Data { origin: path.origin, ..Data::text(path.target.to_string()) });
        }
        rewrite(definition, &mut replacements);
        Ok(())
    }

    /// Adds the values that a member has because of its parent's. Returns all that its own children may ask for.
    fn place(&self, definition: &mut Data, of_parent: Option<&Data>) -> Result<Data> {
        let mut all = Data::table();
        for (system, access) in self.systems.iter().filter(|(system, _)| system.parent_setting.is_some()) {
            let Some(settings) = definition.get(system.name) else { continue };
            let values_given = |of_parent| {
                let mut values = Data::table();
                let mut target = FirstValues::for_table(access, &mut values, of_parent);
                (system.check)(settings, &[], &mut Found::default(), Some(&mut target)).map(|()| values)
            };
            let (alone, placed) = (values_given(None)?, values_given(of_parent)?);
            for entry in placed.entries().iter().filter(|entry| alone.get(&entry.key) != Some(&entry.value)) {
                let own = definition.slot("values").slot(&entry.key);
                if own.is_nothing() {
                    *own = entry.value.clone();
                }
            }
            all.merge(placed);
        }
        all.merge(definition.get("values").cloned().unwrap_or_else(Data::table));
        Ok(all)
    }
}

impl Node {
    fn blame(&self, error: Error) -> Error {
        if self.path.is_empty() { error } else { error.context(format!("child `{}`", self.path)) }
    }
}
