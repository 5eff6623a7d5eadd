//! A shipped game on Windows opens no console, and so must speak in other ways.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use purlin::{Error, Result};

/// Copies the running program, and returns its size.
pub(super) fn copy_program(to: &Path) -> Result<u64> {
    let copy = || {
        let size = std::fs::copy(std::env::current_exe()?, to)?;
        if cfg!(windows) {
            mark_as_windowed(std::fs::File::options().read(true).write(true).open(to)?)?;
        }
        Ok(size)
    };
    copy().map_err(|error: std::io::Error| Error::cannot_write(to, error))
}

/// Does to a linked program what `#![windows_subsystem = "windows"]` would have, so that the author's own runs keep
/// their console. The offsets are those of the PE format.
fn mark_as_windowed(mut program: std::fs::File) -> std::io::Result<()> {
    const PLACE_OF_THE_HEADER: u64 = 0x3C;
    const SUBSYSTEM: u64 = 0x5C;
    const WINDOWS_GUI: u16 = 2;
    let mut header = [0; 4];
    program.seek(SeekFrom::Start(PLACE_OF_THE_HEADER))?;
    program.read_exact(&mut header)?;
    program.seek(SeekFrom::Start(u64::from(u32::from_le_bytes(header)) + SUBSYSTEM))?;
    program.write_all(&WINDOWS_GUI.to_le_bytes())
}

/// How a shipped game reaches its player.
pub(crate) struct Desktop {
    has_terminal: bool,
}

impl Desktop {
    /// From here on, messages go to the terminal that has started the game, if one has.
    pub fn join() -> Self {
        Self { has_terminal: native::attach_to_terminal() }
    }

    /// Shows an error that nobody would see otherwise, and waits until it is dismissed.
    pub fn tell(&self, title: &str, error: &Error) {
        if !self.has_terminal {
            native::show(title, &error.to_string());
        }
    }
}

#[cfg(windows)]
#[allow(unsafe_code)]
mod native {
    use windows_sys::Win32::System::Console::{ATTACH_PARENT_PROCESS, AttachConsole};
    use windows_sys::Win32::UI::WindowsAndMessaging::{MB_ICONERROR, MB_SETFOREGROUND, MessageBoxW};

    pub fn attach_to_terminal() -> bool {
        // SAFETY: it takes no pointer.
        unsafe { AttachConsole(ATTACH_PARENT_PROCESS) != 0 }
    }

    pub fn show(title: &str, text: &str) {
        let [title, text] = [title, text].map(|text| text.encode_utf16().chain([0]).collect::<Vec<_>>());
        // SAFETY: both texts end in a NUL, and outlive the call.
        unsafe { MessageBoxW(std::ptr::null_mut(), text.as_ptr(), title.as_ptr(), MB_ICONERROR | MB_SETFOREGROUND) };
    }
}

/// Here a program keeps its standard error, however it is started.
#[cfg(not(windows))]
mod native {
    pub fn attach_to_terminal() -> bool {
        true
    }

    pub fn show(_: &str, _: &str) {}
}
