//! Time in integer ticks: timelines, timers, and the frame-rate controller.

mod pacer;
mod rate;
mod ticks;
mod timeline;
mod timer;

pub use pacer::FrameCap;
pub(crate) use rate::FrameRate;
pub use ticks::Time;
pub use timeline::Timeline;
pub use timer::Timer;
