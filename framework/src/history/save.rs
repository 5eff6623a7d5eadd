//! The file of a save.
//!
//! After the header come a little-endian CRC-32 of the rest, and then MessagePack compressed as one
//! LZ4 block with its size in front.

use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::SavedScene;
use crate::codec::{self, Bytes, Format};
use crate::error::{Error, ErrorKind, Result};
use crate::files::AtomicFile;
use crate::loader::Fingerprint;
use crate::relocate::Move;
use crate::request::Request;
use crate::root::Root;

const FORMAT: Format = Format { magic: *b"PURLINSV", version: 2, kind: "save" };
/// LZ4 packs no tighter than this, so a larger stated size is a lie.
const MAX_RATIO: usize = 256;

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedGame {
    /// In version 1, where the first scene's file was. Its paths are full ones.
    #[serde(default, skip_serializing)]
    pub folder: Option<String>,
    pub visited: Vec<String>,
    pub stack: Vec<SavedStage>,
    /// The changes of scene that were to follow the save at once.
    #[serde(default)]
    pub requests: Vec<Request>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedStage {
    pub name: String,
    pub shows_below: bool,
    pub seed: u64,
    pub clock_hz: u32,
    pub fingerprint: Fingerprint,
    #[serde(rename = "scheduler")]
    pub snapshot: SavedScene,
}

impl SavedGame {
    /// What its file holds after the header.
    pub fn pack(&self, root: &Root) -> Result<Bytes> {
        let body = root.enter(|| codec::encode_for::<IgnoredAny>(self))?;
        if body.len() as u64 > Format::MAX_BYTES / 2 {
            return Err(Error::new("a save holds at most 2 GiB"));
        }
        let body = lz4_flex::compress_prepend_size(&body);
        Ok([&crc32fast::hash(&body).to_le_bytes()[..], &body].concat().into())
    }

    /// Whatever happens, the file holds the old save or the new one.
    pub fn write(&self, path: &Path, root: &Root) -> Result<()> {
        let packed = self.pack(root).map_err(|error| Error::cannot_write(path, error))?;
        AtomicFile::replace(path, &[&FORMAT.header()[..], &packed].concat())
    }

    /// What the file holds after its header.
    pub fn read(path: &Path) -> Result<Bytes> {
        FORMAT.read(path).map(|(_, bytes)| bytes.into()).map_err(|error| error.or_kind(ErrorKind::Format))
    }

    pub fn unpack(bytes: &[u8], root: &Root) -> Result<Self> {
        let unpack = || {
            let whole = bytes
                .split_first_chunk()
                .filter(|(checksum, body)| u32::from_le_bytes(**checksum) == crc32fast::hash(body));
            let sized = whole.and_then(|(_, body)| lz4_flex::block::uncompressed_size(body).ok());
            let (size, packed) = sized
                .filter(|(size, packed)| size / MAX_RATIO <= packed.len() && *size as u64 <= Format::MAX_BYTES / 2)
                .ok_or_else(|| Error::new("it is damaged or cut short"))?;
            let body = lz4_flex::decompress(packed, size)?;
            let game: Self = codec::decode(&body)?;
            let moved = Move::between(game.folder.as_deref(), root.folder()).and_then(|moved| moved.apply(&body));
            moved.map_or(Ok(game), |body| codec::decode(&body))
        };
        root.enter(unpack).map_err(|error| error.or_kind(ErrorKind::Format))
    }
}
