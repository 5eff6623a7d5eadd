//! A definition as the calls that built it: what they were, and apart from that the values that they set.

use arrayvec::ArrayVec;
use serde::Serialize;

use crate::codec;
use crate::data::{self, Data, Encoded, Kind};
use crate::error::{Error, Result};

/// A call on an [`ObjectDef`](super::ObjectDef). Each has a text, and some an argument too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Call {
    Name,
    Prefab,
    With,
    Set,
    Value,
    Tag,
    Remove,
}

impl Call {
    const ALL: [Self; 7] = [Self::Name, Self::Prefab, Self::With, Self::Set, Self::Value, Self::Tag, Self::Remove];

    pub fn has_argument(self) -> bool {
        matches!(self, Self::Name | Self::Set | Self::Value)
    }

    /// The keys that lead to what it changes.
    pub fn path(self, text: &str) -> Vec<&str> {
        match self {
            Self::Name => vec!["name"],
            Self::Prefab => vec!["prefab"],
            Self::With => vec![text],
            Self::Set => text.split('.').collect(),
            Self::Value => vec!["values", text],
            Self::Tag => vec!["tags"],
            Self::Remove => vec!["remove"],
        }
    }

    pub fn apply(self, text: &str, argument: Data, definition: &mut Data) {
        let place = self.path(text).into_iter().fold(definition, Data::slot);
        match (self, &mut place.kind) {
            (Self::Name, _) => *place = argument,
            (Self::Prefab, _) => *place = Data::text(text),
            (Self::With, _) => place.merge(Data::table()),
            (Self::Set | Self::Value, _) => place.merge(argument),
            (Self::Tag | Self::Remove, Kind::List(items)) => items.push(Data::text(text)),
            (Self::Tag | Self::Remove, kind) => *kind = Kind::List(vec![Data::text(text)]),
        }
    }
}

pub(super) fn cannot_set(text: &str, error: Error) -> Error {
    error.context(format!("cannot set `{text}`"))
}

#[derive(Clone, Default)]
pub(super) struct Script {
    /// For each call a byte for its kind, one for the length of its text, and the text. Definitions
    /// that agree in this have one [shape](super::shape).
    pub calls: ArrayVec<u8, 192>,
    pub arguments: Encoded,
}

impl Script {
    /// Adds a call. Returns `false`, and stays as it was, if that does not fit.
    #[inline]
    pub fn push<T: Serialize + ?Sized>(&mut self, call: Call, text: &str, argument: &T) -> bool {
        let fits = text.len() + 2 <= self.calls.remaining_capacity()
            && (!call.has_argument() || data::encode_argument(argument, &mut self.arguments));
        fits && self.calls.try_extend_from_slice(&[call as u8, text.len() as u8]).is_ok()
            && self.calls.try_extend_from_slice(text.as_bytes()).is_ok()
    }

    pub fn calls(&self) -> impl Iterator<Item = (Call, &str)> {
        let mut rest = &self.calls[..];
        std::iter::from_fn(move || {
            let &[call, length] = rest.split_off(..2)? else { return None };
            Some((Call::ALL[usize::from(call)], str::from_utf8(rest.split_off(..usize::from(length))?).ok()?))
        })
    }

    pub fn to_data(&self) -> Result<Data> {
        let (mut definition, mut arguments) = (Data::table(), data::split_arguments(&self.arguments));
        for (call, text) in self.calls() {
            let bytes = call.has_argument().then(|| arguments.next()).flatten();
            let mut argument =
                bytes.map_or(Ok(Data::default()), codec::decode).map_err(|error| cannot_set(text, error))?;
            argument.drop_unset();
            call.apply(text, argument, &mut definition);
        }
        Ok(definition)
    }
}
