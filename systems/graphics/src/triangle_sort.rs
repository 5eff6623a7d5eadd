//! Sorting a blended mesh's own triangles from the back to the front.

use purlin_interfaces::Part;
use purlin_interfaces::glam::Vec3;

/// In a frame, the nearest blended parts get this, up to so many of them and of their triangles. Each costs a draw call.
pub(crate) const MAX_PARTS: usize = 256;
pub(crate) const MAX_TRIANGLES: usize = 1 << 18;

/// Each triangle's middle in the model's space, at rest, and its corners.
pub(crate) struct Triangles(Vec<(Vec3, [u32; 3])>);

impl Triangles {
    /// `None` if there is nothing to sort, or too much.
    pub fn of(Part { mesh, transform, .. }: &Part) -> Option<Self> {
        let middle = |corners: [u32; 3]| {
            let sum: Vec3 = corners.iter().filter_map(|&corner| mesh.positions.get(corner as usize)).sum();
            (transform.transform_point3(sum / 3.0), corners)
        };
        (2..=MAX_TRIANGLES)
            .contains(&mesh.triangles().len())
            .then(|| Self(mesh.triangles().iter().copied().map(middle).collect()))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Their corners, with the triangle that is farthest along `ahead` first.
    pub fn sorted(&self, ahead: Vec3) -> Vec<[u32; 3]> {
        let mut depths: Vec<(f32, [u32; 3])> =
            self.0.iter().map(|&(middle, corners)| (middle.dot(ahead), corners)).collect();
        depths.sort_by(|one, other| other.0.total_cmp(&one.0));
        depths.into_iter().map(|(_, corners)| corners).collect()
    }
}
