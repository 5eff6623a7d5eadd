//! The file of a save.
//!
//! After the header come a little-endian CRC-32 of the rest, and then MessagePack compressed as one
//! LZ4 block with its size in front.

use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Snapshot;
use crate::codec::{self, Bytes, Format};
use crate::error::{Error, ErrorKind, Result};
use crate::loader::Fingerprint;
use crate::relocate::Move;

const FORMAT: Format = Format { magic: *b"PURLINSV", version: 1, kind: "save" };
/// LZ4 packs no tighter than this, so a larger stated size is a lie.
const MAX_RATIO: usize = 256;

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedGame {
    /// Where the first scene's file was.
    #[serde(default)]
    pub folder: Option<String>,
    pub visited: Vec<String>,
    pub stack: Vec<SavedStage>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedStage {
    pub name: String,
    pub shows_below: bool,
    pub seed: u64,
    pub clock_hz: u32,
    pub fingerprint: Fingerprint,
    #[serde(rename = "scheduler")]
    pub snapshot: Snapshot,
}

impl SavedGame {
    /// The file is replaced atomically: whatever happens, it holds the old save or the new one.
    pub fn write(&self, path: &Path) -> Result<()> {
        let body = codec::encode(self)?;
        if body.len() as u64 > Format::MAX_BYTES / 2 {
            return Err(Error::cannot_write(path, Error::new("a save holds at most 2 GiB")));
        }
        let body = lz4_flex::compress_prepend_size(&body);
        let write = || -> std::io::Result<()> {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
            [&FORMAT.header()[..], &crc32fast::hash(&body).to_le_bytes(), &body]
                .into_iter()
                .try_for_each(|part| file.write_all(part))?;
            file.as_file().sync_all()?;
            Ok(file.persist(path).map(drop)?)
        };
        // The error's own text would name the temporary file.
        write().map_err(|error| Error::cannot_write(path, std::io::Error::from(error.kind())))
    }

    /// What the file holds after its header.
    pub fn read(path: &Path) -> Result<Bytes> {
        FORMAT.read(path).map(Bytes::from).map_err(|error| error.or_kind(ErrorKind::Format))
    }

    /// `folder` is where the first scene's file is now.
    pub fn unpack(bytes: &[u8], folder: Option<&str>) -> Result<Self> {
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
            let moved = Move::between(game.folder.as_deref(), folder).and_then(|moved| moved.apply(&body));
            moved.map_or(Ok(game), |body| codec::decode(&body))
        };
        unpack().map_err(|error| error.or_kind(ErrorKind::Format))
    }
}
