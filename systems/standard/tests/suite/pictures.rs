//! Graphics, checked by pixels.

use purlin::WindowEvent;

use crate::support::*;

/// A red cube over a white floor, seen from straight above, with the sun towards +X.
fn cube_at(x: f64) -> String {
    format!(
        "[systems.graphics]\nsun = [1, 1, 0]\n\
        [[objects]]\ngeometry.position = [{x}, 0, 0]\ngraphics.size = [30, 0.1, 30]\n\
        [[objects]]\ngeometry.position = [{x}, 3, 0]\ngraphics = {{ size = [2, 0.2, 2], color = [1, 0, 0] }}\n\
        [[objects]]\ngeometry.position = [{x}, 40, 0]\ngraphics = {{ shape = 'ball', shadow = false }}\n\
        [[objects]]\ncamera = {{ target = [{x}, 0, 0], distance = 15, yaw = 0, pitch = 90 }}\n"
    )
}

#[test]
#[ignore = "needs a GPU adapter"]
fn things_are_lit_cast_shadows_and_are_culled_and_look_the_same_far_away() {
    let (near, report) = picture(engine(&cube_at(0.0)).clocks(1));
    let [cube, shadow, lit] = [80, 50, 110].map(|x| near.get_pixel(x, 60).0);
    assert!(cube[0] > 200 && cube[1] < 80 && shadow[1] + 40 < lit[1], "{cube:?} {shadow:?} {lit:?}");
    let stats = &report.systems["graphics"].stats;
    assert_eq!(
        (stats.get("triangles"), stats.get("draw_calls")),
        (Some(24.0), Some(1.0)),
        "the ball is behind the camera"
    );

    let (far, _) = picture(engine(&cube_at(1e7)).clocks(1));
    let differing = near.pixels().zip(far.pixels()).filter(|(near, far)| near.0[1].abs_diff(far.0[1]) > 30).count();
    assert!(differing < 60, "{differing} pixels differ, beyond the edge of a shadow");
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_scene_with_no_camera_is_framed_and_an_overlay_is_drawn_over_it() {
    let overlay = "[{ kind = { panel = [20, 20] }, anchor = [1, 1], color = [0, 1, 0, 1] }, { kind = { text = ['MM', 40] }, color = [0, 0, 0, 1] }]";
    let scene = format!(
        "[[objects]]\ngeometry.position = [70, 9, -4]\ngraphics = {{ shape = 'ball', color = [1, 0, 0] }}\nvalues.overlay = {overlay}"
    );
    let (picture, _) = picture(engine(&scene).clocks(1));
    assert!(picture.get_pixel(80, 60).0[2] < 90 && picture.get_pixel(150, 60).0[2] > 200);
    assert_eq!(picture.get_pixel(150, 110).0, [0, 255, 0]);
    assert!(picture.enumerate_pixels().filter(|(x, y, pixel)| *x < 48 && *y < 54 && pixel.0 == [0; 3]).count() > 200);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn drawing_pauses_while_the_window_has_no_area_and_then_resumes() {
    let mut engine = engine(&cube_at(0.0)).set("graphics.offscreen_every", "1").build().unwrap();
    let drawn = [[0, 0], [800, 0], [1, 1], [0, 0], [64, 48]].map(|size| {
        engine.inject(WindowEvent::Resized(size));
        run(&mut engine, 3);
        engine.report().systems["graphics"].stats.get("frames_drawn").unwrap()
    });
    assert_eq!((drawn, engine.clock(), engine.warnings()), ([0.0, 0.0, 3.0, 3.0, 6.0], 15, vec![]));
}
