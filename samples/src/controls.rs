//! Keys and gamepad buttons that steer the engine, and a line that shows its status.

use purlin::prelude::*;
use purlin::{Key, MouseButton, WindowEvent};
use purlin_interfaces::glam::Vec3;
use purlin_interfaces::{Action, Click, Element, KeyInput, PadButton, PadInput, Ui, Viewpoint};

use crate::seeker::Seeker;

const SLOW_MOTION: f64 = 0.2;
const MAX_THREADS: usize = 1024;
/// How often the status line is brought up to date, and over how long its slowest frame is taken.
const REFRESH: Time = Time::from_millis(500);

#[derive(Default, Deserialize)]
#[serde(default)]
struct ControlSettings {
    /// The scene that Esc opens. With none, Esc quits.
    menu: Option<String>,
    /// The game has a menu of its own on Esc and Start.
    own_menu: bool,
    hint: String,
    /// The key for slow motion, if it is not S.
    slow_motion: Option<Key>,
    /// The clock at which it measures seeks.
    seek_at: Option<u16>,
}

/// The `controls` system. It is a frame system, so that it works while the clocks are paused.
#[derive(Default)]
pub struct Controls {
    settings: ControlSettings,
    /// Without a window, frames need not be in real time, so their length is not shown.
    has_window: bool,
    is_replay: bool,
    /// While the key for rewinding is held: whether the game was paused before.
    rewinding: Option<bool>,
    seeker: Seeker,
    last_frame: Time,
    shown_at: Time,
    slowest: Time,
    shown: (Time, String),
}

impl System for Controls {
    const NAME: &str = "controls";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<KeyInput>().posts::<Ui>().brings("ui").brings("input").after("input").after("camera");
        setup.receives::<PadInput>().receives::<Action>().reads::<Viewpoint>().sends::<Click>();
        let (has_window, is_replay) = (setup.platform().window().is_some(), setup.platform().is_replaying());
        Ok(Self { settings: setup.settings()?, has_window, is_replay, ..Self::default() })
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let frame = task.frame()?;
        let status = &frame.status;
        // The status follows only after this update, and a key may be pressed twice in one frame.
        let (mut paused, mut slow, mut free) = (status.paused, status.speed != 1.0, status.mode == Mode::FreeStep);
        let mut threads = status.threads;
        let slow_motion = self.settings.slow_motion.unwrap_or(Key::S);
        let buttons = task.events::<PadInput>().filter_map(|(_, input)| match input {
            PadInput::Button(_, PadButton::Start, true) if !self.settings.own_menu => {
                Some(self.settings.menu.as_ref().map_or(Key::P, |_| Key::Escape))
            }
            PadInput::Button(_, PadButton::Select, true) => Some(Key::R),
            PadInput::Button(_, PadButton::LeftBumper, true) => Some(slow_motion),
            _ => None,
        });
        for key in
            task.events::<KeyInput>().filter(|(_, input)| input.pressed).map(|(_, input)| input.key).chain(buttons)
        {
            match key {
                Key::P => paused = !paused,
                Key::N => paused = true,
                _ if key == slow_motion => slow = !slow,
                Key::M => free = !free,
                Key::Minus | Key::NumpadSubtract => threads = (threads - 1).max(1),
                Key::Equal | Key::NumpadAdd => threads = (threads + 1).min(MAX_THREADS),
                _ => {}
            }
            task.request(match key {
                Key::P if paused => Request::Pause,
                Key::P => Request::Resume,
                Key::N => Request::Step,
                _ if key == slow_motion => Request::Speed(if slow { SLOW_MOTION } else { 1.0 }),
                Key::M => Request::Mode(if free { Mode::FreeStep } else { Mode::LockStep }),
                Key::Minus | Key::NumpadSubtract | Key::Equal | Key::NumpadAdd => Request::Threads(threads),
                Key::R => Request::Restart,
                Key::Escape if !self.settings.own_menu => {
                    self.settings.menu.clone().map_or(Request::Exit, Request::Overlay)
                }
                _ => continue,
            });
        }

        self.rewind(task)?;
        let seek = self.settings.seek_at.and_then(|at| self.seeker.update(at.max(3).into(), status));
        seek.into_iter().for_each(|seek| task.request(seek));

        // A gamepad has no pointer, so its `click` is on the middle of the picture.
        if let Some(eye) = task.get::<Viewpoint>(ObjectId::SCENE).filter(|_| !status.paused) {
            for _ in task.events::<Action>().filter(|(_, action)| action.is("click")) {
                task.send(
                    ObjectId::SCENE,
                    Click { button: MouseButton::Left, origin: eye.position, direction: eye.orientation * Vec3::NEG_Z },
                );
            }
        }

        let gap = frame.real_time - std::mem::replace(&mut self.last_frame, frame.real_time);
        self.slowest = self.slowest.max(if frame.number_in_scene == 0 { frame.delta } else { gap });
        if frame.real_time - self.shown_at >= REFRESH {
            (self.shown_at, self.shown.0) = (frame.real_time, std::mem::take(&mut self.slowest));
        }
        let pace = if status.reversing {
            ", rewinding"
        } else if status.paused {
            ", paused"
        } else if status.speed == 1.0 {
            ""
        } else {
            ", slow motion"
        };
        let plural = if status.threads == 1 { "" } else { "s" };
        let slowest_ms = self.shown.0.secs() * 1e3;
        let slowest =
            self.has_window.then(|| format!(", {} thread{plural}, slowest frame {slowest_ms:.0} ms", status.threads));
        let line = format!("{}{pace}{}", status.mode, slowest.unwrap_or_default());
        if line != self.shown.1 {
            let rows = [&line, &self.settings.hint].into_iter().filter(|row| !row.is_empty()).map(Element::text);
            let strip = Element::column(rows).font_size(14.0).gap(0.0).padding(6.0).background([0.0, 0.0, 0.0, 0.7]);
            task.post(ObjectId::SCENE, Ui::hud([strip.at([0.0, 1.0], [0.0, 0.0])]));
            self.shown.1 = line;
        }
        Ok(())
    }

    fn stats(&self, stats: &mut Stats) {
        self.seeker.stats(stats);
    }
}

impl Controls {
    /// While Backspace is held the game runs backwards, and it goes on from where that is let go.
    fn rewind(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (frame, status) = task.frame().map(|frame| (frame, &frame.status))?;
        let is_pressed = task.events::<KeyInput>().any(|(_, input)| input.key == Key::Backspace && input.pressed);
        if is_pressed && status.history.is_some() {
            self.rewinding = Some(status.paused);
            task.request(Request::Reverse);
        }
        // Going back over a change of scene starts the systems anew, so only the window is sure to tell of the release.
        let is_released = frame.events.contains(&WindowEvent::Key(Key::Backspace, false));
        if is_released && let Some(was_paused) = self.rewinding.take().or(status.reversing.then_some(false)) {
            if !self.is_replay {
                task.request(Request::TakeOver);
            }
            task.request(if was_paused { Request::Pause } else { Request::Resume });
        }
        Ok(())
    }
}
