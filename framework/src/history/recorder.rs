//! A recording as it is written.

use std::path::Path;

use super::hashes::{Hashes, Ledger};
use super::journal::Entries;
use super::provenance::Provenance;
use super::recording::Writer;
use super::replay::{EVEN_FLOATS, FULL_PATHS};
use crate::codec::Bytes;
use crate::error::Result;
use crate::loader::Fingerprint;
use crate::request::Request;
use crate::system::Catalog;

pub(crate) struct Recorder {
    writer: Writer,
    ledger: Ledger,
    /// How many of the next entry's changes of scene are in a save that the file has, or is about to get.
    skipped: usize,
    /// The game has gone on from another state than the last clock led to. The file tells that as the load of this save.
    jump: Option<Bytes>,
}

impl Recorder {
    /// `save` is what it starts from, if that is the middle of a run.
    pub fn create(path: &Path, fingerprint: &Fingerprint, save: Option<&Bytes>, catalog: &Catalog) -> Result<Self> {
        let mut header = fingerprint.clone();
        Provenance::THIS_BUILD.add_to(&mut header);
        if catalog.hash_root.evens_floats {
            header.set(EVEN_FLOATS, true);
        }
        if catalog.hash_root.folder().is_some() != catalog.root.folder().is_some() {
            header.set(FULL_PATHS, true);
        }
        let mut writer = Writer::create(path, catalog.root.clone(), &header)?;
        save.map_or(Ok(()), |save| writer.append(save))?;
        Ok(Self { writer, ledger: Ledger::default(), skipped: 0, jump: None })
    }

    /// The next clock starts from a save, which was made after this many of its changes of scene.
    pub(super) fn start_over(&mut self, skipped: usize, jump: Option<Bytes>) {
        (self.skipped, self.jump) = (skipped, jump);
    }

    pub(super) fn append(&mut self, entries: &Entries, hashes: Option<&Hashes>) -> Result<()> {
        let delta = hashes.map(|hashes| self.ledger.write(hashes));
        if self.skipped == 0 && self.jump.is_none() {
            return self.writer.append(&(entries, delta));
        }
        let (mut entries, jump) = (entries.clone(), self.jump.take());
        let skipped = std::mem::take(&mut self.skipped).min(entries.transitions.len());
        entries.transitions.splice(..skipped, jump.map(|save| (Request::Load("a rewind".into()), Some(save))));
        self.writer.append(&(&entries, delta))
    }

    /// Writes down the changes of scene that came after the last clock.
    pub(super) fn close(mut self, entries: &Entries) -> Result<()> {
        if entries.transitions.len() <= self.skipped && self.jump.is_none() {
            return Ok(());
        }
        self.append(&Entries { transitions: entries.transitions.clone(), is_end: true, ..Entries::NONE }, None)
    }
}
