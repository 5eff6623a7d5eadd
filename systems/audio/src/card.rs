//! The sound card, which may come and go.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, Sender};
use parking_lot::Mutex;
use purlin::{Error, Result};
use rodio::cpal::ErrorKind;

use crate::mixer::{Mixer, RATE};

/// How often the card is looked after, and every how many of those times a missing one is looked for.
const TICK: Duration = Duration::from_millis(250);
const RETRY: u32 = 4;

/// Frames mixed at a time: about 5 ms.
const BLOCK: usize = 256;

/// The mix as a stream that the sound card's thread pulls, so it goes on while frames stall.
struct Feed {
    mixer: Arc<Mutex<Mixer>>,
    block: [[f32; 2]; BLOCK],
    at: usize,
}

impl Iterator for Feed {
    type Item = f32;

    fn next(&mut self) -> Option<f32> {
        if self.at == 0 {
            self.mixer.lock().mix(&mut self.block);
        }
        let sample = self.block.as_flattened()[self.at];
        self.at = (self.at + 1) % (2 * BLOCK);
        Some(sample)
    }
}

impl rodio::Source for Feed {
    fn current_span_len(&self) -> Option<usize> {
        None
    }

    fn channels(&self) -> rodio::ChannelCount {
        const { NonZero::new(2).unwrap() }
    }

    fn sample_rate(&self) -> rodio::SampleRate {
        const { NonZero::new(RATE).unwrap() }
    }

    fn total_duration(&self) -> Option<std::time::Duration> {
        None
    }
}

/// Opens a stream, which sets the flag when its card is gone.
type Open<'a, S> = &'a mut dyn FnMut(Feed, Arc<AtomicBool>) -> Result<S>;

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
        let (is_lost, feed) =
            (Arc::<AtomicBool>::default(), Feed { mixer: self.mixer.clone(), block: [[0.0; 2]; BLOCK], at: 0 });
        let opened = self.silent_ticks.is_multiple_of(RETRY).then(|| open(feed, is_lost.clone()));
        self.silent_ticks = self.silent_ticks.wrapping_add(1);
        match opened {
            Some(Ok(stream)) => self.stream = Some((stream, is_lost)),
            Some(Err(error)) if self.silent_ticks == 1 => {
                return Some(format!("no sound card, so this run is silent ({error})"));
            }
            // Sounds go on unheard, so that none is left over to be played late.
            _ => (0..(TICK.as_secs_f64() * f64::from(RATE)) as usize / BLOCK)
                .for_each(|_| self.mixer.lock().mix(&mut [[0.0; 2]; BLOCK])),
        }
        None
    }
}

fn open_default(feed: Feed, is_lost: Arc<AtomicBool>) -> Result<rodio::MixerDeviceSink> {
    // This can be called without end, so it does no more than set the flag.
    let on_error = move |error: rodio::cpal::Error| {
        if !matches!(error.kind(), ErrorKind::Xrun | ErrorKind::DeviceChanged | ErrorKind::RealtimeDenied) {
            is_lost.store(true, Ordering::Relaxed);
        }
    };
    let mut sink =
        rodio::DeviceSinkBuilder::from_default_device()?.with_error_callback(on_error).open_sink_or_fallback()?;
    sink.log_on_drop(false);
    sink.mixer().add(feed);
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
        let sound = Sound { samples: Samples::Decoded(vec![[0.125, -0.25]; 800]), rate: 8000 };
        let cue = Cue { source: None, position: None, group: "".into(), volume: 1.0, pitch: 1.0, range: 1.0, looping };
        let mut voice = Voice::new(Arc::new(sound), cue);
        voice.place(&Ears { viewpoint: None, volume: &|_| 1.0 }, None);
        mixer.lock().add(voice, 1000);
    }

    fn is_the_loop_alone(feed: &mut Feed, seconds: usize) -> bool {
        let pulled: Vec<f32> = feed.skip(64).take(seconds * 2 * RATE as usize).collect();
        pulled.chunks(2).all(|frame| (frame[0] - 0.125).abs() + (frame[1] + 0.25).abs() < 1e-5)
    }

    #[test]
    fn sound_goes_on_for_three_seconds_without_a_frame() {
        let mixer = Arc::default();
        play(&mixer, true);
        assert!(is_the_loop_alone(&mut Feed { mixer, block: [[0.0; 2]; BLOCK], at: 0 }, 3));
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
            warnings.extend((0..RETRY).filter_map(|_| keeper.tick(&mut |feed, _| Ok(feed))));
            assert!(warnings.len() == 1 && warnings[0].contains(loss), "{warnings:?}");
            let (feed, is_lost) = keeper.stream.as_mut().unwrap();
            assert!(is_the_loop_alone(feed, 1));
            is_lost.store(true, Ordering::Relaxed);
        }
    }
}
