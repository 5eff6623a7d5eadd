//! Tells whether a copy of the framework allocates from the system's heap.
//!
//! The program frees what a library has allocated, and the reverse. Each has its own `#[global_allocator]`,
//! so that is sound only if both lead to the one heap that they share. A heap gives a block that has just
//! been freed to the next who asks for that size, which no other allocator could.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

/// Allocators treat small and large blocks differently.
const SIZES: [usize; 4] = [24, 200, 1000, 16_000];
/// Another thread may come between.
const TRIES: usize = 32;

/// The address that a block of the system's heap has for a moment.
fn from_system(size: usize) -> usize {
    let layout = Layout::array::<u8>(size).expect("it is small");
    // SAFETY: the size is not zero, and the block is freed as it was allocated.
    unsafe {
        let block = black_box(System.alloc(layout));
        if !block.is_null() {
            System.dealloc(block, layout);
        }
        block.addr()
    }
}

fn from_global(size: usize) -> usize {
    let block = black_box(Vec::<u8>::with_capacity(size));
    block.as_ptr().addr()
}

/// A heap that never reuses a block at once, such as a sanitizer's, gives no evidence, and so passes.
pub(super) fn is_the_systems() -> bool {
    shares_the_systems_heap(from_global)
}

fn shares_the_systems_heap(allocate: impl Fn(usize) -> usize) -> bool {
    SIZES.into_iter().all(|size| {
        let reuses = |next: &dyn Fn(usize) -> usize| (0..TRIES).filter(|_| from_system(size) == next(size)).count();
        // The heap may have begun to reuse blocks only after the first count.
        reuses(&allocate) > 0 || reuses(&from_system) < TRIES / 2 || reuses(&allocate) > 0
    })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn an_allocator_with_a_heap_or_a_header_of_its_own_is_found() {
        let arena = [0_u8; 64].as_ptr().addr();
        assert!(is_the_systems());
        assert!(!shares_the_systems_heap(|_| arena));
        assert!(!shares_the_systems_heap(|size| from_system(size + 16) + 16));
        assert!(!shares_the_systems_heap(|size| if size < 100 { arena } else { from_system(size) }));
    }
}
