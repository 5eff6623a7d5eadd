//! Meshes and images on the GPU, and sending them there a little at a time.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable, cast_slice};
use parking_lot::Mutex;
use purlin::{Asset, Error, Result, TaskManager};
use purlin_interfaces::glam::{Vec2, Vec3, Vec4};
use purlin_interfaces::{Adapter, Encoding, Image, Mesh, Model, Piece, Upload, Uploader, Vertex, Wrap};
use wgpu::{BufferUsages, TextureFormat, TextureUsages};

use crate::canvas::plain_texture;
use crate::faults::{Faults, attempt};
use crate::layouts::Layouts;
use crate::model::GpuModel;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct GpuVertex {
    position: Vec3,
    normal: Vec3,
    uv: Vec2,
    color: [u16; 4],
}

const _: () = assert!(size_of::<GpuVertex>() == 40);

impl From<Vertex> for GpuVertex {
    fn from(Vertex { position, normal, uv, color }: Vertex) -> Self {
        Self { position, normal, uv, color: color.map(|channel| (channel * 65_535.0 + 0.5) as u16) }
    }
}

pub(crate) struct GpuMesh {
    pub vertices: wgpu::Buffer,
    pub indices: wgpu::Buffer,
    /// What few meshes have, as the mesh shader describes it.
    pub extras: Option<wgpu::Buffer>,
}

/// Makes things on the GPU, from any thread.
pub(crate) struct Maker {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub faults: Arc<Faults>,
    pub layouts: Layouts,
    /// Stand in for a map and for extras that are not there.
    pub white: wgpu::TextureView,
    pub nothing: wgpu::Buffer,
    pub is_software: bool,
    adapter: Adapter,
    samplers: Mutex<HashMap<([Wrap; 2], bool), wgpu::Sampler>>,
    has_sent: Arc<AtomicBool>,
    pub pipelines_built: AtomicU64,
}

pub(crate) fn new_buffer(device: &wgpu::Device, size: usize, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: size as u64,
        usage: usage | BufferUsages::COPY_DST,
        mapped_at_creation: false,
    })
}

/// The size of an item and the number of them, for a mesh's vertices, indices and extras.
fn sections(mesh: &Mesh) -> [(usize, usize); 3] {
    let has_extras = mesh.tangents.len() + mesh.second_uvs.len() + mesh.joints.len() + mesh.morphs.len() > 0;
    let extras = if has_extras { mesh.positions.len() * (1 + mesh.morphs.len()) } else { 0 };
    [(size_of::<GpuVertex>(), mesh.positions.len()), (4, mesh.indices.len()), (48, extras)]
}

impl Maker {
    pub fn new(adapter: &wgpu::Adapter, device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let (info, limits, mut about) = (adapter.get_info(), device.limits(), Adapter::default());
        (about.name, about.texture_limit) =
            (format!("{} ({})", info.name, info.backend), limits.max_texture_dimension_2d);
        about.compresses = device.features().contains(wgpu::Features::TEXTURE_COMPRESSION_BC);
        about.memory = crate::memory::of(adapter);
        let faults = Faults::of(&device);
        let white = device.create_texture(&plain_texture(
            [1, 1],
            TextureFormat::Rgba8UnormSrgb,
            TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST,
        ));
        queue.write_texture(white.as_image_copy(), &[255; 4], Default::default(), white.size());
        Self {
            faults,
            layouts: Layouts::new(&device),
            white: white.create_view(&Default::default()),
            nothing: new_buffer(&device, 48, BufferUsages::STORAGE),
            is_software: info.device_type == wgpu::DeviceType::Cpu,
            adapter: about,
            device,
            queue,
            samplers: Default::default(),
            has_sent: Default::default(),
            pipelines_built: Default::default(),
        }
    }

    pub fn count_pipeline(&self) {
        self.pipelines_built.fetch_add(1, Relaxed);
    }

    pub fn sampler(&self, wrap: [Wrap; 2], sharp: bool) -> wgpu::Sampler {
        let make = || {
            let [address_mode_u, address_mode_v] = wrap.map(|wrap| match wrap {
                Wrap::Repeat => wgpu::AddressMode::Repeat,
                Wrap::Mirror => wgpu::AddressMode::MirrorRepeat,
                Wrap::Clamp => wgpu::AddressMode::ClampToEdge,
            });
            self.device.create_sampler(&wgpu::SamplerDescriptor {
                address_mode_u,
                address_mode_v,
                mag_filter: if sharp { wgpu::FilterMode::Nearest } else { wgpu::FilterMode::Linear },
                min_filter: wgpu::FilterMode::Linear,
                mipmap_filter: wgpu::MipmapFilterMode::Linear,
                anisotropy_clamp: if sharp || self.is_software { 1 } else { 8 },
                ..Default::default()
            })
        };
        self.samplers.lock().entry((wrap, sharp)).or_insert_with(make).clone()
    }

    /// The size of the largest buffer for a use.
    pub fn most_bytes(&self, usage: BufferUsages) -> usize {
        let limits = self.device.limits();
        let bound =
            if usage.contains(BufferUsages::STORAGE) { limits.max_storage_buffer_binding_size } else { u64::MAX };
        usize::try_from(limits.max_buffer_size.min(bound)).unwrap_or(usize::MAX) / 16 * 16
    }

    /// Replaces a buffer that is too small with an empty one, as large as it may be. Returns whether it did.
    pub fn reserve(&self, buffer: &mut wgpu::Buffer, bytes: usize) -> bool {
        if buffer.size() >= bytes as u64 {
            return false;
        }
        let size = bytes.next_power_of_two().min(self.most_bytes(buffer.usage()));
        let grows = buffer.size() < size as u64;
        if grows {
            *buffer = new_buffer(&self.device, size, buffer.usage());
        }
        grows
    }

    /// As [`refill`](Self::refill), for what may be megabytes in each frame.
    pub fn refill_in_parallel(&self, buffer: &mut wgpu::Buffer, bytes: &[u8], tasks: &TaskManager) -> bool {
        /// Each write has a staging buffer of its own, so small ones do not pay.
        const PIECE: usize = 1 << 19;
        let grows = self.reserve(buffer, bytes.len());
        tasks.for_range(0..bytes.len().div_ceil(PIECE), |piece| {
            let start = piece * PIECE;
            self.queue.write_buffer(buffer, start as u64, &bytes[start..bytes.len().min(start + PIECE)]);
        });
        grows
    }

    /// Writes a buffer, which grows if it must. Returns whether it did.
    pub fn refill(&self, buffer: &mut wgpu::Buffer, bytes: &[u8]) -> bool {
        let grows = self.reserve(buffer, bytes.len());
        if !bytes.is_empty() {
            self.queue.write_buffer(buffer, 0, bytes);
        }
        grows
    }

    /// For the small things that graphics makes by itself.
    pub fn at_once(&self, mesh: Arc<Mesh>) -> Result<Asset> {
        let mut upload = self.begin(&Piece::Mesh(mesh));
        upload.refusal().map_or_else(|| Ok(upload.send(&mut { u64::MAX }).expect("it was allowed all it needs")), Err)
    }

    /// Uploads wait for a submission, and in a frame that is not drawn there would be none.
    pub fn flush(&self) {
        if self.has_sent.swap(false, Relaxed) {
            self.queue.submit([]);
        }
    }

    fn check_size(&self, piece: &Piece) -> Result<()> {
        let Piece::Mesh(mesh) = piece else { return Ok(()) };
        let uses = [
            ("vertices", BufferUsages::VERTEX),
            ("indices", BufferUsages::INDEX),
            ("morph targets, joints and tangents", BufferUsages::STORAGE),
        ];
        sections(mesh).into_iter().zip(uses).try_for_each(|((size, count), (what, usage))| {
            let [needed, most] = [size * count, self.most_bytes(usage)];
            if needed <= most {
                return Ok(());
            }
            let message = format!(
                "a mesh's {what} take {} MiB, and this GPU's limit is {} MiB",
                needed.div_ceil(1 << 20),
                most >> 20
            );
            Err(Error::new(message).help("split the mesh"))
        })
    }

    fn make_room(&self, piece: &Piece) -> Sending {
        match piece {
            Piece::Mesh(mesh) => {
                let [vertices, indices, extras] = sections(mesh).map(|(size, count)| size * count);
                let buffers = GpuMesh {
                    vertices: new_buffer(&self.device, vertices.max(4), BufferUsages::VERTEX),
                    indices: new_buffer(&self.device, indices.max(4), BufferUsages::INDEX),
                    extras: (extras > 0).then(|| new_buffer(&self.device, extras, BufferUsages::STORAGE)),
                };
                Sending::Mesh(mesh.clone(), Arc::new(buffers))
            }
            Piece::Image(image) => {
                let format = match image.encoding() {
                    Encoding::Bc1 => TextureFormat::Bc1RgbaUnormSrgb,
                    Encoding::Bc3 => TextureFormat::Bc3RgbaUnormSrgb,
                    _ => TextureFormat::Rgba8UnormSrgb,
                };
                let format = if image.is_data() { format.remove_srgb_suffix() } else { format };
                let size = self.levels(image).next().map_or(image.size(), |(size, _)| size);
                let (usage, levels) =
                    (TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST, self.levels(image).count());
                let wanted = wgpu::TextureDescriptor {
                    mip_level_count: levels.max(1) as u32,
                    ..plain_texture(size, format, usage)
                };
                Sending::Image(image.clone(), image.levels().count() - levels, self.device.create_texture(&wanted))
            }
        }
    }

    /// The levels that are small enough for this GPU.
    fn levels<'a>(&self, image: &'a Image) -> impl Iterator<Item = ([u32; 2], &'a [u8])> + use<'a> {
        let limit = self.adapter.texture_limit;
        image.levels().filter(move |(size, _)| size[0].max(size[1]) <= limit)
    }
}

impl Uploader for Maker {
    fn adapter(&self) -> Adapter {
        self.adapter.clone()
    }

    fn bytes_for(&self, piece: &Piece) -> u64 {
        match piece {
            Piece::Mesh(mesh) => sections(mesh).iter().map(|(size, count)| (size * count) as u64).sum(),
            Piece::Image(image) => self.levels(image).map(|(_, bytes)| bytes.len() as u64).sum(),
        }
    }

    fn begin(&self, piece: &Piece) -> Box<dyn Upload> {
        let kind = self.check_size(piece).and_then(|()| attempt(&self.device, || self.make_room(piece)));
        match kind {
            Ok(kind) => Box::new(Sender {
                queue: self.queue.clone(),
                has_sent: self.has_sent.clone(),
                kind,
                section: 0,
                done: 0,
            }),
            Err(error) => Box::new(Refused(error)),
        }
    }

    fn assemble(&self, model: &Model, uploaded: &dyn Fn(Piece) -> Asset) -> Asset {
        Arc::new(GpuModel::new(self, model, uploaded))
    }

    fn finish(&self) {
        self.flush();
        // The graphics system reports a loss.
        let _ = self.wait();
    }
}

struct Refused(Error);

impl Upload for Refused {
    fn send(&mut self, _: &mut u64) -> Option<Asset> {
        None
    }

    fn refusal(&self) -> Option<Error> {
        Some(self.0.clone())
    }
}

enum Sending {
    Mesh(Arc<Mesh>, Arc<GpuMesh>),
    /// With the number of levels that are left out.
    Image(Arc<Image>, usize, wgpu::Texture),
}

/// Sends sections of items: a mesh's lists, or an image's levels as rows of blocks.
struct Sender {
    queue: wgpu::Queue,
    has_sent: Arc<AtomicBool>,
    kind: Sending,
    section: usize,
    done: usize,
}

impl Upload for Sender {
    fn send(&mut self, allowance: &mut u64) -> Option<Asset> {
        self.has_sent.store(true, Relaxed);
        let mut is_first = true;
        while let Some((size, count)) = self.section() {
            let fitting = ((*allowance / size as u64).min((count - self.done) as u64) as usize)
                .max(usize::from(is_first && count > 0));
            if fitting > 0 {
                self.write(self.done..self.done + fitting, size);
            }
            (*allowance, self.done, is_first) =
                (allowance.saturating_sub((fitting * size) as u64), self.done + fitting, false);
            if self.done < count {
                return None;
            }
            (self.section, self.done) = (self.section + 1, 0);
        }
        Some(match &self.kind {
            Sending::Mesh(_, buffers) => buffers.clone(),
            Sending::Image(.., texture) => Arc::new(texture.create_view(&Default::default())),
        })
    }
}

impl Sender {
    /// The size of an item of the current section, and the number of them.
    fn section(&self) -> Option<(usize, usize)> {
        match &self.kind {
            Sending::Mesh(mesh, _) => sections(mesh).get(self.section).copied(),
            Sending::Image(image, skipped, _) => {
                image.levels().nth(skipped + self.section).map(|([_, height], bytes)| {
                    let rows = height.div_ceil(image.encoding().block().0) as usize;
                    (bytes.len() / rows, rows)
                })
            }
        }
    }

    fn write(&self, items: std::ops::Range<usize>, size: usize) {
        let offset = items.start * size;
        match (&self.kind, self.section) {
            (Sending::Mesh(mesh, to), 0) => {
                let vertices: Vec<GpuVertex> = items.map(|at| vertex(mesh, at).into()).collect();
                self.queue.write_buffer(&to.vertices, offset as u64, cast_slice(&vertices));
            }
            (Sending::Mesh(mesh, to), 1) => {
                self.queue.write_buffer(&to.indices, offset as u64, cast_slice(&mesh.indices[items]))
            }
            (Sending::Mesh(mesh, to), _) => {
                let extras: Vec<[[u32; 4]; 3]> = items.map(|at| extra(mesh, at)).collect();
                if let Some(buffer) = &to.extras {
                    self.queue.write_buffer(buffer, offset as u64, cast_slice(&extras));
                }
            }
            (Sending::Image(image, skipped, texture), level) => {
                let Some(([width, _], bytes)) = image.levels().nth(skipped + level) else { return };
                let side = image.encoding().block().0;
                let origin = wgpu::Origin3d { x: 0, y: items.start as u32 * side, z: 0 };
                self.queue.write_texture(
                    wgpu::TexelCopyTextureInfo { mip_level: level as u32, origin, ..texture.as_image_copy() },
                    &bytes[offset..items.end * size],
                    wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(size as u32), rows_per_image: None },
                    wgpu::Extent3d {
                        width: width.next_multiple_of(side),
                        height: items.len() as u32 * side,
                        depth_or_array_layers: 1,
                    },
                );
            }
        }
    }
}

fn or_zero<T: Copy + Default>(list: &[T], at: usize) -> T {
    list.get(at).copied().unwrap_or_default()
}

fn vertex(mesh: &Mesh, at: usize) -> Vertex {
    let color = mesh.colors.get(at).unwrap_or(&Vec4::ONE).to_array();
    Vertex { position: mesh.positions[at], normal: or_zero(&mesh.normals, at), uv: or_zero(&mesh.uvs, at), color }
}

fn extra(mesh: &Mesh, at: usize) -> [[u32; 4]; 3] {
    let (bits, count) = (|vector: Vec4| vector.to_array().map(f32::to_bits), mesh.positions.len());
    if let Some(morph) = (at / count).checked_sub(1).map(|target| &mesh.morphs[target]) {
        return [&morph.positions, &morph.normals, &morph.tangents]
            .map(|list| bits(or_zero(list, at % count).extend(0.0)));
    }
    let ([u, v], [a, b, c, d]) =
        (or_zero(&mesh.second_uvs, at).to_array().map(f32::to_bits), or_zero(&mesh.joints, at).map(u32::from));
    [bits(or_zero(&mesh.tangents, at)), [u, v, a | b << 16, c | d << 16], bits(or_zero(&mesh.shares, at))]
}
