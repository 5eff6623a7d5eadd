//! Moves a character's shape among the others.
//!
//! A move is made in pieces that are too short to pass through anything. After each, the shape is pushed out of what
//! it has run deepest into, and then looked at again. So it never feels the edges inside a flat floor, as a cast
//! would: the face that it stands on is always the deepest, and once it is out of that it is out of the rest.

use purlin_interfaces::glam::Vec3;
use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};
use rapier3d::parry::query::{ContactManifold, DefaultQueryDispatcher, PersistentQueryDispatcher, ShapeCastOptions};
use rapier3d::parry::shape::{Cuboid, RoundCuboid};
use rapier3d::prelude::{Collider, ColliderHandle, PhysicsWorld, Pose, QueryFilter, Ray, RigidBodyHandle, Shape};
use smallvec::SmallVec;

/// The gap that a character keeps around itself.
pub(crate) const SKIN: f32 = 0.02;
/// How far the gap may be off.
pub(crate) const TOLERANCE: f32 = 5e-4;
/// The user data of a character's body.
pub(crate) const CHARACTER: u128 = 1;
const MAX_PUSHES: usize = 8;
const MAX_PIECES: usize = 128;
/// A normal that rises less than this is a wall's.
pub(crate) const UPRIGHT: f32 = 0.01;

/// Where the shape is nearest to one convex piece of another.
#[derive(Clone, Copy)]
pub(crate) struct Touch {
    pub collider: ColliderHandle,
    /// On the other.
    pub point: Vec3,
    /// Away from the other.
    pub normal: Vec3,
    pub gap: f32,
}

pub(crate) type Touches = SmallVec<[Touch; 4]>;

pub(crate) struct Slide {
    pub end: Vec3,
    /// What pushed it, in order.
    pub touches: Touches,
}

#[derive(Clone, Copy)]
pub(crate) struct Mover<'a> {
    pub world: &'a PhysicsWorld,
    body: RigidBodyHandle,
    collider: &'a Collider,
    /// Of the shape, and the box around it, when the body is at the origin.
    place: Pose,
    pub bounds: Aabb,
    /// A body that is the only one in the way, or the only one that is not.
    chosen: Option<(RigidBodyHandle, bool)>,
}

/// The way out of a touch for a shape that slides freely, as the move that widens the gap by one.
pub(crate) fn along_normal(touch: &Touch) -> Vec3 {
    touch.normal
}

impl<'a> Mover<'a> {
    pub fn new(handle: RigidBodyHandle, world: &'a PhysicsWorld) -> Self {
        let body = &world.bodies[handle];
        let collider = &world.colliders[body.colliders()[0]];
        let own = collider.position_wrt_parent().copied().unwrap_or(Pose::IDENTITY);
        let place = Pose::from_parts(Vec3::ZERO, *body.rotation()) * own;
        Self { world, body: handle, collider, place, bounds: collider.shape().compute_aabb(&place), chosen: None }
    }

    pub fn only(self, body: RigidBodyHandle) -> Self {
        Self { chosen: Some((body, true)), ..self }
    }

    pub fn except(self, body: RigidBodyHandle) -> Self {
        Self { chosen: Some((body, false)), ..self }
    }

    /// The longest move that cannot take it through anything.
    pub fn piece(&self) -> f32 {
        (self.bounds.half_extents().min_element() / 2.0).max(SKIN / 2.0)
    }

    fn pose(&self, at: Vec3) -> Pose {
        Pose::from_parts(at + self.place.translation, self.place.rotation)
    }

    fn with_filter<R>(&self, ask: impl FnOnce(QueryFilter<'_>) -> R) -> R {
        let is_chosen =
            |_, other: &Collider| self.chosen.is_none_or(|(body, only)| (other.parent() == Some(body)) == only);
        let filter = QueryFilter::new().exclude_rigid_body(self.body).exclude_sensors();
        ask(filter.groups(self.collider.collision_groups()).predicate(&is_chosen))
    }

    /// All that is within `reach` of the shape when its body is at a place.
    pub fn touches(&self, at: Vec3, reach: f32) -> Touches {
        let mut touches = Touches::new();
        let around = Aabb::new(self.bounds.mins + at, self.bounds.maxs + at).loosened(reach);
        if !around.volume().is_finite() {
            return touches;
        }
        let mut manifold = ContactManifold::<(), ()>::new();
        // parry takes a plain cuboid by its axes, which gives no true distance past an edge.
        let rounded =
            self.collider.shape().as_cuboid().map(|&inner_shape| RoundCuboid { inner_shape, border_radius: 0.0 });
        let own = rounded.as_ref().map_or(self.collider.shape(), |rounded| rounded);
        let mut measure = |collider, piece: &dyn Shape, place: Pose| {
            // Where a capsule's axis ends just on a face, parry finds no normal, or says that X parts the
            // two. A hair away it finds the right one.
            for nudge in [Vec3::ZERO, Vec3::new(1e-4, 3e-4, 2e-4)] {
                manifold.points.clear();
                let between = place.inv_mul(&self.pose(at + nudge));
                let _ = DefaultQueryDispatcher.contact_manifold_convex_convex(
                    &between,
                    piece,
                    own,
                    None,
                    None,
                    reach,
                    &mut manifold,
                );
                if manifold.local_n1.is_normalized() && !(manifold.points.is_empty() && manifold.local_n1 == Vec3::X) {
                    break;
                }
            }
            let deepest = manifold.find_deepest_contact().filter(|contact| contact.dist <= reach);
            if let Some((contact, normal)) = deepest.zip((place.rotation * manifold.local_n1).try_normalize()) {
                touches.push(Touch {
                    collider,
                    point: place.transform_point(contact.local_p1),
                    normal,
                    gap: contact.dist,
                });
            }
        };
        self.with_filter(|filter| {
            let queries = self.world.query_pipeline_with_filter(filter);
            for (handle, other) in queries.intersect_aabb_conservative(around) {
                let (place, shape) = (*other.position(), other.shape());
                let near = around.transform_by(&place.inverse());
                // Near the end of `f32`'s range, turning a box overflows.
                if !near.extents().is_finite() || near.extents().min_element() < 0.0 {
                    continue;
                }
                if let Some(mesh) = shape.as_trimesh() {
                    mesh.bvh().intersect_aabb(&near).for_each(|index| measure(handle, &mesh.triangle(index), place));
                } else if let Some(cuboid) = shape.as_cuboid() {
                    // Only the part nearby, since the corners of a vast floor would cost the normal its digits.
                    if let Some(part) = cuboid.local_aabb().intersection(&near.loosened(near.extents().max_element())) {
                        measure(
                            handle,
                            &Cuboid::new(part.half_extents()),
                            place * Pose::from_translation(part.center()),
                        );
                    }
                } else {
                    measure(handle, shape, place);
                }
            }
        });
        touches
    }

    /// Moves by `way` as far as it can. `way_out` gives the move that widens a touch's gap by one.
    pub fn slide(&self, from: Vec3, way: Vec3, way_out: impl Fn(&Touch) -> Vec3) -> Slide {
        let mut slide = Slide { end: from, touches: Touches::new() };
        let (Some(direction), mut left) = (way.try_normalize(), way.length()) else { return slide };
        for _ in 0..MAX_PIECES {
            if left > 8.0 * self.piece() {
                let free = (self.free_way(slide.end, direction, left) - self.piece()).max(0.0);
                (slide.end, left) = (slide.end + direction * free, left - free);
            }
            let (start, longest) = (slide.end, left.min(self.piece()));
            let mut tries = [1.0, 0.25, 0.0625].into_iter().map(|share| longest * share);
            let settled =
                |length| Some((self.settle(start, start + direction * length, &way_out, &mut slide.touches)?, length));
            let Some((end, length)) = tries.find_map(settled) else { break };
            slide.end = end;
            left -= length;
            if left <= 0.0 || slide.end.distance(start) < TOLERANCE {
                break;
            }
        }
        slide
    }

    fn free_way(&self, from: Vec3, direction: Vec3, length: f32) -> f32 {
        let options =
            ShapeCastOptions { stop_at_penetration: false, ..ShapeCastOptions::with_max_time_of_impact(length) };
        let hit = self.with_filter(|filter| {
            self.world.query_pipeline_with_filter(filter).cast_shape(
                &self.pose(from),
                direction,
                self.collider.shape(),
                options,
            )
        });
        hit.map_or(length, |(_, hit)| hit.time_of_impact)
    }

    /// Pushes the shape out of what a piece has taken it into, but no further than it came: what was too near
    /// before only keeps it from coming nearer. `None` if it is wedged, or the piece was too long.
    fn settle(&self, start: Vec3, mut at: Vec3, way_out: impl Fn(&Touch) -> Vec3, felt: &mut Touches) -> Option<Vec3> {
        for _ in 0..MAX_PUSHES {
            let depth = |touch: &Touch| (SKIN - touch.gap).min((start - at).dot(touch.normal));
            // A creeping move is stopped too, or it would add up.
            let is_in = |touch: &Touch| SKIN - touch.gap > TOLERANCE && depth(touch) > TOLERANCE / 16.0;
            let touches = self.touches(at, SKIN);
            let Some(&deepest) =
                touches.iter().filter(|touch| is_in(touch)).max_by(|one, other| depth(one).total_cmp(&depth(other)))
            else {
                // It may have gone so far into a low ledge that the nearest way out is across its way.
                let is_inside = |touches: &Touches, collider| {
                    touches.iter().any(|touch| touch.collider == collider && touch.gap < 0.0)
                };
                let mut entered = touches.iter().filter(|touch| touch.gap < -TOLERANCE);
                return entered.all(|touch| is_inside(&self.touches(start, 0.0), touch.collider)).then_some(at);
            };
            at += way_out(&deepest) * depth(&deepest);
            felt.push(deepest);
        }
        None
    }

    /// Takes it out of what has come too near, and is not loose. Returns where that leaves it.
    pub fn free(&self, mut at: Vec3) -> Vec3 {
        for _ in 0..MAX_PUSHES / 2 {
            let is_firm = |touch: &Touch| self.body_of(touch).is_some_and(|body| !self.world.bodies[body].is_dynamic());
            let touches = self.touches(at, SKIN - 2.0 * TOLERANCE).into_iter().filter(is_firm);
            let Some(deepest) = touches.min_by(|one, other| one.gap.total_cmp(&other.gap)) else { break };
            let other = self.body_of(&deepest).map(|body| &self.world.bodies[body]);
            let is_character = other.is_some_and(|body| body.user_data == CHARACTER);
            // Another character does the other half.
            let depth = (SKIN - deepest.gap) * if is_character { 0.5 } else { 1.0 };
            at = self.slide(at, deepest.normal * depth, along_normal).end;
            if is_character {
                break;
            }
        }
        at
    }

    /// Goes straight down until something is under it. Returns where, and all that is, or `None` past `most`.
    pub fn lower(&self, from: Vec3, most: f32) -> Option<Slide> {
        let mut at = from;
        for _ in 0..MAX_PIECES {
            let mut under = self.touches(at, SKIN + self.piece());
            under.retain(|touch| touch.normal.y > UPRIGHT);
            // A convex piece lies behind the plane at its nearest point, so going as far as that is safe.
            let free = under.iter().map(|touch| (touch.gap - SKIN) / touch.normal.y).fold(self.piece(), f32::min);
            if free <= TOLERANCE {
                under.retain(|touch| touch.gap <= SKIN + 2.0 * TOLERANCE);
                return Some(Slide { end: at, touches: under });
            }
            at.y -= free;
            if from.y - at.y > most {
                break;
            }
        }
        None
    }

    /// The normal of the surface just behind a touch, as seen from above. On an edge it is the tread's.
    pub fn surface(&self, touch: &Touch) -> Option<Vec3> {
        const ABOVE: f32 = 0.05;
        let inwards = -touch.normal.with_y(0.0).normalize_or_zero();
        let ray = Ray::new(touch.point + inwards * (SKIN / 4.0) + Vec3::Y * ABOVE, Vec3::NEG_Y);
        let hit = self.with_filter(|filter| {
            self.world.query_pipeline_with_filter(filter).cast_ray_and_get_normal(&ray, 2.0 * ABOVE, true)
        });
        hit.filter(|(_, hit)| hit.time_of_impact > 0.0).and_then(|(_, hit)| hit.normal.try_normalize())
    }

    pub fn body_of(&self, touch: &Touch) -> Option<RigidBodyHandle> {
        self.world.colliders[touch.collider].parent()
    }
}
