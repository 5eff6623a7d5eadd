//! The sources of a package and of those that it depends on by path.
//!
//! Cargo builds a package anew when any of those changes, so what is read here is never out of date. A
//! dependency from a registry or from git does not change without its types getting other ids.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};
use walkdir::{DirEntry, WalkDir};

pub struct Crate {
    /// As in a type's name.
    pub name: String,
    pub files: Vec<String>,
    /// The places of itself and of all that it depends on.
    pub sees: BTreeSet<usize>,
}

/// Each crate comes after those that it depends on.
pub fn read(package: &Path) -> Vec<Crate> {
    let mut all = Vec::new();
    add(package, &mut all);
    all.into_iter().map(|(_, found)| found).collect()
}

fn add(package: &Path, all: &mut Vec<(PathBuf, Crate)>) -> Option<usize> {
    let package = package.canonicalize().ok()?;
    if let Some(at) = all.iter().position(|(known, _)| *known == package) {
        return Some(at);
    }
    let text = std::fs::read_to_string(package.join("Cargo.toml")).ok()?;
    let manifest = DeValue::Table(DeTable::parse(&text).ok()?.into_inner());
    let name = at(&manifest, &["lib", "name"]).or(at(&manifest, &["package", "name"]))?.as_str()?.replace('-', "_");
    // A library's stamp covers the framework.
    if name == "purlin" {
        return None;
    }
    let targets = entries(at(&manifest, &["target"])).map(|(_, target)| target);
    let dependencies = targets.chain([&manifest]).flat_map(|table| entries(at(table, &["dependencies"])));
    let mut sees = BTreeSet::new();
    for (name, dependency) in dependencies {
        let own = at(dependency, &["path"]).and_then(DeValue::as_str).map(|path| package.join(path));
        let folder = own.or_else(|| at(dependency, &["workspace"]).and_then(|_| inherited_path(&package, name)));
        if let Some(at) = folder.and_then(|folder| add(&folder, all)) {
            sees.extend(&all[at].1.sees);
        }
    }
    sees.insert(all.len());
    let root = at(&manifest, &["lib", "path"]).and_then(DeValue::as_str).unwrap_or("src/lib.rs");
    let files = files_in(package.join(root).parent()?);
    all.push((package, Crate { name, files, sees }));
    Some(all.len() - 1)
}

fn at<'a, 'i>(value: &'a DeValue<'i>, keys: &[&str]) -> Option<&'a DeValue<'i>> {
    keys.iter().try_fold(value, |value, key| Some(value.get(*key)?.get_ref()))
}

fn entries<'a, 'i>(table: Option<&'a DeValue<'i>>) -> impl Iterator<Item = (&'a str, &'a DeValue<'i>)> {
    table.and_then(DeValue::as_table).into_iter().flatten().map(|(key, value)| (&**key.get_ref(), value.get_ref()))
}

/// The folder that the nearest workspace gives for a dependency.
fn inherited_path(package: &Path, name: &str) -> Option<PathBuf> {
    let of_workspace = |folder: &Path| {
        let text = std::fs::read_to_string(folder.join("Cargo.toml")).ok()?;
        let manifest = DeValue::Table(DeTable::parse(&text).ok()?.into_inner());
        let path = at(at(&manifest, &["workspace"])?, &["dependencies", name, "path"]);
        Some(path.and_then(DeValue::as_str).map(|path| folder.join(path)))
    };
    package.ancestors().find_map(of_workspace)?
}

/// The Rust files of a library, without those of programs, other packages and Cargo's output.
fn files_in(folder: &Path) -> Vec<String> {
    let is_left_out = |entry: &DirEntry| {
        entry.depth() == 1 && ["main.rs", "bin"].iter().any(|name| entry.file_name() == *name)
            || ["Cargo.toml", "CACHEDIR.TAG"].iter().any(|mark| entry.path().join(mark).exists())
    };
    let entries =
        WalkDir::new(folder).min_depth(1).follow_links(true).into_iter().filter_entry(|entry| !is_left_out(entry));
    let files = entries.flatten().filter(|entry| entry.path().extension().is_some_and(|extension| extension == "rs"));
    files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_read_with_those_that_it_depends_on_and_no_other() {
        let crates = read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../systems/geometry"));
        let found: Vec<_> =
            crates.iter().map(|it| (&*it.name, it.sees.len(), it.files.concat().contains("struct Family"))).collect();
        assert_eq!(found, [("purlin_interfaces", 1, false), ("purlin_geometry", 2, true)]);
    }
}
