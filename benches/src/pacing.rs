//! How exact a frame cap is, and what an idle engine costs.

use std::time::{Duration, Instant};

use purlin::{Engine, FrameCap, Registry};

use crate::protocol::{Case, Order, PERIOD, serve};

/// Its figure is how far the time from one frame to the next is off the period.
struct Cap<W>(W, Instant);

impl<W: FnMut()> Case for Cap<W> {
    fn run(&mut self, _: usize) {
        (self.0)();
    }

    fn checksum(&mut self) -> u64 {
        PERIOD.as_nanos() as u64
    }

    fn runs_a_round(&self) -> Option<usize> {
        Some(24)
    }

    fn figure(&mut self, _: Duration) -> Duration {
        let last = std::mem::replace(&mut self.1, Instant::now());
        (self.1 - last).abs_diff(PERIOD)
    }
}

/// An empty scene at 60 frames a second, whose CPU use is the figure of interest.
struct Empty(Engine, FrameCap);

const FRAME: Duration = Duration::from_nanos(16_666_667);

impl Case for Empty {
    fn run(&mut self, _: usize) {
        self.0.frame(FRAME).expect("an empty scene cannot fail");
    }

    fn checksum(&mut self) -> u64 {
        self.0.clock()
    }

    fn runs_a_round(&self) -> Option<usize> {
        Some(15)
    }

    fn wait(&mut self) {
        self.1.wait(None);
    }
}

pub fn run(order: &Order) -> purlin::Result<()> {
    let (mut cap, mut due) = (FrameCap::new(PERIOD), Instant::now());
    let with_spin_sleep = move || {
        due = (due + PERIOD).max(Instant::now());
        spin_sleep::sleep_until(due);
    };
    match (&*order.workload, &*order.implementation) {
        ("frame_cap", "purlin") => serve(Cap(move || cap.wait(None), Instant::now())),
        ("frame_cap", _) => serve(Cap(with_spin_sleep, Instant::now())),
        _ => serve(Empty(Engine::builder(Registry::new()).threads(order.threads).build()?, FrameCap::new(FRAME))),
    }
    Ok(())
}
