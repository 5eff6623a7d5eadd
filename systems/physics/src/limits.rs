//! The largest and smallest things that rapier can handle. It squares lengths, speeds and inverse masses in `f32`.

use purlin::{Error, ObjectId, Result, Task};
use purlin_interfaces::glam::Vec3;

/// In metres, along any axis. Past this, parry panics.
pub(crate) const MAX_SIZE: f32 = 1e19;
/// A smaller shape is made this large.
pub(crate) const MIN_SIZE: f32 = 1e-4;
/// Of a shape from its body's middle, along any axis. `f32` resolves 6 cm there.
pub(crate) const MAX_OFFSET: f32 = 1e6;
/// In metres a second, along any axis.
pub(crate) const MAX_SPEED: f32 = 1e19;
/// Of a dynamic body, in kilograms.
pub(crate) const MASSES: std::ops::RangeInclusive<f64> = 1e-19..=1e38;

/// Whether some settings keep a rule, and the rule.
pub(crate) type Rule = (bool, &'static str);

/// The first rule that is broken is the error.
pub(crate) fn obey(rules: impl IntoIterator<Item = Rule>) -> Result<()> {
    rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(Error::new(rule)))
}

/// A velocity that was posted, cut down to the limit.
pub(crate) fn limited<S>(velocity: Vec3, id: ObjectId, task: &Task<S>) -> Vec3 {
    let excess = velocity.abs().max_element() / MAX_SPEED;
    if excess > 1.0 {
        task.warn(format_args!("{} is slowed to the limit of {MAX_SPEED:e} m/s", task.describe(id)));
    }
    velocity / excess.max(1.0)
}
