//! Lists the assets that each sample carries, and takes the tutorial's code out of the manual so that
//! the tests compile and run every step.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn list_assets(assets: &Path) -> Result<String> {
    let mut files = Vec::new();
    for kind in ["maps", "models", "scenes", "shaders", "sounds", "textures"] {
        for entry in assets.join(kind).read_dir()? {
            let entry = entry?;
            let name = format!("{kind}/{}", entry.file_name().display());
            files.push(format!("({name:?}, include_bytes!({:?})),", entry.path()));
        }
    }
    files.sort();
    Ok(format!("&[{}]", files.concat()))
}

/// Each hunk's old lines must be found exactly once.
fn patch(text: &mut String, diff: &str) -> Result<()> {
    for hunk in diff.split("@@\n") {
        let side = |other| {
            hunk.lines()
                .filter(|line| !line.starts_with(other))
                .map(|line| format!("\n{}", line.get(1..).unwrap_or("")))
                .collect::<String>()
        };
        let (old, new) = (side('+') + "\n", side('-') + "\n");
        if text.matches(&old).count() != 1 {
            return Err(format!("the tutorial changes lines that are not there exactly once:{old}").into());
        }
        *text = text.replacen(&old, &new, 1);
    }
    Ok(())
}

/// A block that follows a line such as "`scene.toml`:" is that file, or a diff of it. Each section that
/// has such blocks leaves a folder `stepN` with the files as they then stand.
fn extract_tutorial(tutorial: &str, out: &Path) -> Result<()> {
    let (mut files, mut step) = (BTreeMap::<&str, String>::new(), 0);
    for section in tutorial.split("\n## ").filter(|section| section.contains("`:\n\n```")) {
        for [before, block] in section.split("\n```").collect::<Vec<_>>().as_chunks().0 {
            let Some(name) = before.strip_suffix("`:\n").and_then(|line| line.rsplit('`').next()) else { continue };
            match block.split_once('\n').ok_or("an empty block")? {
                ("diff", diff) => patch(files.get_mut(name).ok_or("a diff of no file")?, diff)?,
                (_, whole) => _ = files.insert(name, format!("\n{whole}\n")),
            }
        }
        step += 1;
        let folder = out.join(format!("step{step}"));
        ["src", "tests"].iter().try_for_each(|inner| fs::create_dir_all(folder.join(inner)))?;
        files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), &text[1..]))?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let (root, out) = (PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join(".."), PathBuf::from(env::var("OUT_DIR")?));
    fs::write(out.join("assets.rs"), list_assets(&root.join("assets"))?)?;
    extract_tutorial(&fs::read_to_string(root.join("docs/tutorial.md"))?.replace("\r\n", "\n"), &out)?;
    println!("cargo::rerun-if-changed=../assets");
    println!("cargo::rerun-if-changed=../docs/tutorial.md");
    Ok(())
}
