//! A loaded run goes on as the uncut one would, whatever was under way at the save.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use purlin::{EngineBuilder, Location, RequestOutcome};

use crate::rig::*;

/// Cuts a run at every clock, in both modes. Returns the uncut engine.
#[track_caller]
pub fn assert_exact(describe: impl Fn() -> EngineBuilder, clocks: u64) -> Engine {
    let ((_folder, path), mut whole) = (scratch("game.save"), describe().build().unwrap());
    run(&mut whole, clocks);
    for mode in MODES {
        let mut saving = describe().mode(mode).build().unwrap();
        for cut in 0..clocks {
            saving.request(Request::Save(path.clone())).unwrap();
            let mut loaded = describe().mode(mode).load(&path).build().unwrap();
            // A save of a loaded run holds all that the first one did.
            loaded.request(Request::Save(path.clone())).unwrap();
            loaded.request(Request::Load(path.clone())).unwrap();
            run(&mut loaded, clocks - cut);
            assert_eq!(loaded.state_hash(), whole.state_hash(), "cut at clock {cut} in {mode}");
            run(&mut saving, 1);
        }
        assert_eq!(saving.state_hash(), whole.state_hash(), "saving has changed the run");
    }
    whole
}

#[test]
fn a_late_post_on_an_object_made_during_its_flight_is_overtaken_as_any_other() {
    let late = ObjectId::named("late");
    // What happens to the object at clocks 1 to 5, and its value once the post has landed.
    for (story, expected) in [("c....", 1.0), ("cp...", 2.0), ("c...p", 2.0), ("cr.c.", 0.0), ("xpyc.", 1.0)] {
        let rig = Rig::new()
            .script::<0>(
                |setup| setup.posts::<Number>().every(20).lag(7).phase(0),
                move |task, _| task.post(late, Number(1.0)),
            )
            .script::<1>(
                |setup| setup.posts::<Number>(),
                move |task, _| match story.chars().nth((task.clock() as usize).wrapping_sub(1)) {
                    Some('c') => _ = task.create_as("late", ObjectDef::new().value(Number(0.0))),
                    Some('r') => task.remove(late),
                    // Another object has its slot first.
                    Some('x') => _ = task.create_as("other", ObjectDef::new()),
                    Some('y') => task.remove("other".into()),
                    Some('p') => [late, "other".into()].into_iter().for_each(|id| task.post(id, Number(2.0))),
                    _ => {}
                },
            );
        assert_eq!(number(&assert_exact(|| rig.builder(), 9), late), Some(expected), "{story}");
    }
}

struct Count(u64);

impl Service for Count {
    const NAME: &str = "count";
}

/// It publishes how often it has run, from its second update on, and fails at `fails_at`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Counter {
    updates: u64,
    fails_at: u64,
}

impl System for Counter {
    const NAME: &str = "counter";
    const ESSENTIAL: bool = false;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.offers::<Count>().settings()
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.updates += 1;
        if self.updates > 1 {
            task.publish(Arc::new(Count(self.updates)));
        }
        if self.updates == self.fails_at { Err(Error::new("it gives up")) } else { Ok(()) }
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(self)
    }

    fn restore(&mut self, saved: &Saved, task: &mut Task<Self>) -> Result<()> {
        *self = saved.read()?;
        task.publish(Arc::new(Count(self.updates)));
        Ok(())
    }
}

#[test]
fn callers_get_the_same_snapshots_while_a_provider_starts_lags_or_fails() {
    for (every, lag, fails_at) in [(1, 0, 4), (3, 2, 0), (4, 1, 3), (3, 2, 4)] {
        let scene = Scene::new().set("counter.every", every).set("counter.lag", lag).set("counter.fails_at", fails_at);
        let rig = Rig::on(scene).script::<0>(
            |setup| setup.needs::<Count>().posts::<Label>().posts::<Number>(),
            |task, memory| {
                let count = task.service::<Count>().map_or(0, |count| count.0);
                memory.sum = memory.sum * 7 + count;
                task.post(SCENE, Label(memory.sum));
                task.post(SCENE, Number(count as f64));
            },
        );
        let rig = Rig { registry: rig.registry.system::<Counter>(), ..rig };
        let last = number(&assert_exact(|| rig.builder(), 15), SCENE);
        assert_eq!(last == Some(0.0), fails_at != 0, "a provider that has failed offers nothing");
    }
}

/// A frame system that moves what it has made in `init`.
#[derive(Default)]
struct Hud(Vec<ObjectId>);

impl System for Hud {
    const NAME: &str = "hud";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Number>().posts::<Label>();
        Ok(Self::default())
    }

    fn added(&mut self, _: ObjectId, (): &mut (), task: &mut Task<Self>) -> Result<()> {
        task.create(ObjectDef::new());
        Ok(())
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.0 = vec![task.create(ObjectDef::named("bar")), task.create_as("dial", ObjectDef::new())];
        self.0.push(task.create(ObjectDef::named("splash")));
        self.0.iter().for_each(|&id| task.post(id, Label(0)));
        if task.variable("marks")? {
            let mark = task.create(ObjectDef::named(&format!("mark {}", task.clock())));
            task.post(mark, Label(7));
        }
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.0.iter().for_each(|&id| task.post(id, Number(task.clock() as f64)));
        Ok(())
    }
}

fn with_hud() -> EngineBuilder {
    let scene = Scene::new().with("hud").set("marks", false).object(ObjectDef::named("hero").with("hud"));
    let rig = Rig::on(scene).script::<0>(
        |setup| setup.posts::<Label>(),
        |task, _| match task.clock() {
            1 => task.post("dial".into(), Label(5)),
            2 => task.find("splash").into_iter().for_each(|splash| task.remove(splash)),
            4 => task.remove("hero".into()),
            _ => {}
        },
    );
    Rig { registry: rig.registry.system::<Hud>(), ..rig }.builder()
}

#[test]
fn a_frame_system_finds_again_what_it_made_in_init() {
    assert_eq!(number(&assert_exact(with_hud, 8), "dial".into()), Some(7.0));
}

#[test]
fn what_a_frame_system_makes_anew_in_init_is_there_after_a_load() {
    let (_folder, path) = scratch("game.save");
    for (saved, marks) in [(with_hud().without("hud"), 1), (with_hud(), 1), (with_hud().set("marks", "true"), 2)] {
        let mut engine = saved.build().unwrap();
        run(&mut engine, 3);
        engine.host(|host| host.set("marks", true)).unwrap();
        run(&mut engine, 1);
        engine.request(Request::Save(path.clone())).unwrap();
        let mut engine = with_hud().load(&path).build().unwrap();
        run(&mut engine, 1);
        assert_eq!(engine.get(engine.find("mark 4").unwrap()), Some(&Label(7)));
        assert_eq!(["mark 0", "mark 4"].into_iter().filter_map(|name| engine.find(name)).count(), marks);
        assert_eq!(number(&engine, engine.find("bar").unwrap()), Some(4.0));
    }
}

#[test]
fn requests_that_follow_a_save_are_carried_out_after_its_load() {
    let (_folder, path) = scratch("game.save");
    let other = || "other".to_owned();
    for (after, scene, clock) in [
        (vec![Request::Next(other())], "other", 0),
        (vec![Request::Restart], "main", 0),
        (vec![Request::Cover(other()), Request::Back], "main", 3),
        (vec![Request::Pause, Request::Overlay(other()), Request::Exit], "other", 0),
    ] {
        let requests = [vec![Request::Save(path.clone())], after].concat();
        let rig = Rig::new().script::<0>(
            |setup| setup,
            move |task, _| {
                if task.clock() == 2 {
                    requests.iter().for_each(|request| task.request(request.clone()));
                }
            },
        );
        let builder = || rig.builder().other_scene("other", Scene::new());
        let mut engine = builder().build().unwrap();
        run(&mut engine, 3);
        let mut running = builder().build().unwrap();
        running.request(Request::Load(path.clone())).unwrap();
        for loaded in [builder().load(&path).build().unwrap(), running] {
            assert_eq!((&*loaded.status().current_scene, loaded.clock()), (scene, clock));
            assert!(loaded.is_running() && !loaded.status().paused, "those were for the run that was saved");
        }
    }
}

/// `forgets` says what its `save` or its `restore` leaves out.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Clerk {
    forgets: String,
    shown: u64,
    hidden: u64,
    in_any_order: HashSet<u64>,
}

impl System for Clerk {
    const NAME: &str = "clerk";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Label>().before("a").settings()
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        (self.shown, self.hidden) = (self.shown + 1, self.hidden + 1);
        self.in_any_order.insert(task.clock());
        if task.clock() >= 40 {
            task.post(SCENE, Label(self.shown));
        }
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(&((self.forgets != "shown").then_some(self.shown), self.hidden, &self.in_any_order))
    }

    fn restore(&mut self, saved: &Saved, _: &mut Task<Self>) -> Result<()> {
        let (shown, hidden, set): (Option<u64>, u64, _) = saved.read()?;
        (self.shown, self.in_any_order) = (shown.unwrap_or(0), set);
        self.hidden = if self.forgets == "to restore" { 0 } else { hidden };
        Ok(())
    }
}

#[test]
fn verifying_saves_names_the_system_that_forgets_a_field() {
    let rig = Rig::new().script::<0>(
        |setup| setup.reads::<Label>().posts::<Number>(),
        |task, _| task.post(SCENE, Number(task.get::<Label>(SCENE).map_or(0.0, |label| label.0 as f64))),
    );
    let rig = Rig { registry: rig.registry.system::<Clerk>(), ..rig };
    let verify = |forgets: &str| purlin::verify_saves(|| rig.builder().set("clerk.forgets", forgets).clocks(100));
    let cuts = verify("nothing").unwrap();
    assert!(cuts.len() > 5 && cuts.last() == Some(&100), "{cuts:?}");
    assert_says(verify("shown").unwrap_err(), &["a save at clock", "by clock 41, system `clerk` differs in the posts"]);
    assert_says(verify("to restore").unwrap_err(), &["a save at clock 1 ", "`clerk` differs in the saved state"]);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tree {
    branches: Vec<Tree>,
}

impl Value for Tree {
    const NAME: &str = "tree";
}

impl Event for Fall {
    const NAME: &str = "fall";
}

#[derive(Clone, Serialize, Deserialize)]
struct Fall(Tree);

#[test]
fn what_is_saved_can_be_loaded_however_deep_it_is_nested() {
    let (_folder, path) = scratch("game.save");
    for (depth, is_event) in
        [1, 127, 130, 250, 254, 255, 256, 300].into_iter().flat_map(|depth| [(depth, false), (depth, true)])
    {
        let tree = (0..depth).fold(Tree::default(), |tree, _| Tree { branches: vec![tree] });
        let rig = Rig::new().script::<1>(|setup| setup.receives::<Fall>(), |_, _| ()).script::<0>(
            |setup| setup.posts::<Tree>().sends::<Fall>(),
            move |task, _| if is_event { task.send(SCENE, Fall(tree.clone())) } else { task.post(SCENE, tree.clone()) },
        );
        let mut engine = rig.build();
        run(&mut engine, 1);
        match engine.request(Request::Save(path.clone())) {
            Ok(()) => assert_eq!(rig.builder().load(&path).build().unwrap().state_hash(), engine.state_hash()),
            Err(error) => {
                assert!(depth > 250, "{error}");
                assert_says(error, &[if is_event { "`fall`" } else { "`tree`" }, "could not be read back"]);
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Pocket {
    Belt,
    Bag(u8),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Stock {
    by_number: BTreeMap<i32, bool>,
    by_id: BTreeMap<ObjectId, u32>,
    by_cell: BTreeMap<(u8, i8), String>,
    by_pocket: BTreeMap<Pocket, u32>,
    by_text: BTreeMap<String, serde_bytes::ByteBuf>,
}

impl Value for Stock {
    const NAME: &str = "stock";
}

#[test]
fn maps_with_any_keys_pass_through_definitions() {
    let stock = Stock {
        by_number: [(-3, true), (40, false)].into(),
        by_id: [("hero".into(), 1), (SCENE, 2)].into(),
        by_cell: [((1, -2), "x".into())].into(),
        by_pocket: [(Pocket::Belt, 1), (Pocket::Bag(2), 3)].into(),
        by_text: [("7".into(), vec![7].into())].into(),
    };
    let text = "objects = [{ name = 'typed', values.stock = { by_number = { -3 = true }, by_id = { hero = 1 } } }]";
    let rig = Rig::on(Scene::text("scene.toml", text).object(ObjectDef::named("hero").value(stock.clone())))
        .script::<0>(
            |setup| setup.posts::<Stock>().every(3),
            |task, _| {
                if task.clock() == 0 {
                    task.create_as("twin", task.values_of("hero".into()).unwrap());
                }
            },
        );
    let engine = assert_exact(|| rig.builder(), 4);
    assert_eq!([engine.get("hero"), engine.get("twin")], [Some(&stock); 2]);
    let typed = Stock { by_number: [(-3, true)].into(), by_id: [("hero".into(), 1)].into(), ..Stock::default() };
    assert_eq!(engine.get("typed"), Some(&typed));
}

#[test]
fn a_variable_that_is_a_table_comes_back_as_it_was_set() {
    let rig = Rig::on(Scene::new().set("bag", BTreeMap::from([("sword", 1)]))).script::<0>(
        |setup| setup.posts::<Label>(),
        |task, _| {
            task.set("bag", BTreeMap::from([("shield", 2)]));
            task.post(SCENE, Label(task.variable::<BTreeMap<String, u64>>("bag").unwrap().values().sum()));
        },
    );
    assert_eq!(assert_exact(|| rig.builder(), 3).get(SCENE), Some(&Label(2)));
}

/// It keeps a path twice: for `Saved` to encode, and in bytes of its own making.
#[derive(Serialize, Deserialize)]
struct Archivist {
    shelves: [Location; 2],
}

impl System for Archivist {
    const NAME: &str = "archivist";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.settings()
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(&(&self.shelves[0], rmp_serde::to_vec(&self.shelves[1])?))
    }

    fn restore(&mut self, saved: &Saved, _: &mut Task<Self>) -> Result<()> {
        let (first, second): (_, Vec<u8>) = saved.read()?;
        self.shelves = [first, rmp_serde::from_slice(&second)?];
        Ok(())
    }
}

#[test]
fn a_path_in_a_systems_state_follows_the_game_unless_the_system_encodes_it_itself() {
    let (folder, path) = scratch("game.save");
    let at = |name: &str| folder.path().join(name);
    let game = |place| {
        let scene = Scene::text(at(place), "systems.archivist.shelves = ['shelf', 'shelf']");
        Engine::builder(Registry::new().system::<Archivist>()).scene(scene)
    };
    game("old/game.toml").build().unwrap().request(Request::Save(path.clone())).unwrap();
    let engine = game("new/game.toml").load(&path).build().unwrap();
    let shelves = &engine.system::<Archivist>().unwrap().shelves;
    assert_eq!(shelves.each_ref().map(Location::as_path), [at("new/shelf"), at("old/shelf")]);
}

#[test]
fn systems_of_every_timing_learn_how_a_save_or_a_load_has_ended() {
    let ((_folder, path), (heard, log)) = (scratch("game.save"), Log::pair());
    let note = move |who: &str, outcome: &RequestOutcome| {
        let kind = if matches!(outcome.request, Request::Save(_)) { "save" } else { "load" };
        log.push(format!("{who} {kind} {}", outcome.error.as_ref().map_or("done", |_| "failed")));
    };
    let also = note.clone();
    let rig = Rig::new()
        .script::<0>(
            |setup| setup.receives::<RequestOutcome>(),
            move |task, _| task.events().for_each(|(_, it)| note("a", it)),
        )
        .script::<INPUT>(
            |setup| setup.receives::<RequestOutcome>(),
            move |task, _| task.events().for_each(|(_, it)| also("input", it)),
        );
    let mut engine = rig.build();
    for (request, words) in [
        (Request::Load(path.clone()), "load failed"),
        (Request::Save(path.join("inside")), "save failed"),
        (Request::Save(path.clone()), "save done"),
        (Request::Load(path.clone()), "load done"),
    ] {
        engine.host(|host| host.request(request)).unwrap();
        run(&mut engine, 2);
        let mut heard = heard.take();
        heard.sort();
        assert_eq!(heard, [format!("a {words}"), format!("input {words}")]);
    }
    run(&mut rig.builder().load(&path).build().unwrap(), 2);
    assert_eq!(heard.take(), ["input load done", "a load done"]);
}
