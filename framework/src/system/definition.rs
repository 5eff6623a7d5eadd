//! An object's definition in code.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::data::{Data, Kind};
use crate::error::{Error, Result};
use crate::state::Value;

/// What an `[[objects]]` or `[prefabs]` table says, built in code. It serves for
/// [scenes](crate::Scene::object) and for [creation at run time](crate::Task::create) alike.
///
/// ```
/// # use purlin::ObjectDef;
/// let long_beam = ObjectDef::from_prefab("beam")
///     .set("geometry.position", [0.0, 5.0, 0.0])
///     .set("physics.size", [4.0, 0.2, 0.2])
///     .tag("wood");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ObjectDef(Option<Box<Result<Data>>>);

impl ObjectDef {
    /// An object with nothing.
    #[inline]
    pub fn new() -> Self {
        Self(None)
    }

    /// An object with a name.
    pub fn named(name: &str) -> Self {
        Self::new().name(name)
    }

    /// An object that starts as a copy of a prefab.
    pub fn from_prefab(prefab: &str) -> Self {
        Self::new().prefab(prefab)
    }

    /// Names it. At run time, it takes the name from any object that has it.
    pub fn name(self, name: &str) -> Self {
        self.edit(|data| *data.slot("name") = Data::text(name))
    }

    /// Bases it on a prefab. Its own settings override the prefab's, key by key.
    pub fn prefab(self, prefab: &str) -> Self {
        self.edit(|data| *data.slot("prefab") = Data::text(prefab))
    }

    /// Has a system extend it, with default settings until some are [set](Self::set).
    pub fn with(self, system: &str) -> Self {
        self.edit(|data| data.slot(system).merge(Data::table()))
    }

    /// Sets one setting (`"physics.density"`) or, from a struct, several (`"physics"`). That system
    /// then extends the object.
    pub fn set(self, path: &str, value: impl Serialize) -> Self {
        self.put(path, Data::of(&value), |data| data.slot_at(path))
    }

    /// Gives it a first value.
    pub fn value<T: Value>(self, value: T) -> Self {
        self.put(T::NAME, Data::of(&value), |data| data.slot("values").slot(T::NAME))
    }

    /// Adds to its [`Tags`](crate::Tags).
    pub fn tag(self, tag: &str) -> Self {
        self.edit(|data| push(data.slot("tags"), Data::text(tag)))
    }

    /// Drops a system (`"physics"`) or a key (`"graphics.color"`) that it would inherit.
    pub fn remove(self, path: &str) -> Self {
        self.edit(|data| push(data.slot("remove"), Data::text(path)))
    }

    /// In a scene, makes this many of it.
    pub fn count(self, count: u32) -> Self {
        self.set("count", count)
    }

    fn put(self, what: &str, value: Result<Data>, place: impl FnOnce(&mut Data) -> &mut Data) -> Self {
        match value {
            Ok(value) => self.edit(|data| place(data).merge(value)),
            Err(error) => Self(Some(Box::new(Err(error.context(format!("cannot set `{what}`")))))),
        }
    }

    fn edit(mut self, edit: impl FnOnce(&mut Data)) -> Self {
        if let Ok(data) = &mut **self.0.get_or_insert_with(|| Box::new(Ok(Data::table()))) {
            edit(data);
        }
        self
    }

    pub(crate) fn of(data: Data) -> Self {
        Self(Some(Box::new(Ok(data))))
    }

    /// `None` for an object with nothing.
    #[inline]
    pub(crate) fn into_data(self) -> Option<Result<Data, Error>> {
        self.0.map(|data| *data)
    }
}

/// As the table that a scene file would hold.
impl Serialize for ObjectDef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_deref() {
            Some(Ok(data)) => data.serialize(serializer),
            Some(Err(error)) => Err(serde::ser::Error::custom(error)),
            None => Data::table().serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for ObjectDef {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Data::deserialize(deserializer).map(Self::of)
    }
}

fn push(list: &mut Data, item: Data) {
    match &mut list.kind {
        Kind::List(items) => items.push(item),
        kind => *kind = Kind::List(vec![item]),
    }
}
