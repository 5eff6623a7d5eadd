//! Images.

use std::io::Cursor;

use purlin::{Error, Result};
use purlin_interfaces::Image;

const MAX_SIDE: u32 = 16_384;

/// The format is told from the bytes, since files are often misnamed.
pub(crate) fn decode(bytes: &[u8]) -> Result<Image> {
    let mut limits = image::Limits::default();
    (limits.max_image_width, limits.max_image_height, limits.max_alloc) =
        (Some(MAX_SIDE), Some(MAX_SIDE), Some(2 << 30));
    let mut reader = image::ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    reader.limits(limits);
    let image = reader.decode()?.into_rgba8();
    Image::new(image.dimensions().into(), image.into_raw()).ok_or_else(|| Error::new("the image has no pixels"))
}
