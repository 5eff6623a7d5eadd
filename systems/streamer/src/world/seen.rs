//! The visible set of a place: what the height field, the portals and the screens all let through.

use std::collections::HashMap;

use purlin::math;
use purlin_interfaces::glam::{DVec3, Vec3};

use super::directions::Directions;
use super::doors::Doors;
use super::map::{Map, Zones};
use super::portals::{Passages, Prospect};
use crate::pack::{Bounds, Interior, OUTSIDE, Pack, Screen};

/// Zones are tested against this many screens, those that look the largest. One that is smaller than this
/// share of the square of its distance is not worth that.
const SCREENS: (usize, f32) = (6, 0.05);
const MAX_PROSPECTS: usize = 1024;

type Viewing = (usize, u32, [[u32; 3]; 2]);

/// Where an eye is, or may be.
#[derive(Clone, Copy)]
pub(super) struct Standpoint {
    pub place: DVec3,
    pub margin: f32,
    /// Where it sets out from. Indoors it gets only to the rooms that it can walk to from there.
    pub from: DVec3,
    /// A guess sees nothing from inside what is solid in the height field, where a real eye might see anything.
    pub is_guess: bool,
    /// Whether it sees through the doors that are about to open.
    pub looks_ahead: bool,
}

impl Standpoint {
    pub fn at(place: DVec3) -> Self {
        Self { place, margin: 0.0, from: place, is_guess: false, looks_ahead: false }
    }
}

pub(super) struct Seen {
    /// By the height field.
    heights: Zones,
    /// The zones in rooms that are seen: of the interior that the eye is in, and of others.
    own_rooms: Zones,
    other_rooms: Zones,
    /// Whether only the height field has a say.
    is_plain: bool,
    /// All boxes here are relative to this.
    place: DVec3,
    /// Each box of eyes that sees the outside, with the directions in which it does.
    outlooks: Vec<(Bounds, Directions)>,
    /// For each screen, the planes around its shadow from each corner of the eyes. Their normals point inwards.
    shadows: Vec<Vec<(Vec3, f32)>>,
    /// By interior, room and the part of that in whole metres. Predictors ask for much the same again and again.
    prospects: HashMap<Viewing, Prospect>,
}

fn shifted(bounds: Bounds, by: Vec3) -> Bounds {
    Bounds(bounds.0.map(|corner| corner + by))
}

impl Seen {
    pub fn new(pack: &Pack) -> Self {
        Self {
            heights: Zones::new(pack),
            own_rooms: Zones::new(pack),
            other_rooms: Zones::new(pack),
            is_plain: true,
            place: DVec3::ZERO,
            outlooks: Vec::new(),
            shadows: Vec::new(),
            prospects: HashMap::new(),
        }
    }

    pub fn fill(&mut self) {
        self.heights.fill();
        self.is_plain = true;
    }

    pub fn look(&mut self, map: &Map, doors: &Doors, standpoint: Standpoint) {
        let (Standpoint { place, margin, from, .. }, indoors) = (standpoint, &map.pack.indoors);
        map.see(place, margin, standpoint.is_guess, &mut self.heights);
        self.is_plain = indoors.interiors.is_empty() && indoors.screens.is_empty();
        if self.is_plain {
            return;
        }
        self.place = place;
        self.own_rooms.clear();
        self.other_rooms.clear();
        self.outlooks.clear();
        let eyes = Bounds([Vec3::splat(-margin), Vec3::splat(margin)]);
        let numbered = || indoors.interiors.iter().enumerate();
        let own = numbered().find(|(_, it)| it.room_at(it.local(from)) != OUTSIDE);
        match own {
            Some(own) => self.look_in(own, doors, standpoint, true),
            None => self.outlooks.push((eyes, Directions::ALL)),
        }
        let reach = if self.outlooks.is_empty() { -1.0 } else { map.pack.head.layout.view + margin };
        for other in numbered().filter(|(at, it)| own.is_none_or(|own| own.0 != *at) && it.distance(place) <= reach) {
            self.look_in(other, doors, standpoint, false);
        }
        self.cast_shadows(&indoors.screens, margin);
    }

    fn look_in(&mut self, (number, interior): (usize, &Interior), doors: &Doors, standpoint: Standpoint, is_own: bool) {
        let Standpoint { place, margin, from, looks_ahead, .. } = standpoint;
        let is_closed =
            |door: u32| interior.doors.get(door as usize).is_some_and(|it| doors.is_closed(it.id, looks_ahead));
        let (passages, at) = (Passages { interior, is_closed: &is_closed }, interior.local(place));
        let zones = if is_own { &mut self.own_rooms } else { &mut self.other_rooms };
        let mut reach = |room: u32| {
            interior.zones[interior.rooms[room as usize].zones.range()].iter().for_each(|&zone| zones.insert(zone));
        };
        if !is_own {
            for &(eyes, directions) in &self.outlooks {
                passages.look(OUTSIDE, shifted(eyes, at), directions, &mut reach);
            }
        }
        if margin == 0.0 {
            let room = interior.room_at(at);
            let outside = (room != OUTSIDE).then(|| passages.look(room, Bounds([at; 2]), Directions::ALL, reach));
            return self
                .outlooks
                .extend(outside.filter(|it| is_own && !it.is_empty()).map(|it| (Bounds([Vec3::ZERO; 2]), it)));
        }
        if self.prospects.len() > MAX_PROSPECTS {
            self.prospects.clear();
        }
        for room in passages.walk(interior.local(from), from.distance(place) as f32 + margin).into_keys() {
            let Bounds([low, high]) = interior.rooms[room as usize].bounds;
            let eyes = Bounds([(low - at).max(Vec3::splat(-margin)), (high - at).min(Vec3::splat(margin))]);
            if room == OUTSIDE {
                self.outlooks.extend(is_own.then_some((eyes, Directions::ALL)));
            } else if eyes.0[0].cmple(eyes.0[1]).all() {
                let part = Bounds([(at - margin).floor().max(low), (at + margin).ceil().min(high)]);
                let key = (number, room, part.0.map(|corner| corner.to_array().map(f32::to_bits)));
                let prospect = self.prospects.entry(key).or_insert_with(|| passages.prospect(room, part));
                if !passages.still_has(prospect) {
                    *prospect = passages.prospect(room, part);
                }
                prospect.rooms.iter().copied().for_each(&mut reach);
                self.outlooks.extend((is_own && !prospect.outside.is_empty()).then_some((eyes, prospect.outside)));
            }
        }
    }

    /// What is behind a convex face from two eyes is so from all between them, so the corners of the eyes suffice.
    fn cast_shadows(&mut self, screens: &[Screen], margin: f32) {
        let size = |screen: &Screen| {
            let way = (self.place - screen.middle).as_vec3();
            let is_in_front = screen.normal.dot(way) > screen.normal.abs().element_sum() * (margin + 0.01);
            is_in_front.then(|| screen.normal.dot(way) / math::powi(way.length(), 3)).filter(|&size| size >= SCREENS.1)
        };
        let mut largest: Vec<_> = screens.iter().filter_map(|screen| Some((size(screen)?, screen))).collect();
        largest.sort_by(|a, b| b.0.total_cmp(&a.0));
        let corner = |bits: u8| Vec3::from([1, 2, 4].map(|bit| if bits & bit == 0 { -margin } else { margin }));
        let shadow = |(_, screen): (f32, &Screen)| {
            let middle = (screen.middle - self.place).as_vec3();
            let mut planes = vec![(-screen.normal.normalize(), -screen.normal.normalize().dot(middle))];
            for eye in (0..if margin > 0.0 { 8 } else { 1 }).map(corner) {
                for (&from, &to) in screen.corners.iter().zip(screen.corners.iter().cycle().skip(1)) {
                    let normal = (to - from).cross(middle + from - eye).normalize_or_zero();
                    planes.push((normal, normal.dot(eye)));
                }
            }
            planes
        };
        self.shadows = largest.into_iter().take(SCREENS.0).map(shadow).collect();
    }

    fn is_seen_outside(&self, bounds: Bounds, origin: DVec3) -> bool {
        let bounds @ Bounds([low, high]) = shifted(bounds, (origin - self.place).as_vec3());
        let is_within = |&(normal, offset): &(Vec3, f32)| {
            normal.dot(Vec3::select(normal.cmpgt(Vec3::ZERO), low, high)) > offset + 0.01
        };
        self.outlooks.iter().any(|(eyes, it)| *it == Directions::ALL || !it.between(*eyes, bounds).is_empty())
            && !self.shadows.iter().any(|planes| planes.iter().all(is_within))
    }

    /// Whether a zone may be seen. One that `is_far`, beyond the range of full detail, goes by its block in the
    /// height field. `origin` is its block's.
    #[inline]
    pub fn has_zone(&self, pack: &Pack, id: u32, origin: DVec3, is_far: impl FnOnce() -> bool) -> bool {
        let zone = &pack.zones[id as usize];
        let by_height = self.heights.has_near(id) || self.heights.has_far(zone.block) && is_far();
        if self.is_plain {
            return by_height;
        }
        let is_seen_outside = || pack.shelter(id).is_exposed != 0 && self.is_seen_outside(zone.bounds, origin);
        self.own_rooms.has_near(id) || by_height && (self.other_rooms.has_near(id) || is_seen_outside())
    }
}
