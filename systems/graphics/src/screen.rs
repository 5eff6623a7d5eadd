//! The window's surface, and keeping it usable.

use purlin::{Error, Result, Window};
use wgpu::{CurrentSurfaceTexture, TextureFormat};

/// What must be done before the surface can be drawn on again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Repair {
    None,
    Configure,
    Recreate,
}

fn judge(current: CurrentSurfaceTexture) -> (Option<wgpu::SurfaceTexture>, Repair) {
    match current {
        CurrentSurfaceTexture::Success(texture) => (Some(texture), Repair::None),
        CurrentSurfaceTexture::Suboptimal(texture) => (Some(texture), Repair::Configure),
        CurrentSurfaceTexture::Timeout | CurrentSurfaceTexture::Occluded => (None, Repair::None),
        CurrentSurfaceTexture::Outdated | CurrentSurfaceTexture::Validation => (None, Repair::Configure),
        CurrentSurfaceTexture::Lost => (None, Repair::Recreate),
    }
}

pub(crate) struct Screen {
    instance: wgpu::Instance,
    window: Window,
    /// `None` from its loss until the main thread has made another.
    surface: Option<wgpu::Surface<'static>>,
    pub config: wgpu::SurfaceConfiguration,
    repair: Repair,
    shown: Option<wgpu::SurfaceTexture>,
    /// Wishes for the window, which wait for the main thread.
    pub resolution: Option<[u32; 2]>,
    pub fullscreen: Option<bool>,
}

impl Screen {
    pub fn new(
        instance: wgpu::Instance,
        adapter: &wgpu::Adapter,
        window: Window,
        surface: wgpu::Surface<'static>,
    ) -> Result<Self> {
        let mut formats = surface.get_capabilities(adapter).formats.into_iter();
        let format =
            formats.find(|format| [TextureFormat::Bgra8UnormSrgb, TextureFormat::Rgba8UnormSrgb].contains(format));
        let (Some(format), Some(config)) = (format, surface.get_default_config(adapter, 1, 1)) else {
            return Err(Error::new("the window offers no sRGB format to draw in"));
        };
        let config = wgpu::SurfaceConfiguration { format, present_mode: wgpu::PresentMode::AutoVsync, ..config };
        Ok(Self {
            instance,
            window,
            surface: Some(surface),
            config,
            repair: Repair::Configure,
            shown: Default::default(),
            resolution: Default::default(),
            fullscreen: Default::default(),
        })
    }

    pub fn acquire(&mut self, device: &wgpu::Device, size: [u32; 2], vsync: bool) -> Option<wgpu::Texture> {
        let (surface, config) = (self.surface.as_ref()?, &mut self.config);
        let mode = if vsync { wgpu::PresentMode::AutoVsync } else { wgpu::PresentMode::AutoNoVsync };
        if self.repair != Repair::None || ([config.width, config.height], config.present_mode) != (size, mode) {
            ([config.width, config.height], config.present_mode) = (size, mode);
            surface.configure(device, config);
        }
        (self.shown, self.repair) = judge(surface.get_current_texture());
        self.shown.as_ref().map(|shown| shown.texture.clone())
    }

    /// On the main thread. Returns whether there was a picture to show.
    pub fn finish_frame(&mut self, queue: &wgpu::Queue) -> Result<bool> {
        let has_shown = self.shown.take().map(|shown| queue.present(shown)).is_some();
        if self.repair == Repair::Recreate {
            // A window has one surface at a time.
            (self.surface, self.repair) = (None, Repair::Configure);
            let surface = self.instance.create_surface(self.window.clone());
            self.surface = Some(surface.map_err(|error| Error::from(error).context("the window's surface was lost"))?);
        }
        if let Some(fills) = self.fullscreen.take() {
            self.window.fill_screen(fills);
        }
        if let Some(size) = self.resolution.take() {
            self.window.resize(size);
        }
        Ok(has_shown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outdated_surface_is_configured_again_and_a_lost_one_is_made_anew() {
        let statuses = [CurrentSurfaceTexture::Occluded, CurrentSurfaceTexture::Outdated, CurrentSurfaceTexture::Lost];
        assert_eq!(statuses.map(|status| judge(status).1), [Repair::None, Repair::Configure, Repair::Recreate]);
    }
}
