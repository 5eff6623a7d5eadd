//! A glTF file as a model.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use gltf::material::AlphaMode;
use gltf::texture::WrappingMode;
use purlin::{AssetPath, Error, Result};
use purlin_interfaces::glam::{Affine3A, Mat4};
use purlin_interfaces::{Image, Import, Material, Mesh, Model, Part, Texture, Wrap};

use crate::{image_import, primitive};

pub(crate) fn import(bytes: &[u8], import: &dyn Import) -> Result<Model> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let gltf::Gltf { document, mut blob } = gltf::Gltf::from_slice_without_validation(bytes)?;
    if let Some(extension) = document.extensions_required().next() {
        return Err(Error::new(format!("it requires the extension {extension}, which is not supported")));
    }
    let document = gltf::Document::from_json(document.into_json())?;
    let mut reader = Reader {
        import,
        buffers: Vec::new(),
        images: HashMap::new(),
        materials: HashMap::new(),
        meshes: HashMap::new(),
    };
    for buffer in document.buffers() {
        let bytes = match buffer.source() {
            gltf::buffer::Source::Bin => blob.take().ok_or_else(|| Error::new("its binary chunk is missing"))?,
            gltf::buffer::Source::Uri(uri) => embedded(uri).unwrap_or_else(|| import.read(&reader.beside(uri)))?,
        };
        if bytes.len() < buffer.length() {
            return Err(Error::new(format!(
                "buffer {} has {} of its {} bytes",
                buffer.index(),
                bytes.len(),
                buffer.length()
            )));
        }
        reader.buffers.push(bytes);
    }
    if let Some(view) =
        document.views().find(|view| view.offset().saturating_add(view.length()) > view.buffer().length())
    {
        return Err(Error::new(format!("buffer view {} runs past the end of its buffer", view.index())));
    }

    let roots =
        document.default_scene().or_else(|| document.scenes().next()).into_iter().flat_map(|scene| scene.nodes());
    let mut open: Vec<_> = roots.map(|node| (node, Affine3A::IDENTITY)).collect();
    let (mut model, mut seen) = (Model::default(), vec![false; document.nodes().len()]);
    while let Some((node, parent)) = open.pop() {
        if std::mem::replace(&mut seen[node.index()], true) {
            return Err(Error::new(format!("node {} has two parents, or is its own ancestor", node.index())));
        }
        let transform = parent * Affine3A::from_mat4(Mat4::from_cols_array_2d(&node.transform().matrix()));
        open.extend(node.children().map(|child| (child, transform)));
        for (mesh, primitive) in
            node.mesh().iter().flat_map(|mesh| mesh.primitives().map(|primitive| (mesh.index(), primitive)))
        {
            let Some(triangles) =
                reader.mesh(mesh, &primitive).map_err(|error| error.context(format!("mesh {mesh}")))?
            else {
                continue;
            };
            let mut part = Part::default();
            (part.mesh, part.material, part.transform) =
                (triangles, reader.material(&primitive.material())?, transform);
            model.parts.push(part);
        }
    }
    Ok(model)
}

/// The bytes of a `data:` URI, or `None` for any other.
fn embedded(uri: &str) -> Option<Result<Vec<u8>>> {
    let encoded =
        uri.strip_prefix("data:")?.split_once(";base64,").ok_or_else(|| Error::new("embedded data is not in base64"));
    Some(encoded.and_then(|(_, encoded)| Ok(base64::engine::general_purpose::STANDARD.decode(encoded)?)))
}

/// Makes each mesh, material and image once, however often it is used.
struct Reader<'a> {
    import: &'a dyn Import,
    buffers: Vec<Vec<u8>>,
    images: HashMap<usize, Arc<Image>>,
    materials: HashMap<Option<usize>, Arc<Material>>,
    meshes: HashMap<(usize, usize), Option<Arc<Mesh>>>,
}

impl Reader<'_> {
    fn beside(&self, uri: &str) -> AssetPath {
        let folder = self.import.path().as_path().parent().unwrap_or(std::path::Path::new(""));
        AssetPath::new(folder.join(&*percent_encoding::percent_decode_str(uri).decode_utf8_lossy()))
    }

    fn mesh(&mut self, mesh: usize, primitive: &gltf::Primitive<'_>) -> Result<Option<Arc<Mesh>>> {
        if let Some(known) = self.meshes.get(&(mesh, primitive.index())) {
            return Ok(known.clone());
        }
        let read = primitive::read(primitive, &self.buffers)?.map(Arc::new);
        self.meshes.insert((mesh, primitive.index()), read.clone());
        Ok(read)
    }

    fn material(&mut self, source: &gltf::Material<'_>) -> Result<Arc<Material>> {
        if let Some(known) = self.materials.get(&source.index()) {
            return Ok(known.clone());
        }
        let (pbr, mut material) = (source.pbr_metallic_roughness(), Material::default());
        material.color = pbr.base_color_factor().into();
        material.texture = pbr.base_color_texture().map(|info| self.texture(&info.texture())).transpose()?;
        material.alpha_cutoff =
            if source.alpha_mode() == AlphaMode::Opaque { 0.0 } else { source.alpha_cutoff().unwrap_or(0.5) };
        material.double_sided = source.double_sided();
        Ok(self.materials.entry(source.index()).or_insert(Arc::new(material)).clone())
    }

    fn texture(&mut self, source: &gltf::Texture<'_>) -> Result<Texture> {
        let index = source.source().index();
        let mut texture =
            Texture::new(self.image(&source.source()).map_err(|error| error.context(format!("image {index}")))?);
        texture.wrap = [source.sampler().wrap_s(), source.sampler().wrap_t()].map(|mode| match mode {
            WrappingMode::Repeat => Wrap::Repeat,
            WrappingMode::MirroredRepeat => Wrap::Mirror,
            WrappingMode::ClampToEdge => Wrap::Clamp,
        });
        Ok(texture)
    }

    fn image(&mut self, source: &gltf::Image<'_>) -> Result<Arc<Image>> {
        if let Some(known) = self.images.get(&source.index()) {
            return Ok(known.clone());
        }
        let image = match source.source() {
            gltf::image::Source::View { view, .. } => {
                Arc::new(image_import::decode(&self.buffers[view.buffer().index()][view.offset()..][..view.length()])?)
            }
            gltf::image::Source::Uri { uri, .. } => match embedded(uri) {
                Some(bytes) => Arc::new(image_import::decode(&bytes?)?),
                None => self
                    .import
                    .load(&self.beside(uri))?
                    .downcast()
                    .map_err(|_| Error::new(format!("`{uri}` is no image")))?,
            },
        };
        Ok(self.images.entry(source.index()).or_insert(image).clone())
    }
}
