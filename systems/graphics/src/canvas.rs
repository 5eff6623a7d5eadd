//! What a frame is drawn on: the window's surface, or a texture that can be saved.

use std::path::{Path, PathBuf};

use purlin::{Error, Result};
use wgpu::{CurrentSurfaceTexture, TextureFormat, TextureUsages};

pub(crate) const DEPTH: TextureFormat = TextureFormat::Depth32Float;

pub(crate) fn texture(
    device: &wgpu::Device,
    [width, height]: [u32; 2],
    mips: u32,
    format: TextureFormat,
    usage: TextureUsages,
) -> wgpu::Texture {
    let size = wgpu::Extent3d { width, height, depth_or_array_layers: 1 };
    let dimension = wgpu::TextureDimension::D2;
    device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size,
        mip_level_count: mips,
        sample_count: 1,
        dimension,
        format,
        usage,
        view_formats: &[],
    })
}

#[derive(Clone)]
pub(crate) struct Target {
    pub color: wgpu::TextureView,
    pub depth: wgpu::TextureView,
    pub size: [u32; 2],
    /// Whether no scene has drawn on it yet in this frame.
    pub is_blank: bool,
}

struct Screen {
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
    is_configured: bool,
    shown: Option<wgpu::SurfaceTexture>,
}

impl Screen {
    fn acquire(&mut self, device: &wgpu::Device, size: [u32; 2]) -> Option<wgpu::Texture> {
        if !std::mem::replace(&mut self.is_configured, true) || [self.config.width, self.config.height] != size {
            [self.config.width, self.config.height] = size;
            self.surface.configure(device, &self.config);
        }
        (self.shown, self.is_configured) = match self.surface.get_current_texture() {
            CurrentSurfaceTexture::Success(texture) => (Some(texture), true),
            CurrentSurfaceTexture::Suboptimal(texture) => (Some(texture), false),
            CurrentSurfaceTexture::Timeout | CurrentSurfaceTexture::Occluded => (None, true),
            CurrentSurfaceTexture::Outdated | CurrentSurfaceTexture::Lost | CurrentSurfaceTexture::Validation => {
                (None, false)
            }
        };
        self.shown.as_ref().map(|shown| shown.texture.clone())
    }
}

pub(crate) struct Canvas {
    pub format: TextureFormat,
    /// Where to save this frame when it is finished.
    pub screenshot: Option<PathBuf>,
    device: wgpu::Device,
    queue: wgpu::Queue,
    screen: Option<Screen>,
    offscreen: Option<wgpu::Texture>,
    depth: Option<wgpu::Texture>,
    /// This frame's, which all its scenes draw on.
    target: Option<Target>,
    /// The size that there last was something to draw on.
    last_size: [u32; 2],
}

impl Canvas {
    pub fn new(
        adapter: &wgpu::Adapter,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        surface: Option<wgpu::Surface<'static>>,
    ) -> Result<Self> {
        let screen = |surface: wgpu::Surface<'static>| {
            let formats = surface.get_capabilities(adapter).formats;
            let format = formats
                .into_iter()
                .find(|format| [TextureFormat::Bgra8UnormSrgb, TextureFormat::Rgba8UnormSrgb].contains(format))?;
            let config = wgpu::SurfaceConfiguration {
                format,
                present_mode: wgpu::PresentMode::AutoVsync,
                ..surface.get_default_config(adapter, 1, 1)?
            };
            Some(Screen { surface, config, is_configured: false, shown: None })
        };
        let screen = surface
            .map(|surface| screen(surface).ok_or_else(|| Error::new("the window offers no sRGB format to draw in")))
            .transpose()?;
        let format = screen.as_ref().map_or(TextureFormat::Rgba8UnormSrgb, |screen| screen.config.format);
        let (screenshot, offscreen, depth, target) = Default::default();
        Ok(Self {
            format,
            screenshot,
            device: device.clone(),
            queue: queue.clone(),
            screen,
            offscreen,
            depth,
            target,
            last_size: [1, 1],
        })
    }

    pub fn has_window(&self) -> bool {
        self.screen.is_some()
    }

    /// What to draw on, or `None` while there is nothing: the window has no area, or is hidden.
    pub fn target(&mut self, size: [u32; 2], to_be_saved: bool) -> Result<Option<Target>> {
        if let Some(target) = &self.target {
            return Ok(Some(Target { is_blank: false, ..target.clone() }));
        }
        if !size.contains(&0) {
            self.last_size = size;
        } else if !to_be_saved {
            return Ok(None);
        }
        let (size, limit) = (self.last_size, self.device.limits().max_texture_dimension_2d);
        if size[0].max(size[1]) > limit {
            return Err(Error::new(format!(
                "cannot draw {}x{} pixels: this GPU's limit is {limit} a side",
                size[0], size[1]
            )));
        }
        let sized = |kept: &mut Option<wgpu::Texture>, format, usage| {
            kept.take_if(|texture| [texture.width(), texture.height()] != size);
            kept.get_or_insert_with(|| texture(&self.device, size, 1, format, TextureUsages::RENDER_ATTACHMENT | usage))
                .clone()
        };
        let color = match &mut self.screen {
            Some(screen) if !to_be_saved => screen.acquire(&self.device, size),
            _ => Some(sized(&mut self.offscreen, self.format, TextureUsages::COPY_SRC)),
        };
        let view = |texture: wgpu::Texture| texture.create_view(&Default::default());
        let depth = view(sized(&mut self.depth, DEPTH, TextureUsages::empty()));
        self.target = color.map(|color| Target { color: view(color), depth, size, is_blank: true });
        Ok(self.target.clone())
    }

    pub fn finish_frame(&mut self) -> Result<()> {
        if self.target.take().is_none() {
            return Ok(());
        }
        match self.screen.as_mut().and_then(|screen| screen.shown.take()) {
            Some(shown) => self.queue.present(shown),
            // Nothing else would keep offscreen frames from piling up in the queue.
            None => _ = self.device.poll(wgpu::PollType::wait_indefinitely())?,
        }
        match (self.screenshot.take(), &self.offscreen) {
            (Some(path), Some(picture)) => {
                self.save(picture, &path).map_err(|error| error.context(format!("cannot write {}", path.display())))
            }
            _ => Ok(()),
        }
    }

    fn save(&self, picture: &wgpu::Texture, path: &Path) -> Result<()> {
        let (width, height) = (picture.width(), picture.height());
        let row = (4 * width).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let usage = wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ;
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: u64::from(row) * u64::from(height),
            usage,
            mapped_at_creation: false,
        });
        let layout = wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(row), rows_per_image: None };
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_texture_to_buffer(
            picture.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
            picture.size(),
        );
        self.queue.submit([encoder.finish()]);
        // A failure to map shows as an error from `get_mapped_range`.
        buffer.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        let mapped = buffer.get_mapped_range(..)?;
        let order = if self.format == TextureFormat::Bgra8UnormSrgb { [2, 1, 0] } else { [0, 1, 2] };
        let pixels = mapped.chunks(row as usize).flat_map(|row| row.chunks(4).take(width as usize));
        let rgb: Vec<u8> = pixels.flat_map(|pixel| order.map(|channel| pixel[channel])).collect();
        Ok(image::save_buffer_with_format(path, &rgb, width, height, image::ColorType::Rgb8, image::ImageFormat::Png)?)
    }
}
