//! The settings and keys of physics, parts of bodies, sleep, and who pushes whom.

use serde_json::json;

use super::defaults::assert_defaults;
use crate::yard::*;

fn rounded(number: f32) -> f32 {
    (number * 100.0).round() / 100.0
}

#[test]
fn the_settings_have_their_defaults() {
    let rows = [
        ["gravity", "[0, -9.81, 0]", "[0, -9.8, 0]"],
        ["substeps", "4", "5"],
        ["impact_speed", "0.5", "0.55"],
        ["max_speed", "10000", "10001"],
    ];
    let bodies = [
        body("falling", [0.0, 2.0, 0.0], ""),
        body("slow", [5.0, 0.7, 0.0], "gravity_scale = 0, velocity = [0, -0.48, 0]"),
        body("brisk", [9.0, 0.7, 0.0], "gravity_scale = 0, velocity = [0, -0.52, 0]"),
        body("rocket", [20.0, 9.0, 0.0], "velocity = [0, 20000, 0]"),
    ];
    assert_defaults(&rows, |settings| {
        let mut trial = yard(&["[systems.physics]\n", settings, FLOOR, &bodies.concat()]);
        (trial.run(60).posted::<Position>("physics"), trial.sent::<Impact>("physics"))
    });
    let mut trial = yard(&[FLOOR, &bodies.concat()]);
    trial.run(60);
    assert_eq!(["slow", "brisk"].map(|name| told::<Impact>(&trial, name).len()), [0, 1]);
}

#[test]
fn a_body_has_its_defaults() {
    let rows = [
        ["body", "'dynamic'", "'kinematic'"],
        ["shape", "'cuboid'", "'cylinder'"],
        ["size", "[1, 1, 1]", "[1, 1.01, 1]"],
        ["density", "1000", "999"],
        ["friction", "0.6", "0.59"],
        ["restitution", "0", "0.1"],
        ["friction_rule", "'average'", "'min'"],
        ["restitution_rule", "'average'", "'min'"],
        ["damping", "0", "0.01"],
        ["gravity_scale", "1", "1.01"],
        ["sleeps", "true", "false"],
        ["sensor", "false", "true"],
        ["contacts", "false", "true"],
        ["layer", "0", "31"],
        ["ignores", "[]", "[0]"],
    ];
    let floor = FLOOR.replace("body =", "friction = 0.3, restitution = 0.4, ignores = [31], body =");
    assert_defaults(&rows, |keys| {
        let mut trial =
            yard(&[&floor, "[[objects]]\nname = 'it'\ngeometry.position = [0, 1, 0]\n[objects.physics]\n", keys]);
        trial.send("it", Impulse(Vec3::X * 2000.0)).run(180);
        (trial.posted::<Position>("physics"), trial.sent::<Contact>("physics"))
    });
}

#[test]
fn a_character_has_its_defaults() {
    let rows = [["shape", "'capsule'", "'cylinder'"], ["step", "0.35", "0.33"], ["slope", "45", "43"]];
    let ground = [[-9.0, 0.0], [1.0, 0.0], [1.0, 0.34], [3.0, 0.34], [5.0, 2.27], [7.0, 2.27], [10.0, 5.38]];
    let ground = body("ground", [0.0; 3], &ribbon(&ground, &[-9.0, 9.0]));
    let walk = |keys: &str| {
        let hero = "[[objects]]\nname = 'hero'\ngeometry.position = [0, 0.92, 0]\n[objects.physics]\nbody = 'character'\nsize = [0.6, 1.8, 0.6]\n";
        yard(&[&ground, hero, keys]).post("hero", Stride(Vec3::X * 3.0)).run(240).posted::<Position>("physics")
    };
    assert_defaults(&rows, walk);
    // The first ramp has 44°, and the second 46°.
    let ends = ["slope = 43", "", "slope = 47"].map(|keys| walk(keys).last().unwrap().1.0.x);
    assert!(ends[0] < 3.5 && (6.0..7.5).contains(&ends[1]) && ends[2] > 8.0, "{ends:?}");
}

#[test]
fn a_mass_stands_in_for_the_density_and_damping_is_a_rate_on_velocity_and_spin() {
    let mut trial = yard(&[
        WEIGHTLESS,
        &body("heavy", [0.0; 3], "mass = 4, density = 9"),
        &body("damped", [0.0, 9.0, 0.0], "damping = 0.5, velocity = [1, 0, 0], angular_velocity = [0, 57.3, 0]"),
    ]);
    trial.send("heavy", Impulse(Vec3::X * 8.0)).run(120);
    let spin = value::<AngularVelocity>(&trial, "damped").0.y;
    assert_eq!([velocity(&trial, "heavy").x, velocity(&trial, "damped").x, spin].map(rounded), [2.0, 0.37, 0.37]);
}

#[test]
fn of_two_rules_the_later_wins_whichever_body_has_it() {
    let (rules, mut sweep) = ([("average", 0.65), ("min", 0.5), ("multiply", 0.4), ("max", 0.8)], Sweep::default());
    for (own, floors) in pairs(&[0, 1, 2, 3], &[0, 1, 2, 3]) {
        let keys = |at: usize, number| {
            format!(
                "friction = {number}, restitution = {number}, friction_rule = '{0}', restitution_rule = '{0}'",
                rules[at].0
            )
        };
        let mut trial = yard(&[
            &FLOOR.replace("body =", &format!("{}, body =", keys(floors, 0.5))),
            &body("slider", [0.0, 0.1, 5.0], &format!("size = [1, 0.2, 1], velocity = [9, 0, 0], {}", keys(own, 0.8))),
            &body(
                "ball",
                [0.0, 2.0, 0.0],
                &format!("shape = 'ball', gravity_scale = 0, velocity = [0, -5, 0], {}", keys(own, 0.8)),
            ),
        ]);
        let found = [(9.0 - velocity(trial.run(60), "slider").x) / 9.81, velocity(&trial, "ball").y / 5.0];
        sweep.expect(found.iter().all(|found| (found - rules[own.max(floors)].1).abs() < 0.04), (own, floors, found));
    }
    sweep.finish();
}

#[test]
fn every_body_is_swept_against_fixed_ones_and_only_a_fast_one_against_those_that_move() {
    let passes = |(wall, more): (&str, &str)| {
        let shot = body("shot", [0.0; 3], &format!("{}, velocity = [400, 0, 0]{more}", ball(0.05)));
        let wall = body("wall", [11.0, 0.0, 0.0], &format!("body = '{wall}', size = [0.02, 6, 6]"));
        position(yard(&[WEIGHTLESS, &wall, &shot]).run(10), "shot").x > 20.0
    };
    assert_eq!([("fixed", ""), ("dynamic", ""), ("dynamic", ", fast = true")].map(passes), [false, true, false]);
}

/// Puts `it` at X = 7 on its tenth clock.
struct Mover;

impl System for Mover {
    const NAME: &str = "mover";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Position>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        if task.clock() == 9 {
            task.post("it".into(), Position(DVec3::X * 7.0));
        }
        Ok(())
    }
}

#[test]
fn another_systems_post_wins_and_the_body_goes_on_from_there() {
    let scene = format!("[systems.mover]\n{WEIGHTLESS}{}", body("it", [0.0; 3], "velocity = [0, 1, 0]"));
    let mut trial = Trial::of(engine_for(purlin_standard::registry().system::<Mover>(), &scene));
    assert_eq!(position(trial.run(10), "it"), DVec3::X * 7.0);
    assert!(position(trial.run(60), "it").distance(DVec3::new(7.0, 1.0, 0.0)) < 0.02);
}

#[test]
fn a_scene_gives_spin_force_torque_and_driving_under_names_that_start_with_physics() {
    let values = "[objects.values]\nphysics_angular_velocity = [0, 1, 0]\nphysics_force = [12, 0, 0]\n\
        physics_torque = [0, 2, 0]\nphysics_driving = { throttle = 0.5 }";
    let mut trial = yard(&[WEIGHTLESS, &body("it", [0.0; 3], "mass = 6"), values]);
    let found = [velocity(trial.run(60), "it").x, value::<AngularVelocity>(&trial, "it").0.y];
    assert_eq!((found.map(rounded), value::<Driving>(&trial, "it").throttle), ([2.0, 3.0], 0.5));
}

#[test]
fn a_scale_a_mass_or_a_velocity_that_comes_past_its_limit_at_run_time_is_warned_of() {
    let said = |change: &dyn Fn(&mut Task<purlin::Host>)| {
        let mut trial = yard(&[WEIGHTLESS, &body("it", [0.0; 3], "body = 'kinematic'")]);
        trial.run(1).host(change).unwrap();
        trial.run(2).warnings().concat()
    };
    let new = || ObjectDef::new().set("physics.size", [100; 3]);
    assert_says(said(&|host| host.post("it".into(), Velocity(Vec3::X * 1e25))), &["object `it`", "limit of 1e19 m/s"]);
    assert_says(said(&|host| _ = host.create(new().set("physics.density", 1e36))), &["another density"]);
    let stretched = || new().set("physics.body", "fixed").set("geometry.scale", [1e20, 1.0, 1.0]);
    assert_says(said(&|host| _ = host.create(stretched())), &["largest size"]);
}

#[test]
fn the_origin_stays_near_the_object_that_is_named_or_else_near_a_character() {
    // The far bodies are fewer, and `f32` counts whole metres where they are.
    let lands = |settings: &str, kind: &str| {
        let near: String = (0..3).map(|at| body(&format!("near {at}"), [f64::from(2 * at), 0.5, 0.0], "")).collect();
        let far = [
            body("focus", [1e7, 0.92, 5.0], kind),
            block("ground", [1e7 - 9.0, -1.0, -9.0], [1e7 + 9.0, 0.0, 9.0]),
            body("pole", [1e7 + 0.4, 1.0, 0.0], "body = 'fixed', size = [0.2, 2, 0.2]"),
            body("it", [1e7 + 0.1, 3.0, 0.0], "size = [0.2, 0.2, 0.2]"),
        ];
        position(yard(&["[systems.physics]\n", settings, FLOOR, &near, &far.concat()]).run(90), "it").y < 0.2
    };
    let fixed = "body = 'fixed'";
    assert_eq!([lands("", fixed), lands("origin = 'focus'\n", fixed), lands("", PERSON)], [false, true, true]);
}

fn surveyed(objects: &str) -> Trial {
    let scene = format!("[systems.asker]\n{WEIGHTLESS}{objects}");
    Trial::of(engine_for(purlin_standard::registry().system::<Asker>(), &scene))
}

fn ray(trial: &mut Trial, from: Vec3, to: Vec3, filter: Filter) -> Option<Hit> {
    trial.host(|host| host.service::<dyn Bodies>().unwrap().cast_ray(from.into(), to - from, filter)).unwrap()
}

#[test]
fn a_model_is_a_hull_or_a_mesh_times_its_size_and_the_scale_that_it_was_made_with() {
    let folder = tempfile::tempdir().unwrap();
    // Two squares, one behind the other with a gap between them.
    let model = json!({
        "nodes": [{ "mesh": 0, "translation": [0, 0, -1] }, { "mesh": 0, "translation": [0, 0, 1] }],
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 } }] }],
    });
    let file = quoted(&gltf(folder.path(), "gap", &[("VEC3", &SQUARE)], model));
    let reach = |more: &str| {
        let physics = format!("body = 'fixed', model = {file}, size = [2, 1, 3]{more}");
        let mut trial = surveyed(&placed("it", [0.0; 3], "scale = [1, 1, 0.5]", &physics));
        trial.run(1).post("it", Scale(Vec3::splat(2.0))).run(2);
        let hit = |from| ray(&mut trial, from, Vec3::ZERO, Filter::default()).map(|hit| rounded(9.0 - hit.distance));
        [Vec3::X * 9.0, Vec3::Z * 9.0].map(hit)
    };
    assert_eq!(["", ", shape = 'mesh'"].map(reach), [[Some(2.0), Some(1.5)], [None, Some(1.5)]]);
}

#[test]
fn a_stretched_ball_or_cylinder_is_within_one_percent_of_its_radius() {
    let (scale, mut rng) = (Vec3::new(3.0, 1.0, 0.5), purlin::Rng::new(2));
    let worst = ["ball", "cylinder"].map(|shape| {
        let physics = format!("body = 'fixed', shape = '{shape}', size = [2, 2, 2]");
        let mut trial = surveyed(&placed("it", [0.0; 3], &format!("scale = {scale}"), &physics));
        trial.run(1);
        let errors = (0..300).map(|_| {
            let from = Vec3::from([(); 3].map(|()| rng.range(-1.0..1.0))).normalize() * scale * 2.0;
            let point = ray(&mut trial, from, Vec3::ZERO, Filter::default()).unwrap().point.as_vec3() / scale;
            let radius = if shape == "ball" { point.length() } else { point.with_y(0.0).length().max(point.y.abs()) };
            (radius - 1.0).abs()
        });
        errors.fold(0.0, f32::max)
    });
    assert!(worst.iter().all(|&error| error <= 0.01), "{worst:?}");
}

#[test]
fn a_part_keeps_its_own_layer_and_friction_and_queries_and_contacts_name_it() {
    let sledge = |keys: &str| {
        body("sledge", [0.0, 0.3, 0.0], "size = [1, 0.2, 1], velocity = [9, 0, 0]")
            + &placed(
                "runner",
                [0.0, -0.2, 0.0],
                "parent = 'sledge'",
                &format!("body = 'fixed', size = [1, 0.2, 1], {keys}"),
            )
    };
    let mut trial = yard(&[&FLOOR.replace("body =", "contacts = true, body ="), &sledge("friction = 0")]);
    assert!((velocity(trial.run(60), "sledge").x - 9.0 + 0.3 * 9.81).abs() < 0.1, "{}", velocity(&trial, "sledge"));
    assert_eq!(told::<Contact>(&trial, "floor")[0].other, "runner".into());

    let mut trial = surveyed(&sledge("layer = 4"));
    trial.run(1);
    let from_above =
        |layer| ray(&mut trial, Vec3::Y, Vec3::NEG_Y, Filter::default().in_layers(&[layer])).unwrap().object;
    assert_eq!([0, 4].map(from_above), ["sledge", "runner"].map(ObjectId::named));
}

#[test]
fn a_sensor_that_is_a_child_goes_along_and_adds_no_mass() {
    let feeler = placed("feeler", [0.0, 3.0, 0.0], "parent = 'it'", "body = 'fixed', sensor = true");
    let mut trial = yard(&[WEIGHTLESS, &body("it", [0.0; 3], ""), &feeler, &body("fly", [2.0, 3.0, 0.0], "")]);
    assert_eq!(rounded(velocity(trial.send("it", Impulse(Vec3::X * 2000.0)).run(60), "it").x), 2.0);
    assert_eq!(told::<Overlap>(&trial, "feeler"), [Overlap::new("fly".into(), true)]);
}

#[test]
fn a_lip_of_5_mm_is_not_felt() {
    let speed = |lip: f64| {
        let ground =
            block("low", [-9.0, -1.0, -4.0], [2.0, 0.0, 4.0]) + &block("high", [2.0, -1.0, -4.0], [19.0, lip, 4.0]);
        let puck = body(
            "it",
            [0.0, 0.1, 0.0],
            "size = [1, 0.2, 1], friction = 0, friction_rule = 'min', velocity = [3, 0, 0]",
        );
        velocity(yard(&[&ground, &puck]).run(90), "it").x
    };
    let [low, high] = [0.005, 0.012].map(speed);
    assert!(low > 2.95 && high < 2.5, "{low} {high}");
}

#[test]
fn a_slow_body_sleeps_after_half_a_second_with_all_that_it_touches() {
    let awake = |speed: f64, top: &str| {
        let puck = format!("friction = 0, friction_rule = 'min', velocity = [{speed}, 0, 0]");
        let mut trial = yard(&[FLOOR, &body("puck", [0.0, 0.5, 0.0], &puck), &body("top", [0.0, 1.5, 0.0], top)]);
        [25, 20].map(|clocks| stat(trial.run(clocks), "physics", "awake"))
    };
    assert_eq!([awake(0.07, ""), awake(0.15, ""), awake(0.0, "sleeps = false")], [[2.0, 0.0], [2.0; 2], [2.0; 2]]);
}

#[test]
fn a_body_that_creeps_stays_awake_under_a_force_a_torque_a_motor_or_a_spring() {
    let awake = |(physics, values): (&str, &str)| {
        let puck = body("puck", [0.0, 0.5, 0.0], &format!("friction = 0, friction_rule = 'min', {physics}"));
        stat(yard(&[FLOOR, &puck, values]).run(120), "physics", "awake")
    };
    let joint = |more| format!("velocity = [0.01, 0, 0], joints = [{{ to = 'floor', kind = 'slider'{more} }}]");
    let cases = [
        ("velocity = [0.01, 0, 0]", ""),
        (&*joint(""), ""),
        ("velocity = [0.01, 0, 0]", "values.physics_force = [0.1, 0, 0]"),
        ("velocity = [0.01, 0, 0]", "values.physics_torque = [0, 0.1, 0]"),
        (&*joint(", motor.speed = 0.01"), ""),
        (&*joint(", stiffness = 1"), ""),
        ("velocity = [0.0005, 0, 0]", "values.physics_force = [0.01, 0, 0]"),
    ];
    assert_eq!(cases.map(awake), [0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 0.0]);
}

#[test]
fn a_kinematic_body_pushes_on_its_way_to_a_posted_pose_and_not_on_a_teleport() {
    let pushed = |act: &dyn Fn(&mut Trial)| {
        let ram = body("ram", [0.0; 3], "body = 'kinematic', size = [1, 1, 4]");
        let mut trial = yard(&[WEIGHTLESS, &ram, &body("crate", [1.0, 0.0, 1.5], "")]);
        act(trial.run(2));
        velocity(trial.run(3), "crate").x
    };
    let moved = pushed(&|trial| _ = trial.post("ram", Position(DVec3::X * 0.1)));
    let turned = pushed(&|trial| _ = trial.post("ram", Orientation(Quat::from_rotation_y(0.06))));
    let jumped = pushed(&|trial| _ = trial.send("ram", Teleport::to(DVec3::X * 3.0)));
    assert!(moved > 3.0 && turned > 3.0 && jumped == 0.0, "{moved} {turned} {jumped}");
}

#[test]
fn a_character_pushes_by_its_mass_and_no_dynamic_body_pushes_it() {
    let hero = |more: &str| body("hero", [0.0, 0.92, 0.0], &format!("{PERSON}, {more}"));
    let shoved = |mass| {
        let mut trial = yard(&[FLOOR, &hero(mass), &body("crate", [1.0, 0.5, 0.0], "mass = 300")]);
        position(trial.post("hero", Stride(Vec3::X)).run(120), "crate").x - 1.0
    };
    let [light, heavy] = ["mass = 2", "mass = 2000"].map(shoved);
    assert!(light < 0.1 && heavy > 1.5, "{light} {heavy}");

    let boulder = body("boulder", [-3.0, 1.0, 0.0], "size = [2, 2, 2], velocity = [9, 0, 0]");
    let mut trial = yard(&[FLOOR, &hero("mass = 2"), &boulder]);
    assert!(position(trial.run(90), "hero").distance(DVec3::Y * 0.92) < 0.02, "{}", position(&trial, "hero"));
    assert_eq!(told::<Impact>(&trial, "hero")[0].other, "boulder".into());
}

#[test]
fn a_characters_weight_is_not_in_the_force_of_a_contact() {
    let mat = body("mat", [0.0, 0.1, 0.0], "size = [2, 0.2, 2], contacts = true");
    let mut trial = yard(&[FLOOR, &mat, &body("hero", [0.0, 1.12, 0.0], &format!("{PERSON}, mass = 80"))]);
    let contacts: Vec<Contact> = told(trial.run(20), "mat");
    let force = contacts.iter().rfind(|contact| contact.other == "hero".into()).unwrap().force;
    assert!(force < 1.0, "{force}");
}
