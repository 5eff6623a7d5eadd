//! A glTF file: its checked JSON, and the bytes of its buffers.

use std::cell::RefCell;
use std::collections::HashMap;

use base64::Engine;
use gltf::mesh::Mode;
use purlin::{AssetPath, Error, Result};
use purlin_interfaces::Import;

use crate::{compression, json};

pub(crate) struct File<'a> {
    pub document: gltf::Document,
    pub import: &'a dyn Import,
    pub warnings: RefCell<Vec<String>>,
    /// `None` for one that only stands for data which an extension holds.
    buffers: Vec<Option<Vec<u8>>>,
    /// The compressed views, decoded.
    decoded: HashMap<usize, Vec<u8>>,
}

impl<'a> File<'a> {
    pub fn read(bytes: &[u8], import: &'a dyn Import) -> Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let (text, mut binary) = if bytes.starts_with(b"glTF") { chunks(bytes)? } else { (bytes, None) };
        let mut warnings = Vec::new();
        let document = gltf::Document::from_json_without_validation(json::read(text, &mut warnings)?);
        let mut file =
            Self { document, import, warnings: warnings.into(), buffers: Vec::new(), decoded: HashMap::new() };
        for buffer in file.document.buffers() {
            let bytes = match buffer.source() {
                _ if compression::is_fallback(&buffer) => None,
                gltf::buffer::Source::Bin => binary.take().map(Vec::from),
                gltf::buffer::Source::Uri(uri) => {
                    Some(embedded(uri).unwrap_or_else(|| import.read(&file.beside(uri)))?)
                }
            };
            if let Some(bytes) = bytes.as_ref().filter(|bytes| bytes.len() < buffer.length()) {
                let name = match buffer.source() {
                    gltf::buffer::Source::Uri(uri) if !uri.starts_with("data:") => format!("`{uri}`"),
                    _ => format!("buffer {}", buffer.index()),
                };
                return Err(Error::new(format!("{name} has {} of its {} bytes", bytes.len(), buffer.length())));
            }
            file.buffers.push(bytes);
        }
        file.decoded = compression::decode_views(&file.document, &file.buffers)?;
        let mut held = file.document.views().filter(|view| file.buffers[view.buffer().index()].is_some());
        held.try_for_each(|view| file.view(&view).map(drop))?;
        Ok(file)
    }

    pub fn view(&self, view: &gltf::buffer::View<'_>) -> Result<&[u8]> {
        if let Some(decoded) = self.decoded.get(&view.index()) {
            return Ok(decoded);
        }
        let buffer =
            self.buffers[view.buffer().index()].as_ref().ok_or_else(|| Error::new("its binary chunk is missing"))?;
        let bytes = buffer.get(view.offset()..).and_then(|rest| rest.get(..view.length()));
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

/// The JSON and the binary chunk of a `.glb` file. Any other chunk is for an extension.
fn chunks(bytes: &[u8]) -> Result<(&[u8], Option<&[u8]>)> {
    let word = |bytes: &[u8], at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let (version, stated) = word(bytes, 4).zip(word(bytes, 8)).ok_or_else(|| Error::new("it is cut short"))?;
    if version != 2 {
        return Err(Error::new(format!("it is binary glTF {version}, and only 2 is read")));
    } else if !(20..=bytes.len()).contains(&stated) {
        return Err(Error::new(format!("it has {} bytes, and says that it has {stated}", bytes.len())));
    }
    let (mut rest, mut json, mut binary) = (&bytes[12..stated], None, None);
    while let Some((header, after)) = rest.split_first_chunk::<8>() {
        let chunk = word(header, 0).and_then(|length| after.split_at_checked(length));
        let (data, after) = chunk.ok_or_else(|| Error::new("one of its chunks runs past its end"))?;
        match &header[4..] {
            b"JSON" => json = json.or(Some(data)),
            b"BIN\0" => binary = binary.or(Some(data)),
            _ => {}
        }
        rest = after;
    }
    Ok((json.ok_or_else(|| Error::new("it has no JSON chunk"))?, binary))
}

/// The bytes of a `data:` URI, or `None` for any other.
pub(crate) fn embedded(uri: &str) -> Option<Result<Vec<u8>>> {
    let encoded =
        uri.strip_prefix("data:")?.split_once(";base64,").ok_or_else(|| Error::new("embedded data is not in base64"));
    Some(encoded.and_then(|(_, encoded)| Ok(base64::engine::general_purpose::STANDARD.decode(encoded)?)))
}
