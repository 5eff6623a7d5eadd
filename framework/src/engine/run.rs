//! The engine's own loop, in a window or without one.

use std::time::{Duration, Instant};

use super::{Engine, EngineBuilder, Report};
use crate::error::{Error, Result};
use crate::time::FrameCap;

const RATES: std::ops::RangeInclusive<f64> = 0.1..=100_000.0;

/// Runs frames in real time.
struct Paced {
    engine: Engine,
    cap: FrameCap,
    last: Option<Instant>,
}

impl Paced {
    /// A frame this short has nothing for other threads, so they are left asleep.
    const IDLE: Duration = Duration::from_micros(300);

    fn new(engine: Engine, fps: f64, steady: bool) -> Self {
        Self { engine, cap: FrameCap::new(Duration::from_secs_f64(1.0 / fps)).steady(steady), last: None }
    }

    fn wait(&mut self) {
        let (engine, _zone) = (&self.engine, crate::profile::zone("wait for the next frame"));
        self.cap.wait((engine.busy > Self::IDLE).then_some(&engine.pools.frame));
    }

    fn frame(&mut self) -> Result<()> {
        let (now, period) = (Instant::now(), self.cap.period());
        self.engine.rate.set_target(Some(period.into()));
        self.engine.frame(self.last.map_or(period, |last| now - last))?;
        self.last = (!self.engine.has_loaded).then_some(now);
        self.cap.note_busy(self.engine.busy);
        Ok(())
    }
}

impl EngineBuilder {
    /// Runs the engine's own loop until someone asks to exit, the window is closed, or the clock
    /// limit or the end of a replay is reached. With a window, call it on the main thread, and once.
    ///
    /// # Errors
    /// As for [`build`](Self::build), [`Engine::step`] and [`Engine::finish`].
    pub fn run(mut self) -> Result<Report> {
        if let Some(fps) = self.pace.fps.filter(|fps| !RATES.contains(fps)) {
            return Err(Error::new(format!("a frame rate of {fps} is outside {RATES:?}")));
        }
        if !self.pace.headless {
            match (window::connect(), self.without_display.take()) {
                (Ok(display), _) => return window::run(display, self),
                (Err(error), None) => return Err(error.context("no display").help("run headless")),
                (Err(error), Some(adjust)) => {
                    tracing::warn!("no display ({error}), so this run is offscreen");
                    self = adjust(self);
                }
            }
        }
        let pace = self.pace.clone();
        let mut engine = self.build()?;
        let Some(fps) = pace.fps else {
            while engine.is_running() {
                engine.step()?;
            }
            return engine.finish();
        };
        let mut paced = Paced::new(engine, fps, pace.steady);
        while paced.engine.is_running() {
            paced.wait();
            paced.frame()?;
        }
        paced.engine.finish()
    }
}

#[cfg(feature = "window")]
mod window {
    use super::*;
    use crate::platform::winit::{Display, WindowHandler};
    use crate::platform::{Window, WindowEvent};

    pub fn connect() -> Result<Display> {
        Display::connect()
    }

    pub fn run(display: Display, builder: EngineBuilder) -> Result<Report> {
        let pace = builder.pace.clone();
        let mut handler =
            Windowed { builder: Some(builder), paced: None, follows_screen: pace.fps.is_none(), report: None };
        display.run(&pace.title, pace.size, &mut handler)?;
        match (handler.report, handler.paced) {
            (Some(report), _) => Ok(report),
            (None, Some(paced)) => paced.engine.finish(),
            (None, None) => Err(Error::new("the window never opened")),
        }
    }

    struct Windowed {
        builder: Option<EngineBuilder>,
        paced: Option<Paced>,
        follows_screen: bool,
        report: Option<Report>,
    }

    impl WindowHandler for Windowed {
        fn open(&mut self, window: Window) -> Result<()> {
            let Some(builder) = self.builder.take() else { return Ok(()) };
            let fps = builder.pace.fps.or(window.refresh_hz()).unwrap_or(60.0);
            let steady = builder.pace.steady;
            self.paced = Some(Paced::new(builder.start(Some(window))?, fps, steady));
            Ok(())
        }

        fn event(&mut self, event: WindowEvent) {
            if let Some(paced) = &mut self.paced {
                paced.engine.inject(event);
            }
        }

        fn close(&mut self) {
            if let Some(paced) = &mut self.paced {
                paced.engine.exiting = true;
            }
        }

        fn next_frame_due(&self) -> Option<Instant> {
            self.paced.as_ref().map(|paced| paced.cap.due())
        }

        fn wait(&mut self) {
            if let Some(paced) = &mut self.paced {
                paced.wait();
            }
        }

        fn frame(&mut self) -> Result<bool> {
            let Some(mut paced) = self.paced.take() else { return Ok(false) };
            if paced.engine.is_running() {
                let window = paced.engine.loader.platform.window().filter(|_| self.follows_screen);
                if let Some(hz) = window.and_then(Window::refresh_hz) {
                    paced.cap.set_period(Duration::from_secs_f64(1.0 / hz));
                }
                paced.frame()?;
                self.paced = Some(paced);
            } else {
                self.report = Some(paced.engine.finish()?);
            }
            Ok(self.paced.is_some())
        }
    }
}

#[cfg(not(feature = "window"))]
mod window {
    use super::*;

    pub enum Display {}

    pub fn connect() -> Result<Display> {
        Err(Error::new("this build of `purlin` lacks the `window` feature"))
    }

    pub fn run(display: Display, _: EngineBuilder) -> Result<Report> {
        match display {}
    }
}
