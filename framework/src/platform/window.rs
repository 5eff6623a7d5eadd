//! The handle by which a module draws into the window, and shapes it.

use std::sync::Arc;

use raw_window_handle::{DisplayHandle, HandleError, HasDisplayHandle, HasWindowHandle, WindowHandle};

pub(super) trait Native: HasWindowHandle + HasDisplayHandle + Send + Sync {
    fn refresh_hz(&self) -> Option<f64>;
    fn resize(&self, size: [u32; 2]);
    fn fill_screen(&self, fills: bool);
    fn capture_pointer(&self, captures: bool);
    fn allow_input_method(&self, allows: bool);
}

/// The engine's window. It stays open for as long as any clone of this does.
///
/// Some systems let only the main thread change a window, so do that in
/// [`Module::end_frame`](crate::Module::end_frame).
#[derive(Clone)]
pub struct Window {
    pub(super) native: Arc<dyn Native>,
}

impl Window {
    /// The rate of the screen that it is on, if that is known. On Wayland it is not, until a frame has been shown.
    pub fn refresh_hz(&self) -> Option<f64> {
        self.native.refresh_hz()
    }

    /// Asks for a size in pixels. If it is granted, [`Resized`](crate::WindowEvent::Resized) follows.
    pub fn resize(&self, size: [u32; 2]) {
        self.native.resize(size);
    }

    /// Has it fill its screen, or go back to what it was.
    pub fn fill_screen(&self, fills: bool) {
        self.native.fill_screen(fills);
    }

    /// Hides the pointer and keeps it in the window, or lets it go. While it is captured, only
    /// [`Motion`](crate::WindowEvent::Motion) tells of the mouse's moving. If the system refuses, each frame asks again.
    pub fn capture_pointer(&self, captures: bool) {
        self.native.capture_pointer(captures);
    }

    /// Lets the system's input method compose [text](crate::WindowEvent::Text), as for Japanese. It takes keys away
    /// from the game, so allow it only while the player types.
    pub fn allow_input_method(&self, allows: bool) {
        self.native.allow_input_method(allows);
    }
}

impl HasWindowHandle for Window {
    fn window_handle(&self) -> Result<WindowHandle<'_>, HandleError> {
        self.native.window_handle()
    }
}

impl HasDisplayHandle for Window {
    fn display_handle(&self) -> Result<DisplayHandle<'_>, HandleError> {
        self.native.display_handle()
    }
}

impl std::fmt::Debug for Window {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Window")
    }
}
