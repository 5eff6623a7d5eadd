//! The player's options: settings of frame systems that hold in every scene, and from run to run.
//!
//! All scenes share one store. Each choice is stamped with the store's version, and a frame system takes those that
//! are newer than the last it saw before its next task. So they are no edits, and no save holds them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::data::{Data, Kind};
use crate::error::{Error, Result, Source};
use crate::files::AtomicFile;
use crate::request::Edit;
use crate::sync::Mutex;

const FORMAT: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 24;
/// The file is written once nothing has changed for this long, so a slider that is dragged costs one write.
const SETTLING: Duration = Duration::from_millis(500);

#[derive(Clone)]
struct Choice {
    /// It is nothing once the option has been reset.
    value: Data,
    /// 0 for one that this run overrides: it stays in the file, and has no effect.
    version: u64,
    /// What to go back to if its system refuses it. One from the file stays, since another build may want it.
    replaced: Option<Data>,
}

#[derive(Default)]
struct Store {
    /// By dotted path.
    choices: BTreeMap<String, Choice>,
    file: Option<PathBuf>,
    is_damaged: bool,
    changed_at: Option<Instant>,
}

#[derive(Clone, Default)]
pub(crate) struct Options(Arc<(AtomicU64, Mutex<Store>)>);

/// Calls `visit` with the dotted path of each value that is no table. A table with keys that no path can hold stays whole.
fn each_leaf(path: &str, data: Data, visit: &mut impl FnMut(String, Data)) {
    let has_odd_keys = !path.is_empty() && data.keys().any(|key| key.is_empty() || key.contains('.'));
    if has_odd_keys || !matches!(data.kind, Kind::Table(_)) {
        return visit(path.into(), data);
    }
    for entry in data.into_entries() {
        let path = if path.is_empty() { entry.key.to_string() } else { format!("{path}.{}", entry.key) };
        each_leaf(&path, entry.value, visit);
    }
}

/// What follows `name` in a path that is that one or lies under it.
fn within<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(name)?;
    rest.strip_prefix('.').or(rest.is_empty().then_some(""))
}

fn read(path: &Path) -> Result<Data> {
    let text = String::from_utf8(crate::codec::read_whole(path, MAX_FILE_BYTES)?)?;
    let mut data = Data::parse(&Arc::new(Source {
        path: path.into(),
        text: text.trim_start_matches('\u{feff}').into(),
        locator: Default::default(),
    }))?;
    match data.take("format").map(|format| format.read_plain::<u32>(&"for `format`")).transpose()? {
        None | Some(FORMAT) => Ok(data),
        Some(other) => Err(Error::new(format!("it has format {other}, and this release reads format {FORMAT}"))),
    }
}

impl Options {
    /// Takes the choices in a file, if that is there, and keeps later ones in it. `overrides` win over them.
    ///
    /// # Errors
    /// If it cannot be read. The store then works all the same, and sets the file aside before it writes one.
    pub fn open(&self, path: PathBuf, overrides: &[Edit]) -> Result<()> {
        let mut store = self.0.1.lock();
        let stored = if path.exists() { read(&path) } else { Ok(Data::table()) };
        let stored = stored.map_err(|error| error.context(format!("the options in {} are not used", path.display())));
        (store.file, store.is_damaged) = (Some(path), stored.is_err());
        each_leaf("", stored?, &mut |name, value| {
            let is_overridden = overrides.iter().any(|edit| within(&name, &edit.name).is_some());
            store.choices.insert(name, Choice { value, version: (!is_overridden).into(), replaced: None });
            self.0.0.store(1, Relaxed);
        });
        Ok(())
    }

    #[inline]
    pub fn version(&self) -> u64 {
        self.0.0.load(Relaxed)
    }

    /// With a value that is nothing, it resets the option and all under it.
    ///
    /// # Errors
    /// If the file could not hold the value.
    pub fn set(&self, name: &str, value: Data) -> Result<()> {
        let mut leaves = Data::table();
        each_leaf(name, value.clone(), &mut |path, leaf| *leaves.append(&path) = leaf);
        leaves.drop_unset();
        toml::to_string(&leaves).map_err(|why| Error::new(format!("TOML cannot hold it: {why}")))?;
        let mut store = self.0.1.lock();
        let version = self.0.0.fetch_add(1, Relaxed) + 1;
        let old = store.choices.keys().filter(|path| within(path, name).or(within(name, path)).is_some());
        let mut values: BTreeMap<String, Data> = old.map(|path| (path.clone(), Data::default())).collect();
        each_leaf(name, value, &mut |path, value| _ = values.insert(path, value));
        for (path, value) in values {
            let old = store.choices.remove(&path);
            let replaced = old.map_or_else(Data::default, |old| old.replaced.unwrap_or(old.value));
            store.choices.insert(path, Choice { value, version, replaced: Some(replaced) });
        }
        store.changed_at = Some(Instant::now());
        Ok(())
    }

    /// Lays the choices at and under `name` over `default`.
    pub fn get(&self, name: &str, mut default: Data) -> Data {
        let store = self.0.1.lock();
        for (path, choice) in store.choices.iter().filter(|(_, it)| it.version > 0 && !it.value.is_nothing()) {
            match within(path, name) {
                Some("") => default = choice.value.clone(),
                Some(rest) => *default.slot_at(rest) = choice.value.clone(),
                None => {}
            }
        }
        default
    }

    /// A system's choices since the version `seen`, which is brought up to date.
    pub fn news_for(&self, system: &str, seen: &mut u64) -> Vec<Edit> {
        let store = self.0.1.lock();
        let since = std::mem::replace(seen, self.version());
        let news = store.choices.iter().filter(|(_, choice)| choice.version > since);
        let edit = |(path, choice): (&String, &Choice)| {
            let name = within(path, system).filter(|name| !name.is_empty())?;
            Some(Edit { name: name.into(), value: choice.value.clone() })
        };
        news.filter_map(edit).collect()
    }

    /// Notes what a system has made of a choice. One that it refuses is taken back.
    pub fn settle(&self, system: &str, setting: &str, is_accepted: bool) {
        let mut store = self.0.1.lock();
        if let Some(choice) = store.choices.get_mut(&format!("{system}.{setting}"))
            && let Some(replaced) = choice.replaced.take().filter(|_| !is_accepted)
        {
            choice.value = replaced;
            store.changed_at = Some(Instant::now());
        }
    }

    /// Writes the file if anything has changed: a while ago or, with `is_last`, at all.
    pub fn store(&self, is_last: bool) -> Result<()> {
        if self.version() == 0 {
            return Ok(());
        }
        let mut store = self.0.1.lock();
        let is_due = store.changed_at.take_if(|at| is_last || at.elapsed() >= SETTLING).is_some();
        let Some(path) = store.file.clone().filter(|_| is_due) else { return Ok(()) };
        let mut all = Data::table();
        *all.slot("format") = Kind::Integer(FORMAT.into()).into();
        for (name, choice) in store.choices.iter().filter(|(_, choice)| !choice.value.is_nothing()) {
            *all.slot_at(name) = choice.value.clone();
        }
        let mut prepare = || {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            if store.is_damaged {
                std::fs::rename(&path, path.with_added_extension("damaged"))?;
                store.is_damaged = false;
            }
            Ok::<_, Error>(toml::to_string(&all)?)
        };
        AtomicFile::replace(&path, prepare().map_err(|error| Error::cannot_write(&path, error))?.as_bytes())
    }
}
