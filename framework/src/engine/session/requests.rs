//! Which requests a session lets through. The game is the host's to steer, and no machine's menu stops it.

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::request::Request;

impl Request {
    fn steers_the_game(&self) -> bool {
        self.is_saved() || matches!(self, Self::Load(_) | Self::Pause | Self::Resume | Self::Step | Self::Speed(_))
    }
}

impl Engine {
    /// Refuses what no session allows, and what only its host may ask.
    pub(in crate::engine) fn check_in_session(&self, request: &Request) -> Result<()> {
        let Some(session) = &self.session else { return Ok(()) };
        match request {
            Request::Seek(_) | Request::Reverse | Request::WriteHistory(_) => {
                Err(Error::new("a session keeps no history").help("record it, and seek in the replay"))
            }
            Request::Reload => Err(Error::new("nothing is reloaded in a session")),
            request if session.is_guest() && request.steers_the_game() => {
                Err(Error::new(format!("only the host of a session can ask for {request:?}")))
            }
            _ => Ok(()),
        }
    }

    /// The clock whose state a save or a recording starts from, since a guess may never come true.
    pub(in crate::engine) fn confirmed_clock(&self) -> u64 {
        self.session.as_ref().map_or(self.journal.clocks, |session| session.confirmed(self.journal.clocks))
    }

    /// Carries out what this machine's frame systems and menus have asked. What clock systems ask is left, on the host.
    pub(in crate::engine) fn carry_out_local_requests(&mut self) -> Result<()> {
        let Some(session) = &mut self.session else { return Ok(()) };
        let mut requests: Vec<_> = session.menus.iter_mut().rev().flat_map(|menu| menu.scene.take_requests()).collect();
        let is_guest = session.is_guest();
        let is_unattended = session.report.player.is_none() && self.loader.platform.window().is_none();
        for scene in self.stack.iter_mut().rev().map(|stage| &mut stage.scene) {
            requests.append(&mut scene.presentation.requests);
            let asked = &mut scene.simulation.environment.requests;
            asked.retain(|_| !is_guest);
            if asked.extract_if(.., |it| is_unattended && matches!(it, Request::Pause | Request::Step)).count() > 0 {
                self.loader.platform.warn("the game does not pause on a dedicated host, where nobody could resume it");
            }
        }
        for request in requests {
            let Some(request) = self.steer_menus(request)? else { continue };
            match request {
                // A menu opens and closes while the game goes on. The host's may still end a pause that the game has made.
                Request::Pause | Request::Step | Request::Speed(_) => {}
                Request::Resume if is_guest => {}
                request => match self.check_in_session(&request) {
                    Err(error) if !request.is_about_a_file() => self.loader.platform.warnings.answer(error.to_string()),
                    _ => {
                        self.pending.push_back(request);
                        self.carry_out_pending(Vec::new())?;
                    }
                },
            }
        }
        Ok(())
    }
}
