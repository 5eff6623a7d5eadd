//! The sound card, which may come and go.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, Sender};
use parking_lot::Mutex;
use purlin::{Error, Result};
use rodio::cpal::traits::{DeviceTrait, HostTrait};
use rodio::cpal::{BufferSize, ErrorKind, SupportedBufferSize};

use crate::mixer::{Mixer, RATE};

/// How often the card is looked after, and every how many of those times a missing one is looked for.
const TICK: Duration = Duration::from_millis(250);
const RETRY: u32 = 4;

/// Frames mixed at a time: under 3 ms.
const BLOCK: usize = 128;

/// The mix as a stream that the sound card's thread pulls, so it goes on while frames stall. It is in the card's
/// own rate and channels, since rodio would resample without a filter, and give a mono card the left side alone.
struct Feed {
    mixer: Arc<Mutex<Mixer>>,
    channels: rodio::ChannelCount,
    rate: rodio::SampleRate,
    block: [[f32; 2]; BLOCK],
    /// The next sample of the block, as the card counts them.
    at: usize,
}

impl Feed {
    fn new(mixer: Arc<Mutex<Mixer>>, channels: rodio::ChannelCount, rate: rodio::SampleRate) -> Self {
        Self { mixer, channels, rate, block: [[0.0; 2]; BLOCK], at: 0 }
    }
}

impl Iterator for Feed {
    type Item = f32;

    fn next(&mut self) -> Option<f32> {
        if self.at == 0 {
            self.mixer.lock().mix(&mut self.block, self.rate.get());
        }
        let channels = usize::from(self.channels.get());
        let (frame, channel) = (self.block[self.at / channels], self.at % channels);
        self.at = (self.at + 1) % (channels * BLOCK);
        Some(if channels == 1 { frame[0].midpoint(frame[1]) } else { frame.get(channel).copied().unwrap_or(0.0) })
    }
}

impl rodio::Source for Feed {
    fn current_span_len(&self) -> Option<usize> {
        None
    }

    fn channels(&self) -> rodio::ChannelCount {
        self.channels
    }

    fn sample_rate(&self) -> rodio::SampleRate {
        self.rate
    }

    fn total_duration(&self) -> Option<std::time::Duration> {
        None
    }
}

/// Opens a stream, which sets the flag when its card is gone.
type Open<'a, S> = &'a mut dyn FnMut(Arc<Mutex<Mixer>>, Arc<AtomicBool>) -> Result<S>;

/// Keeps a stream open whenever there is a card.
struct Keeper<S> {
    mixer: Arc<Mutex<Mixer>>,
    stream: Option<(S, Arc<AtomicBool>)>,
    silent_ticks: u32,
}

impl<S> Keeper<S> {
    /// Returns a warning, once for each loss.
    fn tick(&mut self, open: Open<'_, S>) -> Option<String> {
        if self.stream.take_if(|(_, is_lost)| is_lost.load(Ordering::Relaxed)).is_some() {
            self.silent_ticks = 1;
            return Some("the sound card is gone, so there is no sound until one is back".into());
        } else if self.stream.is_some() {
            return None;
        }
        let is_lost = Arc::<AtomicBool>::default();
        let opened = self.silent_ticks.is_multiple_of(RETRY).then(|| open(self.mixer.clone(), is_lost.clone()));
        self.silent_ticks = self.silent_ticks.wrapping_add(1);
        match opened {
            Some(Ok(stream)) => self.stream = Some((stream, is_lost)),
            Some(Err(error)) if self.silent_ticks == 1 => {
                return Some(format!("no sound card, so this run is silent ({error})"));
            }
            // Sounds go on unheard, so that none is left over to be played late.
            _ => (0..(TICK.as_secs_f64() * f64::from(RATE)) as usize / BLOCK)
                .for_each(|_| self.mixer.lock().mix(&mut [[0.0; 2]; BLOCK], RATE)),
        }
        None
    }
}

/// The frames that the card asks for at a time: about 10 ms. It holds two of those.
fn period(rate: u32, supported: &SupportedBufferSize) -> u32 {
    let wanted = 1 << (rate / 75).max(1).ilog2();
    match *supported {
        SupportedBufferSize::Range { min, max } => wanted.min(max).max(min),
        SupportedBufferSize::Unknown => wanted,
    }
}

fn open_default(mixer: Arc<Mutex<Mixer>>, is_lost: Arc<AtomicBool>) -> Result<rodio::MixerDeviceSink> {
    // This can be called without end, so it does no more than set the flag.
    let on_error = move |error: rodio::cpal::Error| {
        if !matches!(error.kind(), ErrorKind::Xrun | ErrorKind::DeviceChanged | ErrorKind::RealtimeDenied) {
            is_lost.store(true, Ordering::Relaxed);
        }
    };
    let device = rodio::cpal::default_host().default_output_device().ok_or(rodio::DeviceSinkError::NoDevice)?;
    let config = device.default_output_config()?;
    let buffer = BufferSize::Fixed(period(config.sample_rate(), config.buffer_size()));
    let builder = rodio::DeviceSinkBuilder::from_device(device)?.with_buffer_size(buffer);
    let mut sink = builder.with_error_callback(on_error).open_sink_or_fallback()?;
    sink.log_on_drop(false);
    sink.mixer().add(Feed::new(mixer, sink.config().channel_count(), sink.config().sample_rate()));
    Ok(sink)
}

/// A thread that holds the card, since on some systems a stream must stay on the thread that opened it.
pub(crate) struct Card {
    close: Sender<()>,
    thread: JoinHandle<()>,
}

impl Card {
    /// Also returns a warning if there is no card yet.
    pub fn open(mixer: Arc<Mutex<Mixer>>) -> Result<(Self, Option<String>)> {
        let ((close, closed), (report, first)) = (crossbeam_channel::bounded(0), crossbeam_channel::bounded(1));
        let thread = std::thread::Builder::new().name("sound card".into()).spawn(move || {
            // ALSA would write a page to standard error about each device that it cannot open.
            #[cfg(target_os = "linux")]
            let _quiet = alsa::Output::local_error_handler();
            let mut keeper = Keeper { mixer, stream: None, silent_ticks: 0 };
            let _ = report.send(keeper.tick(&mut open_default));
            while closed.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                // A handler keeps all that it is told, so each try has a new one.
                #[cfg(target_os = "linux")]
                let _quiet = alsa::Output::local_error_handler();
                if let Some(warning) = keeper.tick(&mut open_default) {
                    tracing::warn!("{warning}");
                }
            }
        })?;
        Ok((Self { close, thread }, first.recv()?))
    }

    pub fn close(self) -> Result<()> {
        drop(self.close);
        self.thread.join().map_err(|_| Error::new("the sound card's thread panicked"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mixer::{Cue, Ears, Voice};
    use crate::sound::{Samples, Sound};

    fn play(mixer: &Mutex<Mixer>, looping: bool) {
        let sound = Sound { samples: Samples::Decoded(vec![[0.125, -0.25]; 800]), rate: 8000, is_stereo: true };
        let cue = Cue { source: None, position: None, group: "".into(), volume: 1.0, pitch: 1.0, range: 1.0, looping };
        let mut voice = Voice::new(Arc::new(sound), cue);
        voice.place(&Ears { viewpoints: &[], volume: &|_| 1.0 }, None);
        mixer.lock().add(voice, 1000);
    }

    fn feed(mixer: Arc<Mutex<Mixer>>, channels: u16, rate: u32) -> Feed {
        Feed::new(mixer, channels.try_into().unwrap(), rate.try_into().unwrap())
    }

    /// Whether each frame is this one, once the filter has filled.
    fn holds(feed: &mut Feed, seconds: usize, frame: &[f32]) -> bool {
        let count = seconds * frame.len() * feed.rate.get() as usize;
        let pulled = feed.skip(1024 * frame.len()).take(count);
        pulled.zip(frame.iter().cycle()).all(|(sample, expected)| (sample - expected).abs() < 1e-4)
    }

    fn is_the_loop_alone(feed: &mut Feed, seconds: usize) -> bool {
        holds(feed, seconds, &[0.125, -0.25])
    }

    #[test]
    fn sound_goes_on_for_three_seconds_without_a_frame() {
        let mixer = Arc::default();
        play(&mixer, true);
        assert!(is_the_loop_alone(&mut feed(mixer, 2, RATE), 3));
    }

    #[test]
    fn a_mono_card_gets_both_sides_and_a_wider_one_its_front_pair_and_a_sound_lasts_as_long_at_any_rate() {
        for (rate, frame) in
            [(8000, &[-0.0625][..]), (44_100, &[0.125, -0.25]), (96_000, &[0.125, -0.25, 0.0, 0.0, 0.0, 0.0])]
        {
            let mixer = Arc::default();
            play(&mixer, false);
            let first_channel = feed(mixer.clone(), frame.len() as u16, rate).step_by(frame.len()).take(rate as usize);
            let length = first_channel.filter(|sample| sample / frame[0] > 0.5).count();
            assert!(length.abs_diff(rate as usize / 10) <= 12, "{length} frames at {rate}");
            play(&mixer, true);
            assert!(holds(&mut feed(mixer, frame.len() as u16, rate), 1, frame), "{rate}");
        }
    }

    #[test]
    fn the_card_holds_under_30_ms_at_any_rate_unless_it_cannot() {
        for rate in [8000, 22_050, 32_000, 44_100, 48_000, 96_000, 192_000] {
            assert!((12..30).contains(&(2000 * period(rate, &SupportedBufferSize::Unknown) / rate)), "{rate}");
        }
        assert_eq!(period(48_000, &SupportedBufferSize::Range { min: 1024, max: 4096 }), 1024);
    }

    #[test]
    fn a_card_that_comes_goes_and_returns_gives_one_warning_a_loss_and_plays_nothing_late() {
        let mut keeper = Keeper::<Feed> { mixer: Arc::default(), stream: None, silent_ticks: 0 };
        play(&keeper.mixer, true);
        for loss in ["no sound card", "is gone"] {
            let mut warnings = Vec::new();
            for _ in 0..40 {
                play(&keeper.mixer, false);
                warnings.extend(keeper.tick(&mut |_, _| Err(Error::new("none"))));
                assert!(keeper.mixer.lock().voices.len() <= 2);
            }
            warnings.extend((0..RETRY).filter_map(|_| keeper.tick(&mut |mixer, _| Ok(feed(mixer, 2, RATE)))));
            assert!(warnings.len() == 1 && warnings[0].contains(loss), "{warnings:?}");
            let (feed, is_lost) = keeper.stream.as_mut().unwrap();
            assert!(is_the_loop_alone(feed, 1));
            is_lost.store(true, Ordering::Relaxed);
        }
    }
}
