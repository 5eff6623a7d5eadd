//! Lists of events, behind a trait that lets distribution handle any event type.

use std::any::Any;

use super::{Event, cast_mut};
use crate::error::Result;
use crate::{ObjectId, codec};

pub struct Events<E>(pub Vec<(ObjectId, E)>);

impl<E> Default for Events<E> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

pub trait AnyEvents: Any + Send + Sync {
    fn new_empty(&self) -> Box<dyn AnyEvents>;
    fn len(&self) -> usize;
    fn clear(&mut self);
    /// Appends copies of the events whose addresses are `wanted`.
    fn copy_to(&self, list: &mut dyn AnyEvents, wanted: &dyn Fn(ObjectId) -> bool);
    fn move_to(&mut self, list: &mut dyn AnyEvents);
    /// Depends on the order.
    fn hash(&self, seed: u64) -> u64;
    fn pack(&self) -> Result<codec::Bytes>;
    fn unpack(&mut self, bytes: &[u8]) -> Result<()>;
}

impl<E: Event> AnyEvents for Events<E> {
    fn new_empty(&self) -> Box<dyn AnyEvents> {
        Box::new(Self::default())
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn clear(&mut self) {
        self.0.clear();
    }

    fn copy_to(&self, list: &mut dyn AnyEvents, wanted: &dyn Fn(ObjectId) -> bool) {
        cast_mut::<Self>(list).0.extend(self.0.iter().filter(|(to, _)| wanted(*to)).cloned());
    }

    fn move_to(&mut self, list: &mut dyn AnyEvents) {
        cast_mut::<Self>(list).0.append(&mut self.0);
    }

    fn hash(&self, seed: u64) -> u64 {
        self.0.iter().fold(seed, codec::hash)
    }

    fn pack(&self) -> Result<codec::Bytes> {
        codec::encode(&self.0)
    }

    fn unpack(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.extend(codec::decode::<Vec<_>>(bytes)?);
        Ok(())
    }
}
