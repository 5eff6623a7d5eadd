//! One frame.

use std::time::Instant;

use super::Engine;
use crate::error::{Error, Result};
use crate::platform::WindowEvent;
use crate::profile;
use crate::request::Request;
use crate::simulation::Simulation;
use crate::time::Time;

impl Engine {
    /// Runs a frame of exactly one clock, or of none while paused or once the run is over.
    ///
    /// # Errors
    /// If an essential system fails, or a replay diverges.
    pub fn step(&mut self) -> Result<()> {
        self.guard(|engine| engine.run_frame(None))
    }

    /// Runs a frame as if `elapsed` of real time had passed since the last: as many clocks as are
    /// due, up to a cap on catching up.
    ///
    /// # Errors
    /// As for [`step`](Self::step).
    pub fn frame(&mut self, elapsed: impl Into<Time>) -> Result<()> {
        let elapsed = elapsed.into();
        self.guard(|engine| engine.run_frame(Some(elapsed)))
    }

    /// Passes an event to the next frame, as if it came from the window.
    pub fn inject(&mut self, event: WindowEvent) {
        match event {
            WindowEvent::Resized(size) => self.frame.size = size,
            WindowEvent::Scale(scale) if scale > 0.0 && scale.is_finite() => self.frame.scale = scale,
            _ => {}
        }
        self.frame.events.push(event);
    }

    pub(super) fn guard(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.failed {
            return Err(Error::new("the engine has stopped after an error"));
        }
        work(self).inspect_err(|_| self.failed = true)
    }

    fn run_frame(&mut self, elapsed: Option<Time>) -> Result<()> {
        let start = Instant::now();
        let zone = self.begin_profile();
        self.pools.frame.set_in_frame(true);
        self.has_loaded = false;
        self.frame.is_repeat = std::mem::take(&mut self.repeats_next);
        self.keep_time(elapsed);
        self.tell_listeners(0)?;
        self.watch_files();
        if self.session.is_some() {
            self.begin_session_frame()?;
            self.run_menu()?;
        }

        self.run_before_clocks()?;
        self.carry_out_requests()?;
        let (clocks, is_reversing) = (self.clocks_due(elapsed.is_some()), self.frame.status.reversing);
        let has_stalled = match self.session {
            Some(_) => self.simulate_session(clocks)?,
            None => self.simulate(if is_reversing { 0 } else { clocks }).map(|()| false)?,
        };
        let is_moving = is_reversing || !self.frame.status.paused && !has_stalled;
        let blend = if elapsed.is_some() && is_moving { self.rate.blend() } else { 1.0 };
        self.frame.blend =
            if is_reversing { self.reverse(clocks, blend).or_else(|error| self.stop_reversing(error))? } else { blend };
        self.finish_drawing()?;
        self.carry_out_requests()?;
        self.stack.iter_mut().for_each(|stage| stage.scene.drop_unused_trail());
        self.clockwork().keep_to_budget()?;
        self.note_history();
        self.note_session();

        self.tell_listeners(1)?;
        self.frame.number += 1;
        self.top_mut().frames += 1;
        self.busy = start.elapsed();
        self.count_frame();
        self.pools.frame.set_in_frame(false);
        drop(zone);
        self.profile_frame(start)
    }

    /// Runs the frame systems once more, so that what they show is the last clock.
    pub(super) fn last_frame(&mut self) -> Result<()> {
        (self.frame.is_last, self.frame.blend, self.frame.delta) = (true, 1.0, Time::ZERO);
        self.take_final_stock()?;
        self.run_before_clocks()?;
        self.draw_and_simulate(0)?;
        self.finish_drawing()
    }

    fn keep_time(&mut self, elapsed: Option<Time>) {
        let frame = &mut self.frame;
        let Simulation { clock, hz, .. } = self.stack[self.stack.len() - 1].scene.simulation;
        let one_clock = || Time::of_clock(clock + 1, hz) - Time::of_clock(clock, hz);
        frame.delta = elapsed.map_or_else(one_clock, |elapsed| self.rate.smooth(elapsed));
        frame.real_time += elapsed.unwrap_or(frame.delta);
        frame.spare = self.rate.target().map_or(Time::ZERO, |period| (period - self.busy.into()).max(Time::ZERO));
    }

    fn clocks_due(&mut self, paced: bool) -> u64 {
        let (in_session, status) = (self.session_clocks_due(paced), &self.frame.status);
        let due = match () {
            () if let Some(due) = in_session => due,
            () if status.paused && !status.reversing => std::mem::take(&mut self.single_steps),
            () if paced => {
                self.rate.clocks_due(self.frame.delta, f64::from(self.top().scene.simulation.hz) * status.speed)
            }
            () => 1,
        };
        if self.exiting {
            0
        } else if self.frame.status.reversing {
            due
        } else {
            due.min(self.clocks_left())
        }
    }

    fn run_before_clocks(&mut self) -> Result<()> {
        let top = self.stack.len() - 1;
        self.frame_for(top);
        let stage = &mut self.stack[top];
        // Keys that went up while it was suspended went up in another scene.
        if std::mem::take(&mut stage.was_suspended) {
            self.frame.events.insert(0, WindowEvent::Focus(false));
        }
        stage.scene.presentation.run_before_clocks(&stage.scene.simulation, &self.frame, &self.pools)
    }

    /// A past that cannot be entered is no reason to end the game.
    fn stop_reversing(&mut self, error: Error) -> Result<f32> {
        if self.failed {
            return Err(error);
        }
        self.frame.status.reversing = false;
        self.loader.platform.warnings.answer(error.to_string());
        Ok(1.0)
    }

    fn simulate(&mut self, clocks: u64) -> Result<()> {
        if clocks > 0 {
            self.make_whole()?;
        }
        let (first, is_past) = (self.journal.clocks, self.journal.is_away());
        self.draw_and_simulate(clocks).or_else(|error| self.hold(error))?;
        self.repeats_next |= is_past && self.journal.clocks > first;
        self.history_options.verifies.filter(|_| !is_past).map_or(Ok(()), |reach| self.verify_rewinds(first, reach))
    }

    /// Draws the scenes from the bottom up. The top one's clocks run alongside its drawing.
    pub(super) fn draw_and_simulate(&mut self, clocks: u64) -> Result<()> {
        let top = self.stack.len() - 1;
        for at in self.lowest_drawn()..=top {
            self.frame_for(at);
            let (mut clockwork, detached, frame, pools) = self.split();
            let clocks = if at == top && !clockwork.is_interrupted() { clocks } else { 0 };
            if clocks > 0 {
                clockwork.prepare()?;
            }
            let scene = clockwork.scene(at);
            scene.presentation.detach(detached, &scene.simulation, frame, &pools.frame);
            let simulated: Result<()> = detached.run(frame, &pools.frame, || {
                for clock in 0..clocks {
                    if clock > 0 && clockwork.is_interrupted() {
                        break;
                    }
                    clockwork.keep_history(clock > 0)?;
                    clockwork.run_clock()?;
                }
                Ok(())
            });
            let scene = clockwork.scene(at);
            let drawn = scene.presentation.reattach(detached, &scene.simulation, &pools.frame);
            simulated.and(drawn)?;
        }
        Ok(())
    }

    fn finish_drawing(&mut self) -> Result<()> {
        let _zone = profile::zone("modules");
        self.frame.events.clear();
        self.store_options(false);
        self.pools.frame.run_main_tasks();
        self.loader.platform.end_frame()
    }

    fn lowest_drawn(&self) -> usize {
        self.stack.len() - 1 - self.stack.iter().rev().take_while(|stage| stage.shows_below).count()
    }

    /// Fills in what the frame says about one scene.
    fn frame_for(&mut self, at: usize) {
        self.frame.layer = at - self.lowest_drawn();
        self.frame.is_suspended = at + 1 < self.stack.len();
        self.frame.number_in_scene = self.stack[at].frames;
    }

    fn tell_listeners(&mut self, which: usize) -> Result<()> {
        let mut listeners = std::mem::take(&mut self.listeners[which]);
        let told = listeners.iter_mut().try_for_each(|listener| listener(self));
        self.listeners[which] = listeners;
        told
    }
}

impl Request {
    /// Whether it must be carried out before another clock runs.
    pub(super) fn interrupts(&self) -> bool {
        !matches!(
            self,
            Self::Resume
                | Self::Speed(_)
                | Self::Mode(_)
                | Self::Threads(_)
                | Self::Examine(_)
                | Self::Search(_)
                | Self::Preload(_)
                | Self::NextWhenLoaded(_)
        )
    }
}
