//! Choosing the lamps that light a frame.

use bytemuck::{Pod, Zeroable};
use purlin_interfaces::glam::{Affine3A, Vec3, Vec4};
use purlin_interfaces::{Light, LightKind};

use crate::instances::{Instance, Instances};
use crate::library::Library;
use crate::sight::Sight;

pub(crate) const MAX_LAMPS: usize = 32;
/// A lamp with no range ends where it gives this many lux.
const FAINTEST: f32 = 0.01;

/// As the shaders' `Lamp`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Lamp {
    place: Vec4,
    color: Vec4,
    axis: Vec4,
}

const _: () = assert!(size_of::<Lamp>() == 3 * 16);

/// Of those whose light reaches into view, the brightest at the eye count.
pub(crate) fn choose(instances: &Instances, library: &Library, sight: &mut Sight, found: &mut Vec<(f32, Lamp)>) {
    found.clear();
    let mut add = |instance: &Instance, on: Affine3A, light: &Light| {
        let position = (instance.position - sight.eye).as_vec3() + instance.axes * Vec3::from(on.translation);
        let (axis, color) = (
            (instance.axes * on.transform_vector3(Vec3::NEG_Z)).normalize_or(Vec3::NEG_Y),
            light.color * light.intensity,
        );
        let range = light.range.unwrap_or((color.max_element() / FAINTEST).sqrt()).max(1e-3);
        let [inner, outer] = light.cone.map(|degrees| degrees.to_radians().cos());
        let scale = if light.kind == LightKind::Spot { (inner - outer).max(1e-3).recip() } else { 0.0 };
        let (color, axis) = (color.extend(scale), axis.extend(if scale > 0.0 { -outer * scale } else { 1.0 }));
        if light.kind == LightKind::Directional {
            found.push((f32::MAX, Lamp { place: -axis.with_w(0.0), color, axis }));
        } else if sight.sees(position, Vec3::splat(range)).is_some() {
            found.push((
                light.intensity / position.length_squared().max(1e-4),
                Lamp { place: position.extend(range), color, axis },
            ));
        }
    };
    let own = instances.lamps.iter().map(|(&slot, light)| (instances.get(slot), light));
    own.filter(|(instance, _)| instance.is_placed())
        .for_each(|(instance, light)| add(&instance, Affine3A::IDENTITY, light));
    for cell in instances.cells.all.values() {
        for (node, at_rest, light) in library.kinds[cell.kind].model.iter().flat_map(|model| &model.lights) {
            for instance in cell.slots.iter().map(|&slot| instances.get(slot)) {
                add(
                    &instance,
                    *instance.pose.as_ref().and_then(|pose| pose.transforms.get(*node)).unwrap_or(at_rest),
                    light,
                );
            }
        }
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    sight.globals.lamps.iter_mut().zip(&*found).for_each(|(lamp, found)| *lamp = found.1);
    sight.globals.sunlight.w = found.len().min(MAX_LAMPS) as f32;
}
