//! The snapshot workloads: objects with four values, of which a clock changes one on all of them or on a thousand.
//!
//! A run takes a snapshot, runs a clock and restores the snapshot. Its figure is what that takes beyond a clock with no
//! snapshot, since Purlin copies a value when the clock first changes it. In `snapshot_calls` it is the two calls alone.

use std::time::{Duration, Instant};

use purlin_interfaces::glam::{Quat, Vec3};

use crate::protocol::Case;

pub const WORKLOADS: [&str; 5] =
    ["snapshot_all", "snapshot_few_10k", "snapshot_few_1m", "snapshot_calls_10k", "snapshot_calls_1m"];
pub const FEW: usize = 1000;

/// The number of objects, and whether all of them change.
pub fn size_of(workload: &str) -> (usize, bool) {
    (if workload.ends_with("1m") { 1_000_000 } else { 10_000 }, workload.ends_with("all"))
}

/// Place, speed, turn and health.
pub fn first_values(index: usize) -> (Vec3, Vec3, Quat, u32) {
    (Vec3::new((index % 1000) as f32, 0.0, 0.0), Vec3::X, Quat::IDENTITY, 100)
}

pub trait Rewindable {
    type Snapshot;
    fn clock(&mut self);
    fn snapshot(&mut self) -> Self::Snapshot;
    fn restore(&mut self, snapshot: &Self::Snapshot);
    /// The sum of all places along X.
    fn checksum(&mut self) -> u64;
}

/// Several in a row, so that neither world is timed with the other's data in the caches.
fn median_of(mut time: impl FnMut() -> Duration) -> Duration {
    let mut times = [(); 9].map(|()| time());
    times.sort_unstable();
    times[times.len() / 2]
}

/// Two worlds, of which the second takes no snapshot.
pub struct Pair<W> {
    worlds: [W; 2],
    took: [Duration; 2],
    counts_clock: bool,
}

impl<W> Pair<W> {
    pub fn of(workload: &str, worlds: [W; 2]) -> Self {
        Self { worlds, took: [Duration::ZERO; 2], counts_clock: !workload.contains("calls") }
    }
}

impl<W: Rewindable> Case for Pair<W> {
    fn run(&mut self, _: usize) {
        let [rewound, plain] = &mut self.worlds;
        let with_snapshot = || {
            let start = Instant::now();
            let snapshot = rewound.snapshot();
            let before = Instant::now();
            rewound.clock();
            let left_out = if self.counts_clock { Duration::ZERO } else { before.elapsed() };
            rewound.restore(&snapshot);
            drop(snapshot);
            // So that the next clock changes other objects.
            (start.elapsed() - left_out, rewound.clock()).0
        };
        let without = || {
            let start = Instant::now();
            plain.clock();
            start.elapsed()
        };
        self.took = [median_of(with_snapshot), median_of(without)];
    }

    fn figure(&mut self, _: Duration) -> Duration {
        if self.counts_clock { self.took[0].saturating_sub(self.took[1]) } else { self.took[0] }
    }

    fn checksum(&mut self) -> u64 {
        let [rewound, plain] = self.worlds.each_mut().map(W::checksum);
        assert_eq!(rewound, plain, "the clock that was undone has left a trace");
        plain
    }
}
