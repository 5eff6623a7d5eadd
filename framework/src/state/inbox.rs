//! All that has happened since a system's last issue.

use std::ops::Range;
use std::sync::Arc;

use super::batch::Batch;
use super::creations::Creations;
use super::events::{AnyReceived, Received};
use super::slots::{Slot, SlotSet};
use super::storage::Erased;
use super::{ByType, Event, Ordinal, SlotSets, Template, TypeIndex, Types};
use crate::ObjectId;
use crate::error::{Error, Result};

/// The most events of one type, or news of objects, that may pile up for an observer, its busiest clock aside.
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
    noticed: usize,
    pub changed: SlotSets,
    pub events: ByType<dyn AnyReceived>,
    /// The events that a rollback has shown not to have happened. Only a guest's frame systems have any.
    pub cancelled: ByType<dyn AnyReceived>,
    /// Its backlog at the last check, and the most that was added between two checks.
    checked: usize,
    busiest: usize,
}

/// A copy of the events in an inbox.
#[derive(Default)]
pub struct Unread {
    events: Vec<(TypeIndex, Box<dyn AnyReceived>)>,
    pub bytes: usize,
}

/// A copy of an inbox, which takes as much as is in that.
#[derive(Default)]
pub struct KeptInbox {
    notices: Vec<Notice>,
    /// As type, page and word.
    changed: Vec<(u32, u32, u64)>,
    events: Unread,
    backlog: [usize; 3],
}

impl KeptInbox {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.notices[..]) + size_of_val(&self.changed[..]) + self.events.bytes
    }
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

    /// Empties the events of one type, which its observer takes by itself.
    pub fn take_events<E: Event>(&mut self, index: TypeIndex) -> Vec<(ObjectId, E)> {
        let events = self.events.typed_mut(index).map(Received::take).unwrap_or_default();
        self.checked = self.checked.saturating_sub(events.len());
        self.cancelled.get_mut(index).into_iter().for_each(|cancelled| cancelled.clear());
        events
    }

    /// Calls `visit` with each object that has an event in it, has been added, or has lost a link.
    pub fn each_addressee(&self, visit: &mut dyn FnMut(ObjectId)) {
        self.events.iter().for_each(|(_, events)| events.each_addressee(visit));
        for notice in &self.notices {
            match notice {
                Notice::Created(_, creations, run) => run.clone().for_each(|at| visit(creations.ids[at as usize])),
                Notice::Extended(id, ..) | Notice::Unextended(id, _) | Notice::LinkLost { owner: id, .. } => visit(*id),
                Notice::Removed(..) => {}
            }
        }
    }

    /// The definition by which an object has last been added, if the system has yet to be told of that.
    pub fn definition_of(&self, id: ObjectId) -> Option<(&Template, &[u8])> {
        self.notices.iter().rev().find_map(|notice| match notice {
            Notice::Created(template, creations, run) => {
                let at = run.clone().find(|&at| creations.ids[at as usize] == id)?;
                Some((&**template, creations.arguments(at)))
            }
            Notice::Extended(extended, _, template) if *extended == id && !template.is_amendment => {
                Some((&**template, &[][..]))
            }
            _ => None,
        })
    }

    pub fn unread(&self) -> Unread {
        let mut unread = Unread::default();
        for (index, events) in self.events.iter().filter(|(_, events)| self.touched && events.len() > 0) {
            let (events, bytes) = events.duplicate();
            unread.events.push((index, events));
            unread.bytes += bytes;
        }
        unread
    }

    /// Replaces its events.
    pub fn set_unread(&mut self, unread: &Unread) {
        self.events.iter_mut().for_each(|(_, events)| events.clear());
        for (index, events) in &unread.events {
            (*self.events.entry(*index), self.touched) = (Erased::new(events.duplicate().0), true);
        }
    }

    pub fn keep(&self) -> KeptInbox {
        if !self.touched {
            return KeptInbox::default();
        }
        let mut changed = Vec::new();
        for (index, slots) in self.changed.iter() {
            changed.extend(slots.words().map(|(page, word)| (index as u32, page as u32, word)));
        }
        let backlog = [self.noticed, self.checked, self.busiest];
        KeptInbox { notices: self.notices.clone(), changed, events: self.unread(), backlog }
    }

    pub fn restore(&mut self, kept: &KeptInbox) {
        self.clear();
        self.notices.extend_from_slice(&kept.notices);
        self.touched = !kept.notices.is_empty();
        for &(index, page, word) in &kept.changed {
            self.changed_mut(index as usize).add_word(page as usize, word);
        }
        if !kept.events.events.is_empty() {
            self.set_unread(&kept.events);
        }
        [self.noticed, self.checked, self.busiest] = kept.backlog;
    }

    /// Its events and news of objects.
    pub fn backlog(&self) -> usize {
        self.events.iter().fold(self.noticed, |sum, (_, events)| sum + events.len())
    }

    /// Called between clocks. The cap is for an observer that has stalled, so one clock may bring any amount.
    #[inline]
    pub fn check_backlog(&mut self, system: &str, types: &Types) -> Result<()> {
        if !self.touched {
            return Ok(());
        }
        let backlog = self.backlog();
        self.busiest = self.busiest.max(backlog.saturating_sub(self.checked)).min(backlog);
        self.checked = backlog;
        if backlog - self.busiest <= BACKLOG_CAP {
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
            (self.noticed, self.checked, self.busiest) = (0, 0, 0);
            self.changed.clear();
            self.events.iter_mut().for_each(|(_, events)| events.clear());
            self.cancelled.iter_mut().for_each(|(_, events)| events.clear());
        }
    }
}
