//! Joins the cells of a [`Partition`] into rooms, and the openings between rooms into portals.
//!
//! How cells are joined decides only how much is culled. What can be seen is always reached, since every
//! opening is either inside a room or part of a portal.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use purlin_interfaces::glam::{DVec3, Vec3};

use super::partition::{Border, Partition};
use super::polygon::{EPSILON, Plane, Polygon, bounds_of, merge_into};
use super::sets::Sets;
use super::walls::{Mark, Purpose};
use crate::pack::{Array, Bounds, Door, Interior, LEAF, NONE, Node, OUTSIDE, Portal, Room, Span};

/// Two spaces are one room if the opening between them is this share of the smaller one's surface. Half a
/// room has 0.2, a doorway into a small room 0.04, and a corridor is cut where it is about thrice as long as wide.
const WIDE_OPEN: f64 = 0.07;

/// Two spaces are joined only if most lines between this many places in each are clear. Lines of sight are not
/// followed within a room, so one that wound up a staircase would let them through the stairs.
const SAMPLES: usize = 6;
const CLEAR_SHARE: f64 = 0.7;
/// A space with less surface than this, in square metres, is not worth being a room for that.
const NOOK: f64 = 3.0;

/// Nobody gets into a space that is narrower than this, in metres.
const GAP: f64 = 0.5;

/// A cell, or several that have been joined.
#[derive(Clone)]
struct Space {
    bounds: [DVec3; 2],
    surface: f64,
    mark: Option<usize>,
    is_open_air: bool,
    /// With the area that is open both ways to each.
    neighbours: BTreeMap<u32, f64>,
    /// The middles of its largest cells, each after the volume of that cell's box.
    samples: Vec<(f64, DVec3)>,
}

/// What the bake knows of a room beside its record.
pub(super) struct Role {
    /// Whether it reaches the sides of the box.
    pub is_open_air: bool,
    /// Whether it is only a gap: one that a door or a marked portal fills, or one inside a wall.
    pub is_gap: bool,
    pub name: Option<String>,
}

pub(super) struct Rooms {
    pub partition: Partition,
    /// Each cell's room, or [`NONE`] if it is inside something solid.
    pub of_cell: Vec<u32>,
    pub roles: Vec<Role>,
    /// With no zones yet.
    pub interior: Interior,
}

/// The cells that are inside something: they see more backs of faces than fronts, and nothing else sees into them.
/// Double-sided faces have no backs, so what they enclose is air.
fn find_solid(cells: u32, borders: &[Border]) -> Vec<bool> {
    let (mut sets, mut fronts) = (Sets::new(cells), BTreeMap::<u32, f64>::new());
    for border in borders.iter().filter(|border| border.open_area > 0.0) {
        if let [Some(one), Some(other)] = border.cells {
            sets.join(one, other);
        }
    }
    let mut sees = BTreeMap::<u32, BTreeSet<u32>>::new();
    for (border, side) in borders.iter().flat_map(|border| [(border, 0), (border, 1)]) {
        match [side, 1 - side].map(|side| border.cells[side].map(|cell| sets.leader(cell))) {
            [Some(own), None] => _ = fronts.insert(own, f64::INFINITY),
            [Some(own), Some(other)] => {
                *fronts.entry(own).or_default() += border.covered(side) - border.covered(1 - side);
                sees.entry(own).or_default().extend((!border.openings[side].is_empty()).then_some(other));
            }
            [None, _] => {}
        }
    }
    let mut is_solid = vec![true; cells as usize];
    let mut open: Vec<u32> =
        fronts.into_iter().filter(|(_, surplus)| *surplus > -EPSILON).map(|(set, _)| set).collect();
    while let Some(set) = open.pop() {
        if std::mem::take(&mut is_solid[set as usize]) {
            open.extend(sees.get(&set).into_iter().flatten());
        }
    }
    (0..cells).map(|cell| is_solid[sets.leader(cell) as usize]).collect()
}

fn spaces_of(cells: u32, borders: &[Border], marks: &[Mark]) -> Vec<Space> {
    let empty = Space {
        bounds: bounds_of([]),
        surface: 0.0,
        mark: None,
        is_open_air: false,
        neighbours: [].into(),
        samples: Vec::new(),
    };
    let (mut spaces, mut sums) = (vec![empty; cells as usize], vec![DVec3::ZERO; cells as usize]);
    for (border, side) in borders.iter().flat_map(|border| [(border, 0), (border, 1)]) {
        let Some(cell) = border.cells[side] else { continue };
        let (space, area) = (&mut spaces[cell as usize], border.polygon.area());
        let [low, high] = border.polygon.bounds();
        space.bounds = [low.min(space.bounds[0]), high.max(space.bounds[1])];
        space.surface += area;
        sums[cell as usize] += border.polygon.middle() * area;
        match border.cells[1 - side] {
            None => space.is_open_air = true,
            Some(other) if border.open_area > 0.0 => *space.neighbours.entry(other).or_default() += border.open_area,
            Some(_) => {}
        }
    }
    // A cell is wholly in a mark or wholly outside it, since it was cut along the marks' sides too.
    for (space, sum) in spaces.iter_mut().zip(sums) {
        space.samples.push(((space.bounds[1] - space.bounds[0]).element_product(), sum / space.surface));
        let around = marks.iter().enumerate().filter(|(_, mark)| mark.contains(sum / space.surface));
        space.mark = around.min_by(|a, b| a.1.volume().total_cmp(&b.1.volume())).map(|(at, _)| at);
    }
    spaces
}

/// Joins spaces, the most open pair first. None grows much longer than `longest`, unless it is marked as one.
fn join(spaces: &mut [Space], longest: f64, is_clear: impl Fn([DVec3; 2]) -> bool) -> Sets {
    let openness = |spaces: &[Space], one: u32, other: u32| {
        let [a, b] = [one, other].map(|at| &spaces[at as usize]);
        let [low, high] = bounds_of(a.bounds.into_iter().chain(b.bounds));
        let share = a.neighbours.get(&other)? / a.surface.min(b.surface);
        let known = [a, b].map(|it| (it.bounds[1] - it.bounds[0]).max_element()).into_iter().fold(longest, f64::max);
        let fits = a.mark.is_some() || share >= WIDE_OPEN && (high - low).max_element() <= 1.05 * known;
        // The bits of a number above zero are in that number's order.
        (a.mark == b.mark && fits).then_some(share.to_bits())
    };
    let mut sets = Sets::new(spaces.len() as u32);
    let pairs = spaces.iter().zip(0..).flat_map(|(space, one)| space.neighbours.keys().map(move |&other| (one, other)));
    let mut queue: BinaryHeap<_> =
        pairs.filter(|(a, b)| a < b).filter_map(|(a, b)| Some((openness(spaces, a, b)?, a, b))).collect();
    while let Some((queued, one, other)) = queue.pop() {
        match openness(spaces, one, other) {
            Some(now) if now >= queued => {}
            Some(now) => {
                queue.push((now, one, other));
                continue;
            }
            None => continue,
        }
        let ([a, b], mut pair) = ([one, other].map(|at| &spaces[at as usize]), [one, other]);
        let lines = a.samples.iter().flat_map(|from| b.samples.iter().map(|to| [from.1, to.1]));
        let least = CLEAR_SHARE * lines.clone().count() as f64;
        if a.mark.is_none()
            && a.surface.min(b.surface) > NOOK
            && (lines.filter(|&line| is_clear(line)).count() as f64) < least
        {
            continue;
        }
        pair.sort_by_key(|&at| spaces[at as usize].neighbours.len());
        let [gone, kept] = pair;
        let neighbours = std::mem::take(&mut spaces[gone as usize].neighbours);
        let Space { bounds, surface, is_open_air, .. } = spaces[gone as usize];
        let samples = std::mem::take(&mut spaces[gone as usize].samples);
        sets.join(gone, kept);
        let space = &mut spaces[kept as usize];
        space.surface += surface - 2.0 * space.neighbours.remove(&gone).unwrap_or(0.0);
        space.bounds = bounds_of(space.bounds.into_iter().chain(bounds));
        space.is_open_air |= is_open_air;
        space.samples.extend(samples);
        space.samples.sort_by(|a, b| b.0.total_cmp(&a.0));
        space.samples.truncate(SAMPLES);
        for (neighbour, area) in neighbours.into_iter().filter(|(neighbour, _)| *neighbour != kept) {
            spaces[neighbour as usize].neighbours.remove(&gone);
            for [from, to] in [[kept, neighbour], [neighbour, kept]] {
                *spaces[from as usize].neighbours.entry(to).or_default() += area;
            }
            queue.extend(openness(spaces, kept, neighbour).map(|share| (share, kept, neighbour)));
        }
    }
    sets
}

fn narrow([low, high]: [DVec3; 2]) -> Bounds {
    Bounds([(low - 2.0 * EPSILON).as_vec3(), (high + 2.0 * EPSILON).as_vec3()])
}

/// For each room, the portals out of it. Openings that touch in one plane make one portal.
fn portals_of(borders: &[Border], of_cell: &[u32], rooms: usize) -> Vec<Vec<Portal>> {
    let mut patches = BTreeMap::<([u32; 2], [i64; 4]), (Plane, Vec<[DVec3; 2]>)>::new();
    for (border, side) in borders.iter().flat_map(|border| [(border, 0), (border, 1)]) {
        let ends = [side, 1 - side].map(|side| border.cells[side].map_or(OUTSIDE, |cell| of_cell[cell as usize]));
        let plane = if side == 0 { border.plane } else { border.plane.flipped() };
        for opening in border.openings[side].iter().filter(|_| ends[0] != ends[1] && !ends.contains(&NONE)) {
            let (_, boxes) = patches.entry((ends, plane.key())).or_insert((plane, Vec::new()));
            merge_into(boxes, opening.bounds(), 2.0 * EPSILON);
        }
    }
    let mut portals = vec![Vec::new(); rooms];
    for (([from, to], _), (plane, boxes)) in patches {
        let (normal, offset) = (plane.normal.as_vec3(), plane.offset as f32);
        portals[from as usize].extend(boxes.into_iter().map(|it| Portal { bounds: narrow(it), normal, offset, to }));
    }
    portals.into_iter().map(|own| own.chunk_by(|a, b| a.to == b.to).flat_map(bundled).collect()).collect()
}

/// Following lines of sight costs the square of a room's portals. So where two rooms meet in many pieces, as
/// over a flight of stairs, one box stands for all that face one way. Around a statue, one stands for all.
fn bundled(portals: &[Portal]) -> Vec<Portal> {
    const MANY: usize = 6;
    let with = |a: Portal, b: &Portal| Portal { bounds: a.bounds.with(b.bounds), offset: a.offset.max(b.offset), ..a };
    if portals.len() <= MANY {
        return portals.into();
    }
    // They are in the order of their normals.
    let ways = portals.chunk_by(|a, b| a.normal.abs_diff_eq(b.normal, 1e-4));
    match ways.map(|way| way.iter().fold(way[0], with)).collect::<Vec<_>>() {
        few if few.len() <= MANY => few,
        many => vec![Portal { normal: Vec3::ZERO, offset: 0.0, ..many.iter().fold(many[0], with) }],
    }
}

/// Copies the tree without the nodes that part no two rooms. `None` for a branch that is all solid.
fn prune(partition: &Partition, branch: u32, of_cell: &[u32], nodes: &mut Vec<Node>) -> Option<u32> {
    let Some(node) = partition.nodes.get(branch as usize) else {
        return Some(of_cell[(branch & !LEAF) as usize]).filter(|&room| room != NONE).map(|room| room | LEAF);
    };
    let branches = node.branches.map(|branch| prune(partition, branch, of_cell, nodes));
    match branches {
        [Some(back), Some(front)] if back != front => {
            nodes.push(Node {
                normal: node.plane.normal.as_vec3(),
                offset: node.plane.offset as f32,
                branches: [back, front],
            });
            Some(nodes.len() as u32 - 1)
        }
        [back, front] => back.or(front),
    }
}

impl Rooms {
    /// The marks are relative to `middle`, as the partition is.
    pub fn new(partition: Partition, marks: &[Mark], middle: DVec3, longest: f64) -> Self {
        let borders = partition.borders();
        let (is_solid, mut spaces) =
            (find_solid(partition.cells, &borders), spaces_of(partition.cells, &borders, marks));
        let mut sets = join(&mut spaces, longest, |line| {
            let mut is_clear = true;
            partition
                .sift(partition.root, Polygon(line.into()), None, &mut |cell, _| is_clear &= !is_solid[cell as usize]);
            is_clear
        });

        let no_room =
            Room { bounds: Bounds([Vec3::MIN, Vec3::MAX]), portals: Span(0, 0), zones: Span(0, 0), door: NONE };
        let (mut rooms, mut doors, mut of_cell) = (vec![no_room], Vec::new(), vec![NONE; spaces.len()]);
        let mut roles = vec![Role { is_open_air: true, is_gap: false, name: None }];
        for cell in (0..partition.cells).filter(|&cell| !is_solid[cell as usize]) {
            let leader = sets.leader(cell) as usize;
            if of_cell[leader] == NONE {
                let Space { bounds, mark, is_open_air, .. } = spaces[leader];
                let (mut room, mut role) = (
                    Room { bounds: narrow(bounds), ..no_room },
                    Role { is_open_air, is_gap: (bounds[1] - bounds[0]).min_element() < GAP, name: None },
                );
                match mark.map(|mark| &marks[mark].purpose) {
                    Some(Purpose::Room(name)) => role.name = Some(name.clone()),
                    Some(Purpose::Portal) => role.is_gap = true,
                    Some(Purpose::Door(door)) => {
                        // Its frame may cut the box of a door into several gaps.
                        let known = doors.iter().position(|known: &Door| known.id == door.id);
                        (role.is_gap, room.door) = (true, known.unwrap_or(doors.len()) as u32);
                        doors.extend(known.is_none().then_some(*door));
                    }
                    None => {}
                }
                of_cell[leader] = rooms.len() as u32;
                rooms.push(room);
                roles.push(role);
            }
            of_cell[cell as usize] = of_cell[leader];
        }

        let mut portals = Vec::new();
        for (own, room) in portals_of(&borders, &of_cell, rooms.len()).into_iter().zip(&mut rooms) {
            room.portals = Span(portals.len() as u32, (portals.len() + own.len()) as u32);
            portals.extend(own);
        }
        // Nodes were listed after their branches, and are stored before them.
        let mut nodes = Vec::new();
        let root = prune(&partition, partition.root, &of_cell, &mut nodes).unwrap_or(OUTSIDE | LEAF);
        let count = nodes.len() as u32;
        let turned = |branch: u32| if branch & LEAF == 0 { count - 1 - branch } else { branch };
        let nodes = nodes.into_iter().rev().map(|node| Node { branches: node.branches.map(turned), ..node }).collect();
        let interior = Interior {
            middle,
            half: partition.half.as_vec3(),
            root: turned(root),
            nodes: Array(nodes),
            rooms: Array(rooms),
            portals: Array(portals),
            zones: Array::default(),
            doors,
        };
        Self { partition, of_cell, roles, interior }
    }

    /// The rooms that a portal leads to from this one.
    pub fn neighbours(&self, room: u32) -> impl Iterator<Item = u32> {
        self.interior.portals[self.interior.rooms[room as usize].portals.range()].iter().map(|portal| portal.to)
    }
}
