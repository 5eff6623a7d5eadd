//! The player's options.

use std::path::Path;

use purlin::{Key, Trial};
use purlin_interfaces::Actions;
use serde_json::{Value as Json, json};

use crate::support::*;

/// With a null, it resets the option.
#[derive(Clone, Serialize, Deserialize)]
struct Choose(String, String);

impl Event for Choose {
    const NAME: &str = "choose";
}

#[derive(Default)]
struct Screen {
    volume: Option<f32>,
    language: Option<String>,
}

impl System for Screen {
    const NAME: &str = "screen";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Choose>();
        Ok(Self::default())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        for (_, Choose(name, value)) in task.events::<Choose>() {
            match serde_json::from_str(value)? {
                Json::Null => task.reset_option(name),
                Json::Number(number) => task.set_option(name, number.as_f64()),
                value => task.set_option(name, value),
            }
        }
        (self.volume, self.language) = (task.option("audio.volume"), task.option("game.language"));
        Ok(())
    }
}

const SCENE: &str = "systems = { screen = {}, geometry = {}, audio.volume = 0.8, input.actions.jump = ['Space'] }";

fn builder(file: &Path) -> purlin::EngineBuilder {
    engine_for(purlin_standard::registry().system::<Screen>(), SCENE).options(file)
}

fn choose(trial: &mut Trial, name: &str, value: Json) {
    trial.send(ObjectId::SCENE, Choose(name.into(), value.to_string())).run(3);
}

/// The volume, the language, and which key jumps.
fn state(trial: &mut Trial) -> (f32, String, Key) {
    let jumps = |&key: &Key| {
        let is_held = trial.press(key).run(2).get::<Actions>(ObjectId::SCENE).is_some_and(|it| it.is_held(0, "jump"));
        trial.release(key).run(2);
        is_held
    };
    let key = [Key::Space, Key::J].into_iter().find(jumps).unwrap();
    let screen = trial.system::<Screen>().unwrap();
    (screen.volume.unwrap(), screen.language.clone().unwrap_or_default(), key)
}

fn choose_all(trial: &mut Trial) {
    for (name, value) in
        [("audio.volume", json!(0.25)), ("input.actions.jump", json!(["J"])), ("game.language", json!("ελ"))]
    {
        choose(trial, name, value);
    }
}

#[test]
fn options_hold_through_restarts_loads_and_runs_and_are_in_no_save() {
    let folder = tempfile::tempdir().unwrap();
    let [file, early, late] = ["new/options.toml", "early", "late"].map(|name| folder.path().join(name));
    let (usual, chosen) = ((0.8, String::new(), Key::Space), (0.25, "ελ".to_owned(), Key::J));
    let mut trial = Trial::of(builder(&file));
    assert_eq!(state(&mut trial), usual);
    trial.request(Request::Save(early.clone())).unwrap();
    choose_all(trial.run(1));
    for request in [Request::Save(late.clone()), Request::Restart, Request::Load(early)] {
        trial.request(request).unwrap();
        assert_eq!(state(trial.run(1)), chosen);
    }
    drop(trial);
    assert_eq!(state(&mut Trial::of(builder(&folder.path().join("none")).load(late))), usual);
    assert_eq!(state(&mut Trial::of(builder(&file).set("audio.volume", "0.5"))), (0.5, "ελ".into(), Key::J));

    let mut trial = Trial::of(builder(&file));
    assert_eq!(state(&mut trial), chosen);
    choose(&mut trial, "input", Json::Null);
    assert_eq!((state(&mut trial).2, trial.warnings()), (Key::Space, vec![]));
    drop(trial);
    assert_eq!(state(&mut Trial::of(builder(&file))), (0.25, "ελ".into(), Key::Space));
}

#[test]
fn a_file_of_the_first_format_opens() {
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1-options.toml");
    assert_eq!(state(&mut Trial::of(builder(&frozen))), (0.25, "ελ".into(), Key::J));
}

#[test]
fn an_option_that_is_refused_is_taken_back_and_a_clock_systems_setting_is_no_option() {
    let folder = tempfile::tempdir().unwrap();
    let mut trial = Trial::of(builder(&folder.path().join("options.toml")));
    choose_all(&mut trial);
    choose(&mut trial, "audio.volume", json!(-1));
    choose(&mut trial, "input.actions.jump", json!(["NoSuchKey"]));
    assert_says(trial.warnings().concat(), &["volume", "NoSuchKey"]);
    assert_eq!(state(&mut trial), (0.25, "ελ".into(), Key::J));
    trial.send(ObjectId::SCENE, Choose("geometry.every".into(), "2".into()));
    assert_says((0..3).try_for_each(|_| trial.step()).unwrap_err(), &["part of the simulation"]);
}

#[test]
fn a_file_that_is_damaged_or_too_new_is_a_warning_and_is_never_written_over() {
    for (text, words) in [("audio.volume = ", "options.toml"), ("format = 2", "format 2")] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("options.toml");
        std::fs::write(&file, text).unwrap();
        let mut trial = Trial::of(builder(&file));
        assert_eq!(state(&mut trial).0, 0.8);
        assert_says(trial.warnings().concat(), &["are not used", words]);
        choose_all(&mut trial);
        drop(trial);
        assert_eq!(std::fs::read_to_string(folder.path().join("options.toml.damaged")).unwrap(), text);
        assert_eq!(state(&mut Trial::of(builder(&file))).0, 0.25);
    }
}

#[test]
fn a_kept_volume_is_heard_from_the_first_sample() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("options.toml");
    std::fs::write(&file, "audio.volume = 0.25").unwrap();
    let scene =
        || engine("[[objects]]\naudio = { sound = 'sounds/thud.wav', autoplay = true, volume = 0.5 }").clocks(20);
    let [loud, quiet] =
        [scene(), scene().options(&file)].map(|it| mixed(it).iter().map(|it| it[0].abs()).fold(0.0, f32::max));
    assert!((quiet / loud - 0.25).abs() < 0.02, "{quiet} and {loud}");
}

#[test]
fn what_the_file_cannot_hold_is_refused_at_once_and_keys_with_dots_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("options.toml");
    let mut trial = Trial::of(builder(&file));
    choose_all(&mut trial);
    choose(&mut trial, "game.best", json!({ "level1.toml": true }));
    trial.send(ObjectId::SCENE, Choose("game.slots".into(), "[true, null]".into()));
    assert_says((0..3).try_for_each(|_| trial.step()).unwrap_err(), &["`game.slots`", "TOML cannot hold it"]);
    drop(trial);
    assert_says(std::fs::read_to_string(&file).unwrap(), &["[game.best]\n\"level1.toml\" = true"]);
    assert_eq!(state(&mut Trial::of(builder(&file))).0, 0.25);
}
