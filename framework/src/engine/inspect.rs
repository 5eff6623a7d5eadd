//! Tells of single objects: their values, what those have been, and who has changed them.

use std::ops::Range;
use std::sync::Arc;

use rmpv::Value;

use super::Engine;
use super::scene::RunningScene;
use crate::ObjectId;
use crate::data::Data;
use crate::error::{Error, Result, printable};
use crate::history::past_of_value;
use crate::state::slots::{Slot, SlotSet};
use crate::state::{SCENE_SLOT, TypeIndex};
use crate::system::{Blame, Insight, Selection};
use crate::tasks::Nanos;

/// The most objects in an insight, and the most that it shows of a value.
const MAX_OBJECTS: usize = 256;
const MAX_TEXT: usize = 200;
/// The most numbers of a value that are plotted, and the most changes of it in an insight.
const MAX_NUMBERS: usize = 16;
const MAX_BLAME: usize = 50;
/// Frames for which a selection's past and a search's result are not worked out again.
const FRESH_FOR: u64 = 15;
/// When a value is chosen, so many of the last clocks are run again to plot each, if that takes no longer than this.
const FILLED_CLOCKS: u64 = 600;
const FILLING_TIME: Nanos = 250_000_000;

/// What frame systems have asked to be told.
#[derive(Default)]
pub(super) struct Inspector {
    search: String,
    /// With the frame in which they were found.
    found: Option<(u64, SlotSet)>,
    selected: Option<(ObjectId, Option<String>)>,
    /// With the frame and the clock at which it was made.
    past: Option<(u64, u64, Arc<Selection>)>,
}

impl Inspector {
    pub fn search(&mut self, text: &str) {
        (self.search, self.found) = (text.to_lowercase(), None);
    }
}

impl RunningScene {
    fn systems_of(&self, slot: Slot) -> impl Iterator<Item = &'static str> {
        let (catalog, scene) = (&self.simulation.catalog, &self.simulation.scene);
        (0..catalog.host())
            .filter(move |&system| scene.extended_by(system).contains(slot))
            .map(|system| catalog.names[system])
    }

    fn name_of(&self, slot: Slot) -> String {
        let directory = &self.simulation.scene.directory;
        match directory.name(slot) {
            Some(name) => printable(name),
            None if slot == SCENE_SLOT => "the scene".into(),
            None => directory.id(slot).to_string(),
        }
    }

    fn values_of(&self, slot: Slot) -> Vec<(&'static str, String)> {
        let values = self.simulation.catalog.types.values().filter_map(|(index, name, kind)| {
            let column = self.column(index).filter(|column| column.slots().contains(slot))?;
            // View values may be whole meshes.
            let data = (!kind.view).then(|| column.to_data(slot)?.ok().filter(Data::is_readable)).flatten();
            Some((name, data.map_or("…".into(), |data| data.to_string().chars().take(MAX_TEXT).collect())))
        });
        [("systems", self.systems_of(slot).collect::<Vec<_>>().join(", "))].into_iter().chain(values).collect()
    }

    fn search(&self, text: &str) -> SlotSet {
        let (catalog, scene) = (&self.simulation.catalog, &self.simulation.scene);
        let is_called = |&slot: &Slot| self.name_of(slot).to_lowercase().contains(text);
        let mut found: SlotSet = scene.directory.live().iter().filter(is_called).collect();
        (0..catalog.host())
            .filter(|&it| catalog.names[it].to_lowercase().contains(text))
            .for_each(|it| found.add_all(scene.extended_by(it)));
        found
    }
}

fn add_numbers(value: &Value, path: &mut String, found: &mut Vec<(String, f64)>) {
    let mut within = |step: std::fmt::Arguments<'_>, value| {
        let length = path.len();
        *path += &step.to_string();
        add_numbers(value, path, found);
        path.truncate(length);
    };
    match value {
        Value::Array(items) => {
            (0..).zip(items).take(MAX_NUMBERS).for_each(|(at, it)| within(format_args!("[{at}]"), it))
        }
        Value::Map(entries) => {
            for (key, value) in entries.iter().take(MAX_NUMBERS) {
                within(format_args!(".{}", key.as_str().map_or_else(|| key.to_string(), String::from)), value);
            }
        }
        plain => {
            let number = plain.as_f64().or(plain.as_bool().map(f64::from)).filter(|_| found.len() < MAX_NUMBERS);
            found.extend(number.map(|number| (path.clone(), number)));
        }
    }
}

impl Engine {
    /// The changes of one value of an object that history knows of, up to the clock where the game stands and oldest first.
    /// A post that is known to have left the value as it was counts only if another system's lost to it.
    ///
    /// # Errors
    /// If no history is kept, there is no such object, or the scene has no simulated value of this name.
    pub fn blame(&mut self, object: impl Into<ObjectId>, value: &str) -> Result<Vec<Blame>> {
        self.history()?;
        let place = self.place_of(object.into(), value)?;
        Ok(self.past_of(place, usize::MAX).1)
    }

    fn place_of(&self, id: ObjectId, value: &str) -> Result<(TypeIndex, Slot)> {
        let simulation = &self.top().scene.simulation;
        let slot = simulation.scene.directory.slot(id).ok_or_else(|| Error::new(format!("there is no object {id}")))?;
        let simulated = || simulation.catalog.types.values().filter(|(.., kind)| !kind.view);
        let index = simulated().find(|(_, name, _)| *name == value).map(|(index, ..)| index);
        Ok((index.ok_or_else(|| Error::unknown("simulated value", value, simulated().map(|(_, name, _)| name)))?, slot))
    }

    fn past_of(&self, place: (TypeIndex, Slot), limit: usize) -> (Vec<(u64, Option<Value>)>, Vec<Blame>) {
        let RunningScene { simulation, trail, .. } = &self.top().scene;
        let Some((history, trail)) = self.memory.history.as_ref().zip(trail.as_ref()) else {
            return Default::default();
        };
        let values = past_of_value(place, simulation, trail, history, self.journal.clocks);
        let blame = self.journal.blame(place, trail.key, &values, &simulation.catalog, limit);
        (values, blame)
    }

    pub(super) fn select(&mut self, selected: Option<(ObjectId, Option<String>)>) -> Result<()> {
        let is_studied = selected.as_ref().is_some_and(|(_, value)| value.is_some());
        (self.inspector.selected, self.inspector.past) = (selected, None);
        let (now, build, Some(history)) = (self.journal.clocks, self.memory.build, &mut self.memory.history) else {
            return Ok(());
        };
        history.is_studied = is_studied;
        // What lies before an anchor is of another scene, or would go otherwise on the code of now.
        let anchor = history.keyframes().rfind(|&(clock, _, is_anchor)| is_anchor && clock <= now).map(|it| it.0);
        let affordable = FILLED_CLOCKS.min(FILLING_TIME / history.clock_cost().max(1));
        let from = now.saturating_sub(affordable).max(anchor.or(history.oldest()).unwrap_or(now));
        let is_current =
            |clock: &u64| history.keyframe_for(*clock).is_some_and(|(_, keyframe)| keyframe.build == build);
        let Some(gap) = (from..now).find(|&clock| is_studied && history.glimpse(clock).is_none()).filter(is_current)
        else {
            return Ok(());
        };
        let failure = self.failure.clone();
        self.leave_for_the_past()?;
        let filled = self.reach(gap, true).and_then(|()| self.run_up_to(now));
        let returned = filled.and_then(|()| self.arrive(now, super::seek::Arrival::Whole));
        self.failure = failure;
        returned
    }

    /// Adds the objects of a range of those that the search finds, and the selected one.
    pub(super) fn inspect(&mut self, objects: Range<usize>, insight: &mut Insight) {
        let (top, frame) = (self.stack.len() - 1, self.frame.number);
        let (scene, Inspector { search, found, .. }) = (&self.stack[top].scene, &mut self.inspector);
        let directory = &scene.simulation.scene.directory;
        found.take_if(|(then, _)| frame >= *then + FRESH_FOR);
        let all = if search.is_empty() {
            directory.live()
        } else {
            &found.get_or_insert_with(|| (frame, scene.search(search))).1
        };
        insight.found = if search.is_empty() { directory.object_count() } else { all.len() };
        let slots =
            all.iter().filter(|&slot| directory.live().contains(slot) && (slot != SCENE_SLOT || !search.is_empty()));
        for slot in slots.skip(objects.start).take(objects.len().min(MAX_OBJECTS)) {
            insight.objects.push((scene.name_of(slot), scene.values_of(slot)));
            insight.ids.push(directory.id(slot));
        }
        insight.selection = self.selection();
    }

    fn selection(&mut self) -> Option<Arc<Selection>> {
        let (scene, (id, value)) = (&self.top().scene, self.inspector.selected.as_ref()?);
        let (slot, frame, clock) =
            (scene.simulation.scene.directory.slot(*id)?, self.frame.number, self.journal.clocks);
        let is_fresh =
            |(then, at, _): &&(u64, u64, _)| *at == clock || frame < then + FRESH_FOR && !self.frame.status.paused;
        let (name, values) = (scene.name_of(slot), scene.values_of(slot));
        if let Some((.., past)) = self.inspector.past.as_ref().filter(is_fresh) {
            let is_same = past.values == values;
            return Some(if is_same { past.clone() } else { Arc::new(Selection { values, ..Selection::clone(past) }) });
        }
        let mut selection = Selection { name, values, ..Selection::default() };
        if let Some((name, place)) = value.as_ref().and_then(|name| Some((name, self.place_of(*id, name).ok()?))) {
            let (past, mut numbers);
            ((past, selection.blame), numbers) = (self.past_of(place, MAX_BLAME), Vec::new());
            for (clock, value) in past.iter().filter_map(|(clock, value)| Some((*clock, value.as_ref()?))) {
                add_numbers(value, &mut name.clone(), &mut numbers);
                for (path, number) in numbers.drain(..) {
                    match selection.numbers.iter().position(|(known, _)| *known == path) {
                        Some(at) => selection.numbers[at].1.push((clock, number)),
                        None if selection.numbers.len() < MAX_NUMBERS => {
                            selection.numbers.push((path, vec![(clock, number)]))
                        }
                        None => {}
                    }
                }
            }
        }
        Some(self.inspector.past.insert((frame, clock, Arc::new(selection))).2.clone())
    }
}
