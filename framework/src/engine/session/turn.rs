//! What the host has ordered for one clock.

use super::input::PlayerInput;
use crate::codec::{self, Bytes};
use crate::error::{Error, ErrorKind, Result};
use crate::history::Transition;
use crate::loader::Fingerprint;
use crate::root::Root;
use crate::simulation::Input;
use crate::state::Presence;

#[derive(Clone, Default)]
pub(super) struct Turn {
    /// The changes of scene since the last clock, and the identity of the scene that they end in.
    pub transitions: Vec<Transition>,
    pub identity: Option<Fingerprint>,
    /// Those of the host's frame systems that are no player's input.
    pub posts: Vec<Input>,
    /// Whether every player's part of each value is cleared first. What was held as the session began is nobody's now.
    pub releases_all: bool,
    pub presence: Vec<Presence>,
    /// In the order of the players.
    pub inputs: Vec<(u8, PlayerInput)>,
    /// The elastic systems that land.
    pub landings: Vec<String>,
    /// Of the state and the events that the clock has led to.
    pub digest: u32,
    /// Of its encoding, once it has been decoded.
    pub size: usize,
}

impl Turn {
    /// It is a tuple, since most turns are nearly empty and names would be most of them.
    pub fn encode(&self, root: &Root) -> Result<Bytes> {
        let Self { transitions, identity, posts, releases_all, presence, inputs, landings, digest, size: _ } = self;
        root.enter(|| codec::encode(&(transitions, identity, posts, releases_all, presence, inputs, landings, digest)))
    }

    pub fn decode(bytes: &[u8], root: &Root) -> Result<Self> {
        let (transitions, identity, posts, releases_all, presence, inputs, landings, digest) =
            root.for_foreign().enter(|| codec::decode(bytes)).map_err(damaged)?;
        Ok(Self { transitions, identity, posts, releases_all, presence, inputs, landings, digest, size: bytes.len() })
    }

    /// Whether a clock that has run on this input alone, with these landings, has run as it says.
    pub fn is_as_guessed(&self, inputs: &[(u8, PlayerInput)], landings: &[String]) -> bool {
        let is_plain = self.transitions.is_empty() && self.posts.is_empty() && self.presence.is_empty();
        is_plain && !self.releases_all && self.inputs == inputs && self.landings == landings
    }
}

pub(super) fn damaged(error: Error) -> Error {
    error.context("what the host has sent cannot be used").or_kind(ErrorKind::Format)
}
