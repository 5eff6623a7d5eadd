//! Systems that fail or hang, and misuse that is caught at the start.

use std::time::Duration;

use crate::rig::*;

#[test]
fn an_essential_failure_drops_its_posts_stops_all_in_order_and_leaves_the_save_and_the_recording_whole() {
    let folder = tempfile::tempdir().unwrap();
    let (save, recording) = (folder.path().join("save"), folder.path().join("run"));
    let rig = Rig::new().script::<0>(|setup| setup, |_, _| ()).script::<1>(
        |setup| setup.posts::<Label>(),
        |task, _| {
            task.post(SCENE, Label(task.clock()));
            assert!(task.clock() < 7, "out of luck");
        },
    );
    rig.builder().save(&save).clocks(3).headless().run().unwrap();
    let (before, _) = (std::fs::read(&save).unwrap(), rig.life.take());

    let mut engine = rig.builder().load(&save).save(&save).record(&recording).build().unwrap();
    let error = std::iter::repeat_with(|| engine.step()).find_map(Result::err).unwrap();
    assert_says(&error, &["system `b` at clock 7", "out of luck"]);
    assert_eq!(engine.get(SCENE), Some(&Label(6)));
    engine.finish().unwrap();
    assert_eq!(rig.life.take(), ["start a", "start b", "stop b", "stop a"]);
    assert_eq!(std::fs::read(&save).unwrap(), before);
    assert_eq!(
        rig.builder().load(&save).replay(&recording).headless().run().unwrap_err().to_string(),
        error.to_string()
    );
}

#[test]
fn the_watchdog_names_a_task_that_does_not_return() {
    let (release, released) = Signal::pair();
    let rig = Rig::new().script::<1>(|setup| setup.every(2).elastic().phase(1), move |_, _| released.wait_for(1));
    let mut engine = rig.builder().mode(Mode::FreeStep).watchdog(Duration::from_millis(1)).build().unwrap();
    run(&mut engine, 2);
    let is_named = |_| {
        std::thread::yield_now();
        engine
            .warnings()
            .iter()
            .any(|warning| warning.starts_with("system `b` has been in its task of clock 1 for over 1ms"))
    };
    assert!((0..100_000_000).any(is_named));
    release.raise();
}

#[test]
fn a_stored_request_cannot_choose_a_file_to_write() {
    let folder = tempfile::tempdir().unwrap();
    let (save, target) = (folder.path().join("save"), folder.path().join("target"));
    let asked = target.clone();
    let rig = Rig::new().script::<0>(
        |setup| setup.every(4).phase(0),
        move |task, _| {
            if task.clock() == 0 {
                task.request(Request::Save(asked.clone()));
            }
        },
    );
    rig.builder().save(&save).clocks(2).headless().run().unwrap();
    rig.builder().load(&save).clocks(8).headless().run().unwrap();
    assert!(!target.exists());
    rig.builder().clocks(8).headless().run().unwrap();
    assert!(target.exists());
}

struct Oddity;

impl System for Oddity {
    const NAME: &str = "x\"]; click s0 <b>";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Number>().receives::<Ping>().every(3);
        Ok(Self)
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_graph_shows_systems_edges_and_types_and_names_stay_plain_text_everywhere() {
    let rig = Rig::on(Scene::new().with(Oddity::NAME).object(ObjectDef::named("\u{1b}[2J\"\\")))
        .script::<0>(
            |setup| setup.posts::<Number>().before("b"),
            |task, _| task.warn(task.describe(ObjectId::named("\u{1b}[2J\"\\"))),
        )
        .script::<1>(|setup| setup.observes::<Number>(), |_, _| ())
        .script::<INPUT>(|setup| setup.sends::<Ping>(), |_, _| ());
    let rig = Rig { registry: rig.registry.system::<Oddity>(), ..rig };
    let expected = r#"flowchart LR
  subgraph g0["before the clocks"]
    s2["input"]
  end
  subgraph g1["each clock"]
    s0["a"]
    s1["b"]
    s3["x#34;#93;#59; click s0 #60;b#62;, every 3, lag 2"]
  end
  s0 ==> s1
  t3(["number"])
  s0 --> t3
  t3 --> s1
  t3 -.-> s3
  t5>"ping"]
  s2 --> t5
  t5 --> s3
"#;
    assert_eq!(rig.builder().graph().unwrap(), expected);

    let trace = tempfile::NamedTempFile::new().unwrap();
    let mut engine = rig.builder().trace(trace.path()).build().unwrap();
    run(&mut engine, 3);
    assert_eq!(engine.warnings(), [r#"system `a`: object `\u{1b}[2J"\`"#]);
    assert!(serde_json::to_value(engine.finish().unwrap()).unwrap()["objects"]["\u{1b}[2J\"\\"].is_object());
    let trace: serde_json::Value = serde_json::from_reader(std::io::BufReader::new(trace)).unwrap();
    assert!(trace["traceEvents"].as_array().unwrap().iter().any(|event| event["name"] == Oddity::NAME));
}

#[test]
fn a_misspelt_edge_in_code_is_warned_of() {
    let rig = Rig::new()
        .script::<0>(|setup| setup.after("optinal").before("elsewhere"), |_, _| ())
        .script::<OPTIONAL>(|setup| setup, |_, _| ());
    assert_eq!(
        rig.build().warnings(),
        ["system `a` has an edge with `optinal`, which is no system; did you mean `optional`?"]
    );
}

#[test]
fn an_error_says_what_kind_it_is() {
    use purlin::ErrorKind;
    let of_step = |rig: Rig| rig.build().step().unwrap_err().kind();
    let undeclared = Rig::new().script::<0>(|setup| setup, |task, _| task.post(SCENE, Number(1.0)));
    assert_eq!(of_step(undeclared), ErrorKind::Undeclared);
    assert_eq!(of_step(Rig::new().script::<0>(|setup| setup, |_, _| panic!("on purpose"))), ErrorKind::Panic);
    let misspelt = Rig::new().script::<0>(|setup| setup, |task, _| _ = task.create(ObjectDef::from_prefab("ork")));
    assert_eq!(of_step(misspelt), ErrorKind::Scene);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.save");
    let of_load = || Rig::new().builder().load(&path).build().unwrap_err().kind();
    assert_eq!(of_load(), ErrorKind::Io);
    std::fs::write(&path, "no save").unwrap();
    assert_eq!(of_load(), ErrorKind::Format);
}

#[test]
fn a_flood_of_one_warning_hides_no_other() {
    let rig = Rig::on(Scene::new().object(ObjectDef::new().value(Number(0.0)).count(500)))
        .script::<0>(
            |setup| setup.posts::<Number>(),
            |task, _| {
                task.par_update(|_, _: &Number| Number(f64::NAN));
                task.each::<&Number>().for_each(|_, _, item| item.warn(item.id()));
                task.iter::<&Number>().for_each(|(id, _)| task.post(id, Number(f64::NAN)));
                task.request(Request::Save(format!("no/such/folder/{}.save", task.clock()).into()));
            },
        )
        .script::<OPTIONAL>(|setup| setup, |task, _| assert!(task.clock() < 3, "it gives up"));
    let mut engine = rig.build();
    run(&mut engine, 300);
    let warnings = engine.warnings();
    assert_says(warnings.join("\n"), &["bad `number`", "of this kind are left out", "switched off", "299.save"]);
    assert!(warnings.len() < 100, "{}", warnings.len());
}
