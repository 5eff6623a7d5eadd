//! What the profile and tests keep of the changes that land. Each is kept only while it is `Some`.

use crate::error::Result;
use crate::state::{ChangeRecord, Directory, Outbox, Packed};
use crate::system::Catalog;

#[derive(Default)]
pub(crate) struct Probes {
    /// All that has been posted, and by whom.
    pub posts: Option<Vec<(&'static str, Packed)>>,
    /// By type, how many values and events have landed.
    pub traffic: Option<Vec<u64>>,
}

impl Probes {
    pub(super) fn keep_posts(&mut self, landing: &[Outbox], catalog: &Catalog, directory: &Directory) -> Result<()> {
        let Some(posts) = &mut self.posts else { return Ok(()) };
        for outbox in landing {
            posts.push((catalog.names[outbox.source], outbox.pack(catalog, directory)?));
        }
        Ok(())
    }

    pub(super) fn count(&mut self, record: &ChangeRecord<'_>) {
        let Some(traffic) = &mut self.traffic else { return };
        let values = record.values().map(|(index, change)| (index, change.slots.len()));
        let events = record.landing.iter().flat_map(Outbox::sent).map(|(index, sent)| (index, sent.len()));
        for (index, count) in values.chain(events) {
            traffic.resize(traffic.len().max(index + 1), 0);
            traffic[index] += count as u64;
        }
    }
}
