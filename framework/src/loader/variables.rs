//! Puts variables' values in the place of `"$name"`.

use std::collections::BTreeMap;

use crate::data::{Data, Kind};
use crate::error::{Error, Faults};

/// A variable that is the empty string leaves its key unset, and `"$$"` starts a plain `$`.
pub(super) fn substitute(data: &mut Data, variables: &BTreeMap<&str, &Data>, faults: &mut Faults) {
    match &mut data.kind {
        Kind::Table(entries) => {
            entries.iter_mut().for_each(|entry| substitute(&mut entry.value, variables, faults));
            entries.retain(|entry| !entry.value.is_nothing());
        }
        Kind::List(items) => items.iter_mut().for_each(|item| substitute(item, variables, faults)),
        Kind::Text(text) if text.starts_with("$$") => *text = text[1..].into(),
        Kind::Text(text) => {
            let is_name = |name: &&str| {
                name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
            };
            let Some(name) = text.strip_prefix('$').filter(is_name) else { return };
            match variables.get(name).copied() {
                Some(Data { kind: Kind::Text(value), .. }) if value.is_empty() => data.kind = Kind::Nothing,
                // The value keeps its own origin, so a path stays relative to where it was written.
                Some(value) => *data = value.clone(),
                None => {
                    let known = variables.keys().copied().take(if faults.wants_help() { usize::MAX } else { 0 });
                    faults.add(Error::unknown("variable", name, known).at(&data.origin));
                }
            }
        }
        _ => {}
    }
}
