//! Decoding a sound a packet at a time. rodio's own decoder would hide what is wrong with a file.

use std::io::{Cursor, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use purlin::{Error, Result};
use purlin_interfaces::glam::Vec2;
use symphonia::core::audio::{Channels, SampleBuffer};
use symphonia::core::codecs::Decoder;
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::{FormatOptions, FormatReader};
use symphonia::core::io::MediaSourceStream;

use crate::container::{self, Link};
use crate::downmix;

/// No more silence than this many frames stands in for one loss, whatever the file says.
const MAX_GAP: u64 = 1 << 19;

/// A sound's file.
pub(crate) struct Encoded {
    pub bytes: Vec<u8>,
    links: Vec<Link>,
}

impl Encoded {
    pub fn new(mut bytes: Vec<u8>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { links: container::links(&mut bytes)?, bytes }))
    }
}

struct Stretch(Arc<Encoded>, Range<usize>);

impl AsRef<[u8]> for Stretch {
    fn as_ref(&self) -> &[u8] {
        &self.0.bytes[self.1.clone()]
    }
}

/// The track of one link.
struct Track {
    format: Box<dyn FormatReader>,
    decoder: Box<dyn Decoder>,
    id: u32,
    /// The frames until its end, past which an Ogg stream's last packet is padding.
    left: u64,
    /// When the next packet should start.
    due: Option<u64>,
}

impl Track {
    /// The format is told from the bytes, since files are often misnamed. Also returns the length that it states.
    fn open(file: &Arc<Encoded>, link: &Link) -> Result<(Self, Option<u64>)> {
        let source = MediaSourceStream::new(
            Box::new(Cursor::new(Stretch(file.clone(), link.bytes.clone()))),
            Default::default(),
        );
        // Without gaps, a sound is cut to its length, which must then be no guess.
        let options = FormatOptions { enable_gapless: container::states_its_length(&file.bytes), ..Default::default() };
        let open = || {
            let format = symphonia::default::get_probe()
                .format(&Default::default(), source, &options, &Default::default())?
                .format;
            let track = format.default_track().ok_or(Fault::Unsupported("it has no track"))?;
            let decoder = symphonia::default::get_codecs().make(&track.codec_params, &Default::default())?;
            let (id, stated) = (track.id, track.codec_params.n_frames.filter(|_| options.enable_gapless));
            let left = link.ends.iter().find(|(serial, _)| *serial == id).map_or(u64::MAX, |(_, end)| *end);
            // symphonia counts from the first page that is left.
            let stated =
                if link.has_lost_pages && left < u64::MAX { Some(left) } else { stated.map(|stated| stated.min(left)) };
            Ok((Self { format, decoder, id, left, due: None }, stated))
        };
        open().map_err(|fault: Fault| Error::new(format!("it is no whole wav, ogg, flac or mp3 file: {fault}")))
    }
}

pub(crate) struct Decoding {
    file: Arc<Encoded>,
    next_link: usize,
    track: Track,
    samples: Option<SampleBuffer<f32>>,
    /// The channels of the last packet, with what each gives to the left and the right.
    gains: (Channels, Vec<Vec2>),
    /// Of the last packet.
    pub rate: u32,
    /// What the file says of its length, as far as it has been read.
    pub stated_frames: Option<u64>,
    /// The frames of silence that stand in for damaged ones, and what was wrong with the first.
    pub lost_frames: u64,
    pub damage: Option<String>,
}

impl Decoding {
    pub fn open(file: Arc<Encoded>) -> Result<Self> {
        let ((track, stated_frames), gains) = (Track::open(&file, &file.links[0])?, (Channels::empty(), Vec::new()));
        Ok(Self {
            file,
            next_link: 1,
            track,
            samples: None,
            gains,
            rate: 0,
            stated_frames,
            lost_frames: 0,
            damage: None,
        })
    }

    /// Of the last packet.
    pub fn channels(&self) -> usize {
        self.gains.1.len()
    }

    /// Adds one packet to `frames`, as left and right. Returns `false` at the end.
    pub fn read(&mut self, frames: &mut Vec<[f32; 2]>) -> Result<bool> {
        let packet = match self.track.format.next_packet() {
            Ok(packet) if packet.track_id() != self.track.id => return Ok(true),
            Ok(packet) => packet,
            Err(Fault::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => return self.next_link(),
            Err(fault) => return Err(Error::new(format!("it is damaged: {fault}"))),
        };
        let first = frames.len();
        // What fails its checksum is passed over without a word, and shows as a gap in the times.
        let due = self.track.due.replace(packet.ts().saturating_add(packet.dur()));
        if let Some(gap) = due.and_then(|due| packet.ts().checked_sub(due)).filter(|&gap| gap > 0) {
            self.lose(gap, "a part fails its checksum".into(), frames);
        }
        match self.track.decoder.decode(&packet) {
            Ok(decoded) => {
                let spec = *decoded.spec();
                if self.gains.0 != spec.channels || self.gains.1.is_empty() {
                    self.gains =
                        (spec.channels, downmix::gains(spec.channels, container::names_its_channels(&self.file.bytes)));
                }
                let gains = &self.gains.1;
                self.samples.take_if(|samples| samples.capacity() < decoded.capacity() * gains.len());
                let samples = self.samples.get_or_insert_with(|| SampleBuffer::new(decoded.capacity() as u64, spec));
                samples.copy_interleaved_ref(decoded);
                self.rate = spec.rate;
                frames.extend(samples.samples().chunks_exact(gains.len()).map(|frame| {
                    let mixed: Vec2 = frame.iter().zip(gains).map(|(&sample, &gain)| gain * sample).sum();
                    if mixed.is_finite() { mixed.to_array() } else { [0.0; 2] }
                }));
            }
            Err(fault) => self.lose(packet.dur(), fault.to_string(), frames),
        }
        let kept = self.track.left.min((frames.len() - first) as u64);
        frames.truncate(first + kept as usize);
        self.track.left -= kept;
        Ok(true)
    }

    fn lose(&mut self, count: u64, why: String, frames: &mut Vec<[f32; 2]>) {
        frames.resize(frames.len() + count.min(MAX_GAP) as usize, [0.0; 2]);
        self.lost_frames += count.min(MAX_GAP);
        self.damage.get_or_insert(why);
    }

    fn next_link(&mut self) -> Result<bool> {
        let Some(link) = self.file.links.get(self.next_link) else { return Ok(false) };
        let (track, stated) = Track::open(&self.file, link)?;
        (self.track, self.next_link) = (track, self.next_link + 1);
        self.stated_frames = self.stated_frames.zip(stated).map(|(so_far, more)| so_far.saturating_add(more));
        Ok(true)
    }
}
