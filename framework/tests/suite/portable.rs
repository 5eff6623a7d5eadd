//! What must be the same on every platform. `.ci/full platforms` runs these on the others, against the same numbers.

use std::collections::{BTreeSet, HashSet};
use std::io::Read;

use purlin::{AtomicFile, math};

use crate::rig::*;

/// Floats at every depth, between items of every other kind and size whose bytes may look like floats.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Mixed(String, f32, serde_bytes::ByteBuf, Vec<(i64, Option<f64>)>, f32);

impl Value for Mixed {
    const NAME: &str = "mixed";
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Named(AssetPath);

impl Value for Named {
    const NAME: &str = "named";
}

fn hash_of<V: Value + Clone>(scene: Scene, value: V) -> String {
    let rig = Rig::on(scene).script::<0>(|setup| setup.posts::<V>(), move |task, _| task.post(SCENE, value.clone()));
    rig.builder().clocks(2).headless().run().unwrap().state_hash.to_string()
}

#[test]
fn a_hash_takes_all_nans_alike_and_both_zeros_and_nothing_else() {
    let nans = [f64::NAN, -f64::NAN, f64::from_bits(0x7FF9_8765_4321_0001)];
    for size in [0, 5, 31, 32, 255, 256, 70_000] {
        let hash = |number: f64, like_a_zero: u8| {
            let bytes = [0xCA, like_a_zero, 0, 0, 0].into_iter().cycle().take(size.max(5)).collect::<Vec<_>>().into();
            let list = (0..size.max(1)).map(|at| ((-7_i64).wrapping_pow(at as u32 % 23), Some(number))).collect();
            hash_of(Scene::new(), Mixed("x".repeat(size), number as f32, bytes, list, number as f32))
        };
        assert_eq!(hash(0.0, 0), hash(-0.0, 0), "{size}");
        assert_eq!(nans.map(|nan| hash(nan, 0)), [(); 3].map(|()| hash(f64::NAN, 0)), "{size}");
        let others = [0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e-40, -1e-40].map(|number| hash(number, 0));
        assert_eq!(others.into_iter().chain([hash(0.0, 0x80)]).collect::<BTreeSet<_>>().len(), 7, "{size}");
    }
}

#[test]
fn a_path_is_the_same_however_it_is_spelled_and_wherever_the_game_is() {
    let mut hashes = BTreeSet::new();
    for folder in ["one/scenes", "two/deeper/../scenes"] {
        let folder = std::env::temp_dir().join(folder);
        let paths = ["../art/a.png", "../art/old/../a.png", "../scenes/../art/./a.png"];
        let paths = paths.map(|path| AssetPath::new(folder.join(path)));
        assert_eq!((HashSet::from(paths.clone()).len(), BTreeSet::from(paths.clone()).len()), (1, 1));
        assert!(paths[1] < AssetPath::new(folder.join("../art/b.png")));
        hashes.extend(paths.map(|path| hash_of(Scene::text(folder.join("scene.toml"), "format = 1"), Named(path))));
    }
    assert_eq!(Vec::from_iter(hashes), [include_str!("../fixtures/bits.txt").lines().next().unwrap()]);
}

#[test]
#[allow(clippy::disallowed_methods, reason = "they are what ours are compared with")]
fn the_maths_functions_are_right_and_give_the_same_bits_everywhere() {
    let mut bits = Vec::new();
    macro_rules! compare {
        ($float:ty, $tolerance:expr, $($name:ident($($more:expr)?)),*) => {$(
            for x in (-400..400_i16).map(|step| <$float>::from(step) / 97.0) {
                let (ours, theirs) = (math::$name(x $(, $more)?), x.$name($($more)?));
                let is_close = ours == theirs || (ours - theirs).abs() <= $tolerance * theirs.abs();
                assert!(is_close || ours.is_nan() && theirs.is_nan(), "{}({x}) is {ours}", stringify!($name));
                bits.extend(if ours.is_nan() { 0.0 } else { ours }.to_le_bytes());
            }
        )*};
        ($float:ty, $tolerance:expr) => {
            compare!($float, $tolerance, sin(), cos(), tan(), asin(), acos(), atan(), atan2(-0.3), sinh(), cosh(), tanh(),
                asinh(), acosh(), atanh(), exp(), exp2(), exp_m1(), ln(), ln_1p(), log(7.0), log2(), log10(), powf(2.2),
                powi(0), powi(7), powi(-4), cbrt(), hypot(0.3))
        };
    }
    compare!(f32, 1e-5);
    compare!(f64, 1e-13);
    assert_eq!(math::sin_cos(0.7), (math::sin(0.7), math::cos(0.7)));
    let expected = include_str!("../fixtures/bits.txt").lines().nth(1).unwrap();
    assert_eq!(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&bits)), expected);
}

#[test]
fn a_file_is_replaced_while_it_is_open_and_its_reader_keeps_the_old_one() {
    for replace in [AtomicFile::replace, AtomicFile::replace_cached] {
        let (folder, path) = scratch("world.pack");
        let readers = [b"one", b"two", b"six"].map(|text| {
            replace(&path, text).unwrap();
            (std::fs::File::open(&path).unwrap(), text)
        });
        for (mut reader, text) in readers {
            let mut read = Vec::new();
            reader.read_to_end(&mut read).unwrap();
            assert_eq!(read, text);
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}

#[test]
fn a_scene_is_the_same_with_either_kind_of_line_end() {
    let (text, (_folder, recording)) = ("[variables]\nspeech = '''\none\ntwo\n'''\n", scratch("run"));
    let builder = |text: &str| Rig::on(Scene::text("scene.toml", text)).builder().headless();
    let hash = builder(text).record(&recording).clocks(2).run().unwrap().state_hash;
    let engine = builder(&text.replace('\n', "\r\n")).replay(&recording).run();
    assert_eq!(engine.unwrap().state_hash, hash);
}
