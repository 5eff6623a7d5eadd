//! A program that runs a scene and takes the run flags.

use std::cell::Cell;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use clap::{Args, FromArgMatches, Parser};
use purlin::{Engine, EngineBuilder, Error, Registry, Report, Result, Scene, SystemStatus};

use crate::flags::{Choices, RunFlags, SceneFlags, set_path};
use crate::messages::with_messages;
use crate::tools::{self, BakeFlags};

/// How long a run lasts that has no window to close and no limit: ten seconds at 60 Hz.
const UNATTENDED_CLOCKS: u64 = 600;

/// Purlin, a multithreaded task-graph engine framework
#[derive(Parser)]
#[command(name = "purlin", version)]
enum Command {
    /// Run a scene file with the standard systems
    Run {
        scene: PathBuf,
        #[command(flatten)]
        flags: Box<RunFlags>,
    },
    /// Report every fault in a scene and the files it names, and run nothing
    Check {
        scene: PathBuf,
        #[command(flatten)]
        flags: SceneFlags,
    },
    /// Show a glTF model, framed and lit, with its first animation playing
    View {
        model: PathBuf,
        #[command(flatten)]
        flags: Box<RunFlags>,
    },
    /// Print the facts of a model, an image, a sound, a pack or a recording
    Inspect {
        file: PathBuf,
        /// As JSON
        #[arg(long)]
        json: bool,
    },
    /// Prepare the objects of a scene file for streaming
    Bake {
        scene: PathBuf,
        #[command(flatten)]
        flags: BakeFlags,
    },
}

type Prepare = fn(Scene, &Choices<'_>) -> Result<Scene>;

/// A program that runs one scene and takes the run flags.
///
/// With no display it says so, runs ten simulated seconds offscreen and saves a picture. At the end
/// it prints a table of each system's times. Its exit status is 0 for success, 1 for a fault in the
/// input or the run, and 2 for wrong usage.
#[must_use]
pub struct App {
    name: String,
    registry: Registry,
    scene: Scene,
    greeting: Option<String>,
    prepare: Option<Prepare>,
}

impl App {
    /// `name` is the window's title, and the stem of the picture that a run with no display saves.
    pub fn new(name: &str, registry: Registry, scene: Scene) -> Self {
        Self { name: name.into(), registry, scene, greeting: None, prepare: None }
    }

    /// Text for the start of a run that is not headless, such as a list of keys.
    pub fn greeting(self, text: &str) -> Self {
        Self { greeting: Some(text.into()), ..self }
    }

    /// Has `prepare` finish the scene once the flags are known, before any window opens. That is the
    /// place for slow work such as baking a world.
    pub fn prepare(self, prepare: Prepare) -> Self {
        Self { prepare: Some(prepare), ..self }
    }

    /// Runs with the flags of the process's command line.
    pub fn main(self) -> ExitCode {
        let arguments = RunFlags::augment_args(clap::Command::default()).about(None).get_matches();
        let flags = RunFlags::from_arg_matches(&arguments).unwrap_or_else(|error| error.exit());
        with_messages(|| self.run(flags))
    }

    /// Is the `purlin` command, for the systems of `registry`.
    pub fn command(registry: Registry) -> ExitCode {
        let (command, stem) =
            (Command::parse(), |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
        with_messages(|| match command {
            Command::Run { scene, flags } => Self::new(&stem(&scene), registry, Scene::file(&scene)).run(*flags),
            Command::View { model, flags } => {
                let scene = tools::showcase(&registry, &model, flags.size.unwrap_or([1280, 720]))?;
                Self::new(&format!("{}-view", stem(&model)), registry, scene).run(*flags)
            }
            Command::Inspect { file, json } => tools::inspect(registry, &file, json),
            Command::Bake { scene, flags } => tools::bake(&registry, &scene, &flags),
            Command::Check { scene, flags } => {
                flags.apply(Engine::builder(registry).scene(Scene::file(&scene))).check()?;
                eprintln!("{} has no faults", scene.display());
                Ok(())
            }
        })
    }

    fn builder(&self, flags: &RunFlags) -> EngineBuilder {
        flags.apply(Engine::builder(self.registry.clone()).scene(self.scene.clone()).title(&self.name))
    }

    fn run(mut self, mut flags: RunFlags) -> Result<()> {
        check_outputs(&flags)?;
        if let Some(prepare) = self.prepare {
            self.scene = prepare(self.scene, &Choices(&flags))?;
        }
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
            std::fs::write(path, serde_json::to_string_pretty(&report)? + "\n")
                .map_err(|error| cannot_write(path, error.into()))?;
        }
        // A reader that has closed the pipe does not want the rest.
        let _ = writeln!(std::io::stdout(), "{report}");
        let has_drawn = report.systems.get("graphics").is_some_and(|graphics| graphics.status == SystemStatus::Running);
        match picture {
            Some(path) if has_drawn => {
                _ = writeln!(std::io::stdout(), "the last frame is in {}", std::path::absolute(&path)?.display())
            }
            Some(path) if flags.screenshot.is_some() => {
                return Err(cannot_write(&path, Error::new("the graphics system is not running")));
            }
            _ => {}
        }
        if flags.verify_determinism { self.verify(flags, &report) } else { Ok(()) }
    }

    /// Returns the report, and the path of the picture that was asked for.
    fn run_once(&self, flags: &RunFlags) -> Result<(Report, Option<PathBuf>)> {
        let picture = Rc::new(Cell::new(flags.screenshot.clone()));
        let wants_picture = cfg!(feature = "graphics") && flags.screenshot.is_none() && !leaves_out(flags, "graphics");
        let default_picture = wants_picture.then(|| PathBuf::from(format!("{}.png", self.name)));
        let (has_end, chosen) = (flags.clocks.is_some() || flags.replay.is_some(), picture.clone());
        let offscreen = move |mut builder: EngineBuilder| {
            if let Some(path) = default_picture {
                builder = set_path(builder, "graphics.screenshot", &path);
                chosen.set(Some(path));
            }
            if has_end { builder } else { builder.clocks(UNATTENDED_CLOCKS) }
        };
        Ok((self.builder(flags).without_display(offscreen).run()?, picture.take()))
    }

    fn verify(&self, flags: RunFlags, first: &Report) -> Result<()> {
        let threads = if first.threads == 1 { 4 } else { 1 };
        let (fps, screenshot, audio_out, record, save, clocks) = Default::default();
        let mut replay = RunFlags {
            headless: true,
            threads: Some(threads),
            replay: flags.record.clone(),
            fps,
            screenshot,
            audio_out,
            record,
            save,
            clocks,
            ..flags
        };
        replay.scene.without.extend(cfg!(feature = "graphics").then(|| "graphics".into()));
        let second = self.builder(&replay).run().map_err(|error| error.context("the run is not deterministic"))?;
        eprintln!(
            "deterministic: {} clocks gave the same hashes on {} and on {threads} threads",
            second.clocks, first.threads
        );
        Ok(())
    }
}

fn leaves_out(flags: &RunFlags, system: &str) -> bool {
    flags.scene.without.iter().any(|name| name == system)
}

fn cannot_write(path: &Path, error: Error) -> Error {
    error.context(format!("cannot write {}", path.display()))
}

/// Finds out before the run, and not after it, that its results would have nowhere to go.
fn check_outputs(flags: &RunFlags) -> Result<()> {
    let outputs = [&flags.report, &flags.save, &flags.screenshot, &flags.audio_out, &flags.record];
    // Going on from a save and saving over it is the one sound reason to name a file twice.
    let inputs = [&flags.replay, if flags.load == flags.save { &None } else { &flags.load }];
    let mut named: Vec<PathBuf> = inputs.into_iter().flatten().map(std::path::absolute).collect::<Result<_, _>>()?;
    for path in outputs.into_iter().flatten() {
        let absolute = std::path::absolute(path)?;
        if named.contains(&absolute) {
            return Err(cannot_write(path, Error::new("another flag names that file too")));
        }
        if path.is_dir() {
            return Err(cannot_write(path, Error::new("it is a folder")));
        }
        if !absolute.parent().is_some_and(Path::is_dir) {
            return Err(cannot_write(path, Error::new("its folder does not exist")));
        }
        named.push(absolute);
    }
    for (path, system) in [(&flags.screenshot, "graphics"), (&flags.audio_out, "audio")] {
        if let Some(path) = path.as_ref().filter(|_| leaves_out(flags, system)) {
            return Err(cannot_write(path, Error::new(format!("the {system} system is left out"))));
        }
    }
    if flags.verify_determinism && flags.save.is_some() && flags.save == flags.load {
        return Err(
            Error::new("the replay needs the save that the run started from").help("give `--save` another file")
        );
    }
    Ok(())
}
