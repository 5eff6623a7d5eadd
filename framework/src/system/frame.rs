//! What frame systems know of the frame.

use std::sync::Arc;

use crate::environment::Status;
use crate::platform::WindowEvent;
use crate::time::Time;

/// The frame that is under way. Only frame systems see it, since none of it is deterministic.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frame {
    /// Frames before this one since the engine started.
    pub number: u64,
    /// Frames before this one since the scene started.
    pub number_in_scene: u64,
    /// Real time since the engine started.
    pub real_time: Time,
    /// Real time since the last frame, smoothed. The deltas add up to real time, less any stalls.
    pub delta: Time,
    /// How far the picture is from the second-last clock (0) to the last (1).
    pub blend: f32,
    /// What the last frame left unused of the frame cap's period. Zero with no cap.
    pub spare: Time,
    /// Whether this is the extra frame that ends a run and shows its last clock.
    pub is_last: bool,
    /// How many scenes are drawn under this one. They have been drawn already.
    pub layer: usize,
    /// Whether this scene is suspended under another.
    pub is_suspended: bool,
    /// The size of the window in pixels, or of the picture in a headless run.
    pub size: [u32; 2],
    /// The display's scale factor: the pixels that make one logical pixel. It is 2 on a dense display.
    pub scale: f32,
    /// What has happened to the window since the last frame, in order.
    pub events: Vec<WindowEvent>,
    /// The engine's status.
    pub status: Status,
    /// The engine's account of the last frame, after [`Request::Examine`](crate::Request::Examine).
    pub insight: Option<Arc<Insight>>,
}

/// What the engine did in one frame, for a system that shows it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Insight {
    /// How long the frame was busy.
    pub busy: Time,
    /// The [zones](crate::profile) that ended in it, by thread and then by start.
    pub zones: Vec<Stretch>,
    /// Its plots, in the order of their names.
    pub figures: Vec<(String, f64)>,
    /// How many objects the scene has.
    pub object_count: usize,
    /// The objects that were asked for: each one's name, and its systems and values as text.
    pub objects: Vec<(String, Vec<(&'static str, String)>)>,
}

/// A zone in an [`Insight`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stretch {
    /// The name of its thread.
    pub thread: String,
    /// Its own name.
    pub name: String,
    /// From the start of the frame. One that began in an earlier frame starts below zero.
    pub time: std::ops::Range<Time>,
}

impl Frame {
    pub(crate) fn first(size: [u32; 2], status: Status) -> Self {
        Self {
            number: 0,
            number_in_scene: 0,
            real_time: Time::ZERO,
            delta: Time::ZERO,
            blend: 1.0,
            spare: Time::ZERO,
            is_last: false,
            layer: 0,
            is_suspended: false,
            size,
            scale: 1.0,
            events: Vec::new(),
            status,
            insight: None,
        }
    }
}
