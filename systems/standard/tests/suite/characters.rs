//! Characters on stairs, slopes and lifts, and what hits and pushes them.

use crate::yard::*;

/// Six steps that start at X = 1, as cuboids or as one mesh.
fn stairs(rise: f64, tread: f64, is_mesh: bool) -> String {
    let corner = |step: i32| [1.0 + tread * f64::from(step), rise * f64::from(step)];
    if is_mesh {
        let edges = (0..6).flat_map(|step| [corner(step), [corner(step)[0], corner(step + 1)[1]]]);
        return body(
            "stairs",
            [0.0; 3],
            &ribbon(&edges.chain([[90.0, 6.0 * rise]]).collect::<Vec<_>>(), &[-40.0, 0.1, 40.0]),
        );
    }
    let step = |step| {
        block(&format!("step {step}"), [corner(step)[0], corner(step)[1], -40.0], [90.0, corner(step + 1)[1], 40.0])
    };
    (0..6).map(step).collect()
}

fn hero(shape: &str, width: f64, more: &str) -> String {
    body(
        "hero",
        [0.0, 0.92, 0.0],
        &format!("body = 'character', shape = '{shape}', size = [{width}, 1.8, {width}]{more}"),
    )
}

#[test]
fn stairs_are_climbed_at_any_width_tread_pace_angle_and_clock_and_walked_down_without_a_fall() {
    let (mut sweep, mut rng) = (Sweep::default(), purlin::Rng::new(15));
    let bodies = pairs(&["capsule", "cuboid", "cylinder"], &[0.3, 0.6, 1.0]);
    for ((shape, width), (rise, tread)) in pairs(&bodies, &pairs(&[0.08, 0.18, 0.35], &[0.15, 0.28, 0.5])) {
        for is_mesh in [false, true] {
            let (pace, clock_hz) = ([0.4, 1.4, 3.0, 7.0][rng.below(4)], [20, 60, 60, 144][rng.below(4)]);
            let stride = Vec3::new(pace, 0.0, pace * [0.0, 0.0, 0.7][rng.below(3)]);
            let mut trial = yard_at(clock_hz, &[FLOOR, &stairs(rise, tread, is_mesh), &hero(shape, width, "")]);
            let clocks = ((2.0 + 6.0 * tread) * 1.5 / f64::from(pace) * f64::from(clock_hz)) as u64;
            let case = (shape, width, rise, tread, is_mesh, stride, clock_hz);
            let top = position(trial.post("hero", Stride(stride)).run(clocks), "hero");
            sweep.expect((top.y - 0.92 - 6.0 * rise).abs() < 0.01, (case, top));
            trial.post("hero", Stride(-stride)).run(clocks + 2);
            let has_fallen = trial.posted::<Grounded>("physics").contains(&("hero".into(), Grounded(false)));
            let foot = position(trial.post("hero", Stride(Vec3::ZERO)).run(20), "hero");
            let can_follow = f64::from(pace) / f64::from(clock_hz) < tread / 2.0 && rise < tread;
            sweep.expect((foot.y - 0.92).abs() < 0.25 && !(has_fallen && can_follow), ("down", case, foot, has_fallen));
        }
    }
    sweep.finish();
}

#[test]
fn a_step_is_climbed_up_to_the_setting_and_no_higher_and_not_under_a_low_ceiling() {
    let mut sweep = Sweep::default();
    for ((shape, width), step) in pairs(&pairs(&["capsule", "cuboid"], &[0.3, 0.6, 1.6]), &[0.0, 0.1, 0.35, 0.6]) {
        for (height, pace) in pairs(&[step, step + 0.04], &[0.5, 5.0]).into_iter().filter(|&(height, _)| height > 0.0) {
            let ledge = block("ledge", [1.0, 0.0, -4.0], [90.0, height, 4.0]);
            let mut trial = yard(&[FLOOR, &ledge, &hero(shape, width, &format!(", step = {step}"))]);
            let end = position(trial.post("hero", Stride(Vec3::X * pace)).run(240), "hero");
            sweep.expect((end.x > 1.2) == (height <= step), (shape, width, step, height, pace, end));
        }
    }
    let (ledge, ceiling) =
        (block("ledge", [1.0, 0.0, -4.0], [9.0, 0.3, 4.0]), block("ceiling", [-9.0, 1.95, -4.0], [9.0, 3.0, 4.0]));
    let end = position(
        yard(&[FLOOR, &ledge, &ceiling, &hero("capsule", 0.6, "")]).post("hero", Stride(Vec3::X)).run(200),
        "hero",
    );
    sweep.expect(end.x < 1.0 && end.y < 1.05, end);
    sweep.finish();
}

#[test]
fn a_character_keeps_its_pace_and_its_line_on_any_flat_floor_and_along_a_wall() {
    let line: Vec<_> = (-2..40).map(|x| [f64::from(x) * 0.7, 0.0]).collect();
    let tile = |at: i32| block(&format!("tile {at}"), [f64::from(at), -1.0, -9.0], [f64::from(at + 1), 0.0, 9.0]);
    let floors = [
        body("floor", [0.0; 3], &ribbon(&line, &[-9.0, -0.5, 0.0, 0.4, 1.0, 9.0])),
        body("floor", [0.0; 3], &ribbon(&[[-900.0, 0.0], [900.0, 0.0]], &[-900.0, 900.0])),
        (-1..30).map(tile).collect(),
        block("floor", [-1e4, -1.0, -1e4], [1e4, 0.0, 1e4]),
    ];
    let (mut sweep, wall) = (Sweep::default(), block("wall", [-5.0, 0.0, 1.32], [40.0, 3.0, 2.0]));
    for (floor, (shape, pace)) in pairs(&[0, 1, 2, 3], &pairs(&["capsule", "cuboid", "cylinder"], &[0.01, 1.4, 12.0])) {
        let mut trial = yard(&[&floors[floor], &wall, &hero(shape, 0.6, "")]);
        let end = position(trial.post("hero", Stride(Vec3::new(pace, 0.0, pace / 2.0))).run(120), "hero");
        let expected = DVec3::new(2.0 * f64::from(pace), 0.92, f64::from(pace).min(1.0));
        sweep.expect(end.distance(expected) < 0.004 + 0.002 * f64::from(pace), (floor, shape, pace, end));
    }
    sweep.finish();
}

#[test]
fn no_pace_takes_a_character_through_a_thin_wall_or_floor() {
    let mut sweep = Sweep::default();
    for (pace, clock_hz) in pairs(&[5.0, 80.0, 3000.0], &[10, 60]) {
        let wall = body("wall", [0.0; 3], &ribbon(&[[-90.0, 0.0], [4.0, 0.0], [4.0, 99.0]], &[-9.0, 9.0]));
        let mut trial = yard_at(clock_hz, &[&wall, &body("hero", [0.0, 3.0, 0.0], PERSON)]);
        trial.run(1).post("hero", Stride(Vec3::X * pace)).send("hero", Jump(-pace)).run(2 * u64::from(clock_hz));
        let end = position(&trial, "hero");
        sweep.expect(end.distance(DVec3::new(3.68, 0.92, 0.0)) < 0.01, (pace, clock_hz, end));
    }
    sweep.finish();
}

#[test]
fn a_moving_wall_pushes_a_character_whether_slow_or_fast_thin_or_thick_and_asleep_or_not() {
    let mut sweep = Sweep::default();
    for ((speed, thickness), (clock_hz, start)) in
        pairs(&pairs(&[0.5, 5.0, 90.0], &[0.02, 0.4]), &pairs(&[20, 60], &[-1.0, -4.0]))
    {
        let wall = format!("body = 'kinematic', size = [{thickness}, 3, 6], velocity = [{speed}, 0, 0]");
        let mut trial = yard_at(clock_hz, &[FLOOR, &body("wall", [start, 1.5, 0.0], &wall), &hero("capsule", 0.6, "")]);
        trial.run(((2.0 - start) / speed * f64::from(clock_hz)).ceil() as u64);
        let gap = position(&trial, "hero") - position(&trial, "wall");
        sweep.expect(told::<Impact>(&trial, "hero").len() <= 1, ("impacts", speed, thickness, clock_hz, start));
        sweep.expect(
            gap.distance(DVec3::new(0.32 + thickness / 2.0, -0.58, 0.0)) < 0.01,
            (speed, thickness, clock_hz, start, gap),
        );
    }
    sweep.finish();
}

#[test]
fn a_door_sweeps_a_character_aside_and_nothing_pushes_one_through_a_fixed_wall() {
    let door = "body = 'kinematic', size = [4, 3, 0.1], offset = [2, 0, 0], angular_velocity = [0, 60, 0]";
    let mut trial = yard(&[FLOOR, &body("door", [-2.0, 1.5, 1.0], door), &hero("capsule", 0.6, "")]);
    for _ in 0..80 {
        let from_hinge = (position(trial.run(1), "hero") - position(&trial, "door")).as_vec3();
        assert!((value::<Orientation>(&trial, "door").0.inverse() * from_hinge).z < -0.35);
    }
    let press = body("press", [-1.5, 1.5, 0.0], "body = 'kinematic', size = [0.4, 3, 6], velocity = [2, 0, 0]");
    let mut trial =
        yard(&[FLOOR, &press, &block("wall", [1.0, 0.0, -9.0], [1.05, 9.0, 9.0]), &hero("capsule", 0.6, "")]);
    assert!((0..150).all(|_| position(trial.run(1), "hero").x < 0.7));
}

#[test]
fn a_character_stays_on_top_of_a_lift_at_any_speed_however_it_got_there() {
    let mut sweep = Sweep::default();
    for ((speed, above), clock_hz) in pairs(&pairs(&[1.0, 10.0, 40.0, 200.0], &[0.0, 0.4, 3.0]), &[20, 60]) {
        let lift = body(
            "lift",
            [0.0, -0.1, 0.0],
            &format!("body = 'kinematic', size = [3, 0.2, 3], velocity = [0, {speed}, 0]"),
        );
        let mut trial = yard_at(clock_hz, &[&lift, &body("hero", [0.0, 0.92 + above, 0.0], PERSON)]);
        let heights: Vec<f64> =
            (0..2 * clock_hz).map(|_| position(trial.run(1), "hero").y - position(&trial, "lift").y).collect();
        let is_on_top = heights.iter().all(|&height| height > 1.01) && heights[heights.len() - 1] < 1.03;
        sweep.expect(is_on_top && value::<Grounded>(&trial, "hero").0, (speed, above, clock_hz, heights.last()));
    }
    sweep.finish();
}

#[test]
fn what_hits_a_character_gives_one_impact_at_any_speed_whether_it_stands_or_walks() {
    let mut sweep = Sweep::default();
    for ((speed, pace), start) in pairs(&pairs(&[3.0, 30.0, 300.0], &[0.0, 2.0, -2.0]), &[1.0, 1.23, 4.1]) {
        let shot = format!("{}, fast = true, gravity_scale = 0, velocity = [{}, 0, 0]", ball(0.1), -speed);
        let mut trial = yard(&[FLOOR, &hero("capsule", 0.6, ""), &body("shot", [start, 1.0, 0.0], &shot)]);
        trial.post("hero", Stride(Vec3::X * pace)).run(260);
        let hits: Vec<Impact> = told(&trial, "hero");
        let is_right = |hit: &Impact| {
            hit.other == "shot".into() && hit.normal.x < -0.99 && (hit.speed - speed - pace).abs() < 0.1 + speed / 100.0
        };
        sweep.expect(hits.len() == 1 && is_right(&hits[0]), (speed, pace, start, hits));
    }
    sweep.finish();
}

#[test]
fn a_character_is_told_once_of_a_landing_a_wall_and_another_character_and_never_of_stairs() {
    let (wall, other) = (block("wall", [6.0, 0.0, -4.0], [7.0, 9.0, 4.0]), body("other", [-2.0, 0.92, 0.0], PERSON));
    let mut trial = yard(&[FLOOR, &stairs(0.18, 0.28, false), &wall, &other, &body("hero", [0.0, 5.92, 0.0], PERSON)]);
    let mut hits = |stride: f32, clocks| {
        let hits: Vec<Impact> = told(trial.post("hero", Stride(Vec3::X * stride)).run(clocks), "hero");
        hits.iter().map(|hit| (hit.other, hit.speed.round(), hit.normal.round())).collect::<Vec<_>>()
    };
    assert_eq!(hits(0.0, 90), [("floor".into(), 10.0, Vec3::Y)]);
    assert_eq!(hits(3.0, 200), [("wall".into(), 3.0, Vec3::NEG_X)]);
    assert_eq!(hits(-2.0, 300), [("other".into(), 2.0, Vec3::X)]);
}

#[test]
fn a_character_that_starts_in_the_ground_comes_out_and_one_may_stand_on_its_origin() {
    let mut trial = yard(&[
        FLOOR,
        &body("sunk", [0.0, 0.4, 0.0], PERSON),
        &body("feet", [3.0, 1.0, 0.0], &format!("{PERSON}, offset = [0, 0.9, 0]")),
    ]);
    trial.run(60);
    assert!((position(&trial, "sunk").y - 0.92).abs() < 0.003 && (position(&trial, "feet").y - 0.02).abs() < 0.003);
}

#[test]
fn a_character_heeds_the_height_of_its_gravity_and_velocity_and_is_not_turned() {
    let light = format!("{PERSON}, gravity = [5, -2, 0], gravity_scale = 0.5");
    let mut trial = yard(&[&body("hero", [0.0; 3], &light), &block("post", [0.4, -90.0, -1.0], [1.0, 90.0, 1.0])]);
    trial
        .run(1)
        .post("hero", Orientation(Quat::from_rotation_z(1.5)))
        .post("hero", Velocity(Vec3::new(-9.0, 3.0, 0.0)))
        .run(120);
    assert!(position(&trial, "hero").distance(DVec3::Y * 4.0) < 0.03, "{}", position(&trial, "hero"));
}

#[test]
fn two_characters_that_walk_into_each_other_come_to_a_stand_with_one_impact() {
    for pace in [0.3, 1.4, 5.0] {
        let mut trial = yard(&[FLOOR, &body("a", [-0.7, 0.92, 0.0], PERSON), &body("b", [0.7, 0.92, 0.0], PERSON)]);
        trial.post("a", Stride(Vec3::X * pace)).post("b", Stride(Vec3::X * -pace)).run(120);
        assert_eq!(told::<Impact>(&trial, "a").len(), 1, "{pace}");
        assert!(
            trial.run(10).posted::<Position>("physics").is_empty() && (position(&trial, "b").x - 0.31).abs() < 0.003,
            "{pace}"
        );
    }
}

#[test]
fn a_character_comes_out_of_the_floor_from_any_depth_and_walks_on() {
    let mut sweep = Sweep::default();
    for (shape, tenths) in pairs(&["capsule", "cuboid", "cylinder"], &[-2, 0, 1, 3, 4, 5, 6, 7, 9]) {
        let sunk = body("hero", [0.0, f64::from(tenths) / 10.0, 0.0], &format!("{PERSON}, shape = '{shape}'"));
        let end = position(yard(&[FLOOR, &sunk]).post("hero", Stride(Vec3::X)).run(60), "hero");
        sweep.expect(end.distance(DVec3::new(1.0, 0.92, 0.0)) < 0.1, (shape, tenths, end));
    }
    sweep.finish();
}
