//! One load, from start to finish, at once or a step at a time.

use std::sync::Arc;
use std::thread::JoinHandle;

use super::compile::{Compiled, compile};
use super::start::StartedScene;
use super::{Document, Files, Loader, Overrides, Scene};
use crate::error::{Error, Result};
use crate::files::Output;
use crate::scheduler::{Edge, NewSystem, RunningSystem, Scheduler, SystemStatus, resolve_edges};
use crate::simulation::Simulation;
use crate::state::Outbox;
use crate::system::{Context, Timing};
use crate::tasks::{Priority, spawn_thread};

pub(crate) struct Loaded {
    pub document: Arc<Document>,
    pub simulation: Simulation,
    /// What its presentation is made of.
    pub frame_systems: Vec<RunningSystem>,
    pub edges: Vec<Edge>,
    pub host: Context,
    pub objects: Outbox,
    pub absent: Vec<(&'static str, SystemStatus)>,
    pub files: Files,
    pub outputs: Vec<Output>,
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
    Compiling(Arc<Document>, Box<StartedScene>, Job<Compiled>),
    Fetching(Arc<Document>, Box<StartedScene>, Outbox),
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
    pub fn poll(self, loader: &mut Loader) -> Result<Self> {
        match &self.step {
            Step::Reading(job) if !job.is_done() => Ok(self),
            Step::Compiling(.., job) if !job.is_done() => Ok(self),
            _ => self.advance(loader),
        }
    }

    fn advance(mut self, loader: &mut Loader) -> Result<Self> {
        self.step = match self.step {
            Step::Reading(job) => Step::Read(Arc::new(job.wait()??)),
            Step::Read(document) => {
                let mut started = Box::new(loader.start(&document)?);
                let (shared, catalog) = (document.clone(), started.catalog.clone());
                let (found, faults) = (std::mem::take(&mut started.found), std::mem::take(&mut started.faults));
                Step::Compiling(
                    document,
                    started,
                    Job::start(self.background, move || compile(&shared, &catalog, found, faults))?,
                )
            }
            Step::Compiling(document, mut started, job) => {
                let Compiled { objects, found, faults } = job.wait()?;
                started.faults = faults;
                self.files.request(found.files, &mut loader.platform, &mut started.faults);
                // A check goes on to the files' contents, to report all faults at once.
                if !loader.platform.is_checking() {
                    started.faults.finish()?;
                }
                Step::Fetching(document, started, objects)
            }
            fetching @ Step::Fetching(..) => fetching,
        };
        Ok(self)
    }

    /// Waits for what is left. A file that is there but does not load fails a check; in a run it is
    /// reported, and its users make do without it.
    pub fn finish(mut self, loader: &mut Loader) -> Result<Loaded> {
        self.background = false;
        let (document, mut started, objects) = loop {
            match self.step {
                Step::Fetching(document, started, objects) => break (document, started, objects),
                _ => self = self.advance(loader)?,
            }
        };
        let platform = &loader.platform;
        let assets = self.files.wait(|error| {
            if platform.is_checking() { started.faults.add(error) } else { platform.warn(error.to_string()) }
        });
        self.files.take_warnings().for_each(|warning| platform.warn(warning));
        started.catalog.assets.get_or_init(|| assets);
        let StartedScene { catalog, mut systems, host, outputs, absent, mut faults, .. } = *started;
        let edges =
            faults.check(resolve_edges(&catalog, systems.0.iter().map(|new| &new.declared))).unwrap_or_default();
        faults.finish()?;

        let host = Context {
            access: Arc::new(host),
            catalog: catalog.clone(),
            seed: document.seed,
            cancelled: Arc::default(),
        };
        let mut slow_so_far = 0;
        let run = |(index, new): (usize, NewSystem)| {
            let context = Context { access: catalog.systems[index].1.clone(), ..host.clone() };
            RunningSystem::new(index, NewSystem { cadence: new.cadence.staggered(&mut slow_so_far), ..new }, context)
        };
        let (clock_systems, frame_systems) =
            systems.0.drain(..).enumerate().map(run).partition(|system| system.entry.timing == Timing::Clock);
        let (accesses, scheduler) = (catalog.accesses(&host.access), Scheduler::new(clock_systems, &edges));
        let simulation = Simulation::new(catalog, accesses, scheduler, document.variables.clone(), document.clock_hz);
        Ok(Loaded { document, simulation, frame_systems, edges, host, objects, absent, files: self.files, outputs })
    }
}
