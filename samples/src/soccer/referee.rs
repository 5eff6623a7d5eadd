//! Counts the goals, and starts the play again after each.

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{AngularVelocity, BurstAt, Position, SoundAt, Teleport, Velocity};

/// Clocks from a goal to the next kick-off.
const BREAK: u64 = 90;
/// A ball that stays within a metre for so many clocks is stuck.
const STUCK: u64 = 360;

/// The goals of the team that attacks towards +X, and of the other. It is a value of the scene.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score(pub [u32; 2]);

impl Value for Score {
    const NAME: &str = "score";
}

/// A team has scored.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Goal {
    /// Its place in the [`Score`].
    pub team: usize,
}

impl Event for Goal {
    const NAME: &str = "goal_scored";
}

/// Everyone goes back to their place.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct KickOff;

impl Event for KickOff {
    const NAME: &str = "kick_off";
}

#[derive(Deserialize)]
pub struct Referee {
    ball: ObjectId,
    /// How far from the middle the goals are.
    goal_line: f64,
    #[serde(skip)]
    play: Play,
}

#[derive(Default, Serialize, Deserialize)]
struct Play {
    /// The clock of the next kick-off, after a goal.
    resumes: Option<u64>,
    /// Where the ball has been since which clock.
    lingers: (DVec3, u64),
}

impl System for Referee {
    const NAME: &str = "referee";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Position>().posts::<Score>().posts::<Velocity>().posts::<AngularVelocity>().sends::<Teleport>();
        setup.sends::<Goal>().sends::<KickOff>().sends::<SoundAt>().sends::<BurstAt>().settings()
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (Some(&Position(ball)), clock, play) = (task.get(self.ball), task.clock(), &mut self.play) else {
            return Ok(());
        };
        if ball.distance(play.lingers.0) > 1.0 {
            play.lingers = (ball, clock);
        }
        if play.resumes.map_or(clock > play.lingers.1 + STUCK, |resumes| clock >= resumes) {
            // Not quite on the spot, so that no two rounds go alike.
            let spot = DVec3::new(0.0, 3.0, task.rng().range(-2.0..2.0).into());
            *play = Play { resumes: None, lingers: (spot, clock) };
            task.send(self.ball, Teleport::to(spot));
            task.post(self.ball, Velocity(Vec3::ZERO));
            task.post(self.ball, AngularVelocity(Vec3::ZERO));
            task.send(ObjectId::SCENE, KickOff);
        } else if play.resumes.is_none() && ball.x.abs() > self.goal_line + 0.6 {
            let (team, mut score) =
                (usize::from(ball.x < 0.0), task.get::<Score>(ObjectId::SCENE).copied().unwrap_or_default());
            (score.0[team], play.resumes) = (score.0[team] + 1, Some(clock + BREAK));
            task.post(ObjectId::SCENE, score);
            task.send(ObjectId::SCENE, Goal { team });
            task.send(ObjectId::SCENE, SoundAt::new("goal", ball));
            task.send(ObjectId::SCENE, BurstAt::new("goal", ball, 200));
        }
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(&self.play)
    }

    fn restore(&mut self, saved: &Saved, _: &mut Task<Self>) -> Result<()> {
        saved.read().map(|play| self.play = play)
    }
}
