//! What keeps a window going on real desktops, apart from winit so that it can be tested.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::tasks::{Priority, spawn_thread};

/// The hold on the pointer. A system refuses it while another program has it, as a window manager does during a switch
/// of windows, and takes it away with the focus.
#[derive(Default)]
pub(super) struct Grab {
    is_wanted: bool,
    is_held: bool,
    is_unfocused: bool,
}

impl Grab {
    pub fn want(&mut self, is_wanted: bool) {
        self.is_wanted = is_wanted;
        self.is_held &= is_wanted;
    }

    pub fn focus(&mut self, has_focus: bool) {
        (self.is_unfocused, self.is_held) = (!has_focus, false);
    }

    pub fn keep(&mut self, take: impl FnOnce() -> bool) {
        if self.is_wanted && !self.is_held && !self.is_unfocused {
            self.is_held = take();
        }
    }
}

/// Rings when a frame is overdue.
///
/// While a window is dragged or resized, or its menu is open, Windows runs an event loop of its own in place of the
/// program's. That passes messages on, so a message from another thread still gets a frame run.
pub(super) struct Alarm {
    times: Option<mpsc::Sender<Instant>>,
    thread: Option<JoinHandle<()>>,
    set_for: Instant,
}

impl Alarm {
    /// Windows hands out messages before input, so this much is left between frames for the drag itself.
    const GRACE: Duration = Duration::from_millis(2);

    pub fn start(mut ring: impl FnMut() + Send + 'static) -> Result<Self> {
        let (times, received) = mpsc::channel::<Instant>();
        let watch = move || {
            let mut next = received.recv().ok();
            while let Some(time) = next {
                next = match received.recv_timeout(time.saturating_duration_since(Instant::now())) {
                    Err(RecvTimeoutError::Timeout) => (ring(), received.recv().ok()).1,
                    other => other.ok(),
                };
            }
        };
        let thread = Some(spawn_thread("frame alarm".into(), Priority::Normal, watch)?);
        Ok(Self { times: Some(times), thread, set_for: Instant::now() })
    }

    /// It rings once, unless it is set again before that.
    pub fn set(&mut self, due: Instant) {
        self.set_for = due.max(Instant::now()) + Self::GRACE;
        self.times.iter().for_each(|times| _ = times.send(self.set_for));
    }

    /// A ring may arrive after the frame that it was for.
    pub fn is_due(&self) -> bool {
        Instant::now() >= self.set_for
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.times = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_grab_is_tried_until_it_holds_and_again_when_the_focus_returns() {
        fn tries(grab: &mut Grab, refusals: usize) -> usize {
            let mut tries = 0;
            (0..100).for_each(|_| grab.keep(|| (tries += 1, tries > refusals).1));
            tries
        }
        for refusals in [0, 1, 7] {
            let mut grab = Grab::default();
            assert_eq!(tries(&mut grab, 0), 0);
            grab.want(true);
            assert_eq!(tries(&mut grab, refusals), refusals + 1);
            grab.focus(false);
            assert_eq!(tries(&mut grab, 0), 0);
            grab.focus(true);
            assert_eq!(tries(&mut grab, refusals), refusals + 1);
            grab.want(false);
            assert_eq!(tries(&mut grab, 0), 0);
        }
    }

    #[test]
    fn an_alarm_rings_once_for_the_last_time_that_it_was_set_to() {
        let (rings, heard) = mpsc::channel();
        let (mut alarm, far) = (Alarm::start(move || rings.send(()).unwrap()).unwrap(), Duration::from_secs(3600));
        for _ in 0..3 {
            alarm.set(Instant::now() + far);
            assert!(!alarm.is_due());
            alarm.set(Instant::now());
            heard.recv().unwrap();
            assert!(alarm.is_due());
        }
        alarm.set(Instant::now() + far);
        drop(alarm);
        assert_eq!(heard.iter().count(), 0);
    }
}
