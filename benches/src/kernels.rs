//! The work of the pool workloads. Every implementation calls these, oneTBB's through `tbb/ffi.rs`,
//! so this file stands alone. None is inlined, so all run the same machine code.

/// `rounds` dependent steps of a shift, an xor and a multiplication.
#[inline(never)]
pub fn mix(mut x: u64, rounds: u32) -> u64 {
    for _ in 0..rounds {
        x = (x ^ (x >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    }
    x
}

/// 32 bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Particle {
    position: [f32; 4],
    velocity: [f32; 4],
}

pub fn particle(index: usize) -> Particle {
    Particle { position: [index as f32, 0.0, 0.0, 0.0], velocity: [1.0, (index % 7) as f32, (index % 3) as f32, 0.0] }
}

/// Moves each particle and normalises its velocity, four lanes at a time.
#[inline(never)]
pub fn integrate(particles: &mut [Particle]) {
    for Particle { position, velocity } in particles {
        let scale = 1.0 / (velocity[0] * velocity[0] + velocity[1] * velocity[1] + velocity[2] * velocity[2]).sqrt();
        *position = std::array::from_fn(|lane| position[lane] + velocity[lane] * 0.01);
        *velocity = velocity.map(|lane| lane * scale);
    }
}

pub fn sum_particles(particles: &[Particle]) -> u64 {
    particles.iter().flat_map(|particle| particle.position).fold(0, |sum, lane| mix(sum ^ u64::from(lane.to_bits()), 1))
}

/// A number, and how many rounds to mix it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Chore {
    value: u64,
    rounds: u32,
}

/// One of 1,000: with `skewed`, 950 light ones and then 50 heavy ones.
pub fn chore(index: usize, skewed: bool) -> Chore {
    let rounds = match index {
        _ if !skewed => 140,
        ..950 => 64,
        _ => 6400,
    };
    Chore { value: index as u64 + 1, rounds }
}

#[inline(never)]
pub fn work(chores: &mut [Chore]) {
    for chore in chores {
        chore.value = mix(chore.value, chore.rounds);
    }
}

pub fn sum_chores(chores: &[Chore]) -> u64 {
    chores.iter().fold(0, |sum, chore| mix(sum ^ chore.value, 1))
}

pub const WIDTH: usize = 40;
pub const NODES: usize = 25 * WIDTH;

/// One of the three nodes of the layer before that a node waits for.
pub fn predecessor(node: usize, which: usize) -> usize {
    node / WIDTH * WIDTH - WIDTH + (node + [0, 1, 7][which]) % WIDTH
}

/// A node's value, from the sum of its predecessors'.
pub fn node(node: usize, inputs: u64) -> u64 {
    mix(inputs.wrapping_add(node as u64 + 1), 640)
}
