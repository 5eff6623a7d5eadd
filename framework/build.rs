//! Writes down which compiler and which sources this build is of. A dynamic library is loaded only if
//! its own notes are the same.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::process::Command;

fn hash_sources(folder: &Path, hasher: &mut DefaultHasher) -> std::io::Result<()> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash_sources(&path, hasher)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            hasher.write(&std::fs::read(path)?);
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let compiler = Command::new(std::env::var("RUSTC")?).arg("--version").output()?.stdout;
    let mut sources = DefaultHasher::new();
    hash_sources(Path::new("src"), &mut sources)?;
    let features = std::env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    let notes = [
        String::from_utf8(compiler)?.trim().into(),
        format!("{} (sources {:08x})", std::env::var("CARGO_PKG_VERSION")?, sources.finish() as u32),
        features.split(',').filter(|feature| *feature != "default").collect::<Vec<_>>().join(", "),
        format!("{} at opt-level {}", std::env::var("PROFILE")?, std::env::var("OPT_LEVEL")?),
    ];
    println!("cargo::rustc-env=PURLIN_BUILD={}", notes.join("|"));
    // Under the sanitizer, the library that the tests load calls the runtime in the test's program.
    if std::env::var("CARGO_CFG_SANITIZE").is_ok_and(|sanitizer| sanitizer == "thread") {
        println!("cargo::rustc-link-arg-tests=-Wl,--export-dynamic-symbol=__tsan_*");
    }
    println!("cargo::rerun-if-changed=src");
    Ok(())
}
