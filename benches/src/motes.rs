//! A scene file of any size, and the system that runs it.

use std::fmt::Write;

use purlin::prelude::*;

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
