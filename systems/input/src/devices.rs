//! From the devices' events to the game's.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use purlin::math;
use purlin::prelude::*;
use purlin::{Memento, MouseButton, WindowEvent};
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::{Action, Actions, ButtonInput, KeyInput, PadAxis, PadInput, PointerInput, Shield, WheelInput};

use crate::bindings::{Control, Controls, Seat, Seats, Table};
use crate::interface::Shielded;
use crate::pads::{Devices, Hub};
use crate::router::{Route, Router};
use purlin_interfaces::plumbing::{Covered, UiClaims, UiInput};

#[derive(Deserialize)]
#[serde(default)]
struct InputSettings {
    actions: Table,
    axes: Table,
    seats: BTreeMap<u8, Seat>,
    /// The share of a stick's way that counts for nothing.
    dead_zone: f32,
    /// Whether the pointer is hidden and held, so that the mouse can turn without end.
    capture: bool,
}

impl Default for InputSettings {
    fn default() -> Self {
        Self { actions: Table::new(), axes: Table::new(), seats: BTreeMap::new(), dead_zone: 0.15, capture: false }
    }
}

impl InputSettings {
    /// Takes its bindings out.
    fn checked(mut self) -> Result<(Self, Seats)> {
        if !(0.0..1.0).contains(&self.dead_zone) {
            return Err(Error::new("`dead_zone` must be from 0 to below 1"));
        }
        let common = Seat { actions: std::mem::take(&mut self.actions), axes: std::mem::take(&mut self.axes) };
        Seats::new(common, std::mem::take(&mut self.seats)).map(|seats| (self, seats))
    }
}

/// The `input` system. It sends [`KeyInput`], [`ButtonInput`], [`PointerInput`], [`WheelInput`],
/// [`PadInput`] and [`Action`], and posts [`Actions`]. The same frame's clocks get those through the
/// journal. A [`PadInput`] that the host or another system sends works the actions as a gamepad's does.
pub struct Input {
    settings: InputSettings,
    /// As the settings have them, and as they hold on this machine.
    all_seats: Seats,
    seats: Seats,
    /// In a session: the player of this machine, if it has one. A spectator's controls are player 0's, and reach only frame systems.
    local: Option<Option<u8>>,
    router: Router,
    /// Whether the left button went down behind a shield.
    is_shielding: bool,
    hub: Arc<Mutex<Hub>>,
    controls: Controls,
    /// Each stick and trigger as its gamepad gave it.
    raw: BTreeMap<(u8, PadAxis), f32>,
    pointer: Option<Vec2>,
    has_focus: bool,
    is_rebound: bool,
    posted: Actions,
    /// A copy of that, once a snapshot has asked.
    memento: Option<Memento>,
}

impl System for Input {
    const NAME: &str = "input";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.sends::<KeyInput>().sends::<ButtonInput>().sends::<PointerInput>().sends::<WheelInput>();
        setup.sends::<PadInput>().receives::<PadInput>().sends::<Action>().posts::<Actions>().reads::<Shield>();
        setup.reads::<Covered>().reads::<UiClaims>().sends::<UiInput>().sends::<Shielded>().keeps_state();
        setup.rewinds();
        let ((settings, seats), hub) =
            (setup.settings::<InputSettings>()?.checked()?, setup.platform().module::<Devices>()?.hub.clone());
        Ok(Self {
            settings,
            all_seats: seats.clone(),
            seats,
            local: None,
            router: Router::default(),
            is_shielding: false,
            hub,
            controls: Default::default(),
            raw: Default::default(),
            pointer: Default::default(),
            has_focus: true,
            is_rebound: Default::default(),
            posted: Default::default(),
            memento: None,
        })
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        ((self.settings, self.all_seats), self.is_rebound) = (settings.read::<InputSettings>()?.checked()?, true);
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

    fn memento(&mut self) -> Option<Memento> {
        /// About what a few held actions take.
        const BYTES: usize = 400;
        Some(self.memento.get_or_insert_with(|| Memento::new(self.posted.clone(), BYTES)).clone())
    }

    /// The devices are not wound back, so the game hears what they hold now.
    fn rewind(&mut self, memento: &Memento, task: &mut Task<Self>) -> Result<()> {
        if *memento.get::<Actions>()? != self.posted {
            task.post(ObjectId::SCENE, self.posted.clone());
        }
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let frame = task.frame()?;
        let local = frame.status.session.map(|session| session.player);
        // The game may have input that was sent before this system started, and must hear what is held now.
        let has_moved = std::mem::replace(&mut self.local, local) != local;
        self.is_rebound |= has_moved;
        if self.is_rebound {
            self.seats =
                local.map_or_else(|| self.all_seats.clone(), |player| self.all_seats.for_only(player.unwrap_or(0)));
        }
        let fidget = |seed| crate::monkey::fidget(&mut self.controls.monkey, self.seats.of(0), seed, frame.number);
        if std::mem::take(&mut self.is_rebound) | frame.monkey.is_some_and(fidget) {
            self.settle(task);
        }
        self.take_window_events(task)?;
        let mut hub = self.hub.lock();
        hub.wants_pointer = self.is_captured(task) && self.has_focus;
        if let Some(fault) = hub.fault.take() {
            task.warn(fault);
        }
        let events = std::mem::take(&mut hub.events);
        drop(hub);
        events.into_iter().for_each(|event| self.take_pad_event(event, task));
        for (_, event) in task.events::<PadInput>() {
            let (player, control, level) = match *event {
                PadInput::Button(player, button, pressed) => {
                    (player, Control::Button(button), u8::from(pressed).into())
                }
                PadInput::Axis(player, axis, level) if level.is_finite() => (player, Control::Axis(axis), level),
                _ => continue,
            };
            let level = self.route(player, control, level, task);
            self.controls.set(player, control, level);
            self.settle(task);
        }
        if let Some(route) = route_of(&self.seats, self.free_pointer(task), task) {
            self.router.repeat(&route);
        }
        self.router.commands.drain(..).for_each(|command| task.send_to_frames(ObjectId::SCENE, command));
        if self.controls.state != self.posted || has_moved {
            self.posted.clone_from(&self.controls.state);
            self.memento = None;
            task.post(ObjectId::SCENE, self.posted.clone());
        }
        Ok(())
    }
}

/// `None` in a scene with no `ui`.
fn route_of<'a, 't: 'a>(seats: &'a Seats, pointer: Option<Vec2>, task: &Task<'t, Input>) -> Option<Route<'a>> {
    Some(Route { claims: task.get(ObjectId::SCENE)?, seats, pointer, now: task.frame().ok()?.real_time })
}

fn send<E: Event>(event: E, is_muted: bool, task: &mut Task<Input>) {
    if is_muted { task.send_to_frames(ObjectId::SCENE, event) } else { task.send(ObjectId::SCENE, event) }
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

    /// A menu that the keyboard's player works gets the pointer back.
    fn is_captured(&self, task: &Task<Self>) -> bool {
        let is_in_menu = |claims: &UiClaims| claims.navigating.iter().any(|whose| whose.is_none_or(|whose| whose == 0));
        self.settings.capture && !task.get(ObjectId::SCENE).is_some_and(is_in_menu)
    }

    /// One that is captured points at no part of the interface, not even at a crosshair.
    fn free_pointer(&self, task: &Task<Self>) -> Option<Vec2> {
        self.pointer.filter(|_| !self.is_captured(task))
    }

    fn settle(&mut self, task: &mut Task<Self>) {
        self.controls.settle(&self.seats, |action, is_muted| send(action, is_muted, task));
    }

    /// The level that the game is to see, once the interface has had its pick.
    fn route(&mut self, player: u8, control: Control, level: f32, task: &Task<Self>) -> f32 {
        let route = route_of(&self.seats, self.free_pointer(task), task);
        if route.is_none_or(|route| self.router.passes(player, control, level, &route)) { level } else { 0.0 }
    }

    fn take(&mut self, player: u8, control: Control, level: f32, task: &mut Task<Self>) {
        let level = self.route(player, control, level, task);
        self.set(player, control, level, task);
    }

    /// Tells of a control that has moved, and of the actions that follow.
    fn set(&mut self, player: u8, control: Control, level: f32, task: &mut Task<Self>) {
        if self.controls.set(player, control, level) {
            let (pressed, pointer) = (level != 0.0, self.pointer.unwrap_or_default());
            match control {
                Control::Key(key) => task.send(ObjectId::SCENE, KeyInput { key, pressed }),
                // What is for the clocks waits through a pause, and a click must not land on a world that has moved on.
                Control::Mouse(button) => {
                    let is_muted = pressed && task.frame().is_ok_and(|frame| frame.status.paused);
                    self.controls.muted.extend(is_muted.then_some(control));
                    send(ButtonInput { button, pressed, pointer }, is_muted, task);
                }
                Control::Button(button) => task.send(ObjectId::SCENE, PadInput::Button(player, button, pressed)),
                Control::Axis(axis) => task.send(ObjectId::SCENE, PadInput::Axis(player, axis, level)),
            }
            self.settle(task);
        }
    }

    fn release(&mut self, which: impl Fn(u8, Control) -> bool, task: &mut Task<Self>) {
        self.raw.retain(|&(player, axis), _| !which(player, Control::Axis(axis)));
        self.router.release(&which);
        let held: Vec<_> =
            self.controls.levels.keys().copied().filter(|&(player, control)| which(player, control)).collect();
        held.into_iter().for_each(|(player, control)| self.set(player, control, 0.0, task));
    }

    fn is_shielded(&self, task: &Task<Self>) -> bool {
        let mut shields = task.iter::<&Shield>().map(|(_, shield)| shield).chain(task.get(ObjectId::SCENE));
        self.pointer.is_some_and(|pointer| shields.any(|shield| shield.covers(pointer)))
    }

    /// Behind a shield, the left button is for an overlay's buttons alone.
    fn take_button(&mut self, button: MouseButton, pressed: bool, task: &mut Task<Self>) {
        let level = self.route(0, Control::Mouse(button), u8::from(pressed).into(), task);
        let is_shielded = level != 0.0 && self.is_shielded(task);
        if button == MouseButton::Left && std::mem::replace(&mut self.is_shielding, is_shielded) | is_shielded {
            let pointer = self.pointer.unwrap_or_default();
            task.send_to_frames(ObjectId::SCENE, Shielded(ButtonInput { button, pressed, pointer }));
        }
        self.set(0, Control::Mouse(button), if is_shielded { 0.0 } else { level }, task);
    }

    fn take_window_events(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (frame, from, mut motion) = (task.frame()?, self.pointer, Vec2::ZERO);
        for &event in &frame.events {
            // A scene that comes back from under another is told that it lost the focus, and not of getting it back.
            self.has_focus |=
                matches!(event, WindowEvent::Key(_, true) | WindowEvent::Button(_, true) | WindowEvent::Focus(true));
            let covered = task.get::<Covered>(ObjectId::SCENE);
            let is_covered = covered.zip(self.pointer).is_some_and(|(it, at)| it.area.covers(at));
            let claims = task.get::<UiClaims>(ObjectId::SCENE);
            let is_typing = claims.is_some_and(|claims| claims.is_typing && self.router.yields(0, claims));
            match event {
                WindowEvent::Button(_, true) | WindowEvent::Wheel(_) if is_covered => {}
                WindowEvent::Key(_, true) | WindowEvent::Text(_) if covered.is_some_and(|it| it.takes_keys) => {}
                WindowEvent::Key(key, pressed) => self.take(0, Control::Key(key), u8::from(pressed).into(), task),
                WindowEvent::Button(button, pressed) => self.take_button(button, pressed, task),
                WindowEvent::Pointer(position) => {
                    self.pointer = Some(position.into());
                    self.router.commands.extend(claims.map(|_| UiInput::Point(position.into())));
                }
                WindowEvent::Text(letter) if is_typing || self.router.is_starting_to_type => {
                    self.router.commands.push(UiInput::Text(letter))
                }
                WindowEvent::Repeat(key) if is_typing => self.router.commands.push(UiInput::Key(key)),
                WindowEvent::Motion(delta) if self.has_focus => motion += Vec2::from(delta),
                WindowEvent::Wheel(notches) => {
                    match route_of(&self.seats, self.free_pointer(task), task).and_then(|route| route.pointer_on_ui()) {
                        Some(pointer) => self.router.commands.push(UiInput::Wheel(pointer, notches)),
                        None if self.is_shielded(task) => {}
                        None => task.send(ObjectId::SCENE, WheelInput(notches)),
                    }
                }
                // The releases will go to another window.
                WindowEvent::Focus(false) => {
                    self.has_focus = false;
                    self.release(|_, _| true, task);
                }
                _ => {}
            }
        }
        let moved = if self.is_captured(task) {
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
                self.take(player, Control::Button(button), u8::from(pressed).into(), task)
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
                let (length, dead) = (
                    axes.iter().map(|&axis| math::powi(raw(self, axis), 2)).sum::<f32>().sqrt(),
                    self.settings.dead_zone,
                );
                let scale = if length > dead { ((length - dead) / (1.0 - dead)).min(1.0) / length } else { 0.0 };
                axes.iter().for_each(|&axis| self.take(player, Control::Axis(axis), raw(self, axis) * scale, task));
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
