//! What the `animator` hands to the `animation` system, which makes a pose of it for each frame.

use std::sync::Arc;

use purlin::prelude::*;
use purlin_interfaces::plumbing::Fit;
use purlin_interfaces::{Depicts, Pose};

use crate::rig::{Rig, Root, Voice};

/// Nothing of it is saved. The animator posts it again after a load.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mix {
    #[serde(skip)]
    pub motion: Option<Arc<Motion>>,
}

impl Value for Mix {
    const NAME: &str = "animator_mix";
    const VIEW: bool = true;
}

/// A figure during one update of the animator's.
pub(crate) struct Motion {
    pub rig: Arc<Rig>,
    pub root: Option<Root>,
    /// Each one at the end, and its phase and its weight at the start.
    pub voices: Vec<(Voice, (f64, f32))>,
    /// The game times of those.
    pub span: [Time; 2],
    /// The animator's, if gameplay depends on it.
    pub fit: Option<Fit>,
}

impl Motion {
    /// Frames are shown between the last two clocks, as the places of attached objects are.
    fn pose_at(&self, time: Time) -> Pose {
        let [start, end] = self.span;
        let share = if end > start { ((time - start).secs() / (end - start).secs()).clamp(0.0, 1.0) } else { 1.0 };
        let between = |(voice, (phase, weight)): &(Voice, (f64, f32))| Voice {
            phase: phase + (voice.phase - phase) * share,
            weight: weight + (voice.weight - weight) * share as f32,
            ..voice.clone()
        };
        let voices: Vec<_> = self.voices.iter().map(between).collect();
        Pose(Arc::new(self.rig.joints(self.rig.mix(&voices, self.root.as_ref(), |_| true))))
    }
}

/// Poses every figure or, if the shown time is still `earlier`, those whose mixes are new.
pub(crate) fn show_all<S: System>(earlier: Time, task: &mut Task<S>) {
    let now = task.shown_time();
    let show = |(Mix { motion }, fit, drawn): (&Mix, Option<&Fit>, Option<&Depicts>), item: &mut Subtask<'_>| {
        let Some(motion) = motion else { return };
        if drawn.is_some() && motion.fit.is_some_and(|own| own != fit.copied().unwrap_or(Fit::NONE)) {
            let help = "give both the same `size`, `offset` and `rotation`, or what it holds is drawn out of place";
            let figure = item.describe(item.id());
            item.warn(format_args!("`animator` and `graphics` fit the model of {figure} differently; {help}"));
        }
        item.post(item.id(), motion.pose_at(now));
    };
    if now == earlier {
        task.all::<(&Mix, Option<&Fit>, Option<&Depicts>)>().changed::<Mix>().par_for_each(show);
    } else {
        task.all::<(&Mix, Option<&Fit>, Option<&Depicts>)>().par_for_each(show);
    }
}
