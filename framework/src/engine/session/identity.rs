//! What two machines must agree in to share a game, in a form that says where they do not.

use serde::{Deserialize, Serialize};

use crate::codec::Bytes;
use crate::engine::Engine;
use crate::engine::stages::Stage;
use crate::error::{Error, ErrorKind, Result};
use crate::history::{SavedGame, this_build};
use crate::loader::Fingerprint;
use crate::system::Timing;

/// The start of the names of the entries that are about files.
const FILE: &str = "file ";

/// The game as a guest gets it.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub build: Fingerprint,
    /// The stack, as the name and the identity of each scene.
    pub scenes: Vec<(String, Fingerprint)>,
    pub clock: u64,
    pub scene_start: u64,
    /// How many of the next turn's changes of scene have been made.
    pub transitions: usize,
    /// `None` if the game is as it starts.
    pub save: Option<Bytes>,
}

/// A text file is the same with either kind of line end.
fn hash_of(bytes: &[u8]) -> u64 {
    let text = std::str::from_utf8(bytes).ok().map(|text| text.replace("\r\n", "\n"));
    xxhash_rust::xxh3::xxh3_64(text.as_ref().map_or(bytes, String::as_bytes))
}

/// A machine has not loaded the files of the frame systems that it runs without, so only those of both count.
pub(super) fn compare(what: &str, mut hosts: Fingerprint, mut own: Fingerprint) -> Result<()> {
    hosts.retain(|name| !name.starts_with(FILE) || own.get(name).is_some());
    own.retain(|name| !name.starts_with(FILE) || hosts.get(name).is_some());
    let lines = hosts.difference_as(&own, |name, hosts, own| match name.strip_prefix(FILE) {
        Some(file) => format!("the file `{file}` has other contents"),
        None => format!("`{name}` is {hosts} on the host and {own} here"),
    });
    lines.map_or(Ok(()), |lines| {
        Err(Error::new(format!("the host has another {what}:{lines}")).of_kind(ErrorKind::Diverged))
    })
}

impl Engine {
    /// The simulation's settings, the types that each clock system uses, and the contents of the files.
    pub(super) fn identity(&mut self, at: usize) -> Result<Fingerprint> {
        let (stage, root): (&Stage, _) = (&self.stack[at], &self.loader.hash_root);
        let (mut identity, catalog) = (self.fingerprint(stage, root), &stage.scene.simulation.catalog);
        for (system, access) in catalog.systems.iter().filter(|(system, _)| system.timing == Timing::Clock) {
            // What a system that reads everything is granted depends on the frame systems.
            let is_own =
                stage.scene.systems().iter().any(|it| it.entry.name == system.name && !it.declared.reads_everything);
            let mut types: Vec<_> = access.uses().iter().map(|used| catalog.types[used.index].name).collect();
            types.retain(|_| is_own);
            types.sort_unstable();
            identity.set(&format!("types of {}", system.name), format!("[{}]", types.join(", ")));
        }
        let Some(session) = &mut self.session else { return Ok(identity) };
        // A file that cannot be read has had its warning.
        for path in stage.files.paths() {
            let read = || std::fs::read(&path).map_or(0, |bytes| hash_of(&bytes));
            let hash = *session.contents.entry(path.clone()).or_insert_with(read);
            identity.set(&format!("{FILE}{}", root.way_to(&path)), format!("{hash:016x}"));
        }
        Ok(identity)
    }

    /// Whether the game is as its first scene's file makes it.
    pub(super) fn is_fresh(&self) -> bool {
        self.journal.clocks == 0
            && self.frame.status.previous_scene.is_none()
            && self.loader.platform.files.loaded.is_none()
    }

    pub(super) fn state_for_guest(&mut self, is_guest_fresh: bool, transitions: usize) -> Result<State> {
        let scenes = (0..self.stack.len()).map(|at| Ok((self.stack[at].name.clone(), self.identity(at)?)));
        let scenes = scenes.collect::<Result<_>>()?;
        let save = (!is_guest_fresh || !self.is_fresh()).then(|| self.shared_save()).transpose()?;
        let scene_start = self.session.as_ref().map_or(0, |session| session.outgoing.scene_start);
        Ok(State { build: this_build(), scenes, clock: self.journal.clocks, scene_start, transitions, save })
    }

    /// A save of the game with nothing in it that is this machine's own.
    pub(super) fn shared_save(&mut self) -> Result<Bytes> {
        let game = self.saved_game()?;
        self.without_local_state(game).pack(&self.loader.root)
    }

    /// A save from the host, which is not trusted to have left its own out.
    pub(super) fn read_shared_save(&self, bytes: &[u8]) -> Result<SavedGame> {
        SavedGame::unpack(bytes, &self.loader.root.for_foreign()).map(|game| self.without_local_state(game))
    }

    fn without_local_state(&self, mut game: SavedGame) -> SavedGame {
        game.requests.clear();
        game.stack.iter_mut().for_each(|stage| stage.snapshot.drop_local_state(&|name| self.is_clock_system(name)));
        game
    }

    pub(super) fn is_clock_system(&self, name: &str) -> bool {
        self.loader.registry.find(name).is_some_and(|system| system.timing == Timing::Clock)
    }
}
