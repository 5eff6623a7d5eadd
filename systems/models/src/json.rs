//! A glTF file's JSON, brought down to what the `gltf` crate reads. That crate refuses a whole file for much
//! that the specification allows, and tells readers to pass over.

use gltf::json::validation::{Error as Flaw, Validate};
use gltf::json::{Path, Root};
use purlin::{Error, Result};
use serde_json::Value;

use crate::compression;

const EXTENSIONS: [&str; 6] = [
    "EXT_mesh_gpu_instancing",
    "KHR_lights_punctual",
    "KHR_materials_emissive_strength",
    "KHR_materials_unlit",
    "KHR_mesh_quantization",
    "KHR_texture_transform",
];

pub(crate) fn read(text: &[u8], warnings: &mut Vec<String>) -> Result<Root> {
    let mut json: Value = serde_json::from_slice(text)?;
    if !json.is_object() {
        return Err(Error::new("it is JSON, but no glTF"));
    }
    let is_read = |name: &&str| EXTENSIONS.contains(name) || compression::EXTENSIONS.contains(name);
    if let Some(name) =
        items(&mut json, "extensionsRequired").filter_map(|name| name.as_str()).find(|name| !is_read(name))
    {
        return Err(Error::new(format!("it requires the extension {name}, which is not supported"))
            .help("export it again without that"));
    }
    if let Some(version) = json["asset"]["version"].as_str().filter(|version| !version.starts_with("2.")) {
        return Err(Error::new(format!("it is glTF {version}, and only 2.0 is read")));
    }
    if let Some(least) = json["asset"]["minVersion"].as_str().filter(|&least| least != "2.0") {
        warnings.push(format!("its `minVersion` is {least}, and it is read as glTF 2.0, so some of it may be missing"));
    }
    tidy(&mut json);
    drop_unread_parts(&mut json, warnings);
    drop_maps_without_images(&mut json, warnings);

    let root: Root = serde_path_to_error::deserialize(json)?;
    check_what_the_validator_trusts(&root)?;
    let mut flaws = Vec::new();
    root.validate(&root, Path::new, &mut |path, flaw| flaws.push((path(), flaw)));
    // An accessor with no view holds zeros, and no map is left that uses a texture with no image.
    flaws.retain(|(path, flaw)| {
        let is = |list, key| path.as_str().starts_with(list) && path.as_str().ends_with(key);
        *flaw != Flaw::Missing || !(is("accessors", "].bufferView") || is("textures", "].source"))
    });
    if flaws.is_empty() { Ok(root) } else { Err(gltf::Error::Validation(flaws).into()) }
}

fn items<'a>(json: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    json.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

fn remove(json: &mut Value, key: &str) {
    json.as_object_mut().map(|table| table.remove(key));
}

fn retain(json: &mut Value, key: &str, keeps: impl FnMut(&Value) -> bool) {
    if let Some(Value::Array(list)) = json.get_mut(key) {
        list.retain(keeps);
    }
}

/// `extras` may be anything, and an integer may be written as `1.0` or `1e3`.
fn tidy(json: &mut Value) {
    remove(json, "extras");
    match json {
        Value::Object(table) => table.values_mut().for_each(tidy),
        Value::Array(list) => list.iter_mut().for_each(tidy),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|&number| f64::from(number as u32) == number) {
                *json = (whole as u32).into();
            }
        }
        _ => {}
    }
}

fn drop_unread_parts(json: &mut Value, warnings: &mut Vec<String>) {
    remove(json, "extensionsRequired");
    remove(json, "cameras");
    items(json, "nodes").for_each(|node| remove(node, "camera"));
    for scene in items(json, "scenes").filter_map(Value::as_object_mut) {
        scene.entry("nodes").or_insert(Value::Array(Vec::new()));
    }
    for clip in items(json, "animations") {
        // What else a channel moves is up to an extension.
        retain(clip, "channels", |channel| {
            let is_unknown = |path| !matches!(path, "translation" | "rotation" | "scale" | "weights");
            channel["target"].get("node").is_some() && !channel["target"]["path"].as_str().is_some_and(is_unknown)
        });
    }
    for (index, mesh) in items(json, "meshes").enumerate() {
        retain(mesh, "primitives", |primitive| primitive["attributes"].get("POSITION").is_some());
        let mut morphs_more = false;
        for primitive in items(mesh, "primitives") {
            if let Some(Value::Object(attributes)) = primitive.get_mut("attributes") {
                // Those of an application, and those of an extension.
                attributes.retain(|name, _| !name.starts_with('_') && !name.contains(':'));
            }
            let mut morphed = items(primitive, "targets").filter_map(|target| target.as_object()).flatten();
            morphs_more |= morphed.any(|(name, _)| name.starts_with("TEXCOORD_") || name.starts_with("COLOR_"));
        }
        if morphs_more {
            warnings.push(format!("mesh {index} morphs its colours or texture coordinates, which stay as they are"));
        }
    }
}

/// Such a texture's image is up to an extension, as one in WebP or KTX is.
fn drop_maps_without_images(json: &mut Value, warnings: &mut Vec<String>) {
    let is_empty: Vec<bool> = items(json, "textures").map(|texture| texture.get("source").is_none()).collect();
    for (index, material) in items(json, "materials").enumerate() {
        let mut drop_in = |table: Option<&mut Value>| {
            let Some(Value::Object(table)) = table else { return };
            table.retain(|key, map| {
                let texture = map["index"].as_u64().and_then(|texture| is_empty.get(texture as usize));
                if texture == Some(&true) {
                    warnings.push(format!("the `{key}` of material {index} has no PNG or JPEG image, and is left out"));
                }
                texture != Some(&true)
            });
        };
        drop_in(material.get_mut("pbrMetallicRoughness"));
        drop_in(Some(material));
    }
}

/// The `gltf` crate panics on these.
fn check_what_the_validator_trusts(json: &Root) -> Result<()> {
    let attributes = json.meshes.iter().flat_map(|mesh| &mesh.primitives).flat_map(|part| part.attributes.values());
    let targets = json.animations.iter().flat_map(|clip| &clip.channels).map(|channel| &channel.target);
    if let Some(accessor) = attributes.map(|index| index.value()).find(|&index| index >= json.accessors.len()) {
        Err(Error::new(format!("a mesh uses accessor {accessor}, and there are {}", json.accessors.len())))
    } else if let Some(node) = targets.map(|target| target.node.value()).find(|&node| node >= json.nodes.len()) {
        Err(Error::new(format!("an animation moves node {node}, and there are {}", json.nodes.len())))
    } else if let Some(image) = json.images.iter().position(|image| match image.buffer_view {
        Some(_) => image.mime_type.is_none(),
        None => image.uri.is_none(),
    }) {
        Err(Error::new(format!("image {image} has neither a `uri` nor a buffer view with a `mimeType`")))
    } else {
        Ok(())
    }
}
