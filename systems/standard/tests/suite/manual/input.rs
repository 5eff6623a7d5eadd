//! The names of controls, and the settings and keys of input, the camera and the interface.

use purlin::{Key, MouseButton, WindowEvent};
use purlin_interfaces::glam::Vec2;
use serde::de::DeserializeOwned;

use crate::yard::*;

const SCENE: ObjectId = ObjectId::SCENE;

fn named<T: DeserializeOwned>(name: &str) -> T {
    serde_json::from_value(name.into()).unwrap()
}

fn after<'a>(trial: &'a mut Trial, events: &[WindowEvent]) -> &'a mut Trial {
    events.iter().for_each(|&event| trial.inject(event));
    trial.run(1)
}

fn events<E: Event>(trial: &Trial, system: &str) -> Vec<E> {
    trial.sent(system).into_iter().map(|(_, event)| event).collect()
}

#[test]
fn each_name_of_a_control_binds_that_control_and_no_other() {
    let words = |start: &str, ends: &str| ends.split(' ').map(|end| format!("{start}{end}")).collect::<Vec<_>>();
    let names = [
        ('A'..='Z').map(String::from).collect(),
        (0..10).flat_map(|digit| [format!("Digit{digit}"), format!("Numpad{digit}")]).collect(),
        (1..=12).map(|number| format!("F{number}")).collect(),
        words("", "Up Down Left Right Space Enter Escape Tab Backspace Insert Delete Home End PageUp PageDown"),
        ["Shift", "Control", "Alt", "Super"].map(|start| words(start, "Left Right")).concat(),
        words("", "CapsLock Pause Backquote Minus Equal BracketLeft BracketRight Backslash Semicolon Quote"),
        words("", "Comma Period Slash"),
        words("Numpad", "Add Subtract Multiply Divide Decimal Enter"),
        words("mouse.", "Left Right Middle Back Forward"),
        words("pad.", "South East North West Up Down Left Right Select Start"),
        ["pad.Left", "pad.Right"].map(|start| words(start, "Bumper Trigger Stick X Y")).concat(),
    ]
    .concat();
    let bindings: String = names.iter().enumerate().map(|(at, name)| format!("a{at} = ['{name}']\n")).collect();
    let mut trial = yard(&["[systems.input.actions]\n", &bindings]);
    for ((at, name), pressed) in names.iter().enumerate().flat_map(|control| [(control, true), (control, false)]) {
        match name.split_once('.') {
            None => trial.inject(WindowEvent::Key(named(name), pressed)),
            Some(("mouse", button)) => trial.inject(WindowEvent::Button(named(button), pressed)),
            Some((_, axis)) if axis.ends_with(['X', 'Y']) || axis.ends_with("Trigger") => {
                trial.send(SCENE, PadInput::Axis(0, named(axis), u8::from(pressed).into()));
            }
            Some((_, button)) => _ = trial.send(SCENE, PadInput::Button(0, named(button), pressed)),
        }
        let expected = Action { name: format!("a{at}"), player: 0, pressed };
        assert_eq!(events::<Action>(trial.run(1), "input"), [expected], "{name}");
    }
}

#[test]
fn the_pointer_is_free_unless_it_is_captured_and_then_the_mouse_turns_without_end() {
    let moved = |settings: &str| {
        let mut trial = Trial::of(engine(&format!("[systems.input]\n{settings}")).size(200, 100));
        after(&mut trial, &[WindowEvent::Pointer([10.0, 20.0])]);
        let moves = [WindowEvent::Pointer([15.0, 20.0]), WindowEvent::Motion([900.0, 0.0])];
        let moves: Vec<PointerInput> = events(after(&mut trial, &moves), "input");
        moves.iter().map(|it| (it.position.to_array(), it.delta.x, it.is_captured)).collect::<Vec<_>>()
    };
    assert_eq!(["", "capture = true"].map(moved), [[([15.0, 20.0], 5.0, false)], [([100.0, 50.0], 900.0, true)]]);
}

#[test]
fn clicks_and_the_wheel_are_left_out_under_the_shield() {
    let mut trial = yard(&["[systems.input]"]);
    trial.post(SCENE, Shield(Vec2::ZERO, Vec2::splat(50.0))).run(1);
    let mut passed = |x| {
        let [down, up] = [true, false].map(|pressed| WindowEvent::Button(MouseButton::Left, pressed));
        after(&mut trial, &[WindowEvent::Pointer([x, 20.0]), down, up, WindowEvent::Wheel(2.0)]);
        (events::<ButtonInput>(&trial, "input").len(), events::<WheelInput>(&trial, "input"))
    };
    assert_eq!([passed(49.0), passed(51.0)], [(0, vec![]), (2, vec![WheelInput(2.0)])]);
}

#[test]
fn a_key_that_is_held_when_the_scene_is_suspended_gets_one_release() {
    let mut trial = Trial::of(engine("[systems.input]").other_scene("menu", Scene::new()).receives::<KeyInput>());
    trial.press(Key::W).run(2);
    let mut keys = trial.take_events::<KeyInput>().unwrap();
    trial.request(Request::Cover("menu".into())).unwrap();
    trial.run(2).release(Key::W).run(2).request(Request::Back).unwrap();
    keys.extend(trial.run(3).take_events::<KeyInput>().unwrap());
    assert_eq!(keys, [true, false].map(|pressed| (SCENE, KeyInput { key: Key::W, pressed })));
}

fn camera(keys: &str) -> Trial {
    yard(&["[[objects]]\nname = 'hero'\ngeometry.rotation = [0, 90, 0]\n[[objects]]\n[objects.camera]\n", keys])
}

fn eye(trial: &Trial) -> Viewpoint {
    *trial.get(SCENE).unwrap()
}

/// To a tenth of a metre.
fn eye_place(trial: &Trial) -> [f64; 3] {
    ((eye(trial).position * 10.0).round() / 10.0).into()
}

const LEVEL: &str = "yaw = 0\npitch = 0\n";

#[test]
fn a_camera_orbits_its_target_stands_still_and_does_not_steer_unless_told_otherwise() {
    let mut trial = camera("");
    assert_eq!(eye(trial.press(Key::W).run(30)), Viewpoint::orbiting(DVec3::ZERO, 10.0, 30.0, 20.0, 50.0));
    assert_eq!((eye_place(&trial), trial.get::<Heading>(SCENE)), ([4.7, 3.4, 8.1], None));
    let mut trial = camera("target = [1, 2, 3]\ndistance = 4\nyaw = 90\npitch = 0\nfov = 70");
    assert_eq!((eye_place(trial.run(1)), eye(&trial).fov), ([5.0, 2.0, 3.0], 70.0));
}

#[test]
fn a_camera_keeps_its_offset_from_what_it_follows_at_once_or_with_ease() {
    let heights = |ease: &str| {
        let mut trial = camera(&format!("{LEVEL}follow = 'hero'\ntarget = [0, 1, 0]\n{ease}"));
        assert_eq!(eye_place(trial.run(2)), [0.0, 1.0, 10.0], "an orbit does not turn with the hero");
        trial.post("hero", Position(DVec3::Y * 10.0));
        [3, 58, 400].map(|clocks| eye_place(trial.run(clocks))[1])
    };
    let eased = heights("ease = 1");
    assert_eq!(heights(""), [11.0; 3]);
    assert!(eased[0] < 2.0 && (7.0..7.6).contains(&eased[1]) && eased[2] == 11.0, "{eased:?}");
}

#[test]
fn a_camera_spins_until_the_right_stick_turns_it_and_the_wheel_zooms() {
    let mut trial = camera(&format!("{LEVEL}spin = 90"));
    assert_eq!(eye_place(trial.run(60)), [10.0, 0.0, 0.0]);
    trial.send(SCENE, PadInput::Axis(0, PadAxis::RightX, 1.0)).run(15);
    let turned = eye(trial.send(SCENE, PadInput::Axis(0, PadAxis::RightX, 0.0)).run(2));
    assert!(turned.position.z > 3.0 && eye(trial.run(30)) == turned, "{turned:?}");

    let [near, back] = [2.0, -2.0].map(|notches| eye(after(&mut trial, &[WindowEvent::Wheel(notches)])).position);
    assert!(near.length() < 9.0 && back.distance(turned.position) < 1e-3, "{near} {back}");
}

/// Where a flying camera is after a second.
fn flown(keys: &[Key], axes: &[PadAxis]) -> [f64; 3] {
    let mut trial = camera(&format!("{LEVEL}kind = 'fly'"));
    keys.iter().for_each(|&key| _ = trial.press(key));
    axes.iter().for_each(|&axis| _ = trial.send(SCENE, PadInput::Axis(0, axis, 1.0)));
    eye_place(trial.run(60))
}

#[test]
fn a_camera_flies_at_10_m_a_second_by_six_keys_or_the_left_stick_and_the_triggers() {
    let [ahead, right, up] = [DVec3::NEG_Z, DVec3::X, DVec3::Y].map(|way| way * 10.0);
    assert_eq!(
        [Key::W, Key::S, Key::D, Key::A, Key::E, Key::Q].map(|key| flown(&[key], &[])),
        [ahead, -ahead, right, -right, up, -up].map(|way| way.to_array())
    );
    assert_eq!(
        [PadAxis::LeftY, PadAxis::LeftX, PadAxis::RightTrigger, PadAxis::LeftTrigger].map(|axis| flown(&[], &[axis])),
        [ahead, right, up, -up].map(|way| way.to_array())
    );
    assert!(flown(&[Key::D, Key::ShiftLeft], &[])[0] > 20.0);
}

#[test]
fn either_shift_key_makes_a_camera_fly_faster() {
    assert_eq!(flown(&[Key::D, Key::ShiftRight], &[]), flown(&[Key::D, Key::ShiftLeft], &[]));
}

/// Four buttons in two rows.
const MENU: &str = "[systems.interface]\n[[objects]]\ncamera = {}\n[[objects]]\nname = 'menu'\nvalues.overlay = [\
    { kind.button = ['a', [40, 40]] }, { kind.button = ['b', [40, 40]], offset = [50, 0] },\
    { kind.button = ['c', [40, 40]], offset = [0, 50] }, { kind.button = ['d', [40, 40]], offset = [50, 50] }]";

#[test]
fn the_pointer_the_arrows_the_cross_and_the_left_stick_choose_a_button() {
    let mut trial = yard(&[MENU]);
    let chosen = |trial: &mut Trial| trial.run(1).get::<Chosen>(SCENE).unwrap().1;
    let round = [1, 3, 2, 0];
    assert_eq!([Key::Right, Key::Down, Key::Left, Key::Up].map(|key| chosen(trial.press(key).release(key))), round);
    let cross = [PadButton::Right, PadButton::Down, PadButton::Left, PadButton::Up];
    assert_eq!(cross.map(|button| chosen(trial.send(SCENE, PadInput::Button(0, button, true)))), round);
    let stick = [(PadAxis::LeftX, 1.0), (PadAxis::LeftY, -1.0), (PadAxis::LeftX, -1.0), (PadAxis::LeftY, 1.0)];
    assert_eq!(stick.map(|(axis, level)| chosen(trial.send(SCENE, PadInput::Axis(0, axis, level)))), round);
    assert_eq!(after(&mut trial, &[WindowEvent::Pointer([70.0, 70.0])]).get(SCENE), Some(&Chosen("menu".into(), 3)));
}

#[test]
fn a_click_on_a_button_tells_its_overlays_object_and_is_a_click_of_the_camera_too() {
    let (mut trial, [down, up]) = (yard(&[MENU]), [true, false].map(|is| WindowEvent::Button(MouseButton::Left, is)));
    after(&mut trial, &[WindowEvent::Pointer([70.0, 20.0]), down, up]);
    assert_eq!(trial.sent("interface"), [("menu".into(), Pressed("b".into()))]);
    assert_eq!(events::<Click>(&trial, "camera").len(), 1);
}
