//! Local timelines.

use serde::{Deserialize, Serialize};

use super::Time;

/// A local timeline that pauses, stretches and runs backwards.
///
/// It is anchored to whatever it [follows](Self::follow): game time ([`Task::time`](crate::Task::time)),
/// real time ([`Frame::real_time`](crate::Frame::real_time)) or another timeline. It is plain data,
/// so it is saved with the object or system that holds it.
///
/// ```
/// use purlin::{Time, Timeline};
///
/// let mut bullet_time = Timeline::new(Time::ZERO);
/// bullet_time.set_rate(0.25);
/// let mut film = Timeline::new(bullet_time.now()).with_tic(Time::from_millis(40));
///
/// bullet_time.follow(Time::from_secs(4.0));
/// film.follow(bullet_time.now());
/// assert_eq!((film.now(), film.tics()), (Time::from_secs(1.0), 25));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// The anchor's time when last followed.
    anchor: Time,
    /// The anchor's time and this timeline's when the rate last changed. Measuring from there
    /// rounds once, however many steps lie between.
    pivot: (Time, Time),
    rate: f64,
    paused: bool,
    tic: Time,
}

impl Timeline {
    /// A timeline that stands at zero while its anchor stands at `anchor`.
    pub fn new(anchor: Time) -> Self {
        Self { anchor, pivot: (anchor, Time::ZERO), rate: 1.0, paused: false, tic: Time::from_nanos(1) }
    }

    /// Makes the timeline move in whole steps of `tic`, which is at least a nanosecond.
    #[must_use]
    pub fn with_tic(self, tic: Time) -> Self {
        Self { tic: tic.max(Time::from_nanos(1)), ..self }
    }

    /// Moves on to where the anchor now stands, and returns how far this timeline moved.
    pub fn follow(&mut self, anchor: Time) -> Time {
        let before = self.now();
        self.anchor = anchor;
        self.now() - before
    }

    /// Where the timeline stands, rounded down to a tic.
    pub fn now(&self) -> Time {
        self.tic * self.tics()
    }

    /// Where the timeline stands, in tics.
    pub fn tics(&self) -> i64 {
        self.exact().nanos().div_euclid(self.tic.nanos())
    }

    /// How fast it runs against its anchor.
    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// Stretches time from here on. A negative rate runs backwards.
    pub fn set_rate(&mut self, rate: f64) {
        self.seek(self.exact());
        self.rate = rate;
    }

    /// Whether it is paused.
    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// Pauses or resumes. The rate is kept.
    pub fn set_paused(&mut self, paused: bool) {
        self.seek(self.exact());
        self.paused = paused;
    }

    /// Jumps to `time`.
    pub fn seek(&mut self, time: Time) {
        self.pivot = (self.anchor, time);
    }

    fn exact(&self) -> Time {
        // Fixed point, since a float would lose nanoseconds after a hundred days.
        let rate = if self.paused { 0 } else { (self.rate * (1_u64 << 40) as f64) as i128 };
        let passed = i128::from((self.anchor - self.pivot.0).nanos()).saturating_mul(rate) >> 40;
        self.pivot.1 + Time::from_nanos(passed.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secs(secs: f64) -> Time {
        Time::from_secs(secs)
    }

    #[test]
    fn pauses_stretches_and_reverses() {
        let mut line = Timeline::new(secs(10.0));
        assert_eq!(line.follow(secs(12.0)), secs(2.0));
        line.set_paused(true);
        assert_eq!(line.follow(secs(20.0)), Time::ZERO);
        line.set_paused(false);
        line.set_rate(-0.5);
        assert_eq!(line.follow(secs(26.0)), secs(-3.0));
        assert_eq!(line.now(), secs(-1.0));
    }

    #[test]
    fn a_month_in_is_as_exact_as_the_first_second() {
        let month = 60 * 60 * 60 * 24 * 31;
        let steps = |start: u64| {
            let mut line = Timeline::new(Time::ZERO);
            line.set_rate(0.5);
            line.follow(Time::of_clock(start, 60));
            (1..=60).map(|clock| line.follow(Time::of_clock(start + clock, 60))).collect::<Vec<_>>()
        };
        assert_eq!(steps(month), steps(0));
        assert_eq!(Time::of_clock(month, 60), secs(86_400.0 * 31.0));
    }
}
