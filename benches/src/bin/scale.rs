//! Measures what a scene file costs to load and to run, at 100,000 and 1,000,000 objects, and what the
//! profile costs while it is off.

use std::fmt::Write;
use std::time::Instant;

use purlin::prelude::*;

const CLOCKS: u32 = 100;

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

/// Each object is written out, with a name, a prefab, a value and a link.
fn scene(objects: u32) -> Result<Scene> {
    let mut text = String::from("prefabs.mote.drift.speed = 0.5\n");
    for at in 0..objects {
        writeln!(
            text,
            "[[objects]]\nname = 'o{at}'\nprefab = 'mote'\ndrift.after = 'o{}'\nvalues.place = [{at}, 0, 1]",
            at / 2
        )?;
    }
    Ok(Scene::text("scale.toml", text))
}

fn main() -> Result<()> {
    println!("{:>9} {:>9} {:>12} {:>9} {:>12}", "objects", "load s", "µs an object", "clock ms", "ns an object");
    for objects in [100_000, 1_000_000] {
        let (builder, start) =
            (Engine::builder(Registry::new().system::<Drifter>()).scene(scene(objects)?), Instant::now());
        let mut engine = builder.build()?;
        let (load, count) = (start.elapsed().as_secs_f64(), f64::from(objects));
        (0..CLOCKS).try_for_each(|_| engine.step())?;
        let clock = engine.finish()?.frame_ms.p50;
        println!("{objects:>9} {load:>9.2} {:>12.1} {clock:>9.3} {:>12.1}", load * 1e6 / count, clock * 1e6 / count);
    }
    let (zones, start) = (100_000_000, Instant::now());
    (0..zones).for_each(|_| drop(std::hint::black_box(purlin::profile::zone("nothing"))));
    println!("a zone that nobody listens to: {:.1} ns", start.elapsed().as_secs_f64() * 1e9 / f64::from(zones));
    Ok(())
}
