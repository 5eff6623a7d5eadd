//! Sounds, and their importer.

use std::sync::Arc;

use purlin::{AssetPath, Error, Loading, Module, Platform, Result};
use purlin_interfaces::{Imported, Need, Resources, Tier};

use crate::container;
use crate::decode::{Decoding, Encoded};

/// A sound that is longer than this stays as its file has it, and is decoded as it plays.
const LONG_SECONDS: usize = 5;
const RATES: std::ops::RangeInclusive<u32> = 1000..=768_000;

pub(crate) enum Samples {
    Decoded(Vec<[f32; 2]>),
    Encoded(Arc<Encoded>),
}

pub(crate) struct Sound {
    pub samples: Samples,
    /// At its start.
    pub rate: u32,
    pub is_stereo: bool,
}

/// All of it is decoded once, so that a fault shows now and not in the middle of the music.
fn import(bytes: Vec<u8>) -> Result<Imported> {
    let file = Encoded::new(bytes)?;
    let (mut decoding, mut kept, mut dropped) = (Decoding::open(file.clone())?, Vec::new(), 0);
    let (mut first_rate, mut channels) = (None, 0);
    while decoding.read(&mut kept)? {
        let rate = decoding.rate;
        if rate != 0 && !RATES.contains(&rate) {
            return Err(Error::new(format!("a sample rate of {rate} is outside {RATES:?}")));
        }
        (first_rate, channels) = (first_rate.or((rate != 0).then_some(rate)), channels.max(decoding.channels()));
        // The links of a chain may differ in rate, which only decoding as it plays follows.
        let is_long = dropped + kept.len() > LONG_SECONDS * first_rate.unwrap_or(*RATES.end()) as usize;
        if is_long || first_rate.is_some_and(|first| first != rate) {
            dropped += kept.drain(..).len();
        }
    }
    let (frames, Decoding { stated_frames, lost_frames, damage, .. }) = ((dropped + kept.len()) as u64, decoding);
    let missing = stated_frames.map_or(0, |stated| stated.saturating_sub(frames));
    if missing > 0 && !container::has_its_end(&file.bytes) {
        return Err(Error::new(format!("it is cut short: it has {frames} of its {} frames", frames + missing)));
    }
    let damage = damage.or((missing > 0).then(|| "a part is missing".into()));
    let rate = match (first_rate.filter(|_| frames > lost_frames), &damage) {
        (Some(rate), _) => rate,
        (None, Some(why)) => return Err(Error::new(format!("it is damaged or cut short: {why}"))),
        (None, None) => return Err(Error::new("it holds no sound")),
    };
    let lost = (lost_frames + missing) as f64 / f64::from(rate);
    let warning = damage.map(|why| format!("it is damaged, and plays without {lost:.2} s of its sound: {why}"));
    kept.shrink_to_fit();
    let (size, samples) = if dropped > 0 {
        (file.bytes.len(), Samples::Encoded(file))
    } else {
        (size_of_val(&*kept), Samples::Decoded(kept))
    };
    let facts = [("sample_rate", rate.into()), ("channels", channels as u64), ("frames", frames)];
    Ok(Imported::new(Sound { samples, rate, is_stereo: channels > 1 }, size).with_facts(facts).with_warnings(warning))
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

    /// Of the frames that it has come to.
    pub fn rate(&self) -> u32 {
        self.decoding.as_ref().map(|decoding| decoding.rate).filter(|&rate| rate != 0).unwrap_or(self.sound.rate)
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
