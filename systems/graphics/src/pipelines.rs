//! The pipelines. All are built ahead, so that nothing is compiled in mid-game.

use std::sync::Arc;

use wgpu::{BlendState, CompareFunction, PrimitiveTopology, RenderPipeline, VertexStepMode};

use crate::canvas::DEPTH;
use crate::overlay::Quad;
use crate::posted::Dot;
use crate::upload::{GpuVertex, Maker};

const GLOBALS: &str = include_str!("shaders/globals.wgsl");
const UNCHANGED: &str = "fn shade(surface: Surface, fragment: Fragment) -> Surface { return surface; }";
const NO_POST: &str = "fn post(pixel: Pixel) -> vec3f { return pixel.color; }";
/// Of the light, before the effects turn it into a picture.
pub(crate) const LIGHT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba16Float;

/// The mesh shader with a material's own part first, so that its lines keep their numbers.
pub(crate) fn mesh_source(own: &str) -> String {
    [own, GLOBALS, include_str!("shaders/mesh.wgsl")].join("\n")
}

/// The same for the full-screen pass.
pub(crate) fn post_source(own: &str) -> String {
    [own, GLOBALS, include_str!("shaders/effects.wgsl")].join("\n")
}

/// What a set of pipelines draws on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub samples: u32,
    /// With effects, the world is drawn as [`LIGHT`], and a full-screen pass makes the picture of that.
    pub has_effects: bool,
}

/// What a pipeline writes.
#[derive(Clone, Copy, PartialEq)]
enum Output {
    World,
    Picture,
    Shadow,
    Bloom,
}

/// How a mesh is drawn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Style {
    /// Opaque, rigid, one-sided, and with no map but of colour.
    Plain,
    /// Opaque and one-sided.
    Rich,
    /// Two-sided, mirrored or cut out.
    Any,
    /// The solid part of what is blended.
    Solid,
    Lines,
    Points,
    Blended,
    PlainShadow,
    AnyShadow,
    /// As those two, seen from a lamp.
    PlainLampShadow,
    AnyLampShadow,
}

pub(crate) struct Pipelines {
    pub maker: Arc<Maker>,
    format: wgpu::TextureFormat,
    pub variant: Variant,
    meshes: Vec<RenderPipeline>,
    /// For the sky, lines, sprites and the overlay.
    pub flats: Vec<RenderPipeline>,
    /// With effects: the three steps of bloom, and the full-screen pass where there is no `post`.
    pub effects: Vec<RenderPipeline>,
}

/// How one pipeline differs from the others.
#[derive(Clone, Copy)]
struct Recipe<'a> {
    module: &'a wgpu::ShaderModule,
    vertex: &'a str,
    fragment: Option<&'a str>,
    constants: &'a [(&'a str, f64)],
    groups: &'a [Option<&'a wgpu::BindGroupLayout>],
    buffers: &'a [Option<wgpu::VertexBufferLayout<'a>>],
    topology: PrimitiveTopology,
    depth: CompareFunction,
    cull_mode: Option<wgpu::Face>,
    blend: Option<BlendState>,
    output: Output,
}

fn buffer<T>(step_mode: VertexStepMode, attributes: &[wgpu::VertexAttribute]) -> Option<wgpu::VertexBufferLayout<'_>> {
    Some(wgpu::VertexBufferLayout { array_stride: size_of::<T>() as u64, step_mode, attributes })
}

impl Pipelines {
    pub fn new(maker: Arc<Maker>, format: wgpu::TextureFormat, variant: Variant) -> Self {
        use Style::*;
        let mut this = Self { maker, format, variant, meshes: Vec::new(), flats: Vec::new(), effects: Vec::new() };
        this.meshes = this
            .for_meshes(
                UNCHANGED,
                [
                    Plain,
                    Rich,
                    Any,
                    Solid,
                    Lines,
                    Points,
                    Blended,
                    PlainShadow,
                    AnyShadow,
                    PlainLampShadow,
                    AnyLampShadow,
                ],
            )
            .into();
        if variant.has_effects {
            this.effects = this
                .for_effects(NO_POST, ["purlin_brightest", "purlin_halve", "purlin_double", "purlin_finish"])
                .into();
        }

        let (layouts, module) =
            (&this.maker.layouts, &this.module([GLOBALS, include_str!("shaders/flat.wgsl")].join("\n")));
        let dots = wgpu::vertex_attr_array![0 => Float32x4, 1 => Float32x4];
        let quads = wgpu::vertex_attr_array![0 => Float32x4, 1 => Float32x4, 2 => Float32x4, 3 => Float32x4];
        let sky = Recipe {
            module,
            vertex: "cover",
            fragment: Some("paint_sky"),
            constants: &[],
            groups: &[Some(&layouts.scene)],
            buffers: &[],
            topology: PrimitiveTopology::TriangleList,
            depth: CompareFunction::GreaterEqual,
            cull_mode: None,
            blend: None,
            output: Output::World,
        };
        let disc =
            Recipe { fragment: Some("paint_disc"), blend: Some(BlendState::PREMULTIPLIED_ALPHA_BLENDING), ..sky };
        let flats = [
            sky,
            Recipe {
                vertex: "place_line",
                buffers: &[buffer::<Dot>(VertexStepMode::Vertex, &dots)],
                topology: PrimitiveTopology::LineList,
                ..disc
            },
            Recipe { vertex: "place_sprite", buffers: &[buffer::<Dot>(VertexStepMode::Instance, &dots)], ..disc },
            Recipe {
                vertex: "place_quad",
                fragment: Some("paint_quad"),
                groups: &[Some(&layouts.scene), Some(&layouts.picture)],
                buffers: &[buffer::<Quad>(VertexStepMode::Instance, &quads)],
                depth: CompareFunction::Always,
                blend: Some(BlendState::ALPHA_BLENDING),
                output: Output::Picture,
                ..sky
            },
        ]
        .map(|recipe| this.build(recipe));
        Self { flats: flats.into(), ..this }
    }

    pub fn mesh(&self, style: Style) -> &RenderPipeline {
        &self.meshes[style as usize]
    }

    /// With `own` as the material's part of the shader.
    pub fn for_meshes<const N: usize>(&self, own: &str, styles: [Style; N]) -> [RenderPipeline; N] {
        let layouts = &self.maker.layouts;
        let vertices = wgpu::vertex_attr_array![0 => Float32x3, 1 => Float32x3, 2 => Float32x2, 3 => Unorm16x4];
        let slots = wgpu::vertex_attr_array![4 => Uint32];
        // Depth runs from 1 at the eye to 0 at infinity, which spreads a float's precision evenly.
        let any = Recipe {
            module: &self.module(mesh_source(own)),
            vertex: "place",
            fragment: Some("paint"),
            constants: &[],
            groups: &[Some(&layouts.scene), Some(&layouts.part)],
            buffers: &[
                buffer::<GpuVertex>(VertexStepMode::Vertex, &vertices),
                buffer::<u32>(VertexStepMode::Instance, &slots),
            ],
            topology: PrimitiveTopology::TriangleList,
            depth: CompareFunction::GreaterEqual,
            cull_mode: None,
            blend: None,
            output: Output::World,
        };
        let (plain, cull_mode) = ([("DISCARDS", 0.0), ("RICH", 0.0)], Some(wgpu::Face::Back));
        let groups = &[Some(&layouts.casting), Some(&layouts.part)];
        let shadow = Recipe {
            vertex: "place_for_shadow",
            fragment: Some("cut_shadow"),
            groups,
            depth: CompareFunction::LessEqual,
            output: Output::Shadow,
            ..any
        };
        styles.map(|style| {
            self.build(match style {
                Style::Plain => Recipe { constants: &plain, cull_mode, ..any },
                Style::Rich => Recipe { constants: &plain[..1], cull_mode, ..any },
                Style::Any => any,
                Style::Solid => Recipe { constants: &[("ONLY_SOLID", 1.0)], ..any },
                Style::Lines => Recipe { fragment: Some("paint_thin"), topology: PrimitiveTopology::LineList, ..any },
                Style::Points => Recipe { fragment: Some("paint_thin"), topology: PrimitiveTopology::PointList, ..any },
                Style::Blended => Recipe { blend: Some(BlendState::ALPHA_BLENDING), ..any },
                Style::PlainShadow => Recipe { constants: &plain, fragment: None, ..shadow },
                Style::AnyShadow => shadow,
                // Each layer of a lamp's map has globals of its own, in which the lamp is the camera.
                Style::PlainLampShadow => Recipe { vertex: "place", constants: &plain, fragment: None, ..shadow },
                Style::AnyLampShadow => Recipe { vertex: "place", ..shadow },
            })
        })
    }

    /// One for each of these fragment shaders, with `own` as the `post`.
    pub fn for_effects<const N: usize>(&self, own: &str, fragments: [&str; N]) -> [RenderPipeline; N] {
        let (layouts, module) = (&self.maker.layouts, &self.module(post_source(own)));
        let groups = [Some(&layouts.scene), Some(&layouts.picture), Some(&layouts.picture)];
        fragments.map(|fragment| {
            let is_last = fragment == "purlin_finish";
            self.build(Recipe {
                module,
                vertex: "purlin_cover",
                fragment: Some(fragment),
                constants: &[],
                groups: if is_last { &groups } else { &groups[..2] },
                buffers: &[],
                topology: PrimitiveTopology::TriangleList,
                depth: CompareFunction::Always,
                cull_mode: None,
                blend: (fragment == "purlin_double").then_some(BlendState::ALPHA_BLENDING),
                output: if is_last { Output::Picture } else { Output::Bloom },
            })
        })
    }

    fn module(&self, source: String) -> wgpu::ShaderModule {
        self.maker.device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(source.into()),
        })
    }

    fn build(&self, recipe: Recipe<'_>) -> RenderPipeline {
        let Recipe { module, vertex, fragment, constants, groups, buffers, topology, depth, cull_mode, blend, output } =
            recipe;
        let device = &self.maker.device;
        let format = if self.variant.has_effects && output != Output::Picture { LIGHT } else { self.format };
        self.maker.count_pipeline();
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: groups,
            immediate_size: 0,
        });
        let color = [Some(wgpu::ColorTargetState { format, blend, write_mask: wgpu::ColorWrites::COLOR })];
        let options = || wgpu::PipelineCompilationOptions { constants, ..Default::default() };
        let (depth_write_enabled, stencil, bias) = (Some(blend.is_none()), Default::default(), Default::default());
        device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: Some(vertex),
            layout: Some(&layout),
            vertex: wgpu::VertexState { module, entry_point: Some(vertex), compilation_options: options(), buffers },
            primitive: wgpu::PrimitiveState { topology, cull_mode, ..Default::default() },
            depth_stencil: (output != Output::Bloom).then_some(wgpu::DepthStencilState {
                format: DEPTH,
                depth_write_enabled,
                depth_compare: Some(depth),
                stencil,
                bias,
            }),
            multisample: wgpu::MultisampleState {
                count: if matches!(output, Output::Shadow | Output::Bloom) { 1 } else { self.variant.samples },
                ..Default::default()
            },
            fragment: fragment.map(|name| wgpu::FragmentState {
                module,
                entry_point: Some(name),
                compilation_options: options(),
                targets: if output == Output::Shadow { &[] } else { &color },
            }),
            multiview_mask: None,
            cache: None,
        })
    }
}
