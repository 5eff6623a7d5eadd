//! What frame systems know of the frame.

use std::sync::Arc;

use super::Insight;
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
    /// Whether the news in this frame comes from a seek, or from clocks that have run before. The picture should follow
    /// it as any other, but what happens once, as a sound does, has happened.
    pub is_repeat: bool,
    /// The seed with which the system that reads the devices is to [press at random](crate::EngineBuilder::monkey).
    pub monkey: Option<u64>,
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
            is_repeat: false,
            monkey: None,
        }
    }
}
