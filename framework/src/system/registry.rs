//! The systems and modules that a program has linked in.

use std::any::TypeId;

use super::instance::Instance;
use super::{AnySystem, FirstValues, Setup, System, Timing};
use crate::codec;
use crate::data::{Data, Found};
use crate::error::{Error, Faults, Result, guarded};
use crate::platform::{Module, ModuleEntry};
use crate::state::{Children, Event, PlainValues, Tags, TypeIndex, Types, Value};

/// Checks one object's settings, given its arguments, and with `Some` collects its first values too.
type Check = fn(&Data, &[Data], &mut Found, Option<&mut FirstValues<'_>>) -> Result<()>;

#[derive(Clone, Copy)]
pub(crate) struct SystemEntry {
    pub name: &'static str,
    pub timing: Timing,
    pub essential: bool,
    pub parent_setting: Option<&'static str>,
    /// Whether it gives way to another of its name.
    pub is_fallback: bool,
    pub start: fn(&mut Setup<'_>) -> Result<Box<dyn AnySystem>>,
    pub check: Check,
    /// The encoding of the object that these settings make, and whether an encoding reads as an object.
    pub encode_settings: fn(&Data) -> Result<codec::Bytes>,
    pub check_encoded: fn(&[u8]) -> Result<()>,
    /// Whether it comes from a dynamic library.
    pub is_dynamic: bool,
    pub id: TypeId,
}

impl SystemEntry {
    pub fn gives_way_to(&self, name: &str) -> bool {
        self.is_fallback && self.name == name
    }
}

/// The systems and modules that scenes may use. An engine loads just those that its scene needs.
#[derive(Clone, Default)]
pub struct Registry {
    pub(crate) systems: Vec<SystemEntry>,
    pub(crate) modules: Vec<ModuleEntry>,
    pub(crate) types: Vec<fn(&mut Types) -> Result<TypeIndex>>,
}

impl Registry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a system.
    #[must_use]
    pub fn system<S: System>(mut self) -> Self {
        self.systems.retain(|known| known.id != TypeId::of::<S>() && !known.gives_way_to(S::NAME));
        self.systems.push(SystemEntry {
            name: S::NAME,
            timing: S::TIMING,
            essential: S::ESSENTIAL,
            parent_setting: S::PARENT_SETTING,
            is_fallback: false,
            start: |setup| {
                let system = guarded(|| S::start(setup))?;
                if setup.declared.rewinds && S::TIMING != Timing::BeforeClocks {
                    return Err(Error::new("only a frame system that runs before the clocks declares that it rewinds"));
                }
                if setup.declared.takes_stock && S::TIMING != Timing::BeforeClocks {
                    return Err(Error::new("only a frame system that runs before the clocks can take stock"));
                }
                Ok(Box::new(Instance::new(system, setup.declared.keeps_state)))
            },
            check: |data, arguments, found, values| {
                guarded(|| {
                    let object = data.read_with(arguments, &format_args!("for system `{}`", S::NAME), found)?;
                    let checked =
                        values.map_or(Ok(()), |values| S::first_values(&object, values).and_then(|()| values.finish()));
                    checked.map_err(|error| {
                        error.context(format!("bad settings for system `{}`", S::NAME)).at(&data.origin)
                    })
                })
            },
            encode_settings: |data| guarded(|| codec::encode(&data.read_plain::<S::Object>(&"")?)),
            check_encoded: |bytes| guarded(|| codec::decode::<S::Object>(bytes).map(drop)),
            is_dynamic: false,
            id: TypeId::of::<S>(),
        });
        self
    }

    /// Adds a system that gives way to any other of its name. A bundle adds its newer systems so, since a game
    /// may have had one of that name first.
    #[must_use]
    pub fn fallback<S: System>(self) -> Self {
        if self.find(S::NAME).is_some() {
            return self;
        }
        let mut this = self.system::<S>();
        this.systems.iter_mut().filter(|entry| entry.name == S::NAME).for_each(|entry| entry.is_fallback = true);
        this
    }

    /// Adds a module, so that it is found as a service's provider or a file's importer. One that
    /// systems ask for by type need not be added.
    #[must_use]
    pub fn module<M: Module>(mut self) -> Self {
        self.modules.push(ModuleEntry::of::<M>());
        self
    }

    /// Adds a value type that scene files and the host can use even if no system declares it.
    #[must_use]
    pub fn value<T: Value>(mut self) -> Self {
        self.types.push(Types::value::<T>);
        self
    }

    /// Adds an event type that the host can send even if no system declares it.
    #[must_use]
    pub fn event<E: Event>(mut self) -> Self {
        self.types.push(Types::event::<E>);
        self
    }

    pub(crate) fn find(&self, name: &str) -> Option<SystemEntry> {
        self.systems.iter().find(|entry| entry.name == name).copied()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.systems.iter().map(|entry| entry.name)
    }

    /// The types that every scene has.
    pub(crate) fn types(&self) -> Result<Types> {
        let mut types = Types::default();
        types.value::<Tags>()?;
        types.value::<PlainValues>()?;
        types.value::<Children>()?;
        self.types.iter().try_for_each(|add| add(&mut types).map(drop))?;
        Ok(types)
    }

    pub(crate) fn check_names(&self) -> Result<()> {
        let mut faults = Faults::default();
        for (at, SystemEntry { name, .. }) in self.systems.iter().enumerate() {
            let fault = if self.systems[..at].iter().any(|earlier| earlier.name == *name) {
                format!("two systems are both called `{name}`")
            } else if super::RESERVED_KEYS.contains(name) || *name == "host" {
                format!("a system cannot be called `{name}`, which is reserved")
            } else if name.is_empty() || name.contains(['.', '=']) {
                format!("a system cannot be called `{name}`: a name is not empty and has no `.` or `=`")
            } else {
                continue;
            };
            faults.add(Error::new(fault).help("change its `NAME`"));
        }
        faults.finish()
    }
}
