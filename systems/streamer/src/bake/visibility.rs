//! The potentially visible set of each view cell.
//!
//! Occluders become a map of how high the ground is solid. Over such a map a higher eye sees all that
//! a lower one does, so each set is worked out for the highest eye that it holds for. The map is swept
//! finely as far as full detail reaches, and at half the resolution beyond.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use purlin::TaskManager;
use purlin::prelude::*;
use purlin_interfaces::glam::{DVec2, DVec3, IVec2, Vec2, Vec3Swizzles};

use super::Occluder;
use super::cook::CookedZone;
use super::horizon::{Grid, Sweep, cells};
use crate::pack::{Block, Bounds, Layout, SPLIT, ViewCell, Views};

const MAX_CELLS: i64 = 1 << 26;
/// Heights that differ by less than this count as touching.
const TOUCH: f32 = 1e-3;

/// How high the ground is solid, from the underside of the lowest occluder.
pub(super) struct Solid {
    pub heights: Grid,
    pub floor: f32,
}

impl Solid {
    /// `None` if there are no occluders.
    pub fn new(occluders: &[Occluder], blocks: &[Block], layout: &Layout) -> Result<Option<Self>> {
        let around = |Occluder(middle, half, _): &Occluder| {
            [-1.0, 1.0].map(|side| *middle + side * f64::from(half.xz().length()))
        };
        let enclose =
            |boxes: &mut dyn Iterator<Item = [DVec3; 2]>| boxes.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        let with_zones = blocks.iter().filter(|block| !block.zones.ids().is_empty());
        let zones = enclose(
            &mut with_zones.map(|block| block.bounds[0].0.map(|corner| layout.origin(block.place) + corner.as_dvec3())),
        );
        let (Some([low, high]), Some(zones)) = (enclose(&mut occluders.iter().map(around)), zones) else {
            return Ok(None);
        };
        let view = f64::from(layout.view);
        let [from, to] = [zones[0].max(low - view), zones[1].min(high + view)]
            .map(|place| layout.cell_at(place).div_euclid(IVec2::splat(SPLIT)));
        let (corner, size) = (from * SPLIT, (to - from + 1).max(IVec2::ZERO).saturating_mul(IVec2::splat(SPLIT)));
        if size.as_i64vec2().element_product() > MAX_CELLS {
            return Err(Error::new(format!("the occluders span more than {MAX_CELLS} cells")).help("use a larger cell"));
        }
        let bottom = |Occluder(middle, half, _): &Occluder| middle.y as f32 - half.y;
        let mut rising: Vec<&Occluder> = occluders.iter().collect();
        rising.sort_by(|a, b| bottom(a).total_cmp(&bottom(b)));
        let floor = bottom(rising[0]);
        let mut heights = Grid::new(corner, size, |_| floor);
        for occluder @ Occluder(middle, half, turn) in rising {
            let [from, to] =
                around(occluder).map(|place| layout.cell_at(place).clamp(corner, corner + size.max(IVec2::ONE) - 1));
            let back = Vec2::from_angle(*turn);
            let is_inside = |point: IVec2| {
                let offset = (point.as_dvec2() * f64::from(layout.cell) - middle.xz()).as_vec2();
                back.rotate(offset).abs().cmple(half.xz() + TOUCH).all()
            };
            for cell in cells(from, to - from + 1).filter(|&cell| cells(cell, IVec2::splat(2)).all(is_inside)) {
                let height = heights
                    .index(cell)
                    .map(|at| &mut heights.values[at])
                    .filter(|height| bottom(occluder) <= **height + TOUCH);
                if let Some(height) = height {
                    *height = height.max(middle.y as f32 + half.y);
                }
            }
        }
        Ok(Some(Self { heights, floor }))
    }
}

/// The cells that a zone is in, each with its top there.
type Footprint = Vec<(IVec2, f32)>;

/// A footprint on a grid that is `coarser` times as coarse, grown by one cell of that.
pub(super) fn grown(footprint: &[(IVec2, f32)], coarser: i32) -> Footprint {
    let mut tops = BTreeMap::<[i32; 2], f32>::new();
    for &(cell, top) in footprint {
        for near in cells(cell.div_euclid(IVec2::splat(coarser)) - 1, IVec2::splat(3)) {
            tops.entry(near.into()).and_modify(|known| *known = known.max(top)).or_insert(top);
        }
    }
    tops.into_iter().map(|(cell, top)| (cell.into(), top)).collect()
}

struct Looker<'a> {
    solid: &'a Solid,
    layout: &'a Layout,
    blocks: &'a [Block],
    zones: &'a [CookedZone],
    /// For the fine sweep and for the coarse one.
    sweeps: [Sweep; 2],
    targets: Vec<Option<[Footprint; 2]>>,
}

pub(super) fn views(
    solid: &Solid,
    (blocks, zones): (&[Block], &[CookedZone]),
    layout: &Layout,
    tasks: &TaskManager,
    progress: &(dyn Fn(f32) + Sync),
) -> Result<Views> {
    let Solid { heights, floor } = solid;
    let coarse = Grid::new(heights.corner / 2, heights.size / 2, |cell| heights.least(cell * 2, 2, *floor));
    // Nearly all of a zone that comes within the range of full detail is in the fine sweep.
    let (handover, end) = ((layout.detail + layout.zone).min(layout.view) / layout.cell, layout.view / layout.cell);
    let sweeps = [
        Sweep::new(heights, *floor, SPLIT, 0.0, handover),
        Sweep::new(&coarse, *floor, SPLIT / 2, handover / 2.0 - 1.0, end / 2.0 + layout.zone / layout.cell),
    ];
    // A line of sight to what lies below the floor could pass under an occluder.
    let target = |zone: &CookedZone| {
        let footprint = zone.footprint.as_ref().filter(|_| zone.bounds.0[0].y >= floor - TOUCH)?;
        Some([1, 2].map(|coarser| grown(footprint, coarser)))
    };
    let looker = Looker { solid, layout, blocks, zones, sweeps, targets: tasks.map(zones, target) };

    let (corner, size, done) = (heights.corner / SPLIT, heights.size / SPLIT, AtomicUsize::new(0));
    let places: Vec<IVec2> = cells(corner, size).collect();
    let sets = tasks.map(&places, |&place| {
        let count = done.fetch_add(1, Ordering::Relaxed);
        if count % 64 == 0 {
            progress(count as f32 / places.len() as f32);
        }
        looker.look_from(place * SPLIT)
    });
    let (mut view_cells, mut runs) = (Vec::new(), Vec::new());
    for (cell, set) in sets {
        runs.extend(set);
        let end = runs.len().try_into().map_err(|_| Error::new("the visible sets take more than 4 GiB"))?;
        view_cells.push(ViewCell { end, ..cell });
    }
    Ok(Views {
        stamp: 0,
        corner,
        size: size.as_uvec2(),
        cells: bytemuck::cast_slice(&view_cells).to_vec().into(),
        runs: runs.into(),
    })
}

impl Looker<'_> {
    fn look_from(&self, corner: IVec2) -> (ViewCell, Vec<u8>) {
        let (Solid { heights, floor }, layout) = (self.solid, self.layout);
        let ground = heights.least(corner, SPLIT, *floor);
        let (eye, own) = (ground + layout.eye, cells(corner, IVec2::splat(SPLIT)));
        let is_open = |cell: &IVec2| heights.get(*cell).is_none_or(|height| height <= eye);
        let solid = own.clone().zip(0..).map(|(cell, bit)| u32::from(!is_open(&cell)) << bit).sum();

        let half = f64::from(layout.cell) * f64::from(SPLIT) / 2.0;
        let middle = corner.as_dvec2() * f64::from(layout.cell) + half;
        let distance = |block: &Block, Bounds([low, high]): Bounds| {
            let at = middle - layout.origin(block.place).xz();
            ((low.xz().as_dvec2() - at).max(at - high.xz().as_dvec2()) - half).max(DVec2::ZERO).length() as f32
        };
        let blocks: Vec<(usize, &Block)> = self
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, block)| distance(block, block.bounds[0]) <= layout.view)
            .collect();
        let top = blocks.iter().map(|(_, block)| block.bounds[0].0[1].y).fold(f32::MIN, f32::max);
        let coarse_eyes = cells(corner / 2, IVec2::splat(SPLIT / 2))
            .filter(|&cell| cells(cell * 2, IVec2::splat(2)).any(|cell| is_open(&cell)));
        let windows = [
            self.sweeps[0].look(corner, own.filter(is_open), eye, top),
            self.sweeps[1].look(corner / 2, coarse_eyes, eye, top),
        ];
        let is_seen = |zone: usize| match &self.targets[zone] {
            _ if self.zones[zone].faces_up && self.zones[zone].bounds.0[0].y > eye => false,
            Some(targets) => targets.iter().zip(&windows).any(|(cells, window)| {
                cells.iter().any(|&(cell, top)| window.get(cell).is_some_and(|lowest| lowest <= top + TOUCH))
            }),
            None => true,
        };

        // Beyond full detail a block is loaded as a whole, so one verdict serves all its zones.
        let is_far = |block: &Block, zone: usize| distance(block, self.zones[zone].bounds) > layout.detail;
        let mut set = Runs::default();
        for &(_, block) in &blocks {
            block.zones.range().filter(|&zone| !is_far(block, zone) && is_seen(zone)).for_each(|zone| set.add(zone));
        }
        for &(number, block) in &blocks {
            if block.zones.range().any(|zone| is_far(block, zone) && is_seen(zone)) {
                set.add(self.zones.len() + number);
            }
        }
        (ViewCell { end: 0, ground, solid }, set.finish())
    }
}

/// Encodes rising numbers as [`Views`] holds them.
#[derive(Default)]
struct Runs {
    bytes: Vec<u8>,
    written: usize,
    run: std::ops::Range<usize>,
}

impl Runs {
    fn add(&mut self, zone: usize) {
        if zone != self.run.end {
            self.flush();
            self.run.start = zone;
        }
        self.run.end = zone + 1;
    }

    fn flush(&mut self) {
        for mut count in [self.run.start - self.written, self.run.len()].into_iter().filter(|_| !self.run.is_empty()) {
            while count >= 0x80 {
                self.bytes.push(count as u8 | 0x80);
                count >>= 7;
            }
            self.bytes.push(count as u8);
        }
        self.written = self.run.end;
    }

    fn finish(mut self) -> Vec<u8> {
        self.flush();
        self.bytes
    }
}
