//! The file of a recording.
//!
//! After the header come frames: the scene's fingerprint, a save if it starts in mid-run, and then one for each clock. A frame is its
//! length (4 bytes), a check of that length (2 bytes), its MessagePack payload, and a CRC-32 of the
//! payload that is seeded with the frame before's. All numbers are little-endian. The check of the
//! length is what tells a file that was cut short from one whose length was damaged.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::codec::{self, Format};
use crate::error::{Error, ErrorKind, Result};
use crate::relocate::Move;
use crate::root::Root;

const FORMAT: Format = Format { magic: *b"PURLINRC", version: 2, kind: "recording" };

fn length_check(length: &[u8]) -> [u8; 2] {
    (crc32fast::hash(length) as u16).to_le_bytes()
}

fn checksum(previous: u32, payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(previous);
    hasher.update(payload);
    hasher.finalize()
}

pub(super) struct Writer {
    file: File,
    path: PathBuf,
    checksum: u32,
    root: Root,
}

impl Writer {
    pub fn create(path: &Path, root: Root, first: &impl Serialize) -> Result<Self> {
        let file = File::create(path).and_then(|mut file| file.write_all(&FORMAT.header()).map(|()| file));
        let mut writer = Self {
            file: file.map_err(|error| Error::cannot_write(path, error))?,
            path: path.into(),
            checksum: 0,
            root,
        };
        writer.append(first)?;
        Ok(writer)
    }

    /// Hands the frame to the operating system at once, so that it outlives a crash.
    pub fn append(&mut self, record: &impl Serialize) -> Result<()> {
        let payload = self.root.enter(|| codec::encode_for::<IgnoredAny>(record));
        let payload = payload.map_err(|error| Error::cannot_write(&self.path, error))?;
        let length = u32::try_from(payload.len())?.to_le_bytes();
        self.checksum = checksum(self.checksum, &payload);
        let frame = [&length[..], &length_check(&length), &payload, &self.checksum.to_le_bytes()].concat();
        self.file.write_all(&frame).map_err(|error| Error::cannot_write(&self.path, error))
    }
}

pub(super) struct Reader {
    bytes: Vec<u8>,
    frames: std::vec::IntoIter<Range<usize>>,
    pub cut_short: bool,
    pub version: u32,
    pub root: Root,
    /// If the game has moved since a recording of version 1.
    pub moved: Option<Move>,
}

impl Reader {
    /// Checks the whole file, and returns its first frame.
    pub fn open<T: DeserializeOwned>(path: &Path) -> Result<(Self, T)> {
        let open = || {
            let mut reader = Self::split(FORMAT.read(path)?)?;
            let first = reader.next()?.ok_or_else(|| Error::new("it ends before its first clock"))?;
            Ok((reader, first))
        };
        open().map_err(|error: Error| {
            error.or_kind(ErrorKind::Format).context(format!("cannot replay {}", path.display()))
        })
    }

    fn split((version, bytes): (u32, Vec<u8>)) -> Result<Self> {
        let (mut frames, mut at, mut previous) = (Vec::new(), 0, 0);
        while let Some([length @ .., low, high]) = bytes[at..].first_chunk::<6>() {
            let damaged = || Error::new(format!("it is damaged at byte {}", at + Format::HEADER));
            if length_check(length) != [*low, *high] {
                return Err(damaged());
            }
            let payload = at + 6..at + 6 + u32::from_le_bytes(*length) as usize;
            let Some(stored) = bytes.get(payload.end..).and_then(<[u8]>::first_chunk) else { break };
            previous = checksum(previous, &bytes[payload.clone()]);
            if previous != u32::from_le_bytes(*stored) {
                return Err(damaged());
            }
            at = payload.end + 4;
            frames.push(payload);
        }
        Ok(Self {
            cut_short: at < bytes.len(),
            bytes,
            frames: frames.into_iter(),
            version,
            root: Root::default(),
            moved: None,
        })
    }

    pub fn frames_left(&self) -> usize {
        self.frames.len()
    }

    /// Looks at the last frame. One that does not read is an error when its turn comes.
    pub fn last<T: DeserializeOwned>(&self) -> Option<T> {
        codec::decode(&self.bytes[self.frames.as_slice().last()?.clone()]).ok()
    }

    pub fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let frame = self.frames.next().map(|frame| &self.bytes[frame]).map(|bytes| {
            let moved = self.moved.as_ref().and_then(|moved| moved.apply(bytes));
            self.root.enter(|| codec::decode(moved.as_deref().unwrap_or(bytes)))
        });
        frame
            .transpose()
            .map_err(|error| error.or_kind(ErrorKind::Format).context("the recording holds something unreadable"))
    }
}
