//! An object's `physics` table, and what rapier makes of it.

use purlin::prelude::*;
use purlin_interfaces::Model;
use purlin_interfaces::glam::{DVec3, Vec3};
use rapier3d::prelude::{
    ActiveCollisionTypes, ActiveEvents, ColliderBuilder, Group, InteractionGroups, RigidBodyBuilder, TriMeshFlags,
};

use crate::joint::Joint;
use crate::limits::{MASSES, MAX_SIZE, MAX_SPEED, MIN_SIZE};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Motion {
    Dynamic,
    Fixed,
    /// It goes where it is put, and pushes what is in the way.
    Kinematic,
    Character,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    Cuboid,
    Ball,
    Capsule,
    /// The hull around a model or some points.
    Convex,
    /// A model's own triangles, or some that are listed.
    Mesh,
}

/// An object's `physics` table.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Body {
    pub(crate) body: Motion,
    shape: Option<Shape>,
    size: Vec3,
    model: Option<AssetPath>,
    points: Vec<Vec3>,
    triangles: Vec<[u32; 3]>,
    density: f32,
    friction: f32,
    restitution: f32,
    damping: f32,
    velocity: Vec3,
    /// Whether it is swept along its way, so that it cannot pass through anything.
    fast: bool,
    sensor: bool,
    layer: u8,
    ignores: Vec<u8>,
    /// For a character: the highest step and the steepest slope, in degrees, that it walks up.
    pub(crate) step: f32,
    pub(crate) slope: f32,
    pub(crate) joints: Vec<Joint>,
}

impl Default for Body {
    fn default() -> Self {
        Self {
            body: Motion::Dynamic,
            shape: Default::default(),
            size: Vec3::ONE,
            model: Default::default(),
            points: Default::default(),
            triangles: Default::default(),
            density: 1000.0,
            friction: 0.6,
            restitution: Default::default(),
            damping: Default::default(),
            velocity: Default::default(),
            fast: false,
            sensor: false,
            layer: 0,
            ignores: Default::default(),
            step: 0.35,
            slope: 45.0,
            joints: Default::default(),
        }
    }
}

fn check_size(extent: DVec3) -> Result<()> {
    if extent.max_element() as f32 <= MAX_SIZE {
        return Ok(());
    }
    Err(Error::new(format!("its shape is {:.1e} m across, and the largest size is {MAX_SIZE:e}", extent.max_element())))
}

impl Body {
    fn shape(&self) -> Shape {
        self.shape.unwrap_or(match self.body {
            _ if self.model.is_some() || !self.points.is_empty() => Shape::Convex,
            Motion::Character => Shape::Capsule,
            _ => Shape::Cuboid,
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        let (shape, size) = (self.shape(), self.size);
        let sources = usize::from(self.model.is_some()) + usize::from(!self.points.is_empty());
        let has_source = matches!(shape, Shape::Convex | Shape::Mesh);
        let rules = [
            (size.min_element() > 0.0, "`size` must be above 0 along each axis"),
            (shape != Shape::Ball || size == Vec3::splat(size.x), "a ball's `size` must be the same along each axis"),
            (
                shape != Shape::Capsule || (size.x == size.z && size.y >= size.x),
                "a capsule's `size` must be the same along X and Z, and no less along Y",
            ),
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
                shape != Shape::Mesh || matches!(self.body, Motion::Fixed | Motion::Kinematic),
                "only a fixed or kinematic body can have a `mesh` shape; use `convex`",
            ),
            (self.density > 0.0, "`density` must be above 0"),
            (self.friction >= 0.0 && self.damping >= 0.0, "`friction` and `damping` cannot be below 0"),
            ((0.0..=1.0).contains(&self.restitution), "`restitution` must be from 0 to 1"),
            (self.ignores.iter().chain([&self.layer]).all(|&layer| layer < 32), "layers are numbered from 0 to 31"),
            (
                self.step >= 0.0 && (0.0..90.0).contains(&self.slope),
                "`step` is at least 0, and `slope` from 0 to below 90",
            ),
        ];
        let mut rules = rules.into_iter().chain(self.joints.iter().flat_map(Joint::rules));
        rules.find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(Error::new(rule)))?;
        if self.velocity.abs().max_element() > MAX_SPEED {
            return Err(Error::new(format!("`velocity` can be at most {MAX_SPEED:e} m/s along each axis")));
        }
        // Its `scale` and its model are known only once it is added.
        if self.model.is_none() { check_size(self.extent(Vec3::ONE, &self.points)) } else { Ok(()) }
    }

    /// Checks its size and mass.
    pub(crate) fn check_shape<S>(&self, scale: Vec3, task: &Task<S>) -> Result<()> {
        let extent = self.extent(scale, &self.corners(task).unwrap_or_default());
        check_size(extent)?;
        self.check_mass(extent).map_err(|(error, _)| error)
    }

    /// The error comes with the nearest density that would do.
    fn check_mass(&self, extent: DVec3) -> Result<(), (Error, f32)> {
        let volume = extent.clamp(DVec3::splat(MIN_SIZE.into()), DVec3::splat(MAX_SIZE.into())).element_product();
        let (mass, (least, most)) = (volume * f64::from(self.density), MASSES.into_inner());
        if self.body != Motion::Dynamic || MASSES.contains(&mass) {
            return Ok(());
        }
        let message = format!("its mass is about {mass:.0e} kg, and must be from {least:e} to {most:e}");
        Err((Error::new(message).help("change its `density` or its `size`"), (mass.clamp(least, most) / volume) as f32))
    }

    /// The size of the box around its shape and its own middle. `points` are those of a free form.
    fn extent(&self, scale: Vec3, points: &[Vec3]) -> DVec3 {
        let (low, high) =
            points.iter().fold((Vec3::ZERO, Vec3::ZERO), |(low, high), &point| (low.min(point), high.max(point)));
        let own = if points.is_empty() { DVec3::ONE } else { high.as_dvec3() - low.as_dvec3() };
        (own * self.size.as_dvec3() * scale.as_dvec3()).abs()
    }

    /// Its `points`, or those of its model.
    fn corners<S>(&self, task: &Task<S>) -> Result<Vec<Vec3>> {
        self.model
            .as_ref()
            .map_or_else(|| Ok(self.points.clone()), |path| Ok(task.asset::<Model>(path)?.points().collect()))
    }

    pub(crate) fn first_velocity(&self) -> Option<Vec3> {
        (self.body != Motion::Fixed).then_some(self.velocity)
    }

    pub(crate) fn rigid_body(&self) -> RigidBodyBuilder {
        let builder = match self.body {
            Motion::Dynamic => RigidBodyBuilder::dynamic().ccd_enabled(self.fast),
            Motion::Fixed => RigidBodyBuilder::fixed(),
            Motion::Kinematic | Motion::Character => RigidBodyBuilder::kinematic_position_based(),
        };
        builder.linear_damping(self.damping).angular_damping(self.damping)
    }

    /// A model that gives no shape is warned of, and a cuboid stands in for it.
    pub(crate) fn collider<S>(&self, id: ObjectId, scale: Vec3, task: &Task<S>) -> ColliderBuilder {
        let half = (self.size * scale).abs().clamp(Vec3::splat(MIN_SIZE), Vec3::splat(MAX_SIZE)) / 2.0;
        if let (Shape::Cuboid | Shape::Ball | Shape::Capsule, Err(error)) =
            (self.shape(), check_size(self.extent(scale, &[])))
        {
            task.warn(error.context(format!("{} is cut down to size", task.describe(id))));
        }
        let cuboid = || ColliderBuilder::cuboid(half.x, half.y, half.z);
        let shape = match self.shape() {
            Shape::Cuboid => cuboid(),
            Shape::Ball => ColliderBuilder::ball(half.max_element()),
            Shape::Capsule => ColliderBuilder::capsule_y((half.y - half.x).max(0.0), half.x),
            Shape::Convex | Shape::Mesh => self.free_form(scale, task).unwrap_or_else(|error| {
                task.warn(error);
                cuboid()
            }),
        };
        let extent = shape.shape.compute_local_aabb().extents().as_dvec3();
        let density = self.check_mass(extent).err().map_or(self.density, |(error, density)| {
            task.warn(error.context(format!("{} is given another density", task.describe(id))));
            density
        });
        let meets = self.ignores.iter().fold(u32::MAX, |meets, layer| meets & !(1 << layer));
        let groups = InteractionGroups::all()
            .with_memberships(Group::from_bits_retain(1 << self.layer))
            .with_filter(Group::from_bits_retain(meets));
        let all_that_moves = ActiveCollisionTypes::all() - ActiveCollisionTypes::FIXED_FIXED;
        shape
            .density(density)
            .friction(self.friction)
            .restitution(self.restitution)
            .sensor(self.sensor)
            .collision_groups(groups)
            .active_collision_types(if self.sensor { all_that_moves } else { ActiveCollisionTypes::default() })
            .active_events(ActiveEvents::COLLISION_EVENTS)
    }

    fn free_form<S>(&self, scale: Vec3, task: &Task<S>) -> Result<ColliderBuilder> {
        let (mut points, mut triangles) = (self.corners(task)?, self.triangles.clone());
        if let Some(path) = &self.model {
            let (model, mut first) = (task.asset::<Model>(path)?, 0);
            for mesh in model.parts.iter().map(|part| &part.mesh) {
                triangles.extend(mesh.triangles().iter().map(|corners| corners.map(|index| first + index)));
                first += mesh.positions.len() as u32;
            }
        }
        let source = self.model.as_ref().map_or("a list of `points`".into(), AssetPath::to_string);
        check_size(self.extent(scale, &points)).map_err(|error| error.context(&source))?;
        let factor = (self.size * scale).clamp(Vec3::MIN, Vec3::MAX);
        points.iter_mut().for_each(|point| *point *= factor);
        if self.shape() == Shape::Mesh {
            let mesh = ColliderBuilder::trimesh_with_flags(points, triangles, TriMeshFlags::MERGE_DUPLICATE_VERTICES);
            return mesh.map_err(|error| Error::from(error).context(source));
        }
        let hull = (points.len() > 3).then(|| ColliderBuilder::convex_hull(&points)).flatten();
        hull.filter(|hull| hull.build().volume() > 0.0)
            .ok_or_else(|| Error::new(format!("{source} is flat or empty, so it has no convex hull")))
    }
}
