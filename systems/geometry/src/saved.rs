//! The system's state in a save: each child's parent, and the children that wait to be placed.

use std::collections::BTreeMap;

use purlin::IdMap;
use purlin::prelude::*;
use serde::de::IgnoredAny;

type Parents = BTreeMap<ObjectId, ObjectId>;

#[derive(Serialize, Deserialize)]
struct Family {
    #[serde(default)]
    parent_of: Parents,
    /// The older form, in which a local pose is beside each parent. Poses are read from the values.
    #[serde(default, skip_serializing)]
    parents: BTreeMap<ObjectId, (ObjectId, IgnoredAny)>,
}

pub(crate) fn write(parents: &IdMap<ObjectId>, moved: &[ObjectId]) -> Result<Saved> {
    let parent_of = parents.iter().map(|(&child, &parent)| (child, parent)).collect();
    Saved::new(&(Family { parent_of, parents: BTreeMap::new() }, moved))
}

pub(crate) fn read(saved: &Saved) -> Result<(Parents, Vec<ObjectId>)> {
    let (Family { mut parent_of, parents }, moved) = saved.read()?;
    parent_of.extend(parents.into_iter().map(|(child, (parent, _))| (child, parent)));
    Ok((parent_of, moved))
}
