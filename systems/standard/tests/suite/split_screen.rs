//! Viewports, and seats that share a keyboard.

use purlin::{Key, MouseButton, Trial, WindowEvent};
use purlin_interfaces::{Actions, Click, PadButton, PadInput};

use crate::support::*;

/// A red cube far to the left and a blue one far to the right, each with a camera.
const HALVES: &str = "
    systems.graphics.backdrop = [0, 0, 0]
    systems.ui = {}
    objects = [
        { geometry.position = [-50, 0, 0], graphics = { size = [2, 2, 2], color = [1, 0, 0] } },
        { geometry.position = [50, 0, 0], graphics = { size = [2, 2, 2], color = [0, 0, 1] } },
        { camera = { target = [-50, 0, 0], yaw = 0, pitch = 0, viewport = [0, 0, 0.5, 1] } },
        { camera = { target = [50, 0, 0], yaw = 0, pitch = 0, viewport = [0.5, 0, 0.5, 1], player = 1 } },
        { values.ui_tree = { player = 1, elements = [{ width = 10, height = 10, background = [0, 1, 0, 1] }] } },
    ]
";

#[test]
#[ignore = "needs a GPU adapter"]
fn each_viewport_shows_its_own_camera_and_its_players_interface() {
    for (setting, value) in [("msaa", "false"), ("msaa", "true"), ("bloom", "0.5")] {
        let (picture, _) = picture(engine(HALVES).set(&format!("graphics.{setting}"), value).clocks(2));
        let [left, right, between, own, other] =
            [(40, 60), (120, 60), (80, 60), (85, 5), (5, 5)].map(|(x, y)| picture.get_pixel(x, y).0);
        assert!(left[0] > 100 && left[2] < 70 && right[2] > 100 && right[0] < 70, "{left:?} {right:?}");
        assert_eq!([between, own, other], [[0; 3], [0, 255, 0], [0; 3]]);
        let is_red = |x, y| picture.get_pixel(x, y)[0] > 100;
        assert_eq!(
            (0..80).filter(|&x| is_red(x, 60)).count(),
            (0..120).filter(|&y| is_red(40, y)).count(),
            "it is square"
        );
    }
}

#[test]
fn a_click_is_a_ray_from_the_camera_under_the_pointer() {
    let mut trial = Trial::of(engine(HALVES).without("graphics").size(800, 600).receives::<Click>());
    for (pointer, x) in [(200.0, -50.0), (600.0, 50.0)] {
        trial.inject(WindowEvent::Pointer([pointer, 300.0]));
        [true, false].into_iter().for_each(|is_down| trial.inject(WindowEvent::Button(MouseButton::Left, is_down)));
        let (_, click) = trial.run(3).take_events::<Click>().unwrap()[0];
        assert_near(click.origin, [x, 0.0, 10.0], 1e-4);
        assert_near(click.direction.normalize(), [0.0, 0.0, -1.0], 1e-4);
    }
    assert_eq!(trial.warnings(), [""; 0]);
}

#[test]
fn two_cameras_with_no_viewports_get_a_warning_and_a_bad_viewport_is_refused() {
    let warnings = engine("objects = [{ name = 'one', camera = {} }, { name = 'two', camera = {} }]").check().unwrap();
    assert_says(warnings.concat(), &["`one`", "`viewport`"]);
    assert_says(engine("[[objects]]\ncamera.viewport = [0.5, 0, 1, 1]").check().unwrap_err(), &["a viewport"]);
}

#[test]
fn seats_share_the_keyboard_and_each_has_its_own_gamepad() {
    let scene = "
        systems.input.actions.fire = ['F', 'pad.South']
        systems.input.axes.right = ['D', '-A']
        systems.input.seats.1 = { actions.fire = ['Enter', 'pad.North'], axes.right = ['Right', '-Left'] }
    ";
    let mut trial = Trial::of(engine(scene));
    let state = |trial: &mut Trial| {
        let actions = trial.run(3).get::<Actions>(ObjectId::SCENE).unwrap();
        [0, 1, 2].map(|player| (actions.is_held(player, "fire"), actions.axis(player, "right")))
    };
    assert_eq!(state(trial.press(Key::F).press(Key::Left)), [(true, 0.0), (false, -1.0), (false, 0.0)]);
    assert_eq!(
        state(trial.release(Key::F).press(Key::D).press(Key::Enter)),
        [(false, 1.0), (true, -1.0), (false, 0.0)]
    );
    trial.inject(WindowEvent::Focus(false));
    assert_eq!(state(&mut trial), [(false, 0.0); 3]);
    [1, 2]
        .into_iter()
        .for_each(|player| _ = trial.send(ObjectId::SCENE, PadInput::Button(player, PadButton::South, true)));
    assert_eq!(state(&mut trial).map(|it| it.0), [false, false, true]);
    trial.send(ObjectId::SCENE, PadInput::Button(1, PadButton::North, true));
    assert_eq!(state(&mut trial).map(|it| it.0), [false, true, true]);
}
