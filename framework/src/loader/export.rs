//! A scene's objects as they stand alone, for tools that store them elsewhere.

use std::collections::HashMap;

use super::Document;
use crate::data::{Data, Found, Kind};
use crate::error::Result;
use crate::system::{Catalog, Identity};
use crate::{AssetPath, ObjectDef};

/// One of a scene's objects, or one member of a family. See [`EngineBuilder::objects`](crate::EngineBuilder::objects).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Authored {
    /// With its prefab and the variables folded in, and each file's path made absolute.
    pub definition: ObjectDef,
    /// The files that it names.
    pub files: Vec<AssetPath>,
    /// The objects that it names.
    pub subjects: Vec<String>,
}

pub(crate) fn export(document: &Document, catalog: &Catalog) -> Result<Vec<Authored>> {
    let (mut objects, mut twins) = (Vec::new(), HashMap::new());
    for object in &document.objects {
        let mut object = object.clone();
        let count = object.take("count").map(|count| count.read_plain::<usize>(&"for `count`")).transpose()?;
        let is_family = catalog.is_family(&object);
        let name = object.get("name").map(|name| name.read_plain::<String>(&"for `name`")).transpose()?;
        // The members of a family that stand alone find each other by name.
        let name = match name {
            None if is_family => Some(made_up_name(&catalog.fold(object.clone())?, catalog, &mut twins)),
            name => name,
        };
        let single = (!is_family).then(|| standing_alone(catalog.fold(object.clone())?, catalog)).transpose()?;
        for number in 0..count.unwrap_or(1) {
            let mut object = single.as_ref().map_or(&object, |(definition, _)| definition).clone();
            if let Some(name) = &name {
                *object.slot("name") = Data::text(count.map_or(name.clone(), |_| format!("{name}-{number}")));
            }
            if let Some((_, found)) = &single {
                objects.push(authored(object, found));
                continue;
            }
            for member in catalog.unfold(object, Identity::Named)? {
                let (definition, found) = standing_alone(member.definition, catalog)?;
                objects.push(authored(definition, &found));
            }
        }
    }
    Ok(objects)
}

/// It follows from the root's place and systems, which outlast most edits of the file.
fn made_up_name(root: &Data, catalog: &Catalog, twins: &mut HashMap<u64, u32>) -> String {
    let mut likeness = String::new();
    for (system, _) in catalog.systems.iter().filter(|(system, _)| root.get(system.name).is_some()) {
        likeness += system.name;
        let place = root.get(system.name).filter(|_| system.parent_setting.is_some());
        likeness.extend(place.map(Data::to_string));
    }
    let likeness = crate::random::key_of(&likeness);
    format!("family {likeness:016x}-{}", twins.entry(likeness).and_modify(|count| *count += 1).or_default())
}

fn standing_alone(mut definition: Data, catalog: &Catalog) -> Result<(Data, Found)> {
    let mut found = Found::default();
    catalog.compile(&definition, &mut found)?;
    found.files.iter().for_each(|file| respell(&mut definition, &file.written, &file.target));
    Ok((definition, found))
}

fn authored(definition: Data, found: &Found) -> Authored {
    Authored {
        definition: ObjectDef::of(definition),
        files: found.files.iter().map(|file| file.target.clone()).collect(),
        subjects: found.objects.iter().map(|subject| subject.written.to_string()).collect(),
    }
}

fn respell(data: &mut Data, written: &str, file: &AssetPath) {
    let folder = data.origin.as_ref().and_then(|origin| origin.source.path.parent());
    match &mut data.kind {
        Kind::Text(text) if text == written && AssetPath::new(folder.unwrap_or("".as_ref()).join(written)) == *file => {
            *text = file.to_string().into();
        }
        Kind::List(items) => items.iter_mut().for_each(|item| respell(item, written, file)),
        Kind::Table(entries) => entries.iter_mut().for_each(|entry| respell(&mut entry.value, written, file)),
        _ => {}
    }
}
