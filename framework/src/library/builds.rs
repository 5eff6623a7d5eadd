//! Keeps a type that passes between the program and its libraries the same in all of them.
//!
//! Such a type is erased on one side and cast back on the other, by its `TypeId`, which survives most edits.
//! So each place that does either calls [`share`] first. From then on, a build that defines the type
//! otherwise is refused. Libraries are never unloaded, so this holds for the whole process.

use std::any::{TypeId, type_name};
use std::collections::HashMap;
use std::sync::{OnceLock, PoisonError, RwLock};

use crate::error::{Error, Result};
use crate::sync::this_copy;

/// A build's hash of each type and trait in its sources, as `crate::Name`, in that order. `export!` makes it.
#[doc(hidden)]
pub struct Definitions(pub &'static [(&'static str, u64)]);

inventory::collect!(Definitions);

impl Definitions {
    /// Of this copy of the framework. A program has them if it links in the crate with `export!`.
    pub(super) fn own() -> Option<&'static Self> {
        inventory::iter::<Self>.into_iter().next()
    }

    fn hash_of(&self, name: &str) -> Option<u64> {
        self.0.binary_search_by_key(&name, |(name, _)| name).ok().map(|at| self.0[at].1)
    }

    /// Whether both define the names in a type's name alike, as far as both define them.
    fn agree(&self, other: &Self, rust_name: &str) -> bool {
        let paths = rust_name.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter));
        let mut names =
            paths.filter_map(|path| Some(format!("{}::{}", path.split_once("::")?.0, path.rsplit_once("::")?.1)));
        names.all(|name| self.hash_of(&name).zip(other.hash_of(&name)).is_none_or(|(ours, theirs)| ours == theirs))
    }
}

/// What one build can tell of a type at run time, such as its size. It catches what the definitions cannot show.
pub(crate) type Shape = fn() -> String;

struct Shared {
    rust_name: &'static str,
    /// Each copy of the framework that has shared it, with how it looks there.
    shapes: Vec<(usize, Shape)>,
}

#[derive(Default)]
struct Known {
    builds: Vec<&'static Definitions>,
    types: HashMap<TypeId, Shared>,
}

/// There is one in a process: the program's.
pub(super) struct Builds(RwLock<Known>);

static BUILDS: OnceLock<&'static Builds> = OnceLock::new();

pub(super) fn builds() -> &'static Builds {
    let new = || Known { builds: Definitions::own().into_iter().collect(), ..Known::default() };
    BUILDS.get_or_init(|| Box::leak(Box::new(Builds(RwLock::new(new())))))
}

pub(super) fn adopt(builds: &'static Builds) {
    BUILDS.get_or_init(|| builds);
}

pub(crate) fn has_changed(rust_name: &str) -> Error {
    Error::new(format!("the shared type `{rust_name}` has changed since the program was built"))
        .help("build the program and its libraries together, and start it again")
}

/// A library's build while it is on trial. Unless it is [kept](Self::keep), it no longer counts when this is dropped.
pub(crate) struct Admission(Option<(&'static Definitions, usize)>);

impl Admission {
    /// Refuses a build in which a type that has been shared is another. `copy` is its copy of the framework.
    pub(super) fn of(definitions: &'static Definitions, copy: usize) -> Result<Self> {
        let mut known = builds().0.write().unwrap_or_else(PoisonError::into_inner);
        let names = known.types.values().map(|shared| shared.rust_name);
        match names.filter(|name| known.builds.iter().any(|build| !build.agree(definitions, name))).min() {
            Some(name) => return Err(has_changed(name)),
            None => known.builds.push(definitions),
        }
        Ok(Self(Some((definitions, copy))))
    }

    pub fn keep(mut self) {
        self.0 = None;
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        let Some((definitions, copy)) = self.0 else { return };
        let mut known = builds().0.write().unwrap_or_else(PoisonError::into_inner);
        known.builds.retain(|build| !std::ptr::eq(*build, definitions));
        known.types.retain(|_, shared| {
            shared.shapes.retain(|(own, _)| *own != copy);
            !shared.shapes.is_empty()
        });
    }
}

/// Fails unless the calling code's `T` is that of every build in the process, and keeps it so.
pub(crate) fn share<T: ?Sized + 'static>(shape: Shape) -> Result<()> {
    share_erased(TypeId::of::<T>(), type_name::<T>(), shape)
}

fn share_erased(id: TypeId, rust_name: &'static str, shape: Shape) -> Result<()> {
    let is_checked = |shared: &Shared| shared.shapes.iter().any(|(copy, _)| *copy == this_copy());
    if builds().0.read().unwrap_or_else(PoisonError::into_inner).types.get(&id).is_some_and(is_checked) {
        return Ok(());
    }
    let mut known = builds().0.write().unwrap_or_else(PoisonError::into_inner);
    let mut builds = known.builds.iter().enumerate();
    let is_defined_alike =
        builds.all(|(at, build)| known.builds[..at].iter().all(|other| build.agree(other, rust_name)));
    // A type may be shared in several ways, of which some show less of it than others.
    let is_alike =
        |(_, other): &(usize, Shape)| shape().bytes().zip(other().bytes()).all(|(ours, theirs)| ours == theirs);
    if !is_defined_alike || !known.types.get(&id).and_then(|shared| shared.shapes.first()).is_none_or(is_alike) {
        return Err(has_changed(rust_name));
    }
    known.types.entry(id).or_insert(Shared { rust_name, shapes: Vec::new() }).shapes.push((this_copy(), shape));
    Ok(())
}

/// The least that is known of a sized type. Any other shape starts with it.
pub(crate) fn layout<T>() -> String {
    format!("{:?}", std::alloc::Layout::new::<T>())
}

/// For code that makes or reads an [`Asset`](crate::Asset), which may come from another build.
///
/// # Errors
/// If `T` is not the same in all of them.
#[doc(hidden)]
pub fn share_asset<T: 'static>() -> Result<()> {
    share::<T>(layout::<T>)
}
