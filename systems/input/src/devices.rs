//! From the devices' events to the game's.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use purlin::WindowEvent;
use purlin::prelude::*;
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::{Action, Actions, ButtonInput, KeyInput, PadAxis, PadInput, PointerInput, Shield, WheelInput};

use crate::bindings::{Control, Controls, Table};
use crate::pads::{Devices, Hub};

#[derive(Deserialize)]
#[serde(default)]
struct InputSettings {
    actions: Table,
    axes: Table,
    /// The share of a stick's way that counts for nothing.
    dead_zone: f32,
    /// Whether the pointer is hidden and held, so that the mouse can turn without end.
    capture: bool,
}

impl Default for InputSettings {
    fn default() -> Self {
        Self { actions: Table::new(), axes: Table::new(), dead_zone: 0.15, capture: false }
    }
}

impl InputSettings {
    fn checked(self) -> Result<Self> {
        match self.actions.keys().find(|name| self.axes.contains_key(*name)) {
            Some(name) => Err(Error::new(format!("`{name}` is both an action and an axis"))),
            None if !(0.0..1.0).contains(&self.dead_zone) => Err(Error::new("`dead_zone` must be from 0 to below 1")),
            None => Ok(self),
        }
    }
}

/// The `input` system. It sends [`KeyInput`], [`ButtonInput`], [`PointerInput`], [`WheelInput`],
/// [`PadInput`] and [`Action`], and posts [`Actions`]. The same frame's clocks get those through the
/// journal. A [`PadInput`] that the host or another system sends works the actions as a gamepad's does.
pub struct Input {
    settings: InputSettings,
    hub: Arc<Mutex<Hub>>,
    controls: Controls,
    /// Each stick and trigger as its gamepad gave it.
    raw: BTreeMap<(u8, PadAxis), f32>,
    pointer: Option<Vec2>,
    has_focus: bool,
    is_rebound: bool,
    posted: Actions,
}

impl System for Input {
    const NAME: &str = "input";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.sends::<KeyInput>().sends::<ButtonInput>().sends::<PointerInput>().sends::<WheelInput>();
        setup.sends::<PadInput>().receives::<PadInput>().sends::<Action>().posts::<Actions>().reads::<Shield>();
        setup.keeps_state();
        let (settings, hub) =
            (setup.settings::<InputSettings>()?.checked()?, setup.platform().module::<Devices>()?.hub.clone());
        Ok(Self {
            settings,
            hub,
            controls: Default::default(),
            raw: Default::default(),
            pointer: Default::default(),
            has_focus: true,
            is_rebound: Default::default(),
            posted: Default::default(),
        })
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        (self.settings, self.is_rebound) = (settings.read::<InputSettings>()?.checked()?, true);
        Ok(())
    }

    /// An older save does not say whose its actions are, so all count as held.
    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.take_over(&task.get(ObjectId::SCENE).cloned().unwrap_or_default(), task);
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(&self.posted)
    }

    fn restore(&mut self, saved: &Saved, task: &mut Task<Self>) -> Result<()> {
        self.take_over(&saved.read()?, task);
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        if std::mem::take(&mut self.is_rebound) {
            self.settle(task);
        }
        self.take_window_events(task)?;
        let mut hub = self.hub.lock();
        hub.wants_pointer = self.settings.capture && self.has_focus;
        if let Some(fault) = hub.fault.take() {
            task.warn(fault);
        }
        let events = std::mem::take(&mut hub.events);
        drop(hub);
        events.into_iter().for_each(|event| self.take_pad_event(event, task));
        for (_, event) in task.events::<PadInput>() {
            match *event {
                PadInput::Button(player, button, pressed) => {
                    self.controls.set(player, Control::Button(button), u8::from(pressed).into())
                }
                PadInput::Axis(player, axis, level) if level.is_finite() => {
                    self.controls.set(player, Control::Axis(axis), level)
                }
                _ => continue,
            };
            self.settle(task);
        }
        if self.controls.state != self.posted {
            self.posted.clone_from(&self.controls.state);
            task.post(ObjectId::SCENE, self.posted.clone());
        }
        Ok(())
    }
}

impl Input {
    /// Lets go of what the devices held at a save, since nobody holds it now. What the host has posted stays.
    fn take_over(&mut self, held: &Actions, task: &mut Task<Self>) {
        if *held != self.posted {
            task.post(ObjectId::SCENE, self.posted.clone());
        }
        let mut hub = self.hub.lock();
        hub.events = hub.players().map(|player| PadInput::Connected(player, true)).collect();
    }

    fn settle(&mut self, task: &mut Task<Self>) {
        self.controls.settle(&self.settings.actions, &self.settings.axes, |action| task.send(ObjectId::SCENE, action));
    }

    /// Tells of a control that has moved, and of the actions that follow.
    fn set(&mut self, player: u8, control: Control, level: f32, task: &mut Task<Self>) {
        if self.controls.set(player, control, level) {
            let (pressed, pointer) = (level != 0.0, self.pointer.unwrap_or_default());
            match control {
                Control::Key(key) => task.send(ObjectId::SCENE, KeyInput { key, pressed }),
                Control::Mouse(button) => task.send(ObjectId::SCENE, ButtonInput { button, pressed, pointer }),
                Control::Button(button) => task.send(ObjectId::SCENE, PadInput::Button(player, button, pressed)),
                Control::Axis(axis) => task.send(ObjectId::SCENE, PadInput::Axis(player, axis, level)),
            }
            self.settle(task);
        }
    }

    fn release(&mut self, which: impl Fn(u8, Control) -> bool, task: &mut Task<Self>) {
        self.raw.retain(|&(player, axis), _| !which(player, Control::Axis(axis)));
        let held: Vec<_> =
            self.controls.levels.keys().copied().filter(|&(player, control)| which(player, control)).collect();
        held.into_iter().for_each(|(player, control)| self.set(player, control, 0.0, task));
    }

    fn take_window_events(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (frame, from, mut motion) = (task.frame()?, self.pointer, Vec2::ZERO);
        for &event in &frame.events {
            // A scene that comes back from under another is told that it lost the focus, and not of getting it back.
            self.has_focus |=
                matches!(event, WindowEvent::Key(_, true) | WindowEvent::Button(_, true) | WindowEvent::Focus(true));
            let is_shielded =
                task.get::<Shield>(ObjectId::SCENE).zip(self.pointer).is_some_and(|(shield, at)| shield.covers(at));
            match event {
                WindowEvent::Button(_, true) | WindowEvent::Wheel(_) if is_shielded => {}
                WindowEvent::Key(key, pressed) => self.set(0, Control::Key(key), u8::from(pressed).into(), task),
                WindowEvent::Button(button, pressed) => {
                    self.set(0, Control::Mouse(button), u8::from(pressed).into(), task)
                }
                WindowEvent::Pointer(position) => self.pointer = Some(position.into()),
                WindowEvent::Motion(delta) if self.has_focus => motion += Vec2::from(delta),
                WindowEvent::Wheel(notches) => task.send(ObjectId::SCENE, WheelInput(notches)),
                // The releases will go to another window.
                WindowEvent::Focus(false) => {
                    self.has_focus = false;
                    self.release(|_, _| true, task);
                }
                _ => {}
            }
        }
        let moved = if self.settings.capture {
            let position = *self.pointer.insert(Vec2::from(frame.size.map(|side| side as f32)) / 2.0);
            (motion != Vec2::ZERO).then_some(PointerInput { position, delta: motion, is_captured: true })
        } else {
            let moved = self.pointer.filter(|_| self.pointer != from);
            moved.map(|position| PointerInput {
                position,
                delta: from.map_or(Vec2::ZERO, |from| position - from),
                is_captured: false,
            })
        };
        if let Some(moved) = moved {
            task.send(ObjectId::SCENE, moved);
        }
        Ok(())
    }

    fn take_pad_event(&mut self, event: PadInput, task: &mut Task<Self>) {
        match event {
            PadInput::Button(player, button, pressed) => {
                self.set(player, Control::Button(button), u8::from(pressed).into(), task)
            }
            // The dead zone is round, so a stick's two axes are worked out together.
            PadInput::Axis(player, axis, level) => {
                self.raw.insert((player, axis), level);
                let sticks = [[PadAxis::LeftX, PadAxis::LeftY], [PadAxis::RightX, PadAxis::RightY]];
                let axes = sticks
                    .iter()
                    .find(|stick| stick.contains(&axis))
                    .map_or(std::slice::from_ref(&axis), |stick| stick);
                let raw = |this: &Self, axis| this.raw.get(&(player, axis)).copied().unwrap_or(0.0);
                let (length, dead) =
                    (axes.iter().map(|&axis| raw(self, axis).powi(2)).sum::<f32>().sqrt(), self.settings.dead_zone);
                let scale = if length > dead { ((length - dead) / (1.0 - dead)).min(1.0) / length } else { 0.0 };
                axes.iter().for_each(|&axis| self.set(player, Control::Axis(axis), raw(self, axis) * scale, task));
            }
            PadInput::Connected(player, _) => {
                self.release(
                    |whose, control| whose == player && matches!(control, Control::Button(_) | Control::Axis(_)),
                    task,
                );
                task.send(ObjectId::SCENE, event);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use gilrs::{Axis, Button, EventType};
    use purlin_interfaces::PadButton;

    use super::*;

    #[test]
    fn an_unplugged_gamepad_is_released_and_centred_and_gets_its_player_back() {
        let scene = Scene::new().set("input.actions.jump", ["pad.South"]).set("input.axes.steer", ["pad.LeftX"]);
        let mut engine =
            Engine::builder(Registry::new().system::<Input>()).scene(scene).receives::<PadInput>().build().unwrap();
        let (hub, code) = (engine.system::<Input>().unwrap().hub.clone(), Button::South.to_nec().unwrap());
        let mut feed = |events: &[(usize, u8, EventType)]| {
            events.iter().for_each(|&(id, make, event)| hub.lock().take(id, [make; 16], event));
            engine.step().unwrap();
            let actions: Actions = engine.get(ObjectId::SCENE).cloned().unwrap_or_default();
            let events: Vec<_> =
                engine.take_events::<PadInput>().unwrap().into_iter().map(|(_, event)| event).collect();
            (events, actions.is_held(1, "jump"), actions.axis(1, "steer"))
        };
        let (press, stick) = (EventType::ButtonPressed(Button::South, code), |level| {
            EventType::AxisChanged(Axis::LeftStickX, level, code)
        });
        feed(&[(0, 1, EventType::Connected), (1, 2, EventType::Connected)]);
        assert_eq!(feed(&[(1, 2, stick(0.1))]), (vec![], false, 0.0));
        let held = vec![PadInput::Button(1, PadButton::South, true), PadInput::Axis(1, PadAxis::LeftX, -1.0)];
        assert_eq!(feed(&[(1, 2, press), (1, 2, stick(-1.0))]), (held, true, -1.0));

        let gone = vec![
            PadInput::Button(1, PadButton::South, false),
            PadInput::Axis(1, PadAxis::LeftX, 0.0),
            PadInput::Connected(1, false),
        ];
        assert_eq!(feed(&[(1, 2, EventType::Disconnected)]), (gone, false, 0.0));
        feed(&[(0, 1, EventType::Disconnected)]);
        assert_eq!(feed(&[(7, 2, EventType::Connected)]), (vec![PadInput::Connected(1, true)], false, 0.0));
    }
}
