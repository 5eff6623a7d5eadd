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

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Ok(rmp_serde::from_slice(bytes)?)
}

/// Hashes the serialised form, which is what two runs must agree on.
pub(crate) fn hash<T: Serialize + ?Sized>(seed: u64, value: &T) -> u64 {
    let mut bytes = Buffer(smallvec::SmallVec::new());
    // A value that fails half way does so in every run, and its first half still counts.
    let _ = rmp_serde::encode::write(&mut bytes, value);
    xxhash_rust::xxh3::xxh3_64_with_seed(&bytes.0, seed)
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

/// A kind of file, which starts with its magic bytes and its version as a little-endian `u32`.
pub(crate) struct Format {
    pub magic: [u8; 8],
    pub version: u32,
    pub kind: &'static str,
}

impl Format {
    pub const HEADER: usize = 12;

    pub fn header(&self) -> Vec<u8> {
        [&self.magic[..], &self.version.to_le_bytes()].concat()
    }

    /// Returns what follows the header. A file of another kind is refused before it is read.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let (mut file, mut header) = (std::fs::File::open(path)?, Vec::new());
        file.by_ref().take(Self::HEADER as u64).read_to_end(&mut header)?;
        let Some(version) =
            header.strip_prefix(&self.magic).and_then(<[u8]>::first_chunk).map(|version| u32::from_le_bytes(*version))
        else {
            return Err(Error::new(format!("it is not a Purlin {}", self.kind)));
        };
        if version != self.version {
            return Err(Error::new(format!(
                "it has format version {version}, and this release reads version {}",
                self.version
            )));
        }
        let mut rest = Vec::new();
        file.read_to_end(&mut rest)?;
        Ok(rest)
    }
}
