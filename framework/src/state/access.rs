//! What a system has declared that it does with each change type.

use std::any::TypeId;

use super::{Kind, TypeIndex, Types};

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
}

#[derive(Clone, Debug, Default)]
pub struct Access {
    pub name: &'static str,
    pub is_frame_system: bool,
    pub priority: i32,
    pub uses: Vec<Use>,
}

impl Access {
    #[inline]
    pub fn of<T: ?Sized + 'static>(&self) -> Option<&Use> {
        self.uses.iter().find(|used| used.id == TypeId::of::<T>())
    }

    #[inline]
    pub fn at(&self, index: TypeIndex) -> Option<&Use> {
        self.uses.iter().find(|used| used.index == index)
    }

    /// Lets the host read and post every type of the scene.
    pub fn grant_to_host(&mut self, types: &Types) {
        for (index, known) in types.iter() {
            let used = self.declare(known.id, index);
            (used.reads, used.writes) = (true, !matches!(known.kind, Kind::Service { .. }));
        }
    }

    pub fn declare(&mut self, id: TypeId, index: TypeIndex) -> &mut Use {
        let at = self.uses.iter().position(|used| used.id == id).unwrap_or_else(|| {
            self.uses.push(Use { id, index, writes: false, reads: false, hears: None, blends: false });
            self.uses.len() - 1
        });
        &mut self.uses[at]
    }
}
