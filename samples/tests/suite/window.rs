//! The samples in a real window, under an X server of their own, driven by real key and mouse events.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::sample::*;

struct Desktop {
    folder: Folder,
    sample: Running,
    window: String,
    display: String,
    _server: Running,
}

fn xdotool(display: &str, arguments: &str) -> Option<String> {
    let output = Command::new("xdotool")
        .env("DISPLAY", display)
        .args(arguments.split(' '))
        .output()
        .expect("these tests need xdotool");
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

impl Desktop {
    /// The run is recorded, and the recording's growth shows that clocks are running.
    fn open(sample: &str, title: &str, arguments: &str) -> Self {
        // A server would reset whenever xdotool leaves, and turn away a sample that connects just then.
        let server = Command::new("Xvfb")
            .args(["-displayfd", "1", "-screen", "0", "800x600x24", "-nolisten", "tcp", "-noreset"])
            .stdout(Stdio::piped())
            .spawn();
        let mut server = Running(server.expect("these tests need Xvfb"));
        let display = format!(":{}", BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap());
        let folder = Folder::new();
        let sample = Running(
            folder
                .command(sample, arguments)
                .args(["--size", "480x320", "--record", "run", "--threads", "2"])
                .env("DISPLAY", &display)
                .spawn()
                .unwrap(),
        );
        let window =
            wait_until("the window opens", || xdotool(&display, &format!("search --onlyvisible --name {title}")));
        let desktop = Self { folder, sample, window, display, _server: server };
        desktop.act("windowfocus --sync WINDOW");
        desktop
    }

    fn send(&self, action: &str) {
        xdotool(&self.display, &action.replace("WINDOW", &self.window)).expect(action);
    }

    /// Returns once some thirty clocks have run after the action.
    fn act(&self, action: &str) {
        self.send(action);
        for _ in 0..2 {
            let before = self.folder.size_of("run");
            wait_until("clocks run", || (self.folder.size_of("run") > before + 400).then_some(()));
        }
    }

    fn quit_by(mut self, action: &str) -> Folder {
        self.send(action);
        assert!(wait_until("the sample ends", || self.sample.0.try_wait().unwrap()).success());
        self.folder
    }
}

#[test]
#[ignore = "needs Xvfb and xdotool"]
fn beam_physics_answers_to_clicks_keys_and_resizing() {
    const SCENE: &str = "--set beams=100 --set thrower.script=[]";
    let desktop = Desktop::open(BEAMS, "beam_physics", &format!("{SCENE} --screenshot last.png"));
    desktop.act("mousemove --window WINDOW 240 160 click 1");
    desktop.act("key r");
    desktop.act("click 1");
    desktop.act("key p n s s p m plus plus minus");
    desktop.act("windowsize WINDOW 1 1");
    desktop.act("windowsize WINDOW 400 300");
    desktop.act("mousemove --window WINDOW 200 150 mousedown 3 mousemove_relative 40 0 mouseup 3 click 1");
    let folder = desktop.quit_by("key Escape");

    let report = folder.report();
    assert_eq!(
        (&report["object_count"], &report["mode"]),
        (&107.into(), &"free-step".into()),
        "two balls since the restart"
    );
    assert_eq!(report["threads"], 3);
    assert!(
        report["systems"]["graphics"]["status"] == "running"
            && report["systems"]["graphics"]["stats"]["frames_drawn"].as_u64() > Some(10)
    );
    assert_eq!(image::image_dimensions(folder.0.path().join("last.png")).unwrap(), (400, 300));
    assert_eq!(folder.hash(BEAMS, &format!("{SCENE} --replay run")), report["state_hash"]);
}

#[test]
#[ignore = "needs Xvfb and xdotool"]
fn an_elastic_flock_with_live_input_and_its_menu_replays_on_other_threads() {
    const SCENE: &str = "--set agents=1000 --set squads=6 --set routing.lag=elastic";
    let desktop = Desktop::open(FLOCK, "flock", SCENE);
    for action in [
        "key m",
        "key Escape",
        "key Escape",
        "key Escape",
        "key Down Return",
        "key s s",
        "key Escape",
        "mousemove --window WINDOW 240 112 click 1",
        "key Escape",
    ] {
        desktop.act(action);
    }
    let folder = desktop.quit_by("key Up Return");
    let report = folder.report();
    assert!(report["mode"] == "free-step" && report["systems"]["menu"]["updates"].as_u64() > Some(4));
    for threads in [1, 8] {
        let replayed = folder.simulate(FLOCK, &format!("{SCENE} --replay run --threads {threads}"));
        assert_eq!((&replayed["clocks"], &replayed["state_hash"]), (&report["clocks"], &report["state_hash"]));
    }
}

#[test]
#[ignore = "needs Xvfb and xdotool"]
fn beam_physics_runs_backwards_over_a_restart_while_a_key_is_held_and_its_recording_still_replays() {
    const SCENE: &str = "--set beams=100";
    let desktop = Desktop::open(BEAMS, "beam_physics", SCENE);
    desktop.send("key r sleep 0.2 keydown BackSpace sleep 0.8");
    desktop.act("keyup BackSpace");
    let folder = desktop.quit_by("key Escape");
    let live = folder.report();
    assert!(live["history"]["rewinds"].as_u64() > Some(0), "{}", live["history"]);
    let replayed = folder.simulate(BEAMS, &format!("{SCENE} --replay run"));
    assert!(replayed["state_hash"] == live["state_hash"] && replayed["clocks"].as_u64() > live["clocks"].as_u64());
}
