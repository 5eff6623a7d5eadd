//! Placement and parents.
//!
//! The `geometry` system gives an object its first [`Position`], [`Orientation`] and [`Scale`], keeps
//! children with their parents, and carries out [`Teleport`]s. It runs after everything that moves
//! objects, so a child is never a clock behind.

mod family;
mod pose;
mod saved;

use std::collections::BTreeMap;

use purlin::Children;
use purlin::Memento;
use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, EulerRot, Quat, Vec3};
use purlin_interfaces::{LocalOrientation, LocalPosition, LocalScale, Orientation, Parent, Position, Scale, Teleport};

use family::{Family, NodeKey};
use pose::{Local, Placed, Pose, Space};

/// With more than one child in this many to place, looking at all of them costs less than listing those.
const DENSE: usize = 8;
/// With up to this many parents, looking each up costs less than looking at all that has moved.
const FEW_PARENTS: usize = 64;

/// An object's `geometry` table. With a parent, all of it is relative to the parent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    position: DVec3,
    /// Degrees about X, Y and Z, applied in the order Z, X, Y.
    rotation: Option<Vec3>,
    orientation: Option<Quat>,
    scale: Vec3,
    parent: Option<ObjectId>,
    #[serde(skip)]
    kin: Kin,
}

/// An object's place in the [`Family`], kept with it so that placing it needs no look-up.
#[derive(Clone, Debug, Default)]
struct Kin {
    parent: NodeKey,
    own: NodeKey,
    /// Whether it is to be placed in this update, even if its parent has not moved.
    has_moved: bool,
}

impl Default for Placement {
    fn default() -> Self {
        Self {
            position: DVec3::ZERO,
            rotation: None,
            orientation: None,
            scale: Vec3::ONE,
            parent: None,
            kin: Kin::default(),
        }
    }
}

/// The `geometry` system.
#[derive(Default)]
pub struct Geometry {
    family: Family,
    /// Children to place anew in this update, and objects that jumped in it.
    moved: Vec<ObjectId>,
    jumps: BTreeMap<ObjectId, Pose>,
    /// Parents whose poses are to be read again, since it may not hear of a change to them: they may not have
    /// existed yet, or its own posts may have been in flight.
    unconfirmed: Vec<ObjectId>,
    /// Each parent that a child has left in this update, with that child.
    left: Vec<(ObjectId, ObjectId)>,
}

impl System for Geometry {
    const NAME: &str = "geometry";
    const PARENT_SETTING: Option<&str> = Some("parent");
    type Object = Placement;
    const CLONE_OBJECT: Option<fn(&Placement) -> Placement> = Some(Clone::clone);

    fn start(setup: &mut Setup) -> Result<Self> {
        fn keeps<T: Value>(setup: &mut Setup) {
            setup.posts::<T>().observes::<T>().after_posters::<T>();
        }
        keeps::<Position>(setup);
        keeps::<Orientation>(setup);
        keeps::<Scale>(setup);
        keeps::<LocalPosition>(setup);
        keeps::<LocalOrientation>(setup);
        keeps::<LocalScale>(setup);
        keeps::<Parent>(setup);
        setup.posts::<Children>();
        // It posts only on children and on what is teleported, where it must have the last word.
        setup.receives_all::<Teleport>().after_senders::<Teleport>().after("physics").priority(100);
        Ok(Self::default())
    }

    fn first_values(placement: &Placement, values: &mut FirstValues) -> Result<()> {
        let orientation = match (placement.rotation, placement.orientation) {
            (Some(_), Some(_)) => {
                return Err(Error::new("it has both `rotation` and `orientation`").help("give one of them"));
            }
            (Some(degrees), None) => {
                Quat::from_euler(EulerRot::YXZ, degrees.y.to_radians(), degrees.x.to_radians(), degrees.z.to_radians())
            }
            (None, given) => {
                let given = Orientation(given.unwrap_or_default());
                given.validate().map_err(|why| {
                    Error::new(format!("bad `orientation`: {why}")).help("give degrees as `rotation`")
                })?;
                given.0.normalize()
            }
        };
        let own = Pose { position: placement.position, orientation, scale: placement.scale };
        if let Some(parent) = placement.parent {
            values.set(Parent(parent)).set(LocalPosition(own.position));
            values.set(LocalOrientation(own.orientation)).set(LocalScale(own.scale));
        }
        let world = match values.of_parent::<Position>() {
            Some(position) => {
                let parent = Pose::of((Some(&position), values.of_parent().as_ref(), values.of_parent().as_ref()));
                Space::of(parent).place(own)
            }
            None if placement.parent.is_some() => return Ok(()),
            None if values.of_parent::<Parent>().is_some() => {
                return Err(Error::new("it is not attached, and its family has no place in the world to start from")
                    .help("give the root of the family no `parent`"));
            }
            None => own,
        };
        values.set(Position(world.position)).set(Orientation(world.orientation)).set(Scale(world.scale));
        Ok(())
    }

    fn added(&mut self, id: ObjectId, placement: &mut Placement, task: &mut Task<Self>) -> Result<()> {
        if let Some(&Parent(parent)) = task.get(id) {
            self.adopt(id, Some(parent), task)?;
        }
        placement.kin = self.kin(id);
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, _: Placement, task: &mut Task<Self>) -> Result<()> {
        self.family.set_parent(id, None, |id, is_child| Pose::read(id, is_child, task)).map(drop)
    }

    /// Another parent comes as a first value, which cannot say that there is none.
    fn amended(&mut self, id: ObjectId, old: Placement, new: &mut Placement, task: &mut Task<Self>) -> Result<()> {
        if old.parent.is_some() && new.parent.is_none() {
            task.clear::<Parent>(id);
            self.adopt(id, None, task)?;
        }
        new.kin = self.kin(id);
        Ok(())
    }

    /// A child goes with its parent.
    fn link_lost(&mut self, id: ObjectId, subject: ObjectId, task: &mut Task<Self>) -> Result<()> {
        if self.family.parent(id) == Some(subject) {
            task.remove(id);
            let key = self.family.key(subject);
            if self.family.is_root(key) {
                self.family.set_pose(key, Pose::read(subject, false, task));
            }
        }
        Ok(())
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.place_children(task);
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        for id in self.unconfirmed.drain(..) {
            self.family.set_pose(self.family.key(id), Pose::read(id, self.family.parent(id).is_some(), task));
        }
        let adoptions = task
            .changed::<Parent>()
            .map(|(id, parent)| (id, Some(parent.0)))
            .chain(task.cleared::<Parent>().map(|id| (id, None)));
        for (id, parent) in adoptions {
            if task.object(id).is_some()
                && let Err(error) = self.adopt(id, parent, task)
            {
                task.warn(error.context(task.describe(id)));
            }
        }
        self.release_children(task);
        if !self.family.parents().is_empty() {
            self.follow_changes(task);
        }
        for (id, teleport) in task.events::<Teleport>() {
            self.teleport(id, teleport, task);
        }
        self.place_children(task);
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        saved::write(self.family.parents(), &self.moved)
    }

    fn restore(&mut self, saved: &Saved, task: &mut Task<Self>) -> Result<()> {
        let (parents, moved) = saved::read(saved)?;
        *self = Self::default();
        for (id, parent) in parents {
            self.family.set_parent(id, Some(parent), |id, is_child| Pose::read(id, is_child, task))?;
        }
        for &id in self.family.parents().keys() {
            self.refresh_kin(id, task);
        }
        (self.moved, self.unconfirmed) = (moved, self.family.keys().keys().copied().collect());
        Ok(())
    }

    fn memento(&mut self) -> Option<Memento> {
        Some(Memento::new((self.family.clone(), self.moved.clone(), self.unconfirmed.clone()), self.family.bytes()))
    }

    fn rewind(&mut self, memento: &Memento, _: &mut Task<Self>) -> Result<()> {
        let (family, moved, unconfirmed) = memento.get::<(Family, Vec<ObjectId>, Vec<ObjectId>)>()?.clone();
        *self = Self { family, moved, unconfirmed, ..Self::default() };
        Ok(())
    }
}

impl Geometry {
    fn kin(&self, id: ObjectId) -> Kin {
        let parent = self.family.parent(id).map(|parent| self.family.key(parent)).unwrap_or_default();
        Kin { parent, own: self.family.key(id), has_moved: false }
    }

    fn refresh_kin(&self, id: ObjectId, task: &mut Task<Self>) {
        if let Some(placement) = task.object_mut(id) {
            placement.kin = self.kin(id);
        }
    }

    fn adopt(&mut self, id: ObjectId, parent: Option<ObjectId>, task: &mut Task<Self>) -> Result<()> {
        if self.family.parent(id) != parent {
            if let Some(chain) = parent.and_then(|parent| self.family.loop_through(id, parent)) {
                let names: Vec<String> = chain.into_iter().map(|id| task.describe(id)).collect();
                return Err(Error::new(format!("it would be its own ancestor: {}", names.join(" → ")))
                    .help("check the chain of `parent` settings"));
            }
            if let Some(old) = self.family.set_parent(id, parent, |id, is_child| Pose::read(id, is_child, task))? {
                task.unlink(id, old);
                self.left.push((old, id));
            }
            self.refresh_kin(id, task);
            if let Some(parent) = parent {
                task.link(id, parent);
                self.refresh_kin(parent, task);
                self.moved.push(id);
                self.unconfirmed.push(parent);
            }
        }
        Ok(())
    }

    /// A child that is taken from the parent that it was made with is no longer removed with that one.
    fn release_children(&mut self, task: &mut Task<Self>) {
        self.left.sort_unstable();
        for left in self.left.chunk_by(|a, b| a.0 == b.0) {
            let has_left = |child: &ObjectId| left.binary_search(&(left[0].0, *child)).is_ok();
            if let Some(Children(children)) = task.get(left[0].0).filter(|it: &&Children| it.0.values().any(has_left)) {
                task.post(
                    left[0].0,
                    Children(children.clone().into_iter().filter(|(_, child)| !has_left(child)).collect()),
                );
            }
        }
        self.left.clear();
    }

    /// Notes the children that have moved in their parents' spaces, and the parents that have moved in the world.
    fn follow_changes(&mut self, task: &mut Task<Self>) {
        let Self { family, moved, .. } = self;
        let children = task.each::<Local>().changed::<LocalPosition>().changed::<LocalOrientation>();
        children.changed::<LocalScale>().for_each(|placement, local, item| {
            if placement.kin.parent != NodeKey::default() {
                family.set_pose(placement.kin.own, Some(Pose::of_local(local)));
                moved.push(item.id());
            }
        });
        let mut parents = task.all::<Placed>().changed::<Position>().changed::<Orientation>().changed::<Scale>();
        if family.keys().len() <= FEW_PARENTS {
            parents = parents.among(family.keys().keys().copied());
        }
        parents.for_each(|placed, item| {
            let key = family.key(item.id());
            if family.is_root(key) {
                family.set_pose(key, Some(Pose::of(placed)));
            }
            family.mark_moved(key);
        });
    }

    fn teleport(&mut self, id: ObjectId, teleport: &Teleport, task: &mut Task<Self>) {
        let is_child = self.family.parent(id).is_some();
        let before = self.jumps.get(&id).copied().or_else(|| Pose::read(id, is_child, task)).unwrap_or(Pose::IDENTITY);
        let pose = Pose {
            position: teleport.position,
            orientation: teleport.orientation.unwrap_or(before.orientation),
            ..before
        };
        if let Err(why) = Position(pose.position).validate().and(Orientation(pose.orientation).validate()) {
            return task.warn(format!("a teleport of {} was refused: {why}", task.describe(id)));
        }
        if is_child {
            task.post(id, LocalPosition(pose.position));
            task.post(id, LocalOrientation(pose.orientation));
        } else {
            task.post(id, Position(pose.position));
            task.post(id, Orientation(pose.orientation));
        }
        let key = self.family.key(id);
        self.family.set_pose(key, task.exists(id).then_some(pose));
        self.family.mark_moved(key);
        self.jumps.insert(id, pose);
    }

    /// Places each child that has moved, or is under something that has. A pose is always worked out from
    /// the root down, so it does not depend on which of its ancestors changed.
    fn place_children(&mut self, task: &mut Task<Self>) {
        let Self { family, moved, jumps, .. } = self;
        for &id in &*moved {
            if let Some(Placement { kin, .. }) = task.object_mut(id).filter(|it| it.kin.parent != NodeKey::default()) {
                kin.has_moved = true;
                family.mark_moved(kin.own);
            }
        }
        let count = family.propagate(task.tasks()) + moved.len();
        if count > 0 {
            let mut children = task.each::<Local>().with::<Parent>();
            if count * DENSE < family.parents().len() {
                family.each_carried(|id| moved.push(id));
                children = children.among(moved.iter().copied());
            }
            // Inlined, a pose goes from registers to its three columns, and not by way of the stack.
            children.par_update(
                #[inline(always)]
                |Placement { kin, .. }, local| {
                    let is_due = std::mem::take(&mut kin.has_moved) || family.has_moved(kin.parent);
                    let pose = match is_due.then(|| family.space(kin.own)) {
                        Some(Some(own)) => own.pose,
                        Some(None) if let Some(pose) = family.place(kin.parent, Pose::of_local(local)) => pose,
                        _ => return (None, None, None),
                    };
                    (Some(Position(pose.position)), Some(Orientation(pose.orientation)), Some(Scale(pose.scale)))
                },
            );
        }
        // The loop read local poses, and a task does not read its own posts.
        for (id, local) in std::mem::take(jumps) {
            if let Some(pose) = family.parent(id).and_then(|parent| family.place(family.key(parent), local)) {
                task.post(id, Position(pose.position));
                task.post(id, Orientation(pose.orientation));
                task.post(id, Scale(pose.scale));
            }
            task.snap(id);
            family.each_descendant(family.key(id), &mut |id| task.snap(id));
        }
        for parent in family.take_shearing() {
            let advice = "its uneven `scale` would shear a turned child, which is stretched along its own axes instead";
            task.warn_about(parent, "scale", advice);
        }
        moved.clear();
        family.end_round();
    }
}
