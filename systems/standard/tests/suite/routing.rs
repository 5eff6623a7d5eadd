//! Routing and flocking.

use purlin_ai::GridMap;
use purlin_interfaces::{Position, Route};

use crate::support::*;

const MAP: &str = "type octile\r\nheight 4\r\nwidth 6\r\nmap\r\n..@..@\r\n..@.@.\r\n..@.@@\r\n......\r\n";

fn on_the_map(objects: &str) -> Engine {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("yard.map"), MAP).unwrap();
    engine(objects).set("routing.map", &quoted(&folder.path().join("yard.map"))).build().unwrap()
}

#[test]
fn a_route_is_shortest_cuts_no_corner_and_is_planned_once() {
    let trip = |name, to| format!("[[objects]]\nname = '{name}'\nrouting = {{ from = [0, 0], to = {to} }}\n");
    let mut engine =
        on_the_map(&[trip("round", "[3, 0]"), trip("walled_in", "[5, 1]"), trip("blocked", "[2, 0]")].concat());
    run(&mut engine, 3);
    let route = |name| engine.get::<Route>(engine.find(name).unwrap()).unwrap().0.to_vec();
    assert_eq!(
        route("round").last_chunk(),
        Some(&[DVec3::new(-1.5, 0.0, 1.5), DVec3::new(0.5, 0.0, 1.5), DVec3::new(0.5, 0.0, -1.5)])
    );
    assert!(route("walled_in").is_empty() && route("blocked").is_empty());
    assert_says(engine.warnings().concat(), &["object `blocked`", "cell [2, 0], is blocked"]);
    assert!(
        (engine.report().systems["routing"].stats.get("planned_length").unwrap() - 7.0 - 2.0_f64.sqrt()).abs() < 1e-5
    );
}

#[test]
fn a_faulty_map_names_its_line() {
    for (text, why) in [
        (MAP.replace("..@.@.", "..@.@"), "line 6: this row has 5 cells"),
        (MAP.replace('@', "#"), "line 5: `#`"),
        (MAP.replace("height 4", "height 5"), "4 rows"),
        (MAP.replace("6", "99999"), "line 3"),
    ] {
        assert_says(GridMap::parse(&text).unwrap_err(), &[why]);
    }
}

#[test]
fn an_agent_follows_directions_round_a_wall() {
    let squad = "[systems.flocking]\nspeed = 2\n[[objects]]\nname = 'squad'\nrouting = { from = [0, 0], to = [3, 0], directions = true }\n";
    let mut engine = on_the_map(&format!(
        "{squad}[[objects]]\nname = 'agent'\nvalues.position = [-2.5, 0, -1.5]\nflocking.follow = 'squad'"
    ));
    let path: Vec<DVec3> = (0..600).map(|_| engine.step().map(|()| position(&engine, "agent")).unwrap()).collect();
    assert!(path.iter().all(|at| !((-1.0..0.0).contains(&at.x) && at.z < 1.0)), "it went through the wall");
    assert!(path.iter().any(|at| at.x > 0.0 && at.z < -1.0), "it never arrived");
}

#[test]
fn agents_flee_a_predator() {
    let near_the_middle = |predator: bool| {
        let crowd: String = (0..100)
            .map(|at| {
                format!("[[objects]]\nflocking = {{}}\nvalues.position = [{}.5, 0, {}.5]\n", at % 10 - 5, at / 10 - 5)
            })
            .collect();
        let mut engine =
            engine(&format!("{crowd}[[objects]]\nflocking.predator = {predator}\nvalues.position = [0, 0, 0]"))
                .build()
                .unwrap();
        run(&mut engine, 40);
        engine.host(|host| host.iter::<&Position>().filter(|(_, position)| position.0.length() < 5.0).count()).unwrap()
    };
    assert!(near_the_middle(true) < 5 && near_the_middle(false) > 30);
}
