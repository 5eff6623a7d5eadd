//! The types of change that tell players apart, and what makes a type a player's input.

use serde::{Deserialize, Serialize};

use super::{Event, Value};
use crate::codec::{self, Bytes};
use crate::error::{Error, Result, guarded};

/// How the players of a [session](crate::session) share a value that their frame systems post. See [`Value::INPUT`].
#[non_exhaustive]
pub enum InputValue<T> {
    /// Only the [`Owner`] of an object posts it there.
    Owned,
    /// It is a value of the scene with a part for each player. The function is given the value as it stands, what a
    /// player has posted and who that is, and returns the first with that player's part of the second. Nothing is posted
    /// for a player who leaves.
    Parts(fn(Option<&T>, Option<&T>, u8) -> T),
}

/// The player whose [owned](InputValue::Owned) values an object takes in a session. It is a view value, and the host's counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner(pub u8);

impl Value for Owner {
    const NAME: &str = "input_owner";
    const VIEW: bool = true;
}

/// Someone has come into a [session](crate::session), or gone. It is sent to [the scene](crate::ObjectId::SCENE), in the same
/// clock on every machine. Frame systems get it once it is confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Presence {
    /// This player has joined. A host who plays is the first.
    Joined(u8),
    /// This player's link is lost. They may yet return, and their number is kept for them unless the session is full.
    Lost(u8),
    /// This player is back after a lost link.
    Returned(u8),
    /// This player has left, was dropped, or has been lost for too long.
    Left(u8),
    /// Someone has begun to watch.
    SpectatorJoined,
    /// Someone has stopped watching.
    SpectatorLeft,
}

impl Event for Presence {
    const NAME: &str = "player_presence";
}

/// Gives an encoded event its player.
pub type Stamp = fn(&[u8], u8) -> Result<Bytes>;
/// As [`InputValue::Parts`], on encoded values.
type Merge = fn(Option<&[u8]>, Option<&[u8]>, u8) -> Result<Bytes>;

#[derive(Clone, Copy)]
pub struct ValueInput {
    pub is_owned: bool,
    pub merge: Merge,
}

// The tests of `INPUT` are constant, so that no code is generated for all the types that are no input.

pub fn stamp_of<E: Event>() -> Option<Stamp> {
    fn stamp<E: Event>(bytes: &[u8], player: u8) -> Result<Bytes> {
        guarded(|| {
            let mut event: E = codec::decode(bytes)?;
            if let Some(stamp) = E::INPUT {
                stamp(&mut event, player);
            }
            codec::encode(&event)
        })
    }
    if const { E::INPUT.is_some() } { Some(stamp::<E>) } else { None }
}

pub fn input_of<T: Value>() -> Option<ValueInput> {
    fn merge<T: Value>(shared: Option<&[u8]>, posted: Option<&[u8]>, player: u8) -> Result<Bytes> {
        guarded(|| {
            let posted: Option<T> = posted.map(codec::decode).transpose()?;
            let merged = match T::INPUT {
                Some(InputValue::Parts(merge)) => {
                    merge(shared.map(codec::decode).transpose()?.as_ref(), posted.as_ref(), player)
                }
                _ => posted.ok_or_else(|| Error::new("it has no value"))?,
            };
            merged.validate().map_err(Error::new)?;
            codec::encode(&merged)
        })
    }
    if const { T::INPUT.is_some() && !T::VIEW } {
        Some(ValueInput { is_owned: matches!(T::INPUT, Some(InputValue::Owned)), merge: merge::<T> })
    } else {
        None
    }
}
