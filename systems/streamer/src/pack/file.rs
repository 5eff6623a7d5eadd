//! An open pack, with its index checked so that nothing in it can lead outside its tables.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use purlin::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::blobs::items;
use super::{Block, Head, Index, Indoors, Kind, NONE, Record, Shelter, Span, ViewCell, Views, Zone};

pub(crate) const FILE_NAME: &str = "world.pack";
pub(crate) const HEADER: usize = 36;
const MAGIC: &[u8; 8] = b"PURLINPK";
const VERSION: u32 = 2;
const MAX_INDEX_BYTES: u64 = 1 << 30;
const REBAKE: &str = "bake the world again";

pub(crate) fn header(index_offset: u64, index: &[u8]) -> Vec<u8> {
    let place = [index_offset, index.len() as u64, xxh3_64(index)].map(u64::to_le_bytes);
    [MAGIC, &VERSION.to_le_bytes()[..], place.as_flattened()].concat()
}

pub(crate) struct Pack {
    pub path: PathBuf,
    /// Tells it from a pack with any other index.
    pub number: u64,
    version: u32,
    pub index_bytes: u64,
    pub head: Head,
    pub records: Vec<Record>,
    uses: Vec<u32>,
    pub blocks: Vec<Block>,
    pub zones: Vec<Zone>,
    pub connections: Vec<(u32, f32)>,
    pub views: Views,
    pub view_cells: Vec<ViewCell>,
    pub indoors: Indoors,
    /// It stays open, so a new bake that takes its name does not disturb a run.
    file: Mutex<File>,
    mapped: Option<memmap2::Mmap>,
}

fn read_at(file: &mut File, offset: u64, len: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len as usize);
    file.seek(SeekFrom::Start(offset))?;
    file.take(len).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Pack {
    /// `path` is the pack, or the folder that it was baked into.
    pub fn open(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join(FILE_NAME) } else { path.into() };
        Self::read_index(&path).map_err(|error| error.context(format!("cannot open the world {}", path.display())))
    }

    fn read_index(path: &Path) -> Result<Self> {
        let mut file = File::open(path).map_err(|error| Error::from(error).help("`purlin bake` makes one"))?;
        let (header, size) = (read_at(&mut file, 0, HEADER as u64)?, file.metadata()?.len());
        let Some((version, place)) = header.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk) else {
            return Err(Error::new("it is not a Purlin pack"));
        };
        let version = u32::from_le_bytes(*version);
        if !(1..=VERSION).contains(&version) {
            return Err(Error::new(format!(
                "it has format version {version}, and this release reads versions 1 to {VERSION}"
            )));
        }
        let place: Vec<u64> = place.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect();
        let (offset, len, number) = match place[..] {
            [offset, len, checksum] if offset.saturating_add(len) <= size => (offset, len, checksum),
            _ => return Err(Error::new("it is cut short").help(REBAKE)),
        };
        let damaged = || Error::new("its index is damaged").help(REBAKE);
        if len > MAX_INDEX_BYTES {
            return Err(Error::new("its index is larger than the limit of 1 GiB"));
        }
        let bytes =
            Some(read_at(&mut file, offset, len)?).filter(|bytes| xxh3_64(bytes) == number).ok_or_else(damaged)?;
        let index: Index = rmp_serde::from_slice(&bytes).map_err(|_| damaged())?;
        drop(bytes);
        let tables = || {
            let Index { head, records, uses, blocks, zones, connections, mut views, indoors } = index;
            let connections =
                items::<[u32; 2]>(&connections)?.into_iter().map(|[zone, way]| (zone, f32::from_bits(way)));
            Some(Self {
                path: path.into(),
                number,
                version,
                index_bytes: len,
                head,
                records: items(&records)?,
                uses: items(&uses)?,
                blocks: items(&blocks)?,
                zones: items(&zones)?,
                connections: connections.collect(),
                view_cells: items(&std::mem::take(&mut views.cells))?,
                views,
                indoors,
                file: Mutex::new(file),
                mapped: None,
            })
        };
        tables().filter(|pack| pack.is_sound(offset)).ok_or_else(damaged)
    }

    fn is_sound(&self, data_end: u64) -> bool {
        let is = |id: u32, kind: Kind| self.records.get(id as usize).is_some_and(|record| record.kind() == kind);
        let may_be = |id: u32, kind: Kind| id == NONE || is(id, kind);
        let is_record = |record: &Record| {
            let [a, b] = record.size;
            record.end() <= data_end
                && match record.kind() {
                    Kind::Model => Span(a, a.saturating_add(b)).is_within(self.uses.len()),
                    Kind::Image | Kind::DataImage => 4 * u128::from(a) * u128::from(b) == record.len.into(),
                    _ => true,
                }
        };
        let is_block = |block: &Block| {
            block.zones.is_within(self.zones.len())
                && block.place.abs().max_element() < 1 << 30
                && [block.reduced, block.proxy].iter().all(|&id| is(id, Kind::Model) || block.zones.ids().is_empty())
                && may_be(block.objects, Kind::Bytes)
                && is(block.notes, Kind::Bytes)
        };
        let is_zone = |zone: &Zone| {
            (zone.block as usize) < self.blocks.len()
                && !self.blocks[zone.block as usize].zones.ids().is_empty()
                && is(zone.full, Kind::Model)
                && zone.connections.is_within(self.connections.len())
        };
        self.head.layout.check().is_ok()
            && self.records.iter().all(is_record)
            && self.uses.iter().all(|&id| is(id, Kind::Mesh) || is(id, Kind::Image) || is(id, Kind::DataImage))
            && self.head.files.values().all(|&id| is(id, Kind::Bytes))
            && may_be(self.head.everywhere, Kind::Bytes)
            && self.blocks.iter().all(is_block)
            && self.zones.iter().all(is_zone)
            && self.connections.iter().all(|&(zone, way)| (zone as usize) < self.zones.len() && way >= 0.0)
            && self.indoors.interiors.iter().all(|interior| interior.is_sound(self.zones.len()))
            && self.indoors.shelters.iter().all(|shelter| may_be(shelter.reduced, Kind::Model))
            && self.view_cells.len() as u64 == self.views.size.as_u64vec2().element_product()
            && self.view_cells.is_sorted_by_key(|cell| cell.end)
            && self.view_cells.last().is_none_or(|cell| cell.end as usize <= self.views.runs.len())
    }

    pub fn record(&self, id: u32) -> &Record {
        &self.records[id as usize]
    }

    #[inline]
    pub fn shelter(&self, zone: u32) -> Shelter {
        self.indoors.shelters.get(zone as usize).copied().unwrap_or(Shelter::OUTDOORS)
    }

    /// The meshes and images of a model.
    pub fn uses(&self, id: u32) -> &[u32] {
        let record = self.record(id);
        if record.kind() == Kind::Model {
            &self.uses[record.size[0] as usize..][..record.size[1] as usize]
        } else {
            &[]
        }
    }

    /// Has its resources copied out of a mapping from now on, in the place of being read.
    #[allow(unsafe_code, reason = "a file cannot be mapped without it")]
    pub fn map(&mut self) -> Result<()> {
        // SAFETY: this holds while nobody writes into the file. A bake replaces it whole, which leaves this one as
        // it is, and the setting that leads here is documented to need that of everything else.
        let mapped = unsafe { memmap2::Mmap::map(&*self.file.get_mut()) };
        self.mapped =
            Some(mapped.map_err(|error| Error::from(error).context(format!("cannot map {}", self.path.display())))?);
        Ok(())
    }

    pub fn has_vanished(&self) -> bool {
        !self.path.exists()
    }

    pub fn read(&self, id: u32) -> Result<Vec<u8>> {
        let (record, path) = (self.record(id), self.path.display());
        let read = match &self.mapped {
            Some(mapped) => Ok(mapped.get(record.offset as usize..record.end() as usize).unwrap_or_default().to_vec()),
            None => read_at(&mut self.file.lock(), record.offset, record.len.into()),
        };
        match read {
            Ok(bytes) if xxh3_64(&bytes) == record.checksum => Ok(bytes),
            Ok(bytes) if bytes.len() < record.len as usize => {
                Err(Error::new(format!("{path} is cut short")).help(REBAKE))
            }
            Ok(_) => Err(self.damaged()),
            Err(error) => Err(Error::from(error).context(format!("cannot read {path}"))),
        }
    }

    pub fn damaged(&self) -> Error {
        Error::new(format!("{} is damaged", self.path.display())).help(REBAKE)
    }

    /// Reads all of it.
    pub fn verify(&self) -> Result<()> {
        (0..self.records.len() as u32).try_for_each(|id| self.read(id).map(drop))
    }
}

/// Checks the index of a pack, or of the one in a folder. That is quick, however large it is.
///
/// # Errors
/// If it is not there, is no pack, or is cut short.
pub fn check_pack(path: &Path) -> Result<()> {
    Pack::open(path).map(drop)
}

/// Checks all of a pack, or of the one in a folder, and counts what is in it.
///
/// # Errors
/// If it is no pack, or is damaged anywhere.
pub fn pack_facts(path: &Path) -> Result<Vec<(&'static str, u64)>> {
    let pack = Pack::open(path)?;
    pack.verify()?;
    let count = |kind| pack.records.iter().filter(|record| record.kind() == kind).count();
    let interiors = || pack.indoors.interiors.iter();
    let counts = [
        ("blocks", pack.blocks.len()),
        ("zones", pack.zones.len()),
        ("connections", pack.connections.len() / 2),
        ("view_cells", pack.view_cells.len()),
        ("rooms", interiors().map(|it| it.rooms.len() - 1).sum()),
        ("portals", interiors().map(|it| it.portals.len()).sum()),
        ("doors", interiors().map(|it| it.doors.len()).sum()),
        ("resources", pack.records.len()),
        ("meshes", count(Kind::Mesh)),
        ("textures", count(Kind::Image) + count(Kind::DataImage)),
        ("files", pack.head.files.len()),
    ];
    let sizes = [("format", pack.version.into()), ("world_bytes", pack.head.bytes), ("index_bytes", pack.index_bytes)];
    Ok(sizes.into_iter().chain(counts.map(|(name, count)| (name, count as u64))).collect())
}
