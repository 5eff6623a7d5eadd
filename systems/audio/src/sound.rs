//! Sounds, and their importer.

use std::sync::Arc;

use purlin::{AssetPath, Error, Loading, Module, Platform, Result};
use purlin_interfaces::{Imported, Need, Resources, Tier};

use crate::decode::Decoding;

/// A sound that is longer than this stays as its file has it, and is decoded as it plays.
const LONG_SECONDS: usize = 5;
const RATES: std::ops::RangeInclusive<u32> = 1000..=768_000;

pub(crate) enum Samples {
    Decoded(Vec<[f32; 2]>),
    Encoded(Arc<[u8]>),
}

pub(crate) struct Sound {
    pub samples: Samples,
    pub rate: u32,
}

/// All of it is decoded once, so that a fault shows now and not in the middle of the music.
fn import(bytes: Vec<u8>) -> Result<Imported> {
    if bytes.starts_with(b"OggS") && !ends_an_ogg_stream(&bytes) {
        return Err(Error::new("it is cut short"));
    }
    // A WAV file that was written to a pipe cannot know its length, and says the most that it can.
    let is_piped = matches!(&bytes[..], [b'R', b'I', b'F', b'F', _, _, 0xFF, 0xFF | 0x7F, ..]);
    let bytes: Arc<[u8]> = bytes.into();
    let (mut decoding, mut kept, mut dropped) = (Decoding::open(bytes.clone())?, Vec::new(), 0);
    while decoding.read(&mut kept)? {
        if dropped + kept.len() > LONG_SECONDS * decoding.rate as usize {
            dropped += kept.drain(..).len();
        }
    }
    let (frames, Decoding { rate, channels, stated_frames, .. }) = ((dropped + kept.len()) as u64, decoding);
    // Without a tag, an MP3's length is a guess from its size.
    let is_guess = !bytes.starts_with(b"RIFF")
        && !bytes.starts_with(b"fLaC")
        && !bytes.starts_with(b"OggS")
        && !has_mp3_tag(&bytes);
    match stated_frames.filter(|_| !is_piped && !is_guess) {
        Some(stated) if frames < stated => {
            return Err(Error::new(format!("it is cut short: it has {frames} of its {stated} frames")));
        }
        _ if frames == 0 => return Err(Error::new("it holds no sound")),
        _ if !RATES.contains(&rate) => return Err(Error::new(format!("a sample rate of {rate} is outside {RATES:?}"))),
        _ => kept.shrink_to_fit(),
    }
    let (size, samples) = if dropped > 0 {
        (bytes.len(), Samples::Encoded(bytes))
    } else {
        (size_of_val(&*kept), Samples::Decoded(kept))
    };
    Ok(Imported::new(Sound { samples, rate }, size).with_facts([
        ("sample_rate", rate.into()),
        ("channels", channels as u64),
        ("frames", frames),
    ]))
}

/// Whether its pages are whole, and the last one says that it is the last.
fn ends_an_ogg_stream(mut rest: &[u8]) -> bool {
    let mut is_end = false;
    while let Some((header, after)) = rest.split_first_chunk::<27>().filter(|(header, _)| header.starts_with(b"OggS")) {
        let page = after.split_at_checked(header[26].into());
        let Some(after) =
            page.and_then(|(sizes, after)| after.get(sizes.iter().map(|&size| usize::from(size)).sum()..))
        else {
            return false;
        };
        (is_end, rest) = (header[5] & 4 != 0, after);
    }
    is_end
}

/// The tag is in the first frame, which comes after the cover art and the like.
fn has_mp3_tag(bytes: &[u8]) -> bool {
    let skipped = match bytes {
        [b'I', b'D', b'3', _, _, _, size @ ..] => {
            size.iter().take(4).fold(0, |sum, &byte| sum << 7 | usize::from(byte))
        }
        _ => 0,
    };
    bytes
        .get(skipped..)
        .unwrap_or_default()
        .windows(4)
        .take(256)
        .any(|word| matches!(word, b"Xing" | b"Info" | b"VBRI"))
}

/// One pass through a sound.
pub(crate) struct Reader {
    sound: Arc<Sound>,
    decoding: Option<Decoding>,
    packet: Vec<[f32; 2]>,
    at: usize,
}

impl Reader {
    pub fn new(sound: Arc<Sound>) -> Self {
        let mut reader = Self { sound, decoding: None, packet: Vec::new(), at: 0 };
        reader.rewind();
        reader
    }

    pub fn rewind(&mut self) {
        self.at = 0;
        if let Samples::Encoded(bytes) = &self.sound.samples {
            self.packet.clear();
            self.decoding = Decoding::open(bytes.clone()).ok();
        }
    }

    #[inline]
    pub fn next(&mut self) -> Option<[f32; 2]> {
        let frames = match &self.sound.samples {
            Samples::Decoded(frames) => frames,
            Samples::Encoded(_) => {
                while self.at >= self.packet.len() {
                    self.packet.clear();
                    self.at = 0;
                    self.decoding.as_mut()?.read(&mut self.packet).ok().filter(|&goes_on| goes_on)?;
                }
                &self.packet
            }
        };
        self.at += 1;
        frames.get(self.at - 1).copied()
    }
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
        resources.register(Self::IMPORTS, |bytes, _| import(bytes));
        Ok(Self { resources })
    }

    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
        Ok(self.resources.request(file, Need::urgent(Tier::Ram)))
    }
}
