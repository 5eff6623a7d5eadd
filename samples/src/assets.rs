//! Where the samples' files are. Each program carries a copy, so that it runs without the checkout too.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use purlin::Scene;

/// Each file's path under `assets`, and its contents.
const CARRIED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// A scene file of the checkout's `assets/scenes`, or else of the copy in the user's cache folder.
pub fn scene(file: &str) -> Scene {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut assets = samples.parent().unwrap_or(samples).join("assets");
    if !assets.is_dir() {
        // If this fails, the load goes on to say which file it lacks.
        assets = unpack(&dirs::cache_dir().unwrap_or_else(std::env::temp_dir)).unwrap_or(assets);
    }
    Scene::file(assets.join("scenes").join(file))
}

fn unpack(cache: &Path) -> std::io::Result<PathBuf> {
    let mut version = DefaultHasher::new();
    CARRIED.hash(&mut version);
    let folder = cache.join(format!("purlin-samples/assets-{:016x}", version.finish()));
    for (path, bytes) in CARRIED.iter().map(|(name, bytes)| (folder.join(name), bytes)) {
        if std::fs::read(&path).ok().is_none_or(|found| found != *bytes) {
            std::fs::create_dir_all(path.parent().unwrap_or(&folder))?;
            std::fs::write(path, bytes)?;
        }
    }
    Ok(folder)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_copy_is_whole_and_is_mended() {
        let cache = tempfile::tempdir().unwrap();
        let texture = super::unpack(cache.path()).unwrap().join("textures/wood.png");
        std::fs::write(&texture, "cut").unwrap();
        super::unpack(cache.path()).unwrap();
        assert_eq!(std::fs::read(texture).unwrap(), include_bytes!("../../assets/textures/wood.png"));
    }
}
