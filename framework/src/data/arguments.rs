//! Settings that differ from object to object, kept apart from the tree that they belong in.
//!
//! A definition that is built in code at run time has the same keys again and again, with other values.
//! So its tree is compiled once, with a [`Kind::Argument`] in the place of each value, and each object
//! brings only those values: each as a byte for its length, and then MessagePack.

use std::fmt;

use arrayvec::ArrayVec;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize};

use super::{AnyKind, Data, Kind};
use crate::codec::MAX_DEPTH;
use crate::error::Result;

/// One object's arguments. Each is short enough for its length to fit in a byte.
pub(crate) type Encoded = ArrayVec<u8, 256>;

/// Adds an argument. Returns `false`, and leaves `to` as it was, if it does not fit or cannot be encoded.
#[inline]
pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, to: &mut Encoded) -> bool {
    let start = to.len();
    let is_done = to.try_push(0).is_ok()
        && value.serialize(&mut rmp_serde::Serializer::new(&mut *to).with_struct_map().with_human_readable()).is_ok();
    if is_done {
        to[start] = (to.len() - start - 1) as u8
    } else {
        to.truncate(start)
    }
    is_done
}

/// Each argument's MessagePack.
pub(crate) fn split(mut encoded: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = *encoded.split_off_first()?;
        encoded.split_off(..usize::from(length))
    })
}

/// Decodes one object's arguments after another into the same memory.
#[derive(Default)]
pub(crate) struct Arguments(Vec<Data>);

impl Arguments {
    /// Each is laid over what `inherited` has for it.
    pub fn decode(&mut self, encoded: &[u8], inherited: &[Option<Data>]) -> Result<&[Data]> {
        let mut count = 0;
        for bytes in split(encoded) {
            if count == self.0.len() {
                self.0.push(Data::default());
            }
            let (argument, mut reader) = (&mut self.0[count], rmp_serde::Deserializer::from_read_ref(bytes));
            reader.set_max_depth(MAX_DEPTH);
            Refill(argument).deserialize(&mut reader)?;
            if let Some(Some(table)) = inherited.get(count) {
                let own = std::mem::replace(argument, table.clone());
                argument.merge(own);
            }
            count += 1;
        }
        Ok(&self.0[..count])
    }
}

/// Reads as [`Data::of`] does, into a place whose lists it keeps.
struct Refill<'a>(&'a mut Data);

impl<'de> DeserializeSeed<'de> for Refill<'_> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.0.origin = None;
        deserializer.deserialize_any(self)
    }
}

macro_rules! as_any_kind {
    ($($method:ident($($value:ident: $type:ty)?))*) => {$(
        #[inline]
        fn $method<E: serde::de::Error>(self, $($value: $type)?) -> Result<(), E> {
            AnyKind.$method($($value)?).map(|kind| self.0.kind = kind)
        }
    )*};
}

impl<'de> Visitor<'de> for Refill<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        AnyKind.expecting(f)
    }

    as_any_kind!(visit_unit() visit_bool(value: bool) visit_i64(value: i64) visit_u64(value: u64));
    as_any_kind!(visit_f64(value: f64) visit_str(value: &str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut from: A) -> Result<(), A::Error> {
        if !matches!(self.0.kind, Kind::List(_)) {
            self.0.kind = Kind::List(Vec::new());
        }
        let Kind::List(items) = &mut self.0.kind else { unreachable!("it was just made a list") };
        // MessagePack states its lengths, and the bytes are this program's own.
        items.resize_with(from.size_hint().unwrap_or(0), Data::default);
        items.iter_mut().try_for_each(|item| from.next_element_seed(Refill(item)).map(drop))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        self.0.kind = AnyKind.visit_map(map)?;
        self.0.drop_unset();
        Ok(())
    }
}

impl Data {
    pub fn has_arguments(&self) -> bool {
        matches!(self.kind, Kind::Argument(_)) || self.entries().iter().any(|entry| entry.value.has_arguments())
    }

    /// The argument that it stands for, or else itself.
    #[inline(always)]
    pub fn resolved<'a>(&'a self, arguments: &'a [Data]) -> &'a Data {
        match self.kind {
            Kind::Argument(at) => arguments.get(at).unwrap_or(self),
            _ => self,
        }
    }

    /// A copy with the arguments in their places.
    pub fn filled(&self, arguments: &[Data]) -> Data {
        fn fill(data: &mut Data, arguments: &[Data]) {
            match &mut data.kind {
                Kind::Argument(_) => *data = data.resolved(arguments).clone(),
                Kind::Table(entries) => entries.iter_mut().for_each(|entry| fill(&mut entry.value, arguments)),
                _ => {}
            }
        }
        let mut copy = self.clone();
        fill(&mut copy, arguments);
        copy
    }
}
