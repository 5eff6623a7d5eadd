//! The built-in shapes. Each fills a cube of side 1 about the origin.

use std::f32::consts::{PI, TAU};

use purlin::prelude::*;
use purlin_interfaces::Mesh;
use purlin_interfaces::glam::{Vec2, Vec3};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Shape {
    Cuboid,
    Ball,
    /// An arrowhead of four triangles that points along −Z, for crowds.
    Dart,
}

impl Shape {
    pub fn mesh(self) -> Mesh {
        let mut mesh = Mesh::default();
        match self {
            Self::Cuboid => cuboid(&mut mesh),
            Self::Ball => ball(&mut mesh),
            Self::Dart => {
                mesh.positions = vec![
                    Vec3::new(0.0, -0.5, -0.5),
                    Vec3::new(-0.5, -0.5, 0.5),
                    Vec3::new(0.5, -0.5, 0.5),
                    Vec3::new(0.0, 0.5, 0.3),
                ];
                mesh.indices = vec![0, 1, 3, 0, 3, 2, 1, 2, 3, 0, 2, 1];
            }
        }
        mesh
    }
}

/// A texture runs along X on the four faces that have that axis.
fn cuboid(mesh: &mut Mesh) {
    let faces = [
        (Vec3::Z, Vec3::X),
        (Vec3::NEG_Z, Vec3::NEG_X),
        (Vec3::Y, Vec3::X),
        (Vec3::NEG_Y, Vec3::X),
        (Vec3::X, Vec3::NEG_Z),
        (Vec3::NEG_X, Vec3::Z),
    ];
    for (normal, right) in faces {
        let first = mesh.positions.len() as u32;
        mesh.indices.extend([0, 1, 2, 0, 2, 3].map(|corner| first + corner));
        for uv in [Vec2::Y, Vec2::ONE, Vec2::X, Vec2::ZERO] {
            mesh.positions.push(normal / 2.0 + right * (uv.x - 0.5) + normal.cross(right) * (0.5 - uv.y));
            mesh.normals.push(normal);
            mesh.uvs.push(uv);
        }
    }
}

fn ball(mesh: &mut Mesh) {
    const RINGS: u32 = 14;
    const SIDES: u32 = 24;
    for (ring, side) in (0..=RINGS).flat_map(|ring| (0..=SIDES).map(move |side| (ring, side))) {
        let uv = Vec2::new(side as f32 / SIDES as f32, ring as f32 / RINGS as f32);
        let (down, around) = (Vec2::from_angle(uv.y * PI), Vec2::from_angle(uv.x * TAU));
        let normal = Vec3::new(down.y * around.y, down.x, down.y * around.x);
        let here = mesh.positions.len() as u32;
        if ring < RINGS && side < SIDES {
            let below = here + SIDES + 1;
            mesh.indices.extend([here, below, below + 1, here, below + 1, here + 1]);
        }
        mesh.positions.push(normal / 2.0);
        mesh.normals.push(normal);
        mesh.uvs.push(uv);
    }
}
