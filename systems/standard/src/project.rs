//! `purlin new`: a user's project, from the files in `template`.

use std::path::{Path, PathBuf};

use purlin::{Error, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The crates that a project depends on, and their places in a checkout.
const CRATES: [(&str, &str); 3] =
    [("purlin", "framework"), ("purlin-interfaces", "systems/interfaces"), ("purlin-standard", "systems/standard")];
const FILES: [(&str, &str); 11] = [
    ("Cargo.toml", include_str!("../template/manifest.toml")),
    // The versions that this release was tested with. Cargo drops those that the project does not use.
    ("Cargo.lock", include_str!(concat!(env!("OUT_DIR"), "/Cargo.lock"))),
    (".cargo/config.toml", include_str!("../template/config.toml")),
    (".github/workflows/test.yml", include_str!("../template/workflow.yml")),
    (".gitignore", "/target\n/shipped\n/*.png\n"),
    ("README.md", include_str!("../template/README.md")),
    ("clippy.toml", include_str!("../template/clippy.toml")),
    ("scene.toml", include_str!("../template/scene.toml")),
    ("src/lib.rs", include_str!("../template/lib.rs")),
    ("src/main.rs", include_str!("../template/main.rs")),
    ("tests/spin.rs", include_str!("../template/spin.rs")),
];
/// Names that Rust, Cargo or the project's own dependencies have taken.
const TAKEN: &str = "purlin purlin_interfaces purlin_standard serde tracing std core alloc test proc_macro build deps examples incremental \
    abstract as async await become box break const continue crate do dyn else enum extern false final fn for gen if impl in let loop macro \
    match mod move mut override priv pub ref return self static struct super trait true try type typeof unsafe unsized use virtual where while yield";

#[derive(clap::Args)]
pub(crate) struct NewFlags {
    /// Its folder, which also names it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Depend on Purlin from this repository [default: from where this command came]
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,
    /// Depend on Purlin from this checkout, or this folder of its unpacked packages
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
}

enum Source {
    Git(String, Option<&'static str>),
    Folder(PathBuf),
    #[allow(dead_code, reason = "the build script chooses it")]
    Registry,
}

fn quoted(text: impl AsRef<Path>) -> String {
    serde_json::Value::from(text.as_ref().to_string_lossy()).to_string()
}

impl Source {
    /// The lines of `[dependencies]`, and what they need after them.
    fn manifest(&self) -> Result<(String, String)> {
        let each = |place: &dyn Fn(&str) -> String| {
            CRATES.map(|(name, folder)| format!("{name} = {}\n", place(folder))).concat()
        };
        let released = || each(&|_| quoted(VERSION));
        Ok(match self {
            Self::Git(url, revision) => {
                let revision = revision.map(|revision| format!(", rev = {}", quoted(revision))).unwrap_or_default();
                (each(&|_| format!("{{ git = {}{revision} }}", quoted(url))), String::new())
            }
            Self::Registry => (released(), String::new()),
            Self::Folder(root) if CRATES.iter().all(|(_, folder)| root.join(folder).join("Cargo.toml").is_file()) => {
                (each(&|folder| format!("{{ path = {} }}", quoted(root.join(folder)))), String::new())
            }
            Self::Folder(root) => (released(), format!("\n[patch.crates-io]\n{}", packages_in(root)?)),
        })
    }
}

/// A line of `[patch]` for each unpacked package of Purlin in a folder.
fn packages_in(root: &Path) -> Result<String> {
    let patch = |entry: std::fs::DirEntry| {
        let name = entry.file_name().to_str()?.strip_suffix(VERSION)?.strip_suffix('-')?.to_owned();
        name.starts_with("purlin").then(|| format!("{name} = {{ path = {} }}\n", quoted(entry.path())))
    };
    let mut lines: Vec<String> = root.read_dir().into_iter().flatten().flatten().filter_map(patch).collect();
    lines.sort();
    if !CRATES.iter().all(|(name, _)| lines.iter().any(|line| line.starts_with(&format!("{name} =")))) {
        let message = format!("{} holds neither a checkout of Purlin nor its unpacked packages", root.display());
        return Err(Error::new(message).help("say where Purlin is, with `--path DIR` or `--git URL`"));
    }
    Ok(lines.concat())
}

/// A name for both the package and its library.
fn name_of(folder: &Path) -> String {
    let stem = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<&str> = stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("_");
    let fits = name.starts_with(|c: char| c.is_ascii_alphabetic()) && TAKEN.split(' ').all(|taken| taken != name);
    if fits { name } else { ["game"].into_iter().chain(words).collect::<Vec<_>>().join("_") }
}

pub(crate) fn create(NewFlags { folder, git, path }: &NewFlags) -> Result<()> {
    let source = match (git, path) {
        (Some(url), _) if !url.contains("://") => {
            return Err(
                Error::new(format!("`{url}` is no URL")).help("a local repository is `file:///…`, or use `--path`")
            );
        }
        (Some(url), _) => Source::Git(url.clone(), None),
        (_, Some(root)) => Source::Folder(std::path::absolute(root)?),
        _ => include!(concat!(env!("OUT_DIR"), "/source.rs")),
    };
    let ((dependencies, patches), name) = (source.manifest()?, name_of(&std::path::absolute(folder)?));
    if let Some((file, _)) = FILES.iter().find(|(file, _)| folder.join(file).exists()) {
        return Err(Error::new(format!("{} is there already", folder.join(file).display())).help("choose a new folder"));
    }
    for (file, text) in FILES.into_iter().filter(|(_, text)| !text.is_empty()) {
        let (path, text) = (folder.join(file), text.replace("my_game", &name));
        let text = text.replace("# PURLIN\n", &dependencies).replace("# PATCHES\n", &patches);
        let written =
            std::fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| std::fs::write(&path, text));
        written.map_err(|error| Error::cannot_write(&path, error))?;
    }
    eprintln!("made `{name}` in {}; there, try `cargo run` and `cargo test`", folder.display());
    Ok(())
}
