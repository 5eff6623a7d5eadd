//! The journal: all that the simulation takes from outside, clock by clock.
//!
//! Every clock takes its entry from [`Journal::run_clock`], whether the run is live, recorded, replayed or in
//! its own past. Input is always applied in its stored form, so a recording holds exactly what the live run saw.

use serde::{Deserialize, Serialize};

use super::blame::Draft;
use super::hashes::{self, Hashes, Ledger, Posted};
use super::past::Past;
use super::replay::Replay;
use super::{Recorder, Recording, Suspect};
use crate::codec::Bytes;
use crate::error::{Error, ErrorKind, Result};
use crate::loader::Fingerprint;
use crate::presentation::Presentation;
use crate::request::{Mode, Request};
use crate::scheduler::{Elastic, Pools};
use crate::simulation::{Entry, Input, Listener, Simulation};
use crate::state::{ChangeRecord, Directory, Outbox, Phase};
use crate::system::Catalog;
use crate::tasks::TaskManager;

/// A change of scene and, if it loads a save, what that file held.
pub(crate) type Transition = (Request, Option<Bytes>);

/// What came from outside for one clock, in the order in which it is applied.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Entries {
    /// Changes of scene since the last clock.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub transitions: Vec<Transition>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub posts: Vec<Input>,
    /// The elastic systems that land.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub landings: Vec<String>,
    /// Whether the run ended after the transitions, so that there is no clock.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_end: bool,
}

impl Entries {
    pub const NONE: Self = Self { transitions: Vec::new(), posts: Vec::new(), landings: Vec::new(), is_end: false };

    pub fn is_empty(&self) -> bool {
        self.transitions.is_empty() && self.posts.is_empty() && self.landings.is_empty()
    }
}

#[derive(Default)]
pub(crate) struct Journal {
    pub(super) entries: Entries,
    landed: Vec<&'static str>,
    pub(super) recording: Option<Recorder>,
    /// See [`EngineBuilder::for_players`](crate::EngineBuilder::for_players).
    pub is_for_players: bool,
    pub(super) replay: Option<Replay>,
    /// `None` while no history is kept.
    pub past: Option<Past>,
    /// Gets the clocks that are run again.
    pub(super) export: Option<Recorder>,
    /// Whether each clock's hashes are kept, and must be the same when it is run again.
    pub is_verified: bool,
    pub suspects: Vec<Suspect>,
    /// Of the clock under way: who has posted which types, and on which slots.
    posted: Vec<Posted>,
    authors: Draft,
    /// Entries that have been logged, in all branches of time.
    pub(super) serials: u64,
    /// Where the game stands: the clocks that lead here, over all scenes.
    pub clocks: u64,
    /// Whether the last clock ended in an error of the simulation's own.
    pub has_failed: bool,
}

impl Journal {
    pub fn new(suspects: Vec<Suspect>) -> Self {
        Self { suspects, ..Self::default() }
    }

    /// Begins a recording after all that has happened so far.
    pub fn record(&mut self, mut recorder: Recorder) {
        recorder.start_over(self.entries.transitions.len(), None);
        self.recording = Some(recorder);
    }

    /// `folder` is that of the scene which it starts in.
    pub fn replay(
        &mut self,
        recording: Recording,
        now: &Fingerprint,
        folder: Option<&str>,
        catalog: &Catalog,
    ) -> Result<()> {
        self.replay = Some(Replay::new(recording, now, folder, catalog)?);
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
            && !self.is_away()
    }

    /// Whether the replay or the past changes scene before the next clock.
    pub fn has_transition(&self) -> bool {
        match self.past.as_ref().filter(|_| self.is_away()) {
            Some(past) => !past.has_changed_scene,
            None => self.replay.iter().filter_map(|it| it.next.as_ref()).any(|(it, _)| !it.transitions.is_empty()),
        }
    }

    pub fn take_transitions(&mut self) -> Vec<Transition> {
        if let Some(past) = self.past.as_mut().filter(|past| past.tail.is_some()) {
            let is_due = !std::mem::replace(&mut past.has_changed_scene, true);
            return past.get(self.clocks).filter(|_| is_due).map_or(Vec::new(), |it| it.entries().transitions.clone());
        }
        let next = self.replay.as_mut().and_then(|replay| replay.next.as_mut());
        next.map(|(entries, _)| std::mem::take(&mut entries.transitions)).unwrap_or_default()
    }

    pub fn note_transition(&mut self, (mut request, save): Transition) {
        if (self.recording.is_some() || self.past.is_some()) && !self.is_away() {
            // The journal holds the save itself, and the name is only for messages.
            if let Request::Load(path) = &mut request {
                *path = path.file_name().unwrap_or_default().into();
            }
            self.entries.transitions.push((request, save));
        }
    }

    /// Ends the recording, if there is one.
    pub fn close(&mut self) -> Result<()> {
        let tail = self.past.as_ref().and_then(|past| past.tail.as_ref());
        self.recording.take().map_or(Ok(()), |recorder| recorder.close(tail.map_or(&self.entries, |it| it.entries())))
    }

    /// Called when a scene has become the current one.
    pub fn meet(&mut self, simulation: &Simulation) {
        self.suspects.iter_mut().for_each(|suspect| suspect.follow(None, simulation, self.clocks));
    }

    /// Runs one clock on the next entry, records it, and checks it against a replay. `scene` is its trail's key.
    #[inline]
    pub fn run_clock(
        &mut self,
        (simulation, presentation, scene): Running<'_>,
        mode: Mode,
        pools: &Pools,
    ) -> Result<()> {
        if self.is_away() {
            return self.run_again((simulation, presentation, scene), mode, pools);
        }
        let mut expected = None;
        match self.replay.as_mut().and_then(|replay| replay.next.take()) {
            Some((entries, hashes)) => {
                presentation.waiting.clear();
                (self.entries.posts, self.entries.landings, expected) = (entries.posts, entries.landings, hashes);
                self.past.iter_mut().for_each(|past| past.stocked = 0);
            }
            None => self.entries.posts.append(&mut presentation.waiting),
        }
        let elastic = match self.replay {
            Some(_) => Elastic::Replayed(&self.entries.landings),
            None => Elastic::Live(&mut self.landed),
        };
        let is_hashed = self.recording.is_some() || self.replay.is_some() || self.is_verified;
        let is_blamed = self.past.is_some() || !self.suspects.is_empty();
        let mut follower =
            Follower::new(presentation, is_hashed.then_some(&mut self.posted), is_blamed.then_some(&mut self.authors));
        let mut stepped = simulation.step(Entry { inputs: &self.entries.posts, elastic }, mode, pools, &mut follower);
        self.has_failed = stepped.is_err();
        if self.replay.is_some() {
            // Whoever resumed the recorded run is not here to do it again, and where it went back the recording says.
            simulation
                .environment
                .requests
                .retain(|it| !matches!(it, Request::Pause | Request::Step) && !it.is_about_history());
        }
        if is_hashed || is_blamed {
            self.entries.landings.extend(self.landed.iter().map(|&name| name.into()));
            // A clock that failed is written too, so that a replay runs into the same failure.
            let hashes =
                (is_hashed && stepped.is_ok()).then(|| hashes::of_clock(simulation, &self.posted, &pools.frame));
            stepped = stepped.and(self.write_and_check(hashes.as_ref(), expected, &simulation.catalog));
            self.log(hashes, simulation, scene);
        }
        self.clocks += u64::from(!self.has_failed);
        self.entries.posts.clear();
        self.entries.transitions.clear();
        self.entries.landings.clear();
        self.landed.clear();
        stepped
    }

    pub(super) fn write_and_check(
        &mut self,
        actual: Option<&Hashes>,
        expected: Option<hashes::Delta>,
        catalog: &Catalog,
    ) -> Result<()> {
        match self.recording.as_mut().map_or(Ok(()), |recorder| recorder.append(&self.entries, actual)) {
            Err(error) if self.is_for_players => {
                self.recording = None;
                catalog.warnings.warn(format!("the recording ends here: {error}"));
            }
            written => written?,
        }
        if let Some(replay) = &mut self.replay {
            if let Some((expected, actual)) = expected.zip(actual) {
                replay.check(expected, actual, &self.posted, catalog, self.clocks)?;
            }
            replay.next = replay.reader.next()?;
        }
        Ok(())
    }

    fn log(&mut self, hashes: Option<Hashes>, simulation: &Simulation, scene: u64) {
        for suspect in self.suspects.iter_mut().filter(|_| !self.has_failed) {
            suspect.follow(Some(&self.authors), simulation, self.clocks);
        }
        let Some(past) = &mut self.past else { return };
        self.serials += 1;
        let mut logged = past.log(self.serials, &mut self.entries);
        logged.authors =
            Some(self.authors.finish(scene, past.clocks.back().and_then(|it| it.authors.as_ref()), &past.own));
        (logged.hashes, logged.has_failed) = (hashes.filter(|_| self.is_verified).map(Box::new), self.has_failed);
        past.clocks.push_back(logged);
        past.count();
    }

    /// What the clock asks of the engine has been done, or is among the next entry's changes of scene, unless
    /// the clock has failed so far.
    fn run_again(&mut self, (simulation, presentation, scene): Running<'_>, mode: Mode, pools: &Pools) -> Result<()> {
        let clock = self.clocks;
        let Some(past) = self.past.as_mut().filter(|past| clock < past.latest()) else { return Ok(()) };
        let Some(logged) = past.get(clock) else { return Ok(()) };
        let (entries, is_hashed) = (logged.entries(), logged.hashes.is_some() || self.export.is_some());
        let entry = Entry { inputs: &entries.posts, elastic: Elastic::Replayed(&entries.landings) };
        let mut follower = Follower::new(presentation, is_hashed.then_some(&mut self.posted), Some(&mut self.authors));
        let stepped = simulation.step(entry, mode, pools, &mut follower);
        if !logged.has_failed {
            let changes_scene = past.get(clock + 1).is_some_and(|next| !next.entries().transitions.is_empty());
            let mut asked = simulation.environment.requests.drain(..);
            if let Some(request) = asked.find(Request::changes_scene).filter(|_| !changes_scene) {
                let message =
                    format!("clock {clock} now asks for {request:?}, which the past has not; take over before it");
                simulation.catalog.warnings.warn(message);
            }
        }
        self.has_failed = stepped.is_err();
        stepped?;
        self.clocks += 1;

        let hashes = is_hashed.then(|| hashes::of_clock(simulation, &self.posted, &pools.frame));
        self.export.as_mut().map_or(Ok(()), |export| export.append(entries, hashes.as_ref()))?;
        let both = logged.hashes.as_ref().zip(hashes.as_ref());
        let lines = both.and_then(|(first, now)| Ledger::of(first).compare(now, &self.posted, &simulation.catalog));
        // New code may post otherwise.
        let authors = logged.authors.as_ref().map(|first| self.authors.finish(scene, Some(first), &past.own));
        if let Some(logged) = past.get_mut(clock) {
            (logged.authors, logged.has_failed) = (authors, false);
        }
        past.has_changed_scene = past.get(clock + 1).is_none_or(|next| next.entries().transitions.is_empty());
        let diverged = |lines| Error::new(format!("clock {clock} goes otherwise the second time:{lines}"));
        lines.map_or(Ok(()), |lines| Err(diverged(lines).of_kind(ErrorKind::Diverged)))
    }
}

type Running<'a> = (&'a mut Simulation, &'a mut Presentation, u64);

/// Notes who posts what, and passes each distribution on to the presentation.
pub(super) struct Follower<'a> {
    presentation: &'a mut Presentation,
    posted: Option<&'a mut Vec<Posted>>,
    authors: Option<&'a mut Draft>,
}

impl<'a> Follower<'a> {
    #[inline]
    pub fn new(
        presentation: &'a mut Presentation,
        mut posted: Option<&'a mut Vec<Posted>>,
        mut authors: Option<&'a mut Draft>,
    ) -> Self {
        posted.iter_mut().for_each(|posted| posted.clear());
        authors.iter_mut().for_each(|authors| authors.clear());
        Self { presentation, posted, authors }
    }
}

impl Listener for Follower<'_> {
    fn before(&mut self, phase: Phase, landing: &[Outbox], directory: &Directory, tasks: &TaskManager) -> Result<()> {
        self.presentation.before(phase, landing, directory, tasks)
    }

    fn read(&mut self, record: &mut ChangeRecord<'_>) {
        if let Some(posted) = &mut self.posted {
            Posted::read(record, &self.presentation.catalog, posted);
        }
        self.authors.iter_mut().for_each(|authors| authors.read(record));
        self.presentation.read(record);
    }
}
