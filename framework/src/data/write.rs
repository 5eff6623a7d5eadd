//! From any serde type to [`Data`].

use serde::Serialize;

use super::{Data, Kind};
use crate::codec;
use crate::error::Result;

impl Data {
    /// Fields that are `None` are left out, so that they do not override a prefab's.
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Result<Data> {
        let mut bytes = Vec::new();
        value.serialize(&mut rmp_serde::Serializer::new(&mut bytes).with_struct_map().with_human_readable())?;
        let mut data: Data = codec::decode(&bytes)?;
        data.drop_unset();
        Ok(data)
    }

    pub fn drop_unset(&mut self) {
        match &mut self.kind {
            Kind::Table(entries) => {
                entries.retain(|entry| !entry.value.is_nothing());
                entries.iter_mut().for_each(|entry| entry.value.drop_unset());
            }
            Kind::List(items) => items.iter_mut().for_each(Data::drop_unset),
            _ => {}
        }
    }
}
