//! The files that a run is asked to write.

use std::path::{Path, PathBuf};

use purlin::{Error, Result};

use crate::flags::RunFlags;

/// Finds out before the run, and not after it, that its results would have nowhere to go. The engine
/// refuses the less plain ways of naming a file twice, once it knows its inputs.
pub(crate) fn check(flags: &RunFlags) -> Result<()> {
    let outputs = [&flags.report, &flags.save, &flags.screenshot, &flags.audio_out, &flags.record, &flags.trace];
    // Going on from a save and saving over it is the one sound reason to name a file twice.
    let load = if flags.load == flags.save { &None } else { &flags.load };
    let inputs = [&flags.replay, &flags.options, &flags.net.passphrase_file, load];
    let mut named: Vec<PathBuf> = inputs.into_iter().flatten().map(std::path::absolute).collect::<Result<_, _>>()?;
    for path in outputs.into_iter().flatten() {
        let absolute = std::path::absolute(path)?;
        if named.contains(&absolute) {
            return Err(Error::cannot_write(path, Error::new("another flag names that file too")));
        }
        if path.is_dir() {
            return Err(Error::cannot_write(path, Error::new("it is a folder")));
        }
        if !absolute.parent().is_some_and(Path::is_dir) {
            return Err(Error::cannot_write(path, Error::new("its folder does not exist")));
        }
        named.push(absolute);
    }
    for (path, system) in [(&flags.screenshot, "graphics"), (&flags.audio_out, "audio")] {
        if let Some(path) = path.as_ref().filter(|_| flags.leaves_out(system)) {
            return Err(Error::cannot_write(path, Error::new(format!("the {system} system is left out"))));
        }
    }
    let [save, load] = [&flags.save, &flags.load].map(|path| path.as_ref()?.canonicalize().ok());
    if flags.verify_determinism && save.is_some() && save == load {
        return Err(
            Error::new("the replay needs the save that the run started from").help("give `--save` another file")
        );
    }
    Ok(())
}
