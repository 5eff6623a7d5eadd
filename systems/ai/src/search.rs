//! Shortest routes on a grid: Dijkstra's search outward from the goal.
//!
//! Every step costs at least 1, so cells whose distances have the same whole part cannot improve on
//! each other and may be taken in any order. Three rotating buckets thus replace the heap. Distances
//! are in fixed point, so they are exact enough for any map and the same on every machine.

use purlin_interfaces::Directions;

use crate::GridMap;

const STRAIGHT: u64 = 1 << 32;
const DIAGONAL: u64 = (std::f64::consts::SQRT_2 * STRAIGHT as f64) as u64;

/// The buffers of one search, which the next reuses.
#[derive(Default)]
pub(crate) struct Search {
    distances: Vec<u64>,
    /// Each cell's first step towards the goal.
    pub steps: Vec<u8>,
    buckets: [Vec<u32>; 3],
}

fn offsets(map: &GridMap) -> [isize; 8] {
    Directions::STEPS.map(|[dx, dy]| dy as isize * map.size()[0] as isize + dx as isize)
}

impl Search {
    /// Finds the way to `goal` from `start` or, with `None`, from everywhere.
    pub fn run(&mut self, map: &GridMap, goal: usize, start: Option<usize>) {
        self.distances.clear();
        self.distances.resize(map.open.len(), u64::MAX);
        self.steps.clear();
        self.steps.extend(map.open.iter().map(|&open| if open { Directions::STAY } else { Directions::BLOCKED }));
        self.buckets.iter_mut().for_each(Vec::clear);
        self.distances[goal] = 0;
        self.buckets[0].push(goal as u32);
        let offsets = offsets(map);
        for ring in 0.. {
            if self.buckets.iter().all(Vec::is_empty)
                || start.is_some_and(|start| self.distances[start] / STRAIGHT <= ring)
            {
                break;
            }
            let mut bucket = std::mem::take(&mut self.buckets[ring as usize % 3]);
            for cell in bucket.drain(..).map(|cell| cell as usize) {
                let (distance, exits) = (self.distances[cell], map.exits[cell]);
                // It was found again by a shorter way, and dealt with in an earlier ring.
                if distance / STRAIGHT != ring {
                    continue;
                }
                for (step, offset) in offsets.into_iter().enumerate().filter(|(step, _)| exits >> step & 1 == 1) {
                    let (next, further) =
                        (cell.wrapping_add_signed(offset), distance + if step < 4 { STRAIGHT } else { DIAGONAL });
                    let known = self.distances[next];
                    if further < known {
                        (self.distances[next], self.steps[next]) = (further, step as u8 ^ 2);
                        if further / STRAIGHT != known / STRAIGHT {
                            self.buckets[(further / STRAIGHT) as usize % 3].push(next as u32);
                        }
                    }
                }
            }
            self.buckets[ring as usize % 3] = bucket;
        }
    }

    /// The length in cells of the route from `start`, and the cells where it starts, turns and ends.
    pub fn route(&self, map: &GridMap, start: usize) -> Option<(f64, Vec<usize>)> {
        let distance = Some(self.distances[start]).filter(|&distance| distance != u64::MAX)?;
        let (offsets, mut corners, mut cell) = (offsets(map), vec![start], start);
        while let Some(&offset) = offsets.get(usize::from(self.steps[cell])) {
            let next = cell.wrapping_add_signed(offset);
            corners.extend((self.steps[next] != self.steps[cell]).then_some(next));
            cell = next;
        }
        Some((distance as f64 / STRAIGHT as f64, corners))
    }
}
