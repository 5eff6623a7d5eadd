//! A recording as it is read: its header, its clocks, and the check of their hashes.

use std::path::{Path, PathBuf};

use super::hashes::{Delta, Hashes, Ledger, Posted};
use super::journal::Entries;
use super::provenance::Provenance;
use super::recording::Reader;
use crate::codec::Bytes;
use crate::error::{Error, ErrorKind, Result};
use crate::loader::Fingerprint;
use crate::relocate::Move;
use crate::system::Catalog;

/// The `start` in the header of a recording whose second frame is the save that it starts from.
pub(crate) const OWN_SAVE: &str = "the save in the recording";

/// One clock in a recording. It has no hashes if it failed, or was not run as it was written.
pub(super) type Record = (Entries, Option<Delta>);

pub(super) struct Replay {
    pub reader: Reader,
    pub next: Option<Record>,
    /// `None` once a recording from another build has diverged.
    expected: Option<Ledger>,
    /// How the build that recorded it differs from this one.
    other_build: Option<String>,
    /// How many clocks it has.
    pub length: u64,
}

impl Replay {
    /// `folder` is that of the scene which it starts in.
    pub fn new(recording: Recording, now: &Fingerprint, folder: Option<&str>, catalog: &Catalog) -> Result<Self> {
        let Recording { path, mut reader, fingerprint, provenance, .. } = recording;
        let path = path.display();
        if let Some(difference) = fingerprint.difference(now) {
            return Err(Error::new(format!("{path} was recorded with another scene or other settings:{difference}")));
        }
        if reader.cut_short {
            catalog.warnings.warn(format!("{path} was cut short, and plays to its last whole clock"));
        }
        (reader.root, reader.moved) = (catalog.root.clone(), Move::between(fingerprint.folder(), folder));
        let is_ended = reader.last::<Record>().is_some_and(|(entries, _)| entries.is_end);
        let length = reader.frames_left() as u64 - u64::from(is_ended);
        let (expected, other_build) = (Some(Ledger::default()), provenance.difference());
        Ok(Self { next: reader.next()?, reader, expected, other_build, length })
    }

    /// A divergence is an error, unless the build explains it.
    pub fn check(
        &mut self,
        recorded: Delta,
        actual: &Hashes,
        posted: &[Posted],
        catalog: &Catalog,
        clock: u64,
    ) -> Result<()> {
        let Some(expected) = &mut self.expected else { return Ok(()) };
        expected.read(recorded)?;
        let Some(lines) = expected.compare(actual, posted, catalog) else { return Ok(()) };
        let Some(cause) = &self.other_build else {
            let help = "look in those systems for what differs between runs: the order of a `HashMap`, \
                        real time, unseeded random numbers, shared state";
            let error = Error::new(format!("the replay diverges at clock {clock}:{lines}"));
            return Err(error.of_kind(ErrorKind::Diverged).help(help));
        };
        catalog
            .warnings
            .warn(format!("the replay diverges at clock {clock}, since {cause}; it plays on to its end, unchecked"));
        self.expected = None;
        Ok(())
    }
}

/// The entry of a recording's header which says that paths are hashed in full, as in version 1. A later
/// version has it only if it was recorded from a replay of such a one.
pub(super) const FULL_PATHS: &str = "build.full_paths";
/// The entry which says that all NaNs are hashed alike, and both zeros. Version 1 never has it.
pub(super) const EVEN_FLOATS: &str = "build.even_floats";

/// A recording that has been opened and checked.
pub(crate) struct Recording {
    path: PathBuf,
    reader: Reader,
    /// What a replay must agree in.
    fingerprint: Fingerprint,
    provenance: Provenance,
    pub hashes_full_paths: bool,
    pub evens_floats: bool,
    /// What it starts from, if that is the middle of a run.
    pub save: Option<Bytes>,
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self> {
        let (mut reader, mut fingerprint) = Reader::open(path)?;
        let provenance = Provenance::take_from(&mut fingerprint);
        let provenance = provenance.map_err(|error| error.context(format!("cannot replay {}", path.display())))?;
        let hashes_full_paths = fingerprint.take(FULL_PATHS).is_some() || reader.version == 1;
        let evens_floats = fingerprint.take(EVEN_FLOATS).is_some();
        let mut save =
            || reader.next()?.ok_or_else(|| Error::new("it ends before its first clock").of_kind(ErrorKind::Format));
        let save = (fingerprint.get("start") == Some(OWN_SAVE)).then(&mut save).transpose();
        let save = save.map_err(|error| error.context(format!("cannot replay {}", path.display())))?;
        Ok(Self { path: path.into(), reader, fingerprint, provenance, hashes_full_paths, evens_floats, save })
    }
}

/// Checks all of a recording, and counts what is in it.
///
/// # Errors
/// If it is no recording, or is damaged.
pub fn recording_facts(path: &Path) -> Result<Vec<(&'static str, u64)>> {
    let Recording { mut reader, provenance, .. } = Recording::open(path)?;
    let mut counts = [0_u64; 3];
    while let Some((entries, _)) = reader.next::<Record>().map_err(|error| error.context(path.display()))? {
        let more =
            [usize::from(!entries.is_end), entries.posts.len() + entries.landings.len(), entries.transitions.len()];
        counts.iter_mut().zip(more).for_each(|(count, more)| *count += more as u64);
    }
    let facts = [("format", reader.version.into()), ("cut_short", reader.cut_short.into())];
    let build = [("behaviour", provenance.behaviour.into()), ("portable", provenance.is_portable.into())];
    Ok(facts.into_iter().chain(["clocks", "entries", "scene_changes"].into_iter().zip(counts)).chain(build).collect())
}
