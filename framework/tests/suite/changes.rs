//! Values, events, objects, links, edges and services within lock-step.

use std::sync::Arc;

use purlin::{Lifecycle, SystemStatus};

use crate::rig::*;

fn things(count: u32) -> Scene {
    Scene::new().object(ObjectDef::new().with("a").value(Number(0.0)).count(count))
}

fn x() -> Scene {
    Scene::new().object(ObjectDef::named("x").value(Number(0.0)))
}

#[test]
fn two_systems_that_post_the_same_type_run_at_the_same_moment() {
    fn meet<const N: usize>(inside: Signal) -> impl Fn(&mut Task<Script<N>>, &mut Memory) {
        move |task, _| {
            task.post(SCENE, Number(N as f64));
            inside.raise();
            inside.wait_for(2 * (task.clock() + 1));
        }
    }
    let (one, other) = Signal::pair();
    let mut engine = Rig::new()
        .script::<0>(|setup| setup.posts::<Number>(), meet(one))
        .script::<1>(|setup| setup.posts::<Number>(), meet(other))
        .build();
    run(&mut engine, 5);
    assert_eq!(number(&engine, SCENE), Some(1.0));
    assert_eq!(engine.warnings().len(), 1);
    assert_says(&engine.warnings()[0], &["`a` and `b` both post `number` on the scene"]);
}

#[test]
fn priority_wins_and_the_loser_observes_the_winner_but_nobody_hears_an_echo() {
    let (heard, log) = Log::pair();
    fn post<const N: usize>(log: Log<(usize, f64)>) -> impl Fn(&mut Task<Script<N>>, &mut Memory) {
        move |task, _| {
            log.extend(task.changed::<Number>().map(|(_, number)| (N, number.0)));
            task.post(SCENE, Number(-1.0));
            task.post(SCENE, Number(10.0 + N as f64));
        }
    }
    let rig =
        Rig::new().script::<0>(|setup| setup.posts::<Number>().observes::<Number>().priority(1), post(log.clone()));
    let mut engine = rig.script::<1>(|setup| setup.posts::<Number>().observes::<Number>(), post(log)).build();
    run(&mut engine, 3);
    assert_eq!((number(&engine, SCENE), heard.take(), engine.warnings()), (Some(10.0), vec![(1, 10.0); 2], vec![]));
}

#[test]
fn objects_created_in_a_parallel_loop_have_the_same_ids_values_and_order_on_any_threads() {
    for parents in [40, 3000] {
        let rig = Rig::on(things(parents).prefab("child", ObjectDef::new().value(Label(7)))).script::<0>(
            |setup| setup.posts::<Number>().sends::<Ping>(),
            |task, _| {
                task.each::<&Number>().par_for_each(|_, number, item| {
                    for _ in 0..2 {
                        let (child, luck) = (item.create(ObjectDef::from_prefab("child")), item.rng().bits());
                        item.post(child, Number(luck as f64));
                        item.send(child, Ping(luck));
                    }
                    item.post(item.id(), Number(number.0 + 1.0));
                });
            },
        );
        let outcome = |threads, seed| {
            let mut engine = rig.builder().threads(threads).seed(seed).receives::<Ping>().build().unwrap();
            run(&mut engine, 3);
            let pings = engine.take_events::<Ping>().unwrap();
            assert_eq!((engine.object_count(), pings.len()), (7 * parents as usize, 6 * parents as usize));
            assert!(
                pings
                    .iter()
                    .all(|&(id, ping)| number(&engine, id) == Some(ping.0 as f64) && engine.get(id) == Some(&Label(7)))
            );
            (pings, engine.state_hash())
        };
        let first = outcome(1, 1);
        assert!(first == outcome(2, 1) && first == outcome(8, 1));
        assert_ne!(first.1, outcome(2, 2).1);
    }
}

#[test]
fn removal_wins_and_an_old_id_never_reaches_the_object_that_takes_its_slot() {
    let rig = Rig::on(x()).script::<0>(
        |setup| setup,
        |task, _| match task.clock() {
            0 => task.remove(task.find("x").unwrap()),
            1 => _ = task.create(ObjectDef::named("y")),
            _ => {}
        },
    );
    let old = rig.build().find("x").unwrap();
    let mut engine =
        rig.script::<1>(|setup| setup.posts::<Number>(), move |task, _| task.post(old, Number(5.0))).build();
    run(&mut engine, 4);
    let new = engine.find("y").unwrap();
    assert!(new != old && engine.find("x").is_none());
    assert_eq!((number(&engine, old), number(&engine, new), engine.object_count()), (None, None, 1));
}

#[test]
fn a_bad_value_is_refused_by_name_and_the_others_go_on() {
    for others in [3, 1000] {
        let scene = things(others).object(ObjectDef::named("odd").set("a.label", 1).value(Number(0.0)));
        let update = |task: &mut Task<Script<0>>, _: &mut Memory| {
            task.par_update(|thing, number: &Number| Number(number.0 + 1.0 / (1.0 - thing.label as f64)))
        };
        let mut engine = Rig::on(scene).script(|setup| setup.posts::<Number>(), update).build();
        run(&mut engine, 2);
        assert_says(engine.warnings().concat(), &["system `a`", "`number`", "object `odd`", "not finite"]);
        assert_eq!(number(&engine, engine.find("odd").unwrap()), Some(0.0));
        assert_eq!(
            engine.host(|host| host.iter::<&Number>().map(|(_, number)| number.0).sum::<f64>()).unwrap(),
            2.0 * f64::from(others)
        );
    }
}

#[test]
fn loops_filter_by_optional_with_without_and_changed() {
    let thing = |label: u64| ObjectDef::named(&label.to_string()).set("a.label", label);
    let scene = Scene::new()
        .object(thing(0))
        .object(thing(1).value(Number(1.0)))
        .object(thing(2).value(Number(2.0)).value(Label(2)));
    let (seen, log) = Log::pair();
    let mut engine = Rig::on(scene.object(ObjectDef::new().value(Number(9.0))))
        .script::<0>(
            |setup| setup.observes::<Number>().reads::<Label>(),
            move |task, _| {
                let mut line = String::new();
                task.each::<Option<&Number>>().for_each(|thing, number, _| {
                    line += &format!("{}{} ", thing.label, if number.is_some() { "+" } else { "-" })
                });
                task.each::<()>().with::<Label>().for_each(|thing, (), _| line += &format!("with{} ", thing.label));
                task.each::<&Number>()
                    .without::<Label>()
                    .for_each(|thing, _, _| line += &format!("without{} ", thing.label));
                task.each::<()>()
                    .changed::<Number>()
                    .for_each(|thing, (), _| line += &format!("changed{} ", thing.label));
                task.all::<&Number>().for_each(|number, _| line += &format!("all{} ", number.0));
                log.push(format!("{line}cleared{}", task.cleared::<Number>().count()));
            },
        )
        .build();
    run(&mut engine, 2);
    engine.host(|host| host.clear::<Number>(host.find("1").unwrap())).unwrap();
    run(&mut engine, 1);
    let expected = [
        "0- 1+ 2+ with2 without1 changed1 changed2 all1 all2 all9 cleared0",
        "0- 1+ 2+ with2 without1 all1 all2 all9 cleared0",
        "0- 1- 2+ with2 changed1 all2 all9 cleared1",
    ];
    assert_eq!(seen.take(), expected);
}

#[test]
fn staggered_objects_take_turns_in_equal_shares() {
    let (counts, log) = Log::pair();
    let think = move |task: &mut Task<Script<0>>, _: &mut Memory| {
        let mut count = 0;
        task.each::<&Number>().staggered(6).for_each(|_, number, item| {
            count += 1;
            item.post(item.id(), Number(number.0 + 1.0));
        });
        log.push(count);
    };
    let mut engine = Rig::on(things(6000)).script(|setup| setup.posts::<Number>(), think).build();
    run(&mut engine, 12);
    assert_eq!(counts.take(), [1000; 12]);
    assert!(engine.host(|host| host.iter::<&Number>().all(|(_, number)| number.0 == 2.0)).unwrap());
}

#[test]
fn a_loop_among_some_objects_collects_just_those_in_its_own_order_on_any_threads() {
    for (count, step, threads) in [(0, 1, 2), (1, 1, 1), (64, 1, 2), (300, 7, 8), (20_000, 1, 2), (20_000, 129, 8)] {
        let (seen, log) = Log::pair();
        let gather = move |task: &mut Task<Script<0>>, _: &mut Memory| {
            let all: Vec<(ObjectId, f64)> = task.iter::<&Number>().map(|(id, number)| (id, number.0)).collect();
            let listed = || all.iter().step_by(step).map(|(id, _)| *id);
            let strangers = [SCENE, ObjectId::named("nobody")];
            let (mut own, mut any, mut whole) = (vec![-1.0; 5], Vec::new(), Vec::new());
            // Backwards, some twice, and in two calls.
            let chosen = task.each::<&Number>().among(listed().rev().chain(strangers)).among(listed().take(3));
            chosen.par_collect(&mut own, |_, number| number.0);
            task.all::<&Number>().among(listed()).par_collect(&mut any, |number| number.0);
            task.all::<&Number>().par_collect(&mut whole, |number| number.0);
            log.push((own, any, whole));
        };
        // Every third is no object of this system's.
        let object =
            |at: u32| if at % 3 == 2 { ObjectDef::new() } else { ObjectDef::new().with("a") }.value(Number(at.into()));
        let rig = Rig::on((0..count).map(object).fold(Scene::new(), Scene::object));
        run(&mut rig.script(|setup| setup.reads::<Number>(), gather).builder().threads(threads).build().unwrap(), 2);
        let listed = || (0..count).step_by(step);
        let own = listed().filter(|at| at % 3 != 2).map(f64::from).collect();
        let expected = (own, listed().map(f64::from).collect(), (0..count).map(f64::from).collect());
        assert!(seen.take() == vec![expected; 2], "every {step} of {count}");
    }
}

#[test]
fn extensions_and_links_come_and_go() {
    let (seen, log) = Log::pair();
    let rig = Rig::on(x().object(ObjectDef::named("fan").set("a.friend", "x"))).script::<0>(
        |setup| setup.observes::<Number>(),
        move |task, memory| log.push((memory.notices.clone(), task.changed::<Number>().count())),
    );
    let mut engine = rig.script::<1>(|setup| setup, |_, _| {}).builder().receives::<Lifecycle>().build().unwrap();
    let (x, fan) = (engine.find("x").unwrap(), engine.find("fan").unwrap());
    let mut step = |host: &dyn Fn(&mut Task<purlin::Host>)| {
        engine.host(host).unwrap();
        engine.step().unwrap();
        seen.take().remove(0)
    };
    assert_eq!(step(&|_| {}), (vec![Notice::Added(0)], 1));
    assert_eq!(step(&|host| host.post(x, Number(1.0))), (vec![], 1));
    assert_eq!(step(&|host| host.unextend(fan, "a")), (vec![Notice::Removed(0)], 0));
    assert_eq!(step(&|host| host.post(x, Number(2.0))), (vec![], 0));
    assert_eq!(
        step(&|host| host.extend(fan, ObjectDef::new().set("a.label", 3).set("a.friend", x))),
        (vec![Notice::Added(3)], 1)
    );
    assert_eq!(step(&|host| host.remove(x)), (vec![Notice::Lost(x)], 0));
    assert_eq!(
        engine.take_events().unwrap(),
        [(x, Lifecycle::Created), (fan, Lifecycle::Created), (x, Lifecycle::Removed)]
    );
}

#[test]
fn a_link_to_an_extension_hears_only_that_system_and_ends_with_it() {
    let (seen, log) = Log::pair();
    let mut engine = Rig::on(Scene::new().object(ObjectDef::named("x").with("b")))
        .script::<0>(
            |setup| setup.receives::<Ping>(),
            move |task, memory| {
                if task.clock() == 0 {
                    task.link_to_extension(SCENE, task.find("x").unwrap(), "b");
                }
                log.push((task.events::<Ping>().map(|(_, ping)| ping.0).collect::<Vec<_>>(), memory.notices.len()));
            },
        )
        .script::<1>(|setup| setup.sends::<Ping>(), |task, _| task.send(task.find("x").unwrap(), Ping(1)))
        .script::<2>(
            |setup| setup.sends::<Ping>(),
            |task, _| {
                let x = task.find("x").unwrap();
                if task.clock() == 2 { task.unextend(x, "b") } else { task.send(x, Ping(2)) }
            },
        )
        .build();
    run(&mut engine, 5);
    assert_eq!(seen.take(), [(vec![], 0), (vec![1], 0), (vec![1], 0), (vec![], 1), (vec![], 0)]);
}

#[test]
fn an_event_seen_through_an_edge_is_not_repeated_when_its_link_is_renewed() {
    let (seen, log) = Log::pair();
    let renew = move |task: &mut Task<Script<1>>, _: &mut Memory| {
        log.extend(task.events::<Ping>().map(|(_, ping)| ping.0));
        task.unlink(SCENE, task.find("x").unwrap());
        task.link(SCENE, task.find("x").unwrap());
    };
    let rig = Rig::on(x())
        .script::<0>(|setup| setup.sends::<Ping>(), |task, _| task.send(task.find("x").unwrap(), Ping(task.clock())));
    run(&mut rig.script(|setup| setup.receives::<Ping>().after("a"), renew).build(), 4);
    assert_eq!(seen.take(), [0, 1, 2, 3]);
}

#[test]
fn a_chain_of_edges_costs_no_clock_and_a_cycle_is_spelled_out() {
    let rig = Rig::new()
        .script::<2>(|setup| setup.sends::<Ping>(), |task, _| task.send(SCENE, Ping(task.clock() + 1)))
        .script::<1>(
            |setup| setup.receives::<Ping>().after_senders::<Ping>().posts::<Label>(),
            |task, _| task.post(SCENE, Label(task.events::<Ping>().map(|(_, ping)| ping.0).sum())),
        )
        .script::<0>(
            |setup| setup.reads::<Label>().posts::<Number>().after("b").after("nobody"),
            |task, _| task.post(SCENE, Number(task.get::<Label>(SCENE).map_or(0.0, |label| label.0 as f64))),
        );
    let after_three = |builder: purlin::EngineBuilder| {
        let mut engine = builder.build().unwrap();
        run(&mut engine, 3);
        number(&engine, SCENE)
    };
    assert_eq!(after_three(rig.builder()), Some(3.0));
    // An edge by type yields to a named one, and the event then takes a clock.
    assert_eq!(after_three(rig.builder().set("c.after", "a")), Some(2.0));
    assert_says(
        rig.builder().set("c.after", "a").set("c.before", "b").build().unwrap_err(),
        &["`a` → `c` → `b` → `a`"],
    );
}

#[test]
fn an_undeclared_type_is_an_error_that_names_system_and_type() {
    let rig = Rig::on(x()).script::<0>(|setup| setup.reads::<Number>(), |task, _| task.post(SCENE, Number(1.0)));
    for mode in MODES {
        let mut engine = rig.builder().mode(mode).set("a.every", "3").build().unwrap();
        run(&mut engine, 2);
        assert_says(
            engine.step().unwrap_err(),
            &["system `a` at clock 0", "posts `number`", "setup.posts::<Number>()"],
        );
        assert!(!engine.is_running() && engine.step().is_err());
    }
}

#[test]
fn a_system_that_is_not_essential_is_switched_off_and_its_posts_are_dropped() {
    let fail = |task: &mut Task<Script<OPTIONAL>>, _: &mut Memory| {
        task.post(SCENE, Number(task.clock() as f64));
        assert!(task.clock() < 2, "worn out");
    };
    let mut engine = Rig::new().script(|setup| setup.posts::<Number>(), fail).build();
    run(&mut engine, 5);
    assert_eq!(number(&engine, SCENE), Some(1.0));
    assert_says(engine.warnings().concat(), &["system `optional` at clock 2", "worn out", "switched off"]);
    assert_eq!(engine.finish().unwrap().systems["optional"].status, SystemStatus::Failed);
}

struct Almanac(u64);

impl Service for Almanac {
    const NAME: &str = "almanac";
    const PROVIDER: Option<&str> = Some("b");
}

#[test]
fn a_service_loads_its_provider_and_a_caller_keeps_the_snapshot_from_its_issue() {
    let (seen, log) = Log::pair();
    let publish = |task: &mut Task<Script<1>>, _: &mut Memory| {
        assert!(task.is_needed::<Almanac>());
        task.publish(Arc::new(Almanac(task.clock())));
    };
    let rig = Rig { scene: Scene::new(), ..Rig::new().script(|setup| setup.offers::<Almanac>(), publish) };
    let rig = rig.script::<0>(
        |setup| setup.needs::<Almanac>().every(4),
        move |task, _| log.push(task.service::<Almanac>().map(|almanac| almanac.0)),
    );
    for mode in MODES {
        run(&mut rig.builder().mode(mode).build().unwrap(), 12);
        assert_eq!(seen.take(), [None, Some(3), Some(7)]);
    }
    assert_says(
        rig.builder().without("b").build().unwrap_err(),
        &["system `a`", "nothing offers the service `almanac`"],
    );
}

#[test]
fn a_clock_system_cannot_need_a_frame_systems_service() {
    let rig = Rig::new()
        .script::<INPUT>(|setup| setup.offers::<Almanac>(), |_, _| {})
        .script::<0>(|setup| setup.needs::<Almanac>(), |_, _| {});
    assert_says(rig.builder().build().unwrap_err(), &["clock system `a` needs `almanac` from frame system `input`"]);
}

#[test]
fn one_system_edits_anothers_settings_and_the_scenes_variables() {
    let (seen, log) = Log::pair();
    let mut engine = Rig::on(Scene::new().set("level", 1))
        .script::<0>(
            |setup| setup,
            |task, _| match task.clock() {
                0 => task.set("b.volume", 4),
                1 => task.set("level", 2),
                2 => task.set("b.volme", 9),
                _ => task.set("b.every", 2),
            },
        )
        .script::<1>(
            |setup| setup,
            move |task, memory| log.push((task.clock(), memory.volume, task.variable::<u32>("level").unwrap())),
        )
        .build();
    run(&mut engine, 8);
    assert_eq!(seen.take(), [(0, 0, 1), (1, 4, 1), (2, 4, 2), (3, 4, 2), (4, 4, 2), (6, 4, 2)]);
    assert_says(engine.warnings().concat(), &["system `b` refuses an edit of `volme`", "did you mean `volume`"]);
}

#[test]
fn a_frame_system_blends_between_the_last_two_clocks_and_a_last_frame_shows_the_last() {
    let (seen, log) = Log::pair();
    let mut engine = Rig::on(Scene::new().clock_hz(10))
        .script::<0>(|setup| setup.posts::<Number>(), |task, _| task.post(SCENE, Number(task.clock() as f64 + 1.0)))
        .script::<SCREEN>(
            |setup| setup.interpolates::<Number>(),
            move |task, _| log.extend(task.blended::<Number>(SCENE).map(|number| number.0)),
        )
        .build();
    (0..40).for_each(|_| engine.frame(Time::from_millis(25)).unwrap());
    assert_eq!(engine.finish().unwrap().clocks, 10);
    let seen = seen.take();
    let [steady @ .., last] = &seen[5..] else { panic!("{seen:?}") };
    assert!(steady.windows(2).all(|pair| (pair[1] - pair[0] - 0.25).abs() < 1e-6), "{seen:?}");
    assert_eq!(*last, 10.0);
}

#[test]
fn a_jump_of_real_time_is_dropped_and_reported() {
    let mut engine = Rig::on(Scene::new().clock_hz(100)).build();
    for millis in [10, 10, 3_600_000, 10] {
        engine.frame(Time::from_millis(millis)).unwrap();
    }
    let report = engine.finish().unwrap();
    assert_eq!((report.clocks, report.dropped_ms.round()), (4, 3_599_990.0));
}

#[test]
fn bundles_are_posted_whole_on_new_objects_and_in_loops_and_none_posts_nothing() {
    let hashes = [1, 4].map(|threads| {
        let rig = Rig::new().script::<0>(
            |setup| setup.posts::<Number>().posts::<Label>(),
            |task, _| {
                if task.clock() == 0 {
                    let first = (0..1000).map(|at| (Number(at as f64), (at % 2 == 0).then_some(Label(1))));
                    task.create_many(ObjectDef::new().with("a"), first);
                }
                task.each::<&Number>()
                    .par_update(|_, &Number(at)| (Number(at + 1000.0), (at < 100.0).then_some(Label(10))));
            },
        );
        let mut engine = rig.builder().threads(threads).build().unwrap();
        run(&mut engine, 2);
        let numbers = engine.host(|host| host.iter::<&Number>().map(|(_, number)| number.0).collect::<Vec<_>>());
        assert_eq!(numbers.unwrap(), (1000..2000).map(f64::from).collect::<Vec<_>>());
        let labels = engine.host(|host| host.iter::<&Label>().map(|(_, label)| label.0).sum::<u64>());
        assert_eq!(labels.unwrap(), 100 * 10 + 450);
        engine.report().state_hash
    });
    assert_eq!(hashes[0], hashes[1]);
}

#[test]
fn an_object_that_comes_back_under_its_key_has_its_id_and_the_values_that_were_kept() {
    let (id, mut engine) = (ObjectId::named("key"), Rig::new().build());
    engine.host(|host| host.create_as("key", ObjectDef::new().value(Number(3.0)))).unwrap();
    run(&mut engine, 1);
    let kept = engine.host(|host| (host.values_of(id), host.remove(id)).0).unwrap().unwrap();
    run(&mut engine, 1);
    assert_eq!(number(&engine, id), None);
    engine.host(|host| host.create_as("key", kept)).unwrap();
    run(&mut engine, 1);
    assert_eq!(number(&engine, id), Some(3.0));
}

#[test]
fn of_a_creation_and_an_extension_in_one_clock_the_later_gives_the_value() {
    fn act<S>(task: &mut Task<S>, number: f64, creates: bool) {
        let definition = ObjectDef::new().value(Number(number));
        if creates {
            task.create_as("boss", definition);
        } else {
            task.extend(ObjectId::named("boss"), definition.value(Label(3)));
        }
    }
    for a_creates in [false, true] {
        let rig = Rig::new().script::<0>(|setup| setup, move |task, _| act(task, 1.0, a_creates));
        let mut engine = rig.script::<1>(|setup| setup, move |task, _| act(task, 2.0, !a_creates)).build();
        run(&mut engine, 1);
        let boss = ObjectId::named("boss");
        assert_eq!((number(&engine, boss), engine.get(boss)), (Some(2.0), Some(&Label(3))), "{a_creates}");
    }
}
