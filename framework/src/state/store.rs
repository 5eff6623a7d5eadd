//! What a task reads: the committed state, or a private copy of it with the same shape.

use std::sync::Arc;

use super::column::Column;
use super::types::AnyValue;
use super::values::AnyColumn;
use super::{ByType, Directory, TypeIndex, Value, cast};

pub struct Store {
    pub directory: Directory,
    pub columns: ByType<dyn AnyColumn>,
    /// For types that someone interpolates: what the last clock replaced, unless it was a jump.
    pub previous: ByType<dyn AnyColumn>,
    /// Each holds an `Arc` of its service.
    pub services: Vec<Option<Arc<AnyValue>>>,
}

impl Store {
    pub fn new(directory: Directory, types: usize) -> Self {
        Self { directory, columns: ByType::default(), previous: ByType::default(), services: vec![None; types] }
    }

    #[inline]
    pub fn column<T: Value>(&self, index: TypeIndex) -> Option<&Column<T>> {
        self.columns.get(index).map(|column| cast(column))
    }
}
