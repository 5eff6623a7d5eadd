//! A shipped game with a system of its own, run in this process.

use std::fs;

use clap::{Args, Command, FromArgMatches};
use purlin::Location;
use purlin::prelude::*;

use super::*;
use crate::App;

/// Keeps a diary, saves on its second clock, and fails when it is told to.
#[derive(Deserialize)]
struct Game {
    diary: Location,
    levels: Location,
    #[serde(default)]
    fails_at: Option<u64>,
}

impl System for Game {
    const NAME: &str = "game";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        let this: Self = setup.settings()?;
        setup.platform().writes("the diary", this.diary.as_path());
        Ok(this)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        fs::write(self.diary.as_path(), fs::read(self.levels.as_path().join("deep/one"))?)?;
        if task.clock() == 1 {
            task.request(Request::Save("slots/quick.save".into()));
            task.request(Request::Save(self.levels.as_path().join("edited.save")));
        }
        assert_ne!(Some(task.clock()), self.fails_at, "the bridge is out");
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(&())
    }

    fn restore(&mut self, _: &Saved, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

fn flags<T: Args + FromArgMatches>(words: &[&str]) -> T {
    T::from_arg_matches(&T::augment_args(Command::new("test").no_binary_name(true)).get_matches_from(words)).unwrap()
}

struct Player(tempfile::TempDir, Scene);

impl Player {
    /// The author's files are gone by the time that the player has the game.
    fn new(more: &[&str]) -> Self {
        let (author, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let at = |name| author.path().join(name);
        fs::create_dir_all(at("levels/deep")).unwrap();
        let files =
            [("scene.toml", "systems.game.diary = 'diary'"), ("levels/deep/one", "one"), ("diary", "the author's")];
        files.into_iter().for_each(|(name, text)| fs::write(at(name), text).unwrap());
        let scene = Scene::file(at("scene.toml")).set("game.levels", at("levels"));
        let (out, levels) = (folder.path().join("game"), at("levels"));
        let words = [&["--out", out.to_str().unwrap(), "--with", levels.to_str().unwrap()], more].concat();
        ship(&Registry::new().system::<Game>(), [scene.clone(), scene], "game", "home".as_ref(), &flags(&words))
            .unwrap();
        // As it is on another machine.
        Self(folder, Scene::file("elsewhere/scene.toml").set("game.levels", "/elsewhere/levels"))
    }

    fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, words: &[&str]) -> Result<()> {
        let shipped = Shipped::open(self.at("game/data"), self.0.path()).unwrap();
        let mut app = App::new("game", Registry::new().system::<Game>(), self.1.clone());
        app.shipped = Some(shipped);
        app.command = words.iter().map(|&word| word.into()).collect();
        app.run(flags(&[&["--headless", "--threads", "1"], words].concat()))
    }

    fn failures(&self) -> Vec<PathBuf> {
        let mut all: Vec<_> = self.at("home/failures").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        all.sort();
        all
    }
}

#[test]
fn what_a_shipped_game_writes_goes_to_the_players_folder() {
    let player = Player::new(&[]);
    player.run(&["--clocks", "5"]).unwrap();
    assert_eq!(fs::read_to_string(player.at("home/diary")).unwrap(), "one");
    assert!(player.at("home/slots/quick.save").is_file() && !player.at("game/data/diary").exists());
    assert!(player.at("home/levels/edited.save").is_file() && !player.at("game/data/levels/edited.save").exists());
    assert!(player.failures().is_empty());
}

#[test]
fn a_failure_leaves_its_message_and_a_recording_that_fails_alike() {
    let player = Player::new(&[]);
    let save = player.at("home/slots/quick.save");
    let (load, own) = (format!("--load={}", save.display()), player.at("my own"));
    let (loads, records) = (["--load", save.to_str().unwrap()], ["--record", own.to_str().unwrap()]);
    for (clock, more) in [(0, &[][..]), (7, &records), (300, &["--seed", "5"]), (40, &loads), (9, &[&*load])] {
        let fails = format!("game.fails_at={clock}");
        let error = player.run(&[&["--set", &fails][..], more].concat()).unwrap_err().to_string();
        let folder = player.failures().pop().unwrap();
        assert!(error.contains("the bridge is out") && error.ends_with(folder.to_str().unwrap()), "{error}");
        let message = fs::read_to_string(folder.join("message.txt")).unwrap();
        let advice = shlex::split(message.lines().last().unwrap().split_once(": ").unwrap().1).unwrap();
        let in_folder = |word: String| if folder.join(&word).exists() { folder.join(word) } else { word.into() };
        let advice: Vec<PathBuf> = advice.into_iter().map(in_folder).collect();
        let words: Vec<_> = advice.iter().map(|word| word.to_str().unwrap()).collect();
        let again = player.run(&words).unwrap_err().to_string();
        assert!(message.contains(&again) && error.starts_with(&again), "{again}\n{message}");
    }
    (0..20).for_each(|_| _ = player.run(&["--set", "game.fails_at=0"]).unwrap_err());
    assert_eq!(player.failures().len(), 11);
}

#[test]
fn a_load_takes_the_players_save_or_else_the_shipped_one() {
    let player = Player::new(&[]);
    let shipped = Shipped::open(player.at("game/data"), player.0.path()).unwrap();
    let found = || shipped.locate("levels/deep/one".into(), Some(&Request::Load(PathBuf::new())));
    assert_eq!(found(), player.at("game/data/levels/deep/one"));
    fs::write(shipped.locate(found(), Some(&Request::Save(PathBuf::new()))), "own").unwrap();
    assert_eq!(found(), player.at("home/levels/deep/one"));
    assert_eq!(shipped.locate(player.at("chosen"), Some(&Request::Save(PathBuf::new()))), player.at("chosen"));
}

#[test]
fn a_game_that_was_shipped_not_to_record_leaves_only_the_message() {
    let player = Player::new(&["--no-recording"]);
    assert!(player.run(&["--set", "game.fails_at=3"]).unwrap_err().to_string().contains("this message is in"));
    assert_eq!(player.failures()[0].read_dir().unwrap().count(), 1);
}
