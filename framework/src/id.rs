//! The id of a universal object.

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasherDefault, Hasher};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::random;

/// Identifies a universal object. It is the same in every run, final from the moment of creation,
/// and never given to another object of the scene.
///
/// As a field of a system's object, it is written in a scene file as the other object's name. The
/// loader checks the name and [links](crate::Task::link) the two.
#[doc(alias = "Entity", alias = "GameObject")]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(pub(crate) u64);

impl ObjectId {
    /// The scene itself. It holds values that belong to no object, such as the score, and receives
    /// events that are for every observer.
    pub const SCENE: Self = Self(0);

    /// The name by which the settings reader knows this type.
    pub(crate) const MARKER: &str = "$purlin::ObjectId";

    /// The id of the object that a scene calls `name`, or that was [created as](crate::Task::create_as) that.
    pub fn named(name: &str) -> Self {
        Self(random::key_of(name))
    }

    #[inline]
    pub(crate) fn derived(key: u64, count: u64) -> Self {
        Self(random::derive(key, count))
    }
}

/// As [`ObjectId::named`].
impl From<&str> for ObjectId {
    fn from(name: &str) -> Self {
        Self::named(name)
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::SCENE { f.write_str("scene") } else { write!(f, "#{:016x}", self.0) }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl Serialize for ObjectId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(Self::MARKER, &self.0)
    }
}

impl<'de> Deserialize<'de> for ObjectId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename = "$purlin::ObjectId")]
        struct Marked(u64);
        Marked::deserialize(deserializer).map(|marked| Self(marked.0))
    }
}

/// A map from objects that spends no time on hashing, since ids are hashes already.
///
/// Look into it, but do not let the order of a walk over it reach the simulation: that order is
/// another after a save is loaded.
pub type IdMap<V> = HashMap<ObjectId, V, BuildHasherDefault<IdHasher>>;

/// The hasher of an [`IdMap`].
#[derive(Clone, Copy, Debug, Default)]
pub struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxhash_rust::xxh3::xxh3_64_with_seed(bytes, self.0);
    }

    #[inline]
    fn write_u64(&mut self, id: u64) {
        self.0 = self.0.rotate_left(5) ^ id;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
