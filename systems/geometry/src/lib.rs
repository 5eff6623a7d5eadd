//! Placement and parents.
//!
//! The `geometry` system gives an object its first [`Position`], [`Orientation`] and [`Scale`], keeps
//! children with their parents, and carries out [`Teleport`]s. It runs after everything that moves
//! objects, so a child is never a clock behind.

mod family;
mod pose;

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, EulerRot, Quat, Vec3};
use purlin_interfaces::{LocalOrientation, LocalPosition, LocalScale, Orientation, Parent, Position, Scale, Teleport};

use family::Family;
use pose::{Placed, Pose};

/// An object's `geometry` table. With a parent, all of it is relative to the parent.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    position: DVec3,
    /// Degrees about X, Y and Z, applied in the order Z, X, Y.
    rotation: Option<Vec3>,
    orientation: Option<Quat>,
    scale: Vec3,
    parent: Option<ObjectId>,
}

impl Default for Placement {
    fn default() -> Self {
        Self { position: DVec3::ZERO, rotation: None, orientation: None, scale: Vec3::ONE, parent: None }
    }
}

/// The `geometry` system.
#[derive(Default)]
pub struct Geometry {
    family: Family,
    /// Children to place anew in this update, and objects that jumped in it.
    moved: Vec<ObjectId>,
    jumps: Vec<(ObjectId, Pose)>,
}

impl System for Geometry {
    const NAME: &str = "geometry";
    type Object = Placement;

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
        match placement.parent {
            Some(parent) => values
                .set(Parent(parent))
                .set(LocalPosition(placement.position))
                .set(LocalOrientation(orientation))
                .set(LocalScale(placement.scale)),
            None => values.set(Position(placement.position)).set(Orientation(orientation)).set(Scale(placement.scale)),
        };
        Ok(())
    }

    fn added(&mut self, id: ObjectId, _: &mut Placement, task: &mut Task<Self>) -> Result<()> {
        let parent = task.get::<Parent>(id).map(|parent| parent.0);
        self.adopt(id, parent, task)
    }

    fn removed(&mut self, id: ObjectId, _: Placement, _: &mut Task<Self>) -> Result<()> {
        self.family.set_parent(id, None).map(drop)
    }

    /// A child goes with its parent.
    fn link_lost(&mut self, id: ObjectId, subject: ObjectId, task: &mut Task<Self>) -> Result<()> {
        if self.family.parent(id) == Some(subject) {
            task.remove(id);
        }
        Ok(())
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.place_children(task);
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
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
        let changed =
            task.each::<()>().changed::<LocalPosition>().changed::<LocalOrientation>().changed::<LocalScale>();
        changed.for_each(|_, (), item| {
            self.family.set_local(item.id(), Pose::local(item.id(), item));
            self.moved.push(item.id());
        });
        for (id, teleport) in task.events::<Teleport>() {
            self.teleport(id, teleport, task);
        }
        if !self.family.is_empty() {
            self.follow_parents(task);
        }
        self.place_children(task);
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(&(&self.family, &self.moved))
    }

    fn restore(&mut self, saved: &Saved, _: &mut Task<Self>) -> Result<()> {
        (self.family, self.moved) = saved.read()?;
        Ok(())
    }
}

impl Geometry {
    fn adopt(&mut self, id: ObjectId, parent: Option<ObjectId>, task: &mut Task<Self>) -> Result<()> {
        if self.family.parent(id) != parent {
            if let Some(old) = self.family.set_parent(id, parent)? {
                task.unlink(id, old);
            }
            if let Some(parent) = parent {
                task.link(id, parent);
                self.family.set_local(id, Pose::local(id, task));
                self.moved.push(id);
            }
        }
        Ok(())
    }

    fn teleport(&mut self, id: ObjectId, teleport: &Teleport, task: &mut Task<Self>) {
        let is_child = self.family.parent(id).is_some();
        let before = self.own_pose(id, task);
        let pose = Pose {
            position: teleport.position,
            orientation: teleport.orientation.unwrap_or(before.orientation),
            ..before
        };
        if let Err(why) = Position(pose.position).validate().and(Orientation(pose.orientation).validate()) {
            return task.warn(format!("a teleport of {} was refused: {why}", task.describe(id)));
        }
        if is_child {
            self.family.set_local(id, pose);
            task.post(id, LocalPosition(pose.position));
            task.post(id, LocalOrientation(pose.orientation));
        } else {
            task.post(id, Position(pose.position));
            task.post(id, Orientation(pose.orientation));
        }
        match self.jumps.binary_search_by_key(&id, |jump| jump.0) {
            Ok(at) => self.jumps[at].1 = pose,
            Err(at) => self.jumps.insert(at, (id, pose)),
        }
    }

    /// The usual case, a root that has moved, is placed straight from the values at hand.
    fn follow_parents(&mut self, task: &mut Task<Self>) {
        let mut moved = std::mem::take(&mut self.moved);
        let family = &self.family;
        let parents = task.all::<Placed>().changed::<Position>().changed::<Orientation>().changed::<Scale>();
        parents.for_each(|placed, item| match family.parent(item.id()) {
            None if self.jumps.is_empty() => {
                family.children(item.id()).for_each(|child| self.place(child, Pose::of(placed), item));
            }
            _ => moved.extend(family.children(item.id())),
        });
        for &(id, _) in &self.jumps {
            moved.extend(family.children(id).chain([id]));
        }
        self.moved = moved;
    }

    /// A child that is in `moved` along with an ancestor is placed twice, alike.
    fn place_children(&mut self, task: &mut Task<Self>) {
        for &id in &self.moved {
            if let Some(parent) = self.family.parent(id).and_then(|parent| self.world_pose(parent, task)) {
                self.place(id, parent, task);
            }
        }
        self.moved.clear();
        self.jumps.drain(..).for_each(|(id, _)| task.snap(id));
    }

    /// Places a child and all under it.
    fn place<S>(&self, id: ObjectId, parent: Pose, task: &mut Task<S>) {
        let pose = parent.then(self.own_pose(id, task));
        task.post(id, Position(pose.position));
        task.post(id, Orientation(pose.orientation));
        task.post(id, Scale(pose.scale));
        let mut lineage = std::iter::successors(Some(id), |&id| self.family.parent(id));
        if !self.jumps.is_empty() && lineage.any(|id| self.jump(id).is_some()) {
            task.snap(id);
        }
        self.family.children(id).for_each(|child| self.place(child, pose, task));
    }

    fn jump(&self, id: ObjectId) -> Option<Pose> {
        self.jumps.binary_search_by_key(&id, |jump| jump.0).ok().map(|at| self.jumps[at].1)
    }

    /// In its parent's space, or else the world's.
    fn own_pose<S>(&self, id: ObjectId, task: &Task<S>) -> Pose {
        self.family.local(id).or_else(|| self.jump(id)).unwrap_or_else(|| Pose::world(id, task))
    }

    /// Always from the root down, so that the result does not depend on which of them changed. It is
    /// `None` if the root is gone: the rest are about to go too, and stay where they were until then.
    fn world_pose(&self, id: ObjectId, task: &Task<Self>) -> Option<Pose> {
        match self.family.parent(id) {
            Some(parent) => Some(self.world_pose(parent, task)?.then(self.own_pose(id, task))),
            None => task.exists(id).then(|| self.own_pose(id, task)),
        }
    }
}
