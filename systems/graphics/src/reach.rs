//! How far a model reaches in a pose, for culling.
//!
//! A skinned vertex lies between the places where its joints alone would take it. So a pose is within the
//! boxes around each joint's vertices, each moved as that joint is.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use purlin_interfaces::glam::{Vec3, Vec3A};
use purlin_interfaces::{Joints, Model};

/// Vertices that have the same morph weights.
struct Group {
    /// For each of those weights: its place in a pose, and the most that it moves a vertex by.
    morphs: Vec<(usize, Vec3A)>,
    /// The middle and the half extent of a box, with the place of its transform in a pose.
    boxes: Vec<(usize, [Vec3A; 2])>,
}

pub(crate) struct Reach {
    groups: Vec<Group>,
    /// The farthest along any axis that a pose has reached so far, as bits, which are ordered as the numbers are.
    farthest: AtomicU32,
}

impl Reach {
    pub fn of(model: &Model) -> Self {
        let mut rigid = BTreeMap::new();
        let mut groups = Vec::new();
        let finish = |boxes: BTreeMap<usize, [Vec3; 2]>| {
            boxes
                .into_iter()
                .map(|(at, [low, high])| (at, [low.midpoint(high).into(), ((high - low) / 2.0).into()]))
                .collect()
        };
        for part in &model.parts {
            let (mesh, first_joint, mut own) =
                (&part.mesh, part.skin.map(|skin| model.first_joint(skin)), BTreeMap::new());
            let boxes = if mesh.morphs.is_empty() { &mut rigid } else { &mut own };
            let mut add = |transform: usize, [low, high]: [Vec3; 2]| {
                let known: &mut [Vec3; 2] = boxes.entry(transform).or_insert([low, high]);
                *known = [known[0].min(low), known[1].max(high)];
            };
            match first_joint {
                Some(first) => {
                    for ((&point, joints), shares) in mesh.positions.iter().zip(&mesh.joints).zip(&mesh.shares) {
                        (0..4)
                            .filter(|&at| shares[at] > 0.0)
                            .for_each(|at| add(first + usize::from(joints[at]), [point; 2]));
                    }
                }
                None => {
                    let around = mesh
                        .positions
                        .iter()
                        .map(|&point| [point; 2])
                        .reduce(|all, [point, _]| [all[0].min(point), all[1].max(point)]);
                    if let Some((node, around)) = part.node.zip(around) {
                        add(node, around);
                    }
                }
            }
            if !own.is_empty() {
                let most = |moves: &[Vec3]| moves.iter().fold(Vec3::ZERO, |most, way| most.max(way.abs())).into();
                let morphs =
                    (part.first_weight..).zip(mesh.morphs.iter().map(|morph| most(&morph.positions))).collect();
                groups.push(Group { morphs, boxes: finish(own) });
            }
        }
        groups.push(Group { morphs: Vec::new(), boxes: finish(rigid) });
        Self { groups, farthest: AtomicU32::new(0) }
    }

    pub fn take_in(&self, pose: &Joints) {
        let mut farthest = Vec3A::ZERO;
        for Group { morphs, boxes } in &self.groups {
            let growth: Vec3A = morphs.iter().filter_map(|&(at, most)| Some(most * pose.weights.get(at)?.abs())).sum();
            for (transform, [middle, half]) in
                boxes.iter().filter_map(|(at, it)| Some((pose.transforms.get(*at)?, *it)))
            {
                farthest =
                    farthest.max(transform.transform_point3a(middle).abs() + transform.matrix3.abs() * (half + growth));
            }
        }
        // Read first, so that threads do not take its cache line from each other.
        let farthest = farthest.max_element();
        if farthest > self.farthest() && farthest.is_finite() {
            self.farthest.fetch_max(farthest.to_bits(), Relaxed);
        }
    }

    pub fn farthest(&self) -> f32 {
        f32::from_bits(self.farthest.load(Relaxed))
    }
}
