//! Images.

use purlin::math;
use std::sync::LazyLock;

/// How an [`Image`]'s bytes stand for its pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// Four bytes for each pixel.
    Rgba,
    /// Eight bytes for each block of 4×4 opaque pixels.
    Bc1,
    /// Sixteen bytes for each block of 4×4 pixels with alpha.
    Bc3,
}

impl Encoding {
    /// The side of a block in pixels, and its bytes.
    pub fn block(self) -> (u32, usize) {
        match self {
            Self::Rgba => (1, 4),
            Self::Bc1 => (4, 8),
            Self::Bc3 => (4, 16),
        }
    }

    fn bytes_for(self, size: [u32; 2]) -> Option<usize> {
        let (side, bytes) = self.block();
        size.into_iter().try_fold(bytes, |bytes, pixels| bytes.checked_mul(pixels.div_ceil(side) as usize))
    }
}

/// Pixels, row by row from the top, in one or more levels of which each is half the last.
#[derive(Clone, Debug)]
pub struct Image {
    size: [u32; 2],
    encoding: Encoding,
    bytes: Vec<u8>,
    is_data: bool,
}

fn sizes(size: [u32; 2]) -> impl Iterator<Item = [u32; 2]> {
    std::iter::successors(Some(size), |&size| (size != [1, 1]).then(|| size.map(|side| (side / 2).max(1))))
}

impl Image {
    /// `None` unless there is at least one pixel, and `bytes` holds whole levels, the largest first.
    pub fn new(size: [u32; 2], encoding: Encoding, bytes: Vec<u8>) -> Option<Self> {
        let mut ends = sizes(size).scan(0_usize, |end, size| {
            *end = end.checked_add(encoding.bytes_for(size)?)?;
            Some(*end)
        });
        (!size.contains(&0) && ends.any(|end| end == bytes.len())).then_some(Self {
            size,
            encoding,
            bytes,
            is_data: false,
        })
    }

    /// Marks it as holding numbers, as a map of normals, of roughness and metal or of occlusion does, and
    /// not colours in sRGB. Do that before it gets its levels.
    #[must_use]
    pub fn into_data(self) -> Self {
        Self { is_data: true, ..self }
    }

    /// Whether it holds numbers, and not colours.
    pub fn is_data(&self) -> bool {
        self.is_data
    }

    /// The width and height of the largest level.
    pub fn size(&self) -> [u32; 2] {
        self.size
    }

    /// How the bytes stand for pixels.
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// The bytes of all levels.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The size and the bytes of each level, the largest first.
    pub fn levels(&self) -> impl Iterator<Item = ([u32; 2], &[u8])> {
        let mut rest = &self.bytes[..];
        sizes(self.size).map_while(move |size| Some((size, rest.split_off(..self.encoding.bytes_for(size)?)?)))
    }

    /// With every level down to one pixel, each as bright as the last. A compressed image stays as it is.
    #[must_use]
    pub fn with_levels(mut self) -> Self {
        if self.encoding != Encoding::Rgba {
            return self;
        }
        let total: usize = sizes(self.size).filter_map(|size| self.encoding.bytes_for(size)).sum();
        self.bytes.reserve_exact(total - self.bytes.len());
        let (mut start, curve) = (0, (!self.is_data).then(|| &*SRGB));
        for ([width, height], [new_width, new_height]) in sizes(self.size).zip(sizes(self.size).skip(1)) {
            let (width, height, above) = (width as usize, height as usize, start);
            start += 4 * width * height;
            if start < self.bytes.len() {
                continue;
            }
            self.bytes.resize(start + 4 * new_width as usize * new_height as usize, 0);
            let (done, level) = self.bytes.split_at_mut(start);
            let (from, to) = (done[above..].as_chunks::<4>().0, level.as_chunks_mut::<4>().0);
            for (y, row) in to.chunks_exact_mut(new_width as usize).enumerate() {
                let (upper, lower) = (&from[2 * y * width..], &from[(2 * y + 1).min(height - 1) * width..]);
                for (x, pixel) in row.iter_mut().enumerate() {
                    let right = (2 * x + 1).min(width - 1);
                    let four = [upper[2 * x], upper[right], lower[2 * x], lower[right]];
                    let sum = spread(four[0]) + spread(four[1]) + spread(four[2]) + spread(four[3]);
                    let mean = (sum + 0x0002_0002_0002_0002) >> 2 & 0x00FF_00FF_00FF_00FF;
                    *pixel = ((mean | mean >> 24) as u32).to_le_bytes();
                    if let Some(curve) = curve {
                        *pixel = [curve.mean(&four, 0), curve.mean(&four, 1), curve.mean(&four, 2), pixel[3]];
                    }
                }
            }
        }
        self
    }
}

/// The sRGB curve both ways. Light is in 16 bits, of which the way back needs 14.
struct Curve {
    light: [u16; 256],
    bytes: Box<[u8; 1 << 14]>,
}

static SRGB: LazyLock<Curve> = LazyLock::new(|| {
    let light = |code: f64| match code / 255.0 {
        dark @ ..=0.04045 => dark / 12.92 * 65_535.0,
        bright => math::powf((bright + 0.055) / 1.055, 2.4) * 65_535.0,
    };
    let steps: Vec<f64> = (0..255).map(|byte| light(f64::from(byte) + 0.5)).collect();
    Curve {
        light: std::array::from_fn(|byte| light(byte as f64).round() as u16),
        bytes: Box::new(std::array::from_fn(|at| steps.partition_point(|&step| step < at as f64 * 4.0 + 2.0) as u8)),
    }
});

impl Curve {
    #[inline(always)]
    fn mean(&self, four: &[[u8; 4]; 4], channel: usize) -> u8 {
        let light = |at: usize| usize::from(self.light[usize::from(four[at][channel])]);
        self.bytes[(light(0) + light(1) + light(2) + light(3)) >> 4]
    }
}

/// Gives each channel 16 bits, so that one sum adds all four.
#[inline]
fn spread(pixel: [u8; 4]) -> u64 {
    let packed = u64::from(u32::from_le_bytes(pixel));
    (packed | packed << 24) & 0x00FF_00FF_00FF_00FF
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_level_is_the_mean_of_the_last_and_partial_levels_are_refused() {
        let pixels = [[0, 40, 255, 255], [100, 0, 255, 55], [7, 7, 7, 7]].concat();
        let image = Image::new([3, 1], Encoding::Rgba, pixels).unwrap().into_data().with_levels().with_levels();
        assert_eq!(image.levels().nth(1), Some(([1, 1], &[50, 20, 255, 155][..])));
        assert_eq!(image.levels().count(), 2);
        assert!(Image::new([4, 4], Encoding::Bc1, vec![0; 12]).is_none());
        assert!(Image::new([u32::MAX; 2], Encoding::Rgba, vec![0; 4]).is_none());
    }

    #[test]
    fn colours_are_averaged_as_light_and_a_plain_one_stays_as_it_is() {
        let smaller = |pixels: [[u8; 4]; 2]| {
            Image::new([2, 1], Encoding::Rgba, pixels.concat()).unwrap().with_levels().bytes()[8..].to_vec()
        };
        assert_eq!(smaller([[0; 4], [255; 4]]), [188, 188, 188, 128]);
        (0..=255).for_each(|byte| assert_eq!(smaller([[byte; 4]; 2]), [byte; 4]));
    }
}
