//! Input and the camera.

use purlin::{Key, MouseButton, WindowEvent};
use purlin_interfaces::{ButtonInput, Click, KeyInput, Position, Viewpoint};

use crate::support::*;

#[derive(Default)]
struct Typist(Vec<KeyInput>);

impl System for Typist {
    const NAME: &str = "typist";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<KeyInput>().brings("input");
        Ok(Self::default())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.0.extend(task.events::<KeyInput>().map(|(_, input)| *input));
        Ok(())
    }
}

#[test]
fn k1_every_tap_arrives_once_and_in_order_at_any_rates() {
    for (hz, every, frame_micros) in [(60, 6, 4_167), (240, 1, 33_333)] {
        let scene = format!("[scheduler]\nclock_hz = {hz}\n[systems.typist]\nevery = {every}");
        let mut engine = engine_for(purlin_standard::registry().system::<Typist>(), &scene).build().unwrap();
        let taps: Vec<KeyInput> = (0..200)
            .map(|at| KeyInput { key: [Key::A, Key::B, Key::Space][at / 2 % 3], pressed: at % 2 == 0 })
            .collect();
        let (mut left, mut rng) = (taps.iter(), purlin::Rng::new(1));
        for _ in 0..300 {
            left.by_ref().take(rng.below(6)).for_each(|tap| engine.inject(WindowEvent::Key(tap.key, tap.pressed)));
            engine.frame(Time::from_nanos(frame_micros * 1000)).unwrap();
        }
        assert_eq!(engine.system::<Typist>().unwrap().0, taps);
    }
}

#[test]
fn d6_what_is_held_when_focus_goes_gets_one_release() {
    let mut engine = engine("[systems.input]").receives::<KeyInput>().receives::<ButtonInput>().build().unwrap();
    let pressed =
        [WindowEvent::Key(Key::W, true), WindowEvent::Key(Key::A, true), WindowEvent::Button(MouseButton::Left, true)];
    for event in pressed.into_iter().chain([
        WindowEvent::Focus(false),
        WindowEvent::Focus(true),
        WindowEvent::Key(Key::W, false),
        WindowEvent::Focus(false),
    ]) {
        engine.inject(event);
        run(&mut engine, 1);
    }
    let keys: Vec<_> =
        engine.take_events::<KeyInput>().unwrap().into_iter().map(|(_, input)| (input.key, input.pressed)).collect();
    assert_eq!(keys, [(Key::W, true), (Key::A, true), (Key::A, false), (Key::W, false)]);
    assert!(engine.take_events::<ButtonInput>().unwrap().into_iter().map(|(_, input)| input.pressed).eq([true, false]));
}

#[test]
fn d3_no_burst_of_clocks_follows_a_blocked_event_loop() {
    let mut engine = engine("").build().unwrap();
    for (frame, millis) in [17, 17, 17, 3000, 17, 16, 17, 17, 16, 17].into_iter().enumerate() {
        engine.frame(Time::from_millis(millis)).unwrap();
        assert_eq!(engine.clock(), frame as u64 + 1);
    }
}

#[test]
fn the_camera_follows_through_a_link_orbits_by_dragging_and_aims_clicks() {
    let scene = "[[objects]]\nname = 'hero'\ngeometry = {}\n[[objects]]\ncamera = { follow = 'hero', distance = 10, yaw = 0, pitch = 0 }";
    let mut engine = engine(scene).size(800, 600).receives::<Click>().build().unwrap();
    let hero = engine.find("hero").unwrap();
    let eye_after = |engine: &mut Engine, events: &[WindowEvent]| {
        events.iter().for_each(|&event| engine.inject(event));
        run(engine, 2);
        engine.get::<Viewpoint>(ObjectId::SCENE).unwrap().position.round()
    };
    engine.host(|host| host.post(hero, Position(DVec3::Y * 5.0))).unwrap();
    assert_eq!(
        eye_after(&mut engine, &[WindowEvent::Pointer([400.0, 300.0]), WindowEvent::Button(MouseButton::Left, true)]),
        DVec3::new(0.0, 5.0, 10.0)
    );
    assert!(engine.take_events::<Click>().unwrap()[0].1.direction.abs_diff_eq(Vec3::NEG_Z, 1e-6));
    assert_eq!(
        eye_after(&mut engine, &[WindowEvent::Button(MouseButton::Right, true), WindowEvent::Pointer([40.0, 300.0])]),
        DVec3::new(10.0, 5.0, 0.0)
    );
    engine.host(|host| host.remove(hero)).unwrap();
    assert_eq!(eye_after(&mut engine, &[]), DVec3::new(10.0, 5.0, 0.0));
}
