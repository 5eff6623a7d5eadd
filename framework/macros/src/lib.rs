//! The part of `purlin::export!` that notes how the workspace's types are defined.
//!
//! A type keeps its `TypeId` when its fields or a trait's methods change, and nothing else at run time
//! tells one build's type from another's. So each build carries a hash of every definition in its sources.

mod definitions;

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// Expands to `&[(name, hash)]`, in the order of the names.
#[proc_macro]
pub fn definitions(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    // The compiler's own lexer would report a fault in any of the files, also in one that is no part of this build.
    proc_macro2::fallback::force();
    let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").expect("`export!` needs a build by Cargo"));
    let workspace = package.ancestors().find(|folder| folder.join("Cargo.lock").exists()).unwrap_or(&package);
    let hashes = definitions::hash_all(sources(workspace));
    let entries: String = hashes.iter().map(|(name, hash)| format!("({name:?}, {hash}_u64),")).collect();
    format!("&[{entries}]").parse().expect("these are literals")
}

fn sources(workspace: &Path) -> impl Iterator<Item = String> {
    // Cargo marks its output as a cache.
    let is_left_out = |entry: &DirEntry| {
        entry.file_type().is_dir()
            && (entry.file_name().as_encoded_bytes().starts_with(b".") || entry.path().join("CACHEDIR.TAG").exists())
    };
    let entries =
        WalkDir::new(workspace).min_depth(1).into_iter().filter_entry(move |entry| !is_left_out(entry)).flatten();
    let files = entries.filter(|entry| entry.path().extension().is_some_and(|extension| extension == "rs"));
    files.filter_map(|file| std::fs::read_to_string(file.path()).ok())
}
