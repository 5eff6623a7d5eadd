//! Culling, and the draw calls that come of it. Each cell is culled as a subtask, for the picture and
//! for each shadow cascade, and then each of those views is batched as a subtask.

use std::ops::Range;
use std::sync::Arc;

use purlin::TaskManager;
use purlin_interfaces::glam::{Vec3, Vec4, Vec4Swizzles};

use crate::cells::{Cell, CellId};
use crate::depth_sort::DepthSort;
use crate::instances::Instances;
use crate::lamps::Caster;
use crate::library::{KindId, Library};
use crate::model::{GpuModel, GpuPart};
use crate::pipelines::Style;
use crate::sight::{CASCADES, Sight};
use crate::triangle_sort::{MAX_PARTS, MAX_TRIANGLES};

/// In a cell of up to this many, each instance is tested against each cascade too.
const FEW: usize = 256;

/// A piece of a streamed world, with the slot of an instance at its origin.
pub(crate) struct Backdrop {
    pub model: Arc<GpuModel>,
    pub parts: Range<usize>,
    pub slot: u32,
    pub bounds: [Vec3; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Kind(KindId),
    Backdrop(usize),
}

/// One draw call.
pub(crate) struct Batch {
    pub source: Source,
    pub part: usize,
    pub style: Style,
    /// Among its list's `slots`.
    pub instances: Range<u32>,
    /// Where its indices start among its list's `sorted`, if its triangles are.
    pub sorted_from: Option<u32>,
}

/// What is drawn into the picture, into one cascade, or into the layers of one lamp.
#[derive(Default)]
pub(crate) struct List {
    pub slots: Vec<u32>,
    pub batches: Vec<Batch>,
    pub sorted: Vec<[u32; 3]>,
    /// The source, the part and the slot of all that is blended, from the back to the front.
    blended: Vec<(Source, usize, u32)>,
    depth_sort: DepthSort<(Source, usize, u32)>,
}

/// What one view has of one cell.
#[derive(Default)]
struct Culled {
    is_whole: bool,
    slots: Vec<u32>,
}

impl Culled {
    fn keep(&mut self, cell: &Cell, is_kept: impl Fn(Vec4) -> bool) {
        let kept = cell.slots.iter().zip(&cell.balls).filter(|(_, ball)| is_kept(ball.get()));
        self.slots.extend(kept.map(|(slot, _)| slot));
    }

    fn for_picture(&mut self, cell: &Cell, reach: f32, sight: &Sight) {
        let (middle, half) = extent(cell, reach, sight);
        let seen = sight.sees(middle, half);
        self.is_whole = seen == Some(true);
        if seen == Some(false) {
            let depths = sight.depths((cell.middle - sight.eye).as_vec3());
            self.keep(cell, |ball| (depths + sight.depths(ball.xyz()) + ball.w * reach).cmpgt(Vec4::ZERO).all());
        }
    }

    fn for_cascade(&mut self, cell: &Cell, reach: f32, cascade: usize, sight: &Sight) {
        let (middle, half) = extent(cell, reach, sight);
        let shades = sight.shades(cascade, middle, half.length());
        self.is_whole = shades && cell.slots.len() > FEW;
        if shades && !self.is_whole {
            let middle = (cell.middle - sight.eye).as_vec3();
            self.keep(cell, |ball| sight.shades(cascade, middle + ball.xyz(), ball.w * reach));
        }
    }

    fn for_lamp(&mut self, cell: &Cell, reach: f32, lamp: &Caster, sight: &Sight) {
        let (middle, half) = extent(cell, reach, sight);
        self.slots.clear();
        if is_lit(lamp, middle, half) {
            let middle = (cell.middle - sight.eye).as_vec3();
            self.keep(cell, |ball| (middle + ball.xyz()).distance(lamp.ball.xyz()) < lamp.ball.w + ball.w * reach);
            self.slots.retain(|&slot| slot != lamp.slot);
        }
    }
}

/// Whether a box reaches into a lamp's range.
fn is_lit(lamp: &Caster, middle: Vec3, half: Vec3) -> bool {
    ((middle - lamp.ball.xyz()).abs() - half).max(Vec3::ZERO).length() < lamp.ball.w
}

#[derive(Default)]
pub(crate) struct Batches {
    /// The picture, each cascade, and then each lamp that casts shadows.
    pub lists: Vec<List>,
    pub backdrops: Vec<Backdrop>,
    /// For each cell of `order`, for the picture and each cascade.
    culled: Vec<[Culled; 1 + CASCADES]>,
    /// The cells that have something to draw, by kind.
    order: Vec<(KindId, bool, CellId)>,
}

/// The middle and the half extent of the box around a cell's instances.
fn extent(cell: &Cell, reach: f32, sight: &Sight) -> (Vec3, Vec3) {
    let [low, high] = cell.bounds;
    ((cell.middle - sight.eye).as_vec3() + low.midpoint(high).xyz(), (high - low).xyz() / 2.0 + high.w * reach)
}

impl Batches {
    pub fn model<'a>(&'a self, source: Source, library: &'a Library) -> Option<&'a GpuModel> {
        match source {
            Source::Kind(kind) => library.kinds[kind].model.as_deref(),
            Source::Backdrop(at) => Some(&self.backdrops[at].model),
        }
    }

    pub fn fill(&mut self, instances: &Instances, library: &Library, sight: &Sight, tasks: &TaskManager) {
        let cells = &instances.cells.all;
        let model_of = |kind: KindId| Some((library.kinds[kind].model.as_deref()?, &library.kinds[kind].key));
        self.order.clear();
        let drawn = cells.iter().filter(|(_, cell)| model_of(cell.kind).is_some());
        self.order.extend(drawn.map(|(id, cell)| (cell.kind, cell.is_mirrored, id)));
        self.order.sort();
        self.culled.resize_with(self.culled.len().max(self.order.len()), Default::default);
        tasks.for_each(&mut self.culled[..self.order.len()], |at, views| {
            for culled in &mut *views {
                culled.is_whole = false;
                culled.slots.clear();
            }
            let (cell, [picture, cascades @ ..]) = (&cells[self.order[at].2], views);
            let Some((model, key)) = model_of(cell.kind) else { return };
            picture.for_picture(cell, model.reach(), sight);
            if sight.has_shadows && key.casts_shadow {
                for (cascade, culled) in cascades.iter_mut().enumerate() {
                    culled.for_cascade(cell, model.reach(), cascade, sight);
                }
            }
        });

        let (order, culled, backdrops) = (&self.order, &self.culled, &self.backdrops);
        self.lists.resize_with(1 + CASCADES + sight.casters.len(), List::default);
        tasks.for_each(&mut self.lists, |view, list| {
            let lamp = view.checked_sub(1 + CASCADES).map(|at| &sight.casters[at]);
            let (cascade, casts, mut near_lamp) =
                (view.checked_sub(1).filter(|_| lamp.is_none()), view > 0, Culled::default());
            let for_view = |style| match style {
                Style::PlainShadow if lamp.is_some() => Style::PlainLampShadow,
                Style::AnyShadow if lamp.is_some() => Style::AnyLampShadow,
                style => style,
            };
            // The shader finds the cascade in a slot's top bits.
            let mark = (cascade.unwrap_or(0) as u32) << 30;
            list.slots.clear();
            list.batches.clear();
            if cascade.is_some() && !sight.has_shadows {
                return;
            }
            let mut rest = &culled[..];
            for group in order.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
                let culled = rest.split_off(..group.len()).unwrap_or_default();
                let Some((model, key)) = model_of(group[0].0).filter(|(_, key)| !casts || key.casts_shadow) else {
                    continue;
                };
                let first = list.slots.len() as u32;
                for (cell, culled) in group.iter().zip(culled).map(|(&(.., id), culled)| (&cells[id], culled.get(view)))
                {
                    lamp.into_iter().for_each(|lamp| near_lamp.for_lamp(cell, model.reach(), lamp, sight));
                    let culled = culled.unwrap_or(&near_lamp);
                    let slots = if culled.is_whole { &cell.slots } else { &culled.slots };
                    list.slots.extend(slots.iter().map(|slot| slot | mark));
                }
                let restyle = |style| match style {
                    Style::Plain | Style::Rich | Style::Any if key.is_blended => Style::Blended,
                    Style::Plain | Style::Rich if group[0].1 || key.double_sided || key.is_posed => Style::Any,
                    Style::PlainShadow if key.is_posed => Style::AnyShadow,
                    style => style,
                };
                list.add_parts(Source::Kind(group[0].0), model, 0..usize::MAX, first, casts, |style| {
                    for_view(restyle(style))
                });
            }
            for (at, Backdrop { model, parts, slot, bounds: [low, high] }) in backdrops.iter().enumerate() {
                let middle = (instances.get(*slot).position - sight.eye).as_vec3() + low.midpoint(*high);
                let (half, first) = ((high - low) / 2.0, list.slots.len() as u32);
                let is_drawn = match (cascade, lamp) {
                    (Some(cascade), _) => sight.shades(cascade, middle, half.length()),
                    (_, Some(lamp)) => is_lit(lamp, middle, half),
                    _ => sight.sees(middle, half).is_some(),
                };
                if is_drawn {
                    list.slots.push(slot | mark);
                    list.add_parts(Source::Backdrop(at), model, parts.clone(), first, casts, for_view);
                }
            }
            let part_of = |source, part: usize| match source {
                Source::Kind(kind) => model_of(kind).map(|(model, key)| (&model.parts[part], key.is_blended)),
                Source::Backdrop(at) => Some((&backdrops[at].model.parts[part], false)),
            };
            list.add_solids(|source, part| {
                part_of(source, part).is_some_and(|(part, is_faded)| part.may_be_solid && !is_faded)
            });
            list.sort(tasks, |source, part, slot| {
                let (instance, middle) =
                    (instances.get(slot), part_of(source, part).map_or(Vec3::ZERO, |(part, _)| part.middle));
                ((instance.position - sight.eye).as_vec3() + instance.axes * middle).length_squared()
            });
            // The four sides of the view lean inwards alike, so their sum points ahead.
            let ahead = Vec3::from(Vec3::AXES.map(|axis| sight.depths(axis).element_sum()));
            let ahead_of = |slot| instances.get(slot).axes.transpose() * ahead;
            list.add_blended(tasks, |source, part| Some(part_of(source, part)?.0), ahead_of);
        });
    }

    /// The triangles and the draw calls of the main pass.
    pub fn main_pass(&self, library: &Library) -> (u64, u64) {
        let batches = &self.lists[0].batches;
        let triangles = batches
            .iter()
            .filter(|batch| !matches!(batch.style, Style::Solid | Style::Lines | Style::Points))
            .filter_map(|batch| {
                Some(
                    u64::from(self.model(batch.source, library)?.parts[batch.part].count / 3)
                        * batch.instances.len() as u64,
                )
            });
        (triangles.sum(), batches.len() as u64)
    }
}

impl List {
    /// For the slots from `first` on.
    fn add_parts(
        &mut self,
        source: Source,
        model: &GpuModel,
        parts: Range<usize>,
        first: u32,
        casts: bool,
        restyle: impl Fn(Style) -> Style,
    ) {
        let instances = first..self.slots.len() as u32;
        for (part, own) in
            model.parts.iter().enumerate().take(parts.end).skip(parts.start).filter(|_| !instances.is_empty())
        {
            let style = if casts { own.shadow } else { Some(own.style) }.map(&restyle);
            self.batches.extend(style.map(|style| Batch {
                source,
                part,
                style,
                instances: instances.clone(),
                sorted_from: None,
            }));
        }
    }

    /// Has what is blended drawn once before, where it is solid.
    fn add_solids(&mut self, may_be_solid: impl Fn(Source, usize) -> bool) {
        for at in 0..self.batches.len() {
            let batch = &self.batches[at];
            if batch.style == Style::Blended && may_be_solid(batch.source, batch.part) {
                self.batches.push(Batch { style: Style::Solid, instances: batch.instances.clone(), ..*batch });
            }
        }
    }

    /// By style, so that pipelines seldom change. What is blended is taken out, and sorted from the back to the front.
    fn sort(&mut self, tasks: &TaskManager, distance: impl Fn(Source, usize, u32) -> f32 + Sync) {
        let blended: Vec<Batch> = self.batches.extract_if(.., |batch| batch.style == Style::Blended).collect();
        let item = |batch: usize, at: usize| {
            let Batch { source, part, ref instances, .. } = blended[batch];
            let slot = self.slots[instances.start as usize + at];
            Some((distance(source, part, slot), (source, part, slot)))
        };
        self.depth_sort.sort(blended.iter().map(|batch| batch.instances.len()), item, (&mut self.blended, 0), tasks);
        self.batches.sort_by_key(|batch| batch.style);
    }

    /// What is blended comes last. The nearest of it gets a draw call for each instance, with its triangles in order.
    fn add_blended<'a>(
        &mut self,
        tasks: &TaskManager,
        part_of: impl Fn(Source, usize) -> Option<&'a GpuPart>,
        ahead_of: impl Fn(u32) -> Vec3 + Sync,
    ) {
        let (mut chosen, mut room) = (Vec::new(), MAX_TRIANGLES);
        for (at, &(source, part, slot)) in self.blended.iter().enumerate().rev().take(MAX_PARTS) {
            let triangles = part_of(source, part).and_then(|part| part.triangles.get()?.as_ref());
            if let Some(triangles) = triangles.filter(|triangles| triangles.len() <= room) {
                room -= triangles.len();
                chosen.push((at, slot, triangles));
            }
        }
        let mut sorted = tasks.map(&chosen, |&(at, slot, triangles)| (at, triangles.sorted(ahead_of(slot))));

        self.sorted.clear();
        for (at, &(source, part, slot)) in self.blended.iter().enumerate() {
            let sorted_from = sorted.pop_if(|(own, _)| *own == at).map(|(_, triangles)| {
                let first = 3 * self.sorted.len() as u32;
                self.sorted.extend(triangles);
                first
            });
            let next = self.slots.len() as u32;
            self.slots.push(slot);
            match self.batches.last_mut() {
                Some(last)
                    if (last.style, last.source, last.part) == (Style::Blended, source, part)
                        && last.sorted_from.or(sorted_from).is_none() =>
                {
                    last.instances.end += 1;
                }
                _ => self.batches.push(Batch {
                    source,
                    part,
                    style: Style::Blended,
                    instances: next..next + 1,
                    sorted_from,
                }),
            }
        }
    }
}
