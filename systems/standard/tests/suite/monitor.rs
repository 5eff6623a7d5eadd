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

#[test]
#[ignore = "needs a GPU adapter"]
fn its_time_bar_moves_through_history_and_a_click_or_a_search_finds_an_object() {
    let scene = "systems.graphics.monitor = 'open'\nsystems.input.actions.jump = ['B']
        [[objects]]\ncamera = { target = [0, 0, 0], distance = 10, yaw = 0, pitch = 0 }
        [[objects]]\nname = 'wall'\ngeometry.position = [0, 0, -5]\ngraphics.size = [90, 90, 1]
        [[objects]]\nname = 'box'\ngeometry.position = [-4, 0, 0]\ngraphics.size = [3, 3, 3]";
    let mut trial = Trial::of(engine(scene).size(960, 480).history(8).set("graphics.offscreen_every", "1000"));
    let click = |trial: &mut Trial, pointer: [f32; 2]| {
        trial.inject(WindowEvent::Pointer(pointer));
        trial.run(2);
        for pressed in [true, false] {
            trial.inject(WindowEvent::Button(MouseButton::Left, pressed));
            trial.run(1);
        }
        let insight = trial.run(1).host(|host| host.frame().unwrap().insight.clone().unwrap()).unwrap();
        (trial.status().history.unwrap(), insight)
    };
    trial.run(100);
    let [bar, buttons] = [60.0, 84.0];
    let (scrubbed, _) = click(&mut trial, [740.0, bar]);
    assert!(trial.status().paused && (45..60).contains(&scrubbed.clock) && scrubbed.latest_clock > 100, "{scrubbed:?}");
    let [back, forward, take_over] = [614.0, 653.0, 777.0];
    let clocks = [back, back, forward].map(|x| click(&mut trial, [x, buttons]).0.clock + 2 - scrubbed.clock);
    assert_eq!(clocks, [1, 0, 1]);

    let mut picked = |pointer| click(&mut trial, pointer).1.selection.as_ref().map(|it| it.name.clone());
    assert_eq!(picked([600.0, 151.0]), None, "that is the field of the search");
    "box".chars().for_each(|letter| trial.inject(WindowEvent::Text(letter)));
    assert_eq!(trial.press(Key::B).run(3).sent::<purlin_interfaces::Action>("input").len(), 0);
    let (_, insight) = click(&mut trial, [20.0, 20.0]);
    assert_eq!((insight.found, &*insight.selection.as_ref().unwrap().name), (1, "wall"));
    assert_eq!(click(&mut trial, [300.0, 240.0]).1.selection.as_ref().unwrap().name, "box");

    let (live, _) = click(&mut trial, [take_over, buttons]);
    assert!(!trial.status().paused && live.clock == live.latest_clock && live.clock < 70, "{live:?}");
    assert_eq!(trial.warnings(), Vec::<String>::new());
}
