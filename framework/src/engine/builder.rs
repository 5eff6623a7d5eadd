//! Describes an engine, and starts it.

use std::path::PathBuf;
use std::time::Duration;

use super::profiler::Profiler;
use super::record::RECORDING;
use super::report::Totals;
use super::seek::HistoryOptions;
use super::stages::{FIRST_SCENE, Stage};
use super::{Engine, Listener};
use crate::data::Data;
use crate::environment::Status;
use crate::error::{Error, Faults, Result};
use crate::files::{FileLedger, SAVE};
use crate::history::{Journal, OWN_SAVE, Recorder, Recording, Suspect};
use crate::loader::{Authored, HostInterest, Loader, Overrides, Scene};
use crate::platform::{DEFAULT_SIZE, PlatformManager, Window};
use crate::request::{Edit, Mode, Request, RequestOutcome};
use crate::root::Root;
use crate::scheduler::Pools;
use crate::state::{Event, Types};
use crate::system::{Frame, Registry};
use crate::tasks::TaskManager;
use crate::time::{FrameRate, Time};
use crate::watchdog::{Pulses, Watchdog};

/// How the engine's own loop runs.
#[derive(Clone)]
pub(super) struct Pace {
    pub headless: bool,
    pub fps: Option<f64>,
    pub steady: bool,
    pub title: String,
    /// In pixels.
    pub size: Option<[u32; 2]>,
}

/// The options of an [`Engine`]. It comes from [`Engine::builder`].
#[must_use]
pub struct EngineBuilder {
    registry: Registry,
    scenes: Vec<(String, Scene)>,
    overrides: Overrides,
    left_out: Vec<String>,
    host_hears: Vec<HostInterest>,
    listeners: [Vec<Listener>; 2],
    threads: Option<usize>,
    mode: Option<Mode>,
    record: Option<PathBuf>,
    is_for_players: bool,
    expects_guests: bool,
    replay: Option<PathBuf>,
    load: Option<PathBuf>,
    save: Option<PathBuf>,
    trace: Option<PathBuf>,
    options: Option<PathBuf>,
    modules: Vec<PathBuf>,
    outputs: Vec<(String, PathBuf)>,
    hot_reload: bool,
    history: HistoryOptions,
    seek: Option<u64>,
    monkey: Option<u64>,
    suspects: Vec<Suspect>,
    patience: Duration,
    pub(super) clocks: Option<u64>,
    pub(super) pace: Pace,
    pub(super) without_display: Option<Box<dyn FnOnce(Self) -> Self>>,
}

impl EngineBuilder {
    pub(super) fn new(registry: Registry) -> Self {
        Self {
            registry,
            scenes: vec![(FIRST_SCENE.into(), Scene::new())],
            pace: Pace { headless: false, fps: None, steady: false, title: "Purlin".into(), size: None },
            overrides: Overrides::default(),
            left_out: Vec::new(),
            host_hears: Vec::new(),
            listeners: [Vec::new(), Vec::new()],
            threads: None,
            mode: None,
            record: None,
            is_for_players: false,
            expects_guests: false,
            replay: None,
            load: None,
            save: None,
            clocks: None,
            trace: None,
            options: None,
            modules: Vec::new(),
            outputs: Vec::new(),
            hot_reload: false,
            history: HistoryOptions::default(),
            seek: None,
            monkey: None,
            suspects: Vec::new(),
            patience: Duration::from_secs(10),
            without_display: None,
        }
    }

    /// The first scene, which is called `main`.
    pub fn scene(mut self, scene: Scene) -> Self {
        self.scenes[0].1 = scene;
        self
    }

    /// A scene that a [`Request`](crate::Request) can name.
    pub fn other_scene(mut self, name: &str, scene: Scene) -> Self {
        self.scenes.push((name.into(), scene));
        self
    }

    /// Threads that run frame work, the main one included. The default is one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Overrides the first scene's mode.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// Overrides every scene's seed.
    pub fn seed(mut self, seed: u64) -> Self {
        self.overrides.seed = Some(seed);
        self
    }

    /// Overrides a variable or, as `SYSTEM.NAME`, a system's setting. `value` is read as TOML if it
    /// is TOML, and else as text. It must fit the first scene, and applies to any other that it fits.
    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.overrides.edits.push(Edit { name: name.into(), value: Data::parse_loose(value) });
        self
    }

    /// Leaves out a registered system or module, whether or not the scene uses it.
    pub fn without(mut self, name: &str) -> Self {
        self.left_out.push(name.into());
        self
    }

    /// Keeps the events of type `E` for [`Engine::take_events`].
    pub fn receives<E: Event>(mut self) -> Self {
        self.host_hears.push(Types::event::<E>);
        self
    }

    /// Calls `listener` at the start of each frame. Its error ends the run.
    pub fn on_frame_start(mut self, listener: impl FnMut(&mut Engine) -> Result<()> + Send + 'static) -> Self {
        self.listeners[0].push(Box::new(listener));
        self
    }

    /// Calls `listener` at the end of each frame. Its error ends the run.
    pub fn on_frame_end(mut self, listener: impl FnMut(&mut Engine) -> Result<()> + Send + 'static) -> Self {
        self.listeners[1].push(Box::new(listener));
        self
    }

    /// Stops after exactly this many clocks.
    pub fn clocks(self, clocks: u64) -> Self {
        Self { clocks: Some(clocks), ..self }
    }

    /// Writes the journal to a file as the run goes, with hashes of the state.
    pub fn record(self, path: impl Into<PathBuf>) -> Self {
        Self { record: Some(path.into()), ..self }
    }

    /// Takes the journal from a recording, checks its hashes, and stops at its end.
    pub fn replay(self, path: impl Into<PathBuf>) -> Self {
        Self { replay: Some(path.into()), ..self }
    }

    /// Has a [replay](Self::replay) run up to this clock before its first frame.
    pub fn seek(self, clock: u64) -> Self {
        Self { seek: Some(clock), ..self }
    }

    /// Keeps history within this many megabytes, so that the game can [seek](Request::Seek); 0 keeps none. By default
    /// it has 512 if a system [shows it](crate::Setup::shows_history), as the monitor does in a window.
    pub fn history(mut self, megabytes: u64) -> Self {
        self.history.megabytes = Some(megabytes);
        self
    }

    /// After every clock, goes back this many, or to the start of the scene, and runs forward again. A difference is an error
    /// of the kind [`Diverged`](crate::ErrorKind::Diverged) that says where. That finds what a system's snapshot leaves out.
    pub fn verify_rewind(mut self, clocks: u64) -> Self {
        self.history.verifies = Some(clocks);
        self
    }

    /// Has the system that reads the devices press the scene's actions and move its axes at random. With one clock a frame,
    /// the same seed gives the same input. In a run with a clock limit and no window, systems cannot then pause or exit.
    pub fn monkey(self, seed: u64) -> Self {
        Self { monkey: Some(seed), ..self }
    }

    /// Notes the last changes of one value of an object, for the [report](super::Report::blame). It needs no history. The object
    /// is given by its name, its id, or as `scene`. It is an error at the end if the run has had no such object or value.
    pub fn blame(mut self, object: &str, value: &str) -> Self {
        self.suspects.push(Suspect::new(object, value));
        self
    }

    /// Starts from a save.
    pub fn load(self, path: impl Into<PathBuf>) -> Self {
        Self { load: Some(path.into()), ..self }
    }

    /// Writes a save when the run finishes.
    pub fn save(self, path: impl Into<PathBuf>) -> Self {
        Self { save: Some(path.into()), ..self }
    }

    /// Writes the [profile](crate::profile) to a file as the run goes, in Chrome's trace format.
    pub fn trace(self, path: impl Into<PathBuf>) -> Self {
        Self { trace: Some(path.into()), ..self }
    }

    /// Keeps the player's [options](crate::Task::set_option) in a TOML file, which is made when the first is set.
    /// Without this they last as long as the engine. [`set`](Self::set) wins over them. A file that cannot be read
    /// is a warning, and is renamed to end in `.damaged` before another is written.
    pub fn options(self, path: impl Into<PathBuf>) -> Self {
        Self { options: Some(path.into()), ..self }
    }

    /// Names a file that the host will write, as [`Platform::writes`](crate::Platform::writes) does.
    pub fn writes(mut self, what: &str, file: impl Into<PathBuf>) -> Self {
        self.outputs.push((what.into(), file.into()));
        self
    }

    /// Loads the systems of a dynamic library, for every scene. See [`export!`](crate::export).
    pub fn module(mut self, path: impl Into<PathBuf>) -> Self {
        self.modules.push(path.into());
        self
    }

    /// [Reloads](crate::Request::Reload) the current scene's files and the dynamic libraries whenever
    /// they are saved, unless the run is recorded or replayed.
    pub fn hot_reload(self) -> Self {
        Self { hot_reload: true, ..self }
    }

    /// Says that the engine will [host a session](Engine::host_session). See [`Platform::expects_guests`](crate::Platform::expects_guests).
    #[doc(hidden)]
    pub fn expect_guests(self) -> Self {
        Self { expects_guests: true, ..self }
    }

    /// How long a task may run before a warning names it. The default is 10 seconds.
    pub fn watchdog(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Has [`run`](Self::run) open no window. It then runs one clock a frame as fast as it can,
    /// unless [`fps`](Self::fps) is given.
    pub fn headless(mut self) -> Self {
        self.pace.headless = true;
        self
    }

    /// Has [`run`](Self::run) keep real time at this many frames a second. In a window, the default
    /// is the display's rate.
    pub fn fps(mut self, fps: f64) -> Self {
        self.pace.fps = Some(fps);
        self
    }

    /// Lets the frame rate settle on a half, a third or a quarter of the cap while frames miss it.
    pub fn steady_rate(mut self) -> Self {
        self.pace.steady = true;
        self
    }

    /// The window's title.
    pub fn title(mut self, title: &str) -> Self {
        self.pace.title = title.into();
        self
    }

    /// The size in pixels of the window, or of the picture in a headless run. The default is 1280 × 720, times
    /// the display's [scale](crate::Frame::scale).
    pub fn size(mut self, width: u32, height: u32) -> Self {
        self.pace.size = Some([width, height]);
        self
    }

    /// If [`run`](Self::run) finds no display, it says so and runs headless, with the options that
    /// `adjust` returns. Without this, a missing display is an error.
    pub fn without_display(self, adjust: impl FnOnce(Self) -> Self + 'static) -> Self {
        Self { without_display: Some(Box::new(adjust)), ..self }
    }

    /// Loads the first scene into a headless engine, for a host to drive.
    ///
    /// # Errors
    /// With every fault in the options, the scene and its systems' start.
    pub fn build(self) -> Result<Engine> {
        self.start(None)
    }

    /// Reports every fault in the scenes and the files that they name. Systems start and take
    /// in their objects, and [some](crate::Setup::inits_in_check) run their `init`, but none is updated and no
    /// device is opened. Returns the warnings.
    ///
    /// # Errors
    /// With all the faults.
    pub fn check(self) -> Result<Vec<String>> {
        self.checked().map(|engine| engine.warnings())
    }

    /// For shipping: checks, and returns the files that the scenes read and those that they would write.
    #[doc(hidden)]
    pub fn inventory(self) -> Result<[Vec<PathBuf>; 2]> {
        let FileLedger { inputs, outputs, .. } = std::mem::take(&mut self.checked()?.loader.platform.files);
        Ok([inputs.into_iter().collect(), outputs.into_iter().map(|(_, path)| path).collect()])
    }

    /// For shipping: has `locate` say where each [`Location`](crate::Location) in a scene file is, and each
    /// path in a [`Request`], which it is given too.
    #[doc(hidden)]
    pub fn locate(
        mut self,
        locate: impl Fn(PathBuf, Option<&Request>) -> PathBuf + Send + Sync + std::panic::RefUnwindSafe + 'static,
    ) -> Self {
        self.overrides.locator.0 = Some(std::sync::Arc::new(locate));
        self
    }

    /// For shipping: a clock that fails ends the game, and a recording that fills the disk ends alone.
    #[doc(hidden)]
    pub fn for_players(self) -> Self {
        Self { is_for_players: true, ..self }
    }

    fn checked(self) -> Result<Engine> {
        let mut engine = self.threads(1).assemble(None, true)?;
        let (mut faults, mut next) = (Faults::default(), 0);
        while let Some(name) = engine.scenes.get(next).map(|(name, _)| name.clone()) {
            faults.check(engine.load(&name).and_then(|stage| engine.free(stage)));
            next += 1;
        }
        faults.finish().map(|()| engine)
    }

    /// The first scene's systems, their edges and the types that they share, as a Mermaid flowchart.
    ///
    /// # Errors
    /// As for [`objects`](Self::objects).
    pub fn graph(self) -> Result<String> {
        self.study(|stage| super::graph::mermaid(&stage.scene))
    }

    /// Checks the first scene as [`check`](Self::check) does, but for the contents of its files, and
    /// returns its objects.
    ///
    /// # Errors
    /// With all the faults.
    pub fn objects(self) -> Result<Vec<Authored>> {
        self.study(|stage| crate::loader::export(&stage.document, &stage.scene.simulation.catalog))
    }

    fn study<T>(self, look: impl FnOnce(&Stage) -> Result<T>) -> Result<T> {
        let mut engine = self.threads(1).assemble(None, true)?;
        engine.loader.platform.skips_files = true;
        let stage = engine.load(FIRST_SCENE)?;
        let seen = look(&stage);
        engine.free(stage).and(seen)
    }

    /// The files that the options name.
    fn files(&self) -> FileLedger {
        let own =
            [(SAVE, &self.save), (RECORDING, &self.record), ("the trace", &self.trace), ("the options", &self.options)];
        let own = own.into_iter().filter_map(|(what, path)| Some((what.into(), path.clone()?)));
        let inputs = self.scenes.iter().flat_map(|(_, scene)| scene.files()).chain(&self.replay).cloned();
        FileLedger {
            inputs: inputs.chain(std::env::current_exe()).collect(),
            loaded: self.load.clone(),
            proposed: Vec::new(),
            outputs: own.chain(self.outputs.iter().cloned()).collect(),
        }
    }

    pub(super) fn start(mut self, window: Option<Window>) -> Result<Engine> {
        let (files, trace, options) = (self.files(), self.trace.clone(), self.options.clone());
        let (mode, load, record, replay) = (self.mode, self.load.take(), self.record.take(), self.replay.take());
        let (seek, is_for_players) = (self.seek, self.is_for_players);
        match (self.history, seek, &replay) {
            (HistoryOptions { verifies: Some(0), .. }, ..) => {
                return Err(Error::new("a rewind of 0 clocks verifies nothing"));
            }
            (HistoryOptions { verifies: Some(_), megabytes: Some(0) }, ..) => {
                return Err(Error::new("rewinds cannot be verified with history off"));
            }
            (_, Some(_), None) => return Err(Error::new("only a replay can start with a seek")),
            _ => {}
        }
        let mut engine = self.assemble(window, false)?;
        (engine.loader.platform.files, engine.journal.is_for_players) = (files, is_for_players);
        if let Some(Err(error)) = options.map(|path| engine.loader.options.open(path, &engine.overrides.edits)) {
            engine.loader.platform.warn(error.to_string());
        }
        let mut replay = replay.as_deref().map(Recording::open).transpose()?;
        engine.loader.platform.replaying = replay.is_some();
        if replay.as_ref().is_some_and(|recording| recording.hashes_full_paths) {
            engine.loader.hash_root = Root::default();
        }
        engine.loader.hash_root.evens_floats = replay.as_ref().is_none_or(|recording| recording.evens_floats);
        let own_save = replay.as_mut().and_then(|recording| recording.save.take());
        match (&load, &own_save) {
            (Some(_), Some(_)) => {
                return Err(Error::new("the recording starts from a save of its own, so no other can be loaded"));
            }
            (Some(path), None) => _ = engine.load_save(path, None)?,
            (None, Some(save)) => _ = engine.load_save(std::path::Path::new(OWN_SAVE), Some(save.clone()))?,
            (None, None) => {
                let stage = engine.load(FIRST_SCENE)?;
                engine.stack.push(stage);
            }
        }
        engine.frame.status.mode = mode.unwrap_or(engine.stack[0].document.mode);
        engine.settle_in();
        // No output is opened until the inputs are known.
        trace.map_or(Ok(()), |path| engine.profiler.trace_to(&path))?;
        if record.is_some() || replay.is_some() {
            engine.watch = None;
            let mut fingerprint = engine.fingerprint(engine.top(), &engine.loader.hash_root);
            let start = load
                .as_ref()
                .map(|_| format!("a save at clock {} with hash {:016x}", engine.clock(), engine.state_hash()));
            fingerprint.set(
                "start",
                start.as_deref().unwrap_or(if own_save.is_some() { OWN_SAVE } else { "the start of the scene" }),
            );
            let folder = engine.scene(&engine.top().name)?.folder();
            let catalog = &engine.stack[0].scene.simulation.catalog;
            replay.map_or(Ok(()), |recording| {
                engine.journal.replay(recording, &fingerprint, folder.as_deref(), catalog)
            })?;
            let recorder = record.map(|path| Recorder::create(&path, &fingerprint, own_save.as_ref(), catalog));
            recorder.transpose()?.into_iter().for_each(|recorder| engine.journal.record(recorder));
        }
        engine.start_history();
        let outcome = load.map(|path| RequestOutcome { request: Request::Load(path), error: None });
        engine.carry_out_pending(outcome.into_iter().collect())?;
        seek.map_or(Ok(()), |clock| engine.request(Request::Seek(clock)))?;
        Ok(engine)
    }

    fn assemble(self, window: Option<Window>, checking: bool) -> Result<Engine> {
        let Self { registry, left_out, .. } = self;
        registry.check_names()?;
        let profiler = Profiler::new(self.trace.is_some() && !checking);
        let tasks = self.threads.map_or_else(TaskManager::per_core, TaskManager::new)?;
        let status = Status {
            paused: false,
            speed: 1.0,
            mode: self.mode.unwrap_or_default(),
            threads: tasks.threads(),
            previous_scene: None,
            current_scene: FIRST_SCENE.into(),
            next_scene: None,
            history: None,
            reversing: false,
            failure: None,
            session: None,
        };
        let mut platform = PlatformManager::new(window, checking, registry.modules.clone(), left_out.clone());
        platform.expects_guests = self.expects_guests;
        let pulses = Pulses::default();
        let watchdog = Watchdog::start(pulses.clone(), self.patience, platform.warnings.clone())?;
        let root =
            Root::new(self.scenes.iter().rfind(|(name, _)| name == FIRST_SCENE).and_then(|(_, scene)| scene.folder()));
        let (host_hears, hash_root) = (self.host_hears, root.for_hashes());
        let mut loader = Loader {
            registry,
            platform,
            left_out,
            host_hears,
            libraries: Vec::new(),
            pulses,
            options: Default::default(),
            root,
            hash_root,
        };
        self.modules.iter().try_for_each(|path| loader.link(path))?;
        Ok(Engine {
            stack: Vec::new(),
            preload: None,
            pending: Default::default(),
            cancelled: Vec::new(),
            scenes: self.scenes,
            visited: Vec::new(),
            overrides: self.overrides,
            loader,
            pools: Pools::new(tasks),
            journal: Journal::new(self.suspects),
            memory: Default::default(),
            session: None,
            history_options: self.history,
            repeats_next: false,
            has_jumped: false,
            reversal: Default::default(),
            failure: None,
            inspector: Default::default(),
            rate: FrameRate::new(self.pace.fps.map(|fps| Time::from_secs(1.0 / fps))),
            frame: Frame { monkey: self.monkey, ..Frame::first(self.pace.size.unwrap_or(DEFAULT_SIZE), status) },
            detached: Default::default(),
            totals: Totals::new(),
            profiler,
            watch: self.hot_reload.then(Default::default),
            _watchdog: watchdog,
            listeners: self.listeners,
            busy: Duration::ZERO,
            has_loaded: false,
            single_steps: 0,
            clock_limit: self.clocks,
            save_at_end: self.save,
            exiting: false,
            failed: false,
        })
    }
}
