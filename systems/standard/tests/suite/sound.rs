//! Audio, checked in the mix that it writes.

use crate::support::*;

/// The length of the mix in frames, and the peak of each channel.
fn mix(scene: &str, clocks: u64) -> (usize, [i32; 2]) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mix.wav");
    engine(scene).set("audio.output", &quoted(&path)).clocks(clocks).run().unwrap();
    let samples: Vec<i32> = hound::WavReader::open(path).unwrap().samples().map(Result::unwrap).collect();
    (
        samples.len() / 2,
        [0, 1].map(|channel| samples.iter().skip(channel).step_by(2).map(|sample| sample.abs()).max().unwrap()),
    )
}

#[test]
fn left_is_left_and_distance_fades() {
    let from = |x: f32| {
        mix(
            &format!(
                "[[objects]]\ngeometry.position = [{x}, 0, 0]\naudio = {{ sound = 'sounds/knock.wav', autoplay = true }}"
            ),
            30,
        )
    };
    let ((frames, [left, right]), (_, [far_left, _])) = (from(-4.0), from(-50.0));
    assert_eq!(frames, 24_000);
    assert!(left > 4 * right && right > 0 && (9..=11).contains(&(left / far_left)), "{left} {right} {far_left}");
}

#[test]
fn impacts_are_heard_and_a_heap_of_them_does_not_clip() {
    let crates: String = (0..60)
        .map(|at| {
            format!("[[objects]]\nprefab = 'crate'\ngeometry.position = [{}, {}, 0]\n", at % 6 * 2 - 5, 2 + at / 6 * 2)
        })
        .collect();
    let scene = format!(
        "[prefabs.crate]\nphysics = {{}}\naudio = {{ impact = 'sounds/thud.wav', volume = 4 }}\n{crates}[[objects]]\nphysics = {{ body = 'fixed', size = [40, 1, 40] }}"
    );
    assert_eq!(mix(&scene, 15).1, [0, 0]);
    assert!(mix(&scene, 120).1.iter().all(|peak| (25_000..32_767).contains(peak)));
}
