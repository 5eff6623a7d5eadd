//! The files that a run reads and writes, so that it writes over none of its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::resolve;
use crate::error::{Error, Result};

/// The one output that may replace an input: a run can go on from a save, and save over it.
pub(crate) const SAVE: &str = "the save";

/// What it is, as in "the trace", and where it goes.
pub(crate) type Output = (String, PathBuf);

#[derive(Default)]
pub(crate) struct FileLedger {
    pub inputs: BTreeSet<PathBuf>,
    /// The save that the run has started from.
    pub loaded: Option<PathBuf>,
    pub outputs: BTreeSet<Output>,
    /// Those of the systems that are starting. They count once their scene has loaded.
    pub proposed: Vec<Output>,
}

impl FileLedger {
    /// Takes in a scene's outputs, unless any output then overwrites something.
    pub fn admit(&mut self, outputs: Vec<Output>) -> Result<()> {
        let before = self.outputs.clone();
        self.outputs.extend(outputs);
        let checked = self.outputs.iter().try_for_each(|(what, path)| self.check_output(what, path));
        checked.inspect_err(|_| self.outputs = before)
    }

    /// Refuses a path that leads to an input or to another output, in whichever way.
    pub fn check_output(&self, what: &str, path: &Path) -> Result<()> {
        let (target, found) = (resolve(path), path.metadata().ok());
        // Any number may go to a device.
        if found.as_ref().is_some_and(|found| !found.is_file()) {
            return Ok(());
        }
        // Comparing opens both files, which most are spared by their size.
        let is_same_file = |other: &Path| {
            found
                .as_ref()
                .is_some_and(|found| other.metadata().is_ok_and(|other| other.is_file() && other.len() == found.len()))
                && same_file::is_same_file(path, other).unwrap_or(false)
        };
        let refuse =
            |why: String| Err(Error::cannot_write(path, Error::new(why).help(format!("give {what} another file"))));
        let mut inputs = self.inputs.iter().chain(self.loaded.iter().filter(|_| what != SAVE));
        if let Some(input) = inputs.find(|input| is_same_file(input)) {
            return refuse(format!("it is the same file as {}, which the run reads", input.display()));
        }
        let mut others = self.outputs.iter().filter(|(other, _)| other != what);
        match others.find(|(_, other)| resolve(other) == target || is_same_file(other)) {
            Some((other, _)) => refuse(format!("{other} goes to the same file")),
            None => Ok(()),
        }
    }
}
