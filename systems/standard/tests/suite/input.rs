//! Input and the camera.

use purlin::{Key, MouseButton, Trial, WindowEvent};
use purlin_interfaces::{Actions, ButtonInput, Click, KeyInput, Position, Viewpoint};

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
fn every_tap_arrives_once_and_in_order_at_any_rates() {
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
fn what_is_held_when_focus_goes_gets_one_release() {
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
fn no_burst_of_clocks_follows_a_blocked_event_loop() {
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

fn tap(engine: &mut Engine, key: purlin::Key) {
    [true, false].into_iter().for_each(|pressed| engine.inject(purlin::WindowEvent::Key(key, pressed)));
}

#[test]
fn actions_and_axes_come_from_the_scene_and_are_rebound_while_it_runs() {
    use purlin_interfaces::{Action, Actions, PadAxis, PadInput};
    let scene = "[systems.input]\nactions.jump = ['Space', 'mouse.Left']\naxes.steer = ['D', '-A', 'pad.LeftX']";
    assert_says(
        engine(&scene.replace("Space", "Spaec")).build().unwrap_err(),
        &["`Spaec` is no control", "test.toml:2"],
    );
    let mut engine = engine(scene).receives::<Action>().build().unwrap();
    let mut after = |act: &dyn Fn(&mut Engine)| {
        act(&mut engine);
        run(&mut engine, 1);
        let jumps: Vec<bool> =
            engine.take_events::<Action>().unwrap().iter().map(|(_, action)| action.pressed).collect();
        (
            jumps,
            [0, 1].map(|player| {
                engine.get::<Actions>(ObjectId::SCENE).map_or(0.0, |actions| actions.axis(player, "steer"))
            }),
        )
    };
    assert_eq!(
        after(&|engine| (0..2).for_each(|_| tap(engine, Key::Space))),
        (vec![true, false, true, false], [0.0; 2])
    );
    assert_eq!(
        after(&|engine| [Key::A, Key::Space].into_iter().for_each(|key| engine.inject(WindowEvent::Key(key, true)))),
        (vec![true], [-1.0, 0.0])
    );
    assert_eq!(
        after(&|engine| engine
            .host(|host| host.send(ObjectId::SCENE, PadInput::Axis(1, PadAxis::LeftX, 0.5)))
            .unwrap()),
        (vec![], [-1.0, 0.5])
    );
    assert_eq!(after(&|engine| engine.host(|host| host.set("input.actions.jump", ["J"])).unwrap()).0, [false]);
    assert_eq!(after(&|engine| [Key::Space, Key::J].into_iter().for_each(|key| tap(engine, key))).0, [true, false]);
}

#[test]
fn buttons_are_worked_by_mouse_keys_and_gamepad_and_their_presses_are_recorded() {
    use purlin_interfaces::{PadButton, PadInput, Pressed};
    let buttons = ["one", "two", "three"]
        .iter()
        .zip(0..)
        .map(|(label, row)| format!("{{ kind.button = ['{label}', [100, 30]], offset = [0, {}] }},", 40 * row));
    let scene =
        format!("[systems.interface]\n[[objects]]\nname = 'menu'\nvalues.overlay = [{}]", buttons.collect::<String>());
    let mut engine = engine(&scene).receives::<Pressed>().build().unwrap();
    let mut pressed = |act: &dyn Fn(&mut Engine)| {
        act(&mut engine);
        run(&mut engine, 1);
        engine.take_events::<Pressed>().unwrap().into_iter().map(|(_, Pressed(label))| label).collect::<String>()
    };
    let click = |from: [f32; 2], to: [f32; 2]| {
        let events = [(from, true), (to, false)]
            .map(|(at, down)| [WindowEvent::Pointer(at), WindowEvent::Button(MouseButton::Left, down)]);
        move |engine: &mut Engine| events.as_flattened().iter().for_each(|&event| engine.inject(event))
    };
    assert_eq!(
        pressed(&|engine| [Key::Enter, Key::Up, Key::Space].into_iter().for_each(|key| tap(engine, key))),
        "onethree"
    );
    assert_eq!(
        [
            pressed(&click([50.0, 50.0], [60.0, 55.0])),
            pressed(&click([50.0, 10.0], [50.0, 50.0])),
            pressed(&click([300.0; 2], [300.0; 2]))
        ],
        ["two", "", ""]
    );
    let buttons = [PadButton::Down, PadButton::South].map(|button| PadInput::Button(2, button, true));
    assert_eq!(
        pressed(&|engine| engine
            .host(|host| buttons.into_iter().for_each(|input| host.send(ObjectId::SCENE, input)))
            .unwrap()),
        "three"
    );
}

#[test]
fn a_flying_camera_follows_keys_and_a_captured_mouse_and_a_following_one_stays_behind() {
    let eye = |engine: &Engine| *engine.get::<purlin_interfaces::Viewpoint>(ObjectId::SCENE).unwrap();
    let mut flying = engine("[systems.input]\ncapture = true\n[[objects]]\ncamera = { kind = 'fly', yaw = 0, pitch = 0, speed = 6, steers = true }").build().unwrap();
    [WindowEvent::Motion([360.0, 0.0]), WindowEvent::Key(Key::W, true)]
        .into_iter()
        .for_each(|event| flying.inject(event));
    run(&mut flying, 60);
    assert!(eye(&flying).position.distance(DVec3::X * 6.0) < 1e-3);
    assert!(flying.get::<purlin_interfaces::Heading>(ObjectId::SCENE).unwrap().way(0.0, 1.0).distance(Vec3::X) < 1e-4);

    let scene = "[[objects]]\nname = 'car'\ngeometry = { position = [0, 0, 7], rotation = [0, 90, 0] }\n[[objects]]\ncamera = { kind = 'follow', follow = 'car', yaw = 0, pitch = 0 }";
    assert!(eye(&engine(scene).build().unwrap()).position.distance(DVec3::new(10.0, 0.0, 7.0)) < 1e-3);
}

#[test]
fn a_load_lets_go_of_what_the_devices_held_and_leaves_what_the_host_has_posted() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut posted) = (folder.path().join("game.save"), Actions::default());
    posted.set(0, "duck", 1.0);
    let game = || engine("systems.input.actions.jump = ['Space']");
    // When the host posts: some clocks before the save, just before it, just after the load, or never.
    for (is_held, when) in [(false, 0), (false, 1), (true, 1), (false, 2), (true, 2), (true, 3)] {
        let post_at = |trial: &mut Trial, now| _ = (now == when).then(|| trial.post(ObjectId::SCENE, posted.clone()));
        let mut trial = Trial::of(game());
        trial.inject(WindowEvent::Key(Key::Space, is_held));
        post_at(&mut trial, 0);
        post_at(trial.run(3), 1);
        trial.request(Request::Save(path.clone())).unwrap();
        let mut trial = Trial::of(game().load(&path));
        post_at(&mut trial, 2);
        let expected = if when == 3 { Actions::default() } else { posted.clone() };
        assert_eq!(trial.run(2).get(ObjectId::SCENE), Some(&expected), "{is_held} {when}");
    }
}
