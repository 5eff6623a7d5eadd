//! Forests of parents and children under random changes.

use purlin::Rng;
use purlin_interfaces::glam::Quat;
use purlin_interfaces::{LocalOrientation, LocalPosition, Orientation, Parent, Position, Scale, Teleport};

use crate::support::*;

/// Where an object should be, from the top of its tree down.
fn expected(engine: &Engine, id: ObjectId) -> (DVec3, Quat, Vec3) {
    let Some(&Parent(parent)) = engine.get(id) else {
        return (
            engine.get::<Position>(id).unwrap().0,
            engine.get::<Orientation>(id).unwrap().0,
            engine.get::<Scale>(id).unwrap().0,
        );
    };
    let (position, orientation, scale) = expected(engine, parent);
    let offset = engine.get::<LocalPosition>(id).map_or(DVec3::ZERO, |local| local.0);
    let turn = engine.get::<LocalOrientation>(id).map_or(Quat::IDENTITY, |local| local.0);
    (position + orientation.as_dquat() * (scale.as_dvec3() * offset), orientation * turn, scale)
}

/// An object's parent is always an earlier one, so there are no cycles.
fn some_parent(earlier: &[ObjectId], rng: &mut Rng) -> Option<ObjectId> {
    let among = if rng.chance(0.3) { earlier.len().min(2) } else { earlier.len() };
    (among > 0 && rng.chance(0.85)).then(|| earlier[rng.below(among)])
}

fn change(host: &mut Task<purlin::Host>, ids: &[ObjectId], at: usize, rng: &mut Rng) {
    let (id, place) = (ids[at], DVec3::new(rng.range(-2.0..2.0).into(), 1.0, 0.0));
    let turn = Quat::from_rotation_z(rng.range(0.0..6.0));
    match (rng.below(5), host.get::<Parent>(id)) {
        (0, Some(_)) => host.post(id, LocalPosition(place)),
        (0, None) => host.post(id, Position(place)),
        (1, Some(_)) => host.post(id, LocalOrientation(turn)),
        (1, None) => host.post(id, Orientation(turn)),
        (2, None) => host.post(id, Scale(Vec3::splat(rng.range(0.5..2.0)))),
        (3, _) => host.send(id, Teleport::to(place)),
        _ => match some_parent(&ids[..at], rng) {
            Some(parent) => host.post(id, Parent(parent)),
            None => host.clear::<Parent>(id),
        },
    }
}

fn grow_and_shake(objects: usize, threads: usize, restores: bool) -> u64 {
    let (mut rng, mut ids) = (Rng::new(objects as u64), Vec::new());
    let folder = tempfile::tempdir().unwrap();
    let (builder, file) = (|| engine("[systems.geometry]").threads(threads), folder.path().join("forest.save"));
    let mut engine = builder().build().unwrap();
    for round in 0..40 {
        let shake = |host: &mut Task<purlin::Host>| {
            // From one object to all of them, since few and many are placed in different ways.
            for _ in 0..[1, 3, objects / 10, objects][round % 4].min(ids.len()) {
                change(host, &ids, rng.below(ids.len()), &mut rng);
            }
            while ids.len() < objects {
                let placed = ObjectDef::new().set("geometry.position", [1, 0, 0]);
                ids.push(host.create(match some_parent(&ids, &mut rng) {
                    Some(parent) => placed.set("geometry.parent", parent),
                    None => placed,
                }));
            }
        };
        engine.host(shake).unwrap();
        run(&mut engine, 1);
        for &id in &ids {
            let (position, orientation, _) = expected(&engine, id);
            assert!(engine.get::<Position>(id).unwrap().0.distance(position) < 1e-3, "{objects} in round {round}");
            assert!(engine.get::<Orientation>(id).unwrap().0.dot(orientation).abs() > 0.9999);
        }
        if round % 7 == 0 {
            let doomed = ids[rng.below(ids.len())];
            engine.host(|host| host.remove(doomed)).unwrap();
            run(&mut engine, 30);
            ids.retain(|&id| engine.get::<Position>(id).is_some());
            assert!(!ids.contains(&doomed));
        }
        if restores && round % 9 == 0 {
            engine.request(Request::Save(file.clone())).unwrap();
            engine = builder().load(&file).build().unwrap();
        }
    }
    assert!(engine.warnings().is_empty(), "{:?}", engine.warnings());
    engine.state_hash()
}

#[test]
fn every_child_is_where_its_ancestors_put_it_on_any_threads_and_across_saves() {
    for objects in [5, 90, 2500] {
        assert_eq!(grow_and_shake(objects, 1, false), grow_and_shake(objects, 4, true), "{objects} objects");
    }
}

/// Gives `child` a new parent that has no place of its own.
struct Adopter;

impl System for Adopter {
    const NAME: &str = "adopter";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Parent>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        if task.clock() == 1 {
            let parent = task.create(ObjectDef::new());
            task.post(ObjectId::named("child"), Parent(parent));
        }
        Ok(())
    }
}

#[test]
fn a_parent_that_is_made_in_the_same_clock_and_has_no_place_stands_at_the_origin() {
    let scene = "systems.adopter = {}\nobjects = [{ name = 'child', geometry = {} }]";
    let mut engine = engine_for(purlin_standard::registry().system::<Adopter>(), scene).build().unwrap();
    run(&mut engine, 4);
    engine.host(|host| host.post(ObjectId::named("child"), LocalPosition(DVec3::X))).unwrap();
    run(&mut engine, 1);
    assert_eq!(position(&engine, "child"), DVec3::X);
}

#[test]
fn a_parents_teleport_counts_after_a_save_at_any_clock_of_its_flight() {
    let objects = "objects = [{ name = 'cart', geometry = {} }, { name = 'load', geometry.parent = 'cart' }]";
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("cart.save");
    for (every, cut) in (1..4).flat_map(|every| (0..6).map(move |cut| (every, cut))) {
        let mut engine = engine(&format!("systems.geometry.every = {every}\n{objects}")).build().unwrap();
        engine.host(|host| host.send(ObjectId::named("cart"), Teleport::to(DVec3::Y))).unwrap();
        run(&mut engine, cut);
        engine.request(Request::Save(file.clone())).unwrap();
        engine.request(Request::Load(file.clone())).unwrap();
        run(&mut engine, 8);
        engine.host(|host| host.post(ObjectId::named("load"), LocalPosition(DVec3::X))).unwrap();
        run(&mut engine, 8);
        assert_eq!(position(&engine, "load"), DVec3::X + DVec3::Y, "every {every}, cut at {cut}");
    }
}

#[test]
fn a_child_of_a_stretched_or_mirrored_parent_has_the_product_of_the_matrices_or_else_one_warning() {
    use purlin_interfaces::glam::Affine3A;
    let matrix = |engine: &Engine, name: &str| {
        let (scale, turn) = (
            engine.get::<Scale>(ObjectId::named(name)).unwrap().0,
            engine.get::<Orientation>(ObjectId::named(name)).unwrap().0,
        );
        Affine3A::from_scale_rotation_translation(scale, turn, position(engine, name).as_vec3())
    };
    let local = "position = [1, 2, 3], scale = [1, -2, 0.5]";
    let mut sheared = 0;
    for scale in [[3, 1, 1], [1, 2, 3], [-1, 1, 1], [-1, -1, 1], [-2, -2, -2], [2, -2, 5], [0, 1, 1]] {
        for turn in [[0, 0, 0], [0, 0, 90], [90, 180, 0], [-90, 90, 0], [0, 0, 30], [40, 0, 0], [10, 20, 30]] {
            let scene = format!(
                "[[objects]]\nname = 'parent'\ngeometry = {{ scale = {scale:?}, rotation = [5, 50, 0] }}\n\
                 [[objects]]\nname = 'loose'\ngeometry = {{ {local}, rotation = {turn:?} }}\n\
                 [[objects]]\nname = 'child'\ncount = 2\ngeometry = {{ parent = 'parent', {local}, rotation = {turn:?} }}\n\
                 [[objects]]\ngeometry.parent = 'child-1'"
            );
            let mut trial = purlin::Trial::of(engine(&scene));
            trial.post("parent", Position(DVec3::X)).run(2).post("parent", Position(DVec3::Y)).run(2);
            let product = matrix(&trial, "parent") * matrix(&trial, "loose");
            let [x, y, z] = [0, 1, 2].map(|axis| product.matrix3.col(axis));
            if [x.dot(y), y.dot(z), z.dot(x)].iter().any(|dot| dot.abs() > 1e-3) {
                assert_eq!(trial.warnings().len(), 1, "{scale:?} {turn:?}");
                assert_says(trial.warnings().concat(), &["object `parent`", "shear", "test.toml:3"]);
                sheared += 1;
            } else {
                let is_exact = |child| matrix(&trial, child).abs_diff_eq(product, 1e-4);
                assert!(
                    is_exact("child-0") && is_exact("child-1") && trial.warnings().is_empty(),
                    "{scale:?} {turn:?}"
                );
            }
        }
    }
    assert_eq!(sheared, 9);
}
