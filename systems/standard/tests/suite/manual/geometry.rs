//! The keys of geometry, and when children follow their parents.

use crate::yard::*;

fn pose(trial: &Trial, name: &str) -> (DVec3, Quat, Vec3) {
    (position(trial, name), value::<Orientation>(trial, name).0, value::<Scale>(trial, name).0)
}

fn chain(children: usize) -> String {
    let link =
        |at| format!("[[objects]]\nname = 'n{at}'\ngeometry = {{ parent = 'n{}', position = [1, 0, 0] }}\n", at - 1);
    "[[objects]]\nname = 'n0'\ngeometry = {}\n".to_owned() + &(1..=children).map(link).collect::<String>()
}

#[test]
fn an_object_starts_at_the_origin_and_is_turned_about_z_then_x_then_y_or_by_a_quaternion() {
    let start = |keys: &str| pose(&yard(&[&format!("[[objects]]\nname = 'it'\ngeometry = {{ {keys} }}")]), "it");
    assert_eq!(start(""), (DVec3::ZERO, Quat::IDENTITY, Vec3::ONE));
    let [x, y, z] = [20.0, 50.0, 70.0].map(f32::to_radians);
    let turn = Quat::from_rotation_y(y) * Quat::from_rotation_x(x) * Quat::from_rotation_z(z);
    assert!(start("rotation = [20, 50, 70]").1.abs_diff_eq(turn, 1e-5));
    assert!(start(&format!("orientation = {:?}", turn.to_array())).1.abs_diff_eq(turn, 1e-5));
    let both = "[[objects]]\ngeometry = { rotation = [0, 0, 0], orientation = [0, 0, 0, 1] }";
    assert_says(engine(both).check().unwrap_err(), &["both `rotation` and `orientation`"]);
}

#[test]
fn a_local_scale_stretches_a_child_and_what_hangs_from_it_in_the_same_clock() {
    let mut trial = yard(&[&chain(2)]);
    trial.run(1).post("n1", LocalScale(Vec3::new(3.0, 1.0, 2.0))).run(1);
    assert_eq!(pose(&trial, "n2"), (DVec3::X * 4.0, Quat::IDENTITY, Vec3::new(3.0, 1.0, 2.0)));
}

#[test]
fn a_child_that_would_be_sheared_is_stretched_along_its_own_axes() {
    let scene = "[[objects]]\nname = 'parent'\ngeometry.scale = [3, 1, 1]\n\
        [[objects]]\nname = 'child'\ngeometry = { parent = 'parent', position = [1, 1, 0], rotation = [0, 0, 30] }";
    let (place, turn, scale) = pose(yard(&[scene]).run(1), "child");
    let own = Quat::from_rotation_z(30_f32.to_radians());
    let stretch = Vec3::from(Vec3::AXES.map(|axis| (own * axis * Vec3::new(3.0, 1.0, 1.0)).length()));
    assert_eq!(place, DVec3::new(3.0, 1.0, 0.0));
    assert!(turn.abs_diff_eq(own, 1e-5) && scale.abs_diff_eq(stretch, 1e-4), "{turn} {scale}");
}

#[test]
fn parents_go_256_deep() {
    assert_eq!(position(&yard(&[&chain(256)]), "n256"), DVec3::X * 256.0);
    assert_says(engine(&chain(257)).check().unwrap_err(), &["more than 256 deep"]);
}

#[test]
fn children_follow_a_removed_parent_one_generation_a_clock() {
    let mut trial = yard(&[&chain(4)]);
    trial.run(1).host(|host| host.remove("n0".into())).unwrap();
    let counts: Vec<usize> = (0..4).map(|_| trial.run(1).object_count()).collect();
    assert_eq!(counts, [3, 2, 1, 0]);
}

/// Gives `n1` a child on its second clock.
struct Nursery(Option<ObjectId>);

impl System for Nursery {
    const NAME: &str = "nursery";
    type Object = ();

    fn start(_: &mut Setup) -> Result<Self> {
        Ok(Self(None))
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        if task.clock() == 1 {
            self.0 =
                Some(task.create(ObjectDef::new().set("geometry.parent", "n1").set("geometry.position", [0, 2, 0])));
        }
        Ok(())
    }
}

#[test]
fn a_child_that_a_system_creates_has_its_place_one_clock_later() {
    let scene = format!("[systems.nursery]\n{}", chain(1));
    let mut trial = Trial::of(engine_for(purlin_standard::registry().system::<Nursery>(), &scene));
    let child = trial.run(2).system::<Nursery>().unwrap().0.unwrap();
    assert_eq!((trial.object_count(), trial.get::<Position>(child)), (3, None));
    assert_eq!(trial.run(1).get(child), Some(&Position(DVec3::new(1.0, 2.0, 0.0))));
}

#[test]
fn geometry_and_animation_have_no_settings() {
    for system in ["geometry", "animation"] {
        assert_says(engine(&format!("systems.{system}.speed = 2")).check().unwrap_err(), &["`speed`", system]);
    }
}
