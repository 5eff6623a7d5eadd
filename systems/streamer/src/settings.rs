//! The streamer's tables in a scene file.

use std::path::PathBuf;

use purlin::Location;
use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct StreamerSettings {
    /// The folder of a baked world.
    pub world: Option<Location>,
    /// One name, or several with `+` between them.
    pub predictor: String,
    /// For `range` and `search`: how far from the eye full detail is loaded.
    pub radius: Option<f32>,
    /// The seconds that `range` and `pvs` look ahead.
    pub horizon: Option<f32>,
    /// The object around which streamed objects exist. With none, that is the eye.
    pub focus: Option<ObjectId>,
    pub object_range: f32,
    /// Whether a frame waits for what it needs, as a run that is not in real time should.
    pub wait: bool,
    pub watch: bool,
    /// Whether the pack is mapped into memory, and not read.
    pub map: bool,
    pub save: Option<Location>,
    /// Whether the run begins from the baked world, and not from what is in `save`.
    pub new_game: bool,
    pub cache_dir: Option<Location>,
    pub ram_mb: Option<f64>,
    pub gpu_mb: Option<f64>,
    pub disk_mb: Option<f64>,
    /// What is uploaded in one frame, at the most.
    pub upload_mb: Option<f64>,
    pub source_mb_per_s: Option<f64>,
    pub source_latency_ms: f64,
}

impl Default for StreamerSettings {
    fn default() -> Self {
        let (world, radius, focus, save, cache_dir, ram_mb, gpu_mb, disk_mb, upload_mb, source_mb_per_s) =
            Default::default();
        Self {
            world,
            predictor: "pvs".into(),
            radius,
            horizon: None,
            focus,
            object_range: 80.0,
            wait: false,
            watch: true,
            map: false,
            save,
            new_game: false,
            cache_dir,
            ram_mb,
            gpu_mb,
            disk_mb,
            upload_mb,
            source_mb_per_s,
            source_latency_ms: 0.0,
        }
    }
}

/// A megabyte is a million bytes.
pub(crate) fn bytes(megabytes: f64) -> u64 {
    (megabytes * 1e6) as u64
}

impl StreamerSettings {
    pub fn check(&self) -> Result<()> {
        let positive = |amount: Option<f64>| amount.is_none_or(|amount| amount > 0.0);
        let rules = [
            (
                [self.ram_mb, self.gpu_mb, self.upload_mb].into_iter().all(positive),
                "`ram_mb`, `gpu_mb` and `upload_mb` must be above 0",
            ),
            (self.disk_mb.is_none_or(|disk| disk >= 0.0), "`disk_mb` cannot be below 0"),
            (self.source_mb_per_s.is_none_or(|rate| rate >= 0.001), "`source_mb_per_s` must be at least 0.001"),
            ((0.0..=60_000.0).contains(&self.source_latency_ms), "`source_latency_ms` must be from 0 to 60000"),
            (
                self.horizon.is_none_or(|horizon| (0.0..=60.0).contains(&horizon)),
                "`horizon` must be from 0 to 60 seconds",
            ),
            (
                self.radius.into_iter().chain([self.object_range]).all(|range| (0.0..=1e5).contains(&range)),
                "`radius` and `object_range` must be from 0 to 100000 metres",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(Error::new(rule)))
    }

    pub fn cache_dir(&self) -> PathBuf {
        let usual = || dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("purlin");
        self.cache_dir.as_ref().map_or_else(usual, |folder| folder.as_path().into())
    }

    /// Apart from the cache, which anyone may delete.
    pub fn save(&self, world: &str) -> PathBuf {
        let plain: String =
            world.chars().map(|letter| if letter.is_alphanumeric() { letter } else { '-' }).take(100).collect();
        let usual =
            || dirs::data_local_dir().unwrap_or_else(std::env::temp_dir).join(format!("purlin/{plain}.changes"));
        self.save.as_ref().map_or_else(usual, |file| file.as_path().into())
    }
}

/// An object's `streamer` table. All but `hotspots` and `persist` is for the bake.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Streamed {
    /// With none, it is in the zone of its square of the ground.
    pub(crate) zone: Option<String>,
    /// Zones that can be reached from its own, other than by walking.
    pub(crate) connects: Vec<String>,
    /// Whether it never moves, and what is behind it need not be loaded.
    pub(crate) occluder: bool,
    /// Has all in its box be one room, with a zone of this name.
    pub(crate) room: Option<String>,
    /// Has its box part the rooms on its sides.
    pub(crate) portal: bool,
    /// As `portal`, and it hides what is behind it while it is where it was baked.
    pub(crate) door: bool,
    /// Whether its look may be baked into its zone's. By default it is, if nothing can move it.
    pub(crate) scenery: Option<bool>,
    pub(crate) hotspots: Vec<Hotspot>,
    /// Whether an object that is made at run time comes and goes with the world's own.
    pub(crate) persist: bool,
}

/// Whoever comes within `radius` of the object will soon be at `to`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hotspot {
    pub radius: f32,
    /// From the object.
    pub to: Vec3,
    /// If given, only for those who move within 45° of this way.
    pub heading: Option<Vec3>,
}
