//! What a system has declared that it does with each change type.

use std::any::TypeId;

use super::{Kind, TypeIndex, Types};

const SHORTCUTS: usize = 256;

/// On which objects an observer hears of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Those that it extends or links to, and the scene.
    Own,
    All,
}

#[derive(Clone, Debug)]
pub struct Use {
    pub id: TypeId,
    pub index: TypeIndex,
    /// Posts the value, sends the event or offers the service.
    pub writes: bool,
    pub reads: bool,
    pub hears: Option<Reach>,
    pub blends: bool,
    /// Whether a frame system hears only the events of clocks that are confirmed.
    pub is_confirmed_only: bool,
    /// Whether it was granted and not declared, to code whose type of that id may be another build's. Such a
    /// use has no shortcuts, so that it always passes a check.
    pub is_unchecked: bool,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub name: &'static str,
    pub is_frame_system: bool,
    pub priority: i32,
    uses: Vec<Use>,
    /// For each type, its place in `uses`, or one past the end of any.
    places: Vec<usize>,
    /// From a hash of a type's name to the index of a type that may be read, or written. The hash is
    /// a constant, so a task finds its column with one load. It then checks the column's type, and
    /// searches `uses` only if that is another.
    readable: [u16; SHORTCUTS],
    writable: [u16; SHORTCUTS],
}

impl Default for Access {
    fn default() -> Self {
        Self::new("", false)
    }
}

impl Access {
    pub fn new(name: &'static str, is_frame_system: bool) -> Self {
        let none = [u16::MAX; SHORTCUTS];
        Self {
            name,
            is_frame_system,
            priority: 0,
            uses: Vec::new(),
            places: Vec::new(),
            readable: none,
            writable: none,
        }
    }

    /// The place of a type of this name in the tables of shortcuts.
    pub const fn shortcut(name: &str) -> usize {
        xxhash_rust::const_xxh3::xxh3_64(name.as_bytes()) as usize % SHORTCUTS
    }

    #[inline(always)]
    pub fn readable(&self, shortcut: usize) -> TypeIndex {
        self.readable[shortcut].into()
    }

    #[inline(always)]
    pub fn writable(&self, shortcut: usize) -> TypeIndex {
        self.writable[shortcut].into()
    }

    pub fn uses(&self) -> &[Use] {
        &self.uses
    }

    #[inline]
    pub fn of<T: ?Sized + 'static>(&self) -> Option<&Use> {
        self.uses.iter().find(|used| used.id == TypeId::of::<T>())
    }

    #[inline]
    pub fn at(&self, index: TypeIndex) -> Option<&Use> {
        self.uses.get(*self.places.get(index)?)
    }

    /// Lets the host read and post every type of the scene.
    pub fn grant_to_host(&mut self, types: &Types) {
        for (index, known) in types.iter() {
            self.declare(types, index, |used| {
                used.is_unchecked = known.is_foreign();
                (used.reads, used.writes) = (true, !matches!(known.kind, Kind::Service { .. }));
            });
        }
    }

    /// Adds to what it does with a type. Nothing is ever taken away.
    pub fn declare(&mut self, types: &Types, index: TypeIndex, add: impl FnOnce(&mut Use)) {
        if self.at(index).is_none() {
            self.places.resize(self.places.len().max(index + 1), usize::MAX);
            self.places[index] = self.uses.len();
            self.uses.push(Use {
                id: types[index].id,
                index,
                writes: false,
                reads: false,
                hears: None,
                blends: false,
                is_confirmed_only: false,
                is_unchecked: false,
            });
        }
        let used = &mut self.uses[self.places[index]];
        add(used);
        for (is_allowed, table) in [(used.reads, &mut self.readable), (used.writes, &mut self.writable)] {
            if is_allowed && !used.is_unchecked && !matches!(types[index].kind, Kind::Service { .. }) {
                table[Self::shortcut(types[index].name)] = index.try_into().unwrap_or(u16::MAX);
            }
        }
    }
}
