//! Characters, kinematic bodies, sensors, layers, sliders and queries.

use purlin_interfaces::glam::Quat;
use purlin_interfaces::{Bodies, Filter, Grounded, Jump, Overlap, Position, Probe, Stride, Velocity};

use crate::support::*;
use crate::yard::Asker;

/// A scene of objects, each a name, a position and a `physics` table, over a floor at a place.
fn world(at: DVec3, objects: &[(&str, [f64; 3], &str)]) -> Scene {
    let floor = [("floor", [0.0, -0.5, 0.0], "body = 'fixed', size = [60, 1, 60]")];
    let object = |(name, position, physics): &(&str, [f64; 3], &str)| {
        let (name, turn) = name.split_once('/').unwrap_or((name, "0"));
        let position = (at + DVec3::from(*position)).to_array();
        format!(
            "[[objects]]\nname = '{name}'\ngeometry = {{ position = {position:?}, rotation = [0, 0, {turn}] }}\nphysics = {{ {physics} }}\n"
        )
    };
    Scene::text("test.toml", floor.iter().chain(objects).map(object).collect::<String>())
}

fn start(objects: &[(&str, [f64; 3], &str)]) -> Engine {
    engine("").scene(world(DVec3::ZERO, objects)).receives::<Overlap>().build().unwrap()
}

const HERO: (&str, [f64; 3], &str) = ("hero", [0.0, 0.95, 0.0], "body = 'character', size = [0.6, 1.8, 0.6]");

fn walk(engine: &mut Engine, stride: Vec3, clocks: u64) -> DVec3 {
    engine.host(|host| host.post(ObjectId::named("hero"), Stride(stride))).unwrap();
    run(engine, clocks);
    position(engine, "hero")
}

#[test]
fn a_character_climbs_low_steps_and_gentle_slopes_and_nothing_else_near_or_100_km_away() {
    for at in [DVec3::ZERO, DVec3::new(1e5, 0.0, -1e5)] {
        let after = |obstacle| {
            walk(&mut engine("").scene(world(at, &[HERO, obstacle])).build().unwrap(), Vec3::X * 3.0, 120) - at
        };
        let low = after(("step", [7.0, 0.15, 0.0], "body = 'fixed', size = [10, 0.3, 4]"));
        let high = after(("wall", [7.0, 0.3, 0.0], "body = 'fixed', size = [10, 0.6, 4]"));
        let gentle = after(("ramp/30", [2.0, -0.1, 0.0], "body = 'fixed', size = [20, 0.2, 4]"));
        let steep = after(("ramp/60", [2.0, -0.1, 0.0], "body = 'fixed', size = [20, 0.2, 4]"));
        assert!(
            low.x > 5.5 && (low.y - 1.22).abs() < 0.03 && high.x < 1.8 && (high.y - 0.92).abs() < 0.03,
            "{low} {high}"
        );
        assert!(gentle.y > 2.3 && steep.y < 1.2, "{gentle} {steep}");
    }
}

#[test]
fn a_character_stands_still_on_a_gentle_slope_and_slides_off_a_steep_one() {
    let drift = |name| {
        let mut engine =
            start(&[("hero", [3.0, 7.0, 0.0], HERO.2), (name, [0.0; 3], "body = 'fixed', size = [20, 0.2, 4]")]);
        3.0 - walk(&mut engine, Vec3::ZERO, 240).x
    };
    let (gentle, steep) = (drift("ramp/30"), drift("ramp/60"));
    assert!(gentle.abs() < 0.1 && steep > 2.5, "{gentle} {steep}");
}

#[test]
fn a_character_rides_a_platform_every_way_and_jumps() {
    for velocity in [[2.0, 0.0, 0.0], [0.0, 10.0, 0.0], [1.0, -6.0, 1.0]] {
        let mut engine = start(&[
            ("hero", [0.0, 21.2, 0.0], HERO.2),
            ("lift", [0.0, 20.0, 0.0], "body = 'kinematic', size = [3, 0.5, 3]"),
        ]);
        run(&mut engine, 30);
        engine.host(|host| host.post(ObjectId::named("lift"), Velocity(velocity.into()))).unwrap();
        run(&mut engine, 120);
        let (lift, hero) = (position(&engine, "lift"), position(&engine, "hero"));
        assert!(lift.distance(DVec3::Y * 20.0 + DVec3::from(Vec3::from(velocity)) * 2.0) < 0.01, "{lift}");
        assert!(
            (hero - lift).distance(DVec3::Y * 1.17) < 0.05
                && engine.get(ObjectId::named("hero")) == Some(&Grounded(true)),
            "{hero} {lift}"
        );
    }
    let mut engine = start(&[HERO]);
    run(&mut engine, 20);
    engine.host(|host| host.send(ObjectId::named("hero"), Jump(5.0))).unwrap();
    let top = walk(&mut engine, Vec3::ZERO, 30).y;
    assert!((top - 0.92 - 1.25).abs() < 0.06 && engine.get(ObjectId::named("hero")) == Some(&Grounded(false)), "{top}");
    assert!((walk(&mut engine, Vec3::ZERO, 60).y - 0.92).abs() < 0.02);
}

#[test]
fn a_character_and_a_kinematic_body_push_what_is_loose() {
    let mut engine = start(&[
        HERO,
        ("box", [2.0, 0.5, 0.0], "density = 20"),
        ("ram", [0.0, 0.6, 5.0], "body = 'kinematic'"),
        ("cask", [2.0, 1.0, 5.0], "shape = 'capsule', size = [1, 2, 1]"),
    ]);
    for clock in 0..120 {
        engine
            .host(|host| host.post(ObjectId::named("ram"), Position(DVec3::new(f64::from(clock) / 30.0, 0.6, 5.0))))
            .unwrap();
        walk(&mut engine, Vec3::X * 2.0, 1);
    }
    assert!(position(&engine, "box").x > 3.0 && position(&engine, "cask").x > 4.0);
}

#[test]
fn a_sensor_tells_of_entering_leaving_and_vanishing_and_layers_choose_what_meets() {
    let mut engine = start(&[
        ("ring", [0.0, 4.0, 0.0], "body = 'fixed', sensor = true"),
        ("ball", [0.0, 6.0, 0.0], "shape = 'ball'"),
        ("mat", [0.0, 1.0, 9.0], "body = 'fixed', sensor = true, ignores = [1]"),
        ("hero", [0.0, 0.95, 9.0], HERO.2),
        ("ghost", [9.0, 2.0, 0.0], "layer = 3, ignores = [0]"),
    ]);
    run(&mut engine, 90);
    engine.host(|host| host.remove(ObjectId::named("hero"))).unwrap();
    run(&mut engine, 2);
    let events = engine.take_events::<Overlap>().unwrap();
    let told = |name| {
        events
            .iter()
            .filter(|(to, _)| *to == ObjectId::named(name))
            .map(|(_, it)| (it.other, it.began))
            .collect::<Vec<_>>()
    };
    assert_eq!(told("ring"), [true, false].map(|began| (ObjectId::named("ball"), began)));
    assert_eq!(told("mat"), [true, false].map(|began| (ObjectId::named("hero"), began)));
    assert!(told("ball").len() == 2 && position(&engine, "ball").y > 0.4 && position(&engine, "ghost").y < -5.0);
}

#[test]
fn a_fast_body_does_not_tunnel_through_a_thin_wall_whether_fixed_or_loose() {
    for wall in ["body = 'fixed', size = [0.02, 6, 6]", "size = [0.05, 6, 6], density = 1e5"] {
        let mut engine = start(&[
            ("wall", [11.0, 3.0, 0.0], wall),
            ("shot", [0.0, 3.0, 0.0], "shape = 'ball', size = [0.05, 0.05, 0.05], velocity = [400, 0, 0], fast = true"),
        ]);
        run(&mut engine, 10);
        assert!(position(&engine, "shot").x < 11.1, "{wall}: {}", position(&engine, "shot"));
    }
}

#[test]
fn a_slider_keeps_to_its_axis_and_its_limits_and_can_break() {
    let hung = |more: &str| {
        let physics =
            format!("joints = [{{ to = 'floor', kind = 'slider', axis = [1, -1, 0], limits = [-0.5, 2]{more} }}]");
        let mut engine = start(&[("weight", [0.0, 9.0, 0.0], &physics)]);
        run(&mut engine, 120);
        position(&engine, "weight")
    };
    assert!(hung("").distance(DVec3::new(2.0_f64.sqrt(), 9.0 - 2.0_f64.sqrt(), 0.0)) < 0.03, "{}", hung(""));
    assert!(hung(", break_force = 100").y < 0.6);
}

#[test]
fn rays_shapes_overlaps_and_closest_points_are_answered_100_km_away() {
    let at = DVec3::new(-1e5, 0.0, 1e5);
    let objects = [
        ("pillar", [5.0, 1.0, 0.0], "body = 'fixed', size = [2, 2, 2], layer = 2"),
        ("fog", [2.0, 1.0, 0.0], "body = 'fixed', sensor = true"),
    ];
    let mut engine = engine_for(purlin_standard::registry().system::<Asker>(), "")
        .scene(world(at, &objects).with("asker"))
        .build()
        .unwrap();
    run(&mut engine, 1);
    let ([pillar, floor], all, eye) = (["pillar", "floor"].map(ObjectId::named), Filter::default(), at + DVec3::Y);
    let ask = |host: &mut Task<purlin::Host>| {
        let bodies = host.service::<dyn Bodies>().unwrap();
        let ray = bodies.cast_ray(eye, Vec3::X * 10.0, all).unwrap();
        assert!(
            ray.object == pillar && ray.point.distance(eye + DVec3::X * 4.0) < 1e-3 && ray.normal == Vec3::NEG_X,
            "{ray:?}"
        );
        assert!(
            [all.except(pillar), all.in_layers(&[0])]
                .iter()
                .all(|&filter| bodies.cast_ray(eye, Vec3::X * 10.0, filter).is_none())
        );
        assert!(bodies.cast_ray(eye, Vec3::X * 3.9, all).is_none() && bodies.cast_ray(eye, Vec3::NAN, all).is_none());
        let swept = bodies.cast_shape(Probe::Ball(0.5), eye, Vec3::X * 10.0, all).unwrap();
        assert!(
            (swept.distance - 3.5).abs() < 1e-2 && swept.point.distance(ray.point) < 0.05 && swept.normal.x < -0.99,
            "{swept:?}"
        );

        let (mut found, mut hits) = (Vec::new(), Vec::new());
        let probes = [
            (Probe::Capsule(0.3, 2.2), eye),
            (Probe::Cuboid(Vec3::new(9.0, 1.0, 1.0), Quat::IDENTITY), eye),
            (Probe::Ball(0.5), eye),
        ];
        bodies.overlaps(host.tasks(), &probes, all, &mut found);
        assert_eq!(found, [vec![floor], vec![pillar], vec![]]);
        bodies.closest_points(
            host.tasks(),
            &[eye + DVec3::X * 3.5, eye + DVec3::X * 4.25, eye + DVec3::Y * 9.0],
            2.0,
            all,
            &mut hits,
        );
        let hits: Vec<_> = hits
            .iter()
            .map(|hit| hit.map(|hit| (hit.object, (hit.distance * 100.0).round(), hit.normal.round())))
            .collect();
        assert_eq!(hits, [Some((pillar, 50.0, Vec3::NEG_X)), Some((pillar, -25.0, Vec3::NEG_X)), None]);
    };
    engine.host(ask).unwrap();
}

#[test]
fn a_character_sticks_neither_on_level_ground_nor_at_a_low_edge_at_any_pace() {
    let mut stuck = Vec::new();
    for (body, height) in [("fixed", 0.1), ("fixed", 0.3), ("kinematic", 0.1), ("kinematic", 0.2)] {
        for pace in (0..20).map(|step| 2.0 + 0.21 * step as f32) {
            let table = format!("body = '{body}', size = [20, {height}, 4]");
            let scene = world(DVec3::ZERO, &[HERO, ("step", [12.0, height / 2.0, 0.0], &table)]);
            let end = walk(&mut engine("").scene(scene).build().unwrap(), Vec3::X * pace, 120);
            stuck.extend((end.x < f64::from(1.75 * pace)).then_some((body, height, pace, end)));
        }
    }
    assert_eq!(stuck, []);
}

#[test]
fn a_far_journey_moves_no_fixed_body_and_a_body_that_overflowed_comes_back() {
    use purlin_interfaces::{Position, Teleport};
    let scene = "objects = [\
        { geometry.position = [0.013, -0.487, 0], physics = { body = 'fixed', size = [9, 1, 9] } },\
        { name = 'hero', geometry.position = [3, 2, 0], physics.body = 'character' },\
        { name = 'crate', geometry.position = [0, 3, 0], physics = {} }]";
    let mut trial = purlin::Trial::of(engine(scene));
    for place in [[3e6, 2.0, 0.0], [3.0, 2.0, 0.0]] {
        trial.send("hero", Teleport::to(place.into())).run(3);
    }
    trial.post("crate", Position(DVec3::X * 1e39)).run(3);
    assert_says(trial.warnings().concat(), &["object `crate` has a position or velocity that is not finite"]);
    trial.send("crate", Teleport::to(DVec3::new(0.0, 2.0, 0.0))).run(180);
    assert!((position(&trial, "crate").y - 0.513).abs() < 0.005, "{}", position(&trial, "crate"));
}

#[test]
fn a_character_that_stands_still_sleeps_until_something_concerns_it() {
    use purlin_interfaces::{Gravity, Teleport};
    let [hero, plinth, ram] = ["hero", "plinth", "ram"].map(ObjectId::named);
    let objects = [
        ("hero", [0.0, 2.95, 0.0], HERO.2),
        ("plinth", [0.0, 1.0, 0.0], "body = 'fixed', size = [2, 2, 2]"),
        ("ram", [-6.0, 3.0, 0.0], "body = 'kinematic'"),
        ("bystander", [20.0, 0.95, 0.0], HERO.2),
    ];
    type Disturb<'a> = &'a dyn Fn(&mut Task<purlin::Host>);
    // What is done, how many it wakes, and the range of the hero's height half a second later.
    let cases: [(Disturb, f64, std::ops::Range<f64>); 9] = [
        (&|host| host.post(hero, Stride(Vec3::ZERO)), 0.0, 2.9..2.95),
        (&|host| host.post(hero, Stride(Vec3::X * 9.0)), 1.0, 0.0..2.8),
        (&|host| host.send(hero, Jump(6.0)), 1.0, 4.0..5.0),
        (&|host| host.send(hero, Teleport::to(DVec3::Y * 9.0)), 1.0, 7.0..8.5),
        (&|host| host.remove(plinth), 1.0, 0.0..2.0),
        (&|host| host.post(plinth, Position(DVec3::X * 9.0)), 1.0, 0.0..2.0),
        (&|host| host.send(plinth, Teleport::to(DVec3::X * 9.0)), 1.0, 0.0..2.0),
        (&|host| host.post(ObjectId::SCENE, Gravity(Vec3::Y * 9.0)), 2.0, 3.5..5.0),
        (&|host| host.post(ram, Velocity(Vec3::X * -3.0)), 0.0, 2.9..2.95),
    ];
    for (number, (disturb, woken, height)) in cases.into_iter().enumerate() {
        let mut engine = start(&objects);
        run(&mut engine, 40);
        assert_eq!(stat(&mut engine, "physics", "characters_awake"), 0.0);
        engine.host(disturb).unwrap();
        run(&mut engine, 3);
        assert_eq!(stat(&mut engine, "physics", "characters_awake"), woken, "case {number}");
        run(&mut engine, 27);
        assert!(height.contains(&position(&engine, "hero").y), "case {number}: {}", position(&engine, "hero"));
    }
}

#[test]
fn a_crowd_of_characters_among_bodies_has_one_hash_on_any_threads_and_across_a_save() {
    let mut rng = purlin::Rng::new(6);
    let mut scene = world(DVec3::ZERO, &[]);
    for at in 0..400 {
        let place = [f64::from(at % 20) * 2.0 - 19.0, 0.95 + f64::from(at % 3), f64::from(at / 20) * 2.0 - 19.0];
        let (object, way) =
            (ObjectDef::new().set("geometry.position", place), Vec3::new(rng.range(-2.0..2.0), 0.0, 1.0));
        let character = object.clone().set("physics.body", "character").set("physics.size", [0.6, 1.8, 0.6]);
        scene = scene.object(match rng.below(3) {
            0 => object.set("physics.density", 50).set("physics.velocity", way),
            1 => character.value(Stride(way)),
            _ => character,
        });
    }
    let folder = tempfile::tempdir().unwrap();
    let save = folder.path().join("game.save");
    let on = |threads| engine("").scene(scene.clone()).threads(threads);
    let whole = on(1).clocks(120).run().unwrap();
    let awake = whole.systems["physics"].stats.get("characters_awake").unwrap();
    assert!((100.0..250.0).contains(&awake), "some must be asleep, and {awake} are awake");
    assert_eq!(on(8).clocks(120).run().unwrap().state_hash, whole.state_hash);
    on(2).clocks(70).save(&save).run().unwrap();
    assert_eq!(on(2).load(&save).clocks(50).run().unwrap().state_hash, whole.state_hash);
}
