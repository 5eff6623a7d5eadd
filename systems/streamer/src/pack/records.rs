//! What a pack's index holds.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, EulerRot, IVec2, Quat, UVec2, Vec3, Vec3Swizzles};
use serde_bytes::ByteBuf;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Indoors;

/// Stands for no resource.
pub(crate) const NONE: u32 = u32::MAX;
/// The zones along the side of a block, and the cells along the side of a view cell.
pub(crate) const SPLIT: i32 = 4;

/// The measures by which a world is cut up, in metres.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Layout {
    /// The side of a zone that has no name. A block is 4 × 4 of those.
    pub zone: f32,
    /// Zones within this distance of the eye are drawn in full.
    pub detail: f32,
    /// Nothing beyond this distance is drawn. A block beyond the mean of the two is drawn as its proxy.
    pub view: f32,
    /// The grid of the height field, which is for solid upright occluders. Only what is three cells thick hides anything there.
    pub cell: f32,
    /// Visible sets hold for eyes up to this high over the ground. A higher eye may see everything.
    pub eye: f32,
}

impl Default for Layout {
    fn default() -> Self {
        Self { zone: 32.0, detail: 150.0, view: 500.0, cell: 4.0, eye: 4.0 }
    }
}

impl Layout {
    pub(crate) fn check(&self) -> Result<()> {
        let rules = [
            ((0.5..=1e4).contains(&self.zone), "a zone's side must be from 0.5 to 10000 metres"),
            (
                0.0 < self.detail && self.detail <= self.view,
                "the range of full detail must be above 0, and within the view's",
            ),
            (self.view <= 256.0 * self.zone, "the view may reach at most 256 zones"),
            (self.cell > 0.0 && self.view <= 1024.0 * self.cell, "the view may reach at most 1024 cells"),
            ((0.0..=1e4).contains(&self.eye), "the eye's height must be from 0 to 10000 metres"),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(Error::new(rule)))
    }

    pub(crate) fn block(&self) -> f64 {
        f64::from(self.zone) * f64::from(SPLIT)
    }

    pub(crate) fn block_at(&self, place: DVec3) -> IVec2 {
        (place.xz() / self.block()).floor().as_ivec2()
    }

    /// What a block's models and bounds are relative to.
    pub(crate) fn origin(&self, block: IVec2) -> DVec3 {
        (block.as_dvec2() * self.block()).extend(0.0).xzy()
    }

    pub(crate) fn cell_at(&self, place: DVec3) -> IVec2 {
        (place.xz() / f64::from(self.cell)).floor().as_ivec2()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Mesh,
    Image,
    Model,
    /// A block's objects, a file as it was, or a block's notes for the next bake.
    Bytes,
    /// An image of numbers, and not of colours. Version 1 has none.
    DataImage,
}

impl Kind {
    pub fn is_image(self) -> bool {
        matches!(self, Self::Image | Self::DataImage)
    }
}

/// One resource.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Record {
    pub offset: u64,
    pub checksum: u64,
    pub len: u32,
    pub kind: u32,
    /// An image's width and height, a mesh's vertices and flags, or a model's start and count in `uses`.
    pub size: [u32; 2],
}

impl Record {
    pub fn kind(&self) -> Kind {
        *[Kind::Mesh, Kind::Image, Kind::Model, Kind::Bytes, Kind::DataImage]
            .get(self.kind as usize)
            .unwrap_or(&Kind::Bytes)
    }

    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.len.into())
    }

    /// Stands for its bytes and what they mean.
    pub fn content(&self) -> u64 {
        let size = if self.kind() == Kind::Model { [0; 2] } else { self.size };
        xxh3_64_with_seed(bytemuck::bytes_of(&[self.kind, size[0], size[1]]), self.checksum)
    }
}

/// A run of items in another table, as its start and its end.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable, Serialize, Deserialize)]
pub(crate) struct Span(pub u32, pub u32);

impl Span {
    pub fn ids(self) -> Range<u32> {
        self.0..self.1
    }

    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }

    pub fn is_within(self, len: usize) -> bool {
        self.0 <= self.1 && self.1 as usize <= len
    }
}

/// A box, from a block's origin.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable, Serialize, Deserialize)]
pub(crate) struct Bounds(pub [Vec3; 2]);

impl Bounds {
    pub const EMPTY: Self = Self([Vec3::MAX, Vec3::MIN]);

    pub fn with(self, other: Self) -> Self {
        Self([self.0[0].min(other.0[0]), self.0[1].max(other.0[1])])
    }

    #[inline]
    pub fn distance(&self, point: Vec3) -> f32 {
        (self.0[0] - point).max(point - self.0[1]).max(Vec3::ZERO).length()
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Block {
    /// Stands for all that went into it.
    pub stamp: u64,
    pub place: IVec2,
    /// Of its zones, and of its objects.
    pub bounds: [Bounds; 2],
    pub zones: Span,
    pub reduced: u32,
    pub proxy: u32,
    pub objects: u32,
    pub notes: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Zone {
    pub bounds: Bounds,
    pub block: u32,
    pub full: u32,
    /// Its parts of its block's reduced model.
    pub reduced: Span,
    pub connections: Span,
}

/// A square of the ground that has one visible set.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(crate) struct ViewCell {
    /// Where its set ends in `runs`. It starts where the last cell's ends.
    pub end: u32,
    /// The height of its lowest ground.
    pub ground: f32,
    /// A bit for each of its cells that is solid at the height of an eye.
    pub solid: u32,
}

/// Visible sets. A set has a bit for each zone that is seen within the range of full detail, and then
/// one for each block that is seen beyond that. It is stored as pairs of counts, of clear and of set
/// bits, each 7 bits to a byte.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Views {
    /// Stands for all that they were worked out from.
    pub stamp: u64,
    /// In view cells.
    pub corner: IVec2,
    pub size: UVec2,
    pub cells: ByteBuf,
    pub runs: ByteBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Head {
    pub name: String,
    pub layout: Layout,
    pub stamp: u64,
    /// The size of all that may be streamed.
    pub bytes: u64,
    /// The systems that its objects use.
    pub systems: Vec<String>,
    /// Files that its objects name, by their stable names.
    pub files: BTreeMap<String, u32>,
    /// The objects that have no place, and so are always there.
    pub everywhere: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Index {
    pub head: Head,
    pub records: ByteBuf,
    /// The meshes and images of the models.
    pub uses: ByteBuf,
    pub blocks: ByteBuf,
    pub zones: ByteBuf,
    /// A zone's number, and the bits of the length of the way to it.
    pub connections: ByteBuf,
    pub views: Views,
    /// Version 1 has none.
    #[serde(default)]
    pub indoors: Indoors,
}

/// Objects that name each other, and so come and go together.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Group {
    /// That of its first member.
    pub place: DVec3,
    pub radius: f32,
    /// Whether it needs the ground to be there first.
    pub can_fall: bool,
    /// Each one's stable name, and its definition in MessagePack.
    pub members: Vec<(String, ByteBuf)>,
}

/// The `geometry` table of a definition.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Placement {
    pub position: DVec3,
    rotation: Option<Vec3>,
    orientation: Option<Quat>,
    pub scale: Option<Vec3>,
}

impl Placement {
    pub fn scaled(scale: Vec3) -> Self {
        Self { scale: Some(scale), ..Self::default() }
    }

    pub fn turn(&self) -> Quat {
        let radians = self.rotation.map(|degrees| degrees.map(f32::to_radians));
        let turned = radians.map(|it| Quat::from_euler(EulerRot::YXZ, it.y, it.x, it.z));
        turned.or(self.orientation).unwrap_or_default().normalize()
    }
}
