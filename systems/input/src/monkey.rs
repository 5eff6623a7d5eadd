//! Presses a player's actions and moves their axes at random, to test a game.

use std::collections::BTreeMap;

use purlin::Rng;

use crate::bindings::Seat;

/// The chances in each frame. An action is then held for a fifth of a second about twice a second, and an
/// axis stays for half a second, which is long enough to get somewhere.
const PRESS: f32 = 1.0 / 24.0;
const RELEASE: f32 = 1.0 / 12.0;
const MOVE: f32 = 1.0 / 30.0;

/// Changes the levels for one frame, and returns whether any has changed. They follow from the seed and the frames alone.
pub(crate) fn fidget(levels: &mut BTreeMap<String, f32>, seat: &Seat, seed: u64, frame: u64) -> bool {
    let (mut rng, mut has_changed) = (Rng::new(Rng::new(seed).bits() ^ frame), false);
    for name in seat.actions.keys() {
        let is_held = levels.contains_key(name);
        if rng.chance(if is_held { RELEASE } else { PRESS }) {
            has_changed = true;
            _ = if is_held { levels.remove(name) } else { levels.insert(name.clone(), 1.0) };
        }
    }
    for name in seat.axes.keys() {
        if rng.chance(MOVE) {
            has_changed = true;
            levels.insert(name.clone(), [-1.0, 0.0, 1.0, rng.range(-1.0..1.0)][rng.below(4)]);
        }
    }
    has_changed
}
