//! Buffer views that meshoptimizer has compressed, as `gltfpack -c` writes them.

use std::collections::HashMap;

use meshopt::ffi;
use purlin::{Error, Result};
use serde::Deserialize;

use crate::size::{MAX_BYTES, too_large};

/// The second is the first as Khronos has taken it on, with one more filter.
pub(crate) const EXTENSIONS: [&str; 2] = ["EXT_meshopt_compression", "KHR_meshopt_compression"];
/// Nothing shrinks by more than this, so a view that says so is damaged.
const MAX_RATIO: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Mode {
    Attributes,
    Triangles,
    Indices,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Filter {
    #[default]
    None,
    Octahedral,
    Quaternion,
    Exponential,
    Color,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Compressed {
    buffer: usize,
    #[serde(default)]
    byte_offset: usize,
    byte_length: usize,
    byte_stride: u16,
    count: u32,
    mode: Mode,
    #[serde(default)]
    filter: Filter,
}

/// Whether it holds only what is compressed elsewhere, for readers that cannot decode that.
pub(crate) fn is_fallback(buffer: &gltf::Buffer<'_>) -> bool {
    EXTENSIONS.iter().filter_map(|name| buffer.extension_value(name)).any(|extension| extension["fallback"] == true)
}

/// By the views' numbers.
pub(crate) fn decode_views(document: &gltf::Document, buffers: &[Option<Vec<u8>>]) -> Result<HashMap<usize, Vec<u8>>> {
    let in_view = |index: usize| move |error: Error| error.context(format!("buffer view {index}"));
    let mut views = Vec::new();
    for view in document.views() {
        if let Some(extension) = EXTENSIONS.iter().find_map(|name| view.extension_value(name)) {
            views.push((
                view.index(),
                Compressed::deserialize(extension).map_err(Error::from).map_err(in_view(view.index()))?,
            ));
        }
    }
    if views.iter().map(|(_, view)| view.decoded_bytes()).fold(0, u64::saturating_add) > MAX_BYTES {
        return Err(too_large());
    }
    views.into_iter().map(|(index, view)| Ok((index, view.decode(buffers).map_err(in_view(index))?))).collect()
}

impl Compressed {
    fn decoded_bytes(&self) -> u64 {
        u64::from(self.count) * u64::from(self.byte_stride)
    }

    /// The library asserts these, and so would end the process.
    fn fits(&self) -> bool {
        let is_vertex = self.mode == Mode::Attributes;
        let stride_fits = match self.filter {
            Filter::None if !is_vertex => matches!(self.byte_stride, 2 | 4),
            Filter::None | Filter::Exponential => {
                matches!(self.byte_stride, 4..=256) && self.byte_stride.is_multiple_of(4)
            }
            Filter::Octahedral | Filter::Color => matches!(self.byte_stride, 4 | 8),
            Filter::Quaternion => self.byte_stride == 8,
        };
        stride_fits
            && (is_vertex || self.filter == Filter::None)
            && (self.mode != Mode::Triangles || self.count.is_multiple_of(3))
    }

    #[allow(unsafe_code, reason = "the crate's safe functions need the stride as a type")]
    fn decode(&self, buffers: &[Option<Vec<u8>>]) -> Result<Vec<u8>> {
        let source = buffers
            .get(self.buffer)
            .and_then(|buffer| buffer.as_ref()?.get(self.byte_offset..)?.get(..self.byte_length));
        let source = source.ok_or_else(|| Error::new("its compressed data runs past the end of its buffer"))?;
        if !self.fits() || self.decoded_bytes() > MAX_RATIO * source.len() as u64 {
            return Err(Error::new("its `count`, `byteStride`, `mode` and `filter` do not fit its compressed data"));
        }
        let (count, stride) = (self.count as usize, usize::from(self.byte_stride));
        let mut words = vec![0_u32; (count * stride).div_ceil(4)];
        let to = words.as_mut_ptr().cast();
        let decode = match self.mode {
            Mode::Attributes => ffi::meshopt_decodeVertexBuffer,
            Mode::Triangles => ffi::meshopt_decodeIndexBuffer,
            Mode::Indices => ffi::meshopt_decodeIndexSequence,
        };
        // SAFETY: `to` has aligned room for `count` items of `stride` bytes, which `fits` has found the decoder
        // to take. It reads no more of `source` than its length, whatever that holds.
        if unsafe { decode(to, count, stride, source.as_ptr(), source.len()) } != 0 {
            return Err(Error::new("its compressed data is damaged"));
        }
        let filter: Option<unsafe extern "C" fn(_, _, _)> = match self.filter {
            Filter::None | Filter::Quaternion => None,
            Filter::Octahedral => Some(ffi::meshopt_decodeFilterOct),
            Filter::Exponential => Some(ffi::meshopt_decodeFilterExp),
            Filter::Color => Some(ffi::meshopt_decodeFilterColor),
        };
        if let Some(filter) = filter {
            // SAFETY: it rewrites those same items, and `fits` has found it to take their stride.
            unsafe { filter(to, count, stride) };
        }
        let mut bytes: Vec<u8> = words.into_iter().flat_map(u32::to_ne_bytes).take(count * stride).collect();
        if self.filter == Filter::Quaternion {
            bytes.as_chunks_mut().0.iter_mut().for_each(unpack_quaternion);
        }
        Ok(bytes)
    }
}

/// meshoptimizer's own filter rounds differently on ARM, and rotations reach the simulation through clips.
///
/// The largest component is left out. The fourth number's low two bits say which that is, and all its bits but
/// those are the scale of the other three, which reach to the root of a half.
fn unpack_quaternion(item: &mut [u8; 8]) {
    let numbers = item.as_chunks_mut().0;
    let [a, b, c, last] = std::array::from_fn(|at| i16::from_le_bytes(numbers[at]));
    let kept = [a, b, c].map(|number| f64::from(number) / f64::from(last | 3) * std::f64::consts::FRAC_1_SQRT_2);
    let largest = (1.0 - kept.iter().map(|part| part * part).sum::<f64>()).max(0.0).sqrt();
    for (at, part) in ((last & 3) as usize..).zip([largest].into_iter().chain(kept)) {
        numbers[at % 4] = ((part * f64::from(i16::MAX)).round() as i16).to_le_bytes();
    }
}

#[cfg(test)]
#[test]
#[allow(unsafe_code)]
fn quaternions_unpack_to_within_one_of_meshoptimizers() {
    let mut rng = purlin::Rng::new(1);
    for _ in 0..2000 {
        let one = (1_i16 << (3 + rng.below(12))) - 1;
        let mut part = || (rng.range(-0.7..0.7) * f32::from(one)) as i16;
        let mut theirs = [part(), part(), part(), one - rng.below(4) as i16];
        let mut ours = *theirs.map(i16::to_le_bytes).as_flattened().first_chunk().unwrap();
        unpack_quaternion(&mut ours);
        // SAFETY: it rewrites one item of eight bytes.
        unsafe { ffi::meshopt_decodeFilterQuat(theirs.as_mut_ptr().cast(), 1, 8) };
        let ours = ours.as_chunks().0.iter().map(|&bytes| i16::from_le_bytes(bytes));
        assert!(ours.zip(theirs).all(|(ours, theirs)| ours.abs_diff(theirs) <= 1), "{theirs:?}");
    }
}
