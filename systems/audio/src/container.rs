//! What a sound file says of itself, and symphonia does not tell or gets wrong.

use std::ops::Range;

use purlin::{Error, Result};

/// A stretch of a file that is a whole sound by itself. Only an Ogg file can be a chain of several.
pub(crate) struct Link {
    pub bytes: Range<usize>,
    /// For each stream in an Ogg link: its serial number, and the frame at which it ends.
    pub ends: Vec<(u32, u64)>,
}

pub(crate) fn links(file: &[u8]) -> Result<Vec<Link>> {
    const FIRST: u8 = 2;
    const LAST: u8 = 4;
    if !file.starts_with(b"OggS") {
        return Ok(vec![Link { bytes: 0..file.len(), ends: Vec::new() }]);
    }
    let (mut links, mut at, mut flags) = (Vec::<Link>::new(), 0, 0);
    // Past a damaged page, the next is searched for.
    while let Some(skipped) = file.get(at..).and_then(|rest| rest.windows(4).position(|word| word == b"OggS")) {
        at += skipped;
        let Some((header, after)) = file[at..].split_first_chunk::<27>() else { break };
        let sizes = after.iter().take(header[26].into()).map(|&size| 1 + usize::from(size));
        let end = at + header.len() + sizes.sum::<usize>();
        if end > file.len() {
            (at, flags) = (at + 4, 0);
            continue;
        }
        if links.is_empty() || header[5] & FIRST != 0 && flags & FIRST == 0 {
            links.push(Link { bytes: at..end, ends: Vec::new() });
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

/// Whether its length can be told without decoding it. A WAV file that was written to a pipe says the most that
/// it can, and an MP3 with no tag says nothing, so that symphonia guesses from its size.
pub(crate) fn states_its_length(file: &[u8]) -> bool {
    match file {
        [b'R', b'I', b'F', b'F', _, _, 0xFF, 0xFF | 0x7F, ..] => false,
        _ => [b"RIFF", b"fLaC", b"OggS"].iter().any(|magic| file.starts_with(*magic)) || has_mp3_tag(file),
    }
}

/// The tag is in the first frame, which comes after the cover art and the like.
fn has_mp3_tag(file: &[u8]) -> bool {
    let skipped = match file {
        [b'I', b'D', b'3', _, _, _, size @ ..] => {
            size.iter().take(4).fold(0, |sum, &byte| sum << 7 | usize::from(byte))
        }
        _ => 0,
    };
    let mut start = file.get(skipped..).unwrap_or_default().windows(4).take(256);
    start.any(|word| matches!(word, b"Xing" | b"Info" | b"VBRI"))
}

/// Whether it says which speaker each channel is for. A WAV file does so only in its extensible form.
pub(crate) fn names_its_channels(file: &[u8]) -> bool {
    let format = || file.windows(10).find(|chunk| chunk.starts_with(b"fmt "));
    !file.starts_with(b"RIFF") || format().is_some_and(|chunk| chunk.ends_with(&[0xFE, 0xFF]))
}
