//! A building as a pack holds it: its rooms, the portals between them, and a tree that finds the room of a place.

use std::ops::Deref;

use bytemuck::{Pod, Zeroable};
use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Quat, Vec3};
use serde::{Deserializer, Serializer};
use serde_bytes::{ByteBuf, Bytes};

use super::blobs::items;
use super::{Bounds, NONE, Span};

/// The room that stands for all around an interior's box.
pub(crate) const OUTSIDE: u32 = 0;
/// Marks a branch of the tree that is a room, and not a node.
pub(crate) const LEAF: u32 = 1 << 31;

/// Records that are stored as they are in memory.
#[derive(Clone)]
pub(crate) struct Array<T>(pub Vec<T>);

impl<T> Default for Array<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for Array<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Pod> Serialize for Array<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Bytes::new(bytemuck::cast_slice(&self.0)).serialize(serializer)
    }
}

impl<'de, T: Pod> Deserialize<'de> for Array<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        items(&ByteBuf::deserialize(deserializer)?).map(Self).ok_or_else(|| serde::de::Error::custom("it is cut short"))
    }
}

/// A plane, with the branch behind it and the one in front. Both come later in the list.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Node {
    pub normal: Vec3,
    pub offset: f32,
    pub branches: [u32; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Room {
    pub bounds: Bounds,
    /// The portals that lead out of it, and the zones that have something in it.
    pub portals: Span,
    pub zones: Span,
    /// The door that fills it when that is closed, if it is a doorway.
    pub door: u32,
}

/// A flat opening, as seen from one side. Its normal points into the room that it leads to, or is zero for one
/// that stands for several.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Portal {
    pub bounds: Bounds,
    pub normal: Vec3,
    pub offset: f32,
    pub to: u32,
}

/// An object that hides what is behind it for as long as it stands here.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Door {
    pub id: ObjectId,
    pub position: DVec3,
    pub orientation: Quat,
}

/// A box around some walls. The boxes of two interiors never overlap. All in it is relative to its middle.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Interior {
    pub middle: DVec3,
    pub half: Vec3,
    pub root: u32,
    pub nodes: Array<Node>,
    pub rooms: Array<Room>,
    pub portals: Array<Portal>,
    pub zones: Array<u32>,
    pub doors: Vec<Door>,
}

impl Interior {
    pub fn local(&self, place: DVec3) -> Vec3 {
        (place - self.middle).as_vec3()
    }

    pub fn distance(&self, place: DVec3) -> f32 {
        Bounds([-self.half, self.half]).distance(self.local(place))
    }

    /// A place inside a wall counts as in a room beside that.
    pub fn room_at(&self, at: Vec3) -> u32 {
        let mut branch = if at.abs().cmplt(self.half).all() { self.root } else { OUTSIDE | LEAF };
        while branch & LEAF == 0 {
            let node = &self.nodes[branch as usize];
            branch = node.branches[usize::from(node.normal.dot(at) > node.offset)];
        }
        branch & !LEAF
    }

    /// Whether nothing in it leads outside its tables, or round in a circle.
    pub(super) fn is_sound(&self, zones: usize) -> bool {
        let is_branch = |branch: u32, first: usize| match branch & LEAF {
            0 => (first..self.nodes.len()).contains(&(branch as usize)),
            _ => ((branch & !LEAF) as usize) < self.rooms.len(),
        };
        let is_room = |room: &Room| {
            room.portals.is_within(self.portals.len())
                && room.zones.is_within(self.zones.len())
                && (room.door == NONE || (room.door as usize) < self.doors.len())
        };
        let is_portal =
            |it: &Portal| (it.to as usize) < self.rooms.len() && it.bounds.0.iter().all(|at| at.is_finite());
        !self.rooms.is_empty()
            && is_branch(self.root, 0)
            && self.nodes.iter().enumerate().all(|(at, node)| node.branches.iter().all(|&to| is_branch(to, at + 1)))
            && self.rooms.iter().all(is_room)
            && self.portals.iter().all(is_portal)
            && self.zones.iter().all(|&zone| (zone as usize) < zones)
    }
}

/// How a zone stands to the interiors.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Shelter {
    /// A zone that is all indoors has a reduced model of its own, and no part in its block's.
    pub reduced: u32,
    /// Whether any of it lies outside the box of every interior.
    pub is_exposed: u32,
}

impl Shelter {
    pub const OUTDOORS: Self = Self { reduced: NONE, is_exposed: 1 };

    pub fn is_indoors(&self) -> bool {
        self.reduced != NONE
    }
}

/// A large convex face of an occluder in the open air. It hides what is wholly behind it, from in front.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Screen {
    pub middle: DVec3,
    /// As long as its area is large.
    pub normal: Vec3,
    /// From its middle, anticlockwise as seen from in front.
    pub corners: Vec<Vec3>,
}

/// All that a pack knows of occluders that are not in its height field.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Indoors {
    pub interiors: Vec<Interior>,
    pub screens: Vec<Screen>,
    /// For each zone, or empty if there are no interiors.
    pub shelters: Array<Shelter>,
}
