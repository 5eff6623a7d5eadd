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

fn quoted(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// A command less some flags and their values.
fn without(command: &[String], flags: &[&str]) -> Vec<String> {
    let is_flag = |word: &str| flags.contains(&word.split('=').next().unwrap_or(word));
    let is_value = |at: usize| at > 0 && flags.contains(&&*command[at - 1]);
    command
        .iter()
        .enumerate()
        .filter(|&(at, word)| !is_flag(word) && !is_value(at))
        .map(|(_, word)| word.clone())
        .collect()
}

/// A replay has its own files, and is in no session.
fn for_a_replay(command: &[String]) -> Vec<String> {
    let mut again =
        without(command, &["--load", "--record", "--save", "--host", "--join", "--players", "--passphrase-file"]);
    again.retain(|word| !["--dedicated", "--spectate", "--open"].contains(&&**word));
    again
}

impl BlackBox {
    /// Has the run recorded, unless it is already.
    pub fn open(shipped: &Shipped, flags: &mut RunFlags, command: &[String]) -> Result<Self> {
        let failures = shipped.player.join("failures");
        let entries = failures.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut old: Vec<PathBuf> = entries.filter(|folder| folder.join(MESSAGE).exists()).collect();
        old.sort();
        old.iter().rev().skip(KEPT).for_each(|folder| _ = fs::remove_dir_all(folder));

        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let folder = failures.join(format!("{now}-{}", std::process::id()));
        let (system, processor) = (std::env::consts::OS, std::env::consts::ARCH);
        let facts = format!("command: {}\nplatform: {system}, {processor}\n", quoted(command));
        let mut this = Self { folder, facts };
        fs::create_dir_all(&this.folder).map_err(|error| Error::cannot_write(&this.folder, error))?;
        let records = shipped.manifest.records && flags.record.is_none();
        let own = flags.record.as_ref().map(std::path::absolute).transpose()?;
        if let Some(recording) = own.or(records.then(|| RECORDING.into())) {
            // The player may save over it before the run fails.
            let is_loaded = flags.load.as_ref().is_some_and(|save| fs::copy(save, this.folder.join(SAVE)).is_ok());
            let mut again = for_a_replay(command);
            again.extend(["--replay".into(), recording.to_string_lossy().into_owned()]);
            again.extend(["--load", SAVE].into_iter().filter(|_| is_loaded).map(String::from));
            this.facts += &format!("to see it again, in this folder: {}\n", quoted(&again));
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

#[cfg(test)]
mod tests {
    #[test]
    fn the_command_that_replays_a_session_is_in_none() {
        let command = "game --host=127.0.0.1:7 --dedicated --seed 4 --players 2 --passphrase-file word --open --join here:7 --spectate";
        let words: Vec<String> = command.split(' ').map(String::from).collect();
        assert_eq!(super::for_a_replay(&words), ["game", "--seed", "4"]);
    }
}
