//! How values become bytes in saves and recordings: MessagePack, with field names, so that any
//! serde type works and a type can gain fields.

use std::io::Read;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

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
    let mut bytes = Buffer(smallvec::SmallVec::new());
    // A value that fails half way does so in every run, and its first half still counts.
    let _ = rmp_serde::encode::write(&mut bytes, value);
    xxhash_rust::xxh3::xxh3_64_with_seed(&bytes.0, seed)
}

/// About what a value owns on the heap. Rust cannot tell, so it goes by the size of the serialised form.
pub(crate) fn weight<T: Serialize + ?Sized>(value: &T) -> usize {
    /// What an allocation costs beyond its contents.
    const OVERHEAD: usize = 32;
    OVERHEAD + crate::error::guarded(|| encode(value)).map_or(0, |bytes| bytes.len())
}

struct Buffer(smallvec::SmallVec<[u8; 256]>);

impl std::io::Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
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
