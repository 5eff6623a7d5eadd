//! The `camera` system.

use std::collections::{BTreeMap, BTreeSet};

use purlin::prelude::*;
use purlin::{Key, MouseButton};
use purlin_interfaces::glam::{DVec3, Vec2, Vec3};
use purlin_interfaces::{
    ButtonInput, Click, Heading, KeyInput, Orientation, PadAxis, PadInput, PointerInput, Position, Viewpoint,
    WheelInput,
};

use crate::rig::{Kind, Rig};

const DEGREES_A_PIXEL: f32 = 0.25;
const DEGREES_A_SECOND: f32 = 140.0;
const ZOOM_A_NOTCH: f32 = 0.9;
const HASTE: f32 = 4.0;

/// The `camera` system. It posts the scene's [`Viewpoint`], and turns presses of mouse buttons into
/// [`Click`]s. Of several cameras, the one added last is used.
///
/// A drag with the right button, a captured mouse or the first player's right stick turns it, and the
/// wheel zooms. W, A, S, D, Q, E and Shift fly, as do the left stick and the triggers.
#[derive(Default)]
pub struct Camera {
    cameras: Vec<ObjectId>,
    /// Where it looks now, on its way to the target, and how far it has turned with its subject.
    focus: Option<(DVec3, f32)>,
    dragging: bool,
    keys: BTreeSet<Key>,
    axes: BTreeMap<PadAxis, f32>,
    heading: Option<Heading>,
}

impl System for Camera {
    const NAME: &str = "camera";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = Rig;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Viewpoint>().posts::<Heading>().interpolates::<Position>().interpolates::<Orientation>();
        setup.receives::<ButtonInput>().receives::<PointerInput>().receives::<WheelInput>().receives::<KeyInput>();
        setup.receives::<PadInput>().sends::<Click>().brings("input").after("input");
        Ok(Self::default())
    }

    fn first_values(rig: &Rig, _: &mut FirstValues) -> Result<()> {
        rig.check()
    }

    fn added(&mut self, id: ObjectId, _: &mut Rig, _: &mut Task<Self>) -> Result<()> {
        self.cameras.push(id);
        self.focus = None;
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, _: Rig, task: &mut Task<Self>) -> Result<()> {
        self.cameras.retain(|&camera| camera != id);
        self.focus = None;
        task.clear::<Viewpoint>(ObjectId::SCENE);
        Ok(())
    }

    /// It stays on the spot where its subject was last seen.
    fn link_lost(&mut self, id: ObjectId, _: ObjectId, task: &mut Task<Self>) -> Result<()> {
        if let Some(rig) = task.object_mut(id) {
            let (focus, turn) = self.focus.take().unwrap_or((rig.target, 0.0));
            (rig.follow, rig.target, rig.yaw) = (None, focus, rig.yaw + turn);
        }
        Ok(())
    }

    /// So that what loads before the first frame knows where the eye is.
    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.aim(task);
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.take_input(task);
        let Some(viewpoint) = self.aim(task) else { return Ok(()) };
        for (_, input) in task.events::<ButtonInput>().filter(|(_, input)| input.pressed) {
            let direction = viewpoint.direction_at(input.pointer, task.frame()?.size);
            task.send(ObjectId::SCENE, Click { button: input.button, origin: viewpoint.position, direction });
        }
        Ok(())
    }
}

impl Camera {
    fn take_input(&mut self, task: &mut Task<Self>) {
        let (seconds, mut dragged) = (task.delta_secs(), self.dragging);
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
            if let PadInput::Axis(0, axis, level) = *input {
                self.axes.insert(axis, level);
            }
        }
        let (axis, key) =
            (|axis| self.axes.get(&axis).copied().unwrap_or(0.0), |key| f32::from(u8::from(self.keys.contains(&key))));
        let moves = task.events::<PointerInput>().filter(|(_, moved)| dragged || moved.is_captured);
        let turn = moves.map(|(_, moved)| moved.delta * DEGREES_A_PIXEL).sum::<Vec2>()
            + Vec2::new(axis(PadAxis::RightX), -axis(PadAxis::RightY)) * DEGREES_A_SECOND * seconds;
        let zoom = ZOOM_A_NOTCH.powf(task.events::<WheelInput>().map(|(_, wheel)| wheel.0).sum());
        let Some(rig) = self.cameras.last().and_then(|&id| task.object_mut(id)) else { return };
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
                DVec3::from(way * rig.speed * HASTE.powf(key(Key::ShiftLeft).max(key(Key::ShiftRight))) * seconds);
        } else {
            rig.distance = (rig.distance * zoom).min(1e9);
        }
    }

    fn aim(&mut self, task: &mut Task<Self>) -> Option<Viewpoint> {
        let rig = task.object(*self.cameras.last()?)?;
        let target = rig.target + rig.follow.and_then(|id| task.blended::<Position>(id)).unwrap_or_default().0;
        let facing = rig.follow.filter(|_| rig.kind == Kind::Follow).and_then(|id| task.blended::<Orientation>(id));
        let turn = facing.map(|facing| facing.0 * Vec3::Z).map_or(0.0, |back| back.x.atan2(back.z).to_degrees());
        let eased = self.focus.filter(|_| rig.ease > 0.0).map(|(focus, turned)| {
            let left = (-task.delta_secs() / rig.ease).exp();
            (target.lerp(focus, left.into()), turn + ((turned - turn + 180.0).rem_euclid(360.0) - 180.0) * left)
        });
        let (focus, turn) = *self.focus.insert(eased.unwrap_or((target, turn)));
        let (viewpoint, heading) = (rig.viewpoint(focus, turn), Heading(rig.yaw + turn));
        if rig.steers && self.heading.replace(heading) != Some(heading) {
            task.post(ObjectId::SCENE, heading);
        }
        task.post(ObjectId::SCENE, viewpoint);
        Some(viewpoint)
    }
}
