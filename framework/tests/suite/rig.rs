//! Systems that are written as closures, and the types that the tests share.

#![allow(dead_code, reason = "two test programs use it, each a part")]

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use purlin::EngineBuilder;
pub use purlin::prelude::*;

pub const SCENE: ObjectId = ObjectId::SCENE;
pub const MODES: [Mode; 2] = [Mode::LockStep, Mode::FreeStep];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Number(pub f64);

impl Value for Number {
    const NAME: &str = "number";

    fn validate(&self) -> Result<(), &'static str> {
        if self.0.is_finite() { Ok(()) } else { Err("it is not finite") }
    }

    fn blend(&self, next: &Self, t: f32) -> Self {
        Self(self.0 + (next.0 - self.0) * f64::from(t))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label(pub u64);

impl Value for Label {
    const NAME: &str = "label";
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ping(pub u64);

impl Event for Ping {
    const NAME: &str = "ping";
}

/// The clock systems `a` to `d`, one that is not essential, and a frame system of each timing.
pub const NAMES: [&str; 7] = ["a", "b", "c", "d", "optional", "input", "screen"];
pub const OPTIONAL: usize = 4;
pub const INPUT: usize = 5;
pub const SCREEN: usize = 6;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Thing {
    pub label: u64,
    pub friend: Option<ObjectId>,
    pub file: Option<AssetPath>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    Added(u64),
    Removed(u64),
    Lost(ObjectId),
}

/// A script's private state, which is saved.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    pub notices: Vec<Notice>,
    pub sum: u64,
    pub volume: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ScriptSettings {
    volume: u32,
}

type Update<const N: usize> = Arc<dyn Fn(&mut Task<Script<N>>, &mut Memory) + Send + Sync>;
type Parts<const N: usize> = (Rc<dyn Fn(&mut Setup)>, Update<N>, Log<String>);

thread_local! {
    /// Systems start on the thread that builds the engine, which is the test's own.
    static SCRIPTS: RefCell<HashMap<usize, Box<dyn Any>>> = RefCell::default();
}

pub struct Script<const N: usize> {
    update: Update<N>,
    life: Log<String>,
    pub memory: Memory,
}

impl<const N: usize> System for Script<N> {
    const NAME: &str = NAMES[N];
    const ESSENTIAL: bool = N != OPTIONAL;
    const TIMING: Timing = match N {
        INPUT => Timing::BeforeClocks,
        SCREEN => Timing::AlongsideClocks,
        _ => Timing::Clock,
    };
    type Object = Thing;

    fn start(setup: &mut Setup) -> Result<Self> {
        let (declare, update, life): Parts<N> =
            SCRIPTS.with_borrow(|scripts| scripts[&N].downcast_ref().cloned().unwrap());
        declare(setup);
        let memory = Memory { volume: setup.settings::<ScriptSettings>()?.volume, ..Memory::default() };
        life.push(format!("start {}", Self::NAME));
        Ok(Self { update, life, memory })
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        (self.update)(task, &mut self.memory);
        self.memory.notices.clear();
        Ok(())
    }

    fn added(&mut self, _: ObjectId, thing: &mut Thing, _: &mut Task<Self>) -> Result<()> {
        self.memory.notices.push(Notice::Added(thing.label));
        Ok(())
    }

    fn removed(&mut self, _: ObjectId, thing: Thing, _: &mut Task<Self>) -> Result<()> {
        self.memory.notices.push(Notice::Removed(thing.label));
        Ok(())
    }

    fn link_lost(&mut self, _: ObjectId, subject: ObjectId, _: &mut Task<Self>) -> Result<()> {
        self.memory.notices.push(Notice::Lost(subject));
        Ok(())
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.memory.volume = settings.read::<ScriptSettings>()?.volume;
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(&self.memory)
    }

    fn restore(&mut self, saved: &Saved, _: &mut Task<Self>) -> Result<()> {
        self.memory = saved.read()?;
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        self.life.push(format!("stop {}", Self::NAME));
        Ok(())
    }
}

pub struct Rig {
    pub registry: Registry,
    pub scene: Scene,
    /// Each script's start and stop.
    pub life: Log<String>,
}

impl Rig {
    pub fn new() -> Self {
        Self::on(Scene::new())
    }

    pub fn on(scene: Scene) -> Self {
        Self { registry: Registry::new().value::<Number>().value::<Label>().event::<Ping>(), scene, life: Log::new() }
    }

    pub fn script<const N: usize>(
        self,
        declare: impl for<'a, 'b> Fn(&'a mut Setup<'b>) -> &'a mut Setup<'b> + 'static,
        update: impl Fn(&mut Task<Script<N>>, &mut Memory) + Send + Sync + 'static,
    ) -> Self {
        let parts: Parts<N> = (Rc::new(move |setup| _ = declare(setup)), Arc::new(update), self.life.clone());
        SCRIPTS.with_borrow_mut(|scripts| scripts.insert(N, Box::new(parts)));
        Self { registry: self.registry.system::<Script<N>>(), scene: self.scene.with(NAMES[N]), ..self }
    }

    pub fn builder(&self) -> EngineBuilder {
        Engine::builder(self.registry.clone()).scene(self.scene.clone()).threads(2)
    }

    pub fn build(&self) -> Engine {
        self.builder().build().unwrap()
    }
}

pub fn run(engine: &mut Engine, clocks: u64) {
    (0..clocks).for_each(|_| engine.step().unwrap());
}

/// A path in a new folder, which lasts as long as the first.
pub fn scratch(name: &str) -> (tempfile::TempDir, std::path::PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    (folder, path)
}

pub fn number(engine: &Engine, id: ObjectId) -> Option<f64> {
    engine.get::<Number>(id).map(|number| number.0)
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in:\n{text}");
}

/// A list that scripts add to, on whichever thread they run.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    /// The log and a copy of it, to move into a script.
    pub fn pair() -> (Self, Self) {
        let log = Self::new();
        (log.clone(), log)
    }

    pub fn push(&self, item: T) {
        self.0.lock().push(item);
    }

    pub fn extend(&self, items: impl IntoIterator<Item = T>) {
        self.0.lock().extend(items);
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock())
    }
}

/// A count that threads raise and wait for. A wait that is never met fails the test.
#[derive(Clone, Default)]
pub struct Signal(Arc<(Mutex<u64>, Condvar)>);

impl Signal {
    pub fn pair() -> (Self, Self) {
        let signal = Self::default();
        (signal.clone(), signal)
    }

    pub fn raise(&self) {
        *self.0.0.lock() += 1;
        self.0.1.notify_all();
    }

    pub fn wait_for(&self, count: u64) {
        let waited = self.0.1.wait_while_for(&mut self.0.0.lock(), |raised| *raised < count, Duration::from_secs(900));
        assert!(!waited.timed_out(), "the signal never came");
    }
}
