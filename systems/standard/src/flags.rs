//! The run flags.

use std::path::{Path, PathBuf};

use purlin::{EngineBuilder, Mode};

use crate::multiplayer::NetFlags;

/// The flags that choose what is in the scene.
#[derive(clap::Args, Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct SceneFlags {
    /// Set a variable, or with SYSTEM.NAME a system's setting
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    pub set: Vec<(String, String)>,
    /// Leave a system out
    #[arg(long, value_name = "SYSTEM")]
    pub without: Vec<String>,
    /// Load systems from a dynamic library
    #[arg(long, value_name = "FILE")]
    pub module: Vec<PathBuf>,
}

#[derive(clap::Args, Clone, Default)]
pub(crate) struct RunFlags {
    /// No window and no sound card; one clock a frame, unpaced, unless --fps is given
    #[arg(long)]
    pub headless: bool,
    /// Stop after exactly N clocks
    #[arg(long, value_name = "N")]
    pub clocks: Option<u64>,
    /// Run in real time at N frames a second
    #[arg(long, value_name = "N", value_parser = rate)]
    pub fps: Option<f64>,
    /// Threads that run frame work, the main one included [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Override the scene's mode
    #[arg(long, value_name = "lock-step|free-step", value_parser = mode)]
    pub mode: Option<Mode>,
    /// Override the scene's seed
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub scene: SceneFlags,
    /// The size of the window or the picture, in pixels [default: 1280x720, times the display's scale]
    #[arg(long, value_name = "WxH", value_parser = size)]
    pub size: Option<[u32; 2]>,
    /// Save the last frame
    #[arg(long, value_name = "FILE.png")]
    pub screenshot: Option<PathBuf>,
    /// Mix the sound to a file, in step with the clock
    #[arg(long, value_name = "FILE.wav")]
    pub audio_out: Option<PathBuf>,
    /// Write the journal as the run goes
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Play a recording back and check its hashes
    #[arg(long, value_name = "FILE")]
    pub replay: Option<PathBuf>,
    /// Record the run, then replay it on another number of threads, and from saves at sampled clocks
    #[arg(long, conflicts_with = "replay")]
    pub verify_determinism: bool,
    /// Have the replay run up to this clock before its first frame
    #[arg(long, value_name = "CLOCK", requires = "replay")]
    pub seek: Option<u64>,
    /// The budget of history; 0 turns it off [default: 512 in a window that has the monitor, and else 0]
    #[arg(long, value_name = "MB")]
    pub history: Option<u64>,
    /// After every clock, go back N and run forward again, and stop at a difference
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub verify_rewind: Option<u64>,
    /// Press the scene's actions and move its axes at random
    #[arg(long, value_name = "SEED")]
    pub monkey: Option<u64>,
    /// At the end, print the last clocks on which this value changed, and who posted it
    #[arg(long, value_name = "OBJECT.VALUE", value_parser = value_of_object)]
    pub blame: Vec<(String, String)>,
    /// Write the whole state at the end
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Start from a saved state
    #[arg(long, value_name = "FILE")]
    pub load: Option<PathBuf>,
    /// Keep the player's options here [default: in the user's folder, unless the run is headless]
    #[arg(long, value_name = "FILE.toml")]
    pub options: Option<PathBuf>,
    /// Write the report of the run
    #[arg(long, value_name = "FILE.json")]
    pub report: Option<PathBuf>,
    /// Start Tracy's client, on loopback
    #[arg(long)]
    pub tracy: bool,
    /// Write the profile as a Chrome trace, for Perfetto
    #[arg(long, value_name = "FILE.json")]
    pub trace: Option<PathBuf>,
    #[command(flatten)]
    pub net: NetFlags,
}

/// What the command line says of a run. See [`App::prepare`](crate::App::prepare).
pub struct Choices<'a>(pub(crate) &'a RunFlags);

impl Choices<'_> {
    /// What `--set` gives a variable or a setting.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.scene.set.iter().rev().find(|(given, _)| given == name).map(|(_, value)| &**value)
    }

    /// The same, as a `T`.
    ///
    /// # Errors
    /// If it does not read as one.
    pub fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(&self, name: &str) -> purlin::Result<Option<T>> {
        let parse =
            |text: &str| text.parse().map_err(|why| purlin::Error::new(format!("`{name}` cannot be `{text}`: {why}")));
        self.get(name).map(parse).transpose()
    }

    /// What `--seed` gives.
    pub fn seed(&self) -> Option<u64> {
        self.0.seed
    }

    /// `false` for a headless run that goes as fast as it can.
    pub fn is_real_time(&self) -> bool {
        !self.0.headless || self.0.fps.is_some() || self.0.net.is_session()
    }
}

pub(crate) fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("expected NAME=VALUE")
}

fn value_of_object(text: &str) -> Result<(String, String), &'static str> {
    text.rsplit_once('.')
        .filter(|(object, value)| !object.is_empty() && !value.is_empty())
        .map(|(object, value)| (object.into(), value.into()))
        .ok_or("expected OBJECT.VALUE, such as hero.position")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.1..=100_000.0).contains(rate)).ok_or("expected a number from 0.1 to 100000")
}

fn mode(text: &str) -> Result<Mode, &'static str> {
    [Mode::LockStep, Mode::FreeStep]
        .into_iter()
        .find(|mode| mode.to_string() == text)
        .ok_or("expected lock-step or free-step")
}

fn size(text: &str) -> Result<[u32; 2], &'static str> {
    let side = |side: &str| side.parse().ok().filter(|side| (1..=16_384).contains(side));
    text.split_once(['x', 'X'])
        .and_then(|(width, height)| Some([side(width)?, side(height)?]))
        .ok_or("expected a size such as 1280x720, up to 16384 a side")
}

/// Sets a path, in quotes so that one such as `1` stays text.
pub(crate) fn set_path(builder: EngineBuilder, name: &str, path: &Path) -> EngineBuilder {
    builder.set(name, &serde_json::Value::from(Path::new(".").join(path).to_string_lossy()).to_string())
}

fn given<T>(
    builder: EngineBuilder,
    flag: Option<T>,
    apply: impl FnOnce(EngineBuilder, T) -> EngineBuilder,
) -> EngineBuilder {
    match flag {
        Some(value) => apply(builder, value),
        None => builder,
    }
}

impl SceneFlags {
    pub fn apply(&self, builder: EngineBuilder) -> EngineBuilder {
        let builder = self.set.iter().fold(builder, |builder, (name, value)| builder.set(name, value));
        let builder = self.module.iter().fold(builder, EngineBuilder::module);
        self.without.iter().fold(builder, |builder, system| builder.without(system))
    }
}

impl RunFlags {
    pub fn leaves_out(&self, system: &str) -> bool {
        self.scene.without.iter().any(|name| name == system)
    }

    pub fn apply(&self, builder: EngineBuilder) -> EngineBuilder {
        let mut builder = self.scene.apply(builder);
        builder = given(builder, self.headless.then_some(()), |builder, ()| builder.headless());
        builder = given(builder, self.trace.as_ref(), EngineBuilder::trace);
        builder = given(builder, self.clocks, EngineBuilder::clocks);
        builder = given(builder, self.fps, EngineBuilder::fps);
        builder = given(builder, self.threads.map(usize::from), EngineBuilder::threads);
        builder = given(builder, self.mode, EngineBuilder::mode);
        builder = given(builder, self.seed, EngineBuilder::seed);
        builder = given(builder, self.size, |builder, [width, height]| builder.size(width, height));
        builder =
            given(builder, self.screenshot.as_ref(), |builder, path| set_path(builder, "graphics.screenshot", path));
        builder = given(builder, self.audio_out.as_ref(), |builder, path| set_path(builder, "audio.output", path));
        builder = given(builder, self.report.as_ref(), |builder, path| builder.writes("the report", path));
        builder = given(builder, self.options.as_ref(), EngineBuilder::options);
        builder = given(builder, self.record.as_ref(), EngineBuilder::record);
        builder = given(builder, self.replay.as_ref(), EngineBuilder::replay);
        builder = given(builder, self.seek, EngineBuilder::seek);
        builder = given(builder, self.history, EngineBuilder::history);
        builder = given(builder, self.verify_rewind, EngineBuilder::verify_rewind);
        builder = given(builder, self.monkey, EngineBuilder::monkey);
        builder = self.blame.iter().fold(builder, |builder, (object, value)| builder.blame(object, value));
        builder = given(builder, self.save.as_ref(), EngineBuilder::save);
        given(builder, self.load.as_ref(), EngineBuilder::load)
    }
}
