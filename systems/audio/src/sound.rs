//! Sounds, and their importer.

use std::io::Cursor;
use std::sync::Arc;

use purlin::{AssetPath, Error, Loading, Module, Platform, Result};
use purlin_interfaces::Resources;
use rodio::Source;

/// A whole sound, as left and right.
pub(crate) struct Sound {
    pub frames: Vec<[f32; 2]>,
    pub rate: u32,
}

fn decode(bytes: Vec<u8>) -> Result<Sound> {
    let decoder = rodio::Decoder::builder()
        .with_byte_len(bytes.len() as u64)
        .with_seekable(true)
        .with_data(Cursor::new(bytes))
        .build()
        .map_err(|error| Error::from(error).context("it is no whole wav, ogg, flac or mp3 file"))?;
    let (channels, rate) = (usize::from(decoder.channels().get()), decoder.sample_rate().get());
    let samples: Vec<f32> = decoder.map(|sample| if sample.is_finite() { sample } else { 0.0 }).collect();
    let frames: Vec<[f32; 2]> = samples.chunks_exact(channels).map(|frame| [frame[0], frame[1 % channels]]).collect();
    if frames.is_empty() { Err(Error::new("it holds no sound")) } else { Ok(Sound { frames, rate }) }
}

/// The module that imports `.wav`, `.ogg`, `.flac` and `.mp3` files.
pub struct Sounds {
    pub(crate) resources: Arc<dyn Resources>,
}

impl Module for Sounds {
    const NAME: &str = "sounds";
    const IMPORTS: &[&str] = &["wav", "ogg", "flac", "mp3"];

    fn start(platform: &mut Platform) -> Result<Self> {
        let resources = platform.service::<dyn Resources>()?;
        resources.register(Self::IMPORTS, |bytes, _| Ok(Arc::new(decode(bytes)?)));
        Ok(Self { resources })
    }

    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
        Ok(self.resources.request(file))
    }
}
