//! Files from outside the project, in the folder that `PURLIN_TEST_DATA` names.

use std::path::PathBuf;

use purlin_interfaces::Route;
use serde_json::Value as Json;

use crate::support::*;

/// A folder of the data, and the facts of its files.
fn facts(folder: &str) -> (PathBuf, Vec<Json>) {
    let folder =
        PathBuf::from(std::env::var_os("PURLIN_TEST_DATA").expect("set PURLIN_TEST_DATA to the folder of real data"))
            .join(folder);
    let facts = serde_json::from_slice(&std::fs::read(folder.join("facts.json")).unwrap()).unwrap();
    (folder, facts)
}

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
#[ignore = "needs real data and a GPU adapter"]
fn each_model_draws_its_triangles_or_is_refused_for_a_named_extension() {
    for (folder, models) in [facts("gltf"), facts("city-kit")] {
        for model in models {
            let object =
                ObjectDef::new().with("geometry").set("graphics.model", folder.join(model["file"].as_str().unwrap()));
            let builder = || engine("").scene(Scene::new().object(object.clone()));
            match model["extensions_required"][0].as_str() {
                Some(extension) => assert_says(builder().check().unwrap_err(), &[extension]),
                None => {
                    builder().check().unwrap();
                    let (_, report) = picture(builder().clocks(1));
                    assert_eq!(
                        report.systems["graphics"].stats.get("triangles"),
                        model["scene_triangles"].as_f64(),
                        "{}",
                        model["name"]
                    );
                }
            }
        }
    }
}

#[test]
#[ignore = "needs real data"]
fn each_sound_loads() {
    let (folder, sounds) = facts("audio");
    let emitter = |sound: &Json| {
        ObjectDef::new().set("audio.sound", folder.join(sound["file"].as_str().unwrap())).set("audio.autoplay", true)
    };
    let mut engine = engine("").scene(sounds.iter().map(emitter).fold(Scene::new(), Scene::object)).build().unwrap();
    run(&mut engine, 1);
    assert_eq!(
        (engine.report().systems["audio"].stats.get("played"), engine.warnings()),
        (Some(sounds.len() as f64), vec![])
    );
}
