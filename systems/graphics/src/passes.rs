//! The pipelines, and the passes of a frame: shadows, and then the world, the sky and the overlay.

use purlin_interfaces::Widget;
use purlin_interfaces::glam::UVec2;
use wgpu::{BindingResource, BindingType, BufferUsages, CompareFunction, LoadOp, TextureSampleType};

use crate::batches::{Batch, Batches, Drawn};
use crate::canvas::{self, DEPTH, Target};
use crate::gpu::Renderer;
use crate::library::{Library, Piece, Vertex};
use crate::overlay::Quad;
use crate::sight::{Globals, SHADOW_SIZE, Sight};

pub(crate) fn bind<const N: usize>(
    device: &wgpu::Device,
    layout: &wgpu::BindGroupLayout,
    resources: [BindingResource<'_>; N],
) -> wgpu::BindGroup {
    let entries: Vec<_> =
        resources.into_iter().zip(0..).map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource }).collect();
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
}

/// All are built at the start, so that nothing is compiled in mid-game.
pub(crate) struct Pipelines {
    pub material: wgpu::BindGroupLayout,
    /// The globals alone, for the pass that writes the shadow map; and with all that is read.
    light: wgpu::BindGroupLayout,
    scene: wgpu::BindGroupLayout,
    shadow_map: wgpu::TextureView,
    shadow: wgpu::RenderPipeline,
    /// With back faces culled, and without.
    world: [wgpu::RenderPipeline; 2],
    sky: wgpu::RenderPipeline,
    overlay: wgpu::RenderPipeline,
}

/// How one pipeline differs from the others.
#[derive(Clone)]
struct Recipe<'a> {
    vertex: &'a str,
    fragment: Option<&'a str>,
    groups: &'a [Option<&'a wgpu::BindGroupLayout>],
    buffers: &'a [Option<wgpu::VertexBufferLayout<'a>>],
    depth: CompareFunction,
    cull_mode: Option<wgpu::Face>,
    blend: Option<wgpu::BlendState>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device, format: wgpu::TextureFormat) -> Self {
        let layout = |types: &[BindingType]| {
            let entry = |(&ty, binding)| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::VERTEX_FRAGMENT,
                ty,
                count: None,
            };
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries: &types.iter().zip(0..).map(entry).collect::<Vec<_>>(),
            })
        };
        let uniform = BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset: false,
            min_binding_size: None,
        };
        let texture = |sample_type| BindingType::Texture {
            sample_type,
            view_dimension: wgpu::TextureViewDimension::D2,
            multisampled: false,
        };
        let color = texture(TextureSampleType::Float { filterable: true });
        let light = layout(&[uniform]);
        let scene = layout(&[
            uniform,
            texture(TextureSampleType::Depth),
            BindingType::Sampler(wgpu::SamplerBindingType::Comparison),
            color,
        ]);
        let material = layout(&[uniform, color, BindingType::Sampler(wgpu::SamplerBindingType::Filtering)]);

        let module = &device.create_shader_module(wgpu::include_wgsl!("draw.wgsl"));
        let build = |Recipe { vertex, fragment, groups, buffers, depth, cull_mode, blend }| {
            let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label: None,
                bind_group_layouts: groups,
                immediate_size: 0,
            });
            let targets = &[Some(wgpu::ColorTargetState { format, blend, write_mask: wgpu::ColorWrites::ALL })];
            let (depth_write_enabled, stencil, bias) = (Some(blend.is_none()), Default::default(), Default::default());
            device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
                label: Some(vertex),
                layout: Some(&layout),
                vertex: wgpu::VertexState {
                    module,
                    entry_point: Some(vertex),
                    compilation_options: Default::default(),
                    buffers,
                },
                primitive: wgpu::PrimitiveState { cull_mode, ..Default::default() },
                depth_stencil: Some(wgpu::DepthStencilState {
                    format: DEPTH,
                    depth_write_enabled,
                    depth_compare: Some(depth),
                    stencil,
                    bias,
                }),
                multisample: Default::default(),
                fragment: fragment.map(|name| wgpu::FragmentState {
                    module,
                    entry_point: Some(name),
                    compilation_options: Default::default(),
                    targets,
                }),
                multiview_mask: None,
                cache: None,
            })
        };
        let buffer = |stride: usize, step_mode, attributes| {
            Some(wgpu::VertexBufferLayout { array_stride: stride as u64, step_mode, attributes })
        };
        let vertices = wgpu::vertex_attr_array![0 => Float32x3, 1 => Float32x3, 2 => Float32x2, 3 => Float32x4];
        let instances = wgpu::vertex_attr_array![4 => Float32x4, 5 => Float32x4, 6 => Float32x4, 7 => Float32x4];
        let quads = wgpu::vertex_attr_array![0 => Float32x2, 1 => Float32x2, 2 => Float32x2, 3 => Float32x4];
        let (each_vertex, each_instance) = (wgpu::VertexStepMode::Vertex, wgpu::VertexStepMode::Instance);
        // Depth runs from 1 at the eye to 0 at infinity, which spreads a float's precision evenly.
        let world = Recipe {
            vertex: "place",
            fragment: Some("shade"),
            groups: &[Some(&scene), Some(&material)],
            buffers: &[
                buffer(size_of::<Vertex>(), each_vertex, &vertices),
                buffer(size_of::<Drawn>(), each_instance, &instances),
            ],
            depth: CompareFunction::GreaterEqual,
            cull_mode: None,
            blend: None,
        };
        let (only_scene, only_light, quads) =
            ([Some(&scene)], [Some(&light)], [buffer(size_of::<Quad>(), each_instance, &quads)]);
        let flat = Recipe { groups: &only_scene, buffers: &[], ..world.clone() };
        let blend = Some(wgpu::BlendState::ALPHA_BLENDING);
        let usage = wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::TEXTURE_BINDING;
        Self {
            shadow_map: canvas::texture(device, [SHADOW_SIZE; 2], 1, DEPTH, usage).create_view(&Default::default()),
            shadow: build(Recipe {
                vertex: "place_for_shadow",
                fragment: None,
                groups: &only_light,
                depth: CompareFunction::Less,
                ..world.clone()
            }),
            sky: build(Recipe { vertex: "cover", fragment: Some("paint_sky"), ..flat.clone() }),
            overlay: build(Recipe {
                vertex: "place_quad",
                fragment: Some("paint_quad"),
                buffers: &quads,
                depth: CompareFunction::Always,
                blend,
                ..flat
            }),
            world: [Some(wgpu::Face::Back), None].map(|cull_mode| build(Recipe { cull_mode, ..world.clone() })),
            material,
            light,
            scene,
        }
    }
}

fn new_buffer(device: &wgpu::Device, size: usize, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: size as u64,
        usage: usage | BufferUsages::COPY_DST,
        mapped_at_creation: false,
    })
}

fn refill(buffer: &mut wgpu::Buffer, bytes: &[u8], renderer: &Renderer) {
    if buffer.size() < bytes.len() as u64 {
        *buffer = new_buffer(&renderer.device, bytes.len().next_power_of_two(), buffer.usage());
    }
    renderer.queue.write_buffer(buffer, 0, bytes);
}

fn begin<'a>(
    encoder: &'a mut wgpu::CommandEncoder,
    color: Option<(&wgpu::TextureView, LoadOp<wgpu::Color>)>,
    depth: &wgpu::TextureView,
    farthest: f32,
) -> wgpu::RenderPass<'a> {
    let store = wgpu::StoreOp::Store;
    let color = color.map(|(view, load)| {
        Some(wgpu::RenderPassColorAttachment {
            view,
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations { load, store },
        })
    });
    let depth_ops = Some(wgpu::Operations { load: LoadOp::Clear(farthest), store });
    let depth_stencil_attachment =
        Some(wgpu::RenderPassDepthStencilAttachment { view: depth, depth_ops, stencil_ops: None });
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: color.as_slice(),
        depth_stencil_attachment,
        ..Default::default()
    })
}

/// One scene's buffers.
pub(crate) struct Passes {
    globals: wgpu::Buffer,
    light: wgpu::BindGroup,
    scene: wgpu::BindGroup,
    instances: wgpu::Buffer,
    quads: (wgpu::Buffer, Vec<Quad>),
}

impl Passes {
    pub fn new(Renderer { device, pipelines, glyphs, .. }: &Renderer) -> Self {
        let globals = new_buffer(device, size_of::<Globals>(), BufferUsages::UNIFORM);
        let (compare, linear) = (Some(CompareFunction::LessEqual), wgpu::FilterMode::Linear);
        let sampler = device.create_sampler(&wgpu::SamplerDescriptor {
            compare,
            mag_filter: linear,
            min_filter: linear,
            ..Default::default()
        });
        let (shadows, atlas) =
            (BindingResource::TextureView(&pipelines.shadow_map), glyphs.atlas.create_view(&Default::default()));
        let read = [
            globals.as_entire_binding(),
            shadows,
            BindingResource::Sampler(&sampler),
            BindingResource::TextureView(&atlas),
        ];
        Self {
            light: bind(device, &pipelines.light, [globals.as_entire_binding()]),
            scene: bind(device, &pipelines.scene, read),
            globals,
            instances: new_buffer(device, 4096, BufferUsages::VERTEX),
            quads: (new_buffer(device, 4096, BufferUsages::VERTEX), Vec::new()),
        }
    }

    pub fn draw<'a>(
        &mut self,
        renderer: &mut Renderer,
        target: &Target,
        sight: &Sight,
        batches: &Batches,
        library: &Library,
        widgets: impl Iterator<Item = &'a Widget>,
    ) {
        let (quad_buffer, quads) = &mut self.quads;
        quads.clear();
        widgets.for_each(|widget| {
            renderer.glyphs.lay_out(widget, UVec2::from(target.size).as_vec2(), &renderer.queue, quads)
        });
        refill(quad_buffer, bytemuck::cast_slice(quads), renderer);
        refill(&mut self.globals, bytemuck::bytes_of(&sight.globals), renderer);
        refill(&mut self.instances, bytemuck::cast_slice(&batches.drawn), renderer);

        let (pipelines, mut encoder) =
            (&renderer.pipelines, renderer.device.create_command_encoder(&Default::default()));
        if !batches.main.is_empty() {
            let mut pass = begin(&mut encoder, None, &pipelines.shadow_map, 1.0);
            pass.set_pipeline(&pipelines.shadow);
            pass.set_bind_group(0, &self.light, &[]);
            batches.shadow.iter().for_each(|batch| self.draw_batch(&mut pass, batch, &library.pieces[batch.piece]));
        }
        let load = if target.is_blank { LoadOp::Clear(wgpu::Color::BLACK) } else { LoadOp::Load };
        let mut pass = begin(&mut encoder, Some((&target.color, load)), &target.depth, 0.0);
        pass.set_bind_group(0, &self.scene, &[]);
        for batch in &batches.main {
            pass.set_pipeline(&pipelines.world[usize::from(batch.both_sides)]);
            pass.set_bind_group(1, &library.pieces[batch.piece].material, &[]);
            self.draw_batch(&mut pass, batch, &library.pieces[batch.piece]);
        }
        if target.is_blank {
            pass.set_pipeline(&pipelines.sky);
            pass.draw(0..3, 0..1);
        }
        pass.set_pipeline(&pipelines.overlay);
        pass.set_vertex_buffer(0, self.quads.0.slice(..));
        pass.draw(0..6, 0..self.quads.1.len() as u32);
        drop(pass);
        renderer.queue.submit([encoder.finish()]);
    }

    fn draw_batch(&self, pass: &mut wgpu::RenderPass<'_>, batch: &Batch, Piece { buffers, .. }: &Piece) {
        pass.set_vertex_buffer(0, buffers.vertices.slice(..));
        pass.set_vertex_buffer(1, self.instances.slice(..));
        pass.set_index_buffer(buffers.indices.slice(..), wgpu::IndexFormat::Uint32);
        pass.draw_indexed(0..buffers.count, 0, batch.instances.clone());
    }
}
