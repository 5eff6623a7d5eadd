//! Bodies of several shapes, their masses, what pushes them, and what they are told.

use crate::yard::*;

const LEGS: [[f64; 3]; 4] = [[0.8, -0.6, 0.4], [0.8, -0.6, -0.4], [-0.8, -0.6, 0.4], [-0.8, -0.6, -0.4]];

fn legs(parent: &str) -> String {
    let leg = |(at, place)| {
        placed(&format!("leg {at}"), place, &format!("parent = '{parent}'"), "body = 'fixed', size = [0.1, 1, 0.1]")
    };
    LEGS.into_iter().enumerate().map(leg).collect()
}

fn table() -> String {
    body("top", [0.0, 1.5, 0.0], "size = [2, 0.2, 1]") + &legs("top")
}

#[test]
fn a_table_stands_on_legs_that_are_its_shapes_its_children_or_its_grandchildren_at_any_scale() {
    let shapes: String = LEGS.map(|place| format!(", {{ size = [0.1, 1, 0.1], offset = {place:?} }}")).concat();
    let frame = "[[objects]]\nname = 'frame'\ngeometry = { parent = 'top', rotation = [0, 180, 0] }\n";
    for scale in [[1.0, 1.0, 1.0], [1.0, 2.0, 0.5], [-1.0, 0.5, 1.0]] {
        let top = |physics: &str| placed("top", [0.0, 3.0, 0.0], &format!("scale = {scale:?}"), physics);
        let plain = top("size = [2, 0.2, 1]");
        for table in [
            top(&format!("shapes = [{{ size = [2, 0.2, 1] }}{shapes}]")),
            legs("top") + &plain,
            plain + frame + &legs("frame"),
        ] {
            let mut trial = yard(&[FLOOR, &table]);
            let end = position(trial.run(400), "top");
            assert!((end.y - 1.1 * scale[1]).abs() < 0.01, "{end} of {table}");
            assert_eq!((stat(&mut trial, "physics", "awake"), trial.warnings()), (0.0, vec![]), "{table}");
        }
    }
}

#[test]
fn parts_come_go_move_and_change_bodies_while_the_game_runs() {
    let mut trial = yard(&[FLOOR, &table(), &body("cart", [9.0, 5.0, 0.0], "body = 'kinematic'")]);
    let height = |trial: &mut Trial| (position(trial.run(150), "top").y * 20.0).round() / 20.0;
    let names = [0, 1, 2, 3].map(|at| ObjectId::named(&format!("leg {at}")));
    assert_eq!(height(&mut trial), 1.1);
    assert!(names.iter().all(|&leg| trial.sent::<Impact>("physics").iter().any(|(to, _)| *to == leg)));
    names
        .into_iter()
        .zip(LEGS)
        .for_each(|(leg, place)| _ = trial.post(leg, LocalPosition(DVec3::from(place) + DVec3::Y * 0.3)));
    assert_eq!(height(&mut trial), 0.8);
    trial.host(|host| host.extend("top".into(), ObjectDef::new().set("physics.size", [2.0, 0.4, 1.0]))).unwrap();
    assert_eq!(height(&mut trial), 0.8);
    trial
        .post(names[0], Parent("cart".into()))
        .host(|host| names[1..].iter().for_each(|&leg| host.remove(leg)))
        .unwrap();
    assert_eq!(height(&mut trial), 0.2);
    let stand = ObjectDef::new()
        .set("geometry.parent", "top")
        .set("geometry.position", [0.0, -0.1, 0.0])
        .set("physics.body", "fixed");
    trial.host(|host| host.create(stand)).unwrap();
    assert_eq!((height(&mut trial), trial.warnings()), (0.6, vec![]));
}

#[test]
fn a_part_of_a_kinematic_body_pushes_and_a_joint_or_an_impulse_on_a_part_takes_its_body() {
    let blade = placed("blade", [2.0, 0.0, 0.0], "parent = 'cart'", "body = 'fixed'");
    let cart = body("cart", [0.0, 0.6, 0.0], "body = 'kinematic', velocity = [1, 0, 0]");
    let mut trial = yard(&[FLOOR, &cart, &blade, &body("crate", [3.2, 0.5, 0.0], "")]);
    assert!(
        (position(trial.run(120), "crate").x - 5.0).abs() < 0.03 && (velocity(&trial, "crate").x - 1.0).abs() < 0.1
    );

    let hook = body("hook", [0.8, 4.0, 0.4], "body = 'fixed', joints = [{ to = 'leg 0' }]");
    assert!(position(yard(&[&table(), &hook]).run(60), "top").y > 1.49);
    let mut trial = yard(&[WEIGHTLESS, &table()]);
    trial.send("leg 0", Impulse(Vec3::Y * 440.0)).run(1);
    assert!((velocity(&trial, "top").y - 1.0).abs() < 0.01 && value::<AngularVelocity>(&trial, "top").0.z > 1.0);
}

#[test]
fn a_body_of_several_shapes_enters_and_leaves_a_sensor_once() {
    let dumbbell = "shapes = [{ offset = [-0.6, 0, 0] }, { offset = [0.6, 0, 0] }], velocity = [3, 0, 0]";
    let mut trial = yard(&[
        WEIGHTLESS,
        &body("it", [-3.0, 0.0, 0.0], dumbbell),
        &body("gate", [0.0; 3], "body = 'fixed', sensor = true"),
    ]);
    let mut seen =
        |clocks| told::<Overlap>(trial.run(clocks), "gate").iter().map(|overlap| overlap.began).collect::<Vec<_>>();
    assert_eq!([seen(50), seen(35), seen(35)], [vec![true], vec![], vec![false]]);
}

#[test]
fn a_cylinder_stands_and_rolls_and_a_height_field_has_its_heights_where_the_manual_says() {
    let drum =
        |name, z, more: &str| body(name, [0.0, 1.0, z], &format!("shape = 'cylinder', size = [1, 0.4, 1]{more}"));
    let mut trial = yard(&[
        FLOOR,
        &drum("upright", 0.0, ""),
        &drum("rolling", 3.0, ", rotation = [90, 0, 0], velocity = [3, 0, 0]"),
    ]);
    trial.run(120);
    assert!((position(&trial, "upright").y - 0.2).abs() < 0.01 && (position(&trial, "rolling").y - 0.5).abs() < 0.01);
    assert!(
        (velocity(&trial, "rolling").x - 2.0).abs() < 0.1,
        "a solid cylinder keeps two thirds: {}",
        velocity(&trial, "rolling")
    );

    let hills = body(
        "hills",
        [0.0; 3],
        "body = 'fixed', size = [12, 0.5, 6], heights = [[2, 2, 6, 6], [2, 2, 6, 6], [0, 0, 4, 4], [0, 0, 4, 4]]",
    );
    for (x, z, height) in [(-4.0, -2.0, 1.0), (4.0, -2.0, 3.0), (-4.0, 2.0, 0.0), (4.0, 2.0, 2.0)] {
        assert!((position(yard(&[&hills, &body("it", [x, 4.0, z], "")]).run(120), "it").y - 0.5 - height).abs() < 0.01);
    }
}

#[test]
fn mass_its_centre_and_impulses_give_the_speeds_that_mechanics_says() {
    let after = |physics: &str, push: &dyn Fn(&mut Trial)| {
        let mut trial = yard(&[WEIGHTLESS, &body("it", [1e6, 0.0, 0.0], physics)]);
        push(&mut trial);
        [velocity(trial.run(1), "it"), value::<AngularVelocity>(&trial, "it").0].map(|it| (it * 100.0).round() / 100.0)
    };
    let at_side =
        |trial: &mut Trial| _ = trial.send("it", ImpulseAt { impulse: Vec3::Y * 6.0, point: DVec3::X * (1e6 + 0.5) });
    // A unit cube of 6 kg has an inertia of 1.
    assert_eq!(after("mass = 6", &at_side), [Vec3::Y, Vec3::Z * 3.0]);
    assert_eq!(after("density = 6, center_of_mass = [0.5, 0, 0]", &at_side), [Vec3::Y, Vec3::ZERO]);
    assert_eq!(
        after("mass = 6, shapes = [{ offset = [0, 0, 0] }, { offset = [1, 0, 0] }]", &at_side),
        [Vec3::Y, Vec3::ZERO]
    );
    assert_eq!(after("mass = 6, lock_rotation = ['z']", &at_side), [Vec3::Y, Vec3::ZERO]);
    assert_eq!(after("mass = 6, lock_translation = ['y'], velocity = [1, 5, 0]", &at_side), [Vec3::X, Vec3::Z * 3.0]);
    assert_eq!(
        after("mass = 6", &|trial| _ = trial.send("it", AngularImpulse(Vec3::X * 2.0))),
        [Vec3::ZERO, Vec3::X * 2.0]
    );
    assert_eq!(after("angular_velocity = [0, 120, 0]", &|_| ()), [Vec3::ZERO, Vec3::Y * 2.09]);
    assert_eq!(
        after("lock_rotation = ['x']", &|trial| _ = trial.post("it", AngularVelocity(Vec3::ONE))),
        [Vec3::ZERO, Vec3::new(0.0, 1.0, 1.0)]
    );
}

#[test]
fn forces_torques_and_a_bodys_own_gravity_hold_until_they_are_cleared_at_any_clock() {
    for clock_hz in [20, 60, 240] {
        let bodies = [
            ("pushed", "mass = 6, gravity_scale = 0"),
            ("light", "gravity_scale = 0.5"),
            ("own", "gravity = [3, 0, 0]"),
        ];
        let bodies = bodies.iter().zip([0.0, 9.0, 18.0]).map(|((name, physics), z)| body(name, [0.0, 0.0, z], physics));
        let (mut trial, second) = (yard_at(clock_hz, &[&bodies.collect::<String>()]), u64::from(clock_hz));
        let speeds = |trial: &Trial| {
            let [pushed, light, own] = ["pushed", "light", "own"].map(|name| velocity(trial, name));
            [pushed, value::<AngularVelocity>(trial, "pushed").0, light, own].map(|it| (it * 10.0).round() / 10.0)
        };
        trial.post("pushed", Force(Vec3::X * 12.0)).post("pushed", Torque(Vec3::Y * 0.5)).run(second);
        assert_eq!(speeds(&trial), [Vec3::X * 2.0, Vec3::Y * 0.5, Vec3::Y * -4.9, Vec3::X * 3.0]);
        let clear = |host: &mut Task<purlin::Host>| {
            (
                host.clear::<Force>("pushed".into()),
                host.clear::<Torque>("pushed".into()),
                host.clear::<Gravity>("own".into()),
            )
        };
        trial.host(clear).unwrap();
        assert_eq!(
            speeds(trial.run(second)),
            [Vec3::X * 2.0, Vec3::Y * 0.5, Vec3::Y * -9.8, Vec3::new(3.0, -9.8, 0.0)]
        );
    }
}

#[test]
fn a_kinematic_body_turns_by_its_angular_velocity_and_carries_what_stands_on_it() {
    let disc = body(
        "disc",
        [0.0, -0.5, 0.0],
        "body = 'kinematic', shape = 'cylinder', size = [9, 1, 9], angular_velocity = [0, 45, 0]",
    );
    let mut trial = yard(&[&disc, &body("crate", [2.0, 0.5, 0.0], ""), &body("hero", [-2.0, 0.92, 0.0], PERSON)]);
    trial.run(120);
    assert!(value::<Orientation>(&trial, "disc").0.angle_between(Quat::from_rotation_y(90_f32.to_radians())) < 0.01);
    assert!(position(&trial, "crate").z < -1.9 && position(&trial, "hero").z > 1.9);
}

#[test]
fn a_contact_begins_holds_with_its_normal_and_force_and_ends_for_bodies_that_ask() {
    let scale = FLOOR.replace("body =", "contacts = true, body =");
    let mut trial = yard(&[
        &scale,
        &body("crate", [0.0, 0.6, 0.0], "mass = 10, contacts = true"),
        &body("mute", [5.0, 0.5, 0.0], ""),
    ]);
    let contacts: Vec<Contact> = told(trial.run(90), "crate");
    let (first, last) = (contacts[0], contacts[contacts.len() - 1]);
    assert!(
        first.phase == ContactPhase::Began && contacts[1..].iter().all(|contact| contact.phase == ContactPhase::Held)
    );
    assert!(
        last.other == "floor".into()
            && last.normal.y > 0.999
            && (last.force - 98.1).abs() < 1.0
            && last.point.length() < 0.02,
        "{last:?}"
    );
    assert!(
        told::<Contact>(&trial, "mute").is_empty()
            && told::<Contact>(&trial, "floor").iter().all(|contact| contact.normal.y < -0.999)
    );
    assert_eq!(trial.run(10).sent::<Contact>("physics"), [], "all are asleep");

    let changes = |trial: &Trial, name| {
        let all: Vec<Contact> = told(trial, name);
        all.iter().filter(|it| it.phase != ContactPhase::Held).map(|it| (it.other, it.phase)).collect::<Vec<_>>()
    };
    trial.send("crate", Impulse(Vec3::Y * 50.0)).host(|host| host.remove("mute".into())).unwrap();
    assert_eq!(changes(trial.run(10), "crate"), [("floor".into(), ContactPhase::Ended)]);
    assert!(changes(&trial, "floor").contains(&("mute".into(), ContactPhase::Ended)));

    let mut trial = yard(&[&scale, &body("hero", [0.0, 1.0, 0.0], &format!("{PERSON}, contacts = true"))]);
    for (phase, jump) in [(ContactPhase::Began, 0.0), (ContactPhase::Ended, 9.0)] {
        trial.send("hero", Jump(jump)).run(30);
        assert_eq!(
            [changes(&trial, "hero"), changes(&trial, "floor")],
            [[("floor".into(), phase)], [("hero".into(), phase)]]
        );
    }
}

#[test]
fn a_key_that_cannot_be_carried_out_is_warned_of_or_if_it_is_new_refused_with_file_and_line() {
    let scene =
        |geometry: &str, physics: &str| body("top", [0.0; 3], "") + &placed("it", [5.0, 0.0, 0.0], geometry, physics);
    let mesh = ribbon(&[[0.0, 0.0], [1.0, 0.0]], &[0.0, 1.0]);
    for (geometry, physics, advice) in [
        ("", "body = 'fixed', velocity = [1, 0, 0]", "`velocity` has no effect"),
        ("", "body = 'character', velocity = [1, 0, 0]", "`stride`"),
        ("", "body = 'kinematic', damping = 1", "`damping` has no effect"),
        ("", "body = 'kinematic', fast = true", "`fast` has no effect"),
        ("", "step = 1", "`step` has no effect"),
        ("", "slope = 10", "`slope` has no effect"),
        ("", "body = 'fixed', mass = 1", "`mass` has no effect"),
        ("", "body = 'character', center_of_mass = [0, 1, 0]", "`center_of_mass` has no effect"),
        ("parent = 'top'", "", "use a joint"),
        ("parent = 'top'", "body = 'kinematic'", "no part of its parent's body"),
        ("parent = 'top'", &mesh, "cannot be a part"),
    ] {
        let trial = yard(&[&scene(geometry, physics)]);
        assert_says(trial.warnings().concat(), &["object `it`", advice, "test.toml:8"]);
        assert_eq!(engine(&scene(geometry, physics)).check().unwrap(), trial.warnings());
    }
    assert_says(yard(&[&scene("", "mass = 1e25")]).run(1).warnings().concat(), &["does not fall", "test.toml:8"]);
    let pinned = "[prefabs.pin]\nphysics = { body = 'fixed', joints = [{ to = 'floor' }] }\n[[objects]]\nprefab = 'pin'\ncount = 2\n";
    assert_says(yard(&[pinned, FLOOR]).warnings().concat(), &["holds nothing", "test.toml:2"]);

    for (physics, fault) in [
        ("shapes = [{}], size = [2, 2, 2]", "go in each of those"),
        ("body = 'character', shapes = [{}]", "one shape"),
        ("shapes = [{ sise = [1, 1, 1] }]", "did you mean `size`"),
        ("heights = [[0, 0], [0, 0]]", "only a fixed or kinematic"),
        ("body = 'fixed', heights = [[0, 0], [0]]", "rows of one length"),
        ("shape = 'cylinder', size = [1, 1, 2]", "same along X and Z"),
        ("offset = [1e9, 0, 0]", "`offset`"),
        ("mass = 0", "`mass`"),
        ("body = 'kinematic', mass = 1", "no `mass`"),
        ("body = 'fixed', angular_velocity = [1, 0, 0]", "`angular_velocity`"),
        ("body = 'kinematic', gravity_scale = 2", "`gravity_scale`"),
        ("body = 'character', lock_rotation = ['x']", "`lock_rotation`"),
        ("sensor = true, contacts = true", "no `contacts`"),
        ("vehicle = {}", "needs `wheels`"),
        ("joints = [{ to = 'top', kind = 'spring' }]", "needs a `stiffness`"),
        ("joints = [{ to = 'top', motor.speed = 1 }]", "has a `motor`"),
        ("joints = [{ to = 'top', kind = 'hinge', damping = 1, motor.target = 9 }]", "needs `stiffness`"),
        ("joints = [{ to = 'top', kind = 'slider', stiffness = 1, motor.speed = 9 }]", "needs `damping`"),
        ("joints = [{ to = 'top', kind = 'hinge', length = 1 }]", "only a rope or a spring"),
        ("joints = [{ to = 'top', kind = 'hinge', motor.target = 200 }]", "from -180 to 180"),
    ] {
        assert_says(engine(&scene("", physics)).check().unwrap_err(), &[fault, "test.toml:8"]);
    }
}
