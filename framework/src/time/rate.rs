//! The frame-rate controller's arithmetic: from real time to a smoothed delta, and from that to a
//! number of clocks. It reads no clock itself, so tests drive it by hand.

use super::Time;

/// Frames in the moving average.
const WINDOW: usize = 8;
/// The most game time that one frame catches up on, unless the frame cap itself calls for more.
const CATCH_UP: Time = Time::from_millis(100);
/// A gap this long is a stall (a dragged window, a debugger), not a slow frame.
const STALL: Time = Time::from_millis(500);
/// How far, in clocks, the simulation may be ahead or behind before a frame breaks its rhythm.
const SLACK: f64 = 0.25;

pub(crate) struct FrameRate {
    /// The frame cap's period, if there is a cap.
    target: Option<Time>,
    recent: [Time; WINDOW],
    frames: usize,
    /// What rounding the average down left over, so that the deltas add up to real time.
    remainder: i64,
    /// Clocks that are due and have not run. Its fraction is how far to interpolate.
    owed: f64,
    dropped: Time,
}

impl FrameRate {
    pub fn new(target: Option<Time>) -> Self {
        // Starting half way between two clocks keeps timer noise away from the boundary.
        Self { target, recent: [Time::ZERO; WINDOW], frames: 0, remainder: 0, owed: 0.5, dropped: Time::ZERO }
    }

    /// Forgets the frames so far, as after a load.
    pub fn reset(&mut self) {
        *self = Self { dropped: self.dropped, ..Self::new(self.target) };
    }

    pub fn target(&self) -> Option<Time> {
        self.target
    }

    pub fn set_target(&mut self, target: Option<Time>) {
        self.target = target;
    }

    /// Real time that the simulation did not catch up on.
    pub fn dropped(&self) -> Time {
        self.dropped
    }

    /// Takes the real time since the last frame, and returns the smoothed delta.
    pub fn smooth(&mut self, elapsed: Time) -> Time {
        let usual = self.target.unwrap_or(Time::ZERO);
        let kept = if elapsed > STALL.max(usual * 4) {
            self.average().max(usual)
        } else {
            elapsed.clamp(Time::ZERO, CATCH_UP.max(usual * 2))
        };
        self.dropped += (elapsed - kept).max(Time::ZERO);
        if self.frames == 0 {
            self.recent = [kept; WINDOW];
        }
        self.recent[self.frames % WINDOW] = kept;
        self.frames += 1;
        let sum = self.sum().nanos() + self.remainder;
        self.remainder = sum % WINDOW as i64;
        Time::from_nanos(sum / WINDOW as i64)
    }

    fn sum(&self) -> Time {
        self.recent.iter().fold(Time::ZERO, |sum, &delta| sum + delta)
    }

    fn average(&self) -> Time {
        self.sum() / WINDOW as i64
    }

    /// How many clocks a frame of `delta` runs, at `hz` clocks a second of real time.
    pub fn clocks_due(&mut self, delta: Time, hz: f64) -> u64 {
        let step = delta.secs() * hz;
        self.owed += step;
        // When frames and clocks are nearly in step, keep to the rhythm for as long as it is close.
        let rhythm = step.round();
        let in_step =
            rhythm >= 1.0 && (step - rhythm).abs() < 0.1 && (-SLACK..1.0 + SLACK).contains(&(self.owed - rhythm));
        let due = if in_step { rhythm } else { self.owed.floor().max(0.0) };
        self.owed -= due;
        due as u64
    }

    /// How far the picture is from the second-last clock to the last.
    pub fn blend(&self) -> f32 {
        self.owed.clamp(0.0, 1.0) as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    fn frame(rate: &mut FrameRate, elapsed: Time, hz: f64) -> u64 {
        let delta = rate.smooth(elapsed);
        rate.clocks_due(delta, hz)
    }

    /// The real deltas of a display at `hz` whose timer is off by up to 2 ms.
    fn noisy_display(hz: f64, frames: u32) -> Vec<Time> {
        let mut rng = Rng::new(3);
        let mut seen = |frame: u32| Time::from_secs(f64::from(frame) / hz + f64::from(rng.range(-0.002..0.002)));
        let times: Vec<Time> = (0..=frames).map(&mut seen).collect();
        times.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    #[test]
    fn timer_noise_neither_skips_nor_doubles_nor_drifts() {
        let mut rate = FrameRate::new(None);
        rate.smooth(Time::from_secs(1.0 / 60.0));
        let (mut real, mut smoothed) = (Time::ZERO, Time::ZERO);
        for elapsed in noisy_display(60.0, 10_000) {
            let delta = rate.smooth(elapsed);
            assert_eq!(rate.clocks_due(delta, 60.0), 1);
            real += elapsed;
            smoothed += delta;
        }
        assert!((real - smoothed).secs().abs() < 0.004);
    }

    #[test]
    fn a_slightly_slow_display_doubles_only_as_often_as_it_must() {
        let mut rate = FrameRate::new(None);
        let clocks: Vec<u64> =
            noisy_display(59.94, 10_000).into_iter().map(|elapsed| frame(&mut rate, elapsed, 60.0)).collect();
        assert!(!clocks[20..].contains(&0));
        assert!((10_009..=10_011).contains(&clocks.iter().sum::<u64>()));
    }

    #[test]
    fn a_clock_that_costs_more_than_it_lasts_does_not_spiral() {
        let mut rate = FrameRate::new(None);
        let mut clocks = 1;
        for _ in 0..1000 {
            clocks = frame(&mut rate, Time::from_millis(15) * clocks.max(1) as i64, 100.0);
            assert!(clocks <= 11);
        }
        assert!(rate.dropped() > Time::from_secs(40.0));
    }

    #[test]
    fn an_hour_that_goes_missing_is_dropped_and_reported() {
        let mut rate = FrameRate::new(None);
        let step = Time::from_millis(10);
        let frames = [step, step, Time::from_secs(3600.0), step, step];
        assert_eq!(frames.map(|elapsed| frame(&mut rate, elapsed, 100.0)), [1; 5]);
        assert_eq!(rate.dropped(), Time::from_secs(3600.0) - step);
    }

    #[test]
    fn a_low_frame_cap_still_keeps_real_time() {
        let period = Time::from_millis(1000);
        let mut rate = FrameRate::new(Some(period));
        assert_eq!((0..5).map(|_| frame(&mut rate, period, 60.0)).sum::<u64>(), 300);
    }
}
