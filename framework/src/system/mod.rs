//! Systems: the trait, what a system declares, and what its task can do.

mod bundle;
mod catalog;
mod definition;
mod each;
mod frame;
mod instance;
mod plan;
mod prefab;
mod query;
mod read;
mod registry;
mod script;
mod setup;
mod shape;
mod task;
mod traits;
mod view;
mod write;

pub use bundle::Bundle;
pub use catalog::FirstValues;
pub(crate) use catalog::{Catalog, DefinitionOf, RESERVED_KEYS};
pub use definition::ObjectDef;
pub use each::{AllObjects, Loop, OwnObjects};
pub use frame::{Frame, Insight, Stretch};
pub(crate) use instance::{AnySystem, SavedSystem, Step};
pub(crate) use prefab::fold_prefabs;
pub use query::{Query, SliceQuery};
pub use registry::Registry;
pub(crate) use registry::SystemEntry;
pub(crate) use setup::{Declared, Lag};
pub use setup::{Settings, Setup};
pub(crate) use shape::Shapes;
pub(crate) use task::Scratch;
pub use task::{Host, InLoop, Subtask, Task};
pub use traits::{Saved, Stats, System, Timing};
pub(crate) use view::{Context, Issue, View, World};
