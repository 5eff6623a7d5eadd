//! Fast bodies, seams, stretched shapes, and the limits of speed and of slowness.

use crate::yard::*;

#[test]
fn two_fast_bodies_meet_at_any_speed_size_and_phase_and_so_does_one_with_whatever_comes_at_it() {
    let mut sweep = Sweep::default();
    let others = ["fast = true", "fast = false", "body = 'kinematic'"];
    let speeds = [(10.0, -10.0), (300.0, -200.0), (90.0, 0.0), (0.0, -90.0), (200.0, 120.0)];
    for (((own, theirs), other), (width, start)) in
        pairs(&pairs(&speeds, &others), &pairs(&[0.05, 0.2], &[3.2, 3.31, 3.47]))
    {
        let a = body("a", [-3.1, 0.0, 0.0], &format!("{}, fast = true, velocity = [{own}, 0, 0]", ball(width)));
        let b = body("b", [start, 0.0, 0.0], &format!("{}, {other}, velocity = [{theirs}, 0, 0]", ball(width)));
        let mut trial = yard(&[WEIGHTLESS, &a, &b]);
        let gap = position(trial.run(40), "b").x - position(&trial, "a").x;
        let shared = if other.contains("kinematic") { theirs } else { (own + theirs) / 2.0 };
        let (hits, speed) = (told::<Impact>(&trial, "a"), velocity(&trial, "a").x);
        sweep.expect(
            gap > 0.5 * width && hits.len() == 1 && (speed - shared).abs() < 1.0,
            (own, theirs, other, width, start, gap, speed, hits.len()),
        );
    }
    sweep.finish();
}

#[test]
fn fast_bodies_meet_across_each_others_ways_and_not_if_they_only_come_near_or_ignore_each_other() {
    let hits = |place: [f64; 3], more: &str| {
        let a = body("a", [-5.3, 0.0, 0.0], &format!("{}, fast = true, velocity = [100, 0, 0]", ball(0.2)));
        let b = body("b", place, &format!("size = [0.2, 0.2, 0.2], fast = true, velocity = [0, 0, 100]{more}"));
        told::<Impact>(yard(&[WEIGHTLESS, &a, &b]).run(10), "a").len()
    };
    assert_eq!(
        [hits([0.0, 0.0, -5.3], ""), hits([0.0, 0.0, -5.9], ""), hits([0.0, 0.0, -5.3], ", ignores = [0]")],
        [1, 0, 0]
    );
}

#[test]
fn what_rolls_or_slides_over_edges_and_seams_goes_as_on_one_cuboid() {
    let grid = |from: i32, to: i32| {
        let line: Vec<_> = (from..=to).map(|x| [f64::from(x), 0.0]).collect();
        ribbon(&line, &[-4.0, -1.0, 0.0, 0.5, 1.0, 2.0, 4.0])
    };
    let tiles = |physics: &str| {
        (-2..70).map(|x| body(&format!("tile {x}"), [f64::from(x), -0.5, 0.0], physics)).collect::<String>()
    };
    let hull: Vec<_> = (0..8).map(|bits| [1, 2, 4].map(|bit| if bits & bit == 0 { -0.5 } else { 0.5 })).collect();
    let floors = [
        ("mesh", body("floor", [0.0; 3], &grid(-2, 70))),
        ("meshes", (-1..24).map(|at| body(&format!("tile {at}"), [0.0; 3], &grid(3 * at, 3 * at + 3))).collect()),
        ("cuboids", tiles("body = 'fixed', size = [1, 1, 8]")),
        ("kinematic", tiles("body = 'kinematic', size = [1, 1, 8]")),
        ("hulls", tiles(&format!("body = 'fixed', size = [1, 1, 8], points = {hull:?}"))),
        (
            "heights",
            body(
                "floor",
                [34.0, 0.0, 0.0],
                &format!("body = 'fixed', size = [72, 1, 8], heights = {:?}", [[0; 60]; 7]),
            ),
        ),
    ];
    let movers = [
        (ball(0.2), 0.1),
        (ball(1.0), 0.5),
        ("size = [0.5, 0.5, 0.5], friction = 0.02, friction_rule = 'min'".into(), 0.25),
        ("shape = 'capsule', size = [0.4, 1, 0.4], rotation = [90, 0, 0]".into(), 0.2),
    ];
    let mut sweep = Sweep::default();
    for (mover, speed) in pairs(&[0, 1, 2], &[1.0, 6.0, 30.0]).into_iter().chain([(3, 1.0), (3, 6.0)]) {
        let (physics, height) = &movers[mover];
        let mover = body("it", [0.0, *height, 0.37], &format!("{physics}, velocity = [{speed}, 0, 0]"));
        let expected = position(yard(&[FLOOR, &mover]).run(120), "it");
        for (name, floor) in &floors {
            let mut trial = yard(&[floor, &mover]);
            let (end, hits) = (position(trial.run(120), "it"), told::<Impact>(&trial, "it").len());
            sweep.expect(
                end.distance(expected) < 0.01 + 0.005 * expected.x && hits == 0,
                (name, physics, speed, end, expected, hits),
            );
        }
    }
    sweep.finish();
}

#[test]
fn a_real_edge_is_still_felt_and_a_mesh_is_solid_from_both_sides() {
    for height in [0.02, 0.3] {
        let (kerb, roller) =
            (block("kerb", [2.0, 0.0, -4.0], [9.0, height, 4.0]), format!("{}, velocity = [3, 0, 0]", ball(0.2)));
        assert_eq!(
            told::<Impact>(yard(&[FLOOR, &kerb, &body("it", [0.0, 0.1, 0.0], &roller)]).run(60), "it")[0].other,
            "kerb".into()
        );
    }
    for zs in [[-4.0, 4.0], [4.0, -4.0]] {
        let mut trial = yard(&[
            &body("floor", [0.0; 3], &ribbon(&[[-4.0, 0.0], [4.0, 0.0]], &zs)),
            &body("it", [0.0, 2.0, 0.0], ""),
        ]);
        assert!((position(trial.run(90), "it").y - 0.5).abs() < 0.01);
    }
}

#[test]
fn a_ball_that_rolls_from_a_meshs_floor_into_its_wall_has_one_impact() {
    let room = body("room", [0.0; 3], &ribbon(&[[-4.0, 0.0], [0.0, 0.0], [3.0, 0.0], [3.0, 4.0]], &[-4.0, 0.0, 4.0]));
    let mut sweep = Sweep::default();
    for (speed, width) in pairs(&[1.5, 5.0, 40.0], &[0.2, 1.0]) {
        let roller = body(
            "it",
            [0.0, width / 2.0, 0.0],
            &format!("{}, friction = 0, friction_rule = 'min', velocity = [{speed}, 0, 0]", ball(width)),
        );
        let hits: Vec<Impact> = told(yard(&[&room, &roller]).run(150), "it");
        sweep.expect(
            hits.len() == 1 && (hits[0].speed - speed).abs() < 0.1 && hits[0].normal.x < -0.99,
            (speed, width, hits),
        );
    }
    sweep.finish();
}

#[test]
fn a_stretched_round_shape_collides_as_it_is_drawn() {
    let mut sweep = Sweep::default();
    let shapes = [
        ("ball", "[1, 1, 1]", 1.0),
        ("capsule", "[1, 2, 1]", 2.0),
        ("capsule", "[1, 1, 1]", 1.0),
        ("cylinder", "[1, 1, 1]", 1.0),
    ];
    for ((shape, size, height), scale) in
        pairs(&shapes, &[[4.0, 1.0, 4.0], [1.0, 3.0, 1.0], [3.0, 1.0, 0.5], [-2.0, 0.2, 1.0], [2.0, 2.0, 2.0]])
    {
        let target = placed(
            "it",
            [0.0; 3],
            &format!("scale = {scale:?}"),
            &format!("body = 'fixed', shape = '{shape}', size = {size}"),
        );
        let probes = Vec3::AXES.map(|axis| {
            body(
                &format!("{axis}"),
                (axis * 5.0).as_dvec3().into(),
                &format!("{}, velocity = {}", ball(0.1), axis * -4.0),
            )
        });
        let mut trial = yard(&[WEIGHTLESS, &target, &probes.concat()]);
        trial.run(90);
        let reach = DVec3::from(Vec3::AXES.map(|axis| told::<Impact>(&trial, &format!("{axis}"))[0].point.length()));
        let expected = DVec3::from(scale).abs() * DVec3::new(0.5, 0.5 * height, 0.5);
        sweep.expect(
            (reach - expected).abs().max_element() < 0.07 && trial.warnings().is_empty(),
            (shape, size, scale, reach),
        );
    }
    sweep.finish();
}

#[test]
fn speed_is_kept_up_to_a_setting_and_past_that_the_user_is_told_where() {
    for speed in [399.0, 900.0, 9000.0] {
        let mut trial = yard(&[WEIGHTLESS, &body("a", [0.0; 3], &format!("fast = true, velocity = [{speed}, 0, 0]"))]);
        assert!((position(trial.run(60), "a").x / speed - 1.0).abs() < 1e-5 && trial.warnings().is_empty());
    }
    let mut trial = yard(&[WEIGHTLESS, "max_speed = 50\n", &body("a", [0.0; 3], "velocity = [90, 0, 0]")]);
    assert!((position(trial.run(60), "a").x - 50.0).abs() < 0.01);
    assert_says(trial.warnings().concat(), &["object `a`", "50 m/s", "`max_speed`", "test.toml:7"]);
    assert_says(engine("systems.physics.max_speed = 0").check().unwrap_err(), &["`max_speed`", "test.toml:1"]);
}

#[test]
fn a_small_ball_rolls_as_fast_as_it_is_sent() {
    for (width, speed) in pairs(&[0.04, 0.2], &[4.0, 20.0]) {
        let spin = -(speed / width * 2.0_f64).to_degrees();
        let roller = format!("{}, velocity = [{speed}, 0, 0], angular_velocity = [0, 0, {spin}]", ball(width));
        let end = position(yard(&[FLOOR, &body("it", [0.0, width / 2.0, 0.0], &roller)]).run(120), "it");
        assert!((end.x / speed - 2.0).abs() < 0.04 && (end.y - width / 2.0).abs() < 0.01, "{width} {speed} {end}");
    }
}

#[test]
fn what_drifts_or_glides_keeps_its_speed_however_slow_and_far_from_the_origin() {
    let mut sweep = Sweep::default();
    for ((start, speed), clock_hz) in pairs(&pairs(&[0.0, 500.0, 1e7], &[1e-4, 0.06, 0.7, 60.0]), &[30, 240]) {
        let moving =
            |name, z, kind| body(name, [start, 0.0, z], &format!("body = '{kind}', velocity = [{speed}, 0, 0]"));
        let mut trial =
            yard_at(clock_hz, &[WEIGHTLESS, &moving("loose", 5.0, "dynamic"), &moving("driven", 0.0, "kinematic")]);
        trial.run(10 * u64::from(clock_hz));
        let gone = ["loose", "driven"].map(|name| position(&trial, name).x - start);
        sweep.expect(
            gone.iter().all(|gone| (gone - 10.0 * speed).abs() < 1e-5 + 1e-5 * speed),
            (start, speed, clock_hz, gone),
        );
    }
    sweep.finish();
}

#[test]
fn what_is_kept_moving_stays_awake_and_what_has_come_to_rest_sleeps_unless_told_not_to() {
    let awake_after = |parts: &[&str]| stat(yard(parts).run(400), "physics", "awake");
    let resting = |physics| body("a", [0.0, 0.5, 0.0], physics);
    let pair = resting("velocity = [0.02, 0, 0]")
        + &body("b", [0.0, 2.0, 0.0], "velocity = [0.02, 0, 0], joints = [{ to = 'a' }]");
    assert_eq!(awake_after(&[WEIGHTLESS, &resting("angular_velocity = [0, 1, 0]")]), 1.0);
    assert_eq!(awake_after(&[WEIGHTLESS, &pair]), 2.0);
    assert_eq!(awake_after(&[&resting("gravity_scale = 1e-4")]), 1.0);
    assert_eq!(awake_after(&[FLOOR, &resting("sleeps = false")]), 1.0);
    assert_eq!(awake_after(&[WEIGHTLESS, &resting("velocity = [0.02, 0, 0], damping = 5")]), 0.0);
    assert_eq!(awake_after(&[FLOOR, &resting("velocity = [2, 0, 0]")]), 0.0);
    assert_eq!(awake_after(&[FLOOR, &resting("gravity = [0, -5, 0]")]), 0.0);
}

#[test]
fn a_shift_of_the_origin_wakes_nothing_and_what_slept_through_it_still_stands_and_collides() {
    let tower: String = (0..4).map(|at| body(&format!("crate {at}"), [0.0, 0.5 + f64::from(at), 0.0], "")).collect();
    let hung = body("sign", [5.0, 3.0, 0.0], "joints = [{ to = 'floor', kind = 'hinge', anchor = [0, 1, 0] }]");
    let focus = "[systems.physics]\norigin = 'focus'\n[[objects]]\nname = 'focus'\ngeometry = {}\n";
    let mut trial = yard(&[focus, FLOOR, &tower, &hung, &body("hero", [9.0, 0.92, 0.0], PERSON)]);
    let top = position(trial.run(200), "crate 3");
    for x in [600.0, -700.0, 0.0] {
        trial.post("focus", Position(DVec3::X * x)).run(5);
        assert_eq!((trial.posted::<Position>("physics"), trial.sent::<Impact>("physics")), (vec![], vec![]));
    }
    trial.post("focus", Position(DVec3::X * 600.0)).run(2).send("crate 3", Impulse(Vec3::NEG_Y * 50.0)).run(60);
    assert!(!trial.posted::<Position>("physics").is_empty() && position(&trial, "crate 3").distance(top) < 0.005);
}

#[test]
fn friction_and_restitution_are_averaged_unless_a_rule_says_otherwise() {
    for (rule, friction, restitution) in
        [("average", 0.4, 0.4), ("min", 0.2, 0.0), ("multiply", 0.12, 0.0), ("max", 0.6, 0.8)]
    {
        let slider = body(
            "slider",
            [0.0, 0.1, 5.0],
            &format!("size = [1, 0.2, 1], friction = 0.2, friction_rule = '{rule}', velocity = [9, 0, 0]"),
        );
        let bouncer = format!(
            "shape = 'ball', restitution = 0.8, restitution_rule = '{rule}', gravity_scale = 0, velocity = [0, -5, 0]"
        );
        let mut trial = yard(&[FLOOR, &slider, &body("bouncer", [0.0, 2.0, 0.0], &bouncer)]);
        let found = [(9.0 - velocity(trial.run(60), "slider").x) / 9.81, velocity(&trial, "bouncer").y / 5.0];
        assert!((found[0] - friction).abs() < 0.02 && (found[1] - restitution).abs() < 0.03, "{rule}: {found:?}");
    }
}

#[test]
fn every_pellet_of_a_shot_stops_at_a_moving_target_and_a_heavy_one_keeps_its_way() {
    let pellet = |at: i32| {
        let place = [-3.0 - 5.0 * f64::from(at / 4), f64::from(at % 4) * 0.4 - 0.6, f64::from(at / 4) * 0.1];
        body(&format!("pellet {at}"), place, &format!("{}, fast = true, velocity = [300, 0, 0]", ball(0.02)))
    };
    for (target, speed) in pairs(&["fast = false", "fast = true", "body = 'kinematic'"], &[0.0, 1.0, 20.0]) {
        let wall = body("wall", [0.0; 3], &format!("size = [0.2, 4, 40], {target}, velocity = [0, 0, {speed}]"));
        let mut trial = yard(&[WEIGHTLESS, &wall, &(0..40).map(pellet).collect::<String>()]);
        let end = position(trial.run(30), "wall");
        let through = (0..40).filter(|at| position(&trial, &format!("pellet {at}")).x > end.x).count();
        assert!(through == 0 && (end.z - speed / 2.0).abs() < 0.01, "{target} {speed}: {through} {end}");
    }
}

#[test]
fn a_wheel_or_a_roller_keeps_its_speed_and_its_line() {
    let mut sweep = Sweep::default();
    let rollers = [("cylinder", 0.25), ("cylinder", 1.0), ("cylinder", 2.0), ("capsule", 2.0)];
    // At 3 m/s they turn by a seventh of a radian in an update.
    for ((shape, length), (speed, stray)) in pairs(&rollers, &[(0.3, 0.01), (2.0, 0.01), (3.0, 0.01), (8.0, 0.05)]) {
        let spin = -f64::to_degrees(speed / 0.35);
        let moving = format!("rotation = [90, 0, 0], velocity = [{speed}, 0, 0], angular_velocity = [0, 0, {spin}]");
        let roller =
            body("it", [-90.0, 0.35, 0.0], &format!("shape = '{shape}', size = [0.7, {length}, 0.7], {moving}"));
        let mut trial = yard(&[FLOOR, &roller]);
        let (end, kept) = (position(trial.run(480), "it"), f64::from(velocity(&trial, "it").x) / speed);
        sweep.expect(
            (0.95..1.02).contains(&kept) && end.z.abs() < stray * (end.x + 90.0) && end.y < 0.36,
            (shape, length, speed, end, kept),
        );
    }
    sweep.finish();
}
