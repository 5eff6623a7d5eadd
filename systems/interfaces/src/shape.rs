//! The built-in shapes.

use std::f32::consts::{PI, TAU};

use glam::{Vec2, Vec3};
use purlin::prelude::*;

use crate::Mesh;

/// Of the round shapes.
const SIDES: u32 = 24;

/// A built-in shape to draw. Each fills a cube of side 1 about the origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Shape {
    /// A texture runs along X on the four faces that have that axis.
    Cuboid,
    /// A sphere.
    Ball,
    /// It stands along Y. Its ends are round when it is twice as high as it is wide.
    Capsule,
    /// An arrowhead of four triangles that points along −Z, for crowds.
    Dart,
    /// It stands along Y.
    Cylinder,
}

impl Shape {
    /// Its triangles.
    pub fn mesh(self) -> Mesh {
        match self {
            Self::Cuboid => cuboid(),
            Self::Ball => rounded(0.0),
            Self::Capsule => rounded(0.5),
            Self::Cylinder => cylinder(),
            Self::Dart => Mesh {
                positions: [[0.0, -0.5, -0.5], [-0.5, -0.5, 0.5], [0.5, -0.5, 0.5], [0.0, 0.5, 0.3]]
                    .map(Vec3::from)
                    .into(),
                indices: vec![0, 1, 3, 0, 3, 2, 1, 2, 3, 0, 2, 1],
                ..Mesh::default()
            },
        }
    }
}

fn cuboid() -> Mesh {
    let faces = [
        (Vec3::Z, Vec3::X),
        (Vec3::NEG_Z, Vec3::NEG_X),
        (Vec3::Y, Vec3::X),
        (Vec3::NEG_Y, Vec3::X),
        (Vec3::X, Vec3::NEG_Z),
        (Vec3::NEG_X, Vec3::Z),
    ];
    let (mut mesh, uvs) = (Mesh::default(), [Vec2::Y, Vec2::ONE, Vec2::X, Vec2::ZERO]);
    for (normal, right) in faces {
        mesh.add_quad(uvs.map(|uv| normal / 2.0 + right * (uv.x - 0.5) + normal.cross(right) * (0.5 - uv.y)), uvs);
    }
    mesh
}

fn cylinder() -> Mesh {
    // Each ring's radius and height, and how far its normals point up: the top, the side and the bottom.
    let bands = [[(0.0, 0.5), (0.5, 0.5)], [(0.5, 0.5), (0.5, -0.5)], [(0.5, -0.5), (0.0, -0.5)]];
    let mut mesh = Mesh::default();
    for (rings, up) in bands.into_iter().zip([1.0_f32, 0.0, -1.0]) {
        for here in (0..SIDES).map(|side| mesh.positions.len() as u32 + side) {
            let below = here + SIDES + 1;
            mesh.indices.extend([here, below, below + 1, here, below + 1, here + 1]);
        }
        for ((radius, height), side) in rings.into_iter().flat_map(|ring| (0..=SIDES).map(move |side| (ring, side))) {
            let share = side as f32 / SIDES as f32;
            let around = Vec2::from_angle(share * TAU);
            let (out, on_cap) = (Vec3::new(around.y, 0.0, around.x), Vec2::new(around.y, around.x * up) * radius + 0.5);
            mesh.positions.push(out * radius + Vec3::Y * height);
            mesh.normals.push(if up == 0.0 { out } else { Vec3::Y * up });
            mesh.uvs.push(if up == 0.0 { Vec2::new(share, 0.5 - height) } else { on_cap });
        }
    }
    mesh
}

/// Two half balls, with a straight stretch of `waist` between them.
fn rounded(waist: f32) -> Mesh {
    const HALF: u32 = 7;
    let (mut mesh, squash) = (Mesh::default(), Vec3::new(1.0, 1.0 - waist, 1.0));
    let doubled = u32::from(waist > 0.0);
    let rings = 2 * HALF + doubled;
    for (ring, side) in (0..=rings).flat_map(|ring| (0..=SIDES).map(move |side| (ring, side))) {
        let is_lower = ring > HALF;
        let uv =
            Vec2::new(side as f32 / SIDES as f32, (ring - doubled * u32::from(is_lower)) as f32 / (2 * HALF) as f32);
        let (down, around) = (Vec2::from_angle(uv.y * PI), Vec2::from_angle(uv.x * TAU));
        let normal = Vec3::new(down.y * around.y, down.x, down.y * around.x);
        let here = mesh.positions.len() as u32;
        if ring < rings && side < SIDES {
            let below = here + SIDES + 1;
            mesh.indices.extend([here, below, below + 1, here, below + 1, here + 1]);
        }
        mesh.positions.push((normal * squash + Vec3::Y * if is_lower { -waist } else { waist }) / 2.0);
        mesh.normals.push((normal / squash).normalize());
        mesh.uvs.push(uv);
    }
    mesh
}
