//! Loading a scene file, against only parsing it.

use std::fmt::Write;

use purlin::prelude::*;

use crate::protocol::{Case, Order, serve};

const OBJECTS: usize = 20_000;

#[derive(Clone, Serialize, Deserialize)]
struct Place([f32; 3]);

impl Value for Place {
    const NAME: &str = "place";
}

#[derive(Serialize, Deserialize)]
struct Drift {
    speed: f32,
    after: ObjectId,
}

struct Drifter;

impl System for Drifter {
    const NAME: &str = "drift";
    type Object = Drift;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Place>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.par_update(|drift, place: &Place| Place(place.0.map(|along| along + drift.speed)));
        Ok(())
    }
}

/// A scene in which each object is written out, with a name, a prefab, a value and a link.
pub fn scene_text(objects: usize) -> String {
    (0..objects).fold(String::from("prefabs.mote.drift.speed = 0.5\n"), |mut text, at| {
        let after = at / 2;
        writeln!(
            text,
            "[[objects]]\nname = 'o{at}'\nprefab = 'mote'\ndrift.after = 'o{after}'\nvalues.place = [{at}, 0, 1]"
        )
        .expect("a string takes any text");
        text
    })
}

pub fn builder(text: &str) -> purlin::EngineBuilder {
    Engine::builder(Registry::new().system::<Drifter>()).scene(Scene::text("scale.toml", text))
}

/// What was loaded is dropped between runs, untimed.
struct Loading<T, L, C> {
    loaded: Option<T>,
    load: L,
    count: C,
}

impl<T, L: FnMut() -> T, C: Fn(&T) -> usize> Case for Loading<T, L, C> {
    fn run(&mut self, _: usize) {
        self.loaded = Some((self.load)());
    }

    fn checksum(&mut self) -> u64 {
        self.loaded.as_ref().map_or(0, &self.count) as u64
    }

    fn wait(&mut self) {
        self.loaded = None;
    }
}

pub fn run(order: &Order) {
    let text = scene_text(OBJECTS);
    if order.implementation == "toml" {
        let load = || text.parse::<toml::Table>().expect("it is TOML");
        serve(Loading {
            loaded: None,
            load,
            count: |table: &toml::Table| table["objects"].as_array().map_or(0, Vec::len),
        });
    } else {
        let load = || builder(&text).threads(order.threads).build().unwrap_or_else(|error| panic!("{error}"));
        serve(Loading { loaded: None, load, count: Engine::object_count });
    }
}
