//! A scene as its author gives it.

use std::path::PathBuf;

use serde::Serialize;

use crate::data::{Data, Kind};
use crate::error::Result;
use crate::request::Mode;
use crate::system::ObjectDef;

/// The description of a scene: files, text, code, or code on top of those. Whatever a scene file
/// can say can be said here. Nothing is read or checked until an engine loads it.
///
/// ```
/// # use purlin::{ObjectDef, Scene};
/// let scene = Scene::new()
///     .seed(7)
///     .set("physics.gravity", [0.0, -1.6, 0.0])
///     .prefab("crate", ObjectDef::new().set("physics.shape", "cuboid"))
///     .object(ObjectDef::from_prefab("crate").name("first").set("geometry.position", [0, 5, 0]));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Scene {
    /// Each is a path, and its text if that is not to be read from the file.
    pub(super) includes: Vec<(PathBuf, Option<String>)>,
    pub(super) data: Result<Data>,
}

impl Default for Scene {
    fn default() -> Self {
        Self { includes: Vec::new(), data: Ok(Data::table()) }
    }
}

impl Scene {
    /// An empty scene.
    pub fn new() -> Self {
        Self::default()
    }

    /// The scene in a file.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new().include(path)
    }

    /// The scene in `text`, as if it were the file at `path`: errors name that path, and other
    /// paths are relative to it.
    pub fn text(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        Self { includes: vec![(path.into(), Some(text.into()))], ..Self::new() }
    }

    /// Adds a file's contents. What is set in code overrides them.
    pub fn include(mut self, path: impl Into<PathBuf>) -> Self {
        self.includes.push((path.into(), None));
        self
    }

    /// Loads the systems of a dynamic library. See [`export!`](crate::export).
    pub fn module(self, path: impl Into<PathBuf>) -> Self {
        self.put(Data::of(&path.into()), |data| append(data, "modules"))
    }

    /// Sets the seed of all random numbers.
    pub fn seed(self, seed: u64) -> Self {
        self.put(Data::of(&seed), |data| data.slot("seed"))
    }

    /// Sets the scheduler's mode.
    pub fn mode(self, mode: Mode) -> Self {
        self.put(Data::of(&mode), |data| data.slot_at("scheduler.mode"))
    }

    /// Sets the number of clocks in a second of game time.
    pub fn clock_hz(self, hz: u32) -> Self {
        self.put(Data::of(&hz), |data| data.slot_at("scheduler.clock_hz"))
    }

    /// Loads a system, even if no object names it.
    pub fn with(self, system: &str) -> Self {
        self.put(Ok(Data::table()), |data| data.slot("systems").slot(system))
    }

    /// Sets a variable or, as `SYSTEM.NAME`, a system's setting.
    pub fn set(self, name: &str, value: impl Serialize) -> Self {
        self.put(Data::of(&value), |data| {
            if name.contains('.') { data.slot("systems").slot_at(name) } else { data.slot("variables").append(name) }
        })
    }

    /// Adds a prefab.
    pub fn prefab(self, name: &str, prefab: ObjectDef) -> Self {
        self.put(definition(prefab), |data| data.slot("prefabs").append(name))
    }

    /// Adds an object.
    pub fn object(self, object: ObjectDef) -> Self {
        self.put(definition(object), |data| append(data, "objects"))
    }

    /// For shipping: the paths of the files and texts that it includes itself.
    #[doc(hidden)]
    pub fn includes_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.includes.iter_mut().map(|(path, _)| path)
    }

    /// For shipping: passes the dotted key and the contents of each text that was set in code to `replace`, which
    /// may return other contents.
    #[doc(hidden)]
    pub fn replace_texts(&mut self, replace: &mut dyn FnMut(&str, &str) -> Option<String>) {
        fn visit(key: &str, data: &mut Data, replace: &mut dyn FnMut(&str, &str) -> Option<String>) {
            match &mut data.kind {
                Kind::Text(text) => replace(key, text).into_iter().for_each(|new| *text = new.into()),
                Kind::List(items) => {
                    (0..).zip(items).for_each(|(at, item)| visit(&format!("{key}.{at}"), item, replace))
                }
                Kind::Table(entries) => {
                    entries.iter_mut().for_each(|it| visit(&format!("{key}.{}", it.key), &mut it.value, replace));
                }
                _ => {}
            }
        }
        self.data.iter_mut().for_each(|data| visit("scene", data, replace));
    }

    /// The files that it includes itself.
    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.includes.iter().filter(|(_, text)| text.is_none()).map(|(path, _)| path)
    }

    /// Where its first file is.
    pub(crate) fn folder(&self) -> Option<String> {
        Some(std::path::absolute(&self.includes.first()?.0).ok()?.parent()?.to_string_lossy().into_owned())
    }

    fn put(mut self, value: Result<Data>, place: impl FnOnce(&mut Data) -> &mut Data) -> Self {
        match (&mut self.data, value) {
            (Ok(data), Ok(value)) => place(data).merge(value),
            (Ok(_), Err(error)) => self.data = Err(error),
            (Err(_), _) => {}
        }
        self
    }
}

/// A new place at the end of the list under `key`.
fn append<'a>(data: &'a mut Data, key: &str) -> &'a mut Data {
    let list = data.slot(key);
    if list.is_nothing() {
        list.kind = Kind::List(Vec::new());
    }
    let Kind::List(items) = &mut list.kind else { unreachable!("only this sets `{key}`") };
    items.push_mut(Data::default())
}

fn definition(object: ObjectDef) -> Result<Data> {
    object.into_data().unwrap_or_else(|| Ok(Data::table()))
}
