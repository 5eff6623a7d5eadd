//! All the particles that are alive. They are kept in blocks, each of which ages, loses, gains and draws
//! its own as a subtask, so no pass over them is serial.

use std::ops::Range;

use purlin::{Rng, TaskManager};
use purlin_interfaces::Sprite;
use smallvec::SmallVec;

use crate::emitter::{Particle, Puff};

/// The most particles in a block.
const BLOCK: usize = 1024;

struct Block {
    particles: Vec<Particle>,
    /// Its own, so that what it gives off does not depend on the threads.
    rng: Rng,
    /// Its share of the frame's new particles, which are numbered through all puffs.
    due: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Cloud {
    blocks: Vec<Block>,
    /// The number after each puff's last particle.
    ends: Vec<usize>,
}

impl Cloud {
    pub fn len(&self) -> usize {
        self.blocks.iter().map(|block| block.particles.len()).sum()
    }

    pub fn advance(&mut self, seconds: f32, tasks: &TaskManager) {
        tasks.for_each(&mut self.blocks, |_, block| {
            block.particles.retain_mut(|particle| {
                particle.advance(seconds);
                particle.is_alive()
            });
        });
    }

    /// Gives off the puffs in turn until `limit` are alive. Returns how many it has given off.
    pub fn emit(&mut self, puffs: &[Puff], limit: usize, tasks: &TaskManager) -> usize {
        let (room, mut total) = (limit.saturating_sub(self.len()), 0_usize);
        self.ends.clear();
        self.ends.extend(puffs.iter().map(|puff| {
            total = total.saturating_add(puff.count).min(room);
            total
        }));

        let (mut next, mut used) = (0, 0);
        while next < total {
            if used == self.blocks.len() {
                self.blocks.push(Block { particles: Vec::new(), rng: Rng::new(used as u64), due: 0..0 });
            }
            let block = &mut self.blocks[used];
            block.due = next..total.min(next + BLOCK - block.particles.len());
            (next, used) = (block.due.end, used + 1);
        }
        tasks.for_each(&mut self.blocks[..used], |_, block| {
            for number in block.due.clone() {
                let puff = &puffs[self.ends.partition_point(|&end| end <= number)];
                block.particles.push(puff.particle(&mut block.rng));
            }
        });
        total
    }

    /// Replaces `sprites` with one for each particle.
    pub fn draw(&self, sprites: &mut Vec<Sprite>, tasks: &TaskManager) {
        sprites.resize(self.len(), Sprite::default());
        let mut room = &mut sprites[..];
        let mut parts: SmallVec<[&mut [Sprite]; 64]> =
            self.blocks.iter().filter_map(|block| room.split_off_mut(..block.particles.len())).collect();
        tasks.for_each(&mut parts, |at, part| {
            part.iter_mut().zip(&self.blocks[at].particles).for_each(|(sprite, particle)| *sprite = particle.sprite());
        });
    }
}
