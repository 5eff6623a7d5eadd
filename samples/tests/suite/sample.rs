//! Runs a sample in a folder of its own.

use std::process::{Child, Command, Stdio};

use serde_json::Value as Json;

pub const BEAMS: &str = env!("CARGO_BIN_EXE_beam_physics");
pub const FLOCK: &str = env!("CARGO_BIN_EXE_flock");
pub const SOCCER: &str = env!("CARGO_BIN_EXE_soccer");

pub struct Folder(pub tempfile::TempDir);

/// A running program, which is killed if the test ends first.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn command(&self, sample: &str, arguments: &str) -> Command {
        let mut command = Command::new(sample);
        command
            .current_dir(&self.0)
            .args(arguments.split_whitespace())
            .args(["--report", "report.json"])
            .stdout(Stdio::null());
        command.env("XDG_CONFIG_HOME", self.0.path()).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        command
    }

    pub fn report(&self) -> Json {
        serde_json::from_slice(&std::fs::read(self.0.path().join("report.json")).unwrap()).unwrap()
    }

    /// Runs without a window or a GPU, and returns the report.
    pub fn simulate(&self, sample: &str, arguments: &str) -> Json {
        let output = self.command(sample, arguments).args(["--headless", "--without", "graphics"]).output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        self.report()
    }

    pub fn hash(&self, sample: &str, arguments: &str) -> Json {
        self.simulate(sample, arguments)["state_hash"].take()
    }

    pub fn size_of(&self, file: &str) -> u64 {
        self.0.path().join(file).metadata().map_or(0, |file| file.len())
    }
}

/// Polls another process's doings. Two minutes without success fail the test.
pub fn wait_until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let found = (0..12_000).find_map(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        look()
    });
    found.unwrap_or_else(|| panic!("gave up waiting until {what}"))
}
