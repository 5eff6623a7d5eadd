//! The `locomotion` system, which carries out on every clock what navigation has decided for several.

use purlin::prelude::*;
use purlin_interfaces::glam::{Vec3, Vec3Swizzles};
use purlin_interfaces::{Grounded, Orientation, Position, Stride};

use crate::Boid;

/// An agent turns only while it is faster than this, so that a nudge does not spin it round.
const LEAST_TURNING_SPEED: f32 = 0.2;

/// How an agent moves during two of navigation's periods. The first was decided an update earlier, and is under way
/// while the second is worked out. So where the agent will be is known, whatever the lag.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Legs {
    /// Each one's velocity, and the game time at which it ends.
    pub legs: [(Vec3, Time); 2],
    /// In radians a second.
    pub turning: f32,
}

impl Value for Legs {
    const NAME: &str = "navigation_legs";
}

/// The `locomotion` system, which `navigation` brings along. It posts the [`Stride`] of an agent that is a character, the
/// [`Position`] of any other, and the [`Orientation`] of both.
pub struct Locomotion;

impl System for Locomotion {
    const NAME: &str = "locomotion";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Legs>().posts::<Position>().posts::<Orientation>().posts::<Stride>().reads::<Grounded>();
        // Gameplay that turns an agent to its target, or knocks it back, has the last word.
        setup.priority(-50).before("physics");
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let seconds = task.delta_secs();
        // The middle of the clock, since times are rounded.
        let now = task.time() + Time::from_secs(task.delta().secs() / 2.0);
        let agents = task.all::<(&Legs, &Position, Option<&Orientation>, Option<&Grounded>, Option<&Stride>)>();
        agents.par_for_each(|(legs, position, facing, grounded, stride), item| {
            let leg = legs.legs.iter().find(|(_, end)| now < *end);
            let velocity = leg.map_or(Vec3::ZERO, |leg| leg.0);
            if leg.is_none() {
                item.clear::<Legs>(item.id());
            }
            match grounded {
                Some(_) if stride != Some(&Stride(velocity.with_y(0.0))) => {
                    item.post(item.id(), Stride(velocity.with_y(0.0)))
                }
                None if velocity != Vec3::ZERO => {
                    item.post(item.id(), Position(position.0 + (velocity * seconds).as_dvec3()))
                }
                _ => {}
            }
            let facing = facing.copied().unwrap_or_default().0;
            let ahead = Boid::facing(velocity.xz()).filter(|_| velocity.xz().length() > LEAST_TURNING_SPEED);
            if let Some(ahead) = ahead.filter(|&ahead| legs.turning > 0.0 && ahead != facing) {
                item.post(item.id(), Orientation(facing.normalize().rotate_towards(ahead, legs.turning * seconds)));
            }
        });
        Ok(())
    }
}
