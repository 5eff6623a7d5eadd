//! What is seen in the museum. Each room has its own wallpaper, pictures, floor and vase, with the light painted in.

use std::f32::consts::TAU;

use purlin::Rng;
use purlin::math;
use purlin_interfaces::glam::{Affine3A, Vec2, Vec3, Vec3Swizzles};
use purlin_interfaces::{Material, Mesh, Part};

use crate::museum::HEIGHT;
use crate::paint;
use crate::plan::STOREY;

/// How far paint stands off its wall.
const COAT: f32 = 0.01;
/// The segments that are lit for each digit: top, upper right, lower right, bottom, lower left, upper left, middle.
const DIGITS: [u8; 10] = [0x3F, 0x06, 0x5B, 0x4F, 0x66, 0x6D, 0x7D, 0x07, 0x7F, 0x6F];

/// A doorway in a wall that runs along X.
#[derive(Clone, Copy)]
pub struct Gap {
    pub is_south: bool,
    pub middle: f32,
    pub size: Vec2,
}

/// A room, or one bay's stretch of a corridor.
pub struct Interior {
    pub space: [Vec3; 2],
    pub gaps: Vec<Gap>,
    pub number: u32,
    pub texels: f32,
    pub is_room: bool,
}

/// A rectangle from its lower left corner, as seen from in front.
#[derive(Clone, Copy)]
struct Surface {
    corner: Vec3,
    across: Vec3,
    up: Vec3,
}

impl Surface {
    fn size(&self) -> Vec2 {
        Vec2::new(self.across.length(), self.up.length())
    }

    /// `color` gets metres from the lower left corner. A gap reaches up from the bottom.
    fn part(&self, gap: Option<Gap>, texels: f32, is_lit: bool, color: impl Fn(Vec2) -> Vec3) -> Part {
        let (size, mut mesh) = (self.size(), Mesh::default());
        let pieces = gap.map_or(vec![[Vec2::ZERO, size]], |gap| {
            let [left, right] = [-0.5, 0.5].map(|side| (gap.middle - self.corner.x).abs() + side * gap.size.x);
            vec![
                [Vec2::ZERO, size.with_x(left)],
                [Vec2::new(left, gap.size.y), size.with_x(right)],
                [Vec2::X * right, size],
            ]
        });
        for [low, high] in pieces {
            let shares = [low, low.with_x(high.x), high, high.with_x(low.x)].map(|at| at / size);
            mesh.add_quad(shares.map(|at| self.corner + self.across * at.x + self.up * at.y), shares);
        }
        let mut material = paint::material(size, texels, self.corner.element_sum().to_bits(), color);
        material.unlit = !is_lit;
        Part::new(mesh, material, Affine3A::IDENTITY)
    }
}

/// The north, south, west and east walls of a box, facing in.
fn walls_of([low, high]: [Vec3; 2]) -> [Surface; 4] {
    let Vec3 { x, y, z } = high - low;
    let wall = |corner: Vec3, across: Vec3| Surface { corner: corner.with_y(low.y), across, up: Vec3::Y * y };
    [
        wall(low, Vec3::X * x),
        wall(high, Vec3::NEG_X * x),
        wall(low.with_z(high.z), Vec3::NEG_Z * z),
        wall(high.with_z(low.z), Vec3::Z * z),
    ]
}

fn hue(turns: f32, strength: f32) -> Vec3 {
    Vec3::from([0.0, 1.0, 2.0].map(|third| math::cos(TAU * (turns + third / 3.0)))) * strength
}

/// Whether a place is on a number of three digits, which is 1 high with its lower left corner at the origin.
fn is_on_number(number: u32, at: Vec2) -> bool {
    let (place, within) = ((at.x / 0.7).floor(), Vec2::new(at.x.rem_euclid(0.7) / 0.5, at.y));
    if !(0.0..3.0).contains(&place) || within.x > 1.0 || !(0.0..1.0).contains(&within.y) {
        return false;
    }
    let (left, right, upper) = (within.x < 0.26, within.x > 0.74, within.y > 0.5);
    let segments = [
        within.y > 0.87,
        right && upper,
        right && !upper,
        within.y < 0.13,
        left && !upper,
        left && upper,
        (within.y - 0.5).abs() < 0.065,
    ];
    let digit = DIGITS[(number / 10_u32.pow(2 - place as u32) % 10) as usize];
    segments.iter().zip(0..).any(|(is_in, bit)| *is_in && digit >> bit & 1 == 1)
}

/// Darker towards the edges of a surface, as corners are.
fn shade(at: Vec2, size: Vec2, has_ends: bool) -> f32 {
    let inset = at.min(size - at);
    let fade = |inset: f32| 1.0 - 0.3 / (1.0 + 5.0 * inset);
    fade(inset.y) * if has_ends { fade(inset.x) } else { 1.0 }
}

impl Interior {
    pub fn parts(&self) -> Vec<Part> {
        let (mut rng, inset) =
            (Rng::new(self.number.into()), Vec3::new(if self.is_room { COAT } else { 0.0 }, COAT, COAT));
        let [low, high] = [self.space[0] + inset, self.space[1] - inset];
        let tint = if self.is_room { rng.range(0.0..1.0) } else { (self.number / 100) as f32 / 8.0 };
        let (paper, mut parts) = (Vec3::splat(0.74) + hue(tint, 0.1), Vec::new());
        for (wall, at) in walls_of([low, high]).into_iter().zip(0..).take(if self.is_room { 4 } else { 2 }) {
            let (gap, size) = (self.gaps.iter().copied().find(|gap| usize::from(gap.is_south) == at), wall.size());
            let (waves, middle) =
                ([(); 3].map(|()| Vec2::new(rng.range(-7.0..7.0), rng.range(-7.0..7.0))), size * Vec2::new(0.5, 0.55));
            let label = (self.number + u32::from(!self.is_room && at == 1), Vec2::new(size.x / 2.0 + 0.85, 1.55));
            parts.push(wall.part(gap, self.texels, false, |at| {
                let frame = ((at - middle).abs() - Vec2::new(size.x * 0.25, 0.75)).max_element();
                let color = match gap {
                    _ if at.y < 0.14 => Vec3::new(0.3, 0.2, 0.14),
                    Some(_) if is_on_number(label.0, (at - label.1) / 0.36) => Vec3::splat(0.15),
                    None if frame < 0.0 => {
                        let ripple = math::sin(waves[0].dot(at) + 2.0 * math::sin(waves[1].dot(at)))
                            + math::sin(waves[2].dot(at));
                        Vec3::splat(0.55) + hue(tint + (ripple * 2.0).round() / 16.0, 0.2) * (1.0 + 0.3 * ripple)
                    }
                    None if frame < 0.07 => Vec3::new(0.62, 0.48, 0.16),
                    _ => paper * if at.y < 0.95 { 0.8 } else { 1.0 },
                };
                color * shade(at, size, self.is_room)
            }));
        }
        let Vec3 { x, z, .. } = high - low;
        let floor = Surface { corner: low.with_z(high.z), across: Vec3::X * x, up: Vec3::NEG_Z * z };
        parts.push(floor.part(None, self.texels, false, |at| {
            let is_rug = ((at - floor.size() / 2.0).abs()
                - floor.size() * Vec2::new(if self.is_room { 0.3 } else { 1.0 }, 0.28))
            .max_element()
                < 0.0;
            let planks = Vec3::new(0.55, 0.38, 0.22)
                * (0.8 + 0.3 * paint::patches(at * Vec2::new(0.15, 1.0), 0.15, self.number));
            (if is_rug { Vec3::splat(0.36) + hue(tint, 0.16) } else { planks }) * shade(at, floor.size(), self.is_room)
        }));
        let ceiling = Surface { corner: low.with_y(high.y), across: Vec3::X * x, up: Vec3::Z * z };
        parts.push(ceiling.part(None, self.texels / 4.0, false, |at| {
            let off = (at - ceiling.size() / 2.0).abs().max_element();
            Vec3::new(1.0, 0.98, 0.92) * if off < 0.4 { 1.0 } else { 0.82 * shade(at, ceiling.size(), self.is_room) }
        }));
        let corner = Vec3::new(low.x + 0.8, low.y, low.z.midpoint(high.z));
        parts.extend(self.is_room.then(|| vase(corner, Vec3::splat(0.4) + hue(tint + 0.5, 0.3), &mut rng)));
        parts
    }
}

/// Turned on a lathe, from a random outline.
fn vase(foot: Vec3, color: Vec3, rng: &mut Rng) -> Part {
    const RINGS: u32 = 24;
    let (height, [bulge, phase]) = (rng.range(1.0..1.8), [rng.range(4.0..11.0), rng.range(0.0..TAU)]);
    let mut mesh = Mesh::default();
    for (ring, step) in (0..=RINGS).flat_map(|ring| (0..=RINGS).map(move |step| (ring, step))) {
        let (up, out) = (ring as f32 / RINGS as f32, Vec2::from_angle(TAU * step as f32 / RINGS as f32));
        let (radius, slope) =
            (0.25 + 0.12 * math::sin(bulge * up + phase), 0.12 * bulge * math::cos(bulge * up + phase) / height);
        mesh.positions.push((out * radius * f32::from(ring < RINGS)).extend(up * height).xzy());
        mesh.normals.push(out.extend(-slope).xzy().normalize());
        let at = ring * (RINGS + 1) + step;
        mesh.indices.extend(
            [at, at + RINGS + 1, at + 1, at + 1, at + RINGS + 1, at + RINGS + 2]
                .iter()
                .filter(|_| ring.max(step) < RINGS),
        );
    }
    let mut glaze = Material::default();
    (glaze.color, glaze.roughness) = ((color * color).extend(1.0), 0.3);
    Part::new(mesh, glaze, Affine3A::from_translation(foot))
}

/// The outside of the museum. Its windows are painted on, as those of the houses are.
pub fn facade([low, high]: [Vec3; 2], entrance: Gap) -> [Part; 4] {
    let inside_out = |wall: Surface| Surface { corner: wall.corner + wall.across, across: -wall.across, ..wall };
    let [north, south, west, east] =
        walls_of([low - Vec3::new(COAT, 0.0, COAT), high + Vec3::new(COAT, 0.0, COAT)]).map(inside_out);
    [(north, None), (south, Some(entrance)), (west, None), (east, None)].map(|(wall, gap)| {
        wall.part(gap, 12.0, true, |at| paint::front(at * Vec2::new(0.8, STOREY / HEIGHT)) * Vec3::new(0.9, 0.8, 0.62))
    })
}
