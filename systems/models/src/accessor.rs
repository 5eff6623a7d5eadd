//! Accessors of any component type, whether packed, interleaved, sparse or quantized.

use gltf::Accessor;
use gltf::accessor::DataType;
use gltf::accessor::sparse::IndexType;
use purlin::{Error, Result};

use crate::file::File;

pub(crate) const MAX_ITEMS: usize = 1 << 26;

/// The components of all items, one after another.
fn components<T: Copy + Default>(
    file: &File<'_>,
    accessor: &Accessor<'_>,
    read: impl Fn(&[u8]) -> T,
) -> Result<Vec<T>> {
    let (index, count, size) = (accessor.index(), accessor.count(), accessor.size());
    let (width, bytes) = (accessor.dimensions().multiplicity(), accessor.data_type().size());
    if !(1..=MAX_ITEMS).contains(&count) {
        return Err(Error::new(format!("accessor {index} has {count} items, and must have 1 to {MAX_ITEMS}")));
    }
    let items = |view: gltf::buffer::View<'_>, offset: usize, count: usize, size: usize| {
        let stride = view.stride().unwrap_or(size).max(size);
        let end = stride.saturating_mul(count.saturating_sub(1)).saturating_add(size);
        let all = file.view(&view)?.get(offset..).and_then(|rest| rest.get(..end));
        let all = all.ok_or_else(|| Error::new(format!("accessor {index} runs past the end of its buffer view")))?;
        Ok::<_, Error>(all.chunks(stride).map(move |item| &item[..size]))
    };
    let mut all: Vec<T> = match accessor.view() {
        Some(view) => {
            items(view, accessor.offset(), count, size)?.flat_map(|item| item.chunks(bytes)).map(&read).collect()
        }
        None => vec![T::default(); count * width],
    };
    if let Some(sparse) = accessor.sparse() {
        let (places, values) = (sparse.indices(), sparse.values());
        let place_size = match places.index_type() {
            IndexType::U8 => 1,
            IndexType::U16 => 2,
            IndexType::U32 => 4,
        };
        let places = items(places.view(), places.offset(), sparse.count(), place_size)?.map(whole);
        for (place, item) in places.zip(items(values.view(), values.offset(), sparse.count(), size)?) {
            let replaced = all.chunks_mut(width).nth(place as usize);
            let replaced =
                replaced.ok_or_else(|| Error::new(format!("accessor {index} replaces item {place} of {count}")))?;
            replaced.iter_mut().zip(item.chunks(bytes)).for_each(|(component, bytes)| *component = read(bytes));
        }
    }
    Ok(all)
}

fn whole(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte))
}

pub(crate) fn floats(file: &File<'_>, accessor: &Accessor<'_>) -> Result<Vec<f32>> {
    let (kind, is_normalized) = (accessor.data_type(), accessor.normalized());
    let floats = components(file, accessor, |bytes| {
        let (number, greatest) = match (kind, whole(bytes)) {
            (DataType::F32, bits) => return f32::from_bits(bits),
            (DataType::I8, bits) => (f32::from(bits as i8), 127.0),
            (DataType::U8, bits) => (bits as f32, 255.0),
            (DataType::I16, bits) => (f32::from(bits as i16), 32_767.0),
            (DataType::U16, bits) => (bits as f32, 65_535.0),
            (DataType::U32, bits) => (bits as f32, 1.0),
        };
        if is_normalized { (number / greatest).max(-1.0) } else { number }
    })?;
    if floats.iter().all(|number| number.is_finite()) {
        Ok(floats)
    } else {
        Err(Error::new(format!("accessor {} holds a number that is not finite", accessor.index())))
    }
}

fn expect_width(accessor: &Accessor<'_>, width: usize) -> Result<()> {
    match accessor.dimensions().multiplicity() {
        found if found == width => Ok(()),
        found => Err(Error::new(format!("accessor {} has {found} components where {width} belong", accessor.index()))),
    }
}

/// With no accessor, the list is empty.
pub(crate) fn vectors<T: From<[f32; N]>, const N: usize>(
    file: &File<'_>,
    accessor: Option<Accessor<'_>>,
) -> Result<Vec<T>> {
    let Some(accessor) = accessor else { return Ok(Vec::new()) };
    expect_width(&accessor, N)?;
    Ok(floats(file, &accessor)?.as_chunks().0.iter().map(|&item| T::from(item)).collect())
}

pub(crate) fn integers(file: &File<'_>, accessor: &Accessor<'_>, width: usize) -> Result<Vec<u32>> {
    expect_width(accessor, width)?;
    match accessor.data_type() {
        DataType::U8 | DataType::U16 | DataType::U32 => components(file, accessor, whole),
        _ => Err(Error::new(format!("accessor {} must hold unsigned integers", accessor.index()))),
    }
}
