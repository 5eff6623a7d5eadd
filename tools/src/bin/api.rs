//! Prints the public items in some of rustdoc's JSON files, a line each. `.ci/api` runs it.

use std::io::Write;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The prelude would list most things twice.
    let mut listed = std::collections::HashSet::new();
    for path in std::env::args().skip(1) {
        let builder = public_api::Builder::from_rustdoc_json(path).omit_blanket_impls(true);
        for item in builder
            .build()?
            .items()
            .map(ToString::to_string)
            .filter(|item| !is_implied(item) && listed.insert(item.clone()))
        {
            writeln!(std::io::stdout(), "{item}")?;
        }
    }
    Ok(())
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
