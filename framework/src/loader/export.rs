//! A scene's objects as they stand alone, for tools that store them elsewhere.

use super::Document;
use crate::data::{Data, Found, Kind};
use crate::error::Result;
use crate::system::Catalog;
use crate::{AssetPath, ObjectDef};

/// One of a scene's objects. See [`EngineBuilder::objects`](crate::EngineBuilder::objects).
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
    let mut objects = Vec::new();
    for object in &document.objects {
        let (mut object, mut found) = (object.clone(), Found::default());
        let count = object.take("count").map(|count| count.read_plain::<usize>(&"for `count`")).transpose()?;
        let mut object = catalog.fold(object)?;
        catalog.compile(&object, &mut found)?;
        found.files.iter().for_each(|file| respell(&mut object, &file.written, &file.target));
        let name = object.get("name").map(|name| name.read_plain::<String>(&"for `name`")).transpose()?;
        for number in 0..count.unwrap_or(1) {
            if let (Some(name), Some(_)) = (&name, count) {
                *object.slot("name") = Data::text(format!("{name}-{number}"));
            }
            objects.push(Authored {
                definition: ObjectDef::of(object.clone()),
                files: found.files.iter().map(|file| file.target.clone()).collect(),
                subjects: found.objects.iter().map(|subject| subject.written.to_string()).collect(),
            });
        }
    }
    Ok(objects)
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
