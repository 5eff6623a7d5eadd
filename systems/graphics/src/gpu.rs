//! The module that owns the GPU, and what all scenes share on it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use purlin::{Error, Module, Platform, Result, Task, Window};
use purlin_interfaces::Resources;

use crate::canvas::Canvas;
use crate::faults;
use crate::glyphs::Glyphs;
use crate::monitor::Monitor;
use crate::pipelines::{Pipelines, Variant};
use crate::upload::Maker;

const INSTALL: &str = if cfg!(target_os = "linux") {
    "install a Vulkan or OpenGL driver; on Debian and Ubuntu, `mesa-vulkan-drivers` and `libvulkan1` include a software one"
} else {
    "install the driver for this machine's graphics card"
};

pub(crate) struct Renderer {
    pub maker: Arc<Maker>,
    pub canvas: Canvas,
    pub glyphs: Glyphs,
    /// Made when it is first opened.
    pub monitor: Option<Monitor>,
    pipelines: HashMap<Variant, Arc<Pipelines>>,
}

impl Renderer {
    pub fn open(window: Option<&Window>) -> Result<Self> {
        let descriptor = match window {
            Some(window) => wgpu::InstanceDescriptor::new_with_display_handle(Box::new(window.clone())),
            None => wgpu::InstanceDescriptor::new_without_display_handle(),
        };
        let instance = wgpu::Instance::new(
            wgpu::InstanceDescriptor { flags: wgpu::InstanceFlags::empty(), ..descriptor }.with_env(),
        );
        let no_adapter = || Error::new("no GPU adapter was found").help(INSTALL);
        let surface =
            window.map(|window| instance.create_surface(window.clone())).transpose().map_err(|_| no_adapter())?;
        let power_preference = wgpu::PowerPreference::HighPerformance;
        let options = wgpu::RequestAdapterOptions {
            power_preference,
            compatible_surface: surface.as_ref(),
            ..Default::default()
        };
        let adapter = pollster::block_on(instance.request_adapter(&options)).map_err(|_| no_adapter())?;
        let needed = wgpu::DownlevelFlags::COMPUTE_SHADERS | wgpu::DownlevelFlags::VERTEX_STORAGE;
        if !adapter.get_downlevel_capabilities().flags.contains(needed) {
            return Err(Error::new(format!("{} lacks compute shaders or storage buffers", adapter.get_info().name))
                .help(INSTALL));
        }
        let (required_limits, required_features) = (
            adapter.limits(),
            adapter.features() & (wgpu::Features::TEXTURE_COMPRESSION_BC | wgpu::Features::TIMESTAMP_QUERY),
        );
        let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_limits,
            required_features,
            ..Default::default()
        }))?;

        let maker = Arc::new(Maker::new(&adapter, device, queue));
        let canvas = Canvas::new(instance, &adapter, maker.clone(), window.cloned().zip(surface))?;
        let glyphs = faults::attempt(&maker.device, || Glyphs::new(&maker))?;
        maker.faults.check().map(|()| Self { glyphs, monitor: None, maker, canvas, pipelines: HashMap::new() })
    }

    /// They are all built at once, when a scene starts or turns MSAA or the effects on or off.
    pub fn pipelines(&mut self, variant: Variant) -> Arc<Pipelines> {
        let (maker, format) = (&self.maker, self.canvas.format);
        self.pipelines
            .entry(variant)
            .or_insert_with(|| Arc::new(Pipelines::new(maker.clone(), format, variant)))
            .clone()
    }

    /// Warns of what the GPU has refused. The error is that it is lost.
    pub fn report<S>(&self, task: &Task<S>) -> Result<()> {
        self.maker.take_notices().map(|notices| notices.into_iter().for_each(|notice| task.warn(notice)))
    }

    pub fn end_frame(&mut self) -> Result<()> {
        self.maker.flush();
        let finished = self.canvas.finish_frame();
        // The graphics system reports a loss of the device, once.
        self.maker.faults.check().map_or(Ok(()), |()| finished)
    }
}

pub(crate) struct Gpu {
    /// `None` while a scene is only being checked.
    pub renderer: Option<Arc<Mutex<Renderer>>>,
}

impl Module for Gpu {
    const NAME: &str = "gpu";
    const ESSENTIAL: bool = false;

    fn start(platform: &mut Platform) -> Result<Self> {
        let resources = platform.service::<dyn Resources>()?;
        let renderer = match (!platform.is_checking()).then(|| Renderer::open(platform.window())).transpose() {
            Err(why) if platform.expects_guests() && platform.window().is_none() => {
                platform.warn(format!("nothing is drawn here, and the objects keep their looks for guests: {why}"));
                None
            }
            opened => opened?,
        };
        if let Some(renderer) = &renderer {
            resources.attach(renderer.maker.clone());
        }
        Ok(Self { renderer: renderer.map(|renderer| Arc::new(Mutex::new(renderer))) })
    }

    fn end_frame(&mut self) -> Result<()> {
        self.renderer.as_ref().map_or(Ok(()), |renderer| renderer.lock().end_frame())
    }
}
