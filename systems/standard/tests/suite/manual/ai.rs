//! The settings and keys of flocking and routing.

use std::collections::BTreeSet;

use purlin_ai::{Boid, Crowd, FlockRules, GridMap};
use purlin_interfaces::glam::Vec2;

use super::defaults::assert_defaults;
use crate::yard::*;

fn agent(name: &str, [x, z]: [f64; 2], [along_x, along_z]: [f64; 2]) -> String {
    format!(
        "[[objects]]\nname = '{name}'\nvalues = {{ position = [{x}, 0, {z}], velocity = [{along_x}, 0, {along_z}] }}\n[objects.flocking]\n"
    )
}

fn flock(settings: &str, agents: &[String]) -> Trial {
    yard(&["[systems.flocking]\n", settings, "\n", &agents.concat()])
}

#[test]
fn flocking_has_its_defaults() {
    let outcome = |settings: &str, keys: &str| {
        let agents = [
            agent("a", [0.0, 0.0], [0.0, 3.0]) + keys,
            agent("b", [1.0, 0.0], [2.0, 2.0]),
            agent("c", [-2.05, 0.0], [0.0, 3.0]),
            agent("edge", [127.0, 0.0], [5.0, 0.0]),
            agent("wolf", [0.0, -12.0], [0.0, 3.0]) + "predator = true\n",
        ];
        flock(settings, &agents).run(30).posted::<Position>("flocking")
    };
    let rows = [
        ["extent", "256", "255"],
        ["sight", "2", "2.1"],
        ["alarm", "14", "14.1"],
        ["speed", "6", "6.1"],
        ["separation", "5", "5.1"],
        ["alignment", "1.5", "1.6"],
        ["cohesion", "0.6", "0.7"],
    ];
    assert_defaults(&rows, |settings| outcome(settings, ""));
    assert_defaults(&[["predator", "false", "true"]], |keys| outcome("", keys));
}

#[test]
fn each_rule_turns_an_agent_its_own_way_and_only_for_what_is_in_sight() {
    // The other one is towards +X, and goes towards −X.
    let turn = |[separation, alignment, cohesion]: [u8; 3], gap: f64, keys: &str| {
        let rules = format!("separation = {separation}\nalignment = {alignment}\ncohesion = {cohesion}\nalarm = 9");
        let agents = [agent("it", [0.0, 0.0], [0.0, 3.0]), agent("other", [gap, 0.0], [-3.0, 0.0]) + keys];
        velocity(flock(&rules, &agents).run(1), "it").x.partial_cmp(&0.0).unwrap() as i8
    };
    let rules = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]];
    assert_eq!(rules.map(|rule| turn(rule, 1.9, "")), [0, -1, -1, 1]);
    assert_eq!(rules.map(|rule| turn(rule, 2.1, "")), [0; 4]);
    assert_eq!([8.9, 9.1].map(|gap| turn([0; 3], gap, "predator = true")), [-1, 0]);
}

#[test]
fn an_agent_stays_on_the_ground_in_its_square_at_no_more_than_its_speed_and_faces_its_way() {
    let mut trial = flock("extent = 20\nspeed = 4", &[agent("it", [0.0, 0.0], [9.0, 5.0])]);
    let mut furthest = DVec3::ZERO;
    for _ in 0..600 {
        furthest = furthest.max(position(trial.run(1), "it").abs());
        let (velocity, facing) = (velocity(&trial, "it"), value::<Orientation>(&trial, "it").0 * Vec3::NEG_Z);
        assert!((facing * 4.0).distance(velocity) < 0.01, "{facing} {velocity}");
    }
    assert!(furthest.distance(DVec3::new(10.0, 0.0, 10.0)) < 0.1 && furthest.y == 0.0, "{furthest}");
}

#[test]
fn in_a_crush_an_agent_heeds_96_neighbours() {
    let heeded = |count: usize| {
        let (mut crowd, mut rng) = (Crowd::new(FlockRules::default()).unwrap(), purlin::Rng::new(1));
        let it = Boid { position: Vec2::ONE, velocity: Vec2::X * 3.0 };
        let places: Vec<Vec2> =
            (0..count).map(|_| it.position + Vec2::from_angle(rng.range(0.0..6.3)) * rng.range(1.0..1.9)).collect();
        let mut steered = |hasty: Option<usize>| {
            for (at, &position) in places.iter().enumerate() {
                crowd.add(Boid { position, velocity: if hasty == Some(at) { Vec2::Y * 99.0 } else { Vec2::ZERO } });
            }
            crowd.sort([]);
            crowd.steer(it, Vec2::ZERO, 0.01)
        };
        let plain = steered(None);
        (0..count).filter(|&at| steered(Some(at)) != plain).count()
    };
    assert_eq!([30, 400].map(heeded), [30, 96]);
}

fn open_map(width: usize, height: usize) -> String {
    format!("type octile\nheight {height}\nwidth {width}\nmap\n{}", (".".repeat(width) + "\n").repeat(height))
}

/// An object at (2.5, 0, −1.5) on an open map of 20 by 10 cells.
fn traveller(settings: &str, keys: &str) -> Trial {
    let map = tempfile::Builder::new().suffix(".map").tempfile().unwrap();
    std::fs::write(&map, open_map(20, 10)).unwrap();
    yard(&[
        &format!("[systems.routing]\nmap = {}\n{settings}\n", quoted(map.path())),
        &format!("[[objects]]\nname = 'it'\nvalues.position = [2.5, 0, -1.5]\n[objects.routing]\n{keys}"),
    ])
}

fn ends(route: &Route) -> [[f64; 3]; 2] {
    [route.0[0], route.0[route.0.len() - 1]].map(Into::into)
}

#[test]
fn a_route_starts_under_its_object_in_cells_of_a_metre_or_of_the_size_given() {
    let planned = |settings| {
        let mut trial = traveller(settings, "to = [0, 3]");
        (ends(&value(trial.run(2), "it")), stat(&mut trial, "routing", "planned_length"))
    };
    assert_eq!(planned(""), ([[2.5, 0.0, -1.5], [-9.5, 0.0, -1.5]], 12.0));
    let (ends, cells) = planned("cell_size = 2");
    assert!(ends == [[3.0, 0.0, -1.0], [-19.0, 0.0, -3.0]] && (cells - 10.0 - 2_f64.sqrt()).abs() < 1e-4, "{ends:?}");
}

#[test]
fn a_goal_is_random_and_stays_unless_the_object_wanders_and_only_replan_plans_again_for_it() {
    let plans = |keys| {
        let routes = traveller("", keys).run(100).posted::<Route>("routing");
        let goals: BTreeSet<_> = routes.iter().map(|(_, route)| ends(route)[1].map(f64::to_bits)).collect();
        (routes.len(), goals.len())
    };
    assert_eq!(["", "wander = 0.5", "replan = true"].map(plans), [(1, 1), (4, 4), (100, 1)]);

    let mut trial = traveller("", "replan = true");
    trial.run(2).post("it", Position(DVec3::new(-4.5, 0.0, 3.5))).run(1);
    assert_eq!(ends(&value(&trial, "it"))[0], [-4.5, 0.0, 3.5]);
}

#[test]
fn directions_lead_to_the_goal_from_every_cell_and_are_posted_only_if_asked_for() {
    assert_eq!(traveller("", "to = [0, 0]").run(2).get::<Directions>("it"), None);
    let directions: Directions = value(traveller("", "to = [0, 0]\ndirections = true").run(2), "it");
    let corner = DVec3::new(-9.5, 0.0, -4.5);
    for start in (0..200).map(|at| corner + DVec3::new(f64::from(at % 20), 0.0, f64::from(at / 20))) {
        assert_eq!((0..19).fold(start, |at, _| at + directions.at(at).unwrap().round().as_dvec3()), corner, "{start}");
    }
}

#[test]
fn routing_needs_a_map_of_at_most_8192_cells_a_side() {
    assert_says(engine("[systems.routing]").check().unwrap_err(), &["`map`"]);
    for [width, height] in [[8192, 1], [1, 8192]] {
        assert_eq!(GridMap::parse(&open_map(width, height)).unwrap().size(), [width as u32, height as u32]);
        assert_says(GridMap::parse(&open_map(width + 1, height + 1)).unwrap_err(), &["8192", "`8193`"]);
    }
}
