//! A model as the `animator` uses it, and how layers of clips are mixed into one stance.

use std::sync::Arc;

use purlin_interfaces::glam::{Affine3A, Mat3A, Vec3};
use purlin_interfaces::{Joints, Model, Target};

use crate::retarget::weights_of;
use crate::sample::{Stance, position_at};

pub(crate) struct Rig {
    pub model: Arc<Model>,
    /// The node that each morph weight belongs to.
    morphed: Vec<usize>,
}

/// The node whose way over the ground becomes root motion.
#[derive(Clone, Copy)]
pub(crate) struct Root {
    pub node: usize,
    /// From a move in the node's parent's space to its level part, in the object's space.
    level: Mat3A,
    /// From such a move to what stays in the pose.
    upright: Mat3A,
}

/// A layer, or one that is fading out, at one moment.
#[derive(Clone)]
pub(crate) struct Voice {
    /// Its place among the layers.
    pub slot: usize,
    /// Whether it moves each node.
    pub covers: Arc<[bool]>,
    /// Each clip, and its weight. Those add up to 1.
    pub clips: Vec<(usize, f32)>,
    pub looping: bool,
    /// The share of its clips that has been played. That of a loop can be outside 0 to 1.
    pub phase: f64,
    pub weight: f32,
}

impl Voice {
    /// The whole laps, and the seconds into a clip of this length.
    fn moment(&self, phase: f64, length: f32) -> (f32, f32) {
        let laps = if self.looping { phase.floor() } else { 0.0 };
        (laps as f32, (phase - laps) as f32 * length)
    }
}

/// How much the voice at `at` counts for a node, in the end. Voices are in the order of their slots.
///
/// Those of one slot are fading over, so they are added up. Only then is the slot laid over those under it, or those
/// would show through in the middle of the fade.
fn share(voices: &[Voice], at: usize, node: usize) -> f32 {
    let weight = |voice: &Voice| if voice.covers[node] { voice.weight } else { 0.0 };
    let slots = voices.chunk_by(|a, b| a.slot == b.slot).skip_while(|slot| slot[0].slot < voices[at].slot);
    let mut totals = slots.map(|slot| slot.iter().map(weight).sum::<f32>());
    let own = weight(&voices[at]) / totals.next().unwrap_or(1.0).max(1.0);
    totals.fold(own, |share, above| share * (1.0 - above.min(1.0)))
}

impl Rig {
    pub fn new(model: Arc<Model>, figure: &Model) -> Self {
        let mut morphed = vec![0; model.weights.len()];
        for (node, (first, count)) in weights_of(figure) {
            morphed.iter_mut().skip(first).take(count).for_each(|owner| *owner = node);
        }
        Self { model, morphed }
    }

    /// A node and those above it.
    pub fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| self.model.nodes[node].parent.filter(|&parent| parent < node))
    }

    /// Which nodes a layer moves. One that lies over others leaves them the nodes that its clips have no keys for.
    pub fn covered(&self, mask: Option<usize>, over_others: Option<&[usize]>) -> Arc<[bool]> {
        let mut has_keys = vec![over_others.is_none(); self.model.nodes.len()];
        for track in over_others.into_iter().flatten().flat_map(|&clip| &self.model.clips[clip].tracks) {
            let node = match track.target {
                Target::Position(node) | Target::Orientation(node) | Target::Scale(node) => Some(node),
                Target::Weights(first) => self.morphed.get(first).copied(),
                _ => None,
            };
            node.and_then(|node| has_keys.get_mut(node)).into_iter().for_each(|has_keys| *has_keys = true);
        }
        let is_masked_in = |node| mask.is_none_or(|mask| self.lineage(node).any(|above| above == mask));
        has_keys.iter().enumerate().map(|(node, &has_keys)| has_keys && is_masked_in(node)).collect()
    }

    /// `fit` leads from the model's space to the object's.
    pub fn root(&self, node: usize, fit: Affine3A) -> Root {
        let above = self.lineage(node).skip(1).map(|node| Affine3A::from(self.model.nodes[node].rest));
        let to_object = (fit * above.fold(Affine3A::IDENTITY, |below, above| above * below)).matrix3;
        let upright = to_object.inverse() * Mat3A::from_diagonal(Vec3::Y) * to_object;
        let level = Mat3A::from_diagonal(Vec3::new(1.0, 0.0, 1.0)) * to_object;
        Root { node, level, upright: if upright.is_finite() { upright } else { Mat3A::IDENTITY } }
    }

    /// How far the root has gone over the ground since each voice was at the phase that `earlier` gives.
    pub fn travel(&self, root: &Root, voices: &[Voice], earlier: impl Fn(usize) -> f64) -> Vec3 {
        let mut moved = Vec3::ZERO;
        for (at, voice) in voices.iter().enumerate() {
            for &(clip, weight) in &voice.clips {
                let clip = &self.model.clips[clip];
                let place = |seconds| position_at(clip, root.node, seconds);
                let [from, to] = [earlier(at), voice.phase].map(|phase| voice.moment(phase, clip.seconds));
                let laps = (place(clip.seconds) - place(0.0)) * (to.0 - from.0);
                moved += (laps + place(to.1) - place(from.1)) * weight * share(voices, at, root.node);
            }
        }
        root.level * moved
    }

    /// The stance of the nodes that are `wanted`. The others may be anywhere.
    pub fn mix(&self, voices: &[Voice], root: Option<&Root>, wanted: impl Fn(usize) -> bool) -> Stance {
        let (model, mut stance, mut other) = (&*self.model, Stance::default(), Stance::default());
        stance.sample(model, None, 0.0);
        // A running mean. What no voice claims of a node is the rest pose's.
        let unclaimed = |node| 1.0 - (0..voices.len()).map(|at| share(voices, at, node)).sum::<f32>();
        let mut totals: Vec<f32> = (0..model.nodes.len()).map(|node| unclaimed(node).max(0.0)).collect();
        let mut steps = totals.clone();
        for (at, voice) in voices.iter().enumerate().filter(|(_, voice)| voice.weight > 0.0) {
            for &(clip, weight) in voice.clips.iter().filter(|(_, weight)| *weight > 0.0) {
                let clip = &model.clips[clip];
                let seconds = voice.moment(voice.phase, clip.seconds).1;
                other.sample_some(model, Some(clip), seconds, |node| voice.covers[node] && wanted(node));
                for (node, (total, step)) in totals.iter_mut().zip(&mut steps).enumerate() {
                    let share = if wanted(node) { share(voices, at, node) * weight } else { 0.0 };
                    *total += share;
                    *step = if share > 0.0 { share / *total } else { 0.0 };
                }
                stance.blend_each(&other, |node| steps[node], |at| steps.get(self.morphed[at]).copied().unwrap_or(0.0));
            }
        }
        if let Some(root) = root {
            let (rest, position) = (model.nodes[root.node].rest.position, &mut stance.locals[root.node].position);
            *position = rest + root.upright * (*position - rest);
        }
        stance
    }

    /// Where a node is in the model's space.
    pub fn place(&self, stance: &Stance, node: usize) -> Affine3A {
        self.lineage(node).fold(Affine3A::IDENTITY, |below, node| Affine3A::from(stance.locals[node]) * below)
    }

    pub fn joints(&self, stance: Stance) -> Joints {
        let mut joints = Joints::default();
        self.model.pose(|node| stance.locals[node], &mut joints);
        joints.weights = stance.weights;
        joints
    }
}
