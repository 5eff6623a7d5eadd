//! The ground of a tile. What is looked at from near is sharp, since it is geometry and textures that repeat. The
//! tile's own texture is spread over too much to be, and only shades it.

use purlin_interfaces::glam::{Affine3A, IVec2, Vec2, Vec3, Vec3Swizzles};
use purlin_interfaces::{Material, Mesh, Part};

use crate::paint;
use crate::plan::{CELL, Plan, SIDES, cells, rectangles};

/// The width and the height of a kerb, and the width and length of a dash on the road.
const KERB: [f32; 2] = [0.25, 0.1];
const DASH: Vec2 = Vec2::new(0.16, 2.2);

#[derive(Clone, Copy, PartialEq)]
enum Cover {
    Paving,
    Asphalt,
    Grass,
}

/// Pavement beside the houses, then road, and grass where those are far.
fn cover(plan: &Plan, cell: IVec2) -> Option<Cover> {
    Some(match plan.clearance(cell)? {
        0 | 1 => Cover::Paving,
        2..=4 => Cover::Asphalt,
        _ => Cover::Grass,
    })
}

/// The colour of the ground at a place, for a texture that has to do without the patterns.
pub fn color(plan: &Plan, at: Vec2) -> Vec3 {
    match cover(plan, (at / CELL).floor().as_ivec2()) {
        Some(Cover::Paving) => paint::paving(at.abs()),
        Some(Cover::Asphalt) => paint::asphalt(at),
        _ => paint::grass(at),
    }
}

/// The textures that repeat, once in each cell.
pub struct Ground([(Cover, Material); 3]);

impl Ground {
    pub fn new() -> Self {
        let material = |color: fn(Vec2) -> Vec3| paint::pattern(Vec2::splat(CELL), 48.0, color);
        Self([
            (Cover::Paving, material(paint::paving)),
            (Cover::Asphalt, material(paint::asphalt)),
            (Cover::Grass, material(paint::grass)),
        ])
    }

    /// Covers the cells of a rectangle, relative to the cell `corner`. `shade` is spread over all of them.
    pub fn parts(&self, plan: &Plan, corner: IVec2, [first, size]: [IVec2; 2], shade: &Material) -> Vec<Part> {
        let mut parts = Vec::new();
        for (kind, material) in &self.0 {
            let mut mesh = Mesh::default();
            for (low, extent) in rectangles(first, size, |cell| cover(plan, cell) == Some(*kind)) {
                let corners = [low, low + extent.with_x(0), low + extent, low + extent.with_y(0)];
                let own = corners.map(|cell| (cell - corner).as_vec2());
                mesh.add_quad(own.map(|at| (at * CELL).extend(0.0).xzy()), own);
                mesh.second_uvs.extend(corners.map(|cell| (cell - first).as_vec2() / size.as_vec2()));
            }
            parts.push(Part::new(mesh, paint::shaded(material, shade), Affine3A::IDENTITY));
        }
        parts.push(lines(plan, corner, [first, size]));
        parts
    }
}

/// Kerbs where the road meets the pavement, and dashes along the middle of a street.
fn lines(plan: &Plan, corner: IVec2, [first, size]: [IVec2; 2]) -> Part {
    let (mut mesh, is) = (Mesh::default(), |cell, kind| cover(plan, cell) == Some(kind));
    for (cell, side) in cells(first, size).flat_map(|cell| SIDES.map(|side| (cell, side))) {
        let is_own = |cell: IVec2| (cell - first).as_uvec2().cmplt(size.as_uvec2()).all();
        let has_kerb = |cell: IVec2| is_own(cell) && is(cell, Cover::Asphalt) && is(cell + side, Cover::Paving);
        let (out, along) = (side.as_vec2(), side.perp().as_vec2());
        let start = ((cell - corner).as_vec2() + 0.5 + (out - along) / 2.0) * CELL;
        let mut strip = |[near, far]: [Vec2; 2], from: f32, to: f32| {
            let corner = |edge: Vec2, way: f32| (start + out * edge.x + along * way).extend(edge.y).xzy();
            mesh.add_quad([corner(near, from), corner(near, to), corner(far, to), corner(far, from)], [Vec2::ZERO; 4]);
        };
        if has_kerb(cell) && !has_kerb(cell - side.perp()) {
            let length = CELL * (0..).take_while(|&step| has_kerb(cell + side.perp() * step)).count() as f32;
            let outline = [Vec2::ZERO, Vec2::new(0.02, KERB[1]), Vec2::from(KERB), Vec2::X * (KERB[0] + 0.02)];
            outline.windows(2).for_each(|edges| strip([edges[0], edges[1]], 0.0, length));
        }
        let is_street = [-1, 2].iter().all(|&step| is(cell + side * step, Cover::Paving));
        if side.min_element() == 0 && is_street && is(cell, Cover::Asphalt) && is(cell + side, Cover::Asphalt) {
            strip([-0.5, 0.5].map(|half| Vec2::new(half * DASH.x, 0.02)), (CELL - DASH.y) / 2.0, (CELL + DASH.y) / 2.0);
        }
    }
    let mut chalk = Material::default();
    (chalk.color, mesh.uvs) = (Vec3::splat(0.55).extend(1.0), Vec::new());
    Part::new(mesh, chalk, Affine3A::IDENTITY)
}
