//! From keys to a pose.

use purlin_interfaces::glam::{Quat, Vec3};
use purlin_interfaces::{Clip, Interpolation, Local, Model, Target, Track};

/// Each node's place in its parent's space, and the morph weights.
#[derive(Clone, Default)]
pub(crate) struct Stance {
    pub locals: Vec<Local>,
    pub weights: Vec<f32>,
}

impl Stance {
    /// With no clip, that is the model at rest.
    pub fn sample(&mut self, model: &Model, clip: Option<&Clip>, seconds: f32) {
        self.sample_some(model, clip, seconds, |_| true);
    }

    /// The nodes that are not `wanted` stay at rest.
    pub fn sample_some(&mut self, model: &Model, clip: Option<&Clip>, seconds: f32, wanted: impl Fn(usize) -> bool) {
        self.locals.clear();
        self.locals.extend(model.nodes.iter().map(|node| node.rest));
        self.weights.clone_from(&model.weights);
        for track in clip.iter().flat_map(|clip| &clip.tracks) {
            if let Target::Position(node) | Target::Orientation(node) | Target::Scale(node) = track.target
                && (node >= self.locals.len() || !wanted(node))
            {
                continue;
            }
            let Some(at) = Between::of(track, seconds) else { continue };
            match track.target {
                Target::Position(node) => self.locals[node].position = at.vector(),
                Target::Scale(node) => self.locals[node].scale = at.vector(),
                Target::Orientation(node) => self.locals[node].orientation = at.orientation(),
                Target::Weights(first) => {
                    self.weights
                        .iter_mut()
                        .skip(first)
                        .zip(0..at.width)
                        .for_each(|(weight, part)| *weight = at.number(part));
                }
                _ => {}
            }
        }
    }

    /// Goes the share `t` of the way to `other`.
    pub fn blend(&mut self, other: &Self, t: f32) {
        self.blend_each(other, |_| t, |_| t);
    }

    /// Each node, and each morph weight, goes its own share of the way.
    pub fn blend_each(&mut self, other: &Self, of_node: impl Fn(usize) -> f32, of_weight: impl Fn(usize) -> f32) {
        for (node, (own, other)) in self.locals.iter_mut().zip(&other.locals).enumerate() {
            match of_node(node) {
                0.0 => {}
                1.0 => *own = *other,
                t => {
                    (own.position, own.scale) = (own.position.lerp(other.position, t), own.scale.lerp(other.scale, t));
                    own.orientation = own.orientation.slerp(other.orientation, t);
                }
            }
        }
        for (at, (own, other)) in self.weights.iter_mut().zip(&other.weights).enumerate() {
            *own += (other - *own) * of_weight(at);
        }
    }
}

/// Where a clip has a node in its parent's space, or the origin if it does not move it.
pub(crate) fn position_at(clip: &Clip, node: usize, seconds: f32) -> Vec3 {
    let track = clip.tracks.iter().rfind(|track| track.target == Target::Position(node));
    track.and_then(|track| Between::of(track, seconds)).map_or(Vec3::ZERO, |at| at.vector())
}

/// A moment between two keys of a track.
struct Between<'a> {
    track: &'a Track,
    keys: [usize; 2],
    t: f32,
    /// The numbers in one value, and in one key.
    width: usize,
    stride: usize,
}

impl<'a> Between<'a> {
    fn of(track: &'a Track, seconds: f32) -> Option<Self> {
        let (times, stride) = (&track.times, track.values.len().checked_div(track.times.len())?);
        let after = times.partition_point(|&time| time <= seconds);
        let keys = [after.saturating_sub(1), after.min(times.len() - 1)];
        let t = if keys[0] == keys[1] { 0.0 } else { (seconds - times[keys[0]]) / (times[keys[1]] - times[keys[0]]) };
        Some(Self {
            track,
            keys,
            t,
            width: if track.interpolation == Interpolation::Cubic { stride / 3 } else { stride },
            stride,
        })
    }

    fn get(&self, key: usize, at: usize) -> f32 {
        self.track.values.get(self.keys[key] * self.stride + at).copied().unwrap_or(0.0)
    }

    fn number(&self, part: usize) -> f32 {
        let (t, width, times) = (self.t, self.width, &self.track.times);
        match self.track.interpolation {
            Interpolation::Step => self.get(0, part),
            Interpolation::Linear => self.get(0, part) + (self.get(1, part) - self.get(0, part)) * t,
            Interpolation::Cubic => {
                let (from, to, span) =
                    (self.get(0, width + part), self.get(1, width + part), times[self.keys[1]] - times[self.keys[0]]);
                let (leaving, arriving) = (self.get(0, 2 * width + part) * span, self.get(1, part) * span);
                from + (to - from) * t * t * (3.0 - 2.0 * t) + t * (1.0 - t) * (leaving * (1.0 - t) - arriving * t)
            }
        }
    }

    fn vector(&self) -> Vec3 {
        Vec3::from([0, 1, 2].map(|part| self.number(part)))
    }

    fn orientation(&self) -> Quat {
        let turn = |number: &dyn Fn(usize) -> f32| {
            Some(Quat::from_array([0, 1, 2, 3].map(number)).normalize())
                .filter(|turn| turn.is_finite())
                .unwrap_or_default()
        };
        match self.track.interpolation {
            Interpolation::Linear => turn(&|part| self.get(0, part)).slerp(turn(&|part| self.get(1, part)), self.t),
            _ => turn(&|part| self.number(part)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_interpolation_gives_its_values_between_keys_and_holds_outside_them() {
        let at = |interpolation, values: &[f32], seconds| {
            let track =
                Track { target: Target::Weights(0), interpolation, times: vec![1.0, 3.0], values: values.into() };
            Between::of(&track, seconds).unwrap().number(0)
        };
        let moments = [0.0, 1.5, 2.0, 9.0];
        assert_eq!(moments.map(|t| at(Interpolation::Step, &[2.0, 6.0], t)), [2.0, 2.0, 2.0, 6.0]);
        assert_eq!(moments.map(|t| at(Interpolation::Linear, &[2.0, 6.0], t)), [2.0, 3.0, 4.0, 6.0]);
        // t², whose slopes at 1 and 3 are 2 and 6.
        assert_eq!(
            moments.map(|t| at(Interpolation::Cubic, &[0.0, 1.0, 2.0, 6.0, 9.0, 0.0], t)),
            [1.0, 2.25, 4.0, 9.0]
        );
    }
}
