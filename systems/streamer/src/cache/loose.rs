//! Loading a file through its importer.

use std::sync::Arc;

use parking_lot::Mutex;
use purlin::{Asset, AssetPath, Error, Result};
use purlin_interfaces::{Adapter, Encoding, Image, Import, Imported, Model, Piece, Tier};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::state::{Resident, Shared};
use super::{Cache, Fault, Job, Key, convert};
use crate::pack;

const MAX_FILE_BYTES: u64 = 4 << 30;
/// What an entry or a piece costs beside its data.
pub(super) const OVERHEAD: u64 = 512;

/// An image with no more texels than this, such as a palette or an icon, would gain little by being
/// compressed, and would show it most.
const SMALL_IMAGE: u64 = 128 * 128;

pub(super) fn bytes_of(piece: &Piece) -> u64 {
    OVERHEAD
        + match piece {
            Piece::Mesh(mesh) => mesh.bytes(),
            Piece::Image(image) => image.bytes().len(),
        } as u64
}

/// The meshes and images of a model or an image, each once. Anything else has none.
pub(super) fn pieces_of(asset: &Asset) -> Option<Vec<Piece>> {
    let Some(model) = asset.downcast_ref::<Model>() else {
        return asset.clone().downcast::<Image>().ok().map(|image| vec![Piece::Image(image)]);
    };
    let images = model.parts.iter().flat_map(|part| part.material.maps.iter().flatten());
    let mut pieces: Vec<Piece> = model.parts.iter().map(|part| Piece::Mesh(part.mesh.clone())).collect();
    pieces.extend(images.map(|map| Piece::Image(map.image.clone())));
    pieces.sort_by_key(Piece::address);
    pieces.dedup_by_key(|piece| piece.address());
    Some(pieces)
}

impl Cache {
    /// Its size is known only once it is imported, so that is when it may be refused.
    pub(super) fn import(&self, path: &AssetPath, job: &Job, may_nest: bool) -> Result<Resident, Fault> {
        let extension = path.extension();
        let importer = self.importers.lock().get(&extension).copied();
        let importer = importer.ok_or_else(|| {
            Error::new(format!("nothing imports `.{extension}` files"))
                .help("a system starts an importer by asking for its module or service")
        })?;
        let importing = Importing { cache: self, path, job, may_nest };
        let Imported { asset, bytes, facts, warnings, .. } = importer(self.read_file(path)?, &importing)?;
        let warnings = Mutex::new(warnings.into_iter().map(|warning| format!("{path}: {warning}")).collect());

        let (pieces, state) = (pieces_of(&asset), self.state.lock());
        let known: Vec<_> = pieces.iter().flatten().map(|piece| state.in_ram.get(piece.address() as u64)).collect();
        let adapter = state.uploader.as_ref().map(|gpu| gpu.adapter());
        drop(state);
        let mut total = OVERHEAD + bytes as u64;
        let weigh = |(piece, known): (&Piece, Option<Arc<Shared>>)| {
            known.ok_or_else(|| {
                let converted = adapter.as_ref().and_then(|adapter| self.convert_loose(piece, adapter));
                let bytes = bytes_of(piece) + converted.as_ref().map_or(0, bytes_of);
                total += bytes;
                (piece.clone(), converted, bytes)
            })
        };
        let weighed: Vec<_> = pieces.iter().flatten().zip(known).map(weigh).collect();

        let mut state = self.state.lock();
        let mut charge = state.reserve(Tier::Ram, total, job.seconds.unwrap_or(0.0))?;
        let share = |known: Result<_, (Piece, _, _)>| {
            known.unwrap_or_else(|(piece, converted, bytes)| {
                let (address, identity) = (piece.address() as u64, state.serial());
                state.in_ram.share(address, Shared { identity, piece, converted, _charge: charge.split(bytes) })
            })
        };
        let pieces = pieces.map(|_| weighed.into_iter().map(share).collect());
        Ok(Resident { asset, facts, warnings, pieces, version: job.version, _charge: charge })
    }

    /// An image as the adapter takes it best, from the disk cache if it has been converted before. `None` if
    /// that is as it is. Maps of numbers, such as normals, are never compressed, since they would show it.
    fn convert_loose(&self, piece: &Piece, adapter: &Adapter) -> Option<Piece> {
        let Piece::Image(image) = piece else { return None };
        let ([width, height], pixels) = image.levels().next()?;
        let gains = adapter.compresses && !image.is_data() && u64::from(width) * u64::from(height) > SMALL_IMAGE;
        if !gains || image.encoding() != Encoding::Rgba || width % 4 != 0 || height % 4 != 0 {
            return None;
        }
        let mut unopened = self.unopened_disk.lock();
        if let Some((folder, budget)) = unopened.take() {
            // Two games often run at once. The second only reads, and that is no news.
            let _ = self.disk.open(&folder, budget);
        }
        drop(unopened);
        let key = convert::identity(xxh3_64_with_seed(pixels, width.into()), adapter);
        let bytes = self.cached(key).unwrap_or_else(|| {
            let bytes = convert::convert(Image::clone(image), adapter);
            self.keep(key, &bytes);
            bytes
        });
        convert::read(bytes).map(|image| Piece::Image(image.into()))
    }

    fn read_file(&self, path: &AssetPath) -> Result<Vec<u8>> {
        if let Some(name) = pack::name_in_pack(path) {
            let packs = self.state.lock().packs.clone();
            let found = packs.iter().rev().find_map(|pack| Some((pack, *pack.head.files.get(&name)?)));
            let (pack, id) = found.ok_or_else(|| Error::new("it is in no world that is open"))?;
            return Ok(self.fetch(pack, &[id], None)?.remove(0));
        }
        self.watcher.watch(path.as_path());
        match std::fs::metadata(path.as_path())? {
            file if !file.is_file() => Err(Error::new("it is not a file")),
            file if file.len() > MAX_FILE_BYTES => Err(Error::new("it is larger than 4 GiB")),
            // It may lie on another disk than the world, whose speed is the one that is measured.
            file => self.source.wait_for(file.len()).and_then(|_| Ok(std::fs::read(path.as_path())?)),
        }
    }
}

struct Importing<'a> {
    cache: &'a Cache,
    path: &'a AssetPath,
    job: &'a Job,
    may_nest: bool,
}

impl Importing<'_> {
    /// Also checks its spelling, from where its path parts with that of the file that names it.
    fn note(&self, path: &AssetPath) -> Result<()> {
        let mut state = self.cache.state.lock();
        let uses = &mut state.entry(&self.job.key).uses;
        if !uses.contains(path) {
            uses.push(path.clone());
        }
        drop(state);
        if pack::name_in_pack(path).is_some() {
            return Ok(());
        }
        self.cache.watcher.watch(path.as_path());
        let written = self.path.as_path().parent().and_then(|folder| path.as_path().strip_prefix(folder).ok());
        path.check(&written.unwrap_or(path.as_path()).to_string_lossy())
    }
}

impl Import for Importing<'_> {
    fn path(&self) -> &AssetPath {
        self.path
    }

    fn read(&self, path: &AssetPath) -> Result<Vec<u8>> {
        self.note(path)?;
        self.cache.read_file(path).map_err(|error| error.context(format!("cannot read {path}")))
    }

    /// It is imported on this thread even if another is at it too, so nobody waits. A file may use
    /// only files that use none themselves, so two that name each other are an error.
    fn load(&self, path: &AssetPath) -> Result<Asset> {
        if !self.may_nest {
            return Err(Error::new(format!("another file uses it, so it cannot use {path}")));
        }
        self.note(path)?;
        let (cache, key) = (self.cache, Key::File(path.clone()));
        let state = cache.state.lock();
        let (version, known) = state.entries.get(&key).map_or((0, None), |entry| (entry.version, entry.ram.clone()));
        drop(state);
        if let Some(known) = known.filter(|known| known.version == version) {
            return Ok(known.asset.clone());
        }
        let job = Job { key, version, seconds: self.job.seconds };
        let imported = cache.import(path, &job, false);
        let mut state = cache.state.lock();
        let resident = imported.map_err(|fault| {
            state.settle(&job.key);
            fault.error.context(format!("cannot load {path}"))
        })?;
        let own = resident.asset.clone();
        cache.end(&mut state, &job, Ok(Some(resident)));
        Ok(state.entries.get(&job.key).and_then(|entry| entry.ram.as_ref()).map_or(own, |ram| ram.asset.clone()))
    }
}
