//! Seeded random numbers, and the mixing from which ids are derived too.

use std::ops::Range;

const STEP: u64 = 0x9E37_79B9_7F4A_7C15;

/// SplitMix64's finaliser: a bijection in which each input bit flips about half the output.
#[inline]
fn scramble(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

/// The key for `part` of what `key` stands for. Saves and recordings depend on it staying as it is.
#[inline]
pub(crate) fn derive(key: u64, part: u64) -> u64 {
    scramble(key.wrapping_add(part.wrapping_add(1).wrapping_mul(STEP)))
}

pub(crate) fn key_of(name: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes())
}

/// A stream of random numbers that is the same in every run. It is not fit for cryptography.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Rng(u64);

impl Rng {
    /// The stream for `seed`. Systems get theirs from [`Task::rng`](crate::Task::rng).
    #[inline]
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// 64 random bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(STEP);
        scramble(self.0)
    }

    /// A number from 0 up to, but not including, `end`. It is 0 if `end` is.
    #[inline]
    pub fn below(&mut self, end: usize) -> usize {
        ((u128::from(self.bits()) * end as u128) >> 64) as usize
    }

    /// A number spread evenly over `range`.
    #[inline]
    pub fn range(&mut self, range: Range<f32>) -> f32 {
        range.start + (range.end - range.start) * ((self.bits() >> 40) as f32 / (1 << 24) as f32)
    }

    /// `true` with the given probability.
    #[inline]
    pub fn chance(&mut self, probability: f32) -> bool {
        self.range(0.0..1.0) < probability
    }
}
