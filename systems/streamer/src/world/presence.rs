//! One group of streamed objects: bringing it into the scene, and noticing what became of it.

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Quat};
use purlin_interfaces::{AngularVelocity, Orientation, Position, Wheels};
use serde_json::Value as Json;
use xxhash_rust::xxh3::xxh3_64;

use super::changes::{Change, Changes};
use crate::pack::Group;

/// A body that has settled by less than this, in metres and in radians, was not changed by anyone.
const SETTLING: f32 = 0.03;
/// These follow from the others, or from the run.
const DERIVED: [&str; 7] =
    ["position", "orientation", "velocity", AngularVelocity::NAME, Wheels::NAME, "grounded", "arrived"];

/// What tells whether an object has changed.
#[derive(Clone, Copy)]
struct Likeness {
    position: DVec3,
    orientation: Quat,
    rest: u64,
}

impl Likeness {
    fn is_near(&self, other: &Self) -> bool {
        self.rest == other.rest
            && self.position.distance(other.position) < SETTLING.into()
            && self.orientation.normalize().angle_between(other.orientation.normalize()) < SETTLING
    }
}

enum State {
    Away,
    /// It is created with the next clock.
    Coming,
    /// With each member as it was last written down, or `None` for one that is gone.
    Here(Vec<Option<Likeness>>),
}

pub(super) struct Presence {
    pub group: Group,
    /// Where it is now.
    pub place: DVec3,
    state: State,
}

fn describe<S>(id: ObjectId, task: &Task<S>) -> Option<(Likeness, Json)> {
    let mut values = serde_json::to_value(task.values_of(id)?).ok()?["values"].take();
    let table = values.as_object_mut()?;
    table.remove("arrived");
    let rest = table.iter().filter(|(name, _)| !DERIVED.contains(&name.as_str())).collect::<Vec<_>>();
    let likeness = Likeness {
        position: task.get::<Position>(id).map_or(DVec3::ZERO, |position| position.0),
        orientation: task.get::<Orientation>(id).map_or(Quat::IDENTITY, |orientation| orientation.0),
        rest: xxh3_64(&rmp_serde::to_vec(&rest).ok()?),
    };
    Some((likeness, values))
}

impl Presence {
    pub fn new(group: Group, changes: &Changes) -> Self {
        let change = group.members.first().and_then(|(key, _)| changes.get(key));
        Self { place: change.map_or(group.place, |change| change.place), group, state: State::Away }
    }

    pub fn is_away(&self) -> bool {
        matches!(self.state, State::Away)
    }

    pub fn is_coming(&self) -> bool {
        matches!(self.state, State::Coming)
    }

    pub fn follow<S>(&mut self, task: &Task<S>) {
        if let (State::Here(_), Some((key, _))) = (&self.state, self.group.members.first()) {
            self.place = task.get::<Position>(ObjectId::named(key)).map_or(self.place, |position| position.0);
        }
    }

    /// A member that is there already, as after a save was loaded, is taken as it is.
    pub fn bring<S>(&mut self, changes: &Changes, task: &mut Task<S>) -> Result<()> {
        self.state = State::Coming;
        for (key, definition) in &self.group.members {
            let change = changes.get(key);
            if task.exists(ObjectId::named(key)) || change.as_ref().is_some_and(|change| change.values.is_none()) {
                continue;
            }
            let mut definition: ObjectDef = rmp_serde::from_slice(definition)?;
            if let Some(values) = change.as_ref().and_then(|change| change.values.as_ref()) {
                definition = definition.set("values", rmp_serde::from_slice::<Json>(values)?);
            }
            task.create_as(key, definition);
        }
        Ok(())
    }

    /// Writes down each member that has changed since last time. A clock has run since it was brought.
    pub fn inspect<S>(&mut self, changes: &mut Changes, task: &Task<S>) {
        self.follow(task);
        let members = self.group.members.iter().map(|(key, _)| (key, describe(ObjectId::named(key), task)));
        match &mut self.state {
            State::Away => {}
            State::Coming => self.state = State::Here(members.map(|(_, now)| now.map(|now| now.0)).collect()),
            State::Here(known) => {
                for ((key, now), known) in members.zip(known) {
                    if known.is_some_and(|known| now.as_ref().is_none_or(|now| !now.0.is_near(&known))) {
                        *known = now.as_ref().map(|now| now.0);
                        let values = now.map(|now| rmp_serde::to_vec(&now.1).unwrap_or_default().into());
                        changes.set(key, Change { home: self.group.place, place: self.place, values });
                    }
                }
            }
        }
    }

    pub fn dismiss<S>(&mut self, changes: &mut Changes, task: &mut Task<S>) {
        self.inspect(changes, task);
        self.group.members.iter().for_each(|(key, _)| task.remove(ObjectId::named(key)));
        self.state = State::Away;
    }
}
