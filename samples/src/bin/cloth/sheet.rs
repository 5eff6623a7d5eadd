//! A grid of particles that keep their distances, by position-based dynamics in small steps.

use purlin::TaskManager;
use purlin::prelude::*;
use purlin_interfaces::Vertex;
use purlin_interfaces::glam::{Vec2, Vec3};

/// The share of its velocity against the air that a particle loses in a second.
const DRAG: f32 = 1.2;
/// The share of its sliding that a particle loses in each step on a surface.
const FRICTION: f32 = 0.5;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Particle {
    pub place: Vec3,
    last: Vec3,
    is_pinned: bool,
    /// A point of the plane that it must stay in front of, and that plane's normal.
    #[serde(skip)]
    pub barrier: Option<(Vec3, Vec3)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Sheet {
    pub rows: Vec<Vec<Particle>>,
    spacing: f32,
}

impl Sheet {
    /// A level square about the origin. Its first row may be pinned.
    pub fn new(side: f32, cells: usize, is_pinned: bool) -> Self {
        let spacing = side / cells as f32;
        let particle = |row: usize, column: usize| {
            let place = Vec3::new(column as f32 * spacing - side / 2.0, 0.0, row as f32 * spacing - side / 2.0);
            Particle { place, last: place, is_pinned: is_pinned && row == 0, barrier: None }
        };
        Self {
            rows: (0..=cells).map(|row| (0..=cells).map(|column| particle(row, column)).collect()).collect(),
            spacing,
        }
    }

    /// No two subtasks share a row, so the result is the same on any number of threads.
    pub fn step(&mut self, seconds: f32, gravity: Vec3, wind: Vec3, tasks: &TaskManager) {
        let spacing = self.spacing;
        tasks.for_each(&mut self.rows, |_, row| {
            for particle in row.iter_mut().filter(|particle| !particle.is_pinned) {
                let velocity = (particle.place - particle.last) / seconds;
                particle.last = particle.place;
                particle.place += (velocity + (gravity + (wind - velocity) * DRAG) * seconds) * seconds;
            }
            for at in 1..row.len() {
                let (left, right) = row.split_at_mut(at);
                tie(&mut left[at - 1], &mut right[0], spacing);
            }
        });
        for first in 0..2 {
            tasks.for_each(self.rows[first..].as_chunks_mut().0, |_, [upper, lower]| {
                for at in 0..upper.len() {
                    tie(&mut upper[at], &mut lower[at], spacing);
                    if at > 0 {
                        tie(&mut upper[at - 1], &mut lower[at], spacing * std::f32::consts::SQRT_2);
                    }
                }
            });
        }
        tasks.for_each(&mut self.rows, |_, row| row.iter_mut().for_each(Particle::collide));
    }

    pub fn triangles(&self) -> Vec<[u32; 3]> {
        let side = self.rows.len() as u32;
        let corners = (0..side - 1).flat_map(|row| (0..side - 1).map(move |column| row * side + column));
        corners.flat_map(|at| [[at, at + side, at + side + 1], [at, at + side + 1, at + 1]]).collect()
    }

    pub fn vertices(&self) -> impl Iterator<Item = Vertex> {
        let last = self.rows.len() - 1;
        let place = move |row: usize, column: usize| self.rows[row.min(last)][column.min(last)].place;
        (0..=last).flat_map(move |row| (0..=last).map(move |column| (row, column))).map(move |(row, column)| {
            let down = place(row + 1, column) - place(row.saturating_sub(1), column);
            let across = place(row, column + 1) - place(row, column.saturating_sub(1));
            let shade = if (row * 8 / (last + 1) + column * 8 / (last + 1)).is_multiple_of(2) { 1.0 } else { 0.45 };
            Vertex {
                position: place(row, column),
                normal: down.cross(across).normalize_or_zero(),
                uv: Vec2::new(column as f32, row as f32) / last as f32,
                color: [shade, shade, shade, 1.0],
            }
        })
    }
}

impl Particle {
    fn collide(&mut self) {
        let Some((point, normal)) = self.barrier.filter(|_| !self.is_pinned) else { return };
        let depth = (point - self.place).dot(normal);
        if depth > 0.0 {
            self.place += normal * depth - (self.place - self.last).reject_from_normalized(normal) * FRICTION;
        }
    }
}

fn tie(a: &mut Particle, b: &mut Particle, distance: f32) {
    let (way, [give_a, give_b]) =
        (b.place - a.place, [a.is_pinned, b.is_pinned].map(|is_pinned| f32::from(!is_pinned)));
    let excess = (way - way.normalize_or_zero() * distance) / (give_a + give_b).max(1.0);
    a.place += excess * give_a;
    b.place -= excess * give_b;
}
