//! How a call into a parallel library scales with threads, as measured, and so how many it should get.
//!
//! The library's own tasks are hidden, so all that can be measured is how long a call takes. Two calls
//! in a row cost about the same. Where their numbers of threads differ, their times tell whether the
//! further threads paid, and give the serial share in Amdahl's law (the Karp–Flatt metric). To have
//! such pairs, a call is now and then tried on half or twice the usual number.

use std::time::Duration;

use super::meter::Effort;

/// The least work for each thread, in nanoseconds. With less, waking it costs what it saves.
const MIN_SHARE: f32 = 250_000.0;
/// Further threads pay if they make a call this much faster.
const MIN_GAIN: f32 = 1.05;
/// No measurement is exact enough to tell a smaller serial share from none.
const MIN_SERIAL_SHARE: f32 = 0.02;
/// About the longest that a sleeping thread takes to wake.
pub(super) const WAKE: Duration = Duration::from_micros(150);

#[derive(Clone, Copy)]
struct Sample {
    threads: usize,
    nanos: f32,
}

/// Counts calls down, from twice as many each time.
#[derive(Clone, Copy)]
struct Backoff {
    left: u32,
    next: u32,
}

impl Backoff {
    fn new(first: u32) -> Self {
        Self { left: first, next: first }
    }

    fn restart(&mut self, longest: u32) {
        *self = Self { left: self.next, next: (2 * self.next).min(longest) };
    }

    /// Counts a call, and says whether the count had run out before it.
    fn is_over(&mut self) -> bool {
        let is_over = self.left == 0;
        self.left = self.left.saturating_sub(1);
        is_over
    }
}

/// What is known of the calls from one place in the source.
#[derive(Clone, Copy)]
pub(super) struct Scaling {
    last: Option<Sample>,
    /// What a call would take on one thread. It rises at once and falls slowly.
    work: f32,
    serial_share: Option<f32>,
    /// More threads than this were found not to pay.
    ceiling: usize,
    /// Whether further threads paid, if the last two calls can tell.
    paid: Option<bool>,
    until_trial: Backoff,
    tries_more: bool,
    /// By what factor the call's cost has changed since trials last began anew.
    drift: f32,
    /// After a call has waited in vain, the next few ask only for the threads that it got.
    shortage: Option<(usize, Backoff)>,
}

impl Scaling {
    const FIRST_TRIAL: u32 = 4;
    const RAREST_TRIAL: u32 = 256;
    const LONGEST_SHORTAGE: u32 = 64;

    pub fn new() -> Self {
        Self {
            last: None,
            work: 0.0,
            serial_share: None,
            ceiling: usize::MAX,
            paid: None,
            until_trial: Backoff::new(Self::FIRST_TRIAL),
            tries_more: false,
            drift: 1.0,
            shortage: None,
        }
    }

    /// The threads to ask for in the next call. The first call asks for all.
    pub fn choose(&mut self, most: usize) -> usize {
        if self.last.is_none() {
            return most;
        }
        let affordable = ((self.work / MIN_SHARE) as usize).clamp(1, most);
        let usual = affordable.min(self.ceiling);
        if let Some((threads, backoff)) = &mut self.shortage
            && !backoff.is_over()
        {
            return usual.min(*threads);
        }
        if affordable == 1 || !self.until_trial.is_over() {
            return usual;
        }
        self.until_trial.restart(Self::RAREST_TRIAL);
        self.tries_more = !self.tries_more;
        let more = affordable.min(2 * usual);
        if are_comparable(usual, more) && (self.tries_more || usual == 1) { more } else { usual.div_ceil(2) }
    }

    /// How long to wait for `wanted` threads with `at_hand`: most of what the rest would save.
    pub fn longest_wait(&self, at_hand: usize, wanted: usize) -> Duration {
        let saving = self.work * (self.share_of_time(at_hand) - self.share_of_time(wanted));
        Duration::from_nanos((saving * 2.0 / 3.0) as u64).max(WAKE)
    }

    /// Notes a call that asked for `wanted` threads and got `threads`. Returns its work and span.
    pub fn record(&mut self, wanted: usize, threads: usize, took: Duration) -> Effort {
        let sample = Sample { threads, nanos: (took.as_nanos() as f32).max(1.0) };
        let is_first = self.last.is_none();
        if let Some(before) = self.last.filter(|before| before.threads == threads) {
            self.drift *= sample.nanos / before.nanos;
        }
        let paid = self.last.replace(sample).and_then(|before| self.compare(before, sample));
        self.paid = paid;
        if threads < wanted && !is_first {
            let mut backoff = self.shortage.map_or(Backoff::new(1), |(_, backoff)| backoff);
            backoff.restart(Self::LONGEST_SHORTAGE);
            self.shortage = Some((threads, backoff));
        } else if self.shortage.is_some_and(|(scarce, _)| threads > scarce) {
            self.shortage = None;
        }

        let work = sample.nanos / self.share_of_time(threads);
        self.work = work.max(0.5 * (self.work + work));
        if !(0.5..2.0).contains(&self.drift) {
            self.try_anew();
        }
        // Until a trial has shown better, the call's whole length counts as its longest chain.
        let span = self.serial_share.filter(|_| work >= 2.0 * MIN_SHARE).map_or(sample.nanos, |share| share * work);
        Effort { work: work as u64, span: span as u64 }
    }

    /// The time on `threads` threads over that on one, by Amdahl's law.
    fn share_of_time(&self, threads: usize) -> f32 {
        let serial = self.serial_share.unwrap_or(0.0);
        serial + (1.0 - serial) / threads as f32
    }

    /// Learns from two calls in a row. Returns whether the one with more threads was the faster.
    fn compare(&mut self, a: Sample, b: Sample) -> Option<bool> {
        let (few, many) = if a.threads < b.threads { (a, b) } else { (b, a) };
        if !are_comparable(few.threads, many.threads) || few.nanos < MIN_SHARE {
            return None;
        }
        // Solves `gain = share_of_time(few) / share_of_time(many)` for the serial share.
        let gain = few.nanos / many.nanos;
        let [per_few, per_many] = [few, many].map(|sample| (sample.threads as f32).recip());
        let share =
            if gain > 1.0 { (per_few - gain * per_many) / (gain * (1.0 - per_many) - (1.0 - per_few)) } else { 1.0 };
        let share = share.clamp(MIN_SERIAL_SHARE, 1.0);
        self.serial_share = Some(self.serial_share.map_or(share, |old| 0.75 * old + 0.25 * share));

        // A trial is compared with the calls before and after it. Both must agree, so that a call
        // that merely cost more or less than its neighbour changes nothing.
        let pays = gain >= MIN_GAIN;
        let ceiling = if pays { self.ceiling.max(many.threads) } else { self.ceiling.min(few.threads) };
        if self.paid == Some(pays) && ceiling != self.ceiling {
            self.ceiling = ceiling;
            self.try_anew();
        }
        Some(pays)
    }

    /// What was learnt may no longer hold, so trials come often again.
    fn try_anew(&mut self) {
        self.until_trial = Backoff { left: self.until_trial.left.min(Self::FIRST_TRIAL), next: Self::FIRST_TRIAL };
        self.drift = 1.0;
    }
}

/// Whether the numbers differ enough for the difference in time to stand out from noise.
fn are_comparable(few: usize, many: usize) -> bool {
    2 * many >= 3 * few
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes calls that take `micros` of their threads, and that get at most `free` of `most`.
    /// Returns the threads that each asked for, and the last one's effort.
    fn call(
        scaling: &mut Scaling,
        calls: usize,
        (free, most): (usize, usize),
        mut micros: impl FnMut(usize) -> f32,
    ) -> (Vec<usize>, Effort) {
        let mut effort = Effort::default();
        let one = |_| {
            let wanted = scaling.choose(most);
            let threads = wanted.min(free);
            effort = scaling.record(wanted, threads, Duration::from_secs_f32(micros(threads) / 1e6));
            wanted
        };
        ((0..calls).map(one).collect(), effort)
    }

    fn amdahl(micros: f32, serial: f32) -> impl Fn(usize) -> f32 {
        move |threads| micros * (serial + (1.0 - serial) / threads as f32)
    }

    fn share_with(asked: &[usize], threads: usize) -> f32 {
        asked.iter().filter(|&&asked| asked == threads).count() as f32 / asked.len() as f32
    }

    #[test]
    fn a_cheap_call_stays_serial_and_one_that_grows_is_shared_at_once() {
        for most in [2, 3, 16, 64] {
            let mut scaling = Scaling::new();
            let (asked, effort) = call(&mut scaling, 300, (most, most), amdahl(100.0, 0.2));
            assert_eq!((share_with(&asked[20..], 1), effort.span), (1.0, effort.work), "of {most}");
            assert_eq!(call(&mut scaling, 2, (most, most), amdahl(50_000.0, 0.2)).0, [1, most]);
        }
    }

    #[test]
    fn an_expensive_call_keeps_its_threads_through_noise_and_shows_its_serial_share() {
        for (most, serial) in [(2, 0.2), (2, 0.5), (4, 0.1), (16, 0.05), (16, 0.15)] {
            let (mut phase, exact) = (0.0f32, amdahl(40_000.0, serial));
            let noisy = |threads| {
                phase = (phase + 0.618_034).fract();
                exact(threads) * (0.98 + 0.04 * phase)
            };
            let (asked, Effort { work, span }) = call(&mut Scaling::new(), 1000, (most, most), noisy);
            assert!(share_with(&asked, most) > 0.98, "{serial} of {most}: {asked:?}");
            assert!((work as f32 / 4e7 - 1.0).abs() < 0.15, "{serial} of {most}: work {work}");
            assert!((span as f32 / work as f32 - serial).abs() < 0.04, "{serial} of {most}: span {span}");
        }
    }

    #[test]
    fn threads_that_do_not_pay_are_given_up_and_taken_again_when_they_do() {
        for (cores, most) in [(1, 2), (2, 8), (4, 16), (8, 64)] {
            let (mut scaling, alone) = (Scaling::new(), amdahl(80_000.0, 0.01));
            let crowded = |threads: usize| alone(threads.min(cores)) * (threads as f32 / cores as f32).max(1.0);
            let (asked, _) = call(&mut scaling, 600, (most, most), crowded);
            assert!(share_with(&asked[100..], cores) > 0.97, "{cores} of {most}: {asked:?}");
            let (asked, _) = call(&mut scaling, 1000, (most, most), &alone);
            assert!(share_with(&asked[700..], most) > 0.97, "{cores} of {most}: {asked:?}");
        }
    }

    #[test]
    fn threads_that_never_come_are_seldom_waited_for() {
        let mut scaling = Scaling::new();
        let (asked, _) = call(&mut scaling, 1000, (1, 4), amdahl(10_000.0, 0.2));
        assert!(share_with(&asked, 1) > 0.97, "{asked:?}");
        assert!(scaling.longest_wait(1, 4) < Duration::from_millis(10), "no wait is as long as the call");
        let (asked, _) = call(&mut scaling, 300, (4, 4), amdahl(10_000.0, 0.2));
        assert!(share_with(&asked[66..], 4) > 0.95, "{asked:?}");
    }
}
