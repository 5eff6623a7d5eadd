//! What a frame is drawn on: the window's surface, or a texture that can be saved.

use std::path::PathBuf;
use std::sync::Arc;

use purlin::{Error, Result, Window};
use wgpu::{TextureFormat, TextureUsages};

use crate::screen::Screen;
use crate::screenshot;
use crate::settings::GraphicsSettings;
use crate::upload::Maker;

pub(crate) const DEPTH: TextureFormat = TextureFormat::Depth32Float;

/// A texture of one layer, one level and one sample.
pub(crate) fn plain_texture(
    [width, height]: [u32; 2],
    format: TextureFormat,
    usage: TextureUsages,
) -> wgpu::TextureDescriptor<'static> {
    let (size, dimension) = (wgpu::Extent3d { width, height, depth_or_array_layers: 1 }, wgpu::TextureDimension::D2);
    wgpu::TextureDescriptor {
        label: None,
        size,
        mip_level_count: 1,
        sample_count: 1,
        dimension,
        format,
        usage,
        view_formats: &[],
    }
}

#[derive(Clone)]
pub(crate) struct Target {
    pub color: wgpu::TextureView,
    /// With MSAA, what `color` is resolved to.
    pub resolved: Option<wgpu::TextureView>,
    pub depth: wgpu::TextureView,
    pub size: [u32; 2],
    pub samples: u32,
    /// Whether no scene has drawn on it yet in this frame.
    pub is_blank: bool,
}

pub(crate) struct Canvas {
    pub format: TextureFormat,
    /// Where to save this frame when it is finished.
    pub screenshot: Option<PathBuf>,
    pub screen: Option<Screen>,
    maker: Arc<Maker>,
    offscreen: Option<wgpu::Texture>,
    sampled: Option<wgpu::Texture>,
    depth: Option<wgpu::Texture>,
    /// This frame's, which all its scenes draw on.
    target: Option<Target>,
    /// The size that there last was something to draw on.
    last_size: [u32; 2],
}

impl Canvas {
    pub fn new(
        instance: wgpu::Instance,
        adapter: &wgpu::Adapter,
        maker: Arc<Maker>,
        window: Option<(Window, wgpu::Surface<'static>)>,
    ) -> Result<Self> {
        let screen = window.map(|(window, surface)| Screen::new(instance, adapter, window, surface)).transpose()?;
        let format = screen.as_ref().map_or(TextureFormat::Rgba8UnormSrgb, |screen| screen.config.format);
        Ok(Self {
            format,
            screenshot: None,
            screen,
            maker,
            offscreen: None,
            sampled: None,
            depth: None,
            target: None,
            last_size: [1, 1],
        })
    }

    /// What to draw on, or `None` while there is nothing: the window has no area, or is hidden. The
    /// lowest scene's settings count.
    pub fn target(&mut self, size: [u32; 2], settings: &GraphicsSettings, to_be_saved: bool) -> Result<Option<Target>> {
        if let Some(target) = &self.target {
            return Ok(Some(Target { is_blank: false, ..target.clone() }));
        }
        let size = settings.resolution.filter(|_| self.screen.is_none()).unwrap_or(size);
        if !size.contains(&0) {
            self.last_size = size;
        } else if !to_be_saved {
            return Ok(None);
        }
        let (size, samples, limit) =
            (self.last_size, settings.samples(), self.maker.device.limits().max_texture_dimension_2d);
        if size[0].max(size[1]) > limit {
            return Err(Error::new(format!(
                "cannot draw {}x{} pixels: this GPU's limit is {limit} a side",
                size[0], size[1]
            )));
        }
        let sized = |kept: &mut Option<wgpu::Texture>, format, sample_count, usage| {
            kept.take_if(|texture| {
                ([texture.width(), texture.height()], texture.sample_count()) != (size, sample_count)
            });
            let wanted = wgpu::TextureDescriptor {
                sample_count,
                ..plain_texture(size, format, TextureUsages::RENDER_ATTACHMENT | usage)
            };
            kept.get_or_insert_with(|| self.maker.device.create_texture(&wanted)).create_view(&Default::default())
        };
        let picture = match &mut self.screen {
            Some(screen) if !to_be_saved => screen
                .acquire(&self.maker.device, size, settings.vsync)
                .map(|texture| texture.create_view(&Default::default())),
            _ => Some(sized(&mut self.offscreen, self.format, 1, TextureUsages::COPY_SRC)),
        };
        let depth = sized(&mut self.depth, DEPTH, samples, TextureUsages::empty());
        self.target = picture.map(|picture| {
            let (color, resolved) = match samples {
                1 => (picture, None),
                _ => (sized(&mut self.sampled, self.format, samples, TextureUsages::empty()), Some(picture)),
            };
            Target { color, resolved, depth, size, samples, is_blank: true }
        });
        Ok(self.target.clone())
    }

    pub fn finish_frame(&mut self) -> Result<()> {
        let has_shown = self.screen.as_mut().map_or(Ok(false), |screen| screen.finish_frame(&self.maker.queue))?;
        if self.target.take().is_none() {
            return Ok(());
        }
        // Nothing else would keep offscreen frames from piling up in the queue.
        if !has_shown {
            self.maker.wait()?;
        }
        match (self.screenshot.take(), &self.offscreen) {
            (Some(path), Some(picture)) => {
                let png = screenshot::png(&self.maker, picture);
                purlin::AtomicFile::replace(&path, &png.map_err(|error| Error::cannot_write(&path, error))?)
            }
            _ => Ok(()),
        }
    }
}
