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

/// A wav file of a tone at a level, in a folder that must be kept.
fn tone(hz: f32, level: f32, seconds: f32) -> (String, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let (path, format) = (folder.path().join("tone.wav"), hound::SampleFormat::Float);
    let mut writer = hound::WavWriter::create(
        &path,
        hound::WavSpec { channels: 1, sample_rate: 8000, bits_per_sample: 32, sample_format: format },
    )
    .unwrap();
    (0..(8000.0 * seconds) as u32).for_each(|at| {
        writer
            .write_sample(level * (std::f64::consts::TAU * f64::from(hz) * f64::from(at) / 8000.0).sin() as f32)
            .unwrap()
    });
    (format!("sound = {}, autoplay = true", quoted(&path)), folder)
}

/// The rising crossings of zero, and the peak.
fn heard(frames: &[[f32; 2]]) -> (usize, f32) {
    let peak = frames.iter().map(|frame| frame[0]).fold(0.0, f32::max);
    (frames.windows(2).filter(|pair| pair[0][0] < 0.0 && pair[1][0] >= 0.0).count(), (peak * 100.0).round() / 100.0)
}

#[test]
fn short_and_long_sounds_loop_without_a_gap_and_follow_pitch_groups_and_tone() {
    for seconds in [0.25, 6.0] {
        let (sound, _folder) = tone(200.0, 0.8, seconds);
        let scene = format!(
            "[systems.audio]\ngroups.music = 0.5\n[[objects]]\nname = 'band'\naudio = {{ {sound}, looping = true, pitch = 2, group = 'music' }}"
        );
        let conduct = |engine: &mut Engine| {
            engine.host(|host| match host.clock() {
                300 => host.post(ObjectId::named("band"), purlin_interfaces::Tone { volume: 0.5, pitch: 0.25 }),
                420 => host.send(ObjectId::named("band"), purlin_interfaces::StopSound),
                _ => {}
            })
        };
        let mix = mixed(engine(&scene).clocks(480).on_frame_start(conduct));
        let parts = [30..4 * 48_000 + 30, 264_100..312_100, 340_000..384_000].map(|part| heard(&mix[part]));
        assert_eq!(parts, [(1600, 0.4), (100, 0.2), (0, 0.0)], "{seconds} s");
    }
}

#[test]
fn past_the_voice_limit_the_quietest_is_dropped() {
    let ((low, _one), (high, _other)) = (tone(100.0, 0.1, 1.0), tone(1000.0, 0.1, 1.0));
    let voices = [(&high, 1), (&low, 3), (&high, 2), (&low, 4)]
        .map(|(sound, volume)| format!("[[objects]]\naudio = {{ {sound}, volume = {volume} }}\n"));
    let mix = mixed(engine(&format!("[systems.audio]\nvoices = 2\n{}", voices.concat())).clocks(40));
    assert_eq!(heard(&mix[100..24_100]), (50, 0.7));
}
