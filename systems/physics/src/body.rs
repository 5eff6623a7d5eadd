//! An object's `physics` table, and what rapier makes of it.

use purlin::prelude::*;
use purlin_interfaces::Model;
use purlin_interfaces::glam::{Quat, Vec3};
use rapier3d::prelude::{
    ActiveEvents, ColliderBuilder, GenericJoint, GenericJointBuilder, JointAxesMask, Pose, RigidBodyBuilder,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Motion {
    Dynamic,
    Fixed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    Cuboid,
    Ball,
    /// The hull around a model.
    Convex,
    /// A model's own triangles.
    Mesh,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum JointKind {
    #[default]
    Fixed,
    Hinge,
    Ball,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Joint {
    pub to: ObjectId,
    #[serde(default)]
    kind: JointKind,
    /// In this body's space, like the hinge's axis.
    #[serde(default)]
    anchor: Vec3,
    axis: Option<Vec3>,
    pub break_force: Option<f32>,
}

impl Joint {
    /// Joins two bodies as they stand.
    pub fn build(&self, own: &Pose, other: &Pose) -> GenericJoint {
        let locked = match self.kind {
            JointKind::Fixed => JointAxesMask::LOCKED_FIXED_AXES,
            JointKind::Hinge => JointAxesMask::LOCKED_REVOLUTE_AXES,
            JointKind::Ball => JointAxesMask::LOCKED_SPHERICAL_AXES,
        };
        let frame =
            Pose::from_parts(self.anchor, Quat::from_rotation_arc(Vec3::X, self.axis.map_or(Vec3::X, Vec3::normalize)));
        GenericJointBuilder::new(locked)
            .local_frame1(frame)
            .local_frame2(other.inverse() * *own * frame)
            .contacts_enabled(false)
            .build()
    }
}

/// An object's `physics` table.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Body {
    body: Motion,
    shape: Option<Shape>,
    size: Vec3,
    model: Option<AssetPath>,
    density: f32,
    friction: f32,
    restitution: f32,
    damping: f32,
    velocity: Vec3,
    pub(crate) joints: Vec<Joint>,
}

impl Default for Body {
    fn default() -> Self {
        let (shape, model, restitution, damping, velocity, joints) = Default::default();
        Self {
            body: Motion::Dynamic,
            shape,
            size: Vec3::ONE,
            model,
            density: 1000.0,
            friction: 0.6,
            restitution,
            damping,
            velocity,
            joints,
        }
    }
}

impl Body {
    fn shape(&self) -> Shape {
        self.shape.unwrap_or(if self.model.is_some() { Shape::Convex } else { Shape::Cuboid })
    }

    pub(crate) fn check(&self) -> Result<()> {
        let from_model = matches!(self.shape(), Shape::Convex | Shape::Mesh);
        let rules = [
            (self.size.min_element() > 0.0, "`size` must be above 0 along each axis"),
            (
                self.shape() != Shape::Ball || self.size == Vec3::splat(self.size.x),
                "a ball's `size` must be the same along each axis",
            ),
            (!from_model || self.model.is_some(), "a `convex` or `mesh` shape needs a `model`"),
            (from_model || self.model.is_none(), "only a `convex` or `mesh` shape takes a `model`"),
            (
                self.shape() != Shape::Mesh || self.body == Motion::Fixed,
                "only a fixed body can have a `mesh` shape; use `convex`",
            ),
            (self.density > 0.0, "`density` must be above 0"),
            (self.friction >= 0.0 && self.damping >= 0.0, "`friction` and `damping` cannot be below 0"),
            ((0.0..=1.0).contains(&self.restitution), "`restitution` must be from 0 to 1"),
            (
                self.joints.iter().all(|joint| joint.axis.is_none_or(|axis| axis.try_normalize().is_some())),
                "a joint's `axis` cannot be zero",
            ),
            (
                self.joints.iter().all(|joint| joint.break_force.is_none_or(|force| force > 0.0)),
                "a joint's `break_force` must be above 0",
            ),
        ];
        rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(Error::new(*rule)))
    }

    pub(crate) fn first_velocity(&self) -> Option<Vec3> {
        (self.body == Motion::Dynamic).then_some(self.velocity)
    }

    pub(crate) fn rigid_body(&self) -> RigidBodyBuilder {
        let builder =
            if self.body == Motion::Dynamic { RigidBodyBuilder::dynamic() } else { RigidBodyBuilder::fixed() };
        builder.linear_damping(self.damping).angular_damping(self.damping)
    }

    /// A model that gives no shape is warned of, and a cuboid stands in for it.
    pub(crate) fn collider<S>(&self, scale: Vec3, task: &Task<S>) -> ColliderBuilder {
        let half = (self.size * scale).abs().max(Vec3::splat(1e-4)) / 2.0;
        let from_model = self
            .model
            .as_ref()
            .and_then(|path| self.model_collider(path, scale, task).map_err(|error| task.warn(error)).ok());
        let shape = from_model.unwrap_or_else(|| match self.shape() {
            Shape::Ball => ColliderBuilder::ball(half.max_element()),
            _ => ColliderBuilder::cuboid(half.x, half.y, half.z),
        });
        shape
            .density(self.density)
            .friction(self.friction)
            .restitution(self.restitution)
            .active_events(ActiveEvents::COLLISION_EVENTS)
    }

    fn model_collider<S>(&self, path: &AssetPath, scale: Vec3, task: &Task<S>) -> Result<ColliderBuilder> {
        let model = task.asset::<Model>(path)?;
        let points: Vec<Vec3> = model.points().map(|point| point * self.size * scale).collect();
        if self.shape() == Shape::Convex {
            let hull = (points.len() > 3).then(|| ColliderBuilder::convex_hull(&points)).flatten();
            return hull
                .filter(|hull| hull.build().volume() > 0.0)
                .ok_or_else(|| Error::new(format!("{path} is flat or empty, so it has no convex hull")));
        }
        let (mut triangles, mut first) = (Vec::new(), 0);
        for mesh in model.parts.iter().map(|part| &part.mesh) {
            triangles.extend(mesh.indices.as_chunks::<3>().0.iter().map(|corners| corners.map(|index| first + index)));
            first += mesh.positions.len() as u32;
        }
        ColliderBuilder::trimesh(points, triangles).map_err(|error| Error::from(error).context(path))
    }
}
