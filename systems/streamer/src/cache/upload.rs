//! The queue from memory to the GPU, which is served a frame's allowance at a time.

use std::collections::HashMap;
use std::sync::Arc;

use purlin_interfaces::{Model, Tier, Upload, Uploader};

use super::ledger::Charge;
use super::state::{List, Resident, Sent, Uploaded};
use super::{Cache, Fault, Key};

/// Making a texture or a buffer costs about as much as sending this many bytes.
const EACH_PIECE: u64 = 32 << 10;

/// A resource that is partly there. A sooner one goes first, and this one is taken up again later.
pub(super) struct Partial {
    resident: Arc<Resident>,
    done: Vec<Arc<Sent>>,
    current: Option<(Box<dyn Upload>, Charge)>,
}

pub(super) type Uploads = HashMap<Key, Partial>;

impl Cache {
    /// Sends about `allowance` bytes, the soonest needed first.
    pub fn upload(&self, mut allowance: u64) {
        let mut uploads = self.uploads.lock();
        while allowance > 0 {
            let mut state = self.state.lock();
            uploads.retain(|key, partial| {
                state.is_in(List::ToUpload, key)
                    && state.entries[key].ram.as_ref().is_some_and(|ram| Arc::ptr_eq(ram, &partial.resident))
            });
            let (Some(key), Some(gpu)) = (state.first(List::ToUpload).cloned(), state.uploader.clone()) else {
                state.unpark();
                return self.wake_if_needed(&state);
            };
            let entry = &state.entries[&key];
            let (resident, seconds) = (entry.ram.clone().expect("it is queued from memory"), entry.needed_on_gpu());
            drop(state);
            let partial = uploads.entry(key.clone()).or_insert(Partial { resident, done: Vec::new(), current: None });
            let Some(ended) = self.send(partial, &*gpu, seconds.unwrap_or(0.0), &mut allowance).transpose() else {
                continue;
            };
            uploads.remove(&key);

            let mut state = self.state.lock();
            match (state.entries.get_mut(&key), ended, &key) {
                (Some(entry), Ok(uploaded), _) => entry.gpu = Some(uploaded),
                (Some(entry), Err(fault), Key::File(path)) => {
                    entry.faults[1] =
                        Some(Fault { error: fault.error.context(format!("cannot upload {path}")), ..fault });
                }
                (Some(entry), Err(fault), _) => entry.faults[1] = Some(fault),
                (None, ..) => {}
            }
            state.unpark();
            self.announce(&mut state, &key);
        }
    }

    /// Returns `None` if the allowance ran out first.
    fn send(
        &self,
        partial: &mut Partial,
        gpu: &dyn Uploader,
        seconds: f32,
        allowance: &mut u64,
    ) -> Result<Option<Uploaded>, Fault> {
        let Partial { resident, done, current } = partial;
        let pieces = resident.pieces.as_deref().unwrap_or_default();
        while let Some(shared) = pieces.get(done.len()) {
            if current.is_none() {
                let mut state = self.state.lock();
                if let Some(sent) = state.on_gpu.get(shared.identity) {
                    done.push(sent);
                    continue;
                } else if *allowance == 0 {
                    return Ok(None);
                }
                let charge = state.reserve(Tier::Gpu, gpu.bytes_for(shared.for_gpu()), seconds)?;
                drop(state);
                *current = Some((gpu.begin(shared.for_gpu()), charge));
            }
            let Some((mut upload, charge)) = current.take() else { continue };
            if let Some(refusal) = upload.refusal() {
                return Err(refusal.into());
            }
            let Some(asset) = upload.send(allowance) else {
                (*current, *allowance) = (Some((upload, charge)), 0);
                return Ok(None);
            };
            *allowance = allowance.saturating_sub(EACH_PIECE);
            done.push(self.state.lock().on_gpu.share(shared.identity, (asset, charge)));
        }
        let asset = match resident.asset.downcast_ref::<Model>() {
            Some(model) => {
                let sent: HashMap<_, _> = pieces.iter().map(|shared| shared.piece.address()).zip(&*done).collect();
                gpu.assemble(model, &|piece| sent[&piece.address()].0.clone())
            }
            None => done[0].0.clone(),
        };
        Ok(Some(Uploaded { asset, version: resident.version, _pieces: std::mem::take(done) }))
    }
}
