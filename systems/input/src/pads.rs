//! Gamepads, through gilrs: which player each one belongs to, and what it does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use gilrs::{Axis, Button, EventType};
use parking_lot::Mutex;
use purlin::{Module, Platform, Result, Window};
use purlin_interfaces::{PadAxis, PadButton, PadInput};

/// With no scene to take them, no more events than this are kept.
const BACKLOG: usize = 10_000;

/// What the thread of gilrs shares with the input systems.
#[derive(Default)]
pub(crate) struct Hub {
    /// For each player: the make of their last gamepad, and its id while it is there.
    players: Vec<([u8; 16], Option<usize>)>,
    /// With the axes as the gamepad gave them.
    pub events: Vec<PadInput>,
    pub wants_pointer: bool,
    pub fault: Option<String>,
}

impl Hub {
    pub fn players(&self) -> impl Iterator<Item = u8> {
        self.players.iter().zip(0..).filter(|((_, id), _)| id.is_some()).map(|(_, player)| player)
    }

    /// A gamepad gets back the place of one of its make that left, or else the first that is free.
    fn seat(&mut self, id: usize, make: [u8; 16]) -> usize {
        self.players.iter().position(|player| player.1 == Some(id)).unwrap_or_else(|| {
            let own = self.players.iter().position(|player| *player == (make, None));
            let player =
                own.or_else(|| self.players.iter().position(|player| player.1.is_none())).unwrap_or(self.players.len());
            self.players.resize(self.players.len().max(player + 1), (make, None));
            self.players[player] = (make, Some(id));
            self.events.push(PadInput::Connected(player as u8, true));
            player
        })
    }

    pub fn take(&mut self, id: usize, make: [u8; 16], event: EventType) {
        if self.events.len() >= BACKLOG {
            self.events.clear();
        }
        let seat = self.seat(id, make);
        let player = seat as u8;
        self.events.extend(match event {
            EventType::Disconnected => self.players[seat].1.take().map(|_| PadInput::Connected(player, false)),
            EventType::ButtonPressed(which, _) => button(which).map(|which| PadInput::Button(player, which, true)),
            EventType::ButtonReleased(which, _) => button(which).map(|which| PadInput::Button(player, which, false)),
            EventType::ButtonChanged(Button::LeftTrigger2, level, _) => {
                Some(PadInput::Axis(player, PadAxis::LeftTrigger, level))
            }
            EventType::ButtonChanged(Button::RightTrigger2, level, _) => {
                Some(PadInput::Axis(player, PadAxis::RightTrigger, level))
            }
            EventType::AxisChanged(which, level, _) => axis(which).map(|which| PadInput::Axis(player, which, level)),
            _ => None,
        });
    }
}

fn button(button: Button) -> Option<PadButton> {
    Some(match button {
        Button::South => PadButton::South,
        Button::East => PadButton::East,
        Button::North => PadButton::North,
        Button::West => PadButton::West,
        Button::DPadUp => PadButton::Up,
        Button::DPadDown => PadButton::Down,
        Button::DPadLeft => PadButton::Left,
        Button::DPadRight => PadButton::Right,
        Button::LeftTrigger => PadButton::LeftBumper,
        Button::RightTrigger => PadButton::RightBumper,
        Button::LeftTrigger2 => PadButton::LeftTrigger,
        Button::RightTrigger2 => PadButton::RightTrigger,
        Button::LeftThumb => PadButton::LeftStick,
        Button::RightThumb => PadButton::RightStick,
        Button::Select => PadButton::Select,
        Button::Start => PadButton::Start,
        _ => return None,
    })
}

fn axis(axis: Axis) -> Option<PadAxis> {
    Some(match axis {
        Axis::LeftStickX => PadAxis::LeftX,
        Axis::LeftStickY => PadAxis::LeftY,
        Axis::RightStickX => PadAxis::RightX,
        Axis::RightStickY => PadAxis::RightY,
        _ => return None,
    })
}

/// The module that listens to gamepads and holds the pointer. A headless run has neither.
pub(crate) struct Devices {
    pub hub: Arc<Mutex<Hub>>,
    window: Option<Window>,
    has_pointer: bool,
    listener: Option<(Arc<AtomicBool>, JoinHandle<()>)>,
}

/// gilrs stays on this thread, since on some systems it cannot move.
fn listen(hub: &Mutex<Hub>, is_over: &AtomicBool) {
    use gilrs::ev::filter::{Filter, Jitter, axis_dpad_to_button};
    // The dead zone is the scene's to choose, so gilrs' own is left out.
    let mut gilrs = match gilrs::GilrsBuilder::new().with_default_filters(false).set_update_state(false).build() {
        Ok(gilrs) => gilrs,
        Err(error) => return hub.lock().fault = Some(format!("gamepads cannot be used: {error}")),
    };
    gilrs.gamepads().for_each(|(id, pad)| hub.lock().take(id.into(), pad.uuid(), EventType::Connected));
    while !is_over.load(Ordering::Relaxed) {
        let event = gilrs.next_event_blocking(Some(Duration::from_millis(100)));
        if let Some(event) = event.filter_ev(&axis_dpad_to_button, &mut gilrs).filter_ev(&Jitter::new(), &mut gilrs) {
            gilrs.update(&event);
            hub.lock().take(event.id.into(), gilrs.gamepad(event.id).uuid(), event.event);
        }
    }
}

impl Module for Devices {
    const NAME: &str = "devices";

    fn start(platform: &mut Platform) -> Result<Self> {
        let mut devices =
            Self { hub: Arc::default(), window: platform.window().cloned(), has_pointer: false, listener: None };
        if devices.window.is_some() {
            let (hub, is_over) = (devices.hub.clone(), Arc::<AtomicBool>::default());
            let flag = is_over.clone();
            devices.listener = Some((
                is_over,
                std::thread::Builder::new().name("gamepads".into()).spawn(move || listen(&hub, &flag))?,
            ));
        }
        Ok(devices)
    }

    /// A scene must ask for the pointer in every frame, so one that is covered or gone lets go of it.
    fn end_frame(&mut self) -> Result<()> {
        let wants = std::mem::take(&mut self.hub.lock().wants_pointer);
        if std::mem::replace(&mut self.has_pointer, wants) != wants
            && let Some(window) = &self.window
        {
            window.capture_pointer(wants);
        }
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        let Some((is_over, thread)) = self.listener.take() else { return Ok(()) };
        is_over.store(true, Ordering::Relaxed);
        thread.join().map_err(|_| purlin::Error::new("the thread that listens to gamepads panicked"))
    }
}
