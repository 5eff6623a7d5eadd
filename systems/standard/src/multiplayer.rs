//! The flags of a session, and what they ask of the network.

use std::path::PathBuf;

use purlin::{EngineBuilder, Result};

/// A session keeps real time, also where there is no display to set the pace.
pub(crate) const SESSION_FPS: f64 = 60.0;

#[derive(clap::Args, Clone, Default)]
#[command(group = clap::ArgGroup::new("session").conflicts_with_all(["replay", "verify_rewind", "blame"]))]
pub(crate) struct NetFlags {
    /// Host a session there, as player 0
    #[arg(long, value_name = "ADDRESS:PORT", group = "session")]
    host: Option<String>,
    /// Host as no player
    #[arg(long, requires = "host", conflicts_with = "join")]
    dedicated: bool,
    /// Wait for N players before clock 0; others may join later
    #[arg(long, value_name = "N", requires = "host", conflicts_with = "join")]
    players: Option<u8>,
    /// Host beyond loopback with no passphrase, for anyone who can reach the address
    #[arg(long, requires = "host", conflicts_with_all = ["join", "passphrase_file"])]
    open: bool,
    /// Join that session as the next free player
    #[arg(long, value_name = "ADDRESS:PORT", group = "session")]
    join: Option<String>,
    /// Join as no player
    #[arg(long, requires = "join", conflicts_with = "host")]
    spectate: bool,
    /// The session's passphrase, which both sides must have
    #[arg(long, value_name = "FILE", requires = "session")]
    pub passphrase_file: Option<PathBuf>,
}

/// What a program says of its game.
#[derive(Default)]
pub(crate) struct Game {
    pub version: String,
    pub max_players: Option<u8>,
}

impl NetFlags {
    pub fn is_session(&self) -> bool {
        self.host.is_some() || self.join.is_some()
    }

    #[cfg(not(feature = "net"))]
    pub fn attach(&self, _: &Game, builder: EngineBuilder) -> Result<EngineBuilder> {
        if self.is_session() {
            Err(purlin::Error::new("this build of `purlin-standard` lacks the `net` feature"))
        } else {
            Ok(builder)
        }
    }

    /// Even with no flag, since the game may have a screen to host or join.
    #[cfg(feature = "net")]
    pub fn attach(&self, game: &Game, builder: EngineBuilder) -> Result<EngineBuilder> {
        use purlin_net::{HostOptions, JoinOptions, Multiplayer};

        let passphrase = self.passphrase()?;
        let multiplayer = Multiplayer::new().version(&game.version).desync_folder("");
        let multiplayer = game.max_players.into_iter().fold(multiplayer, Multiplayer::max_players);
        let multiplayer = match (&self.host, &self.join) {
            (Some(address), _) => {
                let host = HostOptions::at(address).passphrase(&passphrase).wait_for(self.players.unwrap_or(0));
                let host = if self.dedicated { host.dedicated() } else { host };
                multiplayer.begin(if self.open { host.open() } else { host })
            }
            (None, Some(address)) => {
                let join = JoinOptions::at(address).passphrase(&passphrase);
                multiplayer.begin(if self.spectate { join.spectate() } else { join })
            }
            (None, None) => multiplayer,
        };
        Ok(multiplayer.attach(builder))
    }

    /// Editors add a line end, and some a byte order mark.
    #[cfg(feature = "net")]
    fn passphrase(&self) -> Result<String> {
        let Some(path) = &self.passphrase_file else { return Ok(String::new()) };
        let read = || match std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').trim() {
            "" => Err(purlin::Error::new("the file is empty")),
            passphrase => Ok(passphrase.to_owned()),
        };
        read().map_err(|error| error.context(format!("cannot read a passphrase from {}", path.display())))
    }
}
