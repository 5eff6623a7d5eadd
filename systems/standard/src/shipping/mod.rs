//! A game as it is handed to a player: `ship` writes the folder, and the program in it finds itself shipped.

mod black_box;
mod desktop;
mod layout;
mod ship;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

pub(crate) use black_box::BlackBox;
pub(crate) use desktop::Desktop;
use purlin::{EngineBuilder, Error, Request, Result, Scene};
use serde::{Deserialize, Serialize};
pub(crate) use ship::{ShipFlags, ship};

use crate::flags::SceneFlags;

/// The folder beside the program, and the file in that which makes it a shipped game.
const DATA: &str = "data";
const MANIFEST: &str = "purlin-shipped.json";

/// Only the program that wrote it reads it, so it has no version.
#[derive(Clone, Serialize, Deserialize)]
struct Manifest {
    name: String,
    /// Its folder among the player's settings, and among their data.
    home: PathBuf,
    /// In place of those that the program's scene includes, from the data folder. There is at least one.
    includes: Vec<PathBuf>,
    /// The paths that were set in code or by a flag, by their keys, from the first scene's folder. Saves and recordings
    /// then hold them so too.
    paths: BTreeMap<String, PathBuf>,
    flags: SceneFlags,
    records: bool,
}

#[derive(Clone)]
pub(crate) struct Shipped {
    manifest: Manifest,
    data: PathBuf,
    /// Where this player's saves go.
    player: PathBuf,
}

impl Shipped {
    /// `None` unless the running program is in a shipped game's folder.
    pub fn find() -> Option<Result<Self>> {
        let data = Some(std::env::current_exe().ok()?.with_file_name(DATA)).filter(|it| it.join(MANIFEST).exists())?;
        Some(Self::open(data, &dirs::data_local_dir().unwrap_or_else(std::env::temp_dir)))
    }

    fn open(data: PathBuf, players_data: &Path) -> Result<Self> {
        let path = data.join(MANIFEST);
        let read = || Ok(serde_json::from_slice::<Manifest>(&std::fs::read(&path)?)?);
        let manifest = read().map_err(|error: Error| error.context(format!("cannot read {}", path.display())))?;
        Ok(Self { player: players_data.join(&manifest.home), manifest, data })
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn home(&self) -> &Path {
        &self.manifest.home
    }

    fn scene_folder(&self) -> PathBuf {
        self.data.join(self.manifest.includes.first().and_then(|file| file.parent()).unwrap_or("".as_ref()))
    }

    fn path_for(&self, key: &str) -> Option<String> {
        Some(self.locate(self.scene_folder().join(self.manifest.paths.get(key)?), None).to_string_lossy().into_owned())
    }

    /// The program's own scene, with the shipped files in place of the author's.
    pub fn scene(&self, mut scene: Scene) -> Scene {
        let mut includes = self.manifest.includes.iter().map(|path| self.data.join(path));
        scene.includes_mut().zip(&mut includes).for_each(|(path, shipped)| *path = shipped);
        scene.replace_texts(&mut |key, _| self.path_for(key));
        includes.fold(scene, Scene::include)
    }

    /// Puts the flags that `ship` was given before the player's own, which so win.
    pub fn add_flags(&self, flags: &mut SceneFlags) {
        let SceneFlags { set, without, module } = self.manifest.flags.clone();
        let quoted = |at: usize| Some(serde_json::Value::from(self.path_for(&format!("set.{at}"))?).to_string());
        flags.set.splice(..0, (0..).zip(set).map(|(at, (name, value))| (name, quoted(at).unwrap_or(value))));
        flags.module.splice(..0, module.into_iter().map(|path| self.data.join(path)));
        flags.without.extend(without);
    }

    /// Sends what the game would write to its own folder, or to the working directory, to the player's. Its place there
    /// goes by the way from the first scene, which stays the same when a later release has more files.
    fn locate(&self, path: PathBuf, request: Option<&Request>) -> PathBuf {
        let folder = self.scene_folder();
        let shipped = folder.join(&path);
        let Ok(way) = shipped.strip_prefix(&folder).or_else(|_| shipped.strip_prefix(&self.data)) else { return path };
        let way = path_clean::clean(way);
        let own =
            self.player.join(way.components().filter(|it| matches!(it, Component::Normal(_))).collect::<PathBuf>());
        let is_read = request.is_none_or(|request| matches!(request, Request::Load(_)) && !own.exists());
        if is_read && shipped.exists() {
            return shipped;
        }
        // If this fails, the write goes on to say why.
        let _ = own.parent().map(std::fs::create_dir_all);
        own
    }

    pub fn redirect(&self, builder: EngineBuilder) -> EngineBuilder {
        let this = self.clone();
        builder.locate(move |path, request| this.locate(path, request))
    }
}
