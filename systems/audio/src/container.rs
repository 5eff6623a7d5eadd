//! What a sound file says of itself, and symphonia does not tell or gets wrong.

use std::ops::Range;

use purlin::{Error, Result};
use symphonia::core::checksum::{Crc16Ansi, Crc32};
use symphonia::core::io::Monitor;

/// A stretch of a file that is a whole sound by itself. Only an Ogg file can be a chain of several.
pub(crate) struct Link {
    pub bytes: Range<usize>,
    /// For each stream in an Ogg link: its serial number, and the frame at which it ends.
    pub ends: Vec<(u32, u64)>,
    pub has_lost_pages: bool,
}

/// Also blanks the start of each damaged Ogg page, since symphonia gives up on one that it meets while it opens a file.
pub(crate) fn links(file: &mut [u8]) -> Result<Vec<Link>> {
    const FIRST: u8 = 2;
    const LAST: u8 = 4;
    if !file.starts_with(b"OggS") {
        return Ok(vec![Link { bytes: 0..file.len(), ends: Vec::new(), has_lost_pages: false }]);
    }
    let (mut links, mut at, mut flags) = (Vec::<Link>::new(), 0, 0);
    // Past a damaged page, the next is searched for.
    while let Some(skipped) = file.get(at..).and_then(|rest| rest.windows(4).position(|word| word == b"OggS")) {
        at += skipped;
        let Some((&header, after)) = file[at..].split_first_chunk::<27>() else { break };
        let sizes = after.iter().take(header[26].into()).map(|&size| 1 + usize::from(size));
        let end = at + header.len() + sizes.sum::<usize>();
        if !file.get(at..end).is_some_and(passes_its_checksum) {
            file[at] = 0;
            if let Some(link) = links.last_mut() {
                link.has_lost_pages = true;
            }
            (at, flags) = (at + 4, 0);
            continue;
        }
        if links.is_empty() || header[5] & FIRST != 0 && flags & FIRST == 0 {
            links.push(Link { bytes: at..end, ends: Vec::new(), has_lost_pages: false });
        }
        flags = header[5];
        if let Some(link) = links.last_mut() {
            let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
            link.ends.extend((flags & LAST != 0).then(|| (number(&header[14..18]) as u32, number(&header[6..14]))));
            link.bytes.end = end;
        }
        at = end;
    }
    if flags & LAST == 0 { Err(Error::new("it is cut short")) } else { Ok(links) }
}

fn passes_its_checksum(page: &[u8]) -> bool {
    let mut checksum = Crc32::new(0);
    [&page[..22], &[0; 4], &page[26..]].into_iter().for_each(|bytes| checksum.process_buf_bytes(bytes));
    checksum.crc().to_le_bytes() == page[22..26]
}

/// Whether it is known to be there to its end, so that any frames which it lacks were lost on the way.
pub(crate) fn has_its_end(file: &[u8]) -> bool {
    /// A FLAC frame is no longer than this, in any common encoding.
    const LONGEST_FRAME: usize = 1 << 16;
    if file.starts_with(b"fLaC") {
        // A whole frame, with its own checksum at its end, sums to 0.
        let tail = &file[file.len().saturating_sub(LONGEST_FRAME)..];
        return (0..tail.len()).rev().filter(|&at| matches!(tail[at..], [0xFF, 0xF8 | 0xF9, ..])).take(64).any(|at| {
            let mut checksum = Crc16Ansi::new(0);
            checksum.process_buf_bytes(&tail[at..]);
            checksum.crc() == 0
        });
    }
    // A Xing tag has flags, and then the frames and the bytes of the stream.
    match mp3_tag(file) {
        Some((stream, [b'X' | b'I', _, _, _, _, _, _, flags, _, _, _, _, bytes @ ..])) if flags & 3 == 3 => {
            bytes.first_chunk().is_some_and(|&bytes| stream.len() >= u32::from_be_bytes(bytes) as usize)
        }
        _ => file.starts_with(b"OggS"),
    }
}

/// Whether its length can be told without decoding it. A WAV file that was written to a pipe says the most that
/// it can, and an MP3 with no tag says nothing, so that symphonia guesses from its size.
pub(crate) fn states_its_length(file: &[u8]) -> bool {
    match file {
        [b'R', b'I', b'F', b'F', _, _, 0xFF, 0xFF | 0x7F, ..] => false,
        _ => [b"RIFF", b"fLaC", b"OggS"].iter().any(|magic| file.starts_with(*magic)) || mp3_tag(file).is_some(),
    }
}

/// The file from its first frame on, which comes after the cover art and the like, and from the tag in that on.
fn mp3_tag(file: &[u8]) -> Option<(&[u8], &[u8])> {
    let skipped = match file {
        [b'I', b'D', b'3', _, _, _, size @ ..] => {
            10 + size.iter().take(4).fold(0, |sum, &byte| sum << 7 | usize::from(byte))
        }
        _ => 0,
    };
    let stream = file.get(skipped..)?;
    let at = stream.windows(4).take(256).position(|word| matches!(word, b"Xing" | b"Info" | b"VBRI"))?;
    Some((stream, &stream[at..]))
}

/// Whether it says which speaker each channel is for. A WAV file does so only in its extensible form.
pub(crate) fn names_its_channels(file: &[u8]) -> bool {
    let format = || file.windows(10).find(|chunk| chunk.starts_with(b"fmt "));
    !file.starts_with(b"RIFF") || format().is_some_and(|chunk| chunk.ends_with(&[0xFE, 0xFF]))
}
