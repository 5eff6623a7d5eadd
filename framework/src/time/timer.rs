//! Timers.

use serde::{Deserialize, Serialize};

use super::Time;

/// Goes off once or again and again, on whichever timeline feeds it.
///
/// ```
/// use purlin::{Time, Timer};
///
/// let mut reload = Timer::every(Time::from_millis(300));
/// assert_eq!(reload.advance(Time::from_millis(200)), 0);
/// assert_eq!(reload.advance(Time::from_millis(800)), 3);
/// assert_eq!(reload.left(), Some(Time::from_millis(200)));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timer {
    left: Option<Time>,
    period: Option<Time>,
}

impl Timer {
    /// Goes off once, after `delay`.
    pub fn after(delay: Time) -> Self {
        Self { left: Some(delay), period: None }
    }

    /// Goes off after each `period`, without drift.
    pub fn every(period: Time) -> Self {
        let period = Some(period.max(Time::from_nanos(1)));
        Self { left: period, period }
    }

    /// Lets `delta` pass, and returns how many times the timer went off meanwhile.
    pub fn advance(&mut self, delta: Time) -> u64 {
        self.left = self.left.map(|left| left - delta);
        let Some(left) = self.left.filter(|&left| left <= Time::ZERO) else { return 0 };
        let times = self.period.map_or(1, |period| 1 - left.nanos() / period.nanos());
        self.left = self.period.map(|period| left + period * times);
        times as u64
    }

    /// The time until it next goes off, or `None` if it never will again.
    pub fn left(&self) -> Option<Time> {
        self.left
    }
}
