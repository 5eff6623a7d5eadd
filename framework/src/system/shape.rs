//! Creation at run time, at the cost of the values that differ.
//!
//! Definitions that were built by the same calls have the same *shape*. A shape is folded over its prefab
//! and checked once. For each object, only the settings that hold an argument are read again. Whatever is
//! unusual about a definition, and every fault in one, goes the plain way through
//! [`Catalog::instantiate`], so both ways give the same object and the same errors.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::script::{Call, Script};
use super::{Catalog, FirstValues};
use crate::ObjectId;
use crate::data::{Arguments, Data, Entry, Found, Kind as DataKind};
use crate::error::Result;
use crate::state::{
    AnyValue, Command, Kind, Ordinal, Outbox, PlainValues, Schema, SystemIndex, Template, TypeIndex, Value, ValueKind,
};
use crate::sync::Mutex;

/// A scene keeps this many shapes. A game that puts a number in each tag would have no end of them.
const MAX_SHAPES: usize = 4096;
/// Each task or share of a loop keeps this many, which it finds without a lock.
const MAX_RECENT: usize = 8;

/// What gives an object its name and values, in the order in which later ones override earlier ones.
enum Step {
    Name(usize),
    /// A value that is the same for all.
    Copy(TypeIndex, Box<AnyValue>),
    /// A system's settings that hold an argument.
    Part(SystemIndex),
    Value(TypeIndex, ValueKind, Data),
}

struct Shape {
    calls: Box<[u8]>,
    /// `None` if definitions of this shape go the plain way.
    compiled: Option<(Arc<Template>, Vec<Step>)>,
    is_family: bool,
}

/// A scene's shapes. A copy of a catalog may have other systems, so it starts with none.
#[derive(Default)]
pub(crate) struct Shapes {
    known: Mutex<HashMap<Box<[u8]>, Arc<Shape>>>,
    /// Tells the shapes that a task has kept from those of an earlier copy.
    generation: u64,
}

impl Clone for Shapes {
    fn clone(&self) -> Self {
        Self { known: Mutex::default(), generation: self.generation + 1 }
    }
}

/// What one task or share of a loop keeps for its creations.
#[derive(Default)]
pub(super) struct Creator {
    recent: Vec<Arc<Shape>>,
    generation: u64,
    arguments: Arguments,
    found: Found,
}

impl Creator {
    /// `None` for a family, which is left to the caller.
    #[inline]
    pub fn create(
        &mut self,
        id: ObjectId,
        script: &Script,
        catalog: &Catalog,
        outbox: &mut Outbox,
    ) -> Result<Option<Ordinal>> {
        let at = self.recent.iter().position(|shape| *shape.calls == *script.calls);
        let at =
            at.filter(|_| self.generation == catalog.shapes.generation).unwrap_or_else(|| self.fetch(script, catalog));
        let plain = || catalog.instantiate(&script.to_data()?);
        let Some((template, steps)) = &self.recent[at].compiled else {
            if self.recent[at].is_family {
                return Ok(None);
            }
            return Ok(Some(outbox.create(id, Some(&plain()?), &catalog.types)));
        };
        if script.arguments.is_empty() {
            return Ok(Some(outbox.create(id, Some(template), &catalog.types)));
        }
        let ordinal = outbox.orders().create(id, Some(template), &script.arguments);
        let mut furnish = || {
            let arguments = self.arguments.decode(&script.arguments, &template.inherited)?;
            for step in steps {
                match step {
                    Step::Name(at) => {
                        let name = arguments[*at].read_plain::<String>(&"for `name`")?;
                        outbox.orders().creations.open.names.push((ordinal, name.into()));
                    }
                    Step::Copy(index, value) => {
                        if let Some(posts) = outbox.posts_at(*index, &catalog.types) {
                            posts.push_initial(ordinal, &**value);
                        }
                    }
                    Step::Value(index, kind, data) => (kind.read_initial)(data, arguments, (outbox, *index, ordinal))?,
                    Step::Part(system) => {
                        let ((entry, access), settings) =
                            (&catalog.systems[*system], template.part(*system).expect("it has the part"));
                        (entry.check)(
                            settings,
                            arguments,
                            &mut self.found,
                            Some(&mut FirstValues::for_object(access, outbox, ordinal)),
                        )?;
                        for subject in self.found.objects.drain(..) {
                            outbox.orders().commands.push(Command::Refer(*system, id, subject.target));
                        }
                        self.found.files.clear();
                    }
                }
            }
            Ok(Some(ordinal))
        };
        // The task fails, so nothing that was queued counts. The plain way has the whole message.
        furnish().map_err(|error| plain().err().unwrap_or(error)).inspect_err(|_| self.found = Found::default())
    }

    /// Returns the shape's place among the recent ones.
    #[cold]
    fn fetch(&mut self, script: &Script, catalog: &Catalog) -> usize {
        if std::mem::replace(&mut self.generation, catalog.shapes.generation) != self.generation {
            self.recent.clear();
        }
        let known = catalog.shapes.known.lock().get(&script.calls[..]).cloned();
        let shape = known.unwrap_or_else(|| {
            let is_family = script.to_data().is_ok_and(|definition| catalog.is_family(&definition));
            let compiled = if is_family { None } else { compile(script, catalog) };
            let shape = Arc::new(Shape { calls: script.calls[..].into(), compiled, is_family });
            let mut known = catalog.shapes.known.lock();
            if known.len() < MAX_SHAPES { known.entry(shape.calls.clone()).or_insert(shape).clone() } else { shape }
        });
        self.recent.truncate(MAX_RECENT - 1);
        self.recent.insert(0, shape);
        0
    }
}

/// The script's tree with its arguments left open, and the keys that lead to each. `None` if a call
/// changes what another has set, since the outcome then depends on the values.
fn outline(script: &Script) -> Option<(Data, Vec<Vec<&str>>)> {
    let (mut definition, mut paths) = (Data::table(), Vec::<Vec<&str>>::new());
    for (call, text) in script.calls() {
        let path = call.path(text);
        let is_taken = path.iter().try_fold(&definition, |data, key| data.get(key)).is_some();
        if paths.iter().any(|open| path.starts_with(open)) || call.has_argument() && is_taken {
            return None;
        }
        call.apply(text, DataKind::Argument(paths.len()).into(), &mut definition);
        paths.extend(call.has_argument().then_some(path));
    }
    Some((definition, paths))
}

fn compile(script: &Script, catalog: &Catalog) -> Option<(Arc<Template>, Vec<Step>)> {
    let (definition, paths) = outline(script)?;
    if paths.is_empty() {
        return Some((catalog.instantiate(&definition).ok()?, Vec::new()));
    }
    let mut base = Data::table();
    for (call, text) in script.calls().filter(|(call, _)| matches!(call, Call::Prefab | Call::Remove)) {
        call.apply(text, Data::default(), &mut base);
    }
    let base = catalog.fold(base).ok()?;
    let inherited = |path: &Vec<&str>| {
        path.iter().try_fold(&base, |data, key| data.get(key)).filter(|data| !data.entries().is_empty()).cloned()
    };
    let mut template = Template { inherited: paths.iter().map(inherited).collect(), ..Template::default() };
    let mut steps = Vec::new();
    let mut entries = catalog.fold(definition.clone()).ok()?.into_entries();
    entries.sort_by(Catalog::by_key);
    for entry in entries {
        add_steps(entry, catalog, &mut template, &mut steps)?;
    }
    Some((Arc::new(Template { definition, ..template }), steps))
}

fn add_steps(mut entry: Entry, catalog: &Catalog, template: &mut Template, steps: &mut Vec<Step>) -> Option<()> {
    let has_arguments = entry.value.has_arguments();
    match (&*entry.key, &mut entry.value.kind) {
        ("name", DataKind::Argument(at)) => steps.push(Step::Name(*at)),
        ("values", DataKind::Table(values)) if values.iter().any(|value| value.value.has_arguments()) => {
            for Entry { key, value, .. } in values.extract_if(.., |value| value.value.has_arguments()) {
                let (index, Kind::Value(kind)) = catalog.types().named(&key).filter(|_| key != PlainValues::NAME)?
                else {
                    return None;
                };
                steps.push(Step::Value(index, kind, value));
            }
            return add_steps(entry, catalog, template, steps);
        }
        _ if has_arguments => match catalog.system(&entry.key) {
            Some(system) => {
                template.parts.push((system, entry.value));
                steps.push(Step::Part(system));
            }
            None if catalog.is_left_out(&entry.key) => {}
            None => return None,
        },
        _ => {
            catalog.add_entry(template, Cow::Owned(entry), &mut Found::default()).ok()?;
            steps.extend(template.values.drain(..).map(|(index, value)| Step::Copy(index, value)));
        }
    }
    Some(())
}
