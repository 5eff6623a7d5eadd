//! Game states, the runtime status, and the life of modules.

use std::cell::RefCell;
use std::sync::Arc;

use purlin::{Asset, Loading, Module, Platform, SystemStatus};

use crate::rig::*;

fn counter() -> Rig {
    Rig::new().script::<0>(
        |setup| setup.posts::<Number>(),
        |task, _| task.post(SCENE, Number(task.get::<Number>(SCENE).map_or(1.0, |number| number.0 + 1.0))),
    )
}

#[test]
fn pause_single_step_and_slow_motion_steer_the_clocks_while_frames_go_on() {
    let mut engine = counter().script::<SCREEN>(|setup| setup, |_, _| {}).build();
    let mut clocks_in_60_frames = |request| {
        engine.request(request).unwrap();
        let before = engine.clock();
        (0..60).for_each(|_| engine.frame(Time::from_nanos(16_666_667)).unwrap());
        engine.clock() - before
    };
    let requests =
        [Request::Resume, Request::Pause, Request::Step, Request::Resume, Request::Speed(0.25), Request::Speed(3.0)];
    assert_eq!(requests.map(&mut clocks_in_60_frames), [60, 0, 1, 60, 15, 180]);
    assert_eq!(engine.report().systems["screen"].updates, 360);
}

#[test]
fn a_scene_is_suspended_under_another_still_drawn_if_asked_and_resumed_as_it_was() {
    let (drawn, log) = Log::pair();
    let note = move |task: &mut Task<Script<SCREEN>>, _: &mut Memory| {
        log.extend(task.frame().map(|frame| (frame.layer, frame.is_suspended, frame.number_in_scene)))
    };
    let rig = counter().script(|setup| setup, note);
    let mut engine = rig.builder().other_scene("menu", Scene::new().with("screen")).build().unwrap();
    run(&mut engine, 3);
    for (request, expected) in [
        (Request::Overlay("menu".into()), &[(0, true, 3), (1, false, 0)][..]),
        (Request::Cover("menu".into()), &[(0, false, 0)]),
    ] {
        drawn.take();
        engine.request(request).unwrap();
        run(&mut engine, 1);
        assert_eq!(
            (&drawn.take()[..], &*engine.status().current_scene, number(&engine, SCENE)),
            (expected, "menu", None)
        );
        engine.request(Request::Back).unwrap();
    }
    run(&mut engine, 1);
    assert_eq!((number(&engine, SCENE), engine.status().previous_scene.as_deref()), (Some(4.0), Some("menu")));
    assert_says(engine.request(Request::Back).unwrap_err(), &["no scene under `main`"]);
    assert_says(engine.request(Request::Next("mneu".into())).unwrap_err(), &["did you mean `menu`"]);
}

#[test]
fn a_clock_system_restarts_at_the_same_clock_at_any_frame_rate() {
    let rig = counter().script::<1>(
        |setup| setup,
        |task, _| {
            if task.clock() == 6 {
                task.request(Request::Restart);
            }
        },
    );
    for millis in [3, 17, 90] {
        let mut engine = rig.builder().clocks(25).build().unwrap();
        while engine.is_running() {
            engine.frame(Time::from_millis(millis)).unwrap();
        }
        assert_eq!((engine.clock(), number(&engine, SCENE)), (4, Some(4.0)));
    }
}

#[test]
fn listeners_hook_the_start_and_the_end_of_each_frame() {
    let (seen, log) = Log::pair();
    let note = |log: Log<u64>| {
        move |engine: &mut Engine| {
            log.push(engine.clock());
            Ok(())
        }
    };
    counter().builder().on_frame_start(note(log.clone())).on_frame_end(note(log)).clocks(2).headless().run().unwrap();
    assert_eq!(seen.take(), [0, 1, 1, 2]);
}

thread_local! {
    /// What the modules of this test's engine did, and whether its files have arrived.
    static DEVICES: RefCell<(Log<String>, Arc<parking_lot::Mutex<bool>>)> = RefCell::new((Log::new(), Arc::default()));
}

fn note(text: &str) {
    DEVICES.with_borrow(|(log, _)| log.push(text.into()));
}

struct Power;

impl Service for Power {
    const NAME: &str = "power";
    const PROVIDER: Option<&str> = Some("mains");
}

struct Mains;

impl Module for Mains {
    const NAME: &str = "mains";

    fn start(platform: &mut Platform) -> Result<Self> {
        platform.offer(Arc::new(Power));
        note("start mains");
        Ok(Self)
    }

    fn stop(&mut self) -> Result<()> {
        note("stop mains");
        Ok(())
    }
}

struct Disk;
struct Arrival(String, Arc<parking_lot::Mutex<bool>>);

impl Loading for Arrival {
    fn is_ready(&self) -> bool {
        *self.1.lock()
    }

    fn wait(&self) -> Result<Asset> {
        Ok(Arc::new(self.0.clone()))
    }
}

impl Drop for Arrival {
    fn drop(&mut self) {
        note(&format!("release {}", self.0));
    }
}

impl Module for Disk {
    const NAME: &str = "disk";
    const IMPORTS: &[&str] = &["txt"];

    fn start(platform: &mut Platform) -> Result<Self> {
        platform.service::<Power>()?;
        note("start disk");
        Ok(Self)
    }

    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
        let text = std::fs::read_to_string(file.as_path())?;
        note(&format!("load {text}"));
        Ok(Box::new(Arrival(text, DEVICES.with_borrow(|(_, arrived)| arrived.clone()))))
    }

    fn stop(&mut self) -> Result<()> {
        note("stop disk");
        Ok(())
    }
}

/// A scene file that names two files, and a rig whose systems and modules share one log.
fn level() -> (tempfile::TempDir, Scene, Rig) {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("one.txt", "one"),
        ("two.txt", "two"),
        ("level.toml", "[systems.b]\n[[objects]]\na.file = 'one.txt'\n[[objects]]\na.file = 'two.txt'"),
    ];
    files.into_iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let rig = Rig { life: DEVICES.with_borrow(|(log, _)| log.clone()), ..Rig::new() };
    let read_files = |task: &mut Task<Script<0>>, memory: &mut Memory| {
        memory.sum = task
            .objects()
            .map(|(_, thing)| task.asset::<String>(thing.file.as_ref().unwrap()).unwrap().len() as u64)
            .sum();
    };
    let rig = rig.script(|setup| setup, read_files).script::<1>(|setup| setup, |_, _| {});
    let scene = Scene::file(folder.path().join("level.toml"));
    (folder, scene, Rig { registry: rig.registry.module::<Disk>().module::<Mains>(), ..rig })
}

#[test]
fn everything_starts_as_needed_and_stops_in_reverse_and_a_restart_reads_no_file() {
    let (folder, level, rig) = level();
    let mut engine = rig.builder().scene(level).build().unwrap();
    assert_eq!(rig.life.take(), ["start a", "start b", "start mains", "start disk", "load one", "load two"]);
    drop(folder);
    engine.request(Request::Restart).unwrap();
    run(&mut engine, 1);
    assert_eq!(engine.system::<Script<0>>().unwrap().memory.sum, 6);
    assert_eq!(rig.life.take(), ["stop b", "stop a", "start a", "start b"]);
    engine.finish().unwrap();
    assert_eq!(rig.life.take(), ["stop b", "stop a", "release two", "release one", "stop disk", "stop mains"]);
}

#[test]
fn the_next_scene_loads_in_the_background_with_progress() {
    let (_folder, level, rig) = level();
    let mut engine = rig.builder().other_scene("level", level).build().unwrap();
    engine.request(Request::NextWhenLoaded("level".into())).unwrap();
    while engine.status().next_scene != Some(("level".into(), 0.25)) {
        run(&mut engine, 1);
    }
    run(&mut engine, 10);
    assert_eq!(engine.status().current_scene, "main");
    DEVICES.with_borrow(|(_, arrived)| *arrived.lock() = true);
    run(&mut engine, 1);
    assert_eq!(
        (&*engine.status().current_scene, &engine.status().next_scene, engine.object_count()),
        ("level", &None, 2)
    );
}

#[test]
fn exit_cancels_background_tasks_and_pending_loads_and_stops_each_system_once() {
    let (_folder, level, rig) = level();
    let (started, running) = Signal::pair();
    let endless = move |task: &mut Task<Script<2>>, _: &mut Memory| {
        running.raise();
        while !task.is_cancelled() {
            std::thread::yield_now();
        }
        task.post(SCENE, Number(1.0));
    };
    let rig = rig.script(|setup| setup.posts::<Number>().elastic(), endless);
    let mut engine = rig.builder().mode(Mode::FreeStep).other_scene("level", level).build().unwrap();
    run(&mut engine, 1);
    started.wait_for(1);
    engine.request(Request::Restart).unwrap();
    engine.request(Request::Preload("level".into())).unwrap();
    while engine.status().next_scene != Some(("level".into(), 0.25)) {
        run(&mut engine, 1);
    }
    started.wait_for(2);
    assert_eq!(number(&engine, SCENE), None, "the cancelled task's results are dropped");
    engine.request(Request::Exit).unwrap();
    assert!(!engine.is_running());
    engine.finish().unwrap();
    let life = rig.life.take();
    for (name, times) in [("a", 3), ("b", 3), ("c", 2), ("disk", 1)] {
        assert_eq!(
            ["start", "stop"].map(|what| life.iter().filter(|entry| **entry == format!("{what} {name}")).count()),
            [times; 2],
            "{life:?}"
        );
    }
}

struct Missing<const ESSENTIAL: bool>;

impl<const ESSENTIAL: bool> Module for Missing<ESSENTIAL> {
    const NAME: &str = "lamp";
    const ESSENTIAL: bool = ESSENTIAL;

    fn start(_: &mut Platform) -> Result<Self> {
        Err(Error::new("no bulb"))
    }
}

impl<const ESSENTIAL: bool> System for Missing<ESSENTIAL> {
    const NAME: &str = "light";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.platform().module::<Self>().map(|_| Self)
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_start_that_fails_or_is_told_to_exit_stops_what_has_started() {
    let rig = counter().script::<1>(|setup| setup, |_, _| {});
    let with = |registry: Registry| {
        Engine::builder(registry).scene(rig.scene.clone().object(ObjectDef::new().with("light"))).headless()
    };
    assert_says(
        with(rig.registry.clone().system::<Missing<true>>()).run().unwrap_err(),
        &["module `lamp` cannot start: no bulb"],
    );
    assert_eq!(rig.life.take(), ["start a", "start b", "stop b", "stop a"]);

    let report = with(rig.registry.clone().system::<Missing<false>>())
        .on_frame_start(|engine| engine.request(Request::Exit))
        .run()
        .unwrap();
    assert_eq!((report.clocks, report.systems["light"].status), (0, SystemStatus::Off));
    assert_eq!(rig.life.take(), ["start a", "start b", "stop b", "stop a"]);
}
