//! Builds a plan into a world, a tile of 8 × 8 cells at a time.
//!
//! A tile is two zones: its street, with the walls that face on that, and its roofs.

use std::sync::Arc;

use purlin::prelude::*;
use purlin_interfaces::glam::{Affine3A, DVec3, IVec2, Vec2, Vec3, Vec3Swizzles};
use purlin_interfaces::{Material, Mesh, Model, Part};
use purlin_streamer::Bake;

use crate::furniture::{self, Kit};
use crate::ground::{self, Ground};
use crate::paint;
use crate::plan::{CELL, Plan, SIDES, STOREY, cells, corner_of};

const TILE: IVec2 = IVec2::splat(8);
/// The pixels of a tile, on average and at the most.
const PIXELS: [f32; 2] = [37_000.0, 62_000.0];
/// How many of those a square metre of ground, of wall and of roof gets, against each other.
const WEIGHTS: Vec3 = Vec3::new(1.0, 1.3, 3.0);

/// The stretch of a house's front that repeats: four bays, and the most storeys that one has.
const FRONT: Vec2 = Vec2::new(2.0 * CELL, 8.0 * STOREY);

/// The textures that repeat.
struct Patterns {
    ground: Ground,
    front: Material,
}

/// A straight stretch of wall, from its left end as seen from outside.
struct Wall {
    start: Vec2,
    way: Vec2,
    length: f32,
    building: u32,
}

struct Tile {
    corner: IVec2,
    /// The rectangles around its open cells and around its built ones, from the tile's corner.
    ground: Option<[Vec2; 2]>,
    roof: Option<[Vec2; 2]>,
    walls: Vec<Wall>,
    /// The length of all its walls, and the height of the highest.
    facade: Vec2,
}

impl Tile {
    fn new(plan: &Plan, corner: IVec2) -> Self {
        let around = |is_built: bool| {
            let own = cells(corner, TILE)
                .filter(|&cell| plan.clearance(cell).is_some_and(|clearance| (clearance == 0) == is_built));
            let all = own.map(|cell| [cell, cell + 1]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
            all.map(|corners| corners.map(|cell| (cell - corner).as_vec2() * CELL))
        };
        let mut walls = Vec::new();
        for (cell, side) in cells(corner, TILE).flat_map(|cell| SIDES.map(|side| (cell, side))) {
            let way = -side.perp();
            let is_own = |cell: IVec2| (cell - corner).as_uvec2().cmplt(TILE.as_uvec2()).all();
            let faces =
                |cell: IVec2| plan.building(cell).filter(|_| is_own(cell) && plan.building(cell + side).is_none());
            if let (Some(building), None) = (faces(cell), faces(cell - way)) {
                let start = ((cell - corner).as_vec2() + 0.5 + (side - way).as_vec2() / 2.0) * CELL;
                let length = (0..).take_while(|&step| faces(cell + way * step).is_some()).count() as f32 * CELL;
                walls.push(Wall { start, way: way.as_vec2(), length, building });
            }
        }
        let facade = walls
            .iter()
            .fold(Vec2::ZERO, |all, wall| Vec2::new(all.x + wall.length, all.y.max(plan.height(wall.building))));
        Self { corner, ground: around(false), roof: around(true), walls, facade }
    }

    fn weight(&self) -> f32 {
        let area = |rectangle: Option<[Vec2; 2]>| rectangle.map_or(0.0, |[low, high]| (high - low).element_product());
        WEIGHTS.dot(Vec3::new(area(self.ground), self.facade.element_product(), area(self.roof)))
    }

    /// Level rectangles at their heights, which share one texture over `all` of them.
    fn level(
        &self,
        all: [Vec2; 2],
        pieces: impl Iterator<Item = ([Vec2; 2], f32)>,
        density: f32,
        color: impl Fn(Vec2) -> Vec3,
    ) -> Part {
        let (mut mesh, origin) = (Mesh::default(), self.corner.as_vec2() * CELL + all[0]);
        for ([low, high], height) in pieces {
            let corners = [low, low.with_y(high.y), high, high.with_y(low.y)];
            mesh.add_quad(
                corners.map(|at| at.extend(height).xzy()),
                corners.map(|at| (at - all[0]) / (all[1] - all[0])),
            );
        }
        Part::new(
            mesh,
            paint::material(all[1] - all[0], density, self.salt(), |at| color(origin + at)),
            Affine3A::IDENTITY,
        )
    }

    fn salt(&self) -> u32 {
        (self.corner.x << 16 ^ self.corner.y) as u32
    }

    /// The walls lie side by side in one texture. With patterns, the tile's own textures only shade those.
    fn street(&self, plan: &Plan, patterns: Option<&Patterns>, density: Vec3) -> Vec<Part> {
        let mut parts = match (self.ground, patterns) {
            (None, _) => Vec::new(),
            (Some(all), None) => {
                vec![self.level(all, [(all, 0.0)].into_iter(), density.x, |at| ground::color(plan, at))]
            }
            (Some([low, high]), Some(Patterns { ground, .. })) => {
                let origin = self.corner.as_vec2() * CELL + low;
                let shade =
                    paint::material(high - low, density.x, self.salt(), |at| paint::ground_shade(plan, origin + at));
                ground.parts(plan, self.corner, [origin, high - low].map(|it| (it / CELL).as_ivec2()), &shade)
            }
        };
        let (mut mesh, mut bays) = (Mesh::default(), Vec::new());
        for &Wall { start, way, length, building } in &self.walls {
            let (first, height) = (bays.len() as f32 * CELL, plan.height(building));
            let corners = [Vec2::ZERO, Vec2::X * length, Vec2::new(length, height), Vec2::Y * height];
            let own = corners.map(|at| Vec2::new(first + at.x, self.facade.y - at.y) / self.facade);
            let places = corners.map(|at| (start + way * at.x).extend(at.y).xzy());
            if patterns.is_some() {
                mesh.add_quad(places, corners.map(|at| (at + Vec2::X * first) / FRONT));
                mesh.second_uvs.extend(own);
                mesh.colors.extend([paint::plaster(building).powf(2.2).extend(1.0); 4]);
            } else {
                mesh.add_quad(places, own);
            }
            bays.resize(bays.len() + (length / CELL) as usize, (building, height));
        }
        let color = |at: Vec2| {
            let (building, height) = bays[((at.x / CELL) as usize).min(bays.len() - 1)];
            let at = Vec2::new(at.x, self.facade.y - at.y);
            let own = patterns.map_or_else(|| paint::front(at) * paint::plaster(building), |_| Vec3::ONE);
            own * paint::wall_shade(height, at, self.salt())
        };
        parts.extend((!bays.is_empty()).then(|| {
            let own = paint::material(self.facade, density.y, self.salt(), color);
            Part::new(mesh, patterns.map_or(own.clone(), |it| paint::shaded(&it.front, &own)), Affine3A::IDENTITY)
        }));
        parts
    }

    fn roofs(&self, plan: &Plan, density: Vec3) -> Option<Part> {
        let roof = |(first, size): (IVec2, IVec2)| {
            Some((
                [first, first + size].map(|cell| (cell - self.corner).as_vec2() * CELL),
                plan.height(plan.building(first)?),
            ))
        };
        Some(self.level(self.roof?, plan.houses(self.corner, TILE).into_iter().filter_map(roof), density.z, |at| {
            paint::roof(plan, at)
        }))
    }
}

/// The pixels for each unit of weight at which the tiles come out at their average.
fn richness(tiles: &[Tile]) -> f32 {
    let mean = |rich: f32| {
        tiles.iter().map(|tile| f64::from((tile.weight() * rich).min(PIXELS[1]))).sum::<f64>() / tiles.len() as f64
    };
    (0..30).fold([0.0, 200.0], |[low, high]: [f32; 2], _| {
        let middle = low.midpoint(high);
        if mean(middle) < PIXELS[0].into() { [middle, high] } else { [low, middle] }
    })[1]
}

/// Unless it `is_sharp`, each surface has only a texture of its own, so that all its bytes are streamed.
pub fn build(plan: Plan, kit: Kit, is_sharp: bool, bake: &mut Bake) -> Result<()> {
    let [first, last] = [plan.corner, plan.corner + plan.size - 1].map(|cell| cell.div_euclid(TILE));
    let tiles: Vec<Tile> = cells(first, last - first + 1).map(|tile| Tile::new(&plan, tile * TILE)).collect();
    let (rich, plan, kit) = (richness(&tiles), Arc::new(plan), Arc::new(kit));
    let patterns = is_sharp
        .then(|| Arc::new(Patterns { ground: Ground::new(), front: paint::pattern(FRONT, 24.0, paint::front) }));
    for tile in tiles.into_iter().map(Arc::new) {
        let (corner, place) = (tile.corner, corner_of(tile.corner));
        let density = (WEIGHTS * rich.min(PIXELS[1] / tile.weight())).map(f32::sqrt);
        let (own, its_plan, kit, patterns) = (tile.clone(), plan.clone(), kit.clone(), patterns.clone());
        bake.scenery(place, None, (), move || {
            Ok(Model::of(
                own.street(&its_plan, patterns.as_deref(), density)
                    .into_iter()
                    .chain(kit.furnish(&its_plan, corner, TILE)),
            ))
        })?;
        let its_plan = plan.clone();
        bake.scenery(place, Some(&format!("roofs {corner}")), (), move || {
            Ok(Model::of(tile.roofs(&its_plan, density)))
        })?;

        for (first, size) in plan.houses(corner, TILE) {
            let height = plan.building(first).map_or(0.0, |building| plan.height(building));
            let (low, high) = (corner_of(first), corner_of(first + size) + DVec3::Y * f64::from(height));
            bake.occluder(low, high);
            solid(&format!("house {first}"), low, high, bake)?;
        }
        furniture::add_objects(&plan, corner, TILE, bake)?;
    }
    Ok(())
}

/// Something to bump into, between two corners.
pub fn solid(key: &str, low: DVec3, high: DVec3, bake: &mut Bake) -> Result<()> {
    let body = ObjectDef::new()
        .set("geometry.position", low.midpoint(high))
        .set("physics.body", "fixed")
        .set("physics.size", high - low);
    bake.object(key, low.midpoint(high), low.distance(high) as f32 / 2.0, &body)
}
