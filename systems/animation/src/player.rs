//! What one object is playing.

use std::sync::{Arc, OnceLock};

use purlin::Timeline;
use purlin::prelude::*;
use purlin_interfaces::{Buffers, ClipEnded, Joints, Model, Playback, Pose};

use crate::sample::Stance;

/// A clip's poses at even steps, each worked out when it is first needed.
pub(crate) type Reel = Arc<[OnceLock<Arc<Joints>>]>;

/// A clip on a timeline of its own.
#[derive(Clone)]
struct Run {
    clip: Option<usize>,
    looping: bool,
    timeline: Timeline,
}

impl Run {
    /// Returns the seconds into the clip, and whether it has run out.
    fn advance(&mut self, model: &Model, now: Time) -> (f32, bool) {
        self.timeline.follow(now);
        let length = Time::from_secs(self.clip.map_or(0.0, |clip| model.clips[clip].seconds.into()));
        let at = self.timeline.now();
        let within = if self.looping && length > Time::ZERO {
            Time::from_secs(at.secs().rem_euclid(length.secs()))
        } else {
            at.clamp(Time::ZERO, length)
        };
        if within != at {
            self.timeline.seek(within);
        }
        let rate = self.timeline.rate();
        (
            within.secs() as f32,
            !self.looping && ((rate > 0.0 && within == length) || (rate < 0.0 && within == Time::ZERO)),
        )
    }
}

pub(crate) struct Player {
    pub model: Arc<Model>,
    pub reel: Option<Reel>,
    wish: Playback,
    run: Run,
    /// What it is fading over from, and since when.
    earlier: Option<(Run, Time)>,
    has_ended: bool,
    /// The moment, or the step, of the pose that was posted last.
    shown: Option<f32>,
    stances: [Stance; 2],
    buffers: Buffers<Joints>,
}

pub(crate) fn find_node(model: &Model, name: &str) -> Result<usize> {
    model.nodes.iter().position(|node| node.name == name).ok_or_else(|| {
        let names = model.nodes.iter().filter(|node| !node.name.is_empty()).map(|node| format!("`{}`", node.name));
        let (error, names) = (Error::new(format!("its model has no node `{name}`")), names.collect::<Vec<_>>());
        if names.is_empty() { error } else { error.help(format!("it has {}", names.join(", "))) }
    })
}

pub(crate) fn find_clip(model: &Model, name: &str) -> Result<usize> {
    let by_number = || name.parse().ok().filter(|&number| number < model.clips.len());
    model.clips.iter().position(|clip| clip.name == name).or_else(by_number).ok_or_else(|| {
        let names = model
            .clips
            .iter()
            .enumerate()
            .map(|(at, clip)| if clip.name.is_empty() { format!("`{at}`") } else { format!("`{}`", clip.name) });
        let error = Error::new(format!("its model has no clip `{name}`"));
        if model.clips.is_empty() {
            error
        } else {
            error.help(format!("it has {}", names.collect::<Vec<_>>().join(", ")))
        }
    })
}

impl Player {
    /// At rest.
    pub fn new(model: Arc<Model>, now: Time) -> Self {
        let run = Run { clip: None, looping: true, timeline: Timeline::new(now) };
        Self {
            model,
            reel: Default::default(),
            wish: Default::default(),
            run,
            earlier: Default::default(),
            has_ended: Default::default(),
            shown: Default::default(),
            stances: Default::default(),
            buffers: Default::default(),
        }
    }

    pub fn clip(&self) -> Option<usize> {
        self.run.clip
    }

    /// Another clip starts `start` seconds in or, backwards, that far from its end.
    pub fn play(&mut self, wish: &Playback, start: f32, now: Time) -> Result<()> {
        let clip = wish.clip.as_ref().map(|name| find_clip(&self.model, name)).transpose()?;
        self.run.timeline.follow(now);
        if clip != self.run.clip {
            let earlier = std::mem::replace(&mut self.run, Run { clip, looping: true, timeline: Timeline::new(now) });
            let length = clip.map_or(0.0, |clip| self.model.clips[clip].seconds);
            self.run.timeline.seek(Time::from_secs(if wish.speed < 0.0 { length - start } else { start }.into()));
            (self.earlier, self.has_ended) = (self.shown.take().map(|_| (earlier, now)), false);
        }
        self.run.timeline.set_rate(wish.speed.into());
        (self.run.looping, self.wish) = (wish.looping, wish.clone());
        Ok(())
    }

    /// A pose that has not changed is not posted again.
    pub fn show(&mut self, now: Time, item: &mut Subtask<'_>) {
        let (model, [stance, other]) = (&*self.model, &mut self.stances);
        let (seconds, has_ended) = self.run.advance(model, now);
        if let (true, false, Some(name)) =
            (has_ended, std::mem::replace(&mut self.has_ended, has_ended), &self.wish.clip)
        {
            item.send(item.id(), ClipEnded(name.clone()));
        }
        let clip = self.run.clip.map(|clip| &model.clips[clip]);
        let finish = |stance: &Stance, joints: &mut Joints| {
            model.pose(|node| stance.locals[node], joints);
            joints.weights.clone_from(&stance.weights);
        };
        let share = |since: Time| (now - since).secs() as f32 / self.wish.fade;
        self.earlier.take_if(|(_, since)| !(0.0..1.0).contains(&share(*since)));
        let pose = match (&mut self.earlier, self.reel.as_ref().zip(clip)) {
            (Some((earlier, since)), _) => {
                stance.sample(model, earlier.clip.map(|clip| &model.clips[clip]), earlier.advance(model, now).0);
                other.sample(model, clip, seconds);
                stance.blend(other, share(*since));
                self.shown = Some(-1.0);
                self.buffers.fill(|joints| finish(stance, joints))
            }
            (None, Some((reel, clip))) => {
                let step = clip.seconds.max(1e-6) / (reel.len() - 1) as f32;
                let at = (seconds / step).round().min((reel.len() - 1) as f32);
                if self.shown.replace(at) == Some(at) {
                    return;
                }
                let make = || {
                    let (mut stance, mut joints) = (Stance::default(), Joints::default());
                    stance.sample(model, Some(clip), at * step);
                    finish(&stance, &mut joints);
                    Arc::new(joints)
                };
                reel[at as usize].get_or_init(make).clone()
            }
            (None, None) if self.shown.replace(seconds) == Some(seconds) => return,
            (None, None) => {
                stance.sample(model, clip, seconds);
                self.buffers.fill(|joints| finish(stance, joints))
            }
        };
        item.post(item.id(), Pose(pose));
    }
}
