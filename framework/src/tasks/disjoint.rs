//! A slice that several threads take separate parts of.

use std::marker::PhantomData;
use std::ops::Range;

pub(super) struct Disjoint<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: each item goes to one thread at a time, which is a move of a `&mut T`.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}

impl<'a, T> Disjoint<'a, T> {
    pub fn new(items: &'a mut [T]) -> Self {
        Self { start: items.as_mut_ptr(), len: items.len(), borrow: PhantomData }
    }

    /// # Safety
    /// No other part that is in use overlaps `range`.
    #[inline]
    pub unsafe fn part(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: in bounds, and unique by the caller's word.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }

    /// # Safety
    /// No other part that is in use holds `index`.
    #[inline]
    pub unsafe fn item(&self, index: usize) -> &'a mut T {
        // SAFETY: passed on to the caller.
        unsafe { &mut self.part(index..index + 1)[0] }
    }
}
