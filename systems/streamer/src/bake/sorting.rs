//! Which rooms a piece of scenery is in, and so which zone it goes into.

use std::collections::{BTreeMap, BTreeSet};

use purlin::prelude::*;
use purlin_interfaces::Part;
use purlin_interfaces::glam::{DVec3, Vec3};

use super::detail::excerpt;
use super::polygon::{Polygon, bounds_of, overlap};
use super::rooms::Role;
use super::walls::Building;
use crate::pack::{Layout, NONE};

/// A part with up to this many triangles is never cut up.
const FEW_TRIANGLES: usize = 64;
/// What lies between rooms is put together in boxes of this height, and half a zone's side.
const STOREY: f64 = 4.0;
/// A part with this many bytes to itself is not put together with what is in other rooms.
const HEAVY: usize = 32 << 10;

/// A building by its stamp, and one of its rooms.
pub(super) type RoomId = (u64, u32);

/// Where something can be seen from.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Whereabouts {
    pub rooms: BTreeSet<RoomId>,
    /// Whether it reaches outside the box of every building, and whether into a room of open air.
    pub is_exposed: bool,
    is_in_open_air: bool,
}

impl Whereabouts {
    pub fn add(&mut self, other: Self) {
        self.rooms.extend(other.rooms);
        self.is_exposed |= other.is_exposed;
        self.is_in_open_air |= other.is_in_open_air;
    }

    pub fn is_indoors(&self) -> bool {
        !self.is_exposed && !self.is_in_open_air
    }
}

/// Sorts the parts of one block.
pub(super) struct Sorter<'a> {
    pub buildings: &'a [Building],
    pub origin: DVec3,
    pub layout: &'a Layout,
}

impl Sorter<'_> {
    fn role(&self, (stamp, room): RoomId) -> Option<&Role> {
        self.buildings.iter().find(|building| building.stamp == stamp)?.rooms.roles.get(room as usize)
    }

    /// `cells` calls back with those of a building's cells that the thing is in.
    fn find(&self, bounds: [DVec3; 2], cells: impl Fn(&Building, &mut dyn FnMut(u32))) -> Whereabouts {
        let mut found = Whereabouts { is_exposed: true, ..Whereabouts::default() };
        for building in self.buildings.iter().filter(|building| overlap(building.bounds, bounds, 0.0)) {
            found.is_exposed &= !bounds.iter().all(|&corner| overlap([corner; 2], building.bounds, 0.0));
            let (all, mut rooms) = (&building.rooms, BTreeSet::new());
            cells(building, &mut |cell| rooms.extend(Some(all.of_cell[cell as usize]).filter(|&room| room != NONE)));
            // Nobody looks into the gap that a closed door fills, but its rim shows from both sides.
            if rooms.iter().all(|&room| all.roles[room as usize].is_gap) {
                rooms.extend(rooms.clone().into_iter().flat_map(|room| all.neighbours(room)));
            }
            found.is_in_open_air |= rooms.iter().any(|&room| all.roles[room as usize].is_open_air);
            found.rooms.extend(rooms.into_iter().map(|room| (building.stamp, room)));
        }
        found
    }

    fn of_triangle(&self, corners: [DVec3; 3], is_mirrored: bool, part: &Part) -> Whereabouts {
        let normal = (corners[1] - corners[0]).cross(corners[2] - corners[0]).try_normalize();
        let facing = normal.filter(|_| !part.material.double_sided).map(|it| if is_mirrored { -it } else { it });
        self.find(bounds_of(corners), |Building { rooms, .. }, visit| {
            let triangle = Polygon(corners.map(|corner| corner - rooms.interior.middle).into());
            rooms.partition.sift(rooms.partition.root, triangle, facing, &mut |cell, _| visit(cell));
        })
    }

    /// The rooms proper: neither gaps nor the open air.
    fn chambers(&self, found: &Whereabouts) -> Vec<RoomId> {
        let is_chamber = |room: &RoomId| self.role(*room).is_some_and(|role| !role.is_gap && !role.is_open_air);
        found.rooms.iter().copied().filter(is_chamber).collect()
    }

    /// `None` for what stays in the zone of its square of the ground.
    fn zone_of(&self, found: &Whereabouts, middle: DVec3, is_heavy: bool) -> Option<String> {
        let (chambers, side) = (self.chambers(found), f64::from(self.layout.zone) / 2.0);
        match chambers[..] {
            [] => None,
            [room] if found.is_indoors() => {
                Some(self.role(room).and_then(|role| role.name.clone()).unwrap_or_else(|| format!("room {room:x?}")))
            }
            _ if is_heavy && found.is_indoors() => Some(format!("rooms {chambers:x?}")),
            _ => {
                let cube = (middle / DVec3::new(side, STOREY, side)).floor().as_ivec3();
                Some(format!("between rooms {} {cube}", found.is_indoors()))
            }
        }
    }

    /// The part with its zone and its whereabouts or, if it spreads over several rooms and `may_cut`, its pieces
    /// with theirs. `own_bytes` is what it does not share with other parts.
    pub fn sort(&self, part: Part, own_bytes: usize, may_cut: bool) -> Vec<(Option<String>, Part, Whereabouts)> {
        let place = |point: Vec3| self.origin + part.transform.transform_point3(point).as_dvec3();
        let bounds = bounds_of(part.mesh.positions.iter().copied().map(place));
        let mut whole = self.find(bounds, |Building { rooms, .. }, mut visit| {
            rooms.partition.sift_box(rooms.partition.root, bounds.map(|it| it - rooms.interior.middle), &mut visit);
        });
        let (triangles, mut pieces) = (part.mesh.triangles(), BTreeMap::<_, (Vec<u32>, Whereabouts)>::new());
        if whole.rooms.len() + usize::from(whole.is_exposed) > 1 && !triangles.is_empty() {
            let is_mirrored = part.transform.matrix3.determinant() < 0.0;
            whole = Whereabouts::default();
            for triangle in triangles {
                let corners = triangle.map(|index| place(part.mesh.positions[index as usize]));
                let found = self.of_triangle(corners, is_mirrored, &part);
                let piece = pieces.entry(self.zone_of(&found, corners.iter().sum::<DVec3>() / 3.0, false)).or_default();
                piece.0.extend(triangle);
                piece.1.add(found.clone());
                whole.add(found);
            }
        }
        let is_spread = self.chambers(&whole).len() + usize::from(!whole.is_indoors()) > 1;
        if !(may_cut && is_spread && triangles.len() > FEW_TRIANGLES) {
            return vec![(self.zone_of(&whole, bounds[0].midpoint(bounds[1]), own_bytes >= HEAVY), part, whole)];
        }
        let piece = |(zone, (indices, found))| {
            (zone, Part::new(excerpt(&part.mesh, indices), part.material.clone(), part.transform), found)
        };
        pieces.into_iter().map(piece).collect()
    }
}
