//! Agents sorted into the cells of a square, so that each finds its neighbours at a cost that does not
//! grow with the crowd.
//!
//! The sort has two parallel passes. First each run of the list sorts itself by row. Then each row
//! takes its agents from every run in turn, and sorts them by column. Both are stable, so a cell holds
//! its agents in the order of the list, on any number of threads.

use purlin::TaskManager;
use purlin_interfaces::glam::{UVec2, Vec2};

use crate::Boid;

/// The least length of a run, and the most runs.
const MIN_RUN: usize = 1024;
const MAX_RUNS: usize = 256;

/// Agents in numbered buckets. Bucket `b` is `boids[starts[b]..starts[b + 1]]`.
#[derive(Default)]
struct Buckets {
    starts: Vec<u32>,
    boids: Vec<Boid>,
}

impl Buckets {
    /// A counting sort.
    fn fill<'a>(&mut self, count: u32, boids: impl Iterator<Item = &'a Boid> + Clone, bucket: impl Fn(&Boid) -> u32) {
        // Counted two places on, so that placing the agents leaves each start where it belongs.
        self.starts.clear();
        self.starts.resize(count as usize + 2, 0);
        boids.clone().for_each(|boid| self.starts[bucket(boid) as usize + 2] += 1);
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }
        self.boids.resize(total as usize, Boid::default());
        boids.for_each(|boid| {
            let next = &mut self.starts[bucket(boid) as usize + 1];
            self.boids[*next as usize] = *boid;
            *next += 1;
        });
    }

    fn get(&self, bucket: usize) -> &[Boid] {
        &self.boids[self.starts[bucket] as usize..self.starts[bucket + 1] as usize]
    }
}

/// An entry in the list that a grid is made from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Member {
    pub boid: Boid,
    pub is_predator: bool,
}

/// A stretch of the list, sorted by row.
#[derive(Default)]
struct Run {
    rows: Buckets,
    predators: Vec<Vec2>,
}

#[derive(Clone, Copy, Default)]
struct Layout {
    half_extent: f32,
    cells_a_metre: f32,
    /// In cells, with a border of empty ones, which spares the search a test at the edges.
    side: u32,
}

impl Layout {
    #[inline]
    fn cell(self, position: Vec2) -> UVec2 {
        ((position + self.half_extent) * self.cells_a_metre).as_uvec2().min(UVec2::splat(self.side - 3)) + 1
    }
}

#[derive(Default)]
pub(crate) struct Grid {
    layout: Layout,
    /// Each is sorted by column.
    rows: Vec<Buckets>,
    runs: Vec<Run>,
}

fn for_each<T: Send>(tasks: Option<&TaskManager>, items: &mut [T], f: impl Fn(usize, &mut T) + Sync) {
    match tasks {
        Some(tasks) => tasks.for_each(items, f),
        None => items.iter_mut().enumerate().for_each(|(at, item)| f(at, item)),
    }
}

impl Grid {
    /// An empty grid about the origin.
    pub fn new(extent: f32, cell_size: f32) -> Self {
        let side = (extent / cell_size).ceil() as u32 + 2;
        let layout = Layout { half_extent: extent / 2.0, cells_a_metre: cell_size.recip(), side };
        let mut grid = Self { layout, rows: (0..side).map(|_| Buckets::default()).collect(), runs: Vec::new() };
        grid.fill(&[], &mut Vec::new(), None);
        grid
    }

    /// Replaces the agents with those of `members`, and `predators` with where the rest are.
    pub fn fill(&mut self, members: &[Member], predators: &mut Vec<Vec2>, tasks: Option<&TaskManager>) {
        let (layout, length) = (self.layout, members.len().div_ceil(MAX_RUNS).max(MIN_RUN));
        self.runs.resize_with(members.len().div_ceil(length), Run::default);
        for_each(tasks, &mut self.runs, |at, run| {
            let own = members[at * length..].iter().take(length);
            let agents = own.clone().filter(|member| !member.is_predator).map(|member| &member.boid);
            run.rows.fill(layout.side, agents, |boid| layout.cell(boid.position).y);
            run.predators.clear();
            run.predators.extend(own.filter(|member| member.is_predator).map(|member| member.boid.position));
        });
        for_each(tasks, &mut self.rows, |at, row| {
            let agents = self.runs.iter().flat_map(|run| run.rows.get(at));
            row.fill(layout.side, agents, |boid| layout.cell(boid.position).x);
        });
        predators.clear();
        predators.extend(self.runs.iter().flat_map(|run| &run.predators));
    }

    /// The agents in the nine cells about a point, row by row. Of a row with more than `most`, those
    /// nearest to the middle cell.
    #[inline]
    pub fn around(&self, position: Vec2, most: usize) -> impl Iterator<Item = &[Boid]> {
        let cell = self.layout.cell(position).as_usizevec2();
        self.rows[cell.y - 1..cell.y + 2].iter().map(move |row| {
            let [first, from, to, end] = [0, 1, 2, 3].map(|at| row.starts[cell.x - 1 + at] as usize);
            let start = ((from + to) / 2).saturating_sub(most / 2).clamp(first, end.saturating_sub(most).max(first));
            &row.boids[start..end.min(start + most)]
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cell_holds_its_agents_in_the_order_of_the_list_on_any_number_of_threads() {
        let mut rng = purlin::Rng::new(4);
        let mut grid = Grid::new(20.0, 2.0);
        for (count, threads) in [(5000, 3), (0, 2), (1, 1), (MIN_RUN, 2), (MIN_RUN + 1, 1), (300_000, 4), (40, 2)] {
            // Some are outside the square. An agent's velocity is its place in the list.
            let member = |at| {
                let position = Vec2::new(rng.range(-12.0..12.0), rng.range(-12.0..12.0));
                Member { boid: Boid { position, velocity: Vec2::splat(at as f32) }, is_predator: at % 97 == 5 }
            };
            let (members, mut predators): (Vec<Member>, _) = ((0..count).map(member).collect(), Vec::new());
            grid.fill(&members, &mut predators, Some(&TaskManager::new(threads).unwrap()));

            let (hunters, agents): (Vec<&Member>, Vec<_>) = members.iter().partition(|member| member.is_predator);
            assert!(predators.iter().eq(hunters.iter().map(|member| &member.boid.position)));
            for place in [Vec2::ZERO, Vec2::new(-9.5, 3.0), Vec2::splat(50.0)] {
                let middle = grid.layout.cell(place);
                let cells = agents.iter().map(|member| (grid.layout.cell(member.boid.position), member.boid));
                let mut expected: Vec<_> = cells.filter(|(cell, _)| cell.chebyshev_distance(middle) <= 1).collect();
                expected.sort_by_key(|(cell, _)| (cell.y, cell.x));
                let found = grid.around(place, count).flatten().map(|boid| boid.velocity);
                assert!(found.eq(expected.iter().map(|(_, boid)| boid.velocity)), "{count} agents about {place}");
            }
        }
    }
}
