//! The `purlin` command, and the subcommands that a game's own program shares with it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use purlin::{Engine, Registry, Result, Scene};

use crate::App;
use crate::flags::{RunFlags, SceneFlags};
use crate::messages::with_messages;
use crate::project::{self, NewFlags};
use crate::tools::{self, BakeFlags};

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
    /// Print a scene's systems, edges and change types as a Mermaid flowchart
    Graph {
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
    /// Start a project with one system, one scene and one test
    New(NewFlags),
}

/// What a game's program does with its own scene, if it does not run it.
#[derive(clap::Subcommand)]
pub(crate) enum Study {
    /// Report every fault in the scene and the files it names, and run nothing
    Check(SceneFlags),
    /// Print the scene's systems, edges and change types as a Mermaid flowchart
    Graph(SceneFlags),
}

impl Study {
    /// `name` is how messages speak of the scene.
    pub fn run(self, registry: Registry, scene: Scene, name: &str) -> Result<()> {
        let builder = Engine::builder(registry).scene(scene);
        match self {
            Self::Check(flags) => flags.apply(builder).check().map(|_| eprintln!("{name} has no faults")),
            // A reader that has closed the pipe does not want the rest.
            Self::Graph(flags) => flags.apply(builder).graph().map(|chart| _ = write!(std::io::stdout(), "{chart}")),
        }
    }
}

/// Is the `purlin` command, for the systems of `registry`.
pub fn command(registry: Registry) -> ExitCode {
    let (command, stem) =
        (Command::parse(), |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
    with_messages(|| match command {
        Command::Run { scene, flags } => {
            // Many games have a `scene.toml`, so each one's folder tells their options apart.
            let mut app = App::new(&stem(&scene), registry, Scene::file(&scene));
            let whole = std::path::absolute(&scene)?;
            app.home = Path::new("purlin").join(whole.parent().and_then(Path::file_name).unwrap_or_default());
            app.run(*flags)
        }
        Command::Check { scene, flags } => {
            Study::Check(flags).run(registry, Scene::file(&scene), &scene.to_string_lossy())
        }
        Command::Graph { scene, flags } => {
            Study::Graph(flags).run(registry, Scene::file(&scene), &scene.to_string_lossy())
        }
        Command::View { model, flags } => {
            let scene = tools::showcase(&registry, &model, flags.size.unwrap_or([1280, 720]))?;
            App::new(&format!("{}-view", stem(&model)), registry, scene).run(*flags)
        }
        Command::Inspect { file, json } => tools::inspect(registry, &file, json),
        Command::Bake { scene, flags } => tools::bake(&registry, &scene, &flags),
        Command::New(flags) => project::create(&flags),
    })
}
