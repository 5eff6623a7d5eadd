//! How values become bytes in saves and recordings: MessagePack, with field names, so that any
//! serde type works and a type can gain fields.

use std::io::Read;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::root::Root;

pub(crate) type Bytes = serde_bytes::ByteBuf;

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Bytes> {
    Ok(rmp_serde::to_vec_named(value)?.into())
}

/// Far past any real value, and shallow enough for any thread's stack.
pub(crate) const MAX_DEPTH: usize = 512;

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut reader).map_err(|error| match error {
        rmp_serde::decode::Error::DepthLimitExceeded => {
            Error::new(format!("its lists and structs nest more than {MAX_DEPTH} deep"))
        }
        error => error.into(),
    })
}

/// Encodes what is to be stored, and refuses it unless it reads back as an `R`. Where the reader's type
/// is not known, `IgnoredAny` still checks the depth.
pub(crate) fn encode_for<R: DeserializeOwned>(value: &(impl Serialize + ?Sized)) -> Result<Bytes> {
    let bytes = encode(value)?;
    let error = |error: Error| error.context("it could not be read back");
    decode::<R>(&bytes).map(|_| bytes).map_err(error)
}

/// Hashes the serialised form, which is what two runs must agree on.
pub(crate) fn hash<T: Serialize + ?Sized>(seed: u64, value: &T) -> u64 {
    let mut buffer = Buffer { short: [0; Buffer::SHORT], length: 0, long: Vec::new() };
    // A value that fails half way does so in every run, and its first half still counts.
    let _ = rmp_serde::encode::write(&mut buffer, value);
    let bytes = buffer.short.get_mut(..buffer.length).unwrap_or(&mut buffer.long);
    even_floats(bytes);
    xxhash_rust::xxh3::xxh3_64_with_seed(bytes, seed)
}

/// Gives all NaNs the same bits, and both zeros, if the current [`Root`] asks for that. Processors differ in the sign
/// and payload of the NaNs that they make, and in which zero `min` and `max` choose.
///
/// MessagePack is a row of items that each start with a marker, so nesting needs no attention.
fn even_floats(mut bytes: &mut [u8]) -> Option<()> {
    use rmp::Marker::*;
    let mut is_wanted = None;
    loop {
        let (marker, rest) = bytes.split_first_mut()?;
        let counted =
            |width| Some(width + rest.get(..width)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)));
        let marker = rmp::Marker::from_u8(*marker);
        let length = match marker {
            FixPos(_) | FixNeg(_) | FixArray(_) | FixMap(_) | Null | True | False | Reserved => 0,
            U8 | I8 => 1,
            U16 | I16 | Array16 | Map16 | FixExt1 => 2,
            FixExt2 => 3,
            F32 | U32 | I32 | Array32 | Map32 => 4,
            FixExt4 => 5,
            F64 | U64 | I64 => 8,
            FixExt8 => 9,
            FixExt16 => 17,
            FixStr(length) => length.into(),
            Str8 | Bin8 => counted(1)?,
            Str16 | Bin16 => counted(2)?,
            Str32 | Bin32 => counted(4)?,
            Ext8 => counted(1)? + 1,
            Ext16 => counted(2)? + 1,
            Ext32 => counted(4)? + 1,
        };
        let (item, rest) = rest.split_at_mut_checked(length)?;
        let number = match marker {
            F32 => f32::from_be_bytes(*item.first_chunk()?).into(),
            F64 => f64::from_be_bytes(*item.first_chunk()?),
            _ => 1.0,
        };
        if (number.is_nan() || number == 0.0 && item[0] != 0) && *is_wanted.get_or_insert_with(Root::now_evens_floats) {
            item.fill(if number.is_nan() { u8::MAX } else { 0 });
        }
        bytes = rest;
    }
}

/// About what a value owns on the heap. Rust cannot tell, so it goes by the size of the serialised form.
pub(crate) fn weight<T: Serialize + ?Sized>(value: &T) -> usize {
    /// What an allocation costs beyond its contents.
    const OVERHEAD: usize = 32;
    OVERHEAD + crate::error::guarded(|| encode(value)).map_or(0, |bytes| bytes.len())
}

/// A value is written a few bytes at a time, and each such write must come down to a store.
struct Buffer {
    short: [u8; Self::SHORT],
    length: usize,
    /// Has it all once that is longer.
    long: Vec<u8>,
}

impl Buffer {
    const SHORT: usize = 128;

    #[inline(never)]
    fn spill(&mut self, bytes: &[u8]) {
        if let Some(so_far) = self.short.get(..self.length) {
            self.long.reserve(8 * Self::SHORT);
            self.long.extend_from_slice(so_far);
        }
        self.long.extend_from_slice(bytes);
    }
}

impl std::io::Write for Buffer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        match self.short.get_mut(self.length..self.length + bytes.len()) {
            Some(room) => room.copy_from_slice(bytes),
            None => self.spill(bytes),
        }
        self.length += bytes.len();
        Ok(())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Reads a file, or refuses at once one that holds more than `limit` bytes, which is whole GiB.
pub(crate) fn read_whole(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_rest(std::fs::File::open(path)?, limit)
}

fn read_rest(file: std::fs::File, limit: u64) -> Result<Vec<u8>> {
    let (facts, mut bytes) = (file.metadata()?, Vec::new());
    if facts.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(Error::new(format!("it is larger than the limit of {} GiB", limit >> 30)));
    }
    Ok(bytes)
}

/// A kind of file, which starts with its magic bytes and its version as a little-endian `u32`.
pub(crate) struct Format {
    pub magic: [u8; 8],
    /// The one that is written. All before it are read too.
    pub version: u32,
    pub kind: &'static str,
}

impl Format {
    pub const HEADER: usize = 12;
    pub const MAX_BYTES: u64 = 4 << 30;

    pub fn header(&self) -> Vec<u8> {
        [&self.magic[..], &self.version.to_le_bytes()].concat()
    }

    /// Returns the version, and what follows the header. A file of another kind is refused before it is read.
    pub fn read(&self, path: &Path) -> Result<(u32, Vec<u8>)> {
        let (mut file, mut header) = (std::fs::File::open(path)?, Vec::new());
        file.by_ref().take(Self::HEADER as u64).read_to_end(&mut header)?;
        let Some(version) =
            header.strip_prefix(&self.magic).and_then(<[u8]>::first_chunk).map(|version| u32::from_le_bytes(*version))
        else {
            return Err(Error::new(format!("it is not a Purlin {}", self.kind)));
        };
        if !(1..=self.version).contains(&version) {
            return Err(Error::new(format!(
                "it has format version {version}, and this release reads versions 1 to {}",
                self.version
            )));
        }
        Ok((version, read_rest(file, Self::MAX_BYTES)?))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_hash_is_that_of_the_whole_encoding_at_any_length() {
        for length in 0..400 {
            let value = ("x".repeat(length), vec![1.5_f32; length % 40]);
            let encoded = rmp_serde::to_vec(&value).unwrap();
            assert_eq!(super::hash(7, &value), xxhash_rust::xxh3::xxh3_64_with_seed(&encoded, 7), "{length}");
        }
    }
}
