//! Resources as a pack holds them: arrays as they are in memory, which need no parsing.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable, cast_slice};
use purlin::prelude::*;
use purlin_interfaces::glam::{Affine2, Affine3A};
use purlin_interfaces::{Alpha, Encoding, Image, Material, Mesh, Model, Part, Piece, Primitive, Texture, Wrap};

use super::{Kind, NONE, Record};

const PRIMITIVES: [Primitive; 3] = [Primitive::Triangles, Primitive::Lines, Primitive::Points];
const WRAPS: [Wrap; 3] = [Wrap::Repeat, Wrap::Mirror, Wrap::Clamp];

/// A resource on its way into a pack.
#[derive(Serialize, Deserialize)]
pub(crate) struct Blob {
    pub kind: Kind,
    pub size: [u32; 2],
    /// For a model: the blobs of its block that it uses.
    pub uses: Vec<usize>,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct MapRecord {
    image: u32,
    /// The two wraps, whether it is sharp, and whether it uses the second coordinates.
    flags: [u8; 4],
    transform: [f32; 6],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct PartRecord {
    mesh: u32,
    /// Whether it is masked, blended, double-sided and unlit.
    flags: [u8; 4],
    transform: [f32; 12],
    color: [f32; 4],
    emissive: [f32; 3],
    /// Metal, roughness, the normal map's scale, the occlusion map's strength, and the alpha cutoff.
    factors: [f32; 5],
    maps: [MapRecord; 5],
}

fn place_of<T: PartialEq>(all: &[T], one: &T) -> usize {
    all.iter().position(|known| known == one).unwrap_or(0)
}

impl Blob {
    pub fn bytes(bytes: Vec<u8>) -> Self {
        Self { kind: Kind::Bytes, size: [0; 2], uses: Vec::new(), bytes }
    }

    /// Only an image's largest level is stored. A mesh's flags say which of its lists follow its positions.
    pub fn piece(piece: &Piece) -> Result<Self> {
        let (kind, size, bytes) = match piece {
            Piece::Image(image) => match image.levels().next().filter(|_| image.encoding() == Encoding::Rgba) {
                Some((size, pixels)) => {
                    (if image.is_data() { Kind::DataImage } else { Kind::Image }, size, pixels.into())
                }
                None => return Err(Error::new("an image that is compressed already cannot be baked")),
            },
            Piece::Mesh(mesh) => {
                let (positions, indices) = (cast_slice(&mesh.positions), cast_slice(&mesh.indices));
                let lists: [&[u8]; 5] = [
                    cast_slice(&mesh.normals),
                    cast_slice(&mesh.tangents),
                    cast_slice(&mesh.uvs),
                    cast_slice(&mesh.second_uvs),
                    cast_slice(&mesh.colors),
                ];
                let flags = lists.iter().zip(0..).map(|(list, bit)| u32::from(!list.is_empty()) << bit).sum::<u32>();
                let flags = flags | (place_of(&PRIMITIVES, &mesh.primitive) as u32) << 8;
                (Kind::Mesh, [mesh.positions.len() as u32, flags], [positions, &lists.concat(), indices].concat())
            }
        };
        Ok(Self { kind, size, uses: Vec::new(), bytes })
    }

    /// `store` returns the blob that holds a piece.
    pub fn model(parts: &[Part], mut store: impl FnMut(Piece) -> Result<usize>) -> Result<Self> {
        let mut uses = Vec::new();
        let mut refer = |piece| {
            let blob = store(piece)?;
            let known = uses.iter().position(|&used| used == blob);
            uses.extend(known.is_none().then_some(blob));
            Ok::<_, Error>(known.unwrap_or(uses.len() - 1) as u32)
        };
        let mut records = Vec::new();
        for Part { mesh, material: it, transform, .. } in parts {
            let mut maps = [MapRecord { image: NONE, ..Zeroable::zeroed() }; 5];
            for (record, map) in maps.iter_mut().zip(&it.maps).filter_map(|(record, map)| Some((record, map.as_ref()?)))
            {
                let [across, down] = map.wrap.map(|wrap| place_of(&WRAPS, &wrap) as u8);
                let (image, flags) =
                    (refer(Piece::Image(map.image.clone()))?, [across, down, map.sharp.into(), map.second_uvs.into()]);
                *record = MapRecord { image, flags, transform: map.transform.to_cols_array() };
            }
            let cutoff = if let Alpha::Mask(cutoff) = it.alpha { Some(cutoff) } else { None };
            records.push(PartRecord {
                mesh: refer(Piece::Mesh(mesh.clone()))?,
                flags: [cutoff.is_some(), it.alpha == Alpha::Blend, it.double_sided, it.unlit].map(u8::from),
                transform: transform.to_cols_array(),
                color: it.color.into(),
                emissive: it.emissive.into(),
                factors: [it.metallic, it.roughness, it.normal_scale, it.occlusion, cutoff.unwrap_or(0.0)],
                maps,
            });
        }
        Ok(Self { kind: Kind::Model, size: [0; 2], uses, bytes: cast_slice(&records).into() })
    }
}

/// The items of some bytes, which need not be aligned.
pub(super) fn items<T: Pod>(bytes: &[u8]) -> Option<Vec<T>> {
    bytes.len().is_multiple_of(size_of::<T>()).then(|| bytemuck::pod_collect_to_vec(bytes))
}

pub(crate) fn read_image(record: &Record, bytes: Vec<u8>) -> Option<Image> {
    Image::new(record.size, Encoding::Rgba, bytes).map(|image| record.mark(image))
}

impl Record {
    /// Says of an image that was made from this record what its pixels hold.
    pub fn mark(&self, image: Image) -> Image {
        if self.kind() == Kind::DataImage { image.into_data() } else { image }
    }
}

pub(crate) fn read_mesh(record: &Record, mut bytes: &[u8]) -> Option<Mesh> {
    fn take<T: Pod>(bytes: &mut &[u8], count: u32) -> Option<Vec<T>> {
        items(bytes.split_off(..count as usize * size_of::<T>())?)
    }
    let ([vertices, flags], mut mesh) = (record.size, Mesh::default());
    let count = |bit: u32| vertices * (flags >> bit & 1);
    (mesh.positions, mesh.normals) = (take(&mut bytes, vertices)?, take(&mut bytes, count(0))?);
    (mesh.tangents, mesh.uvs) = (take(&mut bytes, count(1))?, take(&mut bytes, count(2))?);
    (mesh.second_uvs, mesh.colors) = (take(&mut bytes, count(3))?, take(&mut bytes, count(4))?);
    (mesh.primitive, mesh.indices) = (*PRIMITIVES.get(flags as usize >> 8)?, items(bytes)?);
    mesh.indices.iter().all(|&index| index < vertices).then_some(mesh)
}

pub(crate) fn read_model<'a>(bytes: &[u8], used: impl Fn(u32) -> Option<&'a Piece>) -> Option<Model> {
    let part = |record: PartRecord| {
        let (mut it, [masked, blended, double_sided, unlit]) =
            (Material::default(), record.flags.map(|flag| flag != 0));
        let [metallic, roughness, normal_scale, occlusion, cutoff] = record.factors;
        (it.metallic, it.roughness, it.normal_scale, it.occlusion) = (metallic, roughness, normal_scale, occlusion);
        (it.color, it.emissive, it.double_sided, it.unlit) =
            (record.color.into(), record.emissive.into(), double_sided, unlit);
        it.alpha = if masked {
            Alpha::Mask(cutoff)
        } else if blended {
            Alpha::Blend
        } else {
            Alpha::Opaque
        };
        for (slot, map) in it.maps.iter_mut().zip(record.maps).filter(|(_, map)| map.image != NONE) {
            let Piece::Image(image) = used(map.image)? else { return None };
            let texture = slot.insert(Texture::new(image.clone()));
            texture.wrap = [*WRAPS.get(usize::from(map.flags[0]))?, *WRAPS.get(usize::from(map.flags[1]))?];
            (texture.sharp, texture.second_uvs) = (map.flags[2] != 0, map.flags[3] != 0);
            texture.transform = Affine2::from_cols_array(&map.transform);
        }
        let Piece::Mesh(mesh) = used(record.mesh)? else { return None };
        Some(Part::new(Arc::clone(mesh), it, Affine3A::from_cols_array(&record.transform)))
    };
    items(bytes)?.into_iter().map(part).collect::<Option<Vec<_>>>().map(Model::of)
}
