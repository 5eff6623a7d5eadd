//! The part of `purlin::export!` that notes how a library's types are defined.
//!
//! A type keeps its `TypeId` when its fields or a trait's methods change, and nothing else at run time
//! tells one build's type from another's. So each build carries a hash of every definition in its sources.

mod definitions;
mod sources;

use std::path::PathBuf;

/// Expands to `&[("crate::Name", hash)]`, in the order of the names.
#[proc_macro]
pub fn definitions(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    // The compiler's own lexer would report a fault in any of the files, also in one that is no part of this build.
    proc_macro2::fallback::force();
    let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").expect("`export!` needs a build by Cargo"));
    let hashes = definitions::hash_all(&sources::read(&package));
    let entries: String = hashes.iter().map(|(name, hash)| format!("({name:?}, {hash}_u64),")).collect();
    format!("&[{entries}]").parse().expect("these are literals")
}
