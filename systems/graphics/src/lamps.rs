//! Choosing the lamps that light a frame, and those of them that cast shadows.

use bytemuck::{Pod, Zeroable};
use purlin::math;
use purlin_interfaces::glam::camera::rh::{proj::directx, view};
use purlin_interfaces::glam::{Affine3A, Mat4, Vec3, Vec4, Vec4Swizzles};
use purlin_interfaces::{Light, LightKind};

use crate::instances::{Instance, Instances};
use crate::library::Library;
use crate::sight::Sight;

pub(crate) const MAX_LAMPS: usize = 32;
/// A lamp with no range ends where it gives this many lux.
const FAINTEST: f32 = 0.01;
/// The side of each layer of the lamps' shadow map.
pub(crate) const SHADOW_SIZE: u32 = 512;
/// A spot whose outer angle is up to this many degrees needs one layer. Any other lamp needs six.
const WIDEST_SPOT: f32 = 60.0;
const NO_SHADOW: Vec4 = Vec4::new(-1.0, 0.0, 0.0, 0.0);

/// As the shaders' `Lamp`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Lamp {
    place: Vec4,
    color: Vec4,
    axis: Vec4,
    shadow: Vec4,
}

const _: () = assert!(size_of::<Lamp>() == 4 * 16);

/// A lamp whose light reaches into view.
pub(crate) struct Candidate {
    brightness: f32,
    lamp: Lamp,
    slot: u32,
    /// If it casts shadows, its outer angle in degrees. That of a point is 180.
    shadow_angle: Option<f32>,
}

/// A lamp that casts shadows.
pub(crate) struct Caster {
    /// From the eye, and its range.
    pub ball: Vec4,
    /// Its own instance, such as a bulb, is not in its way.
    pub slot: u32,
    /// What each of its layers sees.
    pub cameras: Vec<Mat4>,
}

impl Candidate {
    /// Gives it layers from `first` on. The mesh shader's `purlin_lamplit` finds them the same way.
    fn cast(&mut self, first: usize) -> Option<Caster> {
        let (angle, Lamp { place, axis, .. }) = (self.shadow_angle?, self.lamp);
        let is_cube = angle > WIDEST_SPOT;
        // A little wider, so that a filtered read at the edge stays in its layer.
        let tangent = 1.02 * if is_cube { 1.0 } else { math::tan(angle.max(1.0).to_radians()) };
        self.lamp.shadow = Vec4::new(first as f32, tangent, u8::from(is_cube).into(), 2.0 / SHADOW_SIZE as f32);
        let lens = directx::perspective(2.0 * math::atan(tangent), 1.0, place.w / 1000.0, place.w);
        let camera = |ahead: Vec3| {
            lens * view::look_to_mat4(place.xyz(), ahead, if ahead.y.abs() > 0.99 { Vec3::Z } else { Vec3::Y })
        };
        let ways = if is_cube { Vec3::AXES.map(|axis| [axis, -axis]).concat() } else { vec![axis.xyz()] };
        Some(Caster { ball: place, slot: self.slot, cameras: ways.into_iter().map(camera).collect() })
    }
}

/// Of those whose light reaches into view, the brightest at the eye count, and up to `most_casters` cast shadows.
pub(crate) fn choose(
    instances: &Instances,
    library: &Library,
    sight: &mut Sight,
    most_casters: usize,
    found: &mut Vec<Candidate>,
) {
    found.clear();
    let mut add = |slot: u32, instance: &Instance, on: Affine3A, light: &Light| {
        let position = (instance.position - sight.eye).as_vec3() + instance.axes * Vec3::from(on.translation);
        let (axis, color) = (
            (instance.axes * on.transform_vector3(Vec3::NEG_Z)).normalize_or(Vec3::NEG_Y),
            light.color * light.intensity,
        );
        let range = light.range.unwrap_or((color.max_element() / FAINTEST).sqrt()).max(1e-3);
        let [inner, outer] = light.cone.map(|degrees| math::cos(degrees.to_radians()));
        let scale = if light.kind == LightKind::Spot { (inner - outer).max(1e-3).recip() } else { 0.0 };
        let (color, axis) = (color.extend(scale), axis.extend(if scale > 0.0 { -outer * scale } else { 1.0 }));
        let lamp = |place| Lamp { place, color, axis, shadow: NO_SHADOW };
        if light.kind == LightKind::Directional {
            found.push(Candidate { brightness: f32::MAX, lamp: lamp(-axis.with_w(0.0)), slot, shadow_angle: None });
        } else if sight.sees(position, Vec3::splat(range)).is_some() {
            found.push(Candidate {
                brightness: light.intensity / position.length_squared().max(1e-4),
                lamp: lamp(position.extend(range)),
                slot,
                shadow_angle: light.shadow.then_some(if scale > 0.0 { light.cone[1] } else { 180.0 }),
            });
        }
    };
    let own = instances.lamps.iter().map(|(&slot, light)| (slot, instances.get(slot), light));
    own.filter(|(_, instance, _)| instance.is_placed())
        .for_each(|(slot, instance, light)| add(slot, &instance, Affine3A::IDENTITY, light));
    for cell in instances.cells.all.values() {
        for (node, at_rest, light) in library.kinds[cell.kind].model.iter().flat_map(|model| &model.lights) {
            for (slot, instance) in cell.slots.iter().map(|&slot| (slot, instances.get(slot))) {
                add(
                    slot,
                    &instance,
                    *instance.pose.as_ref().and_then(|pose| pose.transforms.get(*node)).unwrap_or(at_rest),
                    light,
                );
            }
        }
    }
    found.sort_by(|a, b| b.brightness.total_cmp(&a.brightness));
    for (lamp, found) in sight.globals.lamps.iter_mut().zip(&mut *found) {
        if sight.casters.len() < most_casters {
            let first = sight.casters.iter().map(|caster| caster.cameras.len()).sum();
            sight.casters.extend(found.cast(first));
        }
        *lamp = found.lamp;
    }
    sight.globals.sunlight.w = found.len().min(MAX_LAMPS) as f32;
}
