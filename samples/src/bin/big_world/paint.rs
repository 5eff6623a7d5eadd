//! The textures of the ground, the walls and the roofs. Each is painted for its place, so no two are alike.

use std::sync::Arc;

use purlin_interfaces::glam::{IVec2, Vec2, Vec3};
use purlin_interfaces::{Encoding, Image, Material, Wrap};

use crate::plan::{CELL, Plan, STOREY};

/// From 0 to 1.
#[inline]
fn noise(x: i32, y: i32, salt: u32) -> f32 {
    let mixed =
        (x as u32).wrapping_mul(0x9E37_79B1) ^ (y as u32).wrapping_mul(0x85EB_CA77) ^ salt.wrapping_mul(0xC2B2_AE3D);
    ((mixed ^ mixed >> 15).wrapping_mul(0x2C1B_3C6D) >> 16) as f32 / 65_536.0
}

/// Noise in squares of a side.
#[inline]
fn patches(at: Vec2, side: f32, salt: u32) -> f32 {
    let IVec2 { x, y } = (at / side + 65_536.0).as_ivec2();
    noise(x, y, salt)
}

/// A material over `extent` metres, with about `density` pixels to the metre. `color` is in sRGB.
pub fn material(extent: Vec2, density: f32, salt: u32, color: impl Fn(Vec2) -> Vec3) -> Material {
    let size = (extent * density / 16.0).round().clamp(Vec2::ONE, Vec2::splat(256.0)).as_uvec2() * 16;
    let (pixel, mut bytes) = (extent / size.as_vec2(), Vec::with_capacity(4 * size.element_product() as usize));
    for (x, y) in (0..size.y as i32).flat_map(|y| (0..size.x as i32).map(move |x| (x, y))) {
        let shade = color(Vec2::new(x as f32 + 0.5, y as f32 + 0.5) * pixel) * (245.0 + 20.0 * noise(x, y, salt));
        bytes.extend([shade.x as u8, shade.y as u8, shade.z as u8, 255]);
    }
    let mut material =
        Material::painted(Arc::new(Image::new(size.into(), Encoding::Rgba, bytes).expect("it has all its pixels")));
    material.maps.iter_mut().flatten().for_each(|map| map.wrap = [Wrap::Clamp; 2]);
    material
}

/// Pavement beside the houses, then road, and grass where those are far.
pub fn ground(plan: &Plan, at: Vec2) -> Vec3 {
    let clearance = |at: Vec2| plan.clearance((at / CELL).floor().as_ivec2()).unwrap_or(9);
    match clearance(at) {
        0 | 1 => Vec3::new(0.6, 0.58, 0.55) * (0.92 + 0.12 * patches(at, 1.0, 1)),
        2..=4 if [Vec2::X, Vec2::Y, Vec2::NEG_X, Vec2::NEG_Y].iter().any(|side| clearance(at + side * 0.3) < 2) => {
            Vec3::splat(0.75)
        }
        2..=4 => Vec3::new(0.27, 0.27, 0.29) * (0.96 + 0.08 * patches(at, 3.0, 2)),
        _ => Vec3::new(0.3, 0.45, 0.2) * (0.9 + 0.1 * patches(at, 2.0, 3) + 0.1 * patches(at, 0.7, 4)),
    }
}

fn plaster(building: u32) -> Vec3 {
    const COLORS: [[f32; 3]; 6] = [
        [0.66, 0.36, 0.28],
        [0.82, 0.74, 0.58],
        [0.68, 0.69, 0.7],
        [0.55, 0.4, 0.33],
        [0.85, 0.82, 0.76],
        [0.5, 0.58, 0.64],
    ];
    COLORS[(noise(building as i32, 0, 5) * 6.0) as usize % 6].into()
}

/// `at` is along the wall, and up from the ground.
pub fn wall(building: u32, height: f32, at: Vec2, salt: u32) -> Vec3 {
    let bays = at / Vec2::new(CELL / 2.0, STOREY);
    let (bay, within) = (bays.as_ivec2(), bays.fract());
    match bay.y {
        _ if at.y > height - 0.5 => plaster(building) * 0.7,
        0 if within.y > 0.78 => Vec3::from([6, 7, 8].map(|channel| 0.2 + 0.5 * noise(bay.x / 3, channel, salt))),
        0 if within.x > 0.12 && within.y > 0.15 => Vec3::new(0.16, 0.2, 0.23),
        0 => Vec3::splat(0.38),
        _ if (0.25..0.75).contains(&within.x) && (0.28..0.8).contains(&within.y) => {
            Vec3::new(0.2, 0.27, 0.35) * (0.7 + 1.1 * noise(bay.x, bay.y, salt).powi(3))
        }
        _ => plaster(building) * if within.y < 0.07 { 0.85 } else { 1.0 },
    }
}

pub fn roof(plan: &Plan, at: Vec2) -> Vec3 {
    let felt = plaster(plan.building((at / CELL).floor().as_ivec2()).unwrap_or(0)).lerp(Vec3::splat(0.42), 0.7);
    if patches(at, 2.0, 9) > 0.96 { Vec3::new(0.62, 0.7, 0.76) } else { felt * (0.9 + 0.15 * patches(at, 4.0, 10)) }
}
