//! The window's event loop, on winit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use raw_window_handle::{DisplayHandle, HandleError, HasDisplayHandle, HasWindowHandle, WindowHandle};
use winit::application::ApplicationHandler;
use winit::dpi::{LogicalSize, PhysicalSize, Size};
use winit::event::{self, MouseScrollDelta};
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop};
use winit::keyboard::PhysicalKey;
use winit::window::CursorGrabMode::{Confined, Locked};
use winit::window::{CursorGrabMode, Fullscreen, WindowId};

use super::desktop::{Alarm, Grab};
use super::window::Native;
use super::{Key, MouseButton, Window, WindowEvent};
use crate::error::{Error, Result};
use crate::sync::Mutex;

/// The event loop's timers are coarse, so it hands over to the frame cap this long before a frame.
const HANDOVER: Duration = Duration::from_millis(2);
/// No event tells that a window is on another screen, or that its screen has another rate.
const BETWEEN_LOOKS_AT_THE_SCREEN: Duration = Duration::from_millis(250);

/// What runs inside the window.
pub(crate) trait WindowHandler {
    fn open(&mut self, window: Window) -> Result<()>;
    fn event(&mut self, event: WindowEvent);
    fn close(&mut self);
    fn next_frame_due(&self) -> Option<Instant>;
    /// Waits out the last moments before the next frame.
    fn wait(&mut self);
    /// Returns `false` when the run is over. The handler has then let go of the window.
    fn frame(&mut self) -> Result<bool>;
}

pub(crate) struct Display(EventLoop<()>);

impl Display {
    pub fn connect() -> Result<Self> {
        EventLoop::new().map(Self).map_err(|error| {
            // winit's message starts with the place in its own source.
            let message = error.to_string();
            Error::new(message.rsplit_once(": ").map_or(&*message, |(_, cause)| cause).trim_end_matches('.'))
        })
    }

    pub fn run(self, title: &str, size: Option<[u32; 2]>, handler: &mut dyn WindowHandler) -> Result<()> {
        let usual = LogicalSize::<u32>::from(super::DEFAULT_SIZE).into();
        let size = size.map_or(usual, |size| PhysicalSize::<u32>::from(size).into());
        let proxy = self.0.create_proxy();
        let alarm = cfg!(windows).then(|| Alarm::start(move || _ = proxy.send_event(()))).transpose()?;
        let mut app =
            App { title, size, handler, window: None, waited: false, alarm, looked: Instant::now(), result: Ok(()) };
        self.0.run_app(&mut app)?;
        app.result
    }
}

struct App<'a> {
    title: &'a str,
    size: Size,
    handler: &'a mut dyn WindowHandler,
    window: Option<Arc<Opened>>,
    waited: bool,
    alarm: Option<Alarm>,
    looked: Instant,
    result: Result<()>,
}

impl App<'_> {
    fn open(&mut self, events: &ActiveEventLoop) -> Result<()> {
        let attributes = winit::window::Window::default_attributes().with_title(self.title).with_inner_size(self.size);
        let window =
            events.create_window(attributes).map_err(|error| Error::from(error).context("cannot open a window"))?;
        let (size, scale) = (window.inner_size(), window.scale_factor());
        let opened = Opened { window, resized: Mutex::default(), refresh_hz: Mutex::default(), grab: Mutex::default() };
        opened.look_at_the_screen();
        self.handler.open(Window { native: self.window.insert(Arc::new(opened)).clone() })?;
        self.handler.event(WindowEvent::Resized(size.into()));
        self.handler.event(WindowEvent::Scale(scale as f32));
        Ok(())
    }

    fn frame(&mut self, events: &ActiveEventLoop) {
        self.waited = false;
        if let Some(window) = &self.window {
            if self.looked.elapsed() >= BETWEEN_LOOKS_AT_THE_SCREEN {
                self.looked = Instant::now();
                window.look_at_the_screen();
            }
            window.keep_grab();
            let resized = window.resized.lock().take();
            resized.into_iter().for_each(|size| self.handler.event(WindowEvent::Resized(size)));
        }
        match self.handler.frame() {
            Ok(true) => {
                self.alarm.iter_mut().zip(self.handler.next_frame_due()).for_each(|(alarm, due)| alarm.set(due))
            }
            ended => self.end(events, ended.map(drop)),
        }
    }

    fn end(&mut self, events: &ActiveEventLoop, result: Result<()>) {
        self.result = result;
        events.exit();
    }
}

impl ApplicationHandler for App<'_> {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        if self.window.is_none()
            && let Err(error) = self.open(events)
        {
            self.end(events, Err(error));
        }
    }

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, event: event::WindowEvent) {
        match event {
            event::WindowEvent::CloseRequested | event::WindowEvent::Destroyed => self.handler.close(),
            event => {
                if let (event::WindowEvent::Focused(has_focus), Some(window)) = (&event, &self.window) {
                    window.grab.lock().focus(*has_focus);
                }
                let typed = typed(&event).chars().filter(|letter| !letter.is_control()).map(WindowEvent::Text);
                translate(&event).into_iter().chain(typed).for_each(|event| self.handler.event(event));
            }
        }
    }

    fn user_event(&mut self, events: &ActiveEventLoop, (): ()) {
        if !events.exiting() && self.alarm.as_ref().is_some_and(Alarm::is_due) {
            if !self.waited {
                self.handler.wait();
            }
            self.frame(events);
        }
    }

    /// On macOS, Quit ends the process right after this, and the loop never returns.
    fn exiting(&mut self, _: &ActiveEventLoop) {
        if self.result.is_ok() {
            self.handler.close();
            self.result = self.handler.frame().map(drop);
        }
    }

    fn device_event(&mut self, _: &ActiveEventLoop, _: event::DeviceId, event: event::DeviceEvent) {
        if let event::DeviceEvent::MouseMotion { delta: (x, y) } = event {
            self.handler.event(WindowEvent::Motion([x as f32, y as f32]));
        }
    }

    /// After the wait, the loop goes round once more before the frame, so that the frame sees the
    /// input that came in meanwhile.
    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        if self.window.is_none() || events.exiting() {
            return;
        }
        events.set_control_flow(ControlFlow::Poll);
        if self.waited {
            self.frame(events);
        } else if let Some(due) = self.handler.next_frame_due().filter(|&due| due > Instant::now() + HANDOVER) {
            events.set_control_flow(ControlFlow::WaitUntil(due - HANDOVER));
        } else {
            self.handler.wait();
            self.waited = true;
        }
    }
}

struct Opened {
    window: winit::window::Window,
    /// A size that was granted at once, as Wayland does, in which case no event may follow.
    resized: Mutex<Option<[u32; 2]>>,
    refresh_hz: Mutex<Option<f64>>,
    grab: Mutex<Grab>,
}

impl Opened {
    /// While the window is on no screen, the last one's rate holds.
    fn look_at_the_screen(&self) {
        let millihertz = self.window.current_monitor().and_then(|monitor| monitor.refresh_rate_millihertz());
        if let Some(hz) = millihertz.map(|rate| f64::from(rate) / 1000.0).filter(|hz| (20.0..1000.0).contains(hz)) {
            *self.refresh_hz.lock() = Some(hz);
        }
    }

    /// macOS can only lock a pointer, and X11 only confine it. Windows would lock it wherever it is, also outside the window.
    fn keep_grab(&self) {
        let modes = if cfg!(windows) { &[Confined][..] } else { &[Locked, Confined] };
        self.grab.lock().keep(|| modes.iter().any(|&mode| self.window.set_cursor_grab(mode).is_ok()));
    }
}

impl HasWindowHandle for Opened {
    fn window_handle(&self) -> Result<WindowHandle<'_>, HandleError> {
        self.window.window_handle()
    }
}

impl HasDisplayHandle for Opened {
    fn display_handle(&self) -> Result<DisplayHandle<'_>, HandleError> {
        self.window.display_handle()
    }
}

impl Native for Opened {
    fn refresh_hz(&self) -> Option<f64> {
        *self.refresh_hz.lock()
    }

    fn resize(&self, size: [u32; 2]) {
        *self.resized.lock() = self.window.request_inner_size(PhysicalSize::<u32>::from(size)).map(Into::into);
    }

    fn fill_screen(&self, fills: bool) {
        self.window.set_fullscreen(fills.then_some(Fullscreen::Borderless(None)));
    }

    fn capture_pointer(&self, captures: bool) {
        self.grab.lock().want(captures);
        if captures {
            self.keep_grab();
        } else {
            let _ = self.window.set_cursor_grab(CursorGrabMode::None);
        }
        self.window.set_cursor_visible(!captures);
    }

    fn allow_input_method(&self, allows: bool) {
        self.window.set_ime_allowed(allows);
    }
}

fn typed(event: &event::WindowEvent) -> &str {
    match event {
        event::WindowEvent::KeyboardInput { event, is_synthetic: false, .. } if event.state.is_pressed() => {
            event.text.as_deref().unwrap_or_default()
        }
        event::WindowEvent::Ime(event::Ime::Commit(text)) => text,
        _ => "",
    }
}

fn translate(event: &event::WindowEvent) -> Option<WindowEvent> {
    /// Touchpads scroll by pixels.
    const PIXELS_A_NOTCH: f32 = 40.0;
    Some(match *event {
        event::WindowEvent::KeyboardInput { ref event, is_synthetic: false, .. } => {
            let PhysicalKey::Code(code) = event.physical_key else { return None };
            let key = Key::from_code(code)?;
            if event.repeat { WindowEvent::Repeat(key) } else { WindowEvent::Key(key, event.state.is_pressed()) }
        }
        event::WindowEvent::MouseInput { state, button, .. } => {
            let button = match button {
                event::MouseButton::Left => MouseButton::Left,
                event::MouseButton::Right => MouseButton::Right,
                event::MouseButton::Middle => MouseButton::Middle,
                event::MouseButton::Back => MouseButton::Back,
                event::MouseButton::Forward => MouseButton::Forward,
                event::MouseButton::Other(_) => return None,
            };
            WindowEvent::Button(button, state.is_pressed())
        }
        event::WindowEvent::CursorMoved { position, .. } => WindowEvent::Pointer(position.into()),
        event::WindowEvent::MouseWheel { delta: MouseScrollDelta::LineDelta(_, notches), .. } => {
            WindowEvent::Wheel(notches)
        }
        event::WindowEvent::MouseWheel { delta: MouseScrollDelta::PixelDelta(pixels), .. } => {
            WindowEvent::Wheel(pixels.y as f32 / PIXELS_A_NOTCH)
        }
        event::WindowEvent::Focused(focused) => WindowEvent::Focus(focused),
        event::WindowEvent::Resized(size) => WindowEvent::Resized(size.into()),
        event::WindowEvent::ScaleFactorChanged { scale_factor, .. } => WindowEvent::Scale(scale_factor as f32),
        _ => return None,
    })
}
