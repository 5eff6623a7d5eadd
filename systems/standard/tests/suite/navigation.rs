//! Agents that find their way among colliders.

use purlin::{Rng, Trial};
use purlin_interfaces::glam::Vec3Swizzles;
use purlin_interfaces::{Goal, Journey, Position, Progress, Route, Teleport};

use crate::support::*;

const FLOOR: &str =
    "[[objects]]\ngeometry.position = [0, -0.5, 0]\nphysics = { body = 'fixed', size = [200, 1, 200] }\n";

fn block(place: [f64; 3], size: [f64; 3], more: &str) -> String {
    format!("[[objects]]\ngeometry.position = {place:?}\nphysics = {{ body = 'fixed', size = {size:?} }}\n{more}\n")
}

fn wall(place: [f64; 3], size: [f64; 3]) -> ObjectDef {
    ObjectDef::new().set("geometry.position", place).set("physics.body", "fixed").set("physics.size", size)
}

/// With no body.
fn agent(name: &str, from: [f64; 3], to: [f64; 3], keys: &str) -> String {
    format!(
        "[[objects]]\nname = '{name}'\ngeometry.position = {from:?}\nnavigation = {{ goal.point = {to:?}, {keys} }}\n"
    )
}

const CHARACTER: &str = "physics = { body = 'character', size = [0.8, 1.8, 0.8] }\n";

fn progress(trial: &Trial, name: &str) -> Option<Progress> {
    trial.get::<Journey>(name).map(|journey| journey.progress)
}

/// Where it is on each clock until it has arrived, or has stood for a second with no way.
fn walk(trial: &mut Trial, name: &str) -> Vec<DVec3> {
    let mut way = Vec::new();
    while way.len() < 6000 {
        way.push(position(trial.run(1), name));
        let stands = way.len() > 60 && way[way.len() - 60].distance(way[way.len() - 1]) < 0.01;
        if stands && progress(trial, name) != Some(Progress::Moving) {
            break;
        }
    }
    way
}

fn length(way: &[DVec3]) -> f64 {
    way.windows(2).map(|pair| pair[0].xz().distance(pair[1].xz())).sum()
}

#[test]
fn an_agent_takes_a_short_way_round_a_wall_at_any_speed_and_rate() {
    for (speed, hz, every, body) in
        [(1.5, 60, 6, ""), (8.0, 60, 6, CHARACTER), (4.0, 30, 1, CHARACTER), (20.0, 120, 20, "")]
    {
        let start = [0.0, if body.is_empty() { 0.0 } else { 0.95 }, 6.0];
        let scene = format!("scheduler.clock_hz = {hz}\nsystems.navigation.every = {every}\n{FLOOR}")
            + &block([1.0, 1.0, 0.0], [10.0, 2.0, 0.1], "")
            + &agent("a", start, [0.0, 0.0, -6.0], &format!("speed = {speed}"))
            + body;
        let mut trial = Trial::of(engine(&scene));
        let way = walk(&mut trial, "a");
        assert_eq!((progress(&trial, "a"), trial.warnings()), (Some(Progress::Arrived), vec![]), "at {speed}");
        assert_near(way[way.len() - 1].with_y(0.0), [0.0, 0.0, -6.0], 0.5);
        assert!((14.0..16.0).contains(&length(&way)), "{} m at {speed}", length(&way));
        let gap = |at: &DVec3| at.xz().distance([at.x.clamp(-4.0, 6.0), 0.0].into());
        assert!(way.iter().all(|at| gap(at) > 0.35), "it touched the wall at {speed}");
    }
}

#[test]
fn it_goes_up_a_ramp_and_over_a_bridge_while_another_goes_under() {
    let ramp = "geometry.rotation = [0, 0, 20]";
    let world = FLOOR.to_owned()
        + &block([0.0, 2.9, 0.0], [10.0, 0.2, 3.0], "")
        + &block([-9.2, 1.37, 0.0], [9.0, 0.2, 3.0], ramp);
    for body in ["", CHARACTER] {
        let y = if body.is_empty() { 0.0 } else { 0.95 };
        let over = agent("over", [3.0, y, 8.0], [3.0, 3.0, 0.0], "") + body;
        let under = agent("under", [0.0, y, 8.0], [0.0, 0.0, -8.0], "") + body;
        let mut trial = Trial::of(engine(&format!("{world}{over}{under}")));
        let way = walk(&mut trial, "over");
        assert!(way.iter().any(|at| at.x < -11.0), "it did not take the ramp");
        assert_near(position(&trial, "over"), [3.0, 3.0 + y, 0.0], 0.5);
        assert_near(position(&trial, "under"), [0.0, y, -8.0], 0.5);
    }
}

#[test]
fn what_is_too_narrow_low_high_or_steep_for_an_agent_is_no_way() {
    // A wall from edge to edge of the floor, with a gap.
    let sides = [-50.75, 50.75].map(|x| block([x, 2.0, 0.0], [100.0, 4.0, 1.0], "")).concat();
    let (beam, sill) = (block([0.0, 2.5, 0.0], [2.0, 2.0, 1.0], ""), block([0.0, 0.25, 0.0], [2.0, 0.5, 1.0], ""));
    let slopes = [(1.5, 30), (-1.5, -30)]
        .map(|(z, tilt)| block([0.0, 0.7, z], [4.0, 0.1, 3.5], &format!("geometry.rotation = [{tilt}, 0, 0]")));
    for (more, fits, misfits) in [
        ("", "radius = 0.45", "radius = 0.8"),
        (&*beam, "height = 1.4", "height = 1.6"),
        (&*sill, "step = 0.55", "step = 0.45"),
        (&*slopes.concat(), "slope = 35", "slope = 25"),
    ] {
        for (keys, outcome) in [(fits, Progress::Arrived), (misfits, Progress::NoWay)] {
            let scene = [FLOOR, &sides, more, &agent("a", [3.0, 0.0, 6.0], [3.0, 0.0, -6.0], keys)].concat();
            let mut trial = Trial::of(engine(&scene));
            let end = *walk(&mut trial, "a").last().unwrap();
            assert_eq!((progress(&trial, "a"), end.z < 0.0), (Some(outcome), outcome == Progress::Arrived), "{keys}");
        }
    }
}

#[test]
fn a_wall_that_is_built_at_any_moment_is_walked_round_and_costs_only_its_tiles() {
    for clock in [0, 7, 33, 100, 171] {
        let scene = [FLOOR, &agent("a", [0.0, 0.95, 10.0], [0.0, 0.0, -30.0], ""), CHARACTER].concat();
        let mut trial = Trial::of(engine(&scene));
        trial.run(clock).host(|host| host.create(wall([0.0, 1.0, 0.0], [6.0, 2.0, 1.0]))).unwrap();
        walk(&mut trial, "a");
        assert_near(position(&trial, "a").with_y(0.0), [0.0, 0.0, -30.0], 0.5);

        // The same way again, with one more small obstacle beside it.
        let before = stat(&mut trial, "navigation", "tiles_made");
        trial.host(|host| host.create(wall([3.0, 1.0, -20.0], [1.0; 3]))).unwrap();
        trial.post("a", Goal::Point(DVec3::new(0.0, 0.0, -5.0))).run(600);
        assert_near(position(&trial, "a").with_y(0.0), [0.0, 0.0, -5.0], 0.5);
        assert!(stat(&mut trial, "navigation", "tiles_made") - before <= 4.0);
    }
}

#[test]
fn an_agent_says_that_there_is_no_way_until_a_door_is_taken_away() {
    let sides = [([0.0, 1.0, 3.0], "door"), ([0.0, 1.0, -3.0], "back")]
        .map(|(at, name)| block(at, [7.0, 2.0, 1.0], &format!("name = '{name}'")));
    let ends = [3.0, -3.0].map(|x| block([x, 1.0, 0.0], [1.0, 2.0, 7.0], ""));
    for (from, to) in [([0.0, 0.0, 40.0], [0.0; 3]), ([0.0; 3], [0.0, 0.0, 40.0])] {
        let scene = [FLOOR, &sides.concat(), &ends.concat(), &agent("a", from, to, "speed = 8")].concat();
        let mut trial = Trial::of(engine(&scene));
        assert_eq!(
            (progress(trial.run(20), "a"), trial.get::<Route>("a").unwrap().0.len()),
            (Some(Progress::NoWay), 0)
        );
        walk(&mut trial, "a");
        assert!((position(&trial, "a").z - 3.0).abs() < 2.0, "it waits at the door");
        let searches = stat(&mut trial, "navigation", "searches");
        assert_eq!(stat(trial.run(120), "navigation", "searches"), searches);
        trial.host(|host| host.remove("door".into())).unwrap();
        walk(trial.run(30), "a");
        assert_near(position(&trial, "a"), to, 0.5);
    }
}

#[test]
fn with_no_way_it_waits_on_its_goals_storey_and_one_whose_body_sticks_says_so() {
    let hut =
        [([0.0, 3.0], [7.0, 1.0]), ([0.0, -3.0], [7.0, 1.0]), ([3.0, 0.0], [1.0, 7.0]), ([-3.0, 0.0], [1.0, 7.0])];
    let hut = hut.map(|([x, z], [wide, deep])| block([x, 1.4, z], [wide, 2.8, deep], "")).concat();
    let ramp = block([-7.7, 1.37, 0.0], [9.0, 0.2, 3.0], "geometry.rotation = [0, 0, 20]");
    let world = [FLOOR, &hut, &block([0.0, 2.9, 0.0], [7.0, 0.2, 7.0], ""), &ramp].concat();
    for (height, outcome) in [(3.0, Progress::Arrived), (0.0, Progress::NoWay)] {
        let mut trial = Trial::of(engine(&(agent("a", [0.0, 0.0, 9.0], [0.0, height, 0.0], "") + &world)));
        let end = *walk(&mut trial, "a").last().unwrap();
        assert!(progress(&trial, "a") == Some(outcome) && (end.y - height).abs() < 0.1, "{end}");
    }
    let sides = [-50.75, 50.75].map(|x| block([x, 2.0, 0.0], [100.0, 4.0, 1.0], "")).concat();
    let stout =
        agent("a", [0.0, 1.3, 4.0], [0.0, 0.0, -6.0], "") + "physics = { body = 'character', size = [2, 2.5, 2] }";
    let mut trial = Trial::of(engine(&[FLOOR, &sides, &stout].concat()));
    assert_eq!([60, 400].map(|clocks| progress(trial.run(clocks), "a").unwrap()), [Progress::Moving, Progress::NoWay]);
}

#[test]
fn a_crate_that_has_fallen_asleep_is_in_the_way() {
    let falling = "[[objects]]\ngeometry.position = [0, 3, 0]\nphysics.size = [4, 2, 2]\n";
    let mut trial = Trial::of(engine(&[FLOOR, falling, &agent("a", [0.0, 0.0, 6.0], [0.0, 0.0, 6.0], "")].concat()));
    trial.run(300).post("a", Goal::Point(DVec3::Z * -6.0)).run(20);
    assert!(walk(&mut trial, "a").iter().any(|at| at.x.abs() > 2.3));
}

#[test]
fn a_chaser_follows_its_prey_and_stops_when_that_is_gone_or_it_has_no_goal() {
    let prey = "[[objects]]\nname = 'prey'\ngeometry.position = [10, 0, 0]\n";
    let chaser =
        "[[objects]]\nname = 'a'\ngeometry = {}\nnavigation = { goal.object = 'prey', reach = 1, speed = 6 }\n";
    let mut trial = Trial::of(engine(&[FLOOR, &block([5.0, 1.0, 0.0], [1.0, 2.0, 8.0], ""), prey, chaser].concat()));
    for place in [[10.0, 0.0, 0.0], [-8.0, 0.0, 3.0], [20.0, 0.0, -9.0]] {
        walk(trial.send("prey", Teleport::to(place.into())).run(20), "a");
        assert!((0.8..1.1).contains(&position(&trial, "a").distance(place.into())), "{}", position(&trial, "a"));
    }
    trial.host(|host| host.remove("prey".into())).unwrap();
    assert_eq!(progress(trial.run(20), "a"), Some(Progress::NoWay));
    trial.post("a", Goal::Point(DVec3::X * 90.0)).run(40).host(|host| host.clear::<Goal>("a".into())).unwrap();
    let stopped = position(trial.run(20), "a");
    assert_eq!((position(trial.run(20), "a"), progress(&trial, "a")), (stopped, None));
}

#[test]
fn agents_that_swap_places_across_a_ring_steer_round_each_other() {
    for count in [2, 7, 24] {
        let place = |at: i32| {
            let (sin, cos) = (f64::from(at) / f64::from(count) * std::f64::consts::TAU).sin_cos();
            DVec3::new(cos, 0.0, sin) * 10.0
        };
        let agents = (0..count).map(|at| agent(&at.to_string(), place(at).into(), (-place(at)).into(), ""));
        let (mut trial, mut least) = (Trial::of(engine(&(FLOOR.to_owned() + &agents.collect::<String>()))), f64::MAX);
        for _ in 0..1500 {
            let all = trial
                .run(1)
                .host(|host| host.iter::<(&Position, &Goal)>().map(|(_, it)| it.0.0).collect::<Vec<_>>())
                .unwrap();
            least = all
                .iter()
                .enumerate()
                .flat_map(|(at, a)| all[..at].iter().map(|b| a.distance(*b)))
                .fold(least, f64::min);
        }
        assert!(least > 0.65, "two of {count} came within {least} m");
        (0..count).for_each(|at| assert_near(position(&trial, &at.to_string()), (-place(at)).into(), 0.8));
    }
}

#[test]
fn two_that_meet_in_a_passage_with_room_for_one_get_past_each_other() {
    let walls = [-50.75, 50.75].map(|x| block([x, 1.0, 0.0], [100.0, 2.0, 8.0], "")).concat();
    for speed in ["speed = 0.5", "speed = 3", "speed = 10"] {
        let agents = [("a", 6.0), ("b", -6.0)].map(|(name, z)| agent(name, [0.0, 0.0, z], [0.0, 0.0, -z], speed));
        let mut trial = Trial::of(engine(&[FLOOR, &walls, &agents.concat()].concat()));
        assert_near(position(trial.run(2400), "a"), [0.0, 0.0, -6.0], 0.7);
        assert_near(position(&trial, "b"), [0.0, 0.0, 6.0], 0.7);
    }
}

fn town(seed: u64, agents: usize) -> String {
    let mut rng = Rng::new(seed);
    let mut somewhere = |y| [f64::from(rng.range(-30.0..30.0)), y, f64::from(rng.range(-30.0..30.0))];
    let houses =
        (0..40).map(|at| block(somewhere(1.0), [5.0, 2.0, 1.0], &format!("geometry.rotation = [0, {}, 0]", at * 37)));
    let houses: String = houses.collect();
    let walker = |at: usize| agent(&at.to_string(), somewhere(0.0), somewhere(0.0), "speed = 5, reach = 2");
    [FLOOR, &houses, &(0..agents).map(walker).collect::<String>()].concat()
}

#[test]
fn in_a_random_town_every_agent_arrives_or_says_that_it_cannot() {
    for seed in 0..12 {
        let mut trial = Trial::of(engine(&town(seed, 60)));
        trial.run(2400);
        let names = || (0..60).map(|at| at.to_string());
        let stuck = names().filter(|name| progress(&trial, name) == Some(Progress::Moving));
        let stuck: Vec<_> = stuck.map(|name| (position(&trial, &name), trial.get::<Route>(&*name).cloned())).collect();
        let arrived = names().filter(|name| progress(&trial, name) == Some(Progress::Arrived)).count();
        assert!(stuck.is_empty() && arrived >= 55, "with seed {seed}, {arrived} arrived, and not {stuck:?}");
    }
}

/// Builds and tears down walls all the time.
struct Mason;

impl System for Mason {
    const NAME: &str = "mason";
    type Object = ();

    fn start(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let [x, z] = [(); 2].map(|()| f64::from(task.rng().range(-20.0..20.0)));
        task.create(wall([x, 1.0, z], [4.0, 2.0, 1.0]).with("mason"));
        task.each::<()>().for_each(|(), (), item| {
            if item.rng().chance(0.05) {
                item.remove(item.id());
            }
        });
        Ok(())
    }
}

#[test]
fn a_crowd_among_walls_that_come_and_go_is_exact() {
    let scene = format!("systems.navigation.effort = 10\nsystems.mason.every = 5\n{}", town(9, 50));
    assert_exact(|| engine_for(purlin_standard::registry().system::<Mason>(), &scene).clocks(150));
}

#[test]
fn an_agent_with_a_still_body_can_be_removed_on_any_clock_and_one_that_is_unextended_has_no_journey() {
    let still =
        "[[objects]]\nname = 'still'\ngeometry.position = [0, 1, 0]\nphysics.body = 'kinematic'\nnavigation = {}\n";
    let scene = [FLOOR, still, &agent("a", [0.0, 0.0, 4.0], [0.0, 0.0, -40.0], "")].concat();
    let folder = tempfile::tempdir().unwrap();
    for (clock, wait) in (24..30).flat_map(|clock| (1..4).map(move |wait| (clock, wait))) {
        let (mut trial, save) = (Trial::of(engine(&scene)), folder.path().join("save"));
        trial.run(clock).request(Request::Save(save.clone())).unwrap();
        trial.run(1);
        let hashes = [trial, Trial::of(engine(&scene).load(&save))].map(|mut trial| {
            let clocks = clock + 1 + wait - trial.clock();
            trial.run(clocks).host(|host| host.remove("still".into())).unwrap();
            trial.run(60).state_hash()
        });
        assert_eq!(hashes[0], hashes[1]);
    }
    let mut trial = Trial::of(engine(&scene));
    trial.run(20).host(|host| host.unextend("a".into(), "navigation")).unwrap();
    assert_eq!((progress(trial.run(20), "a"), trial.get::<Route>("a")), (None, None));
}

#[test]
fn bad_settings_are_refused() {
    for (scene, words) in [
        ("[[objects]]\nnavigation.step = 3", "`step` must be below `height`"),
        ("[[objects]]\nnavigation.speed = -1", "from 0 to a million"),
        ("[[objects]]\nnavigation.goal.object = 'nobody'", "nobody"),
        ("systems.navigation.cell = 0", "`cell` must be"),
    ] {
        assert_says(engine(scene).check().unwrap_err(), &[words]);
    }
}
