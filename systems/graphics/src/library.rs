//! The shapes and models that a scene draws, and their copies on the GPU.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bytemuck::{Pod, Zeroable};
use purlin::{AssetPath, Result, Task};
use purlin_interfaces::glam::{Affine3A, Vec2, Vec3, Vec4};
use purlin_interfaces::{Handle, Image, Material, Mesh, Model, Part, Resources, Texture, Wrap};
use wgpu::util::DeviceExt;

use crate::gpu::Renderer;
use crate::look::Look;
use crate::shapes::Shape;

/// The colour of what stands in for a file that did not load.
const PLACEHOLDER: Vec4 = Vec4::new(1.0, 0.0, 1.0, 1.0);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Vertex {
    position: [f32; 3],
    /// Zero for flat shading.
    normal: [f32; 3],
    uv: [f32; 2],
    color: [f32; 4],
}

#[derive(Clone)]
pub(crate) struct Buffers {
    pub vertices: wgpu::Buffer,
    pub indices: wgpu::Buffer,
    pub count: u32,
}

/// Copies on the GPU, each kept for as long as its original is in memory, so that a restart uploads
/// nothing.
struct Copies<T>(HashMap<usize, (Weak<dyn Any + Send + Sync>, T)>);

impl<T> Default for Copies<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Clone> Copies<T> {
    /// The weak reference keeps the address from being used again.
    fn of<O: Send + Sync + 'static>(&mut self, original: &Arc<O>, upload: impl FnOnce() -> T) -> T {
        self.0
            .entry(Arc::as_ptr(original).addr())
            .or_insert_with(|| (Arc::downgrade(original) as _, upload()))
            .1
            .clone()
    }

    fn sweep(&mut self) {
        self.0.retain(|_, (original, _)| original.strong_count() > 0);
    }
}

#[derive(Default)]
pub(crate) struct Uploads {
    meshes: Copies<Buffers>,
    images: Copies<wgpu::TextureView>,
}

/// One part of a shape or model, ready to draw.
pub(crate) struct Piece {
    pub buffers: Buffers,
    pub material: wgpu::BindGroup,
    pub transform: Affine3A,
    pub double_sided: bool,
}

enum Source {
    Shape(Shape, Option<Handle<Image>>),
    Model(Handle<Model>),
}

/// One shape or model. Until it has loaded, it has no pieces.
pub(crate) struct Kind {
    source: Source,
    /// Its places in [`Library::pieces`].
    pub pieces: std::ops::Range<usize>,
    /// The middle and the half extent of the box around it.
    pub bounds: (Vec3, Vec3),
}

pub(crate) struct Library {
    pub kinds: Vec<Kind>,
    pub pieces: Vec<Piece>,
    resources: Arc<dyn Resources>,
    known: HashMap<(Option<Shape>, Option<AssetPath>), usize>,
    loading: Vec<usize>,
}

impl Library {
    pub fn new(resources: Arc<dyn Resources>) -> Self {
        Self { kinds: Vec::new(), pieces: Vec::new(), resources, known: HashMap::new(), loading: Vec::new() }
    }

    pub fn kind_of(&mut self, look: &Look) -> usize {
        let shape = look.shape.unwrap_or(Shape::Cuboid);
        *self
            .known
            .entry((look.model.is_none().then_some(shape), look.model.clone().or(look.texture.clone())))
            .or_insert_with(|| {
                let source = match &look.model {
                    Some(path) => Source::Model(Handle::load(&*self.resources, path)),
                    None => {
                        Source::Shape(shape, look.texture.as_ref().map(|path| Handle::load(&*self.resources, path)))
                    }
                };
                self.loading.push(self.kinds.len());
                self.kinds.push(Kind { source, pieces: 0..0, bounds: Default::default() });
                self.kinds.len() - 1
            })
    }

    pub fn upload_arrivals<S>(&mut self, renderer: &mut Renderer, task: &Task<S>) {
        for index in std::mem::take(&mut self.loading) {
            let kind = &mut self.kinds[index];
            let model = kind.source.model(task).unwrap_or_else(|error| {
                task.warn(format!("a placeholder is drawn: {error}"));
                Some(shape_model(Shape::Cuboid, PLACEHOLDER, None))
            });
            let Some(model) = model else {
                self.loading.push(index);
                continue;
            };
            renderer.uploads.meshes.sweep();
            renderer.uploads.images.sweep();
            let first = self.pieces.len();
            self.pieces.extend(model.parts.iter().map(|part| upload(part, renderer)));
            kind.pieces = first..self.pieces.len();
            kind.bounds =
                model.bounds().map(|(low, high)| ((low + high) / 2.0, (high - low) / 2.0)).unwrap_or_default();
        }
    }
}

impl Source {
    fn model<S>(&self, task: &Task<S>) -> Result<Option<Arc<Model>>> {
        Ok(match self {
            Self::Model(model) => model.get(task)?,
            Self::Shape(shape, None) => Some(shape_model(*shape, Vec4::ONE, None)),
            Self::Shape(shape, Some(image)) => {
                image.get(task)?.map(|image| shape_model(*shape, Vec4::ONE, Some(image)))
            }
        })
    }
}

fn shape_model(shape: Shape, color: Vec4, image: Option<Arc<Image>>) -> Arc<Model> {
    let (mut model, mut part, mut material) = (Model::default(), Part::default(), Material::default());
    (material.color, material.texture) = (color, image.map(Texture::new));
    (part.mesh, part.material) = (Arc::new(shape.mesh()), Arc::new(material));
    model.parts.push(part);
    Arc::new(model)
}

fn buffer(device: &wgpu::Device, contents: &[u8], usage: wgpu::BufferUsages) -> wgpu::Buffer {
    device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
}

fn upload(part: &Part, renderer: &mut Renderer) -> Piece {
    let Renderer { device, queue, uploads, pipelines, .. } = renderer;
    let material = &part.material;
    let (view, wrap) = match &material.texture {
        Some(texture) => (
            uploads
                .images
                .of(&texture.image, || upload_image(device, queue, texture.image.size(), texture.image.pixels())),
            texture.wrap,
        ),
        None => (upload_image(device, queue, [1, 1], &[255; 4]), [Wrap::Clamp; 2]),
    };
    let [address_mode_u, address_mode_v] = wrap.map(|wrap| match wrap {
        Wrap::Repeat => wgpu::AddressMode::Repeat,
        Wrap::Mirror => wgpu::AddressMode::MirrorRepeat,
        Wrap::Clamp => wgpu::AddressMode::ClampToEdge,
    });
    let (mag_filter, min_filter, mipmap_filter) =
        (wgpu::FilterMode::Linear, wgpu::FilterMode::Linear, wgpu::MipmapFilterMode::Linear);
    let sampler = device.create_sampler(&wgpu::SamplerDescriptor {
        address_mode_u,
        address_mode_v,
        mag_filter,
        min_filter,
        mipmap_filter,
        ..Default::default()
    });
    let uniform = buffer(
        device,
        bytemuck::bytes_of(&[material.color, Vec4::splat(material.alpha_cutoff)]),
        wgpu::BufferUsages::UNIFORM,
    );
    let resources = [
        uniform.as_entire_binding(),
        wgpu::BindingResource::TextureView(&view),
        wgpu::BindingResource::Sampler(&sampler),
    ];
    Piece {
        buffers: uploads.meshes.of(&part.mesh, || upload_mesh(device, &part.mesh)),
        material: crate::passes::bind(device, &pipelines.material, resources),
        transform: part.transform,
        double_sided: material.double_sided,
    }
}

fn upload_mesh(device: &wgpu::Device, mesh: &Mesh) -> Buffers {
    let vertex = |(at, position): (usize, &Vec3)| Vertex {
        position: position.to_array(),
        normal: mesh.normals.get(at).unwrap_or(&Vec3::ZERO).to_array(),
        uv: mesh.uvs.get(at).unwrap_or(&Vec2::ZERO).to_array(),
        color: mesh.colors.get(at).unwrap_or(&Vec4::ONE).to_array(),
    };
    let vertices: Vec<Vertex> = mesh.positions.iter().enumerate().map(vertex).collect();
    Buffers {
        vertices: buffer(device, bytemuck::cast_slice(&vertices), wgpu::BufferUsages::VERTEX),
        indices: buffer(device, bytemuck::cast_slice(&mesh.indices), wgpu::BufferUsages::INDEX),
        count: mesh.indices.len() as u32,
    }
}

/// Makes the mip levels, and leaves out those that are too large for the GPU.
fn upload_image(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    [width, height]: [u32; 2],
    pixels: &[u8],
) -> wgpu::TextureView {
    let halve = |level: &image::RgbaImage| {
        (level.width().max(level.height()) > 1)
            .then(|| image::imageops::thumbnail(level, (level.width() / 2).max(1), (level.height() / 2).max(1)))
    };
    let limit = device.limits().max_texture_dimension_2d;
    let levels = std::iter::successors(image::RgbaImage::from_raw(width, height, pixels.into()), halve);
    let levels: Vec<_> = levels.filter(|level| level.width().max(level.height()) <= limit).collect();
    let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST;
    let texture = crate::canvas::texture(
        device,
        levels[0].dimensions().into(),
        levels.len() as u32,
        wgpu::TextureFormat::Rgba8UnormSrgb,
        usage,
    );
    for (level, mip_level) in levels.iter().zip(0..) {
        let layout =
            wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(4 * level.width()), rows_per_image: None };
        let size = wgpu::Extent3d { width: level.width(), height: level.height(), depth_or_array_layers: 1 };
        queue.write_texture(wgpu::TexelCopyTextureInfo { mip_level, ..texture.as_image_copy() }, level, layout, size);
    }
    texture.create_view(&Default::default())
}
