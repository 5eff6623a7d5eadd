//! The pack: one file that holds a baked world.
//!
//! After the magic bytes and the version come the index's offset, length and checksum, each a
//! little-endian `u64`. Then come the resources, block by block and in the order of their ids, and
//! last the index. The index is MessagePack, with its tables as arrays of the records below.

mod blobs;
mod file;
mod interior;
mod records;

pub(crate) use blobs::{Blob, read_image, read_mesh, read_model};
pub(crate) use file::{FILE_NAME, HEADER, Pack, header};
pub use file::{check_pack, pack_facts};
pub(crate) use interior::*;
use purlin::AssetPath;
pub use records::Layout;
pub(crate) use records::*;

/// The folder in which the files of every open pack seem to be. It is the same wherever the pack is,
/// so that recordings and saves can name them.
const ROOT: &str = "/purlin-pack";

pub(crate) fn path_in_pack(name: &str) -> String {
    format!("{ROOT}/{name}")
}

pub(crate) fn name_in_pack(path: &AssetPath) -> Option<String> {
    let path = path_clean::clean(path.as_path());
    let parts = path.strip_prefix(AssetPath::new(ROOT).as_path()).ok()?.iter();
    Some(parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/"))
}
