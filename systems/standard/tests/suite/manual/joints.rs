//! The keys of joints and vehicles.

use super::defaults::assert_defaults;
use crate::yard::*;

/// One of the examples on the manual's page.
fn example(number: usize) -> &'static str {
    let page = include_str!("../../../../../docs/systems/joints.md");
    page.split("```toml").nth(number).unwrap().split("```").next().unwrap()
}

/// A small cube at X = 1, joined to a post at the origin.
fn joined(geometry: &str, joint: &str) -> String {
    let physics = format!("size = [0.2, 0.2, 0.2], mass = 1, joints = [{{ to = 'post', {joint} }}]");
    body("post", [0.0; 3], "body = 'fixed', size = [0.1, 0.1, 0.1]")
        + &placed("it", [1.0, 0.0, 0.0], geometry, &physics)
}

const HINGE: &str = "kind = 'hinge', anchor = [-1, 0, 0], axis = [0, 0, 1]";

fn angle(trial: &Trial) -> f64 {
    position(trial, "it").truncate().to_angle().to_degrees().round()
}

#[test]
fn the_manuals_door_swings_open() {
    let mut trial = yard(&[example(1), "name = 'door'"]);
    let door = position(trial.run(180), "door");
    assert!(door.distance(DVec3::NEG_Z * 0.55) < 0.01 && trial.warnings().is_empty(), "{door}");
}

#[test]
fn a_joint_is_fixed_at_the_bodys_middle_and_its_axis_is_x_unless_told_otherwise() {
    let pushed = |joint| {
        let mut trial = yard(&[WEIGHTLESS, &joined("", joint)]);
        trial.run(1).send("it", Impulse(Vec3::ONE)).send("it", AngularImpulse(Vec3::ONE / 150.0)).run(3);
        [velocity(&trial, "it"), value::<AngularVelocity>(&trial, "it").0].map(Vec3::round)
    };
    assert_eq!(
        ["collides = false", "kind = 'hinge'", "kind = 'slider'", "kind = 'ball'"].map(pushed),
        [[Vec3::ZERO; 2], [Vec3::ZERO, Vec3::X], [Vec3::X, Vec3::ZERO], [Vec3::ZERO, Vec3::ONE]]
    );
}

#[test]
fn an_anchor_and_an_axis_turn_with_their_body_and_are_not_scaled_with_it() {
    let joint = "kind = 'hinge', anchor = [0, 0, -1], axis = [-1, 0, 0], motor.target = 90";
    let end = position(yard(&[&joined("rotation = [0, 90, 0], scale = [3, 3, 3]", joint)]).run(120), "it");
    assert!(end.distance(DVec3::Y) < 0.01, "{end}");
}

#[test]
fn a_hinges_motor_takes_the_shorter_way_to_its_target() {
    let mut trial = yard(&[WEIGHTLESS, &joined("scale = [9, 1, 1]", &format!("{HINGE}, motor.target = 160"))]);
    assert_eq!(angle(trial.run(120)), 160.0);
    trial.send("it", SetMotor::new("post".into(), Motor::to_target(-160.0)));
    let nearest_to_zero = (0..120).map(|_| angle(trial.run(1)).abs()).fold(180.0, f64::min);
    assert!(nearest_to_zero > 150.0 && angle(&trial) == -160.0, "{nearest_to_zero} {}", angle(&trial));
}

#[test]
fn a_motor_takes_a_small_body_on_a_long_arm_to_its_target() {
    let mut trial = yard(&[&joined("", &format!("{HINGE}, motor.target = 30"))]);
    assert_eq!([60, 60, 1200].map(|clocks| angle(trial.run(clocks))), [30.0; 3]);
}

#[test]
fn a_motor_moves_the_rest_of_a_spring_which_stays_as_soft() {
    // Its weight stretches the spring by half a metre.
    let spring = "kind = 'slider', axis = [0, 1, 0], stiffness = 19.62, damping = 8, motor.target = 2";
    let end = position(yard(&[&joined("", spring)]).run(300), "it");
    assert!((end.y - 1.5).abs() < 0.02, "{end}");
}

#[test]
fn torque_breaks_no_joint_and_the_body_that_had_one_is_told_when_force_does() {
    let mut trial = yard(&[WEIGHTLESS, &joined("", "break_force = 10")]);
    assert_eq!(trial.post("it", Torque(Vec3::Z * 500.0)).run(30).sent::<JointBroken>("physics"), []);
    let broken = trial.post("it", Force(Vec3::X * 11.0)).run(30).sent::<JointBroken>("physics");
    assert_eq!(
        broken.iter().map(|(to, it)| [*to, it.other]).collect::<Vec<_>>(),
        [["it", "post"].map(ObjectId::named)]
    );
}

#[test]
fn a_joint_goes_when_a_body_goes_or_is_made_anew() {
    let falls = |change: &dyn Fn(&mut Task<purlin::Host>)| {
        let mut trial = yard(&[&joined("", "kind = 'fixed'")]);
        trial.run(60).host(change).unwrap();
        position(trial.run(60), "it").y < -4.0
    };
    let larger = || ObjectDef::new().set("physics.size", [0.3; 3]);
    assert!(!falls(&|_| ()));
    assert!(falls(&|host| host.remove("post".into())));
    assert!(falls(&|host| host.extend("post".into(), larger())), "the other body is made anew");
    assert!(falls(&|host| host.extend("it".into(), larger())), "the body with the joint is made anew");
}

#[test]
fn bodies_on_a_spring_collide_unless_told_not_to() {
    let rests = |more: &str| {
        let spring = format!("joints = [{{ to = 'floor', kind = 'spring', stiffness = 1{more} }}]");
        position(yard(&[FLOOR, &body("it", [0.0, 1.0, 0.0], &spring)]).run(90), "it").y > 0.0
    };
    assert_eq!(["", ", collides = false"].map(rests), [true, false]);
}

/// The manual's car, with more in its `vehicle` table.
fn car(keys: &str) -> Trial {
    let keys: String = keys.lines().map(|line| format!("physics.vehicle.{line}\n")).collect();
    yard(&[FLOOR, example(2), "name = 'car'\n", &keys])
}

fn drive(trial: &mut Trial, [throttle, steer, brake]: [f32; 3], clocks: u64) -> f32 {
    -velocity(trial.post("car", Driving::new(throttle, steer, brake)).run(clocks), "car").z
}

#[test]
fn a_vehicle_has_its_defaults() {
    let rows = [
        ["travel", "0.15", "0.16"],
        ["damping", "0.5", "0.55"],
        ["grip", "1.2", "1.1"],
        ["acceleration", "5", "4.9"],
        ["braking", "10", "9.9"],
        ["steering", "30", "29"],
    ];
    assert_defaults(&rows, |keys| {
        let mut trial = car(keys);
        [([1.0, 0.0, 0.0], 120), ([0.0, 0.0, 0.5], 10), ([0.0, 1.0, 0.0], 30)].map(|(driving, clocks)| {
            drive(&mut trial, driving, clocks);
            position(&trial, "car")
        })
    });
}

#[test]
fn a_vehicle_speeds_up_and_brakes_at_its_rates_as_far_as_its_tyres_grip() {
    let rates = |keys| {
        let mut trial = car(keys);
        let top = drive(&mut trial, [1.0, 0.0, 0.0], 120);
        [top / 2.0, (top - drive(&mut trial, [0.0, 0.0, 1.0], 15)) * 4.0]
    };
    let (gentle, icy) = (rates("acceleration = 2\nbraking = 3"), rates("grip = 0.1"));
    assert!((gentle[0] - 2.0).abs() < 0.1 && (gentle[1] - 3.0).abs() < 0.15, "{gentle:?}");
    // Two wheels drive, and four brake.
    assert!((icy[0] - 0.49).abs() < 0.05 && (icy[1] - 0.98).abs() < 0.05, "{icy:?}");
}

#[test]
fn only_the_bodys_damping_gives_a_vehicle_a_top_speed() {
    let speed = |more: &str| {
        let road = block("road", [-99.0, -1.0, -2000.0], [99.0, 0.0, 9.0]);
        drive(&mut yard(&[&road, example(2), "name = 'car'\n", more]), [1.0, 0.0, 0.0], 900)
    };
    let [free, damped] = ["", "physics.damping = 0.5"].map(speed);
    assert!((free - 75.0).abs() < 1.5 && (damped - 10.0).abs() < 0.3, "{free} {damped}");
}

#[test]
fn only_wheels_that_steer_turn_and_a_parked_vehicle_never_sleeps() {
    let mut trial = car("steering = 20");
    drive(&mut trial, [0.0, 1.0, 1.0], 300);
    let lock = |wheel: &WheelPose| (wheel.orientation * Vec3::X).z.asin().to_degrees().round();
    assert_eq!(value::<Wheels>(&trial, "car").0.iter().map(lock).collect::<Vec<_>>(), [20.0, 20.0, 0.0, 0.0]);
    assert_eq!((stat(&mut trial, "physics", "awake"), trial.warnings()), (1.0, vec![]));
}

/// How far the car sinks after a push from above, and how far it then rises over its rest.
fn bounce(keys: &str) -> [f64; 2] {
    let mut trial = car(keys);
    let rest = position(trial.run(600), "car").y;
    trial.post("car", Velocity(Vec3::NEG_Y * 0.5));
    let heights: Vec<f64> = (0..120).map(|_| position(trial.run(1), "car").y - rest).collect();
    [-heights.iter().copied().fold(0.0, f64::min), heights.iter().copied().fold(0.0, f64::max)]
}

#[test]
fn less_travel_is_stiffer_and_more_damping_swings_back_less() {
    let [plain, stiff, loose] = ["", "travel = 0.04", "damping = 0.1"].map(bounce);
    assert!(stiff[0] < 0.75 * plain[0] && loose[1] > 2.0 * plain[1], "{plain:?} {stiff:?} {loose:?}");
}

#[test]
fn at_a_damping_of_1_a_bounce_hardly_swings_back() {
    let [sunk, risen] = bounce("damping = 1");
    assert!(sunk > 0.01 && risen < 0.05 * sunk, "{sunk} {risen}");
}
