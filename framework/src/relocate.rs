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
        self.rewrite(bytes, MAX_LAYERS)
    }

    fn rewrite(&self, mut bytes: &[u8], layers: usize) -> Option<Vec<u8>> {
        let mut value =
            rmpv::decode::read_value_with_max_depth(&mut bytes, MAX_DEPTH).ok().filter(|_| bytes.is_empty())?;
        let mut moved = Vec::new();
        (self.visit(&mut value, layers.checked_sub(1)?) && rmpv::encode::write_value(&mut moved, &value).is_ok())
            .then_some(moved)
    }

    /// Returns whether it changed anything.
    fn visit(&self, value: &mut Value, layers: usize) -> bool {
        let mut any = |so_far: bool, value: &mut Value| self.visit(value, layers) | so_far;
        match value {
            Value::Array(items) => items.iter_mut().fold(false, any),
            Value::Map(entries) => entries.iter_mut().flat_map(|(key, value)| [key, value]).fold(false, &mut any),
            Value::Binary(bytes) => self.rewrite(bytes, layers).map(|moved| *bytes = moved).is_some(),
            Value::String(text) => {
                text.as_str().and_then(|text| self.moved(text)).map(|path| *text = path.into()).is_some()
            }
            _ => false,
        }
    }

    fn moved(&self, text: &str) -> Option<String> {
        let path = self.to.join(Path::new(text).strip_prefix(&self.from).ok()?);
        path.exists().then(|| path.to_string_lossy().into_owned())
    }
}
