//! Checks a restored world before rapier runs on it.
//!
//! rapier reads its own state without a check, and its solver then indexes without one. So a save that was
//! altered could crash or hang the game, or worse. The tables that point into each other are private, but
//! serde shows them: the world is read once more, as types that have only those fields. Each rule here is
//! one that holds between any two of rapier's steps, with the little that Purlin does after a step.
//!
//! These types follow rapier's, so an upgrade must go through them. The tests that cut at every clock find
//! a rule that is too strict, and the fuzzer one that is missing.

/// Leaves a function that returns an `Option` unless a rule holds.
macro_rules! holds {
    ($rule:expr) => {
        if !$rule {
            return None;
        }
    };
}

mod bodies;
mod contacts;
mod containers;
mod islands;
mod joints;
mod tree;

pub(crate) use joints::is_sound_joint;
use purlin::prelude::*;
use rapier3d::prelude::PhysicsWorld;

use bodies::{BodySet, ColliderSet};
use contacts::{BroadPhase, NarrowPhase};
use islands::Islands;
use joints::{ImpulseJoints, MultibodyJoints, SoftBodies};

#[derive(Deserialize)]
struct Tables {
    bodies: BodySet,
    colliders: ColliderSet,
    islands: Islands,
    broad_phase: BroadPhase,
    narrow_phase: NarrowPhase,
    impulse_joints: ImpulseJoints,
    multibody_joints: MultibodyJoints,
    soft_bodies: SoftBodies,
}

pub(crate) fn damaged(part: &str) -> Error {
    Error::new(format!("its state is damaged: its {part} do not fit together"))
}

pub(crate) fn check(world: &PhysicsWorld) -> Result<()> {
    // From the world and not from the save's bytes, which two types need not read alike.
    let tables: Tables = Saved::new(world)?.read().map_err(|_| damaged("parts"))?;
    tables.check_bodies().and_then(|()| bodies::check_numbers(world)).ok_or_else(|| damaged("bodies"))?;
    tables.check_broad_phase().ok_or_else(|| damaged("bounds"))?;
    tables.check_islands().ok_or_else(|| damaged("islands"))?;
    tables.check_contacts().ok_or_else(|| damaged("contacts"))?;
    tables.check_joints().ok_or_else(|| damaged("joints"))
}
