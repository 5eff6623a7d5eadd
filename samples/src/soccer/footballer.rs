//! Runs and kicks, as a player says or as the computer sees fit.

use purlin::prelude::*;
use purlin::session::Presence;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{Action, Actions, Impulse, Position, SoundAt, Teleport, Velocity};

use super::referee::KickOff;

/// The share of the way to the speed that it wants which a footballer makes up in a second, as a rate.
const GRIP: f32 = 6.0;
/// From middle to middle.
const REACH: f32 = 2.0;
/// Clocks between two kicks.
const WIND_UP: u64 = 25;
/// The computer's pace, as a share of a player's.
const EASY: f32 = 0.75;
/// Its two teams take turns of so many clocks to go for the ball, or they would only ever wedge it between them.
const TURN: u64 = 200;

/// Whose a footballer is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlayedBy {
    /// The player. Even ones attack towards +X.
    pub player: u8,
    /// Whether that player has taken over from the computer.
    pub is_human: bool,
}

impl Value for PlayedBy {
    const NAME: &str = "played_by";
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Footballer {
    player: u8,
    /// Where it stands for a kick-off.
    home: DVec3,
    #[serde(default)]
    next_kick: u64,
}

#[derive(Deserialize)]
pub struct Footballers {
    ball: ObjectId,
    speed: f32,
    /// That of a footballer's body, and the impulse of a kick.
    mass: f32,
    kick: f32,
    /// How far from the middle the goals are.
    goal_line: f32,
}

impl System for Footballers {
    const NAME: &str = "footballer";
    const CLONE_OBJECT: Option<fn(&Footballer) -> Footballer> = Some(Clone::clone);
    type Object = Footballer;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Action>().reads::<Actions>().receives::<Presence>().receives::<KickOff>().posts::<PlayedBy>();
        setup.reads::<Position>().reads::<Velocity>().sends::<Impulse>().sends::<Teleport>().sends::<SoundAt>();
        setup.before("physics").settings()
    }

    fn first_values(footballer: &Footballer, values: &mut FirstValues) -> Result<()> {
        values.set(PlayedBy { player: footballer.player, is_human: false });
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (idle, ball) =
            (Actions::default(), task.get::<Position>(self.ball).map_or(Vec3::ZERO, |it| it.0.as_vec3()));
        let actions = task.get(ObjectId::SCENE).unwrap_or(&idle);
        let is_kick_off = task.events::<KickOff>().next().is_some();
        let chaser = nearest((task.clock() / TURN % 2) as u8, ball, task);
        task.each::<(&Position, &PlayedBy)>().for_each(|footballer, (place, played), item| {
            let (id, player, place) = (item.id(), footballer.player, place.0.as_vec3());
            let stick = Vec3::new(actions.axis(player, "right"), 0.0, -actions.axis(player, "ahead"));
            let is_kicking = item.events::<Action>().any(|(_, action)| action.is("kick") && action.player == player);
            let has_gone = |(_, news): (_, &Presence)| [Presence::Lost(player), Presence::Left(player)].contains(news);
            let is_human = (played.is_human || is_kicking || stick != Vec3::ZERO) && !item.events().any(has_gone);
            if is_human != played.is_human {
                item.post(id, PlayedBy { player, is_human });
            }
            let (way, kicks) = match is_human {
                true => (stick.clamp_length_max(1.0), is_kicking || actions.is_held(player, "kick")),
                false => self.decide(footballer, chaser == Some(player), place, ball),
            };
            let velocity = item.get::<Velocity>(id).map_or(Vec3::ZERO, |it| it.0.with_y(0.0));
            let push = if is_kick_off { -velocity } else { (way * self.speed - velocity) * GRIP * item.delta_secs() };
            item.send(id, Impulse(push * self.mass));
            if is_kick_off {
                item.send(id, Teleport::to(footballer.home));
            } else if kicks && place.distance(ball) < REACH && item.clock() >= footballer.next_kick {
                footballer.next_kick = item.clock() + WIND_UP;
                item.send(self.ball, Impulse((ball - place).with_y(0.0).normalize_or_zero().with_y(0.25) * self.kick));
                item.send(ObjectId::SCENE, SoundAt::new("kick", ball.as_dvec3()));
            }
        });
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }
}

/// The player of a team who is nearest to the ball.
fn nearest(team: u8, ball: Vec3, task: &Task<Footballers>) -> Option<u8> {
    let all = task
        .iter::<(&Position, &PlayedBy)>()
        .map(|(_, (place, played))| (place.0.as_vec3().distance(ball), played.player));
    all.filter(|(_, player)| player % 2 == team).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, player)| player)
}

impl Footballers {
    /// The computer's way and whether it kicks. The chaser gets behind the ball and shoots, and the rest move up with it.
    fn decide(&self, footballer: &Footballer, is_chaser: bool, place: Vec3, ball: Vec3) -> (Vec3, bool) {
        let goal = Vec3::X * if footballer.player.is_multiple_of(2) { self.goal_line } else { -self.goal_line };
        let (shot, to_ball) =
            ((goal - ball).with_y(0.0).normalize_or_zero(), (ball - place).with_y(0.0).normalize_or_zero());
        let lined_up = shot.dot(to_ball);
        let target = match is_chaser {
            true if lined_up > 0.8 => ball,
            // From the wrong side it goes round the ball, and not through it.
            true => ball - shot * 1.6 - to_ball.reject_from_normalized(shot).normalize_or(Vec3::Z) * (1.0 - lined_up),
            false => footballer.home.as_vec3() + ball * Vec3::new(0.5, 0.0, 0.25),
        };
        (
            (target - place).with_y(0.0).clamp_length_max(1.0) * EASY,
            lined_up > 0.9 || is_chaser && lined_up > 0.0 && ball.x.abs() > self.goal_line - 2.0,
        )
    }
}
