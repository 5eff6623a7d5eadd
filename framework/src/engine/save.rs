//! Saves: the whole simulation in one file.
//!
//! After the header come a little-endian CRC-32 of the rest, and then MessagePack compressed as one
//! LZ4 block with its size in front.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Engine;
use super::stages::{FIRST_SCENE, Stage};
use crate::codec::{self, Bytes, Format};
use crate::error::{Error, Faults, Result};
use crate::loader::{Document, Files, Fingerprint, Load};
use crate::relocate::Move;
use crate::scheduler::SavedScheduler;

const FORMAT: Format = Format { magic: *b"PURLINSV", version: 1, kind: "save" };
/// LZ4 packs no tighter than this, so a larger stated size is a lie.
const MAX_RATIO: usize = 256;

#[derive(Serialize, Deserialize)]
struct SavedGame {
    /// Where the first scene's file was.
    #[serde(default)]
    folder: Option<String>,
    visited: Vec<String>,
    stack: Vec<SavedStage>,
}

#[derive(Serialize, Deserialize)]
struct SavedStage {
    name: String,
    shows_below: bool,
    seed: u64,
    clock_hz: u32,
    fingerprint: Fingerprint,
    scheduler: SavedScheduler,
}

impl Engine {
    pub(super) fn fingerprint(&self, stage: &Stage) -> Fingerprint {
        Fingerprint::new(&stage.document, &stage.scheduler.catalog, &self.workshop.registry)
    }

    /// The file is replaced atomically: whatever happens, it holds the old save or the new one.
    pub(super) fn save(&mut self, path: &Path) -> Result<()> {
        let mut stack = Vec::new();
        for at in 0..self.stack.len() {
            let scheduler = self.stack[at].scheduler.save(&self.pools.frame)?;
            let stage = &self.stack[at];
            let Document { seed, clock_hz, .. } = *stage.document;
            stack.push(SavedStage {
                name: stage.name.clone(),
                shows_below: stage.shows_below,
                seed,
                clock_hz,
                fingerprint: self.fingerprint(stage),
                scheduler,
            });
        }
        let game = SavedGame { folder: self.scene(FIRST_SCENE)?.folder(), visited: self.visited.clone(), stack };
        let body = codec::encode(&game)?;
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

    /// The scenes that run now are freed only once all the saved ones are back. Returns what the
    /// file held, which a replay passes as `recorded`, since the file may have changed by then.
    pub(super) fn load_save(&mut self, path: &Path, recorded: Option<Bytes>) -> Result<Bytes> {
        let load = || {
            let bytes = recorded.map_or_else(|| FORMAT.read(path).map(Bytes::from), Ok)?;
            let game = unpack(&bytes, self.scene(FIRST_SCENE)?.folder())?;
            Ok((self.restore(&game)?, bytes))
        };
        let (restored, bytes) =
            load().map_err(|error: Error| error.context(format!("cannot load {}", path.display())))?;
        let mut faults = Faults::default();
        for stage in std::mem::replace(&mut self.stack, restored).into_iter().rev() {
            faults.check(self.free(stage));
        }
        faults.finish().map(|()| bytes)
    }

    fn restore(&mut self, game: &SavedGame) -> Result<Vec<Stage>> {
        let read =
            |engine: &Self, name: &str| Document::read(engine.scene(name)?, &engine.overrides, name == FIRST_SCENE);
        for name in &game.visited {
            let document = read(self, name)?;
            self.learn_scenes(name, &document);
        }
        let mut stack = Vec::new();
        for saved in &game.stack {
            let document = Document { seed: saved.seed, clock_hz: saved.clock_hz.max(1), ..read(self, &saved.name)? };
            let stage =
                self.stage(&saved.name, Load::again(Arc::new(document), Files::default()), Some(&saved.scheduler))?;
            if let Some(difference) = saved.fingerprint.difference(&self.fingerprint(&stage)) {
                let kept = "its objects, values and variables are used as they were";
                self.workshop.platform.warn(format!("the scene has changed since the save; {kept}:{difference}"));
            }
            if self.overrides.seed.is_some_and(|seed| seed != saved.seed) {
                self.workshop.platform.warn(format!("a save keeps its own seed, which is {}", saved.seed));
            }
            stack.push(Stage { shows_below: saved.shows_below && !stack.is_empty(), ..stage });
        }
        if stack.is_empty() { Err(Error::new("it holds no scene")) } else { Ok(stack) }
    }
}

/// `folder` is where the first scene's file is now.
fn unpack(bytes: &[u8], folder: Option<String>) -> Result<SavedGame> {
    let whole =
        bytes.split_first_chunk().filter(|(checksum, body)| u32::from_le_bytes(**checksum) == crc32fast::hash(body));
    let sized = whole.and_then(|(_, body)| lz4_flex::block::uncompressed_size(body).ok());
    let (size, packed) = sized
        .filter(|(size, packed)| size / MAX_RATIO <= packed.len() && *size as u64 <= Format::MAX_BYTES / 2)
        .ok_or_else(|| Error::new("it is damaged or cut short"))?;
    let body = lz4_flex::decompress(packed, size)?;
    let game: SavedGame = codec::decode(&body)?;
    let moved = Move::between(game.folder.as_deref(), folder.as_deref()).and_then(|moved| moved.apply(&body));
    moved.map_or(Ok(game), |body| codec::decode(&body))
}
