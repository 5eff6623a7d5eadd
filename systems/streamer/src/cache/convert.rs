//! Converting a texture for one adapter: shrunk to fit, with all its levels, and compressed.
//!
//! The result is the levels' bytes and then the width, the height and the encoding, each a
//! little-endian `u32`. With those at the end, the bytes become the image without a copy.

use purlin_interfaces::{Adapter, Encoding, Image};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Raised when the same image gives another result, so that none is taken from the disk cache.
const RECIPE: u64 = 1;
const ENCODINGS: [Encoding; 3] = [Encoding::Rgba, Encoding::Bc1, Encoding::Bc3];

/// Stands for the result, in any run. `content` stands for the image.
pub(super) fn identity(content: u64, Adapter { name, texture_limit, compresses, .. }: &Adapter) -> u64 {
    xxh3_64_with_seed(
        name.as_bytes(),
        content ^ (RECIPE << 33 | u64::from(*texture_limit) << 1 | u64::from(*compresses)),
    )
}

/// A bound on the size of the result.
pub(super) fn most_bytes([width, height]: [u32; 2]) -> u64 {
    let (width, height) = (u64::from(width), u64::from(height));
    4 * (width * height * 4 / 3 + width + height)
}

pub(super) fn convert(image: Image, adapter: &Adapter) -> Vec<u8> {
    let image = image.with_levels();
    let levels: Vec<_> =
        image.levels().skip_while(|(size, _)| size[0].max(size[1]) > adapter.texture_limit.max(1)).collect();
    let (size, pixels) = levels[0];
    // A GPU takes a compressed texture only in whole blocks.
    let (encoding, format) = match pixels.as_chunks::<4>().0.iter().all(|pixel| pixel[3] == 255) {
        _ if !adapter.compresses || size.iter().any(|side| side % 4 != 0) => (0, None),
        true => (1, Some(texpresso::Format::Bc1)),
        false => (2, Some(texpresso::Format::Bc3)),
    };
    let mut bytes = Vec::new();
    for (size, pixels) in levels {
        let Some(format) = format else {
            bytes.extend_from_slice(pixels);
            continue;
        };
        let ([width, height], start) = (size.map(|side| side as usize), bytes.len());
        bytes.resize(start + format.compressed_size(width, height), 0);
        let quick = texpresso::Params { algorithm: texpresso::Algorithm::RangeFit, ..Default::default() };
        format.compress(pixels, width, height, quick, &mut bytes[start..]);
    }
    bytes.extend([size[0], size[1], encoding].map(u32::to_le_bytes).as_flattened());
    bytes
}

pub(super) fn read(mut bytes: Vec<u8>) -> Option<Image> {
    let [width, height, encoding] =
        bytemuck::cast::<[u8; 12], [[u8; 4]; 3]>(*bytes.last_chunk()?).map(u32::from_le_bytes);
    bytes.truncate(bytes.len() - 12);
    bytes.shrink_to_fit();
    Image::new([width, height], *ENCODINGS.get(encoding as usize)?, bytes)
}
