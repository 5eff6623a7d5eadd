//! A player's input: taken from what frame systems post, checked, and turned into the posts of a clock.

use serde::{Deserialize, Serialize};

use super::turn::Turn;
use super::{Role, Session};
use crate::codec::{self, Bytes};
use crate::engine::Engine;
use crate::engine::scene::RunningScene;
use crate::error::{Error, Result};
use crate::presentation::Presentation;
use crate::request::RequestOutcome;
use crate::root::Root;
use crate::simulation::{Input, Simulation};
use crate::state::storage::Column;
use crate::state::{Event, Kind, Owner, Packed, Presence, SCENE_SLOT, Types};
use crate::{ObjectId, profile};

/// The most bytes in one piece of input.
pub(super) const MAX_INPUT: usize = 4096;
/// What a piece and each of its items take at most, beside names and contents.
const OVERHEAD: usize = 24;
/// The most items that wait for a clock, as they do through a pause.
const MAX_OPEN: usize = 1024;

/// One event or post: the name of its type, its object, and its encoding.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Item(String, ObjectId, Bytes);

/// A piece of one player's input. It has a rising number, by which its machine knows it again in a turn, and the
/// clock at which its scene has become the current one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct PlayerInput(pub u64, u64, Vec<Item>);

fn is_input(kind: Kind) -> bool {
    match kind {
        Kind::Value(kind) => kind.input.is_some(),
        Kind::Event(kind) => kind.stamp.is_some(),
        Kind::Service { .. } => false,
    }
}

fn is_finite(value: &rmpv::Value) -> bool {
    match value {
        rmpv::Value::Array(items) => items.iter().all(is_finite),
        rmpv::Value::Map(entries) => entries.iter().all(|(key, value)| is_finite(key) && is_finite(value)),
        // A larger `f64` would be infinite once it is read as an `f32`.
        other => other.as_f64().is_none_or(|number| (number as f32).is_finite()),
    }
}

impl Item {
    fn size(&self) -> usize {
        OVERHEAD + self.0.len() + self.2.len()
    }

    /// Returns whether a player may have the game take it. It is an error if no honest machine would have sent it.
    fn check(&self, player: u8, types: &Types, scene: (&Simulation, &Presentation)) -> Result<bool> {
        let Self(name, object, bytes) = self;
        // Only a frame system that this machine runs without may know it.
        let Some((_, kind)) = types.named(name) else { return Ok(false) };
        let check = || {
            if !is_finite(&rmpv::decode::read_value_with_max_depth(&mut &bytes[..], codec::MAX_DEPTH)?) {
                return Err(Error::new("it holds a number that is not finite"));
            }
            match kind {
                Kind::Event(kind) if let Some(stamp) = kind.stamp => stamp(bytes, player).map(|_| true),
                Kind::Value(kind) if let Some(input) = kind.input => {
                    (input.merge)(None, Some(bytes), player)?;
                    Ok(if input.is_owned {
                        owner_of(*object, scene) == Some(player)
                    } else {
                        *object == ObjectId::SCENE
                    })
                }
                _ => Err(Error::new("that is no type of input")),
            }
        };
        Root::without_paths().enter(check).map_err(|error| error.context(format!("a `{name}` is refused")))
    }
}

fn owner_of(object: ObjectId, (simulation, presentation): (&Simulation, &Presentation)) -> Option<u8> {
    let index = simulation.catalog.types.checked_index_of::<Owner>().ok()??;
    let owners: &Column<Owner> = presentation.view.values.columns.typed(index)?;
    Some(owners.get(simulation.scene.directory.slot(object)?)?.0)
}

impl PlayerInput {
    /// Reads what a guest has sent, and leaves out what is not that player's to post.
    pub fn admit(bytes: &[u8], player: u8, scene: &RunningScene) -> Result<Self> {
        if bytes.len() > MAX_INPUT {
            return Err(Error::new(format!("a piece of input has at most {MAX_INPUT} bytes")));
        }
        let (Self(serial, scene_start, items), mut admitted) = (codec::decode(bytes)?, Vec::new());
        for item in items {
            if item.check(player, &scene.simulation.catalog.types, (&scene.simulation, &scene.presentation))? {
                admitted.push(item);
            }
        }
        Ok(Self(serial, scene_start, admitted))
    }

    /// What was meant for a scene that has ended since does nothing in the next.
    pub fn for_scene(self, scene_start: u64) -> Self {
        if self.1 == scene_start { self } else { Self(self.0, self.1, Vec::new()) }
    }
}

impl Turn {
    /// All that the clock takes in, as the journal holds it. It follows from the turn and the state alone.
    pub fn resolve(&self, simulation: &Simulation) -> Result<Vec<Input>> {
        let mut posts = self.posts.clone();
        if self.presence.is_empty() && self.inputs.is_empty() && !self.releases_all {
            return Ok(posts);
        }
        let mut resolver = Resolver { simulation, changes: Packed::default(), merged: Vec::new() };
        Root::without_paths().enter(|| {
            (0..=u8::MAX).filter(|_| self.releases_all).try_for_each(|player| resolver.release(player))?;
            let items = self.inputs.iter().flat_map(|(player, input)| input.2.iter().map(move |item| (*player, item)));
            items.into_iter().try_for_each(|(player, item)| resolver.add(player, item))?;
            self.presence.iter().try_for_each(|presence| resolver.announce(*presence))
        })?;
        let Resolver { mut changes, merged, .. } = resolver;
        merged.iter().try_for_each(|(name, bytes)| changes.add_post(name, ObjectId::SCENE, bytes))?;
        posts.push(Input { source: "host".into(), changes });
        Ok(posts)
    }
}

struct Resolver<'a> {
    simulation: &'a Simulation,
    changes: Packed,
    /// The values with a part for each player, as far as they have changed in this turn.
    merged: Vec<(&'a str, Bytes)>,
}

impl<'a> Resolver<'a> {
    fn add(&mut self, player: u8, Item(name, object, bytes): &'a Item) -> Result<()> {
        match self.simulation.catalog.types.named(name) {
            Some((_, Kind::Event(kind))) if let Some(stamp) = kind.stamp => {
                self.changes.add_event(name, *object, &stamp(bytes, player)?)
            }
            Some((_, Kind::Value(kind))) if let Some(input) = kind.input.filter(|input| input.is_owned) => {
                self.changes.add_post(name, *object, &(input.merge)(None, Some(bytes), player)?)
            }
            _ => self.merge(name, Some(bytes), player),
        }
    }

    /// Does nothing unless the type is one of parts.
    fn merge(&mut self, name: &'a str, posted: Option<&[u8]>, player: u8) -> Result<()> {
        let Some((index, Kind::Value(kind))) = self.simulation.catalog.types.named(name) else { return Ok(()) };
        let Some(input) = kind.input.filter(|input| !input.is_owned) else { return Ok(()) };
        let shared = match self.merged.iter().position(|(known, _)| *known == name) {
            Some(place) => Some(self.merged.remove(place).1),
            None => self.simulation.state.columns.get(index).and_then(|it| it.encode(SCENE_SLOT)).transpose()?,
        };
        if shared.is_some() || posted.is_some() {
            self.merged.push((name, (input.merge)(shared.as_deref().map(|bytes| &bytes[..]), posted, player)?));
        }
        Ok(())
    }

    fn release(&mut self, player: u8) -> Result<()> {
        let mut inputs = self.simulation.catalog.types.values().filter(|(.., kind)| kind.input.is_some());
        inputs.try_for_each(|(_, name, _)| self.merge(name, None, player))
    }

    fn announce(&mut self, presence: Presence) -> Result<()> {
        if let Presence::Lost(player) | Presence::Left(player) = presence {
            self.release(player)?;
        }
        self.changes.add_event(Presence::NAME, ObjectId::SCENE, &codec::encode(&presence)?)
    }
}

/// This machine's input, until a clock is due.
#[derive(Default)]
pub(super) struct Outgoing {
    open: Vec<Item>,
    serial: u64,
    /// The clock at which the scene has last changed in the session, or 0.
    pub scene_start: u64,
}

impl Outgoing {
    pub fn begin_scene(&mut self, clock: u64) {
        (self.open, self.scene_start) = (Vec::new(), clock);
    }

    /// Of several posts of one value, only the last counts.
    fn add(&mut self, item: Item, is_post: bool) {
        self.open.retain(|earlier| !is_post || (&earlier.0, earlier.1) != (&item.0, item.1));
        if self.open.len() == MAX_OPEN {
            // The type that comes now is most likely the one that floods it, as a stick's motion does.
            self.open.remove(self.open.iter().position(|earlier| earlier.0 == item.0).unwrap_or(0));
        }
        self.open.push(item);
    }

    /// Cuts all that it has into pieces.
    fn take(&mut self) -> Vec<PlayerInput> {
        let (mut pieces, mut room) = (Vec::<PlayerInput>::new(), 0);
        for item in self.open.drain(..) {
            if item.size() > room {
                (self.serial, room) = (self.serial + 1, MAX_INPUT - OVERHEAD);
                pieces.push(PlayerInput(self.serial, self.scene_start, Vec::new()));
            }
            room -= item.size();
            if let Some(PlayerInput(.., items)) = pieces.last_mut() {
                items.push(item);
            }
        }
        pieces
    }
}

impl Engine {
    /// Takes the player's input out of what frame systems have posted. On a guest the rest is dropped.
    pub(super) fn take_input(&mut self, is_clock_due: bool) -> Result<()> {
        let _zone = profile::zone("take input");
        let (now, top) = (self.journal.clocks, self.stack.len() - 1);
        let (stage, Some(Session { role, outgoing, report, .. })) = (&mut self.stack[top], self.session.as_deref_mut())
        else {
            return Ok(());
        };
        let RunningScene { simulation, presentation, .. } = &mut stage.scene;
        let (catalog, is_guest) = (&*simulation.catalog, matches!(role, Role::Guest(_)));
        let mut waiting = std::mem::take(&mut presentation.waiting);
        // What the host's own program posts is trusted, and may speak for any player.
        for Input { source, changes } in waiting.iter_mut().filter(|input| is_guest || input.source != "host") {
            for (name, kind, object, bytes) in changes.take_items(&catalog.types, is_input)? {
                let (item, Some(player)) = (Item(name, object, bytes), report.player) else { continue };
                let too_large =
                    || Error::new(format!("a `{}` takes more than the {MAX_INPUT} bytes that input may", item.0));
                let checked = if item.size() > MAX_INPUT - OVERHEAD { Err(too_large()) } else { Ok(()) };
                match checked.and_then(|()| item.check(player, &catalog.types, (simulation, presentation))) {
                    Ok(true) => outgoing.add(item, matches!(kind, Kind::Value(_))),
                    Ok(false) => {}
                    Err(error) => catalog.warnings.warn(format!("the input of `{source}` is not sent: {error}")),
                }
            }
            // As they start, frame systems post the same on every machine.
            if is_guest && stage.frames > 0 {
                let is_missed = |name: &&str| {
                    *name != RequestOutcome::NAME
                        && catalog.types.named(name).is_none_or(|(index, _)| !catalog.types[index].is_view())
                };
                for what in changes.contents().filter(is_missed) {
                    let why = "which is no player's input, so only the host's reaches the game";
                    catalog.warnings.warn(format!("`{source}` posts `{what}`, {why}"));
                }
            }
        }
        waiting.retain(|input| !is_guest && !input.changes.is_empty());
        presentation.waiting = waiting;
        let Some(player) = report.player.filter(|_| is_clock_due) else { return Ok(()) };
        outgoing.take().into_iter().try_for_each(|piece| match role {
            Role::Host(host) => {
                host.queue(player, now, piece);
                Ok(())
            }
            Role::Guest(guest) => guest.queue(player, now, piece),
        })
    }
}
