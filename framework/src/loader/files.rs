//! The files that a scene names, held from its load to its unload.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crate::AssetPath;
use crate::data::Reference;
use crate::error::{Error, Faults, Result};
use crate::platform::{Asset, Loading, PlatformManager};

struct File {
    named: Reference<AssetPath>,
    loading: Result<Box<dyn Loading>>,
}

#[derive(Default)]
pub(crate) struct Files {
    files: Vec<File>,
    known: HashSet<AssetPath>,
}

impl Files {
    /// Starts loading those that it does not hold yet. A file that is not there is a fault.
    pub(super) fn request(
        &mut self,
        named: Vec<Reference<AssetPath>>,
        platform: &mut PlatformManager,
        faults: &mut Faults,
    ) {
        for named in named {
            let path = &named.target;
            let wants_help = faults.wants_help();
            let check = || {
                if wants_help || path.as_path().exists() {
                    path.check(&named.written)
                } else {
                    Err(path.missing(&named.written))
                }
            };
            if !self.known.insert(path.clone())
                || faults.check(check().map_err(|error| error.at(&named.origin))).is_none()
                || platform.skips_files
            {
                continue;
            }
            let loading = match platform.load(path) {
                Ok(Some(loading)) => Ok(loading),
                Ok(None) => {
                    let error = Error::new(format!(
                        "nothing imports `.{}` files such as `{}`",
                        path.extension(),
                        named.written
                    ));
                    faults.add(error.at(&named.origin));
                    continue;
                }
                Err(error) => Err(error),
            };
            self.files.push(File { named, loading });
        }
    }

    /// All of them, and the files that those use.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let used = self.files.iter().flat_map(|file| &file.loading).flat_map(|loading| loading.uses());
        self.known.iter().cloned().chain(used).map(|path| path.as_path().into())
    }

    /// What the importers say of those that have loaded, each with the place that names the file.
    pub(super) fn take_warnings(&self) -> impl Iterator<Item = String> {
        self.files.iter().flat_map(|File { named, loading }| {
            loading.iter().flat_map(|loading| loading.take_warnings()).map(|warning| match &named.origin {
                Some(origin) => format!("{warning}\n  --> {}", origin.place()),
                None => warning,
            })
        })
    }

    /// The share of the files that have arrived.
    pub(super) fn progress(&self) -> f32 {
        let ready =
            self.files.iter().filter(|file| file.loading.as_ref().map_or(true, |loading| loading.is_ready())).count();
        if ready == self.files.len() { 1.0 } else { ready as f32 / self.files.len() as f32 }
    }

    /// Waits for all of them, and passes each one's error to `failed`.
    pub(super) fn wait(&self, mut failed: impl FnMut(Error)) -> HashMap<AssetPath, Result<Asset>> {
        let wait = |file: &File| {
            let asset = file.loading.as_ref().map_err(Error::clone).and_then(|loading| loading.wait());
            if let Err(error) = &asset {
                failed(error.clone().at(&file.named.origin));
            }
            (file.named.target.clone(), asset)
        };
        self.files.iter().map(wait).collect()
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        while self.files.pop().is_some() {}
    }
}
