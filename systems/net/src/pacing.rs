//! Where a guest's clock should stand, and how far it guesses. It reads no time itself, so tests drive it by hand.
//!
//! Input must reach the host just before the clock that it is meant for. The host says which clock was next when each of the guest's
//! datagrams came, and from that follows the *arrival*: the clock that one sent now would meet. The guest stays a margin ahead of that,
//! less its input delay. All between the host's last turn and there is guessed, so the delay is what a rollback cannot afford.

use purlin::Time;

/// The most clocks that are guessed as a rule. Past a fifth of a second, guesses are wrong by too much to hide.
const MAX_DEPTH: f64 = 12.0;
/// What a rollback costs for each clock, as a multiple of a clock.
const ROLLBACK_COST: f64 = 1.5;
/// The share of each new measurement in the estimates.
const GAIN: f64 = 0.05;
/// An arrival that is off by this many clocks is no noise: the host has paused, loaded or stalled.
const SURPRISE: f64 = 20.0;
/// For each clock that it is off, a guest runs so much faster or slower, up to a limit that nobody sees.
const STEERING: [f64; 2] = [0.02, 0.1];
/// From this many clocks behind it jumps, by no more in a frame than takes this many seconds.
const JUMP: [f64; 2] = [10.0, 0.05];
/// The seconds between two steps of the input delay.
const DELAY_STEP: f64 = 0.2;

/// What is known as a frame begins.
pub struct Situation {
    /// Seconds since the last frame.
    pub elapsed: f64,
    pub clock: u64,
    /// The first clock whose turn has not come.
    pub frontier: u64,
    pub clock_cost: Time,
    /// What a rollback may take.
    pub budget: Time,
}

#[derive(Debug, Default, PartialEq)]
pub struct Pace {
    pub speed: f64,
    pub extra: u64,
    pub window: u16,
    pub input_delay: u16,
}

#[derive(Default)]
pub struct Pacer {
    /// The host's game time as a multiple of real time.
    speed: f64,
    arrival: Option<f64>,
    /// The mean error of that, in clocks.
    jitter: f64,
    /// How far the arrival is past the frontier.
    lag: Option<f64>,
    delay: Option<f64>,
    since_delay_step: f64,
    /// Whether it has got to where it should be since it joined, or since the host's clocks last stood still.
    is_settled: bool,
}

impl Pacer {
    pub fn set_speed(&mut self, speed: f64) {
        if speed != self.speed {
            *self = Self { speed, delay: self.delay, ..Self::default() };
        }
    }

    /// The guest has loaded a state.
    pub fn unsettle(&mut self) {
        self.is_settled = false;
    }

    /// Called before the frame's measurements.
    pub fn advance(&mut self, elapsed: f64, clock_hz: u32) {
        self.arrival.iter_mut().for_each(|arrival| *arrival += elapsed * self.speed * f64::from(clock_hz));
    }

    /// A datagram that was sent `age` seconds ago has met the host's `clock`. `frontier` is as of the answer.
    pub fn measure(&mut self, age: f64, clock: u64, frontier: u64, clock_hz: u32) {
        let measured = clock as f64 + age * self.speed * f64::from(clock_hz);
        let arrival = self.arrival.get_or_insert(measured);
        let error = measured - *arrival;
        if error.abs() > SURPRISE {
            *arrival = measured;
        } else {
            *arrival += error * GAIN;
            self.jitter += (error.abs() - self.jitter) * GAIN;
        }
        // While a state or a lost turn is on its way, the frontier says nothing of the link.
        let lag = (*arrival - frontier as f64).min(measured - clock as f64 + 1.0);
        self.lag = Some(self.lag.map_or(lag, |mean| mean + (lag - mean) * GAIN));
    }

    /// Runs up to the host's last turn, and waits there.
    pub fn follow(&self, now: &Situation) -> Pace {
        let extra = now.frontier.saturating_sub(now.clock).min(most_extra(now));
        Pace { extra, input_delay: self.delay.unwrap_or(0.0) as u16, ..Pace::default() }
    }

    pub fn plan(&mut self, now: &Situation) -> Pace {
        let Some((arrival, lag)) = self.arrival.zip(self.lag).filter(|_| self.speed > 0.0) else {
            return self.follow(now);
        };
        // Input's first copy may be lost. So may a turn's first two, which only lock-step has to wait for.
        let (margin, cushion) = (1.0 + 2.0 * self.jitter, 3.0 + 2.0 * self.jitter);
        let affordable = (now.budget.secs() / (now.clock_cost.secs() * ROLLBACK_COST).max(1e-9)).min(MAX_DEPTH);
        let is_lock_step = affordable < 2.0;
        let wanted = (lag + margin + 1.0 + if is_lock_step { cushion } else { -affordable }).max(0.0);

        let delay = self.delay.filter(|_| self.is_settled).unwrap_or(wanted.round());
        self.since_delay_step += now.elapsed;
        let is_stepping =
            ((wanted - delay).abs() > 1.0 || wanted == 0.0 && delay > 0.0) && self.since_delay_step > DELAY_STEP;
        let delay = if is_stepping { delay + (wanted - delay).signum() } else { delay };
        (self.delay, self.since_delay_step) = (Some(delay), if is_stepping { 0.0 } else { self.since_delay_step });

        let behind = arrival + margin - delay - now.clock as f64;
        // On the way down to lock-step it guesses less and less, and does not stop dead.
        let excess = (wanted - delay - behind - 2.0).max(0.0);
        let window =
            if is_lock_step { excess * 2.0 } else { (2.0 * affordable + 2.0).max(affordable + excess + cushion) };
        self.is_settled |= (-1.0..2.0).contains(&behind);
        let jumps = behind > JUMP[0] || !self.is_settled;
        Pace {
            speed: if self.is_settled {
                self.speed * (1.0 + (behind * STEERING[0]).clamp(-STEERING[1], STEERING[1]))
            } else {
                0.0
            },
            extra: if jumps { (behind.ceil().max(0.0) as u64).min(most_extra(now)) } else { 0 },
            window: window.min(4.0 * MAX_DEPTH) as u16,
            input_delay: delay as u16,
        }
    }
}

fn most_extra(now: &Situation) -> u64 {
    (JUMP[1] / now.clock_cost.secs().max(1e-9)).clamp(4.0, 64.0) as u64
}
