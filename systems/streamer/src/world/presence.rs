//! One group of streamed objects: where it is, bringing it into the scene, and writing down what became of it.

use purlin::prelude::*;
use purlin::{Stock, Stowed};
use purlin_interfaces::glam::{DVec3, Vec3Swizzles};
use purlin_interfaces::{
    AngularVelocity, Arrived, Grounded, Orientation, Parent, Pose, Position, Scale, Velocity, Wheels,
};
use serde_bytes::ByteBuf;
use serde_json::Value as Json;

use super::table::{Change, Fate, Source, Table};
use crate::pack::{Group, Placement};

/// A body has only settled if it has sunk or risen by less than this, in metres, and has slid and
/// turned by less than the second, in metres and radians.
const SETTLING: [f32; 2] = [0.03, 0.002];
/// The speed of a fall from that height.
const SETTLING_SPEED: f32 = 0.8;
/// The size that an object made at run time is taken to have.
const MADE_RADIUS: f32 = 1.0;

pub(super) struct Member {
    pub id: ObjectId,
    /// In MessagePack. One that was made at run time has none.
    definition: ByteBuf,
    pub is_here: bool,
    is_removed: bool,
    /// Where it is, or where it was left.
    spot: Option<DVec3>,
}

pub(super) struct Presence {
    pub source: Source,
    /// The resource that it was read from.
    pub resource: Option<u32>,
    pub members: Vec<Member>,
    pub radius: f32,
    pub can_fall: bool,
    pub party: Option<ObjectId>,
    /// The steps for which it has been due to leave, and not settled.
    pub overdue: u8,
}

impl Member {
    fn definition(&self) -> Result<ObjectDef> {
        Ok(if self.definition.is_empty() { ObjectDef::new() } else { rmp_serde::from_slice(&self.definition)? })
    }

    /// Version 1 kept values as a scene file has them. Each takes the place of the baked one, if it reads.
    fn described<S>(&self, values: &[u8], stock: &Stock, task: &Task<S>) -> Result<ObjectDef> {
        let mut definition: Json = rmp_serde::from_slice(&self.definition)?;
        let warn = |error: Error| task.warn(error.context("a stored value is left as it was baked"));
        let values = rmp_serde::from_slice(values).map_err(|error| warn(error.into()));
        for (name, value) in values.unwrap_or_else(|()| serde_json::Map::new()) {
            let mut changed = definition.clone();
            changed["values"][name] = value;
            match stock.check(ObjectDef::deserialize(&changed)?, task) {
                Ok(()) => definition = changed,
                Err(error) => warn(error),
            }
        }
        Ok(ObjectDef::deserialize(&definition)?)
    }

    /// Whether nobody has done anything to it, though it may have come to rest or be carried by its parent.
    fn is_as_baked<S>(&self, stowed: &Stowed, task: &Task<S>) -> bool {
        #[derive(Deserialize)]
        struct Placed {
            geometry: Placement,
        }
        let mut rest = stowed.clone();
        if task.get::<Parent>(self.id).is_some() {
            [Position::NAME, Orientation::NAME, Scale::NAME].into_iter().for_each(|name| rest.forget(name));
        }
        [Grounded::NAME, Wheels::NAME].into_iter().for_each(|name| rest.forget(name));
        if rest.is_unchanged() {
            return true;
        }
        let motion = [Position::NAME, Orientation::NAME, Velocity::NAME, AngularVelocity::NAME];
        motion.into_iter().for_each(|name| rest.forget(name));
        let has_settled = || {
            let baked = rmp_serde::from_slice::<Placed>(&self.definition).ok()?.geometry;
            let (moved, turn) = (task.get::<Position>(self.id)?.0 - baked.position, task.get::<Orientation>(self.id)?);
            let velocity = task.get::<Velocity>(self.id)?.0;
            let spin = task.get::<AngularVelocity>(self.id).map_or(0.0, |spin| spin.0.length());
            let turned = 2.0 * (turn.0 * baked.turn().inverse()).xyz().length();
            let aside = (moved.xz().length() as f32).max(turned).max(velocity.xz().length().max(spin) / 10.0);
            Some(
                moved.y.abs() < SETTLING[0].into()
                    && aside < SETTLING[1]
                    && (-SETTLING_SPEED..0.1).contains(&velocity.y),
            )
        };
        rest.is_unchanged() && has_settled() == Some(true)
    }
}

impl Presence {
    /// `has_place` is false for the objects that are always there.
    pub fn baked(group: Group, resource: u32, has_place: bool, table: &mut Table) -> Self {
        let member = |(key, definition): (String, _)| Member {
            id: ObjectId::named(&key),
            definition,
            is_here: false,
            is_removed: false,
            spot: None,
        };
        let mut presence = Self {
            source: Source::Baked(group.place),
            resource: Some(resource),
            members: group.members.into_iter().map(member).collect(),
            radius: if has_place { group.radius } else { f32::INFINITY },
            can_fall: group.can_fall,
            party: None,
            overdue: 0,
        };
        // A new bake may have moved it. What the player had left where it was goes along.
        for member in &presence.members {
            if let Some(change @ &Change { source: Source::Baked(home), .. }) = table.get(member.id)
                && home != group.place
            {
                let shift = if change.differs_in(Position::NAME) { DVec3::ZERO } else { group.place - home };
                let moved =
                    Change { source: presence.source, place: change.place.map(|it| it + shift), ..change.clone() };
                table.set(member.id, Some(moved));
            }
        }
        presence.look_up(table);
        presence
    }

    /// One object that was made at run time.
    pub fn made(id: ObjectId, can_fall: bool, keeps_id: bool, table: &Table) -> Self {
        let mut presence = Self {
            source: Source::Made { can_fall, keeps_id },
            resource: None,
            members: vec![Member { id, definition: ByteBuf::new(), is_here: false, is_removed: false, spot: None }],
            radius: MADE_RADIUS,
            can_fall,
            party: None,
            overdue: 0,
        };
        presence.look_up(table);
        presence
    }

    /// Takes the places of its members from the table.
    fn look_up(&mut self, table: &Table) {
        let home = if let Source::Baked(home) = self.source { Some(home) } else { None };
        let changes = || self.members.iter().filter_map(|member| table.get(member.id));
        let (usual, party) = (changes().find_map(|it| it.place).or(home), changes().find_map(|it| it.party));
        for member in &mut self.members {
            let change = table.get(member.id);
            member.is_removed = change.map_or(home.is_none(), |change| change.fate == Fate::Removed);
            member.spot = change.map_or(usual, |change| change.place);
        }
        self.party = party;
    }

    pub fn is_here(&self) -> bool {
        self.members.iter().any(|member| member.is_here)
    }

    /// Whether any of it belongs in the scene and is not there.
    pub fn is_lacking(&self) -> bool {
        self.members.iter().any(|member| !member.is_here && !member.is_removed)
    }

    pub fn here(&self) -> impl Iterator<Item = ObjectId> {
        self.members.iter().filter(|member| member.is_here).map(|member| member.id)
    }

    pub fn spots(&self) -> impl Iterator<Item = DVec3> {
        self.members.iter().filter(|member| member.is_here || !member.is_removed).filter_map(|member| member.spot)
    }

    /// From the nearest of the places to its nearest member. What has no place is near everything.
    pub fn distance(&self, places: &[DVec3]) -> f32 {
        let each = self.spots().flat_map(|spot| places.iter().map(move |place| place.distance(spot) as f32));
        each.reduce(f32::min).map_or(0.0, |distance| (distance - self.radius).max(0.0))
    }

    pub fn height(&self) -> f64 {
        self.spots().map(|spot| spot.y).fold(f64::MAX, f64::min)
    }

    /// Whether it may fall if `lower` is not there. Fixed things within `margin` count as its ground.
    pub fn may_rest_on(&self, lower: &Self, margin: f32) -> bool {
        let touches = |own: DVec3, other: DVec3| match own.distance(other) as f32 - lower.radius {
            gap if lower.can_fall => gap <= self.radius && own.y - other.y > f64::from(0.2 * self.radius),
            gap => gap <= margin,
        };
        self.can_fall && self.spots().any(|own| lower.spots().any(|other| touches(own, other)))
    }

    /// Notes where its members in the scene are, and which of them have been removed.
    pub fn follow<S>(&mut self, table: &mut Table, task: &Task<S>) {
        for member in self.members.iter_mut().filter(|member| member.is_here) {
            match task.get::<Position>(member.id) {
                Some(position) => member.spot = Some(position.0),
                None if task.exists(member.id) => member.spot = None,
                None => {
                    (member.is_here, member.is_removed) = (false, true);
                    let removed = Change { source: self.source, place: None, party: None, fate: Fate::Removed };
                    let is_needless = matches!(self.source, Source::Made { keeps_id: true, .. });
                    table.set(member.id, (!is_needless).then_some(removed));
                }
            }
        }
    }

    /// Creates the members that are lacking. One that is there already is taken as it is.
    pub fn bring<S>(&mut self, table: &Table, stock: &Stock, task: &mut Task<S>) -> Result<()> {
        for member in self.members.iter_mut().filter(|member| !member.is_here && !member.is_removed) {
            member.is_here = true;
            if task.exists(member.id) {
                continue;
            }
            let (definition, stowed) = match table.get(member.id).map(|change| &change.fate) {
                Some(Fate::Stowed(stowed)) => (member.definition()?, Some(stowed)),
                Some(Fate::Described(values)) => (member.described(values, stock, task)?, None),
                _ => (member.definition()?, None),
            };
            task.bring_back(member.id, definition, stowed);
        }
        Ok(())
    }

    /// Writes down all of its members that are here, or none if nothing has happened to any.
    /// What `is_carried` by something that is not streamed has no place of its own to be found at.
    pub fn write_down<S: System>(
        &mut self,
        (party, is_carried): (Option<ObjectId>, bool),
        table: &mut Table,
        stock: &Stock,
        task: &Task<S>,
    ) -> Result<()> {
        let mut is_changed = party.is_some() || self.resource.is_none();
        let mut changes = Vec::new();
        for member in &self.members {
            let earlier = table.get(member.id).and_then(|change| match &change.fate {
                Fate::Stowed(stowed) => Some(stowed),
                _ => None,
            });
            let Some(mut stowed) = stock.stow(member.id, member.definition()?, earlier, task)? else {
                is_changed = true;
                continue;
            };
            // These are made anew for whatever is in the scene.
            [Arrived::NAME, Pose::NAME].into_iter().for_each(|name| stowed.forget(name));
            is_changed = is_changed || !member.is_as_baked(&stowed, task);
            let place = member.spot.filter(|_| !is_carried);
            let change = Change { source: self.source, place, party, fate: Fate::Stowed(stowed) };
            changes.push((member.id, change));
        }
        changes.into_iter().for_each(|(id, change)| table.set(id, is_changed.then_some(change)));
        Ok(())
    }

    /// Removes it from the scene, once it has been written down.
    pub fn dismiss<S>(&mut self, table: &Table, task: &mut Task<S>) {
        self.here().for_each(|id| task.remove(id));
        self.members.iter_mut().for_each(|member| member.is_here = false);
        self.overdue = 0;
        self.look_up(table);
    }

    /// A measure of what writing it down costs.
    pub fn bytes(&self) -> usize {
        self.members.iter().map(|member| member.definition.len()).sum()
    }
}
