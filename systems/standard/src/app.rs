//! A program that runs a scene and takes the run flags.

use std::cell::Cell;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Parser;
use purlin::{
    AtomicFile, Engine, EngineBuilder, Error, ErrorKind, Registry, Report, Request, Result, Scene, SystemStatus,
};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::command::Study;
use crate::flags::{Choices, RunFlags, set_path};
use crate::messages::with_messages;
use crate::multiplayer::{Game, SESSION_FPS};
use crate::shipping::{BlackBox, Desktop, Shipped};

/// How long a run lasts that has no window to close and no limit: ten seconds at 60 Hz.
const UNATTENDED_CLOCKS: u64 = 600;

#[derive(Parser)]
#[command(about = None, args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    study: Option<Study>,
    /// Take another scene file in place of the program's own
    #[arg(id = "scene_file", long = "scene", value_name = "FILE", global = true)]
    scene: Option<PathBuf>,
    #[command(flatten)]
    flags: RunFlags,
}

type Prepare = fn(Scene, &Choices<'_>) -> Result<Scene>;

/// A program that runs one scene and takes the run flags and `--scene FILE`, or the subcommands `check`, `graph` and `ship`.
///
/// Scene files and dynamic libraries reload as they are saved, and Ctrl-C ends the run in order.
/// With no display it says so, runs ten simulated seconds offscreen and saves a picture. At the end
/// it prints a table of each system's times. Its exit status is 0 for success, 1 for a fault in the
/// input or the run, and 2 for wrong usage.
#[must_use]
pub struct App {
    pub(crate) name: String,
    /// Its folder among the user's settings.
    pub(crate) home: PathBuf,
    pub(crate) registry: Registry,
    pub(crate) scene: Scene,
    has_own_scene: bool,
    pub(crate) shipped: Option<Shipped>,
    /// The words that it was started with.
    pub(crate) command: Vec<String>,
    greeting: Option<String>,
    prepare: Option<Prepare>,
    game: Game,
}

impl App {
    /// `name` is the window's title, the stem of the picture that a run with no display saves, and the folder
    /// among the user's settings in which the player's options are kept.
    pub fn new(name: &str, registry: Registry, scene: Scene) -> Self {
        Self {
            name: name.into(),
            home: name.into(),
            registry,
            scene,
            has_own_scene: true,
            shipped: None,
            command: Vec::new(),
            greeting: None,
            prepare: None,
            game: Game::default(),
        }
    }

    /// Text for the start of a run that is not headless, such as a list of keys.
    pub fn greeting(self, text: &str) -> Self {
        Self { greeting: Some(text.into()), ..self }
    }

    /// The game's own version, such as `env!("CARGO_PKG_VERSION")`. A guest with another is refused.
    pub fn version(mut self, version: &str) -> Self {
        self.game.version = version.into();
        self
    }

    /// How many players a session has room for. The default is 8.
    pub fn max_players(mut self, players: u8) -> Self {
        self.game.max_players = Some(players);
        self
    }

    /// Has `prepare` finish the scene once the flags are known, before any window opens. That is the
    /// place for slow work such as baking a world. The subcommands do it too, and so does a shipped game.
    pub fn prepare(self, prepare: Prepare) -> Self {
        Self { prepare: Some(prepare), ..self }
    }

    /// Runs with the flags of the process's command line.
    pub fn main(mut self) -> ExitCode {
        let shipped = Shipped::find();
        let desktop = shipped.is_some().then(Desktop::join);
        let Arguments { mut study, scene, mut flags } = Arguments::parse();
        let (desktop, mut title) = (desktop.filter(|_| study.is_none() && !flags.headless), self.name.clone());
        with_messages(|| {
            let run = || {
                self.shipped = shipped.transpose()?;
                if let Some(shipped) = &self.shipped {
                    (title, self.name, self.home) =
                        (shipped.name().into(), shipped.name().into(), shipped.home().into());
                    // The program's own path may be a relative one.
                    let words = std::env::current_exe().map(Into::into).into_iter().chain(std::env::args_os().skip(1));
                    self.command = words.map(|word: std::ffi::OsString| word.to_string_lossy().into_owned()).collect();
                    if scene.is_none() {
                        shipped.add_flags(study.as_mut().map_or(&mut flags.scene, Study::flags_mut));
                    }
                }
                self.has_own_scene = scene.is_none();
                self.scene = scene.map_or(self.scene, Scene::file);
                match study {
                    Some(study) => study.run(self, "the scene"),
                    None => self.run(flags),
                }
            };
            run().inspect_err(|error| desktop.iter().for_each(|desktop| desktop.tell(&title, error)))
        })
    }

    pub(crate) fn finish_scene(&mut self, flags: &RunFlags) -> Result<()> {
        let scene = std::mem::take(&mut self.scene);
        self.scene = self.prepare.unwrap_or(|scene, _| Ok(scene))(scene, &Choices(flags))?;
        if let Some(shipped) = self.shipped.as_ref().filter(|_| self.has_own_scene) {
            self.scene = shipped.scene(std::mem::take(&mut self.scene));
        }
        Ok(())
    }

    fn builder(&self, flags: &RunFlags) -> EngineBuilder {
        let builder = flags.apply(Engine::builder(self.registry.clone()).scene(self.scene.clone()).title(&self.name));
        self.shipped.iter().fold(builder, |builder, shipped| shipped.redirect(builder))
    }

    pub(crate) fn run(self, mut flags: RunFlags) -> Result<()> {
        flags.tracy.then(purlin::profile::start_tracy).transpose()?;
        crate::outputs::check(&flags)?;
        let shipped = self.shipped.as_ref().filter(|_| flags.replay.is_none());
        let black_box = shipped.and_then(|shipped| {
            BlackBox::open(shipped, &mut flags, &self.command)
                .inspect_err(|error| tracing::warn!("a failure will leave no trace: {error}"))
                .ok()
        });
        black_box.into_iter().fold(self.play(flags), |outcome, black_box| black_box.close(outcome))
    }

    fn play(mut self, mut flags: RunFlags) -> Result<()> {
        if !flags.headless && flags.options.is_none() {
            flags.options = dirs::config_dir().map(|folder| folder.join(&self.home).join("options.toml"));
        }
        flags.fps = flags.fps.or((flags.headless && flags.net.is_session()).then_some(SESSION_FPS));
        self.finish_scene(&flags)?;
        if let Some(greeting) = self.greeting.as_ref().filter(|_| !flags.headless) {
            eprintln!("{greeting}");
        }
        let scratch = flags.verify_determinism.then(tempfile::tempdir).transpose()?;
        if let Some(scratch) = &scratch {
            flags.record.get_or_insert(scratch.path().join("run.recording"));
            flags.clocks = flags.clocks.or(flags.headless.then_some(UNATTENDED_CLOCKS));
        }
        let (report, picture) = self.run_once(&flags)?;
        if let Some(path) = &flags.report {
            AtomicFile::replace(path, (serde_json::to_string_pretty(&report)? + "\n").as_bytes())?;
        }
        // A reader that has closed the pipe does not want the rest.
        let _ = writeln!(std::io::stdout(), "{report}");
        let has_drawn = report.systems.get("graphics").is_some_and(|graphics| graphics.status == SystemStatus::Running);
        match picture {
            Some(path) if has_drawn => {
                _ = writeln!(std::io::stdout(), "the last frame is in {}", std::path::absolute(&path)?.display())
            }
            Some(path) if flags.screenshot.is_some() => {
                return Err(Error::cannot_write(&path, Error::new("the graphics system is not running")));
            }
            _ => {}
        }
        if flags.verify_determinism { self.verify(flags, &report) } else { Ok(()) }
    }

    /// Returns the report, and the path of the picture that was asked for.
    fn run_once(&self, flags: &RunFlags) -> Result<(Report, Option<PathBuf>)> {
        let picture = Rc::new(Cell::new(flags.screenshot.clone()));
        let wants_picture = cfg!(feature = "graphics") && flags.screenshot.is_none() && !flags.leaves_out("graphics");
        let default_picture = wants_picture.then(|| PathBuf::from(format!("{}.png", self.name)));
        let (has_end, chosen) = (flags.clocks.is_some() || flags.replay.is_some(), picture.clone());
        let pace = flags.net.is_session().then(|| flags.fps.unwrap_or(SESSION_FPS));
        let offscreen = move |builder: EngineBuilder| {
            let mut builder = pace.into_iter().fold(builder, EngineBuilder::fps);
            if let Some(path) = default_picture {
                builder = set_path(builder, "graphics.screenshot", &path);
                chosen.set(Some(path));
            }
            if has_end || pace.is_some() { builder } else { builder.clocks(UNATTENDED_CLOCKS) }
        };
        let builder = stop_on_signals(self.builder(flags))?.without_display(offscreen);
        let builder = flags.net.attach(&self.game, builder)?;
        let is_played = self.shipped.is_some() && flags.replay.is_none();
        let builder = if is_played { builder.for_players() } else { builder.hot_reload() };
        Ok((builder.run()?, picture.take()))
    }

    fn verify(&self, flags: RunFlags, first: &Report) -> Result<()> {
        let threads = if first.threads == 1 { 4 } else { 1 };
        let mut replay = RunFlags {
            headless: true,
            threads: Some(threads),
            replay: flags.record.clone(),
            fps: Default::default(),
            screenshot: Default::default(),
            audio_out: Default::default(),
            record: Default::default(),
            save: Default::default(),
            trace: Default::default(),
            options: Default::default(),
            clocks: Default::default(),
            history: Default::default(),
            verify_rewind: Default::default(),
            monkey: Default::default(),
            blame: Default::default(),
            ..flags
        };
        replay.scene.without.extend(cfg!(feature = "graphics").then(|| "graphics".into()));
        let cuts = purlin::verify_saves(|| self.builder(&replay)).map_err(|error| {
            // A recording holds only hashes. To name the object and the field, both sides must run again.
            let as_first = self.builder(&RunFlags { threads: Some(first.threads as u16), ..replay.clone() });
            match (error.kind() == ErrorKind::Diverged)
                .then(|| purlin::first_difference(as_first, self.builder(&replay)))
            {
                Some(Ok(Some(found))) => {
                    Error::new(format!("{error}\non {} and on {threads} threads, {found}", first.threads))
                }
                _ => error,
            }
        })?;
        eprintln!(
            "deterministic: {} clocks gave the same hashes on {} and on {threads} threads",
            first.clocks, first.threads
        );
        if !cuts.is_empty() {
            eprintln!("saves are exact: the run went on unchanged from each of {}", cuts.len());
        }
        Ok(())
    }
}

/// Has Ctrl-C and SIGTERM end the run in order. A second one ends the process at once, since a task may hang.
fn stop_on_signals(builder: EngineBuilder) -> Result<EngineBuilder> {
    let is_told = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, is_told.clone())?;
        signal_hook::flag::register(signal, is_told.clone())?;
    }
    Ok(builder.on_frame_start(
        move |engine| if is_told.load(Ordering::Relaxed) { engine.request(Request::Exit) } else { Ok(()) },
    ))
}
