//! The `camera` system.

use std::collections::{BTreeMap, BTreeSet};

use purlin::Memento;
use purlin::math;
use purlin::prelude::*;
use purlin::session::Owner;
use purlin::{Key, MouseButton};
use purlin_interfaces::glam::{DVec3, UVec2, Vec2, Vec3};
use purlin_interfaces::{
    Actions, ButtonInput, Click, Heading, KeyInput, Orientation, PadAxis, PadInput, PointerInput, Position, Shield,
    Viewpoint, Viewport, WheelInput,
};

use crate::rig::{Kind, Rig};

const DEGREES_A_PIXEL: f32 = 0.25;
const DEGREES_A_SECOND: f32 = 140.0;
const ZOOM_A_NOTCH: f32 = 0.9;
const HASTE: f32 = 4.0;

/// The `camera` system. It posts the scene's [`Viewpoint`], and turns presses of mouse buttons into
/// [`Click`]s. Each camera with a viewport shows that part of the picture. Of the others, the one added last is used.
///
/// A drag with the right button, a captured mouse or its player's right stick turns a camera, and the
/// wheel zooms. W, A, S, D, Q, E and Shift fly, as do the left stick and the triggers.
#[derive(Default)]
pub struct Camera {
    cameras: Vec<ObjectId>,
    /// Those that are in use, from the largest to the smallest.
    shown: Vec<(ObjectId, Viewport)>,
    is_split: bool,
    have_changed: bool,
    /// In a session: the player of this machine, if it has one.
    session: Option<Option<u8>>,
    dragging: bool,
    keys: BTreeSet<Key>,
    axes: BTreeMap<(u8, PadAxis), f32>,
    memento: Option<Memento>,
}

impl System for Camera {
    const NAME: &str = "camera";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = Rig;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Viewpoint>().posts::<Heading>().interpolates::<Position>().interpolates::<Orientation>();
        setup.receives::<ButtonInput>().receives::<PointerInput>().receives::<WheelInput>().receives::<KeyInput>();
        setup.receives::<PadInput>().sends::<Click>().brings("input").after("input");
        setup.posts::<Viewport>().posts::<Owner>().reads::<Actions>().inits_in_check().rewinds();
        Ok(Self::default())
    }

    fn first_values(rig: &Rig, _: &mut FirstValues) -> Result<()> {
        rig.check()
    }

    fn memento(&mut self) -> Option<Memento> {
        Some(self.memento.get_or_insert_with(|| Memento::new((), 0)).clone())
    }

    /// A camera stays turned as it is, so the game must hear of its heading again.
    fn rewind(&mut self, _: &Memento, task: &mut Task<Self>) -> Result<()> {
        self.cameras.iter().for_each(|&id| task.object_mut(id).into_iter().for_each(|rig| rig.heading = None));
        Ok(())
    }

    fn added(&mut self, id: ObjectId, _: &mut Rig, _: &mut Task<Self>) -> Result<()> {
        self.cameras.push(id);
        self.have_changed = true;
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, _: Rig, task: &mut Task<Self>) -> Result<()> {
        self.cameras.retain(|&camera| camera != id);
        self.have_changed = true;
        task.clear::<Viewpoint>(ObjectId::SCENE);
        Ok(())
    }

    /// It stays on the spot where its subject was last seen.
    fn link_lost(&mut self, id: ObjectId, _: ObjectId, task: &mut Task<Self>) -> Result<()> {
        if let Some(rig) = task.object_mut(id) {
            let (focus, turn) = rig.focus.take().unwrap_or((rig.target, 0.0));
            (rig.follow, rig.target, rig.yaw) = (None, focus, rig.yaw + turn);
        }
        Ok(())
    }

    /// So that what loads before the first frame knows where the eye is.
    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.choose(task);
        self.aim(task);
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.choose(task);
        self.take_input(task);
        let (viewpoints, frame) = (self.aim(task), task.frame()?);
        for (_, input) in task.events::<ButtonInput>().filter(|(_, input)| input.pressed) {
            let parts = self.shown.iter().map(|(_, part)| part.pixels(frame.size)).zip(&viewpoints);
            let is_under = |&((corner, size), _): &((Vec2, [u32; 2]), _)| {
                !self.is_split || Shield(corner, corner + UVec2::from(size).as_vec2()).covers(input.pointer)
            };
            let Some(((corner, size), eye)) = parts.rev().find(is_under) else { continue };
            let direction = eye.direction_at(input.pointer - corner, size);
            let click = Click { button: input.button, origin: eye.position, direction };
            if frame.status.paused {
                task.send_to_frames(ObjectId::SCENE, click);
            } else {
                task.send(ObjectId::SCENE, click);
            }
        }
        Ok(())
    }
}

impl Camera {
    /// Works out which cameras are in use, after some have come or gone.
    fn choose(&mut self, task: &mut Task<Self>) {
        let session = task.frame().ok().and_then(|frame| Some(frame.status.session?.player));
        if !std::mem::take(&mut self.have_changed) & (std::mem::replace(&mut self.session, session) == session) {
            return;
        }
        let own = self.share_out(task);
        let (split, whole): (Vec<ObjectId>, Vec<_>) = own
            .as_ref()
            .unwrap_or(&self.cameras)
            .iter()
            .partition(|&&id| task.object(id).is_some_and(Rig::has_viewport));
        if let [.., hidden, last] = whole[..] {
            let advice =
                format!("only this one is used, and not {}; give each a `viewport` to see both", task.describe(hidden));
            task.warn_about(last, "viewport", advice);
        }
        let used = whole.last().into_iter().chain(&split);
        let shown = used.filter_map(|&id| Some((id, task.object(id)?.part()))).collect();
        for (id, _) in std::mem::replace(&mut self.shown, shown) {
            task.clear::<Viewport>(id);
            task.clear::<Viewpoint>(id);
            if let Some(rig) = task.object_mut(id).filter(|_| self.shown.iter().all(|shown| shown.0 != id)) {
                (rig.focus, rig.heading) = (None, None);
            }
        }
        self.shown.sort_by(|a, b| b.1.size.element_product().total_cmp(&a.1.size.element_product()));
        self.is_split = !split.is_empty();
        if own.is_some() {
            fill_the_picture(&mut self.shown);
        }
        self.shown.iter().filter(|_| self.is_split).for_each(|&(id, part)| task.post(id, part));
    }

    /// In a session: says whose each `Heading` is, and returns the cameras of this machine's player, if there are any.
    fn share_out(&mut self, task: &mut Task<Self>) -> Option<Vec<ObjectId>> {
        let local = self.session?;
        let all: Vec<_> = self.cameras.iter().filter_map(|&id| Some((id, task.object(id)?.player))).collect();
        let first = all.iter().map(|&(_, player)| (ObjectId::SCENE, player)).min();
        all.iter().chain(&first).for_each(|&(id, player)| task.post(id, Owner(player)));
        for &(id, _) in &all {
            // A state from the host has the host's.
            task.clear::<Viewport>(id);
            task.object_mut(id).into_iter().for_each(|rig| rig.heading = None);
        }
        let own: Vec<_> = all.into_iter().filter(|&(_, player)| Some(player) == local).map(|(id, _)| id).collect();
        Some(own).filter(|own| !own.is_empty())
    }

    /// The largest of a player's.
    fn camera_of(&self, player: u8) -> Option<ObjectId> {
        self.shown.iter().find(|(_, part)| part.player == player).map(|(id, _)| *id)
    }

    fn first(&self) -> Option<ObjectId> {
        self.camera_of(self.shown.iter().map(|(_, part)| part.player).min()?)
    }

    fn take_input(&mut self, task: &mut Task<Self>) {
        let mut dragged = self.dragging;
        for (_, input) in task.events::<ButtonInput>().filter(|(_, input)| input.button == MouseButton::Right) {
            (self.dragging, dragged) = (input.pressed, dragged | input.pressed);
        }
        for (_, input) in task.events::<KeyInput>() {
            if input.pressed {
                self.keys.insert(input.key)
            } else {
                self.keys.remove(&input.key)
            };
        }
        for (_, input) in task.events::<PadInput>() {
            if let PadInput::Axis(player, axis, level) = *input {
                self.axes.insert((player, axis), level);
            }
        }
        let moves = task.events::<PointerInput>().filter(|(_, moved)| dragged || moved.is_captured);
        let by_mouse = moves.map(|(_, moved)| moved.delta * DEGREES_A_PIXEL).sum::<Vec2>();
        let zoom = math::powf(ZOOM_A_NOTCH, task.events::<WheelInput>().map(|(_, wheel)| wheel.0).sum());
        // The clocks take in no new level during a pause, so the last one would turn it without end.
        let actions = task.get::<Actions>(ObjectId::SCENE).filter(|_| task.frame().is_ok_and(|it| !it.status.paused));
        let seconds = task.delta_secs();
        for &(id, Viewport { player, .. }) in &self.shown {
            let Some(rig) = task.object_mut(id) else { continue };
            let is_steered = self.camera_of(player) == Some(id);
            // In a session all the devices are one player's, whose camera is the first.
            let holder = if self.session.is_some() && self.first() == Some(id) { 0 } else { player };
            let has_keyboard = is_steered && holder == 0;
            let axis = |axis| self.axes.get(&(holder, axis)).copied().filter(|_| is_steered).unwrap_or(0.0);
            let key = |key| f32::from(u8::from(has_keyboard && self.keys.contains(&key)));
            let named = actions.zip(rig.turn.as_ref()).map_or(0.0, |(actions, name)| actions.axis(player, name));
            let by_axes = Vec2::new(axis(PadAxis::RightX) + named, -axis(PadAxis::RightY)) * DEGREES_A_SECOND * seconds;
            let (turn, zoom) = if has_keyboard { (by_mouse + by_axes, zoom) } else { (by_axes, 1.0) };
            steer(rig, turn, zoom, seconds, (axis, key));
        }
    }

    /// Posts the viewpoint of each camera that is shown, and returns them. The scene's is that of the first player.
    fn aim(&mut self, task: &mut Task<Self>) -> Vec<Viewpoint> {
        let first = self.first();
        let aim = |&(id, _): &(ObjectId, Viewport)| {
            let rig = task.object(id)?;
            let (focus, turn) = focus_of(rig, task);
            let rig = task.object_mut(id)?;
            rig.focus = Some((focus, turn));
            let (viewpoint, heading) = (rig.viewpoint(focus, turn), Heading(rig.yaw + turn));
            let has_turned = rig.steers && rig.heading.replace(heading) != Some(heading);
            for holder in
                [(first == Some(id)).then_some(ObjectId::SCENE), self.is_split.then_some(id)].into_iter().flatten()
            {
                task.post(holder, viewpoint);
                if has_turned {
                    task.post(holder, heading);
                }
            }
            Some(viewpoint)
        };
        self.shown.iter().filter_map(aim).collect()
    }
}

/// Stretches one player's share of a split screen over all of it.
fn fill_the_picture(shown: &mut [(ObjectId, Viewport)]) {
    let low = shown.iter().fold(Vec2::ONE, |low, (_, part)| low.min(part.corner));
    let high = shown.iter().fold(Vec2::ZERO, |high, (_, part)| high.max(part.corner + part.size));
    for (_, part) in shown {
        (part.corner, part.size) = ((part.corner - low) / (high - low), part.size / (high - low));
    }
}

fn steer(
    rig: &mut Rig,
    turn: Vec2,
    zoom: f32,
    seconds: f32,
    (axis, key): (impl Fn(PadAxis) -> f32, impl Fn(Key) -> f32),
) {
    if turn != Vec2::ZERO {
        (rig.pitch, rig.spin) = ((rig.pitch + turn.y).clamp(-89.0, 89.0), 0.0);
    }
    rig.yaw = (rig.yaw - turn.x + rig.spin * seconds) % 360.0;
    if rig.kind == Kind::Fly {
        let level = Vec3::new(
            key(Key::D) - key(Key::A) + axis(PadAxis::LeftX),
            0.0,
            key(Key::S) - key(Key::W) - axis(PadAxis::LeftY),
        );
        let rise = key(Key::E) - key(Key::Q) + axis(PadAxis::RightTrigger) - axis(PadAxis::LeftTrigger);
        let way = (rig.viewpoint(rig.target, 0.0).orientation * level + Vec3::Y * rise).clamp_length_max(1.0);
        rig.speed = (rig.speed / zoom).min(1e6);
        rig.target +=
            DVec3::from(way * rig.speed * math::powf(HASTE, key(Key::ShiftLeft).max(key(Key::ShiftRight))) * seconds);
    } else {
        rig.distance = (rig.distance * zoom).min(1e9);
    }
}

/// Where a camera looks in this frame, and how far it has turned with its subject.
fn focus_of(rig: &Rig, task: &Task<Camera>) -> (DVec3, f32) {
    let target = rig.target + rig.follow.and_then(|id| task.blended::<Position>(id)).unwrap_or_default().0;
    let facing = rig.follow.filter(|_| rig.kind == Kind::Follow).and_then(|id| task.blended::<Orientation>(id));
    let turn = facing.map(|facing| facing.0 * Vec3::Z).map_or(0.0, |back| math::atan2(back.x, back.z).to_degrees());
    let eased = rig.focus.filter(|_| rig.ease > 0.0).map(|(focus, turned)| {
        let left = math::exp(-task.delta_secs() / rig.ease);
        (target.lerp(focus, left.into()), turn + ((turned - turn + 180.0).rem_euclid(360.0) - 180.0) * left)
    });
    eased.unwrap_or((target, turn))
}
