//! Sound files as encoders write them and as damage leaves them, and their way to the mix's rate.

use std::f64::consts::TAU;
use std::path::Path;

use crate::yard::*;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/sounds").join(name)).unwrap()
}

/// A WAV file in its plain form, which names no channels, or with a mask in its extensible one.
fn wav(rate: u32, channels: u16, mask: Option<u32>, samples: impl Iterator<Item = f64>) -> Vec<u8> {
    let data: Vec<u8> = samples.flat_map(|sample| ((sample * 32_767.0).round() as i16).to_le_bytes()).collect();
    let tag: u16 = if mask.is_some() { 0xFFFE } else { 1 };
    let sizes = [rate, rate * 2 * u32::from(channels)].map(u32::to_le_bytes);
    let mut format = [
        [tag, channels].map(u16::to_le_bytes).concat(),
        sizes.concat(),
        [2 * channels, 16].map(u16::to_le_bytes).concat(),
    ]
    .concat();
    if let Some(mask) = mask {
        format.extend(
            [22, 0, 16, 0]
                .into_iter()
                .chain(mask.to_le_bytes())
                .chain(*b"\x01\0\0\0\0\0\x10\0\x80\0\0\xAA\0\x38\x9B\x71"),
        );
    }
    let chunk = |name: &[u8], bytes: &[u8]| [name, &(bytes.len() as u32).to_le_bytes(), bytes].concat();
    chunk(b"RIFF", &[&b"WAVE"[..], &chunk(b"fmt ", &format), &chunk(b"data", &data)].concat())
}

/// The mix of a file that plays from the start. Its name says nothing of its format.
fn played(bytes: &[u8], more: &str, clocks: u64) -> Vec<[f32; 2]> {
    let file = tempfile::Builder::new().suffix(".wav").tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    mixed(
        engine(&format!("[[objects]]\naudio = {{ sound = {}, autoplay = true{more} }}", quoted(file.path())))
            .clocks(clocks),
    )
}

/// Its frames, and what is said of it.
fn imported(bytes: &[u8]) -> Result<(u64, String)> {
    let file = tempfile::Builder::new().suffix(".ogg").tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let (importers, path) =
        (purlin_streamer::Importers::new(purlin_standard::registry())?, AssetPath::new(file.path()));
    let frames = importers.facts(&path)?.into_iter().find(|(name, _)| *name == "frames").unwrap().1;
    Ok((frames, importers.take_warnings(&path)?.concat()))
}

/// The level of a tone on the left, and that of all the rest.
fn tone_in(mix: &[[f32; 2]], hz: f64) -> [f64; 2] {
    let waves = |at: usize| (TAU * hz * at as f64 / 48_000.0).sin_cos();
    let (left, count) =
        (|| mix.iter().enumerate().map(|(at, frame)| (waves(at), f64::from(frame[0]))), mix.len() as f64 / 2.0);
    let [sine, cosine] =
        [left().map(|(it, x)| it.0 * x).sum::<f64>() / count, left().map(|(it, x)| it.1 * x).sum::<f64>() / count];
    [sine.hypot(cosine), (left().map(|(it, x)| (x - sine * it.0 - cosine * it.1).powi(2)).sum::<f64>() / count).sqrt()]
}

#[test]
fn a_tone_comes_out_pure_at_any_rate_and_pitch_or_not_at_all_if_it_is_too_high() {
    let mut sweep = Sweep::default();
    for ((rate, pitch), share) in pairs(
        &pairs(&[8000, 22_050, 44_100, 48_000, 96_000, 192_000], &[0.5, 1.0, 1.25, 2.0, 8.0]),
        &[0.02, 0.2, 0.3125, 0.4],
    ) {
        let hz = (f64::from(rate) * share / 40.0).round() * 40.0;
        let tone = wav(
            rate,
            1,
            None,
            (0..(f64::from(rate) * pitch * 0.25) as u32)
                .map(|at| 0.5 * (TAU * hz * f64::from(at) / f64::from(rate)).sin()),
        );
        let mix = played(&tone, &format!(", pitch = {pitch}"), 13);
        let [level, rest] = tone_in(&mix[4800..9600], hz * pitch);
        let is_right = match hz * pitch {
            ..16_000.0 => (level - 0.5).abs() < 0.005,
            24_000.0.. => level < 3e-4,
            _ => true,
        };
        sweep.expect(is_right && rest < 3e-4, (rate, pitch, hz, level, rest));
    }
    sweep.finish();
}

#[test]
fn a_sound_at_the_mixs_own_rate_is_played_sample_for_sample() {
    let samples = [0.5, -0.25, 0.0, 0.75, -0.5, 0.125];
    let mix = played(&wav(48_000, 2, None, samples.into_iter()), "", 3);
    let heard: Vec<f64> =
        mix.iter().skip_while(|frame| **frame == [0.0; 2]).flatten().map(|&sample| f64::from(sample)).collect();
    assert!(
        heard.iter().zip(samples.into_iter().chain([0.0; 99])).all(|(heard, sample)| (heard - sample).abs() < 1e-4)
            && heard.len() > 99
    );
}

#[test]
fn more_channels_are_mixed_down_by_their_places() {
    // For each channel in turn, how loud it is on the left and the right.
    let gains = |mix: Vec<[f32; 2]>, channels: usize| -> Vec<[f32; 2]> {
        let peak = |channel: usize, side: usize| {
            mix[4800 * channel + 1900..][..1000].iter().map(|frame| frame[side]).fold(0.0, f32::max)
        };
        (0..channels).map(|channel| [0, 1].map(|side| (peak(channel, side) * 20.0).round() / 10.0)).collect()
    };
    let of_wav = |channels: usize, mask| {
        let samples =
            (0..800 * channels * channels).map(|at| if at / channels / 800 == at % channels { 0.5 } else { 0.0 });
        gains(played(&wav(8000, channels as u16, mask, samples), "", 50), channels)
    };
    let [left, right, centre, low, left_behind, right_behind] =
        [[1.0, 0.0], [0.0, 1.0], [0.7, 0.7], [0.0, 0.0], [0.7, 0.0], [0.0, 0.7]];
    let five_one = [left, right, centre, low, left_behind, right_behind];
    assert_eq!(of_wav(1, None), [[1.0, 1.0]]);
    assert_eq!(of_wav(4, None), [left, right, left_behind, right_behind]);
    assert_eq!(of_wav(4, Some(0x107)), [left, right, centre, [0.5, 0.5]]);
    assert_eq!(of_wav(5, None), [left, right, centre, left_behind, right_behind]);
    assert_eq!([of_wav(6, None), of_wav(6, Some(0x60F)), gains(played(&fixture("six.ogg"), "", 50), 6)], [five_one; 3]);
    assert_eq!(of_wav(8, Some(0x63F))[4..], [left_behind, right_behind, left_behind, right_behind]);
}

#[test]
fn an_ogg_file_has_its_stated_length_however_short_and_a_chain_plays_through_at_each_links_rate() {
    for (name, frames) in [("100.ogg", 100), ("1000.ogg", 1000), ("4000.ogg", 4000), ("long.ogg", 32_000)] {
        assert_eq!(imported(&fixture(name)).unwrap(), (frames, String::new()));
    }
    assert_eq!(
        imported(&["1000.ogg", "100.ogg", "100.ogg", "long.ogg"].map(fixture).concat()).unwrap(),
        (33_200, String::new())
    );
    let looped = played(&fixture("1000.ogg"), ", looping = true", 60);
    assert!(tone_in(&looped[4800..43_200], 400.0)[0] > 0.47, "padding would put each round out of phase");

    let mix = played(&["4000.ogg", "high.ogg"].map(fixture).concat(), "", 70);
    assert!(tone_in(&mix[4800..19_200], 400.0)[0] > 0.45 && tone_in(&mix[28_800..43_200], 1000.0)[0] > 0.45);
    assert!(mix[50_000..].iter().all(|frame| *frame == [0.0; 2]));
}

#[test]
fn an_mp3_with_no_tag_is_read_to_its_end() {
    assert_eq!(imported(&fixture("tagged.mp3")).unwrap(), (32_000, String::new()));
    let (frames, said) = imported(&fixture("untagged.mp3")).unwrap();
    assert!((32_000..34_500).contains(&frames) && said.is_empty(), "{frames} {said}");
}

#[test]
fn damage_in_the_middle_costs_that_part_and_a_warning_and_a_file_that_is_cut_short_is_refused() {
    let mut sweep = Sweep::default();
    for (name, whole) in [("4000.flac", 4000), ("long.ogg", 32_000), ("tagged.mp3", 32_000)] {
        let (bytes, mut warned) = (fixture(name), 0);
        // Past an Ogg file's headers, and short of its last page.
        for at in (bytes.len() * 45 / 100..bytes.len() * 62 / 100).step_by(bytes.len() / 150) {
            let mut damaged = bytes.clone();
            damaged[at..at + 1 + at % 150].iter_mut().for_each(|byte| *byte ^= 0xFF);
            let outcome = imported(&damaged);
            warned +=
                usize::from(outcome.as_ref().is_ok_and(|(_, said)| said.contains("it is damaged, and plays without")));
            sweep.expect(
                outcome.as_ref().is_ok_and(|(frames, _)| (whole / 4..whole + 1200).contains(frames)),
                (name, at, outcome),
            );
        }
        let cut = imported(&bytes[..bytes.len() * 3 / 4]).map_err(|error| error.to_string());
        sweep.expect(warned > 0 && cut.as_ref().is_err_and(|error| error.contains("cut short")), (name, warned, cut));
    }
    sweep.finish();
}
