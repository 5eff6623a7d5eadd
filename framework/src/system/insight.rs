//! What the engine tells of itself to a system that shows it.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::ObjectId;
use crate::time::Time;

/// What the engine did in one frame, for a system that shows it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Insight {
    /// How long the frame was busy.
    pub busy: Time,
    /// The [zones](crate::profile) that ended in it, by thread and then by start.
    pub zones: Vec<Stretch>,
    /// Its plots, in the order of their names.
    pub figures: Vec<(String, f64)>,
    /// How many objects the scene has.
    pub object_count: usize,
    /// The objects that were asked for: each one's name, and its systems and values as text.
    pub objects: Vec<(String, Vec<(&'static str, String)>)>,
    /// The ids of those.
    pub ids: Vec<ObjectId>,
    /// How many objects the [search](crate::Request::Search) finds.
    pub found: usize,
    /// The object that is [selected](crate::Request::Select), while it exists.
    pub selection: Option<Arc<Selection>>,
}

/// A zone in an [`Insight`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stretch {
    /// The name of its thread.
    pub thread: String,
    /// Its own name.
    pub name: String,
    /// From the start of the frame. One that began in an earlier frame starts below zero.
    pub time: std::ops::Range<Time>,
}

/// One object in an [`Insight`], and the past of one of its values.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Its name, or else its id.
    pub name: String,
    /// Its systems and values as text.
    pub values: Vec<(&'static str, String)>,
    /// Each number in the chosen value, by its path, at the clocks for which history has it.
    pub numbers: Vec<(String, Vec<(u64, f64)>)>,
    /// The latest changes of that value, oldest first.
    pub blame: Vec<Blame>,
}

/// A change of one value of one object. See [`Engine::blame`](crate::Engine::blame).
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Blame {
    /// The clock in which it landed, counted from 0 over the whole run.
    pub clock: u64,
    /// The system that posted it, or `host`. `None` if it came with a definition.
    pub system: Option<&'static str>,
    /// The systems whose posts lost to it.
    pub lost: Vec<&'static str>,
    /// What the value became, as text, if that is still known.
    pub value: Option<String>,
}

impl fmt::Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "clock {}: ", self.clock)?;
        self.value.iter().try_for_each(|value| write!(f, "{value}, "))?;
        match self.system {
            Some(system) => write!(f, "posted by `{system}`")?,
            None => write!(f, "from a definition")?,
        }
        if self.lost.is_empty() { Ok(()) } else { write!(f, "; `{}` lost", self.lost.join("`, `")) }
    }
}
