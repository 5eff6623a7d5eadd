//! The kinds of change that systems share, and the few types of them that the framework brings.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::InputValue;
use crate::data::Data;

/// A change of which only the latest counts, such as a position.
///
/// Values overwrite. What must add up, such as damage, is an [`Event`] to one owner.
///
/// ```
/// # use purlin::prelude::*;
/// /// `values.fuel = 0.5` on an object in a scene file.
/// #[derive(Clone, Serialize, Deserialize)]
/// struct Fuel(f32);
///
/// impl Value for Fuel {
///     const NAME: &str = "fuel";
/// }
///
/// let scene = r#"objects = [{ name = "rocket", values.fuel = 0.5 }]"#;
/// let trial = purlin::Trial::new(Registry::new().value::<Fuel>(), scene);
/// assert_eq!(trial.get::<Fuel>("rocket").unwrap().0, 0.5);
/// ```
#[doc(alias = "Component", alias = "Resource")]
#[diagnostic::on_unimplemented(
    note = "an event goes with `sends`, `receives`, `send` and `events`",
    note = "a value of your own derives `Clone, Serialize, Deserialize`, and has `impl Value for {Self} {{ const NAME: &str = \"…\"; }}`"
)]
pub trait Value: Clone + Send + Sync + Serialize + DeserializeOwned + 'static {
    /// Its stable name, in scene files, saves and recordings.
    const NAME: &'static str;

    /// Whether it is for the eye alone. Any system may post a view value, but only frame systems
    /// may read it, and it is left out of the state hash.
    const VIEW: bool = false;

    /// Whether a guest of a [session](crate::session) may post it from a frame system, and how the players then share it.
    /// Most input is better sent as an [event](Event::INPUT).
    const INPUT: Option<InputValue<Self>> = None;

    /// Says what is wrong with a value that must not be committed.
    ///
    /// ```
    /// # use purlin::prelude::*;
    /// # #[derive(Clone, Serialize, Deserialize)] struct Fuel(f32);
    /// # impl Value for Fuel { const NAME: &str = "fuel";
    /// fn validate(&self) -> Result<(), &'static str> {
    ///     if self.0 >= 0.0 { Ok(()) } else { Err("it must be 0 or more") }
    /// }
    /// # }
    /// ```
    fn validate(&self) -> Result<(), &'static str> {
        Ok(())
    }

    /// The value that is the fraction `t` of the way to `next`, for frames between two clocks.
    ///
    /// ```
    /// # use purlin::prelude::*;
    /// # #[derive(Clone, Serialize, Deserialize)] struct Fuel(f32);
    /// # impl Value for Fuel { const NAME: &str = "fuel";
    /// fn blend(&self, next: &Self, t: f32) -> Self {
    ///     Fuel(self.0 + (next.0 - self.0) * t)
    /// }
    /// # }
    /// ```
    #[doc(alias = "lerp", alias = "interpolate")]
    fn blend(&self, next: &Self, t: f32) -> Self {
        let _ = t;
        next.clone()
    }

    /// This value, changed as `from` was to become `to`. A type that says so has the corrections of a
    /// [session](crate::session) smoothed wherever it is [blended](crate::Task::blended).
    ///
    /// ```
    /// # use purlin::prelude::*;
    /// # #[derive(Clone, Serialize, Deserialize)] struct Fuel(f32);
    /// # impl Value for Fuel { const NAME: &str = "fuel";
    /// fn shift(&self, from: &Self, to: &Self) -> Self {
    ///     Fuel(self.0 + (to.0 - from.0))
    /// }
    /// # }
    /// ```
    fn shift(&self, from: &Self, to: &Self) -> Self {
        let _ = (from, to);
        self.clone()
    }
}

/// A change of which every one counts, such as an impact. Events are never merged.
///
/// ```
/// # use purlin::prelude::*;
/// #[derive(Clone, Serialize, Deserialize)]
/// struct Damage {
///     points: u32,
///     from: ObjectId,
/// }
///
/// impl Event for Damage {
///     const NAME: &str = "damage";
/// }
///
/// fn strike<S>(task: &mut Task<S>, from: ObjectId, target: ObjectId) {
///     task.send(target, Damage { points: 12, from });
/// }
/// ```
#[doc(alias = "Message", alias = "EntityEvent")]
#[diagnostic::on_unimplemented(
    note = "a value goes with `posts`, `reads`, `observes`, `post` and `get`",
    note = "an event of your own derives `Clone, Serialize, Deserialize`, and has `impl Event for {Self} {{ const NAME: &str = \"…\"; }}`"
)]
pub trait Event: Clone + Send + Sync + Serialize + DeserializeOwned + 'static {
    /// Its stable name, in saves and recordings.
    const NAME: &'static str;

    /// Makes it a player's input, which a guest of a [session](crate::session) may send from a frame system. The function
    /// writes the player whom it has really come from into it. All else in it is as that machine chose.
    ///
    /// ```
    /// # use purlin::prelude::*;
    /// #[derive(Clone, Serialize, Deserialize)]
    /// struct Build {
    ///     player: u8,
    ///     cell: [i32; 2],
    /// }
    ///
    /// impl Event for Build {
    ///     const NAME: &str = "build";
    ///     const INPUT: Option<fn(&mut Self, u8)> = Some(|build, player| build.player = player);
    /// }
    /// ```
    const INPUT: Option<fn(&mut Self, u8)> = None;
}

/// Something that one system or module does for others, usually a trait object.
///
/// ```
/// # use purlin::prelude::*;
/// # use std::sync::Arc;
/// trait Ground: Send + Sync {
///     fn height(&self, x: f32, z: f32) -> f32;
/// }
///
/// impl Service for dyn Ground {
///     const NAME: &str = "ground";
///     const PROVIDER: Option<&str> = Some("terrain");
/// }
///
/// /// In the system that `offers` it.
/// fn provide<S>(task: &mut Task<S>, hills: Arc<dyn Ground>) {
///     task.publish(hills);
/// }
///
/// /// In each that `needs` it.
/// fn height_at_origin<S>(task: &Task<S>) -> Option<f32> {
///     Some(task.service::<dyn Ground>()?.height(0.0, 0.0))
/// }
/// ```
#[doc(alias = "Resource")]
#[diagnostic::on_unimplemented(note = "add `impl Service for {Self} {{ const NAME: &str = \"…\"; }}`")]
pub trait Service: Send + Sync + 'static {
    /// Its name in messages.
    const NAME: &'static str;

    /// The system or module that is loaded for it when nothing in the scene offers it.
    const PROVIDER: Option<&'static str> = None;
}

/// The event that the framework addresses to each object that is created or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Lifecycle {
    /// The object has entered the scene.
    Created,
    /// The object has left it.
    Removed,
}

impl Event for Lifecycle {
    const NAME: &'static str = "lifecycle";
}

/// An object's `tags`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tags(BTreeSet<String>);

impl Tags {
    /// Whether `tag` is among them.
    pub fn has(&self, tag: &str) -> bool {
        self.0.contains(tag)
    }

    /// The tags, in alphabetical order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

impl<S: Into<String>> FromIterator<S> for Tags {
    fn from_iter<I: IntoIterator<Item = S>>(tags: I) -> Self {
        Self(tags.into_iter().map(Into::into).collect())
    }
}

impl Value for Tags {
    const NAME: &'static str = "tags";
}

/// The children that an object's definition gave it, by their names. Removing the object removes them too, in the same clock.
/// [`Task::child`](crate::Task::child) finds one of any generation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Children(pub std::collections::BTreeMap<String, crate::ObjectId>);

impl Value for Children {
    const NAME: &'static str = "family_children";
}

/// Those of an object's `values` whose names belong to no [`Value`] type.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlainValues(pub(crate) Data);

impl PlainValues {
    /// The value called `name`, if there is one and it reads as a `T`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.0.get(name)?.read_plain(&"").ok()
    }
}

impl Value for PlainValues {
    const NAME: &'static str = "values";
}
