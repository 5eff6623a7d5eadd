//! The `[systems.graphics]` table.

use std::num::NonZeroU64;
use std::path::PathBuf;

use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;

use crate::monitor::Availability;
use crate::pipelines::Variant;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ToneMapping {
    None,
    Neutral,
    Filmic,
}

#[derive(Deserialize)]
#[serde(default)]
pub(crate) struct GraphicsSettings {
    /// The direction towards the sun.
    pub sun: Vec3,
    pub sunlight: Vec3,
    /// The colours overhead and at the horizon.
    pub sky: Vec3,
    pub haze: Vec3,
    /// A plain colour to draw in place of the sky, which still gives its light.
    pub backdrop: Option<Vec3>,
    /// How much of the sky's light reaches what the sun does not.
    pub ambient: f32,
    /// The distance at which all is lost in the haze.
    pub fog: Option<f32>,
    pub exposure: f32,
    pub tone_mapping: ToneMapping,
    /// The distance from the eye up to which things have shadows.
    pub shadow_range: f32,
    pub msaa: bool,
    /// The most lamps that cast shadows in one picture.
    pub lamp_shadows: usize,
    /// How much of what is brighter than white spills over its surroundings.
    pub bloom: f32,
    /// A WGSL file with a function `post`.
    pub post: Option<AssetPath>,
    pub resolution: Option<[u32; 2]>,
    pub fullscreen: bool,
    pub vsync: bool,
    pub screenshot: Option<PathBuf>,
    /// With no window nobody sees the frames, so only one in this many is drawn, and the last.
    pub offscreen_every: NonZeroU64,
    pub monitor: Availability,
}

impl Default for GraphicsSettings {
    fn default() -> Self {
        Self {
            sun: Vec3::new(0.5, 0.75, 0.45),
            sunlight: Vec3::new(3.1, 2.9, 2.5),
            sky: Vec3::new(0.22, 0.45, 0.9),
            haze: Vec3::new(0.72, 0.78, 0.84),
            backdrop: None,
            ambient: 0.6,
            fog: None,
            exposure: 1.0,
            tone_mapping: ToneMapping::Neutral,
            shadow_range: 100.0,
            msaa: false,
            lamp_shadows: 4,
            bloom: 0.0,
            post: None,
            resolution: None,
            fullscreen: false,
            vsync: true,
            monitor: Availability::default(),
            screenshot: None,
            offscreen_every: NonZeroU64::MIN.saturating_add(29),
        }
    }
}

impl GraphicsSettings {
    pub fn checked(self) -> Result<Self> {
        let amounts = self.sunlight.min(self.sky).min(self.haze).min_element().min(self.ambient).min(self.shadow_range);
        let rules = [
            (amounts >= 0.0, "`sunlight`, `sky`, `haze`, `ambient` and `shadow_range` cannot be below 0"),
            (self.exposure > 0.0 && self.fog.is_none_or(|fog| fog > 0.0), "`exposure` and `fog` must be above 0"),
            (self.bloom >= 0.0, "`bloom` cannot be below 0"),
            (self.lamp_shadows <= 8, "`lamp_shadows` must be from 0 to 8"),
            (
                self.resolution.iter().flatten().all(|side| (1..=16_384).contains(side)),
                "a side of `resolution` must be from 1 to 16384",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(self), |(_, rule)| Err(Error::new(rule)))
    }

    /// Effects are for the lowest scene that is drawn.
    pub fn variant(&self, is_lowest: bool) -> Variant {
        Variant { samples: self.samples(), has_effects: is_lowest && (self.bloom > 0.0 || self.post.is_some()) }
    }

    pub fn samples(&self) -> u32 {
        if self.msaa { 4 } else { 1 }
    }
}
