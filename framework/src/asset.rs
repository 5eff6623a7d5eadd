//! Paths of the files that a scene names.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Result};
use crate::request::Request;
use crate::root::{self, parts_backwards};

/// The path of a model, a sound or any other file that a system uses.
///
/// As a field of settings, it is relative to the scene file that holds it. The loader checks that
/// the file is there and has it loaded before clock 0; [`Task::asset`](crate::Task::asset) returns it.
///
/// Paths compare alike on every platform: `a/../b` is `b`, as it is on Windows, even if `a` is a link.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename = "$purlin::AssetPath")]
pub struct AssetPath(#[serde(with = "crate::root")] Arc<Path>);

impl AssetPath {
    /// The name by which the settings reader knows this type.
    pub(crate) const MARKER: &str = "$purlin::AssetPath";

    /// The file at `path`, which is absolute or relative to the working directory. An accent
    /// finds its file whether it is stored as one character or, as on macOS, as two.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        // Windows would give it a drive, and so another text in saves and hashes than it has elsewhere.
        let is_rooted = cfg!(windows) && path.as_os_str().as_encoded_bytes().starts_with(b"/") && !path.is_absolute();
        let path = if is_rooted { path.into() } else { std::path::absolute(path).unwrap_or_else(|_| path.into()) };
        if path.as_os_str().is_ascii() || path.exists() {
            return Self(path.into());
        }
        let composed = |name: &std::ffi::OsStr| name.to_string_lossy().nfc().collect::<String>();
        let stored = path.components().fold(PathBuf::new(), |folder, part| {
            let text = part.as_os_str().to_string_lossy();
            let usual = [
                folder.join(part),
                folder.join(text.nfc().collect::<String>()),
                folder.join(text.nfd().collect::<String>()),
            ];
            if let Some(found) = usual.into_iter().find(|path| path.exists()) {
                return found;
            }
            // A name may also mix the two forms. An ASCII one has only one.
            if text.is_ascii() {
                return folder.join(part);
            }
            let names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
            let name = names
                .filter(|name| composed(name) == composed(part.as_os_str()))
                .max_by_key(|name| name == part.as_os_str());
            folder.join(name.as_deref().unwrap_or(part.as_os_str()))
        });
        Self(stored.into())
    }

    /// The absolute path.
    pub fn as_path(&self) -> &Path {
        &self.0
    }

    /// The extension in lower case, or an empty string.
    pub fn extension(&self) -> String {
        self.0.extension().map(|extension| extension.to_string_lossy().to_lowercase()).unwrap_or_default()
    }

    /// Checks that the file exists under exactly this spelling, so that a scene that works on a
    /// case-insensitive file system works on every other. `written` is the end of the path, as the
    /// user gave it. The loader does this for the files that a scene names.
    ///
    /// # Errors
    /// If it is not there, with the real spelling if only the case differs.
    pub fn check(&self, written: &str) -> Result<()> {
        let parts: Vec<Component> = self.0.components().collect();
        let is_named = |part: &Component| matches!(part, Component::Normal(_) | Component::ParentDir);
        let own = match parts.contains(&Component::ParentDir) {
            true => Path::new(written).components().filter(is_named).count(),
            false => parts_backwards(Path::new(written)).filter(is_named).count(),
        };
        let (base, rest) = parts.split_at(parts.len().saturating_sub(own));
        let mut real: PathBuf = base.iter().collect();
        let mut spelled = PathBuf::new();
        for part in rest {
            let name = real_name(&real, part).ok_or_else(|| self.missing(written))?;
            real.push(&name);
            spelled.push(&name);
        }
        if real != *self.0 {
            let message = format!("the file `{written}` is spelled `{}`", spelled.display());
            return Err(Error::new(message).help("upper and lower case must match, as they do on Linux"));
        }
        if real.exists() { Ok(()) } else { Err(self.missing(written)) }
    }

    /// One to compare others with. Nothing is looked up for it.
    pub(crate) fn as_given(path: &Path) -> Self {
        Self(path.into())
    }

    pub(crate) fn missing(&self, written: &str) -> Error {
        Error::new(format!("cannot find the file `{written}`")).help(format!("looked for {self}"))
    }
}

/// The path of a folder or a file that a system opens or writes by itself.
///
/// As a field of settings, it is relative to the scene file that holds it. It need not exist.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "$purlin::Location")]
pub struct Location(
    #[serde(serialize_with = "root::serialize", deserialize_with = "root::deserialize_location")] PathBuf,
);

impl Location {
    /// The name by which the settings reader knows this type.
    pub(crate) const MARKER: &str = "$purlin::Location";

    /// The absolute path.
    pub fn as_path(&self) -> &Path {
        &self.0
    }
}

type Locate = dyn Fn(PathBuf, Option<&Request>) -> PathBuf + Send + Sync + std::panic::RefUnwindSafe;

/// The host's say in where a game's own files go. See [`EngineBuilder::locate`](crate::EngineBuilder::locate).
#[derive(Clone, Default)]
pub(crate) struct Locator(pub Option<Arc<Locate>>);

impl Locator {
    pub fn locate(&self, path: PathBuf, request: Option<&Request>) -> PathBuf {
        match &self.0 {
            Some(locate) => locate(path, request),
            None => path,
        }
    }
}

impl fmt::Debug for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Locator")
    }
}

/// The entry of `folder` that is called `part`, in that case or else in another.
fn real_name(folder: &Path, part: &Component) -> Option<PathBuf> {
    let Component::Normal(wanted) = part else { return Some(part.as_os_str().into()) };
    let Some(entries) = (!is_plainly_there(folder, wanted)).then(|| folder.read_dir().ok()).flatten() else {
        return Some(wanted.into());
    };
    let lower = |name: &std::ffi::OsStr| name.to_string_lossy().to_lowercase();
    let alike = entries.flatten().map(|entry| entry.file_name()).filter(|name| lower(name) == lower(wanted));
    alike.max_by_key(|name| name == wanted).map(PathBuf::from)
}

/// Whether an entry has exactly this name, as far as that shows without reading the whole folder: either
/// the name in the other case finds nothing, or it finds a file that gives this name as its own.
fn is_plainly_there(folder: &Path, name: &std::ffi::OsStr) -> bool {
    let flip = |letter: char| {
        if letter.is_lowercase() { letter.to_uppercase().to_string() } else { letter.to_lowercase().to_string() }
    };
    let other = folder.join(name.to_string_lossy().chars().map(flip).collect::<String>());
    folder.join(name).exists() && other.canonicalize().ok().is_none_or(|real| real.file_name() == Some(name))
}

impl PartialEq for AssetPath {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_os_str() == other.0.as_os_str() || parts_backwards(&self.0).eq(parts_backwards(&other.0))
    }
}

impl Eq for AssetPath {}

impl Hash for AssetPath {
    fn hash<H: Hasher>(&self, state: &mut H) {
        parts_backwards(&self.0).for_each(|part| part.hash(state));
    }
}

impl Ord for AssetPath {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        let [ours, theirs] = [self, other].map(|it| parts_backwards(&it.0).collect::<smallvec::SmallVec<[_; 16]>>());
        ours.iter().rev().cmp(theirs.iter().rev())
    }
}

impl PartialOrd for AssetPath {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for AssetPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

impl fmt::Debug for AssetPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
