//! The frame cap.

use std::time::{Duration, Instant};

use crate::tasks::TaskManager;

/// The part of a wait that is spun, since the operating system's timers overshoot by about this.
const SPIN: Duration = if cfg!(windows) { Duration::from_micros(700) } else { Duration::from_micros(125) };
/// Frames over which a steady rate is judged.
const SPELL: u32 = 60;

/// Holds a loop to a rate, to within microseconds and without burning a core. An engine has its
/// own; this is for loops that use the task manager alone.
#[derive(Debug)]
pub struct FrameCap {
    period: Duration,
    due: Instant,
    steady: Option<Steady>,
}

/// Chooses a whole divisor of the full rate that nearly every frame can keep.
#[derive(Debug, Default)]
struct Steady {
    /// Full periods that a frame takes, less one.
    skipped: u32,
    frames: u32,
    late: u32,
    /// Frames that would not have fitted, with a margin, at the next higher rate.
    tight: u32,
}

impl Steady {
    fn note(&mut self, busy: Duration, period: Duration) {
        self.frames += 1;
        self.late += u32::from(busy > period * (self.skipped + 1));
        self.tight += u32::from(busy > (period * self.skipped).mul_f32(0.8));
        if self.frames == SPELL {
            let skipped = match (self.late, self.tight) {
                (late, _) if late > SPELL / 10 => (self.skipped + 1).min(3),
                (_, 0) => self.skipped.saturating_sub(1),
                _ => self.skipped,
            };
            *self = Self { skipped, ..Self::default() };
        }
    }
}

impl FrameCap {
    /// A cap whose first frame is due one `period` from now.
    pub fn new(period: Duration) -> Self {
        Self { period, due: Instant::now() + period, steady: None }
    }

    /// Lets the cap drop to a half, a third or a quarter of its rate while frames miss it.
    pub(crate) fn steady(self, steady: bool) -> Self {
        Self { steady: steady.then(Steady::default), ..self }
    }

    pub(crate) fn note_busy(&mut self, busy: Duration) {
        if let Some(steady) = &mut self.steady {
            steady.note(busy, self.period);
        }
    }

    pub(crate) fn period(&self) -> Duration {
        self.period * self.steady.as_ref().map_or(1, |steady| steady.skipped + 1)
    }

    #[cfg(feature = "window")]
    pub(crate) fn set_period(&mut self, period: Duration) {
        self.period = period;
    }

    #[cfg(feature = "window")]
    pub(crate) fn due(&self) -> Instant {
        self.due
    }

    /// Waits until the next frame is due. If that frame will have parallel work, pass its task
    /// manager, whose threads are then awake when it starts.
    pub fn wait(&mut self, tasks: Option<&TaskManager>) {
        if let Some(sleep) = self.due.checked_duration_since(Instant::now() + SPIN) {
            spin_sleep::native_sleep(sleep);
        }
        if let Some(tasks) = tasks {
            tasks.warm_up();
        }
        // Deadlines follow each other, so errors do not add up. After a long frame they start
        // anew, so no burst of frames follows.
        let (due, now, period) = (self.due, Instant::now(), self.period());
        self.due = if now < due + period / 2 { due } else { now } + period;
        while Instant::now() < due {
            std::hint::spin_loop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_rate_halves_while_frames_miss_and_returns_when_they_fit() {
        let ms = Duration::from_millis;
        let mut cap = FrameCap::new(ms(16)).steady(true);
        let mut run = |busy: [u64; 2]| {
            busy.into_iter().cycle().take(4 * SPELL as usize).for_each(|busy| cap.note_busy(ms(busy)));
            cap.period()
        };
        assert_eq!(run([10, 15]), ms(16));
        assert_eq!(run([14, 20]), ms(32));
        assert_eq!(run([14, 15]), ms(32));
        assert_eq!(run([8, 9]), ms(16));
    }
}
