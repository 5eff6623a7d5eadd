//! Paths in saves, recordings and hashes are relative to the first scene's folder, so that a game can move.
//!
//! Paths lie anywhere in users' types, and serde hands a type no context. So the folder is
//! [entered](Root::enter) on the thread that encodes or decodes, where the paths' own code finds it.
//!
//! A stored path is [`MARK`] and then, with `/` between its parts, the way from the folder. One that
//! lies outside the folder may or may not move with it, so a NUL and the full path follow.

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::{Component, MAIN_SEPARATOR, MAIN_SEPARATOR_STR, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serializer};

use crate::fence::{Allowed, Fence};

/// No path holds a NUL.
const MARK: &str = "\0scene\0";

/// The default has no folder, and leaves paths as they are.
#[derive(Clone, Debug, Default)]
pub struct Root {
    folder: Option<Arc<str>>,
    purpose: Purpose,
    /// Whether hashes take all NaNs alike, and both zeros. They do, but for the replay of a recording whose hashes did not.
    pub evens_floats: bool,
    pub(crate) fence: Fence,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Purpose {
    #[default]
    Storing,
    /// A hash holds no full path, since it is never read back.
    Hashing,
    /// It only waits for `Saved::new`. What a system's `save` encodes by itself, it also decodes by itself.
    Waiting,
    /// Its paths are from another machine, so their full forms mean nothing, and none is looked up.
    Foreign,
}

/// Calls a function with the calling thread's root.
pub(crate) type Access = fn(&mut dyn FnMut(&mut Root));

/// In a dynamic library, the way to the program's thread-local.
static ADOPTED: OnceLock<Access> = OnceLock::new();

pub(crate) fn access() -> Access {
    thread_local! {
        static CURRENT: RefCell<Root> = RefCell::default();
    }
    ADOPTED.get().copied().unwrap_or(|f| CURRENT.with_borrow_mut(f))
}

pub(crate) fn adopt(access: Access) {
    ADOPTED.get_or_init(|| access);
}

impl Root {
    pub fn new(folder: Option<String>) -> Self {
        Self { folder: folder.map(Into::into), purpose: Purpose::Storing, evens_floats: false, fence: Fence::new(None) }
    }

    /// Under this one, no path can be decoded.
    pub fn without_paths() -> Self {
        Self::behind(Allowed::default())
    }

    /// One with no folder, whose fence is always up.
    pub(crate) fn behind(allowed: Allowed) -> Self {
        Self { fence: Fence::new(Some(allowed)), ..Self::default() }
    }

    /// For what another machine has encoded, and whose paths are checked later.
    pub fn for_foreign(&self) -> Self {
        Self { purpose: Purpose::Foreign, ..self.clone() }
    }

    /// See [`Fence::check_setting`].
    pub fn check_setting(text: &str, is_location: bool) -> Result<(), String> {
        let mut checked = Ok(());
        access()(&mut |root| checked = root.fence.check_setting(text, is_location));
        checked
    }

    pub fn for_hashes(&self) -> Self {
        let folder = self.folder().map(|folder| plain(folder).into());
        Self { folder, purpose: Purpose::Hashing, evens_floats: true, fence: Fence::default() }
    }

    pub fn waiting(&self) -> Self {
        Self { purpose: Purpose::Waiting, ..self.clone() }
    }

    pub fn for_storing(self) -> Self {
        Self { purpose: Purpose::Storing, ..self }
    }

    pub fn folder(&self) -> Option<&str> {
        self.folder.as_deref()
    }

    pub fn current() -> Self {
        let mut current = Self::default();
        access()(&mut |root| current.clone_from(root));
        current
    }

    pub fn now_evens_floats() -> bool {
        let mut does = false;
        access()(&mut |root| does = root.evens_floats);
        does
    }

    /// `f` should only encode or decode: whatever else it serialises in binary is affected too.
    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        struct Outer(Root);
        impl Outer {
            fn trade(&mut self) {
                access()(&mut |root| std::mem::swap(root, &mut self.0));
            }
        }
        impl Drop for Outer {
            fn drop(&mut self) {
                self.trade();
            }
        }
        let mut outer = Outer(self.clone());
        outer.trade();
        f()
    }

    /// The folder and those above it, short of the file system's own root, which everything is under.
    fn ancestors(&self) -> impl Iterator<Item = &str> {
        let all = self.folder().into_iter().flat_map(|folder| Path::new(folder).ancestors());
        all.filter(|ancestor| ancestor.parent().is_some()).filter_map(Path::to_str)
    }

    fn store(&self, text: &str) -> Option<String> {
        if self.purpose == Purpose::Waiting {
            return None;
        }
        if text.starts_with(MARK) {
            return Some(format!("{MARK}\0{text}"));
        }
        // Windows takes either separator.
        let text = &*if cfg!(windows) { Cow::from(text.replace('/', MAIN_SEPARATOR_STR)) } else { text.into() };
        // Windows takes each `..` out of a path as it is made, and other systems leave it in.
        let text = &*if self.purpose == Purpose::Hashing { plain(text) } else { text.into() };
        let below = |ancestor| text.strip_prefix(ancestor)?.strip_prefix(MAIN_SEPARATOR);
        let (up, rest) = self.ancestors().enumerate().find_map(|(up, ancestor)| Some((up, below(ancestor)?)))?;
        // It must come back as the same text.
        if rest.contains('\0') || up > 0 && rest.starts_with("..") {
            return None;
        }
        let way = format!("{MARK}{}{}", "../".repeat(up), rest.replace(MAIN_SEPARATOR, "/"));
        Some(if up == 0 || self.purpose == Purpose::Hashing { way } else { format!("{way}\0{text}") })
    }

    /// A file's name as it is wherever the game lies, under a root for hashes.
    pub fn way_to(&self, file: &Path) -> String {
        let text = file.to_string_lossy();
        self.store(&text).map_or(text.into(), |stored| stored[MARK.len()..].into())
    }

    fn resolve(&self, stored: &str) -> String {
        let join = |folder: &str, rest: &str| [folder, &rest.replace('/', MAIN_SEPARATOR_STR)].join(MAIN_SEPARATOR_STR);
        let Some((way, full)) = stored.split_once('\0') else { return join(self.folder().unwrap_or("."), stored) };
        let rest = way.trim_start_matches("../");
        let moved = self.ancestors().nth((way.len() - rest.len()) / "../".len()).map(|folder| join(folder, rest));
        // A full path from another kind of system means nothing here.
        let is_foreign = self.purpose == Purpose::Foreign || self.fence.is_up();
        let is_better = |moved: &String| is_foreign || Path::new(moved).exists() || !Path::new(full).is_absolute();
        moved.filter(|moved| !way.is_empty() && is_better(moved)).unwrap_or_else(|| full.into())
    }

    /// JSON with the paths under the folder made relative, for people to compare.
    pub fn shorten(&self, json: String) -> String {
        let Some(folder) = self.folder().filter(|_| json.contains(MAIN_SEPARATOR)) else { return json };
        let quoted = serde_json::Value::from(format!("{folder}{MAIN_SEPARATOR}")).to_string();
        let short = json.replace(&quoted[..quoted.len() - 1], "\"./");
        if MAIN_SEPARATOR == '/' || short == json { short } else { short.replace(r"\\", "/") }
    }
}

/// The path with each `..` taken out, together with the name before it.
fn plain(path: &str) -> Cow<'_, str> {
    if !path.contains("..") {
        return path.into();
    }
    let parts: Vec<_> = parts_backwards(Path::new(path)).collect();
    parts.into_iter().rev().collect::<PathBuf>().to_string_lossy().into_owned().into()
}

/// The parts of a full path from its end, without any `..` or what that takes back.
pub(crate) fn parts_backwards(path: &Path) -> impl Iterator<Item = Component<'_>> {
    let mut owed = 0;
    path.components().rev().filter(move |part| {
        match part {
            Component::ParentDir => owed += 1,
            Component::Normal(_) if owed > 0 => owed -= 1,
            _ => return true,
        }
        false
    })
}

/// Serialises a text that may be a path.
pub(crate) fn serialize_text<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    let may_change = !serializer.is_human_readable() && (Path::new(text).is_absolute() || text.starts_with(MARK));
    serializer.serialize_str(may_change.then(|| Root::current().store(text)).flatten().as_deref().unwrap_or(text))
}

/// The text that [`serialize_text`] was given, or where that path has moved to.
#[inline]
pub(crate) fn text_of(stored: &str) -> Cow<'_, str> {
    stored.strip_prefix(MARK).map_or(stored.into(), |stored| Root::current().resolve(stored).into())
}

/// For `#[serde(with)]` on a path.
pub(crate) fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    let not_text = || serde::ser::Error::custom(format!("the path {} is not UTF-8", path.display()));
    serialize_text(path.to_str().ok_or_else(not_text)?, serializer)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Path>, D::Error> {
    path_of(&String::deserialize(deserializer)?, false).map(Into::into).map_err(serde::de::Error::custom)
}

pub(crate) fn deserialize_location<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    path_of(&String::deserialize(deserializer)?, true).map_err(serde::de::Error::custom)
}

fn path_of(stored: &str, is_location: bool) -> Result<PathBuf, String> {
    let (path, mut checked) = (PathBuf::from(&*text_of(stored)), Ok(()));
    access()(&mut |root| checked = root.fence.check(&path, is_location));
    checked.map(|()| path)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_as_it_was_and_only_the_folders_own_paths_move_unseen() {
        let (here, there) = (Root::new(Some("/games/old/levels".into())), Root::new(Some("/new".into())));
        for (text, moved) in [
            ("/games/old/levels/a/b.glb", "/new/a/b.glb"),
            ("/games/old/levels/../c.ogg", "/new/../c.ogg"),
            ("/games/old/levels//d/", "/new//d/"),
            ("/games/old/levels2/e", ""),
            ("/games/../f", ""),
            ("/usr/g", ""),
            ("/games/old/levels/h\0i", ""),
            ("\0scene\0j", ""),
        ] {
            let stored = here.store(text).unwrap_or(text.into());
            assert_eq!(here.enter(|| text_of(&stored)), text);
            assert_eq!(there.enter(|| text_of(&stored)), if moved.is_empty() { text } else { moved });
        }
    }
}
