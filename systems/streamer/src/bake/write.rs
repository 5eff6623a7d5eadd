//! Writing the pack: its blocks a batch at a time, and then its index.

use std::collections::HashMap;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use purlin::prelude::*;
use purlin::{AtomicFile, TaskManager};
use purlin_interfaces::glam::{IVec2, Vec2Swizzles};
use serde_bytes::ByteBuf;
use xxhash_rust::xxh3::xxh3_64;

use super::cook::{Cooked, CookedZone, cook};
use super::visibility::{self, Solid};
use super::walls::Building;
use super::{Bake, Baked, Plot, encode, links, stamp_of};
use crate::lock::lock;
use crate::pack::{
    self, Array, Blob, Block, Bounds, Head, Index, Indoors, Interior, Kind, NONE, Pack, Record, Shelter, Span, Views,
    Zone,
};

/// Rises when the same input would be cooked differently.
const RECIPE: u32 = 3;
/// A smaller piece is stored again where it is used, which costs less than a read from elsewhere.
const WORTH_SHARING: u32 = 4096;

struct Writer<'a> {
    path: &'a Path,
    file: BufWriter<AtomicFile>,
    offset: u64,
    records: Vec<Record>,
    uses: Vec<u32>,
    /// The meshes and images so far, by their content.
    known: HashMap<u64, u32>,
    blocks: Vec<Block>,
    zones: Vec<Zone>,
    cooked_zones: Vec<CookedZone>,
    shelters: Vec<Shelter>,
    notes_bytes: u64,
}

pub(super) fn write(bake: &Bake, folder: &Path, progress: &(dyn Fn(f32) + Sync)) -> Result<Baked> {
    let path = &folder.join(pack::FILE_NAME);
    let recipe = stamp_of((RECIPE, encode(&bake.layout)?));
    let plots: Vec<(IVec2, u64, &Plot)> = bake
        .plots
        .iter()
        .map(|(&place, plot)| (IVec2::from(place).yx(), stamp_of((recipe, place, plot.stamp)), plot))
        .collect();
    let rest = (
        &bake.name,
        encode(&(&bake.occluders, &bake.everywhere))?,
        &bake.connections,
        bake.files_stamp,
        bake.walls.stamp()?,
    );
    let stamp = stamp_of((recipe, plots.iter().map(|plot| plot.1).collect::<Vec<_>>(), rest));
    let up_to_date = |old: &Pack| {
        let is_good = old.head.stamp == stamp && (!bake.verifies || old.verify().is_ok());
        is_good.then_some(Baked { blocks: plots.len(), reused: plots.len(), bytes: old.head.bytes })
    };
    if let Some(baked) = Pack::open(path).ok().and_then(|old| up_to_date(&old)) {
        return Ok(baked);
    }
    // Two bakes into one folder take turns, and the second may then find nothing to do.
    let _lock = loop {
        match lock(&folder.join("lock"))? {
            Some(lock) => break lock,
            None => std::thread::sleep(std::time::Duration::from_millis(100)),
        }
    };
    let old = Pack::open(path).ok();
    if let Some(baked) = old.as_ref().and_then(up_to_date) {
        return Ok(baked);
    }

    let (tasks, mut writer, mut reused) = (TaskManager::per_core()?, Writer::new(path)?, 0);
    let old_blocks: HashMap<u64, u32> =
        old.iter().flat_map(|old| &old.blocks).map(|block| (block.stamp, block.notes)).collect();
    let (buildings, screens) = bake.walls.build(&bake.thick_occluders(), &bake.layout, &tasks)?;
    let share = if bake.occluders.is_empty() { 1.0 } else { 0.5 };
    for batch in plots.chunks(4 * tasks.threads()) {
        progress(share * writer.blocks.len() as f32 / plots.len() as f32);
        let cooked = tasks.map(batch, |&(place, stamp, plot)| {
            let (origin, known) =
                (bake.layout.origin(place), old.as_ref().and_then(|old| reuse(old, *old_blocks.get(&stamp)?)));
            match known.filter(|cooked| cooked.buildings == cooked.reaches(&buildings, origin)) {
                Some(cooked) => Ok((cooked, true)),
                None => cook(plot, origin, &bake.layout, &buildings).map(|cooked| (cooked, false)),
            }
        });
        for (&(place, stamp, _), cooked) in batch.iter().zip(cooked) {
            let (cooked, was_reused) = cooked?;
            writer.add_block(place, stamp, cooked)?;
            reused += usize::from(was_reused);
        }
    }
    let everywhere =
        if bake.everywhere.is_empty() { NONE } else { writer.add(&Blob::bytes(encode(&bake.everywhere)?), &[])? };
    let mut head = Head {
        name: bake.name.clone(),
        layout: bake.layout,
        stamp,
        bytes: 0,
        systems: bake.systems.iter().cloned().collect(),
        files: Default::default(),
        everywhere,
    };
    for (name, file) in &bake.files {
        let bytes =
            std::fs::read(file.as_path()).map_err(|error| Error::from(error).context(format!("cannot read {file}")))?;
        head.files.insert(name.clone(), writer.add(&Blob::bytes(bytes), &[])?);
    }
    head.bytes = writer.offset - pack::HEADER as u64 - writer.notes_bytes;

    let Writer { blocks, zones, cooked_zones, .. } = &mut writer;
    let solid = Solid::new(&bake.occluders, blocks, &bake.layout)?;
    let shapes: Vec<_> = cooked_zones
        .iter()
        .zip(&*zones)
        .map(|(it, zone)| (blocks[zone.block as usize].place, it.bounds, &it.footprint, it.faces_up))
        .collect();
    let views_stamp = stamp_of((recipe, encode(&(&bake.occluders, shapes))?));
    let views = match (old.filter(|old| old.views.stamp == views_stamp), &solid) {
        (Some(old), _) => Views { cells: table(&old.view_cells), ..old.views },
        (None, Some(solid)) => {
            visibility::views(solid, (blocks, cooked_zones), &bake.layout, &tasks, &|done| progress(0.5 + done / 2.0))?
        }
        (None, None) => Views::default(),
    };
    let connections = links::connect(bake, solid.as_ref(), blocks, cooked_zones, zones)?;
    let baked = Baked { blocks: plots.len(), reused, bytes: head.bytes };
    let interiors: Vec<_> = buildings.into_iter().map(|building| furnished(building, cooked_zones)).collect();
    let shelters = Array(if interiors.is_empty() { Vec::new() } else { std::mem::take(&mut writer.shelters) });
    writer.finish(
        head,
        &connections,
        Views { stamp: views_stamp, ..views },
        Indoors { interiors, screens, shelters },
    )?;
    progress(1.0);
    Ok(baked)
}

/// A building's interior, with the zones that are in each room.
fn furnished(building: Building, zones: &[CookedZone]) -> Interior {
    let mut interior = building.rooms.interior;
    let mut lists = vec![Vec::new(); interior.rooms.len()];
    for (zone, number) in zones.iter().zip(0..) {
        let own = zone.whereabouts.rooms.iter().filter(|(stamp, _)| *stamp == building.stamp);
        own.for_each(|&(_, room)| lists.get_mut(room as usize).into_iter().for_each(|list| list.push(number)));
    }
    for (room, list) in interior.rooms.0.iter_mut().zip(lists) {
        room.zones = Span(interior.zones.len() as u32, (interior.zones.len() + list.len()) as u32);
        interior.zones.0.extend(list);
    }
    interior
}

fn table<T: bytemuck::Pod>(items: &[T]) -> ByteBuf {
    bytemuck::cast_slice(items).to_vec().into()
}

/// A block of the last bake, from its notes. `None` if any of it is damaged.
fn reuse(old: &Pack, notes: u32) -> Option<Cooked> {
    let (mut cooked, ids): (Cooked, Vec<u32>) = rmp_serde::from_slice(&old.read(notes).ok()?).ok()?;
    let count = cooked.blobs.len();
    let named = cooked
        .zones
        .iter()
        .flat_map(|zone| [zone.full].into_iter().chain(zone.own_reduced))
        .chain(cooked.proxy)
        .chain(cooked.reduced)
        .chain(cooked.objects.map(|it| it.0));
    let is_sound = ids.len() == count
        && named.into_iter().all(|blob| blob < count)
        && cooked.blobs.iter().enumerate().all(|(at, blob)| blob.uses.iter().all(|&used| used < at));
    for (blob, id) in cooked.blobs.iter_mut().zip(ids) {
        blob.bytes = old.records.get(id as usize).and_then(|_| old.read(id).ok())?;
    }
    is_sound.then_some(cooked)
}

impl<'a> Writer<'a> {
    fn new(path: &'a Path) -> Result<Self> {
        let file = BufWriter::with_capacity(1 << 20, AtomicFile::create(path)?);
        let mut writer = Self {
            path,
            file,
            offset: Default::default(),
            records: Default::default(),
            uses: Default::default(),
            known: Default::default(),
            blocks: Default::default(),
            zones: Default::default(),
            cooked_zones: Default::default(),
            shelters: Default::default(),
            notes_bytes: Default::default(),
        };
        writer.put(&[0; pack::HEADER]).map(|()| writer)
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.offset += bytes.len() as u64;
        self.file.write_all(bytes).map_err(|error| Error::cannot_write(self.path, error))
    }

    /// `ids` are those of its block's earlier blobs. A mesh or an image that is there already is shared.
    fn add(&mut self, blob: &Blob, ids: &[u32]) -> Result<u32> {
        let len = blob.bytes.len().try_into().map_err(|_| Error::new("a resource is larger than 4 GiB"))?;
        let size = if blob.kind == Kind::Model { [self.uses.len() as u32, blob.uses.len() as u32] } else { blob.size };
        let (record, id) = (
            Record { offset: self.offset, checksum: xxh3_64(&blob.bytes), len, kind: blob.kind as u32, size },
            self.records.len() as u32,
        );
        let shared = if matches!(blob.kind, Kind::Mesh | Kind::Image | Kind::DataImage) && len >= WORTH_SHARING {
            *self.known.entry(record.content()).or_insert(id)
        } else {
            id
        };
        if shared == id {
            self.uses.extend(blob.uses.iter().map(|&used| ids[used]));
            self.records.push(record);
            self.put(&blob.bytes)?;
        }
        Ok(shared)
    }

    fn add_block(&mut self, place: IVec2, stamp: u64, cooked: Cooked) -> Result<()> {
        let mut ids = Vec::new();
        for blob in &cooked.blobs {
            ids.push(self.add(blob, &ids)?);
        }
        let notes = Blob::bytes(encode(&(&cooked, &ids))?);
        self.notes_bytes += notes.bytes.len() as u64;
        let (notes, block, first) = (self.add(&notes, &[])?, self.blocks.len() as u32, self.zones.len() as u32);
        let zone = |it: &CookedZone| Zone {
            bounds: it.bounds,
            block,
            full: ids[it.full],
            reduced: it.reduced,
            connections: Span::default(),
        };
        self.zones.extend(cooked.zones.iter().map(zone));
        self.shelters.extend(cooked.zones.iter().map(|zone| Shelter {
            reduced: zone.own_reduced.map_or(NONE, |blob| ids[blob]),
            is_exposed: zone.whereabouts.is_exposed.into(),
        }));
        let [reduced, proxy, objects] = [cooked.reduced, cooked.proxy, cooked.objects.map(|it| it.0)]
            .map(|blob| blob.map_or(NONE, |blob| ids[blob]));
        let bounds = [
            cooked.zones.iter().map(|zone| zone.bounds).fold(Bounds::EMPTY, Bounds::with),
            cooked.objects.map_or(Bounds::EMPTY, |it| it.1),
        ];
        self.blocks.push(Block {
            stamp,
            place,
            bounds,
            zones: Span(first, self.zones.len() as u32),
            reduced,
            proxy,
            objects,
            notes,
        });
        self.cooked_zones.extend(cooked.zones);
        Ok(())
    }

    fn finish(mut self, head: Head, connections: &[[u32; 2]], views: Views, indoors: Indoors) -> Result<()> {
        let (records, uses, blocks, zones) =
            (table(&self.records), table(&self.uses), table(&self.blocks), table(&self.zones));
        let index = rmp_serde::to_vec_named(&Index {
            head,
            records,
            uses,
            blocks,
            zones,
            connections: table(connections),
            views,
            indoors,
        })?;
        let header = pack::header(self.offset, &index);
        self.put(&index)?;
        let finish = || {
            let mut file = self.file.into_inner()?;
            file.rewind()?;
            file.write_all(&header)?;
            std::io::Result::Ok(file)
        };
        finish().map_err(|error| Error::cannot_write(self.path, error))?.commit()
    }
}
