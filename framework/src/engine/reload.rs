//! Takes saved scene files and rebuilt libraries into the running engine.

use std::time::{Duration, Instant, SystemTime};

use super::Engine;
use crate::environment::Request;
use crate::error::{Error, Faults, Result};

/// The few files are polled. One counts as saved once it has looked the same twice.
const PERIOD: Duration = Duration::from_millis(200);

/// The time and the size of each file.
type Looks = Vec<Option<(SystemTime, u64)>>;

#[derive(Default)]
pub(super) struct Watch {
    polled: Option<Instant>,
    last: Looks,
    /// At the last reload, whether or not that worked.
    tried: Looks,
    has_failed: bool,
}

impl Engine {
    pub(super) fn watch_files(&mut self) {
        let Some(watch) =
            self.watch.as_mut().filter(|watch| watch.polled.is_none_or(|polled| polled.elapsed() >= PERIOD))
        else {
            return;
        };
        watch.polled = Some(Instant::now());
        let scene = self.stack.last().into_iter().flat_map(|stage| &stage.document.files).map(|(path, _)| path);
        let paths = scene.chain(self.workshop.libraries.iter().map(|library| &library.path));
        let looks: Looks =
            paths.map(|path| path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok()).collect();
        if std::mem::replace(&mut watch.last, looks) == watch.last && watch.tried != watch.last {
            watch.tried.clone_from(&watch.last);
            let (had_failed, reloaded) = (watch.has_failed, self.reload());
            self.watch.iter_mut().for_each(|watch| watch.has_failed = reloaded.is_err());
            match reloaded {
                Err(error) => self.workshop.platform.warnings.warn_again(error.to_string()),
                Ok(()) if had_failed => tracing::info!("the files have no faults now"),
                Ok(()) => {}
            }
        }
    }

    /// Libraries come first, since a saved scene may use what is new in them.
    pub(super) fn reload(&mut self) -> Result<()> {
        if self.journal.is_recording() {
            return Err(Error::new("a run that is being recorded cannot reload, since its replay could not"));
        }
        let mut faults = Faults::default();
        for at in 0..self.workshop.libraries.len() {
            let scenes = self.stack.iter_mut().rev().map(|stage| (&mut stage.scheduler, &*stage.document));
            let relinked = self.workshop.relink(at, scenes, &self.frame, &self.pools.frame);
            let path = self.workshop.libraries[at].path.display();
            if faults.check(relinked.map_err(|error| error.context(format!("the old {path} goes on")))) == Some(true) {
                tracing::info!("reloaded {path}");
                self.settle_in();
            }
        }
        if self.top().document.is_stale() {
            let name = self.top().name.clone();
            let changed = self.change_scene((Request::Next(name.clone()), None));
            if faults.check(changed.map_err(|error| error.context("the old scene goes on"))).is_some() {
                tracing::info!("reloaded the scene `{name}`");
            }
        }
        faults.finish()
    }
}
