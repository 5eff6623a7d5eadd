//! Who has changed a value, and what it has been.

use purlin::Blame;

use crate::rig::*;

/// `a` posts on `hero` in every third clock, and the stronger `b` in every fifth. From clock 20 on, `a` repeats itself.
/// A decoy has the hero's slot until clock 2, and the hero comes in clock 4.
fn rivals() -> Rig {
    let hero = ObjectId::named("hero");
    Rig::on(Scene::new().object(ObjectDef::named("decoy")))
        .script::<0>(
            |setup| setup.posts::<Number>(),
            move |task, _| match task.clock() {
                1 => task.post("decoy".into(), Number(0.5)),
                2 => task.remove("decoy".into()),
                4 => _ = task.create_as("hero", ObjectDef::new().name("hero").value(Number(0.25))),
                clock if clock % 3 == 0 => task.post(hero, Number(clock.min(21) as f64)),
                _ => {}
            },
        )
        .script::<1>(
            |setup| setup.posts::<Number>().priority(1),
            move |task, _| match task.clock() {
                5 | 10 | 15 => task.post(hero, Number(-(task.clock() as f64))),
                19 => task.clear::<Number>(hero),
                _ => {}
            },
        )
}

fn play(engine: &mut Engine) {
    run(engine, 13);
    engine.host(|host| host.post("hero".into(), Number(7.5))).unwrap();
    run(engine, 17);
}

const CHANGES: [&str; 11] = [
    "clock 4: 0.25, from a definition",
    "clock 5: -5, posted by `b`",
    "clock 6: 6, posted by `a`",
    "clock 9: 9, posted by `a`",
    "clock 10: -10, posted by `b`",
    "clock 12: 12, posted by `a`",
    "clock 13: 7.5, posted by `host`",
    "clock 15: -15, posted by `b`; `a` lost",
    "clock 18: 18, posted by `a`",
    "clock 19: cleared, posted by `b`",
    "clock 21: 21, posted by `a`",
];

fn lines(changes: &[Blame]) -> Vec<String> {
    changes.iter().map(Blame::to_string).collect()
}

#[test]
fn a_recording_tells_when_a_value_changed_who_posted_it_and_who_lost() {
    let (_folder, path) = scratch("game.recording");
    let mut engine = rivals().builder().record(&path).build().unwrap();
    play(&mut engine);
    engine.finish().unwrap();
    let blame = |object, value| rivals().builder().replay(&path).blame(object, value).headless().run();
    let report = blame("hero", "number").unwrap();
    assert_eq!(lines(&report.blame["hero.number"]), CHANGES);
    assert_says(report, &["`hero.number` has last changed in\n  clock 4"]);
    assert_says(blame("hero", "label").unwrap(), &["`hero.label` has not changed"]);
    assert_says(blame("heron", "number").unwrap_err(), &["no object of this run is called `heron`"]);
    assert_says(blame("hero", "numbr").unwrap_err(), &["`numbr`", "`number`"]);
    let id = serde_json::to_value(ObjectId::named("hero")).unwrap().as_u64().unwrap();
    for name in [format!("{id}"), format!("{id:x}")] {
        let report = rivals().builder().replay(&path).blame(&name, "number").headless().run().unwrap();
        assert_eq!(lines(&report.blame[&format!("{name}.number")]), CHANGES);
    }
}

#[test]
fn a_run_that_fails_tells_the_changes_that_led_there() {
    let rig = rivals().script::<2>(|setup| setup, |task, _| assert_ne!(task.clock(), 11, "the bridge is out"));
    let error = rig.builder().blame("hero", "number").blame("heron", "number").headless().run().unwrap_err();
    assert_says(error, &["the bridge is out", CHANGES[0], CHANGES[4], "no object of this run is called `heron`"]);
}

#[test]
fn history_tells_the_same_of_any_value_afterwards_and_plots_it() {
    let mut engine = rivals().builder().history(8).build().unwrap();
    play(&mut engine);
    let clocks = |changes: Vec<Blame>| changes.iter().map(|change| change.clock).collect::<Vec<_>>();
    assert_eq!(clocks(engine.blame("hero", "number").unwrap())[..11], [4, 5, 6, 9, 10, 12, 13, 15, 18, 19, 21]);
    assert_says(engine.blame("decoy", "number").unwrap_err(), &["there is no object"]);

    let requests = [
        Request::Pause,
        Request::Examine(Some(0..9)),
        Request::Select { object: Some("hero".into()), value: Some("number".into()) },
    ];
    requests.into_iter().for_each(|request| engine.request(request).unwrap());
    let insight = |engine: &mut Engine| {
        (run(engine, 2), engine.host(|host| host.frame().unwrap().insight.clone().unwrap()).unwrap()).1
    };
    for (clock, known) in [(30, 11), (11, 5), (30, 11)] {
        engine.request(Request::Seek(clock)).unwrap();
        let selection = insight(&mut engine).selection.clone().unwrap();
        assert_eq!(
            (&*selection.name, lines(&selection.blame)),
            ("hero", CHANGES[..known].iter().map(|it| it.to_string()).collect())
        );
        let (path, points) = &selection.numbers[0];
        assert_eq!((&**path, &points[..3], points.len()), ("number", &[(5, 0.25), (6, -5.0), (7, 6.0)][..], 24));
    }
    for (text, found) in [("ER", 1), ("villain", 0), (&ObjectId::SCENE.to_string(), 1), ("", 1)] {
        engine.request(Request::Search(text.into())).unwrap();
        let insight = insight(&mut engine);
        assert_eq!((insight.found, insight.ids.len()), (found, found), "{text}");
    }
}
