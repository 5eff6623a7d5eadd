//! The journal: all that the simulation takes from outside, clock by clock.
//!
//! Every clock takes its entry from [`Journal::begin_clock`], whether the run is live, recorded or
//! replayed. Input is always applied in its stored form, so a recording holds exactly what the live run saw.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::hashes::{self, Delta, Hashes, Ledger, Posted};
use super::provenance::Provenance;
use super::recording::{Reader, Writer};
use crate::codec::Bytes;
use crate::error::{Error, Result};
use crate::loader::Fingerprint;
use crate::presentation::Presentation;
use crate::relocate::Move;
use crate::request::Request;
use crate::scheduler::Elastic;
use crate::simulation::{Entry, Input, Listener, Simulation};
use crate::state::{ChangeRecord, Directory, Outbox, Phase};
use crate::system::Catalog;
use crate::tasks::TaskManager;

/// A change of scene and, if it loads a save, what that file held.
pub(crate) type Transition = (Request, Option<Bytes>);

/// What came from outside for one clock, in the order in which it is applied.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Entries {
    /// Changes of scene since the last clock.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    transitions: Vec<Transition>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    posts: Vec<Input>,
    /// The elastic systems that land.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    landings: Vec<String>,
    /// Whether the run ended after the transitions, so that there is no clock.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_end: bool,
}

/// One clock in a recording. A clock that failed has no hashes.
type Record = (Entries, Option<Delta>);

struct Replay {
    reader: Reader,
    next: Option<Record>,
    /// `None` once a recording from another build has diverged.
    expected: Option<Ledger>,
    /// How the build that recorded it differs from this one.
    other_build: Option<String>,
}

impl Replay {
    /// A divergence is an error, unless the build explains it.
    fn check(
        &mut self,
        recorded: Delta,
        actual: &Hashes,
        posted: &[Posted],
        catalog: &Catalog,
        clock: u64,
    ) -> Result<()> {
        let Some(expected) = &mut self.expected else { return Ok(()) };
        expected.read(recorded)?;
        match (expected.compare(actual, posted, catalog, clock), &self.other_build) {
            (Err(_), Some(cause)) => {
                catalog.warnings.warn(format!(
                    "the replay diverges at clock {clock}, since {cause}; it plays on to its end, unchecked"
                ));
                self.expected = None;
                Ok(())
            }
            (compared, _) => compared,
        }
    }
}

/// The entry of a recording's header which says that paths are hashed in full, as in version 1. A later
/// version has it only if it was recorded from a replay of such a one.
const FULL_PATHS: &str = "build.full_paths";

/// A recording that has been opened and checked.
pub(crate) struct Recording {
    path: PathBuf,
    reader: Reader,
    /// What a replay must agree in.
    fingerprint: Fingerprint,
    provenance: Provenance,
    pub hashes_full_paths: bool,
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self> {
        let (reader, mut fingerprint) = Reader::open(path)?;
        let provenance = Provenance::take_from(&mut fingerprint);
        let provenance = provenance.map_err(|error| error.context(format!("cannot replay {}", path.display())))?;
        let hashes_full_paths = fingerprint.take(FULL_PATHS).is_some() || reader.version == 1;
        Ok(Self { path: path.into(), reader, fingerprint, provenance, hashes_full_paths })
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

#[derive(Default)]
pub(crate) struct Journal {
    entries: Entries,
    landed: Vec<&'static str>,
    recording: Option<(Writer, Ledger)>,
    replay: Option<Replay>,
    /// Of the clock under way: who has posted what, if its hashes are wanted, and what a replay expects of those.
    posted: Option<Vec<Posted>>,
    expected: Option<Delta>,
    /// Clocks so far, over all scenes.
    pub clocks: u64,
}

impl Journal {
    pub fn record(&mut self, path: &Path, fingerprint: &Fingerprint, catalog: &Catalog) -> Result<()> {
        let mut header = fingerprint.clone();
        Provenance::THIS_BUILD.add_to(&mut header);
        if catalog.hash_root.folder() != catalog.root.folder() {
            header.set(FULL_PATHS, true);
        }
        self.recording = Some((Writer::create(path, catalog.root.clone(), &header)?, Ledger::default()));
        Ok(())
    }

    /// `folder` is that of the scene which it starts in.
    pub fn replay(
        &mut self,
        recording: Recording,
        now: &Fingerprint,
        folder: Option<&str>,
        catalog: &Catalog,
    ) -> Result<()> {
        let Recording { path, mut reader, fingerprint, provenance, .. } = recording;
        let path = path.display();
        if let Some(difference) = fingerprint.difference(now) {
            return Err(Error::new(format!("{path} was recorded with another scene or other settings:{difference}")));
        }
        if reader.cut_short {
            catalog.warnings.warn(format!("{path} was cut short, and plays to its last whole clock"));
        }
        (reader.root, reader.moved) = (catalog.root.clone(), Move::between(fingerprint.folder(), folder));
        let (expected, other_build) = (Some(Ledger::default()), provenance.difference());
        self.replay = Some(Replay { next: reader.next()?, reader, expected, other_build });
        Ok(())
    }

    pub fn is_recording(&self) -> bool {
        self.recording.is_some()
    }

    pub fn is_replaying(&self) -> bool {
        self.replay.is_some()
    }

    pub fn replay_has_ended(&self) -> bool {
        self.replay.as_ref().is_some_and(|replay| replay.next.as_ref().is_none_or(|(entries, _)| entries.is_end))
            && !self.has_transition()
    }

    /// Whether the replay changes scene before its next clock.
    pub fn has_transition(&self) -> bool {
        self.replay
            .as_ref()
            .and_then(|replay| replay.next.as_ref())
            .is_some_and(|(entries, _)| !entries.transitions.is_empty())
    }

    pub fn take_transitions(&mut self) -> Vec<Transition> {
        self.replay
            .as_mut()
            .and_then(|replay| replay.next.as_mut())
            .map(|(entries, _)| std::mem::take(&mut entries.transitions))
            .unwrap_or_default()
    }

    pub fn note_transition(&mut self, (mut request, save): Transition) {
        if self.recording.is_some() {
            // The recording holds the save itself, and the name is only for messages.
            if let Request::Load(path) = &mut request {
                *path = path.file_name().unwrap_or_default().into();
            }
            self.entries.transitions.push((request, save));
        }
    }

    /// Writes down the changes of scene that came after the last clock.
    pub fn close(&mut self) -> Result<()> {
        self.entries.is_end = true;
        let recording = self.recording.take().filter(|_| !self.entries.transitions.is_empty());
        recording.map_or(Ok(()), |(mut writer, _)| writer.append(&(&self.entries, None::<Delta>)))
    }

    /// Returns the next clock's entry, and the listener for that clock. [`end_clock`](Self::end_clock) must follow.
    #[inline]
    pub fn begin_clock<'a>(&'a mut self, presentation: &'a mut Presentation) -> (Entry<'a>, impl Listener + 'a) {
        let replayed = self.replay.as_mut().and_then(|replay| replay.next.take());
        if self.recording.is_some() || replayed.is_some() {
            self.posted.get_or_insert_default().clear();
        } else {
            self.posted = None;
        }
        match replayed {
            Some((entries, hashes)) => {
                presentation.waiting.clear();
                (self.entries.posts, self.entries.landings, self.expected) = (entries.posts, entries.landings, hashes);
            }
            None => self.entries.posts.append(&mut presentation.waiting),
        }
        let elastic = match self.replay {
            Some(_) => Elastic::Replayed(&self.entries.landings),
            None => Elastic::Live(&mut self.landed),
        };
        (Entry { inputs: &self.entries.posts, elastic }, Follower { presentation, posted: self.posted.as_mut() })
    }

    /// Records the clock, and checks it against a replay. `stepped` is how it went.
    #[inline]
    pub fn end_clock(
        &mut self,
        simulation: &mut Simulation,
        mut stepped: Result<()>,
        tasks: &TaskManager,
    ) -> Result<()> {
        if self.replay.is_some() {
            // Whoever resumed the recorded run is not here to do it again.
            simulation.environment.requests.retain(|request| !matches!(request, Request::Pause | Request::Step));
        }
        self.clocks += u64::from(stepped.is_ok());
        if self.posted.is_some() {
            let written = self.write_and_check(simulation, stepped.is_ok(), tasks);
            stepped = stepped.and(written);
        }
        self.entries.posts.clear();
        self.entries.transitions.clear();
        self.entries.landings.clear();
        self.landed.clear();
        stepped
    }

    /// A clock that failed is written too, so that a replay runs into the same failure.
    fn write_and_check(&mut self, simulation: &mut Simulation, ran: bool, tasks: &TaskManager) -> Result<()> {
        let posted = self.posted.as_deref().unwrap_or_default();
        let actual = ran.then(|| hashes::of_clock(simulation, posted, tasks));
        if let Some((writer, ledger)) = &mut self.recording {
            self.entries.landings.extend(self.landed.iter().map(|&name| name.into()));
            writer.append(&(&self.entries, actual.as_ref().map(|actual| ledger.write(actual))))?;
        }
        if let Some(replay) = &mut self.replay {
            if let (Some(expected), Some(actual)) = (self.expected.take(), &actual) {
                replay.check(expected, actual, posted, &simulation.catalog, self.clocks - 1)?;
            }
            replay.next = replay.reader.next()?;
        }
        Ok(())
    }
}

/// Notes who posts what, and passes each distribution on to the presentation.
struct Follower<'a> {
    presentation: &'a mut Presentation,
    posted: Option<&'a mut Vec<Posted>>,
}

impl Listener for Follower<'_> {
    fn before(&mut self, phase: Phase, landing: &[Outbox], directory: &Directory, tasks: &TaskManager) -> Result<()> {
        self.presentation.before(phase, landing, directory, tasks)
    }

    fn read(&mut self, record: &mut ChangeRecord<'_>) {
        if let Some(posted) = &mut self.posted {
            Posted::read(record, &self.presentation.catalog, posted);
        }
        self.presentation.read(record);
    }
}
