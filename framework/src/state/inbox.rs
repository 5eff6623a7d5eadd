//! All that has happened since a system's last issue.

use std::ops::Range;
use std::sync::Arc;

use super::batch::Batch;
use super::creations::Creations;
use super::events::AnyReceived;
use super::slots::{Slot, SlotSet};
use super::{ByType, Ordinal, SlotSets, Template, TypeIndex, Types};
use crate::ObjectId;
use crate::error::{Error, Result};

/// The most events of one type, or news of objects, that may pile up for an observer over several clocks.
const BACKLOG_CAP: usize = 1 << 20;

/// News of a system's own objects, delivered in order before its update.
#[derive(Clone)]
pub enum Notice {
    /// Some of a task's creations, which all have this template.
    Created(Arc<Template>, Arc<Creations>, Range<Ordinal>),
    Extended(ObjectId, Slot, Arc<Template>),
    Unextended(ObjectId, Slot),
    /// All of a task's removals, from which the system picks its own, and how many count towards its backlog.
    Removed(Arc<Batch<()>>, usize),
    LinkLost {
        owner: ObjectId,
        subject: ObjectId,
    },
}

/// Values merge into sets of slots, so only events and notices grow with time.
#[derive(Default)]
pub struct Inbox {
    pub touched: bool,
    pub notices: Vec<Notice>,
    /// How many objects the notices are about.
    pub noticed: usize,
    pub changed: SlotSets,
    pub events: ByType<dyn AnyReceived>,
}

impl Inbox {
    #[inline]
    pub fn changed_mut(&mut self, index: TypeIndex) -> &mut SlotSet {
        self.touched = true;
        self.changed.get_mut(index)
    }

    pub fn notify(&mut self, notice: Notice) {
        self.touched = true;
        self.noticed += match &notice {
            Notice::Created(.., run) => run.len(),
            Notice::Removed(_, count) => *count,
            _ => 1,
        };
        self.notices.push(notice);
    }

    /// Moves its notices to an inbox that has none.
    pub fn hand_notices_to(&mut self, other: &mut Inbox) {
        std::mem::swap(&mut self.notices, &mut other.notices);
        (other.noticed, other.touched) = (std::mem::take(&mut self.noticed), true);
    }

    /// Its events and news of objects.
    pub fn backlog(&self) -> usize {
        self.events.iter().fold(self.noticed, |sum, (_, events)| sum + events.len())
    }

    /// Called before a distribution adds to the inbox, so that one busy clock is never an error.
    #[inline]
    pub fn check_backlog(&self, system: &str, types: &Types) -> Result<()> {
        if !self.touched {
            return Ok(());
        }
        let events = self.events.iter().map(|(index, events)| (types[index].name, events.len()));
        let Some((kind, _)) = events.chain([("object", self.noticed)]).find(|&(_, len)| len > BACKLOG_CAP) else {
            return Ok(());
        };
        Err(Error::new(format!("system `{system}` has a backlog of more than {BACKLOG_CAP} `{kind}` events"))
            .help("its task is stalled or issued too seldom; run it more often, or have it observe less"))
    }

    #[inline]
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.touched) {
            self.notices.clear();
            self.noticed = 0;
            self.changed.clear();
            self.events.iter_mut().for_each(|(_, events)| events.clear());
        }
    }
}
