//! What passes between the streamer and whoever draws. A game needs none of it.

use std::ops::Range;
use std::sync::Arc;

use glam::{DVec3, Vec3};
use purlin::{Asset, Error, Service};

use crate::{Image, Mesh, Model};

/// What the streamer must know of a GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Adapter {
    /// Textures that were converted for another name are converted again.
    pub name: String,
    /// The longest side of a texture.
    pub texture_limit: u32,
    /// Whether it draws block-compressed textures.
    pub compresses: bool,
    /// Its own memory in bytes, or `None` if it uses the machine's.
    pub memory: Option<u64>,
}

/// What is uploaded on its own, and may be shared between models.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Piece {
    Mesh(Arc<Mesh>),
    Image(Arc<Image>),
}

impl Piece {
    /// Tells it from every other piece that is in memory.
    pub fn address(&self) -> usize {
        match self {
            Self::Mesh(mesh) => Arc::as_ptr(mesh).addr(),
            Self::Image(image) => Arc::as_ptr(image).addr(),
        }
    }
}

/// A GPU, as the streamer fills it. What it returns frees its memory when it is dropped.
pub trait Uploader: Send + Sync {
    /// What kind of GPU it is.
    fn adapter(&self) -> Adapter;

    /// The GPU memory that a piece will take.
    fn bytes_for(&self, piece: &Piece) -> u64;

    /// Makes room for a piece.
    fn begin(&self, piece: &Piece) -> Box<dyn Upload>;

    /// Makes a model ready to draw, from what the uploads of its pieces gave.
    fn assemble(&self, model: &Model, uploaded: &dyn Fn(Piece) -> Asset) -> Asset;

    /// Waits until the GPU has taken all that was sent.
    fn finish(&self);
}

/// A [`Piece`] on its way to the GPU.
pub trait Upload: Send {
    /// Sends at most `allowance` bytes, though at least one row or vertex, and takes them off it.
    /// Returns the piece as the GPU holds it, once all is sent.
    fn send(&mut self, allowance: &mut u64) -> Option<Asset>;

    /// Why the GPU has made no room for the piece, if it has not. Nothing is sent then.
    fn refusal(&self) -> Option<Error> {
        None
    }
}

/// The parts of a streamed world that may be seen in this frame.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Scenery {
    /// Each at the best level of detail that is on the GPU.
    pub sights: Vec<Sight>,
    /// How far the view reaches, if there is a world.
    pub reach: Option<f32>,
}

/// One piece of [`Scenery`].
#[derive(Clone)]
pub struct Sight {
    /// What [`Uploader::assemble`] made.
    pub model: Asset,
    /// Those of its parts to draw.
    pub parts: Range<usize>,
    /// The model's origin in the world.
    pub origin: DVec3,
    /// The corners of the box around those parts, from the origin.
    pub bounds: [Vec3; 2],
}

impl Service for Scenery {
    const NAME: &str = "scenery";
    const PROVIDER: Option<&str> = Some("streamer");
}
