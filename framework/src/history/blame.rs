//! Who has changed a value, and what it has been.

use std::collections::VecDeque;
use std::sync::Arc;

use rmpv::Value;

use super::{History, Journal, Trail};
use crate::ObjectId;
use crate::error::{Error, Result, printable};
use crate::simulation::Simulation;
use crate::state::slots::{self, Slot, SlotSet};
use crate::state::{AnyValue, ChangeRecord, Kind, SCENE_SLOT, TypeIndex};
use crate::system::{Blame, Catalog};
use crate::tally::{Charge, Tally};

/// The most that is shown of a value.
const MAX_TEXT: usize = 200;

/// What a stretch of [`Draft`] says of its slots.
const CREATED: u64 = 0;
const WON: u64 = 1;
const LOST: u64 = 2;
/// It has no slots, and ends a distribution.
const END: u64 = 3;
const NO_SYSTEM: u64 = 0xFFFF;

/// Who has posted on which slots in the clock under way. It is one list, so that it is cheap to make and to compare.
/// Each stretch has a head, of its count of pages, type, system and meaning, and then each page and its word.
#[derive(Default)]
pub(super) struct Draft(Vec<u64>);

impl Draft {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    fn add(&mut self, meaning: u64, index: TypeIndex, system: u64, slots: &SlotSet) {
        let head = self.0.len();
        if !slots.is_empty() {
            self.0.push(0);
            slots.words().for_each(|(page, word)| self.0.extend([page as u64, word]));
            self.0[head] = ((self.0.len() - head) as u64 / 2) << 36 | (index as u64) << 18 | system << 2 | meaning;
        }
    }

    pub fn read(&mut self, record: &ChangeRecord<'_>) {
        let before = self.0.len();
        self.add(CREATED, 0, NO_SYSTEM, record.created());
        for (index, change) in record.values() {
            let system = change.source.map_or(NO_SYSTEM, |system| system as u64);
            self.add(WON, index, system, &change.slots);
            self.add(LOST, index, system, &change.lost);
        }
        if self.0.len() > before {
            self.0.push(END);
        }
    }

    /// `last` again if that says the same, as most clocks do.
    pub fn finish(&self, scene: u64, last: Option<&Arc<Authors>>, tally: &Tally) -> Arc<Authors> {
        last.filter(|last| last.scene == scene && *last.list == *self.0).cloned().unwrap_or_else(|| {
            let _charge = tally.charge(size_of::<Authors>() + size_of_val(&self.0[..]) + 48);
            Arc::new(Authors { scene, list: self.0[..].into(), _charge })
        })
    }
}

pub(super) struct Authors {
    /// Its trail's key.
    scene: u64,
    list: Box<[u64]>,
    _charge: Charge,
}

/// The changes of one value in a list, and whether the slot got a new object in it.
fn changes(mut list: &[u64], index: TypeIndex, slot: Slot, clock: u64, catalog: &Catalog) -> (Vec<Blame>, bool) {
    let ((page, bit), mut all, mut is_new) = (slots::split(slot), Vec::new(), false);
    let (mut winner, mut lost) = (None, Vec::new());
    while let Some(&head) = list.split_off_first() {
        let pages = list.split_off(..2 * (head >> 36) as usize).unwrap_or_default().as_chunks::<2>().0;
        let (meaning, system) = (head & 3, catalog.names.get((head >> 2 & NO_SYSTEM) as usize).copied());
        let has_slot =
            || pages.binary_search_by_key(&(page as u64), |it| it[0]).is_ok_and(|at| pages[at][1] >> bit & 1 == 1);
        match meaning {
            END => all.extend(winner.take().map(|system| Blame {
                clock,
                system,
                lost: std::mem::take(&mut lost),
                value: None,
            })),
            CREATED if has_slot() => (all, winner, is_new) = (Vec::new(), Some(None), true),
            _ if meaning == CREATED || (head >> 18 & 0x3FFFF) as usize != index || !has_slot() => {}
            WON => winner = Some(system),
            _ => lost.extend(system),
        }
    }
    (all, is_new)
}

/// A value in the form that all types share.
fn untyped(value: &AnyValue, index: TypeIndex, catalog: &Catalog) -> Option<Value> {
    let Kind::Value(kind) = catalog.types[index].kind else { return None };
    let bytes = (kind.encode)(value).ok()?;
    rmpv::decode::read_value(&mut &bytes[..]).ok()
}

pub(crate) fn describe(value: Option<&Value>) -> String {
    let text = value.map_or("cleared".into(), Value::to_string);
    printable(&text.chars().take(MAX_TEXT).collect::<String>())
}

/// A value of an object at each clock of which there is a glimpse with that object, and now.
pub(crate) fn past_of_value(
    (index, slot): (TypeIndex, Slot),
    simulation: &Simulation,
    trail: &Trail,
    history: &History,
    now: u64,
) -> Vec<(u64, Option<Value>)> {
    let (id, items) = (simulation.scene.directory.id(slot), simulation.state.past_of(index, slot));
    let tenants = simulation.scene.tenants.as_ref().map_or(Vec::new(), |tenants| tenants.past_of(slot));
    let marks = history.glimpses().into_iter().filter(|(clock, glimpse)| *clock != now && trail.is_of(glimpse));
    let marks = marks.map(|(clock, glimpse)| (clock, glimpse.mark.serial));
    let is_there = |&(_, mark): &(u64, u64)| {
        tenants.get(tenants.partition_point(|it| it.0 < mark)).is_none_or(|it| it.1 == Some(id))
    };
    let mut past: Vec<_> =
        marks.filter(is_there).map(|(clock, mark)| (clock, items[items.partition_point(|it| it.0 < mark)].1)).collect();
    past.insert(past.partition_point(|(clock, _)| *clock < now), (now, items.last().and_then(|it| it.1)));
    past.into_iter()
        .map(|(clock, value)| (clock, value.and_then(|value| untyped(value, index, &simulation.catalog))))
        .collect()
}

impl Journal {
    /// The last `limit` changes of a value before the clock where the game stands, oldest first. `values` is its past.
    /// A post that is known to have changed nothing counts only if another lost to it.
    pub fn blame(
        &self,
        (index, slot): (TypeIndex, Slot),
        scene: u64,
        values: &[(u64, Option<Value>)],
        catalog: &Catalog,
        limit: usize,
    ) -> Vec<Blame> {
        let value_at = |clock| values.binary_search_by_key(&clock, |it| it.0).ok().map(|at| values[at].1.as_ref());
        let (mut found, mut silent) = (Vec::new(), std::ptr::null());
        for (clock, past) in
            self.past.iter().flat_map(|past| (past.first..self.clocks).rev().map(move |clock| (clock, past)))
        {
            let Some(authors) = past.get(clock).and_then(|logged| logged.authors.as_ref()) else { break };
            if authors.scene != scene || Arc::as_ptr(authors) == silent {
                continue;
            }
            let (mut changes, is_new) = changes(&authors.list, index, slot, clock, catalog);
            if changes.is_empty() {
                silent = Arc::as_ptr(authors);
            }
            let (before, after) = (value_at(clock), value_at(clock + 1));
            let is_idle =
                changes.len() == 1 && after.is_some() && if is_new { after == Some(None) } else { before == after };
            changes.retain(|change| !is_idle || !change.lost.is_empty());
            changes.last_mut().into_iter().for_each(|last| last.value = after.map(describe));
            found.extend(changes.into_iter().rev());
            if is_new || found.len() >= limit {
                break;
            }
        }
        found.truncate(limit);
        found.reverse();
        found
    }
}

/// One value whose changes are noted as the run goes, whether or not there is history.
pub(crate) struct Suspect {
    pub object: String,
    pub value: String,
    pub changes: VecDeque<Blame>,
    last: Option<Value>,
    /// Whether any scene of the run has had the object, and the type.
    is_known: [bool; 2],
    types: Vec<&'static str>,
}

impl Suspect {
    const KEPT: usize = 20;

    pub fn new(object: &str, value: &str) -> Self {
        let (changes, last, is_known, types) = Default::default();
        Self { object: object.into(), value: value.into(), changes, last, is_known, types }
    }

    /// Called before the first clock with no draft, and after each with one.
    pub(super) fn follow(&mut self, draft: Option<&Draft>, simulation: &Simulation, clock: u64) {
        let (directory, catalog) = (&simulation.scene.directory, &simulation.catalog);
        // The monitor shows an id in hexadecimal, and a report in decimal.
        let by_id =
            |radix| directory.slot(ObjectId(u64::from_str_radix(self.object.trim_start_matches('#'), radix).ok()?));
        let slot =
            directory.find(&self.object).and_then(|id| directory.slot(id)).or_else(|| by_id(16)).or_else(|| by_id(10));
        let slot = slot.or((self.object == "scene").then_some(SCENE_SLOT));
        let index = catalog.types.values().find(|(_, name, kind)| *name == self.value && !kind.view).map(|it| it.0);
        self.is_known = [self.is_known[0] || slot.is_some(), self.is_known[1] || index.is_some()];
        if self.types.is_empty() {
            self.types.extend(catalog.types.values().filter(|(.., kind)| !kind.view).map(|(_, name, _)| name));
        }
        let Some((index, slot)) = index.zip(slot) else { return self.last = None };
        let now = simulation.state.columns.get(index).and_then(|column| untyped(column.item(slot)?, index, catalog));
        let (mut changes, _) = changes(draft.map_or(&[], |draft| &draft.0), index, slot, clock, catalog);
        let is_idle = changes.len() == 1 && now == self.last;
        changes.retain(|change| !is_idle || !change.lost.is_empty());
        changes.last_mut().into_iter().for_each(|last| last.value = Some(describe(now.as_ref())));
        self.changes.extend(changes);
        self.changes.drain(..self.changes.len().saturating_sub(Self::KEPT));
        self.last = now;
    }

    pub fn check(&self) -> Result<()> {
        let error = match self.is_known {
            [false, _] => Error::new(format!("no object of this run is called `{}`", self.object)),
            [_, false] => Error::unknown("simulated value", &self.value, self.types.iter().copied()),
            _ => return Ok(()),
        };
        Err(error.context(format!("cannot tell who has changed `{}.{}`", self.object, self.value)))
    }
}
