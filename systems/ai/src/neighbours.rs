//! The `neighbours` system.
//!
//! Most of a scene stands still, so there are two trees. The large one is built seldom. What has moved, come or gone
//! since is passed over there, and is in a small one that is built anew. No answer depends on which tree holds what.

use std::collections::BinaryHeap;
use std::sync::Arc;

use purlin::Memento;
use purlin::prelude::*;
use purlin::{IdMap, Lifecycle};
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Buffers, Neighbour, Neighbours, Position};

use crate::kd_tree::{KdTree, Point};

/// The large tree is built anew when more than one of this many of its points is out of date.
const STALE_SHARE: usize = 8;

#[derive(Default)]
struct Snapshot {
    settled: Arc<KdTree<ObjectId>>,
    /// What is not where `settled` has it, with where it is now.
    moved: IdMap<Option<DVec3>>,
    recent: KdTree<ObjectId>,
}

impl Neighbours for Snapshot {
    fn nearest(&self, to: DVec3, count: usize, radius: f64, is_wanted: &dyn Fn(ObjectId) -> bool) -> Vec<Neighbour> {
        if count == 0 || radius.is_nan() || radius < 0.0 {
            return Vec::new();
        }
        // The bits of a number that is not negative are in its order. The farthest is on top.
        let mut best = BinaryHeap::<(u64, ObjectId, [u64; 3])>::new();
        let mut keep = |point: &Point<ObjectId>, squared: f64, is_current: bool| {
            if is_current && is_wanted(point.item) {
                best.push((squared.to_bits(), point.item, point.position.to_array().map(f64::to_bits)));
                if best.len() > count {
                    best.pop();
                }
            }
            best.peek().filter(|_| best.len() == count).map_or(radius * radius, |farthest| f64::from_bits(farthest.0))
        };
        let bound = self.recent.search(to, radius * radius, &mut |point, squared| keep(point, squared, true));
        self.settled
            .search(to, bound, &mut |point, squared| keep(point, squared, !self.moved.contains_key(&point.item)));
        let neighbour = |(squared, object, position): (u64, _, [u64; 3])| {
            Neighbour::new(object, position.map(f64::from_bits).into(), f64::from_bits(squared).sqrt())
        };
        best.into_sorted_vec().into_iter().map(neighbour).collect()
    }
}

/// The `neighbours` system. It offers [`Neighbours`], and is loaded for any system that needs that.
#[derive(Default)]
pub struct Neighbourhood {
    published: Arc<Snapshot>,
    snapshots: Buffers<Snapshot>,
    trees: Buffers<KdTree<ObjectId>>,
    sorted: u64,
}

impl System for Neighbourhood {
    const NAME: &str = "neighbours";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.observes_all::<Position>().after_posters::<Position>().receives_all::<Lifecycle>();
        setup.offers::<dyn Neighbours>();
        Ok(Self::default())
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.start_over(task.iter::<&Position>().map(|(id, position)| (id, position.0)), task);
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let gone = task.events::<Lifecycle>().filter(|(_, event)| **event == Lifecycle::Removed).map(|(id, _)| id);
        let changed = || task.changed::<Position>().map(|(id, _)| id).chain(task.cleared::<Position>());
        let (gone, before) = (gone.collect::<Vec<_>>(), self.published.clone());
        match changed().count() + gone.len() {
            0 => {}
            count if (count + before.moved.len()) * STALE_SHARE > before.settled.points().len() => self.init(task)?,
            _ => {
                self.published = self.snapshots.fill(|Snapshot { settled, moved, recent }| {
                    *settled = before.settled.clone();
                    moved.clone_from(&before.moved);
                    let ids = changed().chain(gone).filter(|&id| id != ObjectId::SCENE);
                    moved.extend(ids.map(|id| (id, task.get::<Position>(id).map(|position| position.0))));
                    recent.fill(moved.iter().filter_map(|(&id, &position)| Some((id, position?))), task.tasks());
                });
                self.sorted += self.published.recent.points().len() as u64;
                task.publish::<dyn Neighbours>(self.published.clone());
            }
        }
        Ok(())
    }

    /// The snapshot is a clock behind in which objects there are, so it does not follow from the values.
    fn save(&self) -> Result<Saved> {
        let Snapshot { settled, moved, recent } = &*self.published;
        let current = settled.points().iter().filter(|point| !moved.contains_key(&point.item)).chain(recent.points());
        let mut points: Vec<_> = current.map(|point| (point.item, point.position)).collect();
        points.sort_unstable_by_key(|(id, _)| *id);
        Saved::new(&points)
    }

    fn restore(&mut self, saved: &Saved, task: &mut Task<Self>) -> Result<()> {
        self.start_over(saved.read::<Vec<(ObjectId, DVec3)>>()?.into_iter(), task);
        Ok(())
    }

    /// The large tree is counted whole, though snapshots may share it.
    fn memento(&mut self) -> Option<Memento> {
        let Snapshot { settled, recent, .. } = &*self.published;
        Some(Memento::new(self.published.clone(), size_of_val(settled.points()) + 2 * size_of_val(recent.points())))
    }

    fn rewind(&mut self, memento: &Memento, _: &mut Task<Self>) -> Result<()> {
        self.published.clone_from(memento.get()?);
        Ok(())
    }

    fn stats(&self, stats: &mut Stats) {
        stats.count("points_sorted", self.sorted);
    }
}

impl Neighbourhood {
    fn start_over(&mut self, points: impl Iterator<Item = (ObjectId, DVec3)>, task: &mut Task<Self>) {
        self.published = self.snapshots.fill(|Snapshot { settled, moved, recent }| {
            *settled = self.trees.fill(|tree| tree.fill(points, task.tasks()));
            moved.clear();
            recent.fill(std::iter::empty(), task.tasks());
        });
        self.sorted += self.published.settled.points().len() as u64;
        task.publish::<dyn Neighbours>(self.published.clone());
    }
}
