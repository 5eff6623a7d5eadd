//! Geometry and physics.

use purlin_interfaces::glam::Quat;
use purlin_interfaces::{
    Gravity, Impact, Impulse, JointBroken, LocalPosition, Orientation, Position, Teleport, Velocity,
};

use crate::support::*;

const GROUND: &str = "[[objects]]\nname = 'ground'\ngeometry.position = [0, -0.5, 0]\nphysics = { body = 'fixed', size = [40, 1, 40] }\n";

#[test]
fn the_example_beam_comes_to_rest_and_its_child_is_never_a_clock_behind() {
    let folder = example_scene();
    let builder = engine("").scene(Scene::file(folder.path().join("scene.toml"))).without("graphics").clocks(600);
    let frames = each_frame(builder, |engine| {
        let beam = engine.find("beam").unwrap();
        let above = position(engine, "beam") + (engine.get::<Orientation>(beam).unwrap().0 * Vec3::Y).as_dvec3();
        assert!(position(engine, "lamp").distance(above) < 1e-6 && engine.warnings().is_empty());
        (position(engine, "beam").y, engine.get::<Velocity>(beam).unwrap().0)
    });
    assert!(
        frames[0].0 > 4.9 && (frames[599].0 - 0.1).abs() < 0.01 && frames[599].1 == Vec3::ZERO,
        "{:?}",
        frames[599]
    );
}

/// `spin = { speed = 2.0 }` on an object in a scene file.
#[derive(Serialize, Deserialize)]
struct Spin {
    speed: f32,
}

struct Spinner;

impl System for Spinner {
    const NAME: &str = "spin";
    type Object = Spin;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Orientation>();
        Ok(Spinner)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let dt = task.delta_secs();
        task.par_update(|spin: &mut Spin, facing: &Orientation| facing.turned_about_y(spin.speed * dt));
        Ok(())
    }
}

#[test]
fn a_spinner_turns_its_grandchildren_in_the_same_clock_and_they_go_with_it() {
    let scene = "[[objects]]\nname = 'tip'\ngeometry = { parent = 'arm', position = [1, 0, 0] }\n\
        [[objects]]\nname = 'arm'\ngeometry = { parent = 'hub', position = [1, 0, 0] }\n\
        [[objects]]\nname = 'hub'\ngeometry = { scale = [2, 2, 2] }\nspin = { speed = 2.0 }";
    let mut engine = engine_for(purlin_standard::registry().system::<Spinner>(), scene).build().unwrap();
    assert_eq!(position(&engine, "tip"), DVec3::X * 4.0);
    run(&mut engine, 30);
    let turned = |length: f32| (Quat::from_rotation_y(1.0) * Vec3::X * length).as_dvec3();
    assert!(position(&engine, "tip").distance(turned(4.0)) < 1e-4);

    engine.host(|host| host.unextend(host.find("hub").unwrap(), "spin")).unwrap();
    engine.host(|host| host.post(host.find("arm").unwrap(), LocalPosition(DVec3::X * 3.0))).unwrap();
    run(&mut engine, 1);
    assert!(position(&engine, "tip").distance(turned(8.0)) < 1e-4);
    engine.host(|host| host.remove(host.find("hub").unwrap())).unwrap();
    run(&mut engine, 2);
    assert_eq!(engine.object_count(), 0);
}

#[test]
fn faulty_placements_and_bodies_are_refused_by_name() {
    let refused = |text: &str, parts: &[&str]| {
        assert_says(engine(text).build().unwrap_err(), parts);
        assert_says(engine(text).check().unwrap_err(), parts);
    };
    let link = |at: u32| format!("[[objects]]\nname = 'n{at}'\ngeometry.parent = 'n{}'\n", at + 1);
    refused(&((0..300).map(link).collect::<String>() + "[[objects]]\nname = 'n300'"), &["more than 256 deep"]);
    refused(
        "[[objects]]\nname = 'beam'\ngeometry.position = [0, nan, 0]",
        &["object `beam`", "`position`", "test.toml:3"],
    );
    refused("[[objects]]\ngeometry.position = [0, 1]", &["a list of 3 numbers, found 2"]);
    refused(
        "[[objects]]\nname = 'x'\ngeometry.parent = 'y'\n[[objects]]\nname = 'y'\ngeometry.parent = 'x'",
        &["object `y`", "its own ancestor"],
    );
    refused(
        "[[objects]]\nphysics = { densty = 600 }",
        &["unknown setting `densty` for system `physics`", "did you mean `density`"],
    );
    refused("[[objects]]\nphysics = { size = [1, 0, 1] }", &["`size` must be above 0", "test.toml:2"]);
}

/// Notes where each of its objects would be drawn, in every frame.
#[derive(Default)]
struct Watcher(Vec<f64>);

impl System for Watcher {
    const NAME: &str = "witness";
    const TIMING: Timing = Timing::AlongsideClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.interpolates::<Position>();
        Ok(Self::default())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.0.extend(task.objects().filter_map(|(id, ())| task.blended::<Position>(id)).map(|position| position.0.x));
        Ok(())
    }
}

#[test]
fn what_is_created_and_then_teleported_is_never_drawn_in_between() {
    for body in [ObjectDef::new(), ObjectDef::new().with("physics")] {
        let mut engine =
            engine_for(purlin_standard::registry().system::<Watcher>(), "[systems.witness]\n[systems.physics]")
                .build()
                .unwrap();
        let frames = |engine: &mut Engine| (0..30).for_each(|_| engine.frame(Time::from_millis(3)).unwrap());
        let create = |host: &mut Task<purlin::Host>| {
            let parent = host.create(body.set("geometry.position", [500, 0, 0]).with("witness"));
            host.create(ObjectDef::new().set("geometry.parent", parent).with("witness"));
            parent
        };
        let parent = engine.host(create).unwrap();
        frames(&mut engine);
        engine.host(|host| host.send(parent, Teleport::to(DVec3::X * -500.0))).unwrap();
        frames(&mut engine);
        let mut drawn = engine.system::<Watcher>().unwrap().0.clone();
        assert!(drawn.len() > 90);
        drawn.dedup();
        assert_eq!(drawn, [500.0, -500.0]);
    }
}

#[test]
fn a_fall_is_one_impact_at_its_speed_and_a_body_at_rest_posts_nothing_until_pushed() {
    let mut engine =
        engine(&format!("{GROUND}[[objects]]\nname = 'ball'\ngeometry.position = [0, 2.5, 0]\nphysics.shape = 'ball'"))
            .receives::<Impact>()
            .build()
            .unwrap();
    run(&mut engine, 300);
    let (ball, impacts) = (engine.find("ball").unwrap(), engine.take_events::<Impact>().unwrap());
    let (_, impact) = impacts.iter().find(|(id, _)| *id == ball).unwrap();
    assert!(
        impacts.len() == 2 && (impact.speed - (2.0 * 9.81 * 2.0_f32).sqrt()).abs() < 0.3 && impact.point.length() < 0.2,
        "{impacts:?}"
    );
    assert_eq!(engine.report().systems["physics"].stats.get("awake"), Some(0.0));

    let push = |host: &mut Task<purlin::Host>| {
        host.post(ObjectId::SCENE, Gravity(Vec3::ZERO));
        host.send(ball, Impulse(Vec3::Y * 1000.0 * std::f32::consts::FRAC_PI_6));
    };
    engine.host(push).unwrap();
    run(&mut engine, 60);
    assert!((position(&engine, "ball").y - 1.5).abs() < 0.05, "{}", position(&engine, "ball"));
}

#[test]
fn a_joint_holds_up_to_its_break_force() {
    // The cube weighs 9,810 N.
    for (force, breaks) in [(11_000, false), (9_000, true)] {
        let cube = format!(
            "[[objects]]\nname = 'cube'\ngeometry.position = [0, -3, 0]\nphysics.joints = [{{ to = 'ground', break_force = {force} }}]"
        );
        let mut engine = engine(&format!("{GROUND}{cube}")).receives::<JointBroken>().build().unwrap();
        run(&mut engine, 90);
        assert_eq!(
            (engine.take_events::<JointBroken>().unwrap().len(), position(&engine, "cube").y < -3.1),
            (usize::from(breaks), breaks)
        );
    }
}

#[test]
fn the_origin_follows_the_bodies_so_a_millimetre_counts_far_away() {
    let scene = "[systems.physics]\ngravity = [0, 0, 0]\n[[objects]]\nname = 'probe'\ngeometry.position = [1e7, 0, 0]\nphysics.velocity = [0.6, 0, 0]";
    let mut engine = engine(scene).build().unwrap();
    for start in [1e7, -1e5] {
        run(&mut engine, 10);
        assert!((position(&engine, "probe").x - start - 0.1).abs() < 1e-3, "{}", position(&engine, "probe"));
        let probe = engine.find("probe").unwrap();
        engine.host(|host| host.post(probe, Velocity(Vec3::Y))).unwrap();
        engine.host(|host| host.send(probe, Teleport::to(DVec3::X * -1e5))).unwrap();
        run(&mut engine, 1);
        engine.host(|host| host.post(probe, Velocity(Vec3::X * 0.6))).unwrap();
    }
}

#[test]
fn one_stray_body_does_not_take_the_origin_from_those_that_sleep() {
    let resting = "[[objects]]\nname = 'box'\ngeometry.position = [3.3337, 0.5, 0]\nphysics = {}\n";
    let stray = "[[objects]]\ngeometry.position = [30, 0, 0]\nphysics.velocity = [300, 0, 0]";
    let mut engine = engine(&format!("{GROUND}{resting}{stray}")).build().unwrap();
    run(&mut engine, 200);
    let at_rest = position(&engine, "box");
    run(&mut engine, 3000);
    assert_eq!(position(&engine, "box"), at_rest);
}
