//! Turns a scene's objects into an outbox that creates them, and checks the names that they use.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use smol_str::SmolStr;

use super::Document;
use super::definitions::unnamed_id;
use crate::data::{Data, Found, Kind};
use crate::error::{Error, Faults, Origin, Result};
use crate::state::{MAX_OBJECTS, Outbox};
use crate::system::{Catalog, Identity, Member, each_child};
use crate::{IdMap, ObjectId};

pub(super) struct Compiled {
    pub objects: Outbox,
    pub found: Found,
    pub faults: Faults,
}

pub(super) fn compile(document: &Document, catalog: &Catalog, found: Found, faults: Faults) -> Compiled {
    let mut compiler = Compiler {
        catalog,
        names: IdMap::with_capacity_and_hasher(document.objects.len(), Default::default()),
        unnamed: 0,
        is_too_large: false,
        out: Compiled { objects: Outbox::new(catalog.host()), found, faults },
    };
    let of_prefabs = compiler.out.found.objects.len()..;
    for prefab in catalog.prefabs.values() {
        catalog.check_prefab(&prefab.data, &mut compiler.out.found, &mut compiler.out.faults);
    }
    // A prefab may name relatives that it has only as a member of some family.
    let mut relatives = BTreeSet::new();
    for definition in catalog.prefabs.values().map(|prefab| &prefab.data).chain(&document.objects) {
        each_child(definition, &mut |key, _| relatives.extend(key.into_iter().chain([".", ".."])));
    }
    let is_relative = |name: &str| name.split('/').next().is_some_and(|first| relatives.contains(first));
    compiler.out.found.objects.extract_if(of_prefabs, |subject| is_relative(&subject.written)).for_each(drop);
    let mut total = 0_usize;
    for object in &document.objects {
        let count: usize = object.get("count").and_then(|count| count.read_plain(&"").ok()).unwrap_or(1);
        total = total.saturating_add(count.saturating_mul(catalog.family_size(object)));
        if total > MAX_OBJECTS {
            compiler.is_too_large = true;
            let error =
                Error::new(format!("a scene holds at most {MAX_OBJECTS} objects, and with these it has {total}"));
            compiler.out.faults.add(error.at(&object.origin));
            break;
        }
    }
    for object in &document.objects {
        let added = compiler.add(object).map_err(|error| error.at(&object.origin));
        compiler.out.faults.check(added);
    }
    let Compiler { names, mut out, .. } = compiler;
    let unknown =
        out.found.objects.iter().filter(|subject| !subject.written.is_empty() && !names.contains_key(&subject.target));
    // Each suggestion looks at every name, and only the first few faults are shown anyway.
    for subject in unknown.take(100) {
        out.faults.add(
            Error::unknown("object", &subject.written, names.values().map(|(name, _)| &**name)).at(&subject.origin),
        );
    }
    out
}

struct Compiler<'a> {
    catalog: &'a Catalog,
    names: IdMap<(SmolStr, Option<Origin>)>,
    unnamed: u64,
    /// Its objects are then only checked, one for each table.
    is_too_large: bool,
    out: Compiled,
}

impl Compiler<'_> {
    fn add(&mut self, object: &Data) -> Result<()> {
        let mut object = Cow::Borrowed(object);
        let count = object.get("count").is_some().then(|| object.to_mut().take("count")).flatten();
        let count = count.map(|count| count.read_plain::<usize>(&"for `count`")).transpose()?;
        let count = count.map(|count| if self.is_too_large { count.min(1) } else { count });
        let prefab = object.get("prefab").and_then(|name| Some((name.as_text()?, &name.origin)));
        if let Some((name, origin)) =
            prefab.filter(|(name, _)| !self.out.faults.wants_help() && !self.catalog.prefabs.contains_key(*name))
        {
            return Err(Error::unknown("prefab", name, []).at(origin));
        }
        let name = object.get("name").and_then(Data::as_text).map(SmolStr::from);
        let is_family = self.catalog.is_family(&object);
        let add_named = if is_family { Self::add_named_family } else { Self::add_named };
        match (name, count) {
            (Some(name), None) => add_named(self, name, &object),
            (Some(name), Some(count)) => (0..count).try_for_each(|number| {
                let name = SmolStr::from(format!("{name}-{number}"));
                object.to_mut().slot("name").kind = Kind::Text(name.clone());
                add_named(self, name, &object)
            }),
            (None, count) if is_family => (0..count.unwrap_or(1)).try_for_each(|_| {
                self.unnamed += 1;
                let members =
                    self.catalog.unfold(object.clone().into_owned(), Identity::Derived(unnamed_id(self.unnamed)))?;
                members.into_iter().try_for_each(|Member { id, definition }| {
                    let template = Arc::new(self.catalog.compile(&definition, &mut self.out.found)?);
                    self.out.objects.create(id, Some(&template), &self.catalog.types);
                    Ok(())
                })
            }),
            (None, count) => {
                let template = Arc::new(self.catalog.compile(&object, &mut self.out.found)?);
                for _ in 0..count.unwrap_or(1) {
                    self.unnamed += 1;
                    self.out.objects.create(unnamed_id(self.unnamed), Some(&template), &self.catalog.types);
                }
                Ok(())
            }
        }
    }

    fn add_named_family(&mut self, name: SmolStr, object: &Data) -> Result<()> {
        let members = self.catalog.unfold(object.clone(), Identity::Named);
        let members = members.map_err(|error| error.context(format!("object `{name}`"))).inspect_err(|_| {
            // Those who name it have no fault of their own.
            self.names.entry(ObjectId::named(&name)).or_insert((name, None));
        })?;
        members.into_iter().try_for_each(|Member { definition, .. }| {
            self.add_named(definition.get("name").and_then(Data::as_text).unwrap_or_default().into(), &definition)
        })
    }

    fn add_named(&mut self, name: SmolStr, object: &Data) -> Result<()> {
        let (id, origin) = (ObjectId::named(&name), object.get("name").and_then(|name| name.origin.clone()));
        if let Some((_, first)) = self.names.get(&id) {
            let place = first
                .as_ref()
                .filter(|_| self.out.faults.wants_help())
                .map(|first| format!("the other is at {}", first.place()));
            return Err(Error::new(format!("two objects are both called `{name}`"))
                .help(place.unwrap_or("rename one of them".into()))
                .at(&origin));
        }
        self.names.insert(id, (name, origin));
        let template = self.catalog.compile(object, &mut self.out.found)?;
        self.out.objects.create(id, Some(&Arc::new(template)), &self.catalog.types);
        Ok(())
    }
}
