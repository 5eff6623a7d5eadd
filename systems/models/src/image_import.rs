//! Images.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use purlin::{Error, Result};
use purlin_interfaces::{Encoding, Image};

const MAX_SIDE: u32 = 16_384;

/// An image of colours, with all its levels.
pub(crate) fn decode(bytes: &[u8]) -> Result<Image> {
    pixels(bytes).map(Image::with_levels)
}

/// An image of data, with all its levels. The streamer knows an image file as one of colours, so the models
/// that use one as data share it here.
pub(crate) fn decode_data(bytes: &[u8]) -> Result<Arc<Image>> {
    static IN_USE: Mutex<BTreeMap<u128, Weak<Image>>> = Mutex::new(BTreeMap::new());
    let (key, in_use) = (xxhash_rust::xxh3::xxh3_128(bytes), || IN_USE.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some(known) = in_use().get(&key).and_then(Weak::upgrade) {
        return Ok(known);
    }
    let (image, mut in_use) = (Arc::new(pixels(bytes)?.into_data().with_levels()), in_use());
    in_use.retain(|_, image| image.strong_count() > 0);
    // Another thread may have been at it too.
    Ok(in_use.entry(key).or_insert(Arc::downgrade(&image)).upgrade().unwrap_or(image))
}

/// The format is told from the bytes, since files are often misnamed.
fn pixels(bytes: &[u8]) -> Result<Image> {
    let mut limits = image::Limits::default();
    (limits.max_image_width, limits.max_image_height, limits.max_alloc) =
        (Some(MAX_SIDE), Some(MAX_SIDE), Some(2 << 30));
    let mut reader = image::ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    if reader.format() == Some(image::ImageFormat::Jpeg) && is_cut_short(bytes) {
        return Err(Error::new("the image is cut short"));
    }
    reader.limits(limits);
    let image = reader.decode()?.into_rgba8();
    let image = Image::new(image.dimensions().into(), Encoding::Rgba, image.into_raw());
    image.ok_or_else(|| Error::new("the image has no pixels"))
}

/// What [`decode`] would make, with its smaller levels, going by the header. `None` if it would refuse it.
pub(crate) fn decoded_bytes(bytes: &[u8]) -> Option<u64> {
    let (width, height) =
        image::ImageReader::new(Cursor::new(bytes)).with_guessed_format().ok()?.into_dimensions().ok()?;
    (width.max(height) <= MAX_SIDE).then(|| u64::from(width) * u64::from(height) * 4 * 4 / 3)
}

/// The decoder would fill the rest of such a JPEG with grey. Segments are skipped by their lengths,
/// since one may hold a whole thumbnail, and anything may follow the end.
fn is_cut_short(jpeg: &[u8]) -> bool {
    let mut rest = jpeg;
    loop {
        rest = match rest {
            [0xFF, 0xD9, ..] => return false,
            [0xFF, 0xC0..=0xCF | 0xDA..=0xFE, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            [_, rest @ ..] => rest,
            [] => return true,
        };
    }
}
