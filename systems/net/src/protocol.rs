//! What the two ends of a link say. Messages go on one stream, each after its length, and datagrams beside it. Both are
//! MessagePack.

use purlin::prelude::*;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use crate::limits::DATAGRAM;

/// Its name in the TLS handshake. The number rises with any change to this file, or to the engine's turns, input or states.
pub const PROTOCOL: &[u8] = b"purlin/1";

/// What lets a player come back as the same one.
pub type Token = [u8; 16];

/// A turn or a piece of input, with its place in the order of those.
pub type Numbered = (u64, ByteBuf);

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub proof: Option<ByteBuf>,
    /// The game's own.
    pub version: String,
    pub spectates: bool,
    pub token: Option<Token>,
    pub is_fresh: bool,
}

#[derive(Serialize, Deserialize)]
pub enum FromGuest {
    Hello(Hello),
    /// It has loaded the first state, so the game may hear of it.
    Ready,
    /// One that datagrams have not brought.
    Input(Numbered),
    Desync(u64),
    Bye,
}

#[derive(Serialize, Deserialize)]
pub enum FromHost {
    Welcome {
        proof: Option<ByteBuf>,
        seat: Option<(u8, Token)>,
    },
    /// With the clock of the turn that follows it.
    State(u64, ByteBuf),
    /// One that datagrams have not brought.
    Turn(Numbered),
    Evidence(ByteBuf),
    /// No clock runs from this one on.
    End(u64),
}

/// The head of a guest's datagram.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct GuestHead {
    /// When its frame began, in milliseconds of its own.
    pub stamp: u64,
}

/// The head of a host's datagram.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct HostHead {
    /// As in its status, and whether its clocks run at all.
    pub speed: f32,
    pub is_paused: bool,
    pub is_running: bool,
    /// The guest's latest stamp, and the clock that was next when that came.
    pub echo: Option<(u64, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Datagram<Head> {
    pub head: Head,
    /// The sender has all of the other side's items before this one.
    pub ack: u64,
    pub items: Vec<Numbered>,
}

/// Nothing here nests deeper.
const MAX_DEPTH: usize = 8;

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(message).expect("these types have an encoding, and memory takes any")
}

pub fn decode<M: DeserializeOwned>(bytes: &[u8]) -> Result<M> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(MAX_DEPTH);
    M::deserialize(&mut reader).map_err(|why| Error::from(why).context("a message is damaged"))
}

/// Its items repeat names, and mostly differ in a few numbers.
pub fn pack<Head: Serialize>(datagram: &Datagram<Head>) -> Option<Vec<u8>> {
    Some(encode(datagram)).filter(|plain| plain.len() <= DATAGRAM).map(|plain| lz4_flex::compress(&plain))
}

pub fn unpack<Head: DeserializeOwned>(bytes: &[u8]) -> Result<Datagram<Head>> {
    decode(&lz4_flex::decompress(bytes, DATAGRAM).map_err(|why| Error::from(why).context("a datagram is damaged"))?)
}
