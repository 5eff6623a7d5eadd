//! Where each file goes in a shipped game. They keep their places among each other, so that relative paths hold.

use std::path::{Component, Path, PathBuf};

/// The folders that a path goes up from or to. They must be there, even with nothing in them.
pub(super) fn turns(path: &Path) -> impl Iterator<Item = PathBuf> {
    let ups = path.ancestors().filter(|part| part.ends_with(".."));
    ups.flat_map(|up| [Some(up), up.parent()]).flatten().map(path_clean::clean)
}

/// The deepest folder that holds all of a game. Files on two drives of Windows have none, and it is empty.
pub(super) struct Layout(PathBuf);

impl Layout {
    pub fn holding<'a>(folders: impl Iterator<Item = &'a Path>) -> Self {
        let shared = |one: PathBuf, other: PathBuf| {
            one.components().zip(other.components()).map_while(|(own, its)| (own == its).then_some(own)).collect()
        };
        Self(folders.map(PathBuf::from).reduce(shared).unwrap_or_default())
    }

    /// From the data folder.
    pub fn place(&self, path: &Path) -> PathBuf {
        let parts = path.strip_prefix(&self.0).unwrap_or(path).components();
        let name = |part: Component| match part {
            Component::Prefix(drive) => Some(drive.as_os_str().to_string_lossy().replace([':', '\\', '?'], "").into()),
            Component::Normal(name) => Some(name.to_owned()),
            _ => None,
        };
        parts.filter_map(name).collect()
    }

    /// The way from the shipped copy of `folder` to that of `target`.
    pub fn way(&self, folder: &Path, target: &Path) -> String {
        let (from, to) = (self.place(folder), self.place(target));
        let shared = from.iter().zip(&to).take_while(|(own, its)| own == its).count();
        let up = from.iter().skip(shared).map(|_| "..".into());
        let parts = [".".into()].into_iter().chain(up).chain(to.iter().skip(shared).map(|name| name.to_string_lossy()));
        parts.collect::<Vec<_>>().join("/")
    }
}
