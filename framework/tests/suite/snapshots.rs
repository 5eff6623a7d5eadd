//! A host's snapshots in memory.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use purlin::{ErrorKind, Memento, Rng, Trial};

use crate::rig::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Glow(u64);

impl Value for Glow {
    const NAME: &str = "glow";
    const VIEW: bool = true;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Words(Vec<String>);

impl Value for Words {
    const NAME: &str = "words";
}

#[test]
fn any_snapshot_can_be_restored_at_any_time_whatever_the_size_and_the_share_that_changes() {
    for (objects, share) in [(3, 1.0), (64, 1.0), (200, 0.3), (5000, 1.0), (9000, 0.01)] {
        let scene =
            (0..objects).fold(Scene::new(), |scene, at| scene.object(ObjectDef::new().value(Number(at.into()))));
        let rig = Rig::on(scene).script::<0>(
            |setup| setup.posts::<Number>().posts::<Words>(),
            move |task, memory| {
                memory.sum += task.rng().below(9) as u64;
                let sum = memory.sum;
                task.all::<&Number>().par_for_each(|number, item| match item.rng().below(40) {
                    _ if !item.rng().chance(share) => {}
                    0 => item.remove(item.id()),
                    1 => {
                        let name = format!("n{}", item.rng().below(9));
                        item.create(ObjectDef::new().name(&name).value(*number));
                    }
                    2..5 => item.post(item.id(), Words(vec![sum.to_string(); 2])),
                    5 => item.clear::<Words>(item.id()),
                    _ => item.post(item.id(), Number(number.0 + sum as f64)),
                });
            },
        );
        let (mut engine, mut rng, mut kept) = (rig.build(), Rng::new(objects as u64), Vec::new());
        let state =
            |engine: &mut Engine| (engine.clock(), engine.state_hash(), engine.find("n3"), engine.object_count());
        for _ in 0..60 {
            match rng.below(4) {
                0 if !kept.is_empty() => _ = kept.swap_remove(rng.below(kept.len())),
                1 if !kept.is_empty() => {
                    let (snapshot, then, next) = &kept[rng.below(kept.len())];
                    engine.restore(snapshot).unwrap();
                    assert_eq!(state(&mut engine), *then);
                    engine.step().unwrap();
                    assert_eq!(state(&mut engine), *next);
                }
                _ => {
                    // The host makes each branch another.
                    run(&mut engine, rng.below(3) as u64);
                    let number = Number(rng.below(99) as f64);
                    engine.host(|host| host.create(ObjectDef::new().value(number))).unwrap();
                    let (snapshot, then) = (engine.snapshot().unwrap(), state(&mut engine));
                    engine.step().unwrap();
                    kept.push((snapshot, then, state(&mut engine)));
                }
            }
        }
        assert_eq!(rig.life.take(), ["start a"], "no system has restarted");
    }
}

#[test]
fn neither_a_snapshot_nor_a_restore_waits_for_a_task_in_the_background() {
    for lag in ["3", "\"elastic\""] {
        let ((may_end, told), (has_ended, ended)) = (Signal::pair(), Signal::pair());
        let issues = AtomicU64::new(0);
        let rig = Rig::new().script::<0>(
            |setup| setup.every(4).phase(1).posts::<Number>(),
            move |task, memory| {
                told.wait_for(issues.fetch_add(1, Relaxed) + 1);
                memory.sum += 10;
                task.post(SCENE, Number(memory.sum as f64));
                ended.raise();
            },
        );
        let mut engine = rig.builder().mode(Mode::FreeStep).set("a.lag", lag).build().unwrap();
        let land = |engine: &mut Engine| {
            while number(engine, SCENE).is_none() {
                engine.step().unwrap();
            }
            number(engine, SCENE)
        };
        run(&mut engine, 1);
        let before = engine.snapshot().unwrap();
        run(&mut engine, 2);
        let during = engine.snapshot().unwrap();
        [&before, &during, &before].into_iter().for_each(|snapshot| engine.restore(snapshot).unwrap());
        let owed = engine.snapshot().unwrap();
        assert_eq!((before.clocks(), during.clocks(), engine.clock()), (1, 3, 1));

        (0..9).for_each(|_| may_end.raise());
        has_ended.wait_for(1);
        for snapshot in [&owed, &during, &before, &during] {
            engine.restore(snapshot).unwrap();
            assert_eq!((number(&engine, SCENE), land(&mut engine)), (None, Some(10.0)), "{snapshot:?}");
        }
    }
}

#[test]
fn settings_variables_cadences_and_a_failure_are_wound_back() {
    let rig = Rig::on(Scene::new().set("wind", 1))
        .script::<0>(
            |setup| setup.posts::<Number>(),
            |task, memory| {
                let wind: f64 = task.variable("wind").unwrap();
                task.post(SCENE, Number(wind + f64::from(memory.volume) + task.clock() as f64 * 1000.0));
            },
        )
        .script::<OPTIONAL>(
            |setup| setup.posts::<Label>().reads::<Number>().after("a"),
            |task, _| {
                assert!(task.variable::<u32>("wind").unwrap() < 5, "too windy");
                task.post(SCENE, Label(task.get::<Number>(SCENE).unwrap().0 as u64));
            },
        );
    let mut engine = rig.build();
    let course = |engine: &mut Engine| {
        [(); 4].map(|()| (engine.step().unwrap(), number(engine, SCENE), engine.get::<Label>(SCENE).copied()))
    };
    run(&mut engine, 2);
    let calm = (engine.snapshot().unwrap(), course(&mut engine));
    engine.host(|host| [("wind", 7), ("a.volume", 30), ("a.every", 2)].map(|(name, to)| host.set(name, to))).unwrap();
    run(&mut engine, 4);
    let stormy = (engine.snapshot().unwrap(), course(&mut engine));
    assert_says(engine.warnings().concat(), &["too windy"]);
    for (snapshot, expected) in [&calm, &stormy, &calm, &calm, &stormy] {
        engine.restore(snapshot).unwrap();
        assert_eq!(course(&mut engine), *expected);
    }
}

#[test]
fn frame_systems_keep_their_own_view_values_and_get_back_what_a_rewind_revives() {
    let (log, told) = Log::pair();
    let scene = Scene::new().object(ObjectDef::named("old").set("screen.label", 1).value(Glow(1)));
    let rig = Rig::on(scene.object(ObjectDef::named("friend").set("screen.label", 5)))
        .script::<0>(
            |setup| setup.posts::<Glow>(),
            |task, _| match task.clock() {
                1 => task.amend("old".into(), ObjectDef::new().set("screen.label", 2)),
                3 => task.post("old".into(), Glow(2)),
                4 => task.remove("old".into()),
                5 => _ = task.create_as("new", ObjectDef::new().set("screen.label", 3)),
                _ => {}
            },
        )
        .script::<SCREEN>(
            |setup| setup.posts::<Glow>(),
            move |task, memory| {
                told.extend(memory.notices.iter().copied());
                [SCENE, "new".into()].into_iter().for_each(|id| task.post(id, Glow(task.frame().unwrap().number)));
                if task.exists("new".into()) {
                    task.link("friend".into(), "new".into());
                }
            },
        );
    let mut engine = rig.build();
    let first = engine.snapshot().unwrap();
    run(&mut engine, 3);
    let amended = engine.snapshot().unwrap();
    run(&mut engine, 6);
    let last = engine.snapshot().unwrap();
    let mut go = |snapshot| {
        log.take();
        engine.restore(snapshot).unwrap();
        let glows = [SCENE, "old".into()].map(|id| engine.get::<Glow>(id).map(|glow| glow.0));
        engine.request(Request::Pause).unwrap();
        engine.step().unwrap();
        (log.take(), glows)
    };
    use Notice::*;
    let revived = vec![Removed(3), Added(1), Removed(1), Added(2), Lost("new".into())];
    assert_eq!(go(&amended), (revived, [Some(8), Some(1)]));
    assert_eq!(go(&first), (vec![Removed(2), Added(1)], [Some(9), Some(1)]));
    assert_eq!(go(&first).0, []);
    assert_eq!(go(&last), (vec![Removed(1), Added(3)], [Some(11), None]));
    assert_eq!(rig.life.take(), ["start a", "start screen"]);
}

/// It has the fast hooks, and no `save`.
struct Quick(u64);

static CLONES: AtomicU64 = AtomicU64::new(0);

impl System for Quick {
    const NAME: &str = "quick";
    type Object = u64;
    const CLONE_OBJECT: Option<fn(&u64) -> u64> = Some(|object| (CLONES.fetch_add(1, Relaxed), *object).1);

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Label>();
        Ok(Self(0))
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.0 += task.objects().map(|(_, object)| *object).sum::<u64>();
        if task.clock() % 10 == 5 {
            task.each::<()>().for_each(|object, (), _| *object += 1);
        }
        task.post(SCENE, Label(self.0));
        Ok(())
    }

    fn memento(&mut self) -> Option<Memento> {
        Some(Memento::new(self.0, 0))
    }

    fn rewind(&mut self, memento: &Memento, _: &mut Task<Self>) -> Result<()> {
        self.0 = *memento.get()?;
        Ok(())
    }
}

#[test]
fn the_hooks_take_the_place_of_a_save_and_objects_are_cloned_only_once_they_were_touched() {
    let mut trial = Trial::new(Registry::new().system::<Quick>(), "objects = [{ quick = 1 }, { quick = 2 }]");
    let snapshots: Vec<_> = (0..10).map(|_| trial.run(1).snapshot().unwrap()).collect();
    assert_eq!((CLONES.load(Relaxed), trial.get(SCENE)), (4, Some(&Label(38))));
    for at in [8, 0, 4, 5] {
        trial.restore(&snapshots[at]).unwrap();
        assert_eq!(trial.run(9 - at as u64).get(SCENE), Some(&Label(38)));
    }
    assert_eq!(trial.verify_rewind(7).run(20).status().history.unwrap().rewinds, 20);
}

struct Mute(u64);

impl System for Mute {
    const NAME: &str = "mute";
    type Object = ();

    fn start(_: &mut Setup) -> Result<Self> {
        Ok(Self(0))
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        self.0 += 1;
        Ok(())
    }
}

#[test]
fn a_system_with_state_and_no_save_is_named_and_the_game_goes_on() {
    let builder = || Engine::builder(Registry::new().system::<Mute>()).scene(Scene::new().with("mute"));
    let mut engine = builder().history(8).build().unwrap();
    let error = engine.snapshot().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoSave);
    assert_says(error, &["system `mute` cannot be saved", "implement `System::save`"]);
    run(&mut engine, 3);
    assert_says(engine.warnings().concat(), &["the game cannot be rewound", "`mute`"]);
    assert_says(engine.request(Request::Seek(0)).unwrap_err(), &["no history is kept"]);
    assert_eq!((engine.clock(), engine.status().history), (3, None));
    assert_says(builder().verify_rewind(2).build().unwrap().step().unwrap_err(), &["`mute` cannot be saved"]);
}

#[test]
fn another_engines_snapshot_is_refused() {
    let [mut one, mut other] = [(); 2].map(|()| Rig::new().build());
    assert_says(other.restore(&one.snapshot().unwrap()).unwrap_err(), &["another engine's"]);
    other.step().unwrap();
}
