//! An object's definition in code.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::script::{Call, Script, cannot_set};
use crate::data::Data;
use crate::error::Result;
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
#[doc(alias = "Prefab")]
#[derive(Clone, Default)]
#[must_use]
pub struct ObjectDef(pub(super) Option<Box<Form>>);

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "it is boxed, and the large variant is the usual one")]
pub(super) enum Form {
    /// While it is short enough, which makes creating from it fast.
    Script(Script),
    Tree(Result<Data>),
}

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
        self.call(Call::Name, "", name)
    }

    /// Bases it on a prefab. Its own settings override the prefab's, key by key.
    pub fn prefab(self, prefab: &str) -> Self {
        self.call(Call::Prefab, prefab, &())
    }

    /// Has a system extend it, with default settings until some are [set](Self::set).
    pub fn with(self, system: &str) -> Self {
        self.call(Call::With, system, &())
    }

    /// Sets one setting (`"physics.density"`) or, from a struct, several (`"physics"`). That system
    /// then extends the object.
    pub fn set(self, path: &str, value: impl Serialize) -> Self {
        self.call(Call::Set, path, &value)
    }

    /// Gives it a first value.
    pub fn value<T: Value>(self, value: T) -> Self {
        self.call(Call::Value, T::NAME, &value)
    }

    /// Adds to its [`Tags`](crate::Tags).
    pub fn tag(self, tag: &str) -> Self {
        self.call(Call::Tag, tag, &())
    }

    /// Drops a system (`"physics"`) or a key (`"graphics.color"`) that it would inherit.
    pub fn remove(self, path: &str) -> Self {
        self.call(Call::Remove, path, &())
    }

    /// Gives it a child, which is made and removed with it. Settings anywhere in the family can name the child.
    ///
    /// ```
    /// # use purlin::ObjectDef;
    /// let barrel = ObjectDef::from_prefab("gun").set("geometry.position", [0.0, 1.0, 0.0]);
    /// let turret = ObjectDef::new().set("turret.aims", "barrel").child("barrel", barrel);
    /// ```
    pub fn child(self, name: &str, child: ObjectDef) -> Self {
        self.set(&format!("children.{name}"), child)
    }

    /// In a scene, makes this many of it.
    pub fn count(self, count: u32) -> Self {
        self.set("count", count)
    }

    #[inline]
    fn call<T: Serialize + ?Sized>(mut self, call: Call, text: &str, argument: &T) -> Self {
        let form = &mut **self.0.get_or_insert_with(|| Box::new(Form::Script(Script::default())));
        if let Form::Script(script) = form
            && script.push(call, text, argument)
        {
            return self;
        }
        form.call_on_tree(call, text, Data::of(argument));
        self
    }

    pub(crate) fn of(data: Data) -> Self {
        Self::tree(Ok(data))
    }

    pub(super) fn tree(data: Result<Data>) -> Self {
        Self(Some(Box::new(Form::Tree(data))))
    }

    /// `None` for an object with nothing.
    pub(crate) fn into_data(self) -> Option<Result<Data>> {
        self.0.map(|form| match *form {
            Form::Script(script) => script.to_data(),
            Form::Tree(data) => data,
        })
    }

    pub(super) fn with_data<R>(&self, f: impl FnOnce(&Result<Data>) -> R) -> R {
        match self.0.as_deref() {
            Some(Form::Script(script)) => f(&script.to_data()),
            Some(Form::Tree(data)) => f(data),
            None => f(&Ok(Data::table())),
        }
    }
}

impl Form {
    fn call_on_tree(&mut self, call: Call, text: &str, argument: Result<Data>) {
        if let Self::Script(script) = self {
            *self = Self::Tree(script.to_data());
        }
        match (&mut *self, argument) {
            (Self::Tree(Ok(definition)), Ok(argument)) => call.apply(text, argument, definition),
            (_, Err(error)) => *self = Self::Tree(Err(cannot_set(text, error))),
            _ => {}
        }
    }
}

impl std::fmt::Debug for ObjectDef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.with_data(|data| match data {
            Ok(data) => write!(f, "ObjectDef({data})"),
            Err(error) => write!(f, "ObjectDef({error})"),
        })
    }
}

/// As the table that a scene file would hold.
impl Serialize for ObjectDef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_data(|data| data.as_ref().map_err(serde::ser::Error::custom)?.serialize(serializer))
    }
}

impl<'de> Deserialize<'de> for ObjectDef {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Data::deserialize(deserializer).map(Self::of)
    }
}
