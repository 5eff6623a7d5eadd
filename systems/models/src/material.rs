//! Materials and their images, each made once however often it is used.

use std::collections::HashMap;
use std::sync::Arc;

use gltf::material::AlphaMode;
use gltf::texture::{MagFilter, WrappingMode};
use purlin::{Error, Result};
use purlin_interfaces::glam::{Affine2, Vec2, Vec3};
use purlin_interfaces::{Alpha, Image, Material, Texture, Wrap};

use crate::file::{File, embedded};
use crate::{image_import, size};

#[derive(Default)]
pub(crate) struct Materials {
    /// By the image's number, and whether it holds data.
    images: HashMap<(usize, bool), Arc<Image>>,
    data_bytes: u64,
    known: HashMap<Option<usize>, (Arc<Material>, [u32; 2])>,
}

/// One map of a material: its texture, its set of coordinates, and their transform.
type Map<'a> = (gltf::Texture<'a>, u32, Affine2);

fn transform(offset: [f32; 2], rotation: f32, scale: [f32; 2]) -> Affine2 {
    Affine2::from_scale_angle_translation(scale.into(), -rotation, offset.into())
}

fn plain_map(info: gltf::texture::Info<'_>) -> Map<'_> {
    match info.texture_transform() {
        Some(it) => (
            info.texture(),
            it.tex_coord().unwrap_or(info.tex_coord()),
            transform(it.offset(), it.rotation(), it.scale()),
        ),
        None => (info.texture(), info.tex_coord(), Affine2::IDENTITY),
    }
}

/// The `gltf` crate leaves the transforms of normal and occlusion maps as JSON.
fn other_map<'a>(texture: gltf::Texture<'a>, set: u32, extension: Option<&gltf::json::Value>) -> Result<Map<'a>> {
    let Some(extension) = extension else { return Ok((texture, set, Affine2::IDENTITY)) };
    let it: gltf::json::extensions::texture::TextureTransform = gltf::json::deserialize::from_value(extension.clone())?;
    Ok((texture, it.tex_coord.unwrap_or(set), transform(it.offset.0, it.rotation.0, it.scale.0)))
}

impl Materials {
    /// Also returns the two sets of texture coordinates that it uses.
    pub fn get(&mut self, file: &File<'_>, source: &gltf::Material<'_>) -> Result<(Arc<Material>, [u32; 2])> {
        const TRANSFORM: &str = "KHR_texture_transform";
        if let Some(known) = self.known.get(&source.index()) {
            return Ok(known.clone());
        }
        let (pbr, mut material) = (source.pbr_metallic_roughness(), Material::default());
        let (normal, occlusion) = (source.normal_texture(), source.occlusion_texture());
        (material.color, material.metallic) = (pbr.base_color_factor().into(), pbr.metallic_factor());
        (material.roughness, material.unlit) = (pbr.roughness_factor(), source.unlit());
        material.emissive = Vec3::from(source.emissive_factor()) * source.emissive_strength().unwrap_or(1.0);
        material.normal_scale = normal.as_ref().map_or(1.0, |map| map.scale());
        material.occlusion = occlusion.as_ref().map_or(1.0, |map| map.strength());
        material.double_sided = source.double_sided();
        material.alpha = match source.alpha_mode() {
            AlphaMode::Opaque => Alpha::Opaque,
            AlphaMode::Mask => Alpha::Mask(source.alpha_cutoff().unwrap_or(0.5)),
            AlphaMode::Blend => Alpha::Blend,
        };
        let maps = [
            pbr.base_color_texture().map(plain_map),
            pbr.metallic_roughness_texture().map(plain_map),
            normal.map(|map| other_map(map.texture(), map.tex_coord(), map.extension_value(TRANSFORM))).transpose()?,
            occlusion
                .map(|map| other_map(map.texture(), map.tex_coord(), map.extension_value(TRANSFORM)))
                .transpose()?,
            source.emissive_texture().map(plain_map),
        ];
        let mut sets = maps.iter().flatten().map(|map| map.1);
        let first = sets.next().unwrap_or(0);
        let sets = [first, sets.find(|&set| set != first).unwrap_or(first)];
        for ((slot, map), is_data) in material.maps.iter_mut().zip(maps).zip([false, true, true, true, false]) {
            let Some((texture, set, transform)) = map else { continue };
            if !sets.contains(&set) {
                let index = source.index().unwrap_or_default();
                let warning =
                    format!("material {index} uses a third set of texture coordinates, and that map is left out");
                file.warnings.borrow_mut().push(warning);
                continue;
            }
            let texture = slot.insert(self.texture(file, &texture, is_data)?);
            (texture.second_uvs, texture.transform) = (set != first, transform);
            if !transform.transform_point2(Vec2::ONE).is_finite() {
                return Err(Error::new("a texture transform is not finite"));
            }
        }
        Ok(self.known.entry(source.index()).or_insert((Arc::new(material), sets)).clone())
    }

    fn texture(&mut self, file: &File<'_>, source: &gltf::Texture<'_>, is_data: bool) -> Result<Texture> {
        let (image, sampler) = (source.source(), source.sampler());
        let image =
            self.image(file, &image, is_data).map_err(|error| error.context(format!("image {}", image.index())))?;
        let mut texture = Texture::new(image);
        texture.sharp = sampler.mag_filter() == Some(MagFilter::Nearest);
        texture.wrap = [sampler.wrap_s(), sampler.wrap_t()].map(|mode| match mode {
            WrappingMode::Repeat => Wrap::Repeat,
            WrappingMode::MirroredRepeat => Wrap::Mirror,
            WrappingMode::ClampToEdge => Wrap::Clamp,
        });
        Ok(texture)
    }

    fn image(&mut self, file: &File<'_>, source: &gltf::Image<'_>, is_data: bool) -> Result<Arc<Image>> {
        if let Some(known) = self.images.get(&(source.index(), is_data)) {
            return Ok(known.clone());
        }
        let mut decode = |bytes: &[u8]| {
            if !is_data {
                return Ok(Arc::new(image_import::decode(bytes)?));
            }
            // These are the model's own even when they are in files, so they are added up here.
            self.data_bytes += image_import::decoded_bytes(bytes).unwrap_or(0);
            if self.data_bytes > size::MAX_BYTES { Err(size::too_large()) } else { image_import::decode_data(bytes) }
        };
        let image = match source.source() {
            gltf::image::Source::View { view, .. } => decode(file.view(&view)?)?,
            gltf::image::Source::Uri { uri, .. } => match (embedded(uri), file.beside(uri)) {
                (Some(bytes), _) => decode(&bytes?)?,
                (None, path) if !is_data && ["png", "jpg", "jpeg"].contains(&&*path.extension()) => {
                    file.import.load(&path)?.downcast().map_err(|_| Error::new(format!("`{uri}` is no image")))?
                }
                (None, path) => decode(&file.import.read(&path)?).map_err(|error| error.context(path))?,
            },
        };
        Ok(self.images.entry((source.index(), is_data)).or_insert(image).clone())
    }
}
