//! Limits, motors, springs and ropes, joints that come and go, and vehicles.

use crate::yard::*;

/// An arm along X, hinged about Z at the origin.
fn arm(physics: &str, joint: &str) -> String {
    let joint = format!("joints = [{{ to = 'post', kind = 'hinge', anchor = [-1, 0, 0], axis = [0, 0, 1]{joint} }}]");
    post() + &body("arm", [1.0, 0.0, 0.0], &format!("size = [2, 0.1, 0.1], mass = 3, {joint}{physics}"))
}

fn post() -> String {
    body("post", [0.0; 3], "body = 'fixed', size = [0.1, 0.1, 0.1]")
}

/// How far the arm turns in some clocks, in degrees and through any number of turns.
fn turn(trial: &mut Trial, clocks: u64) -> f64 {
    let way = |trial: &Trial| position(trial, "arm").truncate();
    (0..clocks).map(|_| way(trial).angle_to(way(trial.run(1))).to_degrees()).sum()
}

#[test]
fn a_hinge_stops_at_its_limits_however_many_turns_away() {
    let mut sweep = Sweep::default();
    let ranges = [[-45.0, 90.0], [-170.0, 179.0], [-180.0, 180.0], [-200.0, 200.0], [0.0, 359.0], [-1000.0, 725.0]];
    for ((limits, speed), clock_hz) in pairs(&pairs(&ranges, &[3.0, -3.0, 25.0]), &[30, 120]) {
        let spin = format!(", velocity = [0, {speed}, 0], angular_velocity = [0, 0, {}]", f64::to_degrees(speed));
        let mut trial = yard_at(clock_hz, &[WEIGHTLESS, &arm(&spin, &format!(", limits = {limits:?}"))]);
        let angles = (0..7 * clock_hz).scan(0.0, |angle, _| {
            *angle += turn(&mut trial, 1);
            Some(*angle * speed.signum())
        });
        let (furthest, limit) = (angles.fold(0.0, f64::max), limits[usize::from(speed > 0.0)] * speed.signum());
        // A limit takes hold in the substep after it is passed.
        let substep = speed.abs().to_degrees() / f64::from(4 * clock_hz);
        sweep.expect((limit - 0.5..limit + 0.5 + substep).contains(&furthest), (limits, speed, clock_hz, furthest));
    }
    sweep.finish();
}

#[test]
fn a_motor_runs_at_its_speed_or_goes_to_its_target_with_no_more_than_its_force() {
    for speed in [2.0, -90.0, 700.0] {
        let mut trial = yard(&[&arm("", &format!(", motor.speed = {speed}"))]);
        let turned = turn(trial.run(30), 120);
        assert!((turned / speed - 2.0).abs() < 0.05, "{speed}: {turned}");
    }
    let mut trial = yard(&[&arm("", ", motor.target = 60")]);
    assert!((turn(&mut trial, 120) - 60.0).abs() < 0.5);
    trial.send("arm", SetMotor::new("post".into(), Motor::to_target(-30.0)));
    assert!((turn(&mut trial, 120) + 90.0).abs() < 0.5);
    trial.send("post", SetMotor::new("arm".into(), Motor::at_speed(10.0)));
    assert!((turn(&mut trial, 120) + 20.0).abs() < 0.5, "the post's way round is the other");
    trial.send("arm", SetMotor::new("arm".into(), Motor::default())).run(1);
    assert_says(trial.warnings().concat(), &["no motor of object `arm` is set", "no hinge or slider"]);

    // The arm's weight turns it with 29 N·m.
    let sag = |force: f32| turn(&mut yard(&[&arm("", &format!(", motor.max_force = {force}"))]), 30);
    assert!(sag(32.0).abs() < 0.5 && sag(20.0) < -10.0, "{} {}", sag(32.0), sag(20.0));
    let jack = body(
        "jack",
        [0.0, 2.0, 0.0],
        "joints = [{ to = 'post', kind = 'slider', axis = [0, 1, 0], motor.speed = 0.5, limits = [0, 1.5] }]",
    );
    let mut trial = yard(&[&post(), &jack]);
    assert!(
        (position(trial.run(120), "jack").y - 3.0).abs() < 0.01
            && (position(trial.run(180), "jack").y - 3.5).abs() < 0.02
    );
}

#[test]
fn a_motor_holds_and_turns_any_weight_on_any_arm_on_a_fixed_or_a_loose_base_at_any_clock() {
    let mut sweep = Sweep::default();
    for ((size, mass), (clock_hz, is_loose)) in
        pairs(&pairs(&[0.2, 0.6, 1.9], &[0.01, 5000.0]), &pairs(&[30, 60, 240], &[false, true]))
    {
        for (motor, expected) in [("speed = 0", 0.0), ("speed = 20", 80.0), ("target = 100", 100.0)] {
            let joint =
                format!("{{ to = 'post', kind = 'hinge', anchor = [-1, 0, 0], axis = [0, 0, 1], motor.{motor} }}");
            let arm =
                body("arm", [1.0, 0.0, 0.0], &format!("size = [{size}, 0.2, 0.2], mass = {mass}, joints = [{joint}]"));
            let base = if is_loose {
                WEIGHTLESS.to_owned() + &body("post", [0.0; 3], &format!("mass = {mass}"))
            } else {
                post()
            };
            let mut trial = yard_at(clock_hz, &[&base, &arm]);
            trial.run(4 * u64::from(clock_hz));
            let [post, arm] = ["post", "arm"].map(|name| value::<Orientation>(&trial, name).0);
            let angle = (post.inverse() * arm).to_scaled_axis().z.to_degrees();
            sweep.expect(
                (angle - expected).abs() < 1.0 + 2000.0 / (clock_hz * clock_hz) as f32,
                (size, mass, clock_hz, is_loose, motor, angle),
            );
        }
    }
    sweep.finish();
}

#[test]
fn a_spring_stretches_by_hookes_law_and_a_rope_holds_only_at_its_length() {
    let hung = |joint: &str, clocks| {
        let weight = body("weight", [0.0, -2.0, 0.0], &format!("mass = 10, joints = [{{ to = 'post', {joint} }}]"));
        (position(yard(&[&post(), &weight]).run(clocks), "weight").y * 100.0).round() / 100.0
    };
    assert_eq!(hung("kind = 'spring', stiffness = 98.1, damping = 40", 400), -3.0);
    assert_eq!(hung("kind = 'spring', stiffness = 981, damping = 100, length = 1", 400), -1.1);
    assert_eq!(hung("kind = 'slider', axis = [0, 1, 0], stiffness = 196.2, damping = 60", 400), -2.5);
    assert_eq!(hung("kind = 'rope'", 60), -2.0);
    assert_eq!(
        [30, 120].map(|clocks| hung("kind = 'rope', length = 4, anchor = [0, 0.5, 0], to_anchor = [0, -1, 0]", clocks)),
        [-3.24, -5.5]
    );
    for kind in ["'rope'", "'spring', stiffness = 1000", "'slider', axis = [0, 1, 0], limits = [0, 1]"] {
        let falls = |force| hung(&format!("kind = {kind}, break_force = {force}"), 90) < -5.0;
        assert_eq!([falls(50), falls(900)], [true, false], "{kind}");
    }
    // 4 N·m on a spring of 8 N·m a radian.
    let mut trial = yard(&[WEIGHTLESS, &arm("", ", stiffness = 8, damping = 10")]);
    assert!((turn(trial.post("arm", Torque(Vec3::Z * 4.0)), 600).to_radians() - 0.5).abs() < 0.01);
}

#[test]
fn a_ball_joint_keeps_to_its_cone_and_its_twist_and_joined_bodies_collide_only_if_asked() {
    let limb = "size = [2, 0.1, 0.1], damping = 1, joints = [{ to = 'post', kind = 'ball', anchor = [-1, 0, 0], cone = 30, limits = [-10, 20] }]";
    let mut trial = yard(&[&post(), &body("arm", [1.0, 0.0, 0.0], limb)]);
    assert!((turn(&mut trial, 200) + 30.0).abs() < 1.0);
    let mut trial = yard(&[WEIGHTLESS, &post(), &body("arm", [1.0, 0.0, 0.0], limb)]);
    let twist = value::<Orientation>(trial.post("arm", Torque(Vec3::X * 0.1)).run(200), "arm").0;
    assert!(twist.angle_between(Quat::from_rotation_x(20_f32.to_radians())) < 0.02, "{twist}");

    let rests = |joint: &str| {
        position(
            yard(&[FLOOR, &body("it", [0.0, 1.0, 0.0], &format!("joints = [{{ to = 'floor', {joint} }}]"))]).run(90),
            "it",
        )
        .y > 0.0
    };
    let joints = [
        "kind = 'slider', axis = [0, 1, 0]",
        "kind = 'slider', axis = [0, 1, 0], collides = true",
        "kind = 'rope', length = 9",
    ];
    assert_eq!(joints.map(rests), [false, true, true]);
}

#[test]
fn joints_are_made_and_removed_while_the_game_runs_and_a_bad_one_is_refused() {
    let mut trial = yard(&[&post(), &body("weight", [0.0, -2.0, 0.0], "")]);
    let mut joint = Joint::new(JointKind::Fixed, "post".into());
    let held = position(trial.run(30), "weight");
    assert!(position(trial.send("weight", Join(joint)).run(120), "weight").distance(held) < 0.02);
    assert_eq!(stat(&mut trial, "physics", "awake"), 0.0);
    assert!(position(trial.send("post", Unjoin("weight".into())).run(60), "weight").y < held.y - 4.8);

    joint.break_force = Some(100.0);
    assert_eq!(told::<JointBroken>(trial.send("weight", Join(joint)).run(5), "weight").len(), 1);
    joint.anchor = Vec3::NAN;
    trial.send("weight", Join(joint)).send("weight", Join(Joint::new(JointKind::Rope, "nobody".into()))).run(1);
    assert_says(
        trial.warnings().concat(),
        &["object `weight` is not joined", "must be finite", "which is no other body"],
    );
}

fn car(place: [f64; 3], more: &str) -> String {
    let wheel = |(x, z): (f64, f64)| {
        format!("{{ position = [{x}, -0.4, {z}], radius = 0.35, steers = {}, drives = true }}", z < 0.0)
    };
    let wheels: Vec<String> = pairs(&[-0.8, 0.8], &[-1.3, 1.3]).into_iter().map(wheel).collect();
    body("car", place, &format!("size = [1.8, 0.6, 4], vehicle.wheels = [{}]{more}", wheels.join(", ")))
}

#[test]
fn a_vehicle_of_any_mass_rests_on_its_springs_speeds_up_steers_and_brakes_at_any_clock() {
    let mut sweep = Sweep::default();
    for (mass, clock_hz) in pairs(&[20.0, 1200.0, 40_000.0], &[20, 60, 240]) {
        let (mut trial, second) =
            (yard_at(clock_hz, &[FLOOR, &car([0.0, 1.0, 50.0], &format!(", mass = {mass}"))]), u64::from(clock_hz));
        let rest = position(trial.run(3 * second), "car");
        let wheels = value::<Wheels>(&trial, "car").0;
        let is_at_rest =
            |wheel: &WheelPose| wheel.ground == Some("floor".into()) && (wheel.position.y + 0.4).abs() < 0.01;
        sweep.expect(
            rest.distance(DVec3::new(0.0, 0.75, 50.0)) < 0.01 && wheels.iter().all(is_at_rest),
            ("rest", mass, clock_hz, rest),
        );

        let speed = velocity(trial.post("car", Driving::new(1.0, 0.0, 0.0)).run(2 * second), "car");
        sweep.expect(speed.distance(Vec3::NEG_Z * 10.0) < 0.3, ("throttle", mass, clock_hz, speed));
        // With wheels 2.6 m apart and turned by 6°, it goes round at its speed over 25 m.
        let spin = value::<AngularVelocity>(trial.post("car", Driving::new(0.0, 0.2, 0.0)).run(second), "car").0;
        sweep.expect((spin.y + 0.4).abs() < 0.08, ("steer", mass, clock_hz, spin));
        trial.post("car", Driving::new(1.0, -1.0, 0.0)).run(3 * second);
        let speed = velocity(trial.post("car", Driving::new(0.0, 0.0, 1.0)).run(3 * second), "car");
        let up = value::<Orientation>(&trial, "car").0 * Vec3::Y;
        sweep.expect(speed.length() < 0.02 && up.y > 0.999, ("brake", mass, clock_hz, speed, up));
    }
    sweep.finish();
}

#[test]
fn a_vehicle_holds_on_a_slope_with_its_brake_rides_a_ferry_and_hangs_its_wheels_in_the_air() {
    let slope = placed("slope", [0.0, -0.5, 0.0], "rotation = [15, 0, 5]", "body = 'fixed', size = [90, 1, 90]");
    let mut trial = yard(&[&slope, &car([0.0, 1.3, 0.0], "")]);
    let parked = position(trial.post("car", Driving::new(0.0, 0.0, 1.0)).run(240), "car");
    assert!(position(trial.run(600), "car").distance(parked) < 0.03, "{parked} {}", position(&trial, "car"));
    assert!(position(trial.post("car", Driving::default()).run(120), "car").z > parked.z + 4.0);

    let ferry = body("ferry", [0.0, -0.5, 0.0], "body = 'kinematic', size = [20, 1, 20], velocity = [2, 0, 0]");
    let mut trial = yard(&[&ferry, &car([0.0, 0.75, 0.0], "")]);
    assert!(velocity(trial.run(180), "car").distance(Vec3::X * 2.0) < 0.02);
    trial.host(|host| host.remove("ferry".into())).unwrap();
    let wheels = value::<Wheels>(trial.run(5), "car").0;
    assert!(
        wheels.len() == 4 && wheels.iter().all(|wheel| wheel.ground.is_none() && wheel.position.y == -0.55),
        "{wheels:?}"
    );
}

#[test]
fn a_wheel_throws_no_light_thing_far_and_presses_none_through_the_floor() {
    for mass in [0.5, 20.0] {
        let board = |name, z| body(name, [0.8, 0.03, z], &format!("size = [0.4, 0.06, 0.4], mass = {mass}"));
        let mut trial =
            yard(&[FLOOR, &car([0.0, 0.85, 0.0], ", mass = 1200"), &board("under", 1.3), &board("ahead", -5.0)]);
        trial.post("car", Driving::new(0.0, 0.0, 1.0)).run(120);
        trial.post("car", Driving::new(0.5, 0.0, 0.0)).run(180);
        let moved = [
            position(&trial, "under") - DVec3::new(0.8, 0.03, 1.3),
            position(&trial, "ahead") - DVec3::new(0.8, 0.03, -5.0),
        ];
        assert!(
            moved.iter().all(|way| way.length() < 0.5 && way.y.abs() < 0.01) && position(&trial, "car").z < -9.0,
            "{mass} {moved:?}"
        );
    }
}

#[test]
fn a_brake_holds_a_joint_where_it_is_whatever_its_motor_did_before() {
    let mut trial = yard(&[WEIGHTLESS, &arm("", ", motor.speed = 30")]);
    trial.run(30).send("arm", SetMotor::new("post".into(), Motor::to_target(90.0))).run(120);
    assert!(turn(trial.send("arm", SetMotor::new("post".into(), Motor::default())), 60).abs() < 0.1);
}
