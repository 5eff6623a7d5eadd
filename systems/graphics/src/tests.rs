//! What needs the device itself. Pictures are tested with the standard systems.

use purlin::prelude::*;
use purlin_interfaces::Position;

use crate::Graphics;

#[test]
#[ignore = "needs a GPU adapter"]
fn a_lost_gpu_gives_one_clear_error_and_the_game_goes_on() {
    let registry =
        Registry::new().system::<Graphics>().system::<purlin_streamer::Streamer>().module::<purlin_streamer::Caches>();
    let cube = ObjectDef::new().with("graphics").value(Position::default());
    let scene = Scene::new().set("graphics.offscreen_every", 1).object(cube);
    let mut engine = Engine::builder(registry).scene(scene).size(32, 32).build().unwrap();
    engine.step().unwrap();
    engine.system::<Graphics>().unwrap().device.as_ref().unwrap().0.lock().maker.device.destroy();
    (0..5).for_each(|_| engine.step().unwrap());
    let warnings = engine.warnings();
    assert!(warnings.len() == 1 && warnings[0].contains("the GPU was lost"), "{warnings:?}");
    assert_eq!(engine.finish().unwrap().clocks, 6);
}
