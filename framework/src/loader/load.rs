//! One load, from start to finish, at once or a step at a time.

use std::sync::Arc;
use std::thread::JoinHandle;

use super::compile::{Compiled, compile};
use super::start::Crew;
use super::{Document, Files, Overrides, Scene, Workshop};
use crate::error::{Error, Result};
use crate::scheduler::{Scheduler, SystemStatus};
use crate::state::Command;
use crate::tasks::{Priority, spawn_thread};

pub(crate) struct Loaded {
    pub document: Arc<Document>,
    pub scheduler: Scheduler,
    pub objects: Vec<Command>,
    pub absent: Vec<(&'static str, SystemStatus)>,
    pub files: Files,
}

/// Work that runs on a thread of its own or, if the caller would only wait for it, at once.
struct Job<T>(Option<Result<JoinHandle<T>, T>>);

impl<T: Send + 'static> Job<T> {
    fn start(background: bool, work: impl FnOnce() -> T + Send + 'static) -> Result<Self> {
        Ok(Self(Some(if background {
            Ok(spawn_thread("scene loader".into(), Priority::Normal, work)?)
        } else {
            Err(work())
        })))
    }

    fn is_done(&self) -> bool {
        !matches!(&self.0, Some(Ok(thread)) if !thread.is_finished())
    }

    fn wait(mut self) -> Result<T> {
        match self.0.take().expect("a job is waited for once") {
            Ok(thread) => thread.join().map_err(|panic| Error::from_panic(&*panic)),
            Err(done) => Ok(done),
        }
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        if let Some(Ok(thread)) = self.0.take() {
            // Nobody wants the result, but no thread may outlive the engine.
            let _ = thread.join();
        }
    }
}

enum Step {
    Reading(Job<Result<Document>>),
    Read(Arc<Document>),
    Compiling(Arc<Document>, Box<Crew>, Job<Compiled>),
    Fetching(Arc<Document>, Box<Crew>, Vec<Command>),
}

pub(crate) struct Load {
    step: Step,
    files: Files,
    background: bool,
}

impl Load {
    pub fn begin(scene: Scene, overrides: Overrides, first: bool, background: bool) -> Result<Self> {
        let job = Job::start(background, move || Document::read(&scene, &overrides, first))?;
        Ok(Self { step: Step::Reading(job), files: Files::default(), background })
    }

    /// A load of what was read before, which touches no file that `files` holds.
    pub fn again(document: Arc<Document>, files: Files) -> Self {
        Self { step: Step::Read(document), files, background: false }
    }

    /// From 0 to 1. At 1, [`finish`](Self::finish) does not wait.
    pub fn progress(&self) -> f32 {
        match &self.step {
            Step::Reading(_) | Step::Read(_) => 0.0,
            Step::Compiling(..) => 0.125,
            Step::Fetching(..) => 0.25 + 0.75 * self.files.progress(),
        }
    }

    /// Takes the next step if it can without waiting.
    pub fn poll(self, workshop: &mut Workshop) -> Result<Self> {
        match &self.step {
            Step::Reading(job) if !job.is_done() => Ok(self),
            Step::Compiling(.., job) if !job.is_done() => Ok(self),
            _ => self.advance(workshop),
        }
    }

    fn advance(mut self, workshop: &mut Workshop) -> Result<Self> {
        self.step = match self.step {
            Step::Reading(job) => Step::Read(Arc::new(job.wait()??)),
            Step::Read(document) => {
                let mut crew = Box::new(workshop.start(&document)?);
                let (shared, catalog) = (document.clone(), crew.catalog.clone());
                let (found, faults) = (std::mem::take(&mut crew.found), std::mem::take(&mut crew.faults));
                Step::Compiling(
                    document,
                    crew,
                    Job::start(self.background, move || compile(&shared, &catalog, found, faults))?,
                )
            }
            Step::Compiling(document, mut crew, job) => {
                let Compiled { objects, found, faults } = job.wait()?;
                crew.faults = faults;
                self.files.request(found.files, &mut workshop.platform, &mut crew.faults);
                // A check goes on to the files' contents, to report all faults at once.
                if !workshop.platform.is_checking() {
                    crew.faults.finish()?;
                }
                Step::Fetching(document, crew, objects)
            }
            fetching @ Step::Fetching(..) => fetching,
        };
        Ok(self)
    }

    /// Waits for what is left. A file that is there but does not load fails a check; in a run it is
    /// reported, and its users make do without it.
    pub fn finish(mut self, workshop: &mut Workshop) -> Result<Loaded> {
        self.background = false;
        let (document, mut crew, objects) = loop {
            match self.step {
                Step::Fetching(document, crew, objects) => break (document, crew, objects),
                _ => self = self.advance(workshop)?,
            }
        };
        let platform = &workshop.platform;
        let assets = self.files.wait(|error| {
            if platform.is_checking() { crew.faults.add(error) } else { platform.warn(error.to_string()) }
        });
        crew.catalog.assets.get_or_init(|| assets);
        let Crew { catalog, mut members, host, absent, mut faults, .. } = *crew;
        let edges = faults
            .check(Scheduler::edges(&catalog, members.0.iter().map(|member| &member.declared)))
            .unwrap_or_default();
        faults.finish()?;
        let members = std::mem::take(&mut members.0);
        let scheduler = Scheduler::new(
            catalog,
            members,
            &edges,
            host,
            (document.seed, document.clock_hz),
            document.variables.clone(),
        );
        Ok(Loaded { document, scheduler, objects, absent, files: self.files })
    }
}
