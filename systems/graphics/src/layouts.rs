//! The layouts of the bind groups, as the shaders declare them.

use wgpu::{
    BindGroupLayout, BindingResource, BindingType, BufferBindingType, ShaderStages, TextureSampleType,
    TextureViewDimension,
};

pub(crate) fn bind<'a>(
    device: &wgpu::Device,
    layout: &BindGroupLayout,
    resources: impl IntoIterator<Item = BindingResource<'a>>,
) -> wgpu::BindGroup {
    let entries: Vec<_> =
        resources.into_iter().zip(0..).map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource }).collect();
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
}

pub(crate) struct Layouts {
    /// The scene without its shadow maps, for the passes that write those; and with them.
    pub casting: BindGroupLayout,
    pub scene: BindGroupLayout,
    pub part: BindGroupLayout,
    pub picture: BindGroupLayout,
    pub scatter: BindGroupLayout,
}

impl Layouts {
    pub fn new(device: &wgpu::Device) -> Self {
        let layout = |entries: &[(ShaderStages, BindingType)]| {
            let entry =
                |(&(visibility, ty), binding)| wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None };
            let entries: Vec<_> = entries.iter().zip(0..).map(entry).collect();
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
        };
        let buffer = |ty| BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        let uniform = (ShaderStages::VERTEX_FRAGMENT, buffer(BufferBindingType::Uniform));
        let [read, written] = [true, false].map(|read_only| buffer(BufferBindingType::Storage { read_only }));
        let storage = (ShaderStages::VERTEX, read);
        let sampled = |sample_type, view_dimension, sampler| {
            [BindingType::Texture { sample_type, view_dimension, multisampled: false }, BindingType::Sampler(sampler)]
                .map(|ty| (ShaderStages::FRAGMENT, ty))
        };
        let map = sampled(
            TextureSampleType::Float { filterable: true },
            TextureViewDimension::D2,
            wgpu::SamplerBindingType::Filtering,
        );
        let shadows =
            sampled(TextureSampleType::Depth, TextureViewDimension::D2Array, wgpu::SamplerBindingType::Comparison);
        Self {
            casting: layout(&[uniform, storage, storage]),
            scene: layout(&[&[uniform, storage, storage][..], &shadows, &shadows[..1]].concat()),
            part: layout(&[&[uniform, storage], [map; 5].as_flattened()].concat()),
            picture: layout(&map),
            scatter: layout(&[(ShaderStages::COMPUTE, read), (ShaderStages::COMPUTE, written)]),
        }
    }
}
