//! Files from outside the project, in the folder that `PURLIN_TEST_DATA` names.

use purlin_interfaces::Route;

use crate::support::*;

#[test]
#[ignore = "needs real data"]
fn every_published_route_comes_out_at_its_optimal_length() {
    let ((folder, maps), mut checked) = (facts("maps"), 0);
    for map in maps {
        let listing = std::fs::read_to_string(folder.join(map["scenario"].as_str().unwrap())).unwrap();
        let routes: Vec<Vec<f64>> = listing
            .lines()
            .skip(1)
            .map(|line| line.split('\t').skip(4).map(|field| field.parse().unwrap()).collect())
            .collect();
        let trip = |route: &Vec<f64>| ObjectDef::new().set("routing.from", &route[..2]).set("routing.to", &route[2..4]);
        let scene = routes
            .iter()
            .map(trip)
            .fold(Scene::new().set("routing.map", folder.join(map["file"].as_str().unwrap())), Scene::object);
        let mut engine = engine("").scene(scene).build().unwrap();
        run(&mut engine, 1);
        let length = |route: &Route| route.0.windows(2).map(|leg| leg[0].distance(leg[1])).sum::<f64>();
        for (found, published) in engine
            .host(|host| host.iter::<&Route>().map(|(_, route)| length(route)).collect::<Vec<_>>())
            .unwrap()
            .into_iter()
            .zip(&routes)
        {
            assert!((found - published[4]).abs() < 0.001, "{}: {published:?} came out as {found}", map["file"]);
            checked += 1;
        }
    }
    assert_eq!(checked, 8430);
}

#[test]
#[ignore = "needs real data"]
fn each_sound_gives_its_facts_and_plays_at_its_true_length_and_level() {
    let (folder, sounds) = facts("audio");
    for sound in sounds {
        let path = folder.join(sound["file"].as_str().unwrap());
        let found = inspect(&path);
        assert_eq!(
            ["sample_rate", "channels", "frames"].map(|name| &found[name]),
            ["rate", "channels", "frames"].map(|name| &sound[name]),
            "{path:?}"
        );

        // Played in a loop, it comes round after exactly its length, which also fixes its pitch.
        let length = sound["frames"].as_f64().unwrap() / sound["rate"].as_f64().unwrap() * 48_000.0;
        let emitter = ObjectDef::new()
            .set("audio.sound", &path)
            .set("audio.autoplay", true)
            .set("audio.looping", true)
            .set("audio.volume", 0.9);
        let mix = mixed(engine("").scene(Scene::new().object(emitter)).clocks((length / 400.0) as u64 + 3));
        let energy =
            |frames: &[[f32; 2]]| frames.as_flattened().iter().map(|sample| f64::from(*sample).powi(2)).sum::<f64>();
        let (first, second) = mix.split_at(length.round() as usize);
        let difference: Vec<[f32; 2]> = first.iter().zip(second).map(|(a, b)| [a[0] - b[0], a[1] - b[1]]).collect();
        let level = (energy(first) / 2.0 / length).sqrt() / 0.9 / sound["rms"].as_f64().unwrap();
        assert!(
            (0.93..1.05).contains(&level) && energy(&difference) < 0.2 * energy(first),
            "{path:?}: {level} {}",
            energy(&difference) / energy(first)
        );
    }
}

#[test]
#[ignore = "needs real data"]
fn each_file_cut_short_is_named_by_check_and_a_run_goes_on() {
    let ((sounds, listed), (models, _)) = (facts("audio"), facts("gltf"));
    let sounds = listed.iter().map(|sound| ("audio.sound", sounds.join(sound["file"].as_str().unwrap())));
    let others = [
        ("graphics.model", "Fox/Fox.glb"),
        ("graphics.model", "TextureCoordinateTest/TextureCoordinateTest.gltf"),
        ("graphics.texture", "Fox/reference.jpg"),
        ("graphics.texture", "BoxAnimated/reference.png"),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (key, whole) in sounds.chain(others.map(|(key, file)| (key, models.join(file)))) {
        let (bytes, name) = (std::fs::read(&whole).unwrap(), whole.file_name().unwrap().to_str().unwrap());
        for kept in [0, 30, bytes.len() / 2, bytes.len() * 9 / 10] {
            std::fs::write(folder.path().join(name), &bytes[..kept]).unwrap();
            let builder = || engine("").scene(Scene::new().object(ObjectDef::new().set(key, folder.path().join(name))));
            assert_says(builder().check().expect_err(&format!("{name} with {kept} bytes")), &[name]);
            if key == "audio.sound" {
                assert_says(builder().build().unwrap().warnings().concat(), &[name]);
            }
        }
    }
}
