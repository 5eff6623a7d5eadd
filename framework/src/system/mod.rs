//! Systems: the trait, what a system declares, and what its task can do.

mod bundle;
mod catalog;
mod definition;
mod each;
mod frame;
mod instance;
mod query;
mod read;
mod registry;
mod setup;
mod task;
mod traits;
mod view;
mod write;

pub use bundle::Bundle;
pub use catalog::FirstValues;
pub(crate) use catalog::{Catalog, RESERVED_KEYS};
pub use definition::ObjectDef;
pub(crate) use each::Scratch;
pub use each::{AllObjects, Loop, OwnObjects};
pub use frame::{Frame, Insight, Stretch};
pub(crate) use instance::{AnySystem, SavedSystem, Step};
pub use query::Query;
pub use registry::Registry;
pub(crate) use registry::SystemEntry;
pub(crate) use setup::{Declared, Lag};
pub use setup::{Settings, Setup};
pub use task::{Host, InLoop, Subtask, Task};
pub(crate) use traits::NO_SAVE;
pub use traits::{Saved, Stats, System, Timing};
pub(crate) use view::{Context, Issue, View};
