//! Scenes that frame systems open over a shared game. They are this machine's alone: the game goes on under them, and
//! no journal, save or keyframe knows of them.

use crate::engine::Engine;
use crate::engine::scene::RunningScene;
use crate::engine::stages::{MAX_DEPTH, Stage, too_deep};
use crate::error::Result;
use crate::platform::WindowEvent;
use crate::request::Request;
use crate::scheduler::Elastic;
use crate::simulation::Entry;

impl Engine {
    /// Carries out a request if it is about a menu, and else returns it.
    pub(super) fn steer_menus(&mut self, request: Request) -> Result<Option<Request>> {
        let depth = self.session.as_ref().map_or(0, |session| session.menus.len());
        let (closes, opened) = match &request {
            Request::Cover(_) | Request::Overlay(_) if depth == MAX_DEPTH => return Err(too_deep()),
            Request::Cover(name) => (false, Some(self.load(name)?)),
            Request::Overlay(name) => (false, Some(Stage { shows_below: true, ..self.load(name)? })),
            Request::Next(name) if depth > 0 => (true, Some(self.load(name)?)),
            Request::Back if depth > 0 => (true, None),
            _ => return Ok(Some(request)),
        };
        let Some(session) = &mut self.session else { return Ok(None) };
        let closed = session.menus.pop_if(|_| closes);
        session.menus.last_mut().or(self.stack.last_mut()).into_iter().for_each(|under| under.was_suspended = true);
        let shows_below = closed.as_ref().is_some_and(|closed| closed.shows_below);
        session.menus.extend(opened.map(|menu| Stage { shows_below: menu.shows_below || shows_below, ..menu }));
        closed.map_or(Ok(()), |menu| self.free(menu)).map(|()| None)
    }

    /// Gives the top menu the window's events and one clock, and leaves the game under it none of those events.
    pub(in crate::engine) fn run_menu(&mut self) -> Result<()> {
        let Some(menu) = self.session.as_mut().and_then(|session| session.menus.last_mut()) else { return Ok(()) };
        let frame = &mut self.frame;
        (frame.layer, frame.is_suspended, frame.number_in_scene) = (usize::from(menu.shows_below), false, menu.frames);
        if std::mem::take(&mut menu.was_suspended) {
            frame.events.insert(0, WindowEvent::Focus(false));
        }
        let RunningScene { simulation, presentation, .. } = &mut menu.scene;
        presentation.run_before_clocks(simulation, frame, &self.pools)?;
        let inputs = std::mem::take(&mut presentation.waiting);
        let entry = Entry { inputs: &inputs, elastic: Elastic::Live(&mut Vec::new()) };
        simulation.step(entry, frame.status.mode, &self.pools, presentation)?;
        frame.events.clear();
        menu.frames += 1;
        Ok(())
    }

    /// Called once the game has been drawn.
    pub(super) fn draw_menus(&mut self) -> Result<()> {
        let Some(menus) = self.session.as_mut().map(|session| &mut session.menus) else { return Ok(()) };
        let (frame, count, tasks) = (&mut self.frame, menus.len(), &self.pools.frame);
        for (at, menu) in menus.iter_mut().enumerate() {
            frame.layer = if menu.shows_below { frame.layer + 1 } else { 0 };
            (frame.is_suspended, frame.number_in_scene) = (at + 1 < count, menu.frames);
            let RunningScene { simulation, presentation, .. } = &mut menu.scene;
            presentation.detach(&mut self.detached, simulation, frame, tasks);
            self.detached.run(frame, tasks, || ());
            presentation.reattach(&mut self.detached, simulation, tasks)?;
        }
        Ok(())
    }
}
