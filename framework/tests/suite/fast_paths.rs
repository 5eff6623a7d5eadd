//! Each fast way of doing a thing, against the plain way.

use std::collections::BTreeMap;

use purlin::{Host, Rng};

use crate::rig::*;

const SIZES: [u64; 7] = [1, 63, 64, 65, 200, 700, 9000];

fn numbers(engine: &mut Engine) -> BTreeMap<u64, f64> {
    let read = |host: &mut Task<Host>| {
        host.iter::<(&Label, &Number)>().map(|(_, (label, number))| (label.0, number.0)).collect()
    };
    engine.host(read).unwrap()
}

/// What `a` does to an object's number before `b` reads it through an edge.
fn overlaid(label: u64, pattern: u64) -> Option<Option<f64>> {
    match (pattern, label % 7) {
        (1, _) | (2, 0) => Some(Some(0.5)),
        (2, 1) => Some(None),
        _ => None,
    }
}

/// Some results are refused.
fn raised(number: f64, label: u64) -> f64 {
    if label % 101 == 5 { f64::NAN } else { number + label as f64 }
}

#[test]
fn every_kind_of_loop_posts_the_same_on_full_pages_with_holes_and_under_an_overlay() {
    for (size, hole, pattern) in SIZES.into_iter().flat_map(|size| (0..6).map(move |at| (size, at / 3 * 37, at % 3))) {
        let has_number = move |label: u64| hole == 0 || !label.is_multiple_of(hole);
        let before = |label| overlaid(label, pattern).unwrap_or(has_number(label).then_some(1.0));
        let expected: BTreeMap<u64, f64> = (0..size)
            .filter_map(|label| Some((label, before(label)?)))
            .map(|(label, old)| (label, Some(raised(old, label)).filter(|new| new.is_finite()).unwrap_or(old)))
            .collect();
        for (way, threads) in (0..5).flat_map(|way| [(way, 1), (way, 3)]) {
            let rig = Rig::new().script::<0>(
                |setup| setup.posts::<Number>().posts::<Label>(),
                move |task, _| {
                    let labels = (0..size).filter(|_| task.clock() == 0);
                    let first = labels.map(|label| (Label(label), has_number(label).then_some(Number(1.0))));
                    task.create_many(ObjectDef::new(), first.collect::<Vec<_>>());
                    task.all::<&Label>().for_each(|label, item| match overlaid(label.0, pattern) {
                        Some(Some(number)) => item.post(item.id(), Number(number)),
                        Some(None) => item.clear::<Number>(item.id()),
                        None => {}
                    });
                },
            );
            let rig = rig.script::<1>(
                |setup| setup.posts::<Number>().reads::<Label>().after("a").priority(1),
                move |task, _| {
                    let new = |(number, label): (&Number, &Label)| Number(raised(number.0, label.0));
                    let all = task.all::<(&Number, &Label)>();
                    match way {
                        0 => all.par_update(new),
                        1 => all.for_each(|old, item| item.post(item.id(), new(old))),
                        2 => all.par_for_each(|old, item| item.post(item.id(), new(old))),
                        3 => all.par_update_slices(|numbers: &mut [Number], (old, labels)| {
                            assert_eq!(numbers, old);
                            numbers.iter_mut().zip(labels).for_each(|(number, label)| *number = new((number, label)));
                        }),
                        _ => {
                            drop(all);
                            for (id, label) in task.iter::<&Label>() {
                                if let Some(number) = task.get(id) {
                                    task.post(id, new((number, label)));
                                }
                            }
                        }
                    }
                },
            );
            let mut engine = rig.builder().threads(threads).build().unwrap();
            run(&mut engine, 2);
            assert_eq!(numbers(&mut engine), expected, "{size} objects, hole {hole}, overlay {pattern}, way {way}");
            // The 21st of a kind says that the rest are left out.
            let refusals = engine.warnings().iter().filter(|warning| warning.contains("not finite")).count();
            assert_eq!(refusals, expected.keys().filter(|&label| label % 101 == 5).count().min(21), "way {way}");
        }
    }
}

#[test]
fn the_last_post_counts_whether_it_is_by_id_or_from_a_loop() {
    for (size, seed) in SIZES.into_iter().flat_map(|size| (0..6).map(move |seed| (size, seed))) {
        let (log, posted) = Log::pair();
        let rig = Rig::new().script::<0>(
            |setup| setup.posts::<Number>().posts::<Label>(),
            move |task, _| {
                if task.clock() == 0 {
                    return task.create_many(ObjectDef::new(), (0..size).map(|label| (Label(label), Number(-1.0))));
                }
                let ids: Vec<_> = task.iter::<&Label>().map(|(id, label)| (id, label.0)).collect();
                let mut rng = Rng::new(seed);
                for step in (0..6).map(f64::from) {
                    let (stride, other) = (1 + rng.below(3) as u64, ids[rng.below(ids.len())]);
                    let is_due = |label: &Label| label.0.is_multiple_of(stride);
                    match rng.below(3) {
                        0 => {
                            task.all::<&Label>().par_update(|label| is_due(label).then_some(Number(step)));
                            log.extend((0..size).step_by(stride as usize).map(|label| (label, Some(step))));
                        }
                        1 => task.all::<&Label>().for_each(|label, item| {
                            let (id, label) = if is_due(label) { (item.id(), label.0) } else { other };
                            item.post(id, Number(step + label as f64));
                            log.push((label, Some(step + label as f64)));
                        }),
                        _ => (0..rng.below(400)).for_each(|count| {
                            let ((id, label), number) = (ids[rng.below(ids.len())], step + count as f64);
                            let clears = rng.chance(0.2);
                            if clears {
                                task.clear::<Number>(id)
                            } else {
                                task.post(id, Number(number))
                            }
                            log.push((label, (!clears).then_some(number)));
                        }),
                    }
                }
            },
        );
        let mut engine = rig.build();
        run(&mut engine, 2);
        let last: BTreeMap<_, _> = (0..size).map(|label| (label, Some(-1.0))).chain(posted.take()).collect();
        let expected = last.into_iter().filter_map(|(label, number)| Some((label, number?))).collect();
        assert_eq!(numbers(&mut engine), expected, "{size} objects, seed {seed}");
    }
}

#[test]
fn typed_overrides_replace_a_prefabs_values_and_later_posts_replace_them() {
    let orc = ObjectDef::new().value(Number(1.0)).value(Label(0)).set("a.label", 7);
    let rig = Rig::on(Scene::new().prefab("orc", orc)).script::<0>(
        |setup| setup.posts::<Number>().posts::<Label>(),
        |task, memory| match task.clock() {
            0 => {
                task.create_from("orc", Label(1));
                let second = task.create_from("orc", (Label(2), Number(2.0)));
                task.create_from("orc", (Label(3), Number(f64::NAN)));
                let fourth = task.create_from("orc", (Label(4), Some(Number(4.0))));
                task.clear::<Number>(fourth);
                task.post(second, Number(2.5));
                let fifth = task.create_from("orc", (Label(5), Number(5.0)));
                task.clear::<Number>(fifth);
                task.post(fifth, Number(5.5));
            }
            1 => assert_eq!(memory.notices, [Notice::Added(7); 5]),
            _ => _ = task.create_from("ork", Label(6)),
        },
    );
    let mut engine = rig.build();
    run(&mut engine, 2);
    assert_eq!(numbers(&mut engine), [(1, 1.0), (2, 2.5), (3, 1.0), (5, 5.5)].into());
    assert_says(engine.step().unwrap_err(), &["unknown prefab `ork`", "did you mean `orc`"]);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Gear {
    place: [f32; 3],
    weights: Vec<f64>,
    size: f32,
    word: String,
    inner: BTreeMap<String, i32>,
    friend: Option<ObjectId>,
}

impl Value for Gear {
    const NAME: &str = "gear";
}

/// Shows the settings that it got for an object, both at its creation and when it is added.
struct Smith(Vec<Gear>);

impl System for Smith {
    const NAME: &str = "smith";
    type Object = Gear;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Gear>();
        Ok(Self(Vec::new()))
    }

    fn first_values(gear: &Gear, values: &mut FirstValues) -> Result<()> {
        values.set(gear.clone());
        Ok(())
    }

    fn added(&mut self, id: ObjectId, gear: &mut Gear, task: &mut Task<Self>) -> Result<()> {
        assert_eq!(task.get(id), Some(&*gear));
        self.0.push(gear.clone());
        Ok(())
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

fn random_definition(rng: &mut Rng, is_faulty: bool) -> ObjectDef {
    let definition = if rng.chance(0.7) { ObjectDef::from_prefab("kit") } else { ObjectDef::new().with("smith") };
    let definition = (0..rng.below(4)).fold(definition, |definition, _| {
        let (number, count) = (rng.range(-9.0..9.0), rng.below(20));
        match rng.below(9) {
            0 => definition.set("smith.place", [number, 1.0, -number]),
            1 => definition.set("smith.place", (count, 2.5, -3)),
            2 => definition.set("smith.weights", vec![f64::from(number); count]),
            3 => definition.set("smith.size", number),
            4 => definition.set("smith.size", count),
            5 => definition.set("smith.word", "é".repeat(count * 10)),
            6 => definition.set("smith.inner", BTreeMap::from([("b", count)])),
            7 => definition.set("smith.friend", SCENE),
            _ => definition.value(Number(number.into())),
        }
    });
    match rng.below(4) {
        _ if !is_faulty => definition,
        0 => definition.set("smith.place", [1.0, f32::INFINITY, 0.0]),
        1 => definition.set("smith.place", [1.0, 2.0]),
        2 => definition.set("smith.size", 1e300),
        _ => definition.set("smith.sise", 1.0),
    }
}

#[test]
fn a_definition_built_by_calls_gives_what_the_same_tree_gives_and_the_same_errors() {
    let kit = ObjectDef::new().set("smith.size", 2.0).set("smith.inner.a", 1).set("smith.place", [0.0, 0.0, 1.0]);
    for seed in 0..40 {
        let outcomes = [false, true].map(|as_tree| {
            let rig = Rig::on(Scene::new().prefab("kit", kit.clone())).script::<0>(
                |setup| setup,
                move |task, _| {
                    let mut rng = Rng::new(seed * 4 + task.clock());
                    for count in 0..60 {
                        let calls = random_definition(&mut rng, task.clock() == 2 && count == 59);
                        let tree = || rmp_serde::from_slice(&rmp_serde::to_vec(&calls).unwrap()).unwrap();
                        task.create(if as_tree { tree() } else { calls.clone() });
                    }
                },
            );
            let mut engine = Rig { registry: rig.registry.system::<Smith>(), ..rig }.build();
            run(&mut engine, 2);
            let (added, hash) = (engine.system::<Smith>().unwrap().0.clone(), engine.state_hash());
            assert_eq!(added.len(), 60);
            (added, hash, engine.step().unwrap_err().to_string())
        });
        assert_eq!(outcomes[0], outcomes[1], "seed {seed}");
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Nth<const N: usize>(usize);

impl<const N: usize> Value for Nth<N> {
    const NAME: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ".split_at(N).1;
}

/// There are more types here than places in a task's table of columns.
#[test]
fn types_whose_shortcuts_collide_keep_their_own_values() {
    macro_rules! check {
        ($($n:literal)*) => {
            let rig = Rig::new().script::<0>(
                |setup| setup$(.posts::<Nth<$n>>())*,
                |task, _| {
                    let clock = task.clock() as usize;
                    $(assert_eq!(task.get::<Nth<$n>>(SCENE).map(|value| value.0), clock.checked_sub(1).map(|last| last + $n));)*
                    $(task.post(SCENE, Nth::<$n>(clock + $n));)*
                    if clock == 2 {
                        task.get::<Number>(ObjectId::named("nobody"));
                    }
                },
            );
            let mut engine = rig.build();
            run(&mut engine, 2);
            assert_says(engine.step().unwrap_err(), &["has not declared that it reads `number`"]);
        };
    }
    check!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33);
}

#[derive(Clone, Serialize, Deserialize)]
struct Fuse(bool);

impl Value for Fuse {
    const NAME: &str = "fuse";
}

impl Drop for Fuse {
    fn drop(&mut self) {
        if self.0 {
            std::panic::resume_unwind(Box::new(()));
        }
    }
}

#[test]
fn a_value_whose_drop_panics_at_the_end_of_a_loop_leaves_nothing_to_the_next() {
    let rig = Rig::on(Scene::new().object(ObjectDef::new().value(Label(0)).count(300)));
    let mut engine = Rig { registry: rig.registry.value::<Fuse>().value::<Gear>(), ..rig }.build();
    let fail = |host: &mut Task<Host>| {
        let mut is_first = true;
        host.all::<&Label>().for_each(|_, item| {
            item.post(item.id(), Fuse(std::mem::take(&mut is_first)));
            item.clear::<Fuse>(item.id());
            item.post(item.id(), Gear::default());
        });
    };
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| engine.host(fail))).is_err());
    engine.host(|host| host.all::<&Label>().par_update(|_| None::<Gear>)).unwrap();
    run(&mut engine, 1);
    assert_eq!(engine.host(|host| host.iter::<&Gear>().count()).unwrap(), 0);
}
