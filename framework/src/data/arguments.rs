//! Settings that differ from object to object, kept apart from the tree that they belong in.
//!
//! A definition that is built in code at run time has the same keys again and again, with other values.
//! So its tree is compiled once, with a [`Kind::Argument`] in the place of each value, and each object
//! brings only those values: each as a byte for its length, and then MessagePack.

use std::io;

use arrayvec::ArrayVec;
use rmp::Marker;
use serde::Serialize;

use super::{Data, Kind};
use crate::codec;
use crate::error::Result;

/// One object's arguments. Each is short enough for its length to fit in a byte.
pub(crate) type Encoded = ArrayVec<u8, 256>;

/// Adds an argument. Returns `false`, and leaves `to` as it was, if it does not fit or cannot be encoded.
#[inline]
pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, to: &mut Encoded) -> bool {
    let start = to.len();
    let is_done = to.try_push(0).is_ok()
        && value.serialize(&mut rmp_serde::Serializer::new(Append(to)).with_struct_map().with_human_readable()).is_ok();
    if is_done {
        to[start] = (to.len() - start - 1) as u8
    } else {
        to.truncate(start)
    }
    is_done
}

/// Unlike `ArrayVec`'s own writer it has no loop, so a number is written with one store.
struct Append<'a>(&'a mut Encoded);

impl io::Write for Append<'_> {
    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.try_extend_from_slice(bytes).map_err(|_| io::ErrorKind::WriteZero.into())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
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
            let argument = &mut self.0[count];
            if refill_floats(argument, bytes).is_none() {
                *argument = codec::decode(bytes)?;
                argument.drop_unset();
            }
            if let Some(Some(table)) = inherited.get(count) {
                let own = std::mem::replace(argument, table.clone());
                argument.merge(own);
            }
            count += 1;
        }
        Ok(&self.0[..count])
    }
}

/// Reads a float or a short list of them, as most arguments are, into a place whose list it keeps.
#[inline]
fn refill_floats(place: &mut Data, mut bytes: &[u8]) -> Option<()> {
    #[inline(always)]
    fn refill(place: &mut Data, bytes: &mut &[u8]) -> Option<()> {
        let value = match Marker::from_u8(*bytes.split_off_first()?) {
            Marker::F32 => f32::from_be_bytes(*bytes.split_off(..4)?.as_array()?).into(),
            Marker::F64 => f64::from_be_bytes(*bytes.split_off(..8)?.as_array()?),
            _ => return None,
        };
        match place {
            Data { kind: Kind::Float(old), origin: None } => *old = value,
            _ => *place = Kind::Float(value).into(),
        }
        Some(())
    }
    let Marker::FixArray(len) = Marker::from_u8(*bytes.first()?) else { return refill(place, &mut bytes) };
    // A list of anything else would be made here only to be thrown away.
    if len > 0 && !matches!(Marker::from_u8(*bytes.get(1)?), Marker::F32 | Marker::F64) {
        return None;
    }
    if !matches!(place, Data { kind: Kind::List(items), origin: None } if items.len() == usize::from(len)) {
        *place = Kind::List(vec![Data::default(); len.into()]).into();
    }
    let (Kind::List(items), mut rest) = (&mut place.kind, &bytes[1..]) else { return None };
    items.iter_mut().try_for_each(|item| refill(item, &mut rest))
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
