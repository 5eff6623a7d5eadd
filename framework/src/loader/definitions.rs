//! Finds the table that a scene's object was made from, so that a warning can point to its line.

use std::sync::{Arc, OnceLock};

use super::Document;
use crate::data::Data;
use crate::system::DefinitionOf;
use crate::{IdMap, ObjectId, random};

/// The id of a scene's object that has no name. They are numbered from 1, through all its files.
pub(super) fn unnamed_id(number: u64) -> ObjectId {
    ObjectId::derived(random::key_of("unnamed"), number)
}

/// Each object's place among the document's tables.
fn index(document: &Document) -> IdMap<usize> {
    let (mut places, mut unnamed) = (IdMap::default(), 0);
    for (at, object) in document.objects.iter().enumerate() {
        let count = object.get("count").and_then(|count| count.read_plain::<u64>(&"").ok());
        for number in 0..count.unwrap_or(1) {
            let id = match (object.get("name").and_then(Data::as_text), count) {
                (Some(name), None) => ObjectId::named(name),
                (Some(name), Some(_)) => ObjectId::named(&format!("{name}-{number}")),
                (None, _) => {
                    unnamed += 1;
                    unnamed_id(unnamed)
                }
            };
            places.insert(id, at);
        }
    }
    places
}

/// Most runs warn of no object, so the index is made when the first is asked for.
pub(super) fn definitions_in(document: Arc<Document>) -> DefinitionOf {
    let places = OnceLock::new();
    Arc::new(move |id| Some(document.objects[*places.get_or_init(|| index(&document)).get(&id)?].clone()))
}
