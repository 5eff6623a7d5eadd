//! What a game asks of the network, and what it is told.

use std::net::SocketAddr;

use purlin::prelude::*;

/// It never shows in a message.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Passphrase(pub String);

impl std::fmt::Debug for Passphrase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Passphrase")
    }
}

fn passphrase(text: &str) -> Option<Passphrase> {
    (!text.is_empty()).then(|| Passphrase(text.into()))
}

/// How to host a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct HostOptions {
    pub(crate) address: String,
    pub(crate) passphrase: Option<Passphrase>,
    pub(crate) is_open: bool,
    pub(crate) is_dedicated: bool,
    pub(crate) awaited: u8,
}

impl HostOptions {
    /// As player 0, listening on this `ADDRESS:PORT` and no other. Any but a loopback address needs a
    /// [passphrase](Self::passphrase), unless the session is [open](Self::open).
    pub fn at(address: &str) -> Self {
        Self { address: address.into(), passphrase: None, is_open: false, is_dedicated: false, awaited: 0 }
    }

    /// Lets in only those who have it. An empty one is none.
    pub fn passphrase(self, text: &str) -> Self {
        Self { passphrase: passphrase(text), ..self }
    }

    /// Does without a passphrase, so that anyone who can reach the address gets in.
    pub fn open(self) -> Self {
        Self { is_open: true, ..self }
    }

    /// As no player, so that the first guest is player 0.
    pub fn dedicated(self) -> Self {
        Self { is_dedicated: true, ..self }
    }

    /// Runs no clock until there are this many players, the host's own included. Others may join later.
    pub fn wait_for(self, players: u8) -> Self {
        Self { awaited: players, ..self }
    }
}

/// How to join a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct JoinOptions {
    pub(crate) address: String,
    pub(crate) passphrase: Option<Passphrase>,
    pub(crate) spectates: bool,
}

impl JoinOptions {
    /// As the next free player of the host at this `ADDRESS:PORT`.
    pub fn at(address: &str) -> Self {
        Self { address: address.into(), passphrase: None, spectates: false }
    }

    /// The host's. An empty one is none.
    pub fn passphrase(self, text: &str) -> Self {
        Self { passphrase: passphrase(text), ..self }
    }

    /// As no player.
    pub fn spectate(self) -> Self {
        Self { spectates: true, ..self }
    }
}

/// A frame system sends this to [the scene](ObjectId::SCENE), as from a screen to host or join. It hears a [`NetNotice`] of
/// how it goes. When such a session is over, the game goes on alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NetRequest {
    /// Shares the game as it stands.
    Host(HostOptions),
    /// Gives this game up for a host's.
    Join(JoinOptions),
    /// Leaves the session or, on the host, ends it.
    Leave,
}

impl From<HostOptions> for NetRequest {
    fn from(host: HostOptions) -> Self {
        Self::Host(host)
    }
}

impl From<JoinOptions> for NetRequest {
    fn from(join: JoinOptions) -> Self {
        Self::Join(join)
    }
}

impl Event for NetRequest {
    const NAME: &str = "net_request";
}

/// How this machine's part in a session goes. It is sent to the scene, for frame systems alone, and displays as a sentence. Who
/// else comes and goes is told by [`Presence`](purlin::session::Presence).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NetNotice {
    /// It hosts at this address.
    Hosting(SocketAddr),
    /// It has joined or come back, as this player or as a spectator.
    Joined(Option<u8>),
    /// The link to the host is lost, and it tries to come back.
    Lost,
    /// The session is over.
    Ended,
    /// The session could not begin or go on, for this reason.
    Failed(String),
}

impl std::fmt::Display for NetNotice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Hosting(address) => write!(f, "hosting at {address}"),
            Self::Joined(Some(player)) => write!(f, "joined as player {player}"),
            Self::Joined(None) => f.write_str("joined as a spectator"),
            Self::Lost => f.write_str("the link to the host is lost; trying to come back"),
            Self::Ended => f.write_str("the session is over"),
            Self::Failed(why) => f.write_str(why),
        }
    }
}

impl Event for NetNotice {
    const NAME: &str = "net_notice";
}
