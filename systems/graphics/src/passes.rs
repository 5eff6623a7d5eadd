//! The passes of a frame: the instances that changed, the shadows, and then the world, the sky, what
//! is blended, the effects and the overlay. Each viewport is submitted by itself, so all can use the same buffers.

use bytemuck::cast_slice;
use purlin::TaskManager;
use purlin_interfaces::glam::Vec2;
use wgpu::{BindingResource, BufferUsages, LoadOp, TextureUsages};

use crate::batches::{Batch, Batches, Source};
use crate::canvas::{DEPTH, Target, plain_texture};
use crate::effects::Effects;
use crate::instances::{BLOCK, Change, Instances};
use crate::lamps::SHADOW_SIZE;
use crate::layouts::bind;
use crate::library::Library;
use crate::overlay::Widgets;
use crate::pipelines::{Pipelines, Style};
use crate::posted::Posted;
use crate::sight::{CASCADES, Globals, Sight};
use crate::stopwatch::Stopwatch;
use crate::upload::{Maker, new_buffer};

const INSTANCE_BYTES: usize = 112;
/// The scatter shader's group, and the most of those in one call.
const GROUP: usize = 64;
const MAX_GROUPS: usize = 65_535;

/// All that one viewport is drawn from.
pub(crate) struct Drawing<'a> {
    pub target: &'a Target,
    /// Its corner and its size.
    pub area: (Vec2, [u32; 2]),
    pub is_first: bool,
    pub pipelines: &'a Pipelines,
    pub sight: &'a Sight,
    pub batches: &'a Batches,
    pub library: &'a Library,
    pub posted: &'a Posted,
    /// For the last one, unless effects come before it.
    pub overlay: Option<Overlaid<'a>>,
}

/// What is drawn over all the viewports.
#[derive(Clone, Copy)]
pub(crate) struct Overlaid<'a> {
    pub widgets: &'a Widgets,
    pub glyphs: &'a wgpu::BindGroup,
}

/// One scene's buffers.
pub(crate) struct Passes {
    pub shadow_size: u32,
    /// Made when the scene first has something to cast one.
    shadow_map: Option<wgpu::Texture>,
    /// It grows with the lamps that cast shadows. Each layer has globals of its own.
    lamp_map: Option<wgpu::Texture>,
    lamp_globals: Vec<wgpu::Buffer>,
    scatter: wgpu::ComputePipeline,
    globals: wgpu::Buffer,
    instances: wgpu::Buffer,
    changes: (wgpu::Buffer, Vec<Change>),
    palette: wgpu::Buffer,
    /// For each of the batches' lists.
    slots: Vec<wgpu::Buffer>,
    /// The corners of the triangles that are sorted.
    sorted: wgpu::Buffer,
    dots: wgpu::Buffer,
    quads: wgpu::Buffer,
    /// Made again when a buffer in them has grown.
    groups: Option<Groups>,
    stopwatch: Option<Stopwatch>,
    pub instances_sent: u64,
    /// The render passes of the last frame.
    pub count: usize,
}

struct Groups {
    casting: wgpu::BindGroup,
    scene: wgpu::BindGroup,
    scatter: wgpu::BindGroup,
    cascades: Vec<wgpu::TextureView>,
    /// Each with the group that it is drawn with.
    lamp_layers: Vec<(wgpu::TextureView, wgpu::BindGroup)>,
}

fn begin<'a>(
    encoder: &'a mut wgpu::CommandEncoder,
    target: Option<&Target>,
    depth: &wgpu::TextureView,
    farthest: f32,
    timestamp_writes: Option<wgpu::RenderPassTimestampWrites<'_>>,
) -> wgpu::RenderPass<'a> {
    let store = wgpu::StoreOp::Store;
    let color = target.map(|target| {
        let load = if target.is_blank { LoadOp::Clear(wgpu::Color::BLACK) } else { LoadOp::Load };
        let (view, resolve_target) = (&target.color, target.resolved.as_ref());
        Some(wgpu::RenderPassColorAttachment {
            view,
            depth_slice: None,
            resolve_target,
            ops: wgpu::Operations { load, store },
        })
    });
    let depth_ops = Some(wgpu::Operations { load: LoadOp::Clear(farthest), store });
    let depth_stencil_attachment =
        Some(wgpu::RenderPassDepthStencilAttachment { view: depth, depth_ops, stencil_ops: None });
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: color.as_slice(),
        depth_stencil_attachment,
        timestamp_writes,
        ..Default::default()
    })
}

impl Passes {
    pub fn new(maker: &Maker) -> Self {
        let device = &maker.device;
        let [vertices, storage] = [BufferUsages::VERTEX, BufferUsages::STORAGE | BufferUsages::COPY_SRC]
            .map(|usage| move || new_buffer(device, 8192, usage));
        let bind_group_layouts = &[Some(&maker.layouts.scatter)];
        let scatter = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label: None,
                bind_group_layouts,
                immediate_size: 0,
            })),
            module: &device.create_shader_module(wgpu::include_wgsl!("shaders/scatter.wgsl")),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        Self {
            shadow_size: if maker.is_software { 1024 } else { 2048 },
            shadow_map: None,
            lamp_map: None,
            lamp_globals: Vec::new(),
            scatter,
            globals: new_buffer(device, size_of::<Globals>(), BufferUsages::UNIFORM),
            instances: storage(),
            changes: (storage(), Vec::new()),
            palette: storage(),
            slots: Vec::new(),
            sorted: new_buffer(device, 8192, BufferUsages::INDEX),
            dots: vertices(),
            quads: vertices(),
            groups: None,
            stopwatch: Stopwatch::new(device),
            instances_sent: 0,
            count: 0,
        }
    }

    /// All of them can change in one frame.
    pub fn most_instances(maker: &Maker) -> usize {
        maker.most_bytes(BufferUsages::STORAGE) / size_of::<Change>() / BLOCK * BLOCK
    }

    /// Sends the instances and the poses that have changed.
    pub fn send(
        &mut self,
        maker: &Maker,
        instances: &mut Instances,
        encoder: &mut wgpu::CommandEncoder,
        tasks: &TaskManager,
    ) {
        let mut has_grown = instances.send_poses(&mut self.palette, maker, tasks);
        let (slots, most) = (instances.slot_limit().min(instances.room), maker.most_bytes(self.instances.usage()));
        if self.instances.size() < (slots * INSTANCE_BYTES) as u64 {
            let larger =
                new_buffer(&maker.device, (slots * INSTANCE_BYTES * 3 / 2 / 16 * 16).min(most), self.instances.usage());
            encoder.copy_buffer_to_buffer(&self.instances, 0, &larger, 0, None);
            (self.instances, has_grown) = (larger, true);
        }
        let (buffer, changes) = &mut self.changes;
        instances.take_changes(changes, GROUP * MAX_GROUPS.min(most / size_of::<Change>() / GROUP), tasks);
        (self.instances_sent, self.count) = (changes.len() as u64, 0);
        if let Some(&last) = changes.last() {
            changes.resize(changes.len().next_multiple_of(GROUP), last);
        }
        has_grown |= maker.refill_in_parallel(buffer, cast_slice(changes), tasks);
        let (count, wants_shadows) = (changes.len() / GROUP, self.shadow_map.is_none() && instances.slot_limit() > 0);
        if has_grown || wants_shadows || self.groups.is_none() {
            self.bind(maker, wants_shadows);
        }
        if let Some(groups) = self.groups.as_ref().filter(|_| count > 0) {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&self.scatter);
            pass.set_bind_group(0, &groups.scatter, &[]);
            pass.dispatch_workgroups(count as u32, 1, 1);
        }
    }

    fn bind(&mut self, Maker { device, layouts, .. }: &Maker, wants_shadows: bool) {
        let shadow_map = |side, depth_or_array_layers| {
            let wanted =
                plain_texture([side; 2], DEPTH, TextureUsages::RENDER_ATTACHMENT | TextureUsages::TEXTURE_BINDING);
            device.create_texture(&wgpu::TextureDescriptor {
                size: wgpu::Extent3d { depth_or_array_layers, ..wanted.size },
                ..wanted
            })
        };
        if wants_shadows {
            self.shadow_map = Some(shadow_map(self.shadow_size, CASCADES as u32));
        }
        // OpenGL would take a texture of one layer for no array, and one of six for a cube.
        let lamp_layers = self.lamp_globals.len().next_multiple_of(6) as u32 + 1;
        if lamp_layers > self.lamp_map.as_ref().map_or(1, wgpu::Texture::depth_or_array_layers) {
            self.lamp_map = Some(shadow_map(SHADOW_SIZE, lamp_layers));
        }
        let (map, linear) =
            (self.shadow_map.clone().unwrap_or_else(|| shadow_map(1, CASCADES as u32)), wgpu::FilterMode::Linear);
        let compare = Some(wgpu::CompareFunction::LessEqual);
        let sampler = device.create_sampler(&wgpu::SamplerDescriptor {
            compare,
            mag_filter: linear,
            min_filter: linear,
            ..Default::default()
        });
        let (view, buffers) = (
            map.create_view(&Default::default()),
            [&self.globals, &self.instances, &self.palette].map(wgpu::Buffer::as_entire_binding),
        );
        let lamp_map = self.lamp_map.as_ref().unwrap_or(&map);
        let lamp_view = lamp_map.create_view(&Default::default());
        let layer = |map: &wgpu::Texture, base_array_layer| {
            let dimension = Some(wgpu::TextureViewDimension::D2);
            map.create_view(&wgpu::TextureViewDescriptor {
                dimension,
                base_array_layer,
                array_layer_count: Some(1),
                ..Default::default()
            })
        };
        let lamp_layer = |(globals, at)| {
            let buffers = [globals, &self.instances, &self.palette].map(wgpu::Buffer::as_entire_binding);
            (layer(lamp_map, at), bind(device, &layouts.casting, buffers))
        };
        self.groups = Some(Groups {
            casting: bind(device, &layouts.casting, buffers.clone()),
            scene: bind(
                device,
                &layouts.scene,
                buffers.into_iter().chain([
                    BindingResource::TextureView(&view),
                    BindingResource::Sampler(&sampler),
                    BindingResource::TextureView(&lamp_view),
                ]),
            ),
            scatter: bind(
                device,
                &layouts.scatter,
                [&self.changes.0, &self.instances].map(wgpu::Buffer::as_entire_binding),
            ),
            cascades: (0..CASCADES as u32).map(|at| layer(&map, at)).collect(),
            lamp_layers: self.lamp_globals.iter().zip(0..).map(lamp_layer).collect(),
        });
    }

    pub fn draw(
        &mut self,
        maker: &Maker,
        drawing: &Drawing<'_>,
        mut encoder: wgpu::CommandEncoder,
        tasks: &TaskManager,
    ) {
        let Drawing { target, area: (corner, size), is_first, pipelines, sight, batches, posted, overlay, .. } =
            *drawing;
        let globals = if pipelines.variant.has_effects { sight.globals.untoned() } else { sight.globals };
        maker.refill(&mut self.globals, bytemuck::bytes_of(&globals));
        self.send_lamp_cameras(maker, sight);
        maker.refill_in_parallel(&mut self.dots, cast_slice(&posted.dots), tasks);
        maker.refill_in_parallel(&mut self.sorted, cast_slice(&batches.lists[0].sorted), tasks);
        if let Some(overlay) = overlay {
            maker.refill(&mut self.quads, cast_slice(&overlay.widgets.quads));
        }
        self.slots.resize_with(self.slots.len().max(batches.lists.len()), || {
            new_buffer(&maker.device, 8192, BufferUsages::VERTEX)
        });
        self.slots
            .iter_mut()
            .zip(&batches.lists)
            .for_each(|(buffer, list)| _ = maker.refill_in_parallel(buffer, cast_slice(&list.slots), tasks));
        let (Some(groups), [sky, lines, sprites, _]) = (&self.groups, &pipelines.flats[..]) else { return };

        let main = &batches.lists[0].batches;
        let cascades = if sight.has_shadows && !main.is_empty() { &groups.cascades[..] } else { &[] };
        let stopwatch = self.stopwatch.as_ref().filter(|stopwatch| is_first && stopwatch.is_wanted());
        let timed = |pass| stopwatch.map(|stopwatch| stopwatch.writes(pass));
        for (at, cascade) in cascades.iter().enumerate() {
            let mut pass = begin(&mut encoder, None, cascade, 1.0, timed(1 + at));
            pass.set_bind_group(0, &groups.casting, &[]);
            drawing.meshes(&mut pass, &batches.lists[1 + at].batches, &self.slots[1 + at], &self.sorted);
        }
        let lists =
            sight.casters.iter().zip(1 + CASCADES..).flat_map(|(lamp, list)| lamp.cameras.iter().map(move |_| list));
        for (list, (layer, group)) in lists.zip(&groups.lamp_layers) {
            let mut pass = begin(&mut encoder, None, layer, 1.0, None);
            pass.set_bind_group(0, group, &[]);
            drawing.meshes(&mut pass, &batches.lists[list].batches, &self.slots[list], &self.sorted);
        }
        self.count += cascades.len() + sight.casters.iter().map(|lamp| lamp.cameras.len()).sum::<usize>() + 1;
        let canvas = Target { is_blank: target.is_blank && is_first, ..target.clone() };
        let mut pass = begin(&mut encoder, Some(&canvas), &target.depth, 0.0, timed(0));
        confine(&mut pass, corner, size);
        let (solid, blended) = main.split_at(main.partition_point(|batch| batch.style != Style::Blended));
        pass.set_bind_group(0, &groups.scene, &[]);
        drawing.meshes(&mut pass, solid, &self.slots[0], &self.sorted);
        if target.is_blank {
            pass.set_pipeline(sky);
            pass.draw(0..3, 0..1);
        }
        drawing.meshes(&mut pass, blended, &self.slots[0], &self.sorted);
        let (ends, dots) = (posted.line_ends, posted.dots.len() as u32);
        for (pipeline, vertices, instances) in [(lines, 0..ends, 0..1), (sprites, 0..6, ends..dots)] {
            if !vertices.is_empty() && !instances.is_empty() {
                pass.set_pipeline(pipeline);
                pass.set_vertex_buffer(0, self.dots.slice(..));
                pass.draw(vertices, instances);
            }
        }
        if let Some(overlay) = overlay {
            confine(&mut pass, Vec2::ZERO, target.size);
            self.draw_overlay(&mut pass, pipelines, overlay);
        }
        drop(pass);
        if let Some(stopwatch) = stopwatch {
            stopwatch.finish(1 + cascades.len(), maker, &mut encoder);
        }
        maker.queue.submit([encoder.finish()]);
    }

    fn send_lamp_cameras(&mut self, maker: &Maker, sight: &Sight) {
        let cameras = sight.casters.iter().flat_map(|lamp| &lamp.cameras);
        if cameras.clone().count() > self.lamp_globals.len() {
            let buffer = || new_buffer(&maker.device, size_of::<Globals>(), BufferUsages::UNIFORM);
            self.lamp_globals.resize_with(cameras.clone().count(), buffer);
            self.bind(maker, false);
        }
        for (&camera, buffer) in cameras.zip(&mut self.lamp_globals) {
            let mut globals = sight.globals;
            globals.camera = camera;
            maker.refill(buffer, bytemuck::bytes_of(&globals));
        }
    }

    /// Makes the picture of the light that the viewports were drawn as, with `post` or else the plain pass.
    pub fn finish(
        &mut self,
        maker: &Maker,
        (target, pipelines): (&Target, &Pipelines),
        (effects, has_bloom, post): (&Effects, bool, Option<&wgpu::RenderPipeline>),
        globals: &Globals,
        overlay: Overlaid<'_>,
    ) {
        maker.refill(&mut self.globals, bytemuck::bytes_of(globals));
        maker.refill(&mut self.quads, cast_slice(&overlay.widgets.quads));
        let (Some(groups), Some(post)) = (&self.groups, post.or(pipelines.effects.last())) else { return };
        let mut encoder = maker.device.create_command_encoder(&Default::default());
        self.count += 1 + if has_bloom { effects.bloom(&mut encoder, pipelines, &groups.scene) } else { 0 };
        let mut pass = begin(&mut encoder, Some(target), &target.depth, 0.0, None);
        pass.set_bind_group(0, &groups.scene, &[]);
        effects.finish(&mut pass, post);
        self.draw_overlay(&mut pass, pipelines, overlay);
        drop(pass);
        maker.queue.submit([encoder.finish()]);
    }

    fn draw_overlay(
        &self,
        pass: &mut wgpu::RenderPass<'_>,
        pipelines: &Pipelines,
        Overlaid { widgets, glyphs }: Overlaid<'_>,
    ) {
        let [.., pipeline] = &pipelines.flats[..] else { return };
        pass.set_pipeline(pipeline);
        pass.set_vertex_buffer(0, self.quads.slice(..));
        let mut next = 0;
        let runs = widgets.images.iter().flat_map(|(at, image)| [(*at, glyphs), (at + 1, image)]);
        for (end, group) in runs.chain([(widgets.quads.len() as u32, glyphs)]) {
            if end > next {
                pass.set_bind_group(1, group, &[]);
                pass.draw(0..6, std::mem::replace(&mut next, end)..end);
            }
        }
    }
}

fn confine(pass: &mut wgpu::RenderPass<'_>, corner: Vec2, [width, height]: [u32; 2]) {
    pass.set_viewport(corner.x, corner.y, width as f32, height as f32, 0.0, 1.0);
    pass.set_scissor_rect(corner.x as u32, corner.y as u32, width, height);
}

impl Drawing<'_> {
    fn meshes(&self, pass: &mut wgpu::RenderPass<'_>, batches: &[Batch], slots: &wgpu::Buffer, sorted: &wgpu::Buffer) {
        pass.set_vertex_buffer(1, slots.slice(..));
        for batch in batches {
            let Some(part) = self.batches.model(batch.source, self.library).map(|model| &model.parts[batch.part])
            else {
                continue;
            };
            let shader = if let Source::Kind(kind) = batch.source { self.library.kinds[kind].shader } else { None };
            let own =
                shader.and_then(|shader| self.library.shaders[shader].1.pipeline(batch.style, self.pipelines.variant));
            pass.set_pipeline(own.unwrap_or(self.pipelines.mesh(batch.style)));
            pass.set_bind_group(1, &part.group, &[]);
            pass.set_vertex_buffer(0, part.mesh.vertices.slice(..));
            let (indices, first) = batch.sorted_from.map_or((&part.mesh.indices, 0), |first| (sorted, first));
            pass.set_index_buffer(indices.slice(..), wgpu::IndexFormat::Uint32);
            pass.draw_indexed(first..first + part.count, 0, batch.instances.clone());
        }
    }
}
