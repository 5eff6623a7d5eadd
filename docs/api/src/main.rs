//! Prints the public items in some of rustdoc's JSON files, a line each. `.ci/api` runs it.

use std::io::Write;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for path in std::env::args().skip(1) {
        let api = public_api::Builder::from_rustdoc_json(path).omit_blanket_impls(true).build()?;
        let items: Vec<String> = api.items().map(ToString::to_string).filter(|item| !is_implied(item)).collect();
        let modules: Vec<&str> =
            items.iter().filter_map(|item| Some(item.strip_prefix("pub mod ")?.rsplit_once("::")?.1)).collect();
        // The prelude would list most things twice.
        let mut listed = std::collections::HashSet::new();
        for item in items.iter().map(|item| without_private_modules(item, &modules)) {
            if listed.insert(item.clone()) {
                writeln!(std::io::stdout(), "{item}")?;
            }
        }
    }
    Ok(())
}

/// Moving a type to another file, here or in a dependency, is no change to the API.
fn without_private_modules(item: &str, public: &[&str]) -> String {
    let is_module = |part: &str| part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let Some((path, last)) = item.rsplit_once("::") else { return item.into() };
    let kept = path.split("::").filter(|part| !is_module(part) || public.contains(part));
    kept.chain([last]).collect::<Vec<_>>().join("::")
}

/// The methods of the common traits follow from the line of their `impl`. Of the automatic traits, only
/// `Send` and `Sync` are promised.
fn is_implied(item: &str) -> bool {
    let methods = [
        "::clone(&self)",
        "::fmt(&self",
        "::eq(&self",
        "::cmp(&self",
        "::partial_cmp(&self",
        "::hash<",
        "::serialize<",
        "::deserialize<",
        "::default()",
    ];
    let markers = ["StructuralPartialEq", "Freeze", "Unpin", "UnwindSafe"];
    markers.iter().any(|marker| item.contains(marker)) || methods.iter().any(|method| item.contains(method))
}
