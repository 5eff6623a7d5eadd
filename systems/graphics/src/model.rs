//! A model that is ready to draw. It holds nothing of the original, which may leave memory.

use std::sync::{Arc, OnceLock};

use bytemuck::{Pod, Zeroable};
use purlin::Asset;
use purlin_interfaces::glam::{Affine3A, Mat4, Vec3, Vec4};
use purlin_interfaces::{Alpha, Joints, Light, Model, Part, Piece, Primitive, Wrap};
use wgpu::BindingResource;

use crate::layouts::bind;
use crate::pipelines::Style;
use crate::reach::Reach;
use crate::triangle_sort::Triangles;
use crate::upload::{GpuMesh, Maker, new_buffer};

pub(crate) const NONE: u32 = u32::MAX;
/// The parts whose uniforms share a buffer.
const PARTS_A_BUFFER: usize = 4096;
/// From this alpha on, what is blended hides what is behind it. The mesh shader has it too.
const SOLID: f32 = 0.99;

pub(crate) fn rows(transform: Affine3A) -> [Vec4; 3] {
    let rows = Mat4::from(transform).transpose();
    [rows.x_axis, rows.y_axis, rows.z_axis]
}

/// As the mesh shader's `Part`, padded to where a uniform may start.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Uniform {
    rows: [Vec4; 3],
    color: Vec4,
    emissive: Vec4,
    factors: Vec4,
    maps: [[Vec4; 2]; 5],
    rig: [u32; 4],
    flags: [u32; 4],
    padding: [Vec4; 14],
}

const _: () = assert!(size_of::<Uniform>() == 32 * 16);

pub(crate) struct GpuPart {
    pub mesh: Arc<GpuMesh>,
    pub count: u32,
    pub group: wgpu::BindGroup,
    pub style: Style,
    pub shadow: Option<Style>,
    /// In the model's space, to sort what is blended by.
    pub middle: Vec3,
    /// Whether some of it may be solid, though it is blended.
    pub may_be_solid: bool,
    /// Known only once it is drawn blended, since they stay in memory.
    pub triangles: OnceLock<Option<Triangles>>,
}

pub(crate) struct GpuModel {
    pub parts: Vec<GpuPart>,
    /// The corners of the box around it at rest.
    pub bounds: [Vec3; 2],
    pub posed: Reach,
    pub rest: Arc<Joints>,
    /// Whether it is always drawn from a pose. Any other model is so only when it is given one.
    pub can_move: bool,
    /// Each on a node, which is here at rest.
    pub lights: Vec<(usize, Affine3A, Light)>,
}

impl GpuModel {
    pub fn new(maker: &Maker, model: &Model, uploaded: &dyn Fn(Piece) -> Asset) -> Self {
        let mut rest = Joints::default();
        model.pose(|node| model.nodes[node].rest, &mut rest);
        rest.weights.clone_from(&model.weights);
        let can_move = !(model.clips.is_empty() && model.skins.is_empty() && model.weights.is_empty());
        let uniforms: Vec<Uniform> =
            model.parts.iter().map(|part| uniform(part, model, rest.transforms.len())).collect();
        let send = |uniforms: &[Uniform]| {
            let mut buffer = new_buffer(&maker.device, size_of_val(uniforms), wgpu::BufferUsages::UNIFORM);
            maker.refill(&mut buffer, bytemuck::cast_slice(uniforms));
            buffer
        };
        let buffers: Vec<wgpu::Buffer> = uniforms.chunks(PARTS_A_BUFFER).map(send).collect();

        let part = |(part, at): (&Part, usize)| {
            let mesh: Arc<GpuMesh> = uploaded(Piece::Mesh(part.mesh.clone())).downcast().ok()?;
            let maps = part.material.maps.each_ref().map(|map| match map {
                Some(map) => {
                    (uploaded(Piece::Image(map.image.clone())).downcast().ok(), maker.sampler(map.wrap, map.sharp))
                }
                None => (None::<Arc<wgpu::TextureView>>, maker.sampler([Wrap::Repeat; 2], true)),
            });
            let size = size_of::<Uniform>() as u64;
            let own = BindingResource::Buffer(wgpu::BufferBinding {
                buffer: &buffers[at / PARTS_A_BUFFER],
                offset: (at % PARTS_A_BUFFER) as u64 * size,
                size: size.try_into().ok(),
            });
            let sampled = maps.iter().flat_map(|(view, sampler)| {
                [
                    BindingResource::TextureView(view.as_deref().unwrap_or(&maker.white)),
                    BindingResource::Sampler(sampler),
                ]
            });
            let extras = mesh.extras.as_ref().unwrap_or(&maker.nothing).as_entire_binding();
            let group = bind(&maker.device, &maker.layouts.part, [own, extras].into_iter().chain(sampled));
            let (style, shadow) = styles(part, can_move);
            let blended = part.mesh.positions.iter().take_while(|_| style == Style::Blended);
            let middle =
                part.transform.transform_point3(blended.sum::<Vec3>() / part.mesh.positions.len().max(1) as f32);
            let (count, may_be_solid) = (part.mesh.indices.len() as u32, part.material.color.w >= SOLID);
            let triangles = if style == Style::Blended { Triangles::of(part).into() } else { OnceLock::new() };
            Some(GpuPart { count, mesh, group, style, shadow, middle, may_be_solid, triangles })
        };
        let on_node = |&(node, light): &(usize, Light)| Some((node, *rest.transforms.get(node)?, light));
        Self {
            parts: model.parts.iter().zip(0..).filter_map(part).collect(),
            bounds: model.bounds().unwrap_or_default().into(),
            posed: Reach::of(model),
            lights: model.lights.iter().filter_map(on_node).collect(),
            rest: Arc::new(rest),
            can_move,
        }
    }

    /// How far along any axis it reaches, at rest or in any pose that it has had.
    pub fn reach(&self) -> f32 {
        self.bounds[0].abs().max(self.bounds[1].abs()).max_element().max(self.posed.farthest())
    }

    /// For one that is made see-through. `model` is what it was made from.
    pub fn learn_triangles(&self, model: &Model) {
        let is_same = |(own, part): (&GpuPart, &Part)| own.count as usize == part.mesh.indices.len();
        if self.parts.len() == model.parts.len() && self.parts.iter().zip(&model.parts).all(is_same) {
            self.parts
                .iter()
                .zip(&model.parts)
                .for_each(|(own, part)| _ = own.triangles.get_or_init(|| Triangles::of(part)));
        }
    }
}

/// For the picture and for the shadow map.
fn styles(Part { mesh, material, transform, .. }: &Part, can_move: bool) -> (Style, Option<Style>) {
    let is_rich = material.maps[1..].iter().any(Option::is_some) || material.maps[0].iter().any(|map| map.second_uvs);
    let is_opaque = material.alpha == Alpha::Opaque;
    let style = match mesh.primitive {
        Primitive::Lines => return (Style::Lines, None),
        Primitive::Points => return (Style::Points, None),
        _ if material.alpha == Alpha::Blend => Style::Blended,
        // A clip could mirror it.
        _ if can_move || material.double_sided || !is_opaque || transform.matrix3.determinant() < 0.0 => Style::Any,
        _ if is_rich => Style::Rich,
        _ => Style::Plain,
    };
    (style, Some(if is_opaque && !can_move { Style::PlainShadow } else { Style::AnyShadow }))
}

fn uniform(part: &Part, model: &Model, transforms: usize) -> Uniform {
    let (material, mesh, place) =
        (&part.material, &part.mesh, |index: Option<usize>| index.map_or(NONE, |index| index as u32));
    let has_extras = mesh.tangents.len() + mesh.second_uvs.len() + mesh.joints.len() + mesh.morphs.len() > 0;
    let maps = material.maps.each_ref().map(|map| {
        map.as_ref().map_or([Vec4::ZERO; 2], |map| {
            let offset = map
                .transform
                .translation
                .extend(u8::from(map.second_uvs).into())
                .extend(if map.image.is_data() { 2.0 } else { 1.0 });
            [map.transform.matrix2.to_cols_array().into(), offset]
        })
    });
    let is_blended = material.alpha == Alpha::Blend;
    Uniform {
        rows: rows(part.transform),
        color: if material.alpha == Alpha::Opaque { material.color.with_w(1.0) } else { material.color },
        emissive: material.emissive.extend(if let Alpha::Mask(cutoff) = material.alpha { cutoff } else { 0.0 }),
        factors: Vec4::new(material.metallic, material.roughness, material.normal_scale, material.occlusion),
        maps,
        rig: [
            place(part.node),
            place(part.skin.map(|skin| model.first_joint(skin))),
            (12 * transforms + part.first_weight) as u32,
            mesh.morphs.len() as u32,
        ],
        flags: [
            if has_extras { mesh.positions.len() as u32 } else { 0 },
            material.unlit.into(),
            material.double_sided.into(),
            is_blended.into(),
        ],
        padding: [Vec4::ZERO; 14],
    }
}
