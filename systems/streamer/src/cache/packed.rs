//! Loading from a pack, through the disk cache.

use std::collections::HashMap;
use std::sync::Arc;

use purlin::{Asset, Error, Result};
use purlin_interfaces::{Adapter, Piece, Tier};

use super::loose::{OVERHEAD, bytes_of};
use super::state::{Resident, Shared};
use super::{Cache, Fault, convert};
use crate::pack::{self, Kind, Pack, Record};

/// Reading through a gap of this size costs less than a second read does.
const BRIDGED: u64 = 32 << 10;

/// Stands for a resource's content as it is cached, in any pack and any run.
fn identity(record: &Record, adapter: Option<&Adapter>) -> u64 {
    adapter.filter(|_| record.kind().is_image()).map_or(record.content(), |it| convert::identity(record.content(), it))
}

impl Cache {
    /// Loads a resource with all that it uses. With no `seconds`, it goes only to the disk cache.
    pub(super) fn unpack(&self, pack: u64, id: u32, seconds: Option<f32>) -> Result<Option<Resident>, Fault> {
        let mut state = self.state.lock();
        let pack = state.packs.iter().find(|known| known.number == pack).cloned();
        let pack = pack.ok_or_else(|| Error::new("its world is closed"))?;
        let (record, adapter) = (pack.record(id), state.uploader.as_ref().map(|gpu| gpu.adapter()));
        let identity = |id: u32| identity(pack.record(id), adapter.as_ref());
        let mut pieces: HashMap<u32, Arc<Shared>> =
            pack.uses(id).iter().filter_map(|&used| Some((used, state.in_ram.get(identity(used))?))).collect();
        let mut wanted: Vec<u32> =
            pack.uses(id).iter().copied().filter(|used| !pieces.contains_key(used)).chain([id]).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let to_disk = |mut wanted: Vec<u32>| {
            wanted.retain(|&id| self.disk.is_writable() && !self.disk.has(identity(id)));
            self.fetch(&pack, &wanted, adapter.as_ref()).map(drop)
        };
        let Some(seconds) = seconds else {
            drop(state);
            return Ok(to_disk(wanted).map(|()| None)?);
        };
        let room = |record: &Record| match (&adapter, record.kind()) {
            (Some(_), Kind::Image | Kind::DataImage) => 2 * OVERHEAD + convert::most_bytes(record.size),
            (_, Kind::Model) => OVERHEAD + 2 * u64::from(record.len),
            _ => OVERHEAD + u64::from(record.len),
        };
        let reserved = state.reserve(Tier::Ram, wanted.iter().map(|&id| room(pack.record(id))).sum(), seconds);
        drop(state);
        // What is expected and does not fit yet waits on disk, so that the source is not idle meanwhile.
        if reserved.is_err() && seconds > 0.0 {
            to_disk(wanted.clone())?;
        }
        let mut charge = reserved?;

        let mut own = Vec::new();
        for (&part, bytes) in wanted.iter().zip(self.fetch(&pack, &wanted, adapter.as_ref())?) {
            let record = pack.record(part);
            let piece = match record.kind() {
                Kind::Mesh => pack::read_mesh(record, &bytes).map(|mesh| Piece::Mesh(mesh.into())),
                kind if kind.is_image() && adapter.is_some() => {
                    convert::read(bytes).map(|image| Piece::Image(record.mark(image).into()))
                }
                kind if kind.is_image() => pack::read_image(record, bytes).map(|image| Piece::Image(image.into())),
                _ => {
                    own = bytes;
                    continue;
                }
            };
            let (piece, identity) = (piece.ok_or_else(|| pack.damaged())?, identity(part));
            let shared = Shared { identity, _charge: charge.split(bytes_of(&piece)), piece, converted: None };
            pieces.insert(part, self.state.lock().in_ram.share(identity, shared));
        }
        let used: Vec<Arc<Shared>> = pack.uses(id).iter().filter_map(|used| pieces.get(used).cloned()).collect();
        let (asset, pieces): (Asset, _) = match record.kind() {
            Kind::Model => {
                let model = pack::read_model(&own, |at| used.get(at as usize).map(|shared| &shared.piece));
                (Arc::new(model.ok_or_else(|| pack.damaged())?), Some(used))
            }
            _ => (Arc::new(own), None),
        };
        let baked = Resident {
            asset,
            facts: Vec::new(),
            warnings: Default::default(),
            pieces,
            version: 0,
            _charge: charge.split(room(record)),
        };
        drop(charge);
        self.mark(&pack, id, baked, seconds).map(Some)
    }

    /// The bytes of some resources, given in rising order, with images converted for `adapter`. What
    /// the disk cache lacks is read from the source, neighbours in one go, and put there.
    pub(super) fn fetch(&self, pack: &Pack, ids: &[u32], adapter: Option<&Adapter>) -> Result<Vec<Vec<u8>>> {
        let mut all: Vec<_> = ids.iter().map(|&id| self.cached(identity(pack.record(id), adapter))).collect();
        let missing: Vec<usize> = (0..ids.len()).filter(|&at| all[at].is_none()).collect();
        let record = |at: usize| pack.record(ids[at]);
        for run in missing.chunk_by(|&a, &b| (record(a).end()..=record(a).end() + BRIDGED).contains(&record(b).offset))
        {
            if pack.has_vanished() {
                self.notice(format!(
                    "{} has vanished; the run goes on with what is open or cached",
                    pack.path.display()
                ));
            }
            let length = record(run[run.len() - 1]).end() - record(run[0]).offset;
            let read: Vec<_> = self.source.read(length, || run.iter().map(|&at| pack.read(ids[at])).collect())?;
            for (&at, bytes) in run.iter().zip(read) {
                let bytes = match adapter.filter(|_| record(at).kind().is_image()) {
                    Some(adapter) => {
                        convert::convert(pack::read_image(record(at), bytes).ok_or_else(|| pack.damaged())?, adapter)
                    }
                    None => bytes,
                };
                self.keep(identity(record(at), adapter), &bytes);
                all[at] = Some(bytes);
            }
        }
        Ok(all.into_iter().flatten().collect())
    }

    /// Whether the disk cache has a resource, and all that it uses.
    pub fn is_on_disk(&self, pack: &Pack, id: u32, adapter: Option<&Adapter>) -> bool {
        pack.uses(id).iter().chain([&id]).all(|&id| self.disk.has(identity(pack.record(id), adapter)))
    }
}
