//! Layers as they play: how far each has come, and how they fade in and out.

use std::sync::Arc;

use purlin::prelude::*;
use purlin_interfaces::Layer;

use crate::player::{find_clip, find_node};
use crate::rig::{Rig, Voice};

/// A layer that is fading out is dropped once it counts for less.
const FAINTEST: f32 = 1e-3;
/// Of one event in one clock, however fast its clip is played.
const MOST_REPEATS: usize = 16;

/// A layer from its start until it has faded out.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Run {
    pub layer: Layer,
    slot: usize,
    /// The share of its clips that has been played, from 0 to 1.
    phase: f64,
    /// How far it has faded in, from 0 to 1.
    presence: f32,
    /// If another has taken its place: the presence that it loses in a second.
    leaving: Option<f32>,
    has_started: bool,
    has_ended: bool,
    #[serde(skip)]
    found: Option<Found>,
}

/// What a layer's names stand for.
#[derive(Clone)]
struct Found {
    clips: Vec<Option<usize>>,
    covers: Arc<[bool]>,
}

/// What a run did in one update.
pub(crate) struct Step {
    pub voice: Voice,
    /// Its phase and its weight before.
    pub earlier: (f64, f32),
    /// The clip that counts most, and its place in the layer. `None` if the layer is not to be heard of.
    pub leader: Option<(usize, usize)>,
    pub has_just_ended: bool,
    has_just_started: bool,
}

/// A fade of no length is as good as one of a microsecond, and needs no case of its own.
fn rate_of(fade: f32) -> f32 {
    1.0 / fade.max(1e-6)
}

/// Makes the runs follow the layers that are wished for. With `at_once` there is no fade.
pub(crate) fn follow(runs: &mut Vec<Run>, wish: &[Layer], at_once: bool) {
    for slot in 0..wish.len().max(runs.last().map_or(0, |run| run.slot + 1)) {
        let current = runs.iter_mut().find(|run| run.slot == slot && run.leaving.is_none());
        let fade = match (current, wish.get(slot)) {
            (Some(run), Some(layer)) if run.goes_on_as(layer) => {
                if run.layer != *layer {
                    run.layer.clone_from(layer);
                }
                continue;
            }
            (_, Some(layer)) => layer.fade,
            (Some(run), None) => run.layer.fade,
            (None, None) => continue,
        };
        // All are gone just when the new one is whole, so the slot's weight stays the same on the way.
        let others = runs.iter_mut().filter(|run| run.slot == slot);
        others.for_each(|run| run.leaving = Some(run.presence * rate_of(fade)));
        if let Some(layer) = wish.get(slot) {
            let run = Run {
                layer: layer.clone(),
                slot,
                phase: f64::from(u8::from(layer.speed < 0.0)),
                presence: f32::from(u8::from(at_once)),
                leaving: None,
                has_started: false,
                has_ended: false,
                found: None,
            };
            runs.insert(runs.partition_point(|run| run.slot <= slot), run);
        }
    }
    runs.retain(|run| run.leaving.is_none() || run.presence > FAINTEST);
}

impl Run {
    fn goes_on_as(&self, layer: &Layer) -> bool {
        let own = &self.layer;
        (own.take, &own.mask) == (layer.take, &layer.mask)
            && own.clips.iter().map(|clip| &clip.0).eq(layer.clips.iter().map(|clip| &clip.0))
    }

    /// A clip that the model lacks is left out, and a mask that it lacks covers nothing.
    fn find(&self, rig: &Rig, warn: &dyn Fn(Error)) -> Found {
        let clips = self.layer.clips.iter().map(|(name, _)| find_clip(&rig.model, name).map_err(warn).ok());
        let clips: Vec<_> = clips.collect();
        let known: Vec<_> = clips.iter().flatten().copied().collect();
        let covers = match self.layer.mask.as_ref().map(|name| find_node(&rig.model, name).map_err(warn)).transpose() {
            Ok(mask) => rig.covered(mask, (self.slot > 0).then_some(&known)),
            Err(()) => rig.covered(None, Some(&[])),
        };
        Found { clips, covers }
    }

    pub fn advance(&mut self, rig: &Rig, seconds: f64, warn: &dyn Fn(Error)) -> Step {
        let found = self.found.take().unwrap_or_else(|| self.find(rig, warn));
        let (found, layer) = (&*self.found.insert(found), &self.layer);
        let known = || found.clips.iter().zip(&layer.clips).filter_map(|(clip, (_, weight))| Some(((*clip)?, *weight)));
        let total: f32 = known().map(|(_, weight)| weight).sum();
        let clips: Vec<_> = known().filter(|_| total > 0.0).map(|(clip, weight)| (clip, weight / total)).collect();
        let length: f32 = clips.iter().map(|&(clip, weight)| rig.model.clips[clip].seconds * weight).sum();
        let weight = if clips.is_empty() { 0.0 } else { layer.weight };

        let (earlier, moves) = ((self.phase, self.presence * weight), seconds > 0.0 && !clips.is_empty());
        let mut phase = self.phase + if moves { seconds * f64::from(layer.speed / length.max(1e-6)) } else { 0.0 };
        if layer.looping {
            self.phase = if moves { phase.rem_euclid(1.0) } else { phase };
        } else {
            phase = phase.clamp(0.0, 1.0);
            self.phase = phase;
        }
        let had_ended = self.has_ended;
        if layer.speed != 0.0 && moves {
            self.has_ended = !layer.looping && phase == f64::from(u8::from(layer.speed > 0.0));
        }
        let fading = if self.slot > 0 && had_ended { -rate_of(layer.fade) } else { rate_of(layer.fade) };
        self.presence = (self.presence + self.leaving.map_or(fading, |loss| -loss) * seconds as f32).clamp(0.0, 1.0);
        let has_just_started = phase != earlier.0 && !std::mem::replace(&mut self.has_started, true);

        let known = found.clips.iter().enumerate().filter_map(|(at, clip)| Some(((*clip)?, at)));
        let leader = known.rev().max_by(|a, b| layer.clips[a.1].1.total_cmp(&layer.clips[b.1].1));
        let (slot, covers, looping) = (self.slot, found.covers.clone(), layer.looping);
        Step {
            voice: Voice { slot, covers, clips, looping, phase, weight: self.presence * weight },
            earlier,
            leader: leader.filter(|_| self.leaving.is_none()),
            has_just_ended: self.has_ended && !had_ended,
            has_just_started,
        }
    }
}

impl Step {
    /// How far into this step the voice passed the phase `mark`, for each time that it did.
    pub fn passings(&self, mark: f64) -> impl Iterator<Item = f64> + use<> {
        let (from, to) = (self.earlier.0, self.voice.phase);
        let ahead = (mark - from) * (to - from).signum();
        let lap = if self.voice.looping { 1.0 } else { f64::INFINITY };
        // A mark where it stands was passed in the step before, if there was one.
        let next = if ahead > 0.0 { ahead } else { ahead + lap * (1.0 - ahead).floor() };
        let first = if ahead == 0.0 && self.has_just_started { 0.0 } else { next };
        let all = std::iter::successors(Some(first), move |distance| Some(distance + lap));
        all.take_while(move |&distance| distance <= (to - from).abs()).take(MOST_REPEATS)
    }
}
