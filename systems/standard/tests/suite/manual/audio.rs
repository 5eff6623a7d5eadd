//! The settings and keys of audio, checked in the mix that it writes.

use purlin::{EngineBuilder, Host};

use crate::yard::*;

/// A folder with `level.wav`: half a second at a steady 0.1.
fn studio() -> tempfile::TempDir {
    let (folder, sample_format) = (tempfile::tempdir().unwrap(), hound::SampleFormat::Float);
    let spec = hound::WavSpec { channels: 1, sample_rate: 48_000, bits_per_sample: 32, sample_format };
    let mut writer = hound::WavWriter::create(folder.path().join("level.wav"), spec).unwrap();
    (0..24_000).for_each(|_| writer.write_sample(0.1_f32).unwrap());
    folder
}

/// The mix of a second. `act` is called before the third clock.
fn second_of(scene: &str, act: impl Fn(&mut Task<Host>) + Send + 'static) -> Vec<[f32; 2]> {
    let folder = studio();
    let builder: EngineBuilder = engine("").scene(Scene::text(folder.path().join("scene.toml"), scene)).clocks(60);
    mixed(builder.on_frame_start(move |engine| engine.host(|host| _ = (host.clock() == 2).then(|| act(host)))))
}

/// Left and right after so many seconds, in hundredths of the file's level.
fn level(mix: &[[f32; 2]], seconds: f32) -> [i32; 2] {
    mix[(seconds * 48_000.0) as usize].map(|sample| (sample * 1000.0).round() as i32)
}

fn radio(keys: &str) -> String {
    format!("[[objects]]\nname = 'it'\naudio.sound = 'level.wav'\n{keys}\n")
}

#[test]
fn a_sound_waits_to_be_played_and_plays_once_and_at_twice_the_pitch_for_half_as_long() {
    let levels = |mix: Vec<[f32; 2]>| [0.2, 0.45, 0.9].map(|seconds| level(&mix, seconds)[0]);
    let played = |keys| levels(second_of(&radio(keys), |host| host.send("it".into(), PlaySound)));
    assert!(second_of(&radio(""), |_| ()).iter().all(|frame| *frame == [0.0; 2]));
    assert_eq!(["", "audio.pitch = 2", "audio.looping = true"].map(played), [[100, 100, 0], [100, 0, 0], [100; 3]]);
}

#[test]
fn the_volumes_of_the_whole_the_group_and_the_object_multiply_and_the_group_is_effects() {
    let heard = |(settings, keys): (&str, &str)| {
        let scene = format!("[systems.audio]\n{settings}\n{}audio.autoplay = true", radio(keys));
        level(&second_of(&scene, |_| ()), 0.2)[0]
    };
    let cases = [
        ("groups.music = 0.5", ""),
        ("groups.effects = 0.5", ""),
        ("groups.effects = 0.5", "audio.group = 'speech'"),
        ("volume = 0.2\ngroups.effects = 0.5", "audio.volume = 3"),
    ];
    assert_eq!(cases.map(heard), [100, 50, 100, 30]);
}

#[test]
fn a_sound_is_heard_from_the_viewpoint_follows_its_object_and_fades_beyond_its_range() {
    let at = |z: f64, keys: &str| radio(&format!("geometry.position = [0, 0, {z}]\naudio.autoplay = true\n{keys}"));
    let heard = |scene: String| level(&second_of(&scene, |_| ()), 0.3);
    assert_eq!([2.0, 5.0, 10.0, 50.0].map(|z| heard(at(z, ""))), [[71; 2], [71; 2], [35; 2], [7; 2]]);
    assert_eq!(["audio.range = 25", "audio.placed = false"].map(|keys| heard(at(50.0, keys))), [[35; 2], [100; 2]]);
    let moved = second_of(&at(2.0, ""), |host| host.post("it".into(), Position(DVec3::Z * 10.0)));
    assert_eq!(level(&moved, 0.3), [35; 2]);

    // The eye is 3 m from it, and has it on the left or on the right.
    let eye = |yaw| format!("[[objects]]\ncamera = {{ kind = 'fly', target = [3, 0, 50], pitch = 0, yaw = {yaw} }}");
    assert_eq!([0, 180].map(|yaw| heard(at(50.0, &eye(yaw)))), [[99, 16], [16, 99]]);
}

#[test]
fn the_six_hardest_impacts_of_a_frame_are_played_and_so_is_a_joint_that_breaks() {
    let hit = |speeds: &'static [u8]| {
        let strike = move |host: &mut Task<Host>| {
            for (at, &speed) in speeds.iter().enumerate() {
                let impact = Impact::new(ObjectId::SCENE, DVec3::ZERO, speed.into());
                host.send(ObjectId::named(&format!("it-{at}")), impact);
            }
        };
        level(&second_of("[[objects]]\nname = 'it'\ncount = 9\naudio.impact = 'level.wav'", strike), 0.2)[0]
    };
    let six = hit(&[3, 4, 5, 6, 7, 8]);
    assert_eq!(hit(&[1, 8, 2, 7, 3, 6, 4, 1, 5]), six);
    assert!(hit(&[4, 5, 6, 7, 8]) < six - 10);

    let hung = |force: u32| {
        let weight = body("weight", [0.0, -2.0, 0.0], &format!("joints = [{{ to = 'floor', break_force = {force} }}]"));
        level(&second_of(&format!("{FLOOR}{weight}audio.breaking = 'level.wav'"), |_| ()), 0.3)
    };
    assert_eq!([100, 100_000].map(hung), [[71; 2], [0; 2]]);
}

#[test]
fn there_are_48_voices() {
    let choir = |count| {
        format!("[[objects]]\ncount = {count}\naudio = {{ sound = 'level.wav', autoplay = true, volume = 0.1 }}")
    };
    assert_eq!([47, 48, 60].map(|count| level(&second_of(&choir(count), |_| ()), 0.2)[0]), [470, 480, 480]);
}

#[test]
fn the_audio_out_flag_writes_the_mix_in_stereo_at_48_khz() {
    let folder = studio();
    std::fs::write(folder.path().join("scene.toml"), radio("audio.autoplay = true")).unwrap();
    let arguments = ["run", "scene.toml", "--headless", "--clocks", "15", "--audio-out", "mix.wav"];
    let (status, said) = purlin_after("", folder.path(), &arguments);
    assert_eq!(status, 0, "{said}");
    let mut mix = hound::WavReader::open(folder.path().join("mix.wav")).unwrap();
    assert_eq!((mix.spec().sample_rate, mix.spec().channels, mix.duration()), (48_000, 2, 12_000));
    assert_eq!(mix.samples::<i16>().last().unwrap().unwrap() / 100, 32);
}
