//! What needs the device itself. Pictures are tested with the standard systems.

use std::sync::Arc;

use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Position, Viewpoint};

use crate::Graphics;
use crate::passes::Passes;
use crate::upload::{Maker, new_buffer};

/// They are behind the eye, so that many cost little.
fn cubes(count: usize) -> Engine {
    let registry =
        Registry::new().system::<Graphics>().system::<purlin_streamer::Streamer>().module::<purlin_streamer::Caches>();
    let scene = Scene::new().set("graphics.offscreen_every", 1).with("graphics");
    let mut engine = Engine::builder(registry).scene(scene).size(32, 32).build().unwrap();
    let create = |host: &mut Task<purlin::Host>| {
        host.post(ObjectId::SCENE, Viewpoint::new(DVec3::ZERO, Default::default(), 50.0));
        host.create_many(ObjectDef::new().with("graphics"), (0..count).map(|_| Position(DVec3::Z * 9.0)));
    };
    engine.host(create).unwrap();
    engine
}

fn maker(engine: &Engine) -> Arc<Maker> {
    engine.system::<Graphics>().unwrap().device.as_ref().unwrap().0.lock().maker.clone()
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_lost_gpu_gives_one_clear_error_and_the_game_goes_on() {
    let mut engine = cubes(1);
    engine.step().unwrap();
    maker(&engine).device.destroy();
    (0..5).for_each(|_| engine.step().unwrap());
    let warnings = engine.warnings();
    assert!(warnings.len() == 1 && warnings[0].contains("the GPU was lost"), "{warnings:?}");
    assert_eq!(engine.finish().unwrap().clocks, 6);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn what_the_gpu_refuses_or_has_no_room_for_costs_a_warning_and_drawing_goes_on() {
    let mut engine = cubes(1);
    engine.step().unwrap();
    drop(new_buffer(&maker(&engine).device, usize::MAX / 2, wgpu::BufferUsages::VERTEX));
    (0..3).for_each(|_| engine.step().unwrap());
    let warnings = engine.warnings();
    assert!(warnings.len() == 1 && warnings[0].contains("the GPU has refused something"), "{warnings:?}");
    assert_eq!(engine.report().systems["graphics"].stats.get("frames_drawn"), Some(4.0));

    // A software adapter holds about a million, and a card may hold more than a test should make.
    let room = Passes::most_instances(&maker(&engine));
    let mut engine = cubes(room.min(1 << 21) + 1);
    let sent = |_| engine.step().map(|()| engine.report().systems["graphics"].stats.get("instances_sent").unwrap());
    let most_sent = (0..3).map(sent).map(Result::unwrap).fold(0.0, f64::max);
    assert_eq!(most_sent, room.min((1 << 21) + 1) as f64);
    let warnings = engine.warnings();
    assert_eq!(
        warnings.iter().map(|warning| warning.contains("has room for")).collect::<Vec<_>>(),
        vec![true; usize::from(room <= 1 << 21)]
    );
}

#[test]
#[ignore = "needs a GPU adapter"]
fn waiting_for_a_gpu_that_is_lost_is_an_error() {
    let engine = cubes(1);
    let maker = maker(&engine);
    maker.wait().unwrap();
    let (_never, answer) = std::sync::mpsc::channel::<()>();
    maker.device.destroy();
    assert!(maker.wait_for(&answer).unwrap_err().to_string().contains("the GPU was lost"));
}
