//! The suite's kernels for C++. The suite compiles this with `rustc` as a static library.
//!
//! Each pointer must lead to `len` items that no other thread uses meanwhile.

#[path = "../src/kernels.rs"]
#[allow(dead_code)]
mod kernels;

use std::slice::{from_raw_parts, from_raw_parts_mut};

use kernels::{Chore, Particle};

#[unsafe(no_mangle)]
extern "C" fn make_particle(index: usize) -> Particle {
    kernels::particle(index)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn integrate(items: *mut Particle, len: usize) {
    kernels::integrate(unsafe { from_raw_parts_mut(items, len) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sum_particles(items: *const Particle, len: usize) -> u64 {
    kernels::sum_particles(unsafe { from_raw_parts(items, len) })
}

#[unsafe(no_mangle)]
extern "C" fn make_chore(index: usize, skewed: bool) -> Chore {
    kernels::chore(index, skewed)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn work(items: *mut Chore, len: usize) {
    kernels::work(unsafe { from_raw_parts_mut(items, len) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sum_chores(items: *const Chore, len: usize) -> u64 {
    kernels::sum_chores(unsafe { from_raw_parts(items, len) })
}

#[unsafe(no_mangle)]
extern "C" fn predecessor(node: usize, which: usize) -> usize {
    kernels::predecessor(node, which)
}

#[unsafe(no_mangle)]
extern "C" fn node_value(node: usize, inputs: u64) -> u64 {
    kernels::node(node, inputs)
}
