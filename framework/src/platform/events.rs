//! What the window reports.

use serde::{Deserialize, Serialize};

/// Something that happened to the window, or that a host [injected](crate::Engine::inject).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum WindowEvent {
    /// A key went down (`true`) or up. Auto-repeat is left out.
    Key(Key, bool),
    /// A mouse button went down (`true`) or up.
    Button(MouseButton, bool),
    /// The pointer moved to this many pixels from the top left corner.
    Pointer([f32; 2]),
    /// The mouse moved by this much, in its own units, wherever the pointer is.
    Motion([f32; 2]),
    /// The wheel turned by this many notches, away from the user being positive.
    Wheel(f32),
    /// The window gained (`true`) or lost the keyboard's focus.
    Focus(bool),
    /// The window now has this width and height in pixels. Either may be 0.
    Resized([u32; 2]),
    /// The window now has this [scale factor](crate::Frame::scale).
    Scale(f32),
    /// A character was typed, by the keyboard's layout or an input method. It repeats while its key is held.
    Text(char),
    /// A key that is held has repeated.
    Repeat(Key),
}

/// A button of the mouse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub enum MouseButton {
    Left,
    Right,
    Middle,
    Back,
    Forward,
}

macro_rules! keys {
    ($($key:ident $(= $code:ident)?),* $(,)?) => {
        /// A key, named after what is in its place on a US keyboard.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "the names say it all")]
        pub enum Key {
            $($key),*
        }

        #[cfg(feature = "window")]
        impl Key {
            pub(super) fn from_code(code: winit::keyboard::KeyCode) -> Option<Self> {
                match code {
                    $(keys!(@code $key $($code)?) => Some(Self::$key),)*
                    _ => None,
                }
            }
        }
    };
    (@code $key:ident) => { winit::keyboard::KeyCode::$key };
    (@code $key:ident $code:ident) => { winit::keyboard::KeyCode::$code };
}

keys! {
    A = KeyA, B = KeyB, C = KeyC, D = KeyD, E = KeyE, F = KeyF, G = KeyG, H = KeyH, I = KeyI,
    J = KeyJ, K = KeyK, L = KeyL, M = KeyM, N = KeyN, O = KeyO, P = KeyP, Q = KeyQ, R = KeyR,
    S = KeyS, T = KeyT, U = KeyU, V = KeyV, W = KeyW, X = KeyX, Y = KeyY, Z = KeyZ,
    Digit0, Digit1, Digit2, Digit3, Digit4, Digit5, Digit6, Digit7, Digit8, Digit9,
    F1, F2, F3, F4, F5, F6, F7, F8, F9, F10, F11, F12,
    Up = ArrowUp, Down = ArrowDown, Left = ArrowLeft, Right = ArrowRight,
    Space, Enter, Escape, Tab, Backspace, Insert, Delete, Home, End, PageUp, PageDown, CapsLock, Pause,
    ShiftLeft, ShiftRight, ControlLeft, ControlRight, AltLeft, AltRight, SuperLeft, SuperRight,
    Backquote, Minus, Equal, BracketLeft, BracketRight, Backslash, Semicolon, Quote, Comma, Period, Slash,
    Numpad0, Numpad1, Numpad2, Numpad3, Numpad4, Numpad5, Numpad6, Numpad7, Numpad8, Numpad9,
    NumpadAdd, NumpadSubtract, NumpadMultiply, NumpadDivide, NumpadDecimal, NumpadEnter,
}
