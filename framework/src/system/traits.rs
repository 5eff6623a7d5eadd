//! The `System` trait, and the small types in its signatures.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::{FirstValues, Memento, Settings, Setup, Stock, Stowage, Task};
use crate::error::{Error, ErrorKind, Result};
use crate::root::Root;
use crate::{ObjectId, codec};

/// A part of a game or simulation that owns its data and runs at the same time as all the others.
///
/// A value of this type is one *system scene*: it lives as long as its scene, and a restart builds
/// it anew. Only [`start`](Self::start) and [`update`](Self::update) are required. The crate's
/// front page has an example.
///
/// Before each update, the hooks for added and removed objects and lost links are called, in the
/// order in which those things happened.
///
/// What does not fit is a short error from the compiler. A system is `Send`, since it runs on any thread:
///
/// ```compile_fail,E0277
/// # use purlin::prelude::*;
/// struct Counter(std::rc::Rc<u32>);
///
/// impl System for Counter {
///     const NAME: &str = "counter";
///     type Object = ();
///     fn start(_: &mut Setup) -> Result<Self> { Ok(Self(0.into())) }
///     fn update(&mut self, _: &mut Task<Self>) -> Result<()> { Ok(()) }
/// }
/// ```
///
/// And what a task has read does not outlive the task:
///
/// ```compile_fail
/// # use purlin::{Tags, prelude::*};
/// fn keep<S>(task: &Task<S>) -> Option<&'static Tags> {
///     task.get(ObjectId::SCENE)
/// }
/// ```
#[diagnostic::on_unimplemented(note = "add `impl System for {Self}`, with `NAME`, `Object`, `start` and `update`")]
pub trait System: Send + Sized + 'static {
    /// Its key in scene files, and its name in messages and profiles.
    const NAME: &'static str;

    /// Whether it runs by the clock or by the frame.
    const TIMING: Timing = Timing::Clock;

    /// An essential system's error or panic ends the run. Any other is switched off with a warning.
    const ESSENTIAL: bool = true;

    /// For the system that keeps children with their parents: the setting that names an object's parent. The system
    /// then extends every member of a family, each attached child has that setting filled in, and
    /// [`first_values`](Self::first_values) can place a child by [its parent's](FirstValues::of_parent).
    const PARENT_SETTING: Option<&'static str> = None;

    /// Its data for one object, made from that object's settings. Use `()` if there is none.
    type Object: Serialize + DeserializeOwned + Send + Sync + 'static;

    /// `Some(Clone::clone)` has a [snapshot](crate::Engine::snapshot) clone its objects, and only if a task has had
    /// them to change. Otherwise each snapshot serialises them.
    #[expect(clippy::type_complexity, reason = "an alias would be one more public name")]
    const CLONE_OBJECT: Option<fn(&Self::Object) -> Self::Object> = None;

    /// Reads its settings and declares what it posts, observes and needs. Runs on the main thread.
    fn start(setup: &mut Setup<'_>) -> Result<Self>;

    /// The primary task.
    fn update(&mut self, task: &mut Task<'_, Self>) -> Result<()>;

    /// Checks an object's settings, and gives the values that the object has from the moment it
    /// is extended. It runs when a scene or a definition is read, so its errors name file and line.
    fn first_values(object: &Self::Object, values: &mut FirstValues<'_>) -> Result<()> {
        let _ = (object, values);
        Ok(())
    }

    /// Runs once before clock 0, after the scene's own objects were added. What it posts and
    /// creates is there at clock 0.
    #[doc(alias = "Startup")]
    fn init(&mut self, task: &mut Task<'_, Self>) -> Result<()> {
        let _ = task;
        Ok(())
    }

    /// The system has begun to extend an object.
    #[doc(alias = "on_add")]
    fn added(&mut self, id: ObjectId, object: &mut Self::Object, task: &mut Task<'_, Self>) -> Result<()> {
        let _ = (id, object, task);
        Ok(())
    }

    /// An object was removed or unextended. This is not called when the whole scene ends.
    #[doc(alias = "on_remove")]
    fn removed(&mut self, id: ObjectId, object: Self::Object, task: &mut Task<'_, Self>) -> Result<()> {
        let _ = (id, object, task);
        Ok(())
    }

    /// Some of an object's settings were [amended](Task::amend). By default it calls [`removed`](Self::removed) with
    /// `old`, and [`added`](Self::added) with `new`.
    fn amended(
        &mut self,
        id: ObjectId,
        old: Self::Object,
        new: &mut Self::Object,
        task: &mut Task<'_, Self>,
    ) -> Result<()> {
        self.removed(id, old, task)?;
        self.added(id, new, task)
    }

    /// An object is being [stowed](Stock::stow), as when the player leaves its part of a streamed world. Its
    /// values, its links and `object` are kept anyway: this is for what the system holds about it elsewhere.
    /// The object may stay in the scene. If it leaves, [`removed`](Self::removed) follows.
    fn stow(&self, id: ObjectId, object: &Self::Object, stowage: &mut Stowage) -> Result<()> {
        let _ = (id, object, stowage);
        Ok(())
    }

    /// Takes the place of [`added`](Self::added) for an object that is [brought back](Task::bring_back), with
    /// what [`stow`](Self::stow) kept. If it fails with that, there is a warning, and it is called again without.
    ///
    /// By default it calls `added`, and drops what that posts on the object, view values aside. If that
    /// changes `object` in a clock system, the change is undone too, unless it may be a new handle: the
    /// system has state to save, or `added` has created something. Then there is a warning.
    fn returned(
        &mut self,
        id: ObjectId,
        object: &mut Self::Object,
        kept: Option<&Saved>,
        task: &mut Task<'_, Self>,
    ) -> Result<()> {
        let _ = kept;
        super::stowed::add_again(self, id, object, task)
    }

    /// For a frame system that [takes stock](Setup::takes_stock), to move whole objects out of the scene.
    /// It runs right before a frame's first clock, which takes in what it posts before anyone else has run. It
    /// runs once more when the scene is about to end or be suspended, unless a save is loaded in its place,
    /// and in each scene of a save whose load has worked. Those times it has the changes and events that its next update would have had.
    fn take_stock(&mut self, stock: &Stock<'_>, task: &mut Task<'_, Self>) -> Result<()> {
        let _ = (stock, task);
        Ok(())
    }

    /// The subject of one of `id`'s [links](Task::link) is gone.
    fn link_lost(&mut self, id: ObjectId, subject: ObjectId, task: &mut Task<'_, Self>) -> Result<()> {
        let _ = (id, subject, task);
        Ok(())
    }

    /// Its settings were [edited](Task::set). An error refuses the edit, with a warning.
    fn configure(&mut self, settings: &Settings<'_>) -> Result<()> {
        let _ = settings;
        Err(Error::new("its settings cannot change while it runs"))
    }

    /// Saves its private state. Its objects are saved for it, and so are edits of its settings.
    ///
    /// A clock system with fields must implement this to be saved; one whose fields all come from
    /// its settings returns [`Saved::nothing`]. A frame system is asked only if it
    /// [keeps state](Setup::keeps_state). Any other starts anew after a load: its objects are added again,
    /// and what its `init` creates gets the ids that it got the first time, and is not created twice.
    fn save(&self) -> Result<Saved> {
        if size_of::<Self>() == 0 {
            return Ok(Saved::nothing());
        }
        Err(Error::new("it has state of its own and no `save`")
            .of_kind(ErrorKind::NoSave)
            .help("implement `System::save` and `System::restore`"))
    }

    /// Takes the place of [`init`](Self::init) and [`added`](Self::added) when a save is loaded.
    /// That is also how a reloaded library's system takes over from the old one, and how a running system is
    /// wound back to a [snapshot](crate::Engine::snapshot). So it replaces all its state, and adds to none.
    /// Objects and values are back already. A provider publishes its services again here. If it has published
    /// in a task that was in flight, it is restored twice: to the state from before that task, and then to the one after.
    fn restore(&mut self, saved: &Saved, task: &mut Task<'_, Self>) -> Result<()> {
        let _ = (saved, task);
        Ok(())
    }

    /// A faster way than [`save`](Self::save) into a [snapshot](crate::Engine::snapshot): a copy of its private state,
    /// for [`rewind`](Self::rewind). A system in a dynamic library is not asked, since its next build could not read that.
    ///
    /// ```
    /// # use purlin::{Memento, prelude::*};
    /// struct Fog {
    ///     cells: Vec<f32>,
    /// }
    ///
    /// impl System for Fog {
    /// #   const NAME: &str = "fog";
    /// #   type Object = ();
    /// #   fn start(_: &mut Setup) -> Result<Self> { Ok(Self { cells: Vec::new() }) }
    /// #   fn update(&mut self, _: &mut Task<Self>) -> Result<()> { Ok(()) }
    ///     fn memento(&mut self) -> Option<Memento> {
    ///         Some(Memento::new(self.cells.clone(), size_of_val(&self.cells[..])))
    ///     }
    ///
    ///     fn rewind(&mut self, memento: &Memento, _: &mut Task<Self>) -> Result<()> {
    ///         self.cells.clone_from(memento.get()?);
    ///         Ok(())
    ///     }
    /// }
    /// ```
    fn memento(&mut self) -> Option<Memento> {
        None
    }

    /// Goes back, or forward, to what [`memento`](Self::memento) gave. Objects, values, settings and services are
    /// back already, and what a clock system posts here is dropped. A frame system is asked only if it
    /// [rewinds](Setup::rewinds).
    fn rewind(&mut self, memento: &Memento, task: &mut Task<'_, Self>) -> Result<()> {
        let _ = (memento, task);
        Err(Error::new("it has `memento` and no `rewind`").help("implement `System::rewind`"))
    }

    /// Adds its own figures to the report, and to the profile as plots.
    fn stats(&self, stats: &mut Stats) {
        let _ = stats;
    }

    /// Called once, on the main thread, when its scene is freed.
    fn stop(&mut self) -> Result<()> {
        Ok(())
    }
}

/// When a system runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Timing {
    /// A *clock system*, part of the simulation.
    Clock,
    /// A *frame system* that runs before the frame's clocks, as input does. Those clocks see what
    /// it posts, through the journal.
    BeforeClocks,
    /// A *frame system* that runs at the same time as the frame's clocks, as graphics does, on a
    /// copy of the state from before them.
    AlongsideClocks,
}

/// A system's private state in a save.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Saved(Encoded);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
struct Encoded {
    bytes: codec::Bytes,
    /// What the paths in it are relative to.
    #[serde(skip, default = "Root::current")]
    root: Root,
}

impl Saved {
    /// Stores `state`. An [`AssetPath`](crate::AssetPath) or a [`Location`](crate::Location) in it follows
    /// the game if that is moved.
    ///
    /// # Errors
    /// If it cannot be serialised, or nests too deep to be read back.
    pub fn new<T: Serialize + ?Sized>(state: &T) -> Result<Self> {
        Self::read_as::<IgnoredAny>(state)
    }

    pub(crate) fn read_as<R: DeserializeOwned>(state: &(impl Serialize + ?Sized)) -> Result<Self> {
        let root = Root::current().for_storing();
        Ok(Self(Encoded { bytes: root.enter(|| codec::encode_for::<R>(state))?, root }))
    }

    pub(crate) fn unchecked(state: &impl Serialize) -> Result<Self> {
        let root = Root::current().for_storing();
        Ok(Self(Encoded { bytes: root.enter(|| codec::encode(state))?, root }))
    }

    /// For a system that has nothing to store.
    pub fn nothing() -> Self {
        Self(Encoded { bytes: codec::Bytes::new(), root: Root::default() })
    }

    pub(super) fn from_bytes(bytes: codec::Bytes, root: Root) -> Self {
        Self(Encoded { bytes, root })
    }

    pub(super) fn into_bytes(self) -> codec::Bytes {
        self.0.bytes
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    pub(super) fn is_nothing(&self) -> bool {
        self.0.bytes.is_empty()
    }

    /// Reads back what [`new`](Self::new) stored.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        self.0.root.enter(|| codec::decode(&self.0.bytes))
    }
}

/// A system's own figures in the report.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Stats(BTreeMap<&'static str, Figure>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
enum Figure {
    Count(u64),
    Measure(f64),
}

impl Stats {
    /// Sets a whole number.
    pub fn count(&mut self, name: &'static str, count: u64) {
        self.0.insert(name, Figure::Count(count));
    }

    /// Sets a real number.
    pub fn measure(&mut self, name: &'static str, measure: f64) {
        self.0.insert(name, Figure::Measure(measure));
    }

    /// Reads a figure.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.iter().find(|(known, _)| *known == name).map(|(_, figure)| figure)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.0.iter().map(|(&name, figure)| match *figure {
            Figure::Count(count) => (name, count as f64),
            Figure::Measure(measure) => (name, measure),
        })
    }
}
