//! One of a body's shapes, and what parry makes of it.

use purlin::prelude::*;
use purlin_interfaces::Model;
use purlin_interfaces::glam::{DVec3, EulerRot, Mat3, Quat, Vec2, Vec3};
use rapier3d::prelude::{Pose, SharedShape, TriMeshFlags};

use crate::limits::{MAX_OFFSET, MAX_SIZE, MIN_SIZE, Rule};

/// A mesh's triangles are solid from both sides, and the edges between them are not felt.
pub(crate) const MESH_FLAGS: TriMeshFlags = TriMeshFlags::FIX_INTERNAL_EDGES_TWO_SIDED;
/// Of the hull that stands in for a stretched round shape. It is within 1% of the radius.
const SIDES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Shape {
    Cuboid,
    Ball,
    Capsule,
    /// The hull around a model or some points.
    Convex,
    /// A model's own triangles, or some that are listed.
    Mesh,
    Cylinder,
    /// A grid of heights.
    Heightfield,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Form {
    pub shape: Option<Shape>,
    pub size: Vec3,
    pub offset: Vec3,
    /// As geometry's.
    pub rotation: Vec3,
    pub model: Option<AssetPath>,
    pub points: Vec<Vec3>,
    pub triangles: Vec<[u32; 3]>,
    /// Rows from −Z to Z, each from −X to X.
    pub heights: Vec<Vec<f32>>,
}

impl Default for Form {
    fn default() -> Self {
        Self {
            shape: None,
            size: Vec3::ONE,
            offset: Vec3::ZERO,
            rotation: Vec3::ZERO,
            model: None,
            points: Vec::new(),
            triangles: Vec::new(),
            heights: Vec::new(),
        }
    }
}

pub(crate) fn check_size(extent: DVec3) -> Result<()> {
    if extent.max_element() as f32 <= MAX_SIZE {
        return Ok(());
    }
    Err(Error::new(format!("its shape is {:.1e} m across, and the largest size is {MAX_SIZE:e}", extent.max_element())))
}

fn is_close(first: f32, second: f32) -> bool {
    (first - second).abs() <= 1e-4 * first.max(second)
}

impl Form {
    /// The shape that its other keys imply, if they do.
    pub fn implied(&self) -> Option<Shape> {
        let is_free = self.model.is_some() || !self.points.is_empty();
        self.shape.or(is_free.then_some(Shape::Convex)).or((!self.heights.is_empty()).then_some(Shape::Heightfield))
    }

    fn shape(&self) -> Shape {
        self.implied().unwrap_or(Shape::Cuboid)
    }

    /// Whether it is a surface with no inside, which has no mass.
    pub fn is_hollow(&self) -> bool {
        matches!(self.shape(), Shape::Mesh | Shape::Heightfield)
    }

    pub fn rules(&self) -> [Rule; 11] {
        let (shape, size) = (self.shape(), self.size);
        let sources = usize::from(self.model.is_some()) + usize::from(!self.points.is_empty());
        let has_source = matches!(shape, Shape::Convex | Shape::Mesh);
        let columns = self.heights.first().map_or(0, Vec::len);
        [
            (size.min_element() > 0.0, "`size` must be above 0 along each axis"),
            (shape != Shape::Ball || size == Vec3::splat(size.x), "a ball's `size` must be the same along each axis"),
            (
                shape != Shape::Capsule || (size.x == size.z && size.y >= size.x),
                "a capsule's `size` must be the same along X and Z, and no less along Y",
            ),
            (shape != Shape::Cylinder || size.x == size.z, "a cylinder's `size` must be the same along X and Z"),
            (!has_source || sources == 1, "a `convex` or `mesh` shape needs a `model` or else `points`"),
            (has_source || sources == 0, "only a `convex` or `mesh` shape takes a `model` or `points`"),
            (
                self.triangles.is_empty() == (shape != Shape::Mesh || self.points.is_empty()),
                "a `mesh` of `points` needs `triangles`, and nothing else takes them",
            ),
            (
                self.triangles.as_flattened().iter().all(|&corner| (corner as usize) < self.points.len()),
                "`triangles` names a point that is not among the `points`",
            ),
            (
                self.heights.is_empty() == (shape != Shape::Heightfield),
                "a `heightfield` needs `heights`, and nothing else takes them",
            ),
            (
                self.heights.is_empty()
                    || self.heights.len().min(columns) > 1 && self.heights.iter().all(|row| row.len() == columns),
                "`heights` must be two or more rows of one length, which is two or more",
            ),
            (self.offset.abs().max_element() <= MAX_OFFSET, "`offset` can be at most 1e6 m along each axis"),
        ]
    }

    /// The size of the box around it and its own middle. `corners` are those of a free form.
    pub fn extent(&self, scale: Vec3, corners: &[Vec3]) -> DVec3 {
        let (low, high) =
            corners.iter().fold((Vec3::ZERO, Vec3::ZERO), |(low, high), &point| (low.min(point), high.max(point)));
        let own = if corners.is_empty() { DVec3::ONE } else { high.as_dvec3() - low.as_dvec3() };
        (own * self.size.as_dvec3() * self.stretch(scale)).abs()
    }

    fn turn(&self) -> Quat {
        let radians = self.rotation.map(f32::to_radians);
        Quat::from_euler(EulerRot::YXZ, radians.y, radians.x, radians.z)
    }

    /// How much the object's scale lengthens each of the form's own axes.
    fn stretch(&self, scale: Vec3) -> DVec3 {
        let turn = self.turn();
        Vec3::AXES.map(|axis| ((turn * axis).as_dvec3() * scale.as_dvec3()).length()).into()
    }

    /// Its `points` or `heights`, before `size`.
    pub fn listed_corners(&self) -> Vec<Vec3> {
        let share = |at: usize, count: usize| at as f32 / (count - 1).max(1) as f32 - 0.5;
        let grid = self.heights.iter().enumerate().flat_map(|(z, row)| {
            let corner = move |(x, &height)| Vec3::new(share(x, row.len()), height, share(z, self.heights.len()));
            row.iter().enumerate().map(corner)
        });
        self.points.iter().copied().chain(grid).collect()
    }

    /// Those, or its model's.
    pub fn corners<S>(&self, task: &Task<S>) -> Result<Vec<Vec3>> {
        let of_model = |path| Ok(task.asset::<Model>(path)?.points().collect());
        self.model.as_ref().map_or_else(|| Ok(self.listed_corners()), of_model)
    }

    fn faces<S>(&self, task: &Task<S>) -> Result<Vec<[u32; 3]>> {
        let mut faces = self.triangles.clone();
        if let Some(path) = &self.model {
            let (model, mut first) = (task.asset::<Model>(path)?, 0);
            for mesh in model.parts.iter().map(|part| &part.mesh) {
                faces.extend(mesh.triangles().iter().map(|corners| corners.map(|index| first + index)));
                first += mesh.positions.len() as u32;
            }
        }
        let columns = self.heights.first().map_or(0, Vec::len) as u32;
        for (z, x) in (1..self.heights.len() as u32).flat_map(|z| (1..columns).map(move |x| (z, x))) {
            let (near, far) = (z * columns + x, (z - 1) * columns + x);
            faces.extend([[far - 1, near - 1, far], [far, near - 1, near]]);
        }
        Ok(faces)
    }

    /// Its shape and its place in the object's space. A model that gives no shape is warned of, and a cuboid
    /// stands in for it.
    pub fn build<S>(&self, id: ObjectId, scale: Vec3, task: &Task<S>) -> (SharedShape, Pose) {
        let offset = (self.offset * scale).clamp(Vec3::splat(-MAX_OFFSET), Vec3::splat(MAX_OFFSET));
        if matches!(self.shape(), Shape::Convex | Shape::Mesh | Shape::Heightfield) {
            match self.free_form(scale, task) {
                Ok(shape) => return (shape, Pose::from_translation(offset)),
                Err(error) => task.warn_about(id, "shape", error),
            }
        } else if let Err(error) = check_size(self.extent(scale, &[])) {
            task.warn_about(id, "size", error.context("it is cut down to size"));
        }
        let (shape, turn) = self.primitive(scale);
        (shape, Pose::from_parts(offset, turn))
    }

    fn primitive(&self, scale: Vec3) -> (SharedShape, Quat) {
        let full = (self.size.as_dvec3() * self.stretch(scale)).as_vec3();
        let half = full.clamp(Vec3::splat(MIN_SIZE), Vec3::splat(MAX_SIZE)) / 2.0;
        // The directions that the scale leaves its axes with. A primitive is its own mirror image.
        let turn = self.turn();
        let [x, y, z] = Vec3::AXES.map(|axis| (turn * axis * scale).normalize_or(turn * axis));
        let is_sheared = [x.dot(y), y.dot(z), z.dot(x)].iter().any(|cosine| cosine.abs() > 1e-3);
        let turn = match self.rotation {
            Vec3::ZERO => Quat::IDENTITY,
            _ => Quat::from_mat3(&Mat3::from_cols(x, y, x.cross(y))).normalize(),
        };
        let is_round = is_close(half.x, half.z);
        // A capsule whose `size` says nothing of its ends takes its length from the scale.
        let has_round_ends = if self.size.y == self.size.x {
            half.y >= half.x || is_close(half.x, half.y)
        } else {
            is_close(half.x / self.size.x, half.y / self.size.y)
        };
        let cuboid = || SharedShape::cuboid(half.x, half.y, half.z);
        let exact = match self.shape() {
            _ if is_sheared => None,
            Shape::Ball => (is_round && is_close(half.x, half.y)).then(|| SharedShape::ball(half.max_element())),
            Shape::Capsule => {
                (is_round && has_round_ends).then(|| SharedShape::capsule_y((half.y - half.x).max(0.0), half.x))
            }
            Shape::Cylinder => is_round.then(|| SharedShape::cylinder(half.y, half.x)),
            _ => Some(cuboid()),
        };
        let hull = || {
            let axes = Mat3::from_cols(x, y, z);
            let corners: Vec<Vec3> = self.outline().into_iter().map(|corner| axes * (corner * half)).collect();
            Some((solid_hull(&corners)?, Quat::IDENTITY))
        };
        // What is too thin to have a hull is a plate.
        exact.map(|shape| (shape, turn)).or_else(hull).unwrap_or_else(|| (cuboid(), Quat::IDENTITY))
    }

    /// Points on a primitive that fills the cube from −1 to 1.
    fn outline(&self) -> Vec<Vec3> {
        // The share of its height that the round ends have.
        let ends = match self.shape() {
            Shape::Ball => 1.0,
            Shape::Capsule if self.size.y == self.size.x => 0.5,
            Shape::Capsule => self.size.x / self.size.y,
            Shape::Cylinder => 0.0,
            _ => {
                return (0..8)
                    .map(|bits| [1, 2, 4].map(|bit| if bits & bit == 0 { -1.0 } else { 1.0 }).into())
                    .collect();
            }
        };
        let direction = |at: usize| Vec2::from_angle(at as f32 * std::f32::consts::TAU / SIDES as f32);
        let mut points = if ends > 0.0 { vec![Vec3::Y, Vec3::NEG_Y] } else { Vec::new() };
        for up in (0..if ends > 0.0 { SIDES / 4 } else { 1 }).map(direction) {
            let height = 1.0 - ends + ends * up.y;
            for around in (0..SIDES).map(|at| direction(at) * up.x) {
                points.push(Vec3::new(around.x, height, around.y));
                points.extend((height > 0.0).then_some(Vec3::new(around.x, -height, around.y)));
            }
        }
        points
    }

    fn free_form<S>(&self, scale: Vec3, task: &Task<S>) -> Result<SharedShape> {
        let mut corners = self.corners(task)?;
        let source = self.model.as_ref().map_or("a list of `points`".into(), AssetPath::to_string);
        check_size(self.extent(scale, &corners)).map_err(|error| error.context(&source))?;
        let (turn, size, scale) = (self.turn().as_dquat(), self.size.as_dvec3(), scale.as_dvec3());
        let reach = Vec3::splat(MAX_SIZE);
        for corner in &mut corners {
            *corner = (turn * (corner.as_dvec3() * size) * scale).as_vec3().clamp(-reach, reach);
        }
        if self.is_hollow() {
            let mesh = SharedShape::trimesh_with_flags(corners, self.faces(task)?, MESH_FLAGS);
            return mesh.map_err(|error| Error::from(error).context(source));
        }
        solid_hull(&corners).ok_or_else(|| Error::new(format!("{source} is flat or empty, so it has no convex hull")))
    }
}

fn solid_hull(corners: &[Vec3]) -> Option<SharedShape> {
    let hull = (corners.len() > 3).then(|| SharedShape::convex_hull(corners))??;
    (hull.mass_properties(1.0).mass() > 0.0).then_some(hull)
}
