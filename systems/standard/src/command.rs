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
use crate::shipping::{ShipFlags, Shipped, ship};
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
    /// Write a folder that a player can run: this program, and every file that the scene needs
    Ship {
        scene: PathBuf,
        #[command(flatten)]
        flags: ShipFlags,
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
    /// Write a folder that a player can run: this program, and every file that the scene needs
    Ship(ShipFlags),
}

impl Study {
    pub fn flags_mut(&mut self) -> &mut SceneFlags {
        match self {
            Self::Check(flags) | Self::Graph(flags) => flags,
            Self::Ship(flags) => &mut flags.scene,
        }
    }

    /// `name` is how messages speak of the scene.
    pub fn run(mut self, mut app: App, name: &str) -> Result<()> {
        let unprepared = app.scene.clone();
        app.finish_scene(&RunFlags { scene: self.flags_mut().clone(), ..RunFlags::default() })?;
        let builder = || Engine::builder(app.registry.clone()).scene(app.scene.clone());
        match self {
            Self::Check(flags) => flags.apply(builder()).check().map(|_| eprintln!("{name} has no faults")),
            // A reader that has closed the pipe does not want the rest.
            Self::Graph(flags) => flags.apply(builder()).graph().map(|chart| _ = write!(std::io::stdout(), "{chart}")),
            Self::Ship(flags) => ship(&app.registry, [unprepared, app.scene.clone()], &app.name, &app.home, &flags),
        }
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Many games have a `scene.toml`, so it is their folders that tell them apart.
fn folder_of(scene: &Path) -> Result<String> {
    let whole = scene.canonicalize().or_else(|_| std::path::absolute(scene))?;
    Ok(whole.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned())
}

/// Is the `purlin` command, for the systems of `registry`. Once it is shipped, it is the game.
pub fn command(registry: Registry) -> ExitCode {
    if Shipped::find().is_some() {
        return App::new("", registry, Scene::file("")).main();
    }
    let (command, app) =
        (Command::parse(), |scene: &Path| App::new(&stem(scene), registry.clone(), Scene::file(scene)));
    with_messages(|| match command {
        Command::Run { scene, flags } => {
            let mut app = app(&scene);
            app.home = Path::new("purlin").join(folder_of(&scene)?);
            app.run(*flags)
        }
        Command::Check { scene, flags } => Study::Check(flags).run(app(&scene), &scene.to_string_lossy()),
        Command::Graph { scene, flags } => Study::Graph(flags).run(app(&scene), &scene.to_string_lossy()),
        Command::Ship { scene, flags } => {
            let (mut app, folder) = (app(&scene), folder_of(&scene)?);
            app.home = Path::new("purlin").join(format!("{folder}-{}", app.name));
            if app.name == "scene" && !folder.is_empty() {
                app.name = folder;
            }
            Study::Ship(flags).run(app, &scene.to_string_lossy())
        }
        Command::View { model, flags } => {
            let scene = tools::showcase(&registry, &model, flags.size.unwrap_or([1280, 720]))?;
            App::new(&format!("{}-view", stem(&model)), registry.clone(), scene).run(*flags)
        }
        Command::Inspect { file, json } => tools::inspect(registry.clone(), &file, json),
        Command::Bake { scene, flags } => tools::bake(&registry, &scene, &flags),
        Command::New(flags) => project::create(&flags),
    })
}
