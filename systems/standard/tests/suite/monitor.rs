//! The monitor on F1.

use purlin::{Key, MouseButton, Trial, WindowEvent};
use purlin_interfaces::Click;

use crate::support::*;

const SCENE: &str = "[systems.graphics]\nbackdrop = [1, 1, 1]\n[[objects]]\ncamera = {}";

#[test]
#[ignore = "needs a GPU adapter"]
fn opens_a_panel_whose_buttons_steer_the_engine_and_keep_their_clicks_from_the_game() {
    let mut trial = Trial::of(engine(SCENE).size(640, 480));
    let click = |trial: &mut Trial, x: f32| {
        trial.inject(WindowEvent::Pointer([x, 12.0]));
        trial.run(2);
        [true, false].into_iter().for_each(|pressed| trial.inject(WindowEvent::Button(MouseButton::Left, pressed)));
        trial.run(2).sent::<Click>("camera").len()
    };
    let [pause, step, mode, more_threads] = [228.0, 280.0, 335.0, 511.0];
    assert_eq!((click(&mut trial, pause), trial.status().paused), (1, false));
    trial.press(Key::F1).release(Key::F1).run(3);
    assert_eq!((click(&mut trial, 100.0), click(&mut trial, pause), trial.status().paused), (1, 0, true));
    let clock = trial.clock();
    [step, more_threads, mode].into_iter().for_each(|x| _ = click(&mut trial, x));
    assert_eq!((trial.clock(), trial.status().mode, trial.status().threads), (clock + 1, Mode::FreeStep, 3));
    trial.press(Key::F1).release(Key::F1).run(3);
    assert_eq!((click(&mut trial, pause), trial.status().paused, trial.warnings()), (1, true, vec![]));
}

#[test]
#[ignore = "needs a GPU adapter"]
fn the_panel_is_drawn_over_the_picture_with_or_without_msaa() {
    for (monitor, msaa, is_dark) in [("closed", "false", false), ("open", "false", true), ("open", "true", true)] {
        let (picture, _) = picture(engine(SCENE).set("graphics.monitor", monitor).set("graphics.msaa", msaa).clocks(4));
        assert_eq!(picture.pixels().filter(|pixel| pixel[1] < 90).count() > 160 * 120 / 2, is_dark, "{monitor} {msaa}");
    }
}
