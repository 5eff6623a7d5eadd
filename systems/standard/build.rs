//! Notes where this build's sources came from, so that `purlin new` can depend on the same.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Cargo checks a git source out to `git/checkouts/NAME/REV`, from a clone in `git/db/NAME`.
fn git_source(root: &Path) -> Option<(String, String)> {
    let (revision, repository) = (root.file_name()?, root.parent()?);
    let checkouts = repository.parent().filter(|folder| folder.ends_with("git/checkouts"))?;
    let fetched =
        fs::read_to_string(checkouts.with_file_name("db").join(repository.file_name()?).join("FETCH_HEAD")).ok()?;
    let what = fetched.lines().next()?.rsplit('\t').next()?;
    Some((what.split_once("' of ").map_or(what, |(_, url)| url).into(), revision.to_str()?.into()))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (package, out) = (PathBuf::from(env::var("CARGO_MANIFEST_DIR")?), PathBuf::from(env::var("OUT_DIR")?));
    let is_packaged = package.join("Cargo.toml.orig").exists();
    let root = package.ancestors().nth(if is_packaged { 1 } else { 2 }).ok_or("the package has no folder around it")?;
    let source = match git_source(root) {
        Some((url, revision)) => format!("Source::Git({url:?}.into(), Some({revision:?}))"),
        None if is_packaged && root.parent().is_some_and(|folder| folder.ends_with("registry/src")) => {
            "Source::Registry".into()
        }
        None => format!("Source::Folder({root:?}.into())"),
    };
    fs::write(out.join("source.rs"), source)?;
    let lock = if is_packaged { &package } else { root }.join("Cargo.lock");
    fs::write(out.join("Cargo.lock"), fs::read(&lock).unwrap_or_default())?;
    println!("cargo::rerun-if-changed={}", if lock.exists() { &lock } else { Path::new("build.rs") }.display());
    Ok(())
}
