//! Reads a scene's files, and merges them and the overrides into one document.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use super::{Scene, variables};
use crate::asset::Locator;
use crate::data::{Data, Kind};
use crate::error::{Error, Faults, Origin, Result, Source};
use crate::random::key_of;
use crate::request::{Edit, Mode};

const FORMAT: u32 = 1;
const KEYS: [&str; 10] =
    ["format", "include", "modules", "seed", "scheduler", "variables", "scenes", "systems", "prefabs", "objects"];
const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_INCLUDE_DEPTH: usize = 64;
const MAX_CLOCK_HZ: u32 = 100_000;

/// What the run lays over every scene.
#[derive(Clone, Default)]
pub(crate) struct Overrides {
    pub seed: Option<u64>,
    pub edits: Vec<Edit>,
    pub locator: Locator,
}

#[derive(Clone)]
pub(crate) struct Document {
    pub seed: u64,
    pub mode: Mode,
    pub clock_hz: u32,
    pub variables: Data,
    pub systems: Data,
    pub prefabs: Data,
    pub objects: Vec<Data>,
    /// Other scenes, by the names that requests use.
    pub scenes: Vec<(String, PathBuf)>,
    /// The dynamic libraries that it names.
    pub modules: Vec<(PathBuf, Option<Origin>)>,
    /// The files that it was read from, each with the hash of its text.
    pub files: Vec<(PathBuf, u64)>,
    /// Faults that leave the rest readable, so that they are reported with those of the rest.
    pub faults: Faults,
}

#[derive(Deserialize)]
#[serde(default)]
struct SchedulerTable {
    mode: Mode,
    clock_hz: u32,
}

impl Default for SchedulerTable {
    fn default() -> Self {
        Self { mode: Mode::LockStep, clock_hz: 60 }
    }
}

impl Document {
    /// Each override must fit the `first` scene. In any other, it applies only if it fits.
    pub fn read(scene: &Scene, overrides: &Overrides, first: bool) -> Result<Self> {
        let mut merger = Merger { locator: overrides.locator.clone(), ..Merger::default() };
        // A scene from code may have a key twice in these, which merging into a table sorts out.
        ["variables", "prefabs"].into_iter().for_each(|key| *merger.root.slot(key) = Data::table());
        for (path, text) in &scene.includes {
            merger.include(path, text.clone(), &None);
        }
        merger.add(scene.data.clone()?);
        let Merger { mut root, mut objects, modules, files, mut faults, is_partial, .. } = merger;
        if is_partial {
            faults.finish()?;
        }

        let mut part = |key| root.take(key).unwrap_or_else(Data::table);
        let [mut variables, mut systems, mut prefabs, mut scheduler, scenes] =
            ["variables", "systems", "prefabs", "scheduler", "scenes"].map(&mut part);
        for Edit { name, value } in &overrides.edits {
            let uses = |system| {
                [&systems]
                    .into_iter()
                    .chain(prefabs.entries().iter().map(|entry| &entry.value))
                    .chain(&objects)
                    .any(|table| table.get(system).is_some())
            };
            match name.split_once('.') {
                Some((system, _)) if first || uses(system) => *systems.slot_at(name) = value.clone(),
                None if variables.get(name).is_some() => *variables.slot(name) = value.clone(),
                None if first => faults.add(Error::unknown("variable", name, variables.keys())),
                _ => {}
            }
        }
        let by_name = variables.entries().iter().map(|entry| (&*entry.key, &entry.value)).collect();
        for data in [&mut systems, &mut prefabs, &mut scheduler].into_iter().chain(&mut objects) {
            variables::substitute(data, &by_name, &mut faults);
        }

        let seed = root.get("seed").and_then(|seed| faults.check(seed.read_plain(&"for `seed`")));
        let SchedulerTable { mode, clock_hz } =
            faults.check(scheduler.read_plain(&"in `[scheduler]`")).unwrap_or_default();
        if !(1..=MAX_CLOCK_HZ).contains(&clock_hz) {
            let origin = scheduler.get("clock_hz").and_then(|hz| hz.origin.clone());
            faults.add(Error::new(format!("`clock_hz` must be from 1 to {MAX_CLOCK_HZ}")).at(&origin));
        }
        let scenes = scenes
            .entries()
            .iter()
            .filter_map(|entry| Some((entry.key.to_string(), faults.check(beside(&entry.value, "in `[scenes]`"))?)))
            .collect();
        Ok(Self {
            seed: overrides.seed.or(seed).unwrap_or(0),
            mode,
            clock_hz: clock_hz.clamp(1, MAX_CLOCK_HZ),
            variables,
            systems,
            prefabs,
            objects,
            scenes,
            modules,
            files,
            faults,
        })
    }

    /// Whether any of its files now reads otherwise.
    pub fn is_stale(&self) -> bool {
        self.files.iter().any(|(path, hash)| read_text(path).ok().is_none_or(|text| key_of(&text) != *hash))
    }
}

/// A path, relative to the file that holds it.
fn beside(data: &Data, owner: &str) -> Result<PathBuf> {
    let folder = data.origin.as_ref().and_then(|origin| origin.source.path.parent());
    Ok(folder.unwrap_or(Path::new("")).join(data.read_plain::<String>(&owner)?))
}

/// Included files come first, so that the file that includes them overrides them.
#[derive(Default)]
struct Merger {
    root: Data,
    objects: Vec<Data>,
    /// The files being read, and those done with. A file that two others include counts once.
    open: Vec<(PathBuf, String)>,
    done: std::collections::HashSet<PathBuf>,
    modules: Vec<(PathBuf, Option<Origin>)>,
    files: Vec<(PathBuf, u64)>,
    faults: Faults,
    /// Whether something was left unread, so that faults in the rest may only follow from that.
    is_partial: bool,
    locator: Locator,
}

impl Merger {
    fn include(&mut self, path: &Path, text: Option<String>, from: &Option<Origin>) {
        let identity = path.canonicalize().unwrap_or_else(|_| path.into());
        if let Some(at) = self.open.iter().position(|(open, _)| *open == identity) {
            let error = Error::cycle("files", self.open[at..].iter().map(|(_, shown)| &**shown));
            return self.faults.add(error.help("a file cannot include itself").at(from));
        }
        if self.open.len() == MAX_INCLUDE_DEPTH {
            return self.give_up(Error::new(format!("includes nest deeper than {MAX_INCLUDE_DEPTH} files")).at(from));
        }
        if self.done.contains(&identity) {
            return;
        }
        let text = text
            .map_or_else(|| read_text(path).inspect(|text| self.files.push((path.into(), key_of(text)))), Ok)
            .map_err(|error| error.context(format!("cannot read {}", path.display())).at(from));
        let source = |text| Source { path: path.into(), text: tidy(text), locator: self.locator.clone() };
        match text.and_then(|text| Data::parse(&Arc::new(source(text)))) {
            Ok(data) => {
                self.open.push((identity, path.display().to_string()));
                self.add(data);
                self.done.extend(self.open.pop().map(|(identity, _)| identity));
            }
            Err(error) => self.give_up(error),
        }
    }

    fn give_up(&mut self, error: Error) {
        self.is_partial = true;
        self.faults.add(error);
    }

    fn paths(&mut self, data: &mut Data, key: &str) -> Vec<(PathBuf, Option<Origin>)> {
        let Some(Data { kind: Kind::List(paths), .. }) = data.take(key) else { return Vec::new() };
        let owner = format!("in `{key}`");
        paths.into_iter().filter_map(|path| Some((self.faults.check(beside(&path, &owner))?, path.origin))).collect()
    }

    fn add(&mut self, mut data: Data) {
        if let Some(format) = data.take("format")
            && self.faults.check(format.read_plain::<u32>(&"for `format`")).is_some_and(|format| format != FORMAT)
        {
            let error = Error::new(format!("this scene has format {format}, and this release reads format {FORMAT}"));
            return self.give_up(error.at(&format.origin));
        }
        for entry in data.entries() {
            let fault = match (&*entry.key, &entry.value.kind) {
                ("seed", _) | ("include" | "modules" | "objects", Kind::List(_)) => continue,
                (key @ ("include" | "modules"), _) => Error::new(format!("`{key}` must be a list of paths")),
                ("objects", _) => {
                    Error::new("`objects` must be a list of tables").help("write `[[objects]]`, with two brackets")
                }
                (key, Kind::Table(_)) if KEYS.contains(&key) => continue,
                (key, _) if KEYS.contains(&key) => Error::new(format!("`{key}` must be a table")),
                (key, _) => Error::unknown("key", key, KEYS),
            };
            self.faults.add(fault.at(&entry.origin));
        }
        for (path, origin) in self.paths(&mut data, "include") {
            self.include(&path, None, &origin);
        }
        let modules = self.paths(&mut data, "modules");
        self.modules.extend(modules);
        if let Some(Data { kind: Kind::List(objects), .. }) = data.take("objects") {
            self.objects.extend(objects);
        }
        self.root.merge(data);
    }
}

/// Without a byte-order mark, and with each accent as one character, so that names that look alike are alike.
/// And with the same line ends on every platform, which texts of several lines would otherwise show.
fn tidy(text: String) -> String {
    let text = if text.contains('\r') { text.replace("\r\n", "\n") } else { text };
    if text.is_ascii() { text } else { text.trim_start_matches('\u{feff}').nfc().collect() }
}

fn read_text(path: &Path) -> Result<String> {
    let bytes = crate::codec::read_whole(path, MAX_FILE_BYTES)?;
    if bytes.trim_ascii().is_empty() {
        return Err(Error::new("it is empty").help("a scene with nothing in it says `format = 1`"));
    }
    String::from_utf8(bytes).map_err(|error| {
        let good = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = good.iter().filter(|&&byte| byte == b'\n').count() + 1;
        Error::new(format!("line {line} is not UTF-8 text")).help("save the file as UTF-8")
    })
}
