//! The module that owns the GPU, and what all scenes share on it.

use std::sync::Arc;

use parking_lot::Mutex;
use purlin::{Error, Module, Platform, Result, Window};

use crate::canvas::Canvas;
use crate::library::Uploads;
use crate::overlay::Glyphs;
use crate::passes::Pipelines;

const INSTALL: &str = if cfg!(target_os = "linux") {
    "install a Vulkan or OpenGL driver; on Debian and Ubuntu, `mesa-vulkan-drivers` and `libvulkan1` include a software one"
} else {
    "install the driver for this machine's graphics card"
};

pub(crate) struct Renderer {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub canvas: Canvas,
    pub pipelines: Pipelines,
    pub uploads: Uploads,
    pub glyphs: Glyphs,
    /// The device's first error. wgpu would panic on it otherwise.
    fault: Arc<Mutex<Option<String>>>,
}

impl Renderer {
    fn open(window: Option<&Window>) -> Result<Self> {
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
        let (device, queue) = pollster::block_on(
            adapter.request_device(&wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() }),
        )?;

        let fault = Arc::<Mutex<Option<String>>>::default();
        let (on_error, on_loss) = (fault.clone(), fault.clone());
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            _ = on_error.lock().get_or_insert(error.to_string())
        }));
        device.set_device_lost_callback(move |_, why| {
            _ = on_loss.lock().get_or_insert(format!("the GPU was lost: {why}"))
        });

        let canvas = Canvas::new(&adapter, &device, &queue, surface)?;
        let pipelines = Pipelines::new(&device, canvas.format);
        let renderer = Self {
            glyphs: Glyphs::new(&device)?,
            uploads: Uploads::default(),
            device,
            queue,
            canvas,
            pipelines,
            fault,
        };
        renderer.check().map(|()| renderer)
    }

    pub fn check(&self) -> Result<()> {
        self.fault.lock().as_ref().map_or(Ok(()), |fault| Err(Error::new(fault)))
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
        let renderer = (!platform.is_checking()).then(|| Renderer::open(platform.window())).transpose()?;
        Ok(Self { renderer: renderer.map(|renderer| Arc::new(Mutex::new(renderer))) })
    }

    fn end_frame(&mut self) -> Result<()> {
        self.renderer.as_ref().map_or(Ok(()), |renderer| renderer.lock().canvas.finish_frame())
    }
}
