//! A zone of a pack, with the player's paint and dents on it.

use std::sync::Arc;

use purlin::{Error, Result};
use purlin_interfaces::glam::Affine3A;
use purlin_interfaces::{Adapter, Image, Model, Part, Piece, Tier};

use super::loose::{bytes_of, pieces_of};
use super::state::{Resident, Shared};
use super::{Cache, Fault, Key, convert};
use crate::marks::{Effect, Mark, dented, painted};
use crate::pack::{self, Pack};

impl Cache {
    /// Says which marks a pack's model has, relative to its block. It is loaded again if those are others.
    pub fn set_marks(&self, key: Key, marks: &[Mark]) {
        let mut state = self.state.lock();
        if state.marks.get(&key).map_or(&[][..], |known| known) == marks {
            return;
        }
        match marks {
            [] => state.marks.remove(&key),
            _ => state.marks.insert(key.clone(), marks.into()),
        };
        self.outdate(&mut state, &key);
    }

    /// The models of a pack that have marks.
    pub fn marked(&self, pack: u64) -> Vec<u32> {
        let own = |key: &Key| match *key {
            Key::Packed(of, id) if of == pack => Some(id),
            _ => None,
        };
        self.state.lock().marks.keys().filter_map(own).collect()
    }

    /// Gives each part of a model that a mark touches a texture or a mesh of its own. Those count against
    /// the budgets in the place of the baked ones.
    pub(super) fn mark(&self, pack: &Pack, id: u32, baked: Resident, seconds: f32) -> Result<Resident, Fault> {
        let state = self.state.lock();
        let marks = state.marks.get(&Key::Packed(pack.number, id)).cloned();
        let adapter = state.uploader.as_ref().map(|gpu| gpu.adapter());
        drop(state);
        let (Some(marks), Some(model), Some(used)) = (marks, baked.asset.downcast_ref::<Model>(), &baked.pieces) else {
            return Ok(baked);
        };
        let mut parts = model.parts.clone();
        for part in &mut parts {
            let own = marks.iter().filter(|mark| mark.touches(part));
            let (paints, dents): (Vec<Mark>, Vec<Mark>) = own.partition(|mark| matches!(mark.effect, Effect::Paint(_)));
            if let Some(map) = part.material.maps[0].as_ref().filter(|_| !paints.is_empty()) {
                let at = used.iter().position(|shared| shared.piece.address() == Arc::as_ptr(&map.image).addr());
                let image = at.map(|at| pack.uses(id)[at]).ok_or_else(|| pack.damaged())?;
                let image = Arc::new(self.paint(pack, image, part, &paints, adapter.as_ref())?);
                Arc::make_mut(&mut part.material).maps[0].iter_mut().for_each(|map| map.image = image.clone());
            }
            if !dents.is_empty() {
                *part = Part::new(dented(part, &dents), part.material.clone(), Affine3A::IDENTITY);
            }
        }

        let asset: purlin::Asset = Arc::new(Model::of(parts));
        let mut state = self.state.lock();
        let share = |piece: Piece| match used.iter().find(|shared| shared.piece.address() == piece.address()) {
            Some(shared) => Ok(shared.clone()),
            None => {
                let _charge = state.reserve(Tier::Ram, bytes_of(&piece), seconds)?;
                Ok(Arc::new(Shared { identity: state.serial(), piece, converted: None, _charge }))
            }
        };
        let pieces = pieces_of(&asset).into_iter().flatten().map(share).collect::<Result<_, Fault>>()?;
        drop(state);
        Ok(Resident { asset, pieces: Some(pieces), ..baked })
    }

    /// What is in memory may be compressed, so it starts from the pack's own pixels.
    fn paint(&self, pack: &Pack, id: u32, part: &Part, marks: &[Mark], adapter: Option<&Adapter>) -> Result<Image> {
        let baked = pack::read_image(pack.record(id), self.fetch(pack, &[id], None)?.remove(0));
        let image =
            baked.zip(part.material.maps[0].as_ref()).and_then(|(image, map)| painted(&image, part, map, marks));
        let image = match adapter {
            Some(adapter) => image.and_then(|image| convert::read(convert::convert(image, adapter))),
            None => image,
        };
        image.ok_or_else(|| Error::new("a texture cannot be painted on").context(pack.path.display()))
    }
}
