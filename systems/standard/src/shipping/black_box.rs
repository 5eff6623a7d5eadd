//! What a shipped game leaves when it fails.
//!
//! Each run records into a folder of its own, which it removes if it ends well. So a crash leaves it too.

use std::fs;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use purlin::{Error, Result};

use super::Shipped;
use crate::flags::RunFlags;

/// The failures that are kept, beside the current run.
const KEPT: usize = 10;
const RECORDING: &str = "run.recording";
const MESSAGE: &str = "message.txt";
const SAVE: &str = "start.save";

pub(crate) struct BlackBox {
    folder: PathBuf,
    /// What the message says of the run, whatever ends it.
    facts: String,
}

impl BlackBox {
    /// Has the run recorded, unless it is already.
    pub fn open(shipped: &Shipped, flags: &mut RunFlags) -> Result<Self> {
        let failures = shipped.player.join("failures");
        let entries = failures.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut old: Vec<PathBuf> = entries.filter(|folder| folder.join(MESSAGE).exists()).collect();
        old.sort();
        old.iter().rev().skip(KEPT).for_each(|folder| _ = fs::remove_dir_all(folder));

        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let folder = failures.join(format!("{now}-{}", std::process::id()));
        let command: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        let (system, processor) = (std::env::consts::OS, std::env::consts::ARCH);
        let facts = format!("command: {}\nplatform: {system}, {processor}\n", command.join(" "));
        let mut this = Self { folder, facts };
        fs::create_dir_all(&this.folder).map_err(|error| Error::cannot_write(&this.folder, error))?;
        let records = shipped.manifest.records && flags.record.is_none();
        if records {
            // The player may save over it before the run fails.
            let is_loaded = flags.load.as_ref().is_some_and(|save| fs::copy(save, this.folder.join(SAVE)).is_ok());
            let load = if is_loaded { format!(" --load {SAVE}") } else { String::new() };
            this.facts += &format!("to see it again, add to the command: --replay {RECORDING}{load}\n");
        }
        this.write("The game has not ended by itself. It still runs, or it has crashed or was killed.")?;
        flags.record = flags.record.take().or(records.then(|| this.folder.join(RECORDING)));
        Ok(this)
    }

    fn write(&self, message: &str) -> Result<()> {
        let path = self.folder.join(MESSAGE);
        fs::write(&path, format!("{message}\n\n{}", self.facts)).map_err(|error| Error::cannot_write(&path, error))
    }

    /// An error comes back saying where it has been kept.
    pub fn close(self, outcome: Result<()>) -> Result<()> {
        let Err(error) = outcome else {
            let _ = fs::remove_dir_all(&self.folder);
            return Ok(());
        };
        self.write(&format!("error: {error}")).map_err(|_| error.clone())?;
        let left = if self.folder.join(RECORDING).exists() { "and a recording of the run are" } else { "is" };
        Err(Error::new(format!("{error}\nthis message {left} in {}", self.folder.display())))
    }
}
