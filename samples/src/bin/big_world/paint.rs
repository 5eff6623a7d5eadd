//! The textures of the ground, the walls and the roofs. Most are painted for their places, so no two are alike.

use std::sync::Arc;

use purlin::math;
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
pub fn patches(at: Vec2, side: f32, salt: u32) -> f32 {
    let IVec2 { x, y } = (at / side).floor().as_ivec2();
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

/// As [`material`], for a texture that repeats.
pub fn pattern(extent: Vec2, density: f32, color: impl Fn(Vec2) -> Vec3) -> Material {
    let mut material = material(extent, density, 0, color);
    material.maps.iter_mut().flatten().for_each(|map| map.wrap = [Wrap::Repeat; 2]);
    material
}

/// A pattern under the texture of `shade`, which goes by a mesh's second coordinates.
pub fn shaded(pattern: &Material, shade: &Material) -> Material {
    let mut material = pattern.clone();
    material.maps[3].clone_from(&shade.maps[0]);
    material.maps[3].iter_mut().for_each(|map| map.second_uvs = true);
    material
}

/// How much of the sky the ground sees: less at the foot of a house, and where it is worn.
pub fn ground_shade(plan: &Plan, at: Vec2) -> Vec3 {
    let is_open = |way: Vec2| f32::from(plan.clearance(((at + way) / CELL).floor().as_ivec2()) != Some(0));
    let around = [Vec2::X, Vec2::Y, Vec2::NEG_X, Vec2::NEG_Y].map(|side| is_open(side * 0.5) + is_open(side * 1.5));
    Vec3::splat((0.2 + 0.1 * around.iter().sum::<f32>()) * (0.94 + 0.06 * patches(at, 3.0, 2)))
}

pub fn paving(at: Vec2) -> Vec3 {
    let is_joint = (at / 0.8).fract().min_element() < 0.04;
    Vec3::new(0.62, 0.6, 0.56) * if is_joint { 0.68 } else { 0.93 + 0.1 * patches(at, 0.8, 1) }
}

pub fn asphalt(at: Vec2) -> Vec3 {
    Vec3::new(0.3, 0.3, 0.315) * (0.86 + 0.2 * patches(at, 0.02, 2) + 0.08 * patches(at, 0.07, 3))
}

pub fn grass(at: Vec2) -> Vec3 {
    Vec3::new(0.3, 0.45, 0.2) * (0.78 + 0.3 * patches(at, 0.04, 3) + 0.12 * patches(at, 0.25, 4))
}

pub fn plaster(building: u32) -> Vec3 {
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

/// The front of a white house. `at` is along the wall, and up from the ground.
pub fn front(at: Vec2) -> Vec3 {
    let bays = at / Vec2::new(CELL / 2.0, STOREY);
    let (bay, within) = (bays.as_ivec2(), bays.fract());
    let glass = Vec3::new(0.2, 0.3, 0.44) * (0.7 + 0.9 * math::powi(noise(bay.x, bay.y, 6), 3) + 0.3 * within.y);
    let frame =
        ((within - Vec2::new(0.5, 0.54)).abs() * Vec2::new(CELL / 2.0, STOREY) - Vec2::new(0.48, 0.8)).max_element();
    match bay.y {
        0 if within.y > 0.82 => Vec3::splat(0.66),
        0 if within.x > 0.1 && within.y > 0.15 => glass * 0.8,
        0 => Vec3::splat(0.5),
        _ if frame < 0.0 && (within.x - 0.5).abs() > 0.015 => glass,
        _ if frame < 0.08 => Vec3::ONE,
        _ => Vec3::splat(if within.y < 0.06 { 0.78 } else { 0.92 }),
    }
}

/// How much of the sky a wall sees: less near the ground and under the eaves, and where it is stained.
pub fn wall_shade(height: f32, at: Vec2, salt: u32) -> Vec3 {
    let stains = patches(at / Vec2::new(CELL / 2.0, STOREY), 1.0, salt);
    Vec3::splat(if at.y > height - 0.5 { 0.6 } else { (0.8 + 0.02 * at.y).min(1.0) * (0.94 + 0.06 * stains) })
}

pub fn roof(plan: &Plan, at: Vec2) -> Vec3 {
    let felt = plaster(plan.building((at / CELL).floor().as_ivec2()).unwrap_or(0)).lerp(Vec3::splat(0.42), 0.7);
    if patches(at, 2.0, 9) > 0.96 { Vec3::new(0.62, 0.7, 0.76) } else { felt * (0.9 + 0.15 * patches(at, 4.0, 10)) }
}
