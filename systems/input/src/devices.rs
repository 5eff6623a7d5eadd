//! From the window's events to the game's.

use std::collections::BTreeSet;

use purlin::prelude::*;
use purlin::{Key, MouseButton, WindowEvent};
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::{ButtonInput, KeyInput, PointerInput, WheelInput};

/// The `input` system. It sends [`KeyInput`], [`ButtonInput`], [`PointerInput`] and [`WheelInput`],
/// which the same frame's clocks receive through the journal.
#[derive(Default)]
pub struct Input {
    keys: BTreeSet<Key>,
    buttons: BTreeSet<MouseButton>,
    pointer: Option<Vec2>,
}

/// Notes a press or a release, and says whether it is news.
fn toggle<T: Ord>(held: &mut BTreeSet<T>, which: T, pressed: bool) -> bool {
    if pressed { held.insert(which) } else { held.remove(&which) }
}

impl System for Input {
    const NAME: &str = "input";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.sends::<KeyInput>().sends::<ButtonInput>().sends::<PointerInput>().sends::<WheelInput>();
        Ok(Self::default())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let from = self.pointer;
        for &event in &task.frame()?.events {
            let pointer = self.pointer.unwrap_or_default();
            match event {
                WindowEvent::Key(key, pressed) if toggle(&mut self.keys, key, pressed) => {
                    task.send(ObjectId::SCENE, KeyInput { key, pressed })
                }
                WindowEvent::Button(button, pressed) if toggle(&mut self.buttons, button, pressed) => {
                    task.send(ObjectId::SCENE, ButtonInput { button, pressed, pointer });
                }
                WindowEvent::Pointer(position) => self.pointer = Some(position.into()),
                WindowEvent::Wheel(notches) => task.send(ObjectId::SCENE, WheelInput(notches)),
                // The releases will go to another window.
                WindowEvent::Focus(false) => {
                    std::mem::take(&mut self.keys)
                        .into_iter()
                        .for_each(|key| task.send(ObjectId::SCENE, KeyInput { key, pressed: false }));
                    for button in std::mem::take(&mut self.buttons) {
                        task.send(ObjectId::SCENE, ButtonInput { button, pressed: false, pointer });
                    }
                }
                _ => {}
            }
        }
        if let Some(position) = self.pointer.filter(|_| self.pointer != from) {
            task.send(
                ObjectId::SCENE,
                PointerInput { position, delta: from.map_or(Vec2::ZERO, |from| position - from) },
            );
        }
        Ok(())
    }
}
