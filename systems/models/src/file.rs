//! A glTF file: its checked JSON, and the bytes of its buffers.

use base64::Engine;
use gltf::mesh::Mode;
use purlin::{AssetPath, Error, Result};
use purlin_interfaces::Import;

const EXTENSIONS: [&str; 5] = [
    "KHR_lights_punctual",
    "KHR_materials_emissive_strength",
    "KHR_materials_unlit",
    "KHR_mesh_quantization",
    "KHR_texture_transform",
];

pub(crate) struct File<'a> {
    pub document: gltf::Document,
    pub import: &'a dyn Import,
    buffers: Vec<Vec<u8>>,
}

impl<'a> File<'a> {
    pub fn read(bytes: &[u8], import: &'a dyn Import) -> Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        if let [b'g', b'l', b'T', b'F', _, _, _, _, a, b, c, d, ..] = *bytes {
            let stated = u32::from_le_bytes([a, b, c, d]) as usize;
            if !(20..=bytes.len()).contains(&stated) {
                return Err(Error::new(format!("it has {} bytes, and says that it has {stated}", bytes.len())));
            }
        }
        let gltf::Gltf { document, mut blob } = gltf::Gltf::from_slice_without_validation(bytes)?;
        if let Some(extension) = document.extensions_required().find(|name| !EXTENSIONS.contains(name)) {
            return Err(Error::new(format!("it requires the extension {extension}, which is not supported"))
                .help("export it again without that"));
        }
        let mut json = document.into_json();
        if !json.asset.version.starts_with("2.") {
            return Err(Error::new(format!("it is glTF {}, and only 2.0 is read", json.asset.version)));
        }
        json.extensions_required.clear();
        check_what_the_validator_trusts(&json)?;
        let mut file = Self { document: gltf::Document::from_json(json)?, import, buffers: Vec::new() };
        for buffer in file.document.buffers() {
            let bytes = match buffer.source() {
                gltf::buffer::Source::Bin => blob.take().ok_or_else(|| Error::new("its binary chunk is missing"))?,
                gltf::buffer::Source::Uri(uri) => embedded(uri).unwrap_or_else(|| import.read(&file.beside(uri)))?,
            };
            if bytes.len() < buffer.length() {
                let name = match buffer.source() {
                    gltf::buffer::Source::Uri(uri) if !uri.starts_with("data:") => format!("`{uri}`"),
                    _ => format!("buffer {}", buffer.index()),
                };
                return Err(Error::new(format!("{name} has {} of its {} bytes", bytes.len(), buffer.length())));
            }
            file.buffers.push(bytes);
        }
        file.document.views().try_for_each(|view| file.view(&view).map(drop))?;
        Ok(file)
    }

    pub fn view(&self, view: &gltf::buffer::View<'_>) -> Result<&[u8]> {
        let bytes = self.buffers[view.buffer().index()].get(view.offset()..).and_then(|rest| rest.get(..view.length()));
        bytes.ok_or_else(|| Error::new(format!("buffer view {} runs past the end of its buffer", view.index())))
    }

    pub fn beside(&self, uri: &str) -> AssetPath {
        let folder = self.import.path().as_path().parent().unwrap_or(std::path::Path::new(""));
        AssetPath::new(folder.join(&*percent_encoding::percent_decode_str(uri).decode_utf8_lossy()))
    }

    /// Of the whole file, with each mesh counted once.
    pub fn facts(&self) -> [(&'static str, u64); 11] {
        let document = &self.document;
        let primitives = || document.meshes().flat_map(|mesh| mesh.primitives());
        let vertices =
            |primitive: &gltf::Primitive| primitive.get(&gltf::Semantic::Positions).map_or(0, |all| all.count());
        let triangles = primitives().map(|primitive| {
            let corners = primitive.indices().map_or(vertices(&primitive), |indices| indices.count());
            match primitive.mode() {
                Mode::Triangles => corners / 3,
                Mode::TriangleStrip | Mode::TriangleFan => corners.saturating_sub(2),
                _ => 0,
            }
        });
        [
            ("triangles", triangles.sum()),
            ("vertices", primitives().map(|primitive| vertices(&primitive)).sum()),
            ("primitives", primitives().count()),
            ("meshes", document.meshes().len()),
            ("nodes", document.nodes().len()),
            ("scenes", document.scenes().len()),
            ("materials", document.materials().len()),
            ("textures", document.textures().len()),
            ("images", document.images().len()),
            ("animations", document.animations().len()),
            ("skins", document.skins().len()),
        ]
        .map(|(name, count)| (name, count as u64))
    }
}

/// The `gltf` crate panics on these.
fn check_what_the_validator_trusts(json: &gltf::json::Root) -> Result<()> {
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

/// The bytes of a `data:` URI, or `None` for any other.
pub(crate) fn embedded(uri: &str) -> Option<Result<Vec<u8>>> {
    let encoded =
        uri.strip_prefix("data:")?.split_once(";base64,").ok_or_else(|| Error::new("embedded data is not in base64"));
    Some(encoded.and_then(|(_, encoded)| Ok(base64::engine::general_purpose::STANDARD.decode(encoded)?)))
}
