//! Lets a save or a recording of version 1 follow a game that has moved.
//!
//! Its paths are absolute, also inside systems' own state, whose types are not known here. So they are
//! found by their text, in the MessagePack itself. Later versions need none of this: see `root`.

use std::path::{Path, PathBuf};

use rmpv::Value;

use crate::codec::MAX_DEPTH;

/// Systems' state is MessagePack within MessagePack, and so on for at most this many layers.
const MAX_LAYERS: usize = 8;

/// What was under one folder is now under another.
pub(crate) struct Move {
    from: PathBuf,
    to: PathBuf,
}

impl Move {
    /// The move that takes the first scene's folder from `then` to `now`, if those differ.
    pub fn between(then: Option<&str>, now: Option<&str>) -> Option<Self> {
        let (mut from, mut to) = (PathBuf::from(then?), PathBuf::from(now?));
        while from.file_name().is_some() && from.file_name() == to.file_name() {
            _ = (from.pop(), to.pop());
        }
        (from != to).then_some(Self { from, to })
    }

    /// `None` if the bytes are no MessagePack, or name no file that has moved.
    pub fn apply(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        rewrite(bytes, &|value| {
            value.as_str().and_then(|text| self.moved(text)).map(|path| *value = path.into()).is_some()
        })
    }

    fn moved(&self, text: &str) -> Option<String> {
        let path = self.to.join(Path::new(text).strip_prefix(&self.from).ok()?);
        path.exists().then(|| path.to_string_lossy().into_owned())
    }
}

/// Changes a value that holds no others, and says whether it did.
type Edit<'a> = &'a dyn Fn(&mut Value) -> bool;

/// Edits all plain values in some MessagePack. `None` if the bytes are none, or nothing was changed.
pub(crate) fn rewrite(bytes: &[u8], edit: Edit<'_>) -> Option<Vec<u8>> {
    rewrite_layers(bytes, MAX_LAYERS, edit)
}

fn rewrite_layers(mut bytes: &[u8], layers: usize, edit: Edit<'_>) -> Option<Vec<u8>> {
    let mut value = rmpv::decode::read_value_with_max_depth(&mut bytes, MAX_DEPTH).ok().filter(|_| bytes.is_empty())?;
    let mut edited = Vec::new();
    (visit(&mut value, layers.checked_sub(1)?, edit) && rmpv::encode::write_value(&mut edited, &value).is_ok())
        .then_some(edited)
}

/// Returns whether it changed anything.
fn visit(value: &mut Value, layers: usize, edit: Edit<'_>) -> bool {
    let mut any = |so_far: bool, value: &mut Value| visit(value, layers, edit) | so_far;
    match value {
        Value::Array(items) => items.iter_mut().fold(false, any),
        Value::Map(entries) => entries.iter_mut().flat_map(|(key, value)| [key, value]).fold(false, &mut any),
        Value::Binary(bytes) => rewrite_layers(bytes, layers, edit).map(|edited| *bytes = edited).is_some(),
        plain => edit(plain),
    }
}
