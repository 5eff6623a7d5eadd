//! Images.

use std::io::Cursor;

use purlin::{Error, Result};
use purlin_interfaces::{Encoding, Image};

const MAX_SIDE: u32 = 16_384;

/// The format is told from the bytes, since files are often misnamed.
pub(crate) fn decode(bytes: &[u8]) -> Result<Image> {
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
    image.map(Image::with_levels).ok_or_else(|| Error::new("the image has no pixels"))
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
