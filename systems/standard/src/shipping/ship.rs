//! `ship`: finds the files of a game, copies them beside its program, and checks that the copy needs no others.

use std::collections::{BTreeMap, BTreeSet};
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf, absolute};
use std::sync::{Arc, Mutex};

use purlin::{Engine, Error, Registry, Request, Result, Scene};
use toml::de::{DeTable, DeValue};

use super::layout::{Layout, turns};
use super::{DATA, MANIFEST, Manifest, Shipped, desktop};
use crate::flags::SceneFlags;

const STAND_IN: &str = "purlin-scene.toml";

#[derive(clap::Args)]
pub(crate) struct ShipFlags {
    /// The folder to write. A game that was shipped there before is replaced
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The name of the program, of its window and of its folder among the player's files
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Also take this file or folder, which no scene names
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    /// Have the game record nothing as it runs, so that a failure leaves only its message
    #[arg(long)]
    no_recording: bool,
    #[command(flatten)]
    pub scene: SceneFlags,
}

/// What a game reads, by full paths with no `..`.
struct Contents {
    files: BTreeSet<PathBuf>,
    folders: BTreeSet<PathBuf>,
    /// What `--with` names.
    extras: Vec<PathBuf>,
    /// What it writes, which is no part of it.
    outputs: Vec<PathBuf>,
}

impl Contents {
    fn of(registry: &Registry, scene: &Scene, flags: &ShipFlags, cached: &[PathBuf]) -> Result<Self> {
        let locations = Arc::new(Mutex::new(BTreeSet::new()));
        let noted = locations.clone();
        let note = move |path: PathBuf, _: Option<&Request>| {
            noted.lock().iter_mut().for_each(|noted| _ = noted.insert(path.clone()));
            path
        };
        let builder = flags.scene.apply(Engine::builder(registry.clone()).scene(scene.clone()));
        let [reads, writes] = builder.locate(note).inventory()?;
        if let Some(missing) = flags.with.iter().find(|path| !path.exists()) {
            return Err(Error::new(format!("cannot find {}, which `--with` names", missing.display())));
        }
        let [extras, outputs] = [&flags.with, &writes].map(|paths| paths.iter().map(full).collect::<Result<Vec<_>>>());
        let (extras, outputs, out) = (extras?, outputs?, full(&flags.out)?);
        // The author's own saves and caches are no part of the game, and nor is a folder that is named to hold them.
        let is_wanted = |path: &Path| path != out && !outputs.iter().any(|output| output == path);
        let mut locations = locations.lock().map(|noted| noted.clone()).unwrap_or_default();
        locations.retain(|path| full(path).is_ok_and(|path| !outputs.iter().any(|output| output.starts_with(&path))));
        let mut this = Self { files: BTreeSet::new(), folders: BTreeSet::new(), extras, outputs: outputs.clone() };
        for path in
            reads.iter().chain(&locations).chain(&flags.with).filter(|path| path.exists() && !is_in(cached, path))
        {
            let path = absolute(path)?;
            if !same_place(&path, &path_clean::clean(&path)) {
                let why = format!("{} goes up out of a link, which a copy cannot do", path.display());
                return Err(Error::new(why).help("name the file by a path that has no `..` after the link"));
            }
            this.folders.extend(turns(&path));
            let walk = walkdir::WalkDir::new(path_clean::clean(&path)).follow_links(true).into_iter();
            for entry in walk.filter_entry(|entry| is_wanted(entry.path())) {
                let entry = entry?;
                let kind = entry.file_type();
                if kind.is_dir() {
                    this.folders.insert(entry.into_path());
                } else if kind.is_file() {
                    this.folders.extend(entry.path().parent().map(PathBuf::from));
                    this.files.insert(entry.into_path());
                }
            }
        }
        Ok(this)
    }

    /// The file or folder of the game that a text names, if it names one. A word that happens to be a folder's name does not.
    fn named_by(&self, text: &str) -> Option<PathBuf> {
        let path = full(text).ok()?;
        let library = path.with_file_name(format!("{DLL_PREFIX}{}{DLL_SUFFIX}", path.file_name()?.display()));
        let is_meant = text.contains(std::path::is_separator)
            || self.extras.contains(&path)
            || self.files.contains(&path.join("world.pack"));
        let is_held = is_meant && (self.folders.contains(&path) || self.files.contains(&library));
        (is_held || self.files.contains(&path)).then_some(path)
    }

    /// What a shipped file in `folder` says in place of a text that names a file of the game's, or one that it writes.
    fn respell(&self, text: &str, folder: &Path, layout: &Layout) -> Option<String> {
        let output = full(text).ok().filter(|path| self.outputs.contains(path));
        let output = output.and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
        output.or_else(|| Some(layout.way(folder, &self.named_by(text)?)))
    }

    fn copy(&self, layout: &Layout, data: &Path) -> Result<u64> {
        for folder in self.folders.iter().map(|folder| data.join(layout.place(folder))) {
            fs::create_dir_all(&folder).map_err(|error| Error::cannot_write(&folder, error))?;
        }
        let copy = |file: &PathBuf| {
            let to = data.join(layout.place(file));
            let copied = match self.with_relative_paths(file, layout) {
                Some(text) => fs::write(&to, &text).map(|()| text.len() as u64),
                // Not `fs::copy`, since the author's permissions may keep the player out.
                None => fs::File::open(file).and_then(|mut from| std::io::copy(&mut from, &mut fs::File::create(&to)?)),
            };
            copied.map_err(|error| Error::from(error).context(format!("cannot copy {}", file.display())))
        };
        self.files.iter().map(copy).sum()
    }

    /// The text of a scene file that names any of the game's files by its full path, with a relative one in its place.
    fn with_relative_paths(&self, file: &Path, layout: &Layout) -> Option<String> {
        fn texts<'a>(value: &'a toml::Spanned<DeValue>, found: &mut Vec<(Range<usize>, &'a str)>) {
            match value.get_ref() {
                DeValue::String(text) => found.push((value.span(), text)),
                DeValue::Array(items) => items.iter().for_each(|item| texts(item, found)),
                DeValue::Table(table) => table.values().for_each(|item| texts(item, found)),
                _ => {}
            }
        }
        file.extension().filter(|extension| extension.eq_ignore_ascii_case("toml"))?;
        let text = fs::read_to_string(file).ok()?;
        let (table, mut found, mut new) = (DeTable::parse(&text).ok()?, Vec::new(), text.clone());
        table.get_ref().values().for_each(|value| texts(value, &mut found));
        found.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        for (span, written) in found.into_iter().filter(|(_, written)| Path::new(written).has_root()) {
            if let Some(way) = self.respell(written, file.parent()?, layout) {
                new.replace_range(span, &serde_json::Value::from(way).to_string());
            }
        }
        Some(new)
    }
}

fn full(path: impl AsRef<Path>) -> Result<PathBuf> {
    Ok(path_clean::clean(absolute(path)?))
}

fn is_in(folders: &[PathBuf], path: &Path) -> bool {
    full(path).is_ok_and(|path| folders.iter().any(|folder| path.starts_with(folder)))
}

/// What `App::prepare` has made in the user's cache folder, as it will on the player's machine.
fn cached_by_prepare(mut before: Scene, after: &mut Scene) -> Vec<PathBuf> {
    let mut texts = BTreeSet::new();
    after.replace_texts(&mut |_, text| (texts.insert(PathBuf::from(text)), None).1);
    before.replace_texts(&mut |_, text| (texts.remove(Path::new(text)), None).1);
    texts.into_iter().filter(|path| path.is_absolute() && is_in(dirs::cache_dir().as_slice(), path)).collect()
}

fn same_place(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().ok() == other.canonicalize().ok()
}

/// The scene is given before and after it is prepared. `name` and `home` hold unless the flags give a name.
pub(crate) fn ship(
    registry: &Registry,
    [unprepared, mut scene]: [Scene; 2],
    name: &str,
    home: &Path,
    flags: &ShipFlags,
) -> Result<()> {
    let (name, home) = flags.name.as_deref().map_or((name, home), |name| (name, Path::new(name)));
    let (out, program) = (&flags.out, format!("{name}{EXE_SUFFIX}"));
    if name.trim_matches(['.', ' ']).is_empty()
        || name.contains(['/', '\\', ':', '*', '?', '"', '<', '>', '|'])
        || program == DATA
    {
        return Err(Error::new(format!("a program cannot be called `{name}`")).help("give it another with `--name`"));
    }
    let before = out.join(DATA).join(MANIFEST).exists().then(|| Shipped::open(out.join(DATA), out)).transpose()?;
    if before.is_none() && out.read_dir().map_or(out.exists(), |mut entries| entries.next().is_some()) {
        let why = Error::new("it is neither an empty folder nor a shipped game").help("choose a new folder");
        return Err(Error::cannot_write(out, why));
    }
    // How the command reached the scene is no part of the game.
    for path in scene.includes_mut() {
        let whole = full(&*path)?;
        *path = if same_place(path, &whole) { whole } else { path.canonicalize()? };
    }
    let cached = cached_by_prepare(unprepared, &mut scene);
    let mut contents = Contents::of(registry, &scene, flags, &cached)?;
    let whole_out = full(out)?;
    if let Some(file) = contents.files.iter().find(|file| file.starts_with(&whole_out)) {
        return Err(Error::cannot_write(out, Error::new(format!("the game reads {} from there", file.display()))));
    }
    contents.folders.extend(scene.includes_mut().filter_map(|path| path.parent().map(PathBuf::from)));
    let layout = Layout::holding(contents.folders.iter().map(PathBuf::as_path));

    let folder = scene.includes_mut().next().and_then(|file| file.parent()).map(PathBuf::from).unwrap_or_default();
    let (mut paths, mut own_flags) = (BTreeMap::new(), flags.scene.clone());
    let mut note = |key: &str, text: &str| {
        paths.extend(contents.respell(text, &folder, &layout).map(|way| (key.to_owned(), way.into())));
    };
    scene.replace_texts(&mut |key, text| (note(key, text), None).1);
    for (at, (_, value)) in own_flags.set.iter().enumerate() {
        let quoted = DeValue::parse(value).ok();
        note(&format!("set.{at}"), quoted.as_ref().and_then(|value| value.get_ref().as_str()).unwrap_or(value));
    }
    for module in &mut own_flags.module {
        *module = layout.place(&full(&*module)?);
    }
    let mut includes: Vec<_> = scene.includes_mut().map(|path| layout.place(path)).collect();
    // Paths are saved from the first scene file's folder, so a scene that is all code gets one.
    let stand_in = includes.is_empty().then_some(STAND_IN);
    includes.extend(stand_in.map(PathBuf::from));
    let manifest = Manifest {
        name: name.into(),
        home: home.into(),
        includes,
        paths,
        flags: own_flags,
        records: !flags.no_recording,
    };

    // It is made whole and checked before it takes the place of anything.
    let draft = fs::create_dir_all(out).and_then(|()| tempfile::tempdir_in(&whole_out));
    let draft = draft.map_err(|error| Error::cannot_write(out, error))?;
    let data = draft.path().join(DATA);
    let bytes = contents.copy(&layout, &data)? + desktop::copy_program(&draft.path().join(&program))?;
    let write = || {
        fs::create_dir_all(&data)?;
        stand_in.map_or(Ok(()), |name| fs::write(data.join(name), "format = 1\n"))?;
        fs::write(data.join(MANIFEST), serde_json::to_vec_pretty(&manifest)?)
    };
    write().map_err(|error| Error::cannot_write(out, error))?;
    check_alone(registry, scene, &Shipped::open(data.clone(), &draft.path().join("player"))?, &cached)?;
    let replace = || {
        if let Some(before) = before {
            let _ = fs::remove_file(out.join(format!("{}{EXE_SUFFIX}", before.name())));
            fs::rename(out.join(DATA), draft.path().join("before"))?;
        }
        fs::rename(&data, out.join(DATA))?;
        fs::rename(draft.path().join(&program), out.join(&program))
    };
    replace().map_err(|error| Error::cannot_write(out, error))?;

    let (files, megabytes) = (contents.files.len(), bytes as f64 / 1e6);
    eprintln!("shipped {} with {files} files, {megabytes:.1} MB in all", out.join(&program).display());
    if cfg!(debug_assertions) {
        eprintln!("note: this is a debug build; one made with `--release` is smaller and faster");
    }
    Ok(())
}

fn check_alone(registry: &Registry, scene: Scene, shipped: &Shipped, cached: &[PathBuf]) -> Result<()> {
    let mut flags = SceneFlags::default();
    shipped.add_flags(&mut flags);
    let builder = flags.apply(Engine::builder(registry.clone()).scene(shipped.scene(scene)));
    let [reads, _] = shipped.redirect(builder).inventory().map_err(|error| error.context("the copy has faults"))?;
    let allowed = [cached, std::slice::from_ref(&shipped.data)].concat();
    match reads.iter().find(|file| file.exists() && !is_in(&allowed, file)) {
        Some(file) => Err(Error::new(format!("the shipped game would still read {}", file.display()))
            .help("name it by a path that is relative to the file which names it")),
        None => Ok(()),
    }
}
