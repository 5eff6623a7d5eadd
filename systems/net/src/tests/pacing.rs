//! The input delay, against what a clock costs.

use purlin::Time;

use crate::pacing::{Pace, Pacer, Situation};

/// Runs a guest for ten seconds at each cost, in microseconds, on a steady link of so many clocks. Returns its last pace at each.
fn paces(round_trip: u64, costs: &[i64]) -> Vec<Pace> {
    let (mut pacer, mut host, mut clock) = (Pacer::default(), 100, 100.0);
    pacer.set_speed(1.0);
    let mut frame = |cost: i64| {
        host += 1;
        pacer.advance(1.0 / 60.0, 60);
        pacer.measure(round_trip as f64 / 60.0, host, host + 1, 60);
        let (clock_cost, budget) = (Time::from_nanos(cost * 1000), Time::from_millis(8));
        let pace =
            pacer.plan(&Situation { elapsed: 1.0 / 60.0, clock: clock as u64, frontier: host + 1, clock_cost, budget });
        clock += pace.speed + pace.extra as f64;
        assert!(clock as u64 <= host + 1 + u64::from(pace.window), "it stalls at {cost} µs: {pace:?}");
        assert!(host < 130 || pace.extra == 0, "it jumps at {cost} µs");
        pace
    };
    costs.iter().map(|&cost| (0..600).map(|_| frame(cost)).last().unwrap()).collect()
}

#[test]
fn the_delay_rises_with_the_cost_of_a_clock_down_to_lock_step_and_falls_again_without_a_stall() {
    for round_trip in [1, 4, 8] {
        let paces = paces(round_trip, &[100, 1000, 2500, 6000, 1000, 100]);
        let delays: Vec<_> = paces.iter().map(|pace| u64::from(pace.input_delay)).collect();
        assert!(delays[..4].is_sorted() && delays[3] > round_trip + 2 && delays[4] < delays[3], "{delays:?}");
        assert_eq!((delays[0], delays[5], paces[3].window), (0, 0, 0));
        assert!(delays[2] + 3 >= round_trip && paces[2].window < 8, "{paces:?}");
    }
}
