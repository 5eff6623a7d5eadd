//! Reads a sound at any speed, without what is too high for the mix.
//!
//! The filters are rubato's windowed sincs. Its resamplers are made for one ratio each, and a voice's pitch may
//! change at any time, so a voice picks from a ladder of filters that all voices share.

use std::sync::OnceLock;

use purlin::math;
use purlin_interfaces::glam::Vec2;
use rubato::sinc_interpolator::{AnyInterpolator, SincInterpolator, make_interpolator};
use rubato::{WindowFunction, calculate_cutoff};

/// Each filter lets through a quarter of an octave less than the last, down to eight octaves.
const RUNGS_AN_OCTAVE: f64 = 4.0;
const RUNGS: usize = 33;
/// The length of the first filter. The others are longer by as much as they let through less, up to the limit.
const TAPS: usize = 64;
const MAX_TAPS: usize = 4096;
/// The places between two frames that the first filter is worked out for.
const PHASES: f64 = 256.0;
/// The frames before the present one that are kept, for the longest filter.
const HISTORY: usize = MAX_TAPS / 2;

/// The filter for a sound of which `step` frames pass for each of the mix.
fn filter_for(step: f64) -> &'static AnyInterpolator<f32> {
    static FILTERS: [OnceLock<AnyInterpolator<f32>>; RUNGS] = [const { OnceLock::new() }; RUNGS];
    let rung = ((math::log2(step) * RUNGS_AN_OCTAVE - 1e-6).ceil() as usize).min(RUNGS - 1);
    FILTERS[rung].get_or_init(|| {
        let (fastest, window) = (math::exp2(rung as f64 / RUNGS_AN_OCTAVE), WindowFunction::Blackman);
        let taps = ((TAPS as f64 * fastest) as usize).next_multiple_of(8).min(MAX_TAPS);
        let cutoff = Some(calculate_cutoff::<f32>(TAPS, window));
        make_interpolator(taps, fastest.recip(), cutoff, (PHASES / fastest).ceil().max(2.0) as usize, window)
    })
}

pub(crate) struct Resampler {
    /// The left and the right samples about the present frame. The right are unused for a sound in mono.
    waves: [Vec<f32>; 2],
    is_stereo: bool,
    /// The present, in frames of `waves`.
    at: f64,
    /// Where the sound has ended, once that has been read.
    end: Option<usize>,
}

impl Resampler {
    pub fn new(is_stereo: bool) -> Self {
        Self { waves: [vec![0.0; HISTORY], vec![0.0; HISTORY]], is_stereo, at: HISTORY as f64, end: None }
    }

    /// The next frames of the mix, to the end of the sound that `source` reads.
    pub fn frames(&mut self, step: f64, mut source: impl FnMut() -> Option<[f32; 2]>) -> impl Iterator<Item = Vec2> {
        // At the mix's own rate, the sound is played as it is.
        let filter = (step != 1.0 || self.at.fract() != 0.0).then(|| filter_for(step));
        let reach = filter.map_or(0, |filter| filter.nbr_points() / 2);
        std::iter::from_fn(move || {
            self.forget_the_past();
            let whole = self.at as usize;
            while self.waves[0].len() < whole + reach + 3 {
                let frame = if self.end.is_none() { source() } else { None };
                self.end = self.end.or(frame.is_none().then_some(self.waves[0].len()));
                self.waves.iter_mut().zip(frame.unwrap_or_default()).for_each(|(wave, sample)| wave.push(sample));
            }
            if self.end.is_some_and(|end| whole >= end + reach) {
                return None;
            }
            let read = |wave: &[f32]| filter.map_or(wave[whole], |filter| between(filter, wave, self.at));
            let left = read(&self.waves[0]);
            let frame = Vec2::new(left, if self.is_stereo { read(&self.waves[1]) } else { left });
            self.at += step;
            Some(frame)
        })
    }

    fn forget_the_past(&mut self) {
        if self.at as usize >= 2 * HISTORY && self.waves[0].len() >= HISTORY {
            self.waves.iter_mut().for_each(|wave| _ = wave.drain(..HISTORY));
            (self.at, self.end) = (self.at - HISTORY as f64, self.end.map(|end| end.saturating_sub(HISTORY)));
        }
    }
}

/// The wave at a place between its frames, from the two nearest places that the filter is worked out for.
fn between(filter: &AnyInterpolator<f32>, wave: &[f32], at: f64) -> f32 {
    let (phases, half) = (filter.nbr_sincs(), filter.nbr_points() / 2);
    // Phase `p` at index `i` is the wave at `i + half - 1 + (p + 1) / phases`.
    let fine = (at + 1.0 - half as f64) * phases as f64 - 1.0;
    let [before, after] = [0, 1].map(|next| {
        let fine = fine as usize + next;
        filter.get_sinc_interpolated(wave, fine / phases, fine % phases)
    });
    before + (after - before) * fine.fract() as f32
}
