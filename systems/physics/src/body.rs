//! An object's `physics` table, and what rapier makes of it.

use std::borrow::Cow;

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{AngularVelocity, Gravity, Joint, Velocity};
use rapier3d::prelude::{
    ActiveCollisionTypes, ActiveEvents, CoefficientCombineRule, ColliderBuilder, Group, InteractionGroups,
    MassProperties, RigidBody, RigidBodyBuilder,
};

use crate::form::{Form, Shape, check_size};
use crate::hooks::hooks_for;
use crate::joints;
use crate::limits::{MASSES, MAX_OFFSET, MAX_SIZE, MAX_SPEED, MIN_SIZE, obey};
use crate::mover::CHARACTER;
use crate::vehicle::Vehicle;

pub(crate) const STEP: f32 = 0.35;
pub(crate) const SLOPE: f32 = 45.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Motion {
    Dynamic,
    Fixed,
    /// It goes where it is put, and pushes what is in the way.
    Kinematic,
    Character,
}

/// How two bodies' frictions or restitutions make one. Of two rules, the later here wins.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mix {
    Average,
    Min,
    Multiply,
    Max,
}

impl From<Mix> for CoefficientCombineRule {
    fn from(mix: Mix) -> Self {
        match mix {
            Mix::Average => Self::Average,
            Mix::Min => Self::Min,
            Mix::Multiply => Self::Multiply,
            Mix::Max => Self::Max,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Axis {
    X,
    Y,
    Z,
}

/// An object's `physics` table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Body {
    pub(crate) body: Motion,
    // Those of a `Form`. To flatten one would hide misspelt keys from the reader.
    shape: Option<Shape>,
    size: Vec3,
    offset: Vec3,
    rotation: Vec3,
    model: Option<AssetPath>,
    points: Vec<Vec3>,
    triangles: Vec<[u32; 3]>,
    heights: Vec<Vec<f32>>,
    shapes: Vec<Form>,
    density: f32,
    pub(crate) mass: Option<f32>,
    pub(crate) center_of_mass: Option<Vec3>,
    friction: f32,
    friction_rule: Mix,
    restitution: f32,
    restitution_rule: Mix,
    pub(crate) damping: f32,
    pub(crate) velocity: Vec3,
    /// In degrees a second.
    angular_velocity: Vec3,
    gravity: Option<Vec3>,
    pub(crate) gravity_scale: f32,
    lock_translation: Vec<Axis>,
    lock_rotation: Vec<Axis>,
    sleeps: bool,
    /// Whether it is swept along its way, so that it cannot pass through anything.
    pub(crate) fast: bool,
    pub(crate) sensor: bool,
    pub(crate) contacts: bool,
    layer: u8,
    ignores: Vec<u8>,
    /// For a character: the highest step and the steepest slope, in degrees, that it walks up.
    pub(crate) step: f32,
    pub(crate) slope: f32,
    pub(crate) joints: Vec<Joint>,
    pub(crate) vehicle: Option<Box<Vehicle>>,
}

impl Default for Body {
    fn default() -> Self {
        let Form { shape, size, offset, rotation, model, points, triangles, heights } = Form::default();
        Self {
            body: Motion::Dynamic,
            shape,
            size,
            offset,
            rotation,
            model,
            points,
            triangles,
            heights,
            shapes: Vec::new(),
            density: 1000.0,
            mass: None,
            center_of_mass: None,
            friction: 0.6,
            friction_rule: Mix::Average,
            restitution: 0.0,
            restitution_rule: Mix::Average,
            damping: 0.0,
            velocity: Vec3::ZERO,
            angular_velocity: Vec3::ZERO,
            gravity: None,
            gravity_scale: 1.0,
            lock_translation: Vec::new(),
            lock_rotation: Vec::new(),
            sleeps: true,
            fast: false,
            sensor: false,
            contacts: false,
            layer: 0,
            ignores: Vec::new(),
            step: STEP,
            slope: SLOPE,
            joints: Vec::new(),
            vehicle: None,
        }
    }
}

impl Body {
    fn own_form(&self) -> Form {
        Form {
            shape: self.shape,
            size: self.size,
            offset: self.offset,
            rotation: self.rotation,
            model: self.model.clone(),
            points: self.points.clone(),
            triangles: self.triangles.clone(),
            heights: self.heights.clone(),
        }
    }

    fn forms(&self) -> Cow<'_, [Form]> {
        if !self.shapes.is_empty() {
            return Cow::Borrowed(&self.shapes);
        }
        let mut form = self.own_form();
        form.shape = form.implied().or((self.body == Motion::Character).then_some(Shape::Capsule));
        Cow::Owned(vec![form])
    }

    pub(crate) fn is_hollow(&self) -> bool {
        self.forms().iter().any(Form::is_hollow)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let (forms, is_dynamic) = (self.forms(), self.body == Motion::Dynamic);
        let can_fall = matches!(self.body, Motion::Dynamic | Motion::Character);
        let is_within = |vector: Vec3, limit: f32| vector.abs().max_element() <= limit;
        obey(forms.iter().flat_map(Form::rules))?;
        obey([
            (
                self.shapes.is_empty() || self.own_form() == Form::default(),
                "with `shapes`, keys such as `shape` and `size` go in each of those",
            ),
            (self.shapes.is_empty() || self.body != Motion::Character, "a character has one shape, so no `shapes`"),
            (
                !can_fall || !forms.iter().any(Form::is_hollow),
                "only a fixed or kinematic body can have a `mesh` shape or a `heightfield`; use `convex`",
            ),
            (self.density > 0.0, "`density` must be above 0"),
            (
                self.mass.is_none_or(|mass| (*MASSES.start() as f32..=*MASSES.end() as f32).contains(&mass)),
                "`mass` must be from 1e-19 to 1e38",
            ),
            (
                self.center_of_mass.is_none_or(|center| is_within(center, MAX_OFFSET)),
                "`center_of_mass` can be at most 1e6 m along each axis",
            ),
            (
                self.body != Motion::Kinematic || self.mass.is_none() && self.center_of_mass.is_none(),
                "nothing pushes a kinematic body, so it has no `mass` or `center_of_mass`",
            ),
            (self.friction >= 0.0 && self.damping >= 0.0, "`friction` and `damping` cannot be below 0"),
            ((0.0..=1.0).contains(&self.restitution), "`restitution` must be from 0 to 1"),
            (self.ignores.iter().chain([&self.layer]).all(|&layer| layer < 32), "layers are numbered from 0 to 31"),
            (
                self.step >= 0.0 && (0.0..90.0).contains(&self.slope),
                "`step` is at least 0, and `slope` from 0 to below 90",
            ),
            (is_within(self.velocity, MAX_SPEED), "`velocity` can be at most 1e19 m/s along each axis"),
            (is_within(self.angular_velocity, MAX_SPEED), "`angular_velocity` can be at most 1e19 about each axis"),
            (
                self.can_turn() || self.angular_velocity == Vec3::ZERO,
                "only a dynamic or kinematic body has an `angular_velocity`",
            ),
            (
                can_fall || self.gravity.is_none() && self.gravity_scale == 1.0,
                "only a dynamic body or a character has `gravity` or `gravity_scale`",
            ),
            (
                is_dynamic || self.lock_translation.is_empty() && self.lock_rotation.is_empty() && self.sleeps,
                "only a dynamic body has `lock_translation`, `lock_rotation` or `sleeps`",
            ),
            (is_dynamic || self.vehicle.is_none(), "only a dynamic body can be a `vehicle`"),
            (!self.sensor || !self.contacts, "a sensor has no `contacts`; it is sent `Overlap`"),
        ])?;
        obey(self.joints.iter().flat_map(joints::rules))?;
        obey(self.vehicle.iter().flat_map(|vehicle| vehicle.rules()))?;
        // Its `scale` and its model are known only once it is added.
        let mut known = forms.iter().filter(|form| form.model.is_none());
        known.try_for_each(|form| check_size(form.extent(Vec3::ONE, &form.listed_corners())))
    }

    /// Checks its size and mass.
    pub(crate) fn check_shape<S>(&self, scale: Vec3, task: &Task<S>) -> Result<()> {
        self.forms().iter().try_for_each(|form| {
            let extent = form.extent(scale, &form.corners(task).unwrap_or_default());
            check_size(extent)?;
            let has_weight = self.body == Motion::Dynamic && self.mass.is_none();
            if has_weight { self.check_mass(extent).map_err(|(error, _)| error) } else { Ok(()) }
        })
    }

    /// The error comes with the nearest density that would do.
    fn check_mass(&self, extent: DVec3) -> Result<(), (Error, f32)> {
        let volume = extent.clamp(DVec3::splat(MIN_SIZE.into()), DVec3::splat(MAX_SIZE.into())).element_product();
        let (mass, (least, most)) = (volume * f64::from(self.density), MASSES.into_inner());
        if MASSES.contains(&mass) {
            return Ok(());
        }
        let message = format!("its mass is about {mass:.0e} kg, and must be from {least:e} to {most:e}");
        Err((Error::new(message).help("change its `density` or its `size`"), (mass.clamp(least, most) / volume) as f32))
    }

    pub(crate) fn can_turn(&self) -> bool {
        matches!(self.body, Motion::Dynamic | Motion::Kinematic)
    }

    pub(crate) fn first_values(&self, values: &mut FirstValues) {
        if self.body != Motion::Fixed {
            values.set(Velocity(self.velocity));
        }
        if self.can_turn() {
            values.set(AngularVelocity(self.angular_velocity.map(f32::to_radians)));
        }
        if let Some(gravity) = self.gravity {
            values.set(Gravity(gravity));
        }
    }

    pub(crate) fn rigid_body(&self) -> RigidBodyBuilder {
        let free = |locked: &[Axis]| [Axis::X, Axis::Y, Axis::Z].map(|axis| !locked.contains(&axis));
        let (moves, turns) = (free(&self.lock_translation), free(&self.lock_rotation));
        let builder = match self.body {
            Motion::Dynamic => RigidBodyBuilder::dynamic().ccd_enabled(self.fast).allow_fast_rotation(true),
            Motion::Fixed => RigidBodyBuilder::fixed(),
            Motion::Kinematic => RigidBodyBuilder::kinematic_position_based(),
            Motion::Character => RigidBodyBuilder::kinematic_position_based().user_data(CHARACTER),
        };
        builder
            .linear_damping(self.damping)
            .angular_damping(self.damping)
            .gravity_scale(self.gravity_scale)
            .enabled_translations(moves[0], moves[1], moves[2])
            .enabled_rotations(turns[0], turns[1], turns[2])
            // Nothing would tell a sleeping vehicle that the ground under its wheels has gone.
            .can_sleep(self.sleeps && self.vehicle.is_none())
    }

    /// One for each of its shapes, in its own space. `body` is the one that they go on.
    pub(crate) fn colliders<S>(
        &self,
        id: ObjectId,
        scale: Vec3,
        body: &RigidBody,
        task: &Task<S>,
    ) -> Vec<ColliderBuilder> {
        let meets = self.ignores.iter().fold(u32::MAX, |meets, layer| meets & !(1 << layer));
        let groups = InteractionGroups::all()
            .with_memberships(Group::from_bits_retain(1 << self.layer))
            .with_filter(Group::from_bits_retain(meets));
        let all_that_moves = ActiveCollisionTypes::all() - ActiveCollisionTypes::FIXED_FIXED;
        let collider = |form: &Form| {
            let (shape, place) = form.build(id, scale, task);
            let fault =
                self.check_mass(shape.compute_local_aabb().extents().as_dvec3()).err().filter(|_| body.is_dynamic());
            let density = fault.map_or(self.density, |(error, density)| {
                if self.mass.is_none() {
                    task.warn_about(id, "density", error.context("it is given another density"));
                }
                density
            });
            ColliderBuilder::new(shape)
                .position(place)
                .density(density)
                .friction(self.friction)
                .friction_combine_rule(self.friction_rule.into())
                .restitution(self.restitution)
                .restitution_combine_rule(self.restitution_rule.into())
                .sensor(self.sensor)
                .collision_groups(groups)
                .active_collision_types(if self.sensor { all_that_moves } else { ActiveCollisionTypes::default() })
                .active_events(ActiveEvents::COLLISION_EVENTS)
                .active_hooks(hooks_for(body.is_dynamic(), body.is_ccd_enabled()))
        };
        let colliders: Vec<ColliderBuilder> = self.forms().iter().map(collider).collect();
        if self.mass.is_some() || self.center_of_mass.is_some() { self.weighed(colliders, scale) } else { colliders }
    }

    /// Has the first carry the mass of all, as `mass` and `center_of_mass` give it.
    fn weighed(&self, colliders: Vec<ColliderBuilder>, scale: Vec3) -> Vec<ColliderBuilder> {
        let weigh = |collider: &ColliderBuilder| collider.build().mass_properties().transform_by(&collider.position);
        let mut whole: MassProperties = colliders.iter().map(weigh).sum();
        if let Some(mass) = self.mass {
            whole.set_mass(mass, true);
        }
        if let Some(center) = self.center_of_mass {
            whole.local_com = (center * scale).clamp(Vec3::splat(-MAX_OFFSET), Vec3::splat(MAX_OFFSET));
        }
        let mut left = Some(whole.transform_by(&colliders[0].position.inverse()));
        let load = |collider: ColliderBuilder| match left.take() {
            Some(whole) => collider.mass_properties(whole),
            None => collider.density(0.0),
        };
        colliders.into_iter().map(load).collect()
    }
}
