//! The one error type, and how it is shown.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One or more faults, each with its cause and, where there is one, its place in a file.
///
/// Any standard error converts into it with `?`. For that reason it does not implement
/// [`std::error::Error`] itself, but it converts into a boxed one.
#[derive(Clone)]
pub struct Error {
    faults: Vec<Fault>,
}

/// What sort of thing has gone wrong, for code that must tell errors apart. See [`Error::kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A scene, a definition or a setting is faulty, or names something that is not there.
    Scene,
    /// A task used a type that its system has not declared.
    Undeclared,
    /// A system or a module panicked.
    Panic,
    /// A module that the run can do without did not start, such as a sound card that is missing.
    Unavailable,
    /// A system has state of its own and no [`save`](crate::System::save).
    NoSave,
    /// A save or a recording is damaged, or is not of a format that this release reads.
    Format,
    /// A replay has left the course of its recording, or a guest's game is not its host's.
    Diverged,
    /// The operating system refused something, such as reading or writing a file.
    Io,
    /// Anything else, and what [`Error::new`] makes.
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub message: String,
    pub origin: Option<Origin>,
    pub help: Option<String>,
    pub kind: ErrorKind,
    pub detail: Detail,
}

/// What the framework itself needs to know of a fault, beyond its kind.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Detail {
    None,
    MissingSetting,
    /// With its name. It is close to none of the known ones.
    UnknownSetting(Box<str>),
}

/// A scene file's text.
#[derive(Debug)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub text: String,
    pub locator: crate::asset::Locator,
}

/// A place in a scene file.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub source: Arc<Source>,
    pub span: Range<u32>,
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source) && self.span == other.span
    }
}

impl Origin {
    /// As `scene.toml:12`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.source.path.display(), self.line())
    }

    pub fn line(&self) -> usize {
        self.source.text.as_bytes()[..self.span.start as usize].iter().filter(|&&byte| byte == b'\n').count() + 1
    }
}

impl Error {
    /// Past this many faults, the rest are only counted.
    const SHOWN: usize = 50;

    /// An error that says what is wrong.
    pub fn new(message: impl Into<String>) -> Self {
        Fault::new(message).into()
    }

    /// Adds what to do about it.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        if let Some(last) = self.faults.last_mut() {
            last.help = Some(help.into());
        }
        self
    }

    /// Adds a line to the help that it has.
    pub(crate) fn more_help(self, more: impl fmt::Display) -> Self {
        let old = self.faults.last().and_then(|last| last.help.as_ref());
        let help = old.map_or_else(|| more.to_string(), |old| format!("{old}\n{more}"));
        self.help(help)
    }

    /// Puts what was being done, or to what, in front of the message.
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        for fault in &mut self.faults {
            fault.message = format!("{context}: {}", fault.message);
        }
        self
    }

    /// Places faults that have no place yet.
    pub(crate) fn at(mut self, origin: &Option<Origin>) -> Self {
        for fault in self.faults.iter_mut().filter(|fault| fault.origin.is_none()) {
            fault.origin.clone_from(origin);
            if origin.is_some() && fault.kind == ErrorKind::Other {
                fault.kind = ErrorKind::Scene;
            }
        }
        self
    }

    /// What sort of error it is. Of several faults, the first decides.
    ///
    /// ```
    /// # use purlin::{ErrorKind, prelude::*};
    /// let scene = Scene::text("level.toml", "objects = [{ prefab = 'crate' }]");
    /// let error = Engine::builder(Registry::new()).scene(scene).build().unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::Scene);
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.faults.first().map_or(ErrorKind::Other, |fault| fault.kind)
    }

    pub(crate) fn of_kind(mut self, kind: ErrorKind) -> Self {
        self.faults.iter_mut().for_each(|fault| fault.kind = kind);
        self
    }

    /// Gives a kind to the faults that have none.
    pub(crate) fn or_kind(mut self, kind: ErrorKind) -> Self {
        self.faults.iter_mut().filter(|fault| fault.kind == ErrorKind::Other).for_each(|fault| fault.kind = kind);
        self
    }

    /// What is left if settings need not be given.
    pub(crate) fn but_for_missing_settings(mut self) -> Result<()> {
        self.faults.retain(|fault| fault.detail != Detail::MissingSetting);
        Faults(self.faults).finish()
    }

    /// For an unknown setting that is close to none of its own, suggests one of these.
    pub(crate) fn suggesting(mut self, others: &[&str]) -> Self {
        for fault in &mut self.faults {
            if let Detail::UnknownSetting(name) = &fault.detail
                && let Some(near) = nearest(name, others.iter().copied())
            {
                fault.help = Some(format!("did you mean `{near}`?"));
            }
        }
        self
    }

    pub(crate) fn cycle<'a>(of: &str, names: impl Iterator<Item = &'a str> + Clone) -> Self {
        let path: Vec<_> = names.clone().chain(names.take(1)).map(|name| format!("`{name}`")).collect();
        Self::new(format!("these {of} wait for each other in a cycle: {}", path.join(" → "))).of_kind(ErrorKind::Scene)
    }

    /// A name that is none of the `known` ones.
    pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Fault::unknown(what, name, "", known).into()
    }

    /// An error that says which file could not be written, and why.
    pub fn cannot_write(path: &std::path::Path, error: impl Into<Error>) -> Self {
        error.into().context(format!("cannot write {}", path.display()))
    }

    pub(crate) fn from_panic(panic: &(dyn Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Self::new(format!("panicked: {}", text.unwrap_or("(no message)"))).of_kind(ErrorKind::Panic)
    }
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), origin: None, help: None, kind: ErrorKind::Other, detail: Detail::None }
    }

    pub fn unknown<'a>(what: &str, name: &str, place: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        let help = match nearest(name, known.iter().copied()) {
            Some(near) => Some(format!("did you mean `{near}`?")),
            None if known.is_empty() || known.len() > 24 => None,
            None => Some(format!("expected one of `{}`", known.join("`, `"))),
        };
        Self { help, kind: ErrorKind::Scene, ..Self::new(format!("unknown {what} `{name}`{place}")) }
    }

    pub fn unknown_setting<'a>(name: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> Self {
        let is_far = nearest(name, known.clone().into_iter()).is_none();
        let detail = if is_far { Detail::UnknownSetting(name.into()) } else { Detail::None };
        Self { detail, ..Self::unknown("setting", name, "", known) }
    }

    fn render(&self) -> String {
        let Some(Origin { source, span }) = &self.origin else {
            let help = self.help.as_ref().map(|help| format!("\n  help: {help}"));
            return format!("error: {}{}", self.message, help.unwrap_or_default());
        };
        let mark = AnnotationKind::Primary.span(span.start as usize..span.end as usize).label(self.help.as_deref());
        let snippet = Snippet::source(&source.text).path(source.path.to_string_lossy()).annotation(mark);
        Renderer::plain().render(&[Level::ERROR.primary_title(&self.message).element(snippet)])
    }
}

/// With control characters spelled out, so that a name from a file cannot steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    let spelled = |c: char| if c.is_control() && c != '\n' { c.escape_default().collect() } else { String::from(c) };
    text.chars().map(spelled).collect()
}

/// The known name that `name` is most likely a slip for.
pub(crate) fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing two names costs the product of their lengths.
    let lower = Some(name).filter(|name| name.len() <= 256)?.to_lowercase();
    let known = known.filter(|known| known.len() <= 512);
    let scored = known.map(|known| (strsim::osa_distance(&lower, &known.to_lowercase()), known));
    scored.filter(|&(distance, _)| distance <= (name.len() / 3).max(1)).min().map(|(_, known)| known)
}

/// Collects faults, so that all of them are reported at once.
#[derive(Clone, Default)]
pub(crate) struct Faults(Vec<Fault>);

impl Faults {
    pub fn add(&mut self, error: Error) {
        for fault in error.faults {
            // A fault in a prefab would otherwise come back for each object made from it.
            let repeats = |known: &Fault| known == &fault || (fault.origin.is_some() && known.origin == fault.origin);
            if !self.0.iter().take(Error::SHOWN).any(repeats) {
                self.0.push(fault);
            }
        }
    }

    /// Whether a further fault is worth a search for what was meant. Those cost as much as the scene is
    /// large, and only the first few faults are shown.
    pub fn wants_help(&self) -> bool {
        self.0.len() < 2 * Error::SHOWN
    }

    pub fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.add(error)).ok()
    }

    /// Takes the faults so far as one error, in the order of their places.
    #[inline]
    pub fn finish(&mut self) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        self.0.sort_by_cached_key(|fault| fault.origin.as_ref().map(|at| (at.source.path.clone(), at.span.start)));
        Err(Error { faults: std::mem::take(&mut self.0) })
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self { faults: vec![fault] }
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        // The conversion is for any lifetime, so the error cannot be downcast.
        let is_io = std::any::type_name::<E>() == std::any::type_name::<std::io::Error>();
        Self::new(message).of_kind(if is_io { ErrorKind::Io } else { ErrorKind::Other })
    }
}

impl From<Error> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: Error) -> Self {
        error.to_string().into()
    }
}

impl From<Error> for Box<dyn std::error::Error> {
    fn from(error: Error) -> Self {
        error.to_string().into()
    }
}

/// The text that follows `error: `. Further faults follow with that prefix of their own.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<String> = self.faults.iter().take(Self::SHOWN).map(Fault::render).collect();
        let text = printable(&shown.join("\n\n"));
        f.write_str(text.strip_prefix("error: ").unwrap_or(&text))?;
        match self.faults.len().saturating_sub(Self::SHOWN) {
            0 => Ok(()),
            more => write!(f, "\n\nand {more} more"),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Runs a user's code, and turns a panic in it into an error.
#[inline]
pub(crate) fn guarded<T>(f: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(f)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}
