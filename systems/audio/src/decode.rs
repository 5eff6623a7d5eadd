//! Decoding a sound a packet at a time. rodio's own decoder would hide what is wrong with a file.

use std::io::{Cursor, ErrorKind};
use std::sync::Arc;

use purlin::{Error, Result};
use symphonia::core::audio::SampleBuffer;
use symphonia::core::codecs::Decoder;
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::{FormatOptions, FormatReader};
use symphonia::core::io::MediaSourceStream;

pub(crate) struct Decoding {
    format: Box<dyn FormatReader>,
    decoder: Box<dyn Decoder>,
    track: u32,
    samples: Option<SampleBuffer<f32>>,
    /// Known once a packet has been decoded.
    pub rate: u32,
    pub channels: usize,
    /// What the file says of its length.
    pub stated_frames: Option<u64>,
}

impl Decoding {
    /// The format is told from the bytes, since files are often misnamed.
    pub fn open(bytes: Arc<[u8]>) -> Result<Self> {
        let source = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
        let options = FormatOptions { enable_gapless: true, ..Default::default() };
        let open = || {
            let format = symphonia::default::get_probe()
                .format(&Default::default(), source, &options, &Default::default())?
                .format;
            let track = format.default_track().ok_or(Fault::Unsupported("it has no track"))?;
            let decoder = symphonia::default::get_codecs().make(&track.codec_params, &Default::default())?;
            let (track, stated_frames) = (track.id, track.codec_params.n_frames);
            Ok(Self { format, decoder, track, samples: None, rate: 0, channels: 0, stated_frames })
        };
        open().map_err(|fault: Fault| Error::new(format!("it is no whole wav, ogg, flac or mp3 file: {fault}")))
    }

    /// Adds one packet to `frames`, as left and right. Returns `false` at the end.
    pub fn read(&mut self, frames: &mut Vec<[f32; 2]>) -> Result<bool> {
        let packet = match self.format.next_packet() {
            Ok(packet) if packet.track_id() != self.track => return Ok(true),
            Ok(packet) => packet,
            Err(Fault::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => return Ok(false),
            Err(fault) => return Err(Error::new(format!("it is damaged: {fault}"))),
        };
        let decoded =
            self.decoder.decode(&packet).map_err(|fault| Error::new(format!("it is damaged or cut short: {fault}")))?;
        let spec = *decoded.spec();
        (self.rate, self.channels) = (spec.rate, spec.channels.count().max(1));
        self.samples.take_if(|samples| samples.capacity() < decoded.capacity() * self.channels);
        let samples = self.samples.get_or_insert_with(|| SampleBuffer::new(decoded.capacity() as u64, spec));
        samples.copy_interleaved_ref(decoded);
        frames.extend(samples.samples().chunks_exact(self.channels).map(|frame| {
            // Any channels beyond the front two go to both sides.
            let rest = frame.iter().skip(2).sum::<f32>() / 2.0;
            [frame[0] + rest, frame[1 % frame.len()] + rest].map(|sample| if sample.is_finite() { sample } else { 0.0 })
        }));
        Ok(true)
    }
}
